//! The counter manager: spaces of doubles that any number of threads add to, and that lose nothing.
//!
//! Compiled code adds whole numbers to words of its thread's own (`sheets`): to a `Counter` or a `Sum` if it knows the
//! index, and else to a row with a word for each index. All other adds go to the double itself, atomically. Reading sums
//! them up.

pub(crate) mod sheets;
mod sums;
mod whole;

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use derny_base::memory::metadata;
use derny_runtime::tiering;
use derny_threads::Thread;
use hashbrown::HashMap;
use parking_lot::RwLock;
use sheets::Words;
pub use sums::Sum;
pub use whole::{CountedWord, Counter};

/// In all spaces together.
pub const MOST_COUNTERS: usize = 1 << 24;
/// After so many, new code counts into a space in a way that is quick to read.
const MANY_READS: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum CounterError {
    #[error("{0} is not the handle of a space of counters")]
    Handle(i32),
    #[error("index {index} is outside a space of {length} counters")]
    Index { index: i32, length: u32 },
    #[error("a space cannot have {0} counters: all spaces together hold at most {MOST_COUNTERS}")]
    Length(i32),
    #[error("counters cannot decay at the rate {0}: it has to be above zero")]
    Rate(f64),
}

type Result<T> = std::result::Result<T, CounterError>;

#[derive(Default)]
struct Value {
    /// The bits of a double.
    bits: AtomicU64,
    /// How much of its whole numbers does not count. Only their own threads can change those, so they are never cleared.
    discounted: i128,
}

struct Space {
    /// The length, where compiled code reads it.
    length: &'static AtomicU32,
    values: Vec<Value>,
    /// Up to this length, the space grows without the code's noticing.
    capacity: usize,
    /// New code adds to the last. The space has outgrown the others.
    rows: Vec<Words>,
    /// By the index, and by whether the space was read often when code asked for it.
    wholes: HashMap<(u32, bool), Counter>,
    sums: HashMap<u32, Sum>,
    /// It stops at [`MANY_READS`].
    reads: AtomicU32,
}

#[derive(Default)]
struct Spaces {
    spaces: Vec<Space>,
    /// The sum of the lengths.
    counters: usize,
}

static SPACES: LazyLock<RwLock<Spaces>> = LazyLock::new(RwLock::default);
/// Changes whenever a space outgrows its capacity or shrinks, which invalidates the code that has relied on [`placement`].
static LAYOUT: AtomicU32 = AtomicU32::new(0);

impl Spaces {
    fn get(&self, handle: i32) -> Result<&Space> {
        self.spaces.get(handle as usize).ok_or(CounterError::Handle(handle))
    }

    fn get_mut(&mut self, handle: i32) -> Result<&mut Space> {
        self.spaces.get_mut(handle as usize).ok_or(CounterError::Handle(handle))
    }

    /// Makes room for a space to go from `old` to `new` counters.
    fn account(&mut self, old: usize, new: i32) -> Result<usize> {
        let length = usize::try_from(new).ok().filter(|new| self.counters - old + new <= MOST_COUNTERS);
        let length = length.filter(|_| self.spaces.len() < MOST_COUNTERS / 16).ok_or(CounterError::Length(new))?;
        self.counters = self.counters - old + length;
        Ok(length)
    }
}

impl Space {
    fn check(&self, index: i32) -> Result<usize> {
        let inside = usize::try_from(index).ok().filter(|&index| index < self.values.len());
        inside.ok_or(CounterError::Index { index, length: self.values.len() as u32 })
    }

    /// All the whole numbers that compiled code has ever added at `index`.
    fn whole_numbers(&self, index: usize) -> i128 {
        _ = self.reads.fetch_update(Relaxed, Relaxed, |reads| (reads < MANY_READS).then_some(reads + 1));
        let wholes = [false, true].into_iter().filter_map(|often| self.wholes.get(&(index as u32, often)));
        let in_rows = self.rows.iter().filter_map(|row| row.one(index)).map(Words::total);
        in_rows.chain(wholes.map(|whole| whole.get())).map(i128::from).sum::<i128>()
            + self.sums.get(&(index as u32)).map_or(0, |sum| sum.get())
    }

    /// What compiled code adds meanwhile counts on top of the new value.
    fn update(&mut self, index: usize, change: impl FnOnce(f64) -> f64) {
        let whole = self.whole_numbers(index);
        let new = change(self.values[index].with(whole));
        self.values[index] = Value { bits: new.to_bits().into(), discounted: whole };
    }
}

impl Value {
    fn with(&self, whole_numbers: i128) -> f64 {
        let own = f64::from_bits(self.bits.load(Relaxed));
        if whole_numbers == self.discounted { own } else { own + whole_numbers.wrapping_sub(self.discounted) as f64 }
    }
}

