use derny_leaves::comparison::{compare, first_difference};
use derny_leaves::search::{GaveUp, find};
use derny_leaves::{Unit, encodings, hash_codes};
use fastrand::Rng;

use crate::random_bytes;

/// Units that share a byte, so that code which looks at only one of the two goes wrong.
const UNITS: [u16; 4] = [0x61, 0xe9, 0x6161, 0xff61];
const BYTES: [u8; 2] = [0x61, 0xe9];

fn text<T: Copy>(random: &mut Rng, alphabet: &[T], longest: usize) -> Vec<T> {
    (0..random.usize(..=longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

fn wide(text: &[impl Unit]) -> Vec<i32> {
    text.iter().map(|&unit| unit.into()).collect()
}

fn check_comparisons<T: Unit>(alphabet: &[T]) {
    let mut random = Rng::with_seed(5);
    for _ in 0..5000 {
        let start = text(&mut random, alphabet, 70);
        let [ours, theirs] = [(); 2].map(|()| [start.clone(), text(&mut random, alphabet, 6)].concat());
        let (left, right) = (wide(&ours), wide(&theirs));
        let index = left.iter().zip(&right).position(|(left, right)| left != right);
        assert_eq!(first_difference(&ours, &theirs), index);
        let order = index.map_or(left.len() as i32 - right.len() as i32, |index| left[index] - right[index]);
        assert_eq!(compare(&ours, &theirs), order);
    }
}

#[test]
fn comparisons() {
    check_comparisons(&BYTES);
    check_comparisons(&UNITS);
}

fn check_searches(text_alphabet: &[impl Unit], pattern_alphabet: &[impl Unit]) {
    let mut random = Rng::with_seed(6);
    for _ in 0..5000 {
        let (whole, pattern) = (text(&mut random, text_alphabet, 90), text(&mut random, pattern_alphabet, 7));
        let (units, wanted) = (wide(&whole), wide(&pattern));
        let expected = (0..=units.len()).find(|&place| units[place..].starts_with(&wanted));
        assert_eq!(find(&whole, &pattern, usize::MAX), Ok(expected));
    }
}

#[test]
fn searches() {
    check_searches(&BYTES, &BYTES);
    check_searches(&UNITS, &UNITS);
    check_searches(&UNITS, &BYTES);
}

#[test]
fn a_search_gives_up_after_too_many_near_misses() {
    assert_eq!(find(&[b'a'; 100], b"aaaba", 1000), Ok(None));
    assert_eq!(find(&[b'a'; 100], b"aaaba", 100), Err(GaveUp));
}

#[test]
fn hash_codes() {
    fn check<T: hash_codes::Element>(start: i32, items: &[T]) {
        assert!(is_x86_feature_detected!("avx2"), "this test needs AVX2");
        let expected = items.iter().fold(start, |hash, &item| hash.wrapping_mul(31).wrapping_add(item.into()));
        // SAFETY: the processor has the instructions.
        assert_eq!(unsafe { hash_codes::hash(start, items) }, expected);
    }
    let mut random = Rng::with_seed(7);
    for _ in 0..1000 {
        check(random.i32(..), &text(&mut random, &[0, 0x61, u8::MAX], 400));
        check(random.i32(..), &text(&mut random, &[0, 0x6161, 0x8000, u16::MAX], 150));
        check(random.i32(..), &text(&mut random, &[i8::MIN, -1, i8::MAX], 400));
        check(random.i32(..), &text(&mut random, &[i16::MIN, -1, i16::MAX], 150));
        check(random.i32(..), &text(&mut random, &[i32::MIN, -1, i32::MAX], 150));
    }
}

#[test]
fn scanning_widening_and_narrowing() {
    let mut random = Rng::with_seed(8);
    for _ in 0..3000 {
        let [start, end] = [(&[1, 0x7f][..], 70), (&[0, 1, 0x7f, 0x80, 0xff, 0x100, 0x8000], 20)]
            .map(|(alphabet, longest)| text::<u16>(&mut random, alphabet, longest));
        let units = [start, end].concat();
        let bytes: Vec<u8> = units.iter().map(|&unit| unit as u8).collect();
        assert_eq!(encodings::count_ascii(&bytes), bytes.iter().take_while(|byte| byte.is_ascii()).count());
        assert_eq!(
            encodings::count_non_zero_ascii(&bytes),
            bytes.iter().take_while(|byte| matches!(byte, 1..0x80)).count()
        );
        let mut widened = vec![7; bytes.len()];
        encodings::widen(&mut widened, &bytes);
        assert_eq!(wide(&widened), wide(&bytes));
        for limit in [0x80, 0x100] {
            let (fitting, mut narrowed) =
                (units.iter().take_while(|&&unit| unit < limit).count(), vec![7; units.len()]);
            assert_eq!(encodings::narrow(&mut narrowed, &units, limit), fitting);
            assert_eq!(narrowed, [&bytes[..fitting], &vec![7; units.len() - fitting]].concat());
        }
    }
}

/// `after` follows the digits, and starts with no whole group of them.
fn check_base64(bytes: &[u8], digits: &[u8], after: &[u8], is_for_urls: bool) {
    let (alphabet, text) = (derny_leaves::base64::Alphabet::of(is_for_urls), [digits, after].concat());
    let has_avx512 = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vbmi");
    for is_wide in [false, has_avx512] {
        let (mut encoded, mut decoded) = (vec![0; digits.len()], vec![7; bytes.len() + 99]);
        let counts = match is_wide {
            // SAFETY: the processor has the features.
            true => unsafe {
                [alphabet.encode_widely(&mut encoded, bytes), alphabet.decode_widely(&mut decoded, &text)]
            },
            false => [alphabet.encode(&mut encoded, bytes), alphabet.decode(&mut decoded, &text)],
        };
        assert_eq!(counts, [Some(digits.len()), Some(bytes.len())]);
        assert_eq!((&encoded[..], decoded), (digits, [bytes, &[7; 99]].concat()));
    }
}

#[test]
fn base64() {
    // From RFC 4648, section 10.
    check_base64(b"foobar", b"Zm9vYmFy", b"", false);
    let mut random = Rng::with_seed(9);
    for (signs, is_for_urls) in [(b"+/", false), (b"-_", true)] {
        let alphabet: Vec<u8> = (b'A'..=b'Z').chain(b'a'..=b'z').chain(b'0'..=b'9').chain(*signs).collect();
        for other in 0..=255 {
            let bytes = random_bytes(&mut random, 3 * usize::from(other % 50));
            let numbers =
                bytes.chunks(3).map(|group| group.iter().fold(0, |bits, &byte| bits << 8 | usize::from(byte)));
            let digits: Vec<u8> =
                numbers.flat_map(|bits| [18, 12, 6, 0].map(|shift| alphabet[bits >> shift & 63])).collect();
            let rest: &[u8] = if alphabet.contains(&other) { b"" } else { &[b'A'; 80] };
            check_base64(&bytes, &digits, &[b"AA", &[other][..], rest].concat(), is_for_urls);
        }
    }
}
