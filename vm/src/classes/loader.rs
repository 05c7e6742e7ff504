//! Class loaders: what each has loaded, and how it is asked for more.

use std::fmt;
use std::sync::LazyLock;

use derny_classfile::{Kind, descriptor};
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use super::modules::{ModuleRef, Package};
use super::unloading::Liveness;
use super::{Class, ClassRef, Definition, constraints, define, known};
use crate::object::{Obj, strings};
use crate::runtime::calls::call_virtual;
use crate::runtime::errors::{CLASS_NOT_FOUND, JavaError, NO_CLASS_DEF_FOUND, OrThrow, Result};
use crate::threads::{Global, Handle, Table, Thread, monitor};

pub type LoaderRef = &'static Loader;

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
    classes: RwLock<HashMap<&'static str, ClassRef>>,
    /// The packages of the named modules that are defined to this loader.
    pub(super) packages: RwLock<HashMap<String, &'static Package>>,
    pub(super) modules: Mutex<Vec<ModuleRef>>,
    /// The hidden classes that live as long as this loader, if that is not for ever.
    strong_hidden: Mutex<Vec<ClassRef>>,
}

/// All but the boot loader.
static LOADERS: Mutex<Vec<LoaderRef>> = Mutex::new(Vec::new());

/// How messages name the loader behind a `java.lang.ClassLoader`.
fn describe(object: Option<Obj>) -> String {
    let Some(object) = object else { return "'bootstrap'".into() };
    object.get_ref(known::LOADER_NAME_AND_ID.offset()).map_or_else(|| object.class().to_string(), strings::to_rust)
}

impl Loader {
    pub fn boot() -> LoaderRef {
        static BOOT: LazyLock<Loader> = LazyLock::new(|| Loader { description: describe(None), ..Loader::default() });
        &BOOT
    }

    /// The loader behind a `java.lang.ClassLoader`; null is the boot loader.
    pub fn of(t: &Thread, object: Option<Handle>) -> LoaderRef {
        let Some(object) = object.map(|object| object.get(t)) else { return Self::boot() };
        Self::existing(object).unwrap_or_else(|| {
            let mut loaders = LOADERS.lock();
            Self::existing(object).unwrap_or_else(|| {
                let is_built_in = |name| object.class().loader.is_boot() && object.class().name() == name;
                let is_platform = is_built_in("jdk/internal/loader/ClassLoaders$PlatformClassLoader");
                let is_application = is_built_in("jdk/internal/loader/ClassLoaders$AppClassLoader");
                let table = if is_platform || is_application { Table::Strong } else { Table::Owned };
                let loader = Box::leak(Box::new(Loader {
                    object: Some(Global::in_table(object, table)),
                    description: describe(Some(object)),
                    parent_description: (!is_platform && !is_application)
                        .then(|| describe(object.get_ref(known::LOADER_PARENT.offset()))),
                    is_platform,
                    is_application,
                    ..Loader::default()
                }));
                object.set(known::LOADER_VM_LOADER.offset(), std::ptr::from_ref(loader).addr() as u64);
                loaders.push(loader);
                loader
            })
        })
    }

    /// The loader behind a `java.lang.ClassLoader`, if the VM has met that.
    pub(super) fn existing(object: Obj) -> Option<LoaderRef> {
        // SAFETY: only `of` stores anything but zero in this injected field, and the object keeps that loader alive.
        unsafe { (object.get::<u64>(known::LOADER_VM_LOADER.offset()) as *const Loader).as_ref() }
    }

