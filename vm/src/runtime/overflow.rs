//! What happens when a method finds the stack full.
//!
//! Usually it is not entered, and its caller gets `StackOverflowError`. But some methods of the library would leave
//! lasting damage if they were cut short: a lock that is half taken, or a class that can never be used. What those call
//! is run on a part of the stack that is otherwise kept free. Unlike HotSpot, Derny throws no delayed error afterwards,
//! which would leave the lock with an owner that does not know of it. A tool's snippet gets further stack in the same way.

use super::calls::{Value, call};
use super::errors::{Result, STACK_OVERFLOW, Thrown};
use crate::classes::{Mark, MethodRef, known};
use crate::code::convention::{Location, STACK_ARGUMENTS, locations};
use crate::frames::{Registers, frames};
use crate::threads::Thread;

/// Frames further than this from the limit are not asked whether they must finish.
const SEARCHED: usize = 32 << 10;

/// A lock could be taken by a call from the same frame, so it has to be possible to release it.
fn unlocks(method: MethodRef) -> bool {
    method.name == "unlock" && method.class().name().starts_with("java/util/concurrent/locks/")
}

fn must_finish(method: MethodRef) -> bool {
    method.has(Mark::ReservedStack) || unlocks(method)
}

/// `registers` hold the method that is about to be entered, and its arguments.
pub(super) fn at_entry(t: &mut Thread, registers: Registers) -> Result<()> {
    let method = registers.entered_method();
    let is_needed = |t: &Thread| {
        let near = frames(t).take_while(|frame| frame.fp.0 < t.stack_limit + SEARCHED);
        unlocks(method) || near.flat_map(|frame| frame.java_frames()).any(|frame| must_finish(frame.method))
    };
    if !t.has_spare_stack() && (t.uses_reserved_stack || t.throw_depth > 0 || !is_needed(t)) {
        return Err(throw(t));
    }
    let argument = |(kind, location)| {
        let word = match location {
            Location::Stack(word) => registers.0.offset(STACK_ARGUMENTS + 8 * i32::from(word)),
            Location::Integer(register) => registers.integer(register),
            Location::Float(register) => registers.float(register),
        };
        // SAFETY: the arguments of a method that is being entered are roots.
        unsafe { Value::from_bits(t, kind, word.get() as u64) }
    };
    let arguments: Vec<Value> = locations(method.argument_kinds()).map(argument).collect();
    // Making the call here is what lets the limit go back up as soon as it returns.
    let run = |t: &mut Thread| call(t, method, &arguments);
    let result = if t.has_spare_stack() { t.with_spare_stack(run) } else { with_reserve(t, run) };
    let (result, frame) = (result?.to_bits(t) as usize, registers.0);
    t.transfer_to(frame.offset(8).get(), frame.get(), frame.0 + 16, result);
    Ok(())
}

/// For the library's initializers.
pub(crate) fn with_reserve_if_near<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    if t.stack_left() < 2 * SEARCHED && !t.uses_reserved_stack { with_reserve(t, body) } else { body(t) }
}

fn with_reserve<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    t.uses_reserved_stack = true;
    let result = with_lower_limit(t, body);
    t.uses_reserved_stack = false;
    result
}

fn with_lower_limit<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    let limit = t.stack_limit;
    t.set_stack_limit(limit - (limit - t.stack.start) / 3);
    let result = body(t);
    t.set_stack_limit(limit);
    result
}

/// Builds the error on stack that Java code may not otherwise use.
pub(crate) fn throw(t: &mut Thread) -> Thrown {
    forget_scoped_values(t);
    with_lower_limit(t, |t| STACK_OVERFLOW.plain().raise(t))
}

/// An error of the VM may strike the `finally` that ends a binding. The library then finds the bindings in the frames.
pub(super) fn forget_scoped_values(t: &Thread) {
    if let Some(thread) = t.object().filter(|_| known::THREAD_SCOPED_VALUE_BINDINGS.exists()) {
        thread.set_ref(known::THREAD_SCOPED_VALUE_BINDINGS.offset(), None);
        thread.set_ref(known::THREAD_VM_SCOPED_VALUE_CACHE.offset(), None);
    }
}
