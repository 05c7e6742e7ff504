//! What the detector keeps for one object: pages of variables, and [parts](super::parts).

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::arena::{Arena, Generation, Holdings, UNIT};
use super::clock::Clock;
use super::page::{PAGE_LENGTH, Page};
use super::records::Room;
use super::{Actor, Detector, Object};

/// If the object has several pages, a word for each follows it. That of the first page is for the lists of parts.
#[repr(C)]
#[derive(Default)]
pub(super) struct Head {
    first_page: Page,
    variables: u32,
    /// The first of a list of parts.
    pub parts: AtomicU32,
}

const HEAD_UNITS: usize = size_of::<Head>() / UNIT;
const PAGE_UNITS: usize = size_of::<Page>().div_ceil(UNIT);

#[derive(Clone, Copy)]
pub(super) struct Shadow<'d> {
    pub arena: &'d Arena,
    pub block: u32,
}

#[inline(always)]
fn word_count(variables: usize) -> usize {
    if variables > PAGE_LENGTH { variables.div_ceil(PAGE_LENGTH) } else { 0 }
}

impl<'d> Shadow<'d> {
    #[inline(always)]
    pub fn new(arena: &'d Arena, holdings: &mut Holdings, variables: usize) -> Self {
        let block = match word_count(variables) {
            // A constant size is zeroed in line.
            0 => arena.allocate_zeroed(holdings, HEAD_UNITS),
            words => arena.allocate_zeroed(holdings, HEAD_UNITS + (4 * words).div_ceil(UNIT)),
        };
        // SAFETY: the block is zeroed, and nobody else knows of it yet.
        unsafe { (*arena.at::<Head>(block)).variables = variables as u32 };
        Self { arena, block }
    }

    #[inline(always)]
    pub fn head(self) -> &'d Head {
        // SAFETY: a shadow lasts until the world is next stopped.
        unsafe { &*self.arena.at(self.block) }
    }

    #[inline(always)]
    pub fn variables(self) -> usize {
        self.head().variables as usize
    }

    #[inline(always)]
    pub fn words(self) -> &'d [AtomicU32] {
        // SAFETY: the block was allocated with room for them.
        unsafe {
            std::slice::from_raw_parts(self.arena.at(self.block + HEAD_UNITS as u32), word_count(self.variables()))
        }
    }

    #[inline(always)]
    pub fn page_count(self) -> usize {
        self.words().len().max(1)
    }

    #[inline(always)]
    pub fn page(self, number: usize) -> Option<&'d Page> {
        if number == 0 {
            return Some(&self.head().first_page);
        }
        let block = self.words()[number].load(Acquire);
        // SAFETY: the block holds a page, and lasts as long as the shadow.
        (block != 0).then(|| unsafe { &*self.arena.at(block) })
    }

    pub fn pages(self) -> impl Iterator<Item = &'d Page> {
        (0..self.page_count()).filter_map(move |number| self.page(number))
    }

    #[inline(never)]
    pub fn new_page(self, holdings: &mut Holdings, number: usize) -> &'d Page {
        _ = self.words()[number].compare_exchange(0, self.arena.allocate_zeroed(holdings, PAGE_UNITS), AcqRel, Acquire);
        self.page(number).expect("somebody has made it")
    }

    #[inline(always)]
    pub fn room<'a>(self, holdings: &'a mut Holdings, number: usize, is_array: bool) -> Room<'a>
    where
        'd: 'a,
    {
        Room { arena: self.arena, holdings, length: PAGE_LENGTH.min(self.variables() - number * PAGE_LENGTH), is_array }
    }

    /// What `forgotten` does not know of it, in new blocks. `None` if that is nothing. The world is stopped.
    #[inline]
    pub fn relocated(self, holdings: &mut Holdings, forgotten: Option<&Clock>) -> Option<Self> {
        let (arena, mut copy) = (self.arena, None);
        let mut target =
            |holdings: &mut Holdings| *copy.get_or_insert_with(|| Self::new(arena, holdings, self.variables()));
        for number in 0..self.page_count() {
            let relocated = |page: &Page| page.relocated(&mut self.room(holdings, number, false), forgotten);
            let Some(page) = self.page(number).and_then(relocated) else { continue };
            let target = target(holdings);
            let block = if number == 0 { target.block } else { arena.allocate(holdings, PAGE_UNITS) };
            // SAFETY: the block is new, and a head starts with a page.
            unsafe { arena.at::<Page>(block).write(page) };
            if number > 0 {
                target.words()[number].store(block, Relaxed);
            }
        }
        self.move_parts(holdings, forgotten, target);
        copy
    }
}

impl Actor {
    #[inline(always)]
    pub(super) fn holdings(&mut self, generation: Generation) -> &mut Holdings {
        self.holdings_and_clock(generation).0
    }

    #[inline(always)]
    pub(super) fn holdings_and_clock(&mut self, generation: Generation) -> (&mut Holdings, &Clock) {
        // SAFETY: the actor is the slot's, and the world is not stopped while it is in use.
        (unsafe { &mut (*self.slot.holdings.get())[generation as usize] }, &self.clock)
    }
}

impl Detector {
    #[inline(always)]
    pub(super) fn shadow_of(&self, object: &impl Object) -> Option<Shadow<'_>> {
        self.map.get(&self.arena, object.address()).map(|block| Shadow { arena: &self.arena, block })
    }

    #[inline(always)]
    pub(super) fn shadow(&self, actor: &mut Actor, object: &impl Object) -> Shadow<'_> {
        self.shadow_of(object).unwrap_or_else(|| self.new_shadow(actor, object))
    }

    #[inline(never)]
    fn new_shadow(&self, actor: &mut Actor, object: &impl Object) -> Shadow<'_> {
        let (arena, holdings) = (&self.arena, actor.holdings(object.generation()));
        let block = Shadow::new(arena, holdings, object.variables()).block;
        Shadow { arena, block: self.map.insert(arena, holdings, object.address(), block) }
    }
}
