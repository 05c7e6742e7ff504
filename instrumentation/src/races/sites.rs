//! Decides what the detector does at each site, and keeps that in a table by the site's number.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::{Constant, Insn, Kind, access};
use derny_vm::classes::{ClassRef, Field, FieldRef, MethodRef, Shape, known};
use derny_vm::memory::Mapping;
use derny_vm::object::Obj;
use derny_vm::options::flags;
use derny_vm::probes::{Description, Event, Mode, Site};

use super::library::{FieldTraits, JACOCO_DATA, OPTIMISTIC_READ, Role, STAMPED_LOCK, Treatment};
use super::suppressions::Suppressions;
use super::{local_sampling, quiet};
use crate::selection::Selection;

const JACOCO_INIT: &str = "$jacocoInit";

/// All zeros are the first.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Task {
    Nothing,
    /// With the field's number among its object's variables.
    CheckField(u32),
    CheckElement,
    AcquireFreeze,
    Freeze,
    /// A method's entry or exit.
    Cross {
        /// Whether the thread's reads are optimistic from here on, if that changes.
        optimism: Option<bool>,
        /// If the library's synchronization inside it may be quiet.
        is_quiet_root: bool,
        /// If a local policy samples the method.
        is_call: bool,
        /// It numbers the entries of those methods.
        method: u32,
    },
}

/// The task at an access and whether that is a write, in the word that the VM keeps beside the probe.
#[derive(Clone, Copy)]
pub struct Note(pub u32);

impl Note {
    // Fields have smaller numbers.
    const ELEMENT: u32 = u32::MAX >> 1;
    const FREEZE: u32 = Self::ELEMENT - 1;
    const NOTHING: u32 = Self::ELEMENT - 2;

    pub fn new(task: Task, is_write: bool) -> Self {
        let number = match task {
            Task::CheckField(number) => number,
            Task::CheckElement => Self::ELEMENT,
            Task::AcquireFreeze => Self::FREEZE,
            _ => Self::NOTHING,
        };
        Self(number << 1 | u32::from(is_write))
    }

    #[inline(always)]
    pub fn is_write(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub fn task(self) -> Task {
        match self.0 >> 1 {
            Self::NOTHING => Task::Nothing,
            Self::ELEMENT => Task::CheckElement,
            Self::FREEZE => Task::AcquireFreeze,
            number => Task::CheckField(number),
        }
    }
}

pub struct Sites {
    tasks: Mapping,
    selection: Arc<Selection>,
    suppressions: &'static Suppressions,
    methods: AtomicU32,
    has_quiet_edges: bool,
}

pub fn role_of(method: MethodRef, selection: &Selection) -> Role {
    let class = method.class();
    Role::of(class.name(), class.is_in_jdk(), |host| selection.includes_name(host, method.name, false))
}

fn is_variable(field: &Field, is_static: bool) -> bool {
    !field.is(access::FINAL) && field.is_static() == is_static
}

fn instance_variables(class: ClassRef) -> usize {
    class.ancestry().flat_map(|class| class.fields()).filter(|field| is_variable(field, false)).count()
}

/// An array's variables are its elements, a `Class`'s are the statics, and others have their inherited fields first.
pub fn variable_count(object: Obj) -> usize {
    match object.class().shape {
        Shape::ReferenceArray | Shape::PrimitiveArray => object.length(),
        Shape::Mirror => object.mirrored_class().fields().iter().filter(|field| is_variable(field, true)).count(),
        _ => instance_variables(object.class()),
    }
}

fn variable_number(field: FieldRef) -> usize {
    let inherited = field.class().superclass.filter(|_| !field.is_static()).map_or(0, instance_variables);
    let earlier = &field.class().fields()[..field.index.into()];
    inherited + earlier.iter().filter(|other| is_variable(other, field.is_static())).count()
}

impl Sites {
    pub fn new(
        selection: &Arc<Selection>,
        suppressions: &'static Suppressions,
        has_quiet_edges: bool,
    ) -> Result<Self, String> {
        let tasks = Mapping::anywhere(Site::MOST * size_of::<Task>());
        let tasks = tasks.map_err(|error| format!("no address space for the race detector: {error}"))?;
        Ok(Self { tasks, selection: Arc::clone(selection), suppressions, methods: 0.into(), has_quiet_edges })
    }

    pub fn role_of(&self, method: MethodRef) -> Role {
        role_of(method, &self.selection)
    }

    pub fn is_quiet_root(&self, method: MethodRef) -> bool {
        self.has_quiet_edges && quiet::is_root(method)
    }

    #[inline]
    fn entry(&self, site: &Site) -> *mut Task {
        (self.tasks.range().start as *mut Task).wrapping_add(site.id as usize)
    }

    #[inline]
    pub fn task(&self, site: &Site) -> Task {
        // SAFETY: the table has an entry for each site, which is zero or was written before the site was published.
        unsafe { self.entry(site).read() }
    }

