//! Access control (JVMS 5.4.4), nests and sealed classes.

use derny_classfile::access::{PRIVATE, PROTECTED, PUBLIC, STATIC};

use super::{Class, ClassRef, Trait, modules, pool};
use crate::runtime::errors::{ILLEGAL_ACCESS, JavaError, Result, VIRTUAL_MACHINE};
use crate::threads::Thread;

pub(crate) fn same_package(first: ClassRef, second: ClassRef) -> bool {
    first.loader == second.loader && first.package() == second.package()
}

/// May code in `user` name `target`?
pub(crate) fn check_class(user: ClassRef, target: ClassRef) -> Result<(), JavaError> {
    let target = target.element();
    if target.is_primitive() || user.has(Trait::Unchecked) || same_package(user, target) {
        return Ok(());
    }
    let refusal = match target.is(PUBLIC) {
        true => modules::refusal(user, target),
        false => Some(format!("failed to access class {target} from class {user} ({})", target.places(user))),
    };
    refusal.map_or(Ok(()), |message| Err(ILLEGAL_ACCESS.with(message)))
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

/// Whether `supertype` is not sealed, or lists `class`.
pub(super) fn permits_subclass(supertype: ClassRef, class: ClassRef) -> bool {
    supertype.file().and_then(|file| file.permitted_subclasses()).is_none_or(|permitted| {
        supertype.loader == class.loader
            && supertype.module() == class.module()
            && (class.is(PUBLIC) || same_package(supertype, class))
            && permitted.iter().any(|&index| supertype.pool().class_name(index) == class.name())
    })
}

impl Class {
    /// A class whose claim to a nest does not hold is its own host.
    pub fn nest_host(&'static self, t: &mut Thread) -> Result<ClassRef> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claim = self.file().filter(|_| !self.has(Trait::Hidden)).and_then(|file| file.nest_host());
        let claimed = match claim.map(|index| pool::resolve_class(t, self, index)).transpose() {
            Ok(claimed) => claimed,
            Err(thrown) if t.pending_exception().is_some_and(|error| VIRTUAL_MACHINE.includes(error)) => {
                return Err(thrown);
            }
            Err(thrown) => {
                t.catch(thrown);
                None
            }
        };
        let lists_this = |host: ClassRef| {
            host.file().is_some_and(|file| file.nest_members().any(|index| file.pool.class_name(index) == self.name()))
        };
        Ok(self
            .nest_host
            .get_or_init(|| claimed.filter(|&host| same_package(host, self) && lists_this(host)).unwrap_or(self)))
    }
}
