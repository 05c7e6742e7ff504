//! The ways in which Derny runs the programs.

use harness::Mode;

/// The thresholds that the programs' clock is made for: a method is optimized after 160 calls at most.
const SCALED: &str = "-XX:CompileThresholdScaling=0.04";
/// Gets the methods hot enough for the usual thresholds.
const REHEARSED: &str = "-Drehearsals=6";

/// How often finalizers run is up to the collector.
const WATCHED: &str = "--probes-in=!Prelude$Finalizable::finalize";

/// In a flag, this stands for a file. The tool's report in it has to be the one that the interpreter writes.
pub const REPORT: &str = "REPORT";
/// In a flag, each name stands for the jar of its source.
pub const TOOLS: [(&str, &str); 2] =
    [("EventTool", include_str!("java/EventTool.java")), ("ValueTool", include_str!("java/ValueTool.java"))];

pub const MODES: &[Mode] = &[
    Mode { name: "xint", flags: &["-Xint"] },
    Mode { name: "baseline", flags: &["-XX:TieredStopAtLevel=1"] },
    Mode { name: "default", flags: &[REHEARSED] },
    Mode { name: "batch", flags: &["-Xbatch", SCALED] },
    Mode { name: "passes", flags: &["-Xbatch", SCALED, "-XX:+CheckPasses", "-XX:+VerifyIR"] },
    Mode {
        name: "refined",
        flags: &["-Xbatch", SCALED, "-XX:+RefineALot", "-XX:StressInterval=97", "-XX:+VerifyIR", "-XX:UseAVX=2"],
    },
    Mode { name: "xcomp", flags: &["-Xcomp"] },
    Mode { name: "early", flags: &["-Xbatch", "-XX:CompileThresholdScaling=0.005", "-XX:UseAVX=0"] },
    Mode {
        name: "stress",
        flags: &["-Xbatch", SCALED, "-XX:+DeoptimizeALot", "-XX:+ScavengeALot", "-XX:StressInterval=1000"],
    },
    Mode {
        name: "counts",
        flags: &[
            "-Xbatch",
            SCALED,
            "-XX:+DeoptimizeALot",
            "-XX:StressInterval=20000",
            "--count=methods,blocks,edges,allocations,accesses",
            "--count-report=REPORT",
            WATCHED,
        ],
    },
    Mode {
        name: "snippets",
        flags: &[
            "-Xbatch",
            SCALED,
            "--probes=EventTool,REPORT",
            "--sample=10%",
            "--sample-period=5000",
            "--sample-seed=1",
            WATCHED,
        ],
    },
    Mode {
        name: "outcomes",
        flags: &[
            "-Xbatch",
            SCALED,
            "-XX:+DeoptimizeALot",
            "-XX:StressInterval=20000",
            "--probes=ValueTool,REPORT",
            WATCHED,
        ],
    },
    Mode { name: "races", flags: &["-Xbatch", SCALED, "--races"] },
    Mode {
        name: "sampled",
        flags: &["-Xbatch", SCALED, "--races=20%", "--races-period=5000", "--races-seed=1", "-XX:-DormantProbes"],
    },
];
