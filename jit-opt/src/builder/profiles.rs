//! What the profiles say about the current instruction.
//!
//! A method's own profile covers all its callers, but only its warm-up. Hot code also has a profile for each calling
//! context, which counting code fills. That gives the frequencies. It has seen only a short time, so what it lacks is
//! left out only where the method's own profile lacks it too, or would have had it happen many times.

use std::sync::Arc;

use derny_vm::base::options::flags;
use derny_vm::code::optimized::{Reason, Version};
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::runtime::tiering::Context;
use derny_vm::runtime::tiering::profile::{Profile, TypeProfile};
use smallvec::{SmallVec, smallvec};

use super::{Activation, Builder};
use crate::ir::{BlockId, Node, NodeId, Op, Ty};

/// A profile that has seen an instruction less often than this is not relied on.
pub const ENOUGH_SAMPLES: u64 = 12;
/// What has not happened in a context is left out if it should have happened this often.
const TELLING_ABSENCE: f32 = 20.0;
/// The share of its choices that refined code may make without their context's counts.
const MOST_UNCOUNTED: f32 = 0.15;

pub type Counts = SmallVec<[u64; 2]>;

/// How often a branch or switch has gone each way.
pub struct Ways {
    pub counts: Counts,
    /// The reason of the guard that may stand for a way whose count is zero.
    pub pruning: Option<Reason>,
}

/// The classes that an instruction has seen.
pub struct Classes {
    pub profile: TypeProfile,
    /// The reason of the guard that may rule out all classes but those of the profile's rows.
    pub pruning: Option<Reason>,
}

/// The frequencies of the instructions whose profile leaves a choice, by whether their context has counted them.
#[derive(Default)]
pub struct Coverage {
    counted: f32,
    uncounted: f32,
}

impl Coverage {
    /// Whether refined code would inline much that counting code has not.
    pub fn is_poor(&self) -> bool {
        self.uncounted > MOST_UNCOUNTED * (self.counted + self.uncounted)
    }
}

fn total(counts: &[u64]) -> u64 {
    counts.iter().sum()
}

/// A context counts all ways to one target as the first of them. This shares that count out as the method's own are.
fn share_out(counted: &[u64], own: &[u64], targets: &[usize]) -> Counts {
    let mut sums = hashbrown::HashMap::<usize, (u64, u64)>::new();
    for ((&counted, &own), &target) in counted.iter().zip(own).zip(targets) {
        let sum = sums.entry(target).or_default();
        *sum = (sum.0 + counted, sum.1 + own);
    }
    let share = |(&own, target): (&u64, &usize)| match sums[target] {
        (counted, 0) => counted,
        (counted, all) => (u128::from(counted) * u128::from(own)).div_ceil(all.into()) as u64,
    };
    own.iter().zip(targets).map(share).collect()
}

impl Activation {
    /// The profile that knows best how often the branch or switch at `bci` runs, and the frequency of one count.
    pub(super) fn weighed_profile(&self, bci: usize) -> Option<(&Profile, f32)> {
        let context = self.context.as_ref().map(|context| &context.profile);
        let has_counted = |profile: &&Profile| profile.counts(bci).map(u64::from).sum::<u64>() >= ENOUGH_SAMPLES;
        let profile = context.filter(has_counted).or(self.profile.as_deref())?;
        Some((profile, self.frequency / profile.calls().total().max(1) as f32))
    }
}

