//! Tells the library's synchronization for its own sake from that which the program has asked for.
//!
//! An acquire or release is *quiet* if a method of [`ROOTS`] is on the stack, with only the library's frames inside it.
//! Application code that a root calls therefore counts in full, and so does a call by the program on the same object.

use std::sync::OnceLock;

use derny_vm::base::options::matches_wildcards as matches;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::classes::known::ThreadField;
use derny_vm::model::classes::lookup::find_field;
use derny_vm::model::object::Obj;
use derny_vm::probes::virtual_threads::schedules;
use derny_vm::probes::{Here, Stack, SyncKind};
use derny_vm::threads::Thread;
use derny_vm::threads::virtual_threads::is_virtual;
use hashbrown::HashMap;

use super::order::Edge;
use super::standard_streams::StandardStreams;

/// What is quiet below a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hush {
    Nothing,
    Everything,
    /// The same, and nobody needs a release: another edge passes on all that it would, or only the silent carriers of
    /// virtual threads acquire it.
    Unheard,
    /// Joining a pool: others need its releases, but it is not to hear of the tasks that have ended.
    Acquires,
    /// Everything inside one of [`POOL_PARTS`].
    Pool,
    /// The same, and all other acquires.
    Submission,
    /// Everything on the parts of `System.out` and `System.err`.
    StandardStreams,
}

/// For JDK 17, 21 and 25, as a class and a method; a row that a release lacks does no harm there. The innermost frame
/// that matches a row decides.
///
/// A root must not run application code under a lock that it takes, since that code may rely on the lock. Nor may it pass
/// on what it has heard from another root: it has heard nothing.
const ROOTS: &[(&str, &str, Hush)] = &[
    // A worker's exit is not here, so the one that replaces it follows its tasks, and so does `awaitTermination`.
    ("java/util/concurrent/ThreadPoolExecutor", "getTask", Hush::Pool),
    ("java/util/concurrent/ThreadPoolExecutor", "addWorker", Hush::Everything),
    // A task follows its submitter by an edge of its own.
    ("java/util/concurrent/ThreadPoolExecutor", "execute", Hush::Submission),
    ("java/util/concurrent/ScheduledThreadPoolExecutor", "delayedExecute", Hush::Submission),
    ("java/util/concurrent/ForkJoinTask", "doExec", Hush::Nothing),
    ("java/util/concurrent/ForkJoinTask", "fork", Hush::Everything),
    ("java/util/concurrent/ForkJoinPool", "runWorker", Hush::Everything),
    ("java/util/concurrent/ForkJoinPool", "registerWorker", Hush::Acquires),
    ("java/util/concurrent/ForkJoinPool", "signalWork", Hush::Everything),
    ("java/util/concurrent/ForkJoinPool", "externalSubmit", Hush::Everything),
    ("java/util/concurrent/ForkJoinPool", "poolSubmit", Hush::Everything),
    // The end of each task is before the executor's by an edge of its own.
    ("java/util/concurrent/ThreadPerTaskExecutor", "start", Hush::Unheard),
    ("java/util/concurrent/ThreadPerTaskExecutor", "taskComplete", Hush::Unheard),
    ("java/util/concurrent/ThreadPerTaskExecutor", "tryTerminate", Hush::Acquires),
    // Thread bookkeeping.
    ("java/lang/ThreadGroup", "add*", Hush::Everything),
    ("java/lang/ThreadGroup", "threadTerminated", Hush::Everything),
    ("java/lang/Thread", "nextThread*", Hush::Everything),
    ("java/lang/Thread", "<init>", Hush::Unheard),
    ("java/lang/Thread$ThreadNumbering", "next", Hush::Everything),
    ("jdk/internal/vm/ThreadContainer", "add", Hush::Everything),
    ("jdk/internal/vm/ThreadContainer", "remove", Hush::Everything),
    ("jdk/internal/vm/ThreadContainers$RootContainer*", "on*", Hush::Everything),
    ("jdk/internal/vm/SharedThreadContainer", "on*", Hush::Everything),
    // Virtual threads that wait for a socket.
    ("sun/nio/ch/Poller", "*register*", Hush::Everything),
    ("sun/nio/ch/Poller", "wakeup", Hush::Everything),
    // Loading and linking. A loader of the application's runs under `ClassLoader.loadClass`'s lock, so that is not here.
    ("jdk/internal/loader/BuiltinClassLoader", "loadClassOrNull", Hush::Everything),
    ("java/lang/invoke/MethodHandleNatives", "link*", Hush::Everything),
    ("java/lang/invoke/MethodHandleNatives", "findMethodHandleType", Hush::Everything),
    ("java/lang/invoke/MethodType", "makeImpl", Hush::Everything),
    ("java/lang/invoke/VarForm", "resolveMemberName", Hush::Everything),
    ("*", INITIALIZER, Hush::Everything),
    // `format` calls `toString` under the stream's lock, so it is not here.
    ("java/io/PrintStream", "write*", Hush::StandardStreams),
    ("java/io/PrintStream", "newLine", Hush::StandardStreams),
    ("java/io/PrintStream", "flush", Hush::StandardStreams),
];

