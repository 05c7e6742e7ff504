//! Runs programs with the listing flags. `formats` holds a snapshot for each format and option, `agreement` checks the
//! formats against each other and against objdump, `outputs` is about where the text goes, and `probes` about
//! listings beside tools.

mod agreement;
mod formats;
mod outputs;
mod probes;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use harness::{Invocation, Outcome, jdk};

/// Compiles `sources`, which are given from `test-programs/`, into a folder of this name.
fn compiled(name: &str, sources: &[&str]) -> PathBuf {
    let (folder, programs) = (harness::kept_files().join(name), harness::repository().join("test-programs"));
    std::fs::create_dir_all(&folder).unwrap();
    let search = format!("{0}/benchmarks/lib:{0}/benchmarks/apps", programs.display());
    let sources = sources.iter().map(|source| programs.join(source).display().to_string());
    jdk::compile(&folder, ["-d".into(), ".".into(), "-sourcepath".into(), search].into_iter().chain(sources)).unwrap();
    folder
}

static TINY: LazyLock<PathBuf> = LazyLock::new(|| compiled("listings-tiny", &["listings/Tiny.java"]));

fn run(class_path: &Path, flags: &[&str], program: &[&str]) -> Outcome {
    let invocation = Invocation::new([&["-Xbatch", "-cp", class_path.to_str().unwrap()], flags, program].concat());
    invocation.run_derny(600).unwrap()
}

fn successful(outcome: Outcome) -> Outcome {
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(0), "{}", outcome.stderr);
    outcome
}

fn run_tiny(flags: &[&str]) -> Outcome {
    let sources = format!("-XX:SourcePath={}", harness::repository().join("test-programs/listings").display());
    run(&TINY, &[&[sources.as_str()], flags].concat(), &["Tiny"])
}

/// What `Tiny` itself prints.
const RESULT: &str = "2487504\n";
