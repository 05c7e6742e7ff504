//! Small natives that are called often. `libjava` has them too, but at the price of a trip through JNI.

use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{NULL_POINTER, Result};
use derny_vm::threads::Thread;

use crate::exports::{NativeTable, native_table};

fn is_instance(t: &mut Thread, class: ClassRef, object: Option<Handle>) -> bool {
    object.is_some_and(|object| object.get(t).is_instance_of(class))
}

fn is_assignable_from(t: &mut Thread, class: ClassRef, subtype: Option<ClassRef>) -> Result<bool> {
    subtype.map_or_else(|| NULL_POINTER.throw_plain(t), |subtype| Ok(subtype.is_subtype_of(class)))
}

fn superclass(_: &mut Thread, class: ClassRef) -> Option<ClassRef> {
    class.superclass.filter(|_| !class.is_interface())
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/Class" {
        "isInstance" "(Ljava/lang/Object;)Z" => is_instance,
        "isAssignableFrom" "(Ljava/lang/Class;)Z" => is_assignable_from,
        "getSuperclass" "()Ljava/lang/Class;" => superclass,
        "isArray" "()Z" => |_: &mut Thread, class: ClassRef| class.is_array(),
        "isInterface" "()Z" => |_: &mut Thread, class: ClassRef| class.is_interface(),
        "isPrimitive" "()Z" => |_: &mut Thread, class: ClassRef| class.is_primitive(),
        "getModifiers" "()I" => |_: &mut Thread, class: ClassRef| i32::from(class.modifiers()),
    }
    "java/lang/Throwable" {
        "fillInStackTrace" "(I)Ljava/lang/Throwable;" => crate::stack::fill_in,
    }
    "java/lang/Float" {
        "floatToRawIntBits" "(F)I" => |_: &mut Thread, _class: usize, value: f32| value.to_bits(),
        "intBitsToFloat" "(I)F" => |_: &mut Thread, _class: usize, bits: u32| f32::from_bits(bits),
    }
    "java/lang/Double" {
        "doubleToRawLongBits" "(D)J" => |_: &mut Thread, _class: usize, value: f64| value.to_bits(),
        "longBitsToDouble" "(J)D" => |_: &mut Thread, _class: usize, bits: u64| f64::from_bits(bits),
    }
    "java/lang/StrictMath" {
        "sqrt" "(D)D" => |_: &mut Thread, _class: usize, value: f64| value.sqrt(),
    }
};
