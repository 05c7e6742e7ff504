//! Access control (JVMS 5.4.4) and nests.

use derny_classfile::access::{ABSTRACT, PRIVATE, PROTECTED, PUBLIC, STATIC};

use super::{ClassRef, Trait, modules};
use crate::errors::{ILLEGAL_ACCESS, JavaError};

pub fn same_package(first: ClassRef, second: ClassRef) -> bool {
    first.loader == second.loader && first.package() == second.package()
}

/// May code in `user` name `target`?
pub fn allows_class(user: ClassRef, target: ClassRef) -> bool {
    let target = target.element();
    target.is_primitive()
        || user.has(Trait::Unchecked)
        || same_package(user, target)
        || target.is(PUBLIC) && modules::allow(user, target)
}

/// May code in `user` use a member with `flags`, which `holder` declares and which it named through `named`?
/// `None` if the answer depends on nest hosts that `Class::nest_host` has yet to find.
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
