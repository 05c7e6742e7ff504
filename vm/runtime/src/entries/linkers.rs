//! The code behind the method-handle linkers. Dropping the last argument moves no other, so each is just a jump.

use derny_classfile::Kind;
use derny_code::cache::Content;
use derny_code::convention::{Location, RAX, RSI, locations};
use derny_code::entries::Entry;
use derny_code::masm::{Address, Masm};
use derny_code::{asm, cache, stubs};
use derny_model::classes::{Linker, MethodRef, known};
use derny_threads::Thread;
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::errors::{LINKAGE, Result};
use crate::prelude::*;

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
        _ => return LINKAGE.throw(t, format!("{method:?} takes no MemberName")),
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
    Ok(cache::install_essential(&m.finish(), Content::Stub(method.name().into())))
}
