//! The `-XX:` flags, as `HotSpotDiagnosticMXBean` shows them.

use derny_vm::base::machine;
use derny_vm::base::options::{FlagValue, Flags, Options, Tier, options};
use derny_vm::heap;
use derny_vm::model::handles::Handle;
use derny_vm::model::object::layout;
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::{Stopped, Thread};

use crate::marshal::string_array;

pub const ORIGIN_DEFAULT: i32 = 1;
pub const ORIGIN_COMMAND_LINE: i32 = 2;
const ORIGIN_ERGONOMIC: i32 = 6;
const VISIBLE_TO_ALL: u32 = 2;

#[derive(PartialEq)]
pub enum Value {
    Switch(bool),
    Text(String),
    Number(i64),
    Factor(f64),
}

type Reader = fn(&Options) -> Value;

/// What libraries ask for by the names of HotSpot's flags, and Derny keeps elsewhere or cannot change.
const OTHERS: [(&str, Reader); 14] = [
    ("UseCompressedOops", |_| Value::Switch(true)),
    ("UseCompressedClassPointers", |_| Value::Switch(true)),
    ("CompactStrings", |_| Value::Switch(true)),
    ("UseSerialGC", |_| Value::Switch(false)),
    ("UseParallelGC", |_| Value::Switch(false)),
    ("UseG1GC", |_| Value::Switch(false)),
    ("UseZGC", |_| Value::Switch(false)),
    ("UseShenandoahGC", |_| Value::Switch(false)),
    ("ThreadStackSize", |options| Value::Number(options.stack_size as i64 >> 10)),
    ("TieredCompilation", |options| Value::Switch(options.highest_tier != Tier::Interpreter)),
    ("TieredStopAtLevel", |options| {
        Value::Number(match options.highest_tier {
            Tier::Interpreter => 0,
            Tier::Baseline => 1,
            Tier::Optimized => 4,
        })
    }),
    ("OnError", |options| Value::Text(options.on_error.join("\n"))),
    ("OnOutOfMemoryError", |options| Value::Text(options.on_out_of_memory.join("\n"))),
    ("ErrorFile", |options| Value::Text(options.error_file.clone().unwrap_or_default())),
];

/// The launcher hands this one to the library, as a property.
const DIRECT_MEMORY: &str = "MaxDirectMemorySize";

/// `jmmVMGlobal`.
#[repr(C)]
pub struct Description<'s> {
    name: Option<Handle<'s>>,
    bits: u64,
    value_type: i32,
    origin: i32,
    traits: u32,
    reserved: [usize; 2],
}

pub fn names() -> Vec<&'static str> {
    let own = Flags::HELP.iter().map(|flag| flag.0);
    own.chain(OTHERS.iter().map(|flag| flag.0)).chain([DIRECT_MEMORY]).collect()
}

fn value_in(options: &Options, name: &str) -> Option<Value> {
    Some(match options.flags.clone().by_name(name) {
        Some(FlagValue::Switch(value)) => Value::Switch(*value),
        Some(FlagValue::Number(value)) => Value::Number(*value as i64),
        Some(FlagValue::Factor(value)) => Value::Factor(*value),
        None => OTHERS.iter().find(|flag| flag.0 == name)?.1(options),
    })
}

pub fn value_and_origin(name: &str) -> Option<(Value, i32)> {
    if name == DIRECT_MEMORY {
        let given = crate::process::settings().properties.iter().rfind(|(key, _)| key == "sun.nio.MaxDirectMemorySize");
        let given = given.and_then(|(_, bytes)| bytes.parse().ok());
        return Some(
            given.map_or((Value::Number(0), ORIGIN_DEFAULT), |bytes| (Value::Number(bytes), ORIGIN_COMMAND_LINE)),
        );
    }
    let value = value_in(options(), name)?;
    if Some(&value) != value_in(&Options::default(), name).as_ref() {
        return Some((value, ORIGIN_COMMAND_LINE));
    }
    // For these, zero leaves the choice to the VM or sets no limit.
    Some(match name {
        "MaxHeapSize" => (Value::Number(heap::usage().max as i64), ORIGIN_ERGONOMIC),
        "InitialHeapSize" => (Value::Number(heap::initial_size() as i64), ORIGIN_ERGONOMIC),
        "MaxRAM" => (Value::Number(machine::memory() as i64), ORIGIN_ERGONOMIC),
        "ObjectAlignmentInBytes" => (Value::Number(layout::object_alignment() as i64), ORIGIN_DEFAULT),
        "MaxMetaspaceSize" | "ActiveProcessorCount" => (Value::Number(-1), ORIGIN_DEFAULT),
        _ => (value, ORIGIN_DEFAULT),
    })
}

/// A value's `jmmVMGlobalType` and its `jvalue`.
fn encode(t: &mut Thread, value: Value) -> Result<(i32, u64)> {
    Ok(match value {
        Value::Switch(value) => (1, value.into()),
        // SAFETY: a handle is a JNI reference, which is an address.
        Value::Text(text) => (2, unsafe { std::mem::transmute::<Handle, u64>(strings::new(t, &text)?) }),
        Value::Number(value) => (3, value as u64),
        Value::Factor(value) => (4, value.to_bits()),
    })
}

pub fn all_names<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    string_array(t, &names())
}

/// Describes the flags in `names`, or all of them for null, and says how many there were. The descriptions hold local
/// handles, so this makes its own transition, which frees none.
pub extern "C" fn describe<'s>(
    t: &mut Stopped<'s>,
    names: Option<Handle<'s>>,
    descriptions: *mut Description<'s>,
    room: i32,
) -> i32 {
    t.while_running(|t| describe_each(t, names, descriptions, room)).unwrap_or(0)
}

fn describe_each<'s>(
    t: &mut Thread<'s>,
    names: Option<Handle<'s>>,
    descriptions: *mut Description<'s>,
    room: i32,
) -> Result<i32> {
    let names = names.map_or_else(|| all_names(t), Ok)?;
    let mut count = 0;
    for index in 0..names.get(t).length().min(room as usize) {
        let string = names.element(t, index).or_throw(t)?;
        let name = strings::to_rust(string.get(t));
        let Some((value, origin)) = value_and_origin(&name) else { continue };
        let (value_type, bits) = encode(t, value)?;
        let description =
            Description { name: Some(string), bits, value_type, origin, traits: VISIBLE_TO_ALL, reserved: [0; 2] };
        // SAFETY: the library passes this much room.
        unsafe { descriptions.add(count).write(description) };
        count += 1;
    }
    Ok(count as i32)
}
