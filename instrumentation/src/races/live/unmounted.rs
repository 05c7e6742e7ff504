//! What the detector keeps for the threads that are not mounted. There may be a million, so each takes a few words.
//!
//! A carrier has one [`Local`], which each thread that it mounts fills with its own state.

use derny_vm::probes::virtual_threads::id_of;
use derny_vm::threads::Thread;
use derny_vm::threads::probe_state::masks;
use hashbrown::HashMap;

use super::circumstances::Doings;
use super::contenders::Duty;
use super::local::Local;
use super::local_sampling;
use super::tool::RaceDetector;
use crate::races::algorithm::Absent;
use crate::races::finals::Excuses;

/// What most threads have none of.
#[derive(Default, PartialEq)]
struct Extras {
    doings: Doings,
    quiet_roots: u32,
    is_optimistic: bool,
    sampling_modes: Vec<bool>,
}

/// By the threads' ids.
#[derive(Default)]
pub struct Unmounted {
    threads: HashMap<i64, (Absent, Option<Box<Extras>>)>,
    /// These hold addresses, which each collection updates.
    pub excuses: HashMap<i64, Excuses>,
}

impl Unmounted {
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Absent> {
        self.threads.values_mut().map(|thread| &mut thread.0)
    }

    pub fn all(&self) -> impl Iterator<Item = &Absent> {
        self.threads.values().map(|thread| &thread.0)
    }
}

impl Local {
    fn exchange_extras(&mut self, t: &Thread, new: Extras) -> Extras {
        Extras {
            doings: self.notes.circumstances.replace(new.doings),
            quiet_roots: std::mem::replace(&mut self.quiet.roots, new.quiet_roots),
            is_optimistic: std::mem::replace(&mut self.is_optimistic, new.is_optimistic),
            sampling_modes: local_sampling::exchange_modes(t, new.sampling_modes),
        }
    }
}

impl RaceDetector {
    fn expect(&self, mut absent: Absent) -> Absent {
        self.edges.detector.expect(&mut absent);
        masks::recall_excused();
        absent
    }

    pub(super) fn welcome_virtual(&self, id: i64, absent: Absent) {
        self.unmounted.lock().threads.insert(id, (self.expect(absent), None));
    }

    pub(super) fn unmount(&self, t: &Thread) {
        let Some(id) = t.object().map(id_of) else { return };
        // SAFETY: it is the current thread, which is in no probe.
        let local = unsafe { self.local(t) };
        let absent = self.edges.detector.leave(&mut local.actor, local.notes.started_at);
        let extras = Some(local.exchange_extras(t, Extras::default())).filter(|extras| *extras != Extras::default());
        local.is_vacant = true;
        let mut unmounted = self.unmounted.lock();
        unmounted.threads.insert(id, (absent, extras.map(Box::new)));
        if !local.notes.excuses.is_empty() {
            unmounted.excuses.insert(id, std::mem::take(&mut local.notes.excuses));
        }
    }

    pub(super) fn mount(&self, t: &Thread) {
        let Some(id) = t.object().map(id_of) else { return };
        let mut unmounted = self.unmounted.lock();
        let (known, excuses) = (unmounted.threads.remove(&id), unmounted.excuses.remove(&id));
        drop(unmounted);
        let (absent, extras) = known.unwrap_or_else(|| (self.expect(Absent::started_by(None, None)), None));
        let started_at = absent.started_at;
        // SAFETY: it is the current thread, which is in no probe.
        let local = unsafe { self.local_with(t, self.edges.detector.arrive(absent)) };
        (local.is_vacant, local.is_ending, local.duty, local.notes.started_at) =
            (false, false, Duty::Program, started_at);
        local.exchange_extras(t, extras.map(|extras| *extras).unwrap_or_default());
        excuses.iter().for_each(|_| self.note_excuses(t));
        local.notes.excuses = excuses.unwrap_or_default();
        local.tell(t);
    }
}
