//! The state of one run: its threads, its clock, and the choices so far. Nothing here waits.
//!
//! Left to itself, the scheduler lets a thread go on for as long as it can, and then takes the one that has rested
//! longest. A schedule lists only the choices that differ from that.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use derny_vm::model::classes::MethodRef;
use derny_vm::probes::virtual_threads::name_of;
use derny_vm::probes::{Here, Stack};
use derny_vm::threads::schedule::{Question, Wait};
use derny_vm::threads::{Thread, WaitReason};
use hashbrown::HashMap;

use super::context::{Context, Place, context_of, place_of};
use super::file::{self, Failure, Turn};
use super::guide::{Cues, Guide};
use super::strategy::Choice;

/// Less than on any real machine, so that no timeout comes sooner than it could there.
const STEP_TIME: Duration = Duration::from_nanos(10);
/// A leap goes so far past its deadline. Threads that have begun equal sleeps together then wake together.
const OVERSLEEPING: Duration = Duration::from_micros(500);
/// While threads keep running, the clock leaps to the next deadline after so many steps: they may be spinning for it.
const PATIENCE_WITH_SLEEPS: u64 = 10_000;
/// The same where a timeout might pass, which is to befall no thread whose partner is merely busy.
const PATIENCE_WITH_TIMEOUTS: u64 = 2_000_000;
/// No thread that can run rests for much more than so many steps, early in a run.
const LONGEST_REST: u64 = 2000;
/// A thread whose steps have been reads so often in a row is taken to spin.
const SPINS: u64 = 32;
/// The last two grow by one for every so many steps, as long runs cannot afford so many switches.
const STEPS_PER_LENIENCY: u64 = 256;
const MOST_PLACES: usize = 1 << 16;
const LONGEST_STORY: usize = 100;

pub enum State {
    Runnable,
    Blocked(Wait),
    /// It is in a system call.
    Outside,
    Ended,
}

/// What the scheduler keeps for a platform thread.
pub struct Seat {
    pub ancestry: String,
    /// As Java code knew it when it last ran.
    pub name: String,
    pub state: State,
    /// What it sleeps on between its turns.
    pub bell: &'static AtomicU32,
    pub address: usize,
    pub system_id: i32,
    /// It is one of the JDK's, which work only after a collection.
    pub is_housekeeper: bool,
    pub steps: u64,
    pub hashes: u64,
    children: u32,
    /// The run's count of steps when it last made one.
    last_step: u64,
    cues: Cues,
    reads_in_a_row: u64,
}

/// Why a thread makes a choice.
#[derive(Clone, Copy)]
pub enum Occasion {
    /// It could go on, to use `target` at a place that it has come to so many times.
    Step {
        target: usize,
        visits: u32,
    },
    Yield,
    /// It cannot go on.
    Stop,
}

/// Why the run does not fit its schedule.
pub struct Departure(pub String);

pub struct Run {
    pub seed: u32,
    pub guide: Guide,
    pub seats: Vec<Seat>,
    /// The seats that have not ended.
    pub live: Vec<usize>,
    pub holder: Option<usize>,
    pub now: Duration,
    pub steps: u64,
    pub failure: Option<Failure>,
    pub turns: Vec<Turn>,
    /// The latest switches in words, if anybody is to read them.
    pub story: Option<VecDeque<String>>,
    pub depends_on_outside: bool,
    pub has_departed: bool,
    next_rotation: u64,
    last_leap: u64,
    candidates: Vec<usize>,
    /// By the thread: each place's context, and how often the thread has come there.
    places: HashMap<(usize, Stack), (Context, u32)>,
    contexts: HashMap<MethodRef, Context>,
}

impl Seat {
    /// A housekeeper's timeouts only make it look for work.
    pub fn deadline(&self) -> Option<(Duration, WaitReason)> {
        let State::Blocked(wait) = self.state else { return None };
        wait.deadline.filter(|_| !self.is_housekeeper).map(|deadline| (deadline, wait.reason))
    }

    pub fn can_run(&self, now: Duration) -> bool {
        match self.state {
            State::Runnable => true,
            State::Blocked(wait) => wait.is_woken() || self.deadline().is_some_and(|deadline| deadline.0 <= now),
            State::Outside | State::Ended => false,
        }
    }
}

