//! The functions through which compiled code calls a tool. The common ones are compiled anew for each type of tool,
//! so that the tool's own function is part of them.
//!
//! Code has tested the probe's filter, and has left the target in the thread's arguments.

use std::sync::OnceLock;

use derny_code::frames::Word;
use derny_model::object::layout;
use derny_runtime::watcher::SyncKind::{Atomic, Lazy, Monitor, Volatile};
use derny_threads::Thread;
use derny_threads::probe_state::repeats::RELEASES;

use crate::emit::probe_stub;
use crate::fire::Target;
use crate::probe::{Action, Filter, Probe, ProbeRef, Subject};
use crate::repeats::Rest;
use crate::setup::{listeners, needs, tools};
use crate::site::Event;
use crate::tool::{Access, Here, Synchronization, Tool};

/// It takes the frame pointer of the probe's site.
pub type Function = extern "C" fn(&Thread, ProbeRef, usize);

/// Each has stubs of its own, so that the processor can predict a stub's call.
#[derive(Clone, Copy)]
pub(crate) enum Family {
    Fields,
    Element,
    /// The same two, without [repeats](crate::repeats).
    NewFields,
    NewElement,
    /// The first two, for a tool that keeps [records](crate::records).
    RecordedField,
    RecordedElement,
    Range,
    Synchronization,
    /// Releases without repeats, at a fixed offset and at a given one.
    NewRelease,
    NewReleaseAt,
    General,
}

/// With where each finds its address, and whether it releases.
pub(crate) const WITHOUT_REPEATS: [(Family, Rest, bool); 4] = [
    (Family::NewFields, Rest::Nowhere, false),
    (Family::NewElement, Rest::Index, false),
    (Family::NewRelease, Rest::Nowhere, true),
    (Family::NewReleaseAt, Rest::Offset, true),
];

pub const FAMILIES: usize = Family::General as usize + 1;

/// It has copies of what its function needs of the site, each of which saves a cache miss.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Handler {
    /// The probe stub expects this first.
    function: Function,
    /// The address of the tool that the function is for.
    tool: usize,
    /// The offset in the object, or of an array's first element, or [`VARYING`].
    pub(crate) offset: u32,
    /// From [`Tool::note`] or [`Tool::first_word`].
    pub(crate) note: u32,
    event: Event,
    pub(crate) is_write: bool,
    pub(crate) element_shift: u8,
    has_object: bool,
    family: Family,
}

/// For each family, two stubs that call the probe in `r11`. Only the second keeps the `xmm` registers.
static STUBS: OnceLock<[[usize; 2]; FAMILIES]> = OnceLock::new();

pub(crate) fn generate_stubs() {
    let generate =
        |family| [false, true].map(|keeps_floats| derny_code::stub("probe", |m| probe_stub(m, family, keeps_floats)));
    STUBS.get_or_init(|| std::array::from_fn(generate));
}

const VARYING: u32 = u32::MAX;

/// Every tool has this.
pub trait Handlers {
    /// The tool's address, and its function for each [`Family`] but the last.
    fn handlers(&self) -> (usize, [Function; FAMILIES - 1]);
}

impl<T: Tool> Handlers for T {
    fn handlers(&self) -> (usize, [Function; FAMILIES - 1]) {
        let functions = [
            on_fields::<T, false>,
            on_element::<T, false>,
            on_fields::<T, true>,
            on_element::<T, true>,
            on_fields::<T, false>,
            on_element::<T, false>,
            on_range::<T>,
            on_synchronization::<T, false>,
            on_synchronization::<T, true>,
            on_synchronization::<T, true>,
        ];
        (std::ptr::from_ref(self).expose_provenance(), functions)
    }
}

impl Handler {
    /// It can carry out any probe.
    pub(crate) const GENERAL: Handler = Handler {
        function: on_anything,
        tool: 0,
        offset: VARYING,
        note: 0,
        event: Event::Block,
        is_write: false,
        element_shift: 0,
        has_object: false,
        family: Family::General,
    };

    pub(crate) fn is_on_range(&self) -> bool {
        matches!(self.family, Family::Range)
    }

