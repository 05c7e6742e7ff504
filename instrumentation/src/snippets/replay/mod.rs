//! Tools and policies in Java on a trace. A VM that runs no program calls their snippets, all on one thread.
//!
//! `stand_ins` are the objects and threads that the snippets see, and `natives` answer for those.

mod natives;
mod stand_ins;

use std::io::Read;

use derny_vm::model::classes::MethodRef;
use derny_vm::model::handles::Handle;
use derny_vm::model::object::value::Value;
use derny_vm::probes::{self as vm, Tool, run_snippet_quietly};
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::library::Native;
use derny_vm::threads::Thread;
use natives::{KnownSite, PRESENT};
use stand_ins::{IS_WATCHED, SIZE, StandIns};

use super::descriptions::{self, NO_SITE};
use super::hooks::{Hook, Trigger};
use super::tool;
use crate::java_code::{Detail, explain};
use crate::races::replay::{Finding, Listener, Replay};
use crate::trace::{self, Event, EventKind, Place, Reader, What};

/// For the boot loader of such a VM.
pub fn find_native(method: MethodRef) -> Option<Native> {
    natives::find_native(method).or_else(|| super::find_native(method))
}

/// Fails if a snippet of the tools, which have been prepared, would miss events in a trace that has these kinds.
pub fn check_events(kinds: &[EventKind]) -> Result<(), String> {
    for hook in tool::all().iter().flat_map(|tool| tool.hooks()) {
        let (name, annotation) = (format!("{}.{}", hook.method.class(), hook.method.name()), hook.trigger.annotation());
        let kind = match (hook.trigger, hook.trigger.event()) {
            (Trigger::Start | Trigger::Exit, _) => continue,
            (Trigger::Acquire | Trigger::Release, _) => EventKind::Synchronization,
            (Trigger::Collection, _) => EventKind::Collections,
            (Trigger::Death, _) => EventKind::Deaths,
            (_, Some(event)) if event.is_write() => EventKind::Writes,
            (_, Some(event)) if event.is_access() => EventKind::Reads,
            (_, Some(vm::Event::Allocation)) => EventKind::Allocations,
            (_, Some(vm::Event::Throw)) => EventKind::Throws,
            _ => return Err(format!("{name} is marked @{annotation}, and no trace has such events")),
        };
        let mut needed = [kind].into_iter().chain(hook.takes_value().then_some(EventKind::Values));
        if let Some(missing) = needed.find(|kind| !kinds.contains(kind)) {
            return Err(format!("{name} needs {}, which the trace lacks; add that to --trace-events", missing.name()));
        }
    }
    Ok(())
}

/// Reads the trace to its end, and lets the tools finish. Gives the status that they ask for.
pub fn run(t: &mut Thread, replay: &mut Replay, reader: &mut Reader<impl Read>) -> Result<i32, trace::Error> {
    PRESENT.lock().array_base = reader.header().array_base.into();
    let hooks = tool::all().iter().flat_map(|tool| tool.hooks().copied()).collect();
    let mut tools = Tools { hooks, stand_ins: StandIns::default(), deaths: Vec::new(), is_sampling: false };
    replay.run_in_vm(t, reader, &mut tools)?;
    tools.or_exit(t, |tools, t| tools.stand_ins.act_for(t, None).map(|()| tools.tell_of_deaths(t)));
    Ok(tool::all().iter().fold(0, |status, tool| t.scope(|t| tool.finish(t, status))))
}

struct Tools {
    hooks: Vec<Hook>,
    stand_ins: StandIns,
    /// A trace has them before their collection, and a tool hears of them after it.
    deaths: Vec<u32>,
    is_sampling: bool,
}

impl Listener for Tools {
    fn meet(&mut self, event: &Event) {
        let Some(site) = event.site else { return };
        let (event, size) = match event.what {
            What::Access { place: Place::Field(_), is_write, size, .. } => (vm::Event::access(false, is_write), size),
            What::Access { place: Place::Elements { array_class, .. }, is_write, .. } => {
                (vm::Event::access(true, is_write), array_class.size.into())
            }
            What::Allocation { .. } => (vm::Event::Allocation, 0),
            What::Throw { .. } => (vm::Event::Throw, 0),
            What::Synchronization { kind, is_acquire: true, .. } => (vm::Event::Acquire(kind), 0),
            What::Synchronization { kind, .. } => (vm::Event::Release(kind), 0),
            _ => return,
        };
        PRESENT.lock().sites.entry(site.id).or_insert_with(|| KnownSite {
            site: site.clone(),
            event,
            size: size as usize,
        });
    }

    fn has_tools(&self) -> bool {
        !self.hooks.is_empty()
    }

    fn hear(&mut self, t: &mut Thread, event: &Event, is_sampling: bool) -> Vec<Finding> {
        let mut present = PRESENT.lock();
        (present.site, present.is_sampling, self.is_sampling) =
            (event.site.map(|site| site.id), is_sampling, is_sampling);
        if present.thread_name != event.thread.name {
            present.thread_name.clone_from(&event.thread.name);
        }
        drop(present);
        self.or_exit(t, |tools, t| tools.fire(t, event));
        std::mem::take(&mut PRESENT.lock().found)
    }
}

