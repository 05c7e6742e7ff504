//! The bytecode verifier (JVMS 4.10).
//!
//! Two drivers share one model of what instructions do (`operands`, `effects`): `type_checking` makes a single pass
//! against the `StackMapTable`, and `inference` iterates to a fixed point for files that have none. Both ask about
//! other classes only where HotSpot would load them, since programs rely on missing classes going unnoticed.
//!
//! Value classes add the rules of `strict_fields` to type checking, or else the separate pass `marked_constructors`.

mod assignability;
mod effects;
mod frame;
mod inference;
mod marked_constructors;
mod method;
mod operands;
mod stack_map;
mod strict_fields;
mod type_checking;
mod types;

use assignability::ClassContext;
pub use marked_constructors::check_marked_constructors;
use method::{MethodVerifier, Mode};

use crate::bytecode::{Code, opcode};
use crate::class::{ClassFile, MethodInfo};
use crate::version;

/// What the verifier needs to know of other classes.
///
/// Names have slashes, are never those of arrays, and are resolved by the loader of the class being verified. That
/// class's own name may come up too. Answers are cached for each class.
pub trait Hierarchy {
    type Error;

    /// The name that stands for the class being verified, if that is hidden. Only its class constants mean it: in a
    /// descriptor, the name from its file means whatever class the loader gives.
    fn hidden_name(&self) -> Option<String> {
        None
    }

    /// Loads `class`.
    fn is_interface(&mut self, class: &str) -> Result<bool, Self::Error>;

    /// Loads `class` and tells whether `ancestor`, which was loaded just before, is among its superclasses.
    fn is_subclass(&mut self, class: &str, ancestor: &str) -> Result<bool, Self::Error>;

    /// The name of the nearest class that both are or extend. Both are loaded and neither is an interface.
    /// Only files without stack maps ask this.
    fn common_superclass(&mut self, first: &str, second: &str) -> Result<String, Self::Error>;

    /// Whether `class` is the name of a superclass of the class being verified, and the member that a lookup from
    /// there finds is protected and declared in another runtime package. Loads nothing.
    /// The member is a method if `descriptor` starts with `(`.
    fn is_foreign_protected(&mut self, class: &str, name: &str, descriptor: &str) -> Result<bool, Self::Error>;
}

#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
pub enum VerifyFailure<E> {
    /// A `VerifyError`.
    #[error("{0}")]
    Rejected(String),
    /// A `ClassFormatError`.
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Hierarchy(E),
}

/// The message of a `VerifyError`, from a check that can fail in no other way.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{0}")]
pub struct VerifyError(pub String);

fn describe_method(file: &ClassFile, method: &MethodInfo) -> String {
    format!("{}.{}{}", file.name(), file.pool.utf8(method.name), file.pool.utf8(method.descriptor))
}

/// A `VerifyError`'s message: the reason, then the method and the instruction.
#[cold]
fn located(reason: &str, file: &ClassFile, method: &MethodInfo, code: &Code, bci: usize) -> String {
    let mnemonic = code.bytecode.get(bci).and_then(|&opcode| opcode::name(opcode)).unwrap_or("<invalid>");
    format!("{reason}\nException Details:\n  Location:\n    {} @{bci}: {mnemonic}\n", describe_method(file, method))
}

/// Boxed to keep the results of the hot functions in registers.
type Checked<T, H> = Result<T, Box<VerifyFailure<<H as Hierarchy>::Error>>>;

#[cold]
fn rejected<E>(reason: impl Into<String>) -> Box<VerifyFailure<E>> {
    Box::new(VerifyFailure::Rejected(reason.into()))
}

#[cold]
fn malformed<E>(reason: impl Into<String>) -> Box<VerifyFailure<E>> {
    Box::new(VerifyFailure::Malformed(reason.into()))
}

/// Rejects the class with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::verify::rejected(format!($($message)+)));
        }
    };
}
use require;

/// Checks every method of a class that passed the format checks.
///
/// [`crate::Code::runnable`] and the analyses in [`crate::flow`] succeed on whatever this accepts.
pub fn verify<H: Hierarchy>(file: &ClassFile, hierarchy: &mut H) -> Result<(), VerifyFailure<H::Error>> {
    let mut class = ClassContext::new(file, hierarchy);
    if file.major >= version::JAVA_6 {
        match verify_methods(&mut class, Mode::TypeChecking) {
            // Stack maps were optional in their first version, and tools of the time left stale ones behind.
            Err(VerifyFailure::Rejected(_) | VerifyFailure::Malformed(_)) if file.major == version::JAVA_6 => {
                check_stack_map_formats(&mut class)?;
            }
            outcome => return outcome,
        }
    }
    verify_methods(&mut class, Mode::Inference)
}

/// Version 50 is not forgiven a stack map that cannot be decoded. HotSpot overlooks one if it meets a lesser fault in
/// another method first, but its order of methods is arbitrary, so here they all count.
fn check_stack_map_formats<H: Hierarchy>(class: &mut ClassContext<H>) -> Result<(), VerifyFailure<H::Error>> {
    let mut frame = frame::Frame::default();
    let mut stack_map = stack_map::StackMap::default();
    for method in &class.file.methods {
        let Some(info) = &method.code else { continue };
        let code = Code::of(class.file, info);
        let mut verifier = MethodVerifier::new(class, method, info, &code, Mode::TypeChecking, &mut frame);
        let Err(failure) = verifier.prepare().and_then(|()| verifier.read_stack_map(&mut stack_map)) else { continue };
        match &*failure {
            VerifyFailure::Malformed(message) if !message.starts_with(stack_map::FORMAT_ERROR) => {}
            VerifyFailure::Rejected(_) => {}
            _ => return Err(verifier.locate(*failure)),
        }
    }
    Ok(())
}

fn verify_methods<H: Hierarchy>(class: &mut ClassContext<H>, mode: Mode) -> Result<(), VerifyFailure<H::Error>> {
    class.arrays_pass_for_interfaces = mode == Mode::Inference;
    let mut frame = frame::Frame::default();
    let mut stack_map = stack_map::StackMap::default();
    for method in &class.file.methods {
        let Some(info) = &method.code else { continue };
        let code = Code::of(class.file, info);
        let mut verifier = MethodVerifier::new(class, method, info, &code, mode, &mut frame);
        let outcome = match mode {
            Mode::TypeChecking => verifier.check_types(&mut stack_map),
            Mode::Inference => verifier.infer_types(),
        };
        outcome.and_then(|()| verifier.check_analysable()).map_err(|failure| verifier.locate(*failure))?;
    }
    Ok(())
}
