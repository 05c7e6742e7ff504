//! The functions behind the runtime's [`Entry`]s, with the larger jobs that only they start: unwinding, deoptimization
//! and quickening.

mod blocking;
pub mod boxes;
mod buffering;
pub(crate) mod deoptimize;
mod linkers;
pub mod null_arguments;
pub mod quickening;
mod unwind;

use derny_base::options::flags;
use derny_classfile::{Insn, access};
use derny_code::convention::{RAX, RSI};
use derny_code::entries::Entry;
use derny_code::frames::layout::exit_frame;
use derny_code::frames::{FrameKind, JavaFrame, Registers, Word, calling_frame, java_frames};
use derny_code::optimized::Reason;
use derny_code::stubs;
use derny_model::classes::link::Linked;
use derny_model::classes::lookup::missing_implementation;
use derny_model::classes::{Class, ClassRef, MethodRef, selectors};
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_model::values::{flat, identity};
use derny_threads::{Thread, monitor};

use crate::errors::{JavaError, Result, Throw};
use crate::prelude::*;
use crate::watcher::{listening_to, watcher};
use crate::{bus_errors, errors, monitors, natives, objects, tiering};

/// Gives each entry its function.
macro_rules! functions {
    ($($variant:ident => $function:expr,)*) => {
        fn function(entry: Entry) -> fn(&mut Thread) -> Result<usize> {
            match entry {
                $(Entry::$variant => |t| finish(t, $function),)*
            }
        }
    };
}

functions! {
    FirstCall => first_call,
    EntryPoll => entry_poll,
    HotCall => |t| tiering::on_calls(t, registers(t).entered_method()),

    Poll => |t| poll(t, None),
    HotLoop => |t| tiering::on_loops(t, calling_frame(t)),
    Link => link,
    NewInstance => new_instance,
    RegisterFinalizer => |t| object_argument(t, 0).or_throw(t).and_then(|object| objects::register_finalizer(t, object)),
    NewArray => new_array,
    NewMultiArray => new_multi_array,
    MonitorEnter => blocking::monitor_enter,
    Wait => |t| drop(blocking::wait(t)),
    MonitorEnterAgain => blocking::monitor_enter_again,
    WaitAgain => |t| drop(blocking::wait_again(t)),
    MonitorExit => |t| object_argument(t, 0).or_throw(t).and_then(|object| monitor::exit(t, object).or_throw(t)),
    UnbalancedReturn => unbalanced_return,
    WakeContender => |t| object_argument(t, 0).into_iter().for_each(|object| monitor::wake_one(t, object.get(t))),
    AnswerSelector => |t| selectors::answer(class_argument(t, 0), t.arguments()[1] as u32).unwrap_or(stubs().failed_selection),
    InterpreterProbes => |t| run_probes(t, Entry::InterpreterProbes),
    ProbesBefore => |t| run_probes(t, Entry::ProbesBefore),
    ProbesAfter => |t| run_probes(t, Entry::ProbesAfter),
    Probe => |t| run_probes(t, Entry::Probe),
    ReportMonitor => |t| monitors::report_last(t, t.arguments()[0] != 0),
    AreSame => |t| u32::from(identity::are_same(raw_argument(t, 0), raw_argument(t, 1))),
    SpecialField => special_field,
    LoadFlatElement => load_flat_element,
    StoreFlatElement => |t| raw_argument(t, 0).into_iter().for_each(|array| flat::set_element(t, array, t.arguments()[1] as u32 as usize, raw_argument(t, 2))),
    BufferValueArguments => buffering::buffer_arguments,
    BufferValueResult => |t| buffering::result(t, registers(t)).map(|value| value.reference()),
    Deoptimize => deoptimize::on_trap,
    DeoptimizeOnReturn => deoptimize::on_return,

    Throw => |t| object_argument(t, 0).or_throw(t).and_then(|exception| Err::<(), _>(t.throw(exception))),
    ThrowPending => |t| t.check_exception(),
    ThrowNullPointer => |t| throw_implicit(t, Reason::NullCheck, errors::NULL_POINTER.plain()),
    ThrowNullArgument => null_arguments::throw,
    ThrowDivisionByZero => |t| throw_implicit(t, Reason::DivisionByZero, errors::ARITHMETIC.with("/ by zero")),
    ThrowIndexOutOfBounds => throw_index_out_of_bounds,
    ThrowClassCast => throw_class_cast,
    ThrowArrayStore => |t| throw_implicit(t, Reason::ArrayStore, errors::ARRAY_STORE.with(class_of_argument(t).to_string())),
    ThrowFailedSelection => |t| selectors::select(class_argument(t, 0), t.arguments()[1] as u32).or_throw(t).map(drop),
}

