//! What compiled code may assume about the classes loaded so far.
//!
//! A fact and the wish to rely on it are two bits of one atomic byte. So either the compiler sees that the fact no
//! longer holds, or the thread that breaks it sees that code has to be invalidated.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use super::class::offsets;
use super::{Class, ClassRef, Method, MethodRef, Trait};

/// The class has a subtype, or the method is overridden.
const EXTENDED: u8 = 1;
const RELIED_ON: u8 = 2;

pub(super) fn depth_at(display_offset: u32) -> usize {
    (display_offset as usize - offsets::DISPLAY as usize) / 4
}

/// Says whether code relied on the opposite.
fn extend(bits: &AtomicU8) -> bool {
    bits.load(SeqCst) != EXTENDED && bits.fetch_or(EXTENDED, SeqCst) & RELIED_ON != 0
}

/// Enters a new class, before any instance of it can exist.
/// `invalidate` is given the addresses of the classes and methods about which compiled code has assumed what is no
/// longer so, if there are any.
pub fn add(class: ClassRef, overridden: &[MethodRef], invalidate: impl FnOnce(Vec<u32>)) {
    let supertypes = class.superclass.iter().chain(&class.interfaces);
    let finalizable = class.ancestry().filter(|_| class.has(Trait::Finalizer));
    let facts = (supertypes.map(|supertype| (supertype.address(), supertype.part(|it| &it.hierarchy))))
        .chain(finalizable.map(|ancestor| (ancestor.address(), ancestor.part(|it| &it.finalizers))))
        .chain(overridden.iter().map(|method| (method.address(), method.part(|it| &it.hierarchy))));
    let (subjects, broken): (Vec<_>, Vec<_>) = facts.filter(|fact| extend(&fact.1)).unzip();
    if !broken.is_empty() {
        invalidate(subjects);
        broken.iter().for_each(|bits| bits.store(EXTENDED, SeqCst));
    }
}

/// Nothing may be assumed of array classes: their subtypes follow from those of their elements.
pub(super) fn add_array(array: ClassRef) {
    array.hierarchy.store(EXTENDED, SeqCst);
}

impl Class {
    pub fn has_subtypes(&self) -> bool {
        self.hierarchy.load(SeqCst) & EXTENDED != 0
    }

    /// Notes that code relies on there being no subtype. Says whether that is still so.
    pub fn rely_on_leaf(&self) -> bool {
        self.hierarchy.fetch_or(RELIED_ON, SeqCst) & EXTENDED == 0
    }

    /// Whether this class or one of its subclasses has a finalizer.
    pub fn may_have_finalizer(&self) -> bool {
        self.finalizers.load(SeqCst) & EXTENDED != 0 || self.is_interface()
    }

    /// Notes that code relies on none of them having one. Says whether that is still so.
    pub fn rely_on_no_finalizer(&self) -> bool {
        self.finalizers.fetch_or(RELIED_ON, SeqCst) & EXTENDED == 0
    }
}

impl Method {
    /// Tracked for the methods of classes only, not for those of interfaces.
    pub fn is_overridden(&self) -> bool {
        self.hierarchy.load(SeqCst) & EXTENDED != 0 || self.class().is_interface()
    }

    /// Notes that code relies on this not being overridden. Says whether that is still so.
    pub fn rely_on_unique(&self) -> bool {
        self.hierarchy.fetch_or(RELIED_ON, SeqCst) & EXTENDED == 0
    }
}
