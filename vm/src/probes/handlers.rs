//! The functions through which compiled code calls a tool. The common ones are compiled anew for each type of tool,
//! so that the tool's own function is part of them.
//!
//! Code has tested the probe's filter, and has left the target in the thread's arguments.

use super::fire::Target;
use super::probe::{Action, Probe, ProbeRef, Subject};
use super::{Access, Event, Here, Synchronization, Tool, listeners, tools};
use crate::code::stubs;
use crate::frames::Word;
use crate::threads::Thread;

/// It takes the frame pointer of the probe's site.
pub type Function = extern "C" fn(&Thread, ProbeRef, usize);

/// Each has stubs of its own, so that the processor can predict a stub's call.
#[derive(Clone, Copy)]
enum Family {
    Fields,
    Element,
    Synchronization,
    General,
}

pub const FAMILIES: usize = Family::General as usize + 1;

/// It has copies of what its function needs of the site, each of which saves a cache miss.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Handler {
    /// The probe stub expects this first.
    function: Function,
    /// The address of the tool that the function is for.
    tool: usize,
    /// The offset in the object, or [`VARYING`].
    offset: u32,
    /// From [`Tool::note`].
    note: u32,
    event: Event,
    has_object: bool,
    family: Family,
}

const VARYING: u32 = u32::MAX;

/// Every tool has this.
pub trait Handlers {
    /// The tool's address, and its function for each [`Family`] but the last.
    fn handlers(&self) -> (usize, [Function; FAMILIES - 1]);
}

impl<T: Tool> Handlers for T {
    fn handlers(&self) -> (usize, [Function; FAMILIES - 1]) {
        (std::ptr::from_ref(self).expose_provenance(), [on_fields::<T>, on_element::<T>, on_synchronization::<T>])
    }
}

impl Handler {
    /// It can carry out any probe.
    pub(super) const GENERAL: Handler = Handler {
        function: on_anything,
        tool: 0,
        offset: VARYING,
        note: 0,
        event: Event::Block,
        has_object: false,
        family: Family::General,
    };

    pub(super) fn of(probe: &Probe) -> Self {
        let site = probe.site;
        let (tool, family): (&dyn Tool, _) = match probe.action {
            Action::Call(tool) if probe.is_plain_access() => (
                &*tools()[usize::from(tool)],
                if site.event.is_on_element() { Family::Element } else { Family::Fields },
            ),
            Action::Synchronize(only) => match Vec::from_iter(listeners(only))[..] {
                [tool] => (tool, Family::Synchronization),
                _ => return Self::GENERAL,
            },
            _ => return Self::GENERAL,
        };
        let (address, functions) = tool.handlers();
        Self {
            function: functions[family as usize],
            tool: address,
            offset: probe.fixed_offset().map_or(VARYING, |offset| offset as u32),
            note: if site.event.is_access() { tool.note(site) } else { 0 },
            event: site.event,
            has_object: probe.subject != Subject::None,
            family,
        }
    }
}

impl Probe {
    /// What compiled code calls, with the probe's address in `r11`.
    pub fn stub(&self, keeps_floats: bool) -> usize {
        stubs().probe[self.handler.family as usize][usize::from(keeps_floats)]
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
        Here { thread, code: Some((Word(fp), self.position)) }
    }
}

extern "C" fn on_fields<T: Tool>(t: &Thread, probe: ProbeRef, fp: usize) {
    let Some(object) = Target::in_arguments(t).object(t).filter(|_| !t.is_silent()) else { return };
    // SAFETY: this is its handler.
    let (tool, mut next) = (unsafe { probe.tool::<T>() }, Some(probe));
    while let Some(probe) = next {
        let access = Access { object, offset: probe.handler.offset as usize, bits: 0, reference: None };
        tool.noted_access(&probe.here(t, fp), probe.site, probe.handler.note, access);
        next = probe.follower;
    }
}

extern "C" fn on_element<T: Tool>(t: &Thread, probe: ProbeRef, fp: usize) {
    let target = Target::in_arguments(t);
    if let Some(array) = target.object(t).filter(|_| !t.is_silent()) {
        let access = Access::to_element(array, target.number as u32 as usize);
        // SAFETY: this is its handler.
        unsafe { probe.tool::<T>() }.noted_access(&probe.here(t, fp), probe.site, probe.handler.note, access);
    }
}

extern "C" fn on_synchronization<T: Tool>(t: &Thread, probe: ProbeRef, fp: usize) {
    if !t.is_silent() {
        let (target, Handler { offset, event, has_object, .. }) = (Target::in_arguments(t), probe.handler);
        let offset = if offset == VARYING { probe.offset(target) } else { offset as usize };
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
