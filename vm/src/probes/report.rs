//! Events that happen in the runtime or in a native method. Their site is the call that asked for them.
//!
//! Each function does nothing while the thread is silent, and may otherwise run snippets and collect.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use derny_classfile::{Insn, Kind, access};

use super::fire::{Target, tell_listeners};
use super::plan::{self, Operation, Probes, plan_of};
use super::probe::{Action, Filter, ProbeRef};
use super::site::{Description, Event, Mode, Site, SyncKind};
use super::{Here, Synchronization, dormancy, first_uses, needs, range_loops, run_snippet, tools};
use crate::classes::{ClassRef, FieldRef, Mark, MethodRef, Shape, Trait};
use crate::frames::{JavaFrame, java_frames};
use crate::object::{Obj, arrays, layout, references};
use crate::runtime::calls::Value;
use crate::runtime::errors::Result;
use crate::threads::locks::RECURSIVE;
use crate::threads::{Handle, Thread};

/// Whether the method only passes an access or allocation on, so that it counts as its caller's.
pub fn is_plumbing(method: MethodRef) -> bool {
    let class = method.class();
    let Some(name) = class.loader.is_boot().then(|| class.name()) else { return false };
    match name {
        _ if method.has(Mark::LambdaForm) => true,
        "java/lang/reflect/Field" => {
            ["get", "set"].iter().any(|verb| method.name.starts_with(verb)) && method.has(Mark::ForceInline)
        }
        "java/lang/reflect/Constructor" | "java/lang/Class" => method.name.starts_with("newInstance"),
        "java/lang/invoke/DirectMethodHandle" => method.name == "allocateInstance",
        "java/lang/reflect/Array" | "jdk/internal/misc/Unsafe" | "sun/misc/Unsafe" => true,
        _ if name.starts_with("java/lang/invoke/VarHandle") => {
            method.has(Mark::ForceInline) || method.has(Mark::Hidden)
        }
        _ => name.starts_with("jdk/internal/reflect/") && name.contains("Accessor") && !name.contains("Generator"),
    }
}

/// The call on whose behalf the thread's native method works. Foreign code speaks for itself.
fn caller(t: &Thread) -> Option<JavaFrame> {
    let is_own = |frame: &JavaFrame| frame.bci.is_none() && frame.method.class().loader.is_boot();
    java_frames(t).find(|frame| !is_own(frame) && !is_plumbing(frame.method))
}

/// Whether the native method stands in for an `aaload` or `aastore` of optimized code, which has fired the probes.
fn stands_in_for_instruction(t: &Thread) -> bool {
    let instruction = java_frames(t).find_map(|frame| frame.bci.map(|bci| frame.method.body().code.at(bci).0));
    matches!(instruction, Some(Insn::ArrayLoad(_) | Insn::ArrayStore(_)))
}

/// Finds the [`caller`] once, for all the events of one operation.
#[derive(Default)]
struct Requester {
    call: OnceCell<Option<JavaFrame>>,
    /// How many of the operation's probes optimized code has fired already.
    reported: Cell<usize>,
}

impl Requester {
    fn describe(&self, t: &Thread, event: Event) -> Option<Description> {
        self.call.get_or_init(|| caller(t)).map(|frame| Description::new(event, frame.method, frame.bci.unwrap_or(0)))
    }
}

fn describe(t: &Thread, event: Event) -> Option<Description> {
    Requester::default().describe(t, event)
}

impl<Object> Synchronization<Object> {
    /// `None` if the thread has no Java frame. Where the runtime reports the event, this walks the stack.
    pub fn site(&self, t: &Thread) -> Option<&'static Site> {
        let event = if self.is_acquire { Event::Acquire(self.kind) } else { Event::Release(self.kind) };
        self.site
            .or_else(|| Some(plan::of_call_by(t, describe(t, event)?, Operation::Synchronization).before.first()?.site))
    }
}

fn synchronize(t: &mut Thread, kind: SyncKind, is_acquire: bool, object: Option<Handle>, offset: usize) {
    if t.is_silent() || !needs().of_listeners.synchronization {
        return;
    }
    // What happens once to a thread or a class is never filtered.
    let is_frequent = matches!(kind, SyncKind::Monitor | SyncKind::Volatile | SyncKind::Atomic | SyncKind::Opaque);
    let filter = Filter::of_synchronization(needs().of_listeners, is_acquire);
    if !is_frequent || filter.passes(t, object.map(|object| object.get(t))) {
        tell_listeners(t, Synchronization::new(kind, is_acquire, object, offset), None);
    }
    if !is_frequent {
        dormancy::end_if_tool_is_busy(t);
    }
}

