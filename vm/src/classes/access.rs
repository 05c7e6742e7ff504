//! Access control (JVMS 5.4.4) and nests.

use derny_classfile::access::{ABSTRACT, PRIVATE, PROTECTED, PUBLIC, STATIC};

use super::descriptions::summary;
use super::{Class, ClassRef, Trait, modules, pool};
use crate::runtime::errors::{ILLEGAL_ACCESS, JavaError, Result, VIRTUAL_MACHINE};
use crate::threads::Thread;

pub(crate) fn same_package(first: ClassRef, second: ClassRef) -> bool {
    first.loader == second.loader && first.package() == second.package()
}

/// May code in `user` name `target`?
pub(super) fn allows_class(user: ClassRef, target: ClassRef) -> bool {
    let target = target.element();
    target.is_primitive()
        || user.has(Trait::Unchecked)
        || same_package(user, target)
        || target.is(PUBLIC) && modules::allow(user, target)
}

pub(super) fn check_class(t: &mut Thread, user: ClassRef, target: ClassRef) -> Result<()> {
    let target = target.element();
    let message = match target.is(PUBLIC) {
        _ if allows_class(user, target) => return Ok(()),
        true => modules::refusal(t, user, target),
        false => format!("failed to access class {target} from class {user} ({})", target.places(user)),
    };
    ILLEGAL_ACCESS.throw(t, message)
}

/// May code in `user` use a member with `flags`, which `holder` declares and which it named through `named`?
/// `None` if the answer depends on nest hosts that [`Class::nest_host`] has yet to find.
pub fn allows_member(user: ClassRef, named: ClassRef, holder: ClassRef, flags: u16) -> Option<bool> {
    if flags & PUBLIC != 0 || user == holder || user.has(Trait::Unchecked) {
        return Some(true);
    }
    if flags & PRIVATE != 0 {
        return Some(user.nest_host.get()? == holder.nest_host.get()?);
    }
    let is_related = flags & STATIC != 0 || named.is_subtype_of(user) || user.is_subtype_of(named);
    Some(flags & PROTECTED != 0 && user.is_subtype_of(holder) && is_related || same_package(user, holder))
}

/// The error for a `member`, such as `field A.b`, that [`allows_member`] has refused.
pub fn refusal(user: ClassRef, holder: ClassRef, flags: u16, member: &str) -> JavaError {
    let modifiers = [(ABSTRACT, "abstract "), (PROTECTED, "protected "), (PRIVATE, "private ")];
    let modifiers: String = modifiers.iter().filter(|row| flags & row.0 != 0).map(|row| row.1).collect();
    let mut message = format!("class {user} tried to access {modifiers}{member} ({})", user.places(holder));
    let nest_failures: Vec<String> =
        [holder, user].iter().filter_map(|class| class.resolutions.lock().nest_failure.clone()).collect();
    if flags & PRIVATE != 0 && !nest_failures.is_empty() {
        message += &format!(", ({})", nest_failures.join(", "));
    }
    ILLEGAL_ACCESS.with(message)
}

impl Class {
    /// A class whose claim to a nest does not hold is its own host.
    pub fn nest_host(&'static self, t: &mut Thread) -> Result<ClassRef> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claim = self.file().filter(|_| !self.has(Trait::Hidden)).and_then(|file| file.nest_host());
        let host = claim.map_or(Ok(Ok(self)), |index| self.claimed_host(t, index))?.unwrap_or_else(|failure| {
            self.resolutions.lock().nest_failure = Some(failure);
            self
        });
        Ok(self.nest_host.get_or_init(|| host))
    }

    /// The host that the constant at `index` names, or why it is none.
    fn claimed_host(&'static self, t: &mut Thread, index: u16) -> Result<Result<ClassRef, String>> {
        let host = match pool::resolve_class(t, self, index) {
            Ok(host) => host,
            Err(thrown) if t.pending_exception().is_some_and(|error| VIRTUAL_MACHINE.includes(error)) => {
                return Err(thrown);
            }
            Err(thrown) => {
                let (name, error) = (self.pool().class_name(index), summary(t.catch(thrown).get(t)));
                return Ok(Err(format!("Nest host resolution of {self} with host {name} failed: {error}")));
            }
        };
        let lists_this =
            host.file().is_some_and(|file| file.nest_members().any(|index| file.pool.class_name(index) == self.name()));
        let reason = match same_package(host, self) {
            true if lists_this => return Ok(Ok(host)),
            true => "current type is not listed as a nest member",
            false => "types are in different packages",
        };
        let (ours, theirs) = (self.loader, host.loader);
        Ok(Err(format!(
            "Type {self} (loader: {ours}) is not a nest member of type {host} (loader: {theirs}): {reason}"
        )))
    }
}
