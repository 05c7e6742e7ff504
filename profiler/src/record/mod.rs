//! The profiler's half inside the VM.
//!
//! `timers` interrupt each thread as it uses CPU time, wherever it is. The signal handler only copies the thread's
//! registers and stack into one of the `snapshots`. A thread of the profiler's own later turns those into `stacks`, with
//! the help of `generated` and `native`, and writes the pages of the code that turns out to be hot.

mod generated;
mod native;
mod snapshots;
mod stacks;
mod timers;
mod writer;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use derny_listing::pages::Composer;
use derny_listing::pages::content::Remark;
use derny_vm::code::cache::Blob;
use derny_vm::code::observers::{Compilation, Detail, NewCode, Observer};
use derny_vm::code::optimized::{Installed, Reason, Scope};
use generated::Generated;
use hashbrown::HashSet;
use parking_lot::Mutex;
use stacks::Stacks;
use timers::Timers;
use writer::Writer;

use crate::recording::Record;

/// A program that is killed loses about this much.
const PAUSE: Duration = Duration::from_millis(40);
const PAUSES_BETWEEN_SEARCHES: usize = 5;
/// Code gets its page at once, in case the program is killed, when it has this many samples and one in `HOT` of all.
const FEWEST_SAMPLES: usize = 10;
const HOT: usize = 50;
/// At the end, or when it is freed, one in so many is enough.
const WARM: usize = 500;
const MOST_PAGES_AT_EXIT: usize = 100;

/// What the VM's threads leave for the profiler's, so that they never wait for it.
#[derive(Default)]
struct Inbox {
    code: Vec<Generated>,
    records: Vec<Record>,
    /// The compile id and offset of each trap that has been recorded.
    traps: HashSet<(u32, u32)>,
}

struct Recorder {
    composer: Composer,
    timers: Mutex<Timers>,
    inbox: Mutex<Inbox>,
    /// `None` once the recording is finished. No code and no class is freed while the lock is held.
    progress: Mutex<Option<Progress>>,
}

struct Progress {
    writer: Writer,
    stacks: Stacks,
    samples: usize,
}

/// Starts to sample into a new file. If that exists, a parent JVM is writing it and has only handed its options on.
pub fn start(path: &Path, composer: Composer) -> Result<Option<Box<dyn Observer>>, String> {
    let failure = |error| format!("cannot record a profile in {}: {error}", path.display());
    let mut writer = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
        file => Writer::new(file.map_err(failure)?),
    };
    writer.write(&Record::Start { time: SystemTime::now(), period: timers::period() });
    snapshots::install_handler().map_err(failure)?;
    let progress = Some(Progress { writer, stacks: Stacks::default(), samples: 0 }).into();
    let recorder = Arc::new(Recorder {
        composer,
        timers: Timers::new().map_err(failure)?.into(),
        inbox: Mutex::default(),
        progress,
    });
    let own = Arc::clone(&recorder);
    std::thread::Builder::new().name("Profiler".into()).spawn(move || own.serve()).map_err(failure)?;
    Ok(Some(Box::new(Watch(recorder))))
}

impl Recorder {
    fn serve(&self) {
        for round in 0.. {
            if round % PAUSES_BETWEEN_SEARCHES == 0 {
                self.timers.lock().follow_other_threads();
            }
            std::thread::sleep(PAUSE);
            let Some(progress) = &mut *self.progress.lock() else { return };
            let sampled = self.catch_up(progress);
            let fewest = FEWEST_SAMPLES.max(progress.samples / HOT);
            sampled.into_iter().for_each(|start| self.write_page(progress, start, fewest));
            progress.writer.flush();
        }
    }

    /// Records all snapshots so far, and gives the start of each piece of code in which one was taken.
    fn catch_up(&self, Progress { writer, stacks, samples }: &mut Progress) -> Vec<usize> {
        let empty_inbox = |stacks: &mut Stacks, writer: &mut Writer| {
            let inbox = &mut *self.inbox.lock();
            inbox.code.drain(..).for_each(|code| stacks.code.add(code));
            inbox.records.drain(..).for_each(|record| writer.write(&record));
        };
        let mut sampled = Vec::new();
        let lost = snapshots::drain(|snapshot| {
            // Code is announced before it runs, so all that the snapshot shows is known after this.
            empty_inbox(stacks, writer);
            stacks.record(snapshot, writer);
            *samples += 1;
            sampled.extend(stacks.code.count_sample(snapshot.registers.pc));
        });
        empty_inbox(stacks, writer);
        if lost > 0 {
            writer.write(&Record::Lost(lost));
        }
        sampled
    }

    fn write_page(&self, progress: &mut Progress, start: usize, fewest_samples: usize) {
        let code = progress.stacks.code.at(start).filter(|code| !code.has_page && code.samples >= fewest_samples);
        let Some(code) = code else { return };
        code.has_page = true;
        if let Some(page) = self.composer.page(&code.saved, &code.blob) {
            progress.writer.write(&Record::Page(page.into()));
        }
    }

    fn finish(&self) -> io::Result<()> {
        self.timers.lock().stop();
        let held = &mut *self.progress.lock();
        let Some(mut progress) = held.take() else { return Ok(()) };
        self.catch_up(&mut progress);
        // One or two samples say nothing about the instructions.
        let fewest = progress.samples.div_ceil(WARM).max(3);
        for start in progress.stacks.code.hottest().into_iter().take(MOST_PAGES_AT_EXIT) {
            self.write_page(&mut progress, start, fewest);
        }
        // The process is about to end, and freeing all notes takes a while.
        std::mem::forget(progress.stacks);
        progress.writer.finish()
    }
}

struct Watch(Arc<Recorder>);

impl Watch {
    fn add_event(&self, installed: Installed, remark: Remark) {
        let (compile_id, method) = (installed.code.id, installed.code.method.to_string());
        self.0.inbox.lock().records.push(Record::Event { compile_id, method, remark });
    }
}

impl Observer for Watch {
    fn detail(&self) -> Detail {
        Detail::Positions
    }

    fn thread_attached(&self) {
        self.0.timers.lock().follow_calling_thread();
    }

    fn installed(&self, new: NewCode) {
        self.0.composer.learn_symbols(new);
        let code = Generated::new(new);
        self.0.inbox.lock().code.push(code);
    }

    fn compilation_failed(&self, compilation: Compilation, reason: &str) {
        let refusal = Record::Refusal { method: compilation.request.method.to_string(), reason: reason.into() };
        self.0.inbox.lock().records.push(refusal);
    }

    fn trapped(&self, installed: Installed, offset: u32, scope: &Scope, reason: Reason) {
        if self.0.inbox.lock().traps.insert((installed.code.id, offset)) {
            self.add_event(installed, Remark::of_trap(offset, scope, reason));
        }
    }

    fn invalidated(&self, installed: Installed, reason: &str) {
        self.add_event(installed, Remark::of_invalidation(reason));
    }

    fn freed(&self, blob: &Blob) {
        let Some(progress) = &mut *self.0.progress.lock() else { return };
        self.0.catch_up(progress);
        self.0.write_page(progress, blob.range.start, FEWEST_SAMPLES.max(progress.samples / WARM));
        progress.stacks.code.remove(blob.range.start);
    }

    fn freeing_classes(&self) {
        let Some(progress) = &mut *self.0.progress.lock() else { return };
        self.0.catch_up(progress);
        progress.stacks.forget_methods();
    }

    fn exiting(&self) -> Result<(), String> {
        self.0.finish().map_err(|error| format!("cannot record the profile: {error}"))
    }
}
