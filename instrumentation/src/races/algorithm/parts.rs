//! The clocks of an object, and the notes that reports take from it. Each is a node in one of its shadow's lists.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::arena::{Arena, Holdings, UNIT};
use super::clock::Clock;
use super::shadow::Shadow;
use super::{Actor, Detector, Object, Part, SyncClock};

/// Which of an object's notes is meant. The detector does not look into them.
#[derive(Clone, Copy)]
pub enum Note {
    Allocation,
    Submission,
}

/// The tags below this are those of notes.
const FIRST_CLOCK_TAG: u32 = 2;
/// An object with several pages has a list for each so many bytes.
const BYTES_PER_LIST: usize = 8;

#[repr(C)]
struct Node<T> {
    next: u32,
    tag: u32,
    value: T,
}

/// The clock in a block that [`Holdings::clocks`] lists.
pub(super) fn clock_in(arena: &Arena, block: u32) -> *mut SyncClock {
    arena.at::<u8>(block).wrapping_add(std::mem::offset_of!(Node<SyncClock>, value)).cast()
}

impl<'d> Shadow<'d> {
    /// The lists for offsets, if the object is large and has a clock for one.
    #[inline(always)]
    fn lists(self) -> &'d [AtomicU32] {
        match self.words().first().map_or(0, |word| word.load(Acquire)) {
            0 => &[],
            // SAFETY: the block starts with the number of lists that follow, and lives as long as the shadow.
            block => unsafe {
                let count = self.arena.at::<u32>(block);
                std::slice::from_raw_parts(count.add(1).cast(), *count as usize)
            },
        }
    }

    fn make_lists(self, holdings: &mut Holdings, count: usize) {
        if let Some(word) = self.words().first().filter(|word| word.load(Acquire) == 0) {
            let block = self.arena.allocate_zeroed(holdings, (4 * (1 + count)).div_ceil(UNIT));
            // SAFETY: nobody else knows of the block yet.
            unsafe { self.arena.at::<u32>(block).write(count as u32) };
            _ = word.compare_exchange(0, block, AcqRel, Acquire);
        }
    }

    #[inline(always)]
    fn list_of(self, part: Part) -> &'d AtomicU32 {
        part.offset().and_then(|offset| self.lists().get(offset / BYTES_PER_LIST)).unwrap_or(&self.head().parts)
    }

    /// The block and the tag of each node from `first` on.
    #[inline(always)]
    fn nodes(self, mut next: u32) -> impl Iterator<Item = (u32, u32)> {
        std::iter::from_fn(move || {
            // SAFETY: every node starts like this, and lives as long as the shadow.
            let node = (next != 0).then(|| unsafe { &*self.arena.at::<Node<()>>(next) })?;
            Some((std::mem::replace(&mut next, node.next), node.tag))
        })
    }

    /// # Safety
    /// Nodes with this tag hold a `T`.
    #[inline(always)]
    unsafe fn find<T>(self, first: u32, tag: u32) -> Option<&'d T> {
        // SAFETY: the caller's promise.
        self.nodes(first).find(|node| node.1 == tag).map(|node| unsafe { &(*self.arena.at::<Node<T>>(node.0)).value })
    }

    /// # Safety
    /// As for [`Self::find`].
    #[inline(always)]
    unsafe fn find_or_add<T: Default>(self, holdings: &mut Holdings, list: &AtomicU32, tag: u32) -> &'d T {
        loop {
            let first = list.load(Acquire);
            // SAFETY: the caller's promise.
            if let Some(found) = unsafe { self.find(first, tag) } {
                return found;
            }
            let block = self.arena.allocate(holdings, size_of::<Node<T>>() / UNIT);
            // SAFETY: nobody else knows of the block yet.
            unsafe { self.arena.at::<Node<T>>(block).write(Node { next: first, tag, value: T::default() }) };
            if list.compare_exchange(first, block, AcqRel, Relaxed).is_ok() && tag >= FIRST_CLOCK_TAG {
                holdings.clocks.push(block);
            }
        }
    }

    #[inline(always)]
    pub fn clock(self, part: Part) -> Option<&'d SyncClock> {
        // SAFETY: a part's tag is a clock's.
        unsafe { self.find(self.list_of(part).load(Acquire), part.tag()) }
    }

    pub fn clocks(self) -> impl Iterator<Item = &'d SyncClock> {
        let nodes =
            [&self.head().parts].into_iter().chain(self.lists()).flat_map(move |list| self.nodes(list.load(Acquire)));
        // SAFETY: the tag says that the node holds a clock.
        nodes.filter(|node| node.1 >= FIRST_CLOCK_TAG).map(move |node| unsafe { &*clock_in(self.arena, node.0) })
    }

    /// Whether there may be a clock.
    pub fn has_parts(self) -> bool {
        self.head().parts.load(Relaxed) != 0 || !self.lists().is_empty()
    }

    /// Moves the notes, and the clocks that tell more than `forgotten`, to the shadow that `target` gives.
    #[inline]
    pub fn move_parts(
        self,
        holdings: &mut Holdings,
        forgotten: Option<&Clock>,
        mut target: impl FnMut(&mut Holdings) -> Self,
    ) {
        let lists = self.lists().iter().enumerate().map(|(index, list)| (Some(index), list));
        for (index, list) in [(None, &self.head().parts)].into_iter().chain(lists) {
            for (block, tag) in self.nodes(list.load(Relaxed)) {
                // SAFETY: the tag says what the node holds, and nobody else is looking.
                let clock = (tag >= FIRST_CLOCK_TAG).then(|| unsafe { &mut *clock_in(self.arena, block) });
                if clock.as_ref().zip(forgotten).is_some_and(|(clock, forgotten)| clock.is_known_to(forgotten)) {
                    continue;
                }
                let target = target(holdings);
                index.inspect(|_| target.make_lists(holdings, self.lists().len()));
                let list = index.map_or(&target.head().parts, |index| &target.lists()[index]);
                // SAFETY: as above.
                unsafe {
                    match clock {
                        Some(clock) => target.find_or_add::<SyncClock>(holdings, list, tag).take_over(clock),
                        None => {
                            let note = (*self.arena.at::<Node<u64>>(block)).value;
                            target.find_or_add::<AtomicU64>(holdings, list, tag).store(note, Relaxed);
                        }
                    }
                }
            }
        }
    }
}

