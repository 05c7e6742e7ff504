//! The results of a sweep with `--vary`: each run's time, and every figure that its tools have reported.

use std::collections::BTreeSet;

use super::chart::{Axis, Chart, Panel, Point};
use super::results::{Results, csv};
use super::statistics::{Estimate, mean};
use super::trial::Trial;
use super::variables::{self, Assignment};
use super::{Experiment, Setting};
use crate::streams::cell;

/// The trials of one setting.
struct Row {
    assignment: Assignment,
    succeeded: usize,
    failed: usize,
    /// By the figure.
    estimates: Vec<Option<Estimate>>,
}

/// The time comes first, and has no name.
fn value_of(trial: &Trial, figure: Option<&str>) -> Option<f64> {
    figure.map_or(Some(trial.seconds), |name| trial.figures.get(name).copied())
}

/// With four digits, as in `12.35k`.
fn short(value: f64) -> String {
    let (unit, suffix) = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|it| value.abs() >= it.0)
        .unwrap_or((1.0, ""));
    let rounded: f64 = format!("{:.3e}", value / unit).parse().unwrap_or(value);
    if rounded != 0.0 && !(1e-4..1e4).contains(&rounded.abs()) {
        format!("{value:.3e}")
    } else {
        format!("{rounded}{suffix}")
    }
}

fn exact(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn results(experiment: &Experiment, trials: &[Trial]) -> Results {
    let reported = BTreeSet::from_iter(trials.iter().flat_map(|trial| trial.figures.keys().map(String::as_str)));
    let figures = Vec::from_iter([None].into_iter().chain(reported.into_iter().map(Some)));
    let titles = Vec::from_iter(figures.iter().map(|figure| figure.unwrap_or("seconds of the process").to_owned()));
    let rows = Vec::from_iter(variables::assignments(&experiment.variables).into_iter().map(|assignment| {
        let own = trials.iter().filter(|trial| matches!(&trial.setting, Setting::Varied(it) if *it == assignment));
        let (good, failed): (Vec<&Trial>, Vec<&Trial>) = own.partition(|trial| trial.failure.is_none());
        let estimates = figures.iter().map(|&figure| mean(good.iter().filter_map(|trial| value_of(trial, figure))));
        Row { succeeded: good.len(), failed: failed.len(), estimates: estimates.collect(), assignment }
    }));
    let names = || experiment.variables.iter().map(|variable| variable.name.clone());
    let header = |columns: &str| Vec::from_iter(names().chain(columns.split(',').map(String::from)));
    let values = |assignment: &Assignment| Vec::from_iter(assignment.iter().map(|(_, value)| cell(value).into_owned()));
    let of_rows = rows.iter().flat_map(|row| {
        titles.iter().zip(&row.estimates).map(move |(title, estimate)| {
            let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
            let counts = [row.succeeded.to_string(), row.failed.to_string(), cell(title).into()];
            [&values(&row.assignment)[..], &counts, &[estimate.map(|it| it.mean), low, high].map(exact)].concat()
        })
    });
    let of_trials = trials.iter().flat_map(|trial| {
        let assignment = if let Setting::Varied(assignment) = &trial.setting { values(assignment) } else { Vec::new() };
        figures.iter().zip(&titles).filter_map(move |(&figure, title)| {
            let (value, failure) = (value_of(trial, figure)?, cell(trial.failure.as_deref().unwrap_or_default()));
            let own = [
                trial.number.to_string(),
                trial.seed.to_string(),
                cell(title).into(),
                value.to_string(),
                failure.into(),
            ];
            Some([&assignment[..], &own].concat())
        })
    });
    let headings = names().chain(["Trials", "Failed"].map(String::from)).chain(titles.iter().cloned()).collect();
    Results {
        title: format!("Figures by {}", Vec::from_iter(names()).join(", ")),
        scope: String::new(),
        explanation: "Each figure is a mean over the trials.",
        remark: None,
        plot: chart(experiment, &titles, &rows).svg(),
        table: [headings].into_iter().chain(rows.iter().map(cells)).collect(),
        results_csv: csv(header("trials,failed,figure,mean,low,high"), of_rows),
        trials_csv: csv(header("trial,seed,figure,value,failure"), of_trials),
    }
}

/// A row for people.
fn cells(row: &Row) -> Vec<String> {
    let text = |estimate: &Option<Estimate>| match *estimate {
        Some(Estimate { mean, interval: Some((low, high)) }) if low < high => {
            format!("{} ({} to {})", short(mean), short(low), short(high))
        }
        _ => estimate.map(|estimate| short(estimate.mean)).unwrap_or_default(),
    };
    let values = row.assignment.iter().map(|(_, value)| value.clone());
    values
        .chain([row.succeeded, row.failed].map(|count| count.to_string()))
        .chain(row.estimates.iter().map(text))
        .collect()
}

/// The first variable runs along the axis, and each combination of the others is a series.
fn chart(experiment: &Experiment, titles: &[String], rows: &[Row]) -> Chart {
    let first = &experiment.variables[0];
    let series = || rows.chunks(first.values.len());
    let panel = |(figure, title): (usize, &String)| {
        let point = |(x, row): (usize, &Row)| {
            Some(Point { x: x as f64, name: variables::describe(&row.assignment), estimate: row.estimates[figure]? })
        };
        let means = || rows.iter().filter_map(|row| row.estimates[figure]).map(|estimate| 1.1 * estimate.mean);
        let values = Axis::linear(means().fold(0.0, f64::min), means().fold(0.0, f64::max), short);
        let points = series().map(|rows| rows.iter().enumerate().filter_map(point).collect()).collect();
        Panel { title: title.clone(), values, points, guide: None }
    };
    Chart {
        description: format!("Figures against {}", first.name),
        x_title: first.name.clone(),
        x: Axis::of_names(&first.values),
        series: series().map(|rows| variables::describe(&rows[0].assignment[1..])).collect(),
        panels: titles.iter().enumerate().map(panel).collect(),
    }
}
