//! `derny-lab merge`: joins race reports into one, and compares that with an older one. It hands the shards of a sweep
//! or an exploration to those.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;

use derny_instrumentation::races::RACE_STATUS;
use derny_instrumentation::races::report_file::{Access, FORMAT_VERSION, Line, Race, Summary};
use derny_vm::base::output::{Output, printable};

use crate::streams::{name_of, print, warn};
use crate::{Outcome, explore, reports, sweep};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 66 if there is a race that the baseline lacks.\n\n\
    Example: derny-lab merge races-*.jsonl --baseline known.jsonl --output all.jsonl")]
pub struct Arguments {
    /// Files of --races-report or of earlier merges; - is standard input. Or folders of sweep, or files of explore --report
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    /// A report of the races that are known already
    #[arg(long, value_name = "OLD")]
    baseline: Option<PathBuf>,
    /// Where the merged report goes instead of standard output; it may be one of the inputs
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(Arguments { reports, baseline, output }: Arguments) -> Outcome {
    let (are_sweeps, are_explorations) = (reports.iter().all(|path| path.is_dir()), explore::is_report(&reports[0]));
    match &output {
        _ if (are_sweeps || are_explorations) && baseline.is_some() => {
            return Err("--baseline is for race reports".into());
        }
        None if are_sweeps => return Err("name a folder for the joined sweep with --output".into()),
        Some(folder) if are_sweeps => return sweep::merge(&reports, folder),
        _ if are_explorations => return explore::merge(&reports, output.as_deref()),
        _ => {}
    }
    let known = baseline.as_deref().map(reports::read).transpose()?.unwrap_or_default();
    let (races, summaries) = read_all(&reports)?;
    let summary = Line::Summary { summary: merged_summary(&summaries, races.len()) };
    let text = String::from_iter(races.iter().cloned().map(Line::Race).chain([summary]).map(|line| line.to_json()));
    match output {
        Some(path) => {
            let file = Output::create(path, "--output")?;
            if !file.replace(&text) {
                file.write(&text);
            }
            file.close()?
        }
        None => print(&text)?,
    }

    // An id has no line numbers in it, so a known race stays known when its file is edited.
    let known: HashSet<&str> = known.races.iter().map(|race| race.id.as_str()).collect();
    let new = Vec::from_iter(races.iter().filter(|race| !known.contains(race.id.as_str())));
    if baseline.is_some() {
        for race in &new {
            let line = format!("new race on {}: {}, {}", race.location, describe(&race.first), describe(&race.second));
            eprintln!("{}", printable(&line));
        }
    }
    let comparison = baseline.map_or(String::new(), |old| format!(", not in {}: {}", name_of(&old), new.len()));
    eprintln!("reports: {}, distinct races: {}{comparison}", reports.len(), races.len());
    Ok(if new.is_empty() { ExitCode::SUCCESS } else { RACE_STATUS.into() })
}

fn read_all(files: &[PathBuf]) -> Result<(Vec<Race>, Vec<Summary>), String> {
    let (mut races, mut summaries) = (BTreeMap::<_, Race>::new(), Vec::new());
    for file in files {
        let report = reports::read(file)?;
        match report.summary {
            Some(summary) => summaries.push(summary),
            None => warn(file, "it has no summary, so its run did not finish"),
        }
        for race in report.races {
            let count = race.count;
            let entry = races.entry((race.location.clone(), reports::key(&race)));
            entry.and_modify(|first| first.count = first.count.saturating_add(count)).or_insert(race);
        }
    }
    Ok((races.into_values().collect(), summaries))
}

fn describe(access: &Access) -> String {
    let kind = format!("{:?}", access.kind).to_lowercase();
    access.stack.first().map_or(kind.clone(), |frame| format!("{kind} at {frame}"))
}

/// Counts are added up. A setting is kept if all runs agree on it.
fn merged_summary(all: &[Summary], races: usize) -> Summary {
    fn shared<T: Clone + Default + PartialEq>(all: &[Summary], setting: fn(&Summary) -> &T) -> T {
        let first = all.first().map(setting);
        first.filter(|&first| all.iter().all(|other| setting(other) == first)).cloned().unwrap_or_default()
    }
    let total = |count: fn(&Summary) -> u64| all.iter().map(count).fold(0, u64::saturating_add);
    let mut suppressed = BTreeMap::<String, u64>::new();
    for (rule, &hits) in all.iter().flat_map(|summary| &summary.suppressed) {
        let sum = suppressed.entry(rule.clone()).or_default();
        *sum = sum.saturating_add(hits);
    }
    // Each run's rate weighs as much as it has periods.
    let sampled: f64 = all.iter().map(|summary| summary.effective_rate.unwrap_or(0.0) * summary.periods as f64).sum();
    let periods = total(|summary| summary.periods);
    Summary {
        version: FORMAT_VERSION,
        rate: shared(all, |summary| &summary.rate),
        effective_rate: (periods > 0).then(|| sampled / periods as f64),
        policy: shared(all, |summary| &summary.policy),
        seed: shared(all, |summary| &summary.seed),
        period: shared(all, |summary| &summary.period),
        periods,
        sampled_periods: total(|summary| summary.sampled_periods),
        races,
        counts: Vec::new(),
        suppressed,
        derny: shared(all, |summary| &summary.derny),
        jdk: shared(all, |summary| &summary.jdk),
        command: shared(all, |summary| &summary.command),
        host: shared(all, |summary| &summary.host),
        pid: shared(all, |summary| &summary.pid),
    }
}
