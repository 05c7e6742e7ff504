//! The code behind the method-handle linkers. Dropping the last argument moves no other, so each is just a jump.

use derny_classfile::Kind;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::cache::{self, Content};
use super::convention::{Location, RAX, RSI, locations};
use super::masm::{Address, Masm};
use super::stubs;
use crate::asm;
use crate::classes::{Linker, MethodRef, known};
use crate::runtime::entries::Entry;
use crate::runtime::errors::Result;
use crate::threads::Thread;

pub(crate) fn linker_entry(t: &mut Thread, method: MethodRef, linker: Linker) -> Result<usize> {
    for class in [&known::LAMBDA_FORM, &known::MEMBER_NAME] {
        class.get(t)?;
    }
    let field = |base, field: &known::KnownField| Address::Based(base, field.offset() as i32);
    let mut m = Masm::default();
    match (linker, locations(method.argument_kinds()).last()) {
        (Linker::InvokeBasic, _) => {
            m.load(Kind::Reference, RAX, field(RSI, &known::METHOD_HANDLE_FORM));
            m.load(Kind::Reference, RAX, field(RAX, &known::LAMBDA_FORM_ENTRY));
        }
        (_, Some((_, Location::Integer(register)))) => asm!(m; mov rax, Rq(register)),
        (_, Some((_, Location::Stack(word)))) => asm!(m; mov rax, [rsp + 8 + 8 * i32::from(word)]),
        _ => return crate::runtime::errors::LINKAGE.throw(t, format!("{method:?} takes no MemberName")),
    }
    asm!(m; mov ebx, [rax + known::MEMBER_NAME_VM_METHOD.offset() as i32]);
    if !matches!(linker, Linker::InvokeBasic | Linker::ToStatic) {
        asm!(m; test rsi, rsi; jnz BYTE >present);
        m.jump_to(stubs().runtime(Entry::ThrowNullPointer));
        asm!(m; present:);
    }
    if matches!(linker, Linker::ToVirtual | Linker::ToInterface) {
        asm!(m; mov r10d, [rax + known::MEMBER_NAME_VM_INDEX.offset() as i32]);
        m.jump_to(stubs().dispatch);
    } else {
        m.jump_to_method();
    }
    Ok(cache::install_essential(&m.finish(), Content::Stub(method.name.into())))
}
