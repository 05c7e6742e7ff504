//! The unused blocks of a range whose contents never move.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Neighbours are joined, so memory that is freed in small pieces can be used again in large ones.
#[derive(Default)]
pub struct FreeList {
    end_by_start: BTreeMap<usize, usize>,
    /// Size and start.
    by_size: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl FreeList {
    pub const fn new() -> Self {
        Self { end_by_start: BTreeMap::new(), by_size: BTreeSet::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn add(&mut self, mut block: Range<usize>) {
        if block.is_empty() {
            return;
        }
        if let Some((&start, &end)) = self.end_by_start.range(..block.start).next_back()
            && end == block.start
        {
            self.remove(start..end);
            block.start = start;
        }
        if let Some(&end) = self.end_by_start.get(&block.end) {
            self.remove(block.end..end);
            block.end = end;
        }
        self.end_by_start.insert(block.start, block.end);
        self.by_size.insert((block.len(), block.start));
        self.bytes += block.len();
    }

    fn remove(&mut self, block: Range<usize>) {
        self.end_by_start.remove(&block.start);
        self.by_size.remove(&(block.len(), block.start));
        self.bytes -= block.len();
    }

    /// Takes `size` bytes off the end of the smallest block that has them. Gives what is left of that block, which
    /// ends where the taken bytes start.
    pub fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let &(room, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start..start + room);
        let rest = start..start + room - size;
        self.add(rest.clone());
        Some(rest)
    }
}

#[cfg(test)]
mod tests {
    use super::FreeList;

    #[test]
    fn neighbours_join_and_the_smallest_block_that_fits_is_taken() {
        let mut list = FreeList::new();
        [0..16, 32..48, 100..124].into_iter().for_each(|block| list.add(block));
        assert_eq!(list.take(32), None);
        list.add(16..32);
        assert_eq!(list.take(20), Some(100..104));
        assert_eq!(list.take(48), Some(0..0));
        assert_eq!(list.bytes(), 4);
    }
}
