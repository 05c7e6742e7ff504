//! Each routine against published examples, and against naive code on seeded random input.

mod aes;
mod big_numbers;
mod digests;
mod remainders;
mod text;

fn bytes(digits: &str) -> Vec<u8> {
    hex::decode(digits).unwrap()
}

fn random_bytes(random: &mut fastrand::Rng, count: usize) -> Vec<u8> {
    (0..count).map(|_| random.u8(..)).collect()
}
