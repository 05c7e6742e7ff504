//! Finds out whether a thread waits for the world outside the VM, as for a socket, a pipe or a process.

use derny_vm::code::frames::{Frame, FrameKind};
use derny_vm::model::classes::known;
use derny_vm::threads::{Thread, safepoint};

/// Whether Linux has put the thread to sleep, other than for the disk.
pub fn is_asleep(system_id: i32) -> bool {
    let status = std::fs::read(format!("/proc/self/task/{system_id}/stat")).unwrap_or_default();
    // The state follows the name, which is in parentheses and may hold some itself.
    status.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" S"))
}

/// The VM's own waits, as for a compiler or a new thread, are no part of the program. Nor is a slow reader of its output.
fn is_in_system_call(t: &Thread) -> bool {
    let is_native = matches!(Frame::top(t), Some(Frame { kind: FrameKind::Native(method), .. })
        if !known::THREAD.is(method.class()));
    let frames = || derny_vm::code::frames::frames_on_stack(t).flat_map(Frame::java_frames);
    is_native && !frames().any(|frame| frame.method.class().name() == "java/io/PrintStream")
}

/// Keeps the thread from running Java code unasked, if it is in a system call and the baton can be `taken` from it.
pub fn detain(address: usize, system_id: i32, taken: impl FnOnce() -> bool) -> bool {
    safepoint::detain(address, |t| is_in_system_call(t) && is_asleep(system_id) && taken())
}
