//! A Java object as the algorithm sees it.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;

use derny_vm::classes::Shape;
use derny_vm::object::Obj;

use super::algorithm::Object;
use super::sites::variable_count;

const REMEMBERED_CLASSES: usize = 128;

/// The addresses of some classes, and the number of variables in their instances.
pub struct VariableCounts([Cell<(u32, u32)>; REMEMBERED_CLASSES]);

impl Default for VariableCounts {
    fn default() -> Self {
        Self([const { Cell::new((0, 0)) }; _])
    }
}

#[derive(Clone, Copy)]
pub struct HeapObject<'t> {
    pub object: Obj<'t>,
    pub word: &'t AtomicU32,
    pub variable_counts: &'t VariableCounts,
}

impl Object for HeapObject<'_> {
    #[inline]
    fn word(&self) -> &AtomicU32 {
        self.word
    }

    #[inline]
    fn address(&self) -> usize {
        self.object.address()
    }

    #[inline]
    fn variables(&self) -> usize {
        let class = self.object.class();
        if class.shape != Shape::Instance {
            return variable_count(self.object);
        }
        let line =
            &self.variable_counts.0[(class.address().wrapping_mul(0x9e37_79b9) >> 16) as usize % REMEMBERED_CLASSES];
        if line.get().0 != class.address() {
            line.set((class.address(), variable_count(self.object) as u32));
        }
        line.get().1 as usize
    }

    fn array_size(&self) -> usize {
        if self.object.class().is_array() { self.object.size() } else { 0 }
    }

    #[inline]
    fn set_watched(&self, is_watched: bool) {
        self.object.set_watched(is_watched);
    }
}
