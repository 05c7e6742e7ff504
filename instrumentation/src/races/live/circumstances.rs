//! What a report says of an access besides its stack: the locks that its thread held, and the task that it ran.
//!
//! A record has one word for all of that. Equal circumstances have one number, which fits beside the stack's bits.

use derny_vm::model::classes::{ClassRef, Shape};
use derny_vm::probes::Stack;
use derny_vm::threads::Thread;
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::races::algorithm::Epoch;

/// In place of a number: the other bits of the word are an index of [`Table::outsized`].
const OUTSIZED: u64 = u64::MAX >> Stack::PACKED_BITS;
/// Past so many, a record says nothing of its circumstances.
const MOST_ENTRIES: usize = 1 << 22;
/// A thread's innermost monitors, so that a deep recursion makes no long list.
const MOST_MONITORS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lock {
    /// Of an instance of this class.
    Monitor(ClassRef),
    /// Of this class's `Class`.
    ClassMonitor(ClassRef),
    /// The class is the one that keeps the lock's state.
    Concurrent { class: ClassRef, is_shared: bool },
}

impl Lock {
    fn bits(self) -> u64 {
        let (class, kind) = match self {
            Lock::Monitor(class) => (class, 0),
            Lock::ClassMonitor(class) => (class, 1),
            Lock::Concurrent { class, is_shared } => (class, 2 + u64::from(is_shared)),
        };
        u64::from(class.address()) << 2 | kind
    }
}

pub(super) fn type_name(class: ClassRef) -> String {
    if class.is_array() { derny_classfile::descriptor::java_name(class.name()) } else { class.to_string() }
}

impl std::fmt::Display for Lock {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Lock::Monitor(class) => write!(f, "the monitor of a {}", type_name(class)),
            Lock::ClassMonitor(class) => write!(f, "the monitor of {class}.class"),
            Lock::Concurrent { class, is_shared } => {
                let name = class.to_string();
                let name = name.split('$').next().unwrap_or_default();
                write!(f, "a {name}{}", if is_shared { " for reading" } else { "" })
            }
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Circumstances {
    pub locks: Vec<Lock>,
    /// The stack that submitted the task.
    pub task: Option<Stack>,
}

/// Gives each distinct value an index.
struct Numbering<T>(Vec<T>, HashMap<T, u64>);

impl<T: Clone + Eq + std::hash::Hash> Numbering<T> {
    fn starting_with(first: T) -> Self {
        Self(vec![first.clone()], HashMap::from([(first, 0)]))
    }

    fn number(&mut self, value: T) -> Option<u64> {
        let Self(values, numbers) = self;
        (values.len() < MOST_ENTRIES || numbers.contains_key(&value)).then(|| {
            *numbers.entry(value).or_insert_with_key(|value| {
                values.push(value.clone());
                values.len() as u64 - 1
            })
        })
    }
}

pub struct Table {
    all: Mutex<Numbering<Circumstances>>,
    /// Stacks whose circumstances have too large a number.
    outsized: Mutex<Numbering<(Stack, u64)>>,
}

/// What one thread is doing.
#[derive(Default, PartialEq)]
pub struct Doings {
    /// Those that are no monitors, oldest first.
    locks: Vec<Lock>,
    task: Option<Stack>,
    /// The tasks that a thread has put aside to run another.
    outer_tasks: Vec<Option<Stack>>,
}

/// The same for a thread that is running.
#[derive(Default)]
pub struct Current {
    doings: Doings,
    /// Within an epoch a thread leaves no monitor, so its circumstances change only if it has entered more.
    checked_at: (Epoch, usize),
    number: u64,
    /// Some numbers, by a hash of their circumstances.
    known: [(u64, u64); 32],
}

impl Current {
    /// For a change of threads.
    pub fn replace(&mut self, doings: Doings) -> Doings {
        self.checked_at = Default::default();
        std::mem::replace(&mut self.doings, doings)
    }

    pub fn task(&self) -> Option<Stack> {
        self.doings.task
    }