static THREAD_IS_DAEMON: ThreadField = ThreadField::new("daemon", "Z");

const INITIALIZER: &str = "<clinit>";

/// A pool's count of workers, and the queues that run no application code under their locks, unlike one that compares
/// its elements.
const POOL_PARTS: &[&str] = &[
    "java/util/concurrent/atomic/AtomicInteger",
    "java/util/concurrent/ArrayBlockingQueue",
    "java/util/concurrent/LinkedBlockingDeque",
    "java/util/concurrent/LinkedBlockingQueue",
    "java/util/concurrent/LinkedTransferQueue",
    "java/util/concurrent/SynchronousQueue",
    "java/util/concurrent/ScheduledThreadPoolExecutor$DelayedWorkQueue",
];

/// A thread forgets its verdicts when there are so many.
const MOST_REMEMBERED: usize = 1 << 12;

fn row_of(method: MethodRef) -> Option<Hush> {
    let class = method.class();
    if !class.is_in_jdk() {
        return Some(Hush::Nothing);
    }
    ROOTS.iter().find(|row| matches(row.1, method.name()) && matches(row.0, class.name())).map(|row| row.2)
}

/// Whether the library is starting or waking a virtual thread.
pub fn is_scheduling(stack: Stack) -> bool {
    let mut methods = stack.frames().map(|frame| frame.method).take_while(|method| method.class().is_in_jdk());
    methods.find(|&method| schedules(method)).is_some_and(|method| method.name() != "run")
}

fn verdict(stack: Stack) -> Hush {
    let mut callee_class = "";
    for frame in stack.frames() {
        match row_of(frame.method) {
            Some(Hush::Pool) if !POOL_PARTS.contains(&callee_class) => return Hush::Nothing,
            Some(Hush::Submission) if !POOL_PARTS.contains(&callee_class) => return Hush::Acquires,
            Some(Hush::Everything) if is_scheduling(stack) => return Hush::Unheard,
            Some(hush) => return hush,
            None => callee_class = frame.method.class().lasting_name().unwrap_or_default(),
        }
    }
    Hush::Nothing
}

/// Whether the thread is a `ForkJoinPool`'s, and holds nothing that the application has made for it. Such a worker need
/// not follow the one that happens to start it.
fn is_blank_worker(thread: Obj) -> bool {
    fn field<'t>(object: Obj<'t>, name: &str, descriptor: &str) -> Option<Obj<'t>> {
        object.get_ref(find_field(object.class(), name, descriptor)?)
    }
    let pool = field(thread, "pool", "Ljava/util/concurrent/ForkJoinPool;");
    let factory = || field(pool?, "factory", "Ljava/util/concurrent/ForkJoinPool$ForkJoinWorkerThreadFactory;");
    thread.class().is_in_jdk()
        && factory().is_some_and(|factory| factory.class().is_in_jdk())
        && field(thread, "inheritableThreadLocals", "Ljava/lang/ThreadLocal$ThreadLocalMap;").is_none()
}

