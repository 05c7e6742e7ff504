//! `derny-lab replay`: runs the race detector, or tools in Java, on a recorded execution.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use derny_instrumentation::java_code::WithOptions;
use derny_instrumentation::races::policy::{Policy, Request};
use derny_instrumentation::races::replay::{Replay, Settings, analysis};
use derny_instrumentation::races::{PolicyChoice, RACE_STATUS, Suppressions};
use derny_instrumentation::sampling::{parse_period, parse_rate};
use derny_instrumentation::tools_on_trace;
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
    /// Run a tool in Java in place of the analysis; repeatable
    #[arg(long, value_name = "TOOL[,OPTION...]", conflicts_with_all = ["analysis", "edges"])]
    probes: Vec<String>,
    /// Write the figures that the tools report as JSON Lines
    #[arg(long, value_name = "FILE", requires = "probes")]
    figures: Option<String>,
    /// all lets the library's own synchronization order accesses too
    #[arg(long, default_value = "program", value_parser = ["program", "all"])]
    edges: String,
    /// The sampling rate, as in 0.01 or 3%
    #[arg(long, default_value = "1", value_parser = parse_rate)]
    rate: f64,
    #[arg(long, default_value = Policy::DEFAULT.name, value_parser = PolicyChoice::parse)]
    #[arg(help = format!("What chooses the samples: {} or FILE.java[,OPTION...]", Policy::names()))]
    policy: PolicyChoice,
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

fn parse_analysis(name: &str) -> Result<analysis::Named, String> {
    let names = || Vec::from_iter(analysis::ALL.iter().map(|known| known.name)).join(", ");
    analysis::ALL.iter().copied().find(|known| known.name == name).ok_or_else(|| format!("expected one of {}", names()))
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { trace, analysis, probes, figures, edges, rate, policy, seed, period, report, suppress, exitcode } =
        arguments;
    if !analysis.samples && rate < 1.0 {
        return Err(format!("--analysis {} needs every access; leave out --rate", analysis.name).into());
    }
    let mut reader = Reader::new(streams::open(&trace)?).map_err(|error| cannot_read(&trace, error))?;
    let needed = [EventKind::Synchronization, EventKind::Writes]
        .into_iter()
        .chain((!analysis.samples).then_some(EventKind::Reads));
    if let Some(missing) = needed.filter(|_| probes.is_empty()).find(|kind| !reader.header().events.contains(kind)) {
        return Err(format!("{} has no {}; add that to --trace-events", name_of(&trace), missing.name()).into());
    }
    policy.check()?;
    let suppressions = Suppressions::read(&suppress)?;
    let identity = |path: &PathBuf| path.canonicalize().ok();
    let tools = probes.iter().filter_map(|tool| WithOptions::parse(tool, &[".java", ".jar"]));
    let sources = tools.chain(if let PolicyChoice::File(file) = &policy { Some(file.clone()) } else { None });
    let sources = Vec::from_iter(sources.map(|source| source.path));
    let inputs = Vec::from_iter(suppress.iter().chain([&trace]).chain(&sources).filter_map(identity));
    for (flag, path) in [("--report", report.clone()), ("--figures", figures.as_ref().map(PathBuf::from))] {
        if let Some(input) = path.as_ref().and_then(identity).filter(|output| inputs.contains(output)) {
            return Err(format!("{flag} would overwrite {}, which is being read", input.display()).into());
        }
    }
    let file = report.map(|path| Output::create(path, "--report")).transpose()?;
    let needs_vm = !probes.is_empty() || matches!(policy, PolicyChoice::File(_));
    let request = Request { rate, seed, longest_period: period };
    let settings = Settings { analysis, policy, request, keeps_all_edges: edges == "all" };
    if !needs_vm {
        let mut replay = Replay::new(settings, suppressions, file, exitcode, None)?;
        output::start();
        replay.run(&mut reader).map_err(|error| cannot_read(&trace, error))?;
        return Ok(ExitCode::from(finish(&trace, &reader, replay, 0) as u8));
    }
    let words =
        probes.iter().map(|tool| format!("--probes={tool}")).chain(figures.map(|file| format!("--figures={file}")));
    let Err(problem) = derny::job::run_on_trace(&Vec::from_iter(words), move |t| {
        let outcome = tools_on_trace::check_events(&reader.header().events).and_then(|()| {
            let mut replay = Replay::new(settings, suppressions, file, exitcode, Some(t))?;
            output::start();
            let status =
                tools_on_trace::run(t, &mut replay, &mut reader).map_err(|error| cannot_read(&trace, error))?;
            Ok(finish(&trace, &reader, replay, status))
        });
        outcome.unwrap_or_else(|problem| crate::complain(&problem).into())
    });
    Err(problem.into())
}

fn finish(trace: &Path, reader: &Reader<impl Read>, replay: Replay, status: i32) -> i32 {
    if let Some(warning) = reader.ending().and_then(Ending::warning) {
        streams::warn(trace, warning);
    }
    replay.finish(status)
}
