//! `BigInteger`'s products. Its magnitudes are ints, most significant first; the work is done on *limbs* of 64 bits,
//! least significant first, and one column of the product at a time.

use smallvec::SmallVec;

/// A product of up to so many ints is not worth the change to limbs.
const SHORT_PRODUCT: usize = 8;

type Limbs = SmallVec<[u64; 64]>;

#[inline]
fn limbs_of(ints: &[u32]) -> Limbs {
    let (odd, pairs) = ints.as_rchunks::<2>();
    let mut limbs = Limbs::from_elem(odd.first().map_or(0, |&int| int.into()), ints.len().div_ceil(2));
    limbs.iter_mut().zip(pairs.iter().rev()).for_each(|(limb, pair)| *limb = join(*pair));
    limbs
}

#[inline(always)]
fn join([high, low]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn split(limb: u64) -> [u32; 2] {
    [(limb >> 32) as u32, limb as u32]
}

/// Fills a magnitude from its end, with the limb that `next` gives for each position.
#[inline(always)]
fn write_limbs(ints: &mut [u32], mut next: impl FnMut(usize) -> u64) {
    let (odd, pairs) = ints.as_rchunks_mut::<2>();
    pairs.iter_mut().rev().enumerate().for_each(|(position, pair)| *pair = split(next(position)));
    odd.iter_mut().for_each(|int| *int = next(pairs.len()) as u32);
}

/// A sum of products, three limbs wide.
#[derive(Clone, Copy, Default)]
struct Sum {
    low: u128,
    high: u64,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, low: u128, high: u64) {
        let (sum, carry) = self.low.overflowing_add(low);
        (self.low, self.high) = (sum, self.high.wrapping_add(high).wrapping_add(carry.into()));
    }

    #[inline(always)]
    fn add_product(&mut self, left: u64, right: u64) {
        self.add(u128::from(left) * u128::from(right), 0);
    }

    /// Adds each `left[i] * right[column - i]`.
    #[inline(always)]
    fn add_column(&mut self, left: &[u64], right: &[u64], column: usize) {
        let (first, end) = ((column + 1).saturating_sub(right.len()), left.len().min(column + 1));
        if first < end {
            let pairs = left[first..end].iter().zip(right[column + 1 - end..column + 1 - first].iter().rev());
            pairs.for_each(|(&left, &right)| self.add_product(left, right));
        }
    }

    /// The same for a square, in which the products off the diagonal come in pairs.
    #[inline(always)]
    fn add_column_of_square(&mut self, limbs: &[u64], column: usize) {
        let mut half = Sum::default();
        half.add_column(&limbs[..column.div_ceil(2).min(limbs.len())], limbs, column);
        self.add(half.low, half.high);
        self.add(half.low, half.high);
        if let Some(&limb) = limbs.get(column / 2).filter(|_| column.is_multiple_of(2)) {
            self.add_product(limb, limb);
        }
    }

    /// Takes the lowest limb out.
    #[inline(always)]
    fn shift(&mut self) -> u64 {
        let limb = self.low as u64;
        *self = Sum { low: self.low >> 64 | u128::from(self.high) << 64, high: 0 };
        limb
    }
}

#[inline(always)]
fn write_product(product: &mut [u32], add_column: impl Fn(&mut Sum, usize)) {
    let mut sum = Sum::default();
    write_limbs(product, |column| {
        add_column(&mut sum, column);
        sum.shift()
    });
}

/// Adds `ints * factor` to a magnitude of the same length, and gives the carry.
#[inline]
pub fn add_multiple(total: &mut [u32], ints: &[u32], factor: u32) -> u32 {
    let ((odd_total, totals), (odd_int, pairs), mut carry) = (total.as_rchunks_mut::<2>(), ints.as_rchunks::<2>(), 0);
    for (total, &pair) in totals.iter_mut().zip(pairs).rev() {
        let sum = u128::from(join(pair)) * u128::from(factor) + u128::from(join(*total)) + u128::from(carry);
        (*total, carry) = (split(sum as u64), (sum >> 64) as u32);
    }
    for (total, &int) in odd_total.iter_mut().zip(odd_int) {
        [carry, *total] = split(u64::from(int) * u64::from(factor) + u64::from(*total) + u64::from(carry));
    }
    carry
}

