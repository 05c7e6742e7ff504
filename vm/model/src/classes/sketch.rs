//! Classes that are sketched instead of loaded, for testing a compiler in a process that runs no VM.
//!
//! They have supertypes, fields and array classes. They have no file, no code and no mirror.

use std::sync::Once;
use std::sync::atomic::Ordering::Release;

use derny_base::memory::metadata::MetaSlice;
use derny_base::options::Options;
use derny_base::{memory, options};
use derny_classfile::{Kind, access};

use super::{Class, ClassRef, Field, Loader, Method, Shape, State, Trait, arrays, known};
use crate::Kept;
use crate::object::layout::HEADER_SIZE;

/// Each field gets this many bytes, whatever its kind.
const FIELD_SIZE: u32 = 8;

/// A field or a method: its access flags, its name and its descriptor.
pub type Member = (u16, &'static str, &'static str);

/// Sets up the default flags, the primitive types and the classes that arrays need. It fails in a process with a VM.
pub fn prepare() {
    static PREPARATION: Once = Once::new();
    PREPARATION.call_once(|| {
        options::install(Options::default());
        memory::initialize().expect("no VM has taken the addresses");
        let object = settle(known::OBJECT.name, access::PUBLIC, None, &[], State::Initialized);
        for interface in [known::CLONEABLE.name, known::SERIALIZABLE.name] {
            settle(interface, access::INTERFACE, Some(object), &[], State::Initialized);
        }
        let mirror = settle(known::CLASS.name, access::FINAL, Some(object), &[], State::Initialized);
        let primitives = arrays::PRIMITIVE_KINDS.map(arrays::settle_primitive);
        let components = [object, mirror].into_iter().chain(primitives);
        components.filter(|class| class.kind != Kind::Void).for_each(add_array);
    });
}

/// Adds a class, and the class of its arrays, to the boot loader.
pub fn class(name: &str, superclass: &str, members: &[Member], state: State) -> ClassRef {
    prepare();
    let superclass = Loader::boot().loaded(superclass).expect("the superclass has been sketched");
    let class = settle(name, access::PUBLIC, Some(superclass), members, state);
    add_array(class);
    class
}

fn add_array(component: ClassRef) {
    let parent = component.display_parent().and_then(|class| class.existing_array());
    let array = component.settle_array(parent).expect("the supertypes of arrays have been sketched");
    component.array_class.store(array.address(), Release);
}

fn settle(name: &str, access: u16, superclass: Option<ClassRef>, members: &[Member], state: State) -> ClassRef {
    let (address, start) = (Class::reserve(0), superclass.map_or(HEADER_SIZE as u32, |class| class.instance_size));
    let (methods, fields): (Vec<Member>, Vec<Member>) = members.iter().partition(|member| member.2.starts_with('('));
    let fields = fields.into_iter().zip(0..).map(|((access, name, descriptor), index)| {
        let (kind, offset) = (Kind::of(descriptor), start + FIELD_SIZE * u32::from(index));
        let [name, descriptor] = [name, descriptor].map(Kept::for_good);
        Field { class: address, index, access, kind, is_stable: false, offset, name, descriptor, flat: None }
    });
    let method = |index: usize| {
        let (access, name, descriptor) = methods[index];
        Method::new(address, index as u16, access, Kept::for_good(name), Kept::for_good(descriptor))
    };
    let class = Class {
        access,
        state: (state as u8).into(),
        shape: if name == known::CLASS.name { Shape::Mirror } else { Shape::Instance },
        traits: Trait::PlainAllocation as u32,
        instance_size: start + FIELD_SIZE * members.len() as u32,
        fields: fields.collect(),
        methods: MetaSlice::from_fn(methods.len(), method),
        ..Class::blank(name.into(), Loader::boot(), superclass, Box::default())
    };
    let class = class.settle(address, &[], superclass, access & access::INTERFACE == 0);
    Loader::boot().record(class).ok().filter(|&first| first == class).expect("the name is new")
}