pub fn thread_name(t: &Thread) -> String {
    t.object().map(name_of).unwrap_or_default()
}

impl Run {
    pub fn new(seed: u32, guide: Guide, tells_story: bool) -> Self {
        Self {
            seed,
            guide,
            seats: Vec::new(),
            live: Vec::new(),
            holder: Some(0),
            // `new Random()` takes its seed from the clock.
            now: Duration::from_nanos(u64::from(seed % 1_000_000)),
            steps: 0,
            failure: None,
            turns: Vec::new(),
            story: tells_story.then(VecDeque::new),
            depends_on_outside: false,
            has_departed: false,
            next_rotation: LONGEST_REST,
            last_leap: 0,
            candidates: Vec::new(),
            places: HashMap::new(),
            contexts: HashMap::new(),
        }
    }

    /// Whether a user is watching it.
    pub fn is_replay(&self) -> bool {
        matches!(&self.guide, Guide::Follow(script) if script.is_strict)
    }

    /// Gives the calling thread its seat. Only the main thread has no `starter`.
    pub fn admit(&mut self, t: &Thread, starter: Option<usize>) -> usize {
        let ancestry = starter.map_or("1".into(), |starter| {
            let starter = &mut self.seats[starter];
            starter.children += 1;
            format!("{}.{}", starter.ancestry, starter.children)
        });
        self.live.push(self.seats.len());
        self.seats.push(Seat {
            cues: self.guide.cues_of(&ancestry),
            ancestry,
            name: thread_name(t),
            state: State::Runnable,
            bell: Box::leak(Box::default()),
            address: t.address(),
            // SAFETY: the call has no preconditions.
            system_id: unsafe { libc::gettid() },
            is_housekeeper: false,
            steps: 0,
            hashes: 0,
            children: 0,
            last_step: self.steps,
            reads_in_a_row: 0,
        });
        self.seats.len() - 1
    }

    fn place(&mut self, seat: usize, stack: Stack) -> &mut (Context, u32) {
        if self.places.len() == MOST_PLACES {
            self.places.clear();
        }
        self.places.entry((seat, stack)).or_insert_with(|| {
            let inner = stack.frames().map(|frame| frame.method).take_while(|method| method.class().is_in_jdk());
            let contexts = inner.map(|method| *self.contexts.entry(method).or_insert_with(|| context_of(method)));
            (contexts.max().unwrap_or(Context::Program), 0)
        })
    }

    pub fn context(&mut self, t: &Thread, seat: usize) -> Context {
        self.place(seat, Here::in_runtime(t).stack()).0
    }

    /// What it means that the thread is about to use `target`. `None` if that is no point of choice.
    pub fn occasion(&mut self, t: &Thread, seat: usize, target: usize, only_reads: bool) -> Option<Occasion> {
        let (Context::Program, visits) = self.place(seat, Here::in_runtime(t).stack()) else { return None };
        *visits = visits.saturating_add(1);
        let (visits, reads) = (*visits, &mut self.seats[seat].reads_in_a_row);
        *reads = if only_reads { *reads + 1 } else { 0 };
        if *reads < SPINS + self.steps / STEPS_PER_LENIENCY {
            return Some(Occasion::Step { target, visits });
        }
        *reads = 0;
        Some(Occasion::Yield)
    }

    pub fn count_step(&mut self, seat: usize) {
        self.steps += 1;
        self.now += STEP_TIME;
        self.seats[seat].steps += 1;
        self.seats[seat].last_step = self.steps;
    }

    pub fn next_deadline(&self) -> Option<(Duration, WaitReason)> {
        let deadlines = self.live.iter().filter_map(|&seat| self.seats[seat].deadline());
        deadlines.filter(|deadline| deadline.0 > self.now).min_by_key(|deadline| deadline.0)
    }

    pub fn leap_to(&mut self, deadline: Duration) {
        (self.now, self.last_leap) = (self.now.max(deadline.saturating_add(OVERSLEEPING)), self.steps);
    }

