//! Programs that share one run of `javac` and one of `java`, since starting those costs more than a program does.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use harness::{Invocation, cache, jdk};
use libtest_mimic::Failed;

use crate::generator;

/// What all programs share.
const SUPPORT: [(&str, &str); 8] = [
    ("Handles.java", include_str!("java/Handles.java")),
    ("Initialization.java", include_str!("java/Initialization.java")),
    ("Lanes.java", include_str!("java/Lanes.java")),
    ("Library.java", include_str!("java/Library.java")),
    ("Link.java", include_str!("java/Link.java")),
    ("Prelude.java", include_str!("java/Prelude.java")),
    ("Runner.java", include_str!("java/Runner.java")),
    ("Values.java", include_str!("java/Values.java")),
];
const VECTOR_API: &str = "--add-modules=jdk.incubator.vector";

pub struct Batch {
    seeds: Vec<u64>,
    /// Made when the first test asks for it.
    prepared: OnceLock<Result<Prepared, Failed>>,
}

pub struct Prepared {
    /// It holds the sources, and the folder `classes`.
    pub folder: PathBuf,
    pub programs: Vec<Program>,
}

pub struct Program {
    pub seed: u64,
    pub class: String,
    pub expected_output: String,
}

impl Batch {
    pub fn new(seeds: &[u64]) -> Self {
        Self { seeds: seeds.to_vec(), prepared: OnceLock::new() }
    }

    pub fn name(&self) -> String {
        match self.seeds[..] {
            [first, .., last] => format!("seeds_{first}_to_{last}"),
            _ => format!("seed_{}", self.seeds[0]),
        }
    }

    pub fn prepared(&self) -> Result<&Prepared, Failed> {
        self.prepared.get_or_init(|| self.prepare()).as_ref().map_err(Clone::clone)
    }

    fn prepare(&self) -> Result<Prepared, Failed> {
        let mut sources: Vec<_> = self.seeds.iter().map(|&seed| generator::program(seed)).collect();
        // Once a value class has been loaded, all code is compiled differently.
        sources.sort_by_key(|source| source.has_values);
        let names: Vec<_> = sources.iter().map(|source| format!("{}.java", source.class)).collect();
        let own = names.iter().zip(&sources).map(|(name, source)| (&**name, &*source.text));
        let files: Vec<_> = SUPPORT.into_iter().chain(own).collect();
        let folder = cache::folder(&self.name(), &files, |folder| {
            compile(folder, &files)?;
            // These programs aim at optimizer bugs, so the oracle runs without HotSpot's own optimizer.
            let flags = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
            let all = invocation(folder, sources.iter().map(|source| &*source.class)).with_flags(&flags);
            Ok(fs::write(folder.join("expected"), jdk::run("java", &all, 0)?.stdout)?)
        })?;
        let output = fs::read_to_string(folder.join("expected"))?;
        let programs = sources.into_iter().map(|source| Program {
            seed: source.seed,
            expected_output: lines_of(&source.class, &output),
            class: source.class,
        });
        Ok(Prepared { programs: programs.collect(), folder })
    }
}

/// Runs these classes of a batch's folder in one process.
pub fn invocation<'a>(folder: &Path, classes: impl IntoIterator<Item = &'a str>) -> Invocation {
    let class_path = format!("{}:{}", folder.join("classes").display(), api_jar().display());
    Invocation::new(classes).with_flags(&[VECTOR_API, "-cp", &class_path, "Runner"])
}

/// What one class has printed, out of the output of several.
pub fn lines_of(class: &str, output: &str) -> String {
    output.split_inclusive('\n').filter(|line| line.split(' ').next() == Some(class)).collect()
}

pub fn tool(name: &str, source: &str) -> Result<PathBuf, Failed> {
    let folder = cache::folder("event-tool", source, |folder| {
        compile(folder, &[(&*format!("{name}.java"), source)])?;
        let packing = Invocation::new(["--create", "--file", "tool.jar", "-C", "classes", "."]);
        jdk::run("jar", &Invocation { folder: Some(folder.to_owned()), ..packing }, 0).map(drop)
    })?;
    Ok(folder.join("tool.jar"))
}

fn api_jar() -> PathBuf {
    harness::repository().join("instrumentation/java/derny-api.jar")
}

fn compile(folder: &Path, files: &[(&str, &str)]) -> Result<(), Failed> {
    for (name, text) in files {
        fs::write(folder.join(name), text)?;
    }
    let api = api_jar().display().to_string();
    let options =
        ["-J-XX:+UseSerialGC", "-J-Xmn256m", "-nowarn", "-proc:none", VECTOR_API, "-cp", &api, "-d", "classes"];
    jdk::compile(folder, options.into_iter().chain(files.iter().map(|file| file.0)))
}
