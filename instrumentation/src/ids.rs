//! Numbers for objects, which stay the same as the objects move. An object gets its number when a tool first asks.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::object::Obj;
use derny_vm::probes::ToolWord;
use derny_vm::runtime::crash::fatal;

static WORD: OnceLock<ToolWord> = OnceLock::new();

/// Call it before the VM is created. All tools share the word.
pub fn reserve() {
    WORD.get_or_init(ToolWord::reserve);
}

/// `None` unless a tool has called [`reserve`]. That of a value is zero.
#[inline]
pub fn of(object: Obj) -> Option<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let word = WORD.get()?.of(object);
    if word.load(Relaxed) == 0 && !object.class().is_value() {
        let id = u32::try_from(NEXT.fetch_add(1, Relaxed));
        let id = id.unwrap_or_else(|_| fatal("tools have asked for the ids of more than 4 billion objects"));
        _ = word.compare_exchange(0, id, Relaxed, Relaxed);
    }
    Some(word.load(Relaxed).into())
}
