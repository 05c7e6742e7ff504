//! `derny-lab sweep`.

use harness::{assert_in_order, browser};

use crate::{CLASSES, Folder, Row, ending_with, rows, sample};

fn sweep(folder: &Folder, status: i32, options: &str, program: &[&str]) -> crate::Outcome {
    let options = Vec::from_iter(options.split(' '));
    ending_with(status, folder.lab(&[&["sweep"], &options[..], &["--", "-cp", &CLASSES], program].concat()))
}

fn column(folder: &Folder, file: &str, name: &str) -> Vec<String> {
    rows(&folder.read(file), b',').into_iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_sweep_resumes_and_refuses_other_arguments() {
    let (folder, options) = (Folder::new(), "--rates 100%,0 --policies pacer,literace --trials");
    let program = ["--races-period=1000", "Racers"];
    sweep(&folder, 0, &format!("{options} 1"), &program);
    let first_times = column(&folder, "sweep/trials.csv", "seconds");
    folder.write("sweep/journal.jsonl", folder.read("sweep/journal.jsonl") + "{\"setting\":\"pla");
    let outcome = sweep(&folder, 0, &format!("{options} 2"), &program);
    assert_in_order(&outcome.stderr, &["5 of 10 trials are done"]);
    assert_in_order(&outcome.stdout, &["pacer at 0%", "literace at 100%", "sweep/index.html"]);
    assert_eq!(column(&folder, "sweep/trials.csv", "seconds")[..5], first_times);
    assert_eq!(column(&folder, "sweep/results.csv", "trials"), ["2"; 5]);
    let detection = column(&folder, "sweep/results.csv", "detection");
    assert_eq!([0, 1, 2, 4].map(|row| detection[row].as_str()), ["", "0.000000", "1.000000", "1.000000"]);

    let journal = folder.read("sweep/journal.jsonl");
    let errors = sweep(&folder, 1, &format!("{options} 2"), &["Sampler"]).stderr;
    assert_in_order(&errors, &["other arguments", "Racers", "not", "Sampler", "--output"]);
    let errors = sweep(&folder, 1, "--rates 0,3% --policies pacer,literace", &["Racers"]).stderr;
    assert_in_order(&errors, &["--rates 0%,100%, not --rates 0%,3%"]);
    assert_eq!(folder.read("sweep/journal.jsonl"), journal);
}

#[test]
fn a_sweep_refuses_to_go_on_with_another_program_jdk_or_derny() {
    let folder = Folder::new();
    // A JDK and a Derny that can be changed: links to the real files, and a script.
    let jdk = harness::jdk::home().unwrap();
    ["jdk", "bin", "classes"].iter().for_each(|name| std::fs::create_dir(folder.path(name)).unwrap());
    std::os::unix::fs::symlink(jdk.join("lib"), folder.path("jdk/lib")).unwrap();
    std::os::unix::fs::symlink(jdk.join("conf"), folder.path("jdk/conf")).unwrap();
    std::fs::copy(jdk.join("release"), folder.path("jdk/release")).unwrap();
    // A file that this process had open for writing could be busy when it is to run.
    folder.output("cp", &[harness::lab(), "bin/derny-lab"]).unwrap();
    let script =
        format!("printf '#!/bin/sh\\nexec \"%s\" \"$@\"\\n' '{}' > bin/derny; chmod +x bin/derny", harness::derny());
    folder.output("sh", &["-c", &script]).unwrap();
    folder.write("classes/settings.properties", "size=1\n");
    folder.write("arguments", "-Dsize=1\n");
    let (lab, class_path) = (folder.path("bin/derny-lab").display().to_string(), format!("classes:.:{}", *CLASSES));
    let sweep = |status, trials| {
        let arguments = ["sweep", "--rates=1", trials, "--", "--jdk=jdk", "@arguments", "-cp", &class_path, "Sampler"];
        ending_with(status, folder.run(&lab, &arguments).unwrap()).stderr
    };
    sweep(0, "--trials=1");
    let journal = folder.read("sweep/journal.jsonl");
    for (file, addition, culprit) in [
        ("classes/settings.properties", "size=2\n", "the program in 'classes'"),
        ("arguments", "-Dsize=2\n", "the arguments in files and in the environment"),
        ("jdk/release", "BUILD=2\n", "the JDK"),
        ("bin/derny", "# another\n", "Derny"),
    ] {
        let old = folder.read(file);
        folder.write(file, old.clone() + addition);
        assert_in_order(&sweep(1, "--trials=2"), &[&format!("has changed since it began: {culprit}. ")]);
        assert_eq!(folder.read("sweep/journal.jsonl"), journal);
        folder.write(file, old);
    }
    // The program's own output is no change, and nor is a file that has been written again as it was.
    folder.write("output.txt", "");
    assert_in_order(&sweep(0, "--trials=2"), &["2 of 4 trials are done"]);
}

#[test]
fn failed_trials_are_recorded_and_can_be_retried() {
    let folder = Folder::new();
    sweep(&folder, 1, "--rates 1 --trials 1 --timeout 0.3 -o slow", &["Ends", "wait"]);
    assert!(column(&folder, "slow/trials.csv", "failure").iter().all(|text| text.contains("timed out after 300ms")));
    assert_eq!(column(&folder, "slow/results.csv", "failed"), ["1", "1"]);
    assert_in_order(&folder.read("slow/index.html"), &["Failed trials", "pacer at 100%, trial 1: it timed out"]);

    sweep(&folder, 1, "--rates 1 --trials 1", &["@program"]);
    assert_in_order(&column(&folder, "sweep/trials.csv", "failure")[0], &["status: 1", "program", "trial-1.log"]);
    folder.write("program", "Sampler");
    sweep(&folder, 1, "--rates 1 --trials 1", &["@program"]);
    let printed = sweep(&folder, 0, "--rates 1 --trials 1 --retry-failed", &["@program"]).stdout;
    assert_in_order(&printed, &["No race was found"]);
    assert_eq!(column(&folder, "sweep/results.csv", "failed"), ["0", "0"]);
}

#[test]
fn bad_options_and_foreign_folders_are_refused() {
    let folder = Folder::new();
    for (options, message) in [("--rates 3", "from 0 to 1"), ("--policies pace", "literace"), ("--timeout 0", "above")]
    {
        assert_in_order(&sweep(&folder, 2, options, &["Racers"]).stderr, &[message]);
    }
    folder.write("index.html", "mine");
    assert_in_order(&sweep(&folder, 1, "--output .", &["Racers"]).stderr, &["index.html that no sweep wrote"]);
    assert_eq!(folder.read("index.html"), "mine");
}

/// The sample has three trials each. At 10% they find 5, 10 and 15 of one race's 100 occurrences, and never another's.
#[test]
fn the_released_journal_gives_the_textbook_intervals_and_a_page_that_shows_them() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("pages")).unwrap();
    std::fs::copy(sample("sweep-1.jsonl"), folder.path("pages/journal.jsonl")).unwrap();
    ending_with(0, folder.lab(&["sweep", "--rates=10%,100%", "--trials=3", "-o", "pages", "--", "Main", "<i>&amp;"]));
    let results = rows(&folder.read("pages/results.csv"), b',');
    let check = |row: &Row, name: &str, expected: [f64; 3]| {
        let found = ["", "_low", "_high"].map(|suffix| row[&format!("{name}{suffix}")].parse::<f64>().unwrap());
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3),
            "{name}: {found:?}"
        );
    };
    check(&results[1], "detection", [0.05, 0.0, 0.1121]);
    check(&results[1], "distinct", [0.5, 0.1253, 0.8747]);
    check(&results[1], "slowdown", [1.5, 1.2516, 1.7484]);

    let script = "
        report('command:', all('code')[0].textContent);
        const box = (it) => it.getBoundingClientRect();
        const inside = (it, frame) => box(it).left >= box(frame).left && box(it).right <= box(frame).right
            && box(it).top >= box(frame).top && box(it).bottom <= box(frame).bottom;
        report('fits:', all('svg text, svg circle').every((it) => inside(it, all('svg')[0])));
        for (const panel of all('.panel')) {
            const [low, high] = [...panel.querySelectorAll('circle')].map(box);
            report(panel.querySelector('.title').textContent, high.x > low.x && high.y < low.y,
                panel.querySelectorAll('.interval').length);
        }
        report('loads:', performance.getEntriesByType('resource').length, all('[src], [href]').length);
        report(texts('tbody tr:nth-child(2) td'));";
    let expected = [
        "command: Main &lt;i&gt;&amp;amp;\nfits: true\n",
        "Occurrences detected true 2\nDistinct races found in a run true 2\nSlowdown true 2\nloads: 0 0\n",
        "pacer at 10% | 3 | 0 | 10.00% | 5.00% (0.00 to 11.21)",
    ];
    assert_in_order(&browser::probe(&folder, "index.html", script).unwrap(), &expected);
    roxmltree::Document::parse(&folder.read("pages/plot.svg")).unwrap();
}

