//! Compares the race detector's algorithm, on seeded random executions, with plain vector clocks.
//!
//! The executions take every shortcut that the VM takes: they pass over what no thread is interested in, and over repeats.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use derny_instrumentation::races::algorithm::{
    Absent, Accessor, Actor, Detector, Earlier, Epoch, Generation, Kind, Object, Operation, Part, PlainObject,
};
use fastrand::Rng;

/// The numbers of variables of the objects. The last is an array of several pages.
const SIZES: [usize; 3] = [1, 3, 72];

/// Every access takes a tick of its own.
type Clock = HashMap<usize, usize>;

fn merge(into: &mut Clock, from: &Clock) {
    from.iter()
        .for_each(|(&thread, &time)| _ = into.entry(thread).and_modify(|own| *own = time.max(*own)).or_insert(time));
}

fn start(detector: &Detector, starter: &mut Actor) -> Actor {
    detector.settle(Absent::started_by(Some(starter), None))
}

#[derive(Clone)]
struct Access {
    thread: usize,
    clock: Clock,
    variable: (usize, usize),
    kind: Kind,
    is_sampled: bool,
}

impl Access {
    fn is_before(&self, later: &Access) -> bool {
        later.clock.get(&self.thread) >= self.clock.get(&self.thread)
    }

    fn races_with(&self, later: &Access) -> bool {
        let (writes, are_atomic) =
            (self.kind.is_write() || later.kind.is_write(), self.kind.is_atomic() && later.kind.is_atomic());
        self.variable == later.variable && writes && !are_atomic && !self.is_before(later)
    }
}

struct Thread {
    id: usize,
    actor: Actor,
    clock: Clock,
    fenced: Clock,
    pending: Clock,
    /// The plain accesses and the releases that need not be told again.
    repeats: HashSet<(usize, usize, bool)>,
    released: HashSet<(usize, Part)>,
    /// It does nothing until another thread wakes it.
    is_waiting: bool,
}

impl Thread {
    fn new(id: usize, actor: Actor, clock: Clock) -> Self {
        let (fenced, pending, repeats, released) = Default::default();
        Self { id, actor, clock, fenced, pending, repeats, released, is_waiting: false }
    }
}

/// Its stack is the number of the operation.
struct Listener {
    operation: u64,
    thread: usize,
    races: Vec<(usize, Earlier)>,
}

impl Accessor for Listener {
    fn stack(&mut self, _: Epoch) -> u64 {
        self.operation
    }

    fn thread_name(&mut self) -> String {
        self.thread.to_string()
    }

    fn raced(&mut self, variable: usize, earlier: Earlier) {
        self.races.push((variable, earlier));
    }
}

struct Execution {
    random: Rng,
    detector: Detector,
    objects: Vec<PlainObject>,
    threads: Vec<Thread>,
    started: usize,
    clocks: HashMap<(usize, Part), Clock>,
    is_sampling: bool,
    /// Each with the number of its operation.
    accesses: Vec<(u64, Access)>,
    /// The accesses at which a race was reported.
    reported: BTreeSet<usize>,
}

impl Execution {
    fn new(seed: u64) -> Self {
        let detector = if seed.is_multiple_of(2) { Detector::new() } else { Detector::sharing_slots_from(1) }.unwrap();
        // Late slots have no watch bit of their own.
        (0..if seed.is_multiple_of(5) { 20 } else { 0 }).for_each(|_| {
            let mut idle = detector.new_actor();
            [true, false].into_iter().for_each(|is_contender| detector.set_contender(&mut idle, is_contender));
        });
        let mut actor = detector.new_actor();
        detector.set_contender(&mut actor, true);
        let objects = SIZES.iter().enumerate();
        Self {
            random: Rng::with_seed(seed),
            objects: objects
                .map(|(number, &size)| PlainObject::new(number, size, if size > 16 { size * 4 } else { 0 }))
                .collect(),
            detector,
            threads: vec![Thread::new(0, actor, Clock::new())],
            started: 1,
            clocks: HashMap::new(),
            is_sampling: true,
            accesses: Vec::new(),
            reported: BTreeSet::new(),
        }
    }

