//! A walk over the objects that the roots lead to, which changes nothing. Young spaces cannot be walked in order.

use derny_model::object::Obj;
use derny_model::object::layout::object_alignment;

use crate::roots::{Roots, Scope};
use crate::slots::{ANYWHERE, object_at};
use crate::spaces::PINNED;
use crate::{cards, collection, slots, spaces};

/// Shows `visit` each movable object that is reachable, however weakly, once.
pub fn for_each_reachable(roots: &mut dyn Roots, mut visit: impl FnMut(Obj)) {
    let alignment = object_alignment();
    let mut seen =
        spaces::movable().map(|space| (space.occupied(), vec![0_u64; (space.used() / alignment).div_ceil(64)]));
    let mut note = |address: usize, pending: &mut Vec<usize>| {
        let Some((space, bits)) = seen.iter_mut().find(|(space, _)| space.contains(&address)) else { return };
        let index = (address - space.start) / alignment;
        if bits[index / 64] & 1 << (index % 64) == 0 {
            bits[index / 64] |= 1 << (index % 64);
            pending.push(address);
        }
    };
    let mut pending = Vec::new();
    collection::visit_roots(roots, Scope::Everything, &mut |root| note(*root, &mut pending));
    let mut scan = |object: Obj, pending: &mut Vec<usize>| {
        slots::for_each_slot(object, ANYWHERE, |slot| note(slot.target(), pending));
    };
    // SAFETY: the range is the whole space, and the world is stopped.
    unsafe { cards::for_each_object(PINNED.occupied(), |object| scan(object, &mut pending)) };
    while let Some(address) = pending.pop() {
        // SAFETY: a root or a reachable object refers to it.
        let object = unsafe { object_at(address) };
        visit(object);
        scan(object, &mut pending);
    }
}
