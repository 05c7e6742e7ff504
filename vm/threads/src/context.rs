//! The part of a thread that belongs to the Java code on it, and not to the system's thread beneath.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;

use derny_model::classes::LoaderRef;
use derny_model::errors::ErrorClass;
use derny_model::handles::Handle;
use derny_model::object::Obj;

use crate::locks::LockStack;
use crate::probe_state::ThreadProbes;
use crate::thread::Thread;

/// Proof that the thread has a pending exception.
#[derive(Debug)]
pub struct Thrown(());

pub type Result<T, E = Thrown> = std::result::Result<T, E>;

#[repr(C)]
#[derive(Default)]
pub struct Context {
    pub locks: LockStack,
    pub(crate) pending_exception: Cell<usize>,
    pub probes: ThreadProbes,
    /// The optimized frames that will be deoptimized when their callee returns.
    pub redirected: RedirectedFrames,
    /// The classes whose supertypes this thread is loading, to detect cycles.
    pub defining: Vec<(LoaderRef, String)>,
    /// How many exceptions the VM is constructing, one inside the other.
    pub throw_depth: u32,
}

impl<'s> Thread<'s> {
    pub fn pending_exception(&self) -> Option<Obj<'_>> {
        // SAFETY: the field is a root.
        unsafe { Obj::from_address(self.context.pending_exception.get()) }
    }

    /// Fails if an exception is pending, as one may be after native code has run.
    pub fn check_exception(&self) -> Result<()> {
        if self.context.pending_exception.get() == 0 { Ok(()) } else { Err(Thrown(())) }
    }

    /// Clears the pending exception and gives it.
    pub fn catch(&self, _thrown: Thrown) -> Handle<'s> {
        let exception = self.handle(self.pending_exception().expect("`Thrown` proves that one is pending"));
        self.context.pending_exception.set(0);
        exception
    }

    /// Catches the pending exception if it is of `class`.
    pub fn catch_only(&self, thrown: Thrown, class: ErrorClass) -> Result<Handle<'s>> {
        if self.pending_exception().is_some_and(|pending| class.includes(pending)) {
            Ok(self.catch(thrown))
        } else {
            Err(thrown)
        }
    }

    pub fn throw(&self, exception: Handle) -> Thrown {
        self.context.pending_exception.set(exception.get(self).address());
        Thrown(())
    }

    /// Forgets the pending exception, if there is one.
    pub fn clear_exception(&self) {
        self.context.pending_exception.set(0);
    }
}

/// The optimized frames whose return addresses have been replaced, oldest first: each one's frame pointer, and the
/// address. A deep recursion may have hundreds of thousands, so none is sought by looking at all.
#[derive(Default)]
pub struct RedirectedFrames(RefCell<Vec<(usize, usize)>>);

impl RedirectedFrames {
    pub fn extend(&self, frames: impl Iterator<Item = (usize, usize)>) {
        let all = &mut *self.0.borrow_mut();
        all.extend(frames);
        all.sort_by_key(|&(fp, _)| Reverse(fp));
    }

    /// The return address that the frame at `fp` had.
    pub fn original_pc(&self, fp: usize) -> Option<usize> {
        let all = self.0.borrow();
        let up_to_it = &all[..all.partition_point(|frame| frame.0 >= fp)];
        up_to_it.last().filter(|frame| frame.0 == fp).map(|frame| frame.1)
    }

    /// The frame at `fp` and all newer ones are gone, or replaced.
    pub fn forget_up_to(&self, fp: usize) {
        let all = &mut *self.0.borrow_mut();
        all.truncate(all.partition_point(|frame| frame.0 > fp));
    }
}
