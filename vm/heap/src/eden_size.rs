//! How large eden should be. A larger one gives objects more time to die, but costs memory and page faults.

use std::time::Duration;

use crate::{MB, spaces};

/// Small enough to stay in the processor's last cache, and enough for a short program never to collect.
const INITIAL_SIZE: usize = 8 * MB;
/// Roughly the page faults that a megabyte of eden brings, with the survivor and old memory that it fills.
const FIRST_TOUCH_PER_MB: Duration = Duration::from_micros(700);
const MOST_RELUCTANCE: u32 = 256;

/// The nursery collections since eden last changed size.
#[derive(Default)]
struct Record {
    pauses: Duration,
    allocated: usize,
    survived: usize,
}

pub(crate) struct EdenSize {
    target: usize,
    /// A moving average of the share of the time that nursery collections take.
    time_share: f64,
    record: Record,
    /// The survival rate before the latest change, if that was a doubling.
    rate_at_half_size: Option<f64>,
    /// Grows with each doubling in a row that let no more objects die.
    reluctance: u32,
}

fn clamp(size: usize) -> usize {
    size.max(INITIAL_SIZE).max(spaces::initial_size() / 4).min(spaces::largest_eden())
}

impl EdenSize {
    pub fn new() -> Self {
        Self { target: clamp(0), time_share: 0.0, record: Record::default(), rate_at_half_size: None, reluctance: 1 }
    }

    /// Eden's size when the heap has room for it.
    pub fn target(&self) -> usize {
        self.target
    }

    pub fn halve(&mut self) {
        self.resize(self.target / 2, None);
    }

    fn resize(&mut self, size: usize, rate_at_half_size: Option<f64>) {
        let target = clamp(size);
        // Expect the new size to work, or the average would ask for the same change again.
        self.time_share *= self.target as f64 / target as f64;
        (self.target, self.record, self.rate_at_half_size) = (target, Record::default(), rate_at_half_size);
    }

    /// Learns from a collection that ended `cycle` after the previous one, and found `survived` bytes of eden live.
    pub fn adapt(&mut self, pause: Duration, cycle: Duration, survived: usize) {
        self.time_share = (self.time_share + pause.as_secs_f64() / cycle.as_secs_f64().max(1e-6)) / 2.0;
        self.record.pauses += pause;
        self.record.allocated += spaces::EDEN.capacity();
        self.record.survived += survived;

        // The larger eden is, the more time a doubling has to save: 1.4% at 8 MB, 5.7% at 128 MB.
        let tolerated = 0.005 * (self.target as f64 / MB as f64).sqrt();
        if self.time_share > tolerated {
            self.consider_doubling();
        } else if self.time_share < 0.15 * tolerated {
            self.reluctance = 1;
            self.resize(self.target / 4 * 3, None);
        }
    }

    /// Doubles once the pauses at this size have cost more than the new memory will.
    fn consider_doubling(&mut self) {
        let rate = self.record.survived as f64 / self.record.allocated.max(1) as f64;
        // Where next to nothing survives, the pauses are the cost of the roots, which any doubling halves.
        let was_futile = rate > 0.02 && self.rate_at_half_size.is_some_and(|before| rate > 0.9 * before);
        let reluctance =
            if was_futile { (self.reluctance * 4).min(MOST_RELUCTANCE) } else { self.reluctance.div_ceil(2) };
        if self.record.pauses > FIRST_TOUCH_PER_MB * (self.target / MB) as u32 * reluctance {
            self.reluctance = reluctance;
            self.resize(self.target * 2, Some(rate));
        }
    }
}
