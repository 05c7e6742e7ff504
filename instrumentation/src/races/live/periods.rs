//! The periods of a live run: which of them sample, and what the detector does between those.

use std::sync::Once;

use derny_vm::base::options::flags;
use derny_vm::probes::sampling;
use derny_vm::threads::Thread;
use derny_vm::threads::safepoint::{World, stop_the_world};
use parking_lot::Mutex;

use super::heap_object::{HeapObject, VariableCounts};
use super::local::Local;
use super::local_sampling;
use super::schedule::Schedule;
use super::tool::RaceDetector;
use crate::races::policy::{Decides, Period, PeriodPolicy, Policy};
use crate::races::settings::{PolicyChoice, Settings};

pub struct Periods {
    state: Mutex<State>,
}

struct State {
    policy: Option<Box<dyn PeriodPolicy>>,
    begun: u64,
    current: Period,
    forgetting: Schedule,
}

impl Periods {
    pub fn new(settings: &Settings) -> Self {
        let policy = match settings.policy {
            PolicyChoice::BuiltIn(Policy { decides: Decides::Periods(new), .. }) => Some(new(settings.request)),
            _ => None,
        };
        let current = Period { is_sampled: false, length: settings.request.longest_period };
        let state = State { policy, begun: 0, current, forgetting: Schedule::default() };
        Self { state: state.into() }
    }

    pub fn length(&self) -> u64 {
        self.state.lock().current.length
    }
}

impl RaceDetector {
    /// Says whether it samples.
    pub(super) fn begin_period(&self, t: &mut Thread) -> bool {
        // Calls do not overlap, so nobody waits for this lock.
        let State { policy, begun, current, forgetting } = &mut *self.periods.state.lock();
        let (number, work) = (std::mem::replace(begun, *begun + 1), sampling::statistics().work);
        if number == 0 {
            stop_the_world(t, |world| self.greet_threads(world));
        }
        self.java_policy.get().inspect(|policy| policy.tell_of_races(t, &self.reports.reporter));
        match (policy, self.java_policy.get()) {
            (Some(policy), _) => *current = policy.next_period(work),
            (None, Some(policy)) => current.is_sampled = policy.samples_period(t, number),
            (None, None) => {}
        }
        if current.is_sampled {
            forgetting.note_sampling(work + current.length, current.length);
        } else if self.edges.detector.remembers() && flags().forget_ordered_accesses {
            forgetting.run(work, |all_or_none| stop_the_world(t, |world| self.forget_ordered(world, all_or_none)));
            self.pressure.note_size(self.edges.detector.size());
        }
        current.is_sampled
    }

    /// Threads that were there before the program may race with it, and so have to count from its start.
    fn greet_threads(&self, world: &mut World) {
        let in_java = world.threads().filter(|thread| thread.object().is_some() && !thread.is_scheduler());
        // SAFETY: the world is stopped, and no probe stops.
        in_java.for_each(|thread| _ = unsafe { self.local(thread) });
        self.change_mode(world, false);
    }

    pub(super) fn change_mode(&self, world: &mut World, samples: bool) {
        let is_resting = !samples && !local_sampling::is_enabled();
        self.with_all_locals(world, |locals| {
            self.edges.detector.rest(is_resting, locals.map(|(_, local)| &mut local.actor))
        });
    }

    /// Gives a measure of the time that was spent in vain.
    fn forget_ordered(&self, world: &mut World, all_or_none: bool) -> usize {
        let detector = &self.edges.detector;
        self.with_all_locals(world, |locals| {
            // A thread that has ended may still be about to wake those that have joined it.
            let counts = |thread: Option<&Thread>, local: &Local| {
                let may_run = self.contenders.include(&local.actor, local.duty);
                may_run && !thread.is_some_and(Thread::waits_for_another) || local.is_ending
            };
            let mut actors = Vec::from_iter(
                locals
                    .map(|(thread, local)| (counts(thread, local), &mut local.actor))
                    .map(|(counts, actor)| (actor, counts)),
            );
            let unmounted = self.unmounted.lock();
            let absent = Vec::from_iter(unmounted.all());
            if all_or_none && !detector.can_forget_everything(&actors, &absent) {
                return (actors.len() + absent.len()) * detector.slot_count();
            }
            let variable_counts = &VariableCounts::default();
            // SAFETY: the world is stopped, and `sweep` has kept the addresses up to date.
            let kept =
                unsafe { detector.forget_ordered(&mut actors, &absent, |at| HeapObject::at(at, variable_counts)) };
            kept + absent.len()
        })
    }

    /// The last resort against clocks that would fill the memory.
    pub(super) fn forget_everything(&self, world: &mut World) {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            eprintln!(
                "derny: too many threads synchronize with each other; races between distant accesses will be missed"
            )
        });
        let variable_counts = &VariableCounts::default();
        self.with_all_locals(world, |locals| {
            let (actors, mut unmounted) =
                (Vec::from_iter(locals.map(|(_, local)| &mut local.actor)), self.unmounted.lock());
            // SAFETY: as in `forget_ordered`.
            unsafe {
                let object_at = |address| HeapObject::at(address, variable_counts);
                self.edges.detector.forget_everything(
                    actors.into_iter().map(|it| &mut *it),
                    unmounted.all_mut(),
                    object_at,
                );
            }
        });
        self.pressure.note_size(self.edges.detector.size());
    }
}
