//! The functions through which compiled code calls a tool. The common ones are compiled anew for each type of tool,
//! so that the tool's own function is part of them.
//!
//! Code has tested the probe's filter, and has left the target in the thread's arguments.

use super::fire::Target;
use super::probe::{Action, Probe, ProbeRef, Subject};
use super::{Access, Here, Tool, listeners, tools};
use crate::frames::Word;
use crate::threads::Thread;

/// It takes the frame pointer of the probe's site.
type Function = extern "C" fn(&Thread, ProbeRef, usize);

/// The probe stub expects the function first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Handler {
    function: Function,
    /// The address of the tool that the function is for.
    tool: usize,
    /// The offset of the site's field.
    offset: usize,
}

/// Every tool has this.
pub trait Handlers {
    /// For accesses to fields, accesses to elements and synchronization.
    fn handlers(&self) -> [Handler; 3];
}

impl<T: Tool> Handlers for T {
    fn handlers(&self) -> [Handler; 3] {
        let tool = std::ptr::from_ref(self).expose_provenance();
        [on_fields::<T>, on_element::<T>, on_synchronization::<T>].map(|function| Handler { function, tool, offset: 0 })
    }
}

impl Handler {
    pub(super) const GENERAL: Handler = Handler { function: on_anything, tool: 0, offset: 0 };

    pub(super) fn of(probe: &Probe) -> Self {
        let handler = match probe.action {
            Action::Call(tool) if probe.site.event.is_access() && !probe.takes_value() => {
                tools()[usize::from(tool)].handlers()[usize::from(probe.site.event.is_on_element())]
            }
            Action::Synchronize(only) => match Vec::from_iter(listeners(only))[..] {
                [tool] => tool.handlers()[2],
                _ => Self::GENERAL,
            },
            _ => Self::GENERAL,
        };
        Self { offset: probe.site.field.map_or(0, |field| field.offset()), ..handler }
    }
}

impl Probe {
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
        let access = Access { object, offset: probe.handler.offset, bits: 0, reference: None };
        tool.access(&probe.here(t, fp), probe.site, access);
        next = probe.follower;
    }
}

extern "C" fn on_element<T: Tool>(t: &Thread, probe: ProbeRef, fp: usize) {
    let target = Target::in_arguments(t);
    if let Some(array) = target.object(t).filter(|_| !t.is_silent()) {
        let access = Access::to_element(array, target.number as u32 as usize);
        // SAFETY: this is its handler.
        unsafe { probe.tool::<T>() }.access(&probe.here(t, fp), probe.site, access);
    }
}

extern "C" fn on_synchronization<T: Tool>(t: &Thread, probe: ProbeRef, fp: usize) {
    if !t.is_silent() {
        let target = Target::in_arguments(t);
        let offset = if probe.site.field.is_some() { probe.handler.offset } else { probe.offset(target) };
        let edge = probe.edge(target.object(t).filter(|_| probe.subject != Subject::None), offset);
        // SAFETY: this is its handler.
        unsafe { probe.tool::<T>() }.synchronized(&probe.here(t, fp), edge);
    }
}

extern "C" fn on_anything(t: &Thread, probe: ProbeRef, fp: usize) {
    if !t.is_silent() {
        probe.fire_in_rust(&probe.here(t, fp), Target::in_arguments(t));
    }
}
