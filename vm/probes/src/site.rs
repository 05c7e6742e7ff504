//! Sites: the places at which something can be watched, each with a small number.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use derny_base::emergencies::fatal;
use derny_base::memory::Mapping;
use derny_classfile::Kind;
use derny_model::Kept;
use derny_model::classes::{FieldRef, MethodRef};
use derny_runtime::watcher::SyncKind;
use parking_lot::Mutex;

const MOST_SITES: usize = 1 << 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    FieldRead,
    FieldWrite,
    ArrayRead,
    ArrayWrite,
    Allocation,
    Acquire(SyncKind),
    Release(SyncKind),
    Enter,
    /// By a return or by an exception.
    Exit,
    Block,
    /// By `athrow`, or by an instruction that fails, or by the native method that it has called.
    Throw,
    /// A branch or switch goes to this bytecode index. It can only be counted.
    Edge(u16),
    /// A constructor returns. There is one for each final reference field of its class.
    Freeze,
}

impl Event {
    pub fn is_access(self) -> bool {
        matches!(self, Event::FieldRead | Event::FieldWrite | Event::ArrayRead | Event::ArrayWrite)
    }

    pub fn is_write(self) -> bool {
        matches!(self, Event::FieldWrite | Event::ArrayWrite)
    }

    pub fn is_on_element(self) -> bool {
        matches!(self, Event::ArrayRead | Event::ArrayWrite)
    }

    pub fn access(is_on_element: bool, is_write: bool) -> Self {
        [[Event::FieldRead, Event::FieldWrite], [Event::ArrayRead, Event::ArrayWrite]][usize::from(is_on_element)]
            [usize::from(is_write)]
    }
}

/// The access modes of `VarHandle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Plain,
    Opaque,
    Acquire,
    Release,
    Volatile,
}

impl Mode {
    /// How an access in this mode synchronizes, alone or as half of a read-modify-write.
    pub fn sync_kind(self, is_atomic: bool) -> Option<SyncKind> {
        match self {
            Mode::Plain => None,
            Mode::Opaque => Some(SyncKind::Opaque),
            _ => Some(if is_atomic { SyncKind::Atomic } else { SyncKind::Volatile }),
        }
    }
}

/// What a site names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    pub event: Event,
    /// Where `Unsafe`, reflection, `arraycopy` or JNI does the work, this is the method that called for it.
    pub method: MethodRef,
    pub bci: u16,
    pub field: Option<FieldRef>,
    /// What is read or written. Elements of boolean arrays count as bytes.
    pub kind: Kind,
    pub mode: Mode,
}

impl Description {
    pub fn new(event: Event, method: MethodRef, bci: usize) -> Self {
        Self { event, method, bci: bci as u16, field: None, kind: Kind::Void, mode: Mode::Plain }
    }

    pub fn with_event(self, event: Event) -> Self {
        Self { event, ..self }
    }

    pub fn line(&self) -> Option<u16> {
        self.method.line(self.bci.into())
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// Sites are numbered from zero, without gaps.
    pub id: u32,
    /// For compiled code that does not know the site: the class that has the instance field, and its offset.
    holder: u32,
    /// For an element it is [`Site::ELEMENT`], and else zero if there is no such field.
    offset: u32,
    description: Description,
}

impl std::ops::Deref for Site {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

/// The address of each site, by its number.
static TABLE: LazyLock<Mapping> = LazyLock::new(|| {
    Mapping::anywhere(MOST_SITES * size_of::<usize>()).unwrap_or_else(|error| fatal(&format!("no site table: {error}")))
});
static COUNT: AtomicU32 = AtomicU32::new(0);

fn entry(id: u32) -> &'static AtomicUsize {
    // SAFETY: the table is never unmapped, and no number reaches `MOST_SITES`.
    unsafe { AtomicUsize::from_ptr((TABLE.range().start as *mut usize).add(id as usize)) }
}

impl Site {
    /// Every site's number is below this.
    pub const MOST: usize = MOST_SITES;

    pub const HOLDER: usize = std::mem::offset_of!(Site, holder);
    pub const OFFSET: usize = std::mem::offset_of!(Site, offset);
    pub const ELEMENT: u32 = u32::MAX;

    /// Where the address of each site is, by its number, or else zero.
    pub fn table() -> usize {
        TABLE.range().start
    }

    pub fn count() -> u32 {
        COUNT.load(Acquire)
    }

    pub fn with_id(id: u32) -> Option<&'static Site> {
        // SAFETY: the entries below the count hold the addresses of sites, which are never freed.
        (id < Self::count()).then(|| unsafe { &*(entry(id).load(Acquire) as *const Site) })
    }

    /// Shows `is_wanted` the site that `description` would become, and keeps it if the answer is yes.
    pub(crate) fn offer(description: Description, is_wanted: impl FnOnce(&Site) -> bool) -> Option<&'static Site> {
        static NUMBERING: Mutex<()> = Mutex::new(());
        let _numbering = NUMBERING.lock();
        let (holder, offset) = match description.field.filter(|field| !field.is_static()) {
            Some(field) => (field.class().address(), field.offset() as u32),
            None => (0, if description.event.is_on_element() { Self::ELEMENT } else { 0 }),
        };
        let site = Site { id: Self::count(), holder, offset, description };
        if site.id as usize == MOST_SITES {
            fatal("the program has too many sites to watch");
        }
        let site: &Site = is_wanted(&site).then(|| Box::leak(Box::new(site)))?;
        entry(site.id).store(std::ptr::from_ref(site).addr(), Release);
        COUNT.store(site.id + 1, Release);
        Some(site)
    }
}

/// What a tool may keep of a method, whether or not its class is unloaded.
#[derive(Clone, Copy)]
pub struct Names {
    pub method: &'static str,
    pub descriptor: &'static str,
    pub source_file: Option<&'static str>,
}

impl Names {
    pub fn of(method: MethodRef) -> Self {
        assert!(crate::has_tools());
        // SAFETY: while a tool is on, an unloaded class keeps its members and its file.
        let method = unsafe { &*Kept::as_ptr(method) };
        let source_file = method.file().and_then(|file| file.source_file());
        Self { method: method.name(), descriptor: method.descriptor(), source_file }
    }
}
