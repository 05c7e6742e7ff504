//! The classes that come from no file: primitive types and arrays.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Acquire;

use derny_base::memory::PRIMITIVE_ARRAY_TABLE;
use derny_base::options;
use derny_classfile::{Kind, access};

use super::{Class, ClassRef, Loader, Shape, Trait, hierarchy, known};

pub const PRIMITIVE_KINDS: [Kind; 9] =
    [Kind::Boolean, Kind::Byte, Kind::Char, Kind::Short, Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Void];

static PRIMITIVES: [OnceLock<ClassRef>; 10] = [const { OnceLock::new() }; 10];

/// Makes a primitive type, as yet without a mirror.
pub fn settle_primitive(kind: Kind) -> ClassRef {
    let class = Class { kind, ..Class::blank(kind.java_name().into(), Loader::boot(), None, Box::default()) };
    *PRIMITIVES[kind as usize].get_or_init(|| class.settle(Class::reserve(0), &[], None, true))
}

impl Class {
    /// `int.class` and its kin, `void.class` included.
    pub fn primitive(kind: Kind) -> ClassRef {
        *PRIMITIVES[kind as usize].get().expect("the kind is primitive")
    }

    pub fn primitive_named(name: &str) -> Option<ClassRef> {
        PRIMITIVE_KINDS.into_iter().find(|kind| kind.java_name() == name).map(Self::primitive)
    }

    /// The array class of a primitive, or `Object[]`.
    pub fn primitive_array(kind: Kind) -> ClassRef {
        let component = if kind == Kind::Reference { known::OBJECT.loaded() } else { Some(Self::primitive(kind)) };
        component.and_then(|class| class.existing_array()).expect("these arrays are made at start-up")
    }

    /// Where code that is generated before any class exists finds a primitive's array class.
    pub fn primitive_array_slot(kind: Kind) -> usize {
        PRIMITIVE_ARRAY_TABLE + 4 * kind as usize
    }

    pub fn existing_array(&self) -> Option<ClassRef> {
        let address = self.array_class.load(Acquire);
        // SAFETY: the field holds zero or a class.
        (address != 0).then(|| unsafe { Class::at(address) })
    }

    /// The class whose array is the next supertype of this one's: `String[]` is below `Object[]`, and `int[][]` too,
    /// since `int[]` is below `Object`.
    pub fn display_parent(&self) -> Option<ClassRef> {
        let parent = self.display.iter().rfind(|&&class| class != 0 && class != self.address())?;
        // SAFETY: a display holds classes.
        Some(unsafe { Class::at(*parent) })
    }
}

impl ClassRef {
    /// Makes the class of arrays of this class, as yet without a mirror.
    pub fn settle_array(self, display_parent: Option<ClassRef>) -> Option<ClassRef> {
        let (object, interfaces) =
            (known::OBJECT.loaded()?, [known::CLONEABLE.loaded()?, known::SERIALIZABLE.loaded()?]);
        let packed = self.packed_kind().filter(|_| options::flags().flatten_values);
        let array = Class {
            shape: if self.is_primitive() || packed.is_some() { Shape::PrimitiveArray } else { Shape::ReferenceArray },
            element_shift: packed.unwrap_or(self.kind).size().ilog2(),
            access: self.access & access::PUBLIC | access::FINAL | access::ABSTRACT,
            traits: Trait::Cloneable as u32
                | self.traits & Trait::Mortal as u32
                | packed.map_or(0, |_| Trait::Flat as u32),
            component: Some(self),
            reference_offsets: object.reference_offsets.clone(),
            ..Class::blank(format!("[{}", self.descriptor()), self.loader, Some(object), interfaces.into())
        };
        let (vtable, display_parent) = (object.vtable(), display_parent.or(Some(object)));
        let array = array.settle(Class::reserve(vtable.len()), vtable, display_parent, self.display_offset != 0);
        hierarchy::add_array(array);
        Some(array)
    }
}
