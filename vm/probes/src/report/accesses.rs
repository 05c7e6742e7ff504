//! Single reads and writes that the runtime makes.

use derny_classfile::{Insn, Kind, access};
use derny_code::frames::java_frames;
use derny_model::Kept;
use derny_model::classes::{FieldRef, Shape, Trait};
use derny_model::handles::Handle;
use derny_model::object::value::Value;
use derny_model::object::{Obj, layout};
use derny_runtime::errors::Result;
use derny_runtime::objects::references;
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use derny_threads::probe_state::Mask;

use super::{Requester, acquire, class_used, fire_all, release};
use crate::plan::{Operation, Probes};
use crate::probe::{Filter, ProbeRef};
use crate::setup::needs;
use crate::site::{Description, Event, Mode};
use crate::{first_uses, plan};

/// The field that lies at `offset` in `object`, or for a mirror among its class's statics.
pub fn field_at(object: Obj, offset: usize) -> Option<FieldRef> {
    let mirrored = (object.class().shape == Shape::Mirror).then(|| object.mirrored_class());
    let statics = mirrored.into_iter().flat_map(|class| class.fields()).filter(|field| field.is_static());
    let own = object.class().ancestry().flat_map(|class| class.fields()).filter(|field| !field.is_static());
    own.chain(statics).find(|field| field.offset() == offset)
}

/// The probes of the `aaload` or `aastore` of optimized code that the native method stands in for. That code fires them.
fn probes_of_instruction(t: &Thread) -> Option<Kept<Probes>> {
    let (method, bci) = java_frames(t).find_map(|frame| Some((frame.method, frame.bci?)))?;
    matches!(method.body().code().at(bci).0, Insn::ArrayLoad(_) | Insn::ArrayStore(_)).then_some(())?;
    plan::plan_of(method)?.at(bci)
}

/// One access by `Unsafe`, reflection or JNI.
#[derive(Clone, Copy)]
pub struct Accessed<'h> {
    /// `None` outside the heap, where only synchronization is reported.
    pub object: Option<Handle<'h>>,
    /// In an array, by its [`derny_model::classes::Class::index_scale`].
    pub offset: usize,
    pub kind: Kind,
    pub mode: Mode,
    pub reads: bool,
    pub writes: Option<Value<'h>>,
    /// It is looked for if it is not given.
    pub field: Option<FieldRef>,
}

impl<'h> Accessed<'h> {
    #[inline]
    pub fn field(object: Handle<'h>, field: FieldRef, writes: Option<Value<'h>>) -> Self {
        let mode = if field.is(access::VOLATILE) { Mode::Volatile } else { Mode::Plain };
        Self {
            object: Some(object),
            offset: field.offset(),
            kind: field.kind,
            mode,
            reads: writes.is_none(),
            writes,
            field: Some(field),
        }
    }

    pub fn element(t: &Thread, array: Handle<'h>, index: usize, writes: Option<Value<'h>>) -> Self {
        let (kind, reads) = (array.class(t).element_kind(), writes.is_none());
        Self {
            object: Some(array),
            offset: layout::array_base() + index * kind.size(),
            kind,
            mode: Mode::Plain,
            reads,
            writes,
            field: None,
        }
    }

    fn sync_kind(&self) -> Option<SyncKind> {
        self.mode.sync_kind(self.reads && self.writes.is_some())
    }

    /// Whether some tool may want more than the synchronization, which takes a site to find out.
    pub(super) fn needs_site(&self, t: &Thread, object: Obj) -> bool {
        let passes = |is_acquire| Filter::of_synchronization(needs().of_listeners, is_acquire).passes(t, Some(object));
        // The field may be a final one.
        let is_freezing = || match self.writes {
            Some(Value::Reference(Some(held))) => t.passes(Mask::Freezes, Some(held.get(t))),
            _ => false,
        };
        !needs().samples_all_accesses
            || t.passes(Filter::Sampled.mask(self.writes.is_some()), Some(object))
            || is_freezing()
            || needs().has_lazy_accesses
                && self.kind == Kind::Reference
                && self.mode == Mode::Plain
                && passes(self.reads)
    }

    pub(super) fn probes(&self, t: &Thread, object: Obj, requester: &Requester) -> Option<Kept<Probes>> {
        let (is_array, end) = (object.class().is_array(), self.offset + self.kind.size());
        let field = self.field.or_else(|| (!is_array).then(|| field_at(object, self.offset))?);
        let elements = || layout::array_base()..=layout::array_base() + object.length() * object.class().index_scale();
        (field.is_some() || is_array && elements().contains(&self.offset) && elements().contains(&end)).then_some(())?;
        if let Some(probes) = (is_array && object.class().has(Trait::Flat)).then(|| probes_of_instruction(t)).flatten()
        {
            // If the code deoptimizes meanwhile, the interpreter fires those that come after.
            if probes.takes_value_read() {
                let index = (self.offset - layout::array_base()) / object.class().index_scale();
                t.context.probes.remembered.set([object.address(), index]);
            }
            return None;
        }
        let description = requester.describe(t, Event::access(is_array, !self.reads))?;
        let operation =
            if self.reads && self.writes.is_some() { Operation::ReadModifyWrite } else { Operation::Single };
        Some(plan::of_call_by(t, Description { field, kind: self.kind, mode: self.mode, ..description }, operation))
    }

