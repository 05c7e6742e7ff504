//! Exceptions that have not been made yet. Code that cannot allocate returns one, and its caller throws it.

use crate::classes::{ClassRef, Loader, known};
use crate::object::{Obj, strings};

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
    /// `None` unless the boot loader has the class for good.
    pub fn of(class: ClassRef) -> Option<Self> {
        class.lasting_name().map(Self)
    }

    pub fn with(self, message: impl Into<String>) -> JavaError {
        JavaError { class: self, message: Some(message.into()) }
    }

    pub fn plain(self) -> JavaError {
        JavaError { class: self, message: None }
    }

    pub fn includes(self, exception: Obj) -> bool {
        Loader::boot().loaded(self.0).is_some_and(|class| exception.is_instance_of(class))
    }
}

/// A throwable's message, read without running Java code.
pub fn message_of(exception: Obj) -> Option<String> {
    exception.get_ref(&known::THROWABLE_MESSAGE).map(strings::to_rust)
}
