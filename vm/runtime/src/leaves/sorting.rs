//! The adapters of `DualPivotQuicksort`'s sort of one range. The library has taken NaNs and negative zeros out of it.

use std::convert::identity;

use derny_leaves::sorting::{double_order, float_order, sort};

use super::arguments::{Array, Reference, method_leaves};

/// This takes a few milliseconds. The library splits a longer range, and comes back with the parts.
const LONGEST_RANGE: i32 = 1 << 18;

macro_rules! sorts {
    ($($name:ident: $element:ty, $order:path;)*) => {method_leaves! {$(
        fn $name(heap, _sorter: Reference, array: Array<$element>, _depth: i32, from: i32, end: i32) {
            let count = end.checked_sub(from).filter(|&count| count <= LONGEST_RANGE)?;
            sort(heap.write(array, from, count)?.0, $order, $order);
            Some(0)
        }
    )*}};
}

sorts! {
    sort_ints: i32, identity;
    sort_longs: i64, identity;
    sort_floats: i32, float_order;
    sort_doubles: i64, double_order;
}
