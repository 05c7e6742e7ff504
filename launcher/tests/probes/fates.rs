//! Deaths, throws, values and the compiled API, on programs whose comments give the counts.

use harness::Mode;
use libtest_mimic::Failed;

use crate::fixtures::{java_output, run};

pub const N: i64 = 20_000;
pub const DEATHS: i64 = N - N / 100;
const STRESS: [&str; 2] = ["-Xmx8m", "-XX:+ScavengeALot -XX:+DeoptimizeALot"];

/// What `Undertaker` prints.
pub fn obituary() -> Vec<String> {
    let sums = [
        ("deaths", DEATHS),
        ("halves", N),
        ("has seen a full collection", 1),
        ("living", N / 100),
        ("numbers", N * ((1 << 32) + 16)),
        ("selves", N),
        ("throws in fail", N),
        ("throws in inner", N + N / 100),
        ("throws in middle", N),
        ("throws in near", N),
        ("throws in outer", N / 100),
    ];
    sums.map(|(key, sum)| format!("{key} {sum}")).into()
}

pub fn counts_follow_from_the_source(mode: Mode) -> Result<(), Failed> {
    // The program prints how many deaths the tool has heard of when `System.gc` returns.
    let (output, report) = (java_output("Fates")?.replace("unwatched", &DEATHS.to_string()), obituary());
    STRESS.iter().try_for_each(|flags| {
        let run = run(mode, &format!("{flags} --probes=Undertaker.jar Fates"))?.ends_with(0, &output)?;
        run.reports(&Vec::from_iter(report.iter().map(String::as_str)))
    })
}

pub fn hooks_see_arguments_and_outcomes(mode: Mode) -> Result<(), Failed> {
    let (output, sum) = (java_output("Fates")?, N * (N - 1) / 2 + 9 * N);
    let report = format!("{sum} {sum} {} {} {}", 2 * N + N / 100, 2 * N, 2 * N);
    STRESS.iter().try_for_each(|flags| {
        run(mode, &format!("{flags} --probes=Calls.jar Fates"))?.ends_with(0, &output)?.reports(&[&report])
    })
}

pub fn compiled_api_agrees_with_the_natives(mode: Mode) -> Result<(), Failed> {
    let run = run(mode, "-Xmx8m --probes=Surveyor.jar Fates")?;
    run.ends_with(0, &java_output("Fates")?)?.reports(&["0 mistakes, enough seen"])
}

pub fn counters_are_exact_in_vectors_and_past_a_word(mode: Mode) -> Result<(), Failed> {
    let (elements, indices) = (0..300).fold((0, 0_i64), |(count, sum), n| (count + 500 * n, sum + 250 * n * (n - 1)));
    [(false, 0), (true, indices)].into_iter().try_for_each(|(adds_indices, indices)| {
        let run = run(mode, &format!("-Dindices={adds_indices} --probes=Sums.jar Strides"))?.ends_with(0, "")?;
        run.reports(&[&format!("30002 -30002 30002 {elements} {indices}")])
    })
}

pub fn a_table_by_address_is_never_stale(mode: Mode) -> Result<(), Failed> {
    run(mode, "-Xmx8m --probes=Atlas.jar Swarm")?.ends_with(0, "")?.reports(&["0 stale, 80000 deaths, 41 full"])
}
