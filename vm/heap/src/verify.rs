//! `-XX:+VerifyHeap`: checks, independently of the collector's own tracing, what the collector relies on.

use std::ops::Range;

use derny_base::emergencies::fatal;
use derny_base::memory::METADATA;
use derny_base::options::flags;
use derny_model::object::Obj;
use derny_model::object::layout::object_alignment;

use crate::cards::CARD_SIZE;
use crate::roots::{Roots, Scope};
use crate::slots::{ANYWHERE, object_at};
use crate::spaces::{EDEN, OLD, PINNED};
use crate::{cards, collection, slots, spaces};

/// Read as a class or as a reference, this faults; and it does not look like a forwarding address.
const POISON: u8 = 0xfe;

/// When verifying, overwrites the nursery that has just been evacuated, so that a stale reference fails at once.
pub(crate) fn poison_nursery() {
    if flags().verify_heap {
        for space in [&EDEN, spaces::occupied_survivor()] {
            // SAFETY: the live objects have left the space.
            unsafe { (space.start() as *mut u8).write_bytes(POISON, space.used()) };
        }
    }
}

struct Verifier {
    moment: &'static str,
    /// The occupied parts of the spaces.
    pinned: Range<usize>,
    old: Range<usize>,
    eden: Range<usize>,
    survivors: Range<usize>,
    /// Young spaces cannot be walked, so their objects are found by tracing. This has an entry for each word of eden
    /// and then of the survivors.
    seen_young: Vec<bool>,
    unchecked_young: Vec<usize>,
}

impl Verifier {
    fn new(moment: &'static str) -> Self {
        let [old, eden, survivors] = spaces::movable().map(|space| space.occupied());
        let seen_young = vec![false; (eden.len() + survivors.len()) / object_alignment()];
        Self { moment, pinned: PINNED.occupied(), old, eden, survivors, seen_young, unchecked_young: Vec::new() }
    }

    fn fail(&self, problem: &str) -> ! {
        fatal(&format!("the heap is corrupt {} a collection: {problem}", self.moment))
    }

    fn check_reference(&mut self, target: usize, holder: impl Fn() -> String) {
        let young_offset = if self.eden.contains(&target) {
            Some(target - self.eden.start)
        } else {
            self.survivors.contains(&target).then(|| self.eden.len() + target - self.survivors.start)
        };
        let is_in_use = young_offset.is_some() || self.old.contains(&target) || self.pinned.contains(&target);
        // SAFETY: the class word is read only at an aligned address in a space.
        let class = || unsafe { *(target as *const u32) } as usize;
        if !is_in_use || !target.is_multiple_of(object_alignment()) || !METADATA.contains(&class()) {
            self.fail(&format!("{} refers to {target:#x}, where there is no object", holder()));
        }
        if let Some(offset) = young_offset
            && !std::mem::replace(&mut self.seen_young[offset / object_alignment()], true)
        {
            self.unchecked_young.push(target);
        }
    }

    fn check_slots(&mut self, object: Obj) {
        let start = object.address();
        slots::for_each_slot(object, ANYWHERE, |slot| {
            let holder = || format!("offset {} of the {} at {start:#x}", slot.address() - start, object.class());
            if slot.load() == 0 {
                return;
            }
            let target = slot.target();
            self.check_reference(target, holder);
            if start < self.eden.start && target >= self.eden.start && !cards::is_dirty(slot.address()) {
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
pub(crate) fn verify_heap(roots: &mut dyn Roots, moment: &'static str) {
    let mut verifier = Verifier::new(moment);
    collection::visit_roots(roots, Scope::Everything, &mut |root| verifier.check_reference(*root, || "a root".into()));
    roots.sweep_weak(Scope::Everything, &mut |address| {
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
