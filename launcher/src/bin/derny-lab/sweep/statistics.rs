//! From trials to means with 95% confidence intervals.
//!
//! The unit is the trial and never the race, because the races of one sampling period are found or missed together.

use std::collections::BTreeMap;

use super::Setting;
use super::trial::Trial;

/// The 97.5% quantile of the normal distribution.
const Z: f64 = 1.959964;

#[derive(Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    /// One trial gives none.
    pub interval: Option<(f64, f64)>,
}

/// The trials of one setting. An estimate is missing if nothing that it needs has succeeded.
pub struct Row {
    pub setting: Setting,
    pub succeeded: usize,
    pub failed: usize,
    pub effective_rate: Option<f64>,
    pub seconds: Option<f64>,
    /// For the average race, the share of its occurrences that is detected.
    pub detection: Option<Estimate>,
    /// The share of the races that a run reports at all.
    pub distinct: Option<Estimate>,
    pub slowdown: Option<Estimate>,
}

/// A race that at least half the runs at 100% have found.
struct Expected<'a> {
    key: &'a str,
    mean_count: f64,
    share_of_runs: f64,
}

pub fn summarize(settings: &[Setting], trials: &[Trial]) -> Vec<Row> {
    let successes = |setting: &Setting| {
        Vec::from_iter(trials.iter().filter(|trial| trial.setting == *setting && trial.failure.is_none()))
    };
    let expected = expected_races(&successes(&Setting::reference()));
    let plain_time = mean(successes(&Setting::Plain).iter().map(|trial| trial.seconds));
    let row = |setting: &Setting| {
        let own = successes(setting);
        let detecting = || own.iter().filter(|_| *setting != Setting::Plain && !expected.is_empty());
        let time = mean(own.iter().map(|trial| trial.seconds));
        Row {
            setting: setting.clone(),
            succeeded: own.len(),
            failed: trials.iter().filter(|trial| trial.setting == *setting).count() - own.len(),
            effective_rate: mean(own.iter().filter_map(|trial| trial.effective_rate)).map(|rate| rate.mean),
            seconds: time.map(|time| time.mean),
            detection: mean(detecting().map(|trial| detection_rate(trial, &expected))),
            distinct: mean(detecting().map(|trial| distinct_share(trial, &expected)))
                .map(|share| proportion(share.mean, own.len())),
            slowdown: time
                .zip(plain_time)
                .filter(|_| *setting != Setting::Plain)
                .map(|(time, plain)| ratio(time, plain)),
        }
    };
    settings.iter().map(row).collect()
}

fn expected_races<'a>(reference: &[&'a Trial]) -> Vec<Expected<'a>> {
    let mut sums = BTreeMap::<&str, (f64, f64)>::new();
    for (key, &count) in reference.iter().flat_map(|trial| &trial.races) {
        let (total, runs) = sums.entry(key).or_default();
        (*total, *runs) = (*total + count.max(1) as f64, *runs + 1.0);
    }
    let trials = reference.len() as f64;
    let all =
        sums.into_iter().map(|(key, sum)| Expected { key, mean_count: sum.0 / trials, share_of_runs: sum.1 / trials });
    all.filter(|race| race.share_of_runs >= 0.5).collect()
}

fn detection_rate(trial: &Trial, expected: &[Expected]) -> f64 {
    let share = |race: &Expected| trial.races.get(race.key).map_or(0.0, |&count| count as f64 / race.mean_count);
    expected.iter().map(share).sum::<f64>() / expected.len() as f64
}

fn distinct_share(trial: &Trial, expected: &[Expected]) -> f64 {
    let found = expected.iter().filter(|race| trial.races.contains_key(race.key)).count();
    found as f64 / expected.iter().map(|race| race.share_of_runs).sum::<f64>()
}

/// With Student's interval, which is not negative unless some value is.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<Estimate> {
    let values = Vec::from_iter(values);
    let (freedom, count) = (values.len().checked_sub(1)?, values.len() as f64);
    let mean = values.iter().sum::<f64>() / count;
    let interval = (freedom > 0).then(|| {
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / freedom as f64;
        let margin = student(freedom) * (variance / count).sqrt();
        (if values.iter().any(|&value| value < 0.0) { mean - margin } else { (mean - margin).max(0.0) }, mean + margin)
    });
    Some(Estimate { mean, interval })
}

/// The 97.5% quantile of Student's distribution. Past the table, its series is good to three digits.
fn student(freedom: usize) -> f64 {
    let n = freedom as f64;
    let series = Z + (Z.powi(3) + Z) / (4.0 * n) + (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / (96.0 * n * n);
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306].get(freedom - 1).copied().unwrap_or(series)
}

/// With Wilson's interval, which stays honest when every trial gives the same.
fn proportion(mean: f64, trials: usize) -> Estimate {
    let (share, n) = (mean.min(1.0), trials as f64);
    let (center, margin) = (share + Z * Z / (2.0 * n), Z * (share * (1.0 - share) / n + Z * Z / (4.0 * n * n)).sqrt());
    let bound = |value: f64| value / (1.0 + Z * Z / n);
    Estimate { mean, interval: Some((bound(center - margin).clamp(0.0, mean), bound(center + margin).max(mean))) }
}

/// The relative margins of two independent means add in squares.
fn ratio(above: Estimate, below: Estimate) -> Estimate {
    let relative = |estimate: Estimate| estimate.interval.map(|(_, high)| high / estimate.mean - 1.0);
    let (mean, margin) = (above.mean / below.mean, relative(above).zip(relative(below)).map(|(a, b)| a.hypot(b)));
    Estimate { mean, interval: margin.map(|margin| ((mean * (1.0 - margin)).max(0.0), mean * (1.0 + margin))) }
}
