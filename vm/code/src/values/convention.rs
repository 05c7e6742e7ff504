//! The scalarized calling convention, which optimized code uses for its calls.
//!
//! A value becomes a *marker* and then its parts. The marker is null, the value's buffer, or the odd address after its
//! class's if it has none. The parts of null are zero. A result comes back likewise, but its parts count only if the
//! marker is odd, so that a plain reference is a valid result too.
//!
//! The form by reference always works, and the scalarized one is a further way in. A method gets its [`Convention`] when
//! it is first asked for and one of its value classes is loaded, and keeps it. A call that dispatches compares its
//! signature with the callee's and buffers if they differ, so overriding methods need not agree.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, OnceLock};

use derny_base::memory::metadata;
use derny_base::options;
use derny_classfile::{Kind, access, descriptor};
use derny_model::classes::{ClassRef, MethodRef, State};
use derny_model::values;
use derny_model::values::loaded_class;
use easy_ext::ext;
use hashbrown::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::entries::Adapters;
use crate::convention::{FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, Location, locations};

/// A list that would need more stack words stays by reference.
const MOST_STACK_WORDS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Plain(Kind),
    /// One that `is_null_free` has no marker.
    Value {
        class: ClassRef,
        is_null_free: bool,
    },
}

impl Parameter {
    pub(crate) fn kind_by_reference(self) -> Kind {
        if let Parameter::Plain(kind) = self { kind } else { Kind::Reference }
    }

    /// The kinds of its words.
    pub fn kinds(self) -> SmallVec<[Kind; 4]> {
        match self {
            Parameter::Plain(kind) => [kind].into_iter().collect(),
            Parameter::Value { class, is_null_free } => (!is_null_free)
                .then_some(Kind::Reference)
                .into_iter()
                .chain(class.parts().iter().map(|part| part.kind))
                .collect(),
        }
    }
}

/// One form of a parameter list, the receiver included, and of the result. Equal signatures are one.
pub struct Signature {
    pub parameters: Box<[Parameter]>,
    pub result: Option<ClassRef>,
    pub(super) adapters: OnceLock<Adapters>,
}

pub(super) fn stack_words(kinds: impl Iterator<Item = Kind>) -> usize {
    locations(kinds).filter(|(_, location)| matches!(location, Location::Stack(_))).count()
}

/// Where the parts of a result come back, unless they do not fit.
pub fn result_locations(kinds: impl Iterator<Item = Kind>) -> Option<SmallVec<[Location; 4]>> {
    let (mut integers, mut floats) = (INTEGER_ARGUMENTS.into_iter().rev(), 0..FLOAT_ARGUMENTS as u8);
    kinds
        .map(|kind| {
            if kind.is_floating() { floats.next().map(Location::Float) } else { integers.next().map(Location::Integer) }
        })
        .collect()
}

impl Signature {
    fn intern(parameters: Vec<Parameter>, result: Option<ClassRef>) -> &'static Signature {
        static SIGNATURES: LazyLock<Mutex<HashMap<Vec<u32>, &'static Signature>>> = LazyLock::new(Mutex::default);
        // An unloaded class's address may be used again, so the key has all that the adapters were made from.
        let describe = |class: ClassRef| {
            let parts = class.parts().iter().flat_map(|part| [part.kind as u32, part.offset() as u32]);
            [class.address(), class.parts().len() as u32].into_iter().chain(parts).collect::<Vec<_>>()
        };
        let mut key = Vec::from_iter(result.into_iter().flat_map(describe).chain([0]));
        for &parameter in &parameters {
            match parameter {
                Parameter::Plain(kind) => key.push(kind as u32),
                Parameter::Value { class, is_null_free } => {
                    key.extend(describe(class).into_iter().chain([is_null_free.into()]))
                }
            }
        }
        let make = || metadata::leak(Signature { parameters: parameters.into(), result, adapters: OnceLock::new() });
        SIGNATURES.lock().entry(key).or_insert_with(make)
    }

    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.parameters.iter().flat_map(|parameter| parameter.kinds())
    }

    /// Each parameter with the kinds and places of its words.
    pub fn places(&self) -> Vec<(Parameter, Vec<(Kind, Location)>)> {
        let mut places = locations(self.kinds());
        self.parameters
            .iter()
            .map(|&parameter| (parameter, places.by_ref().take(parameter.kinds().len()).collect()))
            .collect()
    }

    /// The stack words that a caller provides: enough for the list to be turned into references where it lies.
    pub fn stack_words(&self) -> usize {
        stack_words(self.kinds())
            .max(stack_words(self.parameters.iter().map(|parameter| parameter.kind_by_reference())))
    }
}

