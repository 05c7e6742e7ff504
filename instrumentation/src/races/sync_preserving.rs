//! Predicts the races that another schedule of a trace would show. See Mathur, Pavlogiannis and Viswanathan, "Optimal
//! Prediction of Synchronization-Preserving Races", POPL 2021.
//!
//! A reordering may leave out the end of each thread, and so whole critical sections, but those that it keeps stay in
//! their order. What it needs in order to reach two accesses is their *ideal*: the least set of events that holds
//!
//! - what the two threads did before those accesses,
//! - with each event, all that has a *hard edge* to it: its thread's past, the write that it read, the sends that it
//!   received, and what a pin demands, and
//! - with two acquires of one lock, the release of the earlier one.
//!
//! The accesses race if the ideal does not hold the earlier one. An ideal has a prefix of each thread, so it is a
//! vector clock, and it only grows when either access moves on in its thread. So an access that is ruled out for a
//! thread stays ruled out, and each search goes on from the ideal of the last.
//!
//! The paper walks through all critical sections for each variable. Here only those that are open where an ideal ends
//! are looked up, so the number of locks does not matter. Memory grows with the trace, since a thread that has not
//! been seen yet may race with an access of any age.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

/// Takes the events of a trace in order. `V` names a variable, `L` a lock and `C` a channel, and `A` labels an access.
pub struct Predictor<V, L, C, A> {
    order: Order,
    threads: HashMap<u32, ThreadId>,
    variables: HashMap<V, Variable<A>>,
    locks: HashMap<L, LockId>,
    channels: HashMap<C, Clock>,
}

impl<V, L, C, A> Default for Predictor<V, L, C, A> {
    fn default() -> Self {
        Self {
            order: Order::default(),
            threads: HashMap::new(),
            variables: HashMap::new(),
            locks: HashMap::new(),
            channels: HashMap::new(),
        }
    }
}

impl<V: Copy + Eq + Hash, L: Copy + Eq + Hash, C: Copy + Eq + Hash, A: Copy> Predictor<V, L, C, A> {
    /// Locks are exclusive and reentrant. If another thread seems to hold this one, that thread is taken to wait until
    /// its next event, and the sections of both are pinned.
    pub fn lock(&mut self, thread: u32, lock: L) {
        let (thread, lock) = (self.begin_event(thread), self.lock_id(lock));
        match &mut self.order.locks[lock.index()].holder {
            Some(holder) if holder.thread == thread => holder.depth += 1,
            _ => self.order.acquire(thread, lock, 1),
        }
    }

    /// An unlock with no lock before it counts as a pinned section.
    pub fn unlock(&mut self, thread: u32, lock: L) {
        let (thread, lock) = (self.begin_event(thread), self.lock_id(lock));
        match &mut self.order.locks[lock.index()].holder {
            Some(holder) if holder.thread == thread && holder.depth > 1 => holder.depth -= 1,
            Some(holder) if holder.thread == thread => self.order.release(lock),
            _ => {
                self.order.acquire(thread, lock, 1);
                self.order.pin(lock);
                self.order.release(lock);
            }
        }
    }

    /// Keeps each section that the thread is in after all earlier sections of its lock, and before all later ones.
    /// Races that were reported before this call could not take that into account, so it is best made early.
    pub fn pin(&mut self, thread: u32) {
        let thread = self.begin_event(thread);
        for section in self.order.threads[thread.index()].open.clone() {
            self.order.pin(self.order.threads[thread.index()].section(section).lock);
        }
    }

    pub fn send(&mut self, thread: u32, channel: C) {
        let thread = self.begin_event(thread);
        let clock = &self.order.threads[thread.index()].clock;
        self.channels.entry(channel).or_default().learn_event(&clock.0, thread, self.order.now);
    }

    /// It follows all earlier sends on the channel in every reordering.
    pub fn receive(&mut self, thread: u32, channel: C) {
        let thread = self.begin_event(thread);
        if let Some(sent) = self.channels.get(&channel) {
            self.order.threads[thread.index()].learn(sent, self.order.now);
        }
    }

    /// Gives `raced` the labels of earlier accesses that race with this one: one or two for each thread that has any.
    /// An access without a label constrains the reorderings, but is never part of a race.
    pub fn access(&mut self, thread: u32, variable: V, is_write: bool, label: Option<A>, mut raced: impl FnMut(A)) {
        let thread = self.begin_event(thread);
        let (order, variable) = (&mut self.order, self.variables.entry(variable).or_default());
        if let Some(label) = label {
            order.close_clock(thread);
            for history in &mut variable.histories {
                if history.thread != thread
                    && (is_write || history.is_write)
                    && let Some(earlier) = history.find_race(order, thread)
                {
                    raced(earlier);
                }
            }
            variable.history(thread, is_write).record(order, label);
        }
        let current = &mut order.threads[thread.index()];
        if is_write {
            variable.last_write = Some((thread, current.stamp(order.now)));
        } else if let Some((writer, write)) = &variable.last_write
            && *writer != thread
        {
            current.learn_stamp(*writer, write, order.now);
        }
    }

