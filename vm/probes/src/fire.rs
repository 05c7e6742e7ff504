//! Carries out one probe in Rust: for the interpreter, for the runtime, and where compiled code calls a tool.

use derny_classfile::Kind;
use derny_code::frames::layout::slot_offset;
use derny_code::frames::{Word, calling_frame};
use derny_model::classes::{MethodRef, known};
use derny_model::handles::Handle;
use derny_model::known_members;
use derny_model::object::value::Value;
use derny_model::object::{Obj, layout};
use derny_runtime::calls::{call, call_in_registers, call_virtual};
use derny_runtime::errors::{OUT_OF_MEMORY, Result, STACK_OVERFLOW};
use derny_runtime::objects;
use derny_runtime::prelude::*;
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use smallvec::SmallVec;

use crate::plan::plan_of;
use crate::probe::{Action, Payload, Probe, Subject};
use crate::setup::{listeners, needs_of, tools};
use crate::site::{Event, Site};
use crate::tool::{Access, Here, Synchronization};
use crate::{first_uses, report, virtual_threads};

known_members! {
    THROWABLE = "java/lang/Throwable" {
        method PRINT_STACK_TRACE = "printStackTrace" "()V";
    }
    SHUTDOWN = "java/lang/Shutdown" {
        method HALT = "halt" "(I)V";
    }
}

/// What a probe is about. It holds raw addresses, which last until the thread next stops.
#[derive(Clone, Copy, Default)]
pub(crate) struct Target {
    /// At a method's exit, the exception that leaves it.
    pub object: usize,
    /// An element's index, or an offset for synchronization that names neither a field nor an element.
    pub number: usize,
    /// What is written, read or returned, as a register holds it.
    pub value: u64,
}

impl Target {
    #[inline(always)]
    pub fn object<'t>(self, _running: &'t Thread) -> Option<Obj<'t>> {
        // SAFETY: it is zero or was taken from a root since the thread last stopped.
        unsafe { Obj::from_address(self.object) }
    }

    /// The value as the number and the reference that tools get.
    fn value<'t>(self, _running: &'t Thread, kind: Kind) -> (i64, Option<Obj<'t>>) {
        match kind {
            // SAFETY: as in `object`.
            Kind::Reference => (0, unsafe { Obj::from_address(self.value as usize) }),
            Kind::Void => (0, None),
            Kind::Long | Kind::Double => (self.value as i64, None),
            _ => ((self.value as i32).into(), None),
        }
    }

    /// Only the object, and as many ints as there are. A load that is wider than code's store would stall.
    #[inline(always)]
    pub fn with_ints(t: &Thread, count: usize) -> Self {
        // SAFETY: it is a reference, and an int is the low half of its word.
        let int = |index| unsafe { std::ptr::from_ref::<usize>(&t.arguments()[index]).cast::<u32>().read_volatile() };
        let [number, value] = [1, 2].map(|index| if index <= count { int(index) } else { 0 });
        Self { object: t.arguments()[0], number: number as usize, value: value.into() }
    }

    #[inline(always)]
    pub fn in_arguments(t: &Thread) -> Self {
        // SAFETY: it is a reference. Code has just stored the words singly, and one wide load would stall on them.
        let [object, number, value] = [0, 1, 2].map(|index| unsafe { std::ptr::read_volatile(&t.arguments()[index]) });
        Self { object, number, value: value as u64 }
    }
}

impl Probe {
    #[inline]
    pub(crate) fn offset(&self, target: Target) -> usize {
        self.fixed_offset().unwrap_or_else(|| match self.subject {
            Subject::Element(_) => layout::array_base() + self.site.kind.size() * target.number as u32 as usize,
            _ => target.number,
        })
    }

