//! What the detector keeps for one object: a header, pages of variables, and clocks.
//!
//! A page exists only while it holds a record. The object is watched while it has a page or a freeze clock.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::arena::{Spares, UNIT};
use super::variable::Variable;
use super::{Actor, Detector, Object, SyncClock};

pub(super) const PAGE_LENGTH: usize = 16;
/// An array has a list of clocks for each so many bytes.
const BYTES_PER_LIST: usize = 8;

/// Which of an object's clocks is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    number: usize,
    is_twin: bool,
}

impl Part {
    pub const MONITOR: Part = Part::numbered(0);
    /// Of a class's initializer.
    pub const INITIALIZATION: Part = Part::numbered(1);
    pub const FREEZE: Part = Part::numbered(2);
    const FIRST_OFFSET: usize = 3;

    /// That of the field or element at this offset in bytes.
    #[inline]
    pub fn at(offset: usize) -> Part {
        Part::numbered(offset.wrapping_add(Self::FIRST_OFFSET))
    }

    /// A second clock for the same variable or monitor.
    #[inline]
    pub fn twin(self) -> Part {
        Part { is_twin: true, ..self }
    }

    const fn numbered(number: usize) -> Part {
        Part { number, is_twin: false }
    }

    /// It is enough to tell the parts of one list apart.
    #[inline]
    fn tag(self) -> u32 {
        (self.number as u32) << 1 | u32::from(self.is_twin)
    }
}

/// A page's entry in its shadow: its block, a bit for each variable that has a record, and two flags.
#[derive(Clone, Copy)]
pub(super) struct Page(pub u64);

impl Page {
    const LOCKED: u64 = 1 << PAGE_LENGTH;
    /// Some variable may own a block of readers.
    const HAS_MANY_READERS: u64 = 2 << PAGE_LENGTH;

    #[inline]
    pub fn block(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn occupied(self) -> u32 {
        self.0 as u32 & ((1 << PAGE_LENGTH) - 1)
    }

    pub fn has_many_readers(self) -> bool {
        self.0 & Self::HAS_MANY_READERS != 0
    }

    /// The variable at `index` has changed.
    #[inline]
    pub fn note(&mut self, index: usize, variable: &Variable) {
        self.0 = self.0 & !(1 << index) | u64::from(!variable.is_empty()) << index;
        self.0 |= if variable.has_many_readers() { Self::HAS_MANY_READERS } else { 0 };
    }

    #[inline]
    fn lock(entry: &AtomicU64) -> Page {
        let mut rounds = 0;
        while entry.fetch_or(Self::LOCKED, Acquire) & Self::LOCKED != 0 {
            super::pause(&mut rounds);
        }
        Page(entry.load(Relaxed) & !Self::LOCKED)
    }
}

/// The positions of the bits that are set.
#[inline]
pub(super) fn bits(mask: u32) -> impl Iterator<Item = usize> {
    let without_lowest = |&mask: &u32| Some(mask & (mask - 1)).filter(|&rest| rest != 0);
    std::iter::successors(Some(mask).filter(|&mask| mask != 0), without_lowest)
        .map(|mask| mask.trailing_zeros() as usize)
}

/// The entries of the pages follow it. There is at least one, and its lock also guards `watchers`.
#[repr(C)]
pub(super) struct Header {
    pub address: AtomicUsize,
    variables: u32,
    /// The number of pages and freeze clocks.
    watchers: AtomicU32,
    /// The first node of a list.
    clocks: AtomicU32,
    /// A block with a count and so many lists, for the clocks of an array's elements.
    element_clocks: AtomicU32,
}

#[repr(C)]
pub(super) struct ClockNode {
    pub next: AtomicU32,
    /// From [`Part::tag`].
    tag: u32,
    pub clock: SyncClock,
}

const _: () = assert!(size_of::<ClockNode>() == UNIT && size_of::<Variable>() == UNIT);

impl ClockNode {
    pub fn is_freeze(&self) -> bool {
        self.tag == Part::FREEZE.tag()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shadow<'d> {
    pub header: &'d Header,
    entries: *const AtomicU64,
}

fn page_count(variables: usize) -> usize {
    variables.div_ceil(PAGE_LENGTH).max(1)
}

fn shadow_units(variables: usize) -> usize {
    (size_of::<Header>() + 8 * page_count(variables)).div_ceil(UNIT)
}

fn lists_units(count: usize) -> usize {
    (4 * (1 + count)).div_ceil(UNIT)
}

impl<'d> Shadow<'d> {
    #[inline]
    pub fn pages(self) -> &'d [AtomicU64] {
        // SAFETY: the block was allocated with room for them.
        unsafe { std::slice::from_raw_parts(self.entries, page_count(self.header.variables as usize)) }
    }

