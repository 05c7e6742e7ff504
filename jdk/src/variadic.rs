//! C's variable argument lists, which stable Rust can neither define nor read.
//!
//! It must not know the VM.

/// The System V `va_list`. C passes it by address.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

const INTEGERS_END: u32 = 6 * 8;
const FLOATS_END: u32 = INTEGERS_END + 8 * 16;

impl VaList {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There is one, and it is a `double` exactly if `is_floating`.
    pub unsafe fn next(&mut self, is_floating: bool) -> u64 {
        let (offset, end, step) = if is_floating {
            (&mut self.float_offset, FLOATS_END, 16)
        } else {
            (&mut self.integer_offset, INTEGERS_END, 8)
        };
        let place = if *offset < end {
            *offset += step;
            self.registers.wrapping_add((*offset - step) as usize).cast()
        } else {
            self.stack = self.stack.wrapping_add(1);
            self.stack.wrapping_sub(1)
        };
        // SAFETY: the caller's promise.
        unsafe { *place }
    }
}

/// Defines a variadic function with `$fixed` integer parameters. It calls `$target` with those and, in the next
/// argument register, the address of a [`VaList`] of the rest.
macro_rules! variadic {
    ($(#[$attribute:meta])* fn $name:ident($fixed:literal, ...) => $target:ident(.., $register:literal)) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "push rbp",
                "mov rbp, rsp",
                "sub rsp, 208",
                "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
                "movsd [rsp + 48], xmm0; movsd [rsp + 64], xmm1; movsd [rsp + 80], xmm2; movsd [rsp + 96], xmm3",
                "movsd [rsp + 112], xmm4; movsd [rsp + 128], xmm5; movsd [rsp + 144], xmm6; movsd [rsp + 160], xmm7",
                "mov dword ptr [rsp + 176], {integer_offset}",
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rbp + 16]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $register, ", [rsp + 176]"),
                "call {target}",
                "leave",
                "ret",
                integer_offset = const 8 * $fixed,
                target = sym $target,
            )
        }
    };
}
pub(crate) use variadic;