    /// If the key is used again, it names a new variable.
    pub fn forget_variable(&mut self, variable: V) {
        self.variables.remove(&variable);
    }

    /// If the key is used again, it names a new lock. The sections stay, since they still order other events.
    pub fn forget_lock(&mut self, lock: L) {
        if let Some(lock) = self.locks.remove(&lock) {
            self.order.release(lock);
            let lock = &mut self.order.locks[lock.index()];
            (lock.released, lock.pinned) = Default::default();
        }
    }

    /// If the key is used again, it names a new channel.
    pub fn forget_channel(&mut self, channel: C) {
        self.channels.remove(&channel);
    }

    fn begin_event(&mut self, thread: u32) -> ThreadId {
        let order = &mut self.order;
        let thread =
            *self.threads.entry(thread).or_insert_with(|| ThreadId(push(&mut order.threads, Thread::default())));
        while let Some((lock, depth)) = order.threads[thread.index()].lost.pop() {
            order.acquire(thread, lock, depth);
            order.pin(lock);
        }
        order.now += 1;
        thread
    }

    fn lock_id(&mut self, lock: L) -> LockId {
        *self.locks.entry(lock).or_insert_with(|| LockId(push(&mut self.order.locks, Lock::default())))
    }
}

struct Variable<A> {
    last_write: Option<(ThreadId, Stamp)>,
    histories: Vec<History<A>>,
}

impl<A> Default for Variable<A> {
    fn default() -> Self {
        Self { last_write: None, histories: Vec::new() }
    }
}

impl<A> Variable<A> {
    fn history(&mut self, thread: ThreadId, is_write: bool) -> &mut History<A> {
        let found = self.histories.iter().position(|history| (history.thread, history.is_write) == (thread, is_write));
        let index = found.unwrap_or_else(|| {
            // Most variables never get more than two.
            self.histories.reserve_exact(1);
            self.histories.push(History { thread, is_write, accesses: SmallVec::new(), ideals: Vec::new() });
            self.histories.len() - 1
        });
        &mut self.histories[index]
    }
}

/// One thread's labelled reads, or writes, of one variable.
struct History<A> {
    thread: ThreadId,
    is_write: bool,
    accesses: SmallVec<[(Stamp, A); 1]>,
    /// Where the last search by each other thread ended. No access in there can race with that thread again.
    ideals: Vec<(ThreadId, Clock)>,
}

impl<A: Copy> History<A> {
    /// The first access that races with the one that `later` is making now.
    fn find_race(&mut self, order: &Order, later: ThreadId) -> Option<A> {
        let clock = &order.threads[later.index()].clock;
        if self.accesses.last()?.0.time <= clock.get(self.thread) {
            return None;
        }
        let ideal = entry(&mut self.ideals, later);
        ideal.learn_event(&clock.0, later, order.now - 1);
        let mut rest = &self.accesses[..];
        loop {
            let ruled_out = ideal.get(self.thread);
            rest = &rest[partition_from_end(rest, |(access, _)| access.time <= ruled_out)..];
            let (access, label) = rest.first()?;
            ideal.learn_event(&access.past, self.thread, access.time - 1);
            while ideal.get(self.thread) < access.time && order.extend(ideal) {}
            if ideal.get(self.thread) < access.time {
                return Some(*label);
            }
        }
    }

    fn record(&mut self, order: &mut Order, label: A) {
        if self.accesses.last().is_some_and(|(last, _)| order.is_as_free_as_at(self.thread, last.time)) {
            self.accesses.pop();
        }
        self.accesses.push((order.threads[self.thread.index()].stamp(order.now), label));
    }
}

/// The hard edges and critical sections of the trace so far.
#[derive(Default)]
struct Order {
    now: Time,
    threads: Vec<Thread>,
    locks: Vec<Lock>,
}

