//! Stacks as numbers: the nodes of one tree, each a caller's node and a position.
//!
//! Every Java frame has a word that starts as zero and caches the node of its callers. A walk goes up only to the
//! first word that is filled, and fills those that it has passed.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use derny_base::emergencies::fatal;
use derny_base::memory::{METADATA, Mapping, metadata};
use derny_code::frames::layout::CALLERS;
use derny_code::frames::{Frame, FrameKind, JavaFrame, Word};
use derny_model::Kept;
use derny_model::classes::MethodRef;
use derny_threads::Thread;
use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::caches::ThreadCaches;
use crate::interned::Interned;

const ROOT: u32 = 1;
/// The root of stacks whose outer frames were dropped.
const TRUNCATED: u32 = 2;
/// With so many nodes, new stacks keep only their innermost frames, and with twice as many only their last.
const MOST_NODES: usize = 4_000_000;
/// Every node's number is below this.
const NUMBERS: usize = 2 * MOST_NODES + TRUNCATED as usize + 1;
const KEPT_FRAMES: usize = 16;
/// Of a position's address, which is aligned to eight bytes.
const POSITION_BITS: u32 = (METADATA.end >> 3).ilog2() + 1;

/// A bytecode, and the calls of the same frame that it is inlined into.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub method: MethodRef,
    /// `None` in a native method.
    pub bci: Option<u16>,
    pub caller: Option<&'static Position>,
}

impl Position {
    /// Equal positions are one.
    pub fn intern(method: MethodRef, bci: Option<u16>, caller: Option<&'static Position>) -> &'static Position {
        static POSITIONS: Interned<Position> = Interned::new();
        let key = |it: &Position| (it.method, it.bci, it.caller.map(Position::address));
        // SAFETY: positions are never freed.
        unsafe { &*Kept::as_ptr(POSITIONS.intern(Position { method, bci, caller }, key)) }
    }

    pub(crate) fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    /// # Safety
    /// `address` is zero or that of a position.
    unsafe fn at(address: u32) -> Option<&'static Position> {
        // SAFETY: the caller's promise; positions are never freed.
        unsafe { (address as usize as *const Position).as_ref() }
    }

    fn of(frame: Frame) -> Option<&'static Position> {
        let frames: SmallVec<[JavaFrame; 8]> = frame.java_frames().collect();
        let inside = |caller: Option<&'static Position>, &JavaFrame { method, bci }: &JavaFrame| {
            let (bci, address) = (bci.map(|bci| bci as u16), |at: Option<&Position>| at.map_or(0, Position::address));
            let cached = line(
                &RECENT_POSITIONS,
                u64::from(method.address() ^ address(caller)) << 16 | u64::from(bci.unwrap_or(0)),
            );
            let is_same = |it: &&Position| (it.method, it.bci, address(it.caller)) == (method, bci, address(caller));
            // SAFETY: the cache holds zeros and the addresses of positions.
            unsafe { Position::at(cached.load(Acquire)) }.filter(is_same).unwrap_or_else(|| {
                let position = Self::intern(method, bci, caller);
                cached.store(position.address(), Release);
                position
            })
        };
        frames.iter().rev().fold(None, |caller, frame| Some(inside(caller, frame)))
    }
}

/// A thread's stack at one moment. The same methods and bytecodes may give different values in different tiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    callers: u32,
    /// The address of the innermost position, or zero.
    top: u32,
}

/// The bits of each node, by its number. Those that are not in use are zero.
static NODES: LazyLock<Mapping> = LazyLock::new(|| {
    Mapping::anywhere(NUMBERS * size_of::<u64>()).unwrap_or_else(|error| fatal(&format!("no room for stacks: {error}")))
});
pub(crate) static NUMBERING: LazyLock<Mutex<HashTable<u32>>> = LazyLock::new(Mutex::default);

/// The latest answers, which spare threads the locks.
static RECENT_NODES: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; _];
static RECENT_POSITIONS: [AtomicU32; 1 << 13] = [const { AtomicU32::new(0) }; _];
/// A return address in compiled code, and the address of its position.
static RETURN_ADDRESSES: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; _];

#[inline]
fn nodes() -> &'static [AtomicU64] {
    // SAFETY: the mapping has room for them, and is never unmapped.
    unsafe { std::slice::from_raw_parts(NODES.range().start as *const AtomicU64, NUMBERS) }
}

/// This code is about to be freed, so its addresses may come to mean something else.
pub(crate) fn forget_code(code: &Range<usize>) {
    let lines = if crate::setup::keeps_stacks() { &RETURN_ADDRESSES[..] } else { &[] };
    let is_stale = |line: &&AtomicU64| (code.start..=code.end).contains(&((line.load(Relaxed) >> 32) as usize));
    lines.iter().filter(is_stale).for_each(|line| line.store(0, Relaxed));
}

