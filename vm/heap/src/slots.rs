//! Finding the references in an object.

use std::arch::asm;
use std::ops::Range;

use derny_model::classes::{Shape, known, mirror};
use derny_model::object::{Obj, layout};

pub(crate) const SLOT_SIZE: usize = 4;
/// As the bounds of [`for_each_slot`], selects all slots.
pub(crate) const ANYWHERE: Range<usize> = 0..usize::MAX;

/// The place of a compressed reference in an object. Storing through it bypasses the write barrier.
#[derive(Clone, Copy)]
pub(crate) struct Slot(usize);

impl Slot {
    /// # Safety
    /// `address` is that of a reference in an object, and the world is stopped while the slot is used.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn load(self) -> u32 {
        // SAFETY: the promise made to `at`.
        unsafe { *(self.0 as *const u32) }
    }

    #[inline(always)]
    pub fn store(self, reference: u32) {
        // SAFETY: the promise made to `at`.
        unsafe { *(self.0 as *mut u32) = reference }
    }

    /// The address that the slot refers to, or zero.
    #[inline(always)]
    pub fn target(self) -> usize {
        layout::decompress(self.load())
    }
}

/// # Safety
/// An object with an intact header starts at `address`, and stays there while the result is used.
#[inline(always)]
pub(crate) unsafe fn object_at<'pause>(address: usize) -> Obj<'pause> {
    // SAFETY: the caller's promise; no object lies at zero.
    unsafe { Obj::from_address(address).unwrap_unchecked() }
}

/// Fetches the line for writing, which takes it from the core that has used it last.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, nomem, preserves_flags)) };
}

/// Visits the instance fields but for a `Reference`'s referent. The last comes first, so that a tracer that stacks them
/// takes them in order and leaves each object next to its first child.
#[inline(always)]
pub(crate) fn for_each_field(object: Obj, mut visit: impl FnMut(Slot)) {
    let mut offsets = &*object.class().reference_offsets;
    while let [rest @ .., last] = offsets {
        visit(Slot(object.address() + *last as usize));
        offsets = rest;
    }
}

/// The addresses of a reference array's elements.
#[inline(always)]
pub(crate) fn elements(array: Obj) -> Range<usize> {
    let start = array.address() + layout::array_base();
    start..start + array.length() * SLOT_SIZE
}

pub(crate) fn referent(reference: Obj) -> Slot {
    Slot(reference.address() + known::REFERENCE_REFERENT.offset())
}

/// Visits consecutive slots, the last first.
///
/// # Safety
/// As for [`Slot::at`], for all of `slots`.
#[inline(always)]
pub(crate) unsafe fn for_each_in(slots: Range<usize>, mut visit: impl FnMut(Slot)) {
    let mut address = slots.end;
    while address > slots.start {
        address -= SLOT_SIZE;
        visit(Slot(address));
    }
}

/// Shows `visit` what the object's fields or elements refer to. Statics and a `Reference`'s referent are left out.
pub fn for_each_referent<'t>(object: Obj<'t>, mut visit: impl FnMut(Obj<'t>)) {
    // SAFETY: a slot holds a reference.
    let mut visit = |slot: Slot| unsafe { object.read_ref(slot.0 - object.address()) }.into_iter().for_each(&mut visit);
    match object.class().shape {
        Shape::ReferenceArray => for_each_slot(object, 0..usize::MAX, visit),
        _ => for_each_field(object, &mut visit),
    }
}

/// Visits all slots of `object` that lie within `bounds`, statics and referents included.
#[inline(always)]
pub(crate) fn for_each_slot(object: Obj, bounds: Range<usize>, mut visit: impl FnMut(Slot)) {
    for_each_field(object, |slot| {
        if bounds.start <= slot.0 && slot.0 < bounds.end {
            visit(slot);
        }
    });
    let others = match object.class().shape {
        Shape::Instance | Shape::PrimitiveArray => return,
        Shape::ReferenceArray => elements(object),
        Shape::Reference(_) => referent(object).0..referent(object).0 + SLOT_SIZE,
        Shape::Mirror => {
            let start = object.address() + mirror::statics_offset();
            start..start + object.mirrored_class().static_references as usize * SLOT_SIZE
        }
    };
    // SAFETY: each of those ranges holds only references.
    unsafe { for_each_in(others.start.max(bounds.start)..others.end.min(bounds.end), visit) };
}
