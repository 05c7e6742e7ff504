//! The table of interned strings.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use derny_heap as heap;
use derny_heap::Scope;
use derny_model::object::Obj;
use derny_model::object::strings::content;
use derny_threads::Thread;
use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;

/// The table holds its strings weakly. Young ones stand apart, so that a nursery collection visits only those.
#[derive(Default)]
struct Interned {
    hasher: DefaultHashBuilder,
    young: HashTable<Entry>,
    old: HashTable<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u64,
    address: usize,
}

static INTERNED: LazyLock<Mutex<Interned>> = LazyLock::new(Mutex::default);

impl Interned {
    fn find<'t>(&self, _running: &'t Thread, wanted: (&[u8], u8)) -> Option<Obj<'t>> {
        let hash = self.hasher.hash_one(wanted);
        // SAFETY: the collector keeps the addresses current, and the caller's thread is running.
        let string = |entry: &Entry| unsafe { Obj::from_address(entry.address) };
        let matches = |entry: &Entry| entry.hash == hash && string(entry).is_some_and(|held| content(held) == wanted);
        self.old.find(hash, matches).or_else(|| self.young.find(hash, matches)).and_then(string)
    }

    fn insert(&mut self, entry: Entry) {
        let table = if heap::is_young(entry.address) { &mut self.young } else { &mut self.old };
        table.insert_unique(entry.hash, entry, |entry| entry.hash);
    }
}

/// `String.intern`.
pub fn intern<'t>(t: &'t Thread, string: Obj<'t>) -> Obj<'t> {
    let mut table = INTERNED.lock();
    table.find(t, content(string)).unwrap_or_else(|| {
        let hash = table.hasher.hash_one(content(string));
        table.insert(Entry { hash, address: string.address() });
        string
    })
}

/// Updates the table after a collection: `survivor` gives a string's new address, or `None` if it died.
pub(crate) fn sweep_interned(scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
    let mut table = INTERNED.lock();
    let mut entries: Vec<Entry> = table.young.drain().collect();
    if scope == Scope::Everything {
        entries.extend(table.old.drain());
    }
    for entry in entries {
        if let Some(address) = survivor(entry.address) {
            table.insert(Entry { address, ..entry });
        }
    }
}

/// The interned string with these bytes and this coder, if there is one.
pub(crate) fn find<'t>(t: &'t Thread, content: (&[u8], u8)) -> Option<Obj<'t>> {
    INTERNED.lock().find(t, content)
}
