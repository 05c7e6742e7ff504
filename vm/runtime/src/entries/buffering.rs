//! The runtime's part of entries and returns: makes buffers for values that are in registers and stack words.

use derny_classfile::Kind;
use derny_code::convention::{Location, RAX, STACK_ARGUMENTS};
use derny_code::frames::{Registers, Word};
use derny_code::values::{Parameter, Signature, result_locations};
use derny_model::classes::{Class, ClassRef};
use derny_model::handles::Handle;
use derny_model::object::value::Value;
use derny_threads::Thread;
use smallvec::SmallVec;

use crate::errors::Result;
use crate::objects::allocate_instance;

/// The registers are those of a frame that holds nothing but its caller's arguments.
fn word(registers: Registers, location: Location) -> Word {
    match location {
        Location::Integer(register) => registers.integer(register),
        Location::Float(register) => registers.float(register),
        // SAFETY: a frame pointer leads to that of the caller.
        Location::Stack(index) => unsafe { Word::at(registers.0.get()) }.offset(STACK_ARGUMENTS + 8 * i32::from(index)),
    }
}

/// No frame keeps these references current, so all of them become handles before anything is allocated.
fn read<'s>(t: &Thread<'s>, registers: Registers, (kind, location): (Kind, Location)) -> Value<'s> {
    // SAFETY: the convention says that a word of this kind is there.
    unsafe { Value::from_bits(t, kind, word(registers, location).get() as u64) }
}

fn buffer<'s>(t: &mut Thread<'s>, class: ClassRef, parts: &[Value]) -> Result<Handle<'s>> {
    let buffer = allocate_instance(t, class)?;
    class.parts().iter().zip(parts).for_each(|(&part, &value)| buffer.get(t).set_value(t, part, value));
    Ok(buffer)
}

/// Replaces each odd marker by a buffer. That of a null-free value goes to the thread's scratch word for its parameter.
pub(crate) fn buffer_arguments(t: &mut Thread) -> Result<()> {
    // SAFETY: the entry's argument is the address of a signature, and those are never freed.
    let (signature, registers) = unsafe { (&*(t.arguments()[0] as *const Signature), Registers::of(t)) };
    let places = signature.places();
    let read_all = |words: &[(Kind, Location)]| {
        SmallVec::<[Value; 4]>::from_iter(words.iter().map(|&place| read(t, registers, place)))
    };
    let held = places.iter().map(|(parameter, words)| match *parameter {
        Parameter::Value { class, is_null_free: true } => (Some(class), read_all(words)),
        Parameter::Value { class, .. } if word(registers, words[0].1).get() & 1 != 0 => {
            (Some(class), read_all(&words[1..]))
        }
        _ => (None, read_all(&words[..1])),
    });
    let held = Vec::from_iter(held);
    let arguments = held
        .iter()
        .map(|(class, values)| class.map_or_else(|| Ok(values[0]), |class| buffer(t, class, values).map(Value::from)));
    let arguments: Vec<Value> = arguments.collect::<Result<_>>()?;
    for (index, ((parameter, words), argument)) in places.iter().zip(arguments).enumerate() {
        match parameter {
            Parameter::Value { is_null_free: true, .. } => {
                t.carrier.value_scratch[index] = argument.to_bits(t) as usize
            }
            // SAFETY: the word takes an argument of this kind.
            _ => unsafe { word(registers, words[0].1).set(argument.to_bits(t) as usize) },
        }
    }
    Ok(())
}

/// The reference that a call has just returned in these registers, in either form.
pub(crate) fn result<'s>(t: &mut Thread<'s>, registers: Registers) -> Result<Value<'s>> {
    let marker = registers.integer(RAX).get();
    if marker & 1 == 0 {
        return Ok(read(t, registers, (Kind::Reference, Location::Integer(RAX))));
    }
    // SAFETY: an odd marker follows the address of its class.
    let class = unsafe { Class::at(marker as u32 - 1) };
    let kinds = || class.parts().iter().map(|part| part.kind);
    let places = kinds().zip(result_locations(kinds()).expect("the value came in registers"));
    let parts: SmallVec<[Value; 8]> = places.map(|place| read(t, registers, place)).collect();
    buffer(t, class, &parts).map(Value::from)
}
