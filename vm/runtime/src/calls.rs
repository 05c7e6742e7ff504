//! Calling Java from Rust.

use derny_classfile::Kind;
use derny_code::convention::CallRegisters;
use derny_code::stubs;
use derny_model::classes::{CallTarget, MethodRef};
use derny_model::object::value::Value;
use derny_threads::{Thread, float_mode};
use smallvec::SmallVec;

use crate::errors::Result;
use crate::prelude::*;

/// Calls exactly `method`, whose class the caller has initialized. `arguments` start with the receiver.
pub fn call<'s>(t: &mut Thread<'s>, method: MethodRef, arguments: &[Value]) -> Result<Value<'s>> {
    debug_assert!(t.is_running() && t.pending_exception().is_none());
    debug_assert!(
        arguments.iter().map(|it| it.kind().is_floating()).eq(method.argument_kinds().map(Kind::is_floating)),
        "{method:?}"
    );
    let mut placed = Arguments::default();
    arguments.iter().for_each(|argument| placed.push(argument.kind(), argument.to_bits(t)));
    // SAFETY: the references are fresh, and the method has just returned this value.
    unsafe { placed.call(t, method).map(|bits| Value::from_bits(t, method.result_kind(), bits)) }
}

/// The arguments of a call, as bits in the places that Java's convention gives them.
#[derive(Default)]
pub struct Arguments {
    registers: CallRegisters,
    integers: usize,
    floats: usize,
    stack: SmallVec<[u64; 8]>,
}

impl Arguments {
    #[inline(always)]
    pub fn push(&mut self, kind: Kind, bits: u64) {
        let (registers, used) = match kind.is_floating() {
            true => (&mut self.registers.floats[..], &mut self.floats),
            false => (&mut self.registers.integers[..], &mut self.integers),
        };
        match registers.get_mut(*used) {
            Some(register) => (*register, *used) = (bits, *used + 1),
            None => self.stack.push(bits),
        }
    }

    /// Gives the bits of the result.
    ///
    /// # Safety
    /// They fit the method's descriptor, and the thread has not stopped since a reference was pushed.
    #[inline(always)]
    pub unsafe fn call(&mut self, t: &mut Thread, method: MethodRef) -> Result<u64> {
        enter(t, method, &mut self.registers, &self.stack)?;
        Ok(if method.result_kind().is_floating() { self.registers.floats[0] } else { self.registers.integers[0] })
    }
}

/// Like [`call`], but quicker, for a method whose arguments all go in integer registers. Its result is dropped.
pub fn call_in_registers(t: &mut Thread, method: MethodRef, arguments: &[Value]) -> Result<()> {
    debug_assert_eq!(arguments.len(), method.argument_kinds().filter(|kind| !kind.is_floating()).count(), "{method:?}");
    let mut registers = CallRegisters::default();
    for (register, argument) in registers.integers[..arguments.len()].iter_mut().zip(arguments) {
        *register = argument.to_bits(t);
    }
    enter(t, method, &mut registers, &[])
}

#[inline(always)]
fn enter(t: &mut Thread, method: MethodRef, registers: &mut CallRegisters, stack: &[u64]) -> Result<()> {
    type CallStub = unsafe extern "C" fn(&mut Thread, u32, &mut CallRegisters, *const u64, usize);
    // SAFETY: the stub was generated with this signature, and the arguments fit the method's descriptor.
    let mut call = |t: &mut Thread| unsafe {
        let stub = std::mem::transmute::<usize, CallStub>(stubs().call_java);
        stub(t, method.address(), registers, stack.as_ptr(), stack.len());
    };
    let handles = t.suspend_handles();
    float_mode::in_standard(|| call(t));
    // SAFETY: Java code holds no handles.
    unsafe { t.resume_handles(handles) };
    t.check_exception()
}

/// Calls what the receiver's class selects for `method`, as `invokevirtual` and `invokeinterface` do.
pub fn call_virtual<'s>(t: &mut Thread<'s>, method: MethodRef, arguments: &[Value]) -> Result<Value<'s>> {
    let receiver = arguments[0].reference().or_throw(t)?;
    let selected = CallTarget::dispatching(method.class(), method).select(receiver.class(t)).or_throw(t)?;
    call(t, selected, arguments)
}
