//! The threads of the optimizing compiler, and the methods that wait for them.

use std::thread::{JoinHandle, ThreadId};
use std::time::Instant;

use derny_base::activity::Activity;
use derny_base::options::flags;
use derny_base::{emergencies, machine};
use derny_code::optimized::{Request, Version};
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{ClassRef, MethodRef};
use derny_threads as threads;
use derny_threads::Thread;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Tiered, compilers, lifecycle, log, refinement};
use crate::attachment;

/// The compiler recurses as deep as it inlines, and over its graphs.
const COMPILER_STACK: usize = 16 << 20;

struct Task {
    method: MethodRef,
    osr_bci: Option<u16>,
    queued_at: Instant,
    events_when_queued: u64,
}

/// A compilation that is under way.
struct Running {
    thread: ThreadId,
    /// The class of its method, and those that it has read from profiles. They are not unloaded meanwhile.
    classes: Vec<ClassRef>,
}

struct Queue {
    waiting: Vec<Task>,
    running: Vec<Running>,
    threads: Vec<JoinHandle<()>>,
    idle: usize,
    /// Threads end when they run out of work.
    is_closing: bool,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { waiting: Vec::new(), running: Vec::new(), threads: Vec::new(), idle: 0, is_closing: false });
static NOT_EMPTY: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

fn events(method: MethodRef) -> u64 {
    method
        .body()
        .tiering()
        .profile()
        .map_or(0, |profile| u64::from(profile.calls().total()) + u64::from(profile.loops().total()))
}

impl Task {
    /// How fast the method's baseline code has been running while it waited.
    fn urgency(&self, now: Instant) -> f64 {
        let seconds = now.duration_since(self.queued_at).as_secs_f64();
        (events(self.method).saturating_sub(self.events_when_queued) + 100) as f64 / (seconds + 0.002)
    }
}

/// Asks for optimized code, unless there is some, or it has been asked for or refused.
pub(super) fn request(t: &mut Thread, method: MethodRef, osr_bci: Option<u16>, must_wait: bool) {
    if submit(method, osr_bci) && (must_wait || !flags().background_compilation) {
        t.while_stopped(|| wait_for(method, osr_bci));
    }
}

/// Says whether the compilation is now waiting or under way.
pub(super) fn submit(method: MethodRef, osr_bci: Option<u16>) -> bool {
    let tiering = method.body().tiering();
    let mut state = tiering.state.lock();
    let exists = match osr_bci {
        None => state.optimized.is_some() && !state.refinement.is_due,
        Some(_) => state.osr.iter().any(|osr| osr.code.osr_bci == osr_bci),
    };
    if exists || state.refused.contains(&osr_bci) {
        return false;
    }
    let is_new = !state.requested.contains(&osr_bci);
    if is_new {
        state.requested.push(osr_bci);
    }
    drop(state);
    if is_new && !enqueue(Task { method, osr_bci, queued_at: Instant::now(), events_when_queued: events(method) }) {
        tiering.state.lock().requested.retain(|&requested| requested != osr_bci);
        return false;
    }
    true
}

/// The calling thread must be stopped.
pub(super) fn wait_for(method: MethodRef, osr_bci: Option<u16>) {
    FINISHED.wait_while(&mut QUEUE.lock(), |_| method.body().tiering().state.lock().requested.contains(&osr_bci));
}

/// Fails if there is no compiler thread and none can be started.
fn enqueue(task: Task) -> bool {
    let mut queue = QUEUE.lock();
    // A further thread starts only when the others have fallen well behind.
    if queue.idle == 0 && queue.waiting.len() >= 16 * queue.threads.len() && !queue.is_closing {
        let most = machine::processors().div_ceil(2).min(8);
        let is_first = queue.threads.is_empty();
        let run = move || Activity::Compiling.run(|| serve(is_first));
        if queue.threads.len() < most {
            queue.threads.extend(threads::spawn("Compiler", COMPILER_STACK, run).ok());
        }
    }
    if !queue.threads.is_empty() {
        queue.waiting.push(task);
        NOT_EMPTY.notify_one();
    }
    !queue.threads.is_empty()
}

