//! A way past the call, for a tool that only writes accesses down: the probe's stub appends the record by itself.
//!
//! A field's record is the site's [first word](crate::Tool::first_word), the object's word of [`crate::Needs::records`]
//! and its address in units of eight bytes. An element's has the array's class and the index as well. The tool is called
//! as usual if the object's word is zero, the buffer is full or the thread is in an upcall.

use std::mem::offset_of;

use derny_code::asm;
use derny_code::masm::Masm;
use derny_model::object::layout::CLASS_OFFSET;
use derny_threads::offsets::{ARGUMENTS, IN_SNIPPET, RECORDS, UPCALL_DEPTH};
use dynasmrt::{DynasmApi, DynasmLabelApi};

use crate::handlers::Handler;
use crate::words::ToolWord;

pub const ADDRESS_SHIFT: u32 = 3;
/// In words. It stays in the processor's cache.
const CAPACITY: usize = 1 << 13;

/// A thread's buffer of little-endian words, for [`derny_threads::Thread::record_into`].
pub struct Records {
    length: usize,
    words: [[u8; 4]; CAPACITY],
}

impl Default for Records {
    fn default() -> Self {
        Self { length: 0, words: [[0; 4]; CAPACITY] }
    }
}

impl Records {
    #[inline]
    pub fn has_room(&self, words: usize) -> bool {
        CAPACITY - self.length >= words
    }

    /// There has to be room.
    #[inline]
    pub fn extend(&mut self, words: &[[u8; 4]]) {
        self.words[self.length..][..words.len()].copy_from_slice(words);
        self.length += words.len();
    }

    /// Empties it.
    pub fn take(&mut self) -> &[[u8; 4]] {
        &self.words[..std::mem::take(&mut self.length)]
    }
}

/// The start of the stub for the probe in `r11`. It returns once it has appended the record.
pub(crate) fn return_if_recorded(m: &mut Masm, name: ToolWord, is_on_element: bool) {
    const LENGTH: i32 = offset_of!(Records, length) as i32;
    const WORDS: i32 = offset_of!(Records, words) as i32;
    const FIRST_WORD: i32 = offset_of!(Handler, note) as i32;
    let (name, size) = (name.offset() as i32, if is_on_element { 5 } else { 3 });
    asm!(m
        ; push rax; push rcx; push rdx
        ; movzx eax, WORD [r15 + IN_SNIPPET]
        ; or eax, [r15 + UPCALL_DEPTH]
        ; jnz >call_tool
        ; mov rax, [r15 + RECORDS]
        ; test rax, rax
        ; jz >call_tool
        ; mov rdx, [r15 + ARGUMENTS]
        ; cmp DWORD [rdx + name], 0
        ; je >call_tool
        ; mov rcx, [rax + LENGTH]
        ; add rcx, BYTE size
        ; cmp rcx, CAPACITY as i32
        ; ja >call_tool
        ; mov [rax + LENGTH], rcx
        ; lea rax, [rax + rcx * 4 + WORDS - 4 * i32::from(size)]
        ; mov ecx, [r11 + FIRST_WORD]
        ; mov [rax], ecx
        ; mov ecx, [rdx + name]
        ; mov [rax + 4], ecx
    );
    if is_on_element {
        asm!(m; mov ecx, [rdx + CLASS_OFFSET as i32]; mov [rax + 12], ecx; mov ecx, [r15 + ARGUMENTS + 8]; mov [rax + 16], ecx);
    }
    asm!(m; shr rdx, ADDRESS_SHIFT as i8; mov [rax + 8], edx);
    asm!(m; pop rdx; pop rcx; pop rax; ret; call_tool:; pop rdx; pop rcx; pop rax);
}
