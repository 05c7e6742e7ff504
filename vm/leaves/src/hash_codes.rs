//! The hash code that Java gives strings and arrays.

const HASH_FACTOR: i32 = 31;

/// Takes in as many groups of `N` items as there are, with a sum for each place in a group. Gives the items left.
#[inline(always)]
fn hash_groups<'a, T: Copy + Into<i32>, const N: usize>(hash: &mut i32, items: &'a [T]) -> &'a [T] {
    let weights = const {
        let (mut weights, mut place) = ([0; N], 0);
        while place < N {
            weights[place] = HASH_FACTOR.wrapping_pow((N - 1 - place) as u32);
            place += 1;
        }
        weights
    };
    let ((groups, rest), step) = (items.as_chunks::<N>(), weights[0].wrapping_mul(HASH_FACTOR));
    if !groups.is_empty() {
        let mut sums = [0_i32; N];
        for group in groups {
            *hash = hash.wrapping_mul(step);
            sums.iter_mut().zip(group).for_each(|(sum, &item)| *sum = sum.wrapping_mul(step).wrapping_add(item.into()));
        }
        *hash = sums.iter().zip(weights).fold(*hash, |hash, (sum, weight)| hash.wrapping_add(sum.wrapping_mul(weight)));
    }
    rest
}

/// Continues `hash` over the items: times 31, plus the next.
///
/// # Safety
/// The processor has AVX2.
#[target_feature(enable = "avx2")]
pub fn hash<T: Copy + Into<i32>>(mut hash: i32, items: &[T]) -> i32 {
    let rest = hash_groups::<T, 32>(&mut hash, items);
    let rest = hash_groups::<T, 8>(&mut hash, rest);
    rest.iter().fold(hash, |hash, &item| hash.wrapping_mul(HASH_FACTOR).wrapping_add(item.into()))
}