#[inline]
pub fn acquire(t: &mut Thread, kind: SyncKind, object: Option<Handle>, offset: usize) {
    synchronize(t, kind, true, object, offset);
}

#[inline]
pub fn release(t: &mut Thread, kind: SyncKind, object: Option<Handle>, offset: usize) {
    synchronize(t, kind, false, object, offset);
}

/// An acquire or release of the monitor that was entered last.
pub(crate) fn last_monitor(t: &mut Thread, is_acquire: bool) {
    if let Some(entry) = t.locks.entries().last().filter(|_| !t.is_silent()) {
        // SAFETY: the entries of the lock stack are roots.
        let object = unsafe { Obj::from_address(entry & !RECURSIVE) }.map(|object| t.handle(object));
        synchronize(t, SyncKind::Monitor, is_acquire, object, 0);
    }
}

/// The thread has run the class's initializers, and is about to let other threads use the class.
pub(crate) fn class_initialized(t: &mut Thread, class: ClassRef) {
    if !t.is_silent() && class.declared_method("<clinit>", "()V").is_some() {
        release(t, SyncKind::ClassInitialization, Some(class.mirror_handle(t)), 0);
        first_uses::note_acquired(t, class);
    }
}

/// The runtime uses a class that is initialized.
pub(crate) fn class_used(t: &mut Thread, class: ClassRef) {
    for due in if t.is_silent() { Default::default() } else { first_uses::take_due(t, class) } {
        t.scope(|t| acquire(t, SyncKind::ClassInitialization, Some(due.mirror_handle(t)), 0));
    }
}

/// An exception leaves an activation of `method`.
pub(crate) fn unwound(t: &mut Thread, method: MethodRef) {
    for probe in (!t.is_silent()).then(|| plan_of(method)).flatten().map_or(&[][..], |plan| plan.unwinding()) {
        _ = probe.fire(t, None, Target::default(), true);
    }
}

fn fire_all(t: &mut Thread, probes: &[ProbeRef], object: Handle, number: usize, value: Value) -> Result<()> {
    probes.iter().try_for_each(|probe| {
        // Synchronization names an element by its offset.
        let number = match probe.site.event.is_on_element() {
            true => (number - layout::array_base()) / object.class(t).index_scale(),
            false => number,
        };
        probe.fire(t, None, Target { object: object.get(t).address(), number, value: value.to_bits(t) }, false)
    })
}

/// `object` has just been made by `clone`, reflection, a method handle or JNI, and if it is a value, constructed.
/// Gives it back.
pub fn allocation(t: &mut Thread, object: Handle) -> Result<Handle> {
    let is_wanted = !t.is_silent() && needs().sees_allocations;
    if let Some(description) = is_wanted.then(|| describe(t, Event::Allocation)).flatten() {
        fire_all(t, &plan::of_call_by(t, description, Operation::Single).after, object, 0, Value::Void)?;
    }
    Ok(object)
}

/// The field that lies at `offset` in `object`, or for a mirror among its class's statics.
pub fn field_at(object: Obj, offset: usize) -> Option<FieldRef> {
    let mirrored = (object.class().shape == Shape::Mirror).then(|| object.mirrored_class());
    let statics = mirrored.into_iter().flat_map(|class| class.fields()).filter(|field| field.is_static());
    let own = object.class().ancestry().flat_map(|class| class.fields()).filter(|field| !field.is_static());
    own.chain(statics).find(|field| field.offset() == offset)
}

/// One access by `Unsafe`, reflection or JNI.
#[derive(Clone, Copy)]
pub struct Accessed {
    /// `None` outside the heap, where only synchronization is reported.
    pub object: Option<Handle>,
    /// In an array, by its [`crate::classes::Class::index_scale`].
    pub offset: usize,
    pub kind: Kind,
    pub mode: Mode,
    pub reads: bool,
    pub writes: Option<Value>,
}

impl Accessed {
    pub fn field(object: Handle, field: FieldRef, writes: Option<Value>) -> Self {
        let mode = if field.is(access::VOLATILE) { Mode::Volatile } else { Mode::Plain };
        Self { object: Some(object), offset: field.offset(), kind: field.kind, mode, reads: writes.is_none(), writes }
    }

