//! The scheduler as the VM sees it. One thread holds the baton, and the others sleep until it is handed to them.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use derny_vm::base::futex;
use derny_vm::base::output::printable;
use derny_vm::heap::references;
use derny_vm::model::classes::Shape;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::object::Obj;
use derny_vm::runtime::program;
use derny_vm::threads::schedule::{self, Point, Question, Scheduler, Start, Wait};
use derny_vm::threads::{Thread, WaitReason, monitor};
use parking_lot::{Mutex, MutexGuard};

use super::context::Context;
use super::file::Failure;
use super::guide::Guide;
use super::run::{Departure, Occasion, Run, State};
use super::{deadlock, outside};
use crate::memory_model::library::host_name;
use crate::stable_hash::stable_hash;

/// The values of a seat's bell.
const ASLEEP: u32 = 0;
const RUNG: u32 = 1;
const AWAKE: u32 = 2;

/// What a look at the clock takes, so that a loop which waits for a time comes to an end.
const READING_TIME: Duration = Duration::from_micros(1);
/// How long a sleep really takes at most, while a thread is in a system call that may end meanwhile.
const LONGEST_REAL_SLEEP: Duration = Duration::from_millis(20);
const IDLE_PAUSE: Duration = Duration::from_micros(100);
/// How often the holder is looked at, in case that it is stuck in a system call.
const WATCH_PERIOD: Duration = Duration::from_millis(2);

static BATON: OnceLock<Baton> = OnceLock::new();

thread_local! {
    static SEAT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub struct Baton {
    epoch: Duration,
    /// No thread stops for a safepoint while it holds this lock.
    pub run: Mutex<Run>,
    /// The threads that the JDK starts as it boots. Most runs give them no work, and they would not survive a fork.
    housekeepers: Mutex<Vec<(Global, Start)>>,
    is_booting: AtomicBool,
    /// How many hashes have been drawn that the program has not asked for.
    hidden_hashes: AtomicU64,
}

fn depart(Departure(problem): Departure) -> ! {
    eprintln!("derny: the run has departed from its schedule: {}", printable(&problem));
    BATON.get().inspect(|baton| baton.run.lock().has_departed = true);
    program::halt(1)
}

fn sleep_until_rung(bell: &AtomicU32) {
    while bell.load(Acquire) == ASLEEP {
        futex::wait(bell, ASLEEP, None);
    }
    bell.store(AWAKE, Relaxed);
}

/// Passes the baton on. Gives the bell of `seat`, which has held it.
fn hand_over(mut run: MutexGuard<Run>, seat: usize, next: usize) -> &'static AtomicU32 {
    (run.holder, run.seats[next].state) = (Some(next), State::Runnable);
    let [own, theirs] = [seat, next].map(|seat| run.seats[seat].bell);
    own.store(ASLEEP, Relaxed);
    theirs.store(RUNG, Release);
    drop(run);
    futex::wake(theirs, 1);
    own
}

fn own_seat() -> usize {
    SEAT.get().expect("the VM asks only for threads that have a seat")
}