impl Order {
    fn acquire(&mut self, thread: ThreadId, id: LockId, depth: u64) {
        let loser = self.locks[id.index()].holder;
        if let Some(loser) = loser {
            self.pin(id);
            self.release(id);
            self.threads[loser.thread.index()].lost.push((id, loser.depth));
        }
        self.now += 1;
        let (current, lock) = (&mut self.threads[thread.index()], &mut self.locks[id.index()]);
        current.learn(&lock.pinned, self.now);
        if lock.last_holder.replace(thread).is_some_and(|last| last != thread) {
            entry(&mut lock.takeovers, thread).push(self.now);
            current.last_constrained = self.now;
        }
        let section = Section { lock: id, acquired: self.now, release: None, outer: current.open.clone(), pin: None };
        let section = SectionId(push(&mut current.sections, section));
        current.open.push(section);
        lock.holder = Some(Holder { thread, section, depth });
        if loser.is_some() {
            self.pin(id);
        }
    }

    fn release(&mut self, lock: LockId) {
        let lock = &mut self.locks[lock.index()];
        let Some(Holder { thread, section, .. }) = lock.holder.take() else { return };
        self.now += 1;
        let current = &mut self.threads[thread.index()];
        current.open.retain(|open| *open != section);
        current.sections[section.index()].release = Some(current.stamp(self.now));
        lock.released.learn_event(&current.clock.0, thread, self.now);
        if current.section(section).pin.is_some() {
            lock.pinned.learn(&lock.released.0);
        }
    }

    fn pin(&mut self, lock: LockId) {
        let lock = &self.locks[lock.index()];
        let Some(holder) = lock.holder else { return };
        let current = &mut self.threads[holder.thread.index()];
        current.sections[holder.section.index()].pin.get_or_insert_with(|| Box::new(lock.released.clone()));
        current.learn(&lock.released, self.now);
    }

    /// Adds what the sections demand that are open where the ideal ends. If that is nothing, the ideal is complete.
    fn extend(&self, ideal: &mut Clock) -> bool {
        let mut has_grown = false;
        for (thread, id) in self.threads.iter().zip((0..).map(ThreadId)) {
            for section in thread.open_at(ideal.get(id)) {
                if let Some(earlier_sections) = &section.pin {
                    has_grown |= ideal.learn(&earlier_sections.0);
                }
                if let Some(release) = &section.release
                    && self.locks[section.lock.index()].is_taken_over(release.time, ideal)
                {
                    has_grown |= ideal.learn_event(&release.past, id, release.time);
                }
            }
        }
        has_grown
    }

    /// Adds to a thread's clock what every ideal of its current event would come to hold anyway. Otherwise a long
    /// chain of overlapping sections would be followed anew for each variable.
    fn close_clock(&mut self, thread: ThreadId) {
        let current = &mut self.threads[thread.index()];
        if current.last_constrained < current.last_closed {
            return;
        }
        let mut ideal = std::mem::take(&mut current.clock);
        ideal.learn_event(&[], thread, self.now - 1);
        let mut has_grown = false;
        while self.extend(&mut ideal) {
            has_grown = true;
        }
        let current = &mut self.threads[thread.index()];
        (current.clock, current.last_closed) = (ideal, self.now);
        if has_grown {
            current.shared = None;
        }
    }

    /// Whether each reordering that stops the thread just before `then` can let it run on to the present. If so, an
    /// access that it makes now races with all that the same access at `then` would.
    fn is_as_free_as_at(&self, thread: ThreadId, then: Time) -> bool {
        let thread = &self.threads[thread.index()];
        // A new section of a shared lock may yet be pinned, which would tie it to the other threads' sections.
        let was_held_and_unshared = |lock: LockId| {
            self.locks[lock.index()].takeovers.is_empty() && thread.open_at(then).any(|section| section.lock == lock)
        };
        let mut open = thread.open.iter().map(|&section| thread.section(section));
        thread.last_constrained < then && open.all(|open| open.acquired < then || was_held_and_unshared(open.lock))
    }
}

#[derive(Default)]
struct Thread {
    /// What it follows in every reordering. Its own entry may be out of date, so that stamps can share the rest.
    clock: Clock,
    /// The clock as stamps share it, if one has been made since the last change.
    shared: Option<Arc<[Time]>>,
    /// When it last got a new hard edge, or took a lock over from another thread.
    last_constrained: Time,
    last_closed: Time,
    /// In the order of their acquires.
    sections: Vec<Section>,
    open: Sections,
    /// The locks that others took while it seemed to hold them, and how many times it had entered each.
    lost: Vec<(LockId, u64)>,
}

impl Thread {
    fn stamp(&mut self, time: Time) -> Stamp {
        Stamp { time, past: self.shared.get_or_insert_with(|| self.clock.0[..].into()).clone() }
    }

