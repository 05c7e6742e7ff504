//! A Java object as the algorithm sees it.

use std::cell::Cell;

use derny_vm::heap;
use derny_vm::model::classes::Shape;
use derny_vm::model::object::Obj;

use super::sites::variable_count;
use crate::races::algorithm::{Generation, Object};

const REMEMBERED_CLASSES: usize = 256;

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
    pub variable_counts: &'t VariableCounts,
}

impl<'t> HeapObject<'t> {
    /// # Safety
    /// An object lies at `address` during `'t`.
    pub unsafe fn at(address: usize, variable_counts: &'t VariableCounts) -> Self {
        // SAFETY: the caller's promise.
        Self { object: unsafe { Obj::from_address(address) }.expect("it is not null"), variable_counts }
    }
}

#[inline(always)]
pub fn generation_at(address: usize) -> Generation {
    if heap::is_young(address) { Generation::Young } else { Generation::Old }
}

/// For [`crate::races::finals`], while the thread runs.
///
/// # Safety
/// `address` is an object's.
pub unsafe fn show_referents(address: usize, visit: &mut dyn FnMut(usize)) {
    // SAFETY: the caller's promise.
    let object = unsafe { Obj::from_address(address) }.expect("it is not null");
    // No final field leads to a class's statics.
    heap::for_each_referent(object, |referent| {
        if referent.class().shape != Shape::Mirror {
            visit(referent.address());
        }
    });
}

impl Object for HeapObject<'_> {
    #[inline(always)]
    fn address(&self) -> usize {
        self.object.address()
    }

    #[inline(always)]
    fn generation(&self) -> Generation {
        generation_at(self.address())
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

    #[inline(always)]
    fn is_array(&self) -> bool {
        self.object.class().is_array()
    }

    fn array_size(&self) -> usize {
        if self.is_array() { self.object.size() } else { 0 }
    }

    #[inline(always)]
    fn watch_bits(&self) -> u32 {
        self.object.watch_bits()
    }

    #[inline(always)]
    fn change_watch_bits(&self, change: impl Fn(u32) -> u32) {
        self.object.change_watch_bits(change);
    }
}
