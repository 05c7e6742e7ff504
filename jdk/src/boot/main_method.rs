//! Calls `main`. Since 21 it may be an instance method and may lack its parameter; `LauncherHelper` has chosen.

use derny_vm::model::classes::known::KnownField;
use derny_vm::model::classes::{ClassRef, lookup};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::{call, call_virtual};
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::objects::new_instance;
use derny_vm::threads::Thread;

known_members! {
    LAUNCHER_HELPER = "sun/launcher/LauncherHelper" {
        // In 21.
        field FORM_BITS = "mainType" "I";
        // In 25.
        field IS_STATIC = "isStaticMain" "Z";
        field LACKS_PARAMETER = "noArgMain" "Z";
    }
}

const INSTANCE_BIT: i32 = 1;
const NO_PARAMETER_BIT: i32 = 2;

struct Form {
    is_static: bool,
    has_parameter: bool,
}

fn chosen_form(t: &mut Thread) -> Result<Form> {
    let statics = LAUNCHER_HELPER.get(t)?.mirror(t);
    let is_set = |field: &KnownField| statics.get::<u8>(field) != 0;
    if IS_STATIC.exists() {
        return Ok(Form { is_static: is_set(&IS_STATIC), has_parameter: !is_set(&LACKS_PARAMETER) });
    }
    let bits = if FORM_BITS.exists() { statics.get(&FORM_BITS) } else { 0 };
    Ok(Form { is_static: bits & INSTANCE_BIT == 0, has_parameter: bits & NO_PARAMETER_BIT == 0 })
}

pub fn call_main(t: &mut Thread, class: ClassRef, words: Handle) -> Result<()> {
    let Form { is_static, has_parameter } = chosen_form(t)?;
    let descriptor = if has_parameter { "([Ljava/lang/String;)V" } else { "()V" };
    class.initialize(t)?;
    let main = lookup::find_method(class, "main", descriptor).filter(|main| main.is_static() == is_static);
    let main = main.ok_or_else(|| lookup::no_such_method(class, "main", descriptor)).or_throw(t)?;
    let receiver = (!is_static).then(|| new_instance(t, class, "()V", &[])).transpose()?;
    let arguments: Vec<Value> = receiver.into_iter().chain(has_parameter.then_some(words)).map(Value::from).collect();
    if is_static { call(t, main, &arguments) } else { call_virtual(t, main, &arguments) }.map(drop)
}