    fn learn(&mut self, clock: &Clock, now: Time) {
        if self.clock.learn(&clock.0) {
            (self.shared, self.last_constrained) = (None, now);
        }
    }

    fn learn_stamp(&mut self, thread: ThreadId, stamp: &Stamp, now: Time) {
        if self.clock.get(thread) < stamp.time {
            self.clock.learn_event(&stamp.past, thread, stamp.time);
            (self.shared, self.last_constrained) = (None, now);
        }
    }

    fn section(&self, id: SectionId) -> &Section {
        &self.sections[id.index()]
    }

    /// The sections that it is in after its events up to `time`.
    fn open_at(&self, time: Time) -> impl Iterator<Item = &Section> {
        let last = self.sections[..partition_from_end(&self.sections, |section| section.acquired <= time)].last();
        let outer = last.into_iter().flat_map(|last| &last.outer).map(|&section| self.section(section));
        outer.chain(last).filter(move |section| section.release.as_ref().is_none_or(|release| release.time > time))
    }
}

struct Section {
    lock: LockId,
    acquired: Time,
    release: Option<Stamp>,
    /// The sections that the thread was in at the acquire.
    outer: Sections,
    /// If it is pinned, the releases of the lock's earlier sections. The stamps from before the pin lack those.
    pin: Option<Box<Clock>>,
}

type Sections = SmallVec<[SectionId; 4]>;

#[derive(Default)]
struct Lock {
    holder: Option<Holder>,
    last_holder: Option<ThreadId>,
    /// When each thread acquired it after a different thread had held it.
    takeovers: Vec<(ThreadId, Vec<Time>)>,
    /// All its releases.
    released: Clock,
    /// Its releases up to that of the last pinned section.
    pinned: Clock,
}

impl Lock {
    /// Whether the ideal holds a takeover that is later than `time`.
    fn is_taken_over(&self, time: Time, ideal: &Clock) -> bool {
        self.takeovers.iter().any(|(thread, times)| {
            let end = ideal.get(*thread);
            end > time && times.get(partition_from_end(times, |&taken| taken < time)).is_some_and(|&next| next <= end)
        })
    }
}

#[derive(Clone, Copy)]
struct Holder {
    thread: ThreadId,
    section: SectionId,
    depth: u64,
}

/// It increases along the whole trace, so the times of different threads can be compared. No event is at zero.
type Time = u64;

/// An event's time, and its thread's clock then.
struct Stamp {
    time: Time,
    past: Arc<[Time]>,
}

/// A set of events: for each thread, all those up to some time.
#[derive(Clone, Default)]
struct Clock(Vec<Time>);

impl Clock {
    fn get(&self, thread: ThreadId) -> Time {
        self.0.get(thread.index()).copied().unwrap_or(0)
    }

    fn make_room(&mut self, threads: usize) {
        if self.0.len() < threads {
            self.0.resize(threads, 0);
        }
    }

    /// Says whether anything was new.
    fn learn(&mut self, times: &[Time]) -> bool {
        self.make_room(times.len());
        let mut has_grown = false;
        for (ours, &theirs) in self.0.iter_mut().zip(times) {
            has_grown |= theirs > *ours;
            *ours = theirs.max(*ours);
        }
        has_grown
    }

    /// Adds a thread's events up to `time`, and the `past` that they follow. Says whether anything was new.
    fn learn_event(&mut self, past: &[Time], thread: ThreadId, time: Time) -> bool {
        let is_new = self.get(thread) < time;
        if is_new {
            self.make_room(thread.index() + 1);
            self.0[thread.index()] = time;
        }
        self.learn(past) || is_new
    }
}

macro_rules! indices {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        struct $name(u32);

        impl $name {
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices!(ThreadId, LockId, SectionId);

/// Returns the new item's index.
fn push<T>(table: &mut Vec<T>, item: T) -> u32 {
    table.push(item);
    u32::try_from(table.len() - 1).expect("a table has at most 2^32 items")
}

fn entry<T: Default>(entries: &mut Vec<(ThreadId, T)>, thread: ThreadId) -> &mut T {
    let index = entries.iter().position(|entry| entry.0 == thread).unwrap_or_else(|| {
        entries.push((thread, T::default()));
        entries.len() - 1
    });
    &mut entries[index].1
}

/// Like `partition_point`, but quickest near the end, since most questions are about recent events.
fn partition_from_end<T>(items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let mut span = 1;
    while span < items.len() && !is_before(&items[items.len() - span]) {
        span *= 2;
    }
    let start = items.len().saturating_sub(span);
    start + items[start..].partition_point(is_before)
}
