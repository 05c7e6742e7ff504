//! Throwing Java exceptions from Rust.

use std::sync::OnceLock;

use derny_base::emergencies;
use derny_base::emergencies::obey_lack_of_memory;
use derny_model::classes::{Loader, known};
pub use derny_model::errors::*;
use derny_model::handles::{Global, Handle};
use derny_threads::Thread;
pub use derny_threads::{Result, Thrown};
use easy_ext::ext;

use crate::objects::{new_instance, strings};
use crate::prelude::*;

#[ext(Throw)]
impl ErrorClass {
    pub fn throw<T>(self, t: &mut Thread, message: impl Into<String>) -> Result<T> {
        Err(self.with(message).raise(t))
    }

    pub fn throw_plain<T>(self, t: &mut Thread) -> Result<T> {
        Err(self.plain().raise(t))
    }
}

#[ext(Raise)]
impl JavaError {
    /// Makes the exception. If that fails, the failure is pending instead.
    pub fn create<'s>(&self, t: &mut Thread<'s>) -> Result<Handle<'s>> {
        // Each level may lend the next some of the stack's reserve, so the depth has a limit.
        if t.context.throw_depth > 8 {
            let message = self.message.as_deref().unwrap_or_default();
            emergencies::fatal(&format!("exceptions keep failing to be made: {} {message}", self.class.0));
        }
        t.context.throw_depth += 1;
        t.clear_exception();
        let created = Loader::boot().load(t, self.class.0).and_then(|class| match &self.message {
            Some(message) => {
                let message = strings::new(t, message)?;
                new_instance(t, class, "(Ljava/lang/String;)V", &[message.into()])
            }
            None => new_instance(t, class, "()V", &[]),
        });
        t.context.throw_depth -= 1;
        created
    }

    pub fn raise(&self, t: &mut Thread) -> Thrown {
        self.raise_caused_by(t, None)
    }

    pub fn raise_caused_by(&self, t: &mut Thread, cause: Option<Handle>) -> Thrown {
        t.scope(|t| match self.create(t) {
            Ok(exception) => {
                if cause.is_some() {
                    exception.set_field(t, &known::THROWABLE_CAUSE, cause);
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
impl<'h> OrThrow<Handle<'h>> for Option<Handle<'h>> {
    fn or_throw(self, t: &mut Thread) -> Result<Handle<'h>> {
        self.ok_or_else(|| NULL_POINTER.plain().raise(t))
    }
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
    let Some(last_resort) = LAST_RESORT.get() else { emergencies::fatal("the heap is too small to start the VM") };
    obey_lack_of_memory(HEAP_SPACE, |run| t.while_stopped(run));
    crate::overflow::forget_scoped_values(t);
    if t.context.throw_depth > 0 { t.throw(last_resort.handle()) } else { OUT_OF_MEMORY.with(HEAP_SPACE).raise(t) }
}

/// Throws an `OutOfMemoryError` while the heap has room for one.
pub(crate) fn throw_lack_of_memory<T>(t: &mut Thread, message: &str) -> Result<T> {
    obey_lack_of_memory(message, |run| t.while_stopped(run));
    OUT_OF_MEMORY.throw(t, message)
}
