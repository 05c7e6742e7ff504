//! What the runtime knows about baseline code. Its frames are laid out as the interpreter's, so a bytecode index is
//! all that is needed to read one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory::metadata;
use derny_base::memory::metadata::MetaSlice;
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{CallTarget, Class, MethodRef};

use crate::cache::Assembled;
use crate::values::entries::ValueEntries;

/// A return address in baseline code, or the address after the first byte of an instruction that may fault on null.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub offset: u32,
    pub bci: u16,
    pub kind: SiteKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// All operands are in the frame.
    Runtime,
    /// The operands below the arguments are in the frame.
    Call,
    /// A probe calls a snippet. All operands are in the frame.
    Snippet,
    NullCheck,
}

pub struct BaselineCode {
    pub method: MethodRef,
    /// The offset of the verified entry. The checked entry is at zero, unless there are value entries.
    pub verified_entry: u32,
    pub value_entries: Option<ValueEntries>,
    /// In ascending order of offset.
    pub sites: Box<[Site]>,
    /// The bytecode index and offset of each loop header and exception handler. All operands are in the frame there.
    pub block_entries: Box<[(u16, u32)]>,
    pub inline_caches: MetaSlice<InlineCache>,
}

impl BaselineCode {
    pub fn site(&self, offset: u32) -> Option<Site> {
        self.sites.binary_search_by_key(&offset, |site| site.offset).ok().map(|index| self.sites[index])
    }

    pub fn block_entry(&self, bci: usize) -> Option<u32> {
        self.block_entries.iter().find(|entry| entry.0 as usize == bci).map(|entry| entry.1)
    }
}

/// What the baseline compiler hands back.
pub type Compiled = (Assembled, BaselineCode);

/// The first receiver class of a call site, and the method that it selects.
///
/// The site loads both and calls the method's checked entry. That compares the classes, and on a miss goes to a stub
/// which dispatches, and fills the cache if it is still empty.
#[repr(C)]
pub struct InlineCache {
    /// The class, or zero, in the low half and the method in the high half.
    guess: AtomicU64,
    dispatch: i32,
    /// The method that the site names, which an empty cache holds.
    named: u32,
}

impl InlineCache {
    pub const CLASS: i32 = 0;
    pub const METHOD: i32 = 4;
    pub const DISPATCH: i32 = 8;

    pub fn new(target: CallTarget) -> Self {
        let named = target.method.address();
        Self { guess: AtomicU64::new(u64::from(named) << 32), dispatch: target.dispatch.encode(), named }
    }

    /// Empties the cache if its class has died. Call it at a safepoint.
    pub fn forget_dead(&self, liveness: Liveness) {
        let class = self.guess.load(Relaxed) as u32;
        // SAFETY: the low half is zero or a class, which is freed only after this.
        if class != 0 && !liveness.has_class(unsafe { Class::at(class) }) {
            self.guess.store(u64::from(self.named) << 32, Relaxed);
        }
    }

    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }
}

/// How many classes a site tells apart.
pub const TYPE_ROWS: usize = 4;
