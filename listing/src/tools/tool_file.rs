//! A file for perf, whose name perf prescribes.

use std::fs::File;
use std::io::{self, Write};

use parking_lot::Mutex;

pub struct ToolFile {
    path: String,
    /// The first error ends all writing, and is reported at exit.
    file: Mutex<io::Result<File>>,
}

impl ToolFile {
    pub fn create(path: String) -> Result<Self, String> {
        // The name can be guessed, so a link that someone left there is not followed.
        _ = std::fs::remove_file(&path);
        let file = File::create_new(&path).map_err(|error| format!("cannot write {path}: {error}"))?;
        Ok(Self { path, file: Mutex::new(Ok(file)) })
    }

    /// Runs `action` unless an earlier one has failed.
    pub fn with(&self, action: impl FnOnce(&mut File) -> io::Result<()>) {
        let mut file = self.file.lock();
        if let Ok(Err(error)) = file.as_mut().map(action) {
            *file = Err(error);
        }
    }

    /// Nothing is buffered, so the file is complete however the process ends.
    pub fn append(&self, bytes: &[u8]) {
        self.with(|file| file.write_all(bytes));
    }

    pub fn status(&self) -> Result<(), String> {
        self.file.lock().as_ref().map(drop).map_err(|error| format!("cannot write {}: {error}", self.path))
    }
}
