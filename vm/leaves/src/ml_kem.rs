//! The polynomial arithmetic of ML-KEM (FIPS 203), which no crate offers by itself. Any short may be a coefficient, and
//! each result lies strictly between `-Q` and `Q`.

use std::array::from_fn;

use crate::butterflies::{HALF, interleave, separate};

pub type Polynomial = [i16; 256];

const Q: i32 = 3329;
/// Its product with `Q` is 1 modulo 2^16.
const Q_INVERSE: i16 = -3327;
const LAYERS: usize = 7;

/// `value` times 2^16, which [`times`] cancels.
const fn factor(value: i32) -> i16 {
    (((value << 16) + Q / 2) % Q - Q / 2) as i16
}

/// The 256th root of unity, to the power of `exponent`.
const fn root(exponent: usize) -> i32 {
    let (mut power, mut count) = (1, 0);
    while count < exponent % 256 {
        (power, count) = (power * 17 % Q, count + 1);
    }
    power
}

/// For each pair, its factor in each layer of the transform, in each layer of the inverse, and in a product.
struct Factors([[i16; HALF]; LAYERS], [[i16; HALF]; LAYERS], [i16; HALF]);

static FACTORS: Factors = {
    const fn reversed(number: usize) -> usize {
        (number as u8).reverse_bits() as usize >> 1
    }
    let (mut all, mut at) = (Factors([[0; HALF]; LAYERS], [[0; HALF]; LAYERS], [0; HALF]), 0);
    while at < LAYERS * HALF {
        let (layer, pair) = (at / HALF, at % HALF);
        let exponent = reversed((1 << layer) + pair % (1 << layer));
        (all.0[layer][pair], all.1[layer][pair]) = (factor(root(exponent)), factor(root(256 - exponent)));
        all.2[pair] = factor(root(2 * reversed(pair) + 1));
        at += 1;
    }
    all
};

/// Montgomery's product: the true one divided by 2^16. With a [`factor`] it is less than three quarters of `Q`.
#[inline(always)]
fn times(left: i16, right: i16) -> i16 {
    let high = |left: i16, right: i32| ((i32::from(left) * right) >> 16) as i16;
    high(left, right.into()) - high(left.wrapping_mul(right).wrapping_mul(Q_INVERSE), Q)
}

#[inline(always)]
fn reduced(value: i16) -> i16 {
    times(value, factor(1))
}

#[inline(always)]
pub fn transform(polynomial: &Polynomial) -> Polynomial {
    let mut now = from_fn(|index| reduced(polynomial[index]));
    for factors in &FACTORS.0 {
        now = interleave(&now, |pair, low, high| {
            let product = times(high, factors[pair]);
            [low + product, low - product]
        });
    }
    interleave(&now, |_, low, high| [reduced(low), reduced(high)])
}

#[inline(always)]
pub fn transform_back(polynomial: &Polynomial) -> Polynomial {
    /// The inverse of 128, since each layer doubles.
    const SCALE: i16 = factor(3303);
    let mut now = separate(polynomial, |_, low, high| [times(low, SCALE), times(high, SCALE)]);
    for factors in FACTORS.1.iter().rev() {
        now = separate(&now, |pair, low, high| [reduced(low + high), times(low - high, factors[pair])]);
    }
    now
}

/// Of two transformed polynomials.
#[inline(always)]
pub fn multiply(left: &Polynomial, right: &Polynomial) -> Polynomial {
    const TO_FACTOR: i16 = factor((1 << 16) % Q);
    let mut product = [0; 256];
    for pair in 0..HALF {
        let (a, b) = (times(left[2 * pair], TO_FACTOR), times(left[2 * pair + 1], TO_FACTOR));
        let (c, d) = (right[2 * pair], right[2 * pair + 1]);
        product[2 * pair] = reduced(times(a, c) + times(times(b, d), FACTORS.2[pair]));
        product[2 * pair + 1] = reduced(times(a, d) + times(b, c));
    }
    product
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_by_transforms_is_the_one_by_hand() {
        let mut random = fastrand::Rng::with_seed(9);
        for round in 0..20 {
            let mut coefficient =
                |_| if round < 4 { [i16::MIN, i16::MAX][random.usize(..=round % 2)] } else { random.i16(..) };
            let [left, right]: [Polynomial; 2] = [from_fn(&mut coefficient), from_fn(&mut coefficient)];
            let mut expected = [0_i64; 256];
            for (i, j) in (0..256).flat_map(|i| (0..256).map(move |j| (i, j))) {
                expected[(i + j) % 256] += i64::from(left[i]) * i64::from(right[j]) * if i + j < 256 { 1 } else { -1 };
            }
            let product = transform_back(&multiply(&transform(&left), &transform(&right)));
            assert!(
                product.iter().zip(expected).all(|(&got, expected)| (i64::from(got) - expected) % i64::from(Q) == 0)
            );
            let all = [product, transform(&left), transform_back(&left), multiply(&left, &right)];
            assert!(all.as_flattened().iter().all(|&coefficient| i32::from(coefficient).abs() < Q));
        }
    }
}
