//! Numbers for objects, which stay the same as the objects move. An object gets its number when a tool first asks.
//!
//! An object has 32 bits for it. Once the numbers no longer fit, those bits name a slot that holds the number.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::flags;
use derny_heap::Scope;
use derny_model::handles::{Global, Strength};
use derny_model::object::Obj;
use parking_lot::{Mutex, RwLock};

use crate::followed::Followed;
use crate::words::ToolWord;

/// From here on, a word names a slot.
const FIRST_SLOT: u32 = 1 << 31;

static WORD: OnceLock<ToolWord> = OnceLock::new();
static FOLLOWED: OnceLock<Mutex<Followed<u64>>> = OnceLock::new();
static SLOTS: RwLock<Slots> = RwLock::new(Slots { all: Vec::new(), vacant: Vec::new(), searched_at: 0 });

struct Slots {
    /// Each with its object, until that dies.
    all: Vec<(Global, u64)>,
    vacant: Vec<usize>,
    /// The vacant ones are looked for when there are so many in all.
    searched_at: usize,
}

impl Slots {
    fn take(&mut self, object: Obj, id: u64) -> u32 {
        if self.vacant.is_empty() && self.all.len() >= self.searched_at {
            self.vacant.extend((0..self.all.len()).filter(|&index| self.all[index].0.address() == 0));
            self.searched_at = 2 * (self.all.len() - self.vacant.len());
        }
        let (slot, index) = ((Global::with_strength(object, Strength::Weak), id), self.vacant.pop());
        match index {
            Some(index) => self.all[index] = slot,
            None => self.all.push(slot),
        }
        let word = u32::try_from(FIRST_SLOT as usize + index.unwrap_or(self.all.len() - 1));
        word.expect("memory runs out before two billion slots are in use")
    }
}

/// Call it before the VM is created. All tools share the word.
pub fn reserve() {
    WORD.get_or_init(ToolWord::reserve);
}

/// Where compiled code finds an id, as long as the word is above zero as an `int`.
pub fn word() -> Option<ToolWord> {
    WORD.get().copied()
}

/// From now on, tools hear of the death of each object that gets an id.
pub fn follow() {
    FOLLOWED.get_or_init(Mutex::default);
}

/// Gives the ids of the dead.
pub(crate) fn sweep(scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) -> Vec<u64> {
    let mut dead = Vec::new();
    FOLLOWED.get().inspect(|followed| followed.lock().sweep(scope, survivor, |id| dead.push(id)));
    dead
}

/// `None` unless a tool has called [`reserve`]. That of a value is zero.
#[inline]
pub fn of(object: Obj) -> Option<u64> {
    static GIVEN: AtomicU64 = AtomicU64::new(0);
    let word = WORD.get()?.of(object);
    if word.load(Relaxed) == 0 && !object.class().is_value() {
        let id = flags().first_object_id.clamp(1, 1 << 62) as u64 + GIVEN.fetch_add(1, Relaxed);
        let bits = if id < FIRST_SLOT.into() { id as u32 } else { SLOTS.write().take(object, id) };
        if word.compare_exchange(0, bits, Relaxed, Relaxed).is_ok() {
            FOLLOWED.get().inspect(|followed| followed.lock().add(object, id));
        }
    }
    let bits = word.load(Relaxed);
    Some(bits.checked_sub(FIRST_SLOT).map_or(bits.into(), |index| SLOTS.read().all[index as usize].1))
}
