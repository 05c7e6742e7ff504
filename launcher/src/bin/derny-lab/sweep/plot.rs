//! The plot of a sweep of rates: occurrences detected, distinct races found and slowdown.

use super::chart::{Axis, Chart, Panel, Point};
use super::statistics::{Estimate, Row};
use super::{Setting, percent};

pub fn svg(rows: &[Row]) -> String {
    let sampled = rows.iter().filter_map(|row| match &row.setting {
        Setting::Sampled { policy, rate } => Some((policy, *rate, row)),
        _ => None,
    });
    let mut policies = Vec::new();
    for (policy, ..) in sampled.clone() {
        if !policies.contains(policy) {
            policies.push(policy.clone());
        }
    }
    let mut rates = Vec::from_iter(sampled.clone().map(|(_, rate, _)| rate));
    rates.sort_by(f64::total_cmp);
    let slowest = rows.iter().filter_map(|row| row.slowdown).map(|slowdown| 1.1 * slowdown.mean).fold(1.5, f64::max);
    let times = Axis::linear(0.0, slowest, |factor| format!("{}×", (factor * 10.0).round() / 10.0));
    let (rates, shares) = (Axis::of_rates(&rates), Axis::linear(0.0, 1.0, percent));
    let panel = |title: &str, values, estimate: fn(&Row) -> Option<Estimate>, guide| {
        let point =
            |(_, x, row): (_, f64, &Row)| Some(Point { x, name: row.setting.to_string(), estimate: estimate(row)? });
        let points =
            policies.iter().map(|policy| sampled.clone().filter(|it| it.0 == policy).filter_map(point).collect());
        Panel { title: title.into(), values, points: points.collect(), guide }
    };
    let panels = vec![
        panel("Occurrences detected", rates.clone(), |row| row.detection, Some((0.0, 1.0, "proportional"))),
        panel("Distinct races found in a run", shares, |row| row.distinct, None),
        panel("Slowdown", times, |row| row.slowdown, Some((1.0, 1.0, "no detector"))),
    ];
    let description = "Detection and slowdown against the sampling rate".into();
    Chart { description, x_title: "sampling rate".into(), x: rates, series: policies, panels }.svg()
}
