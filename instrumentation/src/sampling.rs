//! `--sample`: the coin that chooses the sampling periods, for the one tool in Java or Rust that claims it.
//!
//! The race detector has policies of its own, and shares only the way in which rates and periods are written.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use derny_vm::model::classes::MethodRef;
use derny_vm::probes::{Needs, Site, Tool, Wish};
use derny_vm::threads::Thread;
use parking_lot::Mutex;

use crate::selection::Selection;
use crate::tool_flags::ToolFlags;

pub(crate) const DEFAULT_PERIOD: u64 = 1_000_000;
const LONGEST_PERIOD: u64 = 1 << 48;

static IS_ON: AtomicBool = AtomicBool::new(false);
static CLAIMANT: OnceLock<String> = OnceLock::new();

/// Makes `tool` the one that has sampled probes and may watch objects. Call it from [`Tool::prepare`].
pub fn claim(tool: &str) -> Result<(), String> {
    if !IS_ON.load(Relaxed) {
        return Err(format!("{tool} has sampled probes; give their rate, as in --sample=1%"));
    }
    CLAIMANT.set(tool.into()).map_err(|_| format!("{} and {tool} both sample, and only one tool may", CLAIMANT.wait()))
}

/// In a replay, a policy chooses the periods.
pub(crate) fn enable_without_coin() {
    IS_ON.store(true, Relaxed);
}

pub fn parse_rate(text: &str) -> Result<f64, String> {
    // Dividing by 100 would round twice, so that 0.7% differed from 0.007.
    let (number, exponent) = text.trim().strip_suffix('%').map_or((text.trim(), ""), |percent| (percent, "e-2"));
    let rate = format!("{number}{exponent}").parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
    rate.map(f64::abs).ok_or_else(|| "expected a rate from 0 to 1, as in 0.01 or 3%".into())
}

pub fn parse_period(text: &str) -> Result<u64, String> {
    let period = text.parse().ok().filter(|period| (1..=LONGEST_PERIOD).contains(period));
    period.ok_or_else(|| "expected a whole number from 1 to 2^48".into())
}

#[derive(Default)]
pub(crate) struct Flags {
    rate: Option<f64>,
    seed: Option<u64>,
    period: Option<u64>,
}

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("--sample=RATE", "the share of the run in which a tool's sampled probes fire, as in 0.01 or 3%"),
            ("--sample-seed=N", "the seed of the coin that chooses the sampling periods (default: random)"),
            ("--sample-period=N", "the calls and loop trips in one period (default: 1000000)"),
        ]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let invalid = |reason: String| format!("invalid option {word}: {reason}");
        match name {
            "--sample" => self.rate = Some(parse_rate(value).map_err(invalid)?),
            "--sample-seed" => {
                self.seed = Some(value.parse().map_err(|_| invalid("expected a whole number, 0 or more".into()))?);
            }
            "--sample-period" => self.period = Some(parse_period(value).map_err(invalid)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn tools(&self, _: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        let Some(rate) = self.rate else {
            return match self.seed.or(self.period) {
                Some(_) => Err("--sample-seed and --sample-period have no effect without --sample=RATE".into()),
                None => Ok(Vec::new()),
            };
        };
        IS_ON.store(true, Relaxed);
        let random = Mutex::new(self.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed));
        Ok(vec![Box::new(Coin { rate, period: self.period.unwrap_or(DEFAULT_PERIOD), random })])
    }
}

/// It is a tool of its own, as the VM asks who samples before a tool in Java has been compiled.
struct Coin {
    rate: f64,
    period: u64,
    random: Mutex<fastrand::Rng>,
}

impl Tool for Coin {
    fn name(&self) -> &str {
        "--sample"
    }

    fn needs(&self) -> Needs {
        Needs { period: Some(self.period), samples_all_accesses: true, ignores_allocations: true, ..Needs::default() }
    }

    /// The tools that may claim it come earlier in the list.
    fn prepare(&self, _: &mut Thread) -> Result<(), String> {
        let unused = "--sample has no effect without a sampled tool; mark a snippet of --probes as @Sampled";
        CLAIMANT.get().map(drop).ok_or_else(|| unused.into())
    }

    fn covers(&self, _: MethodRef) -> bool {
        false
    }

    fn plan(&self, _: &Site, _: &mut Vec<Wish>) {}

    fn samples_next_period(&self, _: &mut Thread) -> bool {
        self.random.lock().f64() < self.rate
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_percentage_is_the_same_number_as_its_fraction() {
        assert_eq!(["0.7%", "0.007"].map(super::parse_rate), [Ok(0.007), Ok(0.007)]);
    }
}
