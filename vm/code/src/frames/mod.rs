//! Walking a thread's stack. This one walker serves the collector, exceptions, stack traces and deoptimization.
//!
//! It owns the [`layout`] of frames, and reads compiled ones by the tables in the code cache. A walk never allocates
//! in the heap or stops the thread. The frames of a continuation that is not running lie in [`chunks`].

pub mod chunks;
mod continuation;
pub mod freezing;
pub mod layout;
mod locals;
mod monitors;
mod progress;
mod roots;
pub mod shapes;
pub mod thawing;
mod view;

use std::ops::ControlFlow;

pub use continuation::ContinuationFrame;
use derny_base::emergencies::fatal;
use derny_model::Kept;
use derny_model::classes::{Method, MethodRef};
use derny_threads::Thread;
use layout::{CURRENT_OPCODE, LOCK_HEIGHT, METHOD, entry_frame, exit_frame};
pub use locals::reference_local;
pub use monitors::HeldMonitor;
pub use progress::Progress;
pub use roots::visit_roots;
pub use view::StackView;

use crate::cache::Content;
use crate::convention::{RBX, Register};
use crate::entries::Entry;
use crate::optimized::Installed;
use crate::stubs::stubs;
use crate::values::entries::{ADAPTERS, ValueEntries};
use crate::{baseline, cache, optimized};

/// A word of a frame that is on the stack of the calling thread, or of one that is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(usize);

impl Word {
    /// # Safety
    /// `address` is that of such a word, for as long as the result and its neighbours are used.
    #[inline]
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn offset(self, bytes: i32) -> Word {
        Word(self.0.wrapping_add_signed(bytes as isize))
    }

    pub fn get(self) -> usize {
        // SAFETY: the promise made to `at`.
        unsafe { (self.0 as *const usize).read() }
    }

    /// # Safety
    /// The frame's code and the collector expect such a value there.
    pub unsafe fn set(self, value: usize) {
        // SAFETY: as in `get`.
        unsafe { (self.0 as *mut usize).write(value) }
    }

    /// The 32 bits at this address.
    pub fn get_half(self) -> u32 {
        // SAFETY: as in `get`.
        unsafe { (self.0 as *const u32).read() }
    }

    /// # Safety
    /// As for [`Self::set`].
    pub unsafe fn set_half(self, value: u32) {
        // SAFETY: as in `get`.
        unsafe { (self.0 as *mut u32).write(value) }
    }
}

/// The frame of a runtime call, which holds its caller's registers.
#[derive(Clone, Copy)]
pub struct Registers(pub Word);

impl Registers {
    /// # Safety
    /// The thread is in a runtime entry.
    pub unsafe fn of(t: &Thread) -> Self {
        Self(Word(t.exit_frame()))
    }

    pub fn integer(self, register: Register) -> Word {
        self.0.offset(exit_frame::register(register))
    }

    pub fn float(self, register: Register) -> Word {
        self.0.offset(exit_frame::float_register(register))
    }

    pub fn entry(self) -> Entry {
        Entry::ALL[self.0.offset(exit_frame::TAG).get()]
    }

    /// The method that is about to be entered. Only an entry that `Entry::is_at_method_entry` has one.
    pub fn entered_method(self) -> MethodRef {
        // SAFETY: the entries that stand in for a method's entry take it in `ebx`.
        unsafe { Method::at(self.integer(RBX).get() as u32) }
    }
}

/// Which of an unoptimized frame's operands are in their slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    All,
    BelowArguments,
    /// It is throwing.
    None,
}

#[derive(Clone, Copy)]
pub enum FrameKind {
    /// An interpreted frame, or with `baseline` one of that code.
    Unoptimized {
        method: MethodRef,
        bci: usize,
        operands: Operands,
        baseline: Option<Kept<cache::Blob>>,
    },
    Optimized {
        installed: Installed,
        site: Kept<optimized::Site>,
    },
    Native(MethodRef),
    RuntimeCall(Registers),
    /// It turns one form of a call into another, and holds nothing.
    Adapter(Kept<cache::Blob>),
    /// Where Rust called Java.
    Entry,
    Continuation(ContinuationFrame),
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub fp: Word,
    pub kind: FrameKind,
    /// The frame pointer of the frame that this one called.
    pub callee_fp: Word,
    /// This frame's registers, if it called the runtime.
    pub registers: Option<Registers>,
}

impl Frame {
    fn exit(fp: usize) -> Option<Frame> {
        let fp = Some(Word(fp)).filter(|fp| fp.0 != 0)?;
        let kind = match fp.offset(exit_frame::TAG).get() {
            tag if tag < Entry::ALL.len() => FrameKind::RuntimeCall(Registers(fp)),
            // SAFETY: the tag of any other exit frame is its native method.
            tag => FrameKind::Native(unsafe { Method::at(tag as u32) }),
        };
        Some(Frame { fp, kind, callee_fp: fp, registers: None })
    }

