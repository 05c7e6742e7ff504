//! Connects the listing flags to the code that prints.

use std::env;
use std::path::PathBuf;

use derny_jdk::{Installation, Target};
use derny_listing::pages::{self, Composer};
use derny_listing::report;
use derny_vm::code::observers::Observer;

use crate::command_line::{Action, Command};

/// Opens the outputs, so that a bad path is refused before the program runs.
pub fn observer(command: &Command) -> Result<Option<Box<dyn Observer>>, String> {
    warn_of_idle_flags(command);
    if !report::is_needed(&command.options, &command.listing) {
        return Ok(None);
    }
    let jdk = Installation::find(command.jdk.as_deref())?;
    let settings = report::Settings {
        source_path: source_path(command, &jdk),
        jdk_version: jdk.version,
        ..command.listing.clone()
    };
    report::start(&command.options, settings)
}

fn composer(command: &Command) -> Result<Composer, String> {
    Composer::new(&command.listing.assembly_options, source_path(command, &Installation::find(command.jdk.as_deref())?))
}

/// The same for `-XX:ListingDir`.
pub fn page_writer(command: &Command) -> Result<Option<Box<dyn Observer>>, String> {
    command.listing.page_folder.as_ref().map(|folder| pages::start(folder, composer(command)?)).transpose()
}

/// And for `derny-lab profile`.
pub fn profiler(command: &Command) -> Result<Option<Box<dyn Observer>>, String> {
    let Some(recording) = &command.listing.profile_recording else { return Ok(None) };
    derny_profiler::record::start(recording, composer(command)?)
}

/// `-XX:SourcePath`, the source file that is run, the class path, and the JDK's own source.
fn source_path(command: &Command, jdk: &Installation) -> Vec<PathBuf> {
    let mut paths = command.listing.source_path.clone();
    if let Action::Run { target: Target::SourceFile(file), .. } = &command.action {
        paths.push(file.into());
    }
    paths.extend(env::split_paths(command.property("java.class.path").unwrap_or_default()));
    paths.push(jdk.home.join("lib/src.zip"));
    paths
}

fn warn_of_idle_flags(command: &Command) {
    let (options, listing) = (&command.options, &command.listing);
    if listing.log_file.is_some() && !options.flags.log_compilation {
        eprintln!("Derny warning: -XX:LogFile has no effect without -XX:+LogCompilation");
    }
    if report::lists_code(options) && !options.flags.display_vm_output && !options.flags.log_compilation {
        eprintln!("Derny warning: with -XX:-DisplayVMOutput, listings go nowhere; add -XX:+LogCompilation");
    }
    let asks_only_for_help = listing.assembly_options.split(',').all(|option| matches!(option, "" | "help"));
    if !asks_only_for_help
        && !report::lists_code(options)
        && !options.flags.print_inlining
        && listing.page_folder.is_none()
        && listing.profile_recording.is_none()
    {
        eprintln!("Derny warning: -XX:PrintAssemblyOptions has no effect without a flag such as -XX:+PrintAssembly");
    }
    for missing in listing.source_path.iter().filter(|path| !path.exists()) {
        eprintln!("Derny warning: -XX:SourcePath names {}, which does not exist", missing.display());
    }
}
