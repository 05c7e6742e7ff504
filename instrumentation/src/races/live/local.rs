//! What the detector keeps for each thread of a live run, and the check of one of its accesses.

use derny_vm::model::classes::Shape;
use derny_vm::model::object::Obj;
use derny_vm::probes::{Here, Site, Stack};
use derny_vm::threads::Thread;
use derny_vm::threads::probe_state::masks::ANY_OBJECT;

use super::circumstances::Current;
use super::contenders::Duty;
use super::heap_object::{HeapObject, VariableCounts, show_referents};
use super::reports::{Details, Detection, Party, thread_name};
use super::tool::RaceDetector;
use crate::memory_model::quiet;
use crate::races::algorithm::{Accessor, Actor, Earlier, Epoch, Interests, Note, ThreadLabel};
use crate::races::finals::Excuses;

pub struct Local {
    pub actor: Actor,
    pub notes: Notes,
    /// It is between `StampedLock.tryOptimisticRead` and the validation.
    pub is_optimistic: bool,
    pub duty: Duty,
    /// It has run its last code, and is not the main thread, which stays.
    pub is_ending: bool,
    /// Its thread has been unmounted or has ended, and the actor is not to be used.
    pub is_vacant: bool,
    pub quiet: quiet::Context,
    pub variable_counts: VariableCounts,
    /// Whether the actor had news and was free, when the VM was last told.
    told: Option<(bool, bool)>,
}

/// What its reports need.
#[derive(Default)]
pub struct Notes {
    pub started_at: Option<u64>,
    pub circumstances: Current,
    pub excuses: Excuses,
}

impl Local {
    pub fn new(actor: Actor, started_at: Option<u64>, duty: Duty) -> Self {
        let (quiet, variable_counts) = Default::default();
        let notes = Notes { started_at, ..Notes::default() };
        Self {
            actor,
            notes,
            is_optimistic: false,
            duty,
            is_ending: false,
            is_vacant: false,
            quiet,
            variable_counts,
            told: None,
        }
    }

    /// Whether the VM has to be told.
    #[inline(always)]
    pub fn has_changed(&self) -> bool {
        self.told != Some((self.actor.has_news(), self.actor.is_free()))
    }

    /// Tells the VM which of the thread's probes are to fire.
    #[inline(never)]
    pub fn tell(&mut self, t: &Thread) {
        let Interests { reads, writes, acquires } = self.actor.interests();
        // Any object may lead to one that has been written.
        t.set_interests([reads, writes, if self.actor.has_news() { ANY_OBJECT } else { 0 }, acquires]);
        t.report_releases(self.actor.has_news());
        self.told = Some((self.actor.has_news(), self.actor.is_free()));
    }
}

/// An access that is being checked.
pub struct Checking<'a> {
    pub tool: &'a RaceDetector,
    pub at: &'a Here<'a>,
    pub site: &'static Site,
    pub object: HeapObject<'a>,
    pub notes: &'a mut Notes,
}

impl Accessor for Checking<'_> {
    #[inline(always)]
    fn stack(&mut self, now: Epoch) -> u64 {
        self.tool.circumstances.pack(self.at.thread, &mut self.notes.circumstances, now, self.at.stack())
    }

    fn thread_name(&mut self) -> String {
        thread_name(self.at.thread.object())
    }

    #[cold]
    fn raced(&mut self, variable: usize, earlier: Earlier) {
        let Checking { tool, at, site, object: view @ HeapObject { object, .. }, .. } = *self;
        // SAFETY: the record's word came from `stack`.
        let (stack, circumstances) = unsafe { tool.circumstances.unpack(earlier.stack) };
        let detection = Detection::new([stack, at.stack()], site, object, false);
        if tool.reports.count_again(detection) || self.is_behind_final_field(object, earlier) {
            return;
        }
        tool.reports.count(at.thread, detection, object, site, site.event.is_on_element().then_some(variable), || {
            let (detector, own) = (&tool.edges.detector, self.notes.circumstances.get(at.thread));
            let thread = ThreadLabel { name: self.thread_name(), started_at: self.notes.started_at };
            let first = (earlier.is_write, detector.thread_of(earlier.epoch), tool.circumstances.get(circumstances));
            let parties = [first, (site.event.is_write(), thread, own)];
            Details {
                parties: parties.map(|(is_write, thread, circumstances)| Party { is_write, thread, circumstances }),
                // SAFETY: that note holds the bits of a stack.
                allocated_at: detector.note_of(&view, Note::Allocation).map(|bits| unsafe { Stack::from_bits(bits) }),
            }
        });
    }
}

impl Checking<'_> {
    fn is_behind_final_field(&mut self, object: Obj, earlier: Earlier) -> bool {
        // SAFETY: the thread is running, and `sweep` keeps the addresses of its excuses up to date.
        let referents = |address, visit: &mut dyn FnMut(usize)| unsafe { show_referents(address, visit) };
        let is_read = earlier.is_write && !self.site.event.is_write() && object.class().shape != Shape::Mirror;
        is_read && self.notes.excuses.cover(object.address(), earlier.epoch, referents)
    }
}
