//! `--races` and the flags that go with it.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use derny_vm::base::output::Output;
use derny_vm::probes::Tool;

use super::live::{LiveReports, RaceDetector, ReportsOnly};
use super::policy::{Policy, Request, random_seed};
use super::reporter::Reporter;
use super::settings::{PolicyChoice, Settings};
use super::suppressions::Suppressions;
use crate::sampling::{DEFAULT_PERIOD, parse_period, parse_rate};
use crate::selection::Selection;
use crate::tool_flags::ToolFlags;

/// What a run that has found races ends with, unless told otherwise.
pub const RACE_STATUS: u8 = 66;

static TOOLS_REPORT: AtomicBool = AtomicBool::new(false);

/// A tool in Java may call `Races.report`. Call it before the detector's flags are asked for their tools.
pub fn enable_for_tools() {
    TOOLS_REPORT.store(true, Relaxed);
}

#[derive(Default)]
pub struct Flags {
    rate: Option<f64>,
    seed: Option<u64>,
    period: Option<u64>,
    policy: Option<PolicyChoice>,
    keeps_all_edges: Option<bool>,
    report: Option<PathBuf>,
    suppressions: Vec<PathBuf>,
    status: Option<u8>,
    halts: bool,
}

impl Flags {
    /// Says whether `name` is one of these flags.
    fn set(&mut self, name: &str, value: Option<&str>) -> Result<bool, String> {
        let text = value.unwrap_or_default();
        let path = || Some(PathBuf::from(text)).filter(|_| !text.is_empty()).ok_or("expected the name of a file");
        match name {
            "--races" => self.rate = Some(value.map_or(Ok(1.0), parse_rate)?),
            "--races-seed" => self.seed = Some(text.parse().map_err(|_| "expected a whole number, 0 or more")?),
            "--races-period" => self.period = Some(parse_period(text)?),
            "--races-policy" => self.policy = Some(PolicyChoice::parse(text)?),
            "--races-edges" if matches!(text, "program" | "all") => self.keeps_all_edges = Some(text == "all"),
            "--races-edges" => return Err("expected program or all".into()),
            "--races-report" => self.report = Some(path()?),
            "--races-suppress" => self.suppressions.push(path()?),
            "--races-exitcode" => self.status = Some(text.parse().map_err(|_| "expected a status from 0 to 255")?),
            "--races-halt" if value.is_some() => return Err("it takes no value".into()),
            "--races-halt" => self.halts = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn check_effects(&self) -> Result<(), String> {
        let of_detector = [
            ("seed", self.seed.is_some()),
            ("period", self.period.is_some()),
            ("policy", self.policy.is_some()),
            ("edges", self.keeps_all_edges.is_some()),
        ];
        let of_reports = [
            ("report", self.report.is_some()),
            ("suppress", !self.suppressions.is_empty()),
            ("exitcode", self.status.is_some()),
            ("halt", self.halts),
        ];
        let idle = of_detector.into_iter().chain(of_reports.into_iter().filter(|_| !TOOLS_REPORT.load(Relaxed)));
        match idle.filter(|_| self.rate.is_none()).find(|flag| flag.1) {
            Some((name, _)) => {
                Err(format!("--races-{name} has no effect without --races; add --races or --races=RATE"))
            }
            None => Ok(()),
        }
    }
}

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        static POLICY: LazyLock<String> = LazyLock::new(|| {
            format!(
                "what chooses the samples: {} or FILE.java[,OPTION...] (default: {})",
                Policy::names(),
                Policy::DEFAULT.name
            )
        });
        static HELP: LazyLock<[(&str, &str); 9]> = LazyLock::new(|| {
            [
                ("--races[=RATE]", "report data races; a rate such as 0.01 or 3% finds each with that probability"),
                ("--races-report=FILE", "also write the races as JSON Lines; %h is the host and %p the process id"),
                ("--races-suppress=FILE", "leave out the races that the file's rules match; repeatable"),
                ("--races-exitcode=N", "the status that replaces 0 once a race is reported (default: 66)"),
                ("--races-halt", "exit at the first race"),
                (
                    "--races-edges=WHICH",
                    "program (default), or all: the library's own synchronization orders accesses too",
                ),
                ("--races-policy=NAME", &POLICY),
                ("--races-seed=N", "the seed of the policy's random choices (default: random)"),
                ("--races-period=N", "the calls and loop trips in the longest sampling period (default: 1000000)"),
            ]
        });
        &*HELP
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        self.set(name, value).map_err(|problem| format!("invalid option {word}: {problem}"))
    }

    fn needs_native_reflection(&self) -> bool {
        false
    }

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        self.check_effects()?;
        if self.rate.is_none() && !TOOLS_REPORT.load(Relaxed) {
            return Ok(Vec::new());
        }
        self.policy.iter().try_for_each(PolicyChoice::check)?;
        let settings = self.rate.map(|rate| Settings {
            request: Request {
                rate,
                seed: self.seed.unwrap_or_else(random_seed),
                longest_period: self.period.unwrap_or(DEFAULT_PERIOD),
            },
            policy: self.policy.clone().unwrap_or(PolicyChoice::BuiltIn(Policy::DEFAULT)),
            keeps_all_edges: self.keeps_all_edges.unwrap_or(false),
        });
        let suppressions = Suppressions::read(&self.suppressions)?;
        let file = self.report.as_ref().map(|path| Output::create(path, "--races-report")).transpose()?;
        let reporter = Reporter::new(suppressions, file, self.status.unwrap_or(RACE_STATUS).into());
        let summary = settings.as_ref().map(Settings::summary).unwrap_or_default();
        let reports = LiveReports::install(reporter, selection, self.halts, summary);
        Ok(vec![match settings {
            Some(settings) => Box::new(RaceDetector::new(settings, selection, reports)?),
            None => Box::new(ReportsOnly(reports)),
        }])
    }
}
