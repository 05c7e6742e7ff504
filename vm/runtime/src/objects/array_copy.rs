//! `System.arraycopy`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory::bulk;
use derny_classfile::Kind;
use derny_model::classes::{ClassRef, Shape, Trait};
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_model::object::layout::{array_base, reference_shift};
use derny_model::values::flat;
use derny_threads::Thread;

use crate::errors::{ARRAY_INDEX, ARRAY_STORE, JavaError, Result};
use crate::prelude::*;

/// How HotSpot's messages name an array's kind.
fn kind_name(array: ClassRef) -> &'static str {
    if array.element_kind() == Kind::Reference { "object array" } else { array.element_kind().java_name() }
}

/// The checks that `System.arraycopy` makes before it copies anything, but for those for null.
fn check_copy(source: Obj, from: i32, target: Obj, to: i32, count: i32) -> Result<(), JavaError> {
    let (source_class, target_class) = (source.class(), target.class());
    for (role, class) in [("source", source_class), ("destination", target_class)] {
        if !class.is_array() {
            return Err(ARRAY_STORE.with(format!("arraycopy: {role} type {class} is not an array")));
        }
    }
    if source_class.element_kind() != target_class.element_kind() {
        let (source, target) = (kind_name(source_class), kind_name(target_class));
        return Err(ARRAY_STORE.with(format!("arraycopy: type mismatch: can not copy {source}[] into {target}[]")));
    }
    let ends = [("source", source, from), ("destination", target, to)];
    let out_of_bounds = |what: String, array: Obj| {
        let (kind, length) = (kind_name(array.class()), array.length());
        Err(ARRAY_INDEX.with(format!("arraycopy: {what} out of bounds for {kind}[{length}]")))
    };
    if let Some((role, array, start)) = ends.into_iter().find(|end| end.2 < 0) {
        return out_of_bounds(format!("{role} index {start}"), array);
    }
    if count < 0 {
        return Err(ARRAY_INDEX.with(format!("arraycopy: length {count} is negative")));
    }
    let count = count as usize;
    if let Some((role, array, start)) = ends.into_iter().find(|end| end.2 as usize + count > end.1.length()) {
        return out_of_bounds(format!("last {role} index {}", start as usize + count), array);
    }
    Ok(())
}

/// How many elements [`copy`] would copy before it returns or fails.
pub fn copied_count(source: Obj, from: i32, target: Obj, to: i32, count: i32) -> usize {
    match check_copy(source, from, target, to, count) {
        Ok(()) if source.class().is_subtype_of(target.class()) => count as usize,
        Ok(()) => (0..count as usize).take_while(|index| fits(source, from as usize + index, target)).count(),
        Err(_) => 0,
    }
}

/// Whether `target` may hold an element of `source`, whose class is no subtype of its own.
fn fits(source: Obj, index: usize, target: Obj) -> bool {
    match source.class().flat_elements() {
        // Of a flat array that leaves only null, whose first byte is zero.
        // SAFETY: the callers have checked the index.
        Some((_, word)) => unsafe { source.read::<u8>(array_base() + index * word.size()) == 0 },
        None => source.element(index).is_none_or(|element| element.is_instance_of(component_of(target))),
    }
}

fn component_of(array: Obj) -> ClassRef {
    array.class().component.expect("an array has a component")
}

/// `System.arraycopy`, with all its checks but those for null. It may collect.
pub fn copy(t: &mut Thread, source: Handle, from: i32, target: Handle, to: i32, count: i32) -> Result<()> {
    check_copy(source.get(t), from, target.get(t), to, count).or_throw(t)?;
    let (source_class, target_class) = (source.class(t), target.class(t));
    let (from, to, count) = (from as usize, to as usize, count as usize);
    if source_class.has(Trait::Flat) && source_class != target_class {
        return copy_buffering_each(t, source, from, target, to, count);
    }
    let (all_fit, is_backward) =
        (source_class.is_subtype_of(target_class), source.get(t) == target.get(t) && from < to);
    in_pieces(t, count, is_backward, |t, done, count| {
        let (source, target) = (source.get(t), target.get(t));
        if all_fit {
            copy_words(source, from + done, target, to + done, count);
            return Ok(());
        }
        copy_checking_each(t, source, from + done, target, to + done, count).or_throw(t)
    })
}

/// So many elements are copied between two polls.
pub const PIECE: usize = 1 << 20;

