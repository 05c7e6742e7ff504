//! `jdk.internal.misc.Unsafe`, whose callers vouch for every address that they pass.
//!
//! It must not know JNI or the life of a `Thread`.

mod classes;
pub mod fields;
mod memory;

use std::sync::atomic::{Ordering, fence};
use std::time::Duration;

use derny_vm::code::frames::{Frame, frames_on_stack, redirect_frames};
use derny_vm::code::optimized::{Dependency, Installed};
use derny_vm::model::classes::Mark;
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::bus_errors;
use derny_vm::runtime::errors::{OrThrow, Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::safepoint::stop_the_world;
use derny_vm::threads::schedule::Point;
use derny_vm::threads::{Parker, Thread};

use crate::exports::{NativeTable, native_table};

/// The receiver, which no native needs.
type This = usize;

/// An offset in an object, or without one an address. The result lasts until the thread next stops.
#[inline]
fn address<T>(t: &Thread, base: Option<Handle>, offset: usize) -> *mut T {
    base.map_or(0, |base| base.get(t).address()).wrapping_add(offset) as *mut T
}

/// Runs `operation` on that place. Outside the heap it may be in a mapped file, and past its end.
#[inline]
fn access<T, R>(
    t: &mut Thread,
    base: Option<Handle>,
    offset: usize,
    operation: impl FnOnce(*mut T) -> R + Copy,
) -> Result<R> {
    let place = address(t, base, offset);
    if base.is_some() { Ok(operation(place)) } else { bus_errors::guard(t, move || operation(place)) }
}

/// `time` is milliseconds since 1970 if it is absolute, and else nanoseconds from now, with zero for ever.
fn park(t: &mut Thread, _: This, is_absolute: bool, time: i64) {
    let amount = time.max(0) as u64;
    t.park(match is_absolute {
        true => Some(Duration::from_millis(amount).saturating_sub(crate::clocks::wall_clock())),
        false => (time != 0).then(|| Duration::from_nanos(amount)),
    });
}

fn unpark(t: &mut Thread, _: This, thread: Option<Handle>) {
    t.pass(Point::Operation);
    if let Some(parker) = thread.and_then(|thread| Parker::of(thread.get(t))) {
        parker.unpark();
    }
}

fn throw_exception(t: &mut Thread, _: This, exception: Option<Handle>) -> Result<()> {
    let exception = exception.or_throw(t)?;
    Err(t.throw(exception))
}

fn load_average(t: &mut Thread, _: This, averages: Handle, count: i32) -> i32 {
    let mut samples = [0.0; 3];
    // SAFETY: there is room for three samples.
    let count = unsafe { libc::getloadavg(samples.as_mut_ptr(), count.min(3)) };
    averages.get(t).set_elements(0, &samples[..count.max(0) as usize]);
    count
}

fn uncompressed_object<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    UNSUPPORTED_OPERATION.throw(t, "Derny does not support Unsafe.getUncompressedObject")
}

/// Optimized code may test a scope once for a whole loop. After calling a method it tests it anew, so only the frames
/// that are in the runtime matter, as at a poll.
fn forget_open_scopes(thread: &mut Thread) {
    let assumes = |code: &Installed| code.code.dependencies.iter().any(|it| matches!(it, Dependency::OpenScopes));
    let in_runtime = frames_on_stack(thread).filter(|frame| frame.registers.is_some());
    let doomed = Vec::from_iter(in_runtime.filter_map(|frame| frame.optimized_code()).filter(assumes));
    if !doomed.is_empty() {
        redirect_frames(thread, |installed| doomed.iter().any(|other| other.start == installed.start));
    }
}

/// Waits until every access that may have seen a memory scope open has ended. The library has marked it as closing.
fn close_scope(t: &mut Thread) -> bool {
    let is_accessing = |thread: &mut Thread| {
        frames_on_stack(thread).flat_map(Frame::java_frames).any(|frame| frame.method.has(Mark::Scoped))
    };
    // Threads are told apart by address. One that has been seen outside an access can no longer enter this scope.
    let mut suspects: Option<Vec<usize>> = None;
    while suspects.as_ref().is_none_or(|suspects| !suspects.is_empty()) {
        suspects = Some(stop_the_world(t, |world| {
            world.threads().filter(|_| suspects.is_none()).for_each(|thread| forget_open_scopes(thread));
            let accessing =
                world.threads().filter_map(|thread| is_accessing(thread).then(|| (&raw const *thread).addr()));
            accessing.filter(|thread| suspects.as_ref().is_none_or(|suspects| suspects.contains(thread))).collect()
        }));
        t.give_way();
    }
    true
}

pub static NATIVES: NativeTable = native_table! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives" "()V" => |_: &mut Thread| (),
        "park" "(ZJ)V" => park,
        "unpark" "(Ljava/lang/Object;)V" => unpark,
        "throwException" "(Ljava/lang/Throwable;)V" => throw_exception,
        "getLoadAverage0" "([DI)I" => load_average,
        "getUncompressedObject" "(J)Ljava/lang/Object;" => uncompressed_object,
        "loadFence" "()V" => |_: &mut Thread| fence(Ordering::Acquire),
        "storeFence" "()V" => |_: &mut Thread| fence(Ordering::Release),
        "fullFence" "()V" => |_: &mut Thread| fence(Ordering::SeqCst),

        "allocateMemory0" "(J)J" => memory::allocate,
        "reallocateMemory0" "(JJ)J" => memory::reallocate,
        "freeMemory0" "(J)V" => memory::free,
        "setMemory0" "(Ljava/lang/Object;JJB)V" => memory::fill,
        "copyMemory0" "(Ljava/lang/Object;JLjava/lang/Object;JJ)V" => memory::copy,
        "copySwapMemory0" "(Ljava/lang/Object;JLjava/lang/Object;JJJ)V" => memory::copy_swapping,

        "allocateInstance" "(Ljava/lang/Class;)Ljava/lang/Object;" => classes::allocate_instance,
        "defineClass0"
            "(Ljava/lang/String;[BIILjava/lang/ClassLoader;Ljava/security/ProtectionDomain;)Ljava/lang/Class;"
            => classes::define_class,
        "objectFieldOffset0" "(Ljava/lang/reflect/Field;)J" => classes::field_offset::<false>,
        "objectFieldOffset1" "(Ljava/lang/Class;Ljava/lang/String;)J" => classes::named_field_offset,
        "staticFieldOffset0" "(Ljava/lang/reflect/Field;)J" => classes::field_offset::<true>,
        "staticFieldBase0" "(Ljava/lang/reflect/Field;)Ljava/lang/Object;" => classes::static_field_base,
        "shouldBeInitialized0" "(Ljava/lang/Class;)Z" => classes::should_be_initialized,
        "ensureClassInitialized0" "(Ljava/lang/Class;)V" => classes::initialize,
        "arrayBaseOffset0" "(Ljava/lang/Class;)I" => classes::array_base_offset,
        "arrayIndexScale0" "(Ljava/lang/Class;)I" => classes::array_index_scale,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives" "()V" => |_: &mut Thread| (),
        "closeScope0"
            "(Ljdk/internal/misc/ScopedMemoryAccess$Scope;\
             Ljdk/internal/misc/ScopedMemoryAccess$Scope$ScopedAccessError;)Z"
            => close_scope,
        "closeScope0" "(Ljdk/internal/foreign/MemorySessionImpl;)Z" => close_scope,
        "closeScope0"
            "(Ljdk/internal/foreign/MemorySessionImpl;Ljdk/internal/misc/ScopedMemoryAccess$ScopedAccessError;)V"
            => close_scope,
    }
};