/// What one thread knows of the roots on its stack.
#[derive(Default)]
pub struct Context {
    /// While there is none, the stack need not be looked at.
    pub roots: u32,
    verdicts: HashMap<Stack, Hush>,
    latest: Option<(Stack, Hush)>,
}

impl Context {
    pub fn cross(&mut self, is_entry: bool) {
        // A root may have been running before the detector started.
        self.roots = if is_entry { self.roots + 1 } else { self.roots.saturating_sub(1) };
    }

    #[inline(never)]
    fn hush(&mut self, at: &Here) -> Hush {
        let stack = at.stack();
        if let Some((_, hush)) = self.latest.filter(|latest| latest.0 == stack) {
            return hush;
        }
        if self.verdicts.len() == MOST_REMEMBERED {
            self.verdicts.clear();
        }
        self.latest.insert((stack, *self.verdicts.entry(stack).or_insert_with(|| verdict(stack)))).1
    }

    /// Whether a release needs no clock at all.
    #[inline(always)]
    pub fn is_unheard(&mut self, at: &Here, kind: SyncKind) -> bool {
        self.roots > 0 && kind != SyncKind::ThreadStart && self.hush(at) == Hush::Unheard
    }
}

/// The judge of a run's edges.
pub struct Quiet {
    keeps_all_edges: bool,
    standard_streams: OnceLock<StandardStreams>,
}

impl Quiet {
    pub fn new(keeps_all_edges: bool) -> Self {
        Self { keeps_all_edges, standard_streams: OnceLock::new() }
    }

    pub fn prepare(&self, t: &Thread) {
        self.standard_streams.get_or_init(|| StandardStreams::find(t));
        // Finding a field takes a lock, which a probe may not wait for.
        t.object().inspect(|&thread| _ = THREAD_IS_DAEMON.place(thread));
    }

    /// Whether [`Context::cross`] has to hear of the method's entries and exits. The VM keeps track of initializers.
    pub fn is_root(&self, method: MethodRef) -> bool {
        !self.keeps_all_edges
            && method.name() != INITIALIZER
            && row_of(method).is_some_and(|hush| hush != Hush::Nothing)
    }

    /// Whether the edge is quiet. The end of a daemon is, and that of an initializer of the library's.
    #[inline(always)]
    pub fn judge(&self, context: &mut Context, at: &Here, edge: Edge<Obj>) -> bool {
        match (edge.kind, edge.object) {
            (SyncKind::ThreadEnd, Some(thread)) => is_virtual(thread) || THREAD_IS_DAEMON.get::<u8>(thread) != 0,
            (SyncKind::ClassInitialization, Some(class)) => class.mirrored_class().is_in_jdk(),
            (kind, object) => {
                let is_inside = context.roots > 0 || at.thread.is_in_upcall();
                is_inside && self.judge_by_stack(context, at, kind, edge.is_acquire, object)
            }
        }
    }

    #[inline(never)]
    fn judge_by_stack(
        &self,
        context: &mut Context,
        at: &Here,
        kind: SyncKind,
        is_acquire: bool,
        object: Option<Obj>,
    ) -> bool {
        let is_stream = |object| self.standard_streams.get().is_some_and(|streams| streams.include(at.thread, object));
        let is_quiet = !self.keeps_all_edges
            && match context.hush(at) {
                Hush::Nothing => false,
                Hush::Everything | Hush::Unheard | Hush::Pool | Hush::Submission => true,
                Hush::Acquires => is_acquire,
                Hush::StandardStreams => object.is_some_and(is_stream),
            };
        is_quiet && (kind != SyncKind::ThreadStart || object.is_some_and(is_blank_worker))
    }
}
