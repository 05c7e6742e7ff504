//! `java.lang.ref`: finds the references whose referents have died, and hands them to the library's handler thread.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use derny_base::{clock, options};
use derny_model::classes::{ReferenceKind, known};
use derny_model::handles::{Handle, Mutator};
use derny_model::object::{Obj, layout};

use crate::slots::object_at;
use crate::tracing::Tracer;
use crate::{MB, cards, slots, spaces, tracing};

/// The first pending reference, or zero. The others follow through `discovered`.
static PENDING: AtomicUsize = AtomicUsize::new(0);

static WAITS_FOR_REQUEST: AtomicBool = AtomicBool::new(false);

/// From now on only `System.gc` and a heap that is full clear references. When other collections come differs by tier.
pub fn clear_only_on_request() {
    WAITS_FOR_REQUEST.store(true, Relaxed);
}

pub(crate) fn waits_for_request() -> bool {
    WAITS_FOR_REQUEST.load(Relaxed)
}

/// Takes the whole list of pending references.
pub fn take_pending<'s>(t: &Mutator<'s>) -> Option<Handle<'s>> {
    // SAFETY: the list's head is a root, and the thread is running.
    unsafe { Obj::from_address(PENDING.swap(0, SeqCst)) }.map(|head| t.handle(head))
}

pub fn has_pending() -> bool {
    PENDING.load(SeqCst) != 0
}

pub(crate) fn visit_pending(visit: &mut dyn FnMut(&mut usize)) {
    let mut head = PENDING.load(Relaxed);
    if head != 0 {
        visit(&mut head);
        PENDING.store(head, Relaxed);
    }
}

/// The holder of `SoftReference.clock`, once the class is loaded.
fn soft_clock<'pause>() -> Option<Obj<'pause>> {
    let class = known::SOFT_REFERENCE.loaded()?;
    // SAFETY: mirrors are pinned.
    unsafe { Obj::from_address(class.mirror_address() as usize) }
}

/// Ends a collection: advances the clock by which soft references age.
pub(crate) fn finish_collection() {
    if let Some(mirror) = soft_clock() {
        mirror.set(&known::SOFT_REFERENCE_CLOCK, clock::uptime().as_millis() as i64);
    }
}

/// Which soft references a collection may clear.
#[derive(Clone, Copy)]
pub(crate) struct SoftPolicy {
    last_used_before: i64,
}

impl SoftPolicy {
    pub const CLEAR_ALL: Self = Self { last_used_before: i64::MAX };
    pub const CLEAR_NONE: Self = Self { last_used_before: i64::MIN };

    /// `free` is what the previous collection left free.
    pub fn least_recently_used(free: usize) -> Self {
        let now = soft_clock().map_or(0, |mirror| mirror.get::<i64>(&known::SOFT_REFERENCE_CLOCK));
        let grace = (free / MB).saturating_mul(options::flags().soft_reference_milliseconds);
        Self { last_used_before: now - i64::try_from(grace).unwrap_or(i64::MAX) }
    }
}

/// The references whose referents one tracer has left untraced.
pub(crate) struct Discovery {
    /// `None` once discovery is over, and all referents count as strong.
    soft_policy: Option<SoftPolicy>,
    /// The references' addresses, by kind.
    found: [Vec<usize>; 4],
}

impl Discovery {
    pub fn new(soft_policy: Option<SoftPolicy>) -> Self {
        Self { soft_policy, found: Default::default() }
    }

    pub fn sibling(&self) -> Self {
        Self { soft_policy: self.soft_policy, found: Default::default() }
    }

    pub fn absorb(&mut self, sibling: Self) {
        self.found.iter_mut().zip(sibling.found).for_each(|(ours, theirs)| ours.extend(theirs));
    }

    /// Notes a reference whose referent is not known to be live. If this says no, the referent must be traced.
    #[inline(never)]
    pub fn discover(&mut self, reference: Obj, kind: ReferenceKind) -> bool {
        let Some(policy) = self.soft_policy else { return false };
        let is_weak = match kind {
            ReferenceKind::Soft => reference.get::<i64>(&known::SOFT_REFERENCE_TIMESTAMP) < policy.last_used_before,
            // A final reference that has been handed over holds its referent until the finalizer has run.
            ReferenceKind::Final => reference.get_ref(&known::REFERENCE_NEXT).is_none(),
            ReferenceKind::Weak | ReferenceKind::Phantom => true,
        };
        if is_weak {
            self.found[kind as usize].push(reference.address());
        }
        is_weak
    }
}

/// What reference processing needs from either kind of collection.
pub(crate) trait Collector: Tracer {
    fn discovery(&mut self) -> &mut Discovery;

    /// The address that references to this object should now hold, or `None` if it has not been reached.
    fn survivor(&self, address: usize) -> Option<usize>;

    /// Makes the object live, and leaves tasks for what it refers to. Gives the address that references should hold.
    fn keep_alive(&mut self, address: usize) -> usize;
}

fn set_referent(reference: Obj, target: usize) {
    let slot = slots::referent(reference);
    slot.store(layout::compress(target));
    if spaces::is_young(target) {
        cards::dirty(slot.address());
    }
}

fn make_pending(reference: Obj) {
    // SAFETY: the list's head is a root, which this collection has visited.
    let rest = unsafe { Obj::from_address(PENDING.swap(reference.address(), Relaxed)) };
    reference.set_ref(&known::REFERENCE_DISCOVERED, rest);
}

/// Updates the discovered references of one kind whose referents were reached, and gives the others.
fn take_unreached<'pause>(collector: &mut impl Collector, kind: ReferenceKind) -> Vec<Obj<'pause>> {
    let found = std::mem::take(&mut collector.discovery().found[kind as usize]);
    // SAFETY: the tracer found the references at these addresses, where they stay until after this phase.
    let references = found.into_iter().map(|address| unsafe { object_at(address) });
    let is_unreached = |&reference: &Obj| {
        let survivor = collector.survivor(slots::referent(reference).target());
        survivor.inspect(|&target| set_referent(reference, target)).is_none()
    };
    references.filter(is_unreached).collect()
}

fn clear_unreached(collector: &mut impl Collector, kind: ReferenceKind) {
    for reference in take_unreached(collector, kind) {
        set_referent(reference, 0);
        make_pending(reference);
    }
}

/// Settles the discovered references, once everything that is strongly reachable has been traced.
pub(crate) fn process(collector: &mut impl Collector) {
    collector.discovery().soft_policy = None;
    clear_unreached(collector, ReferenceKind::Soft);
    clear_unreached(collector, ReferenceKind::Weak);
    for reference in take_unreached(collector, ReferenceKind::Final) {
        set_referent(reference, collector.keep_alive(slots::referent(reference).target()));
        reference.set_ref(&known::REFERENCE_NEXT, Some(reference));
        make_pending(reference);
    }
    tracing::drain(collector);
    clear_unreached(collector, ReferenceKind::Phantom);
}
