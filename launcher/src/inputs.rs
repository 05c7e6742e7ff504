//! What a command line would run, for `derny-lab sweep` to notice when that changes.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use derny_instrumentation::java_code::WithOptions;
use derny_jdk::{Installation, Manifest, Target};

use crate::command_line::{self, Action, ToolOptions};

/// The properties whose values are lists of jars and folders.
const PATH_PROPERTIES: [&str; 3] = ["java.class.path", "jdk.module.path", "jdk.module.upgrade.path"];
/// The first release whose source launcher compiles further files.
const WITH_SEVERAL_SOURCES: u32 = 22;

pub struct Inputs {
    pub jdk: PathBuf,
    /// The options, the main class and its arguments, with all that argument files and the environment have added.
    pub command: String,
    /// The files and folders that code and settings are read from.
    pub places: BTreeSet<PathBuf>,
    /// A folder from which Java source is compiled as the program asks for it.
    pub sources: Option<PathBuf>,
}

pub fn of(arguments: Vec<OsString>) -> Result<Inputs, Box<dyn std::error::Error>> {
    let command = command_line::parse(arguments, &|name| env::var_os(name), ToolOptions::default())?;
    let jdk = Installation::find(command.jdk.as_deref())?;
    let mut waiting = Vec::from_iter(command.agents.iter().map(|agent| agent.jar.clone()));
    waiting.extend(command.boot_class_path.iter().cloned());
    waiting
        .extend(command.vm_arguments.iter().filter_map(|it| it.strip_prefix("--races-suppress=")).map(PathBuf::from));
    let of_tools = command
        .vm_arguments
        .iter()
        .filter_map(|it| it.strip_prefix("--probes=").or(it.strip_prefix("--races-policy=")));
    waiting.extend(of_tools.filter_map(|value| WithOptions::parse(value, &[".java", ".jar"])).map(|tool| tool.path));
    for (key, value) in &command.properties {
        let patches = value.split_once('=').filter(|_| key.starts_with("jdk.module.patch.")).map(|patch| patch.1);
        let paths = patches.or(PATH_PROPERTIES.contains(&key.as_str()).then_some(value));
        waiting.extend(paths.into_iter().flat_map(env::split_paths));
    }
    let mut sources = None;
    if let Action::Run { target: Target::Jar(file) | Target::SourceFile(file), .. } = &command.action {
        let feature = jdk.version.split(|letter: char| !letter.is_ascii_digit()).next().and_then(|it| it.parse().ok());
        let compiles_others = file.ends_with(".java") && feature >= Some(WITH_SEVERAL_SOURCES);
        sources = Path::new(file).parent().filter(|_| compiles_others).map(|folder| Path::new(".").join(folder));
        waiting.push(file.into());
    }
    let (mut places, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some(place) = waiting.pop() {
        // An empty entry of a class path is the current folder.
        let place = if place.as_os_str().is_empty() { ".".into() } else { place };
        if place.canonicalize().is_ok_and(|real| seen.insert(real)) {
            let manifest = place.is_file().then(|| Manifest::of(&place).ok()).flatten();
            waiting.extend(manifest.iter().flat_map(Manifest::class_path));
            places.insert(place);
        }
    }
    let program = match &command.action {
        Action::Run { target, arguments } => format!("{target:?} {arguments:?}"),
        _ => String::new(),
    };
    Ok(Inputs { jdk: jdk.home, command: format!("{:?} {program}", command.vm_arguments), places, sources })
}
