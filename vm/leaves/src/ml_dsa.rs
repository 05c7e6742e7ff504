//! The transforms of ML-DSA (FIPS 204), which no crate offers by themselves. As in the class library, sums are not
//! reduced, and the inverse leaves a factor of 256.

use crate::butterflies::{HALF, interleave, separate};

pub type Polynomial = [i32; 256];

const Q: i64 = 8_380_417;
/// Its product with `Q` is 1 modulo 2^32.
const Q_INVERSE: i32 = 58_728_449;
const LAYERS: usize = 8;

/// The 512th root of unity to the power of `number` with its bits reversed, times 2^32, which [`times`] cancels.
const fn factor(number: usize) -> i32 {
    let (mut power, mut count) = ((1 << 32) % Q, 0);
    while count < (number as u8).reverse_bits() {
        (power, count) = (power * 1753 % Q, count + 1);
    }
    ((power + Q / 2) % Q - Q / 2) as i32
}

/// For the transform and its inverse, each pair's factor in each layer.
static FACTORS: [[[i32; HALF]; LAYERS]; 2] = {
    let (mut all, mut at) = ([[[0; HALF]; LAYERS]; 2], 0);
    while at < LAYERS * HALF {
        let (layer, pair) = (at / HALF, at % HALF);
        let group = pair % (1 << layer);
        (all[0][layer][pair], all[1][layer][pair]) = (factor((1 << layer) + group), -factor((2 << layer) - 1 - group));
        at += 1;
    }
    all
};

/// Montgomery's product: the true one divided by 2^32.
#[inline(always)]
fn times(left: i32, right: i32) -> i32 {
    let high = |left: i32, right: i64| ((i64::from(left) * right) >> 32) as i32;
    high(left, right.into()) - high(left.wrapping_mul(right).wrapping_mul(Q_INVERSE), Q)
}

#[inline(always)]
pub fn transform(polynomial: &mut Polynomial) {
    for factors in &FACTORS[0] {
        *polynomial = interleave(polynomial, |pair, low, high| {
            let product = times(high, factors[pair]);
            [low.wrapping_add(product), low.wrapping_sub(product)]
        });
    }
}

#[inline(always)]
pub fn transform_back(polynomial: &mut Polynomial) {
    for factors in FACTORS[1].iter().rev() {
        *polynomial = separate(polynomial, |pair, low, high| {
            [low.wrapping_add(high), times(low.wrapping_sub(high), factors[pair])]
        });
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn a_product_by_transforms_is_the_one_by_hand() {
        let mut random = fastrand::Rng::with_seed(9);
        for round in 0..10 {
            let mut coefficient = |_| if round == 0 { Q as i32 - 1 } else { random.i32(1 - Q as i32..Q as i32) };
            let [mut left, mut right]: [Polynomial; 2] = [from_fn(&mut coefficient), from_fn(&mut coefficient)];
            let mut expected = [0; 256];
            for (i, j) in (0..256).flat_map(|i| (0..256).map(move |j| (i, j))) {
                expected[(i + j) % 256] += i64::from(left[i]) * i64::from(right[j]) * if i + j < 256 { 1 } else { -1 };
            }
            [&mut left, &mut right].into_iter().for_each(transform);
            let mut product = from_fn(|index| (i64::from(left[index]) * i64::from(right[index]) % Q) as i32);
            transform_back(&mut product);
            assert!(
                product.iter().zip(expected).all(|(&got, expected)| (i64::from(got) - expected % Q * 256) % Q == 0)
            );
        }
    }
}
