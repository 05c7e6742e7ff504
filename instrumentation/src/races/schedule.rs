//! When the detector stops the world to forget the records that every thread has heard of.
//!
//! An attempt looks at every shadow, and its time is lost on those that stay. So attempts come ever more rarely after a
//! sampling period. Between them are checks for whether nothing would stay, which look only at the threads.

const LONGEST_PAUSE: u64 = 64;
const PAUSE_BETWEEN_CHECKS: u64 = 2;
/// The work that the program gets to do for each thing that was looked at in vain.
const WORK_PER_KEPT: u64 = 200;

/// Times are in periods.
pub struct Schedule {
    period_length: u64,
    next_check: u64,
    next_attempt: u64,
    /// The distance from the next attempt to the one after.
    pause: u64,
}

impl Schedule {
    pub fn new(period_length: u64) -> Self {
        Self { period_length, next_check: 0, next_attempt: 0, pause: 1 }
    }

    /// The threads get one period to hear from each other.
    pub fn note_sampling(&mut self, period: u64) {
        (self.next_check, self.next_attempt, self.pause) = (period + 2, period + 2, 1);
    }

    /// Calls `forget` if anything is due, and tells it whether that is only a check. It gives the number of things
    /// that it has looked at in vain.
    pub fn run(&mut self, period: u64, forget: impl FnOnce(bool) -> usize) {
        let after = |pause: u64, kept: usize| period + pause.max(kept as u64 * WORK_PER_KEPT / self.period_length);
        if period >= self.next_attempt {
            self.next_attempt = after(self.pause, forget(false));
            self.pause = LONGEST_PAUSE.min(2 * self.pause);
        } else if period >= self.next_check {
            self.next_check = after(PAUSE_BETWEEN_CHECKS, forget(true));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    #[test]
    fn checks_go_on_while_a_costly_attempt_is_paid_off() {
        let (mut schedule, mut calls) = (Schedule::new(1000), Vec::new());
        schedule.note_sampling(0);
        for period in 1..=9 {
            schedule.run(period, |is_check| {
                calls.push((period, is_check));
                if is_check { 0 } else { 30 }
            });
        }
        assert_eq!(calls, [(2, false), (3, true), (5, true), (7, true), (8, false), (9, true)]);
    }
}
