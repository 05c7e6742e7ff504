//! Runs the program's `main`, and ends the VM when its last thread is done.

use std::os::unix::ffi::OsStrExt;

use derny_classfile::Kind;
use derny_vm::base::options::flags;
use derny_vm::model::classes::known;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::probes::{SyncKind, report};
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::runtime::program;
use derny_vm::threads::Thread;

use super::{main_method, management_agent, questions};
use crate::marshal::nullable_array;
use crate::process::{release, settings};
use crate::settings::Program;
use crate::{agents, marshal, system, threads};

known_members! {
    LAUNCHER_HELPER = "sun/launcher/LauncherHelper" {
        method LOAD_MAIN_CLASS = "checkAndLoadMain" "(ZILjava/lang/String;)Ljava/lang/Class;";
        method DECODE_WORD = "makePlatformString" "(Z[B)Ljava/lang/String;";
    }
    VERSION_PROPERTIES = "java/lang/VersionProps" {
        method PRINT_VERSION = "print" "(Z)V";
    }
    SHUTDOWN = "java/lang/Shutdown" {
        method RUN_SHUTDOWN_HOOKS = "shutdown" "()V";
    }
}

/// Where `LauncherHelper` is told to print its complaints.
pub(super) const TO_STANDARD_ERROR: bool = true;

pub fn run_and_exit(t: &mut Thread) -> ! {
    let status = i32::from(t.scope(run).is_err());
    threads::exit_current(t);
    threads::wait_for_non_daemon_threads(t);
    report::acquire(t, SyncKind::Shutdown, None, 0);
    // Nobody is left to hear of a failure here, and the status stays the program's.
    _ = shut_down(t);
    system::exit(status)
}

fn run(t: &mut Thread) -> Result<()> {
    agents::start_all(t)?;
    if flags().management_server {
        management_agent::start(t)?;
    }
    if let Some(option) = &settings().show_settings {
        questions::show_settings(t, option)?;
    }
    if let Some(question) = &settings().module_question {
        return questions::answer(t, question);
    }
    if let Some(request) = settings().print_version {
        let print = PRINT_VERSION.get(t)?;
        call(t, print, &[request.to_standard_error.into()])?;
    }
    settings().program.as_ref().map_or(Ok(()), |program| run_main(t, program))
}

fn run_main(t: &mut Thread, program: &Program) -> Result<()> {
    let load = LOAD_MAIN_CLASS.get(t)?;
    let (mode, name) = program.launcher_request(release());
    let name = decode_word(t, name.as_bytes())?;
    let arguments = nullable_array(t, &known::STRING, &program.arguments, |t, word| decode_word(t, word.as_bytes()))?;
    match program.is_source_file() {
        true => program::start_after_compiling(),
        false => program::start(t),
    }
    let mirror = call(t, load, &[TO_STANDARD_ERROR.into(), mode.into(), name.into()])?.reference().or_throw(t)?;
    if settings().is_dry_run {
        return Ok(());
    }
    main_method::call_main(t, mirror.mirrored_class(t), arguments)
}

/// A word of the command line, read in the encoding of the locale.
fn decode_word<'s>(t: &mut Thread<'s>, word: &[u8]) -> Result<Option<Handle<'s>>> {
    if let Some(ascii) = str::from_utf8(word).ok().filter(|word| word.is_ascii()) {
        return strings::new(t, ascii).map(Some);
    }
    let (decode, bytes) = (DECODE_WORD.get(t)?, marshal::byte_array(t, Kind::Byte, word)?);
    Ok(call(t, decode, &[TO_STANDARD_ERROR.into(), bytes.into()])?.reference())
}

fn shut_down(t: &mut Thread) -> Result<()> {
    // Only `Shutdown` holds hooks, so there are none unless it has been loaded.
    if SHUTDOWN.loaded().is_none() {
        return Ok(());
    }
    let run_hooks = RUN_SHUTDOWN_HOOKS.get(t)?;
    call(t, run_hooks, &[]).map(drop)
}