/// Reserves a space of `length` counters, which start as zero, and gives its handle.
pub fn register(length: i32) -> Result<i32> {
    let mut all = SPACES.write();
    let capacity = all.account(0, length)?;
    let values = std::iter::repeat_with(Value::default).take(capacity).collect();
    let length = metadata::leak(AtomicU32::new(capacity as u32));
    all.spaces.push(Space {
        length,
        values,
        capacity,
        rows: Vec::new(),
        wholes: HashMap::new(),
        sums: HashMap::new(),
        reads: 0.into(),
    });
    Ok(all.spaces.len() as i32 - 1)
}

/// Keeps the values that still have a place. Compiled code goes on counting into the space.
pub fn resize(t: &mut Thread, handle: i32, length: i32) -> Result<()> {
    if change_length(handle, length)? {
        tiering::invalidate_broken(t);
    }
    Ok(())
}

/// The same for a space whose handle Java code has not been given. It never stops the world, so a probe may call it.
pub fn resize_own(handle: i32, length: i32) -> Result<()> {
    change_length(handle, length).map(drop)
}

/// Says whether the code that counts into the space is out of date.
fn change_length(handle: i32, length: i32) -> Result<bool> {
    let mut all = SPACES.write();
    let old = all.get(handle)?.values.len();
    let length = all.account(old, length)?;
    let space = all.get_mut(handle)?;
    space.values.resize_with(length, Value::default);
    if length < old {
        space.wholes.retain(|&(index, _), _| (index as usize) < length);
        space.sums.retain(|&index, _| (index as usize) < length);
    }
    // A row may still hold what was counted before the space shrank.
    (old..length.min(space.capacity)).for_each(|index| space.update(index, |_| 0.0));
    let is_outdated = length > space.capacity || length < old;
    // Code that still uses an outgrown row must not find the new length.
    if is_outdated {
        // Doubling keeps a space that grows by ones from invalidating code each time.
        space.capacity = if length > space.capacity { length.next_power_of_two() } else { space.capacity };
        space.length = metadata::leak(AtomicU32::new(0));
        LAYOUT.fetch_add(1, Relaxed);
    }
    space.length.store(length as u32, Relaxed);
    Ok(is_outdated)
}

pub fn get(handle: i32, index: i32) -> Result<f64> {
    let all = SPACES.read();
    let space = all.get(handle)?;
    space.check(index).map(|index| space.values[index].with(space.whole_numbers(index)))
}

pub fn set(handle: i32, index: i32, value: f64) -> Result<()> {
    let mut all = SPACES.write();
    let space = all.get_mut(handle)?;
    space.check(index).map(|index| space.update(index, |_| value))
}

pub fn add(handle: i32, index: i32, increment: f64) -> Result<()> {
    let all = SPACES.read();
    let space = all.get(handle)?;
    let sum = |bits| Some((f64::from_bits(bits) + increment).to_bits());
    space.check(index).map(|index| _ = space.values[index].bits.fetch_update(Relaxed, Relaxed, sum))
}

/// Divides every counter of the space by `rate`.
pub fn decay(handle: i32, rate: f64) -> Result<()> {
    let mut all = SPACES.write();
    let space = all.get_mut(handle)?;
    if rate.is_nan() || rate <= 0.0 {
        return Err(CounterError::Rate(rate));
    }
    (0..space.values.len()).for_each(|index| space.update(index, |value| value / rate));
    Ok(())
}

/// Where a space lies, for a compiler. It holds while [`layout`] stays as it was before the call.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The offset from `r15` of a 64-bit word for each index, to add whole numbers to.
    pub row: i32,
    /// The address of the length, in 32 bits.
    pub length: u32,
}

pub fn layout() -> u32 {
    LAYOUT.load(Relaxed)
}

/// `None` if the threads have no room for the space.
pub fn placement(handle: i32) -> Option<Placement> {
    let mut all = SPACES.write();
    let space = all.get_mut(handle).ok()?;
    if space.rows.last().is_none_or(|row| row.indices().len() < space.capacity) {
        space.rows.push(Words::reserve(space.capacity as u32)?);
    }
    Some(Placement { row: space.rows.last()?.offset(), length: metadata::address_of(space.length) })
}

/// Where compiled code adds small whole numbers to one counter of a space. It holds as long as a [`Placement`].
pub fn whole_part(handle: i32, index: i32) -> Option<Counter> {
    let mut all = SPACES.write();
    let space = all.get_mut(handle).ok()?;
    space.check(index).ok()?;
    let is_read_often = *space.reads.get_mut() == MANY_READS;
    Some(*space.wholes.entry((index as u32, is_read_often)).or_insert_with(|| Counter::of_space(is_read_often)))
}

/// The same for numbers that may be large. `None` if the threads have no room.
pub fn sum_part(handle: i32, index: i32) -> Option<Sum> {
    let mut all = SPACES.write();
    let space = all.get_mut(handle).ok()?;
    space.check(index).ok()?;
    let sum = space.sums.get(&(index as u32)).copied().or_else(Sum::new)?;
    Some(*space.sums.entry(index as u32).or_insert(sum))
}
