//! The tools in `test-programs/example-tools`. `scripts/test-rust-tool` builds and runs the one in Rust.

use harness::Invocation;
use libtest_mimic::Failed;

use crate::fixtures::{self, ANY_MODE, Run, run};

pub fn array_logger_prints_what_the_manual_shows() -> Result<(), Failed> {
    let (folder, manual) =
        (fixtures::test_programs().join("example-tools"), harness::repository().join("docs/tools.md"));
    let manual = std::fs::read_to_string(manual)?;
    for file in ["ArrayLogger.java", "programs/Squares.java"] {
        let source = std::fs::read_to_string(folder.join(file))?;
        let is_shown = source.lines().all(|line| line.starts_with("/**") || manual.contains(line));
        assert!(is_shown, "docs/tools.md does not show {file} as it is");
    }
    let invocation =
        Invocation { folder: Some(folder), ..Invocation::new(["--probes=ArrayLogger.java", "programs/Squares.java"]) };
    let shown = Vec::from_iter(manual.lines().filter(|line| line.contains(" int[] #")));
    assert_eq!(shown.len(), 4);
    Run::of(harness::derny().as_ref(), &invocation)?.ends_with(0, "4\n")?.reports(&shown)
}

pub fn allocation_profiler() -> Result<(), Failed> {
    // An array's header takes 24 bytes, as a jar gets a word for ids and one for shadows.
    run(ANY_MODE, "--probes=AllocationProfiler.jar,2 Matrix")?.ends_with(0, "true\n")?.reports(&[
        "       bytes    objects  type and site",
        "     1048600          1  int[] at Matrix.main(Matrix.java:26)",
        "      536576        512  int[] at Matrix.main(Matrix.java:28)",
    ])
}

pub fn cache_simulator() -> Result<(), Failed> {
    let run = run(ANY_MODE, "--probes=CacheSimulator.jar,32,8 Matrix")?.ends_with(0, "true\n")?;
    let counts = |method| {
        let row = run.report().into_iter().find(|line| line.ends_with(method)).unwrap_or_default();
        Vec::from_iter(row.split_whitespace().filter_map(|word| word.parse::<u32>().ok()))
    };
    // By rows, each line of 16 cells misses once, give or take what the cache still holds. By columns, each cell does.
    let is_right = matches!(counts("byRows")[..], [262_144, 15_800..=16_400])
        && matches!(counts("byColumns")[..], [262_144, 262_000..=262_144]);
    run.check(is_right, "the misses are not those of the two orders").map(drop)
}

pub fn eraser() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("races.jsonl");
    let flags = format!("--probes=Eraser.jar --races-report={}", shlex::try_quote(&file.to_string_lossy())?);
    let run = run(ANY_MODE, &format!("{flags} Bank"))?.ends_with(66, "1000\n")?;
    let run = run.mentions(&["Bank.deposits", "teller-1", "teller-2", "Bank.java:10"])?;
    let run = run.omits("Bank.balance")?.omits("Eraser.check")?;
    let is_recorded = std::fs::read_to_string(file)?.contains(r#""Bank.deposits""#);
    run.check(is_recorded, "--races-report lacks the race").map(drop)
}

pub fn eraser_knows_concurrent_locks() -> Result<(), Failed> {
    run(ANY_MODE, "--probes=Eraser.jar Ledger")?.ends_with(0, "2000 2000\n")?;
    let careless = run(ANY_MODE, "--probes=Eraser.jar Ledger careless")?.mentions(&["Ledger.entries"])?;
    careless.omits("Ledger.balance").map(drop)
}

pub fn fast_track_samples() -> Result<(), Failed> {
    let source = std::fs::read_to_string(fixtures::test_programs().join("example-tools/FastTrack.java"))?;
    assert!(source.lines().count() < 300);
    let always = run(ANY_MODE, "--probes=FastTrack.jar --sample=100% Bank")?.ends_with(66, "1000\n")?;
    always.mentions(&["Bank.deposits", "teller-1", "teller-2"])?.omits("Bank.balance")?;
    run(ANY_MODE, "--probes=FastTrack.jar --sample=0 Bank")?.ends_with(0, "1000\n")?.reports(&["detections: 0"])
}

pub const LIFETIMES: [&str; 5] = [
    "   objects       dead  survived  type and site",
    "     10000      10000       0.0  byte[] at Sessions.serve(Sessions.java:16)",
    "        10          8       2.0  long[] at Sessions.main(Sessions.java:8)",
    "collections: 10",
    "objects alive at exit: 3",
];

pub fn lifetimes() -> Result<(), Failed> {
    run(ANY_MODE, "--probes=Lifetimes.jar,2 Sessions")?.ends_with(0, "")?.reports(&LIFETIMES)
}