    /// `is_nested` if [`Self::end_task`] will follow. A nested task that nobody has submitted is part of the outer one.
    pub fn begin_task(&mut self, task: Option<Stack>, is_nested: bool) {
        self.doings.outer_tasks.extend(is_nested.then_some(self.doings.task));
        (self.doings.task, self.checked_at) = (task.or(self.doings.task.filter(|_| is_nested)), Default::default());
    }

    pub fn end_task(&mut self) {
        (self.doings.task, self.checked_at) = (self.doings.outer_tasks.pop().flatten(), Default::default());
    }

    #[inline]
    pub fn cross_lock(&mut self, lock: Lock, is_entry: bool) {
        self.checked_at = Default::default();
        match is_entry {
            true => self.doings.locks.push(lock),
            false => {
                _ = self
                    .doings
                    .locks
                    .iter()
                    .rposition(|&held| held == lock)
                    .map(|index| self.doings.locks.remove(index))
            }
        }
    }

    fn locks<'a>(&'a self, t: &'a Thread) -> impl Iterator<Item = Lock> + 'a {
        let monitors = t.locked_objects().skip(t.monitor_depth().saturating_sub(MOST_MONITORS));
        let monitors = monitors.map(|object| match object.class().shape {
            Shape::Mirror => Lock::ClassMonitor(object.mirrored_class()),
            _ => Lock::Monitor(object.class()),
        });
        monitors.chain(self.doings.locks.iter().copied())
    }

    pub fn get(&self, t: &Thread) -> Circumstances {
        let mut locks = Vec::from_iter(self.locks(t));
        locks.dedup();
        Circumstances { locks, task: self.doings.task }
    }
}

impl Table {
    pub fn new() -> Self {
        let (all, outsized) = (Circumstances::default(), (Stack::EMPTY, 0));
        let (all, outsized) = (Numbering::starting_with(all).into(), Numbering::starting_with(outsized).into());
        Self { all, outsized }
    }

    /// The word for a record of the epoch `now`.
    #[inline(always)]
    pub fn pack(&self, t: &Thread, current: &mut Current, now: Epoch, stack: Stack) -> u64 {
        if current.checked_at != (now, t.monitor_depth()) {
            self.update(t, current, now);
        }
        match current.number {
            ..OUTSIZED => current.number << Stack::PACKED_BITS | stack.pack(),
            number => self.pack_outsized(stack, number),
        }
    }

    #[inline(never)]
    fn update(&self, t: &Thread, current: &mut Current, now: Epoch) {
        current.checked_at = (now, t.monitor_depth());
        let mix = |hash: u64, word: u64| ((hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)).rotate_left(29);
        let hash =
            current.doings.task.map(Stack::to_bits).into_iter().chain(current.locks(t).map(Lock::bits)).fold(0, mix);
        let line = hash as usize % current.known.len();
        if hash != 0 && current.known[line].0 != hash {
            current.known[line] = (hash, self.all.lock().number(current.get(t)).unwrap_or(0));
        }
        current.number = if hash == 0 { 0 } else { current.known[line].1 };
    }

    #[cold]
    fn pack_outsized(&self, stack: Stack, number: u64) -> u64 {
        self.outsized
            .lock()
            .number((stack, number))
            .map_or(stack.pack(), |index| OUTSIZED << Stack::PACKED_BITS | index)
    }

    /// The stack, and the number for [`Self::get`].
    ///
    /// # Safety
    /// `word` comes from [`Self::pack`].
    pub unsafe fn unpack(&self, word: u64) -> (Stack, u64) {
        let (number, bits) = (word >> Stack::PACKED_BITS, word & ((1 << Stack::PACKED_BITS) - 1));
        match number {
            OUTSIZED => self.outsized.lock().0[bits as usize],
            // SAFETY: the caller's promise.
            _ => (unsafe { Stack::unpack(bits) }, number),
        }
    }

    pub fn get(&self, number: u64) -> Circumstances {
        self.all.lock().0[number as usize].clone()
    }
}
