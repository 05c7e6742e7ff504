//! `java.lang.String` to and from Rust, and the table of interned strings.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use derny_classfile::{Kind, text};
use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;

use super::{Obj, allocate_instance, new_array};
use crate::classes::{Class, known};
use crate::heap::{self, roots::Scope};
use crate::runtime::errors::Result;
use crate::threads::{Handle, Thread};

const LATIN1: u8 = 0;
const UTF16: u8 = 1;

/// The bytes that a string holds for `units`. The library relies on Latin-1 being used whenever it fits.
fn encode(units: &[u16]) -> (Vec<u8>, u8) {
    if units.iter().all(|&unit| unit < 256) {
        (units.iter().map(|&unit| unit as u8).collect(), LATIN1)
    } else {
        (units.iter().flat_map(|unit| unit.to_le_bytes()).collect(), UTF16)
    }
}

fn content(string: Obj<'_>) -> (&[u8], u8) {
    let bytes = string.get_ref(known::STRING_VALUE.offset()).map_or(&[][..], Obj::elements);
    (bytes, string.get(known::STRING_CODER.offset()))
}

fn from_content(t: &mut Thread, bytes: &[u8], coder: u8) -> Result<Handle> {
    let class = known::STRING.get(t)?;
    let array = new_array(t, Class::primitive_array(Kind::Byte), bytes.len().try_into().unwrap_or(i32::MAX))?;
    array.get(t).set_elements(0, bytes);
    let string = allocate_instance(t, class)?;
    string.get(t).set_ref(known::STRING_VALUE.offset(), Some(array.get(t)));
    string.get(t).set(known::STRING_CODER.offset(), coder);
    Ok(string)
}

pub fn from_utf16(t: &mut Thread, units: &[u16]) -> Result<Handle> {
    let (bytes, coder) = encode(units);
    from_content(t, &bytes, coder)
}

pub fn new(t: &mut Thread, text: &str) -> Result<Handle> {
    if text.is_ascii() { from_content(t, text.as_bytes(), LATIN1) } else { from_utf16(t, &text::name_to_utf16(text)) }
}

/// The length in UTF-16 units.
pub fn length(string: Obj) -> usize {
    let (bytes, coder) = content(string);
    bytes.len() >> coder
}

pub fn to_utf16(string: Obj) -> Vec<u16> {
    match content(string) {
        (bytes, LATIN1) => bytes.iter().map(|&byte| byte.into()).collect(),
        (bytes, _) => bytes.chunks_exact(2).map(|unit| u16::from_le_bytes([unit[0], unit[1]])).collect(),
    }
}

pub fn to_rust(string: Obj) -> String {
    match content(string) {
        (bytes, LATIN1) => bytes.iter().map(|&byte| char::from(byte)).collect(),
        _ => text::name_from_utf16(&to_utf16(string)),
    }
}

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

fn intern_content(t: &mut Thread, bytes: &[u8], coder: u8) -> Result<Handle> {
    if let Some(string) = INTERNED.lock().find(t, (bytes, coder)) {
        return Ok(t.handle(string));
    }
    let string = from_content(t, bytes, coder)?;
    Ok(t.handle(intern(t, string.get(t))))
}

/// The interned string for a class file's modified UTF-8.
pub(crate) fn intern_modified_utf8(t: &mut Thread, bytes: &[u8]) -> Result<Handle> {
    if bytes.is_ascii() {
        return intern_content(t, bytes, LATIN1);
    }
    let (bytes, coder) = encode(&text::to_utf16(bytes));
    intern_content(t, &bytes, coder)
}

pub fn intern_text(t: &mut Thread, text: &str) -> Result<Handle> {
    intern_modified_utf8(t, &text::encode(text))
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