    fn run(seed: u64, rate: f64) -> Self {
        let mut execution = Self::new(seed);
        // Few accesses among much synchronization leave most of them ordered.
        let accesses = execution.random.u32(3..60);
        for operation in 0..400 {
            let thread = execution.random.usize(..execution.threads.len());
            if execution.random.u32(..20) == 0 || operation == 0 {
                let samples = execution.random.f64() < rate;
                execution.set_sampling(samples);
            }
            match execution.random.u32(..100 + accesses) {
                _ if execution.threads[thread].is_waiting => execution.wake(thread),
                ..4 => execution.start(thread),
                4..6 => execution.end(thread),
                6..10 => execution.forget(),
                10..12 => execution.sweep(operation % 2 == 0),
                12..15 => execution.threads[thread].is_waiting = execution.running().count() > 1,
                15..30 if seed.is_multiple_of(3) => execution.remount(thread),
                15..100 => execution.synchronize(thread),
                _ => execution.access(thread, operation),
            }
        }
        execution
    }

    fn sweep(&self, is_full: bool) {
        // SAFETY: there is one real thread.
        unsafe { self.detector.sweep(is_full, |at| Some((at, Generation::Young))) };
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.threads.len()).filter(|&thread| !self.threads[thread].is_waiting)
    }

    fn set_sampling(&mut self, samples: bool) {
        if std::mem::replace(&mut self.is_sampling, samples) != samples {
            self.detector.rest(!samples, self.threads.iter_mut().map(|thread| &mut thread.actor));
            self.threads.iter_mut().for_each(|thread| (thread.repeats, thread.released) = Default::default());
        }
    }

    fn wake(&mut self, thread: usize) {
        let running = Vec::from_iter(self.running());
        let waker = self.random.choice(running).unwrap();
        self.threads[thread].is_waiting = false;
        self.pass(waker, 1, Part::MONITOR, 4);
        self.pass(thread, 1, Part::MONITOR, 0);
    }

    fn start(&mut self, starter: usize) {
        if self.threads.len() < 6 {
            let mut actor = start(&self.detector, &mut self.threads[starter].actor);
            self.detector.set_contender(&mut actor, true);
            self.threads[starter].repeats.clear();
            let (id, clock) = (self.started, self.threads[starter].clock.clone());
            self.threads.push(Thread::new(id, actor, clock));
            self.started += 1;
        }
    }

    /// As a virtual thread would, which another may have replaced on its carrier meanwhile.
    fn remount(&mut self, thread: usize) {
        let other = self.random.usize(..self.threads.len());
        let moved = Vec::from_iter(BTreeSet::from([thread, other]));
        let absent =
            Vec::from_iter(moved.iter().map(|&index| self.detector.leave(&mut self.threads[index].actor, None)));
        for (index, absent) in moved.into_iter().zip(absent) {
            let thread = &mut self.threads[index];
            (thread.actor, thread.repeats, thread.released) =
                (self.detector.arrive(absent), HashSet::new(), HashSet::new());
        }
    }

    fn end(&mut self, thread: usize) {
        if self.running().count() > 1 {
            self.detector.retire(&mut self.threads.swap_remove(thread).actor);
        }
    }

    fn forget(&mut self) {
        self.threads.iter_mut().for_each(|thread| thread.repeats.clear());
        let mut actors = Vec::from_iter(self.threads.iter_mut().map(|thread| (&mut thread.actor, !thread.is_waiting)));
        // SAFETY: there is one real thread.
        let kept =
            unsafe { self.detector.forget_ordered(&mut actors, &[], |at| &self.objects[PlainObject::number_at(at)]) };
        if self.detector.can_forget_everything(&actors, &[]) {
            assert!(kept == 0 && self.objects.iter().all(|object| object.watch_bits() == 0));
        }
    }

    fn synchronize(&mut self, thread: usize) {
        let number = self.random.usize(1..SIZES.len());
        let part = self.random.choice([Part::MONITOR, Part::at(0), Part::at(4)]).unwrap();
        let choice = self.random.u32(..12);
        self.pass(thread, number, part, choice);
    }

    fn pass(&mut self, thread: usize, number: usize, part: Part, choice: u32) {
        let (Thread { actor, clock, fenced, pending, repeats, released, .. }, object) =
            (&mut self.threads[thread], &&self.objects[number]);
        let (shared, version) = (self.clocks.entry((number, part)).or_default(), actor.version());
        let is_heard = actor.interests().acquires & object.watch_bits() != 0;
        match choice {
            ..4 => (_ = is_heard.then(|| self.detector.acquire(actor, object, part)), merge(clock, shared)),
            4..8 => {
                let is_new = actor.has_news() && released.insert((number, part));
                (_ = is_new.then(|| self.detector.release(actor, object, part)), merge(shared, clock))
            }
            8 => (actor.release_fence(), fenced.clone_from(clock)),
            9 => (actor.acquire_fence(), merge(clock, pending)),
            10 => {
                let found = self.detector.clock_of(object, part).filter(|_| is_heard);
                (_ = found.map(|found| actor.read_opaque(found)), merge(pending, shared))
            }
            _ => (self.detector.write_opaque(actor, object, part), merge(shared, fenced)),
        };
        if !actor.is_resting() && matches!(choice, 4..9) {
            repeats.clear();
        }
        if !actor.is_resting() || version != actor.version() {
            released.clear();
        }
    }

    fn access(&mut self, thread: usize, operation: u64) {
        let number = self.random.usize(..SIZES.len());
        let first = if SIZES[number] > 16 { self.random.usize(29..35) } else { self.random.usize(..SIZES[number]) };
        let variables =
            first..if self.random.u32(..8) == 0 { self.random.usize(first + 1..=SIZES[number]) } else { first + 1 };
        let (Thread { id, actor, clock, repeats, .. }, object) = (&mut self.threads[thread], &&self.objects[number]);
        let (is_write, is_sampled) = (self.random.u32(..3) == 0, self.is_sampling);
        let kind = Kind::new(is_write, self.random.u32(..6) == 0);
        *clock.entry(*id).or_default() += 1;

        let mut listener = Listener { operation, thread: *id, races: Vec::new() };
        let interest = if is_write { actor.interests().writes } else { actor.interests().reads };
        let passes_filter = is_sampled || interest & object.watch_bits() != 0;
        let mut is_new = || !repeats.contains(&(number, first, true)) && repeats.insert((number, first, is_write));
        if passes_filter && (variables.len() > 1 || kind.is_atomic() || is_new()) {
            self.detector.access(actor, object, variables.clone(), Operation { kind, is_sampled }, &mut listener);
            if self.detector.is_alone(actor) {
                repeats.clear();
            }
        }
        for index in variables {
            let access = Access { thread: *id, clock: clock.clone(), variable: (number, index), kind, is_sampled };
            for (_, earlier) in listener.races.iter().filter(|race| race.0 == index) {
                let is_named = |(at, other): &&(u64, Access)| *at == earlier.stack && other.variable == access.variable;
                let (_, named) = self.accesses.iter().find(is_named).expect("the earlier access happened");
                assert!(named.races_with(&access), "a false race");
                assert_eq!(named.kind.is_write(), earlier.is_write);
                assert_eq!(self.detector.thread_of(earlier.epoch).name, named.thread.to_string());
                self.reported.insert(self.accesses.len());
            }
            self.accesses.push((operation, access));
        }
    }

    fn access_at(&self, index: usize) -> &Access {
        &self.accesses[index].1
    }

    /// All races, as the positions of their two accesses.
    fn races(&self) -> impl Iterator<Item = (usize, usize)> {
        let pairs = (0..self.accesses.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        pairs.filter(|&(earlier, later)| self.access_at(earlier).races_with(self.access_at(later)))
    }

    /// Whether the earlier access was sampled, and nothing has taken its place since.
    fn is_guaranteed(&self, earlier: usize, later: usize) -> bool {
        let first = self.access_at(earlier);
        let replaces = |other: &Access| other.kind == Kind::Write || other.kind == first.kind && first.is_before(other);
        let mut between = (earlier + 1..later).map(|index| self.access_at(index));
        first.is_sampled && !between.any(|other| other.variable == first.variable && replaces(other))
    }
}

