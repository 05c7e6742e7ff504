//! Copying and filling memory that other threads may use meanwhile.
//!
//! A racing thread must never see part of an element (JLS 17.7), least of all part of a reference. `memmove` and
//! `memset` may move single bytes, and do. These functions keep each *unit* whole: the largest of 8, 4, 2 and 1 bytes
//! that divides the addresses and the size. So they need not be told what the elements are.

use std::arch::{is_x86_feature_detected as has, naked_asm};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// From this size on, a copy would push its own source out of the cache, so it writes past the cache.
const STREAMING_SIZE: usize = 12 << 20;
/// Each routine in assembly is padded to this size.
const ROUTINE_SIZE: usize = 1280;
/// Swapping goes through a buffer of this size.
const PIECE: usize = 2048;

#[repr(align(64))]
struct Buffer([MaybeUninit<u8>; PIECE]);

/// `(to, from, size)`.
type Mover = unsafe extern "C" fn(*mut u8, *const u8, usize);

/// Defines a [`Mover`] whose widest moves are of `$width` bytes. It is in assembly, as a compiler may turn any loop
/// into `memmove`.
///
/// Each move is a power of two that is no less than the unit. It starts at a multiple of its size from one end of the
/// range or from an aligned address in the target, so never inside a unit. A processor splits a move only at the
/// boundaries of lanes and cache lines, which are not inside one either.
macro_rules! mover {
    ($name:ident, $width:literal, $register:literal, $move:literal, $stream:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name(to: *mut u8, from: *const u8, size: usize) {
            naked_asm!(
                ".cfi_startproc; 30:",
                "cmp rdx, 32; ja 5f",
                "cmp edx, 16; jae 4f",
                "cmp edx, 8; jae 3f",
                "cmp edx, 4; jae 2f",
                "test edx, edx; jz 21f",
                "movzx ecx, byte ptr [rsi + rdx - 1]",
                "cmp edx, 2; jb 20f",
                "movzx eax, word ptr [rsi]; mov [rdi], ax; je 21f",
                "20: mov [rdi + rdx - 1], cl",
                "21: ret",
                // Up to eight vectors, all is read before anything is written. The moves from the two ends may overlap.
                "2: mov eax, [rsi]; mov ecx, [rsi + rdx - 4]; mov [rdi], eax; mov [rdi + rdx - 4], ecx; ret",
                "3: mov rax, [rsi]; mov rcx, [rsi + rdx - 8]; mov [rdi], rax; mov [rdi + rdx - 8], rcx; ret",
                "4:",
                mover!(@ends $move, "xmm", 16, "0"),
                "ret",
                ".p2align 4; 5:",
                ".if {width} == 64",
                "cmp rdx, 64; ja 22f",
                mover!(@ends $move, "ymm", 32, "0"),
                mover!(@return),
                "22:",
                ".endif",
                "cmp rdx, 2 * {width}; ja 23f",
                mover!(@ends $move, $register, $width, "0"),
                mover!(@return),
                "23: cmp rdx, 4 * {width}; ja 24f",
                mover!(@ends $move, $register, $width, "0, 1"),
                mover!(@return),
                "24: cmp rdx, 8 * {width}; ja 25f",
                mover!(@ends $move, $register, $width, "0, 1, 2, 3"),
                mover!(@return),

                // The loops write aligned vectors. What they leave at the ends is read before them and written after.
                "25: mov rax, rdi; sub rax, rsi; cmp rax, rdx; jb 7f",
                "mov r8, rsi; sub r8, rdi; cmp r8, rdx; jb 6f",
                "cmp rdx, {streaming}; jae 6f",
                // A load waits for a recent store to the same place in another page, so such a copy goes backward too.
                "test eax, 0xe00; jz 7f",
                "6:",
                concat!($move, " ", $register, "8, [rsi]"),
                mover!(@four concat!($move, " ", $register, "\\j, [rsi + rdx - (8 - \\j) * {width}]")),
                "mov ecx, edi; not ecx; and ecx, {width} - 1; inc ecx",
                "lea r9, [rdx - 4 * {width}]",
                "cmp r8, rdx; jb 26f",
                "cmp rdx, {streaming}; jae 28f",
                ".p2align 5; 26:",
                mover!(@step $move, $move, $register),
                "add rcx, 4 * {width}; cmp rcx, r9; jb 26b",
                "27:",
                mover!(@four concat!($move, " [rdi + rdx - (8 - \\j) * {width}], ", $register, "\\j")),
                concat!($move, " [rdi], ", $register, "8"),
                mover!(@return),
                "28:",
                mover!(@step $move, $stream, $register),
                "add rcx, 4 * {width}; cmp rcx, r9; jb 28b",
                "sfence; jmp 27b",

                "7:",
                concat!($move, " ", $register, "8, [rsi + rdx - {width}]"),
                mover!(@four concat!($move, " ", $register, "\\j, [rsi + (\\j - 4) * {width}]")),
                "lea rcx, [rdi + rdx - 4 * {width} - 1]; and rcx, -{width}; sub rcx, rdi",
                ".p2align 5; 29:",
                mover!(@step $move, $move, $register),
                "sub rcx, 4 * {width}; jg 29b",
                mover!(@four concat!($move, " [rdi + (\\j - 4) * {width}], ", $register, "\\j")),
                concat!($move, " [rdi + rdx - {width}], ", $register, "8"),
                mover!(@return),
                ".cfi_endproc; .org 30b + {size}",
                size = const ROUTINE_SIZE,
                width = const $width,
                streaming = const STREAMING_SIZE,
            )
        }
    };
    // Moves the vectors with these indices from the start, and as many from the end.
    (@ends $move:literal, $register:literal, $width:literal, $indices:literal) => {
        concat!(
            ".irp i, ", $indices, "\n",
            $move, " ", $register, "\\i, [rsi + \\i * ", $width, "]\n",
            $move, " ", $register, "1\\i, [rsi + rdx - (\\i + 1) * ", $width, "]\n",
            ".endr\n.irp i, ", $indices, "\n",
            $move, " [rdi + \\i * ", $width, "], ", $register, "\\i\n",
            $move, " [rdi + rdx - (\\i + 1) * ", $width, "], ", $register, "1\\i\n",
            ".endr",
        )
    };
    // Moves four vectors at the offset in `rcx`.
    (@step $load:literal, $store:literal, $register:literal) => {
        concat!(
            ".irp i, 0, 1, 2, 3\n", $load, " ", $register, "\\i, [rsi + rcx + \\i * {width}]\n.endr\n",
            ".irp i, 0, 1, 2, 3\n", $store, " [rdi + rcx + \\i * {width}], ", $register, "\\i\n.endr",
        )
    };
    // Repeats a line for the four registers that a loop leaves alone.
    (@four $line:expr) => { concat!(".irp j, 4, 5, 6, 7\n", $line, "\n.endr") };
    (@return) => { ".if {width} > 16\nvzeroupper\n.endif\nret" };
}

