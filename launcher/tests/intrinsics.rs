//! Runs the programs of `test-programs/intrinsics`. Each compares what the library's own code gives with what it gives
//! once it is optimized, and must also print what it prints on `java`.

use std::fs;

use harness::{Invocation, jdk, releases};
use libtest_mimic::Failed;

const EARLY: [&str; 3] = ["-Xbatch", "-XX:CompileThresholdScaling=0.05", "-XX:+VerifyIR"];
const STRESS: &[&str] = &["-XX:+DeoptimizeALot", "-XX:+ScavengeALot", "-XX:StressInterval=997"];
const PROBES: &[&str] = &["--count=methods", "--probes-in=*"];
const RACES: &[&str] = &["--races", "--races-exitcode=0"];

/// Runs `command` on a JDK with each set of flags, and gives all that the last run has printed.
fn check(release: u32, command: &[&str], flag_sets: &[&[&str]]) -> Result<String, Failed> {
    jdk::with_home(releases::home_of(release)?, || {
        let (folder, file) = (tempfile::tempdir()?, format!("{}.java", command[0]));
        let source = fs::read_to_string(harness::repository().join("test-programs/intrinsics").join(&file))?;
        let lines = source.split_inclusive('\n').filter(|line| release >= 25 || !line.ends_with("// JDK 25\n"));
        fs::write(folder.path().join(&file), String::from_iter(lines))?;
        let module = "--add-modules=jdk.incubator.vector";
        jdk::compile(folder.path(), [module, "-d", ".", &file])?;
        let invocation = Invocation::new([&[module, "-cp", &folder.path().to_string_lossy()], command].concat());
        let expected = jdk::run("java", &invocation.clone().with_flags(&["-XX:TieredStopAtLevel=1"]), 0)?.stdout;
        let mut printed = String::new();
        for &flags in flag_sets {
            let got = invocation.clone().with_flags(&[&EARLY, flags].concat()).run_derny(300)?;
            let is_printed = |wanted: &str| got.stdout.lines().any(|line| line == wanted);
            assert!(!expected.is_empty() && expected.lines().all(is_printed), "{flags:?}: {expected}\n{}", got.stderr);
            printed = got.stdout;
        }
        Ok(printed)
    })
}

/// Those of `methods` that `-XX:+PrintInlining` has never shown as an intrinsic.
fn never_replaced<'a>(printed: &str, methods: &'a str) -> Vec<&'a str> {
    let replaced = Vec::from_iter(printed.lines().filter(|line| line.ends_with("intrinsic")));
    methods
        .split_whitespace()
        .filter(|name| !replaced.iter().any(|line| line.contains(&format!("::{name} "))))
        .collect()
}

fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
}

#[test]
fn library_methods_keep_their_results() -> Result<(), Failed> {
    let printed = check(25, &["Library", "40"], &[&["-XX:UseAVX=0"], &["-XX:UseAVX=2"], &["-XX:+PrintInlining"]])?;
    let always = "unsignedMultiplyHigh sort copyMemory0 setMemory0 getLength isHidden ensureMaterializedForStackWalk clear0 pow exp log \
                  floatToFloat16 float16ToFloat addExact multiplyExact negateExact signum";
    assert_eq!(never_replaced(&printed, always), [""; 0]);
    let with_avx2 = "compress expand implChaCha20Block processMultipleBlocks implKyberNtt \
                     implKyberInverseNtt implKyberNttMult implECBEncrypt implECBDecrypt \
                     implDilithiumAlmostNtt implDilithiumAlmostInverseNtt encodeBlock decodeBlock";
    let left = never_replaced(&printed, with_avx2);
    assert_eq!(left.is_empty(), has_avx2(), "{left:?}");
    Ok(())
}

#[test]
fn library_methods_keep_their_results_under_tools_and_stress() -> Result<(), Failed> {
    check(25, &["Library", "10"], &[PROBES, RACES, STRESS]).map(drop)
}

#[test]
fn vectors_of_every_species_keep_their_results() -> Result<(), Failed> {
    let lanes = ["byte", "short", "int", "long", "float", "double"];
    let species = lanes.map(|lane| [64, 128, 256, 512].map(|bits| format!("{lane}:{bits}")));
    let command = Vec::from_iter(["VectorApi", "40"].into_iter().chain(species.iter().flatten().map(String::as_str)));
    check(25, &command, &[&["-XX:UseAVX=2"], &["-XX:UseAVX=3"]]).map(drop)
}

#[test]
fn vectors_keep_their_results_on_each_jdk_and_under_tools_and_stress() -> Result<(), Failed> {
    let command = ["VectorApi", "40", "byte:128", "int:256", "long:128", "double:256"];
    check(17, &command, &[&[]])?;
    check(21, &command, &[&[]])?;
    let printed = check(25, &command, &[&["-XX:UseAVX=0"], PROBES, RACES, STRESS, &["-XX:+PrintInlining"]])?;
    let operations = "load store loadMasked storeMasked unaryOp binaryOp ternaryOp broadcastInt compare blend convert \
                      reductionCoerced maskReductionCoerced fromBitsCoerced rearrangeOp compressExpandOp insert extract \
                      loadWithMap selectFromTwoVectorOp";
    let left = never_replaced(&printed, operations);
    assert_eq!(left.is_empty(), has_avx2(), "{left:?}");
    Ok(())
}

#[test]
fn a_loop_of_vectors_allocates_nothing() -> Result<(), Failed> {
    let has_only_vectors = |release, switch| -> Result<bool, Failed> {
        let flags =
            ["-XX:CompileCommand=printir,DotProduct::dot", "-XX:CompileCommand=exclude,DotProduct::main", switch];
        let printed = check(release, &["DotProduct"], &[&flags])?;
        let ir = printed.rsplit_once("DotProduct::dot after lowering").ok_or("dot was not optimized")?.1;
        Ok(ir.contains("FusedMultiplyAdd") && !ir.contains("= New") && !ir.contains("= Call"))
    };
    for release in [17, 21, 25] {
        assert_eq!(has_only_vectors(release, "-XX:+EnableVectorSupport")?, has_avx2(), "JDK {release}");
    }
    assert!(!has_only_vectors(25, "-XX:-EnableVectorSupport")?);
    Ok(())
}
