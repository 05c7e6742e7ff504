//! The built-in sampling policies.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// A coin for each period.
    Pacer,
    /// Bursts of calls of each method by each thread, which get rarer until they reach the rate.
    LiteRace,
}

impl Policy {
    pub fn named(name: &str) -> Option<Self> {
        [Policy::Pacer, Policy::LiteRace].into_iter().find(|policy| policy.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Policy::Pacer => "pacer",
            Policy::LiteRace => "literace",
        }
    }
}

/// One that every reader of JSON holds exactly.
pub(super) fn random_seed() -> u64 {
    Rng::new().u32(..).into()
}

/// Consecutive seeds give unrelated sequences.
pub(super) fn generator(seed: u64) -> Rng {
    Rng::with_seed(seed).fork()
}

const BURST: u32 = 10;
const SLOWDOWN: f32 = 10.0;

/// Where one thread stands with one method under LiteRace.
#[derive(Clone, Copy)]
pub(super) struct BackOff {
    /// The calls until the end of the next burst.
    calls_left: u32,
    /// From the start of one burst to that of the next, in bursts.
    stride: f32,
}

impl Default for BackOff {
    fn default() -> Self {
        Self { calls_left: BURST, stride: 1.0 }
    }
}

impl BackOff {
    /// Says whether the call that starts now is sampled.
    #[inline]
    pub fn samples_call(&mut self, lowest_rate: f64, random: &mut Rng) -> bool {
        if self.calls_left == 0 {
            self.stride = (self.stride * SLOWDOWN).min(lowest_rate.recip() as f32).min(u32::MAX as f32);
            // A fixed gap could keep in step with a cycle of the program's.
            let gap = (self.stride - 1.0) * BURST as f32 * (0.5 + random.f32());
            self.calls_left = (gap.round() as u32).saturating_add(BURST);
        }
        self.calls_left -= 1;
        self.calls_left < BURST
    }
}
