//! Loading the classes and methods that the tables of [`derny_model::classes::known`] name.

use derny_base::emergencies::fatal;
use derny_model::classes::known::{KnownClass, KnownMethod};
use derny_model::classes::{ClassRef, Loader, MethodRef};
use derny_threads::Thread;
use easy_ext::ext;

use crate::errors::Result;
use crate::prelude::*;

#[ext(LoadKnown)]
impl KnownClass {
    /// Loads the class, without initializing it.
    pub fn get(&self, t: &mut Thread) -> Result<ClassRef> {
        match self.loaded() {
            Some(class) => Ok(class),
            None => Loader::boot().load(t, self.name),
        }
    }

    pub fn initialized(&self, t: &mut Thread) -> Result<ClassRef> {
        let class = self.get(t)?;
        class.initialize(t).map(|()| class)
    }
}

#[ext(FindKnown)]
impl KnownMethod {
    /// Whether this release of the library has the method. It loads the class.
    pub fn exists(&self, t: &mut Thread) -> Result<bool> {
        self.class.get(t).map(|_| self.loaded().is_some())
    }

    /// Initializes the class and gives the method.
    pub fn get(&self, t: &mut Thread) -> Result<MethodRef> {
        let class = self.class.initialized(t)?;
        let missing = || fatal(&format!("the class library lacks the method {class}.{}{}", self.name, self.descriptor));
        Ok(self.loaded().unwrap_or_else(missing))
    }
}
