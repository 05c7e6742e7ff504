//! Global handles: slots that belong to no thread, in chunks that never move.

use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::{Handle, Mutator, VACANT};
use crate::object::Obj;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Strong,
    /// Cleared when nothing else keeps the object alive.
    Weak,
}

/// The tables of global handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Strong,
    Weak,
    /// Strong for as long as its owner lives. A collection that unloads classes finds out whether the owner does, and
    /// drops the handle if not.
    Owned,
}

impl From<Strength> for Table {
    fn from(strength: Strength) -> Self {
        match strength {
            Strength::Strong => Table::Strong,
            Strength::Weak => Table::Weak,
        }
    }
}

const CHUNK_SLOTS: usize = 256;

struct GlobalSlots {
    /// Leaked, so that a slot never moves.
    chunks: Vec<usize>,
    vacant: Vec<usize>,
}

static GLOBALS: [Mutex<GlobalSlots>; 3] = [const { Mutex::new(GlobalSlots { chunks: vec![], vacant: vec![] }) }; 3];

/// A handle that any thread may use, and that lasts until it is dropped.
#[derive(Debug)]
pub struct Global {
    slot: NonNull<usize>,
    table: Table,
}

// SAFETY: the slot belongs to no thread, and changes only at safepoints.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    pub fn new(object: Obj) -> Self {
        Self::with_strength(object, Strength::Strong)
    }

    pub fn with_strength(object: Obj, strength: Strength) -> Self {
        Self::in_table(object, strength.into())
    }

    pub fn in_table(object: Obj, table: Table) -> Self {
        let mut slots = GLOBALS[table as usize].lock();
        if slots.vacant.is_empty() {
            let chunk = Box::into_raw(Box::new([VACANT; CHUNK_SLOTS])) as usize;
            slots.chunks.push(chunk);
            slots.vacant.extend((0..CHUNK_SLOTS).rev().map(|index| chunk + 8 * index));
        }
        let slot = slots.vacant.pop().and_then(|slot| NonNull::new(slot as *mut usize)).expect("a chunk was added");
        // SAFETY: the slot was vacant, and the lock is held.
        unsafe { slot.write(object.address()) };
        Self { slot, table }
    }

    /// Where the object is. Only the collector can rely on that.
    pub fn address(&self) -> usize {
        // SAFETY: the slot is this value's own.
        unsafe { self.slot.read_volatile() }
    }

    pub fn handle(&self) -> Handle<'_> {
        // SAFETY: the slot is a root until this value is dropped.
        unsafe { Handle::in_slot(self.slot) }
    }

    pub fn get<'t>(&self, running: &'t Mutator) -> Obj<'t> {
        self.handle().get(running)
    }

    /// The object of a weak handle. If that has died, `object` takes its place, unless another thread's is quicker.
    pub fn get_or_set<'t>(&self, object: Obj<'t>) -> Obj<'t> {
        // SAFETY: the slot is this value's own, and holds zero or an object.
        unsafe {
            let earlier =
                AtomicUsize::from_ptr(self.slot.as_ptr()).compare_exchange(0, object.address(), SeqCst, SeqCst);
            earlier.err().and_then(|address| Obj::from_address(address)).unwrap_or(object)
        }
    }

    /// Hands the slot over to native code.
    pub fn leak(self) -> Handle<'static> {
        // SAFETY: only `reclaim` frees the slot.
        unsafe { Handle::in_slot(std::mem::ManuallyDrop::new(self).slot) }
    }

    /// # Safety
    /// `handle` came from [`Self::leak`] with this strength, and is not used again.
    pub unsafe fn reclaim(handle: Handle, strength: Strength) -> Self {
        Self { slot: handle.0, table: strength.into() }
    }

    /// The strength of `handle`, if it is a global one that is in use.
    pub fn strength_of(handle: Handle) -> Option<Strength> {
        let slot = handle.0.addr().get();
        [Strength::Strong, Strength::Weak].into_iter().find(|&strength| {
            let slots = GLOBALS[Table::from(strength) as usize].lock();
            let is_ours = slots.chunks.iter().any(|&chunk| (chunk..chunk + 8 * CHUNK_SLOTS).contains(&slot));
            // SAFETY: the slot lies in a chunk.
            is_ours && unsafe { handle.0.read() } != VACANT
        })
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        let mut slots = GLOBALS[self.table as usize].lock();
        // SAFETY: the slot is this value's own.
        unsafe { self.slot.write(VACANT) };
        slots.vacant.push(self.slot.addr().get());
    }
}

/// Visits the global handles that hold an object.
///
/// # Safety
/// The world is stopped, and `visit` leaves an object in each strong slot.
pub unsafe fn visit_globals(table: Table, visit: &mut dyn FnMut(&mut usize)) {
    for &chunk in &GLOBALS[table as usize].lock().chunks {
        // SAFETY: chunks are never freed, and all other threads are stopped.
        let chunk = unsafe { &mut *(chunk as *mut [usize; CHUNK_SLOTS]) };
        chunk.iter_mut().filter(|slot| **slot > VACANT).for_each(&mut *visit);
    }
}
