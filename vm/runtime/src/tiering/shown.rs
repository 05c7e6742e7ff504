//! `-XX:CompileCommand=show`: methods that are to have optimized code by the time the process ends.
//!
//! They gather a profile from their first call on, and otherwise move through the tiers like all others.

use derny_base::options::{Directive, Tier, options};
use derny_model::classes::{MethodRef, all_classes};
use derny_threads as threads;

use super::{Tiered, highest_tier, is_directed, queue};

pub(super) fn is_shown(method: MethodRef) -> bool {
    is_directed(method, Directive::Show)
}

fn shows_methods() -> bool {
    options().compile_commands.iter().any(|command| command.0 == Directive::Show)
}

/// Those that have run. Their classes are not unloaded, since their code is still to be shown.
pub(crate) fn shown_methods() -> Vec<MethodRef> {
    let has_profile = |method: MethodRef| method.existing_body().is_some_and(|it| it.tiering().profile().is_some());
    let methods = shows_methods().then(all_classes).into_iter().flatten().flat_map(|class| class.methods());
    methods.filter(|method| has_profile(*method) && is_shown(*method)).collect()
}

/// Optimizes those that have run and have no optimized code, and waits for that.
pub(crate) fn optimize_shown_methods() {
    if !shows_methods() {
        return;
    }
    let optimize = || {
        for method in shown_methods() {
            if highest_tier(method) == Tier::Optimized && queue::submit(method, None) {
                queue::wait_for(method, None);
            }
        }
    };
    // SAFETY: the pointer is null or this thread's own, whose caller does not use it until this returns.
    match unsafe { threads::current().as_mut() } {
        Some(t) if t.is_running() => t.while_stopped(optimize),
        _ => optimize(),
    }
}