    fn leap_if_impatient(&mut self) {
        let mut reasons = self.live.iter().filter_map(|&seat| Some(self.seats[seat].deadline()?.1));
        let are_sleeps = reasons.all(|reason| reason == WaitReason::Sleep);
        let patience = if are_sleeps { PATIENCE_WITH_SLEEPS } else { PATIENCE_WITH_TIMEOUTS };
        match self.next_deadline() {
            None => self.last_leap = self.steps,
            Some((deadline, _)) if self.steps - self.last_leap >= patience => self.leap_to(deadline),
            Some(_) => {}
        }
    }

    /// Leaves the threads that can run in `candidates`, and gives the one that has rested longest.
    fn list_candidates(&mut self, without: Option<usize>) -> Option<usize> {
        let can_run = |&seat: &usize| Some(seat) != without && self.seats[seat].can_run(self.now);
        self.candidates.clear();
        self.candidates.extend(self.live.iter().copied().filter(can_run));
        self.candidates.iter().copied().min_by_key(|&seat| self.seats[seat].last_step)
    }

    /// A thread that has rested for too long, if it is time to look for one. It is then the only candidate.
    fn starved(&mut self, seat: usize) -> Option<usize> {
        (self.steps >= self.next_rotation).then_some(())?;
        let longest = LONGEST_REST + self.steps / STEPS_PER_LENIENCY;
        self.next_rotation = self.steps + longest / 4;
        self.leap_if_impatient();
        let rested = self.list_candidates(Some(seat));
        let starved = rested.filter(|&rested| self.steps - self.seats[rested].last_step >= longest)?;
        self.candidates.retain(|&candidate| candidate == starved);
        Some(starved)
    }

    /// The thread that runs after this step of `seat`'s, if any can. `t` is that seat's, unless it is outside.
    pub fn choose(&mut self, t: Option<&Thread>, seat: usize, occasion: Occasion) -> Result<Option<usize>, Departure> {
        let starved = self.starved(seat);
        let usual = match (starved, occasion) {
            (Some(starved), _) => starved,
            (None, Occasion::Step { .. }) => seat,
            (None, Occasion::Yield) => self.list_candidates(Some(seat)).unwrap_or(seat),
            (None, Occasion::Stop) => match self.list_candidates(None) {
                Some(rested) => rested,
                None => return Ok(None),
            },
        };
        let next = match self.guide {
            Guide::Search(_) => self.search(seat, occasion, starved.is_some()).unwrap_or(usual),
            Guide::Follow(_) => self.follow_to_thread(t, seat)?.unwrap_or(usual),
        };
        if next != usual {
            self.record(t, seat, file::Choice::Run(self.seats[next].ancestry.clone()));
        }
        if next != seat {
            self.tell_of_switch(t, seat, occasion, next);
        }
        Ok(Some(next))
    }

    /// Unless the thread could simply go on, the candidates have been listed.
    fn search(&mut self, seat: usize, occasion: Occasion, is_rotation: bool) -> Option<usize> {
        let mut target = 0;
        if let (Occasion::Step { target: used, visits }, Guide::Search(search), false) =
            (occasion, &mut self.guide, is_rotation)
        {
            search.is_curious(visits).then_some(())?;
            self.list_candidates(Some(seat))?;
            self.candidates.push(seat);
            target = used;
        }
        let Guide::Search(search) = &mut self.guide else { return None };
        (!self.candidates.is_empty()).then_some(())?;
        search.choices += 1;
        let gives_way = is_rotation || matches!(occasion, Occasion::Yield);
        Some(search.strategy.choose(&Choice { current: seat, gives_way, target, candidates: &self.candidates }))
    }

    /// What the script has for this step, if `accept` can make use of it.
    fn follow<T>(
        &mut self,
        t: Option<&Thread>,
        seat: usize,
        accept: impl FnOnce(&Self, &file::Choice) -> Option<T>,
    ) -> Result<Option<T>, Departure> {
        let own = &mut self.seats[seat];
        let (Some(index), Guide::Follow(script)) = (own.cues.take(own.steps), &self.guide) else { return Ok(None) };
        let turn = &script.turns[index];
        let accepted = accept(self, &turn.choice);
        if !script.is_strict {
            return Ok(accepted);
        }
        let at = t.and_then(place_of).map(|place| place.at);
        let problem = match () {
            () if index != self.turns.len() => format!("turn {} has not come before it", self.turns.len() + 1),
            () if at != turn.at => format!("the schedule has it at {}", turn.at.as_deref().unwrap_or("its end")),
            () if accepted.is_none() => "the thread that is to go on cannot".into(),
            () => return Ok(accepted),
        };
        let (name, at) = (t.map(thread_name).unwrap_or_default(), at.unwrap_or("its end".into()));
        Err(Departure(format!("at turn {}, \"{name}\" is at {at}, and {problem}", index + 1)))
    }

