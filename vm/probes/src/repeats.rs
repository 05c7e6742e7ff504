//! The start of a probe's stub, which spares a tool the accesses and releases that it has just been told of.

use std::mem::offset_of;

use derny_code::asm;
use derny_code::masm::Masm;
use derny_threads::offsets;
use derny_threads::offsets::ARGUMENTS;
use derny_threads::probe_state::repeats::{INDEX_MASK, RELEASES, TIME_BITS};
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::handlers::Handler;
use crate::probe::Probe;

/// Where a stub finds the rest of the address, besides the object and the probe's own offset.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rest {
    /// The probe's followers are on the same object.
    Nowhere,
    Index,
    Offset,
}

/// The start of a probe's stub, which does what `Repeats::is_new` does. It returns if the probe in `r11` and all its
/// followers are repeats, and otherwise goes on with the first that is not.
pub(crate) fn return_if_repeated(m: &mut Masm, rest: Rest, is_release: bool) {
    const OFFSET: i32 = offset_of!(Handler, offset) as i32;
    const SHIFT: i32 = offset_of!(Handler, element_shift) as i32;
    const IS_WRITE: i32 = offset_of!(Handler, is_write) as i32;
    const FOLLOWER: i32 = offset_of!(Probe, follower) as i32;
    asm!(m; push rax; push rcx; next:);
    match rest {
        Rest::Nowhere => asm!(m; mov eax, [r11 + OFFSET]),
        Rest::Offset => asm!(m; mov rax, [r15 + ARGUMENTS + 8]),
        Rest::Index => {
            asm!(m; mov eax, [r15 + ARGUMENTS + 8]; movzx ecx, BYTE [r11 + SHIFT]; shl rax, cl);
            asm!(m; mov ecx, [r11 + OFFSET]; add rax, rcx);
        }
    }
    asm!(m; add rax, [r15 + ARGUMENTS]);
    if is_release {
        asm!(m; bts rax, BYTE RELEASES.ilog2() as i8);
    }
    asm!(m
        ; mov ecx, eax
        ; and ecx, INDEX_MASK as i32
        ; add ecx, ecx
        ; add rcx, [r15 + offsets::REPEATS_TABLE]
        ; mov rcx, [rcx]
        ; shl rax, TIME_BITS as i8 + 1
        ; sub rcx, rax
        ; movzx eax, BYTE [r11 + IS_WRITE]
        ; sub rcx, [r15 + rax * 8 + offsets::REPEATS_SINCE]
        ; shr rcx, TIME_BITS as i8
        ; jnz >news
    );
    if rest == Rest::Nowhere {
        asm!(m; mov r11, [r11 + FOLLOWER]; test r11, r11; jnz <next);
    }
    asm!(m; pop rcx; pop rax; ret; news:; pop rcx; pop rax);
}
