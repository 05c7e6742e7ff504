//! The one trait through which the runtime reaches probes. Without a tool it has no implementation, and costs one test.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;

use derny_base::options::Probing;
use derny_code::entries::Entry;
use derny_code::masm::{Label, Masm};
use derny_code::optimized;
use derny_code::optimized::Dependency;
use derny_heap::Scope;
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{Body, ClassRef, MethodRef};
use derny_model::handles::Handle;
use derny_threads::safepoint::World;
use derny_threads::{Result, Thread};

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

/// What hears of the runtime's doings on behalf of the tools.
///
/// A function that takes `&mut Thread` may run Java code and collect.
pub trait Watcher: Sync {
    /// What the lower layers have to do differently. It is asked before the VM is created.
    fn probing(&self) -> Probing;
    fn generate_stubs(&self);
    /// The class library has booted.
    fn prepare(&self, t: &mut Thread) -> Result<(), String>;
    /// The program is about to start, and no compiled code is left.
    fn switch_on(&self, world: &mut World);
    fn program_started(&self, t: &mut Thread);
    /// Gives the status that the process is to end with.
    fn program_ended(&self, t: &mut Thread, status: i32) -> i32;

    /// Gives a new thread its tables, and moves it to where it stays.
    fn settle_thread(&self, thread: Thread<'static>) -> io::Result<NonNull<Thread<'static>>>;
    fn thread_attached(&self, t: &mut Thread);
    fn thread_detaching(&self, t: &mut Thread);
    /// # Safety
    /// `thread` comes from [`Self::settle_thread`], and is not used again.
    unsafe fn dispose_of_thread(&self, thread: NonNull<Thread<'static>>);

    /// The thread has passed its batch of polls.
    fn batch_ended(&self, t: &mut Thread);
    /// Carries out one of the entries that only probes call.
    fn run_entry(&self, t: &mut Thread, entry: Entry) -> Result<()>;
    /// An acquire that has just happened, or a release that is about to.
    fn synchronized(&self, t: &mut Thread, kind: SyncKind, is_acquire: bool, object: Option<Handle>, offset: usize);
    /// The runtime uses a class, or finds that its initializer has failed.
    fn class_used(&self, t: &mut Thread, class: ClassRef);
    /// The thread has run the class's initializers, and is about to let other threads use the class.
    fn class_initialized(&self, t: &mut Thread, class: ClassRef);
    /// The content of `original` is about to be copied.
    fn cloning(&self, t: &mut Thread, original: Handle, copy: Handle) -> Result<()>;
    /// The finalizer's thread may come to run the program's code.
    fn program_has_finalizer(&self, t: &mut Thread);
    /// The search for a handler begins. Unless it `is_by_athrow`, the exception may only be on its way from further in.
    fn throwing(&self, t: &mut Thread, exception: Handle, is_by_athrow: bool);
    /// The search is interrupted, and begins again further out.
    fn passing_on(&self, t: &Thread, exception: Handle);
    /// The exception leaves an activation of `method`.
    fn unwound(&self, t: &mut Thread, method: MethodRef, exception: Handle);
    /// `exception` is leaving a snippet. Returns only if the program may see it.
    fn snippet_threw(&self, t: &mut Thread, exception: Handle);
    /// An optimized frame is being replaced, and has fired the probes at `scope` as far as that says.
    fn deoptimizing(&self, t: &Thread, scope: &optimized::Scope);

    /// Whether probes have given the method code of their own, which no tier may replace.
    fn has_replaced(&self, method: MethodRef) -> bool;
    /// For the dependencies that are about probes.
    fn still_holds(&self, dependency: &Dependency) -> bool;
    /// What the interpreter adds to the address of an opcode, for the byte that says whether it has probes.
    fn clear_byte_distance(&self) -> usize;
    /// Emits a jump to `skip`, for when no tool wants this acquire or release of the monitor that was entered last.
    fn skip_unless_monitor_is_heard(&self, m: &mut Masm, is_acquire: bool, skip: Label);
    fn code_freed(&self, code: &Range<usize>);

    /// Updates the addresses that tools hold. `survivor` gives an object's new one, or `None` if it has died.
    fn sweep(&self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>);
    fn collected(&self, world: &mut World, scope: Scope);
    /// An instruction is about to allocate with the runtime's help, so a tool's Java code can run here.
    fn allocating(&self, t: &mut Thread);
    /// # Safety
    /// The world is stopped, and the code of the dead classes has been freed.
    unsafe fn classes_died(&self, liveness: Liveness);
    /// # Safety
    /// As for [`Self::classes_died`], which has been called. The body is that of a dead class's method.
    unsafe fn method_died(&self, body: &mut Body);
}

static WATCHER: OnceLock<&dyn Watcher> = OnceLock::new();

pub(crate) fn install(watcher: &'static dyn Watcher) {
    WATCHER.get_or_init(|| watcher);
}

#[inline]
pub(crate) fn watcher() -> Option<&'static dyn Watcher> {
    WATCHER.get().copied()
}

/// The same, unless the thread is silent.
#[inline]
pub(crate) fn listening_to(t: &Thread) -> Option<&'static dyn Watcher> {
    if t.is_silent() { None } else { watcher() }
}

pub(crate) fn acquire(t: &mut Thread, kind: SyncKind, object: Option<Handle>, offset: usize) {
    listening_to(t).inspect(|watcher| watcher.synchronized(t, kind, true, object, offset));
}

pub(crate) fn release(t: &mut Thread, kind: SyncKind, object: Option<Handle>, offset: usize) {
    listening_to(t).inspect(|watcher| watcher.synchronized(t, kind, false, object, offset));
}

pub(crate) fn has_replaced(method: MethodRef) -> bool {
    watcher().is_some_and(|watcher| watcher.has_replaced(method))
}

pub(crate) fn code_freed(code: &Range<usize>) {
    watcher().inspect(|watcher| watcher.code_freed(code));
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
