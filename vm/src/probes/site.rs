//! Sites: the places at which something can be watched, each with a small number.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use derny_classfile::Kind;
use parking_lot::Mutex;

use crate::classes::{FieldRef, MethodRef};
use crate::memory::Mapping;
use crate::runtime::crash::fatal;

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

/// What an acquire or a release is made by. Each says which object and offset come with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SyncKind {
    /// The locked object.
    Monitor,
    /// The object whose monitor `wait` gives up and takes back.
    Wait,
    /// A volatile, acquiring or releasing access. Outside the heap it has no object, and the offset is the address.
    Volatile,
    /// A read-modify-write, which has both a release and an acquire.
    Atomic,
    /// An opaque access or a plain compare-and-set, which orders nothing without a fence.
    Opaque,
    /// No object. A full fence has both a release and an acquire.
    Fence,
    /// A plain access that one tool has asked to hear of this way.
    Lazy,
    /// The new `Thread`: its starter releases, and it acquires.
    ThreadStart,
    /// The `Thread`, with offset 0, as its last act. The VM's stores that show the end follow as volatile releases.
    ThreadEnd,
    /// No object: a native thread has been attached, and acquires.
    ThreadAttach,
    /// No object: the last non-daemon thread has ended, and the thread that runs the shutdown hooks acquires.
    Shutdown,
    /// The `Class`: the end of its `<clinit>` releases, and each other thread acquires when it first uses the class.
    ClassInitialization,
    /// No object: a thread has taken the references that the collector has cleared, and acquires.
    References,
    /// What a `ReentrantLock`, or a `ReentrantReadWriteLock` and its two views, keep their state in. Only the outermost
    /// entry and exit are reported, and a `Condition`'s wait. The order comes from the volatile state.
    Lock,
    /// The same object, for each entry and exit of a read lock.
    SharedLock,
    /// A task: its submitter releases, and the thread that is about to run it acquires.
    Task,
}

impl SyncKind {
    pub const ALL: [SyncKind; 16] = {
        use SyncKind::*;
        [
            Monitor,
            Wait,
            Volatile,
            Atomic,
            Opaque,
            Fence,
            Lazy,
            ThreadStart,
            ThreadEnd,
            ThreadAttach,
            Shutdown,
            ClassInitialization,
            References,
            Lock,
            SharedLock,
            Task,
        ]
    };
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

    pub fn count() -> u32 {
        COUNT.load(Acquire)
    }

    pub fn with_id(id: u32) -> Option<&'static Site> {
        // SAFETY: the entries below the count hold the addresses of sites, which are never freed.
        (id < Self::count()).then(|| unsafe { &*(entry(id).load(Acquire) as *const Site) })
    }

    /// Shows `is_wanted` the site that `description` would become, and keeps it if the answer is yes.
    pub(super) fn offer(description: Description, is_wanted: impl FnOnce(&Site) -> bool) -> Option<&'static Site> {
        static NUMBERING: Mutex<()> = Mutex::new(());
        let _numbering = NUMBERING.lock();
        let site = Site { id: Self::count(), description };
        if site.id as usize == MOST_SITES {
            fatal("the program has too many sites to watch");
        }
        let site: &Site = is_wanted(&site).then(|| Box::leak(Box::new(site)))?;
        entry(site.id).store(std::ptr::from_ref(site).addr(), Release);
        COUNT.store(site.id + 1, Release);
        Some(site)
    }
}
