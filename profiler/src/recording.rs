//! What the VM tells `derny-lab`: one [`Record`] to a line, in JSON. It is a temporary file between two programs of one
//! build, and so has no version.

use std::time::{Duration, SystemTime};

use derny_listing::pages::content::{Page, Remark};
use serde::{Deserialize, Serialize};

/// Frames and calls are numbered from zero, in the order of their records.
#[derive(Serialize, Deserialize)]
pub enum Record {
    /// Each sample stands for `period` of one thread's CPU time.
    Start {
        time: SystemTime,
        period: Duration,
    },
    Frame(Frame),
    Call(Call),
    Thread {
        id: u32,
        name: String,
    },
    Sample(Sample),
    /// So many samples found no room.
    Lost(usize),
    Page(Box<Page>),
    /// A guard has failed, or the code has been invalidated.
    Event {
        compile_id: u32,
        method: String,
        remark: Remark,
    },
    /// The optimizer has given no code for the method.
    Refusal {
        method: String,
        reason: String,
    },
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// It has no control character and no `;`.
    pub name: String,
    pub kind: FrameKind,
    pub compile_id: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameKind {
    Optimized,
    Inlined,
    Baseline,
    Interpreted,
    /// Derny's own functions and stubs.
    Runtime,
    /// A native method, or a function of a library.
    Native,
}

/// A stack, as its newest frame and the stack beneath.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub frame: usize,
    pub caller: Option<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub thread: u32,
    pub uptime: Duration,
    pub stack: usize,
    pub category: Category,
    /// Of the interrupted instruction, if the newest frame has a compile id.
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Category {
    Optimized,
    Baseline,
    Interpreter,
    Probes,
    Collector,
    Compiler,
    Runtime,
    Native,
}

impl Category {
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimized => "optimized code",
            Self::Baseline => "baseline code",
            Self::Interpreter => "interpreter",
            Self::Probes => "probes",
            Self::Collector => "collector",
            Self::Compiler => "compilers",
            Self::Runtime => "runtime",
            Self::Native => "native code",
        }
    }
}
