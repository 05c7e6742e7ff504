//! `derny-lab profile`: its text, its files, and its pages in headless Chromium.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

use harness::browser::probe;
use harness::{Folder, assert_in_order, command, lab};
use libtest_mimic::Failed;

fn profile(folder: &Folder, java_arguments: &[&str]) -> Result<String, Failed> {
    folder.output(lab(), &[&["profile", "--output", "pages", "--"], java_arguments].concat())
}

/// The first figure in the first line that ends with `name`.
fn percent(text: &str, name: &str) -> f64 {
    let line = text.lines().find(|line| line.ends_with(&format!("%  {name}")));
    line.unwrap_or_else(|| panic!("{name} is missing in:\n{text}")).split('%').next().unwrap().trim().parse().unwrap()
}

fn sample_count(text: &str) -> u64 {
    text.lines().find_map(|line| line.split_once(" samples, ")?.0.parse().ok()).unwrap()
}

#[test]
fn inlined_methods_get_their_own_shares() -> Result<(), Failed> {
    let folder = Folder::with_program("Thirds")?;
    let text = profile(&folder, &["-Xbatch", "Thirds", "50"])?;
    let methods = [("Thirds::most", 6.0), ("Thirds::some", 3.0), ("Thirds::least", 1.0)];
    // The VM's start takes a part of the time that depends on the machine.
    let sum: f64 = methods.iter().map(|(name, _)| percent(&text, name)).sum();
    assert!(sum > 75.0, "{text}");
    assert!(
        methods.iter().all(|(name, tenths)| (100.0 * percent(&text, name) / sum - 10.0 * tenths).abs() < 3.0),
        "{text}"
    );
    assert_in_order(
        &text,
        &[
            "optimized Thirds::round #",
            "\nLoop at B",
            "imul",
            "Thirds.java:4  for (int i = 0;",
            "\nLoop at B",
            "Thirds.java:9",
        ],
    );

    let stacks = fs::read_to_string(folder.path("pages/stacks.txt"))?;
    assert_in_order(stacks.lines().next().unwrap(), &["Thirds::main_[", "];Thirds::round_[j];Thirds::most_[i] "]);
    let counts = stacks.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), sample_count(&text));
    let firefox: serde_json::Value = serde_json::from_slice(&fs::read(folder.path("pages/profile.json"))?)?;
    let threads = firefox["threads"].as_array().unwrap();
    assert_eq!(
        threads.iter().map(|thread| thread["samples"]["length"].as_u64().unwrap()).sum::<u64>(),
        sample_count(&text)
    );
    assert!(threads.iter().any(|thread| thread["stringArray"].as_array().unwrap().contains(&"Thirds::most".into())));
    Ok(())
}

#[test]
fn a_slow_loop_is_explained_and_its_page_opens_there() -> Result<(), Failed> {
    let folder = Folder::with_program("Obstacles")?;
    let text =
        profile(&folder, &["-Xbatch", "-XX:CompileCommand=dontinline,Obstacles::scatter", "Obstacles", "400000"])?;
    let reasons = [
        "in Obstacles::scatter #",
        "! not inlined IntUnaryOperator::applyAsInt: virtual call\n",
        "! range check at Obstacles::scatter:12, at Obstacles::scatter:15: the index is not linear",
        "! not vectorized at Obstacles::scatter:12: it makes a call\n",
        "! allocates Obstacles$Pair at Obstacles::scatter:13: it is stored in a field at Obstacles::scatter:14\n",
    ];
    assert_in_order(&text, &reasons);

    let script = "
        const shares = all('tbody tr').map((it) => parseFloat(it.cells[7].textContent));
        report('sorted:', shares.length > 3 && shares.every((share, index) => index == 0 || share <= shares[index - 1]));
        report('tiers:', ['optimized Obstacles::scatter', 'inlined Obstacles::lambda'].map((name) => !!row('#frames title', name)));
        const page = row('#frames a', 'optimized Obstacles::scatter').getAttribute('xlink:href');
        report('linked:', page == row('tbody a', 'Obstacles::scatter').getAttribute('href'), page, '');";
    let report = probe(&folder, "index.html", script)?;
    assert_in_order(&report, &["sorted: true\ntiers: true,", "\nlinked: true "]);
    let page = report.split_whitespace().find(|word| word.ends_with(".html")).unwrap();
    let script = "
        const share = (row) => parseFloat(row.querySelector('u')?.textContent ?? 0);
        const [view, lit] = ['#assembly .scroll', '#assembly div.lit'].map((it) => all(it)[0].getBoundingClientRect());
        report('opens:', lit.top >= view.top && lit.bottom <= view.bottom, share(all('#assembly div.lit')[0]) > 1);
        report('shares:', share(row('#source div[data-key]', 'applyAsInt')) > 1, share(row('#bytecode div[data-key]', 'invokeinterface')) > 0);
        report('missed:', texts('#missed .remark'));";
    assert_in_order(
        &probe(&folder, page, script)?,
        &["opens: true true\nshares: true true\nmissed: range check", "allocates"],
    );
    Ok(())
}

