//! A thread's right to touch the heap, with its stack of local handles.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::area::HandleArea;
use super::{Handle, VACANT};
use crate::object::{Obj, layout};

/// Whoever holds a reference to it may look at objects: no collection can start before that reference is given up.
/// Only its own thread uses it, but for the collector while that thread is stopped.
///
/// `'s` is the innermost scope of handles: those that are made now are freed when it ends.
#[repr(C)]
pub struct Mutator<'s> {
    handle_top: Cell<usize>,
    handle_area: HandleArea,
    /// The slots that native code has deleted, and those at which it has opened frames. Some may have been freed since.
    deleted_handles: Vec<usize>,
    handle_frames: Vec<usize>,
    hash_state: Cell<u32>,
    _scope: PhantomData<&'s ()>,
}

/// The handles of Rust code that is waiting for Java code.
pub struct SuspendedHandles(HandleMark, Option<Vec<usize>>);

/// Fills the slot at which a frame of local handles starts.
const FRAME_BOUNDARY: usize = 0;

/// A height of the stack of local handles.
#[derive(Clone, Copy)]
pub struct HandleMark(usize);

impl<'s> Mutator<'s> {
    /// Where generated code finds the address of the next slot.
    pub const HANDLE_TOP: usize = offset_of!(Mutator, handle_top);

