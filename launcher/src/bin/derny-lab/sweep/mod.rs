//! `derny-lab sweep`: runs a program many times, under the race detector at several rates or with any `variables`, and
//! plots what each setting finds and costs.
//!
//! `trial` makes one run, and `journal` keeps it, so that a sweep can be resumed while its `fingerprint` holds.
//! `statistics` sums the trials up. `results` writes them out, with a `chart` that `plot` or `figures` has laid out.

mod chart;
mod figures;
mod fingerprint;
mod journal;
mod plot;
mod results;
mod statistics;
mod trial;
mod variables;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use derny_instrumentation::races::policy::Policy;
use derny_instrumentation::sampling::parse_rate;
use derny_vm::base::output::printable;
use fingerprint::Examiner;
use indicatif::{ProgressBar, ProgressStyle};
use journal::{Contents, Journal};
use serde::{Deserialize, Serialize};
use variables::{Assignment, Variable};

use crate::Outcome;
use crate::shard::Shard;

#[derive(clap::Args)]
#[command(after_help = "Run the same command again to resume a sweep.\n\n\
    Examples:\n  derny-lab sweep --rates 0,1%,10%,100% --trials 20 -- -cp classes Main\n  \
    derny-lab sweep --vary KB=8,32,128 -- --probes=CacheSimulator.java,{KB} -cp classes Main")]
pub struct Arguments {
    /// Sampling rates, such as 0.03 or 3%
    #[arg(long, value_delimiter = ',', value_parser = parse_rate, default_value = "0,1%,3%,10%,100%")]
    rates: Vec<f64>,
    /// Values of --races-policy
    #[arg(long, value_delimiter = ',', value_parser = parse_policy, default_value = "pacer")]
    policies: Vec<String>,
    /// In place of rates and policies: what {NAME} stands for in the Java arguments; repeatable
    #[arg(long, value_name = "NAME=VALUE,...", value_parser = Variable::parse, conflicts_with_all = ["rates", "policies"])]
    vary: Vec<Variable>,
    /// How many runs to make for each setting
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000), default_value_t = 10)]
    trials: u32,
    /// After how long a run is killed, and counts as failed
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "600")]
    timeout: Duration,
    /// The first run's --races-seed, or {seed}; the others follow it
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// The folder for the results
    #[arg(long, short, value_name = "FOLDER", default_value = "sweep")]
    output: PathBuf,
    /// Make only every Nth round, from round I on; derny-lab merge joins the shards' folders
    #[arg(long, value_name = "I/N", value_parser = Shard::parse, default_value_t = Shard::WHOLE)]
    shard: Shard,
    /// When resuming, run the failed trials again
    #[arg(long)]
    retry_failed: bool,
    /// What you would pass to java
    #[arg(last = true, required = true)]
    java_arguments: Vec<String>,
}

fn parse_policy(text: &str) -> Result<String, String> {
    match text.trim() {
        name if Policy::named(name).is_some() => Ok(name.into()),
        file if file.ends_with(".java") && Path::new(file).is_file() => Ok(file.into()),
        _ => Err(format!("a policy is {}, or a .java file that exists", Policy::names())),
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds < 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("a timeout is a number of seconds above zero")
}

/// `3%`
fn percent(rate: f64) -> String {
    format!("{}%", (rate * 1e10).round() / 1e8)
}

/// What has to stay the same for trials to be comparable.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Experiment {
    rates: Vec<f64>,
    policies: Vec<String>,
    seed: u32,
    java_arguments: Vec<String>,
    /// If there are any, they take the place of the rates and policies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    variables: Vec<Variable>,
}

/// How a trial runs the program.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Setting {
    /// Without the detector: what times are relative to.
    Plain,
    Sampled {
        policy: String,
        rate: f64,
    },
    Varied(Assignment),
}

impl Setting {
    /// What detection rates are relative to.
    fn reference() -> Self {
        Setting::Sampled { policy: "pacer".into(), rate: 1.0 }
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Setting::Plain => f.write_str("no detector"),
            Setting::Sampled { policy, rate } => write!(f, "{policy} at {}", percent(*rate)),
            Setting::Varied(assignment) => f.write_str(&printable(&variables::describe(assignment))),
        }
    }
}

impl Experiment {
    fn arguments_for(&self, setting: &Setting, seed: u64) -> Vec<String> {
        match setting {
            // Derny refuses the flags of a detector that is off.
            Setting::Plain => {
                self.java_arguments.iter().filter(|word| !word.starts_with("--races-")).cloned().collect()
            }
            Setting::Sampled { .. } => self.java_arguments.clone(),
            Setting::Varied(assignment) => variables::fill_in(&self.java_arguments, assignment, seed),
        }
    }

