//! Working off a stack of tracing tasks: alone at first, and on all cores if that takes long.
//!
//! Each thread's stack is private, so pushing and popping need no atomic instruction. A thread that runs dry says so,
//! and the next busy one to look hands over half of its stack.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{slots, workers};

/// Waking workers pays only for a trace that takes longer than this.
const TIME_ALONE: Duration = Duration::from_micros(400);
/// How many objects' worth of work a thread does between looks at the others.
const SLICE: usize = 512;
/// A stack this short is most likely a linked list, which cannot be shared.
const FEWEST_TASKS_TO_SHARE: usize = 4;
/// How many objects are being fetched at once, and how close one has to be to the last to count as fetched.
const MOST_WAITING: usize = 16;
const NEARBY: usize = 128;
const CACHE_LINE: usize = 64;
const SPINS_BEFORE_SLEEP: usize = 1000;
/// Longer arrays are scanned in pieces, which threads can share and which keep the stack short.
const ARRAY_PIECE: usize = 1024;

/// One word: an address, a tag in its two low bits, and for a range the length above it.
#[derive(Clone, Copy)]
pub struct Task(usize);

pub enum Work {
    /// One slot or one object, as the tracer prefers.
    Single(usize),
    /// Elements of a reference array.
    Elements(Range<usize>),
    /// A stripe of memory with dirty cards.
    Cards(Range<usize>),
}

impl Task {
    const TAG_MASK: usize = 3;
    const ELEMENTS: usize = 1;
    const CARDS: usize = 2;
    const LENGTH_SHIFT: u32 = 40;

    #[inline(always)]
    pub fn single(address: usize) -> Self {
        Self(address)
    }

    pub fn cards(stripe: Range<usize>) -> Self {
        Self::range(stripe, Self::CARDS)
    }

    fn range(range: Range<usize>, tag: usize) -> Self {
        Self(range.len() << Self::LENGTH_SHIFT | range.start | tag)
    }

    /// Pushes tasks for all but the first piece of `elements`, and gives that piece.
    #[inline(always)]
    pub fn split_elements(mut elements: Range<usize>, tasks: &mut Vec<Task>) -> Range<usize> {
        while elements.end - elements.start > ARRAY_PIECE {
            tasks.push(Self::range(elements.end - ARRAY_PIECE..elements.end, Self::ELEMENTS));
            elements.end -= ARRAY_PIECE;
        }
        elements
    }

    #[inline(always)]
    fn work(self) -> Work {
        let tag = self.0 & Self::TAG_MASK;
        if tag == 0 {
            return Work::Single(self.0);
        }
        let start = self.0 & ((1 << Self::LENGTH_SHIFT) - 1) & !Self::TAG_MASK;
        let range = start..start + (self.0 >> Self::LENGTH_SHIFT);
        if tag == Self::ELEMENTS { Work::Elements(range) } else { Work::Cards(range) }
    }
}

/// One thread's part in a trace.
pub trait Tracer: Send + Sized + 'static {
    fn tasks(&mut self) -> &mut Vec<Task>;

    /// The address of the object that a [`Work::Single`] is about.
    fn object_of(&self, single: usize) -> usize;

    /// Does one task, which may push more. With `SHARED`, other threads race for the same objects.
    fn perform<const SHARED: bool>(&mut self, work: Work);

    /// A tracer for another thread.
    fn sibling(&self) -> Self;

    /// Takes over the results of a sibling.
    fn absorb(&mut self, sibling: Self);
}

/// Does one slice of work, and says whether tasks may be left.
///
/// A task whose object lies far from the last one waits in a short queue while that is fetched, so that several cache
/// misses are under way at once. Neighbours are taken at once, and so stay neighbours when they are copied.
#[inline(never)]
fn run_slice<T: Tracer, const SHARED: bool>(tracer: &mut T) -> bool {
    let (mut waiting, mut oldest, mut count) = ([Task(0); MOST_WAITING], 0, 0);
    let (mut done, mut last) = (0, 0_usize);
    loop {
        let next = if done < SLICE && count < MOST_WAITING { tracer.tasks().pop() } else { None };
        let task = match next {
            Some(task) => task,
            None if count == 0 => return !tracer.tasks().is_empty(),
            None => {
                let task = waiting[oldest % MOST_WAITING];
                (oldest, count) = (oldest + 1, count - 1);
                task
            }
        };
        if let Work::Single(single) = task.work() {
            let object = tracer.object_of(single);
            if next.is_some() && object.wrapping_sub(last).wrapping_add(NEARBY) > 2 * NEARBY {
                [object, object + CACHE_LINE].into_iter().for_each(slots::prefetch);
                waiting[(oldest + count) % MOST_WAITING] = task;
                count += 1;
                continue;
            }
            last = object;
        }
        done += 1 + (task.0 >> Task::LENGTH_SHIFT) / 64;
        tracer.perform::<SHARED>(task.work());
    }
}

