//! The run-time constant pool: what each symbolic reference has resolved to, in a form that generated code reads.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU16, AtomicU32};

use derny_classfile::Kind;
use hashbrown::HashMap;

use super::{Class, ClassRef, Trait, access, known};
use crate::heap;
use crate::memory::metadata::{self, MetaSlice};
use crate::object::{Obj, layout};
use crate::runtime::errors::{self, ErrorClass, JavaError, LINKAGE, Result, Thrown};
use crate::threads::{Handle, Thread};

/// One resolved constant, or one linked `invokedynamic`.
#[repr(C)]
#[derive(Default)]
pub struct Entry {
    /// A class, a method, a field's offset, a static's address, or the low half of a number.
    pub(crate) value: AtomicU32,
    /// A field's class, what `invokespecial` runs, or the high half of a number.
    pub(crate) extra: AtomicU32,
    /// The [`Root`] that holds an object constant or a call's appendix.
    pub(crate) root: AtomicU32,
    /// A call's encoded dispatch, or a field's index.
    pub(crate) dispatch: AtomicI32,
    /// The code through which the interpreter makes the call.
    pub(crate) adapter: AtomicU32,
    pub(crate) argument_slots: AtomicU16,
    /// A field's [`Kind`].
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
    pub(crate) const ADAPTER: i32 = offset_of!(Entry, adapter) as i32;
    pub(crate) const ARGUMENT_SLOTS: i32 = offset_of!(Entry, argument_slots) as i32;
    pub const KIND: i32 = offset_of!(Entry, kind) as i32;
    pub const SIZE: usize = size_of::<Entry>();
}

impl Entry {
    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    pub(super) fn is_resolved(&self) -> bool {
        self.is_resolved.load(Acquire)
    }

    pub(super) fn publish(&self) {
        self.is_resolved.store(true, Release);
    }

    pub(super) fn root(&self) -> Option<Root> {
        Some(Root(self.root.load(Relaxed))).filter(|root| root.0 != 0)
    }
}

/// A compressed reference at a fixed address below 2 GB, which never changes but for following its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root(u32);

impl Root {
    pub fn address(self) -> u32 {
        self.0
    }

    pub fn get(self, _running: &Thread) -> Option<Obj<'_>> {
        // SAFETY: the slot is an element of a pinned array or a class's reference to its mirror.
        unsafe { Obj::from_address(layout::decompress((self.0 as usize as *const u32).read_volatile())) }
    }
}

/// Which resolution failed: that of a constant, or of the `invokedynamic` at a bytecode index of a method.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Constant(u16),
    CallSite { method: u16, bci: u16 },
}

/// The parts of a class's resolution state that need its lock.
#[derive(Default)]
pub(crate) struct Resolutions {
    /// The positions among the fields of the strict statics that have been written.
    pub set_strict_statics: Vec<u16>,
    /// Failures are kept, since a later attempt must fail in the same way.
    failures: HashMap<Subject, Failure>,
    pub(super) call_sites: HashMap<Subject, MetaSlice<Entry>>,
    /// The pinned array that roots are taken from, and how many of its elements are in use.
    roots: Option<(usize, usize)>,
    /// What the static initializer threw, and the name of its thread.
    pub(super) initializer_failure: Option<(Root, String)>,
    /// Why the class is not in the nest that it claims.
    pub(super) nest_failure: Option<String>,
}

#[derive(Clone)]
struct Failure {
    error: JavaError,
    cause: Option<JavaError>,
}

impl Failure {
    /// It names only classes of the library, since the program's own may be unloaded.
    fn of(error: Obj) -> Self {
        let is_lasting = |class: &ClassRef| class.loader.is_boot() && !class.is_mortal();
        let copy = |throwable: Obj, class| JavaError { class, message: errors::message_of(throwable) };
        let class = error.class().ancestry().find(is_lasting).map_or(LINKAGE, |class| ErrorClass(class.name()));
        let cause = error.get_ref(known::THROWABLE_CAUSE.offset());
        let cause = cause.filter(|&cause| cause != error && is_lasting(&cause.class()));
        Self { error: copy(error, class), cause: cause.map(|cause| copy(cause, ErrorClass(cause.class().name()))) }
    }