mover!(move_with_sse, 16, "xmm", "movups", "movntps");
mover!(move_with_avx, 32, "ymm", "vmovups", "vmovntps");
mover!(move_with_avx512, 64, "zmm", "vmovups", "vmovntps");

/// Those that this processor can run, the fastest last.
fn movers() -> impl Iterator<Item = Mover> {
    // The first processors with AVX-512, which lack VBMI2, lower their clock for it.
    let all: [(bool, Mover); 3] =
        [(true, move_with_sse), (has!("avx"), move_with_avx), (has!("avx512vbmi2"), move_with_avx512)];
    all.into_iter().filter_map(|(is_supported, mover)| is_supported.then_some(mover))
}

/// A [`Mover`]. Unlike a `LazyLock` it needs no test, which would add a third to the time of a short copy.
static MOVER: AtomicPtr<()> = AtomicPtr::new(choose_and_move as *mut ());

unsafe extern "C" fn choose_and_move(to: *mut u8, from: *const u8, size: usize) {
    MOVER.store(movers().last().unwrap_or(move_with_sse) as *mut (), Relaxed);
    // SAFETY: the caller's promise.
    unsafe { copy(to, from, size) }
}

/// Copies `size` bytes between ranges that may overlap.
///
/// # Safety
/// So many bytes can be read at `from` and written at `to`.
#[inline(always)]
pub unsafe fn copy(to: *mut u8, from: *const u8, size: usize) {
    // SAFETY: the caller's promise, and the static holds a mover that this processor can run.
    unsafe { std::mem::transmute::<*mut (), Mover>(MOVER.load(Relaxed))(to, from, size) }
}

/// The offset and size of each piece of a range.
fn pieces(size: usize) -> impl DoubleEndedIterator<Item = (usize, usize)> {
    (0..size.div_ceil(PIECE)).map(move |index| (index * PIECE, PIECE.min(size - index * PIECE)))
}

/// # Safety
/// `size` bytes can be written at `to`.
#[unsafe(naked)]
pub unsafe extern "C" fn fill(to: *mut u8, size: usize, byte: u8) {
    naked_asm!(
        ".cfi_startproc; 30:",
        "movzx eax, dl; mov rcx, 0x0101010101010101; imul rax, rcx",
        "cmp rsi, 16; jae 4f",
        "cmp esi, 8; jae 3f",
        "cmp esi, 4; jae 2f",
        "test esi, esi; jz 21f",
        "cmp esi, 2; jb 20f",
        "mov [rdi], ax; je 21f",
        "20: mov [rdi + rsi - 1], al",
        "21: ret",
        "2: mov [rdi], eax; mov [rdi + rsi - 4], eax; ret",
        "3: mov [rdi], rax; mov [rdi + rsi - 8], rax; ret",
        "4: movq xmm0, rax; punpcklqdq xmm0, xmm0; lea rdx, [rdi + rsi - 16]",
        "movups [rdi], xmm0; movups [rdx], xmm0",
        "cmp rsi, 32; jbe 21b",
        "movups [rdi + 16], xmm0; movups [rdx - 16], xmm0",
        "cmp rsi, 64; jbe 21b",
        "cmp rsi, 1024; ja 6f",
        "add rdi, 32; and rdi, -16; sub rdx, 16",
        "5: movaps [rdi], xmm0; movaps [rdi + 16], xmm0; add rdi, 32; cmp rdi, rdx; jb 5b",
        "ret",
        // `rep stosq` writes aligned words whole.
        "6: movups [rdi + 32], xmm0; movups [rdi + 48], xmm0",
        "add rdi, 64; and rdi, -64; lea rcx, [rdx + 8]; sub rcx, rdi; shr rcx, 3; rep stosq; ret",
        ".cfi_endproc; .org 30b + {size}",
        size = const ROUTINE_SIZE,
    )
}

