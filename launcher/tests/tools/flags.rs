//! The flags that an operator sees the effect of, where `java`'s output is no oracle, and HotSpot's whole list of flags.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use harness::{Folder, Invocation, Outcome, assert_in_order, derny, jdk, releases};
use libtest_mimic::Failed;
use regex::Regex;

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn status(outcome: &Outcome) -> Option<i32> {
    outcome.status.and_then(|status| status.code())
}

fn signal(name: &str, child: &Child) -> io::Result<ExitStatus> {
    Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status()
}

/// Each flag of a `java` with the value that it has there, and with some other setting.
fn hotspot_flags() -> Result<(Vec<String>, Vec<String>), Failed> {
    let asking =
        "-XX:+UnlockDiagnosticVMOptions -XX:+UnlockExperimentalVMOptions -XX:+PrintFlagsFinal -Xmx64m -version";
    let (mut usual, mut other) = (Vec::new(), Vec::new());
    for line in jdk::run("java", &Invocation::new(words(asking)), 0)?.stdout.lines() {
        let [kind, name, "=", value, ..] = words(line)[..] else { continue };
        match (kind, name) {
            ("bool", _) => {
                let signs = if value == "true" { ['+', '-'] } else { ['-', '+'] };
                usual.push(format!("-XX:{}{name}", signs[0]));
                let hides_others = matches!(name, "PrintFlagsInitial" | "IgnoreUnrecognizedVMOptions");
                other.extend((!hides_others).then(|| format!("-XX:{}{name}", signs[1])));
            }
            (_, "CompileCommand") => other.push(format!("-XX:{name}=quiet")),
            (_, "PrintAssemblyOptions") => other.push(format!("-XX:{name}=intel")),
            ("ccstr" | "ccstrlist", _) => other.push(format!("-XX:{name}=empty")),
            _ => usual.push(format!("-XX:{name}={value}")),
        }
    }
    assert!(usual.len() > 800, "java lists only {} flags", usual.len());
    Ok((usual, other))
}

/// Drops the options that Derny refuses with a reason, until it takes the rest. Gives those that it has refused.
fn refused_among(folder: &Folder, mut options: Vec<String>, ending: &str) -> Result<Vec<String>, Failed> {
    let (refusal, mut refused) = (Regex::new(r"^derny: (\S+) is not supported: .{15,}")?, Vec::new());
    loop {
        let outcome = folder.run(derny(), &Vec::from_iter(options.iter().map(String::as_str).chain([ending])))?;
        if status(&outcome) == Some(0) {
            return Ok(refused);
        }
        let option = &refusal.captures(&outcome.stderr).ok_or(&outcome.stderr)?[1];
        refused.push(options.remove(options.iter().position(|known| known == option).ok_or(&outcome.stderr)?));
    }
}

#[test]
fn every_flag_of_hotspot_is_taken_or_refused_with_a_reason() -> Result<(), Failed> {
    let folder = Folder::with_program("Home")?;
    fs::write(folder.path("empty"), "")?;
    for home in [jdk::home()?, releases::home_of(21)?, releases::home_of(25)?] {
        jdk::with_home(home, || {
            let (mut usual, other) = hotspot_flags()?;
            // `java` shows 0 for "as much as the heap", but takes 0 to mean none.
            usual.retain(|option| option != "-XX:MaxDirectMemorySize=0");
            assert_eq!(refused_among(&folder, usual, "Home")?, ["-XX:hashCode=5"]);
            let refused = refused_among(&folder, other, "--help")?;
            assert!(refused.contains(&"-XX:StartFlightRecording=empty".into()) && refused.len() < 80, "{refused:?}");
            Ok::<_, Failed>(())
        })?;
    }
    Ok(())
}

#[test]
fn flags_change_what_the_program_sees() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    for (line, expected) in [
        ("Operated recurse", "1024"),
        ("-XX:MaxJavaStackTraceDepth=7 Operated recurse", "7"),
        ("-XX:MaxJavaStackTraceDepth=0 Operated recurse", "2002"),
        ("Operated soften", "kept"),
        ("-XX:SoftRefLRUPolicyMSPerMB=0 Operated soften", "cleared"),
        ("Operated unload", "unloaded"),
        ("-Xnoclassgc Operated unload", "kept"),
    ] {
        assert_eq!(folder.output(derny(), &words(line))?.trim(), expected, "{line}");
        assert_eq!(folder.output(&format!("{}/bin/java", jdk::home()?.display()), &words(line))?.trim(), expected);
    }
    Ok(())
}

