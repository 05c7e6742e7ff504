use derny_leaves::remainders::remainder;

#[test]
fn remainders_are_those_of_the_library() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [0.0, -0.0, 1.0, -1.0, 0.1, 3.0, 5e-324, f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, f64::NAN];
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&left| edges.map(|right| (left, right))));
    for _ in 0..200_000 {
        let divisor = f64::from_bits(random.u64(..));
        let multiple = divisor * (random.i64(..) >> random.u32(..64)) as f64;
        pairs.extend([multiple, multiple.next_up(), multiple.next_down()].map(|dividend| (dividend, divisor)));
    }
    for (dividend, divisor) in pairs {
        let (ours, theirs) = (remainder(dividend, divisor), dividend % divisor);
        assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(), "{dividend:e} % {divisor:e}");
    }
}
