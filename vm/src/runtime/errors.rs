//! Throwing Java exceptions from Rust.

use std::sync::OnceLock;

use crate::classes::{Loader, known};
use crate::object::{Obj, new_instance, strings};
use crate::threads::{Global, Handle, Thread};

/// Proof that the thread has a pending exception.
#[derive(Debug)]
pub struct Thrown(());

pub type Result<T, E = Thrown> = std::result::Result<T, E>;

/// A throwable class of the boot loader, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorClass(pub &'static str);

macro_rules! error_classes {
    ($($constant:ident = $name:literal,)*) => { $(pub const $constant: ErrorClass = ErrorClass($name);)* };
}

error_classes! {
    ABSTRACT_METHOD = "java/lang/AbstractMethodError",
    ARITHMETIC = "java/lang/ArithmeticException",
    ARRAY_INDEX = "java/lang/ArrayIndexOutOfBoundsException",
    ARRAY_STORE = "java/lang/ArrayStoreException",
    CLASS_CAST = "java/lang/ClassCastException",
    CLASS_CIRCULARITY = "java/lang/ClassCircularityError",
    CLASS_FORMAT = "java/lang/ClassFormatError",
    CLASS_NOT_FOUND = "java/lang/ClassNotFoundException",
    CLONE_NOT_SUPPORTED = "java/lang/CloneNotSupportedException",
    ERROR = "java/lang/Error",
    IDENTITY = "java/lang/IdentityException",
    ILLEGAL_ACCESS = "java/lang/IllegalAccessError",
    ILLEGAL_ARGUMENT = "java/lang/IllegalArgumentException",
    ILLEGAL_MONITOR_STATE = "java/lang/IllegalMonitorStateException",
    ILLEGAL_STATE = "java/lang/IllegalStateException",
    INCOMPATIBLE_CLASS_CHANGE = "java/lang/IncompatibleClassChangeError",
    INITIALIZER = "java/lang/ExceptionInInitializerError",
    INSTANTIATION = "java/lang/InstantiationError",
    INTERNAL = "java/lang/InternalError",
    INTERRUPTED = "java/lang/InterruptedException",
    LINKAGE = "java/lang/LinkageError",
    NEGATIVE_ARRAY_SIZE = "java/lang/NegativeArraySizeException",
    NO_CLASS_DEF_FOUND = "java/lang/NoClassDefFoundError",
    NO_SUCH_FIELD = "java/lang/NoSuchFieldError",
    NO_SUCH_METHOD = "java/lang/NoSuchMethodError",
    NULL_POINTER = "java/lang/NullPointerException",
    OUT_OF_MEMORY = "java/lang/OutOfMemoryError",
    SECURITY = "java/lang/SecurityException",
    STACK_OVERFLOW = "java/lang/StackOverflowError",
    UNSATISFIED_LINK = "java/lang/UnsatisfiedLinkError",
    UNSUPPORTED_CLASS_VERSION = "java/lang/UnsupportedClassVersionError",
    UNSUPPORTED_OPERATION = "java/lang/UnsupportedOperationException",
    VERIFY = "java/lang/VerifyError",
    VIRTUAL_MACHINE = "java/lang/VirtualMachineError",
}

/// An exception that has not been made yet, for code that cannot collect.
#[derive(Clone, Debug)]
pub struct JavaError {
    pub class: ErrorClass,
    pub message: Option<String>,
}

impl ErrorClass {
    pub fn with(self, message: impl Into<String>) -> JavaError {
        JavaError { class: self, message: Some(message.into()) }
    }

    pub fn plain(self) -> JavaError {
        JavaError { class: self, message: None }
    }

    pub fn throw<T>(self, t: &mut Thread, message: impl Into<String>) -> Result<T> {
        Err(self.with(message).raise(t))
    }

    pub fn throw_plain<T>(self, t: &mut Thread) -> Result<T> {
        Err(self.plain().raise(t))
    }

    pub fn includes(self, exception: Obj) -> bool {
        Loader::boot().loaded(self.0).is_some_and(|class| exception.is_instance_of(class))
    }
}

impl JavaError {
    /// Makes the exception. If that fails, the failure is pending instead.
    pub fn create(&self, t: &mut Thread) -> Result<Handle> {
        // Each level may lend the next some of the stack's reserve, so the depth has a limit.
        if t.throw_depth > 8 {
            let message = self.message.as_deref().unwrap_or_default();
            super::crash::fatal(&format!("exceptions keep failing to be made: {} {message}", self.class.0));
        }
        t.throw_depth += 1;
        t.pending_exception.set(0);
        let created = Loader::boot().load(t, self.class.0).and_then(|class| match &self.message {
            Some(message) => {
                let message = strings::new(t, message)?;
                new_instance(t, class, "(Ljava/lang/String;)V", &[message.into()])
            }
            None => new_instance(t, class, "()V", &[]),
        });
        t.throw_depth -= 1;
        created
    }