    /// A cause whose class has no constructor for a message is left out.
    fn raise(&self, t: &mut Thread) -> Thrown {
        let cause = self.cause.as_ref().and_then(|cause| cause.create(t).map_err(|thrown| t.catch(thrown)).ok());
        self.error.raise_caused_by(t, cause)
    }
}

impl Resolutions {
    /// Keeps `object` alive with `class`. It never collects.
    pub(super) fn add_root(&mut self, t: &mut Thread, class: ClassRef, object: Option<Handle>) -> Option<Root> {
        // SAFETY: the address is that of a pinned array which the mirror keeps alive.
        let array_at = |address: usize| unsafe { Obj::from_address(address) }.expect("the array exists");
        if self.roots.is_none_or(|(array, used)| used == array_at(array).length()) {
            let length = self.roots.map_or(6, |(_, used)| (2 * used).min(256));
            let size = layout::array_size(2, length);
            let array =
                heap::allocate_pinned(t, Class::primitive_array(Kind::Reference), size, Some(length as u32), |_| ())?;
            // The arrays form a chain from the mirror.
            let (mirror, chain) = (class.mirror(t), known::CLASS_VM_ROOTS.offset());
            array.get(t).set_element(0, mirror.get_ref(chain));
            mirror.set_ref(chain, Some(array.get(t)));
            self.roots = Some((array.get(t).address(), 1));
        }
        let (array, used) = self.roots.as_mut()?;
        array_at(*array).set_element(*used, object.map(|object| object.get(t)));
        *used += 1;
        Some(Root((*array + layout::array_base() + 4 * (*used - 1)) as u32))
    }
}

impl Class {
    pub(crate) fn entries(&self) -> &MetaSlice<Entry> {
        self.entries.get_or_init(|| MetaSlice::from_fn(self.pool().len(), |_| Entry::default()))
    }

    pub fn entry(&self, index: u16) -> &Entry {
        &self.entries()[index as usize]
    }

    pub fn mirror_root(&self) -> Root {
        Root(metadata::address_of(&self.mirror_reference))
    }
}

/// Runs `resolve`, unless it has failed before with a `LinkageError`: then that is thrown again.
pub(super) fn remembering_failure<T>(
    t: &mut Thread,
    class: ClassRef,
    subject: Subject,
    resolve: impl FnOnce(&mut Thread) -> Result<T>,
) -> Result<T> {
    let earlier = class.resolutions.lock().failures.get(&subject).cloned();
    if let Some(failure) = earlier {
        return Err(failure.raise(t));
    }
    resolve(t).inspect_err(|_: &Thrown| {
        if let Some(error) = t.pending_exception().filter(|&error| LINKAGE.includes(error)) {
            class.resolutions.lock().failures.entry(subject).or_insert_with(|| Failure::of(error));
        }
    })
}

fn publish_class(user: ClassRef, index: u16, class: ClassRef) -> ClassRef {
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
    let class = user.loader.loaded(name).filter(|class| access::allows_class(user, class))?;
    let has_failed = user.resolutions.lock().failures.contains_key(&Subject::Constant(index));
    (!has_failed).then(|| publish_class(user, index, class))
}

/// Resolves the class constant at `index` of `user`'s pool.
pub fn resolve_class(t: &mut Thread, user: ClassRef, index: u16) -> Result<ClassRef> {
    if let Some(class) = peek_class(user, index) {
        return Ok(class);
    }
    remembering_failure(t, user, Subject::Constant(index), |t| {
        let class = user.loader.load(t, user.pool().class_name(index))?;
        access::check_class(t, user, class)?;
        Ok(publish_class(user, index, class))
    })
}
