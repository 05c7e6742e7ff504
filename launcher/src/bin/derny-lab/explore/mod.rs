//! `derny-lab explore`: runs a program under one schedule after another, until a run fails.
//!
//! `search` spreads the runs over the `workers`, which are VMs that have booted already. `shrink` simplifies the
//! schedule that has failed.

mod report;
mod search;
mod shrink;
mod workers;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::SystemTime;

use clap::builder::PossibleValuesParser;
use derny_instrumentation::races::RACE_STATUS;
use derny_instrumentation::schedules::file::{FORMAT_VERSION, Schedule, World};
use derny_instrumentation::schedules::strategy;
use derny_vm::base::output::printable;
use report::{Report, write_json};
pub use report::{is_report, merge};
use search::{Found, MIXED, Search, Seeds};
use workers::Launch;

use crate::Outcome;
use crate::shard::Shard;
use crate::streams::cannot_write;

const SECONDS_IN_A_DAY: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
#[command(
    after_help = "A run fails by an uncaught exception, an exit status other than 0, a deadlock or, with --races, \
    a data race. The exit status is then 66.\n\n\
    Example: derny-lab explore --runs 10000 -- -cp classes Main"
)]
pub struct Arguments {
    /// How many runs to make at most
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), default_value_t = 1000)]
    runs: u32,
    /// Another seed gives other schedules
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// How to choose the next thread; mixed takes the others in turn
    #[arg(long, value_name = "NAME", value_parser = strategy_names(), default_value = MIXED)]
    strategy: String,
    /// Make only every Nth run, from run I on; derny-lab merge joins the shards' reports
    #[arg(long, value_name = "I/N", value_parser = Shard::parse, default_value_t = Shard::WHOLE)]
    shard: Shard,
    /// After how long a run is given up, which is no failure
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..), default_value_t = 60)]
    timeout: u32,
    /// Where the schedule that fails goes, for derny --schedule=FILE
    #[arg(long, value_name = "FILE", default_value = "failure.schedule")]
    schedule: PathBuf,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// What you would pass to java
    #[arg(last = true, required = true)]
    java_arguments: Vec<OsString>,
}

fn strategy_names() -> PossibleValuesParser {
    PossibleValuesParser::new([MIXED].into_iter().chain(strategy::ALL.map(|row| row.0)))
}

/// A search may take hours, so a file that cannot be written is refused before it.
fn check_writable(path: &Path) -> Result<(), String> {
    let attempt = match path.exists() {
        true => std::fs::File::options().append(true).open(path),
        false => tempfile::tempfile_in(Path::new(".").join(path).parent().unwrap_or(path)),
    };
    attempt.map(drop).map_err(|error| cannot_write(path, error))
}

/// Replays the schedule as a user would, so that the program's own output shows the failure.
fn show(launch: &Launch, path: &Path, schedule: &Schedule, runs: u32) -> Result<(), String> {
    let mut flag = OsString::from("--schedule=");
    flag.push(path);
    let words = Vec::from_iter([&flag].into_iter().chain(launch.java_arguments));
    let status = Command::new(&launch.derny).args(&words).stdin(Stdio::null()).status();
    status.map_err(|error| crate::cannot_run(&launch.derny, error))?;
    let order = if schedule.story.is_empty() { "." } else { ", after these steps:" };
    eprintln!("\nRun {runs} has ended with {}{order}", schedule.failure);
    (1..).zip(&schedule.story).for_each(|(number, step)| eprintln!("{number:>4}. {}", printable(step)));
    let words = [path.as_os_str()].into_iter().chain(launch.java_arguments.iter().map(OsString::as_os_str));
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy()));
    let command = shlex::try_join(words.iter().map(AsRef::as_ref)).map_err(|error| error.to_string())?;
    eprintln!("To replay it: derny --schedule={}", printable(&command));
    Ok(())
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { runs, seed, strategy, shard, timeout, schedule: schedule_path, report, java_arguments } = arguments;
    [&schedule_path].into_iter().chain(&report).try_for_each(|path| check_writable(path))?;
    let budget = shard.numbers(runs, "--runs")?.len().try_into()?;
    let launch = Launch { derny: crate::derny()?, java_arguments: &java_arguments, timeout };
    // Some seeds of the JDK's follow from the time. This way the same command makes the same runs all day.
    let today = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / SECONDS_IN_A_DAY * SECONDS_IN_A_DAY;
    let mut search = Search::new(&launch, World { epoch: today.try_into()?, racy_places: Vec::new() });
    let found = search.make_runs(budget, Seeds { seed, shard }, &strategy)?;
    let mut schedule = None;
    if let Some(Found { seed, failure, outcome, .. }) = &found {
        let world = search.world.clone();
        let outcome = shrink::shrink(search.worker(), &world, *seed, *failure, outcome)?;
        let (program, story, turns) = (outcome.program, outcome.story, outcome.turns);
        let (version, failure, seed) = (FORMAT_VERSION, *failure, *seed);
        write_json(&schedule_path, schedule.insert(Schedule { version, program, failure, story, world, seed, turns }))?;
    }
    let (runs, timed_out, depends_on_outside) = (search.runs, search.timed_out, search.depends_on_outside);
    drop(search);
    if let Some(path) = &report {
        let report = Report {
            format: report::FORMAT.into(),
            version: report::VERSION,
            runs: runs.into(),
            found: found.as_ref().map(|found| found.failure.name().into()),
            seed,
            shard,
            strategy: found.as_ref().map_or(strategy, |found| found.strategy.into()),
            timed_out: timed_out.into(),
            depends_on_outside,
            schedule: found.as_ref().map(|_| schedule_path.display().to_string()),
            story: schedule.as_ref().map(|schedule| schedule.story.clone()).unwrap_or_default(),
        };
        write_json(path, &report)?;
    }
    match &schedule {
        Some(schedule) => show(&launch, &schedule_path, schedule, runs)?,
        None if timed_out == runs => return Err(format!("no run has ended within {timeout} s; raise --timeout").into()),
        None => eprintln!("None of {runs} runs has failed."),
    }
    if timed_out > 0 {
        eprintln!("derny-lab: warning: runs that were given up after {timeout} s: {timed_out}");
    }
    if depends_on_outside {
        eprintln!("derny-lab: warning: threads have waited in system calls, whose timing no schedule holds");
    }
    Ok(if schedule.is_some() { RACE_STATUS.into() } else { ExitCode::SUCCESS })
}
