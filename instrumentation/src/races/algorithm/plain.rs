//! Objects for an execution that is only described, as in a replay or a test.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::map::{ADDRESS_LIMIT, SMALLEST_OBJECT};
use super::{Generation, Object};

#[derive(Debug)]
pub struct PlainObject {
    watch_bits: AtomicU32,
    number: usize,
    variables: usize,
    array_size: usize,
}

impl PlainObject {
    /// Every object's number is below this.
    pub const MOST: usize = ADDRESS_LIMIT / SMALLEST_OBJECT;

    /// No two that live have the same `number`. They all count as young.
    pub fn new(number: usize, variables: usize, array_size: usize) -> Self {
        Self { watch_bits: 0.into(), number, variables, array_size }
    }

    pub fn number(&self) -> usize {
        self.number
    }

    pub fn number_at(address: usize) -> usize {
        address / SMALLEST_OBJECT
    }
}

impl Object for &PlainObject {
    fn address(&self) -> usize {
        self.number * SMALLEST_OBJECT
    }

    fn generation(&self) -> Generation {
        Generation::Young
    }

    fn variables(&self) -> usize {
        self.variables
    }

    fn is_array(&self) -> bool {
        self.array_size > 0
    }

    fn array_size(&self) -> usize {
        self.array_size
    }

    fn watch_bits(&self) -> u32 {
        self.watch_bits.load(Relaxed)
    }

    fn change_watch_bits(&self, change: impl Fn(u32) -> u32) {
        _ = self.watch_bits.fetch_update(Relaxed, Relaxed, |bits| Some(change(bits)));
    }
}