    fn edge<'t>(&self, object: Option<Obj<'t>>, offset: usize) -> Synchronization<Obj<'t>> {
        Synchronization::at(self.site, self.site.event, object, offset)
    }

    /// Shows `visit` the acquires or the release that a probe on synchronization stands for.
    fn edges<'t>(&self, t: &'t Thread, target: Target, mut visit: impl FnMut(Synchronization<Obj<'t>>)) {
        match self.action {
            Action::FirstUse(class) => {
                first_uses::take_due(t, class).iter().for_each(|due| visit(self.edge(Some(due.mirror(t)), 0)))
            }
            _ => visit(self.edge(target.object(t).filter(|_| self.subject != Subject::None), self.offset(target))),
        }
    }

    fn audience(&self) -> Option<u8> {
        if let Action::Synchronize(only) = self.action { only } else { None }
    }

    /// Does what needs no Java code.
    #[inline(never)]
    pub(crate) fn fire_in_rust(&self, at: &Here, target: Target) {
        let (t, site) = (at.thread, self.site);
        let tool = match self.action {
            Action::Call(tool) => &tools()[usize::from(tool)],
            Action::Count(counter) => return counter.add(t, 1),
            _ => {
                let tell = |edge| listeners(self.audience()).for_each(|tool| tool.synchronized(at, edge));
                return self.edges(t, target, tell);
            }
        };
        match (site.event, target.object(t).filter(|_| self.subject != Subject::None)) {
            (_, None) => tool.reached(at, site),
            (Event::Allocation, Some(object)) => tool.allocated(at, site, object),
            (Event::Throw, Some(object)) => tool.thrown(at, site, object),
            (Event::Freeze, Some(object)) => tool.frozen(at, site, object),
            (_, Some(object)) => {
                let (bits, reference) = target.value(t, self.value_kind());
                let offset = match site.event.is_on_element() {
                    true => Access::to_element(object, target.number as u32 as usize).offset,
                    false => self.offset(target),
                };
                let access = Access { object, offset, bits, reference };
                if self.payload == Payload::Read {
                    tool.was_read(at, site, access)
                } else {
                    tool.access(at, site, access)
                }
            }
        }
    }

    #[inline(always)]
    fn snippet_arguments<'s>(&self, t: &Thread<'s>, target: Target) -> SmallVec<[Value<'s>; 5]> {
        let reference = |object: Option<Obj>| Value::Reference(object.map(|object| t.handle(object)));
        let mut arguments = SmallVec::new();
        if self.subject != Subject::None {
            arguments.push(reference(target.object(t)));
        }
        if self.site.event.is_on_element() {
            arguments.push(Value::Int(target.number as i32));
        }
        arguments.push(Value::Int(self.site.id as i32));
        if matches!(self.payload, Payload::Written | Payload::Read | Payload::Outcome) {
            let (bits, object) = target.value(t, self.value_kind());
            arguments.extend([Value::Long(bits), reference(object)]);
        }
        if self.payload == Payload::Outcome {
            arguments.push(reference(target.object(t)));
        }
        arguments
    }

    /// Carries out [`Action::Together`]. Compiled code cannot take an error there.
    fn fire_together(&self, t: &mut Thread, fp: Option<Word>, target: Target) {
        let probes = plan_of(self.site.method).and_then(|plan| plan.at(self.site.bci.into()));
        let object = target.object(t).map(|object| t.handle(object));
        let read = target.value(t, self.site.kind).1.map(|read| t.handle(read));
        for probe in &probes.expect("the probe is part of that plan").together {
            let value = read.map_or(target.value, |read| read.get(t).address() as u64);
            let object = Obj::address_or_null(object.map(|object| object.get(t)));
            _ = probe.fire(t, fp, Target { object, value, ..target }, true);
        }
    }

    /// Carries out the probe if its filter passes. `fp` is the frame of its site, unless the runtime reports it.
    /// Only a snippet fails, and not if it `is_quiet`.
    pub(crate) fn fire(&self, t: &mut Thread, fp: Option<Word>, target: Target, is_quiet: bool) -> Result<()> {
        if t.is_silent() || !self.filter.passes(t, target.object(t).filter(|_| self.subject != Subject::None)) {
            return Ok(());
        }
        t.scope(|t| match self.action {
            Action::Snippet(method) => {
                let mut arguments = self.snippet_arguments(t, target);
                if self.payload == Payload::Arguments {
                    match t.silently(|t| boxed_arguments(t, self.site.method)) {
                        Ok(array) => arguments.push(array.into()),
                        Err(thrown) if is_quiet => {
                            t.catch(thrown);
                            return Ok(());
                        }
                        Err(thrown) => return Err(thrown),
                    }
                }
                if is_quiet {
                    run_snippet_quietly(t, method, &arguments);
                    return Ok(());
                }
                run_snippet(t, method, &arguments)
            }
            Action::Pause(tool) => {
                let object = target.object(t).filter(|_| self.subject != Subject::None).map(|object| t.handle(object));
                tools()[usize::from(tool)].pause(t, self.site, object, self.offset(target));
                Ok(())
            }
            Action::Together => {
                self.fire_together(t, fp, target);
                Ok(())
            }
            Action::InnerArrays(_) | Action::ConstructedValue => {
                if let Some(object) = target.object(t).map(|object| t.handle(object)) {
                    report::allocations_within(t, self, object);
                }
                Ok(())
            }
            _ if self.needs_runtime() => {
                let held = |edge: Synchronization<Obj>| edge.with_object(edge.object.map(|object| t.handle(object)));
                let mut edges = SmallVec::<[_; 1]>::new();
                self.edges(t, target, |edge| edges.push(held(edge)));
                edges.into_iter().for_each(|edge| tell_listeners(t, edge, self.audience()));
                if self.site.event == Event::Release(SyncKind::ThreadStart) {
                    virtual_threads::after_starting(t);
                }
                Ok(())
            }
            _ => {
                self.fire_in_rust(&Here { thread: t, code: fp.map(|fp| (fp, self.position)) }, target);
                Ok(())
            }
        })
    }
}

