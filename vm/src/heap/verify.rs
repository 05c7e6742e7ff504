//! `-XX:+VerifyHeap`: checks, independently of the collector's own tracing, what the collector relies on.

use hashbrown::HashSet;

use super::cards::{self, CARD_SIZE};
use super::collection;
use super::roots::{self, Scope};
use super::slots::{self, ANYWHERE, object_at};
use super::spaces::{self, EDEN, OLD, PINNED};
use crate::memory::METADATA;
use crate::object::Obj;
use crate::object::layout::OBJECT_ALIGNMENT;
use crate::options::flags;
use crate::runtime::crash::fatal;
use crate::threads::safepoint::World;

/// Read as a class or as a reference, this faults; and it does not look like a forwarding address.
const POISON: u8 = 0xfe;

/// When verifying, overwrites the nursery that has just been evacuated, so that a stale reference fails at once.
pub(super) fn poison_nursery() {
    if flags().verify_heap {
        for space in [&EDEN, spaces::occupied_survivor()] {
            // SAFETY: the live objects have left the space.
            unsafe { (space.start() as *mut u8).write_bytes(POISON, space.used()) };
        }
    }
}

struct Verifier {
    moment: &'static str,
    /// Young spaces cannot be walked, so their objects are found by tracing.
    seen_young: HashSet<usize>,
    unchecked_young: Vec<usize>,
}

fn has_object_at(address: usize) -> bool {
    let mut all_spaces = spaces::movable().into_iter().chain([&PINNED]);
    address.is_multiple_of(OBJECT_ALIGNMENT) && all_spaces.any(|space| space.occupied().contains(&address)) && {
        // SAFETY: the address lies in a space.
        let class = unsafe { *(address as *const u32) } as usize;
        METADATA.contains(&class) && class.is_multiple_of(8)
    }
}

impl Verifier {
    fn fail(&self, problem: &str) -> ! {
        fatal(&format!("the heap is corrupt {} a collection: {problem}", self.moment))
    }

    fn check_reference(&mut self, target: usize, holder: impl Fn() -> String) {
        if !has_object_at(target) {
            self.fail(&format!("{} refers to {target:#x}, where there is no object", holder()));
        }
        if spaces::is_young(target) && self.seen_young.insert(target) {
            self.unchecked_young.push(target);
        }
    }

    fn check_slots(&mut self, object: Obj) {
        let start = object.address();
        slots::for_each_slot(object, ANYWHERE, |slot| {
            let holder = || format!("offset {} of the {} at {start:#x}", slot.address() - start, object.class());
            if slot.load() != 0 {
                self.check_reference(slot.target(), holder);
            }
            if spaces::is_young(slot.target()) && !spaces::is_young(start) && !cards::is_dirty(slot.address()) {
                self.fail(&format!("{} refers to a young object from a clean card", holder()));
            }
        });
    }

    fn check_old(&mut self, object: Obj) {
        let start = object.address();
        let mut covered_cards = (start.next_multiple_of(CARD_SIZE)..start + object.size()).step_by(CARD_SIZE);
        if let Some(card) = covered_cards.find(|&card| cards::covering_object(card) != start) {
            self.fail(&format!("the card at {card:#x} does not name the object at {start:#x}, which covers it"));
        }
        self.check_slots(object);
    }
}

/// Ends the process if a reference is dangling or a card is wrong. `moment` is "before" or "after".
pub(super) fn verify_heap(world: &mut World, moment: &'static str) {
    let mut verifier = Verifier { moment, seen_young: HashSet::new(), unchecked_young: Vec::new() };
    collection::visit_roots(world, Scope::Everything, &mut |root| verifier.check_reference(*root, || "a root".into()));
    roots::sweep_weak(Scope::Everything, &mut |address| {
        verifier.check_reference(address, || "a weak root".into());
        Some(address)
    });
    for space in [&PINNED, &OLD] {
        // SAFETY: the range is the whole space.
        unsafe { cards::for_each_object(space.occupied(), |object| verifier.check_old(object)) };
    }
    while let Some(address) = verifier.unchecked_young.pop() {
        // SAFETY: `check_reference` found a header there.
        verifier.check_slots(unsafe { object_at(address) });
    }
}
