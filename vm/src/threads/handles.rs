//! References that survive a collection: slots that the collector knows and updates. This file has each thread's stack
//! of local ones.

use std::ptr::NonNull;

use super::Thread;
use super::handle_area::HandleArea;
use crate::classes::ClassRef;
use crate::object::Obj;

/// Fills a slot that is not in use. It is odd, which no object's address is.
pub(super) const VACANT: usize = 1;
/// Fills the slot at which a frame of local handles starts.
const FRAME_BOUNDARY: usize = 0;

/// A non-null reference in a slot. A local one lasts until the native call, runtime call or [`Thread::scope`] that
/// made it ends. `Option<Handle>` has the layout of JNI's `jobject`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(pub(super) NonNull<usize>);

impl Handle {
    #[inline]
    pub fn get(self, t: &Thread) -> Obj<'_> {
        self.get_weak(t).expect("only weak handles are cleared")
    }

    /// Like [`Self::get`], for a handle from native code, which may be a cleared weak one.
    #[inline]
    pub fn get_weak(self, _running: &Thread) -> Option<Obj<'_>> {
        // SAFETY: the slot is a root, and the thread cannot stop while it is borrowed.
        unsafe { Obj::from_address(self.0.read_volatile() & !VACANT) }
    }

    pub fn class(self, t: &Thread) -> ClassRef {
        self.get(t).class()
    }

    /// The class that this `java.lang.Class` stands for.
    pub fn mirrored_class(self, t: &Thread) -> ClassRef {
        self.get(t).mirrored_class()
    }

    /// Reads a reference field into a new handle.
    pub fn field(self, t: &Thread, offset: usize) -> Option<Handle> {
        self.get(t).get_ref(offset).map(|object| t.handle(object))
    }

    pub fn set_field(self, t: &Thread, offset: usize, value: impl Into<Option<Handle>>) {
        self.get(t).set_ref(offset, value.into().map(|value| value.get(t)));
    }

    pub fn element(self, t: &Thread, index: usize) -> Option<Handle> {
        self.get(t).element(index).map(|object| t.handle(object))
    }

    pub fn set_element(self, t: &Thread, index: usize, value: impl Into<Option<Handle>>) {
        self.get(t).set_element(index, value.into().map(|value| value.get(t)));
    }
}

/// A height of the stack of local handles.
#[derive(Clone, Copy)]
pub struct HandleMark(usize);

impl Thread {
    #[inline]
    pub fn handle(&self, object: Obj) -> Handle {
        self.push_slot(object.address())
    }

    #[inline]
    fn push_slot(&self, content: usize) -> Handle {
        let slot = self.next_slot();
        self.handle_top.set(slot + 8);
        // SAFETY: the slot lies in this thread's area, which starts above zero.
        unsafe {
            (slot as *mut usize).write(content);
            Handle(NonNull::new_unchecked(slot as *mut usize))
        }
    }

    /// Runs `body` and frees the handles that it made.
    #[inline]
    pub fn scope<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        let mark = self.mark_handles();
        let result = body(self);
        self.release_handles(mark);
        result
    }

    pub fn mark_handles(&self) -> HandleMark {
        HandleMark(self.handle_top.get())
    }

    pub fn release_handles(&mut self, mark: HandleMark) {
        self.handle_top.set(mark.0);
    }

    /// Frees the handles made since `mark` but for `kept`, which moves, into a deleted slot if there is one.
    pub fn release_handles_keeping(&mut self, mark: HandleMark, kept: Option<Handle>) -> Option<Handle> {
        let address = kept.and_then(|kept| kept.get_weak(self)).map(Obj::address);
        self.release_handles(mark);
        let address = address?;
        if let Some(slot) = self.take_deleted_slot() {
            // SAFETY: deleted slots lie in this thread's area.
            unsafe { slot.write(address) };
            return Some(Handle(slot));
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

    /// Runs Java code. The native methods that it calls find room for their arguments, and no deleted slot.
    #[inline]
    pub(crate) fn with_fresh_handles(&mut self, call: impl FnOnce(&mut Thread)) {
        let mark = HandleMark(self.handle_top.replace(self.next_slot()));
        let deleted = (!self.deleted_handles.is_empty()).then(|| std::mem::take(&mut self.deleted_handles));
        call(self);
        self.release_handles(mark);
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

    /// The local handles that are in use.
    pub(crate) fn handles(&self) -> impl Iterator<Item = Obj<'_>> {
        self.slots().filter_map(|slot| Handle(NonNull::new(slot as *mut usize)?).get_weak(self))
    }

    pub(super) fn visit_handles(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for slot in self.slots() {
            // SAFETY: the slots below the top are in use, and their thread is stopped or is the caller.
            let slot = unsafe { &mut *(slot as *mut usize) };
            if *slot > VACANT {
                visit(slot);
            }
        }
    }
}
