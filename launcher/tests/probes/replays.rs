//! Tools and policies in Java, under `derny-lab replay`.

use libtest_mimic::Failed;
use tempfile::TempDir;

use crate::examples::LIFETIMES;
use crate::fates::obituary;
use crate::fixtures::{self, ANY_MODE, Run, run};

struct Trace(TempDir);

impl Trace {
    fn of(line: &str) -> Result<Self, Failed> {
        let trace = Self(tempfile::tempdir()?);
        run(ANY_MODE, &format!("--trace={} {line}", trace.path("run.trace")?))?;
        Ok(trace)
    }

    fn path(&self, name: &str) -> Result<String, Failed> {
        Ok(shlex::try_quote(&self.0.path().join(name).to_string_lossy())?.into())
    }

    fn lab(&self, command: &str, options: &str) -> Result<Run, Failed> {
        let line = format!("{command} {} {options}", self.path("run.trace")?);
        Run::of(env!("CARGO_BIN_EXE_derny-lab").as_ref(), &fixtures::invocation(ANY_MODE, &line)?)
    }
}

pub fn a_tool_hears_the_same_as_live() -> Result<(), Failed> {
    Trace::of("Sessions")?.lab("replay", "--probes Lifetimes.jar,2")?.ends_with(0, "")?.reports(&LIFETIMES)?;
    let replay = Trace::of("--trace-events=all Fates")?.lab("replay", "--probes Undertaker.jar")?.ends_with(0, "")?;
    replay.reports(&Vec::from_iter(obituary().iter().map(String::as_str)))
}

pub fn fast_track_finds_the_race() -> Result<(), Failed> {
    let trace = Trace::of("Bank")?;
    let replay = trace.lab("replay", "--probes FastTrack.jar")?.ends_with(66, "")?;
    replay.mentions(&["Bank.deposits", "teller-1", "teller-2", "Bank.java:10"])?.omits("Bank.balance")?;
    let options = format!("--probes FastTrack.jar --rate 0 --figures {}", trace.path("figures")?);
    trace.lab("replay", &options)?.ends_with(0, "")?.omits("detections")?;
    let figures = derny_instrumentation::figures::parse(&std::fs::read_to_string(trace.0.path().join("figures"))?)?;
    assert_eq!((figures["detections"], figures["races"]), (0.0, 0.0));
    Ok(())
}

pub fn a_policy_takes_options_and_hears_of_races() -> Result<(), Failed> {
    let policy = fixtures::test_programs().join("probes/policies/Attentive.java");
    let (policy, trace) = (shlex::try_quote(&policy.to_string_lossy())?.into_owned(), Trace::of("Bank")?);
    let heard = ["heard of Bank.deposits in deposit and deposit"];
    trace.lab("replay", &format!("--policy {policy},deposit"))?.ends_with(66, "")?.mentions(&heard)?;
    trace.lab("replay", &format!("--policy {policy},main"))?.ends_with(0, "")?.omits("heard")?;
    run(ANY_MODE, &format!("--races --races-policy={policy},deposit Bank"))?
        .ends_with(66, "1000\n")?
        .mentions(&heard)
        .map(drop)
}

pub fn missing_events_are_refused() -> Result<(), Failed> {
    let trace = Trace::of("Bank")?;
    trace.lab("replay", "--probes Calls.jar")?.ends_with(1, "")?.mentions(&[
        "Calls.entered",
        "@OnEnter",
        "no trace",
    ])?;
    trace.lab("replay", "--probes Undertaker.jar")?.ends_with(1, "")?.mentions(&["needs throws", "--trace-events"])?;
    let options = format!("--probes FastTrack.jar --figures {}", trace.path("run.trace")?);
    trace.lab("replay", &options)?.ends_with(1, "")?.mentions(&["would overwrite"]).map(drop)
}
