//! The order in which the class library comes up. Each step relies on those before it.

use std::fmt::Write;

use derny_vm::base::memory::PAGE;
use derny_vm::model::classes::known;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors;
use derny_vm::runtime::errors::{Result, Thrown};
use derny_vm::threads::Thread;

use crate::process::release;

known_members! {
    SYSTEM = "java/lang/System" {
        method SET_UP_PROPERTIES_AND_STREAMS = "initPhase1" "()V";
        method SET_UP_MODULES = "initPhase2" "(ZZ)I";
        method SET_UP_SYSTEM_LOADER = "initPhase3" "()V";
    }
    UNSAFE_CONSTANTS = "jdk/internal/misc/UnsafeConstants" {
        field ADDRESS_SIZE = "ADDRESS_SIZE0" "I";
        field PAGE_SIZE = "PAGE_SIZE" "I";
        field UNALIGNED_ACCESS = "UNALIGNED_ACCESS" "Z";
    }
    REFLECTED_METHOD = "java/lang/reflect/Method" {}
}

pub fn boot(t: &mut Thread) -> Result<()> {
    for class in [&known::STRING, &SYSTEM, &known::CLASS] {
        class.initialized(t)?;
    }
    crate::threads::create_main_thread(t)?;
    known::MODULE.initialized(t)?;
    describe_machine(t)?;
    // The first hands the library its access to reflection, and in 17 the second starts the reference threads.
    REFLECTED_METHOD.initialized(t)?;
    known::FINALIZER.initialized(t)?;

    let phase = SET_UP_PROPERTIES_AND_STREAMS.get(t)?;
    call(t, phase, &[])?;
    errors::preallocate(t)?;
    if release().reflects_through_handles {
        known::METHOD_HANDLE.initialized(t)?;
        known::HANDLE_NATIVES.initialized(t)?;
    }

    let phase = SET_UP_MODULES.get(t)?;
    // A trace is noise for a mistake in the module options, but it is all that a failed assertion has to say.
    let (to_standard_error, with_stack_trace) = (false, crate::process::settings().assertions.system_default);
    if call(t, phase, &[to_standard_error.into(), with_stack_trace.into()])?.int() != 0 {
        // The library has said what is wrong with the modules.
        crate::system::exit(1);
    }
    let phase = SET_UP_SYSTEM_LOADER.get(t)?;
    call(t, phase, &[]).map(drop)
}

/// The class's initializer zeroes these constants, so they are set after it. Those left out are rightly zero.
fn describe_machine(t: &mut Thread) -> Result<()> {
    let statics = UNSAFE_CONSTANTS.initialized(t)?.mirror(t);
    statics.set(&ADDRESS_SIZE, size_of::<usize>() as i32);
    statics.set(&PAGE_SIZE, PAGE as i32);
    statics.set(&UNALIGNED_ACCESS, 1_u8);
    Ok(())
}

/// Spells out the pending exception without Java's help, since the library may be unable to print yet.
pub fn describe_failure(t: &mut Thread, thrown: Thrown) -> String {
    const MOST_CAUSES: usize = 8;
    let mut text = "the class library failed to start".to_owned();
    let first = t.catch(thrown).get(t);
    let causes = std::iter::successors(Some(first), |&exception| {
        exception.get_ref(&known::THROWABLE_CAUSE).filter(|&cause| cause != exception)
    });
    for exception in causes.take(MOST_CAUSES) {
        let message = errors::message_of(exception).map_or(String::new(), |message| format!(": {message}"));
        _ = write!(text, "\nCaused by: {}{message}", exception.class());
        for frame in crate::stack::backtrace(exception) {
            let line = frame.bci.and_then(|bci| frame.method.line(bci));
            _ = write!(text, "\n\tat {}{}", frame.method, line.map_or(String::new(), |line| format!(", line {line}")));
        }
    }
    text
}
