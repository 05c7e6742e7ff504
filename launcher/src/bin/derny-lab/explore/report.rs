//! The file of `--report`, and how those of several shards are joined.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use derny_instrumentation::races::RACE_STATUS;
use derny_vm::base::output::printable;
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::shard::Shard;
use crate::streams::{cannot_read, cannot_write, print, read_text};

/// Later releases may add fields without changing this.
pub const VERSION: u32 = 1;
pub const FORMAT: &str = "derny-exploration";

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub format: String,
    pub version: u32,
    pub runs: u64,
    pub found: Option<String>,
    pub seed: u32,
    pub shard: Shard,
    /// That of the run which has failed, or else the one that was asked for.
    pub strategy: String,
    pub timed_out: u64,
    pub depends_on_outside: bool,
    pub schedule: Option<String>,
    pub story: Vec<String>,
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("it has no map and no path") + "\n"
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), String> {
    std::fs::write(path, to_json(value)).map_err(|error| cannot_write(path, error))
}

/// It looks only at the start, where a report names its format. A pipe would be used up.
pub fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
        && encoding_rs::UTF_8.decode(&start).0.contains(&format!("\"{FORMAT}\""))
}

fn read(path: &Path) -> Result<Report, String> {
    match serde_json::from_str(&read_text(path)?) {
        Ok(Report { version, .. }) if version > VERSION => {
            Err(format!("it has format {version}, which takes a newer Derny"))
        }
        other => other.map_err(|error| format!("it is not a whole report of explore: {error}")),
    }
    .map_err(|problem| cannot_read(path, problem))
}

/// Counts are added up, and the first failure is kept.
pub fn merge(files: &[PathBuf], output: Option<&Path>) -> Outcome {
    let parts = files.iter().map(|file| read(file)).collect::<Result<Vec<_>, _>>()?;
    let (first, mut seen) = (&parts[0], BTreeSet::new());
    for (file, part) in files.iter().zip(&parts) {
        if (part.seed, part.shard.count) != (first.seed, first.shard.count) || !seen.insert(part.shard) {
            return Err(format!(
                "{} is not a further shard of the exploration in {}",
                file.display(),
                files[0].display()
            )
            .into());
        }
        if let Some((found, schedule)) = part.found.as_ref().zip(part.schedule.as_ref()) {
            eprintln!("{}", printable(&format!("shard {} has found: {found}, in {schedule}", part.shard)));
        }
    }
    let total = |count: fn(&Report) -> u64| parts.iter().map(count).fold(0, u64::saturating_add);
    let whole = Report {
        runs: total(|part| part.runs),
        timed_out: total(|part| part.timed_out),
        shard: Shard::WHOLE,
        depends_on_outside: parts.iter().any(|part| part.depends_on_outside),
        ..parts.iter().find(|part| part.found.is_some()).unwrap_or(first).clone()
    };
    output.map_or_else(|| print(&to_json(&whole)), |path| write_json(path, &whole))?;
    eprintln!("shards: {} of {}, runs: {}", parts.len(), first.shard.count, whole.runs);
    Ok(if whole.found.is_some() { RACE_STATUS.into() } else { ExitCode::SUCCESS })
}
