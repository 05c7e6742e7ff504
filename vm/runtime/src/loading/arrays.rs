//! Making the classes of arrays and of primitive types, with their mirrors.

use std::sync::atomic::Ordering::Release;

use derny_classfile::Kind;
use derny_model::classes::arrays::{PRIMITIVE_KINDS, settle_primitive};
use derny_model::classes::{Class, ClassRef, known};
use derny_threads::Thread;
use easy_ext::ext;
use parking_lot::Mutex;

use super::mirrors;
use crate::errors::{ILLEGAL_ARGUMENT, Result, throw_out_of_memory};
use crate::prelude::*;

const MAX_DIMENSIONS: usize = 255;

pub(super) fn create_primitives(t: &mut Thread) -> Result<()> {
    for kind in PRIMITIVE_KINDS {
        let class = settle_primitive(kind);
        mirrors::create(t, class)?;
        class.announce();
        if kind != Kind::Void {
            let array = class.array(t)?;
            // SAFETY: the slot lies in the runtime's tables, and no Java code runs yet.
            unsafe { (Class::primitive_array_slot(kind) as *mut u32).write(array.address()) };
        }
    }
    known::OBJECT.get(t)?.array(t).map(drop)
}

#[ext(ArrayClass)]
impl ClassRef {
    /// The class of arrays of this class.
    pub fn array(self, t: &mut Thread) -> Result<ClassRef> {
        if self.name.bytes().take_while(|&byte| byte == b'[').count() >= MAX_DIMENSIONS || self.kind == Kind::Void {
            return ILLEGAL_ARGUMENT.throw_plain(t);
        }
        self.array_if_room(t).ok_or_else(|| throw_out_of_memory(t))
    }
}

#[ext]
impl ClassRef {
    /// Like `Self::array`, for a class that may be a component. It never collects.
    fn array_if_room(self, t: &mut Thread) -> Option<ClassRef> {
        static CREATION: Mutex<()> = Mutex::new(());
        if let Some(array) = self.existing_array() {
            return Some(array);
        }
        let display_parent = match self.display_parent() {
            Some(parent) => Some(parent.array_if_room(t)?),
            None => None,
        };
        let _creation = CREATION.lock();
        if let Some(array) = self.existing_array() {
            return Some(array);
        }
        let array = self.settle_array(display_parent)?;
        mirrors::allocate(t, array)?;
        array.announce();
        self.array_class.store(array.address(), Release);
        Some(array)
    }
}
