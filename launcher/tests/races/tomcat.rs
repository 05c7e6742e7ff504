//! Debian's Tomcat serves a page with one planted race, which must be the only report beside its own known races.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::thread;
use std::time::Duration;

use derny_instrumentation::races::report_file::Race;
use harness::Invocation;
use libtest_mimic::Failed;

use crate::runs::{Run, known_races, source};

const HOME: &str = "/usr/share/tomcat10";
const PLANTED: &str = "org.apache.jsp.visit_jsp.unguardedVisits";
const CLIENTS: usize = 4;
const VISITS_EACH: usize = 25;
const ENDED_BY_SIGTERM: i32 = 128 + libc::SIGTERM;

pub fn only_real_races_are_reported() -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let base = scratch.path().join("instance");
    create_instance(&base)?;
    let (run, visits) = thread::scope(|scope| {
        let server = scope.spawn(|| serve(&base));
        let visits = wait_for_port(&base, || server.is_finished()).and_then(visit);
        if !server.is_finished() {
            terminate(&base);
        }
        (server.join().expect("the server's thread does not panic"), visits)
    });
    let run = run?;
    visits.map_err(|problem| run.failure(problem.message().unwrap_or_default()))?;
    let problems = problems_of(&run)?;
    if problems.is_empty() { run.summary().map(drop) } else { Err(run.failure(&problems.join("\n"))) }
}

fn problems_of(run: &Run) -> Result<Vec<String>, Failed> {
    let mut problems = harness::differences(&run.outcome, ENDED_BY_SIGTERM, "");
    if !run.report.races.iter().any(|race| race.location == PLANTED && is_between_workers(race)) {
        problems.push(format!("missed {PLANTED} between two workers"));
    }
    let known = known_races("tomcat/known.txt")?;
    let others =
        run.locations().into_iter().filter(|&location| location != PLANTED && !known.iter().any(|it| it == location));
    problems.extend(others.map(|location| format!("a report on {location}, which is false or missing from known.txt")));
    Ok(problems)
}

fn is_between_workers(race: &Race) -> bool {
    let threads = [&race.first.thread, &race.second.thread];
    threads[0] != threads[1] && threads.iter().all(|name| name.contains("-exec-"))
}

/// The instance listens on a loopback port of the system's choice, and has no shutdown port.
fn create_instance(base: &Path) -> Result<(), Failed> {
    // The script connects to the ports that it is given, so it gets the test's own, and a line to dismiss its warning.
    let listeners = [TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?];
    let (http, control) = (listeners[0].local_addr()?.port(), listeners[1].local_addr()?.port());
    let arguments = [format!("-p{http}"), format!("-c{control}"), base.display().to_string()];
    let invocation = Invocation { stdin: b"\n".into(), ..Invocation::new(arguments) };
    let outcome = invocation.run(Path::new("tomcat10-instance-create"), Duration::from_secs(60))?;
    if !outcome.status.is_some_and(|status| status.success()) {
        return Err(format!("tomcat10-instance-create failed:\n{}{}", outcome.stdout, outcome.stderr).into());
    }

    let file = base.join("conf/server.xml");
    let mut settings = fs::read_to_string(&file)?;
    for (old, new) in [
        (format!(r#"<Connector port="{http}""#), r#"<Connector address="127.0.0.1" port="0""#),
        (format!(r#"<Server port="{control}""#), r#"<Server port="-1""#),
    ] {
        assert!(settings.contains(&old), "server.xml has no {old}");
        settings = settings.replace(&old, new);
    }
    fs::write(file, settings)?;
    fs::create_dir(base.join("webapps/ROOT"))?;
    fs::copy(source("tomcat/visit.jsp"), base.join("webapps/ROOT/visit.jsp"))?;
    Ok(())
}

/// Runs Tomcat until it is terminated. A shell leaves the process id in the instance, then becomes the VM.
fn serve(base: &Path) -> Result<Run, Failed> {
    let (vm, base) = (harness::derny(), base.display());
    let arguments = [
        "-c",
        r#"echo $$ >"$0" && exec "$@""#,
        &format!("{base}/pid"),
        vm,
        "--races",
        "--races-report=report",
        &format!("-Dcatalina.home={HOME}"),
        &format!("-Dcatalina.base={base}"),
        &format!("-Djava.io.tmpdir={base}/temp"),
        "-Djava.util.logging.manager=org.apache.juli.ClassLoaderLogManager",
        &format!("-Djava.util.logging.config.file={base}/conf/logging.properties"),
        "-cp",
        &format!("{HOME}/bin/bootstrap.jar:{HOME}/bin/tomcat-juli.jar"),
        "org.apache.catalina.startup.Bootstrap",
        "start",
    ];
    Run::of_program("sh", &arguments)
}

fn terminate(base: &Path) {
    if let Some(pid) = fs::read_to_string(base.join("pid")).ok().and_then(|text| text.trim().parse().ok()) {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(pid, libc::SIGTERM) };
    }
}

/// The server's time limit ends the wait too.
fn wait_for_port(base: &Path, has_ended: impl Fn() -> bool) -> Result<u16, Failed> {
    while !has_ended() {
        for entry in fs::read_dir(base.join("logs"))? {
            if let Some(port) = port_in(&String::from_utf8_lossy(&fs::read(entry?.path())?)) {
                return Ok(port);
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
    Err("Tomcat did not start".into())
}

/// Once the connector is bound, its name ends in its port.
fn port_in(log: &str) -> Option<u16> {
    let (startup, _) = log.split_once("Server startup in")?;
    let (_, rest) = startup.rsplit_once("http-nio-127.0.0.1-auto-1-")?;
    rest.split_once('"')?.0.parse().ok()
}

/// First come ordinary requests from several clients, then the two that race.
fn visit(port: u16) -> Result<(), Failed> {
    in_parallel(CLIENTS, || (0..VISITS_EACH).try_for_each(|_| get(port, "/visit.jsp").map(drop)))?;
    in_parallel(2, || get(port, "/visit.jsp?race").map(drop))?;
    let (last, expected) = (get(port, "/visit.jsp")?, format!("visit {}", CLIENTS * VISITS_EACH + 3));
    if last.trim() == expected { Ok(()) } else { Err(format!("the page says {last:?}, not {expected:?}").into()) }
}

fn in_parallel(threads: usize, client: impl Fn() -> Result<(), Failed> + Sync) -> Result<(), Failed> {
    thread::scope(|scope| {
        let clients = Vec::from_iter((0..threads).map(|_| scope.spawn(&client)));
        clients.into_iter().try_for_each(|client| client.join().expect("a client does not panic"))
    })
}

/// Gives the body of the response.
fn get(port: u16, path: &str) -> Result<String, Failed> {
    let (mut stream, mut response) = (TcpStream::connect((Ipv4Addr::LOCALHOST, port))?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response)?;
    match response.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.1 200") => Ok(body.into()),
        _ => Err(format!("{path} answered {response:?}").into()),
    }
}
