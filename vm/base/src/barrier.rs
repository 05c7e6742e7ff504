//! A memory barrier in two halves, for a thread that passes it all the time and another that seldom does.
//!
//! Between them they order what two full fences would. Where Linux has `membarrier`, the light half is no instruction
//! at all, and the heavy half interrupts the cores that are running this process.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};

static IS_ASYMMETRIC: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Call it before the VM is created, or never. With several threads in the process it takes milliseconds.
pub fn make_asymmetric() {
    IS_ASYMMETRIC.store(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), Relaxed);
}

/// Whether generated code may leave the light half out.
#[inline]
pub fn is_asymmetric() -> bool {
    IS_ASYMMETRIC.load(Relaxed)
}

#[inline]
pub fn light() {
    if is_asymmetric() { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

pub fn heavy() {
    fence(SeqCst);
    if is_asymmetric() && !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
        crate::emergencies::fatal("the system has refused membarrier, which it allowed at the start");
    }
}
