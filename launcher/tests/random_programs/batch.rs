//! Programs that share one run of `javac` and one of `java`, since starting those costs more than a program does.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use libtest_mimic::Failed;

use crate::generator;
use crate::oracle::{Invocation, cache, jdk};

const RECORDER: &str = include_str!("Recorder.java");

pub struct Batch {
    seeds: Vec<u64>,
    /// Sources, classes and expected output, made when the first test asks for them.
    folder: OnceLock<Result<PathBuf, Failed>>,
}

pub struct Program {
    pub class: String,
    pub class_path: PathBuf,
    pub source: PathBuf,
    pub expected_output: String,
}

impl Batch {
    pub fn new(seeds: &[u64]) -> Self {
        Self { seeds: seeds.to_vec(), folder: OnceLock::new() }
    }

    pub fn program(&self, seed: u64) -> Result<Program, Failed> {
        let folder = self.folder.get_or_init(|| self.build()).clone()?;
        let class = generator::class_name(seed);
        Ok(Program {
            class_path: folder.join("classes"),
            source: folder.join(format!("{class}.java")),
            expected_output: fs::read_to_string(folder.join(format!("{class}.out")))?,
            class,
        })
    }

    fn build(&self) -> Result<PathBuf, Failed> {
        let classes: Vec<_> = self.seeds.iter().map(|&seed| generator::class_name(seed)).collect();
        let mut files = vec![("Recorder.java".to_owned(), RECORDER.to_owned())];
        files.extend(
            self.seeds.iter().zip(&classes).map(|(&seed, class)| (format!("{class}.java"), generator::program(seed))),
        );
        cache::folder(&classes[0], &files, |folder| {
            for (name, text) in &files {
                fs::write(folder.join(name), text)?;
            }
            jdk::compile(
                folder,
                ["-nowarn", "-d", "classes"].into_iter().chain(files.iter().map(|(name, _)| &**name)),
            )?;
            // These programs aim at optimizer bugs, so the oracle runs without HotSpot's own optimizer.
            let mut recording =
                Invocation::new(&classes).with_flags(&["-XX:TieredStopAtLevel=1", "-cp", "classes", "Recorder"]);
            recording.folder = Some(folder.to_owned());
            jdk::run("java", &recording, 0).map(drop)
        })
    }
}
