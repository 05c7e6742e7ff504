//! Finds the source of a class, in folders and archives.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derny_vm::model::classes::ClassRef;
use zip::ZipArchive;

enum Root {
    Folder(PathBuf),
    /// A program that is run from its source, which need not lie in the folder of its package.
    SingleFile(PathBuf),
    /// With the index of each `.java` entry by its path, and by its path without the module that `src.zip` puts first.
    Archive(ZipArchive<File>, HashMap<String, usize>),
}

pub struct Sources {
    paths: Vec<PathBuf>,
    /// Opened at the first request.
    roots: Option<Vec<Root>>,
    files: HashMap<String, Option<Arc<[String]>>>,
}

impl Root {
    fn open(path: &Path) -> Option<Root> {
        if path.is_dir() {
            return Some(Root::Folder(path.into()));
        }
        let Ok(archive) = ZipArchive::new(File::open(path).ok()?) else { return Some(Root::SingleFile(path.into())) };
        let mut entries = HashMap::new();
        for (index, name) in archive.file_names().enumerate() {
            let Some(name) = name.ok().filter(|name| name.ends_with(".java")) else { continue };
            if let Some((_, in_module)) = name.split_once('/').filter(|(module, _)| module.contains('.')) {
                entries.insert(in_module.to_owned(), index);
            }
            entries.insert(name.to_string(), index);
        }
        Some(Root::Archive(archive, entries))
    }

    fn read(&mut self, path: &str, is_jdk: bool) -> Option<Vec<u8>> {
        match self {
            Root::Folder(folder) => fs::read(folder.join(path)).ok(),
            Root::SingleFile(file) if !is_jdk && file.file_name() == Path::new(path).file_name() => fs::read(file).ok(),
            Root::SingleFile(_) => None,
            Root::Archive(archive, entries) => {
                let mut bytes = Vec::new();
                archive.by_index(*entries.get(path)?).ok()?.read_to_end(&mut bytes).ok()?;
                Some(bytes)
            }
        }
    }
}

impl Sources {
    /// Each path is a folder, an archive or a source file. Earlier ones win, and missing ones are passed over.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, roots: None, files: HashMap::new() }
    }

    /// The lines of the file that `class` was compiled from.
    pub fn lines(&mut self, class: ClassRef) -> Option<Arc<[String]>> {
        // The class file may name anything, but only a file in its package's folder is read.
        let file = class.file()?.source_file().filter(|file| !file.contains('/'))?;
        let path = if class.package().is_empty() { file.to_owned() } else { format!("{}/{file}", class.package()) };
        let roots = self.roots.get_or_insert_with(|| self.paths.iter().filter_map(|path| Root::open(path)).collect());
        let lines = self.files.entry(path).or_insert_with_key(|path| {
            let bytes = roots.iter_mut().find_map(|root| root.read(path, class.loader.is_boot()))?;
            Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").split(['\n', '\r']).map(String::from).collect())
        });
        lines.clone()
    }

    /// `Sample.java:6  return data[i];`, or without the text if the file is not found.
    pub fn quote(&mut self, class: ClassRef, line: u16) -> String {
        let file = class.file().and_then(|file| file.source_file()).unwrap_or(class.name());
        let lines = self.lines(class);
        let text = lines.as_ref().and_then(|lines| lines.get(usize::from(line).checked_sub(1)?));
        text.map_or_else(|| format!("{file}:{line}"), |text| format!("{file}:{line}  {}", text.trim()))
    }
}
