//! The methods beneath method handles, which no class file declares with their descriptors.

use std::sync::LazyLock;

use derny_base::memory::metadata;
use derny_classfile::{Kind, access, descriptor};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::{Linker, Mark, Method, MethodRef, known};
use crate::Kept;
use crate::object::Obj;

impl Linker {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "invokeBasic" => Linker::InvokeBasic,
            "linkToStatic" => Linker::ToStatic,
            "linkToSpecial" => Linker::ToSpecial,
            "linkToVirtual" => Linker::ToVirtual,
            "linkToInterface" => Linker::ToInterface,
            _ => return None,
        })
    }
}

/// The method that stands for the `declaration` of a [`Linker`] or of `linkToNative`, which is a native method, when it
/// is called with `method_descriptor`. `None` for the other signature-polymorphic methods, which the library links.
pub fn linker_method(declaration: MethodRef, method_descriptor: &str) -> Option<MethodRef> {
    type ByNameAndDescriptor = HashMap<(Kept<str>, String), MethodRef>;
    static METHODS: LazyLock<Mutex<ByNameAndDescriptor>> = LazyLock::new(Mutex::default);
    let linker = Linker::named(declaration.name());
    if linker.is_none() && declaration.name() != "linkToNative" {
        return None;
    }
    let erase = |field: &str| match Kind::of(field).on_stack() {
        Kind::Reference => "Ljava/lang/Object;".to_owned(),
        kind => kind.letter().to_string(),
    };
    let parameters: String = descriptor::parameters(method_descriptor).map(erase).collect();
    let erased = format!("({parameters}){}", erase(descriptor::result(method_descriptor)));
    Some(*METHODS.lock().entry((declaration.name, erased)).or_insert_with_key(|(_, erased)| {
        let flags = declaration.access & !access::VARARGS;
        let method = Method::new(
            declaration.class,
            declaration.index,
            flags,
            declaration.name,
            Kept::for_good(erased.clone().leak()),
        );
        Kept::for_good(metadata::leak(Method { linker, marks: Mark::Hidden as u8, ..method }))
    }))
}

/// The method that a resolved `MemberName` stands for.
pub fn member_method(member_name: Obj) -> Option<MethodRef> {
    let address = member_name.get::<u32>(&known::MEMBER_NAME_VM_METHOD);
    // SAFETY: this injected field holds zero or a method.
    (address != 0).then(|| unsafe { Method::at(address) })
}
