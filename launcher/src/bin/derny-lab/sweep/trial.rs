//! One run of the program.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use derny_instrumentation::figures;
use derny_instrumentation::races::RACE_STATUS;
use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

use super::{Experiment, Setting};
use crate::reports;
use crate::streams::{cannot_read, cannot_write};

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub setting: Setting,
    /// From 1, for each setting.
    pub number: u32,
    pub seed: u64,
    pub seconds: f64,
    pub failure: Option<String>,
    pub effective_rate: Option<f64>,
    /// How often each distinct race was detected.
    pub races: BTreeMap<String, u64>,
    /// What its tools have reported, in a sweep with variables.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<String, f64>,
}

pub struct Runner<'a> {
    pub derny: PathBuf,
    pub experiment: &'a Experiment,
    pub folder: &'a Path,
    pub timeout: Duration,
}

impl Runner<'_> {
    /// An error is one that no later trial would escape.
    pub fn run(&self, setting: &Setting, number: u32, seed: u64) -> Result<Trial, String> {
        let [report, log] = ["jsonl", "log"].map(|extension| self.folder.join(format!("trial-{seed}.{extension}")));
        _ = fs::remove_file(&report);
        let mut command = Command::new(&self.derny);
        if let Setting::Sampled { policy, rate } = setting {
            command.args([
                format!("--races={rate}"),
                format!("--races-policy={policy}"),
                format!("--races-seed={seed}"),
            ]);
            command.args(["--races-exitcode=0".into(), format!("--races-report={}", report.display())]);
        }
        if let Setting::Varied(_) = setting {
            command.arg(format!("--figures={}", report.display()));
        }
        let [stdout, stderr] = File::create(&log)
            .and_then(|file| Ok([file.try_clone()?, file]))
            .map_err(|error| cannot_write(&log, error))?;
        command.args(self.experiment.arguments_for(setting, seed));
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);

        let start = Instant::now();
        let status = self.wait_for(command).map_err(|error| crate::cannot_run(&self.derny, error))?;
        let (seconds, races) = (start.elapsed().as_secs_f64(), BTreeMap::new());
        let figures = BTreeMap::new();
        let mut trial = Trial {
            setting: setting.clone(),
            number,
            seed,
            seconds,
            failure: None,
            effective_rate: None,
            races,
            figures,
        };
        // Finding a race is no failure.
        let is_race =
            |status: ExitStatus| matches!(setting, Setting::Varied(_)) && status.code() == Some(RACE_STATUS.into());
        let outcome = match status {
            None => Err(format!("it timed out after {:?}", self.timeout)),
            Some(status) if !status.success() && !is_race(status) => {
                Err(format!("it ended with {status}{}", first_line(&log)))
            }
            Some(_) => trial.take_report(&report),
        };
        match outcome {
            Ok(()) => [report, log].iter().for_each(|file| _ = fs::remove_file(file)),
            Err(failure) => trial.failure = Some(format!("{failure}; see {}", log.display())),
        }
        Ok(trial)
    }

    /// `None` if the time ran out.
    fn wait_for(&self, mut command: Command) -> io::Result<Option<ExitStatus>> {
        // A trial that outlived a killed sweep would slow the resumed one.
        // SAFETY: the closure makes one system call, which touches no memory.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        let mut child = command.spawn()?;
        let status = child.wait_timeout(self.timeout)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        Ok(status)
    }
}

/// It often says what went wrong.
fn first_line(log: &Path) -> String {
    let mut line = Vec::new();
    _ = File::open(log).and_then(|file| BufReader::new(file.take(200)).read_until(b'\n', &mut line));
    if line.is_empty() {
        String::new()
    } else {
        format!(", having printed {:?}", String::from_utf8_lossy(&line).trim())
    }
}

impl Trial {
    fn take_report(&mut self, file: &Path) -> Result<(), String> {
        // A run without a tool may leave no file.
        if matches!(self.setting, Setting::Varied(_)) && file.exists() {
            let text = fs::read_to_string(file).map_err(|error| cannot_read(file, error))?;
            self.figures = figures::parse(&text).map_err(|problem| cannot_read(file, problem))?;
        }
        let Setting::Sampled { rate, .. } = self.setting else { return Ok(()) };
        let report = reports::read(file)?;
        let summary = report.summary.ok_or("its report has no summary")?;
        if summary.rate.is_none_or(|used| (used - rate).abs() > 1e-12) {
            return Err("it ran at another rate; leave --races out of the Java arguments".into());
        }
        self.effective_rate = summary.effective_rate;
        for race in &report.races {
            *self.races.entry(reports::key(race)).or_default() += race.count;
        }
        Ok(())
    }
}
