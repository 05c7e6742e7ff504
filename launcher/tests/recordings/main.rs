//! What `--count` and `--trace` record, and what `derny-lab` makes of traces and race reports.
//!
//! `samples/` holds a file of each released format, which later releases have to open, so they are never made anew.
//! The trace is of `Sampler` and the counts are of `Counted`; the sweep's numbers are made up.

mod counts;
mod merge;
mod names;
mod outputs;
mod rapid;
mod reader;
mod sweep;
mod traces;

use std::collections::HashMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::LazyLock;

use harness::{Outcome, derny, lab};

const TIERS: [&[&str]; 5] =
    [&["-Xint"], &["-XX:TieredStopAtLevel=1"], &["-Xbatch"], &["-Xcomp"], &["-Xbatch", "-XX:+DeoptimizeALot"]];

/// The class path of the programs.
static CLASSES: LazyLock<String> = LazyLock::new(|| {
    let folder = harness::kept_files().join("recordings");
    std::fs::create_dir_all(&folder).unwrap();
    let sources = harness::program_files("recordings", ".java").unwrap();
    harness::jdk::compile(&folder, ["-d".into(), ".".into()].into_iter().chain(sources)).unwrap();
    folder.display().to_string()
});

fn sample(name: &str) -> PathBuf {
    harness::repository().join("launcher/tests/recordings/samples").join(name)
}

fn status(outcome: &Outcome) -> Option<i32> {
    outcome.status.and_then(|status| status.code())
}

#[track_caller]
fn ending_with(code: i32, outcome: Outcome) -> Outcome {
    assert_eq!(status(&outcome), Some(code), "{}", outcome.stderr);
    outcome
}

/// A row of a TSV or CSV file, by column.
type Row = HashMap<String, String>;

fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text.as_bytes());
    reader.into_deserialize().map(Result::unwrap).collect()
}

/// A scratch folder, in which whatever goes wrong fails the test at once.
struct Folder(harness::Folder);

impl Deref for Folder {
    type Target = harness::Folder;

    fn deref(&self) -> &harness::Folder {
        &self.0
    }
}

impl Folder {
    fn new() -> Self {
        Self(harness::Folder::empty().unwrap())
    }

    fn derny(&self, arguments: &[&str]) -> Outcome {
        self.run(derny(), &[&["-cp", CLASSES.as_str()], arguments].concat()).unwrap()
    }

    fn lab(&self, arguments: &[&str]) -> Outcome {
        self.run(lab(), arguments).unwrap()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// The events of a trace that has to be complete.
    #[track_caller]
    fn events(&self, trace: &str) -> Vec<Row> {
        let outcome = ending_with(0, self.lab(&["trace", trace]));
        assert_eq!(outcome.stderr, "");
        rows(&outcome.stdout, b'\t')
    }
}
