//! Loads, stores and compare-and-swap. On x86 only a volatile store needs more than a plain access.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{INTERNAL, Result};
use derny_vm::runtime::objects::references;
use derny_vm::threads::Thread;

use super::{This, access};
use crate::exports::{NativeEntry, NativeTable, internal};

fn get<T>(t: &mut Thread, _: This, base: Option<Handle>, offset: usize) -> Result<T> {
    // SAFETY: the caller vouches for the address. An aligned value is read by one instruction.
    access(t, base, offset, |place: *mut T| unsafe { place.read_unaligned() })
}

fn get_boolean(t: &mut Thread, this: This, base: Option<Handle>, offset: usize) -> Result<bool> {
    Ok(get::<u8>(t, this, base, offset)? != 0)
}

fn put<T: Copy, const VOLATILE: bool>(
    t: &mut Thread,
    _: This,
    base: Option<Handle>,
    offset: usize,
    value: T,
) -> Result<()> {
    // SAFETY: as in `get`.
    access(t, base, offset, |place: *mut T| unsafe { place.write_unaligned(value) })?;
    if VOLATILE {
        fence(SeqCst);
    }
    Ok(())
}

/// References are compressed and move, so they lie only in objects.
fn holder<'h>(t: &mut Thread, base: Option<Handle<'h>>) -> Result<Handle<'h>> {
    base.map_or_else(|| INTERNAL.throw(t, "Derny does not support references outside the heap"), Ok)
}

fn get_reference<'s>(t: &mut Thread<'s>, _: This, base: Option<Handle>, offset: usize) -> Result<Option<Handle<'s>>> {
    // SAFETY: the caller of `Unsafe` vouches for the place.
    holder(t, base).and_then(|holder| unsafe { references::load(t, holder, offset) })
}

fn put_reference<const VOLATILE: bool>(
    t: &mut Thread,
    _: This,
    base: Option<Handle>,
    offset: usize,
    value: Option<Handle>,
) -> Result<()> {
    // SAFETY: the caller of `Unsafe` vouches for the place.
    holder(t, base).and_then(|holder| unsafe { references::store(t, holder, offset, value) })?;
    if VOLATILE {
        fence(SeqCst);
    }
    Ok(())
}

fn exchange_reference<'s>(
    t: &mut Thread<'s>,
    _: This,
    base: Option<Handle>,
    offset: usize,
    expected: Option<Handle<'s>>,
    value: Option<Handle>,
) -> Result<Option<Handle<'s>>> {
    let holder = holder(t, base)?;
    // SAFETY: the caller of `Unsafe` vouches for the place.
    Ok(unsafe { references::compare_and_exchange(t, holder, offset, expected, value) }?.0)
}

fn swap_reference<'s>(
    t: &mut Thread<'s>,
    _: This,
    base: Option<Handle>,
    offset: usize,
    expected: Option<Handle<'s>>,
    value: Option<Handle>,
) -> Result<bool> {
    let holder = holder(t, base)?;
    // SAFETY: the caller of `Unsafe` vouches for the place.
    Ok(unsafe { references::compare_and_exchange(t, holder, offset, expected, value) }?.1)
}

macro_rules! compare_and_swap {
    ($exchange:ident, $swap:ident, $type:ty, $atomic:ty) => {
        fn $exchange(
            t: &mut Thread,
            _: This,
            base: Option<Handle>,
            offset: usize,
            expected: $type,
            value: $type,
        ) -> Result<$type> {
            access(t, base, offset, |place| {
                // SAFETY: the caller vouches for the address and its alignment.
                let place = unsafe { <$atomic>::from_ptr(place) };
                let (Ok(old) | Err(old)) = place.compare_exchange(expected, value, SeqCst, SeqCst);
                old
            })
        }

        fn $swap(
            t: &mut Thread,
            this: This,
            base: Option<Handle>,
            offset: usize,
            expected: $type,
            value: $type,
        ) -> Result<bool> {
            Ok($exchange(t, this, base, offset, expected, value)? == expected)
        }
    };
}

compare_and_swap!(exchange_int, swap_int, i32, AtomicI32);
compare_and_swap!(exchange_long, swap_long, i64, AtomicI64);

/// A native whose first parameters are a base and an offset.
macro_rules! entry {
    ([$($name:literal)*] ($($parameter:literal)*) $result:literal => $function:expr) => {
        NativeEntry {
            name: concat!($($name),*),
            descriptor: concat!("(Ljava/lang/Object;J", $($parameter,)* ")", $result),
            function: internal($function),
        }
    };
}

macro_rules! accessors {
    (
        $($name:literal $letter:literal => $get:expr, $put:expr, $put_volatile:expr;)*
        atomic: $($atomic_name:literal $atomic_letter:literal => $exchange:expr, $swap:expr;)*
    ) => {
        NativeTable(&[("jdk/internal/misc/Unsafe", &[
            $(
                entry!(["get" $name] () $letter => $get),
                entry!(["get" $name "Volatile"] () $letter => $get),
                entry!(["put" $name] ($letter) "V" => $put),
                entry!(["put" $name "Volatile"] ($letter) "V" => $put_volatile),
            )*
            $(
                entry!(["compareAndExchange" $atomic_name] ($atomic_letter $atomic_letter) $atomic_letter => $exchange),
                entry!(["compareAndSet" $atomic_name] ($atomic_letter $atomic_letter) "Z" => $swap),
            )*
        ])])
    };
}

pub static NATIVES: NativeTable = accessors! {
    "Boolean" "Z" => get_boolean, put::<bool, false>, put::<bool, true>;
    "Byte" "B" => get::<i8>, put::<i8, false>, put::<i8, true>;
    "Char" "C" => get::<u16>, put::<u16, false>, put::<u16, true>;
    "Short" "S" => get::<i16>, put::<i16, false>, put::<i16, true>;
    "Int" "I" => get::<i32>, put::<i32, false>, put::<i32, true>;
    "Long" "J" => get::<i64>, put::<i64, false>, put::<i64, true>;
    "Float" "F" => get::<f32>, put::<f32, false>, put::<f32, true>;
    "Double" "D" => get::<f64>, put::<f64, false>, put::<f64, true>;
    "Reference" "Ljava/lang/Object;" => get_reference, put_reference::<false>, put_reference::<true>;
    atomic:
    "Int" "I" => exchange_int, swap_int;
    "Long" "J" => exchange_long, swap_long;
    "Reference" "Ljava/lang/Object;" => exchange_reference, swap_reference;
};
