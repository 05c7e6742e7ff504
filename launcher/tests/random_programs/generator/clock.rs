//! Conditions on the clock, whose outcomes surprise a profile.

use super::{Generator, TICKS};

/// How far the clock moves between calls of a method that is mostly loops.
pub const LONG_STEP: i64 = 11;

impl Generator {
    /// A time at which the method has long been optimized, and which the clock meets at either step.
    pub(super) fn late_time(&self) -> i64 {
        self.dice.between(TICKS * 7 / 12, TICKS - 50) / LONG_STEP * LONG_STEP
    }

    /// False for most of the run, and then true for good.
    pub(super) fn late(&self) -> String {
        format!("{} > {}", self.body.clock, self.late_time())
    }

    /// True a few dozen times at most, and usually not before the method is optimized.
    pub(super) fn seldom(&self) -> String {
        let clock = self.body.clock;
        match self.dice.below(5) {
            0 => format!("({clock} & 511) == {}", self.dice.below(512)),
            1 | 2 => format!("{clock} == {}", self.late_time()),
            _ => format!("{} && ({clock} & 31) == {}", self.late(), self.dice.below(32)),
        }
    }

    /// True for a small share of the calls, which a profile may or may not have seen.
    pub(super) fn now_and_then(&self) -> String {
        match self.dice.pick(&[0, 3, 4, 4, 7, 13, 37, 101]) {
            0 => self.surprise(),
            period => format!("{} % {period} == {}", self.body.clock, self.dice.below(period)),
        }
    }

    /// Always false, for a reason that a compiler cannot see.
    pub(super) fn never(&self) -> String {
        self.dice.pick(&["never", "# < 0", "# * # == 2"]).replace('#', self.body.clock)
    }

    pub(super) fn surprise(&self) -> String {
        if self.dice.chance(50) { self.late() } else { self.seldom() }
    }

    /// Whether to plant, with this chance, something that seldom throws.
    pub(super) fn hazard(&self, percent: i64) -> bool {
        !self.body.harmless && self.dice.chance(percent)
    }

    /// `safe`, or with this chance an expression that is seldom `harmful` instead.
    pub(super) fn sabotaged(&self, percent: i64, safe: String, harmful: &str) -> String {
        if self.hazard(percent) { format!("({} ? {harmful} : {safe})", self.seldom()) } else { safe }
    }

    /// An index below `count` that is constant, alternates, cycles, or changes its habit late.
    pub(super) fn selector(&self, count: i64) -> String {
        let (clock, first) = (self.body.clock, self.dice.below(count - 1));
        match self.dice.below(7) {
            0 => first.to_string(),
            1 => format!("{first} + ({clock} & 1)"),
            2 => format!("{clock} % {count}"),
            3 => format!("{} ? {clock} % {count} : {first}", self.late()),
            4 => format!("{} ? {} : {clock} & 1", self.surprise(), count - 1),
            _ => format!("{} ? {} : {first}", self.surprise(), self.dice.below(count)),
        }
    }
}
