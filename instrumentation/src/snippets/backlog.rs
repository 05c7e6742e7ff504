//! The collections and deaths that a tool has yet to hear of. Any thread may tell it, and one at a time does.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use derny_classfile::access;
use derny_vm::model::classes::{MethodRef, known};
use derny_vm::model::handles::Global;
use derny_vm::model::object::value::Value;
use derny_vm::probes::collections::Occasion;
use derny_vm::probes::run_snippet_quietly;
use derny_vm::threads::{Thread, monitor};
use parking_lot::Mutex;

/// The bits of a thread's status that say that it waits for a monitor, or without a time limit.
const WAITS_FOR_ANOTHER: i32 = 0x400 | 0x10;
/// For how long a thread waits for a hook that is waiting in turn, perhaps for a lock which that thread holds.
const PATIENCE_FOR_ADDRESS: Duration = Duration::from_millis(20);
const PATIENCE_ON_REQUEST: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_micros(100);

/// Some snippet has called `Vm.address`.
pub static USES_ADDRESSES: AtomicBool = AtomicBool::new(false);

/// An entry for each collection.
struct Queue<T> {
    /// Its holder never stops.
    state: Mutex<State<T>>,
    /// Those that wait, and the one that is being told.
    unfinished: AtomicUsize,
}

struct State<T> {
    waiting: VecDeque<T>,
    /// The address of the thread that is telling the tool, and its `Thread`.
    teller: Option<(usize, Option<Global>)>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { state: State { waiting: VecDeque::new(), teller: None }.into(), unfinished: 0.into() }
    }
}

impl<T> Queue<T> {
    fn push(&self, entry: T) {
        self.state.lock().waiting.push_back(entry);
        self.unfinished.fetch_add(1, Relaxed);
    }

    fn len(&self) -> usize {
        self.unfinished.load(Acquire)
    }

    /// Makes the thread the teller. With some `patience`, it first waits for the one before it.
    fn take(&self, t: &mut Thread, patience: Option<Duration>) -> Option<T> {
        let (own, mut last_seen_running) = (std::ptr::from_ref(t).addr(), Instant::now());
        loop {
            let mut state = self.state.lock();
            let Some((teller, object)) = &state.teller else {
                let entry = state.waiting.pop_front()?;
                state.teller = Some((own, t.object().map(Global::new)));
                return Some(entry);
            };
            if object.as_ref().is_none_or(|it| known::THREAD_STATUS.get::<i32>(it.get(t)) & WAITS_FOR_ANOTHER == 0) {
                last_seen_running = Instant::now();
            }
            (*teller != own && last_seen_running.elapsed() < patience?).then_some(())?;
            drop(state);
            t.while_stopped(|| std::thread::sleep(PAUSE));
        }
    }

    /// Says whether there was an entry to tell.
    fn tell_next(&self, t: &mut Thread, patience: Option<Duration>, tell: impl FnOnce(&mut Thread, T)) -> bool {
        let Some(entry) = self.take(t, patience) else { return false };
        tell(t, entry);
        self.state.lock().teller = None;
        self.unfinished.fetch_sub(1, Release);
        true
    }
}

pub struct Backlog {
    on_collection: Vec<MethodRef>,
    on_death: Vec<MethodRef>,
    /// Whether each was a full one.
    collections: Queue<bool>,
    deaths: Queue<Vec<u64>>,
}

fn run_all(t: &mut Thread, hooks: &[MethodRef], argument: Value) {
    hooks.iter().for_each(|&hook| t.scope(|t| run_snippet_quietly(t, hook, &[argument])));
}

impl Backlog {
    pub fn new(on_collection: Vec<MethodRef>, on_death: Vec<MethodRef>) -> Self {
        Self { on_collection, on_death, collections: Queue::default(), deaths: Queue::default() }
    }

    pub fn add_deaths(&self, ids: &[u64]) {
        if !self.on_death.is_empty() {
            self.deaths.push(ids.into());
        }
    }

    pub fn add_collection(&self, is_full: bool) {
        if !self.on_collection.is_empty() {
            self.collections.push(is_full);
        }
    }

    /// In collections.
    pub fn len(&self) -> usize {
        self.collections.len().max(self.deaths.len())
    }

    /// A synchronized hook's monitor comes first. Then a snippet that holds it never has to wait for another teller.
    fn tell_of_collection(&self, t: &mut Thread, patience: Option<Duration>) -> bool {
        let synchronized = self.on_collection.iter().find(|hook| hook.is(access::SYNCHRONIZED));
        let lock = synchronized.filter(|_| self.collections.len() > 0).map(|hook| hook.class().mirror_handle(t));
        lock.inspect(|&lock| monitor::enter(t, lock));
        let has_run =
            self.collections.tell_next(t, patience, |t, is_full| run_all(t, &self.on_collection, is_full.into()));
        lock.inspect(|&lock| _ = monitor::exit(t, lock));
        has_run
    }

    /// Says whether any hook may have run.
    pub fn tell(&self, t: &mut Thread, occasion: Occasion) -> bool {
        // Library code may be in the middle of something that a hook uses. And a snippet that is about to ask for an
        // address may hold the tool's lock, so it had better run the hook itself.
        let is_left_to_snippets = self.collections.len() > 0 && USES_ADDRESSES.load(Relaxed);
        let patience = match occasion {
            Occasion::Allocation { is_in_library } if (is_in_library || is_left_to_snippets) && self.len() < 2 => {
                return false;
            }
            Occasion::Allocation { .. } => None,
            Occasion::Address => Some(PATIENCE_FOR_ADDRESS),
            Occasion::Request => Some(PATIENCE_ON_REQUEST),
        };
        let mut has_run = false;
        for _ in 0..self.len() {
            has_run |= self.tell_of_collection(t, patience);
            has_run |= occasion != Occasion::Address
                && self.deaths.tell_next(t, patience, |t, ids| {
                    ids.into_iter().for_each(|id| run_all(t, &self.on_death, Value::Long(id as i64)))
                });
        }
        has_run
    }
}
