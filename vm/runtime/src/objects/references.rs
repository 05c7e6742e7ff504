//! References by their offset, as `Unsafe`, reflection and JNI name them. What lies there may be a flat value.
//!
//! An element's offset is worked out as for references, whatever the size of a flat one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use derny_classfile::Kind;
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_model::values::flat::Place;
use derny_model::values::identity::are_same;
use derny_threads::Thread;

use crate::errors::{ILLEGAL_ARGUMENT, Result};
use crate::prelude::*;

/// A flat value is given a buffer, so this may collect.
#[inline]
pub fn load(t: &mut Thread, holder: Handle, offset: usize) -> Result<Option<Handle>> {
    match Place::at_reference_offset(holder.class(t), offset) {
        Some(place) => super::flat::load(t, place, holder),
        None => Ok(holder.field(t, offset)),
    }
}

/// Only a flat place checks the value's class.
#[inline]
pub fn store(t: &mut Thread, holder: Handle, offset: usize, value: Option<Handle>) -> Result<()> {
    match Place::at_reference_offset(holder.class(t), offset) {
        Some(place) => {
            require_fit(t, place, value)?;
            place.store(t, holder.get(t), value.map(|value| value.get(t)));
        }
        None => holder.set_field(t, offset, value),
    }
    Ok(())
}

/// Atomically stores `value` if what the place holds is `==` to `expected`. Gives what it held, and whether it was.
#[inline]
pub fn compare_and_exchange(
    t: &mut Thread,
    holder: Handle,
    offset: usize,
    expected: Option<Handle>,
    value: Option<Handle>,
) -> Result<(Option<Handle>, bool)> {
    if let Some(place) = Place::at_reference_offset(holder.class(t), offset) {
        return exchange_flat(t, holder, place, expected, value);
    }
    let [mut witness, value] = [expected, value].map(|object| object.map(|object| object.get(t)));
    loop {
        match holder.get(t).exchange_ref(offset, witness, value) {
            held if held == witness => return Ok((expected, true)),
            // It is another buffer of the same value.
            held if are_same(held, witness) => witness = held,
            held => return Ok((held.map(|held| t.handle(held)), false)),
        }
    }
}

/// Atomically stores `value`, and gives what the place held.
pub fn exchange(t: &mut Thread, holder: Handle, offset: usize, value: Option<Handle>) -> Result<Option<Handle>> {
    let mark = t.mark_handles();
    let mut held = load(t, holder, offset)?;
    loop {
        match compare_and_exchange(t, holder, offset, held, value)? {
            (held, true) => return Ok(held),
            (other, false) => held = t.release_handles_keeping(mark, other),
        }
    }
}

fn exchange_flat(
    t: &mut Thread,
    holder: Handle,
    place: Place,
    expected: Option<Handle>,
    value: Option<Handle>,
) -> Result<(Option<Handle>, bool)> {
    require_fit(t, place, value)?;
    let Place::Packed { class, kind, offset } = place else {
        return ILLEGAL_ARGUMENT.throw(t, format!("a field of the value class {} cannot change", holder.class(t)));
    };
    if !fits(t, place, expected) {
        return Ok((super::flat::load(t, place, holder)?, false));
    }
    let words = [expected, value].map(|object| Place::pack(t, object.map(|object| object.get(t))));
    match exchange_word(holder.get(t), offset, kind, words) {
        Ok(_) => Ok((expected, true)),
        Err(held) => Ok((super::flat::unpack(t, class, held)?, false)),
    }
}

/// Equal values have equal words, as all other bits are zero.
fn exchange_word(holder: Obj, offset: usize, kind: Kind, [expected, value]: [u64; 2]) -> Result<u64, u64> {
    if kind == Kind::Int {
        let outcome = holder.word(offset).compare_exchange(expected as u32, value as u32, SeqCst, SeqCst);
        return outcome.map(u64::from).map_err(u64::from);
    }
    // SAFETY: the packed word lies in the object, and is aligned as a `long` is.
    unsafe { AtomicU64::from_ptr(holder.place(offset)) }.compare_exchange(expected, value, SeqCst, SeqCst)
}

fn fits(t: &Thread, place: Place, value: Option<Handle>) -> bool {
    value.is_none_or(|value| value.class(t) == place.class())
}

fn require_fit(t: &mut Thread, place: Place, value: Option<Handle>) -> Result<()> {
    match value.filter(|_| !fits(t, place, value)).map(|value| value.class(t)) {
        Some(class) => ILLEGAL_ARGUMENT.throw(t, format!("a {class} cannot be stored in place of a {}", place.class())),
        None => Ok(()),
    }
}