    /// # Safety
    /// No collection happens while it is borrowed, and each collection calls [`Self::visit_handles`].
    pub unsafe fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(1);
        let handle_area = HandleArea::new();
        Self {
            handle_top: Cell::new(handle_area.first_slot()),
            handle_area,
            deleted_handles: Vec::new(),
            handle_frames: Vec::new(),
            hash_state: Cell::new(MADE.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) | 1),
            _scope: PhantomData,
        }
    }

    pub fn seed_hashes(&self, seed: u32) {
        self.hash_state.set(seed | 1);
    }

    /// A non-zero identity hash, from a generator that is seeded by the order in which threads start.
    pub(crate) fn draw_hash(&self) -> u32 {
        loop {
            let mut state = self.hash_state.get();
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            self.hash_state.set(state);
            if state >> layout::HASH_SHIFT != 0 {
                return state >> layout::HASH_SHIFT;
            }
        }
    }

    #[inline]
    pub fn handle(&self, object: Obj) -> Handle<'s> {
        self.push_slot(object.address())
    }

    #[inline]
    fn push_slot(&self, content: usize) -> Handle<'s> {
        let slot = self.next_slot();
        self.handle_top.set(slot + 8);
        // SAFETY: the slot lies in this thread's area, which starts above zero.
        unsafe {
            (slot as *mut usize).write(content);
            Handle::in_slot(NonNull::new_unchecked(slot as *mut usize))
        }
    }

    pub fn mark_handles(&self) -> HandleMark {
        HandleMark(self.handle_top.get())
    }

    /// # Safety
    /// `mark` is this thread's, and no handle that was made since is used again.
    #[inline]
    pub unsafe fn release_handles(&mut self, mark: HandleMark) {
        self.handle_top.set(mark.0);
    }

    /// Frees the handles made since `mark` but for `kept`, which moves, into a deleted slot if there is one.
    ///
    /// # Safety
    /// As for [`Self::release_handles`].
    pub unsafe fn release_handles_keeping(&mut self, mark: HandleMark, kept: Option<Handle>) -> Option<Handle<'s>> {
        let address = kept.and_then(|kept| kept.get_weak(self)).map(Obj::address);
        // SAFETY: the caller's promise.
        unsafe { self.release_handles(mark) };
        let address = address?;
        if let Some(slot) = self.take_deleted_slot() {
            // SAFETY: deleted slots lie in this thread's area.
            unsafe {
                slot.write(address);
                return Some(Handle::in_slot(slot));
            }
        }
        // SAFETY: the address was read above, and the thread has not stopped since.
        unsafe { Obj::from_address(address) }.map(|object| self.handle(object))
    }

    /// One of the innermost frame. An outer frame's would keep its new content for as long as that frame lasts.
    fn take_deleted_slot(&mut self) -> Option<NonNull<usize>> {
        while let Some(&slot) = self.deleted_handles.last() {
            if self.slot_holds(slot, VACANT) {
                // SAFETY: both lie in this thread's area.
                let is_after = |start: HandleMark| unsafe { HandleArea::height(slot) > HandleArea::height(start.0) };
                self.handle_frame_start().is_none_or(is_after).then_some(())?;
                return NonNull::new(self.deleted_handles.pop()? as *mut usize);
            }
            self.deleted_handles.pop();
        }
        None
    }

    /// Whether a slot that was once this thread's is in use, with this content.
    fn slot_holds(&self, slot: usize, content: usize) -> bool {
        // SAFETY: no block is freed before its thread.
        unsafe { HandleArea::is_below(slot, self.handle_top.get()) && *(slot as *const usize) == content }
    }

    #[inline]
    fn next_slot(&self) -> usize {
        // SAFETY: the top lies in the area.
        unsafe { self.handle_area.with_room(self.handle_top.get()) }
    }

    /// Java code is about to run. The native methods that it calls find room for their arguments, and no deleted slot.
    #[inline]
    pub fn suspend_handles(&mut self) -> SuspendedHandles {
        let mark = HandleMark(self.handle_top.replace(self.next_slot()));
        SuspendedHandles(mark, (!self.deleted_handles.is_empty()).then(|| std::mem::take(&mut self.deleted_handles)))
    }

    /// # Safety
    /// No handle that was made since they were suspended is used again.
    #[inline]
    pub unsafe fn resume_handles(&mut self, SuspendedHandles(mark, deleted): SuspendedHandles) {
        self.handle_top.set(mark.0);
        if let Some(deleted) = deleted {
            self.deleted_handles = deleted;
        }
    }

    #[inline]
    pub fn is_local(&self, handle: Handle) -> bool {
        self.handle_area.contains(handle.0.addr().get(), self.handle_top.get())
    }

    /// Whether it is a local handle that has been neither deleted nor freed.
    pub fn is_live_local(&self, handle: Handle) -> bool {
        // SAFETY: the slot lies in this thread's area.
        self.is_local(handle)
            && unsafe { HandleArea::is_below(handle.0.addr().get(), self.handle_top.get()) && handle.0.read() > VACANT }
    }

    /// JNI's `DeleteLocalRef`.
    pub fn delete_handle(&mut self, handle: Handle) {
        if self.is_local(handle) {
            // SAFETY: the slot lies in this thread's area.
            unsafe { handle.0.write(VACANT) };
            self.deleted_handles.push(handle.0.addr().get());
        }
    }

    /// JNI's `PushLocalFrame`. The boundary is a slot of its own, so a frame that native code leaves open goes away
    /// with the call's other handles.
    pub fn open_handle_frame(&mut self) {
        // That forgets the frames that have ended.
        self.handle_frame_start();
        let boundary = self.push_slot(FRAME_BOUNDARY);
        self.handle_frames.push(boundary.0.addr().get());
    }

    /// Where the innermost open frame starts.
    pub fn handle_frame_start(&mut self) -> Option<HandleMark> {
        while !self.slot_holds(*self.handle_frames.last()?, FRAME_BOUNDARY) {
            self.handle_frames.pop();
        }
        self.handle_frames.last().copied().map(HandleMark)
    }

    fn slots(&self) -> impl Iterator<Item = usize> {
        // SAFETY: the top lies in the area.
        unsafe { self.handle_area.slots(self.handle_top.get()) }
    }

    /// # Safety
    /// `visit` leaves an object in each slot.
    pub unsafe fn visit_handles(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for slot in self.slots() {
            // SAFETY: the slots below the top are in use, and their thread is stopped or is the caller.
            let slot = unsafe { &mut *(slot as *mut usize) };
            if *slot > VACANT {
                visit(slot);
            }
        }
    }
}