    pub fn object(&self) -> Option<Handle> {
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
    pub(super) fn is_permanent(&self) -> bool {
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

    /// Notes that this loader gives `class` for its name. Returns the class that it gave first.
    pub(super) fn record(&'static self, class: ClassRef) -> Result<ClassRef, JavaError> {
        constraints::while_checking(self, class, || *self.classes.write().entry(class.name()).or_insert(class))
    }

    /// Asks the loader for a class or array class. A `ClassNotFoundException` from Java code stays pending.
    pub fn find(&'static self, t: &mut Thread, name: &str) -> Result<Option<ClassRef>> {
        if let Some(class) = self.loaded(name) {
            return Ok(Some(class));
        }
        if let Some(component) = name.strip_prefix('[') {
            let component = match descriptor::class_name(component) {
                _ if !descriptor::is_field(name) => None,
                Some(component) => self.find(t, component)?,
                None => self.loaded_type(component),
            };
            return component.map(|component| component.array(t)).transpose();
        }
        // A built-in loader is sure to delegate these, and its locks would order threads for the race detector.
        if let Some(class) =
            (self.is_permanent() && name.starts_with("java/")).then(|| Self::boot().loaded(name)).flatten()
        {
            return self.record(class).map(Some).or_throw(t);
        }
        t.scope(|t| match self.object() {
            None => {
                let Some((bytes, source)) = crate::library()
                    .boot_class(t, name)
                    .or_else(|| crate::values::identity_exception::missing_class(name))
                else {
                    return Ok(None);
                };
                define(t, bytes, &Definition::new(self, Some(name), &source)).map(Some)
            }
            Some(object) if object.field(t, known::LOADER_PARALLEL_LOCKS.offset()).is_some() => {
                self.ask(t, object, name)
            }
            Some(object) => monitor::synchronized(t, object, |t| self.ask(t, object, name)),
        })
    }

    fn ask(&'static self, t: &mut Thread, object: Handle, name: &str) -> Result<Option<ClassRef>> {
        let load_class = known::LOADER_LOAD_CLASS.get(t)?;
        let binary_name = strings::new(t, &name.replace('/', "."))?;
        let mirror = call_virtual(t, load_class, &[object.into(), binary_name.into()])?.reference();
        let class =
            mirror.map(|mirror| mirror.mirrored_class(t)).filter(|class| class.name() == name && !class.is_primitive());
        class.map(|class| self.record(class)).transpose().or_throw(t)
    }

    /// Loads a class as resolution does: a missing one is a `NoClassDefFoundError`.
    pub fn load(&'static self, t: &mut Thread, name: &str) -> Result<ClassRef> {
        let cause = match self.find(t, name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None)
                if self.is_boot() && name.starts_with("java/lang/") && self.loaded("java/lang/Object").is_none() =>
            {
                crate::runtime::crash::fatal(&format!("the class library lacks {name}"))
            }
            Ok(None) => None,
            Err(thrown) => Some(t.catch_only(thrown, CLASS_NOT_FOUND)?),
        };
        Err(NO_CLASS_DEF_FOUND.with(name).raise_caused_by(t, cause))
    }

    /// Loads the type that a field descriptor, or `V`, names.
    pub fn load_type(&'static self, t: &mut Thread, field_descriptor: &str) -> Result<ClassRef> {
        match descriptor::class_name(field_descriptor) {
            Some(name) => self.load(t, name),
            None => Ok(Class::primitive(Kind::of(field_descriptor))),
        }
    }
}

/// A loader's part in [`super::unloading`].
impl Loader {
    /// Stands in for the dead loaders of [`super::remains`].
    pub(super) fn of_remains() -> LoaderRef {
        static DEAD: LazyLock<Loader> =
            LazyLock::new(|| Loader { description: "(unloaded)".into(), is_dead: true, ..Loader::default() });
        &DEAD
    }

    pub(super) fn keep_hidden(&self, class: ClassRef) {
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

    pub(super) fn all() -> Vec<LoaderRef> {
        LOADERS.lock().iter().copied().chain([Self::boot()]).collect()
    }

    pub(super) fn take_dead(liveness: Liveness) -> Vec<LoaderRef> {
        LOADERS.lock().extract_if(.., |loader| !liveness.has_loader(loader)).collect()
    }

    /// # Safety
    /// `loader` came from [`Self::take_dead`], and nothing refers to it or its modules any more.
    pub(super) unsafe fn free(loader: *const Loader) {
        // SAFETY: `of` and `Module::define` leaked these boxes, and each is listed once.
        unsafe {
            let loader = Box::from_raw(loader.cast_mut());
            for package in loader.packages.into_inner().into_values() {
                drop(Box::from_raw(std::ptr::from_ref(package).cast_mut()));
            }
            for module in loader.modules.into_inner() {
                drop(Box::from_raw(std::ptr::from_ref(module).cast_mut()));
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