    pub fn element(t: &Thread, array: Handle, index: usize, writes: Option<Value>) -> Self {
        let (kind, reads) = (array.class(t).element_kind(), writes.is_none());
        Self {
            object: Some(array),
            offset: layout::array_base() + index * kind.size(),
            kind,
            mode: Mode::Plain,
            reads,
            writes,
        }
    }

    fn sync_kind(&self) -> Option<SyncKind> {
        self.mode.sync_kind(self.reads && self.writes.is_some())
    }

    /// Whether some tool may want more than the synchronization, which takes a site to find out.
    fn needs_site(&self, t: &Thread, object: Obj) -> bool {
        let passes = |is_acquire| Filter::of_synchronization(needs().of_listeners, is_acquire).passes(t, Some(object));
        !needs().samples_all_accesses
            || t.samples(Some(object))
            || needs().has_lazy_accesses
                && self.kind == Kind::Reference
                && self.mode == Mode::Plain
                && passes(self.reads)
    }

    fn probes(&self, t: &Thread, object: Obj, requester: &Requester) -> Option<&'static Probes> {
        let (is_array, end) = (object.class().is_array(), self.offset + self.kind.size());
        let field = (!is_array).then(|| field_at(object, self.offset)).flatten();
        let elements = || layout::array_base()..=layout::array_base() + object.length() * object.class().index_scale();
        (field.is_some() || is_array && elements().contains(&self.offset) && elements().contains(&end)).then_some(())?;
        (!is_array || !object.class().has(Trait::Flat) || !stands_in_for_instruction(t)).then_some(())?;
        let description = requester.describe(t, Event::access(is_array, !self.reads))?;
        let operation =
            if self.reads && self.writes.is_some() { Operation::ReadModifyWrite } else { Operation::Single };
        Some(plan::of_call_by(t, Description { field, kind: self.kind, mode: self.mode, ..description }, operation))
    }

    /// Reads the place in the heap.
    pub fn load(self, t: &mut Thread) -> Result<Value> {
        self.around(t, |t| self.object.map_or(Ok(Value::Void), |object| read(t, object, self.offset, self.kind)))?
    }

    /// Writes the place in the heap.
    pub fn store(self, t: &mut Thread) -> Result<()> {
        self.around(t, |t| {
            match self.object.zip(self.writes) {
                Some((object, Value::Reference(value))) => references::store(t, object, self.offset, value)?,
                Some((object, value)) => object.get(t).set_value(t, self.offset, self.kind, value),
                None => {}
            }
            if self.mode == Mode::Volatile {
                std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            }
            Ok(())
        })?
    }

    /// Reports the access that `carry_out` makes.
    #[inline]
    pub fn around<R>(self, t: &mut Thread, carry_out: impl FnOnce(&mut Thread) -> R) -> Result<R> {
        // A value is no place in memory.
        if t.is_silent() || self.object.is_some_and(|object| object.class(t).is_value()) {
            return Ok(carry_out(t));
        }
        let probes = self.before(t)?;
        let result = carry_out(t);
        self.after(t, probes);
        Ok(result)
    }

    fn before(&self, t: &mut Thread) -> Result<Option<&'static Probes>> {
        let reported = t.probes.reported.take();
        let object = self.object.filter(|object| self.needs_site(t, object.get(t)));
        let probes = object.and_then(|object| self.probes(t, object.get(t), &Requester::default()));
        let Some((object, probes)) = object.zip(probes) else {
            self.sync_kind()
                .filter(|_| self.writes.is_some())
                .inspect(|&kind| release(t, kind, self.object, self.offset));
            return Ok(None);
        };
        // An access that is wider than the array's elements touches several.
        let step = if object.class(t).is_array() { object.class(t).index_scale() } else { self.kind.size() };
        for probe in probes.before.iter().skip(reported) {
            let size = if probe.is_synchronization() { 1 } else { self.kind.size() };
            for offset in (self.offset..self.offset + size).step_by(step) {
                fire_all(t, &[probe], object, offset, self.writes.unwrap_or(Value::Void))?;
            }
        }
        Ok(Some(probes))
    }

    fn after(&self, t: &mut Thread, probes: Option<&'static Probes>) {
        match (probes, self.object, self.sync_kind()) {
            (Some(probes), Some(object), _) => _ = fire_all(t, &probes.after, object, self.offset, Value::Void),
            (_, _, Some(kind)) if self.reads => acquire(t, kind, self.object, self.offset),
            _ => {}
        }
    }
}

