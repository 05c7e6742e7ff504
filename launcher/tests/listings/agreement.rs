//! The formats agree with each other, with objdump and from run to run, on all the code of real programs.

use std::path::PathBuf;
use std::sync::LazyLock;

use derny_listing::decode::decode;
use derny_listing::model::{Code, Data, DataKind};
use derny_listing::text::{AssemblyOptions, hex_dump};
use regex::Regex;

use crate::{compiled, run, successful};

static WORKLOADS: LazyLock<PathBuf> = LazyLock::new(|| {
    compiled("listings-workloads", &["benchmarks/apps/Javac.java", "benchmarks/kernels/Dispatch.java"])
});

fn list_everything(workload: &str, options: &str) -> String {
    let options = format!("-XX:PrintAssemblyOptions={options}");
    let flags =
        ["-XX:+PrintAssembly", "-XX:+PrintInterpreter", "-XX:+PrintStubCode", "-XX:+PrintAdapterHandlers", &options];
    successful(run(&WORKLOADS, &flags, &[workload, "--size", "small"])).stdout
}

/// The rows of instructions and data.
fn rows(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().filter(|line| line.starts_with("  0x"))
}

static JAVAC: LazyLock<String> = LazyLock::new(|| list_everything("Javac", "minimal,show-bytes"));

fn bytes_of(row: &str) -> impl Iterator<Item = u8> {
    let digits = row.split_whitespace().nth(1).unwrap();
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
}

fn data_kind(row: &str) -> Option<DataKind> {
    match row.split_whitespace().nth(2)? {
        ".long" => Some(DataKind::Words32),
        ".quad" => Some(DataKind::Words64),
        _ => None,
    }
}

/// The pieces of code that a disassembly shows.
fn read_back(listing: &str) -> Vec<Code> {
    let mut all: Vec<Code> = Vec::new();
    for row in rows(listing) {
        let address = u64::from_str_radix(&row[4..20], 16).unwrap();
        if all.last().is_none_or(|code| code.address_of(code.bytes.len() as u32) != address) {
            all.push(Code::new(address, Vec::new()));
        }
        let code = all.last_mut().unwrap();
        let start = code.bytes.len() as u32;
        code.bytes.extend(bytes_of(row));
        code.data.extend(data_kind(row).map(|kind| Data { range: start..code.bytes.len() as u32, kind }));
    }
    all
}

fn decoded(hex: &str) -> String {
    let decoded = decode(hex, &AssemblyOptions::parse("minimal,show-bytes").unwrap());
    assert_eq!(decoded.warnings.first().map(|warning| &warning.message), None);
    assert!(decoded.blocks > 1000);
    decoded.text
}

/// No two runs of javac compile quite the same code, so both formats are made from the bytes of one run.
#[test]
fn the_hex_dump_of_javac_decodes_to_its_disassembly() {
    let mut hex = String::new();
    read_back(&JAVAC).iter().for_each(|code| hex_dump(&mut hex, code, &AssemblyOptions::default()));
    let decoded = decoded(&hex);
    rows(&decoded).zip(rows(&JAVAC)).for_each(|(from_hex, direct)| assert_eq!(from_hex, direct));
    assert_eq!(rows(&decoded).count(), rows(&JAVAC).count());
}

fn assert_objdump_agrees(listing: &str) {
    let (mut bytes, mut starts) = (Vec::new(), Vec::new());
    for row in rows(listing).filter(|row| data_kind(row).is_none()) {
        assert!(!row.contains(".byte"), "{row} does not decode");
        starts.push(bytes.len());
        bytes.extend(bytes_of(row));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let arguments = ["-D", "-z", "-b", "binary", "-m", "i386:x86-64", "--no-show-raw-insn"];
    let output = harness::command("objdump").args(arguments).arg(file.path()).output().expect("objdump is installed");
    let text = String::from_utf8(output.stdout).unwrap();
    let found = text.lines().filter_map(|line| usize::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok());
    assert!(starts.len() > 100_000 && listing.contains("Compiled method (c2)"));
    assert!(found.eq(starts));
}

#[test]
fn objdump_finds_the_same_instruction_boundaries_in_the_disassembly_of_javac() {
    assert_objdump_agrees(&JAVAC);
}

#[test]
fn objdump_finds_the_same_instruction_boundaries_in_the_decoded_hex_dump_of_javac() {
    assert_objdump_agrees(&decoded(&list_everything("Javac", "show-bytes,hex")));
}

#[test]
fn two_runs_of_a_kernel_give_the_same_stable_listing() {
    let [first, second] = [(); 2].map(|()| list_everything("Dispatch", "stable"));
    assert!(first.contains("Compiled method (c2)"));
    assert_eq!(Regex::new(r".*0x0000[0-9a-f]{12}.*").unwrap().find(&first).map(|line| line.as_str()), None);
    first.lines().zip(second.lines()).for_each(|(first, second)| assert_eq!(first, second));
    assert_eq!(first.len(), second.len());
}
