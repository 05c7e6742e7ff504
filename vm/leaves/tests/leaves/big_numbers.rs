use derny_leaves::big_numbers::{self, Residue};
use fastrand::Rng;
use num_bigint::BigUint;

/// Ints that are all zeros or all ones are common, since they make the longest carries.
fn magnitude(random: &mut Rng, length: usize) -> Vec<u32> {
    let choices = random.usize(1..=4);
    (0..length).map(|_| [u32::MAX, 0, random.u32(..), random.u32(..)][random.usize(..choices)]).collect()
}

fn value(ints: &[u32]) -> BigUint {
    BigUint::new(ints.iter().rev().copied().collect())
}

#[test]
fn products_squares_and_multiples() {
    let mut random = Rng::with_seed(3);
    for round in 0..2000 {
        let lengths = [(); 2].map(|()| random.usize(1..if round % 2 == 0 { 8 } else { 150 }));
        let [left, right] = lengths.map(|length| magnitude(&mut random, length));
        let mut product = magnitude(&mut random, left.len() + right.len());
        big_numbers::multiply(&mut product, &left, &right);
        assert_eq!(value(&product), value(&left) * value(&right));

        let mut square = magnitude(&mut random, 2 * left.len());
        big_numbers::square(&mut square, &left);
        assert_eq!(value(&square), value(&left).pow(2));

        let mut total = magnitude(&mut random, left.len());
        let expected = value(&total) + value(&left) * right[0];
        let carry = big_numbers::add_multiple(&mut total, &left, right[0]);
        total.insert(0, carry);
        assert_eq!(value(&total), expected);
    }
}

#[test]
fn montgomery_products() {
    let mut random = Rng::with_seed(4);
    for length in (2..=140).step_by(2).cycle().take(700) {
        let [mut left, mut right, mut modulus] = [(); 3].map(|()| magnitude(&mut random, length));
        modulus[0] |= 2;
        modulus[length - 1] |= 1;
        (left[0], right[0]) = (left[0].min(modulus[0] - 1), right[0].min(modulus[0] - 1));
        let inverse = value(&modulus).modinv(&(BigUint::from(1_u8) << 64)).unwrap().to_u64_digits()[0].wrapping_neg();
        let check = |product: &[u32], other: &[u32]| {
            assert!(value(product) < value(&modulus));
            assert_eq!(
                (value(product) << (32 * length)) % value(&modulus),
                value(&left) * value(other) % value(&modulus)
            );
        };
        let ([x, y, n], mut product) =
            ([&left, &right, &modulus].map(|ints| Residue::new(ints).unwrap()), vec![0; length]);
        big_numbers::montgomery_multiply(&mut product, &x, &y, &n, inverse);
        check(&product, &right);
        big_numbers::montgomery_square(&mut product, &x, &n, inverse);
        check(&product, &left);
    }
    assert!(Residue::new(&[]).is_none() && Residue::new(&[1, 2, 3]).is_none());
}
