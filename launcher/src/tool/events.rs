//! What comes with an event. Whatever names an object lasts only for the call, as the object may move afterwards.

use std::fmt;
use std::marker::PhantomData;

use derny_classfile::Kind;
use derny_vm::model::classes::{Mark, MethodRef};
use derny_vm::model::object::Obj;
use derny_vm::probes as vm;

use super::{Site, adapter};

/// The thread on which an event happens.
pub struct Here<'t>(pub(super) vm::Here<'t>, pub(super) PhantomData<*const ()>);

impl Here<'_> {
    /// The thread's `java.lang.Thread`, once it has one.
    pub fn thread(&self) -> Option<Object<'_>> {
        self.0.thread.object().map(Object::new)
    }

    /// Its `threadId`. A virtual thread keeps that from one OS thread to the next.
    pub fn thread_id(&self) -> Option<i64> {
        self.0.thread.object().map(vm::virtual_threads::id_of)
    }

    /// Whether this is a sampling period.
    pub fn is_sampling(&self) -> bool {
        self.0.thread.is_sampling()
    }

    /// The thread's stack, in amortized constant time.
    ///
    /// # Panics
    /// Without [`Needs::stacks`](super::Needs::stacks).
    pub fn stack(&self) -> Stack {
        assert!(adapter::needs().stacks, "Here::stack takes Needs::stacks");
        Stack(self.0.stack())
    }
}

/// A stack at one moment, which can be kept. The same frames may give unequal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack(vm::Stack);

impl Stack {
    /// Innermost first, without those that stack traces hide.
    pub fn frames(self) -> Vec<Frame> {
        let shown = self.0.frames().filter(|frame| !frame.method.has(Mark::Hidden));
        shown.map(|frame| Frame { method: frame.method, bci: frame.bci }).collect()
    }
}

/// A place in a method. It displays as in a stack trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub(super) method: MethodRef,
    pub(super) bci: Option<usize>,
}

impl Frame {
    /// As `Class.getName` gives it.
    pub fn class_name(self) -> String {
        self.method.class().to_string()
    }

    pub fn method_name(self) -> &'static str {
        vm::Names::of(self.method).method
    }

    /// The method's descriptor, such as `(I)V`.
    pub fn descriptor(self) -> &'static str {
        vm::Names::of(self.method).descriptor
    }

    pub fn file_name(self) -> Option<&'static str> {
        vm::Names::of(self.method).source_file
    }

    /// The index of the instruction in the method's bytecode. A native method may have none.
    pub fn bci(self) -> Option<usize> {
        self.bci
    }

    pub fn line(self) -> Option<u32> {
        self.method.line(self.bci?).map(u32::from)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line().map(|line| format!(":{line}")).unwrap_or_default();
        write!(
            f,
            "{}.{}({}{line})",
            self.class_name(),
            self.method_name(),
            self.file_name().unwrap_or("Unknown Source")
        )
    }
}

/// A Java object. Two are equal if they are the same object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object<'t>(Obj<'t>, PhantomData<*const ()>);

impl<'t> Object<'t> {
    #[inline]
    pub(super) fn new(object: Obj<'t>) -> Self {
        Self(object, PhantomData)
    }

    /// Where it is now.
    #[inline]
    pub fn address(self) -> u64 {
        self.0.address() as u64
    }

    /// A number above zero that no other object has, and that stays the same as the object moves. That of a value
    /// is zero.
    ///
    /// # Panics
    /// Without [`Needs::ids`](super::Needs::ids).
    #[inline]
    pub fn id(self) -> u64 {
        vm::ids::of(self.0).expect("Object::id takes Needs::ids")
    }

    /// As `Class.getName` gives it.
    pub fn class_name(self) -> String {
        self.0.class().to_string()
    }

    /// In bytes, with the header, the padding and the words of tools.
    #[inline]
    pub fn size(self) -> u64 {
        self.0.size() as u64
    }

    /// `None` unless it is an array.
    pub fn length(self) -> Option<usize> {
        self.0.class().is_array().then(|| self.0.length())
    }

    /// Makes sampled calls happen on the object outside sampling periods too, or no longer. It is sure to apply after
    /// the next safepoint.
    ///
    /// # Panics
    /// Without [`Needs::sampling`](super::Needs::sampling).
    pub fn watch(self, is_on: bool) {
        assert!(adapter::needs().sampling, "Object::watch takes Needs::sampling");
        self.0.set_watched(is_on);
    }
}

/// What a write stores, or a read has found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'t> {
    /// Any integer, a `char` or a `boolean`.
    Integer(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Object<'t>>),
}

/// A read or a write that is about to happen.
pub struct Access<'t> {
    pub(super) access: vm::Access<'t>,
    pub(super) site: &'static vm::Site,
}

