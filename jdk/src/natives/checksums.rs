//! `CRC32` and `Adler32`. Going to `libzip` costs more than summing a short input, and its loops use no vectors.

use derny_leaves::digests::append_to_crc32 as crc32;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::bus_errors;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;

use crate::exports::{NativeTable, native_table};

/// The most bytes between two polls.
const STRIP: usize = 1 << 18;

type Checksum = fn(u32, &[u8]) -> u32;

fn adler32(sum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum);
    hasher.write(bytes);
    hasher.finish()
}

/// The library has checked the range, for each of these natives.
fn strips(from: i32, count: i32) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (from, end) = (from as usize, from as usize + count as usize);
    (from..end).step_by(STRIP).map(move |start| start..end.min(start + STRIP))
}

#[inline]
fn of_array(t: &mut Thread, checksum: Checksum, sum: u32, array: Handle, from: i32, count: i32) -> u32 {
    strips(from, count).fold(sum, |sum, strip| {
        t.poll();
        checksum(sum, &array.get(t).elements::<u8>()[strip])
    })
}

#[inline]
fn of_memory(t: &mut Thread, checksum: Checksum, sum: u32, address: usize, from: i32, count: i32) -> Result<u32> {
    strips(from, count).try_fold(sum, |sum, strip| {
        t.poll();
        // SAFETY: this is part of a direct buffer, which the library keeps alive.
        let bytes = unsafe { std::slice::from_raw_parts((address + strip.start) as *const u8, strip.len()) };
        bus_errors::guard(t, || checksum(sum, bytes))
    })
}

pub static NATIVES: NativeTable = native_table! {
    "java/util/zip/CRC32" {
        "update" "(II)I" => |_: &mut Thread, _class: usize, sum: u32, byte: u32| crc32(sum, &[byte as u8]),
        "updateBytes0" "(I[BII)I" => |t: &mut Thread, _class: usize, sum: u32, array: Handle, from: i32, count: i32| {
            of_array(t, crc32, sum, array, from, count)
        },
        "updateByteBuffer0" "(IJII)I" => |t: &mut Thread, _class: usize, sum: u32, at: usize, from: i32, count: i32| {
            of_memory(t, crc32, sum, at, from, count)
        },
    }
    "java/util/zip/Adler32" {
        "updateBytes" "(I[BII)I" => |t: &mut Thread, _class: usize, sum: u32, array: Handle, from: i32, count: i32| {
            of_array(t, adler32, sum, array, from, count)
        },
        "updateByteBuffer" "(IJII)I" => |t: &mut Thread, _class: usize, sum: u32, at: usize, from: i32, count: i32| {
            of_memory(t, adler32, sum, at, from, count)
        },
    }
};
