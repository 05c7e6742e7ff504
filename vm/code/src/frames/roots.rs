//! The references in a thread's frames.

use derny_classfile::Kind;
use derny_classfile::flow::Slot;
use derny_model::classes::MethodRef;
use derny_threads::Thread;

use super::{Frame, FrameKind, Operands, Registers, Word, frames_on_stack, layout};
use crate::convention::{Location, STACK_ARGUMENTS, locations};
use crate::optimized::{Source, slice};

impl Frame {
    /// The word of an optimized frame that `source` names, unless that is a constant.
    pub fn word(&self, source: Source) -> Option<Word> {
        let registers = || self.registers.expect("values stay in registers only across runtime calls");
        match source {
            Source::Register(register) => Some(registers().integer(register)),
            Source::FloatRegister(register) => Some(registers().float(register)),
            Source::Stack(index) => Some(self.fp.offset(-8 * i32::from(index))),
            Source::Number(_) | Source::Object(_) | Source::Virtual(_) => None,
        }
    }
}

impl Word {
    /// Whether a place for a reference holds one. An odd word is the marker of a value that has no buffer.
    #[inline(always)]
    pub(super) fn is_reference(self) -> bool {
        self.get() != 0 && self.get() & 1 == 0
    }
}

fn visit_unoptimized(fp: Word, method: MethodRef, bci: usize, operands: Operands, visit: &mut impl FnMut(Word)) {
    let (code, frame) = (method.body().code(), method.frame_before(bci));
    let depth = match operands {
        Operands::All => frame.stack.len(),
        Operands::BelowArguments => frame.stack.len() - code.at(bci).0.stack_effect(method.pool()).0,
        Operands::None => 0,
    };
    let operands = frame.stack[..depth].iter().zip(layout::operand_slot(code, 0)..);
    for (_, slot) in frame.locals.iter().zip(0..).chain(operands).filter(|(held, _)| **held == Slot::Reference) {
        visit(fp.offset(layout::slot_offset(slot)));
    }
}

/// A method that has no frame yet still has its arguments where the caller put them.
fn visit_arguments(registers: Registers, visit: &mut impl FnMut(Word)) {
    let method = registers.entered_method();
    for (_, location) in locations(method.argument_kinds()).filter(|(kind, _)| *kind == Kind::Reference) {
        visit(match location {
            Location::Stack(word) => registers.0.offset(STACK_ARGUMENTS + 8 * i32::from(word)),
            Location::Integer(register) | Location::Float(register) => registers.integer(register),
        });
    }
}

impl Frame {
    /// Visits the words that refer to an object.
    #[inline(always)]
    pub(super) fn visit_references(&self, mut visit: impl FnMut(Word)) {
        self.visit_reference_places(|word| {
            if word.is_reference() {
                visit(word)
            }
        });
    }

    /// Visits the words that may.
    #[inline(always)]
    pub(super) fn visit_reference_places(&self, mut visit: impl FnMut(Word)) {
        match self.kind {
            FrameKind::Unoptimized { method, bci, operands, .. } => {
                visit_unoptimized(self.fp, method, bci, operands, &mut visit)
            }
            FrameKind::Optimized { installed, site } => {
                let references = slice(&installed.code.tables.references, &site.references);
                references.iter().filter_map(|&source| self.word(source)).for_each(&mut visit);
            }
            FrameKind::RuntimeCall(registers) if registers.entry().is_at_method_entry() => {
                visit_arguments(registers, &mut visit)
            }
            FrameKind::Continuation(_) => visit(self.fp.offset(layout::continuation_frame::OBJECT)),
            FrameKind::RuntimeCall(_) | FrameKind::Native(_) | FrameKind::Adapter(_) | FrameKind::Entry => {}
        }
    }
}

/// # Safety
/// The thread is stopped, and `visit` leaves an object in each place.
pub unsafe fn visit_roots(thread: &Thread, visit: &mut dyn FnMut(&mut usize)) {
    for frame in frames_on_stack(thread) {
        // SAFETY: the word belongs to a stopped thread's frame, and is visited once.
        frame.visit_references(|word| visit(unsafe { &mut *(word.0 as *mut usize) }));
    }
}