/// Performs the tracer's tasks and all that follow from them.
pub(crate) fn drain<T: Tracer>(tracer: &mut T) {
    let start = Instant::now();
    while run_slice::<T, false>(tracer) {
        if tracer.tasks().len() >= FEWEST_TASKS_TO_SHARE && start.elapsed() > TIME_ALONE && workers::count() > 0 {
            return drain_with_workers(tracer);
        }
    }
}

fn drain_with_workers<T: Tracer>(tracer: &mut T) {
    let siblings = (0..workers::count()).map(|_| tracer.sibling()).collect();
    let exchange = Arc::new(Exchange {
        state: Mutex::new(ExchangeState { packets: Vec::new(), busy: 1, waiting: 0, siblings }),
        changed: Condvar::new(),
        changes: AtomicUsize::new(0),
        wants_packet: AtomicBool::new(false),
    });
    let for_workers = Arc::clone(&exchange);
    workers::with_help(move || for_workers.help(), || exchange.lead(tracer));
    let siblings = std::mem::take(&mut exchange.state.lock().siblings);
    siblings.into_iter().for_each(|sibling| tracer.absorb(sibling));
}

/// Where threads hand each other tasks.
pub struct Exchange<T> {
    state: Mutex<ExchangeState<T>>,
    changed: Condvar,
    /// Counts the notifications of `changed`, for threads that spin before they sleep.
    changes: AtomicUsize,
    wants_packet: AtomicBool,
}

struct ExchangeState<T> {
    packets: Vec<Vec<Task>>,
    /// The threads that hold tasks. The trace is over when there are neither such threads nor packets.
    busy: usize,
    waiting: usize,
    /// A worker borrows a tracer only while it is busy, so the end of a trace waits for no idle worker.
    siblings: Vec<T>,
}

impl<T: Tracer> Exchange<T> {
    fn lead(&self, tracer: &mut T) {
        loop {
            self.work_off(tracer);
            let mut state = self.state.lock();
            self.become_idle(&mut state);
            let Some(packet) = self.next_packet(&mut state) else { return };
            tracer.tasks().extend(packet);
        }
    }

    fn help(&self) {
        let mut state = self.state.lock();
        while let Some(packet) = self.next_packet(&mut state) {
            let mut tracer = state.siblings.pop().expect("there is a tracer for each worker");
            tracer = MutexGuard::unlocked(&mut state, move || {
                tracer.tasks().extend(packet);
                self.work_off(&mut tracer);
                tracer
            });
            state.siblings.push(tracer);
            self.become_idle(&mut state);
        }
    }

    fn work_off(&self, tracer: &mut T) {
        while run_slice::<T, true>(tracer) {
            if self.wants_packet.load(Relaxed) && tracer.tasks().len() >= FEWEST_TASKS_TO_SHARE {
                self.share(tracer.tasks());
            }
        }
    }

    /// Gives away every other task: the deep end of a stack holds the big subtrees, and both sides should get some.
    fn share(&self, tasks: &mut Vec<Task>) {
        let packet = tasks.iter().copied().step_by(2).collect();
        let kept = tasks.len() / 2;
        for index in 0..kept {
            tasks[index] = tasks[2 * index + 1];
        }
        tasks.truncate(kept);

        let mut state = self.state.lock();
        state.packets.push(packet);
        self.publish_demand(&state);
        drop(state);
        self.changes.fetch_add(1, Relaxed);
        self.changed.notify_one();
    }

    fn publish_demand(&self, state: &ExchangeState<T>) {
        self.wants_packet.store(state.waiting > state.packets.len(), Relaxed);
    }

    fn become_idle(&self, state: &mut ExchangeState<T>) {
        state.busy -= 1;
        if state.busy == 0 && state.packets.is_empty() {
            self.changes.fetch_add(1, Relaxed);
            self.changed.notify_all();
        }
    }

    /// Waits for tasks, which make the caller busy, or for the end of the trace.
    fn next_packet(&self, state: &mut MutexGuard<ExchangeState<T>>) -> Option<Vec<Task>> {
        state.waiting += 1;
        let mut has_spun = false;
        while state.packets.is_empty() && state.busy > 0 {
            self.publish_demand(state);
            if std::mem::replace(&mut has_spun, true) {
                self.changed.wait(state);
            } else {
                let seen = self.changes.load(Relaxed);
                let spins = (0..SPINS_BEFORE_SLEEP).take_while(|_| self.changes.load(Relaxed) == seen);
                MutexGuard::unlocked(state, || spins.for_each(|_| std::hint::spin_loop()));
            }
        }
        state.waiting -= 1;
        let packet = state.packets.pop()?;
        state.busy += 1;
        self.publish_demand(state);
        Some(packet)
    }
}
