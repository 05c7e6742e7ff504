//! Builds the table through which `invokevirtual` finds methods that classes declare. Methods that come from
//! interfaces are found through [`super::selectors`].

use derny_classfile::{access, version};

use super::{ClassRef, LoaderRef, Method, MethodRef};
use crate::errors::{INCOMPATIBLE_CLASS_CHANGE, JavaError};

pub(super) struct Vtable {
    /// For each entry, the inherited method or the index of the class's own.
    pub entries: Vec<Result<MethodRef, u16>>,
    /// The inherited methods that lost their entry.
    pub overridden: Vec<MethodRef>,
}

/// The class that is being defined.
pub(super) struct Heir<'a> {
    pub name: &'a str,
    pub loader: LoaderRef,
    pub access: u16,
    /// The version of its class file.
    pub major: u16,
    pub superclass: Option<ClassRef>,
}

impl Heir<'_> {
    fn can_override(&self, method: MethodRef) -> bool {
        let package = self.name.rsplit_once('/').map_or("", |(package, _)| package);
        method.is(access::PUBLIC | access::PROTECTED)
            || method.class().loader == self.loader && method.class().package() == package
    }

    fn check_overrides_no_final(&self, method: &Method) -> Result<(), JavaError> {
        let ancestors = self.superclass.into_iter().flat_map(|superclass| superclass.ancestry());
        let mut namesakes =
            ancestors.filter_map(|class| class.method_with_key(method.key, method.name(), method.descriptor()));
        let is_final = |other: &MethodRef| other.is(access::FINAL) && !other.is(access::PRIVATE | access::STATIC);
        match namesakes.find(|other| is_final(other) && self.can_override(*other)) {
            None => Ok(()),
            Some(other) => Err(INCOMPATIBLE_CLASS_CHANGE.with(format!(
                "class {} overrides final method {}.{}{}",
                self.name.replace('/', "."),
                other.class(),
                other.name(),
                other.descriptor()
            ))),
        }
    }
}

/// Also sets each method's `vtable_index`.
pub(super) fn build(heir: &Heir, methods: &mut [Method]) -> Result<Vtable, JavaError> {
    let inherited: Vec<MethodRef> = heir.superclass.map_or(Vec::new(), |superclass| {
        (0..superclass.vtable().len()).map(|index| superclass.vtable_method(index)).collect()
    });
    let mut vtable = Vtable { entries: inherited.iter().copied().map(Ok).collect(), overridden: Vec::new() };
    if heir.access & access::INTERFACE != 0 {
        return Ok(vtable);
    }
    let keys: Vec<u32> = inherited.iter().map(|method| method.key).collect();
    let is_virtual = |method: &Method| !method.is(access::STATIC | access::PRIVATE) && !method.name().starts_with('<');
    let is_visible = |method: &Method| method.is(access::PUBLIC | access::PROTECTED);
    for method in methods.iter_mut().filter(|method| is_virtual(method)) {
        if !heir.loader.is_boot() {
            heir.check_overrides_no_final(method)?;
        }
        for index in (0..keys.len()).filter(|&index| keys[index] == method.key) {
            let old = inherited[index];
            // An entry stands for every method that ever held it, and overriding one of them is enough. Before
            // Java 7 only the last one counted.
            let depth = if heir.major < version::JAVA_7 { 1 } else { usize::MAX };
            let holders = heir.superclass.into_iter().flat_map(|superclass| superclass.ancestry());
            let mut holders = holders.take(depth).take_while(|class| index < class.vtable().len());
            if (old.name(), old.descriptor()) == (method.name(), method.descriptor())
                && holders.any(|class| heir.can_override(class.vtable_method(index)))
            {
                vtable.entries[index] = Err(method.index);
                vtable.overridden.push(old);
                // A package-private method cannot share an entry that other packages can take over.
                if is_visible(method) || !is_visible(&old) {
                    method.vtable_index = Some(index as u32);
                }
            }
        }
        if method.vtable_index.is_none() && (method.access | heir.access) & access::FINAL == 0 {
            method.vtable_index = Some(vtable.entries.len() as u32);
            vtable.entries.push(Err(method.index));
        }
    }
    Ok(vtable)
}
