//! Compiles tools in Java before the VM exists, because what they call decides the layout of its objects.
//!
//! A process holds one VM, so the compiler runs on a VM in a child process.

use std::io::{self, PipeWriter, Read, Write};
use std::path::{Path, PathBuf};

use derny_instrumentation::java_code;
use derny_jdk::Settings;

use crate::{java_api, job};

/// A jar for each source file, or the message for the user.
type Answer = Result<Vec<Vec<u8>>, String>;

pub fn compile(sources: Vec<PathBuf>, jdk: Option<&Path>) -> Answer {
    ask_child(sources, jdk).map_err(|error| format!("cannot run the compiler for --probes: {error}"))?
}

fn ask_child(sources: Vec<PathBuf>, jdk: Option<&Path>) -> io::Result<Answer> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: Derny has started no thread yet, so the child finds none of its locks held.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => serve(sources, jdk, writer),
        child => child,
    };
    drop(writer);
    let mut answer = Vec::new();
    reader.read_to_end(&mut answer)?;
    // SAFETY: the call accepts null in place of a status.
    unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    serde_json::from_slice(&answer).map_err(|_| io::Error::other("it ended without an answer"))
}

fn serve(sources: Vec<PathBuf>, jdk: Option<&Path>, pipe: PipeWriter) -> ! {
    let pipe = &*Box::leak(Box::new(pipe));
    // If this fails, the parent has gone.
    let send =
        move |answer: Answer| _ = { pipe }.write_all(&serde_json::to_vec(&answer).expect("the answer has no map"));
    let mut settings = Settings { jdk: jdk.map(Path::to_path_buf), ..Settings::default() };
    java_api::add_to_boot_loader(&mut settings);
    let Err(problem) = job::run(settings, Vec::new(), move |t| {
        send(sources.iter().map(|path| java_code::compile(t, path)).collect());
        0
    });
    send(Err(problem));
    // SAFETY: it only ends the process. What the parent has buffered or registered is not the child's to finish.
    unsafe { libc::_exit(0) }
}