#[test]
fn a_sweep_varies_anything_and_tabulates_what_tools_report() {
    let folder = Folder::new();
    let tool = r#"import derny.probe.*;
        public class Echo {
            @AtStart static void start(String[] options) {
                Figures.report("<b>twice</b>", -2 * Double.parseDouble(options[0]));
                Figures.report("seed", Double.parseDouble(options[1]));
            }
        }"#;
    folder.write("Echo.java", tool);
    let (options, program) =
        ("--vary X=1,2.5 --vary MODE=,-Xint --trials 1", ["{MODE}", "--probes=Echo.java,{X},{seed}", "Sampler"]);
    assert_in_order(&sweep(&folder, 0, options, &program).stdout, &["X", "MODE", "<b>twice</b>", "2.5  -Xint", "-5"]);
    let results = rows(&folder.read("sweep/results.csv"), b',');
    let means =
        |figure| Vec::from_iter(results.iter().filter(|row| row["figure"] == figure).map(|row| row["mean"].as_str()));
    assert_eq!([means("<b>twice</b>"), means("seed")], [["-2", "-5", "-2", "-5"], ["1", "2", "3", "4"]]);
    let page = folder.read("sweep/index.html");
    assert!(page.contains("&lt;b&gt;twice") && !page.contains("<b>") && !page.contains("NaN"), "{page}");
    assert_eq!(page.matches("class='panel'").count(), 3);

    assert_in_order(&sweep(&folder, 0, options, &program).stderr, &["4 of 4 trials are done"]);
    folder.write("Echo.java", tool.replace("-2", "2"));
    assert_in_order(&sweep(&folder, 1, options, &program).stderr, &["has changed", "Echo.java"]);
    assert_in_order(&sweep(&folder, 1, "--vary Y=1 -o other", &program).stderr, &["write {Y}"]);
}

