//! A thread, in parts that differ in who may touch them.

use std::ffi::c_void;
use std::io;
use std::marker::PhantomPinned;
use std::ops::{Deref, DerefMut};

use derny_heap::{Blueprint, Room, Tlab};
use derny_model::handles::{Handle, Mutator};

use crate::carrier::Carrier;
use crate::{Context, Shared};

/// The VM's side of a thread. Generated code keeps its address in `r15`, and JNI sees it as the `JNIEnv`.
///
/// It stands for its [`Mutator`] too. Whatever may collect takes the thread mutably, and so ends every borrow of that.
/// `'s` is the innermost [scope](Self::scope) of handles.
///
/// What generated code uses most comes first, where an offset fits into a byte.
#[repr(C)]
pub struct Thread<'s> {
    jni_functions: *const c_void,
    /// Any thread may use this part at any time.
    pub shared: Shared,
    /// This and all that follows are the thread's own, and a safepoint's or handshake's while it is stopped.
    pub(crate) tlab: Tlab,
    pub context: Context,
    pub carrier: Carrier,
    pub(crate) mutator: Mutator<'s>,
    /// Keeps Rust from assuming that `&mut Thread` excludes other threads from the shared part.
    _aliased: PhantomPinned,
}

impl<'s> Thread<'s> {
    /// For the calling thread.
    ///
    /// # Safety
    /// It touches no object before it has been [registered](crate::os_threads::register).
    pub unsafe fn new(jni_functions: *const c_void) -> io::Result<Self> {
        let carrier = Carrier::of_calling_thread()?;
        Ok(Self {
            jni_functions,
            shared: Shared::new(carrier.stack_limit),
            tlab: Tlab::default(),
            context: Context::default(),
            carrier,
            // SAFETY: safepoints wait for a registered thread, and visit its handles.
            mutator: unsafe { Mutator::new() },
            _aliased: PhantomPinned,
        })
    }

    /// What tells it from every other thread that exists.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    /// Runs `body` and frees the handles that it made. The compiler lets none of them be used afterwards:
    ///
    /// ```compile_fail,E0502
    /// fn escape(t: &mut derny_threads::Thread) {
    ///     let handle = t.scope(|t| t.handle(t.object().unwrap()));
    ///     handle.get(t);
    /// }
    /// ```
    #[inline]
    pub fn scope<'inner, R>(&'inner mut self, body: impl FnOnce(&mut Thread<'inner>) -> R) -> R {
        let mark = self.mark_handles();
        // SAFETY: only the lifetime changes. Reading a handle takes the thread, and that is borrowed while one of
        // `body`'s exists.
        unsafe {
            let result = body(&mut *std::ptr::from_mut(self).cast());
            self.release_handles(mark);
            result
        }
    }

    /// Room for an object, in whichever place needs no collection.
    #[inline(always)]
    pub fn find_room(&mut self, blueprint: Blueprint) -> Option<Room> {
        self.tlab.find_room(blueprint, &self.mutator)
    }

    /// # Safety
    /// There has been no collection since the room was taken.
    #[inline(always)]
    pub unsafe fn make_object(&mut self, room: Room) -> Handle<'s> {
        // SAFETY: the caller's promise.
        self.mutator.handle(unsafe { room.into_object(&mut self.tlab, &self.mutator) })
    }

    pub fn allocated_bytes(&self) -> usize {
        self.tlab.allocated_bytes()
    }

    pub fn give_up_buffer(&mut self) {
        self.tlab.give_up();
    }

    /// Visits the references that the thread holds outside its frames.
    ///
    /// # Safety
    /// `visit` leaves an object in each place.
    pub unsafe fn visit_roots(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        let (shared, context) = (&mut self.shared, &mut self.context);
        let (pending, remembered) = (context.pending_exception.get_mut(), &mut context.probes.remembered.get_mut()[0]);
        let roots = [
            shared.object.get_mut(),
            shared.platform_object.get_mut(),
            pending,
            shared.queued_on.get_mut(),
            remembered,
        ];
        let states = context.probes.java_states.iter_mut().map(|state| state.get_mut());
        roots.into_iter().chain(states).filter(|root| **root != 0).for_each(&mut *visit);
        // SAFETY: the caller's promise.
        unsafe { self.mutator.visit_handles(visit) };
        self.context.locks.visit_roots(visit);
    }
}

impl<'s> Deref for Thread<'s> {
    type Target = Mutator<'s>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.mutator
    }
}

impl DerefMut for Thread<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.mutator
    }
}
