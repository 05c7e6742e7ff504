//! What becomes of a class file, here and in the JDK's own VM.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use derny_classfile::{ClassFile, FormatError, ParseOptions, VerifyFailure, verify, version};

use crate::corpus::{JAVA_HOME, World, analyse};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Verdict {
    Accepted,
    Malformed,
    UnsupportedVersion,
    Rejected,
    /// Some other linkage error, such as a missing class.
    Unresolved,
}

pub struct Sample {
    pub label: String,
    /// Where the classes that it refers to are, if not in the JDK.
    pub root: PathBuf,
    pub bytes: Vec<u8>,
}

impl Sample {
    pub fn new(label: impl Into<String>, bytes: Vec<u8>) -> Sample {
        Sample { label: label.into(), root: PathBuf::new(), bytes }
    }

    /// With the error message.
    pub fn verdict(&self) -> (Verdict, String) {
        self.verdict_with(ParseOptions { newest_major: version::JAVA_17, ..ParseOptions::default() })
    }

    pub fn verdict_with(&self, options: ParseOptions) -> (Verdict, String) {
        let file = match ClassFile::parse(self.bytes.clone().into(), &options) {
            Ok(file) => file,
            Err(FormatError::Malformed(message)) => return (Verdict::Malformed, message),
            Err(FormatError::UnsupportedVersion(message)) => return (Verdict::UnsupportedVersion, message),
            Err(FormatError::NotAClass(message)) => return (Verdict::Unresolved, message),
        };
        match verify(&file, &mut World::new(&file, &self.root)) {
            Ok(()) => {
                analyse(&file, true).unwrap_or_else(|error| panic!("{} was verified, yet: {error}", self.label));
                (Verdict::Accepted, String::new())
            }
            Err(VerifyFailure::Rejected(message)) => (Verdict::Rejected, message),
            Err(VerifyFailure::Malformed(message)) => (Verdict::Malformed, message),
            Err(VerifyFailure::Hierarchy(class)) => (Verdict::Unresolved, class),
        }
    }
}

/// The reference VM's verdicts and messages.
pub fn reference_verdicts<'a>(samples: impl Iterator<Item = &'a Sample>) -> Vec<(Verdict, String)> {
    let (mut input, mut count) = (Vec::new(), 0);
    for Sample { root, bytes, .. } in samples {
        let root = root.to_str().unwrap().as_bytes();
        input.extend([&(root.len() as u16).to_be_bytes(), root, &(bytes.len() as u32).to_be_bytes(), bytes].concat());
        count += 1;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let oracle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/Oracle.java");
    let mut java = Command::new(JAVA_HOME.join("bin/java"));
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", oracle]).arg(file.path());
    let output = java.current_dir(harness::kept_files()).output().unwrap();
    let all =
        [Verdict::Accepted, Verdict::Malformed, Verdict::UnsupportedVersion, Verdict::Rejected, Verdict::Unresolved];
    let parse =
        |line: &str| Some((all.into_iter().find(|verdict| line.starts_with(&format!("{verdict:?}")))?, line.into()));
    let verdicts: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect();
    assert_eq!(verdicts.len(), count, "{}", String::from_utf8_lossy(&output.stderr));
    verdicts
}

/// A sample, its verdict, and a part of our message for it.
pub type Case = (Sample, Verdict, &'static str);

/// Checks our verdicts, and that the reference VM agrees with what the cases expect.
pub fn check(cases: &[Case]) {
    let reference = reference_verdicts(cases.iter().map(|case| &case.0));
    let mut problems = Vec::new();
    for (index, (sample, expected, reason)) in cases.iter().enumerate() {
        let (verdict, message) = sample.verdict();
        if verdict != *expected || !message.contains(reason) {
            problems.push(format!("{}: expected {expected:?} {reason:?}, got {verdict:?} {message:?}", sample.label));
        }
        let (verdict, message) = &reference[index];
        if verdict != expected {
            problems.push(format!("{}: expected {expected:?}, but the reference says {message}", sample.label));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