impl Builder<'_> {
    fn is_counting(&self) -> bool {
        self.version == Version::Counting
    }

    /// The context of a method that is about to be parsed.
    pub(super) fn context_for(&self, method: MethodRef) -> Option<Arc<Context>> {
        match self.activations.last().map(|caller| caller.context.as_ref()) {
            None => self.contexts.as_ref().map(|contexts| Arc::clone(&contexts.root)),
            Some(caller) if self.is_counting() => Some(caller?.add_callee(self.cursor.bci, method)),
            Some(caller) => caller?.callee(self.cursor.bci, method),
        }
    }

    /// In counting code, counts an entry into the current method. Only the trips of its loops are measured by that.
    pub(super) fn tally_call(&mut self) {
        let Activation { context, plan, .. } = self.activation();
        if let Some(context) = context.as_ref().filter(|_| self.is_counting() && !plan.structure.loops.is_empty()) {
            self.s.add(Node::new(Op::Tally(context.profile.calls().total_address()), Ty::Void, &[]));
        }
    }

    fn note_coverage(&mut self, is_counted: bool) {
        let frequency = self.frequency();
        *if is_counted { &mut self.coverage.counted } else { &mut self.coverage.uncounted } += frequency;
    }

    /// Whether to rule out what has not come up in the `samples` of the current context, although it makes up `missing`
    /// of the `all` in the method's own profile.
    fn trusts_absence(&self, samples: u64, missing: u64, all: u64) -> bool {
        let may_guess = self.contexts.as_ref().is_some_and(|contexts| contexts.may_guess) && !self.is_counting();
        may_guess
            && flags().prune_by_context
            && samples as f32 * missing as f32 / all.max(1) as f32 >= TELLING_ABSENCE
            && self.activation().context.as_ref().is_some_and(|context| !context.has_failed_at(self.cursor.bci))
    }

    /// For the current branch or switch, whose ways lead to `targets`.
    pub(super) fn ways(&mut self, targets: &[usize]) -> Ways {
        let read = |profile: &Profile| -> Counts { profile.counts(self.cursor.bci).map(u64::from).collect() };
        let own = self.activation().profile.as_deref().map_or_else(|| smallvec![0; targets.len()], read);
        let counted = self.activation().context.as_ref().map(|context| read(&context.profile));
        let counted = counted.filter(|counted| total(counted) >= ENOUGH_SAMPLES);
        let may_prune = total(&own) >= ENOUGH_SAMPLES && !self.has_seen(Reason::Unreached) && flags().prune_branches;
        let pruning = may_prune.then_some(Reason::Unreached);
        if !may_prune || own.iter().filter(|&&count| count > 0).count() > 1 {
            self.note_coverage(counted.is_some());
        }
        let Some(counted) = counted.map(|counted| share_out(&counted, &own, targets)) else {
            return Ways { counts: own, pruning };
        };
        let rarest_missing = own.iter().zip(&counted).filter(|way| *way.0 > 0 && *way.1 == 0).map(|way| *way.0).min();
        if flags().prune_branches && self.trusts_absence(total(&counted), rarest_missing.unwrap_or(0), total(&own)) {
            return Ways { counts: counted, pruning: Some(Reason::Context) };
        }
        Ways { counts: counted.iter().zip(own).map(|(&counted, own)| counted.max(own.min(1))).collect(), pruning }
    }

    /// In counting code, counts at the end of `block` that the current branch or switch has gone the way with this index.
    pub(super) fn tally_way(&mut self, block: BlockId, way: impl FnOnce() -> usize) {
        if let Some(context) = self.activation().context.as_ref().filter(|_| self.is_counting()) {
            let cell = context.profile.address(self.cursor.bci) + 4 * way() as u32;
            self.s.enter(block);
            self.s.add(Node::new(Op::Tally(cell), Ty::Void, &[]));
        }
    }

    /// What the current instruction has seen in the place of `object`, if that was enough to go by.
    pub(super) fn classes(&mut self, object: NodeId) -> Option<Classes> {
        let (bci, context) = (self.cursor.bci, self.activation().context.clone());
        let own = self.activation().profile.filter(|_| flags().use_type_profile)?.types(bci);
        let is_complete = own.total() >= ENOUGH_SAMPLES && own.others == 0 && !self.has_seen(Reason::TypeProfile);
        let pruning = is_complete.then_some(Reason::TypeProfile);
        let mut counted = None;
        let is_settled = self.s.info(object).is_exact || is_complete && own.rows.len() == 1;
        if !is_settled {
            counted = context.as_ref().map(|context| context.profile.types(bci));
            counted.take_if(|counted| counted.total() < ENOUGH_SAMPLES);
            self.note_coverage(counted.is_some());
            if let Some(context) = context.filter(|_| self.is_counting()) {
                self.checkpoint();
                self.s.add(Node::new(Op::TallyClass(context.profile.address(bci)), Ty::Void, &[object]));
            }
        }
        let Some(mut profile) = counted else {
            return (own.total() >= ENOUGH_SAMPLES).then_some(Classes { profile: own, pruning });
        };
        profile.saw_null = own.saw_null;
        let is_missing = |row: &&(ClassRef, u32)| profile.rows.iter().all(|counted| counted.0 != row.0);
        let missing: SmallVec<[(ClassRef, u32); 4]> = own.rows.iter().filter(is_missing).copied().collect();
        let missed = missing.iter().map(|row| u64::from(row.1)).sum::<u64>() + u64::from(own.others);
        if profile.others == 0 && self.trusts_absence(profile.total(), missed, own.total()) {
            return Some(Classes { profile, pruning: Some(Reason::Context) });
        }
        profile.rows.extend(missing.iter().map(|row| (row.0, 1)));
        Some(Classes { pruning: pruning.filter(|_| profile.others == 0), profile })
    }
}
