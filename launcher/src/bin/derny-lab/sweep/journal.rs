//! `journal.jsonl`: the experiment on the first line, then a line for each trial as it ends.
//!
//! A line with a fingerprint says what the trials after it have run. Version 1 has none.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use derny_vm::base::output;
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::trial::Trial;
use super::{Experiment, percent, results};
use crate::streams::{cannot_read, cannot_write};

const VERSION: u64 = 2;
const FILE: &str = "journal.jsonl";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    experiment: Experiment,
}

#[derive(Serialize, Deserialize)]
struct FingerprintLine {
    fingerprint: Fingerprint,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    trials: Vec<Trial>,
    fingerprint: Option<Fingerprint>,
}

/// What a journal's lines say.
pub struct Contents {
    pub experiment: Experiment,
    trials: Vec<Trial>,
    fingerprint: Option<Fingerprint>,
}

/// A kill may have left half a line.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]
}

impl Contents {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let path = folder.join(FILE);
        Self::parse(&path, whole_lines(&fs::read(&path).map_err(|error| cannot_read(&path, error))?))
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, String> {
        let malformed = |line: usize, error| cannot_read(path, format!("line {line} is not a sweep's: {error}"));
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.trim_start_matches('\u{feff}').lines();
        let header: serde_json::Value =
            serde_json::from_str(lines.next().unwrap_or_default()).map_err(|error| malformed(1, error))?;
        if let Some(version) = header["version"].as_u64().filter(|&version| version > VERSION) {
            return Err(cannot_read(path, format!("it has format {version}, which takes a newer Derny")));
        }
        let experiment = Header::deserialize(header).map_err(|error| malformed(1, error))?.experiment;
        let mut contents = Self { experiment, trials: Vec::new(), fingerprint: None };
        for (number, line) in (2..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
            match serde_json::from_str(line) {
                Ok(FingerprintLine { fingerprint }) => contents.fingerprint = Some(fingerprint),
                Err(_) => contents.trials.push(serde_json::from_str(line).map_err(|error| malformed(number, error))?),
            }
        }
        Ok(contents)
    }

    /// What keeps its trials from being compared with those of `other`.
    pub fn differences(&self, other: &Self) -> Option<String> {
        let changes =
            self.fingerprint.as_ref().zip(other.fingerprint.as_ref()).map(|(own, theirs)| own.changes(theirs));
        if self.experiment == other.experiment {
            changes.filter(|it| !it.is_empty())
        } else {
            Some("their arguments".into())
        }
    }
}

impl Journal {
    /// Starts one, or resumes the one in `folder`.
    pub fn open(folder: &Path, experiment: &Experiment) -> Result<Self, String> {
        let path = folder.join(FILE);
        if let Some(name) = results::FILES.iter().find(|name| !path.exists() && folder.join(name).exists()) {
            return Err(format!("{} has a {name} that no sweep wrote; choose another --output", folder.display()));
        }
        fs::create_dir_all(folder).map_err(|error| cannot_write(folder, error))?;
        let file = File::options().read(true).append(true).create(true).open(&path);
        let mut file = file.map_err(|error| cannot_write(&path, error))?;
        if !output::try_to_lock(&file) {
            return Err(format!("another sweep is running in {}; choose another --output", folder.display()));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| cannot_read(&path, error))?;
        let bytes = whole_lines(&bytes);
        let mut journal = Self { path, file, trials: Vec::new(), fingerprint: None };
        if !bytes.is_empty() {
            journal.resume(Contents::parse(&journal.path, bytes)?, experiment)?;
        }
        journal.file.set_len(bytes.len() as u64).map_err(|error| cannot_write(&journal.path, error))?;
        if bytes.is_empty() {
            journal.append(&Header { version: VERSION, experiment: experiment.clone() })?;
        }
        Ok(journal)
    }

    fn resume(&mut self, contents: Contents, experiment: &Experiment) -> Result<(), String> {
        let (path, Contents { experiment: earlier, trials, fingerprint }) = (&self.path, contents);
        if earlier != *experiment {
            let changes = earlier.arguments().into_iter().zip(experiment.arguments()).filter(|(old, new)| old != new);
            let changes = Vec::from_iter(changes.map(|(old, new)| format!("{old}, not {new}"))).join("; ");
            return Err(format!(
                "the sweep in {} was started with other arguments: {changes}. Repeat those, or choose another --output",
                path.parent().unwrap_or(path).display()
            ));
        }
        self.fingerprint = fingerprint;
        trials.into_iter().for_each(|trial| self.keep(trial));
        Ok(())
    }

    /// Adds another journal's trials, but for those that have succeeded here.
    pub fn absorb(&mut self, other: Contents) -> Result<(), String> {
        for trial in other.trials {
            if self.find(trial.seed).is_none_or(|own| own.failure.is_some()) {
                match &other.fingerprint {
                    Some(fingerprint) => self.add(trial, fingerprint.clone())?,
                    None => self.append(&trial).map(|()| self.keep(trial))?,
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, line: &impl Serialize) -> Result<(), String> {
        let text = serde_json::to_string(line).map_err(|error| error.to_string())? + "\n";
        self.file.write_all(text.as_bytes()).map_err(|error| cannot_write(&self.path, error))
    }

    /// It takes the place of an earlier attempt, which had the same seed.
    fn keep(&mut self, trial: Trial) {
        match self.trials.binary_search_by_key(&trial.seed, |kept| kept.seed) {
            Ok(index) => self.trials[index] = trial,
            Err(index) => self.trials.insert(index, trial),
        }
    }

    /// Whether it has results, and does not say what they are of.
    pub fn lacks_fingerprint(&self) -> bool {
        self.fingerprint.is_none() && self.has_results()
    }

    fn has_results(&self) -> bool {
        self.trials.iter().any(|trial| trial.failure.is_none())
    }

    /// Fails if its results are of something else than what runs `now`.
    pub fn check(&self, now: &Fingerprint) -> Result<(), String> {
        let Some(earlier) = self.fingerprint.as_ref().filter(|&earlier| earlier != now && self.has_results()) else {
            return Ok(());
        };
        Err(format!(
            "the sweep in {} cannot go on, as this has changed since it began: {}. Restore that, or choose another --output",
            self.path.parent().unwrap_or(&self.path).display(),
            earlier.changes(now)
        ))
    }

    pub fn add(&mut self, trial: Trial, fingerprint: Fingerprint) -> Result<(), String> {
        self.check(&fingerprint)?;
        if self.fingerprint.as_ref() != Some(&fingerprint) {
            self.append(&FingerprintLine { fingerprint: fingerprint.clone() })?;
            self.fingerprint = Some(fingerprint);
        }
        self.append(&trial).map(|()| self.keep(trial))
    }

    /// A trial is known by its seed.
    pub fn find(&self, seed: u64) -> Option<&Trial> {
        self.trials.binary_search_by_key(&seed, |kept| kept.seed).ok().map(|index| &self.trials[index])
    }

    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }
}

impl Experiment {
    fn arguments(&self) -> [String; 5] {
        let variables = self.variables.iter().map(|it| format!("{}={}", it.name, it.values.join(",")));
        [
            format!("--vary {:?}", Vec::from_iter(variables)),
            format!("--rates {}", Vec::from_iter(self.rates.iter().copied().map(percent)).join(",")),
            format!("--policies {}", self.policies.join(",")),
            format!("--seed {}", self.seed),
            format!("the Java arguments {:?}", self.java_arguments),
        ]
    }
}
