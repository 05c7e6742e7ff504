//! The adapters of AES and its modes, of GCM's hash, of ChaCha20-Poly1305, and of ML-KEM and ML-DSA.
//! The compiler uses these only where the processor has AVX2, and those of AES and GCM only with AES-NI too.

use std::cell::Cell;

use derny_leaves::aes::{self, BLOCK, Block, Keys, Stream};
use derny_leaves::{chacha, ghash, ml_dsa, ml_kem, poly1305};
use derny_model::classes::known::KnownField;
use derny_model::known_members;

use super::arguments::{Array, Heap, Reference, SharedBytes};
use crate::leaves::arguments::method_leaves;

known_members! {
    AES = "com/sun/crypto/provider/AESCrypt" { field AES_KEYS = "K" "[I"; }
    MODE = "com/sun/crypto/provider/FeedbackCipher" {
        field MODE_CIPHER = "embeddedCipher" "Lcom/sun/crypto/provider/SymmetricCipher;";
    }
    CHAINING = "com/sun/crypto/provider/CipherBlockChaining" { field CHAINING_PREVIOUS = "r" "[B"; }
    COUNTER_MODE = "com/sun/crypto/provider/CounterMode" {
        field COUNTER = "counter" "[B";
        field COUNTER_PAD = "encryptedCounter" "[B";
        field COUNTER_PAD_USED = "used" "I";
    }
}

#[inline(always)]
fn block_at<'heap>(heap: SharedBytes<'heap>, array: Array<u8>, from: i32) -> Option<&'heap Block> {
    heap.cells(array, from, BLOCK as i32)?.first_chunk()
}

/// # Safety
/// The mode has the field, which is an array of bytes.
#[inline(always)]
unsafe fn block_in<'heap>(heap: SharedBytes<'heap>, mode: Reference, field: &KnownField) -> Option<&'heap Block> {
    // SAFETY: the caller vouches for the field.
    block_at(heap, unsafe { mode.field(field)?.as_array() }, 0)
}

#[inline(always)]
fn keys_of<'heap>(heap: SharedBytes<'heap>, cipher: Reference) -> Option<Keys<'heap>> {
    (Some(cipher.object()?.class()) == AES.loaded()).then_some(())?;
    // SAFETY: that class has the field, which is an array of ints.
    Keys::new(heap.ints(unsafe { cipher.field(&AES_KEYS)?.as_array() })?)
}

/// One call of a mode of AES. Its output is its input, or lies apart from it.
struct Job<'heap> {
    keys: Keys<'heap>,
    input: &'heap [Cell<u8>],
    output: &'heap [Cell<u8>],
}

impl<'heap> Job<'heap> {
    #[inline(always)]
    fn new(
        heap: SharedBytes<'heap>,
        cipher: Reference,
        (input, from): (Array<u8>, i32),
        (output, to): (Array<u8>, i32),
        count: i32,
    ) -> Option<Self> {
        let (input, output) = (heap.cells(input, from, count)?, heap.cells(output, to, count)?);
        let job = Self { keys: keys_of(heap, cipher)?, input, output };
        (input.as_ptr() == output.as_ptr() || job.lies_apart()).then_some(job)
    }

    #[inline(always)]
    fn lies_apart(&self) -> bool {
        self.input.as_ptr().addr().abs_diff(self.output.as_ptr().addr()) >= self.input.len()
    }

    #[inline(always)]
    fn whole_blocks(&self) -> Option<(&'heap [Block], &'heap [Block])> {
        self.input.len().is_multiple_of(BLOCK).then_some((self.input.as_chunks().0, self.output.as_chunks().0))
    }
}

#[inline(always)]
fn hash(heap: &mut Heap, bytes: Array<u8>, from: i32, blocks: i32, state: Array<u64>, key: Array<u64>) -> Option<i32> {
    let (state, heap) = heap.write(state, 0, 2)?;
    let blocks = heap.read(bytes, from, blocks.checked_mul(BLOCK as i32)?)?.as_chunks().0;
    ghash::absorb(state.first_chunk_mut()?, *heap.read(key, 0, 2)?.first_chunk()?, blocks);
    Some(0)
}