    fn settings(&self) -> Vec<Setting> {
        if !self.variables.is_empty() {
            return variables::assignments(&self.variables).into_iter().map(Setting::Varied).collect();
        }
        let asked = self
            .policies
            .iter()
            .flat_map(|policy| self.rates.iter().map(move |&rate| Setting::Sampled { policy: policy.clone(), rate }));
        let mut settings = Vec::new();
        for setting in [Setting::Plain].into_iter().chain(asked).chain([Setting::reference()]) {
            if !settings.contains(&setting) {
                settings.push(setting);
            }
        }
        settings
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { mut rates, policies, vary, trials, timeout, seed, output, shard, retry_failed, java_arguments } =
        arguments;
    let rounds = shard.numbers(trials, "--trials")?;
    rates.sort_by(f64::total_cmp);
    rates.dedup();
    variables::check(&vary, &java_arguments)?;
    let experiment = Experiment { rates, policies, seed, java_arguments, variables: vary };
    let mut journal = Journal::open(&output, &experiment)?;
    let derny = crate::derny()?;
    let mut examiner = Examiner::new(&experiment, &derny, &output);
    let mut fingerprint = examiner.fingerprint();
    journal.check(&fingerprint)?;
    let settings = experiment.settings();
    // Each round has every setting once, so that a change in the machine's load hits all alike.
    let total = settings.len() as u64 * rounds.len() as u64;
    let seeds = |round: u32| u64::from(seed) + u64::from(round - 1) * settings.len() as u64..;
    let all = rounds.flat_map(|round| settings.iter().map(move |setting| (setting, round)).zip(seeds(round)));
    let is_due = |seed| journal.find(seed).is_none_or(|earlier| retry_failed && earlier.failure.is_some());
    let due = Vec::from_iter(all.filter(|&(_, seed)| is_due(seed)));
    let done = total - due.len() as u64;
    if done > 0 {
        eprintln!("Resuming the sweep in {}: {done} of {total} trials are done", output.display());
    }
    if journal.lacks_fingerprint() && !due.is_empty() {
        eprintln!("derny-lab: warning: the journal is too old to say which Derny, JDK and program those trials ran");
    }

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left  {msg}")?;
    let bar = ProgressBar::new(total).with_style(style).with_position(done);
    bar.enable_steady_tick(Duration::from_secs(1));
    let runner = trial::Runner { derny: derny.clone(), experiment: &experiment, folder: &output, timeout };
    for ((setting, number), seed) in due {
        bar.set_message(setting.to_string());
        let trial = runner.run(setting, number, seed)?;
        if let Some(failure) = &trial.failure {
            bar.suspend(|| eprintln!("derny-lab: {setting}, trial {number}, failed: {failure}"));
        }
        // A trial during which something has changed may have run either, and is not kept.
        let before = std::mem::replace(&mut fingerprint, examiner.fingerprint());
        journal.check(&fingerprint)?;
        journal.add(trial, before)?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    write_results(&output, &experiment, &journal)
}

/// Joins the sweeps in `folders` into one in `output`.
pub fn merge(folders: &[PathBuf], output: &Path) -> Outcome {
    let parts = folders.iter().map(|folder| Contents::read(folder)).collect::<Result<Vec<_>, _>>()?;
    let differing = folders.iter().zip(&parts).find_map(|(folder, part)| Some((folder, part.differences(&parts[0])?)));
    if let Some((folder, what)) = differing {
        return Err(format!("the sweeps in {} and {} differ in {what}", folders[0].display(), folder.display()).into());
    }
    let experiment = parts[0].experiment.clone();
    let mut journal = Journal::open(output, &experiment)?;
    parts.into_iter().try_for_each(|part| journal.absorb(part))?;
    write_results(output, &experiment, &journal)
}

fn write_results(output: &Path, experiment: &Experiment, journal: &Journal) -> Outcome {
    let (trials, settings) = (journal.trials(), experiment.settings());
    let summarize = if experiment.variables.is_empty() { results::of_rates } else { figures::results };
    results::write_all(output, experiment, summarize(experiment, trials), trials)?;
    match settings.iter().find(|&setting| !trials.iter().any(|it| it.setting == *setting && it.failure.is_none())) {
        Some(setting) => Err(format!("no trial with {setting} succeeded; --retry-failed runs them again").into()),
        None => Ok(ExitCode::SUCCESS),
    }
}
