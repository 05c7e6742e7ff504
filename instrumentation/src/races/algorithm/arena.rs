//! The memory of shadows, in blocks that 31 bits can name.
//!
//! A thread takes blocks from a run of its own by moving a pointer, and no block is freed singly. As in the heap, what is
//! still needed is copied while the world is stopped, and then a whole generation's runs are given back.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use parking_lot::Mutex;

/// Sizes and block numbers count units of so many bytes.
pub const UNIT: usize = 16;
const UNITS_PER_LINE: usize = 4;
const PREFETCH_DISTANCE: usize = 512;
/// The units of a thread's first run, and of its later ones. A larger block has a run to itself.
const FIRST_RUN: usize = 1 << 8;
const RUN: usize = 1 << 11;
/// Runs of so many units go back to the system when they are freed.
const LARGE_RUN: usize = 1 << 16;
/// So many free runs stay in memory in any case.
const KEPT_RUNS: usize = 256;
/// A run of the program that needs less than one of these gets none.
const HUGE_PAGE: usize = 2 << 20;
const LEAST_ADDRESS_SPACE: usize = 1 << 26;

/// An object's shadow lies in the same one as the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Young,
    Old,
}

pub struct Arena {
    memory: MmapRaw,
    pool: Mutex<Pool>,
    /// The bytes of the runs that are in use.
    held: AtomicUsize,
}

/// The first unit, and the logarithm of the size.
type Run = (u32, u32);

struct Pool {
    /// The first unit that has never been used.
    top: usize,
    /// By the logarithm of their size.
    free: [Vec<u32>; 32],
}

/// What one thread has allocated in one generation.
#[derive(Default)]
pub struct Holdings {
    next: usize,
    end: usize,
    runs: Vec<Run>,
    /// The entries of the [map](super::map) that it has filled.
    pub leaves: Vec<u32>,
    /// The blocks that hold a clock, which has to be dropped.
    pub clocks: Vec<u32>,
}

impl Arena {
    pub fn new() -> std::io::Result<Self> {
        let mut size = UNIT << 31;
        let memory = loop {
            match MmapOptions::new().len(size).no_reserve_swap().map_anon() {
                // Under a limit on address space, most of it has to be left to the heap.
                Ok(_) if size < UNIT << 31 => break MmapOptions::new().len(size / 8).no_reserve_swap().map_anon()?,
                Err(_) if size > LEAST_ADDRESS_SPACE => size /= 2,
                outcome => break outcome?,
            }
        };
        // It is only a hint.
        _ = memory.advise_range(Advice::HugePage, HUGE_PAGE, memory.len() - HUGE_PAGE);
        // No block is numbered zero, and every run starts at a page.
        Ok(Self {
            memory: memory.into(),
            pool: Mutex::new(Pool { top: RUN, free: Default::default() }),
            held: 0.into(),
        })
    }

    #[inline(always)]
    pub fn at<T>(&self, block: u32) -> *mut T {
        self.memory.as_mut_ptr().wrapping_add(block as usize * UNIT).cast()
    }

    /// The block may hold anything.
    #[inline(always)]
    pub fn allocate(&self, holdings: &mut Holdings, units: usize) -> u32 {
        let block = holdings.next;
        if block + units > holdings.end {
            return self.allocate_in_new_run(holdings, units);
        }
        holdings.next += units;
        // A page's lock waits for all earlier stores, and those to a fresh block would miss the cache.
        // SAFETY: a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(self.at::<i8>(block as u32).wrapping_add(PREFETCH_DISTANCE)) };
        block as u32
    }

    #[inline(always)]
    pub fn allocate_zeroed(&self, holdings: &mut Holdings, units: usize) -> u32 {
        let block = self.allocate(holdings, units);
        // SAFETY: the block has that many units, and is the caller's alone.
        unsafe { self.at::<[u8; UNIT]>(block).write_bytes(0, units) };
        block
    }

    /// A block that shares no cache line, for one thread to write while others use its neighbours.
    pub fn allocate_apart(&self, holdings: &mut Holdings, units: usize) -> u32 {
        holdings.next = holdings.next.next_multiple_of(UNITS_PER_LINE);
        self.allocate(holdings, units.next_multiple_of(UNITS_PER_LINE))
    }

    #[cold]
    fn allocate_in_new_run(&self, holdings: &mut Holdings, units: usize) -> u32 {
        let least = if holdings.runs.len() < RUN / FIRST_RUN { FIRST_RUN } else { RUN };
        let (size, pool) = (units.max(least).next_power_of_two(), &mut *self.pool.lock());
        let start = pool.free[size.ilog2() as usize].pop().unwrap_or_else(|| {
            pool.top += size;
            if pool.top * UNIT >= self.memory.len() {
                eprintln!("derny: the race detector is out of address space; lower the rate, or raise ulimit -v");
                std::process::exit(1);
            }
            (pool.top - size) as u32
        });
        holdings.runs.push((start, size.ilog2()));
        self.held.fetch_add(size * UNIT, Relaxed);
        if size == least {
            (holdings.next, holdings.end) = (start as usize + units, start as usize + size);
        }
        start
    }

    /// Nothing may lead to the blocks any more.
    pub fn take_back(&self, holdings: Holdings) {
        let pool = &mut *self.pool.lock();
        for (start, size) in holdings.runs {
            if 1 << size >= LARGE_RUN {
                self.give_to_system((start, size));
            }
            pool.free[size as usize].push(start);
            self.held.fetch_sub(UNIT << size, Relaxed);
        }
    }

    /// The run is free, and the caller holds the pool's lock.
    fn give_to_system(&self, (start, size): Run) {
        // SAFETY: nobody minds that a free run becomes zero.
        _ = unsafe {
            self.memory.unchecked_advise_range(UncheckedAdvice::DontNeed, start as usize * UNIT, UNIT << size)
        };
    }

    /// Copying all shadows takes as much memory again, which may never be needed afterwards.
    pub fn shrink(&self) {
        let free = &self.pool.lock().free[RUN.ilog2() as usize];
        free.iter().rev().skip(KEPT_RUNS).for_each(|&start| self.give_to_system((start, RUN.ilog2())));
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// The most that has been in use at once, in bytes.
    pub fn footprint(&self) -> usize {
        self.pool.lock().top * UNIT
    }
}
