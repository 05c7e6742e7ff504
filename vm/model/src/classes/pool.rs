//! The run-time constant pool: what each symbolic reference has resolved to, in a form that generated code reads.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU16, AtomicU32};

use derny_base::memory::metadata;
use derny_base::memory::metadata::MetaSlice;
use hashbrown::HashMap;

use super::{Class, ClassRef, MethodRef, Trait, access, known};
use crate::errors::{ErrorClass, JavaError, LINKAGE};
use crate::handles::Mutator;
use crate::object::{Obj, layout};
use crate::{Kept, errors};

/// One resolved constant, or one linked `invokedynamic`.
#[repr(C)]
#[derive(Default)]
pub struct Entry {
    /// A class, a method, a field's offset, a static's address, or the low half of a number.
    pub(crate) value: AtomicU32,
    /// A field's class, what `invokespecial` runs, or the high half of a number.
    pub(crate) extra: AtomicU32,
    /// The [`Root`] that holds an object constant or a call's appendix.
    pub root: AtomicU32,
    /// A call's encoded dispatch, or a field's index.
    pub(crate) dispatch: AtomicI32,
    /// The code through which the interpreter makes the call.
    pub adapter: AtomicU32,
    pub(crate) argument_slots: AtomicU16,
    /// A field's `Kind`.
    pub(crate) kind: AtomicU8,
    pub(super) is_resolved: AtomicBool,
}

/// Offsets in an [`Entry`].
pub mod offsets {
    use std::mem::offset_of;

    use super::Entry;

    pub const VALUE: i32 = offset_of!(Entry, value) as i32;
    pub const EXTRA: i32 = offset_of!(Entry, extra) as i32;
    pub const ROOT: i32 = offset_of!(Entry, root) as i32;
    pub const DISPATCH: i32 = offset_of!(Entry, dispatch) as i32;
    pub const ADAPTER: i32 = offset_of!(Entry, adapter) as i32;
    pub const ARGUMENT_SLOTS: i32 = offset_of!(Entry, argument_slots) as i32;
    pub const KIND: i32 = offset_of!(Entry, kind) as i32;
    pub const SIZE: usize = size_of::<Entry>();
}

impl Entry {
    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    pub fn is_resolved(&self) -> bool {
        self.is_resolved.load(Acquire)
    }

    pub fn publish(&self) {
        self.is_resolved.store(true, Release);
    }

    pub fn root(&self) -> Option<Root> {
        Some(Root(self.root.load(Relaxed))).filter(|root| root.0 != 0)
    }
}

/// A compressed reference at a fixed address below 2 GB, which never changes but for following its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root(u32);

impl Root {
    /// # Safety
    /// A compressed reference lies at `address`, and the collector keeps it current.
    pub unsafe fn at(address: u32) -> Self {
        Self(address)
    }

    pub fn address(self) -> u32 {
        self.0
    }

    pub fn get<'t>(self, _running: &'t Mutator) -> Option<Obj<'t>> {
        // SAFETY: the slot is an element of a pinned array or a class's reference to its mirror.
        unsafe { Obj::from_address(layout::decompress((self.0 as usize as *const u32).read_volatile())) }
    }
}

/// Which resolution failed: that of a constant, or of the `invokedynamic` at a bytecode index of a method.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Constant(u16),
    CallSite { method: u16, bci: u16 },
}

/// The parts of a class's resolution state that need its lock.
#[derive(Default)]
pub struct Resolutions {
    /// The positions among the fields of the strict statics that have been written.
    pub set_strict_statics: Vec<u16>,
    /// Failures are kept, since a later attempt must fail in the same way.
    pub failures: HashMap<Subject, Failure>,
    pub(super) call_sites: HashMap<Subject, MetaSlice<Entry>>,
    /// The pinned array that roots are taken from, and how many of its elements are in use.
    pub roots: Option<(usize, usize)>,
    /// What the static initializer threw, and the name of its thread.
    pub initializer_failure: Option<(Root, String)>,
    /// Why the class is not in the nest that it claims.
    pub nest_failure: Option<String>,
}

#[derive(Clone)]
pub struct Failure {
    pub error: JavaError,
    pub cause: Option<JavaError>,
}

impl Failure {
    /// It names only classes of the library, since the program's own may be unloaded.
    pub fn of(error: Obj) -> Self {
        let copy = |throwable: Obj, class| JavaError { class, message: errors::message_of(throwable) };
        let class = error.class().ancestry().find_map(ErrorClass::of).unwrap_or(LINKAGE);
        let cause = error.get_ref(&known::THROWABLE_CAUSE).filter(|&cause| cause != error);
        let cause = cause.and_then(|cause| Some(copy(cause, ErrorClass::of(cause.class())?)));
        Self { error: copy(error, class), cause }
    }
}

impl Class {
    pub fn entries(&self) -> &MetaSlice<Entry> {
        self.entries.get_or_init(|| MetaSlice::from_fn(self.pool().len(), |_| Entry::default()))
    }

    pub fn entry(&self, index: u16) -> &Entry {
        &self.entries()[index as usize]
    }

    pub fn mirror_root(&self) -> Root {
        Root(metadata::address_of(&self.mirror_reference))
    }
}

pub fn publish_class(user: ClassRef, index: u16, class: ClassRef) -> ClassRef {
    let entry = user.entry(index);
    entry.value.store(class.address(), Relaxed);
    entry.root.store(class.mirror_root().0, Relaxed);
    entry.publish();
    class
}

/// Resolves a class constant if that takes no loading and succeeds.
pub fn peek_class(user: ClassRef, index: u16) -> Option<ClassRef> {
    let entry = user.entry(index);
    if entry.is_resolved() {
        // SAFETY: a resolved class constant holds a class.
        return Some(unsafe { Class::at(entry.value.load(Relaxed)) });
    }
    let name = user.pool().class_name(index);
    if user.has(Trait::Hidden) && user.file().is_some_and(|file| file.name() == name) {
        return Some(publish_class(user, index, user));
    }
    let class = user.loader.loaded(name).filter(|class| access::allows_class(user, *class))?;
    let has_failed = user.resolutions.lock().failures.contains_key(&Subject::Constant(index));
    (!has_failed).then(|| publish_class(user, index, class))
}

pub fn call_site_subject(method: MethodRef, bci: usize) -> Subject {
    Subject::CallSite { method: method.index, bci: bci as u16 }
}

/// The entry of the `invokedynamic` at `bci`, linked or not. Each instruction has its own.
pub fn call_site_entry(method: MethodRef, bci: usize) -> Kept<Entry> {
    let class = method.class();
    let mut resolutions = class.resolutions.lock();
    let site = resolutions
        .call_sites
        .entry(call_site_subject(method, bci))
        .or_insert_with(|| MetaSlice::from_fn(1, |_| Entry::default()));
    // SAFETY: the entry stays where it is for as long as the class lives.
    unsafe { Kept::new(&site[0]) }
}