#[test]
fn at_the_full_rate_the_same_variables_race() {
    let (mut racy, mut clean) = (0, 0);
    for seed in 0..1500 {
        let execution = Execution::run(seed, 1.0);
        let variable = |index| execution.access_at(index).variable;
        let expected = BTreeSet::from_iter(execution.races().map(|(_, later)| variable(later)));
        assert_eq!(BTreeSet::from_iter(execution.reported.iter().copied().map(variable)), expected, "seed {seed}");
        racy += expected.len();
        clean += BTreeSet::from_iter((0..execution.accesses.len()).map(variable)).len() - expected.len();
    }
    assert!(racy > 5000 && clean > 5000, "{racy} variables raced and {clean} did not");
}

/// A thread's repeated access is not checked again, so a variable's first report may stand for its later races.
#[test]
fn at_lower_rates_the_guarantee_holds() {
    let mut guaranteed = 0;
    for (seed, rate) in (0..3000).zip([0.1, 0.3, 0.7].into_iter().cycle()) {
        let execution = Execution::run(seed, rate);
        for (earlier, later) in execution.races().filter(|&(earlier, later)| execution.is_guaranteed(earlier, later)) {
            let variable = execution.access_at(later).variable;
            let is_found =
                execution.reported.range(..=later).any(|&index| execution.access_at(index).variable == variable);
            assert!(is_found, "seed {seed}: missed the race of accesses {earlier} and {later}");
            guaranteed += 1;
        }
    }
    assert!(guaranteed > 5000, "only {guaranteed} races were covered");
}