#[inline(always)]
fn coefficients<'heap>(heap: &'heap Heap, array: Array<i16>) -> Option<&'heap ml_kem::Polynomial> {
    heap.read(array, 0, array.length()?)?.first_chunk()
}

/// Gives what the library's methods do.
#[inline(always)]
fn set_coefficients(heap: &mut Heap, array: Array<i16>, coefficients: &ml_kem::Polynomial) -> Option<i32> {
    *heap.write(array, 0, array.length()?)?.0.first_chunk_mut()? = *coefficients;
    Some(1)
}

/// # Safety
/// The receiver is a mode, and the processor has AES-NI.
#[inline(always)]
unsafe fn crypt_each<const DECRYPTS: bool>(
    heap: &mut Heap,
    mode: Reference,
    input: (Array<u8>, i32),
    output: (Array<u8>, i32),
    count: i32,
) -> Option<i32> {
    // SAFETY: the caller's promises.
    unsafe {
        let job = Job::new(heap.share_bytes(), mode.field(&MODE_CIPHER)?, input, output, count)?;
        let (input, output) = job.whole_blocks()?;
        aes::crypt_each::<DECRYPTS>(job.keys, input, output);
    }
    Some(count)
}

method_leaves! {
    #[target_feature(enable = "aes,ssse3")]
    fn encrypt_each(heap, mode: Reference, input: Array<u8>, from: i32, count: i32, output: Array<u8>, to: i32) {
        // SAFETY: the receiver is the mode whose method this stands for.
        unsafe { crypt_each::<false>(heap, mode, (input, from), (output, to), count) }
    }

    #[target_feature(enable = "aes,ssse3")]
    fn decrypt_each(heap, mode: Reference, input: Array<u8>, from: i32, count: i32, output: Array<u8>, to: i32) {
        // SAFETY: the receiver is the mode whose method this stands for.
        unsafe { crypt_each::<true>(heap, mode, (input, from), (output, to), count) }
    }

    #[target_feature(enable = "aes,ssse3")]
    fn encrypt_block(heap, cipher: Reference, input: Array<u8>, from: i32, output: Array<u8>, to: i32) {
        let heap = heap.share_bytes();
        aes::encrypt_block(keys_of(heap, cipher)?, block_at(heap, input, from)?, block_at(heap, output, to)?);
        Some(0)
    }

    #[target_feature(enable = "aes,ssse3")]
    fn decrypt_block(heap, cipher: Reference, input: Array<u8>, from: i32, output: Array<u8>, to: i32) {
        let heap = heap.share_bytes();
        aes::decrypt_block(keys_of(heap, cipher)?, block_at(heap, input, from)?, block_at(heap, output, to)?);
        Some(0)
    }

    #[target_feature(enable = "aes,ssse3")]
    fn encrypt_chained(heap, mode: Reference, input: Array<u8>, from: i32, count: i32, output: Array<u8>, to: i32) {
        let heap = heap.share_bytes();
        // SAFETY: the receiver is the mode whose method this stands for.
        let (cipher, saved) = unsafe { (mode.field(&MODE_CIPHER)?, block_in(heap, mode, &CHAINING_PREVIOUS)?) };
        let job = Job::new(heap, cipher, (input, from), (output, to), count)?;
        let (input, output) = job.whole_blocks()?;
        aes::encrypt_chained(job.keys, saved, input, output);
        Some(count)
    }

    #[target_feature(enable = "aes,ssse3")]
    fn decrypt_chained(heap, mode: Reference, input: Array<u8>, from: i32, count: i32, output: Array<u8>, to: i32) {
        let heap = heap.share_bytes();
        // SAFETY: the receiver is the mode whose method this stands for.
        let (cipher, saved) = unsafe { (mode.field(&MODE_CIPHER)?, block_in(heap, mode, &CHAINING_PREVIOUS)?) };
        let job = Job::new(heap, cipher, (input, from), (output, to), count).filter(Job::lies_apart)?;
        let (input, output) = job.whole_blocks()?;
        aes::decrypt_chained(job.keys, saved, input, output);
        Some(count)
    }

    /// Gives how many bytes of the last pad have been used, for generated code to store.
    #[target_feature(enable = "aes,ssse3")]
    fn crypt_by_counter(heap, mode: Reference, input: Array<u8>, from: i32, count: i32, output: Array<u8>, to: i32) {
        let heap = heap.share_bytes();
        // SAFETY: the receiver is the mode whose method this stands for.
        let (cipher, counter, pad) = unsafe {
            (mode.field(&MODE_CIPHER)?, block_in(heap, mode, &COUNTER)?, block_in(heap, mode, &COUNTER_PAD)?)
        };
        let Job { keys, input, output } = Job::new(heap, cipher, (input, from), (output, to), count)?;
        let used = Some(mode.object()?.get::<i32>(&COUNTER_PAD_USED) as usize).filter(|&used| used <= BLOCK)?;
        Some(aes::crypt_by_counter(keys, Stream { counter, pad, used }, input, output) as i32)
    }

    fn hash_blocks(heap, bytes: Array<u8>, from: i32, blocks: i32, state: Array<u64>, key: Array<u64>) {
        hash(heap, bytes, from, blocks, state, key)
    }

    /// Gives how many bytes it has made.
    fn chacha_blocks(heap, state: Array<u32>, stream: Array<u8>) {
        let (stream, heap) = heap.write(stream, 0, size_of::<chacha::Stream>() as i32)?;
        chacha::key_stream(heap.read(state, 0, 16)?.first_chunk()?, stream.first_chunk_mut()?)?;
        Some(stream.len() as i32)
    }

    fn poly1305_blocks(heap, _mac: Reference, bytes: Array<u8>, from: i32, count: i32, sum: Array<i64>, key: Array<i64>) {
        let (sum, heap) = heap.write(sum, 0, 5)?;
        let (key, blocks) = (*heap.read(key, 0, 5)?.first_chunk()?, heap.read(bytes, from, count)?.as_chunks().0);
        poly1305::absorb(sum.first_chunk_mut()?, key, blocks);
        Some(0)
    }

    #[target_feature(enable = "avx2")]
    fn ml_kem_transform(heap, polynomial: Array<i16>) {
        let transformed = ml_kem::transform(coefficients(heap, polynomial)?);
        set_coefficients(heap, polynomial, &transformed)
    }

    #[target_feature(enable = "avx2")]
    fn ml_kem_transform_back(heap, polynomial: Array<i16>) {
        let original = ml_kem::transform_back(coefficients(heap, polynomial)?);
        set_coefficients(heap, polynomial, &original)
    }

    #[target_feature(enable = "avx2")]
    fn ml_kem_multiply(heap, result: Array<i16>, left: Array<i16>, right: Array<i16>) {
        let product = ml_kem::multiply(coefficients(heap, left)?, coefficients(heap, right)?);
        set_coefficients(heap, result, &product)
    }

    #[target_feature(enable = "avx2")]
    fn ml_dsa_transform(heap, polynomial: Array<i32>) {
        heap.write(polynomial, 0, 256)?.0.first_chunk_mut().map(ml_dsa::transform).map(|()| 1)
    }

    #[target_feature(enable = "avx2")]
    fn ml_dsa_transform_back(heap, polynomial: Array<i32>) {
        heap.write(polynomial, 0, 256)?.0.first_chunk_mut().map(ml_dsa::transform_back).map(|()| 1)
    }

    fn hash_block(heap, bytes: Array<u8>, from: i32, state: Array<u64>, key: Array<u64>) {
        hash(heap, bytes, from, 1, state, key)
    }
}
