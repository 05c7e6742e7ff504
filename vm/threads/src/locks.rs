//! The lock stack: one entry for each monitor that a thread has entered and not yet left.
//!
//! An object's header says only that it is locked. Its owner is the thread with an entry for it, so frames hold no
//! monitors: a frame owns the entries above the height at which it found the stack.

use derny_model::object::Obj;

use crate::thread::Thread;

/// Set in an entry that re-entered a monitor. Removing it leaves the object locked.
pub const RECURSIVE: usize = 1;

#[repr(C)]
pub struct LockStack {
    /// The first entry. A zero lies below it, so generated code can always read the entry below the top.
    pub(crate) base: usize,
    pub(crate) top: usize,
    pub(crate) end: usize,
    storage: Vec<usize>,
    /// Monitors entered through JNI, which outlive frames.
    pub(crate) native: Vec<usize>,
    /// The indices of the entries that the runtime has made for itself, which belong to no frame.
    pub of_runtime: Vec<usize>,
}

impl Default for LockStack {
    fn default() -> Self {
        let mut stack =
            Self { base: 0, top: 0, end: 0, storage: Vec::new(), native: Vec::new(), of_runtime: Vec::new() };
        stack.resize(32);
        stack
    }
}

impl LockStack {
    fn resize(&mut self, slots: usize) {
        let height = self.height();
        self.storage.resize(slots, 0);
        let storage = self.storage.as_mut_ptr_range();
        self.base = storage.start as usize + 8;
        self.top = self.base + 8 * height;
        self.end = storage.end as usize;
    }

    pub fn height(&self) -> usize {
        (self.top - self.base) / 8
    }

    pub fn entries(&self) -> &[usize] {
        &self.storage[1..=self.height()]
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [usize] {
        let height = self.height();
        &mut self.storage[1..=height]
    }

    pub(crate) fn insert(&mut self, index: usize, entry: usize) {
        if self.top == self.end {
            self.resize(2 * self.storage.len());
        }
        self.top += 8;
        let moved = &mut self.entries_mut()[index..];
        moved.rotate_right(1);
        moved[0] = entry;
    }

    /// Drops the entries from `height` on, whose monitors stay locked: they go with an unmounted thread.
    pub fn truncate(&mut self, height: usize) {
        self.top = self.top.min(self.base + 8 * height);
    }

    /// Undoes [`Self::truncate`] for one entry.
    ///
    /// # Safety
    /// `entry` is one that was dropped, with the address that its object has now.
    pub unsafe fn push(&mut self, entry: usize) {
        self.insert(self.height(), entry);
    }

    pub fn has_native_entries(&self) -> bool {
        !self.native.is_empty()
    }

    pub(crate) fn remove(&mut self, index: usize) -> usize {
        let entry = self.entries()[index];
        self.entries_mut()[index..].rotate_left(1);
        self.top -= 8;
        entry
    }

    /// The index of the newest entry for `object`.
    pub(crate) fn position(&self, object: usize) -> Option<usize> {
        self.entries().iter().rposition(|entry| entry & !RECURSIVE == object)
    }

    pub fn holds(&self, object: Obj) -> bool {
        self.position(object.address()).is_some() || self.native.contains(&object.address())
    }

    pub(crate) fn visit_roots(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for entry in self.entries_mut() {
            let mut object = *entry & !RECURSIVE;
            visit(&mut object);
            *entry = object | *entry & RECURSIVE;
        }
        self.native.iter_mut().for_each(visit);
    }
}

impl<'s> Thread<'s> {
    pub fn holds_lock(&self, object: Obj) -> bool {
        self.context.locks.holds(object)
    }

    /// The object whose monitor Java code has entered last.
    pub fn last_locked(&self) -> Option<Obj<'_>> {
        // SAFETY: the entries are roots.
        unsafe { Obj::from_address(self.context.locks.entries().last()? & !RECURSIVE) }
    }

    /// How many [`Self::locked_objects`] there are.
    #[inline]
    pub fn monitor_depth(&self) -> usize {
        self.context.locks.height() + self.context.locks.native.len()
    }

    /// The objects whose monitors this thread has entered, oldest first, once for each entry.
    pub fn locked_objects(&self) -> impl Iterator<Item = Obj<'_>> {
        let entries = self.context.locks.entries().iter().chain(&self.context.locks.native);
        // SAFETY: the entries are roots.
        entries.filter_map(|entry| unsafe { Obj::from_address(entry & !RECURSIVE) })
    }
}
