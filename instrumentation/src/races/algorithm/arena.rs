//! Memory in blocks that 32 bits can name. It is never unmapped, so a stale number is still safe to read through.

use std::sync::atomic::AtomicU64;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use parking_lot::Mutex;

/// Sizes and block numbers count units of so many bytes.
pub const UNIT: usize = 32;
/// Blocks of up to so many units have their exact size, and threads keep spares of them.
const SMALL: usize = 16;
/// So many blocks move between a thread and the pool at once.
const BATCH: usize = 128;
/// Blocks of so many units go back to the system when they are freed.
const LARGE: usize = 2048;
/// A run that needs less than one of these gets none.
const HUGE_PAGE: usize = 2 << 20;
const LEAST_ADDRESS_SPACE: usize = 1 << 26;

pub struct Arena {
    memory: MmapRaw,
    pool: Mutex<Pool>,
}

struct Pool {
    /// The first unit that has never been used.
    top: usize,
    small: [Vec<u32>; SMALL],
    /// By the logarithm of their size.
    others: [Vec<u32>; 33],
}

/// The free small blocks of one thread, by size.
#[derive(Default)]
pub struct Spares([Vec<u32>; SMALL]);

impl Arena {
    pub fn new() -> std::io::Result<Self> {
        let mut size = UNIT << 32;
        let memory = loop {
            match MmapOptions::new().len(size).no_reserve_swap().map_anon() {
                // Under a limit on address space, most of it has to be left to the heap.
                Ok(_) if size < UNIT << 32 => break MmapOptions::new().len(size / 8).no_reserve_swap().map_anon()?,
                Err(_) if size > LEAST_ADDRESS_SPACE => size /= 2,
                outcome => break outcome?,
            }
        };
        // Blocks are touched at random, and most misses of the TLB were theirs. It is only a hint.
        _ = memory.advise_range(Advice::HugePage, HUGE_PAGE, memory.len() - HUGE_PAGE);
        // No block is numbered zero, and every run of blocks starts at a page.
        let pool = Pool { top: BATCH, small: Default::default(), others: std::array::from_fn(|_| Vec::new()) };
        Ok(Self { memory: memory.into(), pool: Mutex::new(pool) })
    }

    #[inline]
    pub fn at<T>(&self, block: u32) -> *mut T {
        self.memory.as_mut_ptr().wrapping_add(block as usize * UNIT).cast()
    }

    /// For an arena that holds nothing but atomic words. They are none if they would lie outside it.
    #[inline]
    pub fn words(&self, block: u32, count: usize) -> &[AtomicU64] {
        match block as usize * UNIT + count * 8 <= self.memory.len() {
            // SAFETY: the words lie in the mapping, which lasts as long as the arena.
            true => unsafe { std::slice::from_raw_parts(self.at(block), count) },
            false => &[],
        }
    }

    /// The block holds what it held when it was freed, unless it is large or new: then it is zero.
    #[inline]
    pub fn allocate(&self, spares: &mut Spares, units: usize) -> u32 {
        let spare = spares.0.get_mut(units - 1).and_then(Vec::pop);
        spare.unwrap_or_else(|| self.allocate_from_pool(spares, units))
    }

    #[inline]
    pub fn allocate_zeroed(&self, spares: &mut Spares, units: usize) -> u32 {
        let block = self.allocate(spares, units);
        if units <= LARGE / 2 {
            // SAFETY: the block has that many units, and is the caller's alone.
            unsafe { self.at::<[u8; UNIT]>(block).write_bytes(0, units) };
        }
        block
    }

    #[cold]
    fn allocate_from_pool(&self, spares: &mut Spares, units: usize) -> u32 {
        let pool = &mut *self.pool.lock();
        let (free, size, fresh) = match units {
            ..=SMALL => (&mut pool.small[units - 1], units, BATCH),
            _ => {
                let size = units.next_power_of_two();
                (&mut pool.others[size.ilog2() as usize], size, BATCH.div_ceil(size))
            }
        };
        if free.is_empty() {
            let start = pool.top;
            pool.top += size * fresh;
            if pool.top * UNIT >= self.memory.len() {
                eprintln!("derny: the race detector is out of address space; lower the rate, or raise ulimit -v");
                std::process::exit(1);
            }
            free.extend((start..pool.top).step_by(size).rev().map(|block| block as u32));
        }
        let block = free.pop().expect("the list has been filled");
        if let Some(spares) = spares.0.get_mut(units - 1) {
            spares.extend(free.drain(free.len().saturating_sub(BATCH)..));
        }
        block
    }

    #[inline]
    pub fn free(&self, spares: &mut Spares, block: u32, units: usize) {
        match spares.0.get_mut(units - 1) {
            Some(spares) if spares.len() < 2 * BATCH => spares.push(block),
            _ => self.free_to_pool(spares, block, units),
        }
    }

    #[cold]
    fn free_to_pool(&self, spares: &mut Spares, block: u32, units: usize) {
        if let Some(spares) = spares.0.get_mut(units - 1) {
            return self.pool.lock().small[units - 1].extend(spares.drain(BATCH..).chain([block]));
        }
        let (size, start) = (units.next_power_of_two(), block as usize * UNIT);
        // SAFETY: the block is free, so nobody minds that it becomes zero.
        unsafe {
            if size >= LARGE
                && self.memory.unchecked_advise_range(UncheckedAdvice::DontNeed, start, size * UNIT).is_err()
            {
                self.at::<[u8; UNIT]>(block).write_bytes(0, size);
            }
        }
        self.pool.lock().others[size.ilog2() as usize].push(block);
    }

    pub fn take_back(&self, spares: &mut Spares) {
        self.pool.lock().small.iter_mut().zip(&mut spares.0).for_each(|(free, spares)| free.append(spares));
    }

    /// The most that has been in use at once, in bytes.
    pub fn footprint(&self) -> usize {
        self.pool.lock().top * UNIT
    }
}