impl Stack {
    pub const EMPTY: Stack = Stack { callers: ROOT, top: 0 };
    pub const PACKED_BITS: u32 = POSITION_BITS + NUMBERS.ilog2() + 1;

    /// Its one frame, with the others unknown.
    pub fn of_site(site: &crate::Site) -> Self {
        Self { callers: TRUNCATED, top: Position::intern(site.method, Some(site.bci), None).address() }
    }

    /// It is never zero.
    pub fn to_bits(self) -> u64 {
        u64::from(self.callers) << 32 | u64::from(self.top)
    }

    /// # Safety
    /// `bits` come from [`Self::to_bits`].
    pub unsafe fn from_bits(bits: u64) -> Self {
        Self { callers: (bits >> 32) as u32, top: bits as u32 }
    }

    /// The stack in the lowest [`Self::PACKED_BITS`] bits.
    #[inline]
    pub fn pack(self) -> u64 {
        u64::from(self.callers) << POSITION_BITS | u64::from(self.top >> 3)
    }

    /// # Safety
    /// `bits` come from [`Self::pack`].
    pub unsafe fn unpack(bits: u64) -> Self {
        Self { callers: (bits >> POSITION_BITS) as u32, top: (bits as u32 & ((1 << POSITION_BITS) - 1)) << 3 }
    }

    /// The stack as one node, for those who cannot be trusted with its bits. A full tree gives the empty stack's.
    pub fn id(self) -> u32 {
        intern(self, 2 * MOST_NODES).unwrap_or(TRUNCATED)
    }

    pub fn with_id(id: u32) -> Option<Stack> {
        // SAFETY: a node that is in use holds the bits of a stack.
        let node = |bits| unsafe { Stack::from_bits(bits) };
        let found = nodes().get(id as usize).map(|node| node.load(Acquire)).filter(|&bits| bits != 0).map(node);
        found.or((id == TRUNCATED).then_some(Stack { callers: TRUNCATED, top: 0 }))
    }

    fn links(self) -> impl Iterator<Item = Stack> {
        std::iter::successors(Some(self), |stack| Stack::with_id(stack.callers).filter(|_| stack.callers > TRUNCATED))
    }

    /// Innermost first, hidden frames included.
    pub fn frames(self) -> impl Iterator<Item = JavaFrame> {
        // SAFETY: a stack holds the address of a position.
        let tops = self.links().map(|stack| unsafe { Position::at(stack.top) });
        let positions = tops.flat_map(|top| std::iter::successors(top, |position| position.caller));
        positions.map(|position| JavaFrame { method: position.method, bci: position.bci.map(usize::from) })
    }

    /// The stack of the frame that is `count` calls further out.
    pub fn without_innermost(self, count: usize) -> Stack {
        // SAFETY: a stack holds the address of a position.
        (0..count).fold(self, |stack, _| match unsafe { Position::at(stack.top) }.and_then(|top| top.caller) {
            Some(caller) => Stack { top: caller.address(), ..stack },
            None => stack.links().nth(1).unwrap_or(Stack { top: 0, ..stack }),
        })
    }

    pub fn is_truncated(self) -> bool {
        self.links().any(|stack| stack.callers == TRUNCATED)
    }
}

