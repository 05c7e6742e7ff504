//! Where tools in Java keep what they attach to objects and threads, for the natives and the optimizer to agree on.

use derny_model::classes::{ClassRef, LoaderRef};
pub use derny_threads::probe_state::MOST_JAVA_TOOLS;
use parking_lot::RwLock;

use crate::words::ShadowWord;

#[derive(Clone, Copy)]
pub struct Storage {
    /// Among a thread's states.
    pub index: usize,
    pub shadow: Option<ShadowWord>,
}

static ALL: RwLock<Vec<(LoaderRef, Storage)>> = RwLock::new(Vec::new());

/// Call it from [`crate::Tool::prepare`], with the loader of the tool's classes.
pub fn register(loader: LoaderRef, storage: Storage) {
    ALL.write().push((loader, storage));
}

/// That of the tool on whose behalf code of these classes runs, innermost first. If there is only one tool, any code
/// may speak for it.
pub fn storage_for(mut callers: impl Iterator<Item = ClassRef>) -> Option<Storage> {
    match &ALL.read()[..] {
        [only] => Some(only.1),
        all => callers.find_map(|class| all.iter().find(|tool| tool.0 == class.loader)).map(|tool| tool.1),
    }
}