impl Detector {
    /// `None` if nothing has been released to it.
    #[inline(always)]
    pub fn clock_of(&self, object: &impl Object, part: Part) -> Option<&SyncClock> {
        self.shadow_of(object)?.clock(part)
    }

    /// Whoever changes it calls [`Actor::mark_clocks`].
    #[inline(always)]
    pub fn clock(&self, actor: &mut Actor, object: &impl Object, part: Part) -> &SyncClock {
        self.clock_of(object, part).unwrap_or_else(|| self.new_clock(actor, object, part))
    }

    #[inline(never)]
    fn new_clock(&self, actor: &mut Actor, object: &impl Object, part: Part) -> &SyncClock {
        let (shadow, holdings) = (self.shadow(actor, object), actor.holdings(object.generation()));
        if part.offset().is_some() && object.array_size() > 0 {
            shadow.make_lists(holdings, object.array_size().div_ceil(BYTES_PER_LIST));
        }
        // SAFETY: a part's tag is a clock's.
        unsafe { shadow.find_or_add(holdings, shadow.list_of(part), part.tag()) }
    }

    pub fn note_of(&self, object: &impl Object, note: Note) -> Option<u64> {
        let shadow = self.shadow_of(object)?;
        // SAFETY: the tag is a note's.
        unsafe { shadow.find::<AtomicU64>(shadow.head().parts.load(Acquire), note as u32) }.map(|it| it.load(Relaxed))
    }

    /// It lasts as long as the object.
    #[inline]
    pub fn set_note(&self, actor: &mut Actor, object: &impl Object, note: Note, value: u64) {
        let (shadow, holdings) = (self.shadow(actor, object), actor.holdings(object.generation()));
        // SAFETY: the tag is a note's.
        unsafe { shadow.find_or_add::<AtomicU64>(holdings, &shadow.head().parts, note as u32) }.store(value, Relaxed);
    }
}
