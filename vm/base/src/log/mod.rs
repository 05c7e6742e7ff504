//! `-Xlog`: lines about collections and classes, in HotSpot's form, so that tools for HotSpot's logs can read them.
//!
//! `decorators` writes what stands in brackets before each line, and `rotation` keeps a log file within its size.

mod decorators;
mod rotation;

use std::fmt::Arguments;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

pub use decorators::Decorator;
use parking_lot::Mutex;
use rotation::LogFile;
pub use rotation::Rotation;

/// What a line is about. Every line has the level `info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Gc,
    ClassLoad,
    ClassUnload,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Gc, Self::ClassLoad, Self::ClassUnload];

    pub fn tags(self) -> &'static [&'static str] {
        match self {
            Self::Gc => &["gc"],
            Self::ClassLoad => &["class", "load"],
            Self::ClassUnload => &["class", "unload"],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    StandardOutput,
    StandardError,
    /// The name may hold `%p`, `%t` and `%hn`.
    File(PathBuf),
}

/// All that the command line says about one destination.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    pub destination: Destination,
    topics: u8,
    pub decorators: Vec<Decorator>,
    pub rotation: Rotation,
}

impl Log {
    pub fn new(destination: Destination) -> Self {
        Self { destination, topics: 0, decorators: Decorator::USUAL.into(), rotation: Rotation::default() }
    }

    pub fn has(&self, topic: Topic) -> bool {
        self.topics & 1 << topic as u8 != 0
    }

    pub fn switch(&mut self, topic: Topic, on: bool) {
        self.topics = self.topics & !(1 << topic as u8) | u8::from(on) << topic as u8;
    }
}

struct OpenLog {
    log: Log,
    file: Option<LogFile>,
}

static LOGS: Mutex<Vec<OpenLog>> = Mutex::new(Vec::new());
/// The topics that any log has.
static WANTED: AtomicU8 = AtomicU8::new(0);

fn change_logs(change: impl FnOnce(&mut Vec<OpenLog>)) {
    let mut logs = LOGS.lock();
    change(&mut logs);
    WANTED.store(logs.iter().fold(0, |topics, open| topics | open.log.topics), Relaxed);
}

pub fn open(logs: &[Log]) -> Result<(), String> {
    for log in logs {
        let file = match &log.destination {
            Destination::File(name) => Some(LogFile::open(name, log.rotation)?),
            _ => None,
        };
        change_logs(|logs| logs.push(OpenLog { log: log.clone(), file }));
    }
    Ok(())
}

/// Whether standard output has the topic, which is what the management beans call verbose.
pub fn is_verbose(topic: Topic) -> bool {
    LOGS.lock().iter().any(|open| open.log.destination == Destination::StandardOutput && open.log.has(topic))
}

pub fn set_verbose(topic: Topic, on: bool) {
    change_logs(|logs| {
        let at =
            logs.iter().position(|open| open.log.destination == Destination::StandardOutput).unwrap_or_else(|| {
                logs.push(OpenLog { log: Log::new(Destination::StandardOutput), file: None });
                logs.len() - 1
            });
        logs[at].log.switch(topic, on);
    });
}

#[inline]
pub fn is_on(topic: Topic) -> bool {
    WANTED.load(Relaxed) & 1 << topic as u8 != 0
}

pub fn write(topic: Topic, message: Arguments) {
    if !is_on(topic) {
        return;
    }
    for OpenLog { log, file } in LOGS.lock().iter_mut().filter(|open| open.log.has(topic)) {
        let prefix = decorators::prefix(&log.decorators, topic);
        match file {
            Some(file) => file.write(&format!("{prefix}{message}\n")),
            None if log.destination == Destination::StandardError => {
                _ = std::io::stderr().write_all(format!("{prefix}{message}\n").as_bytes());
            }
            None => crate::output::print_line(format_args!("{prefix}{message}")),
        }
    }
}
