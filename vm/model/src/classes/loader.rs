//! Class loaders, and what each has loaded.

use std::fmt;
use std::sync::LazyLock;

use derny_classfile::{Kind, descriptor};
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use super::liveness::Liveness;
use super::modules::{ModuleRef, Package};
use super::{Class, ClassRef, constraints, known};
use crate::Kept;
use crate::errors::JavaError;
use crate::handles::{Global, Handle, Mutator, Table};
use crate::object::{Obj, strings};

pub type LoaderRef = Kept<Loader>;

/// The VM's side of a class loader.
#[derive(Default)]
pub struct Loader {
    /// `None` for the boot loader.
    object: Option<Global>,
    /// As messages name it.
    description: String,
    /// `None` for the built-in loaders, whose parents everyone knows.
    parent_description: Option<String>,
    is_platform: bool,
    is_application: bool,
    is_dead: bool,
    /// The classes that this loader has defined or been asked for, arrays aside.
    classes: RwLock<HashMap<Kept<str>, ClassRef>>,
    /// The packages of the named modules that are defined to this loader.
    pub(super) packages: RwLock<HashMap<String, Kept<Package>>>,
    pub(super) modules: Mutex<Vec<ModuleRef>>,
    /// The hidden classes that live as long as this loader, if that is not for ever.
    strong_hidden: Mutex<Vec<ClassRef>>,
}

/// All but the boot loader.
static LOADERS: Mutex<Vec<LoaderRef>> = Mutex::new(Vec::new());

/// How messages name the loader behind a `java.lang.ClassLoader`.
fn describe(object: Option<Obj>) -> String {
    let Some(object) = object else { return "'bootstrap'".into() };
    object.get_ref(&known::LOADER_NAME_AND_ID).map_or_else(|| object.class().to_string(), strings::to_rust)
}

impl Loader {
    pub fn boot() -> LoaderRef {
        static BOOT: LazyLock<Loader> = LazyLock::new(|| Loader { description: describe(None), ..Loader::default() });
        Kept::for_good(&BOOT)
    }

    /// The loader behind a `java.lang.ClassLoader`; null is the boot loader.
    pub fn of(t: &Mutator, object: Option<Handle>) -> LoaderRef {
        let Some(object) = object.map(|object| object.get(t)) else { return Self::boot() };
        Self::existing(object).unwrap_or_else(|| {
            let mut loaders = LOADERS.lock();
            Self::existing(object).unwrap_or_else(|| {
                let is_built_in = |name| object.class().loader.is_boot() && object.class().name() == name;
                let is_platform = is_built_in("jdk/internal/loader/ClassLoaders$PlatformClassLoader");
                let is_application = is_built_in("jdk/internal/loader/ClassLoaders$AppClassLoader");
                let table = if is_platform || is_application { Table::Strong } else { Table::Owned };
                let loader = Kept::from_box(Box::new(Loader {
                    object: Some(Global::in_table(object, table)),
                    description: describe(Some(object)),
                    parent_description: (!is_platform && !is_application)
                        .then(|| describe(object.get_ref(&known::LOADER_PARENT))),
                    is_platform,
                    is_application,
                    ..Loader::default()
                }));
                object.set(&known::LOADER_VM_LOADER, Kept::as_ptr(loader).addr() as u64);
                loaders.push(loader);
                loader
            })
        })
    }

    /// The loader behind a `java.lang.ClassLoader`, if the VM has met that.
    pub(super) fn existing(object: Obj) -> Option<LoaderRef> {
        // SAFETY: only `of` stores anything but zero in this injected field, and the object keeps that loader alive.
        unsafe {
            (object.get::<u64>(&known::LOADER_VM_LOADER) as *const Loader).as_ref().map(|loader| Kept::new(loader))
        }
    }

    pub fn object(&self) -> Option<Handle<'_>> {
        self.object.as_ref().map(Global::handle)
    }

    pub(super) fn parent_description(&self) -> Option<&str> {
        self.parent_description.as_deref()
    }

    pub fn is_boot(&self) -> bool {
        self.object.is_none() && !self.is_dead
    }

    /// The boot or the platform loader.
    pub fn is_jdk(&self) -> bool {
        self.is_boot() || self.is_platform
    }

    /// The built-in loader of the class path.
    pub fn is_application(&self) -> bool {
        self.is_application
    }

    /// Whether it lives as long as the process.
    pub fn is_permanent(&self) -> bool {
        self.is_jdk() || self.is_application
    }

    /// The class or array class that this loader already knows by `name`.
    pub fn loaded(&self, name: &str) -> Option<ClassRef> {
        match name.strip_prefix('[') {
            Some(component) => self.loaded_type(component)?.existing_array(),
            None => self.classes.read().get(name).copied(),
        }
    }

    /// Like [`Self::loaded`], for a field descriptor.
    pub fn loaded_type(&self, field_descriptor: &str) -> Option<ClassRef> {
        match Kind::of(field_descriptor) {
            Kind::Reference => self.loaded(descriptor::class_name(field_descriptor)?),
            primitive => Some(Class::primitive(primitive)),
        }
    }
}

impl LoaderRef {
    /// Notes that this loader gives `class` for its name. Returns the class that it gave first.
    pub fn record(self, class: ClassRef) -> Result<ClassRef, JavaError> {
        constraints::while_checking(self, class, || {
            *self.classes.write().entry(class.part(Class::name)).or_insert(class)
        })
    }
}

/// A loader's part in unloading.
impl Loader {
    /// Stands in for the dead loaders of [`super::remains`].
    pub(super) fn of_remains() -> LoaderRef {
        static DEAD: LazyLock<Loader> =
            LazyLock::new(|| Loader { description: "(unloaded)".into(), is_dead: true, ..Loader::default() });
        Kept::for_good(&DEAD)
    }

    pub fn keep_hidden(&self, class: ClassRef) {
        if class.is_mortal() {
            self.strong_hidden.lock().push(class);
        }
    }

    pub(super) fn address_of_object(&self) -> Option<usize> {
        self.object.as_ref().map(Global::address)
    }

    /// Visits the classes that live as long as this loader, those that it was only asked for included.
    pub(super) fn visit_classes(&self, visit: impl FnMut(ClassRef)) {
        self.classes.read().values().chain(self.strong_hidden.lock().iter()).copied().for_each(visit);
    }

    /// Visits its own object, which a clone does not otherwise refer to, and those of its modules.
    pub(super) fn visit_objects(&self, visit: impl FnMut(usize)) {
        let modules = self.modules.lock();
        modules.iter().map(|module| module.address_of_object()).chain(self.address_of_object()).for_each(visit);
    }

    pub fn all() -> Vec<LoaderRef> {
        LOADERS.lock().iter().copied().chain([Self::boot()]).collect()
    }

    pub fn take_dead(liveness: Liveness) -> Vec<LoaderRef> {
        LOADERS.lock().extract_if(.., |loader| !liveness.has_loader(*loader)).collect()
    }

    /// # Safety
    /// `loader` came from [`Self::take_dead`], and nothing refers to it or its modules any more.
    pub unsafe fn free(loader: LoaderRef) {
        // SAFETY: `of` and `Module::define` leaked these boxes, and each is listed once.
        unsafe {
            let loader = Kept::into_box(loader);
            for package in loader.packages.into_inner().into_values() {
                drop(Kept::into_box(package));
            }
            for module in loader.modules.into_inner() {
                drop(Kept::into_box(module));
            }
        }
    }
}

impl PartialEq for Loader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Display for Loader {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}
