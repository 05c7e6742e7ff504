//! Objects whose deaths a tool wants to hear of.

use derny_heap::Scope;
use derny_model::object::{Obj, layout};

/// Each object has a `T` that names it. A young collection looks only at those in the nursery.
pub struct Followed<T> {
    young: Vec<(u32, T)>,
    old: Vec<(u32, T)>,
}

impl<T> Default for Followed<T> {
    fn default() -> Self {
        Self::new()
    }
}

fn compressed(address: usize) -> u32 {
    (address >> layout::object_alignment().trailing_zeros()) as u32
}

impl<T> Followed<T> {
    pub const fn new() -> Self {
        Self { young: Vec::new(), old: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, object: Obj, name: T) {
        self.young.push((compressed(object.address()), name));
    }

    /// Takes over all of `other`'s.
    pub fn append(&mut self, other: &mut Self) {
        self.young.append(&mut other.young);
        self.old.append(&mut other.old);
    }
}

impl<T: Copy> Followed<T> {
    /// Call it from [`crate::Tool::sweep`], with that function's arguments.
    pub fn sweep(&mut self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>, mut died: impl FnMut(T)) {
        if scope != Scope::Young {
            self.young.append(&mut self.old);
        }
        self.young.retain_mut(|(address, name)| {
            let Some(moved) = survivor(*address as usize * layout::object_alignment()) else {
                died(*name);
                return false;
            };
            *address = compressed(moved);
            let is_young = derny_heap::is_young(moved);
            self.old.extend((!is_young).then_some((*address, *name)));
            is_young
        });
    }
}
