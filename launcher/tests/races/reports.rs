//! What the user is told, and the flags that shape it.

use std::fs;

use derny_instrumentation::races::report_file::{AccessKind, Frame, Report};
use harness::{Invocation, jdk};
use libtest_mimic::Failed;

use crate::runs::Run;

pub const BOTH: [&str; 2] = ["TwoRaces.table", "int[]"];

pub fn two_races(flags: &[&str]) -> Result<Run, Failed> {
    Run::of("other", &[&["--races"], flags].concat(), &["TwoRaces"])
}

pub fn name_both_accesses() -> Result<(), Failed> {
    let run = two_races(&["--races-seed=7"])?;
    run.expect(66, &BOTH)?;
    let (race, summary) = (&run.report.races[1], run.summary()?);
    let lines =
        |stack: &[Frame]| Vec::from_iter(stack.iter().filter(|at| at.class == "TwoRaces").map(Frame::to_string));
    assert_eq!((race.index, race.count), (Some(37), 3));
    assert_eq!((race.first.kind, &*race.first.thread), (AccessKind::Write, "pub\"lisher"));
    assert_eq!(lines(&race.first.stack), ["TwoRaces.publish(TwoRaces.java:10)"]);
    assert_eq!(lines(&race.first.started_at), ["TwoRaces.main(TwoRaces.java:24)"]);
    assert_eq!((race.second.kind, &*race.second.thread), (AccessKind::Read, "main"));
    assert_eq!(lines(&race.second.stack), ["TwoRaces.sum(TwoRaces.java:17)", "TwoRaces.main(TwoRaces.java:26)"]);
    assert_eq!(
        (summary.version, summary.rate, summary.effective_rate, summary.seed),
        (1, Some(1.0), Some(1.0), Some(7))
    );
    assert!(summary.command.contains(&"TwoRaces".into()) && !summary.jdk.is_empty());
    for text in [&format!("data race on int[], element 37 (id {})", race.id), "at TwoRaces.sum(", "2 data races found"]
    {
        assert!(run.outcome.stderr.contains(text), "no {text:?} in {}", run.outcome.stderr);
    }
    // Baselines hold ids, so no release may change one.
    assert_eq!(race.id, "7026e24d89b9374a");
    Ok(())
}

pub fn status_and_file_survive_each_ending() -> Result<(), Failed> {
    let ending = |how| Run::of("other", &["--races"], &["TwoRaces", how]);
    for (how, status) in [("exit", 3), ("halt", 66)] {
        let run = ending(how)?;
        run.expect(status, &BOTH)?;
        assert_eq!((run.summary()?.races, run.report.races[1].count), (2, 3));
    }
    let killed = ending("kill")?;
    assert_eq!((killed.status(), killed.locations(), killed.report.summary.is_some()), (None, BOTH.to_vec(), false));
    two_races(&["--races-exitcode=0"])?.expect(0, &BOTH)?;
    two_races(&["--races=0"])?.expect(0, &[])
}

pub fn halt_stops_at_the_first() -> Result<(), Failed> {
    let run = two_races(&["--races-halt", "--races-exitcode=9"])?;
    assert_eq!((&*run.outcome.stdout, run.summary()?.races), ("", 1));
    run.expect(9, &BOTH[..1])
}

pub fn suppressions_are_counted() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("rules");
    let suppressing = |rules: &str| {
        fs::write(&file, rules)?;
        two_races(&[&format!("--races-suppress={}", file.display())])
    };
    let run = suppressing("\u{feff}# saved on Windows\r\n\r\nrace:Unused.*\r\nrace_top:Two*.sum # the elements")?;
    run.expect(66, &BOTH[..1])?;
    assert_eq!(run.summary()?.suppressed, [("race:Unused.*".into(), 0), ("race_top:Two*.sum".into(), 3)].into());
    suppressing("race:TwoRaces.table")?.expect(66, &BOTH[1..])?;
    suppressing("race_top:TwoRaces.main")?.expect(66, &BOTH[1..])?;
    suppressing("race:TwoRaces.main")?.expect(0, &[])?;
    suppressing("lazy:*.table")?.expect(0, &[])?;
    let refused = suppressing("race:A.b\nrace A.b")?;
    assert!(refused.outcome.stderr.contains("rules:2: 'race A.b' is not a rule"), "{}", refused.outcome.stderr);
    assert!(refused.status() != Some(0) && refused.outcome.stdout.is_empty());
    Ok(())
}

pub fn selection_narrows_the_application() -> Result<(), Failed> {
    two_races(&["--probes-in=!TwoRaces::sum"])?.expect(66, &BOTH[..1])?;
    two_races(&["-XX:-ElideFinalFieldProbes"])?.expect(66, &BOTH)
}

pub fn name_the_task_the_locks_and_the_allocation() -> Result<(), Failed> {
    for (pool, tier) in [("fixed", "-Xint"), ("forking", "-Xint"), ("fixed", "-Xcomp"), ("forking", "-Xcomp")] {
        let run = Run::of("other", &["--races", tier], &["Circumstances", pool])?;
        run.expect(66, &["int[]"])?;
        let race = &run.report.races[0];
        let own = |stack: &[Frame]| stack.iter().find(|at| at.class == "Circumstances").map(Frame::to_string);
        assert_eq!(own(&race.first.submitted_at).as_deref(), Some("Circumstances.testCase(Circumstances.java:19)"));
        assert_eq!(own(&race.allocated_at).as_deref(), Some("Circumstances.main(Circumstances.java:28)"));
        let read_lock = "a java.util.concurrent.locks.ReentrantReadWriteLock for reading";
        assert_eq!(race.first.locks, ["the monitor of Circumstances.class", read_lock]);
        assert_eq!(race.second.locks, ["a java.util.concurrent.locks.ReentrantLock"]);
        assert_eq!(race.second.submitted_at, []);
        for text in [", holding the monitor of", "in a task that was submitted", "the object was allocated"] {
            assert!(run.outcome.stderr.contains(text), "no {text:?} in {}", run.outcome.stderr);
        }
    }
    Ok(())
}