impl<'t> Access<'t> {
    /// For a static field, its `Class`.
    #[inline]
    pub fn object(&self) -> Object<'t> {
        Object::new(self.access.object)
    }

    /// `None` for a field.
    #[inline]
    pub fn index(&self) -> Option<usize> {
        self.site.event.is_on_element().then(|| self.access.index())
    }

    /// From the start of the object, in bytes.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.access.offset as u64
    }

    /// Where the accessed word is now.
    #[inline]
    pub fn address(&self) -> u64 {
        self.object().address() + self.offset()
    }

    /// `None` for a read, and without [`Needs::values`](super::Needs::values).
    pub fn new_value(&self) -> Option<Value<'t>> {
        (self.site.event.is_write() && adapter::needs().values).then(|| self.value())
    }

    pub(super) fn value(&self) -> Value<'t> {
        let vm::Access { bits, reference, .. } = self.access;
        match self.site.kind {
            Kind::Reference => Value::Reference(reference.map(Object::new)),
            Kind::Float => Value::Float(f32::from_bits(bits as u32)),
            Kind::Double => Value::Double(f64::from_bits(bits as u64)),
            _ => Value::Integer(bits),
        }
    }
}

/// What an acquire or a release is made by, which says what its object and offset are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SyncKind {
    /// The locked object.
    Monitor,
    /// The object whose monitor `wait` gives up and takes back.
    Wait,
    /// A volatile, acquiring or releasing access. Outside the heap it has no object, and the offset is the address.
    Volatile,
    /// A read-modify-write, which has both a release and an acquire. Object and offset are as for a volatile.
    Atomic,
    /// An opaque access or a plain compare-and-set, which orders nothing without a fence.
    Opaque,
    /// No object. A full fence has both a release and an acquire.
    Fence,
    /// The new `Thread`: its starter releases, and it acquires.
    ThreadStart,
    /// The `Thread` releases as its last act. Volatile releases, which `join` acquires, follow.
    ThreadEnd,
    /// No object: a native thread has been attached, and acquires.
    ThreadAttach,
    /// No object: the last non-daemon thread has ended, and the thread that starts the shutdown hooks acquires.
    Shutdown,
    /// The `Class`: the end of its initializer releases, and each other thread acquires at its first use.
    ClassInitialization,
    /// No object: a thread has taken the references that the collector has cleared, and acquires.
    References,
    /// A `ReentrantLock` or a write lock, at its outermost entry and exit and around a `Condition`'s wait. The object
    /// is the one that keeps the lock's state, so the two views of a read-write lock share it.
    Lock,
    /// The read lock of a `ReentrantReadWriteLock`, at each entry and exit. The object is as for its write lock.
    SharedLock,
}

/// An acquire that has just happened, or a release that is about to.
pub struct Synchronization<'t> {
    kind: SyncKind,
    edge: vm::Synchronization<Obj<'t>>,
    here: vm::Here<'t>,
}

impl<'t> Synchronization<'t> {
    /// `None` for a kind that only the race detector hears of.
    pub(super) fn new(here: vm::Here<'t>, edge: vm::Synchronization<Obj<'t>>) -> Option<Self> {
        let kind = match edge.kind {
            vm::SyncKind::Monitor => SyncKind::Monitor,
            vm::SyncKind::Wait => SyncKind::Wait,
            vm::SyncKind::Volatile => SyncKind::Volatile,
            vm::SyncKind::Atomic => SyncKind::Atomic,
            vm::SyncKind::Opaque => SyncKind::Opaque,
            vm::SyncKind::Fence => SyncKind::Fence,
            vm::SyncKind::Lock => SyncKind::Lock,
            vm::SyncKind::SharedLock => SyncKind::SharedLock,
            vm::SyncKind::Lazy | vm::SyncKind::Task => return None,
            vm::SyncKind::ThreadStart => SyncKind::ThreadStart,
            vm::SyncKind::ThreadEnd => SyncKind::ThreadEnd,
            vm::SyncKind::ThreadAttach => SyncKind::ThreadAttach,
            vm::SyncKind::Shutdown => SyncKind::Shutdown,
            vm::SyncKind::ClassInitialization => SyncKind::ClassInitialization,
            vm::SyncKind::References => SyncKind::References,
        };
        Some(Self { kind, edge, here })
    }

    pub fn kind(&self) -> SyncKind {
        self.kind
    }

    pub fn is_acquire(&self) -> bool {
        self.edge.is_acquire
    }

    pub fn object(&self) -> Option<Object<'t>> {
        self.edge.object.map(Object::new)
    }

    pub fn offset(&self) -> u64 {
        self.edge.offset as u64
    }

    /// `None` if the thread has no Java frame. It may walk the stack.
    pub fn site(&self) -> Option<&'static Site> {
        self.edge.site(self.here.thread).map(Site::wrap)
    }
}
