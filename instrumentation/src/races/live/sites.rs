//! Decides what the detector does at each site, and keeps that in a table by the site's number.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::{Insn, access};
use derny_vm::base::memory::Mapping;
use derny_vm::base::options::flags;
use derny_vm::model::classes::{ClassRef, FieldRef, MethodRef, Shape};
use derny_vm::model::object::Obj;
use derny_vm::probes::{Description, Event, Mode, Site};

use super::local_sampling;
use crate::memory_model::accesses::{is_frozen, is_variable, role_of, treatment_of};
use crate::memory_model::library::{FORK_JOIN_TASK, NESTED_TASK, OPTIMISTIC_READ, Role, STAMPED_LOCK, Treatment};
use crate::memory_model::order::acquires_first;
use crate::memory_model::quiet::Quiet;
use crate::races::algorithm::Kind as AccessKind;
use crate::races::suppressions::Suppressions;
use crate::selection::Selection;

/// All zeros are the first.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Task {
    Nothing,
    /// With the field's number among its object's variables.
    CheckField(u32),
    CheckElement,
    ReadFinal,
    /// By reflection or deserialization, which freezes the object as a constructor's end does.
    SetFinal,
    Freeze,
    NoteAllocation,
    /// A method's entry or exit.
    Cross {
        /// Whether the thread's reads are optimistic from here on, if that changes.
        optimism: Option<bool>,
        /// If the library's synchronization inside it may be quiet.
        is_quiet_root: bool,
        /// If the thread goes back to the task that it ran before.
        ends_task: bool,
        /// If a local policy samples the method.
        is_call: bool,
        /// It numbers the entries of those methods.
        method: u32,
    },
}

/// How an access is checked.
#[derive(Clone, Copy)]
pub struct Check {
    pub kind: AccessKind,
    /// It is atomic, and acquires.
    pub acquires: bool,
}

impl Check {
    // Fields have smaller numbers.
    const ELEMENT: u32 = u32::MAX >> 3;
    const READ_FINAL: u32 = Self::ELEMENT - 1;
    const SET_FINAL: u32 = Self::ELEMENT - 2;
    const NOTHING: u32 = Self::ELEMENT - 3;

    /// The word that the VM keeps beside the probe.
    pub fn pack(task: Task, site: &Site) -> u32 {
        let number = match task {
            Task::CheckField(number) => number,
            Task::CheckElement => Self::ELEMENT,
            Task::ReadFinal => Self::READ_FINAL,
            Task::SetFinal => Self::SET_FINAL,
            _ => Self::NOTHING,
        };
        let (is_write, is_atomic) = (site.event.is_write(), site.mode != Mode::Plain);
        let acquires = acquires_first(site.mode, is_write);
        number << 3 | u32::from(acquires) << 2 | u32::from(is_atomic) << 1 | u32::from(is_write)
    }

    #[inline(always)]
    pub fn unpack(word: u32) -> (Task, Self) {
        let task = match word >> 3 {
            Self::NOTHING => Task::Nothing,
            Self::ELEMENT => Task::CheckElement,
            Self::READ_FINAL => Task::ReadFinal,
            Self::SET_FINAL => Task::SetFinal,
            number => Task::CheckField(number),
        };
        (task, Self { kind: AccessKind::new(word & 1 != 0, word & 2 != 0), acquires: word & 4 != 0 })
    }
}

pub struct Sites {
    tasks: Mapping,
    selection: Arc<Selection>,
    suppressions: &'static Suppressions,
    methods: AtomicU32,
    notes_allocations: bool,
}

fn instance_variables(class: ClassRef) -> usize {
    class.ancestry().flat_map(|class| class.fields()).filter(|field| is_variable(field, false)).count()
}

/// An array's variables are its elements, a `Class`'s are the statics, and others have their inherited fields first.
pub fn variable_count(object: Obj) -> usize {
    match object.class().shape {
        Shape::ReferenceArray | Shape::PrimitiveArray => object.length(),
        Shape::Mirror => object.mirrored_class().fields().filter(|field| is_variable(field, true)).count(),
        _ => instance_variables(object.class()),
    }
}

