//! Pacer (Bond, Coons and McKinley, 2010): each period is sampled with the same probability.
//!
//! Coins alone could leave a short run without a sample. So the run is cut into rounds of `1 / rate` periods, one of which
//! is drawn, and periods start short and grow with the run.

use fastrand::Rng;

use super::{Decides, Period, PeriodPolicy, Policy, Request};

pub const POLICY: Policy = Policy { name: "pacer", decides: Decides::Periods(|request| Box::new(Pacer::new(request))) };

/// A round adds at most this share to the work, so the effective rate is never further off.
const GROWTH: f64 = 0.2;
const SHORTEST_PERIOD: u64 = 50;

struct Pacer {
    request: Request,
    random: Rng,
    length: u64,
    /// The share of the round that has passed, and the point in it that is to be sampled.
    passed: f64,
    drawn: Option<f64>,
    /// Points that have been passed. A period that lies in two rounds may hold two.
    due: u32,
}

impl Pacer {
    fn new(request: Request) -> Self {
        let mut random = request.generator();
        let is_mixed = 0.0 < request.rate && request.rate < 1.0;
        let length = if is_mixed { SHORTEST_PERIOD.min(request.longest_period) } else { request.longest_period };
        Self { request, drawn: Some(random.f64()), random, length, passed: 0.0, due: 0 }
    }

    fn take_point(&mut self) {
        self.due += u32::from(self.drawn.take_if(|drawn| *drawn < self.passed).is_some());
    }
}

impl PeriodPolicy for Pacer {
    fn next_period(&mut self, work: u64) -> Period {
        let (Request { rate, longest_period, .. }, length) = (self.request, self.length);
        self.passed += rate;
        self.take_point();
        if self.passed >= 1.0 {
            (self.passed, self.drawn) = (self.passed - 1.0, Some(self.random.f64()));
            self.take_point();
            self.length = ((work as f64 * rate * GROWTH) as u64).clamp(length, longest_period);
        }
        let is_sampled = self.due > 0;
        self.due -= u32::from(is_sampled);
        Period { is_sampled, length }
    }
}

#[cfg(test)]
mod tests {
    use super::{Pacer, PeriodPolicy, Request};

    #[test]
    fn runs_of_any_length_are_sampled_at_about_the_rate() {
        for (seed, rate) in (0..60).zip([0.001, 0.01, 0.03, 0.4, 0.9].into_iter().cycle()) {
            let mut pacer = Pacer::new(Request { rate, seed, longest_period: 10_000 });
            let (mut work, mut sampled) = (0, 0);
            while work < 100_000_000 {
                let period = pacer.next_period(work);
                work += period.length;
                sampled += period.length * u64::from(period.is_sampled);
                let ratio = sampled as f64 / work as f64 / rate;
                assert!(work as f64 * rate < 400.0 || (0.7..1.4).contains(&ratio), "{ratio} at {work}, rate {rate}");
            }
        }
    }
}
