//! The `-XX:` flags, as `HotSpotDiagnosticMXBean` shows them.

use derny_vm::object::{layout, strings};
use derny_vm::options::{FlagValue, Flags, flags};
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::threads::{Handle, Thread};

use crate::marshal::string_array;

const TYPE_BOOLEAN: i32 = 1;
const TYPE_LONG: i32 = 3;
const TYPE_DOUBLE: i32 = 4;
const ORIGIN_DEFAULT: i32 = 1;
const ORIGIN_COMMAND_LINE: i32 = 2;
const VISIBLE_TO_ALL: u32 = 2;

/// Facts about the layout of objects, which libraries ask for by the names of HotSpot's flags.
const LAYOUT: [(&str, i32, u64); 3] = [
    ("UseCompressedOops", TYPE_BOOLEAN, 1),
    ("UseCompressedClassPointers", TYPE_BOOLEAN, 1),
    ("CompactStrings", TYPE_BOOLEAN, 1),
];

/// `jmmVMGlobal`.
#[repr(C)]
pub struct Description {
    name: Option<Handle>,
    bits: u64,
    value_type: i32,
    origin: i32,
    traits: u32,
    reserved: [usize; 2],
}

pub fn names() -> Vec<&'static str> {
    LAYOUT.iter().map(|fact| fact.0).chain(Flags::HELP.iter().map(|flag| flag.0)).collect()
}

/// A flag's type and bits.
fn value(mut flags: Flags, name: &str) -> Option<(i32, u64)> {
    flags.object_alignment = layout::object_alignment();
    match flags.by_name(name) {
        Some(FlagValue::Switch(value)) => Some((TYPE_BOOLEAN, (*value).into())),
        Some(FlagValue::Number(value)) => Some((TYPE_LONG, *value as u64)),
        Some(FlagValue::Factor(value)) => Some((TYPE_DOUBLE, value.to_bits())),
        None => LAYOUT.iter().find(|fact| fact.0 == name).map(|fact| (fact.1, fact.2)),
    }
}

pub fn all_names(t: &mut Thread) -> Result<Handle> {
    string_array(t, &names())
}

/// Describes the flags in `names`, or all of them for null, and says how many there were. The descriptions hold local
/// handles, so this makes its own transition, which frees none.
pub extern "C" fn describe(t: &mut Thread, names: Option<Handle>, descriptions: *mut Description, room: i32) -> i32 {
    t.while_running(|t| describe_each(t, names, descriptions, room)).unwrap_or(0)
}

fn describe_each(t: &mut Thread, names: Option<Handle>, descriptions: *mut Description, room: i32) -> Result<i32> {
    let names = names.map_or_else(|| all_names(t), Ok)?;
    let mut count = 0;
    for index in 0..names.get(t).length().min(room as usize) {
        let string = names.element(t, index).or_throw(t)?;
        let name = strings::to_rust(string.get(t));
        let Some((value_type, bits)) = value(flags().clone(), &name) else { continue };
        let is_default = value(Flags::default(), &name) == Some((value_type, bits));
        let origin = if is_default { ORIGIN_DEFAULT } else { ORIGIN_COMMAND_LINE };
        let description =
            Description { name: Some(string), bits, value_type, origin, traits: VISIBLE_TO_ALL, reserved: [0; 2] };
        // SAFETY: the library passes this much room.
        unsafe { descriptions.add(count).write(description) };
        count += 1;
    }
    Ok(count as i32)
}
