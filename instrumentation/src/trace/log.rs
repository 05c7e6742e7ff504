//! What one thread has recorded since it last added to the stream, and the objects that it has given an id.
//! The threads that a carrier mounts use its log in turn.

use std::ops::Range;

use derny_vm::model::classes::ClassRef;
use derny_vm::probes::Followed;
use derny_vm::probes::records::Records;

use super::format::{self, Thread};
use super::stream::Stream;
use crate::memory_model::quiet;

pub struct Log {
    pub thread: Thread,
    pub quiet: quiet::Context,
    /// Where the thread's name lay when it was last looked at.
    pub name_address: usize,
    pub records: Records,
    /// The object ids that are this thread's to give.
    pub ids: Range<u32>,
    /// The objects that it has given one since the last collection, if deaths are traced.
    pub identified: Followed<u32>,
    /// Some of the classes that the stream has defined.
    defined_classes: [u32; 256],
}

impl Default for Log {
    fn default() -> Self {
        Self {
            thread: Thread { id: format::COLLECTOR, name: String::new() },
            quiet: quiet::Context::default(),
            name_address: 0,
            records: Records::default(),
            ids: 0..0,
            identified: Followed::new(),
            defined_classes: [0; 256],
        }
    }
}

impl Log {
    pub fn empty_into(&mut self, stream: &mut Stream) {
        stream.add(self.thread.id, self.records.take());
    }

    /// Says whether the class may still lack a definition, which the caller then has to see to.
    #[inline]
    pub fn meets(&mut self, class: ClassRef) -> bool {
        let slot = class.address().wrapping_mul(0x9e37_79b9) >> 24;
        std::mem::replace(&mut self.defined_classes[slot as usize], class.address()) != class.address()
    }
}

#[inline]
pub fn short_address(address: usize) -> u32 {
    (address >> format::ADDRESS_SHIFT) as u32
}
