//! Tools in Rust. A tool implements [`Tool`], and is a binary of its own that takes Derny's command line.
//!
//! ```no_run
//! use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
//!
//! use derny::tool::{Event, Here, Object, Site, Tool, Wish};
//!
//! #[derive(Default)]
//! struct Bytes(AtomicU64);
//!
//! impl Tool for Bytes {
//!     fn plan(&self, site: &Site) -> Wish {
//!         if site.event() == Event::Allocation { Wish::Call } else { Wish::Nothing }
//!     }
//!
//!     fn allocated(&self, _: &Here, _: &Site, object: Object) {
//!         self.0.fetch_add(object.size(), Relaxed);
//!     }
//!
//!     fn finish(&self) -> Result<(), String> {
//!         eprintln!("{} bytes", self.0.load(Relaxed));
//!         Ok(())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     derny::main_with_tool(Bytes::default())
//! }
//! ```
//!
//! The binary stands in for `libjvm.so`, so its package needs this `build.rs`:
//!
//! ```no_run
//! for argument in std::env::var("DEP_DERNY_LINK_ARGS").expect("derny is a dependency").split(' ') {
//!     println!("cargo::rustc-link-arg={argument}");
//! }
//! ```

// Everything public here is kept from release to release, so it shows no type of the internal crates.
// `adapter` turns a tool into one of the VM's.
pub(crate) mod adapter;
mod counters;
mod events;
mod site;

pub use counters::{Counter, CounterError, Counters};
pub use events::{Access, Frame, Here, Object, Stack, SyncKind, Synchronization, Value};
pub use site::{Event, Mode, Site};

/// Something that watches a Java program.
///
/// Events arrive on the program's threads, concurrently. Each platform thread is an OS thread, so `thread_local!`
/// gives a tool its state for each. Virtual threads share OS threads, and [`Here::thread_id`] tells them apart. No
/// collection can start while an event is handled: a handler may wait for a lock of the tool's, but not for the
/// program. A panic ends the process.
#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Tool: Send + Sync + 'static {
    /// For messages and listings.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// The form and the help text of each of the tool's own flags, for `--help-extra`.
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Is offered the options that start with `--`, and says whether it takes this one. An error ends the run.
    fn option(&mut self, word: &str) -> Result<bool, String> {
        Ok(false)
    }

    /// Is asked once, after the options.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// The VM has booted, so [`Counters`] work, and the program has not started. An error ends the run.
    fn start(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// Says what to do at a site in the code that `--probes-in` selects, before it first runs. Compilers' threads ask
    /// too. If no tool wants the site, the next one gets its number. Synchronization is not planned.
    fn plan(&self, site: &Site) -> Wish {
        Wish::Call
    }

    /// A field or an element is about to be read or written.
    fn access(&self, here: &Here, site: &Site, access: &Access) {}

    /// It has been read, at a site where the tool has wished for a call. It takes [`Needs::reads`].
    fn was_read(&self, here: &Here, site: &Site, access: &Access, value: Value) {}

    /// An exception is thrown. It takes [`Needs::throws`].
    fn thrown(&self, here: &Here, site: &Site, exception: Object) {}

    /// The object is all zeroes, and its constructor has not run.
    fn allocated(&self, here: &Here, site: &Site, object: Object) {}

    /// A method is entered or left, or a basic block starts.
    fn reached(&self, here: &Here, site: &Site) {}

    /// An acquire has happened or a release is about to, in any class. It takes [`Needs::synchronization`].
    fn synchronized(&self, here: &Here, edge: &Synchronization) {}

    /// A collection has ended, and objects may have moved. The program's threads are still stopped.
    fn collected(&self) {}

    /// Takes the place of [`Self::collected`], for a tool that tells the two kinds apart.
    fn after_collection(&self, is_full: bool) {
        self.collected();
    }

    /// The collection that is about to end has found the object with this [`Object::id`] dead. The program's threads
    /// are stopped. It takes [`Needs::deaths`].
    fn died(&self, id: u64) {}

    /// No event arrives any more, and the process is about to end. An error is printed, and turns a status of 0 into 1.
    fn finish(&self) -> Result<(), String> {
        Ok(())
    }
}

/// What a tool asks for at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wish {
    Nothing,
    /// A call of the tool's function for the event.
    Call,
    /// The same, but only during a sampling period or on a watched object. It takes [`Needs::sampling`].
    SampledCall,
    /// Add one, without a call.
    Count(Counter),
}

/// What costs time or memory, and is off unless a tool asks: `Needs::default().ids().values()`.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Needs {
    synchronization: bool,
    sampling: bool,
    values: bool,
    ids: bool,
    stacks: bool,
    reads: bool,
    throws: bool,
    deaths: bool,
}

impl Needs {
    /// Calls of [`Tool::synchronized`].
    pub fn synchronization(self) -> Self {
        Self { synchronization: true, ..self }
    }

    /// [`Wish::SampledCall`] and [`Object::watch`]. The user has to give `--sample`, and no other tool may sample.
    pub fn sampling(self) -> Self {
        Self { sampling: true, ..self }
    }

    /// [`Access::new_value`].
    pub fn values(self) -> Self {
        Self { values: true, ..self }
    }

    /// [`Object::id`], which adds a word to every object.
    pub fn ids(self) -> Self {
        Self { ids: true, ..self }
    }

    /// Calls of [`Tool::was_read`].
    pub fn reads(self) -> Self {
        Self { reads: true, ..self }
    }

    /// Sites of [`Event::Throw`].
    pub fn throws(self) -> Self {
        Self { throws: true, ..self }
    }

    /// Calls of [`Tool::died`], and the ids for them.
    pub fn deaths(self) -> Self {
        Self { deaths: true, ..self.ids() }
    }

    /// [`Here::stack`].
    pub fn stacks(self) -> Self {
        Self { stacks: true, ..self }
    }
}

/// Prints a named result on standard error, or writes it to the file of `--figures`, from which `derny-lab sweep`
/// tabulates and plots it. It fails if the value is not finite.
pub fn report_figure(name: &str, value: f64) -> Result<(), String> {
    derny_instrumentation::figures::report(name, value)
}
