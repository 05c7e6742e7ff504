//! A probe: one thing to do at one site, in the form that every tier emits it from.

use std::fmt;
use std::hash::{Hash, Hasher};

use derny_base::memory::metadata;
use derny_classfile::Kind;
use derny_model::Kept;
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{ClassRef, MethodRef};
use derny_model::object::Obj;
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use derny_threads::probe_state::Mask;

use crate::counters::Counter;
use crate::first_uses;
use crate::handlers::Handler;
use crate::interned::Interned;
use crate::setup::{needs, needs_of, tools};
use crate::site::{Event, Mode, Site};
use crate::stacks::Position;
use crate::tool::Needs;

pub type ProbeRef = Kept<Probe>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Count(Counter),
    /// A call of the tool with this index.
    Call(u8),
    Snippet(MethodRef),
    /// [`crate::Tool::pause`] of the tool with this index.
    Pause(u8),
    /// Tells the tool with this index, or else all that listen.
    Synchronize(Option<u8>),
    /// Acquires from the initializers of the class and its supertypes, unless the thread has before.
    FirstUse(ClassRef),
    /// Fires the other probes of a `multianewarray` on the arrays inside its result, which has so many dimensions.
    InnerArrays(u8),
    /// A constructor's method handle returns. If its object is a value, reports that to the handle's caller.
    ConstructedValue,
    /// Fires [`crate::Probes::together`] in one call of the runtime. A frame that deoptimized between two of them would
    /// no longer have the object that was read from.
    Together,
}

/// What a probe is given besides its subject and its site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Payload {
    None,
    /// The top operand. A snippet takes it as a `long` and an `Object`.
    Written,
    /// The same, after the instruction.
    Read,
    /// The same for what a method returns, and then the `Throwable` by which it is left.
    Outcome,
    /// An `Object[]` with the receiver and the parameters.
    Arguments,
}

/// The test that code makes before it leaves its way for a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    Always,
    /// The thread is sampling, or the object is watched.
    Sampled,
    /// The same for what the object holds at this offset, unless that is null.
    SampledReferent(u32),
    /// The object passes [`Mask::Acquires`].
    Acquiring,
    /// The thread reports its releases.
    Releasing,
    /// The thread's byte for the class with this number is not set.
    Unacquired(u32),
}

/// Where a probe finds its object. Operands are counted in slots from the top of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    None,
    Operand(u8),
    /// An array, with the index in the slot above it.
    Element(u8),
    Mirror(ClassRef),
    /// It may be null.
    Local(u8),
    /// The object whose monitor was entered last.
    LastLock,
}

#[repr(C)]
pub struct Probe {
    /// The probe stub expects this first. What handlers read follows it closely.
    pub(crate) handler: Handler,
    pub site: &'static Site,
    pub(crate) position: &'static Position,
    /// A probe on another field of the same object, which shares this one's test and fires after it.
    pub(crate) follower: Option<ProbeRef>,
    pub action: Action,
    pub filter: Filter,
    pub subject: Subject,
    pub payload: Payload,
}

impl Filter {
    pub fn looks_at_object(self) -> bool {
        matches!(self, Filter::Sampled | Filter::SampledReferent(_) | Filter::Acquiring)
    }

    /// The mask that it tests with, if it looks at the object.
    pub fn mask(self, is_write: bool) -> Mask {
        match self {
            Filter::SampledReferent(_) => Mask::Freezes,
            Filter::Acquiring => Mask::Acquires,
            _ if is_write => Mask::Writes,
            _ => Mask::Reads,
        }
    }

    pub(crate) fn passes(self, t: &Thread, object: Option<Obj>) -> bool {
        match self {
            Filter::Always => true,
            Filter::Sampled => t.samples(object),
            Filter::SampledReferent(offset) => object
                // SAFETY: the offset is that of a reference field of the probe's subject.
                .and_then(|object| unsafe { object.read_ref(offset as usize) })
                .is_some_and(|held| t.passes(Mask::Freezes, Some(held))),
            Filter::Acquiring => object.is_none() || t.passes(Mask::Acquires, object),
            Filter::Releasing => t.context.probes.reports_releases.get(),
            Filter::Unacquired(number) => !first_uses::has_acquired(t, number),
        }
    }