    fn follow_to_thread(&mut self, t: Option<&Thread>, seat: usize) -> Result<Option<usize>, Departure> {
        self.follow(t, seat, |run, choice| {
            let file::Choice::Run(ancestry) = choice else { return None };
            let next = run.live.iter().copied().find(|&next| run.seats[next].ancestry == *ancestry)?;
            run.seats[next].can_run(run.now).then_some(next)
        })
    }

    pub fn answer(&mut self, t: &Thread, seat: usize, question: Question, count: usize) -> Result<usize, Departure> {
        self.count_step(seat);
        let answer = match (&mut self.guide, question) {
            (Guide::Search(search), Question::Waiter) => search.waiter(count),
            (Guide::Search(search), Question::SpuriousWakeUp) => search.wakes_spuriously().into(),
            (Guide::Follow(_), _) => {
                let fitting = |_: &Self, choice: &file::Choice| match *choice {
                    file::Choice::Answer(answer) if answer < count => Some(answer),
                    _ => None,
                };
                self.follow(Some(t), seat, fitting)?.unwrap_or(0)
            }
        };
        if answer != 0 {
            self.record(Some(t), seat, file::Choice::Answer(answer));
            self.tell(Some(t), seat, |_, place| match question {
                Question::Waiter => format!("wakes waiter {} of {count}{place}", answer + 1),
                Question::SpuriousWakeUp => format!("wakes up for no reason{place}"),
            });
        }
        Ok(answer)
    }

    fn record(&mut self, t: Option<&Thread>, seat: usize, choice: file::Choice) {
        let at = t.filter(|_| self.story.is_some()).and_then(place_of).map(|place| place.at);
        let Seat { ancestry, steps, .. } = &self.seats[seat];
        self.turns.push(Turn { thread: ancestry.clone(), step: *steps, choice, at });
    }

    fn tell_of_switch(&mut self, t: Option<&Thread>, seat: usize, occasion: Occasion, next: usize) {
        self.tell(t, seat, |run, place| {
            let event = match (occasion, &run.seats[seat].state) {
                (_, State::Ended) => "ends",
                (_, State::Outside) => "is in a system call",
                (_, State::Blocked(wait)) => waiting_in_words(wait.reason),
                (Occasion::Yield, _) => "gives way",
                _ => "is stopped",
            };
            format!("{event}{place}, and \"{}\" runs", run.seats[next].name)
        });
    }

    /// `what` is given the thread's place.
    fn tell(&mut self, t: Option<&Thread>, seat: usize, what: impl FnOnce(&Self, &str) -> String) {
        let Some(mut story) = self.story.take() else { return };
        let own = &mut self.seats[seat];
        // The main thread waits for the others under another name.
        let has_ended = matches!(own.state, State::Blocked(Wait { reason: WaitReason::LastThread, .. }));
        t.filter(|_| !has_ended).inspect(|t| own.name = thread_name(t));
        let place = t.and_then(place_of).map_or(String::new(), |Place { at, inside }| {
            format!("{} at {at}", inside.map_or(String::new(), |method| format!(" in {method}")))
        });
        story.push_back(format!("\"{}\" {}", self.seats[seat].name, what(self, &place)));
        if story.len() > LONGEST_STORY {
            story.pop_front();
            story[0] = "(earlier switches are left out)".into();
        }
        self.story = Some(story);
    }
}

pub fn waiting_in_words(reason: WaitReason) -> &'static str {
    match reason {
        WaitReason::Monitor => "waits for a monitor",
        WaitReason::Notification => "waits to be notified",
        WaitReason::Park => "is parked",
        WaitReason::Sleep => "sleeps",
        WaitReason::ClassInitialization => "waits for a class to be initialized",
        WaitReason::LastThread => "ends",
        _ => "waits for work",
    }
}
