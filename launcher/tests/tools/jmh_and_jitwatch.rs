//! The flags, names and log elements that JMH and JITWatch rely on.

use harness::{Folder, assert_in_order, derny};
use libtest_mimic::Failed;

#[test]
fn a_blackhole_is_confirmed_unless_quiet() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    let probe = ["-XX:+UnlockExperimentalVMOptions", "-XX:CompileCommand=blackhole,some/fake/Class.method", "-version"];
    assert!(folder.run(derny(), &probe)?.stderr.contains("CompileCommand"));
    let quiet = folder.run(derny(), &[&["-XX:CompileCommand=quiet"], &probe[..]].concat())?;
    assert!(
        quiet.status.is_some_and(|status| status.success())
            && !(quiet.stdout + &quiet.stderr).contains("CompileCommand")
    );
    Ok(())
}

#[test]
fn a_blackhole_keeps_its_arguments_and_costs_no_call() -> Result<(), Failed> {
    let folder = Folder::with_program("Consumer")?;
    let run = |hints: &str| {
        std::fs::write(
            folder.path("hints"),
            format!("quiet\ndontinline,Consumer.measure\nshow,Consumer.measure\n{hints}"),
        )?;
        folder.output(derny(), &["-Xbatch", "-XX:CompileCommandFile=hints", "Consumer"])
    };
    let (without, with) = (run("")?, run("blackhole,Consumer.consume")?);
    assert!(without.starts_with("0 bytes\n") && !without.contains("sqrtsd"), "{without}");
    assert!(
        with.starts_with("48 bytes\nhints: true\n") && with.contains("sqrtsd") && !with.contains("static_call"),
        "{with}"
    );
    Ok(())
}

#[test]
fn the_log_has_what_perfasm_and_jitwatch_read() -> Result<(), Failed> {
    let folder = Folder::with_program("Obstacles")?;
    let flags = "-XX:+UnlockDiagnosticVMOptions -XX:+LogCompilation -XX:LogFile=log -XX:+PrintAssembly -XX:+PrintInterpreter \
        -XX:+PrintNMethods -XX:+PrintNativeNMethods -XX:+PrintSignatureHandlers -XX:+PrintAdapterHandlers \
        -XX:+PrintMethodHandleStubs -XX:+PrintStubCode -Xbatch -XX:CompileCommand=dontinline,Obstacles::* Obstacles 20000";
    folder.output(derny(), &Vec::from_iter(flags.split_whitespace()))?;
    let text = std::fs::read_to_string(folder.path("log"))?;
    assert_in_order(&text, &["\nStubRoutines::", "-----\n", "\n<nmethod compile_id='"]);
    let log = roxmltree::Document::parse(&text)?;
    let first = |method: &str, element: &str| {
        let is_task = |task: &roxmltree::Node| {
            task.has_tag_name("task")
                && task.attribute("level") == Some("4")
                && task.attribute("method").is_some_and(|name| name.starts_with(&format!("Obstacles {method} ")))
        };
        let found = log
            .descendants()
            .filter(is_task)
            .flat_map(|task| task.descendants())
            .find(|node| node.has_tag_name(element));
        found.unwrap_or_else(|| panic!("{method} has no {element}"))
    };
    let declared = |id| first("tidy", "task").descendants().find(|node| node.attribute("id") == id)?.attribute("name");

    let allocation = first("tidy", "eliminate_allocation");
    assert_eq!(declared(allocation.attribute("type")), Some("Obstacles$Pair"));
    for (removed, bci) in [(allocation, "0"), (first("tidy", "eliminate_lock"), "13")] {
        let place = removed.first_element_child().unwrap();
        assert!(removed.parent().unwrap().has_tag_name("task") && place.has_tag_name("jvms"));
        assert_eq!((declared(place.attribute("method")), place.attribute("bci")), (Some("tidy"), Some(bci)));
    }
    assert_eq!(first("tidy", "intrinsic").attribute("id"), Some("_bitCount"));
    assert!(first("tidy", "code_cache").attribute("free_code_cache").unwrap().parse::<u64>()? > 1 << 20);
    assert_eq!(first("scatter", "virtual_call").attribute("bci"), Some("47"));
    let trap = first("scatter", "uncommon_trap");
    assert!(
        trap.parent().unwrap().has_tag_name("parse")
            && ["bci", "reason", "action"].iter().all(|&it| trap.has_attribute(it))
    );
    assert!(!first("scatter", "task").descendants().any(|node| node.has_tag_name("eliminate_allocation")));
    Ok(())
}
