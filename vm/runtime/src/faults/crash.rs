//! The crash log, `hs_err_pid<N>.log`: what a fatal error, a panic or a fault that cannot be survived leaves behind.

use std::fmt::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use derny_base::emergencies;
use derny_base::output::{printable, printable_lines};
use derny_code::cache::Content;
use derny_code::frames::{Frame, Word};
use derny_code::{cache, frames};
use derny_threads as threads;
use derny_threads::Thread;

use super::crash_code;
use crate::bus_errors::Context;

const REGISTERS: [(&str, i32); 16] = [
    ("RAX", libc::REG_RAX),
    ("RBX", libc::REG_RBX),
    ("RCX", libc::REG_RCX),
    ("RDX", libc::REG_RDX),
    ("RSP", libc::REG_RSP),
    ("RBP", libc::REG_RBP),
    ("RSI", libc::REG_RSI),
    ("RDI", libc::REG_RDI),
    ("R8", libc::REG_R8),
    ("R9", libc::REG_R9),
    ("R10", libc::REG_R10),
    ("R11", libc::REG_R11),
    ("R12", libc::REG_R12),
    ("R13", libc::REG_R13),
    ("R14", libc::REG_R14),
    ("R15", libc::REG_R15),
];
const SHOWN_FRAMES: usize = 100;
const SHOWN_CODE: usize = 3;

/// The frames of the crashed thread, newest first. Generated code that faulted is among them only if it is the
/// interpreter: other code cannot be read between its sites.
fn stack<'t>(t: &'t Thread, context: Option<&Context>) -> impl Iterator<Item = Frame> + use<'t> {
    let in_java = context.and_then(|context| Some((cache::find(context[libc::REG_RIP as usize] as usize)?, context)));
    let top = match in_java {
        Some((blob, context)) => {
            // SAFETY: generated code keeps its frame pointer there. If not, the log ends with a second fault.
            let fp = unsafe { Word::at(context[libc::REG_RBP as usize] as usize) };
            if let (Content::Interpreter, true) = (&blob.content, t.stack().contains(&fp.address())) {
                // SAFETY: the interpreter stores this register there before each call.
                unsafe { fp.offset(frames::layout::CURRENT_OPCODE).set(context[libc::REG_R13 as usize] as usize) };
            }
            let kind =
                frames::classify(fp, blob.range.start, true).filter(|_| matches!(blob.content, Content::Interpreter));
            kind.map(|kind| Frame { fp, kind, callee_fp: fp, registers: None })
                .or_else(|| Some(Frame::caller_of(t, fp)))
        }
        None => Frame::top(t),
    };
    std::iter::successors(top, |frame| frame.caller_on_stack(t))
}

fn describe_java_frames(log: &mut String, t: &Thread, context: Option<&Context>) -> std::fmt::Result {
    writeln!(log, "\nJava frames:")?;
    if let Some(blob) = context.and_then(|context| cache::find(context[libc::REG_RIP as usize] as usize)) {
        writeln!(log, "  in {}", printable(&blob.name()))?;
    }
    for frame in stack(t, context).flat_map(Frame::java_frames).take(SHOWN_FRAMES) {
        let name = printable(&format!("{:?}", frame.method)).into_owned();
        match frame.bci {
            Some(bci) => writeln!(log, "  {name} @{bci} (line {})", frame.method.line(bci).unwrap_or(0))?,
            None => writeln!(log, "  {name} (native)")?,
        }
    }
    Ok(())
}

/// The topmost pieces of generated code on the stack, but for the one that faulted.
fn describe_callers(log: &mut String, t: &Thread, context: Option<&Context>) -> std::fmt::Result {
    let faulted = context.and_then(|context| cache::find(context[libc::REG_RIP as usize] as usize));
    let mut shown = Vec::from_iter(faulted.map(|blob| blob.range.start));
    for pc in stack(t, context).take(SHOWN_FRAMES).map(|frame| frame.return_address().get()) {
        if let Some(blob) =
            cache::find(pc).filter(|blob| shown.len() < SHOWN_CODE && !shown.contains(&blob.range.start))
        {
            shown.push(blob.range.start);
            crash_code::describe_generated(log, &blob, pc, false)?;
        }
    }
    Ok(())
}

/// `context` is that of the fault, if there was one.
pub(super) fn crash(headline: &str, context: Option<&Context>) -> ! {
    static CRASHING: AtomicBool = AtomicBool::new(false);
    if CRASHING.swap(true, SeqCst) {
        // Either the log itself crashed, or another thread is writing it.
        std::thread::sleep(std::time::Duration::from_secs(1));
        std::process::abort();
    }
    let headline = printable_lines(headline);
    let mut log = format!("#\n# Derny {} has crashed.\n#\n#  {headline}\n#\n", env!("CARGO_PKG_VERSION"));
    let (mut file, path) = emergencies::open_crash_log().unwrap_or((Box::new(std::io::sink()), "nowhere".into()));
    eprintln!("{log}# The log goes to {path}; `derny-lab decode` disassembles the code in it.");
    let mut save = |log: &mut String| _ = file.write_all(std::mem::take(log).as_bytes());
    if let Some(context) = context {
        log += "\nRegisters:\n";
        for row in REGISTERS.chunks(4) {
            let values: Vec<String> =
                row.iter().map(|&(name, index)| format!("{name}={:#018x}", context[index as usize])).collect();
            log += &(values.join(", ") + "\n");
        }
        let pc = context[libc::REG_RIP as usize] as usize;
        _ = writeln!(log, "RIP={pc:#018x}, EFLAGS={:#018x}", context[libc::REG_EFL as usize]);
        _ = match cache::find(pc) {
            Some(blob) => crash_code::describe_generated(&mut log, &blob, pc, true),
            None => crash_code::describe_native(&mut log, pc),
        };
    }
    // Each further part may crash again, so the log is saved before it.
    save(&mut log);
    // SAFETY: the pointer is the calling thread's own, and its other users will never run again.
    if let Some(t) = unsafe { threads::current().as_ref() } {
        _ = describe_java_frames(&mut log, t, context);
        log.lines().take(12).for_each(|line| eprintln!("{line}"));
        save(&mut log);
        _ = describe_callers(&mut log, t, context);
        save(&mut log);
    }
    _ = writeln!(log, "\nNative frames:\n{}", std::backtrace::Backtrace::force_capture());
    save(&mut log);
    emergencies::end_after_crash()
}
