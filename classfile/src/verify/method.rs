//! The state of one method's verification, and the steps that both drivers take.

use super::assignability::ClassContext;
use super::frame::{Frame, push_slots};
use super::types::Type;
use super::{Checked, Hierarchy, VerifyFailure, describe_method, located, malformed, rejected, require};
use crate::access;
use crate::bytecode::{Code, CodeError, Handler, decode, opcode};
use crate::class::{ClassFile, CodeInfo, MethodInfo};
use crate::flow::{self, BitSet, Blocks, FrameMaps};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    TypeChecking,
    Inference,
}

pub struct MethodVerifier<'m, 'a, H> {
    pub class: &'m mut ClassContext<'a, H>,
    pub file: &'a ClassFile,
    pub method: &'a MethodInfo,
    pub info: &'a CodeInfo,
    pub code: &'m Code<'a>,
    pub mode: Mode,
    /// Before the current instruction, and then after it.
    pub frame: &'m mut Frame,
    pub bci: usize,
    /// `Top` for `void`.
    pub result: Type,
    /// Set when the locals change, since until then the handlers need no second look.
    pub locals_changed: bool,
    /// The offsets at which instructions start.
    pub starts: BitSet,
}

impl<'m, 'a, H: Hierarchy> MethodVerifier<'m, 'a, H> {
    pub fn new(
        class: &'m mut ClassContext<'a, H>,
        method: &'a MethodInfo,
        info: &'a CodeInfo,
        code: &'m Code<'a>,
        mode: Mode,
        frame: &'m mut Frame,
    ) -> Self {
        let (file, starts) = (class.file, BitSet::default());
        MethodVerifier {
            class,
            file,
            method,
            info,
            code,
            mode,
            frame,
            bci: 0,
            result: Type::Top,
            locals_changed: true,
            starts,
        }
    }

    /// Sets up the entry frame, finds the instructions and checks the exception table.
    pub fn prepare(&mut self) -> Checked<(), H> {
        self.enter()?;
        let bytecode = &*self.code.bytecode;
        while let Some(&opcode) = bytecode.get(self.bci) {
            self.starts.insert(self.bci);
            self.bci = match opcode::length(opcode) {
                Some(length) if self.bci + length <= bytecode.len() => self.bci + length,
                _ => decode(bytecode, self.bci).map_err(|error| self.reject_code(error))?.1,
            };
        }
        self.bci = 0;
        self.code.handlers.iter().try_for_each(|handler| self.check_handler(handler))
    }

    fn enter(&mut self) -> Checked<(), H> {
        self.frame.assign(&[], &[], false);
        if self.method.access & access::STATIC == 0 {
            let is_constructor = self.file.pool.utf8_bytes(self.method.name) == b"<init>";
            self.frame.this_is_uninitialized = is_constructor && self.class.this != Type::OBJECT;
            self.frame.locals.push(if self.frame.this_is_uninitialized {
                Type::UninitializedThis
            } else {
                self.class.this
            });
        }
        self.frame.unset_fields =
            if self.frame.this_is_uninitialized { self.strict_fields()? } else { BitSet::default() };
        let signature = self.class.types.signature(self.method.descriptor);
        for position in 0..signature.count {
            push_slots(&mut self.frame.locals, self.class.types.parameter(signature, position));
        }
        self.result = signature.result;
        require!(self.frame.locals.len() <= self.code.max_locals.into(), "Arguments can't fit into locals");
        Ok(())
    }

    /// Whether a range begins at an instruction and ends at another or at the end of the code.
    pub fn is_range(&self, start: usize, end: usize) -> bool {
        self.starts.contains(start) && (end == self.code.bytecode.len() || self.starts.contains(end))
    }

    fn check_handler(&mut self, handler: &Handler) -> Checked<(), H> {
        let Handler { start, end, target, .. } = *handler;
        if start >= end || !self.is_range(start.into(), end.into()) || !self.starts.contains(target.into()) {
            return Err(malformed(format!(
                "Illegal exception table entry from {start} to {end} with handler {target}"
            )));
        }
        let caught = self.caught_type(handler);
        let is_throwable = self.class.is_assignable(caught, Type::THROWABLE)?;
        require!(is_throwable, "Catch type is not a subclass of Throwable in exception handler {target}");
        Ok(())
    }

    pub fn caught_type(&mut self, handler: &Handler) -> Type {
        if handler.catch_type == 0 { Type::THROWABLE } else { self.class.types.class(handler.catch_type) }
    }

    /// Refuses well-typed code that is beyond the limits of subroutine inlining or of the flow analyses.
    pub fn check_analysable(&mut self) -> Checked<(), H> {
        let has_subroutines = self.mode == Mode::Inference && self.code.has_subroutines();
        if !has_subroutines && flow::is_surely_within_limits(self.code) {
            return Ok(());
        }
        let (pool, is_static) = (&self.file.pool, self.method.access & access::STATIC != 0);
        let refuse = |error: CodeError| rejected(error.reason);
        let descriptor = pool.utf8(self.method.descriptor);
        let code = self.code.clone().runnable(descriptor, is_static).map_err(refuse)?;
        let blocks = Blocks::of(&code).map_err(refuse)?;
        // Inlining can make a tiny method huge, so this is not covered by what the file's size allows.
        self.class
            .spend(code.bytecode.len() * 128 + blocks.len() * (usize::from(code.max_locals) + code.handlers.len()))?;
        FrameMaps::compute(&code, &blocks, pool, descriptor, is_static).map(drop).map_err(refuse)
    }

    #[cold]
    pub fn reject_code(&mut self, error: CodeError) -> Box<VerifyFailure<H::Error>> {
        self.bci = error.bci;
        rejected(error.reason)
    }

    #[cold]
    pub fn mismatch(&self, problem: &str, found: Type, expected: &str) -> Box<VerifyFailure<H::Error>> {
        rejected(format!("{problem}: type {} is not assignable to {expected}", self.class.types.describe(found)))
    }

    /// Adds the method and the current instruction to the message.
    #[cold]
    pub fn locate(&self, failure: VerifyFailure<H::Error>) -> VerifyFailure<H::Error> {
        match failure {
            VerifyFailure::Rejected(reason) => {
                VerifyFailure::Rejected(located(&reason, self.file, self.method, self.code, self.bci))
            }
            VerifyFailure::Malformed(reason) => {
                VerifyFailure::Malformed(format!("{reason} in method {}", describe_method(self.file, self.method)))
            }
            other => other,
        }
    }
}
