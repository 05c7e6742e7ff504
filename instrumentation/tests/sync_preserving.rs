//! Checks the predictor of sync-preserving races against a search through all reorderings of small traces.

use derny_instrumentation::races::sync_preserving::Predictor;
use fastrand::Rng;
use hashbrown::HashSet;

use Action::{Access, ForgetLock, Lock, Pin, Receive, Send, Unlock};

const THREADS: usize = 4;
const VARIABLES: usize = 3;
const LOCKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Lock(usize),
    Unlock(usize),
    ForgetLock(usize),
    Pin,
    Send(usize),
    Receive(usize),
    Access { variable: usize, is_write: bool, is_labelled: bool },
}

/// A thread, and what it does.
type Event = (usize, Action);

/// A set of events, with a bit for each position in the trace.
type Events = u64;

fn read(variable: usize) -> Action {
    Access { variable, is_write: false, is_labelled: true }
}

fn write(variable: usize) -> Action {
    Access { variable, is_write: true, is_labelled: true }
}

/// The positions of the two accesses of each race that is reported.
fn predict(trace: &[Event]) -> Vec<(usize, usize)> {
    let mut predictor = Predictor::default();
    let mut races = Vec::new();
    for (position, &(thread, action)) in trace.iter().enumerate() {
        let thread = u32::MAX - 1_000_003 * thread as u32;
        match action {
            Lock(lock) => predictor.lock(thread, lock),
            Unlock(lock) => predictor.unlock(thread, lock),
            ForgetLock(lock) => predictor.forget_lock(lock),
            Pin => predictor.pin(thread),
            Send(channel) => predictor.send(thread, channel),
            Receive(channel) => predictor.receive(thread, channel),
            Access { variable, is_write, is_labelled } => {
                let label = is_labelled.then_some(position);
                predictor.access(thread, variable, is_write, label, |earlier| races.push((earlier, position)));
            }
        }
    }
    races
}

fn conflict(first: Event, second: Event) -> bool {
    match (first.1, second.1) {
        (
            Access { variable, is_write, is_labelled: true },
            Access { variable: other, is_write: other_is_write, is_labelled: true },
        ) => first.0 != second.0 && variable == other && (is_write || other_is_write),
        _ => false,
    }
}

fn events(trace: &[Event], is_wanted: impl Fn(Event) -> bool) -> Events {
    trace.iter().enumerate().filter(|(_, event)| is_wanted(**event)).map(|(position, _)| 1 << position).sum()
}

/// An outermost critical section.
struct Section {
    thread: usize,
    lock: usize,
    acquire: usize,
    release: Option<usize>,
    is_pinned: bool,
}

fn sections(trace: &[Event]) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    let mut depths = [0; LOCKS];
    for (position, &(thread, action)) in trace.iter().enumerate() {
        let mut open = sections.iter_mut().filter(|section| section.thread == thread && section.release.is_none());
        match action {
            Lock(lock) => {
                depths[lock] += 1;
                if depths[lock] == 1 {
                    sections.push(Section { thread, lock, acquire: position, release: None, is_pinned: false });
                }
            }
            Unlock(lock) => {
                depths[lock] -= 1;
                if depths[lock] == 0 {
                    open.find(|section| section.lock == lock).unwrap().release = Some(position);
                }
            }
            Pin => open.for_each(|section| section.is_pinned = true),
            _ => {}
        }
    }
    sections
}

/// The accesses that some reordering leaves ready to run together with the trace's last event.
fn search(trace: &[Event]) -> Events {
    let (last, sections) = (trace.len() - 1, sections(trace));
    let rivals = events(trace, |event| conflict(event, trace[last]));
    let threads: [Events; THREADS] = std::array::from_fn(|thread| events(trace, |event| event.0 == thread));
    let mut writers = [None; VARIABLES];
    let mut writers_before = Vec::new();
    for (position, event) in trace.iter().enumerate() {
        writers_before.push(writers);
        if let Access { variable, is_write: true, .. } = event.1 {
            writers[variable] = Some(position as u8);
        }
    }

    let mut racing = 0;
    let mut pending = vec![(0 as Events, [None; VARIABLES])];
    let mut seen = HashSet::new();
    while racing != rivals
        && let Some((done, writers)) = pending.pop()
    {
        let ready = threads.map(|all| (all & !done).trailing_zeros() as usize).into_iter().filter(|&next| next <= last);
        if ready.clone().any(|next| next == last) {
            racing |= rivals & ready.clone().map(|next| 1 << next).sum::<Events>();
        }
        for next in ready.filter(|&next| next != last) {
            let mut writers = writers;
            let may_run = match trace[next].1 {
                Lock(_) => may_lock(&sections, next, done),
                Receive(channel) => events(&trace[..next], |event| event.1 == Send(channel)) & !done == 0,
                Access { variable, is_write: false, .. } => writers[variable] == writers_before[next][variable],
                Access { variable, .. } => {
                    writers[variable] = Some(next as u8);
                    true
                }
                _ => true,
            };
            if may_run && seen.insert((done | 1 << next, writers)) {
                pending.push((done | 1 << next, writers));
            }
        }
    }
    racing
}

