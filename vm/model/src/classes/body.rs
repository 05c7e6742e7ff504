//! What the VM keeps for a method with bytecode, from the first time that it is run or looked into.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;

use derny_base::emergencies::fatal;
use derny_base::memory::metadata::MetaSlice;
use derny_classfile::flow::{Blocks, Frame, FrameMaps, Liveness};
use derny_classfile::{Code, CodeError, Insn, access, opcode};

use super::Method;

pub struct Body {
    /// It borrows from the class's file, which outlives it. Only [`Self::code`] shows it, with a true lifetime.
    pub code: Code<'static>,
    /// Whether a frame can hold monitors, and so records the height of the lock stack.
    pub uses_locks: bool,
    /// The interpreter's copy of the bytecode, which it rewrites as instructions are linked.
    pub quickened: MetaSlice<AtomicU8>,
    analysis: OnceLock<Analysis>,
    pub tiering: Attachment,
    pub probes: Attachment,
}

/// What a higher layer keeps for a method. Only that layer knows its type.
#[derive(Default)]
pub struct Attachment(OnceLock<Box<dyn Any + Send + Sync>>);

impl Attachment {
    #[inline]
    pub fn get_or_init<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make())).downcast_ref().expect("each attachment has one type")
    }

    pub fn take<T: Any>(&mut self) -> Option<Box<T>> {
        self.0.take()?.downcast().ok()
    }
}

/// What the layer that runs methods puts into each.
pub struct Runner {
    /// The verified and the checked entry of a method that has not been called yet.
    pub first_entries: [usize; 2],
    /// Gets a method ready for the interpreter, given its code and whether it uses locks. Gives the interpreter's copy.
    pub prepare: fn(&Method, &Code, bool) -> MetaSlice<AtomicU8>,
}

static RUNNER: OnceLock<Runner> = OnceLock::new();

impl Runner {
    /// Call it before any class is built.
    pub fn install(self) {
        RUNNER.get_or_init(|| self);
    }

    pub(super) fn get() -> Option<&'static Runner> {
        RUNNER.get()
    }
}

/// The control flow of a method, and what its slots hold.
pub struct Analysis {
    pub blocks: Blocks,
    pub frames: FrameMaps,
    liveness: OnceLock<Liveness>,
}

impl Method {
    /// Fails if the method has subroutines that cannot be inlined.
    pub fn try_body(&self) -> Result<&Body, CodeError> {
        if let Some(body) = self.body.get() {
            return Ok(body);
        }
        let (Some(file), Some(info)) = (self.file(), self.info().and_then(|info| info.code.as_ref())) else {
            return Err(CodeError { bci: 0, reason: "the method has no bytecode" });
        };
        let code = Code::of(file, info).runnable(self.descriptor(), self.is_static())?;
        // SAFETY: only the lifetime changes: see `Body::code`.
        let code = unsafe { std::mem::transmute::<Code<'_>, Code<'static>>(code) };
        Ok(self.body.get_or_init(|| Box::new(self.make_body(code))))
    }

    /// The body of a method that is running, or that [`Self::try_body`] has accepted.
    #[inline]
    pub fn body(&self) -> &Body {
        match self.body.get() {
            Some(body) => body,
            None => self.try_body().unwrap_or_else(|error| fatal(&format!("{self:?}: {error}"))),
        }
    }

    /// The body, if the method has run or been inlined.
    pub fn existing_body(&self) -> Option<&Body> {
        self.body.get().map(|body| &**body)
    }

    fn make_body(&self, code: Code<'static>) -> Body {
        let may_lock = code.bytecode.contains(&opcode::MONITORENTER) || code.bytecode.contains(&opcode::MONITOREXIT);
        let locks = |(_, insn)| matches!(insn, Insn::MonitorEnter | Insn::MonitorExit);
        let uses_locks = self.is(access::SYNCHRONIZED) || may_lock && code.instructions().any(locks);
        let quickened = (Runner::get().expect("only a VM runs methods").prepare)(self, &code, uses_locks);
        let (tiering, probes) = Default::default();
        Body { code, uses_locks, quickened, analysis: OnceLock::new(), tiering, probes }
    }

    pub fn analysis(&self) -> &Analysis {
        let body = self.body();
        body.analysis.get_or_init(|| {
            let analysis = Blocks::of(body.code()).and_then(|blocks| {
                let frames =
                    FrameMaps::compute(body.code(), &blocks, self.pool(), self.descriptor(), self.is_static())?;
                Ok(Analysis { blocks, frames, liveness: OnceLock::new() })
            });
            analysis.unwrap_or_else(|error| fatal(&format!("{self:?} is not valid bytecode: {error}")))
        })
    }

    /// Which locals are read later. The first caller says whether anything but bytecode needs `this` at a return.
    pub fn liveness(&self, returns_read_receiver: impl FnOnce() -> bool) -> &Liveness {
        let analysis = self.analysis();
        analysis.liveness.get_or_init(|| {
            let returns_read_receiver = self.is_object_constructor() || returns_read_receiver();
            Liveness::compute(self.body().code(), &analysis.blocks, returns_read_receiver)
        })
    }

    /// What the locals and operands hold before the instruction at `bci`, which must be reachable.
    pub fn frame_before(&self, bci: usize) -> Frame {
        let analysis = self.analysis();
        let frame = analysis.frames.before(self.body().code(), &analysis.blocks, self.pool(), bci);
        frame.unwrap_or_else(|| fatal(&format!("{self:?} cannot reach bytecode {bci}")))
    }

    /// The source line of the instruction at `bci`.
    pub fn line(&self, bci: usize) -> Option<u16> {
        self.try_body().ok()?.code.line(bci)
    }
}

impl Body {
    /// The bytecode that all tiers run: the class file's, with any subroutines inlined.
    #[inline]
    pub fn code(&self) -> &Code<'_> {
        &self.code
    }

    pub(super) fn keep_only_bytecode(&mut self) {
        self.quickened = MetaSlice::from_fn(0, |_| unreachable!());
        (self.analysis, self.tiering, self.probes) = Default::default();
    }

    /// The address of the interpreter's opcode for `bci`, which differs from the class file's once it is linked.
    pub fn opcode_address(&self, bci: usize) -> u32 {
        self.quickened.address() + bci as u32
    }
}