fn touch(detector: &Detector, actor: &mut Actor, object: &PlainObject, variable: usize, operation: Operation) -> usize {
    let mut listener = Listener { operation: 0, thread: 0, races: Vec::new() };
    detector.access(actor, &object, variable..variable + 1, operation, &mut listener);
    listener.races.len()
}

const SAMPLED_WRITE: Operation = Operation { kind: Kind::Write, is_sampled: true };

#[test]
fn short_lived_threads_and_objects_take_no_more_room() {
    let (detector, lock) = (Detector::new().unwrap(), PlainObject::new(0, 0, 0));
    let (mut main, mut footprints) = (detector.new_actor(), BTreeSet::new());
    for round in 1..=10_000 {
        let (mut child, object) = (start(&detector, &mut main), PlainObject::new(round, 100, 0));
        assert_eq!(touch(&detector, &mut child, &object, round % 100, SAMPLED_WRITE), 0);
        detector.release(&mut child, &&lock, Part::MONITOR);
        detector.retire(&mut child);
        detector.acquire(&mut main, &&lock, Part::MONITOR);
        // SAFETY: there is one real thread.
        unsafe { detector.sweep(false, |address| (address == 0).then_some((0, Generation::Young))) };
        footprints.extend((round > 2000).then(|| detector.footprint()));
    }
    assert_eq!((detector.slot_count(), footprints.len()), (2, 1));
    assert!(detector.label_count() < 5000);
}

#[test]
fn a_slot_does_not_pass_on_what_its_last_actor_had_heard() {
    let (detector, object) = (Detector::new().unwrap(), PlainObject::new(0, 1, 0));
    let mut main = detector.new_actor();
    let mut writer = start(&detector, &mut main);
    touch(&detector, &mut writer, &object, 0, SAMPLED_WRITE);
    detector.release(&mut writer, &&object, Part::MONITOR);
    detector.retire(&mut writer);
    for _ in 0..3000 {
        let mut follower = start(&detector, &mut main);
        detector.acquire(&mut follower, &&object, Part::MONITOR);
        detector.retire(&mut follower);
    }
    assert_eq!(touch(&detector, &mut start(&detector, &mut main), &object, 0, SAMPLED_WRITE), 1);
    assert_eq!(detector.slot_count(), 256);
}

#[test]
fn threads_that_nobody_joins_lengthen_no_clock_without_limit() {
    let (detector, object) = (Detector::new().unwrap(), PlainObject::new(0, 1, 0));
    let mut main = detector.new_actor();
    for _ in 0..3000 {
        let mut child = start(&detector, &mut main);
        detector.acquire(&mut child, &&object, Part::MONITOR);
        assert_eq!(touch(&detector, &mut child, &object, 0, SAMPLED_WRITE), 0);
        detector.release(&mut child, &&object, Part::MONITOR);
        detector.retire(&mut child);
    }
    assert_eq!(detector.slot_count(), 1025);
    assert_eq!(touch(&detector, &mut main, &object, 0, SAMPLED_WRITE), 1);
}

#[test]
fn two_among_many_absent_threads_race_whatever_the_others_pass_on() {
    const THREADS: usize = 70_000;
    let detector = Detector::new().unwrap();
    let [racy, lock] = [0, 1].map(|number| PlainObject::new(number, 1, 0));
    let mut main = detector.new_actor();
    let mut absent = Vec::from_iter((0..THREADS).map(|_| Absent::started_by(Some(&mut main), None)));
    for round in 0..2 {
        let run = |(index, absent)| {
            let mut actor = detector.arrive(absent);
            if index != 5 {
                detector.acquire(&mut actor, &&lock, Part::MONITOR);
                assert_eq!(touch(&detector, &mut actor, &lock, 0, SAMPLED_WRITE), 0);
                detector.release(&mut actor, &&lock, Part::MONITOR);
            }
            if [(0, 5), (1, THREADS - 1)].contains(&(round, index)) {
                assert_eq!(touch(&detector, &mut actor, &racy, 0, SAMPLED_WRITE), round);
            }
            detector.leave(&mut actor, None)
        };
        absent = absent.into_iter().enumerate().map(run).collect();
    }
    assert_eq!(detector.slot_count(), 2);
}