    /// The object, which has the place as a field or as an element.
    #[inline(always)]
    fn holder(&self, t: &Thread) -> Handle<'h> {
        let (holder, kind) = (self.object.expect("the place is in the heap"), self.kind);
        let object = holder.get(t);
        assert!(match self.field {
            Some(field) => object.has_field(field) && (field.offset(), field.kind) == (self.offset, kind),
            None => {
                let (distance, size) = (self.offset.wrapping_sub(layout::array_base()), kind.size());
                kind == object.class().element_kind() && distance % size == 0 && distance / size < object.length()
            }
        });
        holder
    }

    /// Reads the field or element, and reports nothing.
    #[inline(always)]
    pub(super) fn read<'s>(self, t: &mut Thread<'s>) -> Result<Value<'s>> {
        let holder = self.holder(t);
        // SAFETY: `holder` has checked the place.
        unsafe {
            match self.kind {
                Kind::Reference => references::load(t, holder, self.offset).map(Value::from),
                kind => Ok(holder.get(t).read_value(t, self.offset, kind)),
            }
        }
    }

    /// Writes the field or element, and reports nothing.
    #[inline(always)]
    fn write(self, t: &mut Thread) -> Result<()> {
        let (holder, value) = (self.holder(t), self.writes.expect("the access is a write"));
        // SAFETY: `holder` has checked the place.
        unsafe {
            match self.kind {
                Kind::Reference => references::store(t, holder, self.offset, value.reference())?,
                kind => holder.get(t).write_value(t, self.offset, kind, value),
            }
        }
        if self.mode == Mode::Volatile {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        }
        Ok(())
    }

    /// Reads the field or element.
    #[inline(always)]
    pub fn load<'s>(self, t: &mut Thread<'s>) -> Result<Value<'s>> {
        self.around(t, move |t| self.read(t))
    }

    /// Writes the field or element.
    #[inline(always)]
    pub fn store(self, t: &mut Thread) -> Result<()> {
        self.around(t, move |t| self.write(t).map(|()| Value::Void)).map(drop)
    }

    /// A value is no place in memory.
    #[inline(always)]
    fn is_unheard(self, t: &Thread) -> bool {
        t.is_silent() || self.object.is_some_and(|object| object.class(t).is_value())
    }

    /// Reports the access that `carry_out` makes, which gives what it has read.
    #[inline(always)]
    pub(crate) fn around<'s>(
        self,
        t: &mut Thread<'s>,
        carry_out: impl FnOnce(&mut Thread<'s>) -> Result<Value<'s>>,
    ) -> Result<Value<'s>> {
        if self.is_unheard(t) { carry_out(t) } else { self.around_for(t, &Requester::taking_over(t), carry_out) }
    }

    #[inline(never)]
    pub(super) fn around_for<'s>(
        self,
        t: &mut Thread<'s>,
        requester: &Requester,
        carry_out: impl FnOnce(&mut Thread<'s>) -> Result<Value<'s>>,
    ) -> Result<Value<'s>> {
        let probes = self.before(t, requester)?;
        let read = carry_out(t)?;
        self.after(t, probes, read);
        Ok(read)
    }

    /// An access to a static field is a use of its class.
    fn use_class(&self, t: &mut Thread) {
        let mirror = self.object.map(|object| object.get(t)).filter(|object| object.class().shape == Shape::Mirror);
        let mirror = mirror.filter(|mirror| first_uses::is_new(t, mirror.mirrored_class()));
        if let Some(field) = mirror.and_then(|mirror| field_at(mirror, self.offset)).filter(|field| field.is_static()) {
            class_used(t, field.class());
        }
    }

    fn before(&self, t: &mut Thread, requester: &Requester) -> Result<Option<Kept<Probes>>> {
        self.use_class(t);
        let object = self.object.filter(|object| self.needs_site(t, object.get(t)));
        let probes = object.and_then(|object| self.probes(t, object.get(t), requester));
        let Some((object, probes)) = object.zip(probes) else {
            self.sync_kind()
                .filter(|_| self.writes.is_some() && requester.reported.get() == 0)
                .inspect(|&kind| release(t, kind, self.object, self.offset));
            return Ok(None);
        };
        for probe in requester.unreported(&probes.before) {
            for offset in self.offsets(t, object, *probe) {
                fire_all(t, &[*probe], object, offset, self.writes.unwrap_or(Value::Void))?;
            }
        }
        Ok(Some(probes))
    }

    /// An access that is wider than the array's elements touches several.
    fn offsets(&self, t: &Thread, object: Handle, probe: ProbeRef) -> impl Iterator<Item = usize> + use<> {
        let step = if object.class(t).is_array() { object.class(t).index_scale() } else { self.kind.size() };
        (self.offset..self.offset + if probe.is_synchronization() { 1 } else { self.kind.size() }).step_by(step)
    }

    /// The access has happened, so the program cannot take an error any more.
    fn after(&self, t: &mut Thread, probes: Option<Kept<Probes>>, read: Value) {
        let Some((probes, object)) = probes.zip(self.object) else {
            self.sync_kind().filter(|_| self.reads).inspect(|&kind| acquire(t, kind, self.object, self.offset));
            return;
        };
        for probe in &probes.after {
            for offset in self.offsets(t, object, *probe) {
                _ = fire_all(t, &[*probe], object, offset, read).map_err(|thrown| t.catch(thrown));
            }
        }
    }
}
