//! Digests of what a trial runs: Derny, the JDK and the program. Trials are comparable only while those stay the same.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Experiment;

/// A digest for each part, by the name that messages give it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    /// The names of the parts that differ.
    pub fn changes(&self, later: &Self) -> String {
        let names = self.0.keys().chain(later.0.keys().filter(|&name| !self.0.contains_key(name)));
        Vec::from_iter(names.filter(|&name| self.0.get(name) != later.0.get(name)).map(String::as_str)).join(", ")
    }
}

type Sum = [u8; 32];

fn hex(sum: impl AsRef<[u8]>) -> String {
    sum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Takes fingerprints, and reads a file again only if it has been touched.
pub struct Examiner<'a> {
    experiment: &'a Experiment,
    derny: &'a Path,
    /// The current folder and the sweep's own, in which files come and go as the program runs.
    busy_folders: Vec<PathBuf>,
    /// By device, inode and time of the last change.
    known: HashMap<(u64, u64, i64, i64), Sum>,
}

/// Which of a folder's files are part of the program.
#[derive(Clone, Copy)]
enum Part {
    All,
    /// Those with this suffix, in folders that could be packages.
    Code(&'static str),
}

fn is_package_name(name: &str) -> bool {
    name.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'))
}

/// Adds the files under `folder`, which lies within `outer`. A link may lead back to one of those.
fn list(folder: &Path, part: Part, outer: &[PathBuf], files: &mut Vec<PathBuf>) {
    let Some(real) = folder.canonicalize().ok().filter(|real| !outer.contains(real)) else { return };
    let outer = [outer, &[real]].concat();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        match (part, path.is_dir()) {
            (Part::Code(_), true) if !is_package_name(&name) => {}
            (Part::Code(suffix), false) if !name.ends_with(suffix) => {}
            (_, true) => list(&path, part, &outer, files),
            (_, false) => files.push(path),
        }
    }
}

impl<'a> Examiner<'a> {
    pub fn new(experiment: &'a Experiment, derny: &'a Path, output: &Path) -> Self {
        let busy_folders = [Path::new("."), output].iter().flat_map(|folder| folder.canonicalize()).collect();
        Self { experiment, derny, busy_folders, known: HashMap::new() }
    }

    fn sum_of(&mut self, path: &Path) -> io::Result<Sum> {
        let metadata = fs::metadata(path)?;
        let key = (metadata.dev(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
        // A pipe would be used up.
        if let Some(sum) = self.known.get(&key).copied().or((!metadata.is_file()).then(Sum::default)) {
            return Ok(sum);
        }
        let (mut file, mut digest, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
        while let length @ 1.. = file.read(&mut buffer)? {
            digest.update(&buffer[..length]);
        }
        Ok(*self.known.entry(key).or_insert(digest.finalize().into()))
    }

    /// What cannot be read counts as missing, as it does for the program.
    fn digest(&mut self, root: &Path, mut files: Vec<PathBuf>) -> String {
        files.sort();
        let mut digest = Sha256::new();
        for file in files {
            if let Ok(sum) = self.sum_of(&file) {
                digest.update(file.strip_prefix(root).unwrap_or(&file).as_os_str().as_encoded_bytes());
                digest.update(sum);
            }
        }
        hex(digest.finalize())
    }

    fn digest_of_place(&mut self, place: &Path, part: Part) -> String {
        let mut files = Vec::new();
        if place.is_dir() {
            list(place, part, &[], &mut files)
        } else {
            files.push(place.into())
        }
        self.digest(place, files)
    }

    pub fn fingerprint(&mut self) -> Fingerprint {
        let mut parts = BTreeMap::from([("Derny".into(), self.digest_of_place(self.derny, Part::All))]);
        let mut commands =
            Vec::from_iter(self.experiment.settings().iter().map(|it| self.experiment.arguments_for(it, 0)));
        // The runs without the detector lack some of the others' arguments.
        commands.drain(..usize::from(self.experiment.variables.is_empty()));
        commands.dedup();
        // With a command line that Derny refuses, every trial fails and says why.
        let all = commands
            .into_iter()
            .filter_map(|words| derny::inputs::of(words.into_iter().map(Into::into).collect()).ok());
        let Some(inputs) = all.reduce(|mut all, next| {
            all.command += &next.command;
            all.places.extend(next.places);
            all
        }) else {
            return Fingerprint(parts);
        };
        let of_jdk = ["release", "lib/modules"].map(|name| inputs.jdk.join(name));
        parts.insert("the JDK".into(), self.digest(&inputs.jdk, of_jdk.into()));
        parts.insert("the arguments in files and in the environment".into(), hex(Sha256::digest(&inputs.command)));
        let policies = self.experiment.policies.iter().filter(|policy| policy.ends_with(".java")).map(PathBuf::from);
        for place in inputs.places.into_iter().chain(policies) {
            let is_busy =
                place.canonicalize().is_ok_and(|real| self.busy_folders.iter().any(|it| it.starts_with(&real)));
            let digest = self.digest_of_place(&place, if is_busy { Part::Code(".class") } else { Part::All });
            parts.insert(format!("the program in '{}'", place.display()), digest);
        }
        if let Some(folder) = inputs.sources {
            let digest = self.digest_of_place(&folder, Part::Code(".java"));
            parts.insert(format!("the sources in '{}'", folder.display()), digest);
        }
        Fingerprint(parts)
    }
}
