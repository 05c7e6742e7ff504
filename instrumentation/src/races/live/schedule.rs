//! When the detector stops the world to forget the records that every thread has heard of.
//!
//! An attempt looks at every shadow, and its time is lost on those that stay. So most are only checks for whether nothing
//! would stay, which look at the threads alone. Those come ever more rarely after a sampling period.

/// The work that the program gets to do for each thing that was looked at in vain.
const WORK_PER_KEPT: u64 = 1000;
/// In lengths of the last sampling period.
const PAUSE_BETWEEN_ATTEMPTS: u64 = 200;
const LONGEST_PAUSE: u64 = 64;
/// For a policy that samples calls and no periods.
const USUAL_LENGTH: u64 = 250_000;

/// Times are in work.
pub struct Schedule {
    length: u64,
    /// From the next check to the one after, in lengths.
    pause: u64,
    next_check: u64,
    next_attempt: u64,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { length: USUAL_LENGTH, pause: 1, next_check: 0, next_attempt: 0 }
    }
}

impl Schedule {
    /// A sampling period of this length lasts until `end`. The threads get some time to hear from each other.
    pub fn note_sampling(&mut self, end: u64, length: u64) {
        (self.length, self.pause, self.next_check) = (length, 1, end + length);
    }

    /// Calls `forget` if anything is due, and tells it whether that is only a check. It gives the number of things
    /// that it has looked at in vain.
    pub fn run(&mut self, now: u64, forget: impl FnOnce(bool) -> usize) {
        let length = self.length;
        let after = |pause: u64, kept: usize| now + length.saturating_mul(pause).max(kept as u64 * WORK_PER_KEPT);
        if now < self.next_check {
            return;
        }
        let is_check = now < self.next_attempt;
        let kept = forget(is_check);
        if !is_check {
            self.next_attempt = after(PAUSE_BETWEEN_ATTEMPTS, kept);
        }
        self.next_check = after(self.pause, if is_check { kept } else { 0 });
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    #[test]
    fn checks_go_on_while_a_costly_attempt_is_paid_off() {
        let (mut schedule, mut calls) = (Schedule::default(), Vec::new());
        schedule.note_sampling(100, 100);
        for now in (100..=30_000).step_by(100) {
            schedule.run(now, |is_check| {
                calls.push((now, is_check));
                if is_check { 0 } else { 30 }
            });
        }
        assert_eq!(calls[..4], [(200, false), (300, true), (500, true), (900, true)]);
        assert_eq!(calls.iter().filter(|call| !call.1).count(), 1);
    }
}
