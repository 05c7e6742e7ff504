//! Reading a local variable of a method that is waiting for its callee.

use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::flow::Slot;
use derny_model::classes::MethodRef;
use derny_model::object::Obj;
use derny_threads::Thread;

use super::{Frame, FrameKind, frames, layout};
use crate::optimized::{Destination, Source, slice};

/// The reference in local `slot` of the innermost activation of `method`. `None` also if the local is dead, holds no
/// reference, or holds an object that was never allocated.
pub fn reference_local<'t>(t: &'t Thread, method: MethodRef, slot: u16) -> Option<Obj<'t>> {
    let (frame, level, bci) = frames(t).find_map(|frame| {
        let (level, activation) =
            frame.java_frames().enumerate().find(|(_, activation)| activation.method == method)?;
        Some((frame, level, activation.bci?))
    })?;
    if method.frame_before(bci).locals.get(usize::from(slot)) != Some(&Slot::Reference) {
        return None;
    }
    // SAFETY: the local holds a reference, which the collector keeps current.
    unsafe { Obj::from_address(read(frame, level, slot)?) }
}

/// `level` counts the frame's activations from the innermost.
fn read(frame: Frame, level: usize, slot: u16) -> Option<usize> {
    let FrameKind::Optimized { installed, site } = frame.kind else {
        return Some(frame.fp.offset(layout::slot_offset(slot.into())).get());
    };
    let depth = (installed.scopes(site).count() - 1 - level) as u8;
    let values = slice(&installed.code.tables.values, &site.values);
    frame.reference(values.iter().find(|value| value.destination == Destination::Frame { depth, slot })?.source)
}

impl Frame {
    /// The address of the object that `source` names in an optimized frame, unless it was never allocated.
    pub(super) fn reference(&self, source: Source) -> Option<usize> {
        match source {
            Source::Object(index) => Some(self.optimized_code()?.code.objects[usize::from(index)].load(Relaxed)),
            source => self.word(source).map(|word| word.get()),
        }
    }
}
