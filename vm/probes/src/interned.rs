//! One lasting copy of each distinct value. Inlining makes hundreds of thousands, so the table holds only addresses.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use derny_base::memory::metadata;
use derny_model::Kept;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use parking_lot::Mutex;

pub(crate) struct Interned<T: 'static>(Mutex<HashTable<u32>>, PhantomData<&'static T>);

impl<T> Interned<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(HashTable::new()), PhantomData)
    }

    /// Values are the same if their keys are. All calls pass the same `key`.
    pub fn intern<K: Hash + Eq>(&self, value: T, key: impl Fn(&T) -> K) -> Kept<T> {
        // SAFETY: the table holds the addresses of values that have not been freed.
        let at = |&address: &u32| unsafe { &*(address as usize as *const T) };
        let (wanted, hash) = (key(&value), |value: &T| FixedState::default().hash_one(key(value)));
        let table = &mut *self.0.lock();
        let entry = table.entry(hash(&value), |known| key(at(known)) == wanted, |known| hash(at(known)));
        let interned = at(entry.or_insert_with(|| metadata::address_of(metadata::leak(value))).get());
        // SAFETY: it stays until `free_dead`.
        unsafe { Kept::new(interned) }
    }

    /// # Safety
    /// Nothing but other dead values refers to those that `is_dead`.
    pub unsafe fn free_dead(&self, is_dead: impl Fn(&T) -> bool) {
        // SAFETY: as in `intern`.
        let dead =
            Vec::from_iter(self.0.lock().extract_if(|address| is_dead(unsafe { &*(*address as usize as *const T) })));
        // SAFETY: the caller's promise.
        dead.into_iter().for_each(|address| unsafe { metadata::free(address as usize, size_of::<T>()) });
    }
}
