//! The folder of the pages. Derny replaces what an earlier run has written there, and touches nothing else.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use derny_vm::base::output;

use super::{cannot_write, html};

pub const INDEX: &str = "index.html";
/// A file's head and the start of its body lie within so many bytes.
const EXAMINED: u64 = 1 << 20;

pub struct Folder {
    pub path: PathBuf,
    /// The pages of earlier runs.
    stale: Vec<PathBuf>,
    /// Keeps other runs out.
    _lock: File,
}

fn is_page_name(name: &str) -> bool {
    name.strip_suffix(".html").and_then(|id| id.parse().ok()).is_some_and(|id| html::page_name(id) == name)
}

/// A run that is refused, or killed, may leave a file empty.
fn is_ours(path: &Path) -> io::Result<bool> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?.take(EXAMINED).read_to_end(&mut start)?;
    Ok(start.is_empty() || html::is_ours(&String::from_utf8_lossy(&start)))
}

impl Folder {
    /// Makes it if need be. Fails if someone else's file has a name that a page may come to have.
    pub fn open(path: PathBuf, flag: &str) -> Result<Self, String> {
        let failure = |error| cannot_write(&path, error);
        let lock = fs::create_dir_all(&path).and_then(|()| File::open(&path)).map_err(failure)?;
        if !output::try_to_lock(&lock) {
            let advice = if flag == super::FLAG { "put %p in the folder's name" } else { "choose another folder" };
            return Err(format!("{flag}: another run is writing to {}; {advice}", path.display()));
        }
        let mut stale = Vec::new();
        for entry in fs::read_dir(&path).map_err(failure)? {
            let (file, name) = entry.map(|entry| (entry.path(), entry.file_name())).map_err(failure)?;
            let is_page = name.to_str().is_some_and(is_page_name);
            if (is_page || name == INDEX) && !is_ours(&file).map_err(|error| cannot_write(&file, error))? {
                return Err(format!("{flag}: Derny did not write {}; choose another folder", file.display()));
            }
            stale.extend(is_page.then_some(file));
        }
        Ok(Self { path, stale, _lock: lock })
    }

    /// Call it only once the command line has been accepted, as a refused one destroys nothing.
    pub fn remove_stale_pages(&mut self) -> Result<(), String> {
        self.stale.drain(..).try_for_each(|page| match fs::remove_file(&page) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot_write(&page, error)),
            _ => Ok(()),
        })
    }
}
