//! Tells the library's synchronization for its own sake from that which the program has asked for.
//!
//! An acquire or release is *quiet* if a method of [`ROOTS`] is on the stack, with only the library's frames inside it.
//! Application code that a root calls therefore counts in full, and so does a call by the program on the same object.

use derny_vm::classes::MethodRef;
use derny_vm::classes::lookup::find_field;
use derny_vm::object::Obj;
use derny_vm::probes::{Here, Stack};
use hashbrown::HashMap;

use super::standard_streams::StandardStreams;
use super::suppressions::matches;

/// What is quiet below a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hush {
    Nothing,
    Everything,
    /// Handing in a task, or joining a pool: others need its releases, but it is not to hear of the tasks that have ended.
    Acquires,
    /// Everything inside one of [`PLAIN_QUEUES`].
    Queue,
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
    ("java/util/concurrent/ThreadPoolExecutor", "getTask", Hush::Queue),
    ("java/util/concurrent/ThreadPoolExecutor", "execute", Hush::Acquires),
    ("java/util/concurrent/ScheduledThreadPoolExecutor", "delayedExecute", Hush::Acquires),
    ("java/util/concurrent/ForkJoinTask", "doExec", Hush::Nothing),
    ("java/util/concurrent/ForkJoinTask", "fork", Hush::Acquires),
    ("java/util/concurrent/ForkJoinPool", "runWorker", Hush::Everything),
    ("java/util/concurrent/ForkJoinPool", "registerWorker", Hush::Acquires),
    ("java/util/concurrent/ForkJoinPool", "signalWork", Hush::Everything),
    ("java/util/concurrent/ForkJoinPool", "externalSubmit", Hush::Acquires),
    ("java/util/concurrent/ForkJoinPool", "poolSubmit", Hush::Acquires),
    ("java/util/concurrent/ThreadPerTaskExecutor", "start", Hush::Acquires),
    ("java/util/concurrent/ThreadPerTaskExecutor", "taskComplete", Hush::Everything),
    ("java/util/concurrent/ThreadPerTaskExecutor", "tryTerminate", Hush::Nothing),
    // Thread bookkeeping.
    ("java/lang/ThreadGroup", "add*", Hush::Everything),
    ("java/lang/ThreadGroup", "threadTerminated", Hush::Everything),
    ("java/lang/Thread", "nextThread*", Hush::Everything),
    ("java/lang/Thread$ThreadNumbering", "next", Hush::Everything),
    ("jdk/internal/vm/ThreadContainer", "add", Hush::Everything),
    ("jdk/internal/vm/ThreadContainer", "remove", Hush::Everything),
    ("jdk/internal/vm/ThreadContainers$RootContainer*", "on*", Hush::Everything),
    ("jdk/internal/vm/SharedThreadContainer", "on*", Hush::Everything),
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

const INITIALIZER: &str = "<clinit>";

/// The queues that run no application code under their locks, unlike one that compares its elements.
const PLAIN_QUEUES: &[&str] = &[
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
    ROOTS.iter().find(|row| matches(row.1, method.name) && matches(row.0, class.name())).map(|row| row.2)
}

/// Whether [`Context::cross`] has to hear of the method's entries and exits. The VM keeps track of initializers.
pub fn is_root(method: MethodRef) -> bool {
    method.name != INITIALIZER && row_of(method).is_some_and(|hush| hush != Hush::Nothing)
}

fn verdict(stack: Stack) -> Hush {
    let mut callee_class = "";
    for frame in stack.frames() {
        match row_of(frame.method) {
            Some(Hush::Queue) if !PLAIN_QUEUES.contains(&callee_class) => return Hush::Nothing,
            Some(hush) => return hush,
            None => callee_class = frame.method.class().name(),
        }
    }
    Hush::Nothing
}

/// Whether the thread is a `ForkJoinPool`'s, and holds nothing that the application has made for it. Such a worker need
/// not follow the one that happens to start it.
pub fn is_blank_worker(thread: Obj) -> bool {
    fn field<'t>(object: Obj<'t>, name: &str, descriptor: &str) -> Option<Obj<'t>> {
        object.get_ref(find_field(object.class(), name, descriptor)?.offset())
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
    roots: u32,
    verdicts: HashMap<Stack, Hush>,
}

impl Context {
    pub fn cross(&mut self, is_entry: bool) {
        // A root may have been running before the detector started.
        self.roots = if is_entry { self.roots + 1 } else { self.roots.saturating_sub(1) };
    }

    #[inline]
    pub fn is_quiet(&mut self, at: &Here, is_acquire: bool, object: Option<Obj>, streams: &StandardStreams) -> bool {
        if self.roots == 0 && !at.thread.is_in_upcall() {
            return false;
        }
        match self.hush(at) {
            Hush::Nothing => false,
            Hush::Everything | Hush::Queue => true,
            Hush::Acquires => is_acquire,
            Hush::StandardStreams => object.is_some_and(|object| streams.include(at.thread, object)),
        }
    }

    #[inline(never)]
    fn hush(&mut self, at: &Here) -> Hush {
        if self.verdicts.len() == MOST_REMEMBERED {
            self.verdicts.clear();
        }
        *self.verdicts.entry(at.stack()).or_insert_with_key(|&stack| verdict(stack))
    }
}