fn may_lock(sections: &[Section], position: usize, done: Events) -> bool {
    let Some(ours) = sections.iter().find(|section| section.acquire == position) else { return true };
    let is_done = |position: usize| done >> position & 1 == 1;
    sections.iter().filter(|other| other.lock == ours.lock).all(|other| {
        let is_needed = other.acquire < position && (ours.is_pinned || other.is_pinned);
        match is_done(other.acquire) {
            true => other.acquire < position && other.release.is_some_and(is_done),
            false => !is_needed,
        }
    })
}

/// What happens-before each event.
fn happens_before(trace: &[Event]) -> Vec<Events> {
    let mut before = Vec::new();
    for (position, &(thread, action)) in trace.iter().enumerate() {
        let has_edge = |earlier: Event| match (earlier.1, action) {
            (Unlock(from), Lock(to)) | (Send(from), Receive(to)) if from == to => true,
            _ => earlier.0 == thread,
        };
        let sources = (0..position).filter(|&earlier| has_edge(trace[earlier]));
        before.push(sources.fold(0, |all, earlier| all | before[earlier] | 1 << earlier));
    }
    before
}

/// Each thread unlocks only what it holds, though not always in the reverse order.
fn random_trace(rng: &mut Rng) -> Vec<Event> {
    let (threads, variables, locks) = (rng.usize(2..=THREADS), rng.usize(1..=VARIABLES), rng.usize(1..=LOCKS));
    let (length, stickiness) = (rng.usize(8..=32), rng.u8(100..230));
    let mut held: [Vec<usize>; THREADS] = Default::default();
    let (mut trace, mut thread) = (Vec::new(), 0);
    while trace.len() < length {
        if rng.u8(..) > stickiness {
            thread = rng.usize(..threads);
        }
        let (lock, depth) = (rng.usize(..locks), held[thread].len());
        let is_free = (0..threads).all(|other| other == thread || !held[other].contains(&lock));
        let action = match rng.u8(..24) {
            0..6 if is_free && depth < 3 => {
                held[thread].push(lock);
                Lock(lock)
            }
            6..14 if depth > 0 => Unlock(held[thread].remove(rng.usize(..depth))),
            14 if depth > 0 => Pin,
            15 if rng.bool() => Send(rng.usize(..2)),
            15 => Receive(rng.usize(..2)),
            16.. if depth > 0 || rng.bool() => {
                Access { variable: rng.usize(..variables), is_write: rng.bool(), is_labelled: rng.u8(..6) > 0 }
            }
            _ => continue,
        };
        trace.push((thread, action));
    }
    trace
}

#[test]
fn agrees_with_a_search_through_all_reorderings() {
    let (mut shown, mut hidden) = (0, 0);
    for seed in 0..30_000 {
        let trace = random_trace(&mut Rng::with_seed(seed));
        let (races, before) = (predict(&trace), happens_before(&trace));
        for (later, before) in before.into_iter().enumerate() {
            let racing = search(&trace[..=later]);
            let reported = races.iter().filter(|race| race.1 == later).fold(0, |all, race| all | 1 << race.0);
            assert_eq!(reported & !racing, 0, "seed {seed}: a false race at {later} in {trace:?}");
            for thread in 0..THREADS {
                let all = events(&trace, |event| event.0 == thread);
                assert_eq!(
                    reported & all == 0,
                    racing & all == 0,
                    "seed {seed}: a missed race at {later} in {trace:?}"
                );
            }
            if reported != 0 {
                let is_hidden = events(&trace[..later], |event| conflict(event, trace[later])) & !before == 0;
                *(if is_hidden { &mut hidden } else { &mut shown }) += 1;
            }
        }
    }
    assert!(shown > 50_000 && hidden > 2_000, "happens-before shows {shown} races and hides {hidden}");
}

#[test]
fn a_lock_that_passes_no_data_hides_no_race() {
    let trace = [(0, write(0)), (0, Lock(0)), (0, Unlock(0)), (1, Lock(0)), (1, Unlock(0)), (1, write(0))];
    assert_eq!(predict(&trace), [(0, 5)]);
}

#[test]
fn a_lock_that_passes_data_orders_the_accesses() {
    let producer = [write(0), Lock(0), write(1), Unlock(0)].map(|action| (0, action));
    let consumer = [Lock(0), read(1), Unlock(0), write(0)].map(|action| (1, action));
    assert_eq!(predict(&[producer, consumer].concat()), []);
}

