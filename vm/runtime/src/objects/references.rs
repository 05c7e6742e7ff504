//! References by their offset, as `Unsafe`, reflection and JNI name them. What lies there may be a flat value.
//!
//! An element's offset is worked out as for references, whatever the size of a flat one.
//!
//! Each function here has one condition for safety: `holder` has a reference, or a flat value, at `offset`.

#![expect(clippy::missing_safety_doc, reason = "the condition is the same for all, and stands above")]
#![expect(unsafe_op_in_unsafe_fn, reason = "each function only passes that condition on")]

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
pub unsafe fn load<'s>(t: &mut Thread<'s>, holder: Handle, offset: usize) -> Result<Option<Handle<'s>>> {
    match Place::at_reference_offset(holder.class(t), offset) {
        Some(place) => super::flat::load(t, place, holder),
        None => Ok(holder.get(t).read_ref(offset).map(|object| t.handle(object))),
    }
}

/// Only a flat place checks the value's class.
#[inline]
pub unsafe fn store(t: &mut Thread, holder: Handle, offset: usize, value: Option<Handle>) -> Result<()> {
    match Place::at_reference_offset(holder.class(t), offset) {
        Some(place) => {
            require_fit(t, place, value)?;
            place.store(t, holder.get(t), value.map(|value| value.get(t)));
        }
        None => holder.get(t).write_ref(offset, value.map(|value| value.get(t))),
    }
    Ok(())
}

/// Atomically stores `value` if what the place holds is `==` to `expected`. Gives what it held, and whether it was.
#[inline]
pub unsafe fn compare_and_exchange<'s>(
    t: &mut Thread<'s>,
    holder: Handle,
    offset: usize,
    expected: Option<Handle<'s>>,
    value: Option<Handle>,
) -> Result<(Option<Handle<'s>>, bool)> {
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
pub unsafe fn exchange<'s>(
    t: &mut Thread<'s>,
    holder: Handle,
    offset: usize,
    value: Option<Handle>,
) -> Result<Option<Handle<'s>>> {
    let mark = t.mark_handles();
    let mut held = load(t, holder, offset)?;
    loop {
        match compare_and_exchange(t, holder, offset, held, value)? {
            (held, true) => return Ok(held),
            // SAFETY: the only handle that was made since and is still needed is `other`.
            (other, false) => held = unsafe { t.release_handles_keeping(mark, other) },
        }
    }
}

unsafe fn exchange_flat<'s>(
    t: &mut Thread<'s>,
    holder: Handle,
    place: Place,
    expected: Option<Handle<'s>>,
    value: Option<Handle>,
) -> Result<(Option<Handle<'s>>, bool)> {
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
unsafe fn exchange_word(holder: Obj, offset: usize, kind: Kind, [expected, value]: [u64; 2]) -> Result<u64, u64> {
    if kind == Kind::Int {
        let outcome = holder.word(offset).compare_exchange(expected as u32, value as u32, SeqCst, SeqCst);
        return outcome.map(u64::from).map_err(u64::from);
    }
    // SAFETY: the packed word lies in the object, and is aligned as a `long` is.
    unsafe { AtomicU64::from_ptr(holder.pointer(offset)) }.compare_exchange(expected, value, SeqCst, SeqCst)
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