impl Tools {
    /// Only a lack of memory gets here, after which the results would be wrong.
    fn or_exit(&mut self, t: &mut Thread, body: impl FnOnce(&mut Self, &mut Thread) -> Result<()>) {
        if let Err(thrown) = body(self, t) {
            eprintln!("derny-lab: the replay failed: {}", explain(t, thrown, Detail::Message));
            std::process::exit(1);
        }
    }

    /// Calls the hooks of `trigger` that take a value, or those that take none.
    fn call(
        &self,
        t: &mut Thread,
        trigger: Trigger,
        with_value: bool,
        about: Option<Handle>,
        arguments: &[Value],
    ) -> Result<()> {
        let is_due = |t: &Thread, hook: &Hook| {
            !hook.is_sampled
                || self.is_sampling
                || about.is_some_and(|object| object.get(t).get::<u8>(&IS_WATCHED) != 0)
        };
        let mut hooks = self.hooks.iter().filter(|hook| hook.trigger == trigger && hook.takes_value() == with_value);
        hooks.try_for_each(|hook| if is_due(t, hook) { vm::run_snippet(t, hook.method, arguments) } else { Ok(()) })
    }

    fn tell_of_deaths(&mut self, t: &mut Thread) {
        for id in std::mem::take(&mut self.deaths) {
            let hooks = self.hooks.iter().filter(|hook| hook.trigger == Trigger::Death);
            hooks.for_each(|hook| run_snippet_quietly(t, hook.method, &[Value::Long(id.into())]));
        }
    }

    fn fire(&mut self, t: &mut Thread, event: &Event) -> Result<()> {
        let site = Value::Int(event.site.map_or(NO_SITE, |site| site.id as i32));
        self.stand_ins.act_for(t, Some(event.thread))?;
        if !matches!(event.what, What::Death { .. } | What::Collection { .. }) {
            self.tell_of_deaths(t);
        }
        match event.what {
            What::Access { object, place: Place::Field(field), is_write, .. } => {
                let object = self.stand_ins.placed(t, object, (!field.is_static()).then_some(&field.class))?;
                self.call(
                    t,
                    Trigger::Planned(vm::Event::access(false, is_write)),
                    false,
                    Some(object),
                    &[object.into(), site],
                )
            }
            What::Access { object, place: Place::Elements { array_class, ref indices }, is_write, .. } => {
                let (array, trigger) = (
                    self.stand_ins.placed(t, object, Some(array_class))?,
                    Trigger::Planned(vm::Event::access(true, is_write)),
                );
                indices.clone().try_for_each(|index| {
                    self.call(t, trigger, false, Some(array), &[array.into(), Value::Int(index as i32), site])
                })
            }
            What::Value { object, class, index, is_write, ref value } => {
                let (object, access) =
                    (self.stand_ins.placed(t, object, Some(class))?, vm::Event::access(index.is_some(), is_write));
                let (bits, reference) = match *value {
                    trace::Value::Number { bits, .. } => (bits, None),
                    trace::Value::Reference(held) => {
                        (0, held.map(|(id, class)| self.stand_ins.object(t, id, Some(class))).transpose()?)
                    }
                };
                let place = [object.into()].into_iter().chain(index.map(|index| Value::Int(index as i32)));
                let arguments = Vec::from_iter(place.chain([site, Value::Long(bits), reference.into()]));
                self.call(
                    t,
                    if is_write { Trigger::Planned(access) } else { Trigger::After(access) },
                    true,
                    Some(object),
                    &arguments,
                )
            }
            What::Allocation { object, class, size, .. } => {
                let object = self.stand_ins.placed(t, object, Some(class))?;
                object.get(t).set(&SIZE, size as i64);
                self.call(t, Trigger::Planned(vm::Event::Allocation), false, Some(object), &[object.into(), site])
            }
            What::Throw { class, .. }
                if self.hooks.iter().any(|hook| hook.trigger.event() == Some(vm::Event::Throw)) =>
            {
                let thrown = self.stand_ins.exception(t, class)?;
                self.call(t, Trigger::Planned(vm::Event::Throw), false, None, &[thrown.into(), site])
            }
            What::Synchronization { kind, is_acquire, object, offset, .. } => {
                let Some(kind) = descriptions::sync_constant(kind) else { return Ok(()) };
                let object = object.map(|(object, class)| self.stand_ins.placed(t, object, Some(class))).transpose()?;
                let arguments = [kind.into(), object.into(), Value::Long(offset as i64), site];
                self.call(t, if is_acquire { Trigger::Acquire } else { Trigger::Release }, false, object, &arguments)
            }
            What::Collection { is_full, .. } => {
                self.call(t, Trigger::Collection, false, None, &[is_full.into()]).map(|()| self.tell_of_deaths(t))
            }
            What::Death { object } => {
                self.deaths.extend(self.stand_ins.forget(t, object).then_some(object));
                Ok(())
            }
            What::Named => self.stand_ins.rename(t, &event.thread.name),
            What::Detached => {
                self.stand_ins.act_for(t, None)?;
                self.stand_ins.forget_thread(event.thread.id);
                Ok(())
            }
            What::Throw { .. } | What::Freeze { .. } => Ok(()),
        }
    }
}
