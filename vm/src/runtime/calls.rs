//! Calling Java from Rust.

use derny_classfile::Kind;
use smallvec::SmallVec;

use super::errors::{OrThrow, Result};
use crate::classes::{CallTarget, MethodRef};
use crate::code::convention::{FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, Location, locations};
use crate::code::stubs;
use crate::object::Obj;
use crate::threads::{Handle, Thread, float_mode};

/// An argument or a result. Booleans, bytes, chars and shorts are ints.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Handle>),
}

impl Value {
    pub const NULL: Value = Value::Reference(None);

    pub fn int(self) -> i32 {
        let Value::Int(value) = self else { panic!("{self:?} is not an int") };
        value
    }

    pub fn long(self) -> i64 {
        let Value::Long(value) = self else { panic!("{self:?} is not a long") };
        value
    }

    pub fn reference(self) -> Option<Handle> {
        let Value::Reference(value) = self else { panic!("{self:?} is not a reference") };
        value
    }

    /// The value as a register or a frame holds it. A reference's bits last until the thread next stops.
    pub fn to_bits(self, t: &Thread) -> u64 {
        match self {
            Value::Void => 0,
            Value::Int(value) => (value as u32).into(),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Reference(value) => Obj::address_or_null(value.and_then(|value| value.get_weak(t))) as u64,
        }
    }

    /// # Safety
    /// The bits of a reference are null or the current address of an object.
    pub(crate) unsafe fn from_bits(t: &Thread, kind: Kind, bits: u64) -> Self {
        match kind.on_stack() {
            Kind::Void => Value::Void,
            Kind::Long => Value::Long(bits as i64),
            Kind::Float => Value::Float(f32::from_bits(bits as u32)),
            Kind::Double => Value::Double(f64::from_bits(bits)),
            // SAFETY: the caller's promise.
            Kind::Reference => unsafe { Obj::from_address(bits as usize) }.map(|object| t.handle(object)).into(),
            _ => Value::Int(bits as i32),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double, Handle => Reference, Option<Handle> => Reference,
}

/// What the call stub loads before the call, and where it leaves both result registers.
#[repr(C)]
#[derive(Default)]
pub(crate) struct CallRegisters {
    pub integers: [u64; INTEGER_ARGUMENTS.len()],
    pub floats: [u64; FLOAT_ARGUMENTS],
}

/// Calls exactly `method`, whose class the caller has initialized. `arguments` start with the receiver.
pub fn call(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<Value> {
    debug_assert!(t.is_running() && t.pending_exception().is_none());
    debug_assert_eq!(arguments.len(), method.argument_kinds().count(), "{method:?}");
    let mut registers = CallRegisters::default();
    let mut stack = SmallVec::<[u64; 8]>::new();
    let mut integers = registers.integers.iter_mut();
    for (argument, (_, location)) in arguments.iter().zip(locations(method.argument_kinds())) {
        let bits = argument.to_bits(t);
        match location {
            Location::Integer(_) => *integers.next().expect("the convention counts the registers") = bits,
            Location::Float(index) => registers.floats[index as usize] = bits,
            Location::Stack(_) => stack.push(bits),
        }
    }
    enter(t, method, &mut registers, &stack)?;
    let kind = method.result_kind();
    let bits = if kind.is_floating() { registers.floats[0] } else { registers.integers[0] };
    // SAFETY: the method has just returned this value.
    Ok(unsafe { Value::from_bits(t, kind, bits) })
}

/// The same, quicker, for a method whose arguments all go in integer registers. Its result is dropped.
pub(crate) fn call_in_registers(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<()> {
    debug_assert_eq!(arguments.len(), method.argument_kinds().filter(|kind| !kind.is_floating()).count(), "{method:?}");
    let mut registers = CallRegisters::default();
    for (register, argument) in registers.integers[..arguments.len()].iter_mut().zip(arguments) {
        *register = argument.to_bits(t);
    }
    enter(t, method, &mut registers, &[])
}

fn enter(t: &mut Thread, method: MethodRef, registers: &mut CallRegisters, stack: &[u64]) -> Result<()> {
    type CallStub = unsafe extern "C" fn(&mut Thread, u32, &mut CallRegisters, *const u64, usize);
    // SAFETY: the stub was generated with this signature, and the arguments fit the method's descriptor.
    let call = |t: &mut Thread| unsafe {
        let stub = std::mem::transmute::<usize, CallStub>(stubs().call_java);
        stub(t, method.address(), registers, stack.as_ptr(), stack.len());
    };
    float_mode::in_standard(|| t.with_fresh_handles(call));
    t.check_exception()
}

/// Calls what the receiver's class selects for `method`, as `invokevirtual` and `invokeinterface` do.
pub fn call_virtual(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<Value> {
    let receiver = arguments[0].reference().or_throw(t)?;
    let selected = CallTarget::dispatching(method.class(), method).select(receiver.class(t)).or_throw(t)?;
    call(t, selected, arguments)
}