#[test]
fn merged_shards_have_the_trials_of_the_whole_sweep() {
    let (folder, options) = (Folder::new(), "--rates 100% --trials 3 --output");
    sweep(&folder, 0, &format!("{options} whole"), &["Racers"]);
    sweep(&folder, 0, &format!("{options} odd --shard 1/2"), &["Racers"]);
    sweep(&folder, 0, &format!("{options} even --shard 2/2"), &["Racers"]);
    assert_eq!(column(&folder, "even/trials.csv", "trial"), ["2", "2"]);
    ending_with(0, folder.lab(&["merge", "even", "odd", "even", "--output", "all"]));
    for name in ["policy", "trial", "seed"] {
        assert_eq!(column(&folder, "all/trials.csv", name), column(&folder, "whole/trials.csv", name));
    }

    sweep(&folder, 0, &format!("{options} other --shard 3/3"), &["Sampler"]);
    let errors = ending_with(1, folder.lab(&["merge", "odd", "other", "--output", "mixed"])).stderr;
    assert_in_order(&errors, &["odd and other differ in their arguments"]);
    assert!(!folder.path("mixed").exists());
    assert_in_order(
        &sweep(&folder, 1, &format!("{options} none --shard 4/4"), &["Racers"]).stderr,
        &["leaves nothing"],
    );
}