fn variable_number(field: FieldRef) -> usize {
    let inherited = field.class().superclass.filter(|_| !field.is_static()).map_or(0, instance_variables);
    let earlier = field.class().fields().take(field.index.into());
    inherited + earlier.filter(|other| is_variable(other, field.is_static())).count()
}

impl Sites {
    pub fn new(
        selection: &Arc<Selection>,
        suppressions: &'static Suppressions,
        notes_allocations: bool,
    ) -> Result<Self, String> {
        let tasks = Mapping::anywhere(Site::MOST * size_of::<Task>());
        let tasks = tasks.map_err(|error| format!("no address space for the race detector: {error}"))?;
        Ok(Self { tasks, selection: Arc::clone(selection), suppressions, methods: 0.into(), notes_allocations })
    }

    pub fn role_of(&self, method: MethodRef) -> Role {
        role_of(method, &self.selection)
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
    pub fn plan(&self, site: &Site, quiet: &Quiet) -> Option<Task> {
        let task = match site.event {
            Event::Freeze => site.field.filter(|&field| is_frozen(field)).map(|_| Task::Freeze),
            Event::Allocation => (self.notes_allocations && self.role_of(site.method) == Role::Application)
                .then_some(Task::NoteAllocation),
            Event::Enter | Event::Exit => self.at_boundary(site, quiet),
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
            (Treatment::Checked, None) => Some(Task::CheckElement),
            (Treatment::Checked, Some(field)) => Some(Task::CheckField(variable_number(field) as u32)),
            (Treatment::FinalReference, _) if !site.event.is_write() => Some(Task::ReadFinal),
            (Treatment::FinalReference, Some(field)) if !is_constructor_of(site.method, field) => Some(Task::SetFinal),
            (Treatment::FinalReference | Treatment::Final, _) => final_field,
            (Treatment::Lazy | Treatment::Ignored, field) => {
                let rule = field.and_then(|field| self.suppressions.making_lazy(|| format!("{field:?}")));
                rule.map(|hits| hits.fetch_add(1, Relaxed));
                None
            }
        }
    }

    pub fn treatment(&self, access: &Description) -> Treatment {
        let is_suppressed = |field| self.suppressions.making_lazy(|| format!("{field:?}")).is_some();
        treatment_of(access, self.role_of(access.method), is_suppressed)
    }

    fn at_boundary(&self, site: &Site, quiet: &Quiet) -> Option<Task> {
        let (method, is_entry) = (site.method, site.event == Event::Enter);
        let optimism = match (method.class().name() == STAMPED_LOCK, is_entry) {
            (true, true) => method.is(access::PUBLIC).then_some(false),
            (true, false) => (method.name() == OPTIMISTIC_READ).then_some(true),
            (false, true) => None,
            (false, false) => reads_optimistically(method).then_some(false),
        };
        let is_call = local_sampling::is_enabled() && self.role_of(method).checks();
        let is_quiet_root = quiet.is_root(method);
        let ends_task = !is_entry && (method.class().name(), method.name()) == (FORK_JOIN_TASK, NESTED_TASK);
        let method = if is_call && is_entry { self.methods.fetch_add(1, Relaxed) } else { 0 };
        (optimism.is_some() || is_quiet_root || ends_task || is_call).then_some(Task::Cross {
            optimism,
            is_quiet_root,
            ends_task,
            is_call,
            method,
        })
    }
}

fn is_constructor_of(method: MethodRef, field: FieldRef) -> bool {
    method.is_constructor() && method.class() == field.class()
}

fn reads_optimistically(method: MethodRef) -> bool {
    method.body().code().instructions().any(|(_, insn)| match insn {
        Insn::Invoke(_, index) => method.pool().member(index).name == OPTIMISTIC_READ,
        _ => false,
    })
}
