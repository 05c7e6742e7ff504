//! Seeded random choices.

use std::cell::RefCell;

/// Its methods take `&self`, so that a choice can be an argument to one of the generator's `&mut self` methods.
pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(seed)))
    }

    /// From `low` to `high`, both included.
    pub fn between(&self, low: i64, high: i64) -> i64 {
        self.0.borrow_mut().i64(low..=high)
    }

    pub fn below(&self, end: i64) -> i64 {
        self.between(0, end - 1)
    }

    pub fn chance(&self, percent: i64) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as i64) as usize].clone()
    }

    /// One of the words of `choices`.
    pub fn word(&self, choices: &'static str) -> &'static str {
        self.pick(&choices.split_whitespace().collect::<Vec<_>>())
    }

    pub fn weighted<T: Copy>(&self, choices: &[(u32, T)]) -> T {
        let mut left = self.below(choices.iter().map(|(weight, _)| i64::from(*weight)).sum());
        for &(weight, choice) in choices {
            left -= i64::from(weight);
            if left < 0 {
                return choice;
            }
        }
        unreachable!("the roll is below the sum of the weights")
    }
}