#[test]
fn no_assembly_is_clipped_and_a_missing_source_takes_no_room() -> Result<(), Failed> {
    let folder = Folder::with_program("Obstacles")?;
    let script = "
        all('details').forEach((group) => (group.open = true));
        const pane = all('#assembly .scroll')[0];
        report('fits:', pane.scrollWidth <= pane.clientWidth, pane.getBoundingClientRect().right <= innerWidth, innerWidth);
        report('panes:', shown('main > section').map((section) => section.id), '');";
    let arguments =
        ["-Xbatch", "-XX:ListingDir=pages", "-XX:-DisplayVMOutput", "-XX:CompileCommand=show,Obstacles::scatter"];
    for panes in ["source,bytecode,ir,assembly ", "bytecode,ir,assembly "] {
        folder.output(harness::derny(), &[&arguments[..], &["-XX:-Inline", "Obstacles", "20000"]].concat())?;
        let page = super::pages::find_page(&folder, "optimized")?;
        assert_in_order(&probe(&folder, &page, script)?, &["fits: true true 1600\n", &format!("panes: {panes}")]);
        _ = fs::remove_file(folder.path("Obstacles.java"));
    }
    Ok(())
}

#[test]
fn repeated_deoptimization_is_named() -> Result<(), Failed> {
    let folder = Folder::with_program("Fickle")?;
    assert_in_order(
        &profile(&folder, &["-Xbatch", "-XX:CompileCommand=dontinline,Fickle::mix", "Fickle"])?,
        &["in Fickle::mix #", "  ! deoptimized ", " times: ", "unreached"],
    );
    Ok(())
}

#[test]
fn the_probes_share_is_shown() -> Result<(), Failed> {
    let folder = Folder::with_program("Obstacles")?;
    let counts = "--count=blocks,accesses";
    let tool = format!(
        "--probes={}",
        harness::repository().join("test-programs/benchmarks/tools/CountEverything.java").display()
    );
    // Each run is long enough for dozens of samples in its probes.
    for [tier, tool, calls] in
        [["-Xint", counts, "2000"], ["-XX:TieredStopAtLevel=1", counts, "200000"], ["-Xbatch", &tool, "600000"]]
    {
        let text = profile(&folder, &[tier, tool, "Obstacles", calls])?;
        assert!((1.0..99.0).contains(&percent(&text, "probes")), "{text}");
    }
    assert!(!profile(&folder, &["Obstacles", "60000"])?.contains("%  probes\n"));
    Ok(())
}

#[test]
fn stress_native_frames_and_unloading_do_no_harm() -> Result<(), Failed> {
    let folder = Folder::with_program("Restless")?;
    let expected = folder.output(harness::derny(), &["Restless"])?;
    for flags in [&[][..], &["-Xint"], &["-XX:+ScavengeALot", "-XX:+DeoptimizeALot", "-XX:StressInterval=5000"]] {
        let text = profile(&folder, &[flags, &["Restless"]].concat())?;
        assert!(text.starts_with(&expected) && percent(&text, "native code") > 0.0, "{text}");
        let stacks = fs::read_to_string(folder.path("pages/stacks.txt"))?;
        let in_zlib = stacks.lines().find(|line| line.contains("Deflater::deflateBytesBytes;")).ok_or(&stacks)?;
        assert_in_order(in_zlib, &["java.lang.Thread::run_[", "Restless::compress_[", "Deflater::deflateBytesBytes;"]);
        assert!(stacks.lines().all(|line| line.split(';').count() < 1100));
    }
    Ok(())
}

#[test]
fn a_program_that_is_killed_gets_its_profile() -> Result<(), Failed> {
    let folder = Folder::with_program("Thirds")?;
    for (signal, is_for_lab) in [(libc::SIGKILL, false), (libc::SIGTERM, true)] {
        let mut lab = command(lab());
        lab.args(["profile", "--", "-Xbatch", "Thirds", "3000"]).current_dir(folder.path("")).stdout(Stdio::piped());
        let mut lab = lab.spawn()?;
        let (mut output, mut text) = (BufReader::new(lab.stdout.take().unwrap()), String::new());
        output.read_line(&mut text)?;
        let vm: i32 = fs::read_to_string(format!("/proc/{0}/task/{0}/children", lab.id()))?.trim().parse()?;
        // The wait is for CPU time, of which a busy machine gives little.
        let ticks = || {
            fs::read_to_string(format!("/proc/{vm}/stat")).unwrap().split(' ').nth(13).unwrap().parse::<u64>().unwrap()
        };
        let enough = ticks() + 100;
        while ticks() < enough {
            std::thread::sleep(Duration::from_millis(50));
        }
        // SAFETY: the call takes two integers.
        unsafe { libc::kill(if is_for_lab { lab.id() as i32 } else { vm }, signal) };
        output.read_to_string(&mut text)?;
        assert_eq!(lab.wait()?.code(), Some(128 + signal));
        assert_in_order(&text, &["%  Thirds::most\n", "\nLoop at B", "imul", "derny-profile/index.html"]);
    }
    Ok(())
}

#[test]
fn a_bad_command_line_or_folder_destroys_nothing() -> Result<(), Failed> {
    let folder = Folder::with_program("Thirds")?;
    profile(&folder, &["Thirds", "1"])?;
    let index = fs::read(folder.path("pages/index.html"))?;
    let refused = folder.run(lab(), &["profile", "--output", "pages", "--", "-XX:+NoSuchFlag", "Thirds"])?;
    assert_in_order(&refused.stderr, &["NoSuchFlag", "there is no profile"]);
    assert!(
        refused.status.and_then(|status| status.code()) == Some(1)
            && fs::read(folder.path("pages/index.html"))? == index
    );
    for name in ["stacks.txt", "index.html"] {
        fs::write(folder.path(name), "mine")?;
        let refused = folder.run(lab(), &["profile", "--output", ".", "--", "Thirds", "1"])?;
        assert_in_order(&refused.stderr, &["Derny did not write", name]);
        assert_eq!((&*refused.stdout, &*fs::read_to_string(folder.path(name))?), ("", "mine"));
    }
    Ok(())
}
