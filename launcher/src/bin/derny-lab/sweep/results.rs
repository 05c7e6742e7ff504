//! What a sweep leaves: two CSV files, the plot, a page with both, and a table on standard output.

use std::fmt::Write;
use std::path::Path;

use html_escape::encode_text;

use super::statistics::{Estimate, Row};
use super::trial::Trial;
use super::{Experiment, Setting, percent, plot};
use crate::streams::{cannot_write, cell, print};

pub const FILES: [&str; 4] = ["results.csv", "trials.csv", "plot.svg", "index.html"];
/// Of the CSV files. Later releases may add columns without changing it.
const VERSION: &str = "1";
const HEADINGS: [&str; 7] =
    ["Setting", "Trials", "Failed", "Effective rate", "Occurrences detected", "Distinct races found", "Slowdown"];
const NO_RACES: &str = "No race was found in at least half the runs at 100%, so there are no detection rates.";

pub fn write_all(folder: &Path, experiment: &Experiment, rows: &[Row], trials: &[Trial]) -> Result<(), String> {
    let (plot, table) = (plot::svg(rows), Vec::from_iter(rows.iter().map(cells)));
    let remark = rows.iter().all(|row| row.detection.is_none()).then_some(NO_RACES);
    let page = page(experiment, &plot, remark, &table, trials);
    let contents = [results_csv(rows), trials_csv(trials), Ok(plot.into()), Ok(page.into())];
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
        Setting::Plain => ["plain".into(), String::new()],
        Setting::Sampled { policy, rate } => [cell(policy).into(), rate.to_string()],
    }
}

fn csv(header: &str, records: impl Iterator<Item = Vec<String>>) -> std::io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header.split(',').chain(["format_version"]))?;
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
    csv(header, rows.iter().map(record))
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
    csv("policy,rate,trial,seed,seconds,effective_rate,races,detections,failure", trials.iter().map(record))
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

fn aligned(table: &[[String; 7]]) -> String {
    let headings = HEADINGS.map(String::from);
    let lines = || [&headings].into_iter().chain(table);
    let width = |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let padded = |(column, cell): (usize, &String)| format!("{cell:<0$}  ", width(column));
    lines().map(|line| String::from_iter(line.iter().enumerate().map(padded)).trim_end().to_owned() + "\n").collect()
}

fn page(experiment: &Experiment, plot: &str, remark: Option<&str>, table: &[[String; 7]], trials: &[Trial]) -> String {
    let (program, rates) = (experiment.java_arguments.join(" "), experiment.rates.iter().copied().map(percent));
    let mut page = format!(
        "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n\
         <meta name='viewport' content='width=device-width'>\n\
         <title>Sweep: {program}</title>\n<style>\n{}</style>\n<h1>Race detection by sampling rate</h1>\n\
         <p><code>{program}</code> at {}</p>\n{plot}",
        include_str!("page.css"),
        Vec::from_iter(rates).join(", "),
        program = encode_text(&program),
    );
    page.extend(remark.map(|remark| format!("<p class='remark'>{remark}</p>\n")));
    page.push_str(
        "<p>Detection is relative to the races that at least half the runs at 100% found, and time to a run without \
         the detector. Bars and brackets are 95% confidence intervals over the trials.</p>\n<table>\n<thead><tr>",
    );
    page.extend(HEADINGS.map(|heading| format!("<th>{heading}")));
    page.push_str("\n<tbody>\n");
    for row in table {
        _ = writeln!(page, "<tr>{}", row.each_ref().map(|cell| format!("<td>{}", encode_text(cell))).concat());
    }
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
