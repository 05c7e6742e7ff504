//! `derny-lab replay`: runs the race detector on a recorded execution.

use std::path::PathBuf;
use std::process::ExitCode;

use derny_instrumentation::races::policy::{Policy, Request};
use derny_instrumentation::races::replay::{Replay, Settings, analysis};
use derny_instrumentation::races::{RACE_STATUS, Suppressions};
use derny_instrumentation::sampling::{parse_period, parse_rate};
use derny_instrumentation::trace::{Ending, EventKind, Reader};
use derny_vm::base::output;
use derny_vm::base::output::Output;

use crate::Outcome;
use crate::streams::{self, cannot_read, name_of};

#[derive(clap::Args)]
#[command(after_help = "Example: derny --trace=run.trace Main.java && derny-lab replay run.trace --rate 3% --seed 7")]
pub struct Arguments {
    /// A file of derny --trace; - is standard input
    trace: PathBuf,
    /// hb finds the races of the recorded schedule; syncp also those that its order of monitors has hidden
    #[arg(long, default_value = "hb", value_parser = parse_analysis)]
    analysis: analysis::Named,
    /// all lets the library's own synchronization order accesses too
    #[arg(long, default_value = "program", value_parser = ["program", "all"])]
    edges: String,
    /// The sampling rate, as in 0.01 or 3%
    #[arg(long, default_value = "1", value_parser = parse_rate)]
    rate: f64,
    #[arg(long, default_value = Policy::DEFAULT.name, value_parser = parse_policy)]
    #[arg(help = format!("What chooses the samples: {}", Policy::names()))]
    policy: Policy,
    /// The seed of the policy's random choices
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The accesses in the longest sampling period
    #[arg(long, default_value = "10000", value_parser = parse_period)]
    period: u64,
    /// Also write the races as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Leave out the races that the file's rules match; repeatable
    #[arg(long, value_name = "FILE")]
    suppress: Vec<PathBuf>,
    /// The exit status if a race is reported
    #[arg(long, value_name = "N", default_value_t = RACE_STATUS)]
    exitcode: u8,
}

fn parse_policy(name: &str) -> Result<Policy, String> {
    Policy::named(name).ok_or_else(|| format!("expected one of {}; a policy in Java needs a live run", Policy::names()))
}

fn parse_analysis(name: &str) -> Result<analysis::Named, String> {
    let names = || Vec::from_iter(analysis::ALL.iter().map(|known| known.name)).join(", ");
    analysis::ALL.iter().copied().find(|known| known.name == name).ok_or_else(|| format!("expected one of {}", names()))
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { trace, analysis, edges, rate, policy, seed, period, report, suppress, exitcode } = arguments;
    if !analysis.samples && rate < 1.0 {
        return Err(format!("--analysis {} needs every access; leave out --rate", analysis.name).into());
    }
    let mut reader = Reader::new(streams::open(&trace)?).map_err(|error| cannot_read(&trace, error))?;
    let needed = [(EventKind::Synchronization, "synchronization"), (EventKind::Writes, "writes")];
    let mut needed = needed.into_iter().chain((!analysis.samples).then_some((EventKind::Reads, "reads")));
    if let Some((_, missing)) = needed.find(|(kind, _)| !reader.header().events.contains(kind)) {
        return Err(format!("{} has no {missing}; add that to --trace-events", name_of(&trace)).into());
    }
    let suppressions = Suppressions::read(&suppress)?;
    let identity = |path: &PathBuf| path.canonicalize().ok();
    let inputs = Vec::from_iter(suppress.iter().chain([&trace]).filter_map(identity));
    if let Some(input) = report.as_ref().and_then(identity).filter(|report| inputs.contains(report)) {
        return Err(format!("--report would overwrite {}, which is being read", input.display()).into());
    }
    let file = report.map(|path| Output::create(path, "--report")).transpose()?;
    let request = Request { rate, seed, longest_period: period };
    let settings = Settings { analysis, policy, request, keeps_all_edges: edges == "all" };
    let mut replay = Replay::new(settings, suppressions, file, exitcode)?;
    output::start();
    replay.run(&mut reader).map_err(|error| cannot_read(&trace, error))?;
    if let Some(warning) = reader.ending().and_then(Ending::warning) {
        streams::warn(&trace, warning);
    }
    Ok(ExitCode::from(replay.finish() as u8))
}
