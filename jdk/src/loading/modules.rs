//! The library tells the VM of each module, and of what it reads and exports.

use derny_vm::model::classes::modules;
use derny_vm::model::classes::modules::{Audience, Module};
use derny_vm::model::handles::Handle;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, OrThrow, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use crate::exports::jvm_exports;
use crate::marshal::text_of;

fn internal_name(package: Obj) -> String {
    strings::to_rust(package).replace('.', "/")
}

fn export(t: &mut Thread, module: Handle, package: Handle, audience: Audience) -> Result<()> {
    // An unnamed module exports everything already.
    let Audience::Named(module) = Audience::of(t, module) else { return Ok(()) };
    match module.loader.package(&internal_name(package.get(t))).filter(|package| package.module == module) {
        Some(package) => package.export_to(audience),
        None => {
            let message = format!("Package {} not found in from_module {}", text_of(t, package), module.name);
            return ILLEGAL_ARGUMENT.throw(t, message);
        }
    }
    Ok(())
}

jvm_exports! {
    fn JVM_DefineModule(
        t,
        module: Handle,
        is_open: bool,
        version: Option<Handle>,
        location: Option<Handle>,
        packages: Option<Handle>,
    ) -> Result<()> {
        let [version, location] = [version, location].map(|text| text.map(|text| text_of(t, text)));
        let packages = packages.map_or(Vec::new(), |packages| {
            let packages = packages.get(t);
            (0..packages.length()).filter_map(|index| packages.element(index)).map(internal_name).collect()
        });
        Module::define(t, module, is_open, version, location, packages).or_throw(t).map(drop)
    }

    fn JVM_SetBootLoaderUnnamedModule(t, module: Handle) {
        modules::set_boot_unnamed_module(module.get(t));
    }

    /// Null stands for all unnamed modules.
    fn JVM_AddReadsModule(t, module: Handle, other: Option<Handle>) {
        if let Audience::Named(module) = Audience::of(t, module) {
            module.add_reads(other.map_or(Audience::AllUnnamed, |other| Audience::of(t, other)));
        }
    }

    fn JVM_AddModuleExports(t, module: Handle, package: Handle, to: Handle) -> Result<()> {
        export(t, module, package, Audience::of(t, to))
    }

    fn JVM_AddModuleExportsToAll(t, module: Handle, package: Handle) -> Result<()> {
        export(t, module, package, Audience::Everyone)
    }

    fn JVM_AddModuleExportsToAllUnnamed(t, module: Handle, package: Handle) -> Result<()> {
        export(t, module, package, Audience::AllUnnamed)
    }
}
