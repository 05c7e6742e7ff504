//! A walk over the objects that the roots lead to, which changes nothing. Young spaces cannot be walked in order.

use super::roots::Scope;
use super::slots::{self, ANYWHERE, object_at};
use super::spaces::{self, PINNED};
use super::{cards, collection};
use crate::object::Obj;
use crate::object::layout::object_alignment;
use crate::threads::safepoint::World;

/// Shows `visit` each movable object that is reachable, however weakly, once.
pub fn for_each_reachable(world: &mut World, mut visit: impl FnMut(Obj)) {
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
    collection::visit_roots(world, Scope::Everything, &mut |root| note(*root, &mut pending));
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
