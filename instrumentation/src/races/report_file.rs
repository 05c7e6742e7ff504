//! The report file: JSON Lines, with a [`Race`] on each line and, once the run has ended, a [`Summary`] on the last.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use crate::java_code::Frame;

/// Later releases may add fields without changing this.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Line {
    Summary { summary: Summary },
    Race(Race),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Race {
    /// `pkg.Outer$Inner.field`, or an array's class such as `int[]`.
    pub location: String,
    /// The element on which the race was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// How often it was detected.
    pub count: u64,
    /// A hash of the location and both sides without their line numbers, so several races may share it.
    pub id: String,
    /// The earlier access.
    pub first: Access,
    pub second: Access,
    /// The stack that made the object, if that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocated_at: Vec<Frame>,
    /// Each line has it, because a run that is killed leaves no summary.
    #[serde(default = "first_version")]
    pub version: u32,
}

fn first_version() -> u32 {
    1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AccessKind {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub kind: AccessKind,
    pub thread: String,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// Whether outer frames are missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The stack that started the thread, if Java code did so under the detector.
    #[serde(default)]
    pub started_at: Vec<Frame>,
    /// The stack that handed an executor the task which the thread was running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub submitted_at: Vec<Frame>,
    /// What the thread held, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The format's.
    pub version: u32,
    /// This and the next six are `None` or zero if only Java tools reported.
    pub rate: Option<f64>,
    /// Sampled work over all work.
    pub effective_rate: Option<f64>,
    pub policy: Option<String>,
    pub seed: Option<u64>,
    pub period: Option<u64>,
    pub periods: u64,
    pub sampled_periods: u64,
    /// The number of lines before this one.
    pub races: usize,
    /// The final count of each of those lines, where they went to a stream and could not be replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<u64>,
    /// The hits of each rule.
    pub suppressed: BTreeMap<String, u64>,
    /// Derny's version.
    pub derny: String,
    pub jdk: String,
    pub command: Vec<String>,
    /// With `pid`, the process that wrote the report.
    pub host: Option<String>,
    pub pid: Option<u32>,
}

/// What a report file holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub races: Vec<Race>,
    /// `None` if the run did not end in order.
    pub summary: Option<Summary>,
}

impl Report {
    /// An error names the line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut report = Report::default();
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
            let malformed = |error| format!("line {number} is not part of a race report: {error}");
            let value: serde_json::Value = serde_json::from_str(line).map_err(malformed)?;
            let summary = value.get("summary");
            let version = summary.unwrap_or(&value).get("version").and_then(serde_json::Value::as_u64);
            if let Some(version) = version.filter(|&version| version > FORMAT_VERSION.into()) {
                return Err(format!("line {number} has format version {version}, which takes a newer Derny"));
            }
            match summary {
                Some(summary) => {
                    let mut summary = Summary::deserialize(summary).map_err(malformed)?;
                    let counts = std::mem::take(&mut summary.counts);
                    report
                        .races
                        .iter_mut()
                        .rev()
                        .zip(counts.iter().rev())
                        .for_each(|(race, &count)| race.count = count);
                    report.summary = Some(summary);
                }
                None => report.races.push(Race::deserialize(&value).map_err(malformed)?),
            }
        }
        Ok(report)
    }
}

impl Line {
    /// With its newline.
    pub fn to_json(&self) -> String {
        crate::json::json_line(self)
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Frame { class, method, file, line } = self;
        match (file, line) {
            (Some(file), 0..) => write!(f, "{class}.{method}({file}:{line})"),
            (Some(file), _) => write!(f, "{class}.{method}({file})"),
            (None, _) => write!(f, "{class}.{method}(Unknown Source)"),
        }
    }
}
