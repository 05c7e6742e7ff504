//! The room that tools get in every object. It is reserved before the VM is created.

use std::sync::atomic::AtomicU32;

use derny_model::object::{Obj, layout};

/// 32 bits in every object, which start as zero. A clone's are zero too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ToolWord(u8);

impl ToolWord {
    pub fn reserve() -> Self {
        Self(layout::add_tool_word(false) as u8)
    }

    pub fn offset(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub fn of<'t>(self, object: Obj<'t>) -> &'t AtomicU32 {
        // SAFETY: every object has the word.
        unsafe { object.word(self.offset()) }
    }
}

/// A word that holds a reference, which lives as long as the object.
#[derive(Clone, Copy, Debug)]
pub struct ShadowWord(u8);

impl ShadowWord {
    pub fn reserve() -> Self {
        Self(layout::add_tool_word(true) as u8)
    }

    pub fn offset(self) -> usize {
        self.0.into()
    }

    /// Gives the shadow that the object has afterwards.
    pub fn set_if_null<'t>(self, object: Obj<'t>, shadow: Option<Obj<'t>>) -> Option<Obj<'t>> {
        // SAFETY: every object has the word.
        (!object.class().is_value()).then(|| unsafe { object.exchange_ref(self.offset(), None, shadow) })?.or(shadow)
    }

    pub fn get<'t>(self, object: Obj<'t>) -> Option<Obj<'t>> {
        // SAFETY: every object has the word.
        unsafe { object.read_ref(self.0.into()) }
    }

    /// A value has none, as its buffer is only one of many.
    pub fn set<'t>(self, object: Obj<'t>, shadow: Option<Obj<'t>>) {
        if !object.class().is_value() {
            // SAFETY: every object has the word.
            unsafe { object.write_ref(self.0.into(), shadow) };
        }
    }
}