    /// The thread's newest frame. The thread is the caller, or is stopped.
    pub fn top(t: &Thread) -> Option<Frame> {
        Self::exit(t.exit_frame())
    }

    /// Where the frame's callee keeps its return address.
    pub fn return_address(&self) -> Word {
        self.callee_fp.offset(8)
    }

    /// How many entries the lock stack had when this unoptimized frame was entered. Its method uses locks.
    pub fn lock_height(&self) -> usize {
        self.fp.offset(LOCK_HEIGHT).get_half() as usize / 8
    }

    /// The next frame of the same Java thread. If that is still in the heap, it is brought back first.
    #[inline(always)]
    pub fn caller(&self, t: &Thread) -> Option<Frame> {
        match self.kind {
            FrameKind::Continuation(entered) if entered.is_virtual() => None,
            FrameKind::Entry => self.caller_on_stack(t),
            _ => Some(Self::thawed(t, self.fp, self.own_registers())),
        }
    }

    /// The next frame of those that are on the stack, whichever Java thread's it is.
    #[inline(always)]
    pub fn caller_on_stack(&self, t: &Thread) -> Option<Frame> {
        match self.kind {
            FrameKind::Entry => Self::exit(self.fp.offset(entry_frame::EARLIER_EXIT).get()),
            _ => Some(Self::linked(t, self.fp, self.own_registers())),
        }
    }

    /// The [`Self::caller`] of a Java frame.
    #[inline(always)]
    pub fn caller_of(t: &Thread, callee_fp: Word) -> Frame {
        Self::thawed(t, callee_fp, None)
    }

    #[inline(always)]
    fn own_registers(&self) -> Option<Registers> {
        if let FrameKind::RuntimeCall(registers) = self.kind { Some(registers) } else { None }
    }

    /// The frame that a *link* leads to: a saved frame pointer, with the return address above it.
    #[inline(always)]
    fn linked(t: &Thread, callee_fp: Word, registers: Option<Registers>) -> Frame {
        let (fp, mut pc) = (Word(callee_fp.get()), callee_fp.offset(8).get());
        if pc == stubs().deoptimize_on_return {
            pc = t.context.redirected.original_pc(fp.0).unwrap_or(0);
        }
        let is_throwing = registers.is_some_and(|registers| registers.entry().throws());
        let kind =
            classify(fp, pc, is_throwing).unwrap_or_else(|| fatal(&format!("a frame has the unknown address {pc:#x}")));
        Frame { fp, kind, callee_fp, registers }
    }

    /// A link with the return barrier leads to the continuation's own frame, past those that are in the heap.
    #[inline(always)]
    fn thawed(t: &Thread, callee_fp: Word, registers: Option<Registers>) -> Frame {
        if callee_fp.offset(8).get() == stubs().return_barrier {
            // SAFETY: the link has the barrier, and the thread is the caller or is stopped.
            unsafe { thawing::thaw_next(t, callee_fp.0) };
        }
        Self::linked(t, callee_fp, registers)
    }

    /// The method whose code this frame runs, or which its runtime call is about to enter.
    pub fn method(&self) -> Option<MethodRef> {
        match self.kind {
            FrameKind::Unoptimized { method, .. } | FrameKind::Native(method) => Some(method),
            FrameKind::Optimized { installed, .. } => Some(installed.code.method),
            FrameKind::RuntimeCall(registers) if registers.entry().is_at_method_entry() => {
                Some(registers.entered_method())
            }
            FrameKind::Adapter(blob) => blob.baseline().map(|code| code.method),
            FrameKind::RuntimeCall(_) | FrameKind::Entry | FrameKind::Continuation(_) => None,
        }
    }

    /// The optimized code that the frame will return into.
    pub fn optimized_code(&self) -> Option<Installed> {
        match self.kind {
            FrameKind::Optimized { installed, .. } => Some(installed),
            FrameKind::Adapter(blob) => Installed::of(blob),
            _ => None,
        }
    }

    /// The Java frames that this frame stands for, innermost first.
    #[inline(always)]
    pub fn java_frames(self) -> impl Iterator<Item = JavaFrame> {
        let (mut own, mut scope) = match self.kind {
            FrameKind::Unoptimized { method, bci, .. } => (Some(JavaFrame { method, bci: Some(bci) }), None),
            FrameKind::Native(method) => (Some(JavaFrame { method, bci: None }), None),
            FrameKind::Optimized { installed, site } => (None, Some((installed.code, site.scope))),
            FrameKind::RuntimeCall(_) | FrameKind::Adapter(_) | FrameKind::Entry | FrameKind::Continuation(_) => {
                (None, None)
            }
        };
        std::iter::from_fn(move || {
            let Some((code, index)) = scope else { return own.take() };
            let optimized::Scope { method, bci, caller, .. } = code.tables.scopes[index as usize];
            scope = caller.map(|caller| (code, caller));
            Some(JavaFrame { method, bci: Some(bci.into()) })
        })
    }
}

