//! What the boot loader sees: the modules that are defined to it, with their patches, and `-Xbootclasspath/a`.

use std::path::{Path, PathBuf};

use derny_classfile::descriptor;
use derny_vm::base::emergencies::fatal;
use derny_vm::model::classes::{Loader, modules};
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use super::entry::Entry;
use super::image::Image;
use crate::settings::{Extension, Settings};

const BASE_MODULE: &str = "java.base";

pub struct BootClassPath {
    image: Image,
    /// `--patch-module`, by the module's name.
    patches: Vec<(String, Entry)>,
    extension: Option<Extension>,
    /// Agents add to it while the program runs.
    appended: RwLock<Vec<Entry>>,
    /// The packages that classes have been read from, and where each is: a module's URL or an appended path.
    packages: Mutex<HashMap<String, String>>,
}

impl BootClassPath {
    pub fn open(java_home: &Path, settings: &Settings) -> Result<Self, String> {
        let path = java_home.join("lib/modules");
        // Reading one class now turns a damaged or foreign image into a plain error.
        let image = Image::open(&path).and_then(|image| match image.read_class(BASE_MODULE, "java/lang/Object")? {
            Some(_) => Ok(image),
            None => Err(std::io::Error::other("it lacks java.lang.Object")),
        });
        let patches = settings.properties.iter().filter(|(key, _)| key.starts_with("jdk.module.patch."));
        let patches = patches.filter_map(|(_, patch)| patch.split_once('='));
        Ok(Self {
            image: image.map_err(|error| format!("cannot use {}: {error}", path.display()))?,
            patches: patches
                .flat_map(|(module, paths)| paths.split(':').map(move |path| (module.to_owned(), Entry::new(path))))
                .collect(),
            extension: settings.extension,
            appended: RwLock::new(settings.boot_class_path.iter().map(Entry::new).collect()),
            packages: Mutex::default(),
        })
    }

    pub fn append(&self, path: impl Into<PathBuf>) {
        self.appended.write().push(Entry::new(path));
    }

    /// The bytes of a class, and where they came from.
    pub fn read_class(&self, name: &str) -> Option<(Box<[u8]>, String)> {
        if !descriptor::is_class_name(name) {
            return None;
        }
        let package = name.rsplit_once('/').map_or("", |(package, _)| package);
        let defined = Loader::boot().package(package);
        let module = match modules::java_base() {
            None => Some(BASE_MODULE),
            Some(_) => defined.as_ref().map(|package| package.module.name.as_str()),
        };
        let (bytes, source) = match module {
            Some(module) => self.read_from_module(module, name)?,
            None => self.read_appended(name)?,
        };
        let location = || module.map_or_else(|| source.clone(), module_url);
        self.packages.lock().entry_ref(package).or_insert_with(location);
        Some((bytes, source))
    }

    fn read_appended(&self, name: &str) -> Option<(Box<[u8]>, String)> {
        let built_in = self.extension.and_then(|classes| Some(((classes.read_class)(name)?, classes.name.into())));
        built_in.or_else(|| self.appended.read().iter().find_map(|entry| entry.read_class(name)))
    }

    fn read_from_module(&self, module: &str, name: &str) -> Option<(Box<[u8]>, String)> {
        let mut patches = self.patches.iter().filter(|(patched, _)| patched == module);
        patches.find_map(|(_, entry)| entry.read_class(name)).or_else(|| match self.image.read_class(module, name) {
            Ok(bytes) => Some((bytes?, module_url(module))),
            Err(error) => fatal(&format!("cannot read {name} from the JDK's lib/modules: {error}")),
        })
    }

    /// Where a package is, once one of its classes has been loaded.
    pub fn package_location(&self, package: &str) -> Option<String> {
        self.packages.lock().get(package).cloned()
    }

    pub fn loaded_packages(&self) -> Vec<String> {
        self.packages.lock().keys().filter(|package| !package.is_empty()).cloned().collect()
    }
}

fn module_url(module: &str) -> String {
    format!("jrt:/{module}")
}