/// Whether the instruction at `pc` is part of [`copy`] or [`fill`]. These save nothing, so after a fault they can be left
/// by a plain return.
pub fn is_inside(pc: usize) -> bool {
    [MOVER.load(Relaxed).addr(), (fill as *const ()).addr()]
        .iter()
        .any(|&start| (start..start + ROUTINE_SIZE).contains(&pc))
}

/// Like [`copy`], and reverses each group of `WIDTH` bytes. The target never holds one that is not reversed yet.
///
/// # Safety
/// As for [`copy`].
pub unsafe fn copy_swapping<const WIDTH: usize>(to: *mut u8, from: *const u8, size: usize) {
    let mut buffer = Buffer([MaybeUninit::uninit(); PIECE]);
    let buffer = buffer.0.as_mut_ptr().cast::<u8>();
    // SAFETY: each piece lies in the caller's ranges, and is in the buffer before it is taken as a slice.
    let swap = |(offset, size)| unsafe {
        copy(buffer, from.add(offset), size);
        let groups = std::slice::from_raw_parts_mut(buffer, size).as_chunks_mut::<WIDTH>().0;
        groups.iter_mut().for_each(|group| group.reverse());
        copy(to.add(offset), buffer, size);
    };
    if to.addr().wrapping_sub(from.addr()) < size {
        pieces(size).rev().for_each(swap)
    } else {
        pieces(size).for_each(swap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(size: usize) -> Vec<u8> {
        (0..size as u32).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 24) as u8).collect()
    }

    fn check(mover: Mover, original: &[u8], to: usize, from: usize, size: usize, finish: impl Fn(&mut [u8])) {
        let (mut expected, mut got) = (original.to_vec(), original.to_vec());
        expected.copy_within(from..from + size, to);
        finish(&mut expected[to..to + size]);
        let start = got.as_mut_ptr();
        // SAFETY: `copy_within` has checked both ranges.
        unsafe { mover(start.add(to), start.add(from), size) };
        assert!(got == expected, "{size} bytes from {from} to {to}");
    }

    #[test]
    fn every_size_is_copied_at_any_distance() {
        let original = numbered(6000);
        for (mover, size) in movers().flat_map(|mover| (0..1100).map(move |size| (mover, size))) {
            for distance in [0, 1, 2, 8, 63, 64, 65, 255, 256, 300, size.max(1) - 1, size, 1500, 4096, 4100] {
                let low = 100 + (size * 7 + distance) % 67;
                check(mover, &original, low, low + distance, size, |_| ());
                check(mover, &original, low + distance, low, size, |_| ());
            }
        }
    }

    #[test]
    fn huge_ranges_are_copied() {
        let (size, original) = (STREAMING_SIZE + 77, numbered(2 * STREAMING_SIZE + 1000));
        for mover in movers() {
            for (to, from) in [(3, size + 200), (size + 200, 3), (5, 90), (90, 5)] {
                check(mover, &original, to, from, size, |_| ());
            }
        }
    }

    #[test]
    fn swapping_and_filling_cross_pieces() {
        unsafe extern "C" fn swap(to: *mut u8, from: *const u8, size: usize) {
            // SAFETY: a mover's caller vouches for the ranges.
            unsafe { copy_swapping::<4>(to, from, size) }
        }
        unsafe extern "C" fn fill_with_seven(to: *mut u8, _: *const u8, size: usize) {
            // SAFETY: as above.
            unsafe { fill(to, size, 7) }
        }
        let original = numbered(4 * PIECE);
        for (size, to) in (0..1200).flat_map(|size| [0, 1, 8, 15, 33, 63].map(|to| (size, to))) {
            check(fill_with_seven, &original[..1300], to, 0, size, |bytes| bytes.fill(7));
        }
        for size in [0, 4, 256, 260, 512, 516, PIECE - 4, PIECE, PIECE + 4, 3 * PIECE + 8] {
            for (to, from) in [(0, 0), (1, 7), (7, 1), (100, 900), (900, 100)] {
                check(swap, &original, to, from, size, |bytes| bytes.chunks_mut(4).for_each(<[u8]>::reverse));
                check(fill_with_seven, &original, to, from, size, |bytes| bytes.fill(7));
            }
        }
    }
}
