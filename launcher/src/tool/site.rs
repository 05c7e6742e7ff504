//! Sites: the places at which something can be watched.

use std::fmt;

use derny_vm::probes as vm;

use super::Frame;

/// What happens at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Event {
    FieldRead,
    FieldWrite,
    ArrayRead,
    ArrayWrite,
    Allocation,
    Acquire,
    Release,
    Enter,
    /// By a return or by an exception.
    Exit,
    Block,
    /// Only Derny's own tools use the site.
    Other,
    /// By `athrow`, by an instruction that fails, or by the native method that it has called.
    Throw,
}

/// The access modes of `VarHandle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    Plain,
    Opaque,
    Acquire,
    Release,
    Volatile,
}

/// An event at one bytecode. It displays as in a stack trace: `com.acme.Main.run(Main.java:12)`.
#[repr(transparent)]
pub struct Site(vm::Site);

impl Site {
    #[inline]
    pub(super) fn wrap(site: &vm::Site) -> &Site {
        // SAFETY: the wrapper is transparent.
        unsafe { &*std::ptr::from_ref(site).cast() }
    }

    pub fn with_id(id: u32) -> Option<&'static Site> {
        vm::Site::with_id(id).map(Self::wrap)
    }

    /// Sites are numbered from zero as the program reaches them, anew in each run.
    #[inline]
    pub fn id(&self) -> u32 {
        self.0.id
    }

    #[inline]
    pub fn event(&self) -> Event {
        match self.0.event {
            vm::Event::FieldRead => Event::FieldRead,
            vm::Event::FieldWrite => Event::FieldWrite,
            vm::Event::ArrayRead => Event::ArrayRead,
            vm::Event::ArrayWrite => Event::ArrayWrite,
            vm::Event::Allocation => Event::Allocation,
            vm::Event::Acquire(_) => Event::Acquire,
            vm::Event::Release(_) => Event::Release,
            vm::Event::Enter => Event::Enter,
            vm::Event::Exit => Event::Exit,
            vm::Event::Block => Event::Block,
            vm::Event::Throw => Event::Throw,
            vm::Event::Edge(_) | vm::Event::Freeze => Event::Other,
        }
    }

    pub fn mode(&self) -> Mode {
        match self.0.mode {
            vm::Mode::Plain => Mode::Plain,
            vm::Mode::Opaque => Mode::Opaque,
            vm::Mode::Acquire => Mode::Acquire,
            vm::Mode::Release => Mode::Release,
            vm::Mode::Volatile => Mode::Volatile,
        }
    }

    /// The method and the place in it. Where the VM does the work, as in `arraycopy`, this is the caller.
    pub fn frame(&self) -> Frame {
        Frame { method: self.0.method, bci: Some(self.0.bci.into()) }
    }

    pub fn field_name(&self) -> Option<&str> {
        self.0.field.as_ref().map(|field| field.name())
    }

    /// The class that declares the accessed field.
    pub fn field_class_name(&self) -> Option<String> {
        self.0.field.map(|field| field.class().to_string())
    }

    /// How many bytes are read or written, or 0. A reference takes 4.
    #[inline]
    pub fn size(&self) -> u64 {
        self.0.kind.size() as u64
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.frame().fmt(f)
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} at {self}", self.event())
    }
}