    pub(crate) fn of(probe: &Probe, is_range: bool) -> Self {
        let site = probe.site;
        let first_word = match probe.action {
            Action::Call(tool) if probe.filter == Filter::Always => tools()[usize::from(tool)].first_word(site),
            _ => None,
        };
        // A tool that samples some calls and not others hears nothing of most accesses.
        let of_access = || match (site.event.is_on_element(), probe.is_repeatable() && !needs().samples_locally) {
            _ if is_range => Family::Range,
            (false, _) if first_word.is_some() => Family::RecordedField,
            (true, _) if first_word.is_some() => Family::RecordedElement,
            (false, false) => Family::Fields,
            (true, false) => Family::Element,
            (false, true) => Family::NewFields,
            (true, true) => Family::NewElement,
        };
        let of_synchronization = |tool: &dyn Tool| match (site.event, probe.subject, probe.fixed_offset()) {
            _ if !tool.needs().skips_redundant => Family::Synchronization,
            (
                Event::Release(Monitor | Volatile | Atomic | Lazy),
                Subject::Operand(_) | Subject::Mirror(_) | Subject::LastLock,
                offset,
            ) => {
                if offset.is_some() {
                    Family::NewRelease
                } else {
                    Family::NewReleaseAt
                }
            }
            _ => Family::Synchronization,
        };
        let (tool, family): (&dyn Tool, _) = match probe.action {
            Action::Call(tool) if probe.is_plain_access() => (&*tools()[usize::from(tool)], of_access()),
            Action::Synchronize(only) => match Vec::from_iter(listeners(only))[..] {
                [tool] => (tool, of_synchronization(tool)),
                _ => return Self::GENERAL,
            },
            _ => return Self::GENERAL,
        };
        let (address, functions) = tool.handlers();
        let offset = if site.event.is_on_element() { Some(layout::array_base()) } else { probe.fixed_offset() };
        Self {
            function: functions[family as usize],
            tool: address,
            offset: offset.map_or(VARYING, |offset| offset as u32),
            note: first_word.unwrap_or_else(|| if site.event.is_access() { tool.note(site) } else { 0 }),
            event: site.event,
            is_write: site.event.is_write() || matches!(site.event, Event::Release(_)),
            element_shift: site.kind.size().max(1).ilog2() as u8,
            has_object: probe.subject != Subject::None,
            family,
        }
    }
}

impl Probe {
    /// What compiled code calls, with the probe's address in `r11`.
    pub fn stub(&self, keeps_floats: bool) -> usize {
        STUBS.get().expect("they come with the first stubs")[self.handler.family as usize][usize::from(keeps_floats)]
    }

    /// # Safety
    /// The probe's handler is one of `T`'s.
    #[inline(always)]
    unsafe fn tool<T>(&self) -> &T {
        // SAFETY: the caller's promise. Tools are never dropped.
        unsafe { &*(self.handler.tool as *const T) }
    }

    #[inline(always)]
    fn here<'t>(&self, thread: &'t Thread, fp: usize) -> Here<'t> {
        // SAFETY: the stub passes the frame pointer of the probe's site.
        Here { thread, code: Some((unsafe { Word::at(fp) }, self.position)) }
    }
}

/// Tells the tool of an access. `key` is what the stub adds to the object's address to look for a repeat.
#[inline(always)]
fn tell<T: Tool, const SKIPS_REPEATS: bool>(t: &Thread, probe: ProbeRef, fp: usize, access: Access, key: usize) {
    if !SKIPS_REPEATS || t.context.probes.repeats.is_new(access.object.address() + key, probe.handler.is_write) {
        // SAFETY: only the probe's own handler calls this.
        unsafe { probe.tool::<T>() }.noted_access(&probe.here(t, fp), probe.site, probe.handler.note, access);
    }
}

extern "C" fn on_fields<T: Tool, const SKIPS_REPEATS: bool>(t: &Thread, probe: ProbeRef, fp: usize) {
    let Some(object) = Target::with_ints(t, 0).object(t).filter(|_| !t.is_silent()) else { return };
    for probe in std::iter::successors(Some(probe), |probe| probe.follower) {
        let offset = probe.handler.offset as usize;
        tell::<T, SKIPS_REPEATS>(t, probe, fp, Access { object, offset, bits: 0, reference: None }, offset);
    }
}

extern "C" fn on_element<T: Tool, const SKIPS_REPEATS: bool>(t: &Thread, probe: ProbeRef, fp: usize) {
    let (target, Handler { offset, element_shift, .. }) = (Target::with_ints(t, 1), probe.handler);
    if let Some(array) = target.object(t).filter(|_| !t.is_silent()) {
        let key = offset as usize + (target.number << element_shift);
        tell::<T, SKIPS_REPEATS>(t, probe, fp, Access::to_element(array, target.number), key);
    }
}

extern "C" fn on_range<T: Tool>(t: &Thread, probe: ProbeRef, fp: usize) {
    let target = Target::with_ints(t, 2);
    let (first, count) = (target.number, target.value as usize);
    if let Some(array) = target.object(t).filter(|_| !t.is_silent() && count > 0) {
        // SAFETY: this is its handler.
        unsafe { probe.tool::<T>() }.range(&probe.here(t, fp), probe.site, array, first..first + count);
    }
}

extern "C" fn on_synchronization<T: Tool, const SKIPS_REPEATS: bool>(t: &Thread, probe: ProbeRef, fp: usize) {
    if !t.is_silent() {
        let (target, Handler { offset, event, has_object, .. }) = (Target::with_ints(t, 0), probe.handler);
        let offset = if offset == VARYING { probe.offset(Target::in_arguments(t)) } else { offset as usize };
        if SKIPS_REPEATS && !t.context.probes.repeats.is_new(target.object.wrapping_add(offset) | RELEASES, true) {
            return;
        }
        let edge = Synchronization::at(probe.site, event, target.object(t).filter(|_| has_object), offset);
        // SAFETY: this is its handler.
        unsafe { probe.tool::<T>() }.synchronized(&probe.here(t, fp), edge);
    }
}

extern "C" fn on_anything(t: &Thread, probe: ProbeRef, fp: usize) {
    if !t.is_silent() {
        probe.fire_in_rust(&probe.here(t, fp), Target::in_arguments(t));
    }
}