pub(super) extern "C" fn run(t: &mut Thread, entry: u32) -> usize {
    t.scope(|t| {
        function(Entry::ALL[entry as usize])(t).unwrap_or_else(|thrown| {
            // SAFETY: the tag names an entry, and this one tells the collector that the operands are dead.
            unsafe { registers(t).0.offset(exit_frame::TAG).set(Entry::ThrowPending as usize) };
            unwind::throw(t, thrown, Entry::ALL[entry as usize] == Entry::Throw);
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

impl Outcome for Handle<'_> {
    fn into_word(self, t: &Thread) -> Result<usize> {
        Ok(self.get(t).address())
    }
}

impl Outcome for Option<Handle<'_>> {
    fn into_word(self, t: &Thread) -> Result<usize> {
        self.map_or(Ok(0), |object| object.into_word(t))
    }
}

impl<T: Outcome> Outcome for Result<T> {
    fn into_word(self, t: &Thread) -> Result<usize> {
        self?.into_word(t)
    }
}

fn finish<'s, T: Outcome>(t: &mut Thread<'s>, entry: impl FnOnce(&mut Thread<'s>) -> T) -> Result<usize> {
    entry(t).into_word(t)
}

fn registers(t: &Thread) -> Registers {
    // SAFETY: only entries call this.
    unsafe { Registers::of(t) }
}

fn class_argument(t: &Thread, index: usize) -> ClassRef {
    // SAFETY: the entry's description says that this argument is a class.
    unsafe { Class::at(t.arguments()[index] as u32) }
}

/// Arguments are no roots, so this has to come before anything that may collect.
fn raw_argument<'t>(t: &'t Thread, index: usize) -> Option<Obj<'t>> {
    // SAFETY: the entry's description says that this argument is a reference.
    unsafe { Obj::from_address(t.arguments()[index]) }
}

fn object_argument<'s>(t: &Thread<'s>, index: usize) -> Option<Handle<'s>> {
    raw_argument(t, index).map(|object| t.handle(object))
}

fn load_flat_element<'s>(t: &mut Thread<'s>) -> Result<Option<Handle<'s>>> {
    let (array, index) = (object_argument(t, 0).or_throw(t)?, t.arguments()[1] as u32);
    crate::objects::flat::get_element(t, array, index as usize)
}

fn special_field<'s>(t: &mut Thread<'s>) -> Result<Option<Handle<'s>>> {
    let FrameKind::Unoptimized { method, bci, .. } = calling_frame(t).kind else {
        unreachable!("optimized code knows the field")
    };
    let Some(Linked::Field(field)) = derny_model::classes::link::peek(method, bci) else {
        unreachable!("the field is linked")
    };
    let operand = |depth: usize| {
        // SAFETY: the operands of the instruction are references.
        unsafe { Obj::from_address(Word::at(t.arguments()[0] + 8 * depth).get()) }.map(|object| t.handle(object))
    };
    if let Insn::GetField(_) = method.body().code().at(bci).0 {
        let holder = operand(0).or_throw(t)?;
        return crate::objects::flat::get_field(t, holder, field);
    }
    let (value, holder) = (operand(0), operand(1).or_throw(t)?);
    flat::put_special_field(t, holder.get(t), field, value.map(|value| value.get(t))).or_throw(t).map(|()| None)
}

fn class_of_argument(t: &Thread) -> ClassRef {
    object_argument(t, 0).expect("null passes every type check").class(t)
}

fn first_call(t: &mut Thread) -> Result<()> {
    let method = registers(t).entered_method();
    if let Some(linker) = method.linker {
        method.entry.store(linkers::linker_entry(t, method, linker)?, std::sync::atomic::Ordering::Release);
    } else if let Some(entry) = crate::leaves::math::entry_for(method) {
        method.entry.store(entry, std::sync::atomic::Ordering::Release);
    } else if method.is(access::NATIVE) {
        natives::bind_at_first_call(t, method)?;
    } else if method.is(access::ABSTRACT) {
        // SAFETY: an abstract method has a receiver.
        let receiver = unsafe { Obj::from_address(registers(t).integer(RSI).get()) }.map_or(method.class(), Obj::class);
        return Err(abstract_call(t, receiver, method).raise(t));
    } else {
        method.class().link(t)?;
        method.try_body().map_err(|error| errors::VERIFY.with(format!("{method:?}: {error}"))).or_throw(t)?;
        tiering::on_first_call(method);
    }
    Ok(())
}