/// Lets the compiler's threads finish their work and end, as they would not survive a fork. Later work starts new ones.
pub fn dismiss_compilers(t: &mut Thread) {
    let mut queue = QUEUE.lock();
    let threads = std::mem::take(&mut queue.threads);
    queue.is_closing = true;
    drop(queue);
    NOT_EMPTY.notify_all();
    t.while_stopped(|| threads.into_iter().for_each(|thread| _ = thread.join()));
    QUEUE.lock().is_closing = false;
}

fn next_task(takes_samples: bool) -> Option<Task> {
    let mut queue = QUEUE.lock();
    queue.idle += 1;
    let mut pause = refinement::first_pause().filter(|_| takes_samples);
    while queue.waiting.is_empty() && !queue.is_closing {
        match pause {
            None => NOT_EMPTY.wait(&mut queue),
            Some(last) if NOT_EMPTY.wait_for(&mut queue, last).timed_out() => {
                pause = Some(MutexGuard::unlocked(&mut queue, || refinement::request_samples(last)));
            }
            Some(_) => {}
        }
    }
    queue.idle -= 1;
    let now = Instant::now();
    let urgencies = queue.waiting.iter().map(|task| task.urgency(now)).enumerate();
    let most_urgent = urgencies.max_by(|first, second| first.1.total_cmp(&second.1))?.0;
    let task = queue.waiting.swap_remove(most_urgent);
    queue.running.push(Running { thread: std::thread::current().id(), classes: vec![task.method.class()] });
    Some(task)
}

impl Queue {
    fn own_compilation(&mut self) -> Option<&mut Running> {
        let thread = std::thread::current().id();
        self.running.iter_mut().find(|running| running.thread == thread)
    }
}

/// Runs `read` while no class is being unloaded. Those that it gives stay loaded until this thread's compilation ends.
pub(super) fn read_classes<C: AsRef<[(ClassRef, u32)]>>(read: impl FnOnce() -> C) -> C {
    let mut queue = QUEUE.lock();
    let rows = read();
    if let Some(running) = queue.own_compilation() {
        running.classes.extend(rows.as_ref().iter().map(|row| row.0).filter(|class| class.is_mortal()));
    }
    rows
}

/// The classes that this thread's compilation keeps loaded.
pub(super) fn classes_in_use() -> Vec<ClassRef> {
    QUEUE.lock().own_compilation().map_or(Vec::new(), |running| running.classes.clone())
}

/// Compilers go on during a safepoint. While this exists, they neither start on a method nor read a type profile.
pub(crate) struct HeldCompilers(MutexGuard<'static, Queue>);

pub(crate) fn hold_compilers() -> HeldCompilers {
    HeldCompilers(QUEUE.lock())
}

impl HeldCompilers {
    pub fn classes_in_use(&self) -> impl Iterator<Item = ClassRef> {
        self.0.running.iter().flat_map(|running| running.classes.iter().copied())
    }

    /// Drops the waiting methods that have died. No thread waits for one, as its frame would keep the method alive.
    pub fn forget_dead(&mut self, liveness: Liveness) {
        self.0.waiting.retain(|task| liveness.has_class(task.method.class()));
    }
}

fn serve(takes_samples: bool) {
    let t = attachment::attach().unwrap_or_else(|error| emergencies::fatal(&format!("no compiler thread: {error}")));
    let compile = compilers().optimizing.expect("only then is anything queued");
    while let Some(Task { method, osr_bci, .. }) = t.while_stopped(|| next_task(takes_samples)) {
        let wanted = method.body().tiering().state.lock().refinement.wanted;
        let version = if osr_bci.is_some() { Version::First } else { wanted };
        let request = Request { id: log::next_id(), method, osr_bci, version };
        let (generation, compiled) = t.as_stopped(|stopped| {
            log::start(request, 4);
            (lifecycle::generation(), super::timing::timed(|| compile(stopped, request)))
        });
        lifecycle::finish(t, request, generation, compiled);
        lifecycle::sweep_if_worthwhile(t);
        let mut queue = QUEUE.lock();
        queue.running.retain(|running| running.thread != std::thread::current().id());
        FINISHED.notify_all();
    }
    // SAFETY: the compiler keeps no handle.
    unsafe { attachment::detach(t) };
}