impl Baton {
    /// Call it before the VM is created.
    pub fn install(epoch: u32) -> &'static Self {
        let baton = BATON.get_or_init(|| Self {
            epoch: Duration::from_secs(epoch.into()),
            run: Mutex::new(Run::new(0, Guide::following(Vec::new(), false), false)),
            housekeepers: Mutex::default(),
            is_booting: true.into(),
            hidden_hashes: 0.into(),
        });
        schedule::install(baton);
        references::clear_only_on_request();
        baton
    }

    pub fn end_boot(&self) {
        self.is_booting.store(false, Relaxed);
    }

    /// The calling thread becomes the run's first.
    pub fn begin(&self, t: &Thread, mut run: Run) {
        let seat = run.admit(t, None);
        run.seats[seat].bell.store(AWAKE, Relaxed);
        *self.run.lock() = run;
        SEAT.set(Some(seat));
    }

    /// From now on the calling thread runs freely, and those that sleep never again.
    pub fn end(&self) -> MutexGuard<'_, Run> {
        SEAT.set(None);
        let mut run = self.run.lock();
        run.holder = None;
        run
    }

    /// The thread is about to use the variable `target`.
    pub fn before_access(&self, t: &mut Thread, target: usize, only_reads: bool) {
        if let Some(next) = self.step(t, |run, t, seat| run.occasion(t, seat, target, only_reads)) {
            self.switch(t, next);
        }
    }

    /// The thread has just entered a monitor, and has done nothing in it.
    pub fn at_monitor(&self, t: &mut Thread, target: usize) {
        if !monitor::has_reentered(t)
            && let Some(next) = self.step(t, |run, t, seat| run.occasion(t, seat, target, false))
        {
            monitor::before_entering(t, |t| self.switch(t, next));
        }
    }

    /// Gives the thread that is to come first, if there is an `occasion` and another one is chosen.
    fn step(
        &self,
        t: &mut Thread,
        occasion: impl FnOnce(&mut Run, &Thread, usize) -> Option<Occasion>,
    ) -> Option<usize> {
        let seat = SEAT.get()?;
        // A full heap has made the collector clear them.
        if references::has_pending() {
            self.start_housekeepers(t);
        }
        let mut run = self.run.lock();
        let occasion = occasion(&mut run, t, seat)?;
        run.count_step(seat);
        let next = run.choose(Some(t), seat, occasion);
        drop(run);
        next.unwrap_or_else(|departure| depart(departure)).filter(|&next| next != seat)
    }

    fn switch(&self, t: &mut Thread, next: usize) {
        let bell = hand_over(self.run.lock(), own_seat(), next);
        t.while_stopped(|| sleep_until_rung(bell));
    }

    /// `seat` cannot go on. Waits until some thread can, perhaps that very one, and hands the baton to it.
    /// `t` is the seat's, unless that is outside.
    fn pass_on(&self, mut t: Option<&mut Thread>, seat: usize) -> &'static AtomicU32 {
        let mut idle_since = None;
        loop {
            let mut run = self.run.lock();
            match run.choose(t.as_deref(), seat, Occasion::Stop) {
                Ok(Some(next)) => return hand_over(run, seat, next),
                Ok(None) => run.holder = None,
                Err(departure) => MutexGuard::unlocked(&mut run, || depart(departure)),
            }
            let is_any_outside = run.live.iter().any(|&seat| matches!(run.seats[seat].state, State::Outside));
            let mut has_really_passed = |left: Duration, reason| {
                let longest = if reason == WaitReason::Sleep { LONGEST_REAL_SLEEP } else { Duration::MAX };
                idle_since.get_or_insert_with(Instant::now).elapsed() >= left.min(longest)
            };
            match (run.next_deadline(), t.as_deref_mut()) {
                (Some((deadline, why)), _) if !is_any_outside || has_really_passed(deadline - run.now, why) => {
                    run.leap_to(deadline)
                }
                (None, Some(t)) if !is_any_outside => {
                    run.failure.get_or_insert(Failure::Deadlock);
                    let waits = run.is_replay().then(|| deadlock::waits_in(&run));
                    drop(run);
                    waits.inspect(|waits| deadlock::describe(t, waits));
                    program::halt(1)
                }
                (_, t) => {
                    drop(run);
                    let pause = || std::thread::sleep(IDLE_PAUSE);
                    t.map_or_else(pause, |t| t.while_stopped(pause));
                }
            }
        }
    }

    /// Takes the baton from each holder that sleeps in a system call while others could run.
    fn watch(&self) -> ! {
        let mut suspect = None;
        loop {
            std::thread::sleep(WATCH_PERIOD);
            let holding = |run: &Run| {
                let seat = run.holder.filter(|&seat| run.seats[seat].bell.load(Relaxed) == AWAKE)?;
                let has_work =
                    |other: usize| run.seats[other].can_run(run.now) || run.seats[other].deadline().is_some();
                let is_in_the_way = run.live.iter().any(|&other| other != seat && has_work(other));
                is_in_the_way.then(|| (seat, run.steps, run.seats[seat].address, run.seats[seat].system_id))
            };
            let seen = holding(&self.run.lock());
            let seen = seen.filter(|&(.., system_id)| outside::is_asleep(system_id));
            let was_seen_before = std::mem::replace(&mut suspect, seen) == seen;
            let Some((seat, _, address, system_id)) = seen.filter(|_| was_seen_before) else { continue };
            let take = || {
                let mut run = self.run.lock();
                let is_unchanged = holding(&run) == seen;
                if is_unchanged {
                    (run.holder, run.seats[seat].state, run.depends_on_outside) = (None, State::Outside, true);
                    run.seats[seat].bell.store(ASLEEP, Relaxed);
                    run.count_step(seat);
                }
                is_unchanged
            };
            if outside::detain(address, system_id, take) {
                self.pass_on(None, seat);
            }
        }
    }

    fn start_housekeepers(&self, t: &mut Thread) {
        let housekeepers = std::mem::take(&mut *self.housekeepers.lock());
        let first = self.run.lock().seats.len();
        for (thread, start) in housekeepers {
            t.scope(|t| {
                let thread = t.handle(thread.get(t));
                _ = t.silently(|t| start(t, thread)).map_err(|thrown| t.catch(thrown));
            });
        }
        self.run.lock().seats[first..].iter_mut().for_each(|seat| seat.is_housekeeper = true);
    }
}