/// The arguments of `method`, whose unoptimized frame has called the runtime at its entry.
fn boxed_arguments<'s>(t: &mut Thread<'s>, method: MethodRef) -> Result<Handle<'s>> {
    let (fp, mut slot) = (calling_frame(t).fp, 0);
    let read = |kind: Kind| {
        let bits = fp.offset(slot_offset(slot)).get() as u64;
        slot += kind.slots();
        // SAFETY: no instruction has run, so the local holds the argument.
        (kind, unsafe { Value::from_bits(t, kind, bits) })
    };
    let values = Vec::from_iter(method.argument_kinds().map(read));
    let class = known::OBJECT.get(t)?.array(t)?;
    let array = objects::new_array(t, class, values.len() as i32)?;
    for (index, (kind, value)) in values.into_iter().enumerate() {
        objects::box_value(t, kind, value)?.inspect(|&boxed| array.set_element(t, index, boxed));
    }
    Ok(array)
}

impl<Object> Synchronization<Object> {
    fn with_object<Other>(&self, object: Option<Other>) -> Synchronization<Other> {
        Synchronization { kind: self.kind, is_acquire: self.is_acquire, object, offset: self.offset, site: self.site }
    }

    /// `event` is the site's.
    #[inline(always)]
    pub(crate) fn at(site: &'static Site, event: Event, object: Option<Object>, offset: usize) -> Self {
        let (Event::Acquire(kind) | Event::Release(kind)) = event else { unreachable!("it synchronizes") };
        Self { kind, is_acquire: matches!(event, Event::Acquire(_)), object, offset, site: Some(site) }
    }

    pub(crate) fn new(kind: SyncKind, is_acquire: bool, object: Option<Object>, offset: usize) -> Self {
        Self { kind, is_acquire, object, offset, site: None }
    }
}

pub(crate) fn tell_listeners(t: &mut Thread, edge: Synchronization<Handle>, only: Option<u8>) {
    let raw = edge.with_object(edge.object.map(|object| object.get(t)));
    listeners(only).for_each(|tool| tool.synchronized(&Here::in_runtime(t), raw));
    let in_java = (0..).zip(tools()).filter(|&(index, _)| needs_of(index).java_on_synchronization);
    for (_, tool) in in_java.filter(|&(index, _)| only.is_none_or(|only| only == index)) {
        t.scope(|t| tool.synchronized_in_java(t, edge));
    }
}

/// What compiled code calls for a probe that may collect. Its address is the last of the arguments.
pub(crate) fn from_runtime_call(t: &mut Thread) -> Result<()> {
    // SAFETY: code passes the address of a probe, which lasts as long as the code.
    unsafe { &*(t.arguments()[3] as *const Probe) }.fire(t, None, Target::in_arguments(t), true)
}

/// Calls a tool's Java method with the thread silent. Only a stack overflow or a lack of memory comes back as an
/// error; any other exception ends the run.
pub fn run_snippet(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<()> {
    t.silently(|t| call_in_registers(t, method, arguments)).map_err(|thrown| {
        let exception = t.catch(thrown);
        check_escaping(t, exception);
        t.throw(exception)
    })
}

/// The same where the program cannot take an error, so that it only ends the snippet. An exception may be pending.
pub fn run_snippet_quietly(t: &mut Thread, method: MethodRef, arguments: &[Value]) {
    let pending = t.check_exception().err().map(|thrown| t.catch(thrown));
    if let Err(thrown) = run_snippet(t, method, arguments) {
        t.catch(thrown);
    }
    pending.map(|exception| t.throw(exception));
}

/// `exception` is leaving a snippet. Returns only if the program may see it.
pub(crate) fn check_escaping(t: &mut Thread, exception: Handle) {
    if [STACK_OVERFLOW, OUT_OF_MEMORY].iter().any(|class| class.includes(exception.get(t))) {
        return;
    }
    eprintln!("derny: a tool's snippet threw an exception");
    t.silently(|t| {
        if let Err(thrown) = PRINT_STACK_TRACE.get(t).and_then(|print| call_virtual(t, print, &[exception.into()])) {
            t.catch(thrown);
        }
        _ = HALT.get(t).and_then(|halt| call(t, halt, &[1.into()]));
    });
    std::process::exit(1)
}