    /// For acquires or releases that go to tools with these needs.
    pub(crate) fn of_synchronization(needs: Needs, is_acquire: bool) -> Filter {
        match is_acquire {
            true if needs.synchronization_on_request => Filter::Acquiring,
            false if needs.synchronization_on_request => Filter::Releasing,
            _ => Filter::Always,
        }
    }
}

static COPIES: Interned<Probe> = Interned::new();

/// Frees the copies that were made for dead methods.
///
/// # Safety
/// The code of those has been freed, and so has all code that they were inlined into.
pub(crate) unsafe fn free_dead_copies(liveness: Liveness) {
    let is_in_dead_method = |probe: &Probe| {
        let mut methods = std::iter::successors(Some(probe.position), |it| it.caller).map(|it| it.method);
        methods.any(|method| !liveness.has_class(method.class()))
    };
    // SAFETY: the caller's promise.
    unsafe { COPIES.free_dead(|copy| copy.group().any(is_in_dead_method)) };
}

impl Probe {
    pub(crate) fn new(site: &'static Site, action: Action, filter: Filter, subject: Subject) -> ProbeRef {
        Self::with_payload(site, action, filter, subject, Payload::None)
    }

    pub(crate) fn with_payload(
        site: &'static Site,
        action: Action,
        filter: Filter,
        subject: Subject,
        payload: Payload,
    ) -> ProbeRef {
        let (handler, position) = (Handler::GENERAL, Position::intern(site.method, Some(site.bci), None));
        let probe = Probe { handler, site, action, filter, subject, payload, position, follower: None };
        // SAFETY: it stays until its method's plan is freed.
        unsafe { Kept::new(metadata::leak(Probe { handler: Handler::of(&probe, false), ..probe })) }
    }

    /// Equal copies are one.
    fn copy_with(&self, position: &'static Position, follower: Option<ProbeRef>) -> ProbeRef {
        let key = |it: &Probe| {
            let addresses = [it.site.id, it.position.address(), it.follower.map_or(0, |follower| follower.address())];
            (addresses, it.action, it.payload, it.handler.is_on_range())
        };
        COPIES.intern(Probe { position, follower, ..*self }, key)
    }

    /// The same probe, in a copy of its method that is inlined at `caller`.
    pub fn inlined_at(probe: ProbeRef, caller: Option<&'static Position>) -> ProbeRef {
        match caller {
            Some(_) => {
                probe.copy_with(Position::intern(probe.site.method, Some(probe.site.bci), caller), probe.follower)
            }
            None => probe,
        }
    }

    /// Whether it tells a tool in Rust of an access, without the value.
    pub fn is_plain_access(&self) -> bool {
        matches!(self.action, Action::Call(_)) && self.site.event.is_access() && !self.takes_value()
    }

    /// Whether its tool can do without it where it repeats an earlier one.
    pub fn is_repeatable(&self) -> bool {
        self.site.event.is_access() && self.site.mode == Mode::Plain && self.needs().skips_redundant
    }

    /// A plain access to elements, which takes a first index and a count.
    pub fn over_range(&self) -> ProbeRef {
        Probe { handler: Handler::of(self, true), ..*self }.copy_with(self.position, None)
    }

    /// The mask that its filter tests with.
    pub fn mask(&self) -> Mask {
        self.filter.mask(self.group().any(|probe| probe.site.event.is_write()))
    }

    /// This probe and its followers.
    pub fn group(&self) -> impl Iterator<Item = &Probe> {
        std::iter::successors(Some(self), |probe| probe.follower.as_deref())
    }

