//! The part of access control that throws, or has to load a nest's host.

use derny_classfile::access::PUBLIC;
use derny_model::classes::access::{allows_class, same_package};
use derny_model::classes::descriptions::summary;
use derny_model::classes::{ClassRef, Trait, modules};
use derny_threads::Thread;
use easy_ext::ext;

use super::resolution;
use crate::errors::{ILLEGAL_ACCESS, Result, VIRTUAL_MACHINE};
use crate::prelude::*;

pub(super) fn check_class(t: &mut Thread, user: ClassRef, target: ClassRef) -> Result<()> {
    let target = target.element();
    let message = match target.is(PUBLIC) {
        _ if allows_class(user, target) => return Ok(()),
        true => modules::refusal(t, user, target),
        false => format!("failed to access class {target} from class {user} ({})", target.places(user)),
    };
    ILLEGAL_ACCESS.throw(t, message)
}

#[ext(Nest)]
impl ClassRef {
    /// A class whose claim to a nest does not hold is its own host.
    pub fn nest_host(self, t: &mut Thread) -> Result<ClassRef> {
        if let Some(host) = self.nest_host.get() {
            return Ok(*host);
        }
        let claim = self.file().filter(|_| !self.has(Trait::Hidden)).and_then(|file| file.nest_host());
        let host = claim.map_or(Ok(Ok(self)), |index| claimed_host(t, self, index))?.unwrap_or_else(|failure| {
            self.resolutions.lock().nest_failure = Some(failure);
            self
        });
        Ok(*self.nest_host.get_or_init(|| host))
    }
}

/// The host that the constant at `index` names, or why it is none.
fn claimed_host(t: &mut Thread, member: ClassRef, index: u16) -> Result<Result<ClassRef, String>> {
    let host = match resolution::resolve_class(t, member, index) {
        Ok(host) => host,
        Err(thrown) if t.pending_exception().is_some_and(|error| VIRTUAL_MACHINE.includes(error)) => {
            return Err(thrown);
        }
        Err(thrown) => {
            let (name, error) = (member.pool().class_name(index), summary(t.catch(thrown).get(t)));
            return Ok(Err(format!("Nest host resolution of {member} with host {name} failed: {error}")));
        }
    };
    let lists_this =
        host.file().is_some_and(|file| file.nest_members().any(|index| file.pool.class_name(index) == member.name()));
    let reason = match same_package(host, member) {
        true if lists_this => return Ok(Ok(host)),
        true => "current type is not listed as a nest member",
        false => "types are in different packages",
    };
    let (ours, theirs) = (member.loader, host.loader);
    Ok(Err(format!("Type {member} (loader: {ours}) is not a nest member of type {host} (loader: {theirs}): {reason}")))
}