impl Scheduler for Baton {
    fn seat(&self) -> Option<usize> {
        SEAT.get()
    }

    fn now(&self) -> Duration {
        self.run.lock().now
    }

    fn read_clock(&self, t: &mut Thread) -> Duration {
        if let Some(seat) = SEAT.get().filter(|_| !t.is_silent()) {
            let mut run = self.run.lock();
            // Initializers take their seeds from it, at moments that differ between runs.
            if run.context(t, seat) == Context::Linking {
                return Duration::ZERO;
            }
            run.now += READING_TIME;
            drop(run);
            self.before_access(t, 0, true);
        }
        self.now()
    }

    fn epoch(&self) -> Duration {
        self.epoch
    }

    fn hash_seed(&self, t: &Thread, object: Obj, is_asking: bool) -> u32 {
        let hash = |name: &str, numbers: [u64; 2]| {
            (stable_hash(numbers.into_iter().flat_map(u64::to_le_bytes).chain(name.bytes())) >> 32) as u32
        };
        // Linking hashes classes too, so it must not matter who is first.
        if object.class().shape == Shape::Mirror {
            let name = object.mirrored_class().to_string();
            return hash(host_name(name.split('/').next().unwrap_or_default()), [0; 2]);
        }
        let run = &mut *self.run.lock();
        match SEAT.get() {
            Some(_) if !is_asking => hash("queue", [run.seed.into(), run.steps]),
            Some(seat) if !t.context.probes.is_in_snippet.get() && run.context(t, seat) != Context::Linking => {
                let seat = &mut run.seats[seat];
                seat.hashes += 1;
                hash(&seat.ancestry, [run.seed.into(), seat.hashes])
            }
            _ => hash("hidden", [self.hidden_hashes.fetch_add(1, Relaxed), 0]),
        }
    }

    fn postpones(&self, t: &Thread, thread: Handle, start: Start) -> bool {
        let is_booting = self.is_booting.load(Relaxed);
        self.housekeepers.lock().extend(is_booting.then(|| (Global::new(thread.get(t)), start)));
        is_booting
    }

    fn collected_on_request(&self, t: &mut Thread) {
        self.start_housekeepers(t);
    }

    fn admit(&self, t: &Thread, starter: usize) {
        static WATCH: Once = Once::new();
        WATCH.call_once(|| {
            let watch = || BATON.get().map(Baton::watch);
            if let Err(error) = std::thread::Builder::new().name("Scheduler".into()).spawn(watch) {
                eprintln!("Derny warning: a thread in a system call will hold up all others: {error}");
            }
        });
        SEAT.set(Some(self.run.lock().admit(t, Some(starter))));
    }

    fn await_first_turn(&self, t: &mut Thread) {
        let bell = self.run.lock().seats[own_seat()].bell;
        t.while_stopped(|| sleep_until_rung(bell));
    }

    fn leave(&self, t: &mut Thread) {
        let (seat, mut run) = (own_seat(), self.run.lock());
        run.seats[seat].state = State::Ended;
        run.live.retain(|&other| other != seat);
        run.count_step(seat);
        drop(run);
        self.pass_on(Some(t), seat);
        SEAT.set(None);
    }

    fn pass(&self, t: &mut Thread, point: Point) {
        let occasion = match point {
            // The carriers of virtual threads are silent, and have to give way all the same.
            Point::Yield if !t.context.probes.is_in_snippet.get() => Occasion::Yield,
            _ if t.is_silent() => return,
            Point::Operation => return self.before_access(t, 0, false),
            _ => Occasion::Step { target: 0, visits: 1 },
        };
        if let Some(next) = self.step(t, |_, _, _| Some(occasion)) {
            self.switch(t, next);
        }
    }

    fn block(&self, t: &mut Thread, wait: Wait) {
        let (seat, mut run) = (own_seat(), self.run.lock());
        run.seats[seat].state = State::Blocked(wait);
        run.count_step(seat);
        drop(run);
        let bell = self.pass_on(Some(t), seat);
        t.while_stopped(|| sleep_until_rung(bell));
    }

    fn pick(&self, t: &Thread, question: Question, count: usize) -> usize {
        let (seat, mut run) = (own_seat(), self.run.lock());
        if count < 2 || t.is_silent() || run.context(t, seat) != Context::Program {
            return 0;
        }
        let answer = run.answer(t, seat, question, count);
        drop(run);
        answer.unwrap_or_else(|departure| depart(departure))
    }

    fn come_back(&self) {
        let mut run = self.run.lock();
        let seat = &mut run.seats[own_seat()];
        seat.state = State::Runnable;
        let bell = seat.bell;
        drop(run);
        sleep_until_rung(bell);
    }
}
