//! The counter manager: spaces of doubles that generated code adds to, without synchronization.
//!
//! Adding to a double in memory takes a dozen cycles, and the next add to it has to wait. So compiled code adds whole
//! numbers to a [`Counter`] beside the double instead. Reading sums them up.

mod whole;

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use hashbrown::HashMap;
use parking_lot::RwLock;
pub use whole::Counter;

use crate::memory::metadata::{self, MetaSlice};
use crate::threads::Thread;

/// In all spaces together.
pub const MOST_COUNTERS: usize = 1 << 24;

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

struct Space {
    length: &'static AtomicU32,
    /// The bits of doubles. Those past the length are zero.
    values: MetaSlice<AtomicU64>,
    wholes: HashMap<u32, Counter>,
}

#[derive(Default)]
struct Spaces {
    spaces: Vec<Space>,
    /// The sum of the lengths.
    counters: usize,
}

static SPACES: LazyLock<RwLock<Spaces>> = LazyLock::new(RwLock::default);
/// Changes whenever a space moves or shrinks, which invalidates the code that has relied on [`placement`].
static LAYOUT: AtomicU32 = AtomicU32::new(0);

impl Spaces {
    fn get(&self, handle: i32) -> Result<&Space> {
        self.spaces.get(handle as usize).ok_or(CounterError::Handle(handle))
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
    fn value(&self, index: i32) -> Result<&AtomicU64> {
        let length = self.length.load(Relaxed);
        self.values[..length as usize].get(index as usize).ok_or(CounterError::Index { index, length })
    }

    fn get(&self, index: i32) -> Result<f64> {
        let value = f64::from_bits(self.value(index)?.load(Relaxed));
        Ok(self.wholes.get(&(index as u32)).map_or(value, |whole| value + whole.get() as f64))
    }

    fn set(&self, index: i32, value: f64) -> Result<()> {
        self.value(index)?.store(value.to_bits(), Relaxed);
        self.wholes.get(&(index as u32)).into_iter().for_each(|whole| whole.clear());
        Ok(())
    }
}

/// Reserves a space of `length` counters, which start as zero, and gives its handle.
pub fn register(length: i32) -> Result<i32> {
    let mut all = SPACES.write();
    let length = all.account(0, length)?;
    let values = MetaSlice::from_fn(length, |_| AtomicU64::new(0));
    all.spaces.push(Space { length: metadata::leak(AtomicU32::new(length as u32)), values, wholes: HashMap::new() });
    Ok(all.spaces.len() as i32 - 1)
}

/// Keeps the values that still have a place. Compiled code goes on counting into the space.
pub fn resize(t: &mut Thread, handle: i32, length: i32) -> Result<()> {
    let Resized { must_invalidate, outgrown } = change_length(handle, length)?;
    if must_invalidate {
        crate::tiering::invalidate_broken(t);
    }
    drop(outgrown);
    Ok(())
}

/// The same for a space whose handle Java code has not been given. It never stops the world, so a probe may call it.
pub fn resize_own(handle: i32, length: i32) -> Result<()> {
    // Code that has guessed the handle may still add to the old values.
    change_length(handle, length).map(|resized| std::mem::forget(resized.outgrown))
}

struct Resized {
    must_invalidate: bool,
    outgrown: Option<MetaSlice<AtomicU64>>,
}

fn change_length(handle: i32, length: i32) -> Result<Resized> {
    let mut all = SPACES.write();
    let old = all.get(handle)?.length.load(Relaxed) as usize;
    let length = all.account(old, length)?;
    let space = &mut all.spaces[handle as usize];
    // Doubling keeps a space that grows by ones from invalidating code each time.
    let outgrown = (length > space.values.len()).then(|| {
        let bits = |index: usize| space.values.get(index).map_or(0, |value| value.load(Relaxed));
        let larger = MetaSlice::from_fn(length.next_power_of_two(), |index| AtomicU64::new(bits(index)));
        std::mem::replace(&mut space.values, larger)
    });
    space.values.iter().take(old).skip(length).for_each(|value| value.store(0, Relaxed));
    if length < old {
        space.wholes.retain(|&index, _| (index as usize) < length);
    }
    let must_invalidate = outgrown.is_some() || length < old;
    // Code that still uses the outgrown values must not find the new length.
    if must_invalidate {
        space.length = metadata::leak(AtomicU32::new(0));
        LAYOUT.fetch_add(1, Relaxed);
    }
    space.length.store(length as u32, Relaxed);
    Ok(Resized { must_invalidate, outgrown })
}

pub fn get(handle: i32, index: i32) -> Result<f64> {
    SPACES.read().get(handle)?.get(index)
}

pub fn set(handle: i32, index: i32, value: f64) -> Result<()> {
    SPACES.read().get(handle)?.set(index, value)
}

pub fn add(handle: i32, index: i32, increment: f64) -> Result<()> {
    let all = SPACES.read();
    let value = all.get(handle)?.value(index)?;
    value.store((f64::from_bits(value.load(Relaxed)) + increment).to_bits(), Relaxed);
    Ok(())
}

/// Divides every counter of the space by `rate`.
pub fn decay(handle: i32, rate: f64) -> Result<()> {
    let all = SPACES.read();
    let space = all.get(handle)?;
    if rate.is_nan() || rate <= 0.0 {
        return Err(CounterError::Rate(rate));
    }
    (0..space.length.load(Relaxed) as i32).try_for_each(|index| space.set(index, space.get(index)? / rate))
}

/// Where a space lies, for a compiler. It holds while [`layout`] stays as it was before the call.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The address of the first double.
    pub values: u32,
    /// The address of the length, in 32 bits.
    pub length: u32,
}

pub fn layout() -> u32 {
    LAYOUT.load(Relaxed)
}

pub fn placement(handle: i32) -> Option<Placement> {
    let all = SPACES.read();
    let space = all.get(handle).ok()?;
    Some(Placement { values: space.values.address(), length: metadata::address_of(space.length) })
}

/// Where compiled code adds whole numbers to one counter of a space. It holds as long as a [`Placement`].
pub fn whole_part(handle: i32, index: i32) -> Option<Counter> {
    let mut all = SPACES.write();
    all.get(handle).ok()?.value(index).ok()?;
    Some(*all.spaces[handle as usize].wholes.entry(index as u32).or_insert_with(Counter::striped))
}
