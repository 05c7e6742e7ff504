//! The runtime entries: everything that generated code asks of Rust which may collect, block or throw.
//!
//! A caller puts up to three words in the thread and calls the entry's stub. The stub saves all registers in an exit
//! frame, where the collector can update them. An entry that fails does not return: its exception is thrown.

use derny_classfile::{Insn, access};

use super::errors::{self, OrThrow, Result};
use super::{bus_errors, deoptimize, unwind};
use crate::classes::link::Linked;
use crate::classes::{Class, ClassRef, lookup, selectors};
use crate::code::convention::{RAX, RSI};
use crate::frames::layout::exit_frame;
use crate::frames::{self, Frame, FrameKind, Registers, Word};
use crate::object::{self, Obj};
use crate::threads::{Handle, Thread, monitor};
use crate::tiering::{self, Reason};
use crate::values::{buffering, flat, identity};
use crate::{code, interpreter, probes};

macro_rules! entries {
    ($($(#[$doc:meta])* $variant:ident => $function:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Entry {
            $($(#[$doc])* $variant,)*
        }

        impl Entry {
            pub const ALL: &[Entry] = &[$(Entry::$variant,)*];
            const FUNCTIONS: &[fn(&mut Thread) -> Result<usize>] = &[$(|t| finish(t, $function),)*];
        }
    };
}

entries! {
    /// Prepares the method in `ebx` to be run.
    FirstCall => first_call,
    /// A failed poll at the entry of the method in `ebx`, whose frame would end at `rax`.
    EntryPoll => entry_poll,
    /// The method in `ebx` has used up its count of calls.
    HotCall => |t| tiering::on_calls(t, registers(t).entered_method()),

    Poll => poll,
    /// The calling frame is at a loop header and has used up its count of back edges.
    HotLoop => |t| tiering::on_loops(t, calling_frame(t)),
    /// Links the calling frame's instruction, and initializes the class that it needs.
    Link => link,
    /// `(class)`.
    NewInstance => |t| object::allocate_instance(t, class_argument(t, 0)),
    /// `(object)`, which has a finalizer, as `Object`'s constructor returns.
    RegisterFinalizer => |t| object_argument(t, 0).or_throw(t).and_then(|object| object::register_finalizer(t, object)),
    /// `(array class, length)`.
    NewArray => |t| object::new_array(t, class_argument(t, 0), t.arguments[1] as i32),
    /// `(array class, address of the first length, dimensions)`. The lengths lie in words at falling addresses.
    NewMultiArray => new_multi_array,
    /// `(object)`.
    MonitorEnter => monitor_enter,
    /// `(object)`.
    MonitorExit => |t| object_argument(t, 0).or_throw(t).and_then(|object| monitor::exit(t, object)),
    /// The calling frame returns, but does not hold exactly its method's monitor.
    UnbalancedReturn => unbalanced_return,
    /// `(object)`, which was just unlocked. Never collects.
    WakeContender => |t| object_argument(t, 0).into_iter().for_each(|object| monitor::wake_one(t, object.get(t))),
    /// `(class, selector)`. Never collects.
    AnswerSelector => |t| selectors::answer(class_argument(t, 0), t.arguments[1] as u32),
    /// `(address of the top operand)`: runs the probes that are due as the interpreter comes to an instruction.
    InterpreterProbes => probes::at_instruction,
    /// `(address of the top operand)`: the same around an instruction that baseline code has not seen linked.
    ProbesBefore => probes::before_unlinked,
    ProbesAfter => probes::after_unlinked,
    /// `(object, index or offset, probe)`, for a probe on synchronization that runs Java code. Never throws.
    Probe => probes::from_runtime_call,
    /// `(whether it is an acquire)`, for a synchronized native method. Never throws.
    ReportMonitor => |t| probes::report::last_monitor(t, t.arguments[0] != 0),
    /// `(reference, reference)`: `==`. Never collects.
    AreSame => |t| u32::from(identity::are_same(raw_argument(t, 0), raw_argument(t, 1))),
    /// `(address of the top operand)`: the calling frame's `getfield` or `putfield`, of a field that is special.
    SpecialField => special_field,
    /// `(flat array, index)`.
    LoadFlatElement => load_flat_element,
    /// `(flat array, index, value)`, which have been checked. Never collects.
    StoreFlatElement => |t| raw_argument(t, 0).into_iter().for_each(|array| flat::set_element(t, array, t.arguments[1] as u32 as usize, raw_argument(t, 2))),
    /// `(signature)`, with its arguments in place.
    BufferValueArguments => buffering::buffer_arguments,
    /// A scalarized result is in its registers.
    BufferValueResult => |t| buffering::result(t, registers(t)).map(|value| value.reference()),
    /// A guard of the calling frame has failed.
    Deoptimize => deoptimize::on_trap,
    DeoptimizeOnReturn => deoptimize::on_return,

    /// `(exception)`.
    Throw => |t| object_argument(t, 0).or_throw(t).and_then(|exception| Err::<(), _>(t.throw(exception))),
    ThrowPending => |t| t.check_exception(),
    ThrowNullPointer => |t| throw_implicit(t, Reason::NullCheck, errors::NULL_POINTER.plain()),
    /// `(method, position)`, for a null-free parameter.
    ThrowNullArgument => crate::values::null_arguments::throw,
    ThrowDivisionByZero => |t| throw_implicit(t, Reason::DivisionByZero, errors::ARITHMETIC.with("/ by zero")),
    /// `(index, array)`.
    ThrowIndexOutOfBounds => throw_index_out_of_bounds,
    /// `(object, class)`.
    ThrowClassCast => throw_class_cast,
    /// `(object)`.
    ThrowArrayStore => |t| throw_implicit(t, Reason::ArrayStore, errors::ARRAY_STORE.with(class_of_argument(t).to_string())),
    /// `(class, selector)`.
    ThrowFailedSelection => |t| selectors::select(class_argument(t, 0), t.arguments[1] as u32).or_throw(t).map(drop),
}

impl Entry {
    /// Whether the entry stands in for that of a method: it is jumped to with the method's arguments in place, and
    /// calls the method again when it is done.
    pub(crate) fn is_at_method_entry(self) -> bool {
        self <= Entry::HotCall
    }

    /// Whether the caller's operands are dead, and need not be in their slots.
    pub fn throws(self) -> bool {
        self >= Entry::Throw
    }
}

pub(super) extern "C" fn run(t: &mut Thread, entry: u32) -> usize {
    t.scope(|t| {
        Entry::FUNCTIONS[entry as usize](t).unwrap_or_else(|thrown| {
            Word(t.exit_frame).offset(exit_frame::TAG).set(Entry::ThrowPending as usize);
            unwind::throw(t, thrown);
            0
        })
    })
}

/// What an entry may give back: it becomes the word in `r11`, or an exception.
trait Outcome {
    fn into_word(self, t: &Thread) -> Result<usize>;
}

impl Outcome for () {
    fn into_word(self, _: &Thread) -> Result<usize> {
        Ok(0)
    }
}

impl Outcome for u32 {
    fn into_word(self, _: &Thread) -> Result<usize> {
        Ok(self as usize)
    }
}

impl Outcome for Handle {
    fn into_word(self, t: &Thread) -> Result<usize> {
        Ok(self.get(t).address())
    }
}

impl Outcome for Option<Handle> {
    fn into_word(self, t: &Thread) -> Result<usize> {
        self.map_or(Ok(0), |object| object.into_word(t))
    }
}

impl<T: Outcome> Outcome for Result<T> {
    fn into_word(self, t: &Thread) -> Result<usize> {
        self?.into_word(t)
    }
}

fn finish<T: Outcome>(t: &mut Thread, entry: impl FnOnce(&mut Thread) -> T) -> Result<usize> {
    entry(t).into_word(t)
}

fn registers(t: &Thread) -> Registers {
    Registers(Word(t.exit_frame))
}

pub(crate) fn calling_frame(t: &Thread) -> Frame {
    frames::frames(t).nth(1).expect("a runtime call has a caller")
}

fn class_argument(t: &Thread, index: usize) -> ClassRef {
    // SAFETY: the entry's description says that this argument is a class.
    unsafe { Class::at(t.arguments[index] as u32) }
}

/// Arguments are no roots, so this has to come before anything that may collect.
fn raw_argument(t: &Thread, index: usize) -> Option<Obj<'_>> {
    // SAFETY: the entry's description says that this argument is a reference.
    unsafe { Obj::from_address(t.arguments[index]) }
}

fn object_argument(t: &Thread, index: usize) -> Option<Handle> {
    raw_argument(t, index).map(|object| t.handle(object))
}

fn monitor_enter(t: &mut Thread) -> Result<()> {
    let object = object_argument(t, 0).or_throw(t)?;
    identity::check_lockable(object.get(t)).or_throw(t).map(|()| monitor::enter(t, object))
}

fn load_flat_element(t: &mut Thread) -> Result<Option<Handle>> {
    let (array, index) = (object_argument(t, 0).or_throw(t)?, t.arguments[1] as u32);
    flat::get_element(t, array, index as usize)
}

fn special_field(t: &mut Thread) -> Result<Option<Handle>> {
    let FrameKind::Unoptimized { method, bci, .. } = calling_frame(t).kind else {
        unreachable!("optimized code knows the field")
    };
    let Some(Linked::Field(field)) = crate::classes::link::peek(method, bci) else {
        unreachable!("the field is linked")
    };
    let operand = |t: &Thread, depth: usize| {
        // SAFETY: the operands of the instruction are references.
        unsafe { Obj::from_address(Word(t.arguments[0] + 8 * depth).get()) }.map(|object| t.handle(object))
    };
    if let Insn::GetField(_) = method.body().code.at(bci).0 {
        let holder = operand(t, 0).or_throw(t)?;
        return flat::get_field(t, holder, field);
    }
    let (value, holder) = (operand(t, 0), operand(t, 1).or_throw(t)?);
    flat::put_special_field(t, holder.get(t), field, value.map(|value| value.get(t))).or_throw(t).map(|()| None)
}

fn class_of_argument(t: &Thread) -> ClassRef {
    object_argument(t, 0).expect("null passes every type check").class(t)
}

fn first_call(t: &mut Thread) -> Result<()> {
    let method = registers(t).entered_method();
    if let Some(linker) = method.linker {
        method.entry.store(code::linker_entry(t, method, linker)?, std::sync::atomic::Ordering::Release);
    } else if method.is(access::NATIVE) {
        code::bind_at_first_call(t, method)?;
    } else if method.is(access::ABSTRACT) {
        // SAFETY: an abstract method has a receiver.
        let receiver = unsafe { Obj::from_address(registers(t).integer(RSI).get()) }.map_or(method.class(), Obj::class);
        return Err(lookup::abstract_call(t, receiver, method).raise(t));
    } else {
        method.class().link(t)?;
        method.try_body().map_err(|error| errors::VERIFY.with(format!("{method:?}: {error}"))).or_throw(t)?;
        tiering::on_first_call(method);
    }
    Ok(())
}

fn poll(t: &mut Thread) {
    t.poll();
    bus_errors::hasten_error(t);
    if t.poll_countdown <= 0 {
        deoptimize::stress(t);
    }
    if t.probes.work_left <= 0 {
        probes::sampling::report_work(t);
        probes::sampling::collect_if_wanted(t);
    }
}

fn entry_poll(t: &mut Thread) -> Result<()> {
    poll(t);
    if registers(t).integer(RAX).get() <= t.stack_limit {
        super::overflow::at_entry(t, registers(t))
    } else {
        bus_errors::throw_if_due(t)
    }
}

fn link(t: &mut Thread) -> Result<()> {
    let FrameKind::Unoptimized { method, bci, .. } = calling_frame(t).kind else {
        unreachable!("optimized code is linked")
    };
    interpreter::link_instruction(t, method, bci)
}

fn new_multi_array(t: &mut Thread) -> Result<Handle> {
    let [_, first, dimensions] = t.arguments;
    let lengths: Vec<i32> = (0..dimensions).map(|index| Word(first - 8 * index).get() as i32).collect();
    object::new_multi_array(t, class_argument(t, 0), &lengths)
}

fn unbalanced_return(t: &mut Thread) -> Result<()> {
    let height = calling_frame(t).lock_height();
    monitor::exit_down_to(t, height);
    errors::ILLEGAL_MONITOR_STATE.throw_plain(t)
}

/// Notes that the instruction throws, so that the optimizing compiler expects it to.
fn throw_implicit(t: &mut Thread, reason: Reason, error: errors::JavaError) -> Result<()> {
    if let FrameKind::Unoptimized { method, bci, .. } = calling_frame(t).kind {
        method.body().tiering.record(bci, reason);
    }
    Err(error.raise(t))
}

fn throw_index_out_of_bounds(t: &mut Thread) -> Result<()> {
    let (index, length) = (t.arguments[0] as i32, object_argument(t, 1).map_or(0, |array| array.get(t).length()));
    throw_implicit(
        t,
        Reason::RangeCheck,
        errors::ARRAY_INDEX.with(format!("Index {index} out of bounds for length {length}")),
    )
}

fn throw_class_cast(t: &mut Thread) -> Result<()> {
    let (class, wanted) = (class_of_argument(t), class_argument(t, 1));
    let message = format!("class {class} cannot be cast to class {wanted} ({})", class.places(wanted));
    throw_implicit(t, Reason::ClassCast, errors::CLASS_CAST.with(message))
}
