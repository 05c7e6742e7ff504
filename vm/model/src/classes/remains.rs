//! What stays of an unloaded class while a tool is on.
//!
//! A site or a stack may be asked for its names until the process ends, and tools know classes and members by their
//! addresses. So the class keeps its place, its members and its file. It gives up all that served to run it.

use std::sync::atomic::Ordering::Relaxed;

use super::{Body, Class, ClassRef, Loader, Trait};

impl Class {
    /// Only what a tool has kept can lead to such a class. It has no mirror, and its loader is a stand-in.
    pub fn is_unloaded(&self) -> bool {
        self.has(Trait::Unloaded)
    }

    /// `release` is shown each body before that loses its attachments.
    ///
    /// # Safety
    /// The world is stopped. The class is dead, and its code has been freed with the copies of its probes, but not its loader.
    pub unsafe fn reduce_to_remains(class: ClassRef, release: impl Fn(&mut Body)) {
        let traits = Trait::Unloaded as u32 | if class.is_in_jdk() { Trait::WasInJdk as u32 } else { 0 };
        let place = class.address() as usize as *mut Class;
        class.mirror_address.store(0, Relaxed);
        class.mirror_reference.store(0, Relaxed);
        *class.resolutions.lock() = Default::default();
        // SAFETY: nothing runs or compiles the class. A tool's own thread may be reading its names, which do not change.
        unsafe {
            (*place).traits |= traits;
            if !class.loader.is_permanent() {
                (*place).loader = Loader::of_remains();
            }
            (*place).selectors = Default::default();
            (*place).entries.take();
            for method in (*place).methods.iter_mut() {
                if let Some(body) = method.body.get_mut() {
                    release(body);
                    body.keep_only_bytecode();
                }
            }
        }
    }
}
