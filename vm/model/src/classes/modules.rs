//! Named modules, what they read and what they export. The library builds the graph and tells the VM.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::liveness::Liveness;
use super::{ClassRef, Loader, LoaderRef, all_classes, known};
use crate::Kept;
use crate::errors::{ILLEGAL_STATE, JavaError};
use crate::handles::{Global, Handle, Mutator, Table};
use crate::object::{Obj, strings};

pub type ModuleRef = Kept<Module>;

/// Whom a module reads, or to whom a package is exported.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Named(ModuleRef),
    /// The unnamed module of one loader.
    Unnamed(LoaderRef),
}

pub struct Module {
    pub name: String,
    pub version: Option<String>,
    pub location: Option<String>,
    pub is_open: bool,
    pub loader: LoaderRef,
    object: Global,
    reads: Mutex<Vec<Audience>>,
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub struct Package {
    pub module: ModuleRef,
    exports: Mutex<Vec<Audience>>,
}

static JAVA_BASE: OnceLock<ModuleRef> = OnceLock::new();
static BOOT_UNNAMED: OnceLock<Global> = OnceLock::new();

/// `None` early in the boot, when every class is in `java.base`.
pub fn java_base() -> Option<ModuleRef> {
    JAVA_BASE.get().copied()
}

pub fn set_boot_unnamed_module(object: Obj) {
    BOOT_UNNAMED.get_or_init(|| Global::new(object));
}

fn admit(audiences: &Mutex<Vec<Audience>>, audience: Audience) {
    let mut audiences = audiences.lock();
    if !audiences.contains(&audience) {
        audiences.push(audience);
    }
}

fn admits(audiences: &Mutex<Vec<Audience>>, member: Audience) -> bool {
    audiences.lock().iter().any(|&audience| match audience {
        Audience::Everyone => true,
        Audience::AllUnnamed => matches!(member, Audience::Unnamed(_)),
        _ => audience == member,
    })
}

impl Audience {
    /// The module behind a `java.lang.Module`.
    pub fn of(t: &Mutator, object: Handle) -> Self {
        let address = object.get(t).get::<u64>(&known::MODULE_VM_MODULE);
        // SAFETY: only `Module::define` stores anything but zero in this injected field.
        match unsafe { (address as *const Module).as_ref().map(|module| Kept::new(module)) } {
            Some(module) => Audience::Named(module),
            None => Audience::Unnamed(Loader::of(t, object.field(t, &known::MODULE_LOADER))),
        }
    }
}

impl Module {
    /// Defines the module that `object` stands for. Package names are in internal form.
    pub fn define(
        t: &Mutator,
        object: Handle,
        is_open: bool,
        version: Option<String>,
        location: Option<String>,
        packages: Vec<String>,
    ) -> Result<ModuleRef, JavaError> {
        let raw = object.get(t);
        let name = raw.get_ref(&known::MODULE_NAME).map(strings::to_rust).unwrap_or_default();
        let loader = Loader::of(t, object.field(t, &known::MODULE_LOADER));
        let mut table = loader.packages.write();
        if let Some((package, other)) = packages.iter().find_map(|package| table.get_key_value(package)) {
            let (package, other) = (package.replace('/', "."), &other.module.name);
            return Err(ILLEGAL_STATE.with(format!(
                "Package {package} for module {name} is already in another module, {other}, defined to the class loader"
            )));
        }
        let object = Global::in_table(raw, if loader.is_permanent() { Table::Strong } else { Table::Owned });
        let module = Module { name, version, location, is_open, loader, object, reads: Mutex::default() };
        let module = Kept::from_box(Box::new(module));
        loader.modules.lock().push(module);
        table.extend(
            packages
                .into_iter()
                .map(|name| (name, Kept::from_box(Box::new(Package { module, exports: Mutex::default() })))),
        );
        drop(table);
        raw.set(&known::MODULE_VM_MODULE, Kept::as_ptr(module).addr() as u64);
        if loader.is_boot() && module.name == "java.base" && JAVA_BASE.set(module).is_ok() {
            all_classes().iter().for_each(|class| class.mirror(t).set_ref(&known::CLASS_MODULE, Some(raw)));
        }
        Ok(module)
    }

    pub fn object(&self) -> Handle<'_> {
        self.object.handle()
    }

    pub(super) fn address_of_object(&self) -> usize {
        self.object.address()
    }

    pub fn add_reads(&self, other: Audience) {
        admit(&self.reads, other);
    }
}

impl Package {
    pub fn export_to(&self, audience: Audience) {
        admit(&self.exports, audience);
    }
}

impl Loader {
    /// The package of a named module, by its internal name.
    pub fn package(&self, name: &str) -> Option<Kept<Package>> {
        self.packages.read().get(name).copied()
    }

    /// A later module or loader at the address of a dead one must not inherit its rights.
    pub fn forget_dead_audiences(&self, liveness: Liveness) {
        let (modules, packages) = (self.modules.lock().clone(), self.packages.read());
        let reads = modules.iter().map(|module| &module.reads);
        for audiences in reads.chain(packages.values().map(|package| &package.exports)) {
            audiences.lock().retain(|audience| match audience {
                Audience::Everyone | Audience::AllUnnamed => true,
                Audience::Named(module) => liveness.has_loader(module.loader),
                Audience::Unnamed(loader) => liveness.has_loader(*loader),
            });
        }
    }
}

impl ClassRef {
    /// `None` in an unnamed module, and before `java.base` is defined.
    pub fn module(self) -> Option<ModuleRef> {
        if self.element().is_primitive() {
            return java_base();
        }
        self.loader.package(self.package()).map(|package| package.module)
    }
}

/// The `java.lang.Module` of a class.
pub fn module_object<'s>(t: &Mutator<'s>, class: ClassRef) -> Option<Handle<'s>> {
    match (class.module(), class.loader.object()) {
        (Some(module), _) => Some(t.handle(module.object.get(t))),
        (None, Some(loader)) => loader.field(t, &known::LOADER_UNNAMED_MODULE),
        // The library expects null until `java.base` is defined, and that comes after the unnamed module.
        (None, None) => java_base().and(BOOT_UNNAMED.get()).map(Global::handle),
    }
}

fn audience_of(class: ClassRef) -> Audience {
    class.module().map_or(Audience::Unnamed(class.loader), Audience::Named)
}

fn reads(user: ClassRef, target: ClassRef) -> bool {
    user.module().is_none_or(|ours| {
        target.module().is_some_and(|theirs| Some(theirs) == java_base()) || admits(&ours.reads, audience_of(target))
    })
}

/// Whether the modules let code in `user` name the public class `target`.
pub fn allow(user: ClassRef, target: ClassRef) -> bool {
    let package = target.loader.package(target.package());
    let is_exported = |package: Kept<Package>| package.module.is_open || admits(&package.exports, audience_of(user));
    user.module() == package.map(|package| package.module) || reads(user, target) && package.is_none_or(is_exported)
}

/// Why they do not.
pub fn refusal(t: &Mutator, user: ClassRef, target: ClassRef) -> String {
    let [ours, theirs] = [user, target].map(|class| match class.module() {
        Some(module) => format!("module {}", module.name),
        None => {
            let hash = module_object(t, class).map_or(0, |module| module.get(t).identity_hash(t));
            format!("unnamed module @{hash:#x}")
        }
    });
    let reason = match reads(user, target) {
        false => format!("{ours} does not read {theirs}"),
        true => format!("{theirs} does not export {} to {ours}", target.package().replace('/', ".")),
    };
    format!("class {user} (in {ours}) cannot access class {target} (in {theirs}) because {reason}")
}
