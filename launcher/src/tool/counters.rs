//! The counter manager, which tools in Rust share with tools in Java.

use derny_vm::probes::counters as vm;

use super::adapter;

/// A space of counters, which are doubles. No add is lost, however many threads make them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counters {
    handle: i32,
}

/// One counter of a space, for [`Wish::Count`](super::Wish::Count). It is part of the space until that shrinks past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter(pub(super) vm::Counter);

/// A bad index, length or rate, which the message names.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CounterError(String);

impl From<CounterError> for String {
    fn from(error: CounterError) -> Self {
        error.0
    }
}

fn wrap(error: vm::CounterError) -> CounterError {
    CounterError(error.to_string())
}

fn narrow(number: usize) -> Result<i32, CounterError> {
    number.try_into().map_err(|_| CounterError(format!("no space has {number} counters")))
}

impl Counters {
    /// Reserves `length` counters that start as zero. It fails before [`Tool::start`](super::Tool::start).
    pub fn register(length: usize) -> Result<Self, CounterError> {
        if !adapter::has_vm() {
            return Err(CounterError("counters need the VM: register them in Tool::start or later".into()));
        }
        vm::register(narrow(length)?).map(|handle| Self { handle }).map_err(wrap)
    }

    /// Keeps the values that still have a place. Code that is already compiled goes on counting into the space.
    pub fn resize(self, length: usize) -> Result<(), CounterError> {
        vm::resize_own(self.handle, narrow(length)?).map_err(wrap)
    }

    pub fn get(self, index: usize) -> Result<f64, CounterError> {
        vm::get(self.handle, narrow(index)?).map_err(wrap)
    }

    pub fn set(self, index: usize, value: f64) -> Result<(), CounterError> {
        vm::set(self.handle, narrow(index)?, value).map_err(wrap)
    }

    pub fn add(self, index: usize, increment: f64) -> Result<(), CounterError> {
        vm::add(self.handle, narrow(index)?, increment).map_err(wrap)
    }

    /// Divides every counter by `rate`, which is above zero: 2 halves them.
    pub fn decay(self, rate: f64) -> Result<(), CounterError> {
        vm::decay(self.handle, rate).map_err(wrap)
    }

    pub fn counter(self, index: usize) -> Result<Counter, CounterError> {
        let counter = vm::whole_part(self.handle, narrow(index)?).map(Counter);
        counter.ok_or_else(|| CounterError(format!("index {index} is outside the space of counters")))
    }
}
