//! How the tools' flags reach a forked JVM. Its parent passes `--inherited-in=FOLDER` and then `--inherited=FLAG` for
//! each flag that was given in that folder, and the child works out what the flags' files mean for it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use derny_instrumentation::java_code::WithOptions;

use super::{Command, UsageError};

pub const FOLDER_OPTION: &str = "--inherited-in";
pub const FLAG_OPTION: &str = "--inherited";

const WRITING_FLAGS: [&str; 4] = ["--races-report", "--count-report", "--trace", "--figures"];
const READING_FLAGS: [&str; 2] = ["--probes", "--races-suppress"];
/// A schedule is that of one process.
const OWN_FLAGS: [&str; 2] = ["--schedule", derny_instrumentation::schedules::SERVER_FLAG];

#[derive(Debug, Default)]
pub struct Inheritance {
    folder: PathBuf,
    /// Each as it was first written, with the folder in which it was.
    inherited: Vec<(PathBuf, String)>,
    own: Vec<String>,
}

impl Inheritance {
    pub(super) fn set_folder(&mut self, folder: String) {
        self.folder = folder.into();
    }

    pub(super) fn inherit(&mut self, flag: String) {
        self.inherited.push((self.folder.clone(), flag));
    }

    /// The options with which this VM starts another.
    pub fn for_child(&self) -> Vec<String> {
        let own = self.own.iter().map(|flag| (env::current_dir().unwrap_or_default(), flag.clone()));
        let flags = Vec::from_iter(self.inherited.iter().cloned().chain(own));
        let groups = flags.chunk_by(|first, second| first.0 == second.0).flat_map(|group| {
            let folder = format!("{FOLDER_OPTION}={}", group[0].0.display());
            [folder].into_iter().chain(group.iter().map(|(_, flag)| format!("{FLAG_OPTION}={flag}")))
        });
        groups.collect()
    }
}

/// They come before the VM's own flags, which thus win.
pub fn apply_inherited(command: &mut Command) -> Result<(), UsageError> {
    for (folder, flag) in &command.inheritance.inherited {
        if !command.tools.apply(&relocated(flag, folder))? {
            return Err(UsageError::bad_value(FLAG_OPTION, format!("{flag} is not the flag of a tool")));
        }
    }
    Ok(())
}

/// Returns whether `option` was a tool's. One that was inherited may come again, through `DERNY_OPTIONS` or from a
/// program that hands its own options on, and counts once.
pub fn apply_own(command: &mut Command, option: &str) -> Result<bool, UsageError> {
    if command.inheritance.inherited.iter().any(|(_, flag)| flag == option) {
        return Ok(true);
    }
    let is_tools = command.tools.apply(option)?;
    let is_handed_on = is_tools && !OWN_FLAGS.contains(&option.split('=').next().unwrap_or(option));
    command.inheritance.own.extend(is_handed_on.then(|| option.to_owned()));
    Ok(is_tools)
}

fn relocated(flag: &str, folder: &Path) -> String {
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    if WRITING_FLAGS.contains(&name) {
        format!("{name}={}", own_file(folder.join(value)).display())
    } else if READING_FLAGS.contains(&name) || WithOptions::parse(value, &[".java"]).is_some() {
        format!("{name}={}", folder.join(value).display())
    } else {
        flag.to_owned()
    }
}

/// `races.jsonl` becomes `races-%p.jsonl`, so that no two processes write one file. Streams are shared.
fn own_file(path: PathBuf) -> PathBuf {
    let is_stream = path.starts_with("/dev/fd") || path.parent() == Some("/dev".as_ref());
    if is_stream || path.to_string_lossy().contains("%p") || fs::metadata(&path).is_ok_and(|file| !file.is_file()) {
        return path;
    }
    let suffix = path.extension().map_or(String::new(), |extension| format!(".{}", extension.display()));
    path.with_file_name(format!("{}-%p{suffix}", path.file_stem().unwrap_or_default().display()))
}
