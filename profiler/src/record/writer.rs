//! Writes the recording, and each frame, stack and thread only once.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};

use derny_vm::base::output::printable;
use hashbrown::{HashMap, HashSet};

use crate::recording::{Call, Frame, FrameKind, Record, Sample};

pub struct Writer {
    file: BufWriter<File>,
    /// The first failure ends all writing.
    outcome: io::Result<()>,
    frames: HashMap<Frame, usize>,
    calls: HashMap<Call, usize>,
    threads: HashSet<u32>,
}

impl Writer {
    pub fn new(file: File) -> Self {
        let (frames, calls, threads) = Default::default();
        Self { file: BufWriter::with_capacity(1 << 16, file), outcome: Ok(()), frames, calls, threads }
    }

    pub fn write(&mut self, record: &Record) {
        if self.outcome.is_ok() {
            self.outcome =
                serde_json::to_writer(&mut self.file, record).map_err(Into::into).and_then(|()| writeln!(self.file));
        }
    }

    pub fn frame(&mut self, name: &str, kind: FrameKind, compile_id: Option<u32>) -> usize {
        let frame = Frame { name: printable(name).replace(';', ","), kind, compile_id };
        self.frames.get(&frame).copied().unwrap_or_else(|| {
            self.write(&Record::Frame(frame.clone()));
            self.frames.insert(frame, self.frames.len());
            self.frames.len() - 1
        })
    }

    pub fn call(&mut self, call: Call) -> usize {
        self.calls.get(&call).copied().unwrap_or_else(|| {
            self.write(&Record::Call(call));
            self.calls.insert(call, self.calls.len());
            self.calls.len() - 1
        })
    }

    pub fn sample(&mut self, sample: Sample) {
        if self.threads.insert(sample.thread) {
            let name = fs::read(format!("/proc/self/task/{}/comm", sample.thread)).unwrap_or_default();
            self.write(&Record::Thread { id: sample.thread, name: String::from_utf8_lossy(&name).trim_end().into() });
        }
        self.write(&Record::Sample(sample));
    }

    pub fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = self.file.flush();
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush();
        self.outcome
    }
}