#[inline(always)]
pub fn classify(fp: Word, pc: usize, is_throwing: bool) -> Option<FrameKind> {
    let blob = cache::find(pc)?;
    let unoptimized = |method, bci, in_call, baseline| {
        let operands = match in_call {
            _ if is_throwing => Operands::None,
            true => Operands::BelowArguments,
            false => Operands::All,
        };
        FrameKind::Unoptimized { method, bci, operands, baseline }
    };
    let is_in_entries =
        |entries: Option<ValueEntries>| entries.is_some_and(|entries| blob.offset_of(pc) <= entries.end);
    Some(match &blob.content {
        Content::Optimized(code) if is_in_entries(code.value_entries) => FrameKind::Adapter(blob),
        Content::Baseline(code) if is_in_entries(code.value_entries) => FrameKind::Adapter(blob),
        Content::Stub(name) if name == ADAPTERS => FrameKind::Adapter(blob),
        Content::Optimized(_) => {
            let installed = Installed::of(blob)?;
            FrameKind::Optimized { installed, site: installed.code.try_part(|code| code.site(blob.offset_of(pc)))? }
        }
        Content::Baseline(code) => {
            let site = code.site(blob.offset_of(pc))?;
            unoptimized(code.method, site.bci.into(), site.kind == baseline::SiteKind::Call, Some(blob))
        }
        Content::Interpreter | Content::InterpreterCall => {
            // SAFETY: an interpreted frame holds its method.
            let method = unsafe { Method::at(fp.offset(METHOD).get() as u32) };
            let bci = (fp.offset(CURRENT_OPCODE).get() as u32).wrapping_sub(method.body().opcode_address(0));
            unoptimized(method, bci as usize, matches!(blob.content, Content::InterpreterCall), None)
        }
        Content::NativeWrapper(method) => FrameKind::Native(*method),
        Content::Stub(_) if pc == stubs().call_java_return => FrameKind::Entry,
        Content::Stub(_) if pc == stubs().leave_continuation || pc == stubs().return_barrier => {
            FrameKind::Continuation(ContinuationFrame(fp))
        }
        Content::Stub(_) if pc == stubs().resume_runtime_call => FrameKind::RuntimeCall(Registers(fp)),
        Content::Stub(_) => return None,
    })
}

/// The frames of the current Java thread, newest first.
pub fn frames(t: &Thread) -> impl Iterator<Item = Frame> {
    // Most walks end early, so unlike `successors` this looks at no frame before it is asked to.
    let mut last: Option<Frame> = None;
    let walk = std::iter::from_fn(move || {
        last = last.map_or_else(|| Frame::top(t), |frame| frame.caller(t));
        last
    });
    walk.fuse()
}

/// The frames that are on the stack, newest first: a carrier's too, and none that lie in the heap.
pub fn frames_on_stack(t: &Thread) -> impl Iterator<Item = Frame> {
    std::iter::successors(Frame::top(t), |frame| frame.caller_on_stack(t))
}

/// One activation of a method, whether or not it has a frame to itself.
#[derive(Clone, Copy, Debug)]
pub struct JavaFrame {
    pub method: MethodRef,
    /// `None` in a native method.
    pub bci: Option<usize>,
}

/// The activations on a thread's stack, innermost first. The thread is the caller, or is stopped at a safepoint.
pub fn java_frames(t: &Thread) -> impl Iterator<Item = JavaFrame> {
    frames(t).flat_map(Frame::java_frames)
}

/// The same as [`java_frames`] for a walk that may be long, which takes half the time as one loop.
#[inline(always)]
pub fn visit_java_frames(t: &Thread, mut visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
    let mut next = Frame::top(t);
    while let Some(frame) = next {
        if frame.java_frames().try_for_each(&mut visit).is_break() {
            return;
        }
        next = frame.caller(t);
    }
}

/// Has each of the thread's optimized frames that `is_doomed` deoptimized as soon as control comes back to it.
/// The thread is the caller, or is stopped. Gives the number of such frames.
pub fn redirect_frames(t: &mut Thread, mut is_doomed: impl FnMut(Installed) -> bool) -> usize {
    let stub = stubs().deoptimize_on_return;
    let doomed: Vec<Frame> = frames_on_stack(t)
        .filter(|frame| matches!(frame.kind, FrameKind::Optimized { installed, .. } if is_doomed(installed)))
        .filter(|frame| frame.return_address().get() != stub)
        .collect();
    t.context.redirected.extend(doomed.iter().rev().map(|frame| (frame.fp.0, frame.return_address().get())));
    // SAFETY: the stub stands in for any return into optimized code, and the walker finds the address that it replaces.
    doomed.iter().for_each(|frame| unsafe { frame.return_address().set(stub) });
    doomed.len()
}

pub fn calling_frame(t: &Thread) -> Frame {
    Frame::top(t).and_then(|top| top.caller(t)).expect("a runtime call has a caller")
}
