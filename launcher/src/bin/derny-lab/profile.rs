//! `derny-lab profile`: runs a program under the sampling profiler, and reports once it has ended.

use std::ffi::{OsString, c_void};
use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use derny_profiler::report::{self, Profile};

use crate::{Outcome, streams};

#[derive(clap::Args)]
#[command(after_help = "Example: derny-lab profile -- -jar app.jar")]
pub struct Arguments {
    /// The folder for the flame graph, the listing pages and the files for other tools
    #[arg(long, value_name = "DIR", default_value = "derny-profile")]
    output: PathBuf,
    /// What you would pass to java
    #[arg(last = true, required = true)]
    java_arguments: Vec<OsString>,
}

/// The process id of the program while it runs, and otherwise zero.
static PROGRAM: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" fn pass_on(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes `info`, and a handler may make these calls.
    unsafe {
        match PROGRAM.load(Relaxed) {
            0 => libc::_exit(128 + signal),
            // The terminal has sent it to the program as well.
            _ if (*info).si_code == libc::SI_KERNEL => {}
            program => _ = libc::kill(program, signal),
        }
    }
}

/// Signals that would end this process go to the program instead, so that it still gets its profile.
fn wait_for(command: &mut Command) -> std::io::Result<ExitStatus> {
    let mut program = command.spawn()?;
    PROGRAM.store(program.id() as i32, Relaxed);
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: zero is valid for the action, and the handler has the signature that SA_SIGINFO asks for.
        unsafe {
            let (sa_sigaction, sa_flags) = (pass_on as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
            libc::sigaction(
                signal,
                &libc::sigaction { sa_sigaction, sa_flags, ..std::mem::zeroed() },
                std::ptr::null_mut(),
            );
        }
    }
    let status = program.wait();
    PROGRAM.store(0, Relaxed);
    status
}

/// Ends with the program's status.
pub fn run(Arguments { output, java_arguments }: Arguments) -> Outcome {
    let (derny, folder) = (crate::derny()?, report::open_folder(&output)?);
    let scratch = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let path = std::path::absolute(scratch.path().join("recording"))?;
    let mut command = Command::new(&derny);
    command.arg(format!("-XX:ProfileRecording={}", path.display())).args(java_arguments);
    let status = wait_for(&mut command).map_err(|error| crate::cannot_run(&derny, error))?;
    let profile = match File::open(&path).and_then(|file| Profile::read(BufReader::new(file))) {
        // Derny has refused the command line, and has said why.
        Err(error) if error.kind() == ErrorKind::NotFound => Profile::default(),
        profile => profile.map_err(|error| streams::cannot_read(&path, error))?,
    };
    if profile.is_empty() {
        eprintln!("derny-lab: the program ended before the first sample, so there is no profile");
    } else {
        // If one of the two outputs fails, the run has not been in vain.
        streams::print(&format!("\n{}", report::summary(&profile))).and(report::write(&profile, folder))?;
        streams::print(&format!(
            "\nThe flame graph and the listings are in {}\n",
            output.join("index.html").display()
        ))?;
    }
    Ok(ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8))
}