    pub fn raise(&self, t: &mut Thread) -> Thrown {
        self.raise_caused_by(t, None)
    }

    pub(crate) fn raise_caused_by(&self, t: &mut Thread, cause: Option<Handle>) -> Thrown {
        t.scope(|t| match self.create(t) {
            Ok(exception) => {
                if cause.is_some() {
                    exception.set_field(t, known::THROWABLE_CAUSE.offset(), cause);
                }
                t.throw(exception)
            }
            Err(thrown) => thrown,
        })
    }
}

/// Turns the failure of a check that cannot collect into a pending exception.
pub trait OrThrow<T> {
    fn or_throw(self, t: &mut Thread) -> Result<T>;
}

impl<T> OrThrow<T> for Result<T, JavaError> {
    fn or_throw(self, t: &mut Thread) -> Result<T> {
        self.map_err(|error| error.raise(t))
    }
}

/// A missing object is a `NullPointerException`.
impl OrThrow<Handle> for Option<Handle> {
    fn or_throw(self, t: &mut Thread) -> Result<Handle> {
        self.ok_or_else(|| NULL_POINTER.plain().raise(t))
    }
}

impl Thread {
    pub fn throw(&self, exception: Handle) -> Thrown {
        self.pending_exception.set(exception.get(self).address());
        Thrown(())
    }

    pub fn pending_exception(&self) -> Option<Obj<'_>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.pending_exception.get()) }
    }

    /// Fails if an exception is pending, as one may be after native code has run.
    pub fn check_exception(&self) -> Result<()> {
        if self.pending_exception.get() == 0 { Ok(()) } else { Err(Thrown(())) }
    }

    /// How many bytes of the stack Java frames may still use.
    pub(super) fn stack_left(&self) -> usize {
        let marker = 0_u8;
        (&raw const marker).addr().saturating_sub(if self.has_spare_stack() {
            self.spare_stack_limit()
        } else {
            self.stack_limit
        })
    }

    /// Throws `StackOverflowError` where recursion in Rust has used up the stack that Java frames may use.
    pub(crate) fn check_native_stack(&mut self) -> Result<()> {
        if self.stack_left() == 0 && self.throw_depth == 0 { Err(super::overflow::throw(self)) } else { Ok(()) }
    }

    /// Clears the pending exception and gives it.
    pub fn catch(&self, _thrown: Thrown) -> Handle {
        let exception = self.handle(self.pending_exception().expect("`Thrown` proves that one is pending"));
        self.pending_exception.set(0);
        exception
    }

    /// Catches the pending exception if it is of `class`.
    pub fn catch_only(&self, thrown: Thrown, class: ErrorClass) -> Result<Handle> {
        if self.pending_exception().is_some_and(|pending| class.includes(pending)) {
            Ok(self.catch(thrown))
        } else {
            Err(thrown)
        }
    }
}

/// A throwable's message, read without running Java code.
pub fn message_of(exception: Obj) -> Option<String> {
    exception.get_ref(known::THROWABLE_MESSAGE.offset()).map(strings::to_rust)
}

const HEAP_SPACE: &str = "Java heap space";

/// Thrown when there is no room even for a new error.
static LAST_RESORT: OnceLock<Global> = OnceLock::new();

/// Makes the errors that cannot be made when they are needed. The library must be able to construct throwables.
pub fn preallocate(t: &mut Thread) -> Result<()> {
    let error = OUT_OF_MEMORY.with(HEAP_SPACE).create(t)?;
    LAST_RESORT.get_or_init(|| Global::new(error.get(t)));
    for class in [STACK_OVERFLOW, NULL_POINTER] {
        Loader::boot().load(t, class.0)?.initialize(t)?;
    }
    Ok(())
}

pub(crate) fn throw_out_of_memory(t: &mut Thread) -> Thrown {
    let Some(last_resort) = LAST_RESORT.get() else { super::crash::fatal("the heap is too small to start the VM") };
    crate::emergencies::memory_ran_out(t, HEAP_SPACE);
    super::overflow::forget_scoped_values(t);
    if t.throw_depth > 0 { t.throw(last_resort.handle()) } else { OUT_OF_MEMORY.with(HEAP_SPACE).raise(t) }
}
