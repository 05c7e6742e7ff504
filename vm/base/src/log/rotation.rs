//! A log file. When it is full, or is left from an earlier run, it moves to `NAME.0`, `NAME.1` and so on, in a ring.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::decorators::time_in_file_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    /// How many old files are kept. With none, the file starts empty and grows without limit.
    pub count: usize,
    /// The size at which a file is full. With zero it never is.
    pub size: usize,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { count: 5, size: 20 << 20 }
    }
}

pub(super) struct LogFile {
    path: PathBuf,
    rotation: Rotation,
    /// `None` once writing has failed.
    file: Option<File>,
    written: usize,
    /// The number that the next old file gets.
    next: usize,
}

impl LogFile {
    pub fn open(name: &Path, mut rotation: Rotation) -> Result<Self, String> {
        let name = name.to_string_lossy().replace("%hn", "%h").replace("%t", &time_in_file_name());
        let path = crate::output::claim(Path::new(&name), "-Xlog")?;
        // A pipe, a device or a link such as /dev/stdout must stay where it is.
        let existing = fs::symlink_metadata(&path).ok();
        let is_special = existing.as_ref().is_some_and(|existing| !existing.is_file());
        if is_special {
            rotation.count = 0;
        }
        let mut log = Self { path, rotation, file: None, written: 0, next: 0 };
        let age = |number: &usize| fs::metadata(log.old_file(*number)).and_then(|old| old.modified()).ok();
        // A file that is missing comes before the oldest.
        log.next = (0..rotation.count).min_by_key(age).unwrap_or(0);
        let opened = match existing {
            _ if is_special => log.append(),
            Some(_) if rotation.count > 0 => log.rotate(),
            _ => log.append().and_then(|file| file.set_len(0).map(|()| file)),
        };
        log.file = Some(opened.map_err(|error| format!("-Xlog: cannot write {}: {error}", log.path.display()))?);
        Ok(log)
    }

    fn old_file(&self, number: usize) -> PathBuf {
        let digits = (self.rotation.count - 1).to_string().len();
        format!("{}.{number:0digits$}", self.path.display()).into()
    }

    /// Appending lets a tool such as logrotate truncate the file.
    fn append(&self) -> io::Result<File> {
        File::options().append(true).create(true).open(&self.path)
    }

    /// A file that cannot move, such as one that is mounted into a container, grows from then on.
    fn rotate(&mut self) -> io::Result<File> {
        match fs::rename(&self.path, self.old_file(self.next)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.warn("cannot be rotated", &error);
                self.rotation.count = 0;
            }
            _ => (self.next, self.written) = ((self.next + 1) % self.rotation.count, 0),
        }
        self.append()
    }

    fn warn(&self, problem: &str, cause: &io::Error) {
        _ = writeln!(io::stderr(), "Derny warning: the log {} {problem}: {cause}", self.path.display());
    }

    /// A log that cannot be written does not stop the program.
    pub fn write(&mut self, line: &str) {
        let Some(mut file) = self.file.take() else { return };
        self.written += line.len();
        let is_full = self.rotation.count > 0 && (1..=self.written).contains(&self.rotation.size);
        match file.write_all(line.as_bytes()).and_then(|()| if is_full { self.rotate() } else { Ok(file) }) {
            Ok(file) => self.file = Some(file),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            Err(error) => self.warn("ends here", &error),
        }
    }
}
