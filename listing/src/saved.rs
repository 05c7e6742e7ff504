//! What has to be kept of new code in order to describe it later, on another thread.

use derny_vm::base::clock;
use derny_vm::code::cache::Blob;
use derny_vm::code::notes::Notes;
use derny_vm::code::observers::{Compilation, NewCode};

use crate::describe::object_names;

/// It names classes and methods, so it is of use only until the code is freed.
pub struct SavedCode {
    bytes: Vec<u8>,
    pub notes: Notes,
    pub compilation: Option<Compilation>,
    pub(crate) object_names: Vec<String>,
    pub(crate) milliseconds: u64,
}

impl SavedCode {
    pub fn of(new: NewCode) -> Self {
        Self {
            bytes: new.bytes.into(),
            notes: new.notes.clone(),
            compilation: new.compilation,
            object_names: object_names(new),
            milliseconds: clock::uptime().as_millis() as u64,
        }
    }

    pub(crate) fn as_new<'a>(&'a self, blob: &'a Blob) -> NewCode<'a> {
        NewCode { blob, bytes: &self.bytes, notes: &self.notes, compilation: self.compilation }
    }
}
