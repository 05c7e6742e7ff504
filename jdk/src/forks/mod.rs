//! Keeps forked JVMs on Derny. `java.home` is a real JDK, so its `bin/java` would start HotSpot.
//!
//! Every launch mechanism of `ProcessBuilder` goes through one native method, and this module stands in front of it.
//! `command` finds the JDK's `java` in a command line, and `shell` reads the scripts of `sh -c` for it.
//!
//! It must not know how that method is found.

mod command;
mod shell;

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use command::{Redirector, Surroundings};
use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::{Stopped, Thread};
use parking_lot::Mutex;

use crate::marshal::byte_array;
use crate::process::{installation, settings};

type Object<'s> = Option<Handle<'s>>;
type ForkAndExec = for<'s> extern "C" fn(
    &mut Stopped<'s>,
    Object,
    i32,
    Object,
    Object<'s>,
    Object<'s>,
    i32,
    Object,
    i32,
    Object,
    Object,
    u8,
) -> i32;

const DESCRIPTOR: &str = "(I[B[B[BI[BI[B[IZ)I";
static LIBRARY_FUNCTION: OnceLock<usize> = OnceLock::new();

/// What to call for a native method, whose function in `libjava` is at `address`.
pub fn intercept(method: MethodRef, address: usize) -> usize {
    let starts_process = method.name() == "forkAndExec" && method.class().name() == "java/lang/ProcessImpl";
    if !starts_process || method.descriptor() != DESCRIPTOR || !flags().redirect_forked_java {
        return address;
    }
    LIBRARY_FUNCTION.get_or_init(|| address);
    fork_and_exec as ForkAndExec as usize
}

/// Each array holds strings that end with a zero byte. Null stands for this process's environment or folder.
#[allow(clippy::too_many_arguments)]
extern "C" fn fork_and_exec<'s>(
    t: &mut Stopped<'s>,
    process: Object,
    mechanism: i32,
    helper: Object,
    mut program: Object<'s>,
    mut arguments: Object<'s>,
    mut count: i32,
    variables: Object,
    variable_count: i32,
    folder: Object,
    streams: Object,
    merges_errors: u8,
) -> i32 {
    let [given_program, given_arguments, given_variables, given_folder] =
        t.while_running(|t| [program, arguments, variables, folder].map(|block| Some(strings_in(t, block?))));
    let words: Vec<OsString> = given_program.into_iter().chain(given_arguments).flatten().collect();
    let surroundings = Surroundings::of_child(given_folder.and_then(|mut folder| folder.pop()), given_variables);
    if let Some(words) = redirect(words, &surroundings) {
        let Ok(blocks) = t.while_running(|t| Result::<_>::Ok((block_of(t, &words[..1])?, block_of(t, &words[1..])?)))
        else {
            return -1;
        };
        (program, arguments, count) = (Some(blocks.0), Some(blocks.1), words.len() as i32 - 1);
    }
    let address = *LIBRARY_FUNCTION.get().expect("`intercept` has noted it");
    // SAFETY: it is the function of a native method with `DESCRIPTOR`.
    let start = unsafe { std::mem::transmute::<usize, ForkAndExec>(address) };
    start(
        t,
        process,
        mechanism,
        helper,
        program,
        arguments,
        count,
        variables,
        variable_count,
        folder,
        streams,
        merges_errors,
    )
}

fn strings_in(t: &Thread, block: Handle) -> Vec<OsString> {
    let strings = block.get(t).elements::<u8>().split_inclusive(|&byte| byte == 0);
    strings.map(|string| OsStr::from_bytes(string.strip_suffix(&[0]).unwrap_or(string)).into()).collect()
}

fn block_of<'s>(t: &mut Thread<'s>, words: &[OsString]) -> Result<Handle<'s>> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.as_bytes().iter().copied().chain([0])).collect();
    byte_array(t, Kind::Byte, &bytes)
}

/// The command line to run in place of `words`, if they start the JDK's `java`.
fn redirect(words: Vec<OsString>, surroundings: &Surroundings) -> Option<Vec<OsString>> {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut redirector = Redirector::new(&installation().home.join("bin/java"), derny_command());
    let redirected = redirector.redirect(words, surroundings);
    for warning in redirector.warnings.into_iter().filter(|warning| WARNED.lock().insert(warning.clone())) {
        _ = writeln!(std::io::stderr(), "Derny warning: {warning} (-XX:-RedirectForkedJava silences this)");
    }
    redirected
}

/// The words that stand for `java`.
fn derny_command() -> Vec<OsString> {
    // An upgrade may have replaced the file since this process started.
    let running = || PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    let executable = env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(running);
    let own = [executable.into(), "--jdk".into(), installation().home.clone().into()];
    own.into_iter().chain(settings().fork_options.iter().map(OsString::from)).collect()
}
