//! What snippets may do, in every tier. The numbers follow from the sources in `test-programs/probes`.

use harness::Mode;
use libtest_mimic::Failed;

use crate::fixtures::{ANY_MODE, java_output, run};

pub const LOOP_OUTPUT: &str = "{rounds=1000}\n";

pub fn write_hooks_see_both_values(mode: Mode) -> Result<(), Failed> {
    run(mode, "--probes=OldValues.jar Writes")?.ends_with(0, "-40000\n")?.reports(&["320000 right, 0 wrong"])
}

pub fn allocation_hook_may_collect(mode: Mode) -> Result<(), Failed> {
    // Eight in each of 20,000 steps and two more in every other. The 20 steps that throw make three more and no clone.
    let run = run(mode, "-Xmx16m --probes=Collector.jar Nesting")?;
    run.ends_with(0, &java_output("Nesting")?)?.reports(&["180040 allocations, 0 wrong"])
}

pub fn snippet_may_use_watched_library_code(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "--probes=MapUser.jar --probes-in=* Loop")?;
    run.ends_with(0, LOOP_OUTPUT)?.reports(&["Loop 200000", "library true", "tool false"])
}

pub fn exception_ends_the_run(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "--probes=Thrower.jar,190000 Loop")?.ends_with(1, "")?;
    run.mentions(&["IllegalStateException: thrown by a snippet", "at Thrower.write", "at Loop.fill"]).map(drop)
}

pub fn stack_overflow_reaches_the_program(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "-Xss256k --probes=Thrower.jar,0 Recursion")?;
    run.ends_with(0, &"overflow\n".repeat(3))?.reports(&[])
}

pub fn deoptimization_repeats_nothing(mode: Mode) -> Result<(), Failed> {
    // 79,999 steps of one, and 120,001 of two.
    ["Loop", "Indirect"].into_iter().try_for_each(|program| {
        let run = run(mode, &format!("--probes=Deoptimizer.jar {program}"))?;
        run.ends_with(0, &java_output(program)?)?.reports(&["200000 320001 200000.0 100000.0"])
    })
}

pub fn a_truncated_mapping_throws(mode: Mode) -> Result<(), Failed> {
    let expected = "read\nwritten\nupdated\ncopied\ncompared\ncompared with an array\n";
    ["--probes=Everything.jar --probes-in=*", "--races"]
        .into_iter()
        .try_for_each(|tool| run(mode, &format!("{tool} Truncated"))?.ends_with(0, expected).map(drop))
}

pub fn counters_work_under_compiled_code(mode: Mode) -> Result<(), Failed> {
    // 3 × 120,000 / 4 + 3 × 80,000; -1 + 30,000 / 4; 60,000 / 4 / 4 + 40,000 / 4; and one that shrinking has dropped.
    let mut expected = vec!["330000.0", "7499.0", "13750.0", "0.0", "0 stale"];
    expected.extend(["IndexOutOfBoundsException"; 3]);
    expected.extend(["IllegalArgumentException"; 7]);
    expected.extend(["NullPointerException", "IllegalStateException"]);
    run(mode, "--probes=Arithmetic.jar Loop")?.ends_with(0, LOOP_OUTPUT)?.reports(&expected)
}

pub fn sampling_follows_rate_and_watch(mode: Mode) -> Result<(), Failed> {
    let sample = |flags| run(mode, &format!("{flags} Loop"))?.ends_with(0, LOOP_OUTPUT);
    sample("--probes=Sampler.jar --sample=100%")?.reports(&["100000 100000"])?;
    sample("--probes=Sampler.jar,watch --sample=0")?.reports(&["90000 0"])?;
    let run = sample("--probes=Sampler.jar --sample=0.25 --sample-seed=1 --sample-period=400")?;
    let fired = run.report().concat().split(' ').map(str::parse::<u32>).sum::<Result<u32, _>>()?;
    // About 500 tosses make a standard deviation of 4,000 writes.
    run.check((34_000..66_000).contains(&fired), "about 50,000 of the 200,000 writes were to be sampled").map(drop)
}

pub fn two_tools_keep_their_own_shadows(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "-Xmx32m -XX:+VerifyHeap --probes=Shadows.jar,a --probes=Shadows.jar,b Survivors")?;
    run.ends_with(0, "300\n")?.reports(&[
        "a: 90400 checked, 0 wrong, moved true",
        "a: the last was made at Survivors.main(Survivors.java:13)",
        "b: 90400 checked, 0 wrong, moved true",
        "b: the last was made at Survivors.main(Survivors.java:13)",
    ])
}

pub fn threads_and_library_survive_every_hook(mode: Mode) -> Result<(), Failed> {
    run(mode, "--probes=Everything.jar --probes-in=* Bank")?.ends_with(0, "1000\n")?.reports(&["10 kinds"])
}

pub fn ids_go_on_past_32_bits() -> Result<(), Failed> {
    // The first run crosses the point at which ids no longer fit into their objects.
    [((1_u64 << 31) - 100, false), ((1 << 32) - 100, true)].into_iter().try_for_each(|(first, is_past)| {
        let run = run(ANY_MODE, &format!("-XX:+ScavengeALot -XX:FirstObjectId={first} --probes=Ids.jar Nesting"))?;
        run.ends_with(0, &java_output("Nesting")?)?
            .mentions(&[&format!("checked true, 0 wrong, past 32 bits {is_past}")])
            .map(drop)
    })
}