    #[inline]
    pub fn page(self, number: usize) -> &'d AtomicU64 {
        &self.pages()[number]
    }

    #[inline]
    pub fn page_length(self, number: usize) -> usize {
        (self.header.variables as usize - number * PAGE_LENGTH).min(PAGE_LENGTH)
    }

    /// The caller holds the first page's lock, or the world is stopped.
    #[inline]
    pub fn add_watchers(self, object: &impl Object, change: i32) {
        let old = self.header.watchers.load(Relaxed);
        self.header.watchers.store(old.wrapping_add_signed(change), Relaxed);
        if old == 0 || old.wrapping_add_signed(change) == 0 {
            object.set_watched(old == 0);
        }
    }

    fn lock_and_add_watchers(self, object: &impl Object, change: i32) {
        let first = Page::lock(self.page(0));
        self.add_watchers(object, change);
        self.page(0).store(first.0, Release);
    }

    pub fn is_watched(self) -> bool {
        self.header.watchers.load(Relaxed) != 0
    }
}

impl Detector {
    #[inline]
    pub(super) fn shadow_at(&self, block: u32) -> Shadow<'_> {
        let header = self.shadows.at::<Header>(block);
        // SAFETY: a shadow is freed only with the world stopped, and no word or list names it after that.
        unsafe { Shadow { header: &*header, entries: header.add(1).cast() } }
    }

    #[inline]
    pub(super) fn shadow(&self, actor: &mut Actor, object: &impl Object) -> Shadow<'_> {
        self.shadow_of(object).unwrap_or_else(|| self.create_shadow(actor, object))
    }

    fn create_shadow(&self, actor: &mut Actor, object: &impl Object) -> Shadow<'_> {
        let (variables, spares) = (object.variables(), &mut actor.spare_shadows);
        let units = shadow_units(variables);
        // Most are one unit, and a constant size is zeroed in line.
        let block = match units {
            1 => self.shadows.allocate_zeroed(spares, 1),
            _ => self.shadows.allocate_zeroed(spares, units),
        };
        // SAFETY: the block is zeroed, and nobody else knows of it yet.
        let header = unsafe { &mut *self.shadows.at::<Header>(block) };
        (header.address, header.variables) = (object.address().into(), variables as u32);
        if let Err(winner) = object.word().compare_exchange(0, block, AcqRel, Acquire) {
            self.shadows.free(spares, block, units);
            return self.shadow_at(winner);
        }
        // SAFETY: the actor is the slot's, and the world is not stopped while it is here.
        unsafe { &mut *actor.slot.new_shadows.get() }.push(block);
        self.shadow_at(block)
    }

    /// Frees what is left once its pages and clocks have gone.
    pub(super) fn free_shadow(&self, spares: &mut Spares, block: u32) {
        let shadow = self.shadow_at(block);
        match shadow.header.element_clocks.load(Relaxed) {
            0 => {}
            lists => self.shadows.free(spares, lists, lists_units(self.element_lists(shadow).len())),
        }
        self.shadows.free(spares, block, shadow_units(shadow.header.variables as usize));
    }

    #[inline]
    pub(super) fn variable(&self, page: Page, index: usize) -> &Variable {
        // SAFETY: the page has or had this variable, so it lies in the arena, which holds only atomic words.
        unsafe { &*self.records.at(page.block() + index as u32) }
    }

    /// Runs `body` under the page's lock. The page is made before if need be, and is freed after if it is empty.
    #[inline(always)]
    pub(super) fn update_page(
        &self,
        shadow: Shadow,
        object: &impl Object,
        number: usize,
        spares: &mut Spares,
        body: impl FnOnce(&mut Page, &mut Spares),
    ) {
        let (entry, length) = (shadow.page(number), shadow.page_length(number));
        let mut page = Page::lock(entry);
        let existed = page.block() != 0;
        if !existed {
            page = Page(u64::from(self.records.allocate(spares, length)) << 32);
            (0..length).for_each(|index| self.variable(page, index).reset());
        }
        body(&mut page, spares);
        if page.occupied() == 0 {
            self.records.free(spares, page.block(), length);
            page = Page(0);
        }
        match i32::from(page.block() != 0) - i32::from(existed) {
            0 => {}
            change if number == 0 => shadow.add_watchers(object, change),
            change => shadow.lock_and_add_watchers(object, change),
        }
        entry.store(page.0, Release);
    }

    /// Whether what the object holds could be found to race with a read: it has a write record or is frozen.
    /// Of a large object it assumes so as soon as it has any record.
    pub fn may_be_written(&self, object: &impl Object) -> bool {
        self.shadow_of(object).filter(|shadow| shadow.is_watched()).is_some_and(|shadow| {
            let page = Page(shadow.page(0).load(Acquire));
            shadow.pages().len() > 1
                || bits(page.occupied()).any(|index| self.variable(page, index).is_written())
                || self.clock_of(object, Part::FREEZE).is_some()
        })
    }

    #[inline]
    pub(super) fn node(&self, block: u32) -> Option<&ClockNode> {
        // SAFETY: a node is freed only with the world stopped, once it is in no list.
        (block != 0).then(|| unsafe { &*self.shadows.at(block) })
    }

    #[inline]
    fn element_lists(&self, shadow: Shadow) -> &[AtomicU32] {
        match shadow.header.element_clocks.load(Acquire) {
            0 => &[],
            // SAFETY: the block starts with the number of lists that follow, and lives as long as the shadow.
            block => unsafe {
                let count = self.shadows.at::<u32>(block);
                std::slice::from_raw_parts(count.add(1).cast(), *count as usize)
            },
        }
    }

    pub(super) fn clock_lists<'d>(&'d self, shadow: Shadow<'d>) -> impl Iterator<Item = &'d AtomicU32> {
        [&shadow.header.clocks].into_iter().chain(self.element_lists(shadow))
    }

    #[inline]
    fn list_of<'d>(&'d self, shadow: Shadow<'d>, part: Part) -> &'d AtomicU32 {
        let index = part.number.wrapping_sub(Part::FIRST_OFFSET) / BYTES_PER_LIST;
        self.element_lists(shadow).get(index).unwrap_or(&shadow.header.clocks)
    }

    #[inline]
    fn find(&self, first: u32, part: Part) -> Option<&SyncClock> {
        let mut node = self.node(first)?;
        while node.tag != part.tag() {
            node = self.node(node.next.load(Relaxed))?;
        }
        Some(&node.clock)
    }

    /// `None` if nothing has been released to it.
    #[inline]
    pub fn clock_of(&self, object: &impl Object, part: Part) -> Option<&SyncClock> {
        self.find(self.list_of(self.shadow_of(object)?, part).load(Acquire), part)
    }

    #[inline]
    pub fn clock(&self, actor: &mut Actor, object: &impl Object, part: Part) -> &SyncClock {
        self.clock_of(object, part).unwrap_or_else(|| self.create_clock(actor, object, part))
    }

    #[inline(never)]
    fn create_clock(&self, actor: &mut Actor, object: &impl Object, part: Part) -> &SyncClock {
        let (shadow, spares) = (self.shadow(actor, object), &mut actor.spare_shadows);
        if part.number >= Part::FIRST_OFFSET && object.array_size() > 0 && self.element_lists(shadow).is_empty() {
            let count = object.array_size().div_ceil(BYTES_PER_LIST);
            let block = self.shadows.allocate_zeroed(spares, lists_units(count));
            // SAFETY: nobody else knows of the block yet.
            unsafe { self.shadows.at::<u32>(block).write(count as u32) };
            if shadow.header.element_clocks.compare_exchange(0, block, AcqRel, Acquire).is_err() {
                self.shadows.free(spares, block, lists_units(count));
            }
        }
        let (list, block) = (self.list_of(shadow, part), self.shadows.allocate(spares, 1));
        loop {
            let first = list.load(Acquire);
            if let Some(winner) = self.find(first, part) {
                self.shadows.free(spares, block, 1);
                return winner;
            }
            let node = ClockNode { next: first.into(), tag: part.tag(), clock: SyncClock::default() };
            // SAFETY: nobody else knows of the block yet, and what it holds owns nothing.
            unsafe { self.shadows.at::<ClockNode>(block).write(node) };
            if list.compare_exchange(first, block, AcqRel, Relaxed).is_ok() {
                if part == Part::FREEZE {
                    shadow.lock_and_add_watchers(object, 1);
                }
                return &self.node(block).expect("no block is numbered zero").clock;
            }
        }
    }
}
