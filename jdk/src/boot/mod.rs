//! From the command line's settings to a running program.
//!
//! `sequence` brings the class library up, `properties` and `assertions` answer its questions about the settings, and
//! `launch` runs the program, whose `main_method` may have one of four forms, and ends the VM. `library` is what the VM
//! calls back. The other modules each serve a few options. This is the top layer: no other module may know it.

mod assertions;
mod flag_listing;
mod launch;
mod library;
mod main_method;
mod management_agent;
mod properties;
mod questions;
mod sequence;
mod splash;

use std::convert::Infallible;

use derny_vm::base::options::Options;
use derny_vm::runtime::program;
use derny_vm::runtime::tiering::Compilers;

use crate::class_path::BootClassPath;
use crate::installation::Installation;
use crate::settings::Settings;
use crate::{agents, process};

/// Runs a VM and ends the process with it. Returns only the reason why the VM could not start.
pub fn run(mut settings: Settings, options: Options, compilers: Compilers) -> Result<Infallible, String> {
    if options.flags.max_file_limit {
        crate::system::raise_open_file_limit();
    }
    let installation = Installation::find(settings.jdk.as_deref())?;
    // Being last, it overrides a `-D` of the same name.
    let command = settings.program.as_ref().map(|program| program.command(installation.release));
    settings.properties.extend(command.map(|command| ("sun.java.command".into(), command)));
    agents::prepare(&mut settings)?;
    splash::show(&settings, &installation.home);
    let class_path = BootClassPath::open(&installation.home, &settings)?;
    crate::natives::load_boot_libraries(&installation.home)?;
    process::establish(settings, installation, class_path)?;

    // The process's first thread has a stack whose size is not ours to choose.
    if options.flags.system_barrier {
        derny_vm::base::barrier::make_asymmetric();
    }
    let main = derny_vm::threads::spawn("main", options.stack_size, || {
        let t = derny_vm::create(options, &library::OpenJdk, compilers)?;
        flag_listing::print();
        t.scope(sequence::boot).map_err(|thrown| sequence::describe_failure(t, thrown))?;
        program::prepare(t)?;
        launch::run_and_exit(t)
    });
    let main = main.map_err(|error| format!("cannot start the main thread: {error}"))?;
    main.join().map_err(|_| "the main thread panicked")?
}
