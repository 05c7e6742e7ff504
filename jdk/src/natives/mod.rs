//! Finding the function behind a native method: in the VM's own tables, or by name in a shared library.

mod libraries;
mod mangling;
mod shortcuts;

use derny_vm::classes::MethodRef;
use derny_vm::object::strings;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{Result, UNSATISFIED_LINK};
use derny_vm::threads::Thread;
use derny_vm::{Native, known_members};
pub use libraries::load_boot_libraries;

use crate::exports::NativeTable;

known_members! {
    CLASS_LOADER = "java/lang/ClassLoader" {
        method FIND_NATIVE = "findNative" "(Ljava/lang/ClassLoader;Ljava/lang/String;)J";
    }
}

static TABLES: &[&NativeTable] = &[
    &shortcuts::NATIVES,
    &crate::objects::NATIVES,
    &crate::objects::arrays::NATIVES,
    &crate::objects::references::NATIVES,
    &crate::threads::NATIVES,
    &crate::system::NATIVES,
    &crate::system::counters::NATIVES,
    &crate::unsafe_access::NATIVES,
    &crate::unsafe_access::fields::NATIVES,
    &crate::invoke::NATIVES,
    &crate::reflection::NATIVES,
];

/// The VM's own function for `method`, which no library can replace.
pub fn built_in(method: MethodRef) -> Option<Native> {
    TABLES.iter().filter(|_| method.class().loader.is_boot()).find_map(|table| table.find(method))
}

/// Finds the function for a native method that has none registered.
pub fn find(t: &mut Thread, method: MethodRef) -> Result<Native> {
    if let Some(native) = built_in(method) {
        return Ok(native);
    }
    let loader = method.class().loader;
    let names = mangling::symbol_names(method.class().name(), method.name, method.descriptor);
    if let Some(address) =
        names.iter().filter(|_| loader.is_boot()).find_map(|name| libraries::find_in_libjava(t, name))
    {
        return Ok(Native::Foreign(address));
    }
    let find_native = FIND_NATIVE.get(t)?;
    for name in names {
        let address = t.scope(|t| {
            let name = strings::new(t, &name)?;
            call(t, find_native, &[loader.object().into(), name.into()])
        })?;
        if address.long() != 0 {
            return Ok(Native::Foreign(address.long() as usize));
        }
    }
    UNSATISFIED_LINK.throw(t, format!("'{}'", method.signature()))
}
