//! The adapters of `BigInteger`'s products.

use derny_leaves::big_numbers::{self, Residue};

use super::arguments::{Array, Heap, MOST_ELEMENTS};
use crate::leaves::arguments::method_leaves;

/// A magnitude that is not empty, and short enough to be multiplied by one of `other` ints.
#[inline(always)]
fn factor<'heap>(heap: &'heap Heap, array: Array<u32>, length: i32, other: i32) -> Option<&'heap [u32]> {
    let is_fit = |ints: &&[u32]| !ints.is_empty() && ints.len().saturating_mul(other as usize) <= MOST_ELEMENTS;
    heap.read(array, 0, length).filter(is_fit)
}

#[inline(always)]
fn residue(heap: &Heap, array: Array<u32>, length: i32) -> Option<Residue> {
    Residue::new(factor(heap, array, length, length)?)
}

method_leaves! {
    fn multiply(heap, x: Array<u32>, x_length: i32, y: Array<u32>, y_length: i32, product: Array<u32>) {
        let (product, heap) = heap.write(product, 0, x_length.checked_add(y_length)?)?;
        big_numbers::multiply(product, factor(heap, x, x_length, y_length)?, factor(heap, y, y_length, x_length)?);
        Some(0)
    }

    fn square(heap, x: Array<u32>, length: i32, product: Array<u32>, product_length: i32) {
        let (product, heap) = heap.write(product, 0, product_length)?;
        big_numbers::square(product, factor(heap, x, length, length).filter(|_| product_length == 2 * length)?);
        Some(0)
    }

    /// `offset` counts from the end of `total`.
    fn multiply_add(heap, total: Array<u32>, x: Array<u32>, offset: i32, length: i32, factor: i32) {
        let (total, heap) = heap.write(total, total.length()?.checked_sub(offset)?.checked_sub(length)?, length)?;
        Some(big_numbers::add_multiple(total, heap.read(x, 0, length)?, factor as u32) as i32)
    }

    fn montgomery_multiply(
        heap, x: Array<u32>, y: Array<u32>, modulus: Array<u32>, length: i32, inverse: u64, product: Array<u32>
    ) {
        let (left, right) = (residue(heap, x, length)?, residue(heap, y, length)?);
        let modulus = residue(heap, modulus, length)?;
        big_numbers::montgomery_multiply(heap.write(product, 0, length)?.0, &left, &right, &modulus, inverse);
        Some(0)
    }

    fn montgomery_square(heap, x: Array<u32>, modulus: Array<u32>, length: i32, inverse: u64, product: Array<u32>) {
        let (x, modulus) = (residue(heap, x, length)?, residue(heap, modulus, length)?);
        big_numbers::montgomery_square(heap.write(product, 0, length)?.0, &x, &modulus, inverse);
        Some(0)
    }
}
