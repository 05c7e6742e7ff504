//! The references in a thread's frames.

use derny_classfile::Kind;
use derny_classfile::flow::Slot;
use derny_model::classes::MethodRef;
use derny_threads::Thread;

use super::{Frame, FrameKind, Operands, Registers, Word, frames, layout};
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

/// # Safety
/// The thread is stopped, and `visit` leaves an object in each place.
pub unsafe fn visit_roots(thread: &Thread, visit: &mut dyn FnMut(&mut usize)) {
    let mut visit = |word: Word| {
        // An odd word is the marker of a value that has no buffer.
        if word.get() != 0 && word.get() & 1 == 0 {
            // SAFETY: the word belongs to a stopped thread's frame, and is visited once.
            visit(unsafe { &mut *(word.0 as *mut usize) });
        }
    };
    for frame in frames(thread) {
        match frame.kind {
            FrameKind::Unoptimized { method, bci, operands, .. } => {
                visit_unoptimized(frame.fp, method, bci, operands, &mut visit)
            }
            FrameKind::Optimized { installed, site } => {
                let references = slice(&installed.code.tables.references, &site.references);
                references.iter().filter_map(|&source| frame.word(source)).for_each(&mut visit);
            }
            FrameKind::RuntimeCall(registers) if registers.entry().is_at_method_entry() => {
                visit_arguments(registers, &mut visit)
            }
            FrameKind::RuntimeCall(_) | FrameKind::Native(_) | FrameKind::Adapter(_) | FrameKind::Entry => {}
        }
    }
}
