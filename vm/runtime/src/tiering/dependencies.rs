//! Whether what optimized code takes for granted is still so.

use std::sync::atomic::Ordering::SeqCst;

use derny_code::optimized::Dependency;
use derny_model::classes::known;
use derny_model::values;
use derny_threads::Thread;
use easy_ext::ext;

use crate::watcher::watcher;

#[ext(Holds)]
impl Dependency {
    pub(super) fn holds(&self, t: &Thread) -> bool {
        match self {
            Dependency::NoSubtypes(class) => !class.has_subtypes(),
            Dependency::NoFinalizers(class) => !class.may_have_finalizer(),
            Dependency::NotOverridden(method) => !method.is_overridden(),
            Dependency::OpenScopes => true,
            Dependency::NoValues => !values::exist(),
            Dependency::DormantProbes | Dependency::CounterLayout(_) => {
                watcher().is_some_and(|it| it.still_holds(self))
            }
            Dependency::CallSiteTarget { site, target } => {
                site.handle().get(t).get_ref(&known::CALL_SITE_TARGET) == Some(target.handle().get(t))
            }
        }
    }

    /// Makes sure that whoever breaks this will notice. Says whether it still holds.
    pub(super) fn register(&self, t: &Thread) -> bool {
        match self {
            Dependency::NoSubtypes(class) => class.rely_on_leaf(),
            Dependency::NoFinalizers(class) => class.rely_on_no_finalizer(),
            Dependency::NotOverridden(method) => method.rely_on_unique(),
            Dependency::CounterLayout(_)
            | Dependency::NoValues
            | Dependency::DormantProbes
            | Dependency::OpenScopes => self.holds(t),
            Dependency::CallSiteTarget { site, .. } => {
                site.handle().get(t).set(&known::CALL_SITE_VM_FOLDED, 1_u8);
                std::sync::atomic::fence(SeqCst);
                self.holds(t)
            }
        }
    }
}