#[test]
fn no_record_is_forgotten_that_an_absent_thread_has_not_heard_of() {
    let (detector, object) = (Detector::new().unwrap(), PlainObject::new(0, 1, 0));
    let mut main = detector.new_actor();
    let absent = Absent::started_by(Some(&mut main), None);
    touch(&detector, &mut main, &object, 0, SAMPLED_WRITE);
    // SAFETY: there is one real thread.
    unsafe { detector.forget_ordered(&mut [(&mut main, true)], &[&absent], |_| &object) };
    assert_eq!(touch(&detector, &mut detector.arrive(absent), &object, 0, SAMPLED_WRITE), 1);
}

#[test]
fn an_object_is_no_longer_watched_once_all_threads_know_of_its_write() {
    let (detector, object) = (Detector::new().unwrap(), PlainObject::new(0, 50, 0));
    let [mut writer, mut reader] = [(); 2].map(|()| detector.new_actor());
    [&mut writer, &mut reader].into_iter().for_each(|actor| detector.set_contender(actor, true));
    touch(&detector, &mut writer, &object, 33, SAMPLED_WRITE);
    detector.release(&mut writer, &&object, Part::MONITOR);
    for has_heard in [false, true] {
        // SAFETY: there is one real thread.
        unsafe { detector.forget_ordered(&mut [(&mut writer, true), (&mut reader, true)], &[], |_| &object) };
        assert_eq!([(&object).watch_bits() != 0, writer.has_news(), detector.remembers()], [!has_heard; 3]);
        detector.acquire(&mut reader, &&object, Part::MONITOR);
    }
}

/// Variables 0 to 31 are only read, and each of the others is written under its own lock.
#[test]
fn real_threads_that_share_pages_and_clocks_find_no_race() {
    let (detector, object) = (Detector::new().unwrap(), PlainObject::new(0, 48, 192));
    let locks = [const { Mutex::new(()) }; 48];
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (detector, object, locks) = (&detector, &object, &locks);
            scope.spawn(move || {
                let (mut actor, mut random) = (detector.new_actor(), Rng::with_seed(seed));
                for _ in 0..100_000 {
                    let variable = random.usize(..48);
                    let operation = Operation {
                        kind: Kind::new(variable >= 32 && random.bool(), random.u8(..4) == 0),
                        is_sampled: random.u8(..3) == 0,
                    };
                    let _held = (variable >= 32).then(|| locks[variable].lock());
                    detector.acquire(&mut actor, &object, Part::at(4 * variable));
                    assert_eq!(touch(detector, &mut actor, object, variable, operation), 0);
                    detector.release(&mut actor, &object, Part::at(4 * variable));
                }
            });
        }
    });
}

#[test]
fn outside_sampling_only_those_look_who_have_not_heard() {
    let (detector, object) = (Detector::new().unwrap(), &PlainObject::new(0, 2, 0));
    let [mut writer, mut reader, mut stranger] = [(); 3].map(|()| detector.new_actor());
    [&mut writer, &mut reader, &mut stranger].into_iter().for_each(|actor| detector.set_contender(actor, true));
    let looks = |actor: &Actor| actor.interests().reads & object.watch_bits() != 0;
    touch(&detector, &mut writer, object, 0, SAMPLED_WRITE);
    detector.release(&mut writer, &object, Part::MONITOR);
    touch(&detector, &mut stranger, &PlainObject::new(1, 1, 0), 0, SAMPLED_WRITE);
    detector.rest(true, [&mut writer, &mut reader, &mut stranger].into_iter());
    assert_eq!([&writer, &reader, &stranger].map(looks), [false, true, true]);

    let read = Operation { kind: Kind::Read, is_sampled: false };
    detector.acquire(&mut reader, &object, Part::MONITOR);
    assert_eq!([&mut reader, &mut stranger].map(|actor| touch(&detector, actor, object, 0, read)), [0, 1]);
    assert_eq!([&writer, &reader, &stranger].map(looks), [false, false, true]);
    detector.acquire(&mut stranger, &object, Part::MONITOR);
    assert_eq!([&writer, &reader, &stranger].map(Actor::is_free), [false, false, true]);
}