pub fn coverage_probes_are_no_races() -> Result<(), Failed> {
    with_coverage(|arguments| {
        Run::of_program(harness::derny(), &[&["--races", "--races-report=report"], arguments].concat())?.expect(0, &[])
    })
}

/// Gives `run` the arguments that run a threaded program under JaCoCo.
pub fn with_coverage(run: impl Fn(&[&str]) -> Result<(), Failed>) -> Result<(), Failed> {
    // Debian ships the agent's jar inside another.
    let folder = tempfile::tempdir()?;
    let unpack = Invocation::new(["--extract", "--file", "/usr/share/java/org.jacoco.agent.jar", "jacocoagent.jar"]);
    jdk::run("jar", &Invocation { folder: Some(folder.path().into()), ..unpack }, 0)?;
    // JaCoCo hands the array to a class in another way from Java 11 on.
    for release in ["8", "17"] {
        let root = folder.path().display();
        jdk::compile(folder.path(), ["--release", release, "-d", release, &crate::runs::source("other/Covered.java")])?;
        let agent = format!("-javaagent:{root}/jacocoagent.jar=includes=Covered,destfile={root}/{release}.exec");
        run(&[&agent, "-cp", &format!("{root}/{release}"), "Covered"])?;
        let coverage = fs::read(folder.path().join(format!("{release}.exec")))?;
        assert!(String::from_utf8_lossy(&coverage).contains("Covered"), "the class was not instrumented");
    }
    Ok(())
}

pub fn all_edges_give_plain_happens_before() -> Result<(), Failed> {
    let printing = |edges| Run::of("programs", &["--races", edges], &["PrintingInTurn"]);
    printing("--races-edges=program")?.expect(66, &["PrintingInTurn.result"])?;
    printing("--races-edges=all")?.expect(0, &[])
}

pub fn one_cause_is_shown_once() -> Result<(), Failed> {
    let run = Run::of("programs", &["--races"], &["DateFormatInTurn"])?;
    let lines = Vec::from_iter(run.outcome.stderr.lines().filter(|line| line.starts_with("derny: ")));
    let races = run.report.races.len();
    let heading =
        "derny: data race on a java.text.SimpleDateFormat, used at DateFormatInTurn.use(DateFormatInTurn.java:11)";
    assert_eq!(
        lines,
        [heading, &format!("derny: {races} data races found, from 1 cause; 100% of the run was sampled")]
    );
    Ok(())
}

pub fn closing_line_says_what_was_sampled() -> Result<(), Failed> {
    assert_eq!(two_races(&["--races=0"])?.outcome.stderr, "derny: no data race found; 0% of the run was sampled\n");
    assert_eq!(Run::of("programs", &["--races"], &["Monitors"])?.outcome.stderr, "");
    Ok(())
}

fn reporting_to(file: &str) -> Result<Run, Failed> {
    let arguments = ["--races", &format!("--races-report={file}"), "-cp", &crate::runs::classes("other")?, "TwoRaces"];
    Run::of_program(harness::derny(), &arguments)
}

pub fn a_stream_ends_with_the_true_counts() -> Result<(), Failed> {
    let run = reporting_to("/dev/stdout")?;
    let lines = run.outcome.stdout.split_inclusive('\n').filter(|line| line.starts_with('{'));
    let counts = |report: &Report| Vec::from_iter(report.races.iter().map(|race| race.count));
    assert_eq!(counts(&Report::parse(&String::from_iter(lines))?), [1, 3]);
    Ok(())
}

pub fn the_file_names_its_process() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    reporting_to(&format!("{}/%h-%p.jsonl", folder.path().display()))?;
    let file = fs::read_dir(folder.path())?.next().ok_or("no report was written")??;
    let summary = Report::parse(&fs::read_to_string(file.path())?)?.summary.ok_or("the report has no summary")?;
    let host = fs::read_to_string("/proc/sys/kernel/hostname")?;
    assert_eq!(summary.host.as_deref(), Some(host.trim()));
    assert_eq!(file.file_name(), *format!("{}-{}.jsonl", host.trim(), summary.pid.ok_or("no process id")?));
    Ok(())
}

pub fn bad_flags_are_refused() -> Result<(), Failed> {
    let cases = [
        ("--races=1.5", "a rate from 0 to 1"),
        ("--races=NaN", "a rate from 0 to 1"),
        ("--races --races-period=0", "from 1 to"),
        ("--races --races-exitcode=256", "from 0 to 255"),
        ("--races --races-halt=yes", "takes no value"),
        ("--races --races-policy=best", "pacer, literace or"),
        ("--races --races-policy=Absent.java", "cannot read the policy Absent.java"),
        ("--races --races-suppress=absent", "cannot read the suppressions absent"),
        ("--races --races-report=absent/report", "cannot write absent/report"),
        ("--races-report=report", "--races-report has no effect without --races"),
        ("--races --races-edges=some", "expected program or all"),
        ("--races-edges=all", "--races-edges has no effect without --races"),
        ("--races-seed=1", "--races-seed has no effect without --races"),
    ];
    for (flags, message) in cases {
        let run = Run::of_program(harness::derny(), &Vec::from_iter(flags.split(' ').chain(["Main"])))?;
        if run.status() == Some(0) || !run.outcome.stderr.contains(message) {
            return Err(run.failure(&format!("expected a refusal with {message:?}")));
        }
    }
    Ok(())
}
