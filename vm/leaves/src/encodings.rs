//! Scanning, widening and narrowing text for the charsets.

use std::arch::x86_64::{
    __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_cvtsi64_si128, _mm_movemask_epi8, _mm_or_si128, _mm_packus_epi16,
    _mm_set1_epi16, _mm_setzero_si128,
};

use crate::tails::{VECTOR, peek};

/// How many items at the start fit. Whole groups are tested without a branch, which compiles to vector code.
#[inline(always)]
pub(crate) fn leading<T: Copy>(items: &[T], fits: impl Fn(T) -> bool) -> usize {
    const GROUP: usize = 16;
    let all_fit = |group: &&[T; GROUP]| group.iter().fold(true, |all, &item| all & fits(item));
    let checked = GROUP * items.as_chunks::<GROUP>().0.iter().take_while(all_fit).count();
    if checked + GROUP > items.len() && items.last_chunk().as_ref().is_some_and(all_fit) {
        return items.len();
    }
    checked + items[checked..].iter().take_while(|&&item| fits(item)).count()
}

/// How many bytes at the start are ASCII.
#[inline(always)]
pub fn count_ascii(bytes: &[u8]) -> usize {
    match peek(bytes).filter(|_| bytes.len() <= VECTOR) {
        // SAFETY: every x86-64 has this instruction.
        Some(vector) => bytes.len().min(unsafe { _mm_movemask_epi8(vector) }.trailing_zeros() as usize),
        None => leading(bytes, |byte| byte < 0x80),
    }
}

#[inline(always)]
pub fn count_non_zero_ascii(bytes: &[u8]) -> usize {
    leading(bytes, |byte| byte as i8 > 0)
}

/// Widens the first `N` and the last `N`, which may overlap, if there are so many.
#[inline(always)]
fn widen_ends<const N: usize>(units: &mut [u16], bytes: &[u8]) -> Option<()> {
    *units.first_chunk_mut::<N>()? = bytes.first_chunk::<N>()?.map(u16::from);
    *units.last_chunk_mut::<N>()? = bytes.last_chunk::<N>()?.map(u16::from);
    Some(())
}

#[inline(always)]
pub fn widen(units: &mut [u16], bytes: &[u8]) {
    let count = units.len().min(bytes.len());
    let (units, bytes) = (&mut units[..count], &bytes[..count]);
    match count {
        0 => {}
        1..4 => [0, count / 2, count - 1].into_iter().for_each(|index| units[index] = bytes[index].into()),
        4..8 => _ = widen_ends::<4>(units, bytes),
        8..=16 => _ = widen_ends::<8>(units, bytes),
        _ => {
            let groups = units.as_chunks_mut::<VECTOR>().0.iter_mut().zip(bytes.as_chunks::<VECTOR>().0);
            groups.for_each(|(units, bytes)| *units = bytes.map(u16::from));
            widen_ends::<VECTOR>(units, bytes);
        }
    }
}

/// Narrows the first `N` and the last `N` units, which may overlap, if all are below `limit`. `N` is 4 or 8.
#[inline(always)]
fn narrow_ends<const N: usize>(bytes: &mut [u8], units: &[u16], limit: u16) -> bool {
    #[repr(C, packed)]
    struct Unaligned<T>(T);

    let last = units.len() - N;
    // SAFETY: each read is of `N` units that have been sliced, and every x86-64 has these instructions.
    let packed = unsafe {
        let [low, high] = [&units[..N], &units[last..]].map(|group| match N {
            8 => group.as_ptr().cast::<Unaligned<__m128i>>().read_volatile().0,
            4 => _mm_cvtsi64_si128(group.as_ptr().cast::<Unaligned<i64>>().read_volatile().0),
            _ => unreachable!(),
        });
        let excess = _mm_and_si128(_mm_or_si128(low, high), _mm_set1_epi16(limit.wrapping_neg() as i16));
        if _mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) != 0xffff {
            return false;
        }
        std::mem::transmute::<__m128i, [u8; VECTOR]>(_mm_packus_epi16(low, high))
    };
    bytes[..N].copy_from_slice(&packed[..N]);
    bytes[last..][..N].copy_from_slice(&packed[8..][..N]);
    true
}

/// Copies units to bytes while they are below `limit`, a power of two up to 256, and gives how many were. It reads each
/// unit that it copies once: tested first and read again, one that another thread has changed would lose its high bits.
#[inline(always)]
pub fn narrow(bytes: &mut [u8], units: &[u16], limit: u16) -> usize {
    let count = bytes.len().min(units.len());
    let (bytes, units, mut done) = (&mut bytes[..count], &units[..count], 0);
    while done + VECTOR <= count && narrow_ends::<8>(&mut bytes[done..][..VECTOR], &units[done..][..VECTOR], limit) {
        done += VECTOR;
    }
    let is_complete = match count - done {
        4..8 => narrow_ends::<4>(&mut bytes[done..], &units[done..], limit),
        8..VECTOR => narrow_ends::<8>(&mut bytes[done..], &units[done..], limit),
        _ => false,
    };
    if is_complete {
        return count;
    }
    // SAFETY: a reference can be read.
    let rest = units[done..].iter().map(|unit| unsafe { std::ptr::read_volatile(unit) });
    for (byte, unit) in bytes[done..].iter_mut().zip(rest.take_while(|&unit| unit < limit)) {
        *byte = unit as u8;
        done += 1;
    }
    done
}
