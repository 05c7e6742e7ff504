//! One entry of a class path: a folder or a jar. One that cannot be read holds no classes.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use memchr::memmem;
use parking_lot::Mutex;
use zip::ZipArchive;

/// How the record starts that ends a zip file, and where in it the size of the directory is.
const END_SIGNATURE: &[u8] = b"PK\x05\x06";
const DIRECTORY_SIZE_AT: usize = 12;
/// Enough for that record, Zip64's before it, and the comments that tools write after it.
const TAIL: u64 = 4096;

pub struct Entry {
    path: PathBuf,
    jar: OnceLock<Option<Mutex<ZipArchive<BufReader<File>>>>>,
}

impl Entry {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), jar: OnceLock::new() }
    }

    /// The bytes of a class, and where they came from.
    pub fn read_class(&self, name: &str) -> Option<(Box<[u8]>, String)> {
        let file_name = format!("{name}.class");
        let open_jar = || ZipArchive::new(BufReader::new(File::open(&self.path).ok()?)).ok().map(Mutex::new);
        let mut bytes = Vec::new();
        match self.jar.get_or_init(|| self.path.is_file().then(open_jar).flatten()) {
            Some(jar) => _ = jar.lock().by_name(&file_name).ok()?.read_to_end(&mut bytes).ok()?,
            None => bytes = fs::read(self.path.join(file_name)).ok()?,
        }
        Some((bytes.into(), self.path.display().to_string()))
    }

    /// Whether it has the class. A jar that lacks it is told by a search of its directory's bytes, which takes a small
    /// part of the time that indexing them would.
    pub fn has_class(&self, name: &str) -> bool {
        let lacks_name = |directory: Vec<u8>| memmem::find(&directory, name.as_bytes()).is_none();
        !self.end_of_jar().is_some_and(lacks_name) && self.read_class(name).is_some()
    }

    /// The last bytes of a jar, with its whole directory among them.
    fn end_of_jar(&self) -> Option<Vec<u8>> {
        let length = fs::metadata(&self.path).ok().filter(|facts| facts.is_file())?.len();
        let file = File::open(&self.path).ok()?;
        let last = |count: u64| {
            let mut bytes = vec![0; count.min(length) as usize];
            file.read_exact_at(&mut bytes, length.saturating_sub(count)).ok().map(|()| bytes)
        };
        let tail = last(TAIL)?;
        let size = tail.get(memmem::rfind(&tail, END_SIGNATURE)? + DIRECTORY_SIZE_AT..)?.first_chunk()?;
        // The largest size says that the true one is elsewhere.
        last(TAIL + u64::from(Some(u32::from_le_bytes(*size)).filter(|&size| size != u32::MAX)?))
    }
}
