//! Finding the function behind a native method: in the VM's own tables, or by name in a shared library.
//!
//! It lists the tables of the layers below, which must not know it. It must not know JNI.

mod checksums;
mod libraries;
mod mangling;
mod shortcuts;

use derny_vm::base::options::flags;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{Result, UNSATISFIED_LINK};
use derny_vm::runtime::library::Native;
use derny_vm::runtime::objects::strings;
use derny_vm::runtime::{continuations, natives};
use derny_vm::threads::Thread;
pub use libraries::{load_boot_libraries, open_in_jdk};

use crate::exports::NativeTable;
use crate::objects::{arrays, references};
use crate::system::counters;
use crate::threads::{scoped_values, virtual_threads};
use crate::unsafe_access::fields;

known_members! {
    CLASS_LOADER = "java/lang/ClassLoader" {
        method FIND_NATIVE = "findNative" "(Ljava/lang/ClassLoader;Ljava/lang/String;)J";
        // 25 checks that the class's module may run native code, and names the method if it warns.
        method FIND_CHECKED_NATIVE = "findNative"
            "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
    }
}

static TABLES: &[&NativeTable] = &[
    &shortcuts::NATIVES,
    &crate::objects::NATIVES,
    &arrays::NATIVES,
    &references::NATIVES,
    &crate::threads::NATIVES,
    &scoped_values::NATIVES,
    &virtual_threads::NATIVES,
    &crate::stack::NATIVES,
    &crate::system::NATIVES,
    &counters::NATIVES,
    &crate::unsafe_access::NATIVES,
    &fields::NATIVES,
    &crate::invoke::NATIVES,
    &crate::foreign::NATIVES,
    &crate::agents::NATIVES,
];

/// The VM's own function for `method`, which no library can replace.
pub fn built_in(method: MethodRef) -> Option<Native> {
    // The crates behind the checksums choose their instructions by themselves.
    let checksums = (flags().checksum_intrinsics && flags().use_avx >= 2).then_some(&checksums::NATIVES);
    let mut tables = TABLES.iter().copied().chain(checksums).filter(|_| method.class().loader.is_boot());
    tables.find_map(|table| table.find(method))
}

/// The address of `symbol` in the libraries of the method's loader, or zero.
fn ask_loader(t: &mut Thread, method: MethodRef, symbol: &str) -> Result<usize> {
    let holder = method.class();
    let (loader, symbol) = (holder.loader.object().into(), strings::new(t, symbol)?.into());
    let (find, arguments) = match FIND_NATIVE.exists(t)? {
        true => (FIND_NATIVE.get(t)?, vec![loader, symbol]),
        false => {
            let (class, name) = (method.class().mirror_handle(t), strings::new(t, method.name())?);
            (FIND_CHECKED_NATIVE.get(t)?, vec![loader, class.into(), symbol, name.into()])
        }
    };
    Ok(call(t, find, &arguments)?.long() as usize)
}

/// Finds the function for a native method that has none registered.
pub fn find(t: &mut Thread, method: MethodRef) -> Result<Native> {
    if let Some(native) = built_in(method) {
        return Ok(native);
    }
    match (method.class().name(), method.name()) {
        _ if !method.class().loader.is_boot() => {}
        ("java/lang/Object", "wait" | "wait0") => return Ok(Native::Generated(natives::wait_entry(method))),
        ("jdk/internal/vm/Continuation", "enterSpecial") => {
            return continuations::entry(t, method).map(Native::Generated);
        }
        _ => {}
    }
    if crate::foreign::is_linker(method) {
        return crate::foreign::link_to_native(t, method);
    }
    let loader = method.class().loader;
    if let Some(native) = crate::flight_recorder::find_native(method).filter(|_| loader.is_boot()) {
        return Ok(native);
    }
    let extension = crate::process::settings().extension.filter(|_| loader.is_boot());
    if let Some(native) = extension.and_then(|extension| (extension.find_native)(method)) {
        return Ok(native);
    }
    let names = mangling::symbol_names(method.class().name(), method.name(), method.descriptor());
    if let Some(address) =
        names.iter().filter(|_| loader.is_boot()).find_map(|name| libraries::find_in_libjava(t, name))
    {
        let address = crate::forks::intercept(method, address);
        // These only compute, and briefly, so the thread need not stop for them.
        let is_arithmetic = method.class().name() == "java/lang/StrictMath";
        return Ok(if is_arithmetic { Native::Internal(address) } else { Native::Foreign(address) });
    }
    for name in names {
        if let address @ 1.. = t.scope(|t| ask_loader(t, method, &name))? {
            return Ok(Native::Foreign(address));
        }
    }
    UNSATISFIED_LINK.throw(t, format!("'{}'", method.signature()))
}
