//! Each program gives its expected output in every tier, and in both class-file forms.

use libtest_mimic::Failed;

use crate::fixtures::{self, MARKED, PREVIEW};

/// These run in both forms in every mode. `storage` runs the kernel at its full size.
const CORE: [&str; 6] =
    ["ComplexKernel 120", "EntryPoints", "FlatStorage", "I2CStatic", "NoIdentity", "Substitutability"];
/// Their cases run as often as the property `runs` says.
const REPEATING: [&str; 7] = ["Atomics", "Chains", "Copying", "NativeValues", "Nested", "NullFree", "Unchanging"];

/// It has a method optimized after 200 calls.
const EARLY: &str = "-Xbatch -XX:CompileThresholdScaling=0.05";

fn run<'a>(flags: &'a str, runs: u32, form: &'a str, programs: &'a [&str]) -> impl Iterator<Item = Result<(), Failed>> {
    programs.iter().map(move |program| {
        let runs = format!("-Druns={runs}");
        fixtures::check(&format!("{flags} {runs} {form} {program}"), &fixtures::expected(program, &runs)?)
    })
}

fn check(flags: &str, runs: u32) -> Result<(), Failed> {
    let with_named_class = format!("{MARKED} -XX:ValueClasses=Admission$Named");
    let groups: [(&str, &[&str]); 5] = [
        (MARKED, &CORE),
        (PREVIEW, &CORE),
        (MARKED, &REPEATING),
        (&with_named_class, &["Admission"]),
        (PREVIEW, &["StrictStatics"]),
    ];
    fixtures::all(groups.into_iter().flat_map(|(form, programs)| run(flags, runs, form, programs)))
}

#[test]
fn interpreted() -> Result<(), Failed> {
    check("-Xint", 20)
}

#[test]
fn in_baseline_code() -> Result<(), Failed> {
    check("-XX:TieredStopAtLevel=1", 400)
}

#[test]
fn by_default() -> Result<(), Failed> {
    check("", 400)
}

#[test]
fn waiting_for_each_compilation() -> Result<(), Failed> {
    check("-Xbatch -XX:+VerifyIR", 6000)
}

#[test]
fn compiled_at_the_first_call() -> Result<(), Failed> {
    check("-Xcomp", 20)
}

#[test]
fn without_inlining() -> Result<(), Failed> {
    check(&format!("{EARLY} -XX:CompileCommand=dontinline,*::*"), 400)
}

#[test]
fn while_objects_keep_moving() -> Result<(), Failed> {
    check(&format!("{EARLY} -XX:+ScavengeALot"), 400)
}

#[test]
fn while_code_keeps_being_deoptimized() -> Result<(), Failed> {
    check(&format!("{EARLY} -XX:+DeoptimizeALot"), 400)
}

#[test]
fn the_repeating_ones_as_jep_401_class_files() -> Result<(), Failed> {
    fixtures::all(run(EARLY, 400, PREVIEW, &REPEATING))
}

#[test]
fn neither_flat_nor_scalarized() -> Result<(), Failed> {
    let flags = format!("{EARLY} -XX:-FlattenValues -XX:-ScalarizeValueCalls");
    fixtures::all(run(&flags, 400, MARKED, &["Atomics", "EntryPoints", "Nested", "NullFree"]))
}

#[test]
fn with_the_heap_verified() -> Result<(), Failed> {
    fixtures::all(run("-XX:+VerifyHeap", 400, MARKED, &["Nested"]))
}

#[test]
fn marks_can_be_ignored() -> Result<(), Failed> {
    let expected = fixtures::java_output(&format!("{MARKED} Substitutability"))?;
    fixtures::check(&format!("-XX:-UseValueClasses {MARKED} Substitutability"), &expected)
}

/// There reflection calls through a method handle, and looks at the stack trace of what comes back.
#[test]
fn the_newest_reflection_wraps_a_null_argument_as_the_methods_failure() -> Result<(), Failed> {
    let jdk = format!("'--jdk={}'", harness::releases::home_of(25)?.display());
    let tiers = ["-Xint", EARLY].map(|tier| format!("{jdk} {tier}"));
    fixtures::all(tiers.iter().flat_map(|flags| run(flags, 2000, MARKED, &["NullFree"])))
}