/// Gives `work` the start and the length of each piece of `count` elements, and lets a safepoint happen between them.
#[inline(always)]
pub fn in_pieces(
    t: &mut Thread,
    count: usize,
    is_backward: bool,
    mut work: impl FnMut(&mut Thread, usize, usize) -> Result<()>,
) -> Result<()> {
    let mut left = count;
    loop {
        let length = left.min(PIECE);
        work(t, if is_backward { left - length } else { count - left }, length)?;
        left -= length;
        if left == 0 {
            return Ok(());
        }
        t.poll();
    }
}

/// For arrays whose elements have one form.
fn copy_words(source: Obj, from: usize, target: Obj, to: usize, count: usize) {
    let shift = source.class().element_shift;
    let address = |array: Obj, index: usize| (array.elements_address() + (index << shift)) as *mut u8;
    // SAFETY: both ranges were checked.
    unsafe { bulk::copy(address(target, to), address(source, from), count << shift) };
    if target.class().shape == Shape::ReferenceArray && count > 0 {
        // SAFETY: as above.
        unsafe { target.dirty_cards(array_base() + 4 * to, 4 * count) };
    }
}

fn copy_checking_each(
    t: &Thread,
    source: Obj,
    from: usize,
    target: Obj,
    to: usize,
    count: usize,
) -> Result<(), JavaError> {
    let done = if target.class().has(Trait::Flat) { 0 } else { copy_while_fitting(source, from, target, to, count) };
    (done..count).try_for_each(|index| store_checked(t, source, source.element(from + index), target, to + index))
}

fn references_of(array: Obj<'_>) -> &[AtomicU32] {
    assert!(array.class().shape == Shape::ReferenceArray);
    // SAFETY: such an array has so many elements of four bytes, and stays where it is while the thread runs.
    unsafe { std::slice::from_raw_parts(array.elements_address() as *const AtomicU32, array.length()) }
}

/// Copies references up to the first that does not fit the target, and says how many. Neither array is flat.
#[inline]
pub(crate) fn copy_while_fitting(source: Obj, from: usize, target: Obj, to: usize, count: usize) -> usize {
    let (sources, targets) = (&references_of(source)[from..][..count], &references_of(target)[to..][..count]);
    let (wanted, shift) = (component_of(target), reference_shift());
    // Elements mostly share a class, so it is tested only when it changes.
    let (mut fitting, mut done) = (wanted, 0);
    for (source, target) in sources.iter().zip(targets) {
        let reference = source.load(Relaxed);
        // SAFETY: it is an element of an array of references, and the thread has not stopped since.
        match unsafe { Obj::from_address((reference as usize) << shift) }.map(Obj::class) {
            Some(class) if class == fitting => {}
            Some(class) if class.is_subtype_of(wanted) => fitting = class,
            Some(_) => break,
            None => {}
        }
        target.store(reference, Relaxed);
        done += 1;
    }
    if done > 0 {
        // SAFETY: these elements exist.
        unsafe { target.dirty_cards(array_base() + 4 * to, 4 * done) };
    }
    done
}

fn copy_buffering_each(
    t: &mut Thread,
    source: Handle,
    from: usize,
    target: Handle,
    to: usize,
    count: usize,
) -> Result<()> {
    (0..count).try_for_each(|index| {
        t.scope(|t| {
            let element = super::flat::get_element(t, source, from + index)?.map(|element| element.get(t));
            store_checked(t, source.get(t), element, target.get(t), to + index).or_throw(t)
        })
    })
}

/// Stores an element of `source` at `index` in `target`.
#[inline]
fn store_checked(t: &Thread, source: Obj, element: Option<Obj>, target: Obj, index: usize) -> Result<(), JavaError> {
    if element.is_some_and(|element| !element.is_instance_of(component_of(target))) {
        return Err(mismatch(component_of(source), component_of(target)));
    }
    flat::set_element(t, target, index, element);
    Ok(())
}

#[cold]
fn mismatch(held: ClassRef, wanted: ClassRef) -> JavaError {
    ARRAY_STORE.with(if wanted.is_subtype_of(held) {
        format!(
            "arraycopy: element type mismatch: can not cast one of the elements of {held}[] \
             to the type of the destination array, {wanted}"
        )
    } else {
        format!("arraycopy: type mismatch: can not copy {held}[] into {wanted}[]")
    })
}
