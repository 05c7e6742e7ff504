//! Profiles by calling context: what a method did when it was reached through one chain of inlined calls.

use std::sync::Arc;

use derny_model::classes::MethodRef;
use derny_model::classes::liveness::Liveness;
use parking_lot::Mutex;

use super::profile::Profile;

/// A hot method, or one that is inlined into it. Counting code fills its profile.
pub struct Context {
    pub profile: Profile,
    /// Each with the bytecode index of its call.
    callees: Mutex<Vec<(u16, MethodRef, Arc<Context>)>>,
    /// The instructions at which a guess that rested on this profile has failed.
    failures: Mutex<Vec<u16>>,
}

impl Context {
    pub(super) fn new(method: MethodRef) -> Arc<Self> {
        let profile = Profile::new(method.body().code());
        Arc::new(Self { profile, callees: Mutex::default(), failures: Mutex::default() })
    }

    /// The context of `method` as the instruction at `bci` calls it, if any code has counted in that.
    pub fn callee(&self, bci: usize, method: MethodRef) -> Option<Arc<Context>> {
        let callees = self.callees.lock();
        callees.iter().find(|callee| (callee.0, callee.1) == (bci as u16, method)).map(|callee| Arc::clone(&callee.2))
    }

    /// The same, made now if need be. Only the thread that is compiling the hot method may ask.
    pub fn add_callee(&self, bci: usize, method: MethodRef) -> Arc<Context> {
        self.callee(bci, method).unwrap_or_else(|| {
            let context = Context::new(method);
            self.callees.lock().push((bci as u16, method, Arc::clone(&context)));
            context
        })
    }

    pub(super) fn record_failure(&self, bci: u16) {
        self.failures.lock().push(bci);
    }

    pub fn has_failed_at(&self, bci: usize) -> bool {
        self.failures.lock().contains(&(bci as u16))
    }

    /// Code that counts in a dead method's context has inlined that method, and so is dead too.
    pub(super) fn forget_dead(&self, liveness: Liveness) {
        self.profile.forget_dead(liveness);
        let mut callees = self.callees.lock();
        callees.retain(|callee| liveness.has_class(callee.1.class()));
        callees.iter().for_each(|callee| callee.2.forget_dead(liveness));
    }
}