/// `entered` is the method at whose entry the poll is, if it is not in a loop.
fn poll(t: &mut Thread, entered: Option<MethodRef>) {
    let (is_stressed, is_sampled) = (t.carrier.poll_countdown <= 0, t.take_sample_request());
    t.poll();
    bus_errors::hasten_error(t);
    if is_stressed {
        t.carrier.poll_countdown = flags().stress_interval.clamp(2, i32::MAX as usize) as i32;
    }
    if is_sampled || is_stressed && flags().refine_a_lot && flags().refine {
        tiering::on_sample(t, entered);
    }
    if is_stressed && flags().deoptimize_a_lot {
        deoptimize::stress(t);
    }
    if t.context.probes.work_left <= 0 {
        watcher().inspect(|watcher| watcher.batch_ended(t));
    }
}

fn entry_poll(t: &mut Thread) -> Result<()> {
    poll(t, Some(registers(t).entered_method()));
    if registers(t).integer(RAX).get() <= t.stack_limit() {
        crate::overflow::at_entry(t, registers(t))
    } else {
        bus_errors::throw_if_due(t)
    }
}

fn link(t: &mut Thread) -> Result<()> {
    let FrameKind::Unoptimized { method, bci, .. } = calling_frame(t).kind else {
        unreachable!("optimized code is linked")
    };
    quickening::link_instruction(t, method, bci)
}

/// Tools come first, as compiled code counts on there being no collection between an allocation and its first stores.
fn new_instance<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    let class = class_argument(t, 0);
    listening_to(t).inspect(|watcher| watcher.allocating(t));
    objects::allocate_instance(t, class)
}

fn new_array<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    let (class, length) = (class_argument(t, 0), t.arguments()[1] as i32);
    listening_to(t).inspect(|watcher| watcher.allocating(t));
    objects::new_array(t, class, length)
}

fn new_multi_array<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    let [_, first, dimensions, _] = *t.arguments();
    // SAFETY: the entry's description says where the lengths lie.
    let lengths: Vec<i32> = (0..dimensions).map(|index| unsafe { Word::at(first - 8 * index) }.get() as i32).collect();
    objects::new_multi_array(t, class_argument(t, 0), &lengths)
}

fn unbalanced_return(t: &mut Thread) -> Result<()> {
    let height = calling_frame(t).lock_height();
    monitors::exit_down_to(t, height);
    errors::ILLEGAL_MONITOR_STATE.throw_plain(t)
}

/// Notes that the instruction throws, so that the optimizing compiler expects it to.
fn throw_implicit(t: &mut Thread, reason: Reason, error: errors::JavaError) -> Result<()> {
    if let FrameKind::Unoptimized { method, bci, .. } = calling_frame(t).kind {
        method.body().tiering().record(bci, reason);
    }
    Err(error.raise(t))
}

fn throw_index_out_of_bounds(t: &mut Thread) -> Result<()> {
    let (index, length) = (t.arguments()[0] as i32, object_argument(t, 1).map_or(0, |array| array.get(t).length()));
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

/// The error of a call by the thread's top frame that has arrived at the abstract method `selected`.
fn abstract_call(t: &Thread, receiver: ClassRef, selected: MethodRef) -> JavaError {
    let resolved = java_frames(t).next().and_then(|JavaFrame { method, bci }| {
        let bci = bci.filter(|&bci| matches!(method.body().code().at(bci).0, Insn::Invoke(..)))?;
        let Linked::Call(call) = derny_model::classes::link::peek(method, bci)? else { return None };
        Some(call.target.method).filter(|resolved| resolved.key == selected.key)
    });
    missing_implementation(receiver, resolved.unwrap_or(selected), Some(selected))
}

fn run_probes(t: &mut Thread, entry: Entry) -> Result<()> {
    watcher().expect("only code with probes asks for this").run_entry(t, entry)
}
