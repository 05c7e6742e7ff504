//! What a sweep leaves: two CSV files, the plot, a page with both, and a table on standard output.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use derny_vm::base::output::printable;
use html_escape::encode_text;

use super::statistics::{self, Estimate, Row};
use super::trial::Trial;
use super::{Experiment, Setting, percent, plot};
use crate::streams::{cannot_write, cell, print};

pub const FILES: [&str; 4] = ["results.csv", "trials.csv", "plot.svg", "index.html"];
/// Of the CSV files. Later releases may add columns without changing it.
const VERSION: &str = "1";
const HEADINGS: [&str; 7] =
    ["Setting", "Trials", "Failed", "Effective rate", "Occurrences detected", "Distinct races found", "Slowdown"];
const NO_RACES: &str = "No race was found in at least half the runs at 100%, so there are no detection rates.";

pub struct Results {
    pub title: String,
    /// It follows the command on the page.
    pub scope: String,
    pub explanation: &'static str,
    pub remark: Option<&'static str>,
    pub plot: String,
    /// For people, with the headings first.
    pub table: Vec<Vec<String>>,
    pub results_csv: std::io::Result<Vec<u8>>,
    pub trials_csv: std::io::Result<Vec<u8>>,
}

pub fn of_rates(experiment: &Experiment, trials: &[Trial]) -> Results {
    let rows = statistics::summarize(&experiment.settings(), trials);
    Results {
        title: "Race detection by sampling rate".into(),
        scope: format!(" at {}", Vec::from_iter(experiment.rates.iter().copied().map(percent)).join(", ")),
        explanation: "Detection is relative to the races that at least half the runs at 100% found, and time to a run \
                      without the detector.",
        remark: rows.iter().all(|row| row.detection.is_none()).then_some(NO_RACES),
        plot: plot::svg(&rows),
        table: [HEADINGS.map(String::from)].into_iter().chain(rows.iter().map(cells)).map(Vec::from).collect(),
        results_csv: results_csv(&rows),
        trials_csv: trials_csv(trials),
    }
}

pub fn write_all(folder: &Path, experiment: &Experiment, results: Results, trials: &[Trial]) -> Result<(), String> {
    let page = page(experiment, &results, trials);
    let Results { remark, plot, table, results_csv, trials_csv, .. } = results;
    let contents = [results_csv, trials_csv, Ok(plot.into()), Ok(page.into())];
    for (path, contents) in FILES.map(|name| folder.join(name)).iter().zip(contents) {
        contents.and_then(|contents| std::fs::write(path, contents)).map_err(|error| cannot_write(path, error))?;
    }
    let remark = remark.map_or(String::new(), |remark| format!("{remark}\n"));
    print(&format!("{}{remark}The plots are in {}\n", aligned(&table), folder.join("index.html").display()))
}

fn number(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{value:.6}"))
}

/// The policy and the rate.
fn setting_columns(setting: &Setting) -> [String; 2] {
    match setting {
        Setting::Plain | Setting::Varied(_) => ["plain".into(), String::new()],
        Setting::Sampled { policy, rate } => [cell(policy).into(), rate.to_string()],
    }
}

