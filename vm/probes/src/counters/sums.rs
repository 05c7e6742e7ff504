//! Sums of whole numbers that may be large, such as addresses or sizes. Unlike a count, such a sum can outgrow a word.

use super::sheets::Words;

/// An add to one need not wait for an add to another.
const STRIPES: usize = 8;

/// Signed words to add to, and one more that goes up or down by one whenever such an add overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sum(Words);

impl Sum {
    /// `None` if the threads have no room for it.
    pub(super) fn new() -> Option<Self> {
        Words::reserve(STRIPES as u32 + 1).map(Self)
    }

    /// The offset from `r15` of one of its words. Any `choice` will do.
    pub fn word(self, choice: usize) -> i32 {
        self.0.offset() + 8 * (choice % STRIPES) as i32
    }

    pub fn overflows(self) -> i32 {
        self.0.offset() + 8 * STRIPES as i32
    }

    pub(super) fn get(self) -> i128 {
        let mut total = 0;
        self.0.visit(|words| {
            let value = |index: usize| i128::from(words[index].load(std::sync::atomic::Ordering::Relaxed));
            total += (0..STRIPES).map(value).sum::<i128>() + (value(STRIPES) << 64);
        });
        total
    }
}