    /// `None` if the site needs no probe.
    pub fn plan(&self, site: &Site) -> Option<Task> {
        let task = match site.event {
            Event::Freeze => (self.role_of(site.method) == Role::Application).then_some(Task::Freeze),
            Event::Enter | Event::Exit => self.at_boundary(site),
            event if event.is_access() => self.at_access(site),
            _ => None,
        }?;
        // SAFETY: as in `task`. Sites are planned one at a time, and this one will keep its number.
        unsafe { self.entry(site).write(task) };
        Some(task)
    }

    fn at_access(&self, site: &Site) -> Option<Task> {
        let final_field = (!flags().elide_final_field_probes).then_some(Task::Nothing);
        match (self.treatment(site), site.field) {
            (Treatment::Checked, None) => (!is_coverage_probe(site)).then_some(Task::CheckElement),
            (Treatment::Checked, Some(field)) => Some(Task::CheckField(variable_number(field) as u32)),
            (Treatment::FinalReference, _) if !site.event.is_write() => Some(Task::AcquireFreeze),
            (Treatment::FinalReference | Treatment::Final, _) => final_field,
            (Treatment::Lazy | Treatment::Ignored, field) => {
                let rule = field.and_then(|field| self.suppressions.making_lazy(|| format!("{field:?}")));
                rule.map(|hits| hits.fetch_add(1, Relaxed));
                None
            }
        }
    }

    pub fn treatment(&self, access: &Description) -> Treatment {
        // The variables of a `Class` are the statics, so its own fields have no number.
        let is_of_class = |field: FieldRef| known::CLASS.is(field.class()) && !field.is_static();
        if access.mode != Mode::Plain || access.field.is_some_and(is_of_class) {
            return Treatment::Ignored;
        }
        let field = access.field.map(|field| FieldTraits {
            name: field.name,
            flags: field.access,
            is_in_jdk: field.class().is_in_jdk(),
            races_on_purpose: is_lazy_init(field) || self.suppressions.making_lazy(|| format!("{field:?}")).is_some(),
        });
        self.role_of(access.method).treatment(access.kind, field)
    }

    fn at_boundary(&self, site: &Site) -> Option<Task> {
        let (method, is_entry) = (site.method, site.event == Event::Enter);
        let optimism = match (method.class().name() == STAMPED_LOCK, is_entry) {
            (true, true) => method.is(access::PUBLIC).then_some(false),
            (true, false) => (method.name == OPTIMISTIC_READ).then_some(true),
            (false, true) => None,
            (false, false) => reads_optimistically(method).then_some(false),
        };
        let is_call = local_sampling::is_enabled() && self.role_of(method).checks();
        let is_quiet_root = self.is_quiet_root(method);
        let method = if is_call && is_entry { self.methods.fetch_add(1, Relaxed) } else { 0 };
        (optimism.is_some() || is_quiet_root || is_call).then_some(Task::Cross {
            optimism,
            is_quiet_root,
            is_call,
            method,
        })
    }
}

fn is_lazy_init(field: FieldRef) -> bool {
    let is_named = |descriptor: &str| {
        descriptor.strip_suffix("LazyInit;").is_some_and(|start| start == "L" || start.ends_with(['/', '$']))
    };
    field.info().is_some_and(|info| {
        let pool = field.class().pool();
        info.attributes.annotation_types(pool).chain(info.attributes.invisible_annotation_types(pool)).any(is_named)
    })
}

fn reads_optimistically(method: MethodRef) -> bool {
    method.body().code.instructions().any(|(_, insn)| match insn {
        Insn::Invoke(_, index) => method.class().pool().member(index).name == OPTIMISTIC_READ,
        _ => false,
    })
}

/// JaCoCo starts a method by putting its class's `boolean[]` in a local, and marks code as run with `local[n] = true`.
fn is_coverage_probe(site: &Site) -> bool {
    if site.kind != Kind::Byte || !site.event.is_write() || site.method.code_size() == 0 {
        return false;
    }
    let (code, pool) = (&site.method.body().code, site.method.class().pool());
    let fetches_array = |insn| match insn {
        Insn::Invoke(_, index) => pool.member(index).name == JACOCO_INIT,
        Insn::Ldc(index) => {
            matches!(pool.get(index), Some(Constant::Dynamic { .. })) && pool.member(index).name == JACOCO_DATA
        }
        _ => false,
    };
    if !fetches_array(code.at(0).0) {
        return false;
    }
    let before = Vec::from_iter(code.instructions_between(0, site.bci.into()).map(|(_, insn)| insn));
    let local = before.iter().find_map(|insn| if let Insn::Store(_, local) = insn { Some(*local) } else { None });
    matches!(before[..], [.., Insn::Load(Kind::Reference, array), _, Insn::Int(1)] if Some(array) == local)
}