#[test]
fn compile_commands_heed_descriptors_and_blackholes() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    fs::write(
        folder.path("commands"),
        "\u{feff}# hints\r\nblackhole,Operated.consume\r\nexclude Operated twice (J)\r\n",
    )?;
    let line = "-Xbatch -XX:CompileCommandFile=commands -XX:+PrintInlining Operated compute";
    let printed = folder.output(derny(), &words(line))?;
    let is_inlined = |method| {
        let mut lines = printed.lines().filter(|line| line.contains('@') && line.contains(method));
        [lines.next(), lines.next()].map(|line| line.map(|line| !line.contains("disallowed")))
    };
    assert_eq!(is_inlined("Operated::twice"), [Some(true), Some(false)], "{printed}");
    assert!(printed.contains("Operated::consume (1 bytes)   intrinsic"), "{printed}");
    Ok(())
}

#[test]
fn the_final_flags_show_the_size_of_the_heap() -> Result<(), Failed> {
    let line = "-XX:MaxRAM=1g -XX:MaxRAMFraction=2 -XX:+PrintVMOptions -XX:+PrintCommandLineFlags -XX:+PrintFlagsFinal -version";
    let printed = Folder::empty()?.output(derny(), &words(line))?;
    assert_in_order(&printed, &["VM option 'MaxRAM=1g'\n", "-XX:MaxHeapSize=536870912 ", "[Global flags]"]);
    let row = printed.lines().rfind(|line| line.contains("MaxHeapSize")).map(words);
    assert_eq!(row, Some(words("size_t MaxHeapSize = 536870912 {product} {ergonomic}")));
    Ok(())
}

#[test]
fn logs_have_their_outputs_and_decorators() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    let line = "-Xlog:gc*:stderr:tags,pid,utc -Xlog:gc,class+load:file=all.log:none -Xloggc:gc.log -XX:+PrintGCDetails \
        Operated collect 1";
    let outcome = folder.run(derny(), &words(line))?;
    let pause = r"GC\(0\) Pause Full \(System.gc\(\)\) \d+M->\d+M\(\d+M\) \d+\.\d{3}ms\n$";
    let matches =
        |pattern: &str, text: &str| Regex::new(&format!("{pattern}{pause}")).is_ok_and(|form| form.is_match(text));
    assert!(
        matches(r"^\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+0000\]\[\d+\]\[gc\] ", &outcome.stderr),
        "{}",
        outcome.stderr
    );
    assert!(matches(r"^\[\d+\.\d{3}s\]\[info\]\[gc\] ", &fs::read_to_string(folder.path("gc.log"))?));
    assert!(matches(
        r"^java.lang.Object source: jrt:/java.base\n(.*\n)*",
        &fs::read_to_string(folder.path("all.log"))?
    ));
    assert_eq!(outcome.stdout, "");
    assert_in_order(
        &folder.run(derny(), &words("-Xlog:gc:absent/gc.log Operated"))?.stderr,
        &["cannot write absent/gc.log"],
    );
    Ok(())
}

#[test]
fn a_log_file_rotates_and_keeps_the_previous_run() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    let read = |name: &str| fs::read_to_string(folder.path(name));
    fs::write(folder.path("gc.log"), "earlier")?;
    folder.output(derny(), &words("-Xlog:gc:gc.log::filecount=3 Operated collect 1"))?;
    assert_eq!((read("gc.log.0")?.as_str(), read("gc.log")?.lines().count()), ("earlier", 1));
    // Each line fills a file. The ring has taken `.1` for the run above, and goes on from `.2`.
    folder.output(derny(), &words("-Xlog:gc:gc.log:none:filecount=3,filesize=10 Operated collect 4"))?;
    assert_eq!(
        [read("gc.log.0")?, read("gc.log.1")?, read("gc.log.2")?].map(|text| text[..5].to_owned()),
        ["GC(1)", "GC(2)", "GC(3)"]
    );
    assert!(!folder.path("gc.log.3").exists());

    fs::create_dir(folder.path("stuck.log.0"))?;
    let stuck = folder.run(derny(), &words("-Xlog:gc:stuck.log::filecount=1,filesize=10 Operated collect 3"))?;
    assert_eq!((stuck.stderr.matches("cannot be rotated").count(), read("stuck.log")?.lines().count()), (1, 3));
    Ok(())
}

