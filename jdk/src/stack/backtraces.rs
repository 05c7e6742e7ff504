//! A throwable's frames, kept as a `long[]`. Most are never looked at, so names and lines are found later.

use std::ops::ControlFlow;

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::code::frames::{JavaFrame, visit_java_frames};
use derny_vm::model::classes::known::{THROWABLE_BACKTRACE as BACKTRACE, THROWABLE_DEPTH as DEPTH};
use derny_vm::model::classes::{Class, Mark, Method};
use derny_vm::model::handles::Handle;
use derny_vm::model::object::Obj;
use derny_vm::runtime::entries::null_arguments;
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::objects::new_array;
use derny_vm::threads::Thread;
use smallvec::SmallVec;

use super::elements::fill_element;
use crate::exports::jvm_exports;

/// An entry has the method's address in its high half, and in these bits one more than the bytecode index, or zero.
const POSITION_MASK: u64 = 0x1_ffff;
/// Set in the first entry if the throwable was made in a hidden frame above it.
const BELOW_HIDDEN: u64 = 1 << 31;

fn pack(frame: JavaFrame) -> u64 {
    u64::from(frame.method.address()) << 32 | frame.bci.map_or(0, |bci| bci as u64 + 1)
}

fn unpack(entry: u64) -> JavaFrame {
    // SAFETY: reflection does not show the `backtrace` field, so its entries are those that `pack` made.
    let method = unsafe { Method::at((entry >> 32) as u32) };
    JavaFrame { method, bci: ((entry & POSITION_MASK) as usize).checked_sub(1) }
}

fn entries(throwable: Obj<'_>) -> &[u64] {
    throwable.get_ref(&BACKTRACE).map_or(&[], Obj::elements)
}

/// The recorded frames, innermost first.
pub fn backtrace(throwable: Obj<'_>) -> impl Iterator<Item = JavaFrame> {
    entries(throwable).iter().copied().map(unpack)
}

/// The frame in which the throwable was made, unless that is a hidden one.
pub fn backtrace_top(t: &Thread, throwable: Handle) -> Option<JavaFrame> {
    entries(throwable.get(t)).first().copied().filter(|entry| entry & BELOW_HIDDEN == 0).map(unpack)
}

fn most_frames() -> usize {
    match flags().max_stack_trace_depth {
        _ if !flags().stack_traces => 0,
        0 => usize::MAX,
        depth => depth,
    }
}

fn capture(t: &Thread, throwable: Obj) -> SmallVec<[u64; 64]> {
    let (mut entries, mut starts_hidden, most) = (SmallVec::<[u64; 64]>::new(), false, most_frames());
    let mut record = |frame: JavaFrame| {
        if entries.len() == most {
            return ControlFlow::Break(());
        } else if frame.method.has(Mark::Hidden) {
            starts_hidden |= entries.is_empty();
        } else {
            entries.push(pack(frame));
        }
        ControlFlow::Continue(())
    };
    _ = null_arguments::missing_frame().into_iter().try_for_each(&mut record);
    // The names of the throwable's own methods that may yet be left out, in this order.
    let mut own = &["fillInStackTrace", "<init>"][..];
    visit_java_frames(t, |frame| {
        while let [name, later @ ..] = own {
            if frame.method.name() == *name && throwable.is_instance_of(frame.method.class()) {
                return ControlFlow::Continue(());
            }
            own = later;
        }
        record(frame)
    });
    if let Some(first) = entries.first_mut().filter(|_| starts_hidden) {
        *first |= BELOW_HIDDEN;
    }
    entries
}

/// `Throwable.fillInStackTrace`. With no room for the trace, the throwable goes without.
pub fn fill_in<'s>(t: &mut Thread<'s>, throwable: Handle<'s>) -> Handle<'s> {
    let entries = capture(t, throwable.get(t));
    let array =
        new_array(t, Class::primitive_array(Kind::Long), entries.len() as i32).map_err(|thrown| t.catch(thrown)).ok();
    array.inspect(|array| array.get(t).set_elements(0, &entries));
    throwable.set_field(t, &BACKTRACE, array);
    throwable.get(t).set(&DEPTH, array.map_or(0, |_| entries.len() as i32));
    throwable
}

pub(super) fn fill_from_throwable(t: &mut Thread, class: usize, elements: Handle, throwable: Handle) -> Result<()> {
    fill_from_backtrace(t, class, elements, throwable.field(t, &BACKTRACE))
}

pub(super) fn fill_from_backtrace(t: &mut Thread, _: usize, elements: Handle, backtrace: Option<Handle>) -> Result<()> {
    let entries = backtrace.map_or(&[][..], |backtrace| backtrace.get(t).elements());
    let frames: Vec<JavaFrame> = entries.iter().copied().map(unpack).take(elements.get(t).length()).collect();
    frames.iter().enumerate().try_for_each(|(index, frame)| {
        t.scope(|t| {
            let element = elements.element(t, index).or_throw(t)?;
            fill_element(t, element, frame)
        })
    })
}

jvm_exports! {
    fn JVM_FillInStackTrace(t, throwable: Handle<'s>) {
        fill_in(t, throwable);
    }
}