impl PartialEq for Signature {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Signature {}

impl std::hash::Hash for Signature {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl std::fmt::Debug for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_list().entries(&self.parameters).finish()
    }
}

/// How optimized code calls one method, and the entries that lead to its best code.
#[repr(C)]
pub struct Convention {
    /// For a call that knows its target.
    pub scalarized: &'static Signature,
    /// For one that dispatches: the same, but with the receiver as a reference.
    pub dispatched: &'static Signature,
    pub(super) entries: Entries,
}

/// The addresses of three entries. Each takes the method in `ebx`.
#[repr(C)]
#[derive(Default)]
pub(super) struct Entries {
    pub scalarized: AtomicU32,
    pub dispatched: AtomicU32,
    /// As `dispatched`, for an inline cache.
    pub checked: AtomicU32,
}

impl Convention {
    /// The address of the 32-bit word that holds the scalarized entry.
    pub fn entry_address(&self) -> u32 {
        metadata::address_of(&self.entries.scalarized)
    }

    fn of(method: MethodRef) -> Option<Convention> {
        let (holder, null_free) = (method.class(), null_free_arguments(method));
        let first = usize::from(!method.is_static());
        let declared = descriptor::parameters(method.descriptor()).zip(first..).map(|(declared, position)| {
            let value = |class| Parameter::Value { class, is_null_free: null_free.contains(&position) };
            loaded_class(holder, declared).map_or(Parameter::Plain(Kind::of(declared).on_stack()), value)
        });
        let fits = |parameters: &[Parameter]| {
            let by_reference = parameters.iter().map(|parameter| parameter.kind_by_reference());
            stack_words(parameters.iter().flat_map(|parameter| parameter.kinds())).max(stack_words(by_reference))
                <= MOST_STACK_WORDS
        };
        let dispatched = Vec::from_iter(std::iter::repeat_n(Parameter::Plain(Kind::Reference), first).chain(declared));
        let mut scalarized = dispatched.clone();
        if first == 1 && holder.is_value() && !method.is_constructor() {
            scalarized[0] = Parameter::Value { class: holder, is_null_free: false };
        }
        let scalarized = if fits(&scalarized) { scalarized } else { dispatched.clone() };
        let result = loaded_class(holder, descriptor::result(method.descriptor()))
            .filter(|class| result_locations(class.parts().iter().map(|part| part.kind)).is_some());
        let has_values =
            result.is_some() || scalarized.iter().any(|parameter| matches!(parameter, Parameter::Value { .. }));
        (has_values && fits(&dispatched)).then(|| Convention {
            scalarized: Signature::intern(scalarized, result),
            dispatched: Signature::intern(dispatched, result),
            entries: Entries::default(),
        })
    }
}

#[ext(Scalarized)]
impl MethodRef {
    /// `None` while it has nothing to scalarize.
    pub fn convention(self) -> Option<&'static Convention> {
        static CHOOSING: Mutex<()> = Mutex::new(());
        let may_have_one = values::exist()
            && options::flags().scalarize_values
            && !self.is(access::NATIVE)
            && !self.class().loader.is_jdk()
            && self.class().state() >= State::Linked;
        self.existing_convention().or_else(|| {
            let _choosing = may_have_one.then(|| CHOOSING.lock())?;
            self.existing_convention().or_else(|| {
                let convention = metadata::leak(Convention::of(self)?);
                convention.lead_to(None);
                self.convention.store(metadata::address_of(convention), Release);
                Some(convention)
            })
        })
    }

    pub fn existing_convention(&self) -> Option<&'static Convention> {
        // SAFETY: the field holds zero or the address of a convention, and those are never freed.
        unsafe { (self.convention.load(Acquire) as usize as *const Convention).as_ref() }
    }
}

/// The positions among the method's arguments, the receiver counted, of the values that may not be null.
pub fn null_free_arguments(method: MethodRef) -> SmallVec<[usize; 2]> {
    let Some(info) = method.info().filter(|_| values::exist() && method.is(access::STATIC | access::PRIVATE)) else {
        return SmallVec::new();
    };
    let is_value = |&position: &usize| {
        descriptor::parameters(method.descriptor())
            .nth(position)
            .is_some_and(|declared| loaded_class(method.class(), declared).is_some())
    };
    let positions = info.non_null_parameters(method.pool()).filter(|_| !method.is(access::NATIVE));
    positions.filter(is_value).map(|position| position + usize::from(!method.is_static())).collect()
}
