//! What happens when a method finds the stack full.
//!
//! Usually it is not entered, and its caller gets `StackOverflowError`. But some methods of the library would leave
//! lasting damage if they were cut short: a lock that is half taken, or a class that can never be used. What those call
//! is run on a part of the stack that is otherwise kept free. Unlike HotSpot, Derny throws no delayed error afterwards,
//! which would leave the lock with an owner that does not know of it. A tool's snippet gets further stack in the same way.

use derny_code::convention::{Location, STACK_ARGUMENTS, locations};
use derny_code::frames::{Registers, frames};
use derny_model::classes::{Mark, MethodRef, known};
use derny_model::object::value::Value;
use derny_threads::Thread;

use crate::calls::call;
use crate::errors::{Result, STACK_OVERFLOW, Thrown};
use crate::prelude::*;

/// Frames further than this from the limit are not asked whether they must finish.
const SEARCHED: usize = 32 << 10;

/// A lock could be taken by a call from the same frame, so it has to be possible to release it.
fn unlocks(method: MethodRef) -> bool {
    method.name() == "unlock" && method.class().name().starts_with("java/util/concurrent/locks/")
}

fn must_finish(method: MethodRef) -> bool {
    method.has(Mark::ReservedStack) || unlocks(method)
}

/// `registers` hold the method that is about to be entered, and its arguments.
pub(crate) fn at_entry<'s>(t: &mut Thread<'s>, registers: Registers) -> Result<()> {
    let method = registers.entered_method();
    let is_needed = |t: &Thread| {
        let near = frames(t).take_while(|frame| frame.fp.address() < t.stack_limit() + SEARCHED);
        unlocks(method) || near.flat_map(|frame| frame.java_frames()).any(|frame| must_finish(frame.method))
    };
    if !t.has_spare_stack() && (t.carrier.uses_reserved_stack || t.context.throw_depth > 0 || !is_needed(t)) {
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
    let run = |t: &mut Thread<'s>| call(t, method, &arguments);
    let result = if t.has_spare_stack() { t.with_spare_stack(run) } else { with_reserve(t, run) };
    let (result, frame) = (result?.to_bits(t) as usize, registers.0);
    // SAFETY: this returns to the caller, as the method itself would have.
    unsafe { t.transfer_to(frame.offset(8).get(), [frame.get(), frame.address() + 16], result, (0, &[])) };
    Ok(())
}

/// For the library's initializers.
pub(crate) fn with_reserve_if_near<'s, R>(t: &mut Thread<'s>, body: impl FnOnce(&mut Thread<'s>) -> R) -> R {
    if stack_left(t) < 2 * SEARCHED && !t.carrier.uses_reserved_stack { with_reserve(t, body) } else { body(t) }
}

fn with_reserve<'s, R>(t: &mut Thread<'s>, body: impl FnOnce(&mut Thread<'s>) -> R) -> R {
    t.carrier.uses_reserved_stack = true;
    let result = with_lower_limit(t, body);
    t.carrier.uses_reserved_stack = false;
    result
}

fn with_lower_limit<'s, R>(t: &mut Thread<'s>, body: impl FnOnce(&mut Thread<'s>) -> R) -> R {
    t.with_stack_limit(t.stack_limit() - (t.stack_limit() - t.stack().start) / 3, body)
}

/// How many bytes of the stack Java frames may still use.
pub(crate) fn stack_left(t: &Thread) -> usize {
    let marker = 0_u8;
    (&raw const marker).addr().saturating_sub(if t.has_spare_stack() { t.spare_stack_limit() } else { t.stack_limit() })
}

/// Throws `StackOverflowError` where recursion in Rust has used up the stack that Java frames may use.
pub(crate) fn check_native_stack(t: &mut Thread) -> Result<()> {
    if stack_left(t) == 0 && t.context.throw_depth == 0 { Err(throw(t)) } else { Ok(()) }
}

/// Builds the error on stack that Java code may not otherwise use.
pub(crate) fn throw(t: &mut Thread) -> Thrown {
    forget_scoped_values(t);
    with_lower_limit(t, |t| STACK_OVERFLOW.plain().raise(t))
}

/// An error of the VM may strike the `finally` that ends a binding. The library then finds the bindings in the frames.
pub(crate) fn forget_scoped_values(t: &Thread) {
    if let Some(thread) = t.object().filter(|_| known::THREAD_SCOPED_VALUE_BINDINGS.exists()) {
        thread.set_ref(&known::THREAD_SCOPED_VALUE_BINDINGS, None);
        thread.set_ref(&known::THREAD_VM_SCOPED_VALUE_CACHE, None);
    }
}