pub fn csv(
    header: impl IntoIterator<Item = impl Into<String>>,
    records: impl Iterator<Item = Vec<String>>,
) -> std::io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header.into_iter().map(Into::into).chain(["format_version".into()]))?;
    for record in records {
        writer.write_record(record.iter().map(String::as_str).chain([VERSION]))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

fn results_csv(rows: &[Row]) -> std::io::Result<Vec<u8>> {
    let record = |row: &Row| {
        let mut record = Vec::from(setting_columns(&row.setting));
        record.extend([row.succeeded.to_string(), row.failed.to_string()]);
        record.extend([row.effective_rate, row.seconds].map(number));
        for estimate in [row.detection, row.distinct, row.slowdown] {
            let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
            record.extend([estimate.map(|estimate| estimate.mean), low, high].map(number));
        }
        record
    };
    let header = "policy,rate,trials,failed,effective_rate,seconds,detection,detection_low,detection_high,\
        distinct,distinct_low,distinct_high,slowdown,slowdown_low,slowdown_high";
    csv(header.split(','), rows.iter().map(record))
}

fn trials_csv(trials: &[Trial]) -> std::io::Result<Vec<u8>> {
    let record = |trial: &Trial| {
        let mut record = Vec::from(setting_columns(&trial.setting));
        record.extend([trial.number.to_string(), trial.seed.to_string()]);
        record.extend([Some(trial.seconds), trial.effective_rate].map(number));
        let has_counts = trial.failure.is_none() && trial.setting != Setting::Plain;
        let counts = [trial.races.len() as u64, trial.races.values().fold(0, |sum, &count| count.saturating_add(sum))];
        record.extend(counts.map(|count| if has_counts { count.to_string() } else { String::new() }));
        record.push(cell(trial.failure.as_deref().unwrap_or_default()).into());
        record
    };
    csv("policy,rate,trial,seed,seconds,effective_rate,races,detections,failure".split(','), trials.iter().map(record))
}

/// A row for people.
fn cells(row: &Row) -> [String; 7] {
    let text = |estimate: Option<Estimate>, scale: f64, unit: &str| {
        let Some(Estimate { mean, interval }) = estimate else { return String::new() };
        let range = |(low, high): (f64, f64)| format!(" ({:.2} to {:.2})", scale * low, scale * high);
        format!("{:.2}{unit}{}", scale * mean, interval.map(range).unwrap_or_default())
    };
    [
        row.setting.to_string(),
        row.succeeded.to_string(),
        row.failed.to_string(),
        text(row.effective_rate.map(|mean| Estimate { mean, interval: None }), 100.0, "%"),
        text(row.detection, 100.0, "%"),
        text(row.distinct, 100.0, "%"),
        text(row.slowdown, 1.0, "x"),
    ]
}

fn aligned(table: &[Vec<String>]) -> String {
    let table = Vec::from_iter(table.iter().map(|line| Vec::from_iter(line.iter().map(|cell| printable(cell)))));
    let width = |column: usize| table.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..table[0].len()).map(width));
    let padded = |(cell, &width): (&Cow<str>, &usize)| format!("{cell}{}  ", " ".repeat(width - cell.chars().count()));
    table
        .iter()
        .map(|line| String::from_iter(line.iter().zip(&widths).map(padded)).trim_end().to_owned() + "\n")
        .collect()
}

fn page(experiment: &Experiment, results: &Results, trials: &[Trial]) -> String {
    let Results { title, scope, explanation, remark, plot, table, .. } = results;
    let mut page = format!(
        "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n\
         <meta name='viewport' content='width=device-width'>\n\
         <title>Sweep: {program}</title>\n<style>\n{}</style>\n<h1>{}</h1>\n<p><code>{program}</code>{scope}</p>\n{plot}",
        include_str!("page.css"),
        encode_text(title),
        program = encode_text(&experiment.java_arguments.join(" ")),
    );
    page.extend(remark.map(|remark| format!("<p class='remark'>{remark}</p>\n")));
    let cells = |row: &[String], tag| String::from_iter(row.iter().map(|cell| format!("<{tag}>{}", encode_text(cell))));
    _ = writeln!(page, "<p>{explanation} Bars and brackets are 95% confidence intervals over the trials.</p>");
    _ = writeln!(page, "<table>\n<thead><tr>{}\n<tbody>", cells(&table[0], "th"));
    table[1..].iter().for_each(|row| _ = writeln!(page, "<tr>{}", cells(row, "td")));
    page.push_str("</table>\n");
    let failures = trials.iter().filter_map(|trial| {
        let text = format!("{}, trial {}: {}", trial.setting, trial.number, trial.failure.as_ref()?);
        Some(format!("<li>{}\n", encode_text(&text)))
    });
    match String::from_iter(failures) {
        none if none.is_empty() => page,
        failures => format!("{page}<h2>Failed trials</h2>\n<ul>\n{failures}</ul>\n"),
    }
}