    /// A probe that does what this one does and then what `last` does. Both are plain accesses to fields of one object,
    /// for one tool.
    pub fn followed_by(&self, last: ProbeRef) -> ProbeRef {
        debug_assert!(self.is_plain_access() && last.is_plain_access() && self.action == last.action);
        self.copy_with(self.position, Some(self.follower.map_or(last, |follower| follower.followed_by(last))))
    }

    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    /// The needs of the tools that it calls in Rust.
    pub fn needs(&self) -> Needs {
        match self.action {
            Action::Count(_) | Action::Snippet(_) => Needs::default(),
            Action::InnerArrays(_) | Action::ConstructedValue | Action::Together => Needs::default(),
            Action::Call(tool) | Action::Pause(tool) | Action::Synchronize(Some(tool)) => needs_of(tool),
            Action::Synchronize(None) | Action::FirstUse(_) => needs().of_listeners,
        }
    }

    pub fn is_pause(&self) -> bool {
        matches!(self.action, Action::Pause(_))
    }

    pub fn is_synchronization(&self) -> bool {
        matches!(self.action, Action::Synchronize(_) | Action::FirstUse(_))
    }

    /// Whether it is called through [`derny_code::entries::Entry::Probe`], as it may collect. It never throws.
    pub fn needs_runtime(&self) -> bool {
        matches!(self.action, Action::InnerArrays(_) | Action::ConstructedValue | Action::Together | Action::Pause(_))
            || self.payload == Payload::Arguments
            || self.site.event == Event::Release(SyncKind::ThreadStart)
            || self.is_synchronization() && self.needs().java_on_synchronization
    }

    /// The offset in the object, unless that depends on the target.
    pub fn fixed_offset(&self) -> Option<usize> {
        self.site.field.map(|field| field.offset()).or((self.site.kind == Kind::Void).then_some(0))
    }

    /// That of the top operand, if the probe is given it, and else `Void`.
    pub fn value_kind(&self) -> Kind {
        match self.payload {
            Payload::Written | Payload::Read => self.site.kind,
            Payload::Outcome => self.site.method.result_kind(),
            Payload::None | Payload::Arguments => Kind::Void,
        }
    }

    pub fn takes_value(&self) -> bool {
        self.value_kind() != Kind::Void
    }

    /// Whether it runs after an instruction that has consumed its subject.
    pub fn outlives_subject(&self) -> bool {
        (self.payload == Payload::Read
            || matches!(self.site.event, Event::Acquire(SyncKind::Volatile | SyncKind::Lazy)))
            && matches!(self.subject, Subject::Operand(_) | Subject::Element(_))
    }

    /// Whether it is known by now to do nothing, so that new code can leave it out.
    pub fn is_idle(&self) -> bool {
        matches!(self.action, Action::FirstUse(class) if first_uses::is_known_idle(class))
    }
}

impl PartialEq for Probe {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Probe {}

impl Hash for Probe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// As listings name it: `FieldRead Point.x, site 12: races`.
impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.site.event)?;
        self.site.field.iter().try_for_each(|field| write!(f, " {field:?}"))?;
        write!(f, ", site {}", self.site.id)?;
        for Probe { site, .. } in self.group().skip(1) {
            site.field.iter().try_for_each(|field| write!(f, "; {:?} {field:?}, site {}", site.event, site.id))?;
        }
        f.write_str(if self.payload == Payload::Read { ", after it" } else { "" })?;
        match self.action {
            Action::Count(_) => f.write_str(": count"),
            Action::Call(tool) | Action::Pause(tool) => write!(f, ": {}", tools()[usize::from(tool)].name()),
            Action::Snippet(method) => write!(f, ": {method}"),
            Action::Synchronize(_) | Action::Together => Ok(()),
            Action::InnerArrays(_) => f.write_str(": inner arrays"),
            Action::ConstructedValue => f.write_str(": if it is a value"),
            Action::FirstUse(class) => write!(f, ": first use of {class}"),
        }
    }
}