#[test]
fn a_pin_in_either_section_orders_the_accesses() {
    for pin in [(2, (0, Pin)), (4, (1, Pin))] {
        let mut trace = vec![(0, write(0)), (0, Lock(0)), (0, Unlock(0)), (1, Lock(0)), (1, Unlock(0)), (1, write(0))];
        trace.insert(pin.0, pin.1);
        assert_eq!(predict(&trace), []);
    }
}

#[test]
fn an_access_is_kept_if_a_hard_edge_comes_before_its_repetition() {
    let mut trace = vec![(0, write(0)), (2, Lock(0)), (2, Send(0)), (0, Receive(0)), (0, write(0)), (0, Send(1))];
    trace.extend([(2, Receive(1)), (2, Unlock(0)), (1, Lock(0)), (1, Unlock(0)), (1, write(0))]);
    assert_eq!(predict(&trace), [(0, 10)]);
}

#[test]
fn an_access_is_kept_if_its_repetition_may_yet_be_pinned() {
    let mut trace = vec![(2, Lock(1)), (2, Lock(0)), (2, Unlock(0))];
    trace.extend([Lock(0), write(0), Unlock(0), Lock(0), write(0), Pin, Send(0), Unlock(0)].map(|action| (0, action)));
    trace.extend([(2, Receive(0)), (2, Unlock(1)), (1, Lock(1)), (1, Unlock(1)), (1, write(0))]);
    assert_eq!(predict(&trace), [(4, 15)]);
}

#[test]
fn a_forgotten_lock_still_orders_its_sections() {
    let first = [Lock(0), write(0), Unlock(0)].map(|action| (0, action));
    let second = [Lock(0), Unlock(0), ForgetLock(0), write(0)].map(|action| (1, action));
    assert_eq!(predict(&[&first[..], &second].concat()), []);
}

#[test]
fn a_forgotten_variable_or_channel_starts_afresh() {
    let mut predictor = Predictor::<_, (), _, _>::default();
    let mut races = Vec::new();
    predictor.access(0, "kept", true, Some("kept"), |_| {});
    predictor.access(0, "dead", true, Some("dead"), |_| {});
    predictor.send(0, "channel");
    predictor.forget_variable("dead");
    predictor.forget_channel("channel");
    predictor.receive(1, "channel");
    for variable in ["kept", "dead"] {
        predictor.access(1, variable, true, Some("later"), |earlier| races.push(earlier));
    }
    assert_eq!(races, ["kept"]);
}

#[test]
fn a_long_chain_of_sections_is_followed_to_its_end() {
    // Thread 1 reads from the start of thread 0's hand-over-hand walk, and then takes each of its locks.
    const STEPS: usize = 50;
    let mut trace = vec![(0, Lock(0)), (0, Send(0))];
    trace.extend((0..STEPS).flat_map(|lock| [(0, Lock(lock + 1)), (0, Unlock(lock))]));
    trace.extend([(2, write(0)), (2, write(1)), (2, Send(1)), (2, write(2)), (0, Receive(1)), (0, Unlock(STEPS))]);
    trace.push((1, Receive(0)));
    trace.extend((0..=STEPS).flat_map(|lock| [(1, Lock(lock)), (1, Unlock(lock))]));
    trace.extend([(1, write(0)), (1, write(1)), (1, write(2))]);
    let races: Vec<_> = predict(&trace).into_iter().map(|race| trace[race.0]).collect();
    assert_eq!(races, [(2, write(2))]);
}

#[test]
fn an_unlock_without_a_lock_is_a_hard_edge() {
    assert_eq!(predict(&[(0, write(0)), (0, Unlock(0)), (1, Lock(0)), (1, write(0))]), []);
}

#[test]
fn a_lock_that_two_threads_seem_to_hold_is_a_hard_edge() {
    let first = [Lock(0), write(0)].map(|action| (0, action));
    let intruder = [Lock(0), write(0), Unlock(0)].map(|action| (1, action));
    let first_again = [write(0), Unlock(0)].map(|action| (0, action));
    assert_eq!(predict(&[&first[..], &intruder, &first_again].concat()), []);
}

#[test]
fn a_damaged_trace_gives_only_conflicting_pairs() {
    for seed in 0..5_000 {
        let mut rng = Rng::with_seed(seed);
        let mut trace = random_trace(&mut rng);
        trace.retain(|_| rng.u8(..5) > 0);
        trace.insert(rng.usize(..=trace.len()), (0, ForgetLock(0)));
        for (earlier, later) in predict(&trace) {
            assert!(earlier < later && conflict(trace[earlier], trace[later]), "seed {seed}");
        }
    }
}
