//! `-Xlog[:SELECTIONS[:OUTPUT[:DECORATORS[:OPTIONS]]]]`, and the older options that stand for one.

use derny_vm::base::log::{Decorator, Destination, Log, Topic};

use super::Command;
use super::sizes::parse_size;

/// From the most talkative. All of Derny's lines have the level `info`.
const LEVELS: [&str; 6] = ["trace", "debug", "info", "warning", "error", "off"];
const MOST_FILES: usize = 1000;

/// Returns whether `option` concerns the logs.
pub fn apply(command: &mut Command, option: &str) -> Result<bool, String> {
    match option.split_once(':').unwrap_or((option, "")) {
        ("-verbose", "" | "class") => select(command, Destination::StandardOutput, "class+load,class+unload")?,
        ("-verbose", kind @ ("gc" | "jni" | "module")) => select(command, Destination::StandardOutput, kind)?,
        ("-verbose", _) => return Err("write -verbose:class or -verbose:gc".into()),
        ("-Xloggc", file) => select(command, Destination::File(file.into()), "gc")?,
        ("-Xlog", "disable") => command.options.logs.clear(),
        // It only says who waits for a line to be written.
        ("-Xlog", "async" | "async:drop" | "async:stall") => {}
        ("-Xlog", configuration) => configure(command, configuration)?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// Applies `-XX:+PrintGC` and `-XX:+TraceClassLoading`, which count wherever they stand.
pub fn finish(command: &mut Command) {
    let goes_to_file = command.vm_arguments.iter().any(|option| option.starts_with("-Xloggc:"));
    let flags = &command.options.flags;
    let (gc, classes) = (flags.print_gc && !goes_to_file, flags.print_class_loading);
    for (topic, _) in Topic::ALL.into_iter().zip([gc, classes, classes]).filter(|(_, is_asked)| *is_asked) {
        log_to(command, Destination::StandardOutput).switch(topic, true);
    }
}

fn log_to(command: &mut Command, destination: Destination) -> &mut Log {
    let logs = &mut command.options.logs;
    let at = logs.iter().position(|log| log.destination == destination).unwrap_or_else(|| {
        logs.push(Log::new(destination));
        logs.len() - 1
    });
    &mut logs[at]
}

fn configure(command: &mut Command, configuration: &str) -> Result<(), String> {
    let mut is_quoted = false;
    let mut parts = configuration.split(|letter| {
        is_quoted ^= letter == '"';
        letter == ':' && !is_quoted
    });
    let [selections, output, decorators, options] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    if parts.next().is_some() {
        return Err("write -Xlog:SELECTIONS:OUTPUT:DECORATORS:OPTIONS, with quotes around a name that has ':'".into());
    }
    let destination = match output {
        "" | "stdout" | "#0" => Destination::StandardOutput,
        "stderr" | "#1" => Destination::StandardError,
        file => Destination::File(file.strip_prefix("file=").unwrap_or(file).trim_matches('"').into()),
    };
    select(command, destination.clone(), if selections.is_empty() { "all" } else { selections })?;
    let log = log_to(command, destination);
    log.decorators = parse_decorators(decorators)?;
    for option in options.split(',').filter(|option| !option.is_empty()) {
        match option.split_once('=').unwrap_or((option, "")) {
            ("filesize", size) => log.rotation.size = parse_size(size)?,
            ("filecount", count) => {
                let count = count.parse().ok().filter(|&count| count <= MOST_FILES);
                log.rotation.count = count.ok_or(format!("filecount must be from 0 to {MOST_FILES}"))?;
            }
            // No line of Derny's has a line end inside it.
            ("foldmultilines", "true" | "false") => {}
            _ => return Err(format!("'{option}' is no option of a log; write filecount=N,filesize=SIZE")),
        }
    }
    Ok(())
}

/// Each selection has the form `TAG[+TAG...][*][=LEVEL]`.
fn select(command: &mut Command, destination: Destination, selections: &str) -> Result<(), String> {
    let (log, mut idle) = (log_to(command, destination), Vec::new());
    for selection in selections.to_ascii_lowercase().split(',') {
        let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
        if !LEVELS.contains(&level) {
            return Err(format!("'{level}' is no level; choose from {}", LEVELS.join(", ")));
        }
        let wanted = Vec::from_iter(tags.trim_end_matches('*').split('+'));
        if wanted.iter().any(|tag| tag.is_empty() || !tag.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
            return Err(format!("'{selection}' is no selection; write one like gc, gc* or class+load=info"));
        }
        let matches = |topic: &Topic| {
            let has_all = wanted.iter().all(|tag| topic.tags().contains(tag));
            wanted == ["all"] || has_all && (tags.ends_with('*') || wanted.len() == topic.tags().len())
        };
        let (topics, is_on) = (Vec::from_iter(Topic::ALL.into_iter().filter(matches)), LEVELS[..3].contains(&level));
        topics.iter().for_each(|&topic| log.switch(topic, is_on));
        idle.extend((topics.is_empty() && is_on).then(|| tags.to_owned()));
    }
    if !idle.is_empty() {
        command.warn(format!("nothing is logged for {}; Derny has gc, class+load and class+unload", idle.join(", ")));
    }
    Ok(())
}

fn parse_decorators(list: &str) -> Result<Vec<Decorator>, String> {
    let named = |name: &str| {
        let found = Decorator::NAMES.iter().find(|(_, long, short)| name == *long || name == *short);
        let choices = || Decorator::NAMES.map(|(_, long, _)| long).join(", ");
        found.map(|known| known.0).ok_or_else(|| format!("'{name}' is no decorator; choose from {} or none", choices()))
    };
    let mut decorators = match list.to_ascii_lowercase().as_str() {
        "" => Decorator::USUAL.into(),
        "none" => Vec::new(),
        list => list.split(',').map(named).collect::<Result<_, _>>()?,
    };
    decorators.sort();
    decorators.dedup();
    Ok(decorators)
}