#[inline]
fn hash(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn line<T, const SIZE: usize>(cache: &[T; SIZE], key: u64) -> &T {
    &cache[(hash(key) >> (64 - SIZE.ilog2())) as usize]
}

/// Fails if the node is new and the tree has `limit` already.
#[inline]
fn intern(stack: Stack, limit: usize) -> Option<u32> {
    let (bits, cached) = (stack.to_bits(), line(&RECENT_NODES, stack.to_bits()));
    let recent = Some(cached.load(Acquire)).filter(|&number| nodes()[number as usize].load(Relaxed) == bits);
    recent.or_else(|| look_up(bits, limit).inspect(|&number| cached.store(number, Release)))
}

#[inline(never)]
fn look_up(bits: u64, limit: usize) -> Option<u32> {
    let (numbers, bits_of) = (&mut *NUMBERING.lock(), |&number: &u32| nodes()[number as usize].load(Relaxed));
    // The table takes its places from the lowest bits.
    let hash_of = |bits| hash(bits).rotate_left(32);
    numbers.find(hash_of(bits), |number| bits_of(number) == bits).copied().or_else(|| {
        let number = (numbers.len() < limit).then(|| numbers.len() as u32 + TRUNCATED + 1)?;
        nodes()[number as usize].store(bits, Release);
        Some(*numbers.insert_unique(hash_of(bits), number, |number| hash_of(bits_of(number))).get())
    })
}

/// A Java or native frame, as the walk sees it.
#[derive(Clone, Copy)]
struct Step {
    fp: Word,
    position: u32,
    /// A native method's frame has no word for its callers.
    has_word: bool,
}

impl Step {
    fn first_from(t: &Thread, frame: Option<Frame>) -> Option<(Step, FrameKind)> {
        std::iter::successors(frame, |frame| frame.caller(t)).find_map(|frame| {
            let has_word = !matches!(frame.kind, FrameKind::Native(_));
            Some((Step { fp: frame.fp, position: Position::of(frame)?.address(), has_word }, frame.kind))
        })
    }

    #[inline]
    fn caller(self, t: &Thread) -> Option<Step> {
        // SAFETY: a frame pointer leads to that of the caller.
        let (fp, pc) = (unsafe { Word::at(self.fp.get()) }, self.fp.offset(8).get());
        match line(&RETURN_ADDRESSES, pc as u64).load(Acquire) {
            cached if cached >> 32 == pc as u64 => Some(Step { fp, position: cached as u32, has_word: true }),
            _ => self.find_caller(t, fp, pc),
        }
    }

    #[inline(never)]
    fn find_caller(self, t: &Thread, fp: Word, pc: usize) -> Option<Step> {
        let (step, kind) = Step::first_from(t, Some(Frame::caller_of(t, self.fp)))?;
        let is_compiled =
            matches!(kind, FrameKind::Optimized { .. } | FrameKind::Unoptimized { baseline: Some(_), .. });
        if is_compiled && step.fp == fp && pc != derny_code::stubs().deoptimize_on_return {
            line(&RETURN_ADDRESSES, pc as u64).store((pc as u64) << 32 | u64::from(step.position), Release);
        }
        Some(step)
    }

    fn cached_callers(self) -> Option<u32> {
        self.has_word.then(|| self.fp.offset(CALLERS).get_half()).filter(|&callers| callers != 0)
    }

    fn cache_callers(self, callers: u32) {
        if self.has_word {
            // SAFETY: the frame has the word, which only this module reads.
            unsafe { self.fp.offset(CALLERS).set_half(callers) };
        }
    }

    #[inline]
    fn stack(self, t: &Thread) -> Stack {
        Stack { callers: self.cached_callers().unwrap_or_else(|| self.walk(t)), top: self.position }
    }

    /// Mostly the caller's word is filled.
    #[inline(never)]
    fn walk(self, t: &Thread) -> u32 {
        let node = |caller: Step| intern(Stack { callers: caller.cached_callers()?, top: caller.position }, MOST_NODES);
        let callers = self.caller(t).and_then(node);
        callers.inspect(|&callers| self.cache_callers(callers)).unwrap_or_else(|| self.walk_further(t))
    }

    #[inline(never)]
    fn walk_further(self, t: &Thread) -> u32 {
        let (mut steps, mut callers) = (SmallVec::<[Step; 16]>::new(), ROOT);
        for step in std::iter::successors(Some(self), |step| step.caller(t)) {
            steps.push(step);
            if let Some(cached) = step.cached_callers() {
                callers = cached;
                break;
            }
        }
        for &step in steps[1..].iter().rev() {
            step.cache_callers(callers);
            let Some(node) = intern(Stack { callers, top: step.position }, MOST_NODES) else {
                return self.walk_truncated(t);
            };
            callers = node;
        }
        self.cache_callers(callers);
        callers
    }

    fn walk_truncated(self, t: &Thread) -> u32 {
        let steps = std::iter::successors(self.caller(t), |step| step.caller(t)).take(KEPT_FRAMES - 1);
        let add = |callers, step: &Step| intern(Stack { callers, top: step.position }, 2 * MOST_NODES);
        let callers = Vec::from_iter(steps).iter().rev().try_fold(TRUNCATED, add).unwrap_or(TRUNCATED);
        self.cache_callers(callers);
        callers
    }
}

#[inline]
pub(crate) fn of_frame(t: &Thread, fp: Word, position: &Position) -> Stack {
    debug_assert!(crate::setup::keeps_stacks());
    Step { fp, position: position.address(), has_word: true }.stack(t)
}

pub(crate) fn of_thread(t: &Thread) -> Stack {
    debug_assert!(crate::setup::keeps_stacks());
    let find = || Step::first_from(t, Frame::top(t)).map_or(Stack::EMPTY, |(step, _)| step.stack(t));
    let Some(fixed) = ThreadCaches::of(t).fixed_stack.get().filter(|_| !t.is_silent()) else { return find() };
    let stack = fixed.unwrap_or_else(find);
    ThreadCaches::of(t).fixed_stack.set(Some(Some(stack)));
    stack
}
