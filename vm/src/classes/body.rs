//! What the VM keeps for a method with bytecode, from the first time that it is run or looked into.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_classfile::flow::{Blocks, Frame, FrameMaps, Liveness};
use derny_classfile::{Code, CodeError, Insn, access, opcode};

use super::Method;
use crate::frames::layout;
use crate::interpreter::quick;
use crate::memory::metadata::MetaSlice;
use crate::probes::{self, MethodPlan};
use crate::runtime::crash::fatal;
use crate::tiering::MethodTiering;

pub struct Body {
    /// The bytecode that all tiers run: the class file's, with any subroutines inlined.
    pub code: Code<'static>,
    /// Whether a frame can hold monitors, and so records the height of the lock stack.
    pub uses_locks: bool,
    /// The interpreter's copy of the bytecode, which it rewrites as instructions are linked.
    pub(crate) quickened: MetaSlice<AtomicU8>,
    analysis: OnceLock<Analysis>,
    pub tiering: MethodTiering,
    pub(crate) probes: OnceLock<Box<MethodPlan>>,
    pub(crate) null_checking_entry: OnceLock<usize>,
}

/// The control flow of a method, and what its slots hold.
pub struct Analysis {
    pub blocks: Blocks,
    pub frames: FrameMaps,
    liveness: OnceLock<Liveness>,
}

impl Method {
    /// Fails if the method has subroutines that cannot be inlined.
    pub fn try_body(&'static self) -> Result<&'static Body, CodeError> {
        if let Some(body) = self.body.get() {
            return Ok(body);
        }
        let (Some(file), Some(info)) = (self.class().file(), self.info().and_then(|info| info.code.as_ref())) else {
            return Err(CodeError { bci: 0, reason: "the method has no bytecode" });
        };
        let code = Code::of(file, info).runnable(self.descriptor, self.is_static())?;
        Ok(self.body.get_or_init(|| Box::new(self.make_body(code))))
    }

    /// The body of a method that is running, or that [`Self::try_body`] has accepted.
    #[inline]
    pub fn body(&'static self) -> &'static Body {
        match self.body.get() {
            Some(body) => body,
            None => self.try_body().unwrap_or_else(|error| fatal(&format!("{self:?}: {error}"))),
        }
    }

    /// The body, if the method has run or been inlined.
    pub fn existing_body(&self) -> Option<&Body> {
        self.body.get().map(|body| &**body)
    }

    fn make_body(&'static self, code: Code<'static>) -> Body {
        let may_lock = code.bytecode.contains(&opcode::MONITORENTER) || code.bytecode.contains(&opcode::MONITOREXIT);
        let locks = |(_, insn)| matches!(insn, Insn::MonitorEnter | Insn::MonitorExit);
        let uses_locks = self.is(access::SYNCHRONIZED) || may_lock && code.instructions().any(locks);
        // Probes keep a byte at a fixed distance from each opcode, which takes fewer pages if those lie together.
        let allocate = if probes::has_tools() { MetaSlice::packed } else { MetaSlice::from_fn };
        let quickened = allocate(code.bytecode.len(), |bci| AtomicU8::new(code.bytecode[bci]));
        if uses_locks || self.is_object_constructor() {
            let quick = if uses_locks { quick::RETURN_UNLOCKING } else { quick::RETURN_REGISTERING };
            for (bci, _) in code.instructions().filter(|(_, insn)| matches!(insn, Insn::Return(_))) {
                quickened[bci].store(quick, Relaxed);
            }
        }
        self.locals_size.store(layout::locals_size(&code) as u32, Relaxed);
        self.frame_size.store(layout::frame_size(&code) as u32, Relaxed);
        self.entries.store(self.class().entries().address(), Relaxed);
        self.countdown.store(crate::tiering::interpreter_countdown(), Relaxed);
        self.bytecode.store(quickened.address(), Release);
        Body {
            code,
            uses_locks,
            quickened,
            analysis: OnceLock::new(),
            tiering: MethodTiering::default(),
            probes: OnceLock::new(),
            null_checking_entry: OnceLock::new(),
        }
    }

    pub fn analysis(&'static self) -> &'static Analysis {
        let body = self.body();
        body.analysis.get_or_init(|| {
            let analysis = Blocks::of(&body.code).and_then(|blocks| {
                let frames =
                    FrameMaps::compute(&body.code, &blocks, self.class().pool(), self.descriptor, self.is_static())?;
                Ok(Analysis { blocks, frames, liveness: OnceLock::new() })
            });
            analysis.unwrap_or_else(|error| fatal(&format!("{self:?} is not valid bytecode: {error}")))
        })
    }

    pub fn liveness(&'static self) -> &'static Liveness {
        let analysis = self.analysis();
        analysis.liveness.get_or_init(|| {
            let returns_read_receiver = self.is_object_constructor() || probes::returns_read_receiver(self);
            Liveness::compute(&self.body().code, &analysis.blocks, returns_read_receiver)
        })
    }

    /// What the locals and operands hold before the instruction at `bci`, which must be reachable.
    pub fn frame_before(&'static self, bci: usize) -> Frame {
        let analysis = self.analysis();
        let frame = analysis.frames.before(&self.body().code, &analysis.blocks, self.class().pool(), bci);
        frame.unwrap_or_else(|| fatal(&format!("{self:?} cannot reach bytecode {bci}")))
    }

    /// The source line of the instruction at `bci`.
    pub fn line(&'static self, bci: usize) -> Option<u16> {
        self.try_body().ok()?.code.line(bci)
    }
}

impl Body {
    /// # Safety
    /// As for [`MethodPlan::free`].
    pub(super) unsafe fn keep_only_bytecode(&mut self) {
        // SAFETY: the caller's promise.
        self.probes.take().into_iter().for_each(|plan| unsafe { plan.free() });
        probes::forget_bytecode(&self.quickened);
        self.quickened = MetaSlice::from_fn(0, |_| unreachable!());
        (self.analysis, self.tiering) = Default::default();
    }

    /// The address of the interpreter's opcode for `bci`, which differs from the class file's once it is linked.
    pub fn opcode_address(&self, bci: usize) -> u32 {
        self.quickened.address() + bci as u32
    }
}