#[test]
fn running_out_of_memory_ends_the_vm_as_asked() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    let exited = folder.run(derny(), &words("-XX:+ExitOnOutOfMemoryError Operated exhaust 2147483647"))?;
    assert_eq!(status(&exited), Some(3));
    assert_in_order(&exited.stdout, &["Terminating due to java.lang.OutOfMemoryError: Requested array size"]);
    let line = "-Xmx32m -XX:+CrashOnOutOfMemoryError -XX:-CreateCoredumpOnCrash -XX:+ErrorFileToStdout Operated exhaust 9999999";
    let crashed = folder.run(derny(), &words(line))?;
    assert_eq!((status(&crashed), &crashed.crash_log), (Some(1), &None));
    assert_in_order(&crashed.stdout, &["Aborting due to java.lang.OutOfMemoryError", "Java frames", "Operated::main"]);
    Ok(())
}

#[test]
fn a_crash_writes_the_chosen_file_and_then_runs_the_commands() -> Result<(), Failed> {
    let folder = Folder::with_program("Fault")?;
    let flags =
        ["-XX:ErrorFile=crash-%p.log", "-XX:OnError=cp crash-%p.log copy; echo 100%%", "-XX:OnError=echo again"];
    let outcome = folder.run(derny(), &[&flags[..], &["Fault"]].concat())?;
    assert_eq!(outcome.status.and_then(|status| status.signal()), Some(libc::SIGABRT));
    assert_eq!((outcome.stdout.as_str(), outcome.crash_log), ("100%\nagain\n", None));
    assert_in_order(&fs::read_to_string(folder.path("copy"))?, &["SIGSEGV", "Java frames", "Native frames"]);
    fs::remove_file(folder.run(derny(), &["-XX:ErrorFile=absent/log", "Fault"])?.crash_log.ok_or("no usual log")?)?;
    Ok(())
}

#[test]
fn a_thread_dump_lists_concurrent_locks_if_asked() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    let mut vm = Command::new(derny());
    vm.args(words("-XX:+PrintConcurrentLocks Operated hold")).current_dir(folder.path(""));
    let mut vm = vm.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(vm.stdout.take().ok_or("no output")?).lines().map_while(Result::ok);
    assert_eq!(lines.next().as_deref(), Some("holding"));
    signal("QUIT", &vm)?;
    let first_lock = lines.skip_while(|line| !line.contains("Locked ownable synchronizers:")).nth(1);
    vm.wait()?;
    assert_in_order(&first_lock.unwrap_or_default(), &["\t- <0x", "ReentrantLock$NonfairSync"]);
    Ok(())
}

#[test]
fn the_jmx_agent_answers_on_its_port() -> Result<(), Failed> {
    let folder = Folder::with_program("Operated")?;
    for home in [jdk::home()?, releases::home_of(25)?] {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let settings = [&format!("port={port}"), "host=127.0.0.1", "authenticate=false", "ssl=false"];
        let settings = settings.map(|setting| format!("-Dcom.sun.management.jmxremote.{setting}")).join(" ");
        let line = format!("{settings} -Djava.rmi.server.hostname=127.0.0.1 Operated connect {port}");
        assert_in_order(&jdk::with_home(home, || folder.output(derny(), &words(&line)))?, &["Derny"]);
    }
    Ok(())
}

#[test]
fn a_splash_screen_comes_from_a_file_or_a_jar() -> Result<(), Failed> {
    const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    let folder = Folder::with_program("Operated")?;
    fs::write(folder.path("dot.gif"), GIF)?;
    fs::write(folder.path("manifest"), "Main-Class: Operated\nSplashScreen-Image: dot.gif\n")?;
    folder.output(
        &format!("{}/bin/jar", jdk::home()?.display()),
        &words("cfm app.jar manifest Operated.class dot.gif"),
    )?;

    let mut server =
        harness::command("Xvfb").args(words("-displayfd 1 -nolisten tcp -noreset")).stdout(Stdio::piped()).spawn()?;
    let number = server.stdout.take().and_then(|numbers| BufReader::new(numbers).lines().next()?.ok());
    let shown = ["-splash:dot.gif Operated", "-jar app.jar", "-splash:absent.gif Operated"].map(|line| {
        let number = number.as_deref().ok_or("Xvfb has no display")?;
        folder.output("env", &[&[&format!("DISPLAY=:{number}"), derny()], &words(line)[..], &["splash"]].concat())
    });
    // Unlike SIGKILL, this lets it remove its socket.
    signal("TERM", &server)?;
    server.wait()?;
    assert_eq!(shown.into_iter().collect::<Result<String, _>>()?, "1 file\n1 jar\nnone\n");
    Ok(())
}
