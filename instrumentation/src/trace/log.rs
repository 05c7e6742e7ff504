//! What one thread has recorded since it last added to the stream, and the objects that it has given an id.

use std::ops::Range;

use derny_vm::heap;
use derny_vm::model::classes::ClassRef;

use super::format::{self, Thread, Word, tag};
use super::stream::Stream;
use crate::memory_model::quiet;

/// In words. It stays in the processor's cache.
const CAPACITY: usize = 1 << 13;

pub struct Log {
    pub thread: Thread,
    /// Where the thread's name lay when it was last looked at.
    pub quiet: quiet::Context,
    pub name_address: usize,
    pub records: Vec<Word>,
    /// The object ids that are this thread's to give.
    pub ids: Range<u32>,
    /// The objects that it has given one since the last collection, if deaths are traced.
    pub identified: Vec<Identified>,
    /// Some of the classes that the stream has defined.
    defined_classes: [u32; 256],
}

impl Log {
    pub fn new(thread: Thread) -> Self {
        let mut records = Vec::with_capacity(CAPACITY);
        records.extend(format::definition(tag::THREAD, &thread));
        Self {
            thread,
            quiet: quiet::Context::default(),
            name_address: 0,
            records,
            ids: 0..0,
            identified: Vec::new(),
            defined_classes: [0; 256],
        }
    }

    pub fn empty_into(&mut self, stream: &mut Stream) {
        stream.add(self.thread.id, &self.records);
        self.records.clear();
    }

    #[inline]
    pub fn has_room(&self, words: usize) -> bool {
        self.records.capacity() - self.records.len() >= words
    }

    /// Says whether the class may still lack a definition, which the caller then has to see to.
    #[inline]
    pub fn meets(&mut self, class: ClassRef) -> bool {
        let slot = class.address().wrapping_mul(0x9e37_79b9) >> 24;
        std::mem::replace(&mut self.defined_classes[slot as usize], class.address()) != class.address()
    }
}

/// An object whose death is to be traced.
#[derive(Clone, Copy)]
pub struct Identified {
    pub id: u32,
    pub address: u32,
}

#[inline]
pub fn short_address(address: usize) -> u32 {
    (address >> format::ADDRESS_SHIFT) as u32
}

impl Identified {
    fn full_address(self) -> usize {
        (self.address as usize) << format::ADDRESS_SHIFT
    }

    pub fn is_young(self) -> bool {
        heap::is_young(self.full_address())
    }

    /// The same after a collection, unless it has died.
    pub fn survivor(self, new_address: &mut dyn FnMut(usize) -> Option<usize>) -> Option<Self> {
        new_address(self.full_address()).map(|address| Self { address: short_address(address), ..self })
    }
}
