//! What becomes of compiled code, inline caches and profiles when classes are unloaded.

use derny_code::cache::Content;
use derny_code::{cache, optimized};
use derny_model::classes::liveness::Liveness;

use super::{Tiered, contexts_of, lifecycle};

/// Frees the optimized code that needs a class or an object which has died. Its method can be compiled again.
///
/// # Safety
/// The world is stopped, and all that the code of a frame needs is live.
pub(crate) unsafe fn free_dead_optimized_code(liveness: Liveness) {
    let mut dead = optimized::all();
    dead.retain(|installed| !installed.code.needs().all(|address| liveness.has_object(address)));
    for &installed in &dead {
        lifecycle::withdraw(installed, "it names a class or an object that has died");
    }
    // SAFETY: the caller's promise means that no frame holds this code, and now nothing enters it.
    unsafe { lifecycle::free(&dead) };
}

/// Frees the other code of dead methods, and takes dead classes out of inline caches and profiles.
///
/// # Safety
/// As for [`free_dead_optimized_code`], which has been called.
pub(crate) unsafe fn forget_dead_methods(liveness: Liveness) {
    // SAFETY: a frame keeps its method alive, and the caches that could call a dead one are emptied below.
    for blob in unsafe { cache::free_code_of(|method| !liveness.has_class(method.class()), crate::watcher::code_freed) }
    {
        let Content::Baseline(code) = &blob.content else { continue };
        code.inline_caches.iter().for_each(|cache| cache.forget_dead(liveness));
        if let Some(profile) = code.method.body().tiering().profile() {
            profile.forget_dead(liveness);
        }
        contexts_of(code.method).inspect(|contexts| contexts.root.forget_dead(liveness));
    }
    for installed in optimized::all() {
        let caches = installed.code.tables.inline_caches.iter().flat_map(|caches| caches.iter());
        caches.for_each(|cache| cache.forget_dead(liveness));
    }
}