fn read(t: &mut Thread, object: Handle, offset: usize, kind: Kind) -> Result<Value> {
    match kind {
        Kind::Reference => references::load(t, object, offset).map(Value::from),
        _ => Ok(object.get(t).get_value(t, offset, kind)),
    }
}

/// The values that a bulk operation is about to write, by index.
pub type NewValues<'a> = &'a dyn Fn(&mut Thread, usize) -> Result<Value>;

/// A bulk operation is about to read these elements, or to write `values` to them.
pub fn elements(t: &mut Thread, array: Handle, indices: Range<usize>, values: Option<NewValues>) -> Result<()> {
    elements_for(t, &Requester::default(), array, indices, values)
}

fn elements_for(
    t: &mut Thread,
    requester: &Requester,
    array: Handle,
    indices: Range<usize>,
    values: Option<NewValues>,
) -> Result<()> {
    if t.is_silent() || indices.is_empty() {
        return Ok(());
    }
    let first = Accessed::element(t, array, indices.start, values.map(|_| Value::Void));
    let probes = first.needs_site(t, array.get(t)).then(|| first.probes(t, array.get(t), requester)).flatten();
    // An acquire comes too early here, so lazy reads are left out.
    for probe in probes.map_or(&[][..], |probes| &probes.before) {
        if let Some(left) = requester.reported.get().checked_sub(1) {
            requester.reported.set(left);
            continue;
        }
        if let Some(for_each) = range_loops::around(t, probe)? {
            let [start, end, site] = [indices.start as i32, indices.end as i32, probe.site.id as i32].map(Value::Int);
            run_snippet(t, for_each, &[array.into(), start, end, site])?;
            continue;
        }
        match probe.action {
            Action::Count(counter) => counter.add(indices.len() as i64),
            Action::Call(tool) if !probe.takes_value() => {
                if probe.filter.passes(t, Some(array.get(t))) {
                    tools()[usize::from(tool)].range(&Here::in_runtime(t), probe.site, array.get(t), indices.clone());
                }
            }
            _ => indices.clone().try_for_each(|index| {
                t.scope(|t| {
                    let value = values.map_or(Ok(Value::Void), |values| values(t, index))?;
                    fire_all(t, &[probe], array, layout::array_base() + index * first.kind.size(), value)
                })
            })?,
        }
    }
    Ok(())
}

/// The elements are about to be copied, as far as `System.arraycopy` will get.
pub fn array_copy(t: &mut Thread, source: Handle, from: i32, target: Handle, to: i32, count: i32) -> Result<()> {
    if t.is_silent() {
        return Ok(());
    }
    let requester = &Requester { reported: t.probes.reported.take().into(), ..Requester::default() };
    let count = arrays::copied_count(source.get(t), from, target.get(t), to, count);
    let (from, to, kind) = (from as usize, to as usize, source.class(t).element_kind());
    let value = |t: &mut Thread, index| read(t, source, layout::array_base() + (index - to + from) * kind.size(), kind);
    elements_for(t, requester, source, from..from.wrapping_add(count), None)?;
    elements_for(t, requester, target, to..to.wrapping_add(count), Some(&value))
}

/// `clone` has made `copy`, and is about to fill it from `original`.
pub(crate) fn cloning(t: &mut Thread, original: Handle, copy: Handle) -> Result<()> {
    if t.is_silent() {
        return Ok(());
    }
    allocation(t, copy)?;
    let class = original.class(t);
    if class.is_array() {
        return array_copy(t, original, 0, copy, 0, original.get(t).length() as i32);
    }
    // Where no hook can fire, only volatile fields are left, and only if their acquires or releases are wanted.
    let (listeners, object) = (needs().of_listeners, Some(original.get(t)));
    let is_watched = !needs().samples_all_accesses || t.samples(object);
    let is_heard = |is_acquire| Filter::of_synchronization(listeners, is_acquire).passes(t, object);
    if !(is_watched || listeners.synchronization && (is_heard(true) || is_heard(false))) {
        return Ok(());
    }
    let fields = class.ancestry().flat_map(|class| class.fields());
    let is_reported = |field: &FieldRef| is_watched || field.is(access::VOLATILE);
    fields.filter(|field| is_reported(field) && !field.is_static() && !field.is_injected()).try_for_each(|field| {
        let value = Accessed::field(original, field, None).load(t)?;
        Accessed::field(copy, field, Some(value)).around(t, |_| ())
    })
}
