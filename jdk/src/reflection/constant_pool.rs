//! `jdk.internal.reflect.ConstantPool`. Each query passes that object, which is ignored, and the pool's class.

use derny_classfile::{Constant, tag};
use derny_vm::model::classes::pool::peek_class;
use derny_vm::model::classes::{ClassRef, lookup};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ErrorClass, ILLEGAL_ARGUMENT, Result};
use derny_vm::runtime::loading::dynamic;
use derny_vm::runtime::loading::resolution::resolve_class;
use derny_vm::runtime::objects::{allocate_instance, strings};
use derny_vm::threads::Thread;

use super::{field_object, method_object};
use crate::exports::jvm_exports;
use crate::marshal::string_array;

known_members! {
    CONSTANT_POOL = "jdk/internal/reflect/ConstantPool" {
        field POOL_CLASS = "constantPoolOop" "Ljava/lang/Object;";
    }
}

const RUNTIME: ErrorClass = ErrorClass("java/lang/RuntimeException");
const METHODS: &[u8] = &[tag::METHOD, tag::INTERFACE_METHOD];
const MEMBERS: &[u8] = &[tag::FIELD, tag::METHOD, tag::INTERFACE_METHOD];

fn in_bounds(t: &mut Thread, class: ClassRef, index: i32) -> Result<u16> {
    if index < 1 || index as usize >= class.pool().len() {
        return ILLEGAL_ARGUMENT.throw(t, "Constant pool index out of bounds");
    }
    Ok(index as u16)
}

/// What `select` makes of the constant at `index`. It gives `None` for a constant of the wrong type.
fn constant<T>(t: &mut Thread, class: ClassRef, index: i32, select: impl FnOnce(Constant) -> Option<T>) -> Result<T> {
    let selected = class.pool().get(in_bounds(t, class, index)?).and_then(select);
    selected.ok_or_else(|| ILLEGAL_ARGUMENT.with("Wrong type at constant pool index").raise(t))
}

fn tagged(t: &mut Thread, class: ClassRef, index: i32, tags: &[u8]) -> Result<u16> {
    constant(t, class, index, |_| Some(index as u16).filter(|&index| tags.contains(&class.pool().tag(index))))
}

/// The `Field` or `Method` that a reference names, or null if its class is absent and may not be loaded.
fn member<'s>(
    t: &mut Thread<'s>,
    class: ClassRef,
    index: i32,
    tags: &[u8],
    may_load: bool,
) -> Result<Option<Handle<'s>>> {
    let member = class.pool().member(tagged(t, class, index, tags)?);
    let named = if may_load { Some(resolve_class(t, class, member.class)?) } else { peek_class(class, member.class) };
    let Some(named) = named else { return Ok(None) };
    let (sort, object) = match tags == METHODS {
        true => ("method", lookup::find_method(named, member.name, member.descriptor).map(|it| method_object(t, it))),
        false => ("field", lookup::find_field(named, member.name, member.descriptor).map(|it| field_object(t, it))),
    };
    object.unwrap_or_else(|| RUNTIME.throw(t, format!("Unable to look up {sort} in target class"))).map(Some)
}

macro_rules! number_queries {
    ($($name:ident: $variant:ident($type:ty),)*) => {$(
        jvm_exports! {
            fn $name(t, _pool: usize, class: ClassRef, index: i32) -> Result<$type> {
                constant(t, class, index, |constant| match constant {
                    Constant::$variant(number) => Some(number),
                    _ => None,
                })
            }
        }
    )*};
}

number_queries! {
    JVM_ConstantPoolGetIntAt: Integer(i32),
    JVM_ConstantPoolGetLongAt: Long(i64),
    JVM_ConstantPoolGetFloatAt: Float(f32),
    JVM_ConstantPoolGetDoubleAt: Double(f64),
}

jvm_exports! {
    fn JVM_GetClassConstantPool(t, class: ClassRef) -> Result<Option<Handle<'s>>> {
        if class.file().is_none() {
            return Ok(None);
        }
        let pool_class = CONSTANT_POOL.initialized(t)?;
        let pool = allocate_instance(t, pool_class)?;
        pool.set_field(t, &POOL_CLASS, class.mirror_handle(t));
        Ok(Some(pool))
    }

    fn JVM_ConstantPoolGetSize(_, _pool: usize, class: ClassRef) -> i32 {
        class.pool().len() as i32
    }

    fn JVM_ConstantPoolGetTagAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<u8> {
        Ok(class.pool().tag(in_bounds(t, class, index)?))
    }

    fn JVM_ConstantPoolGetUTF8At(t, _pool: usize, class: ClassRef, index: i32) -> Result<Handle<'s>> {
        let index = tagged(t, class, index, &[tag::UTF8])?;
        strings::new(t, class.pool().utf8(index))
    }

    fn JVM_ConstantPoolGetStringAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<Option<Handle<'s>>> {
        let index = tagged(t, class, index, &[tag::STRING])?;
        dynamic::resolve_constant(t, class, index)
    }

    fn JVM_ConstantPoolGetClassAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<ClassRef> {
        let index = tagged(t, class, index, &[tag::CLASS])?;
        resolve_class(t, class, index)
    }

    fn JVM_ConstantPoolGetClassAtIfLoaded(t, _pool: usize, class: ClassRef, index: i32) -> Result<Option<ClassRef>> {
        Ok(peek_class(class, tagged(t, class, index, &[tag::CLASS])?))
    }

    fn JVM_ConstantPoolGetMethodAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<Option<Handle<'s>>> {
        member(t, class, index, METHODS, true)
    }

    fn JVM_ConstantPoolGetMethodAtIfLoaded(t, _pool: usize, class: ClassRef, index: i32) -> Result<Option<Handle<'s>>> {
        member(t, class, index, METHODS, false)
    }

    fn JVM_ConstantPoolGetFieldAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<Option<Handle<'s>>> {
        member(t, class, index, &[tag::FIELD], true)
    }

    fn JVM_ConstantPoolGetFieldAtIfLoaded(t, _pool: usize, class: ClassRef, index: i32) -> Result<Option<Handle<'s>>> {
        member(t, class, index, &[tag::FIELD], false)
    }

    fn JVM_ConstantPoolGetMemberRefInfoAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<Handle<'s>> {
        let member = class.pool().member(tagged(t, class, index, MEMBERS)?);
        string_array(t, &[class.pool().class_name(member.class), member.name, member.descriptor])
    }

    fn JVM_ConstantPoolGetClassRefIndexAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<i32> {
        Ok(class.pool().member(tagged(t, class, index, MEMBERS)?).class.into())
    }

    fn JVM_ConstantPoolGetNameAndTypeRefIndexAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<i32> {
        constant(t, class, index, |constant| match constant {
            Constant::Field { name_and_type, .. }
            | Constant::Method { name_and_type, .. }
            | Constant::InterfaceMethod { name_and_type, .. }
            | Constant::InvokeDynamic { name_and_type, .. } => Some(name_and_type.into()),
            _ => None,
        })
    }

    fn JVM_ConstantPoolGetNameAndTypeRefInfoAt(t, _pool: usize, class: ClassRef, index: i32) -> Result<Handle<'s>> {
        let (name, descriptor) = class.pool().name_and_type(tagged(t, class, index, &[tag::NAME_AND_TYPE])?);
        string_array(t, &[name, descriptor])
    }
}