#[inline]
fn multiply_short(product: &mut [u32], left: &[u32], right: &[u32]) {
    product.fill(0);
    for (index, &factor) in left.iter().enumerate().rev() {
        product[index] = add_multiple(&mut product[index + 1..][..right.len()], right, factor);
    }
}

/// The product is as long as both factors together.
#[inline]
pub fn multiply(product: &mut [u32], left: &[u32], right: &[u32]) {
    if product.len() <= SHORT_PRODUCT {
        multiply_short(product, left, right);
    } else {
        let (left, right) = (limbs_of(left), limbs_of(right));
        let (left, right) = (&left[..], &right[..]);
        write_product(product, |sum, column| sum.add_column(left, right, column));
    }
}

/// The product is twice as long as `ints`.
#[inline]
pub fn square(product: &mut [u32], ints: &[u32]) {
    let limbs = limbs_of(ints);
    let limbs = &limbs[..];
    write_product(product, |sum, column| sum.add_column_of_square(limbs, column));
}

/// A copy of an operand or the modulus of a Montgomery product, so that the product may overwrite the original.
pub struct Residue(Limbs);

impl Residue {
    /// Takes a magnitude of one or more whole limbs.
    #[inline]
    pub fn new(ints: &[u32]) -> Option<Self> {
        (!ints.is_empty() && ints.len().is_multiple_of(2)).then(|| Self(limbs_of(ints)))
    }
}

/// `left * right` divided by the power of two above the modulus, in the modulus's arithmetic. All four have the same
/// length, and `inverse` times the modulus is -1 in the lowest limb.
#[inline]
pub fn montgomery_multiply(product: &mut [u32], left: &Residue, right: &Residue, modulus: &Residue, inverse: u64) {
    let (left, right) = (&left.0[..], &right.0[..]);
    reduce(product, &modulus.0, inverse, |sum, column| sum.add_column(left, right, column));
}

/// [`montgomery_multiply`] of a residue by itself.
#[inline]
pub fn montgomery_square(product: &mut [u32], residue: &Residue, modulus: &Residue, inverse: u64) {
    let limbs = &residue.0[..];
    reduce(product, &modulus.0, inverse, |sum, column| sum.add_column_of_square(limbs, column));
}

/// Montgomery's reduction of the product whose columns `add_column` gives.
#[inline(always)]
fn reduce(result: &mut [u32], modulus: &[u64], inverse: u64, add_column: impl Fn(&mut Sum, usize)) {
    let (length, mut sum) = (modulus.len(), Sum::default());
    // Each limb first holds a factor of the modulus, and once that is no longer needed a limb of the result.
    let mut limbs = Limbs::from_elem(0, length);
    let limbs = &mut limbs[..];
    for column in 0..length {
        add_column(&mut sum, column);
        sum.add_column(&limbs[..column], modulus, column);
        limbs[column] = (sum.low as u64).wrapping_mul(inverse);
        sum.add_product(limbs[column], modulus[0]);
        sum.shift();
    }
    for column in length..2 * length {
        add_column(&mut sum, column);
        sum.add_column(limbs, modulus, column);
        limbs[column - length] = sum.shift();
    }
    let (is_too_large, mut borrow) = (sum.low != 0 || limbs.iter().rev().ge(modulus.iter().rev()), false);
    write_limbs(result, |position| {
        let (partial, first) = limbs[position].overflowing_sub(if is_too_large { modulus[position] } else { 0 });
        let (limb, second) = partial.overflowing_sub(borrow.into());
        borrow = first | second;
        limb
    });
}
