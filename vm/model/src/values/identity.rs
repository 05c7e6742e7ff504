//! What values do where other objects use their identity.

use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::Kind;
use smallvec::SmallVec;

use crate::classes::FieldRef;
use crate::errors::{IDENTITY, JavaError};
use crate::handles::Mutator;
use crate::object::Obj;
use crate::object::layout::HASH_SHIFT;

/// The bits of a part that is no reference.
pub(crate) fn bits(value: Obj, part: FieldRef) -> u64 {
    match part.kind.size() {
        1 => value.get::<u8>(part).into(),
        2 => value.get::<u16>(part).into(),
        4 => value.get::<u32>(part).into(),
        _ => value.get(part),
    }
}

/// `==` on references.
#[inline]
pub fn are_same(first: Option<Obj>, second: Option<Obj>) -> bool {
    first == second || first.is_some_and(|first| first.class().is_value()) && have_same_parts(first, second)
}

fn have_same_parts<'t>(first: Option<Obj<'t>>, second: Option<Obj<'t>>) -> bool {
    // Values can be chained to any depth.
    let mut pending = SmallVec::<[_; 8]>::from_iter([(first, second)]);
    while let Some((first, second)) = pending.pop() {
        if first == second {
            continue;
        }
        let Some((first, second)) =
            first.zip(second).filter(|pair| pair.0.class() == pair.1.class() && pair.0.class().is_value())
        else {
            return false;
        };
        for &part in first.class().parts() {
            if part.kind == Kind::Reference {
                pending.push((first.get_ref(part), second.get_ref(part)));
            } else if bits(first, part) != bits(second, part) {
                return false;
            }
        }
    }
    true
}

/// [`are_same`] for generated code.
pub extern "C" fn compare(first: Option<Obj>, second: Option<Obj>) -> usize {
    are_same(first, second).into()
}

/// Gives the value's header the hash of its class and parts, and so for the values that it refers to.
pub(crate) fn compute_hash(t: &Mutator, value: Obj) {
    let is_due = |object: &Obj| object.class().is_value() && object.hash_word().load(Relaxed) >> HASH_SHIFT == 0;
    let mut pending = SmallVec::<[Obj; 8]>::from_iter([value]);
    while let Some(&value) = pending.last() {
        let class = value.class();
        let parts = class.parts();
        let held = |part: FieldRef| (part.kind == Kind::Reference).then(|| value.get_ref(part));
        if let Some(inner) = parts.iter().filter_map(|part| held(*part)?).find(is_due) {
            pending.push(inner);
            continue;
        }
        let word = |&part: &FieldRef| match held(part) {
            Some(object) => object.map_or(0, |object| object.identity_hash(t) as u64),
            None => bits(value, part),
        };
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = parts.iter().map(word).fold(mix(0, value.class().address().into()), mix);
        value.hash_word().fetch_or(((hash >> (32 + HASH_SHIFT)) as u32).max(1) << HASH_SHIFT, Relaxed);
        pending.pop();
    }
}

pub fn check_lockable(object: Obj) -> Result<(), JavaError> {
    require_identity(object, "synchronize on")
}

/// `action` completes "Cannot ... an instance".
pub fn require_identity(object: Obj, action: &str) -> Result<(), JavaError> {
    match object.class() {
        class if class.is_value() => Err(IDENTITY.with(format!("Cannot {action} an instance of value class {class}"))),
        _ => Ok(()),
    }
}
