//! The process and the machine: clocks, processors, signals and exit, and the services that the JDK's C code expects.
//!
//! It must not know JNI or how the VM starts.

mod c_support;
pub mod counters;
mod sharing;
mod signals;

use std::io::Write;

use derny_vm::base::cpu::cpu;
use derny_vm::base::{machine, options};
use derny_vm::model::classes::ClassRef;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::strings;
use derny_vm::runtime::program;
use derny_vm::threads::Thread;
use derny_vm::threads::schedule::scheduler;

use crate::clocks::{calendar_time, read_clock, steady_time};
use crate::exports::{NativeTable, jvm_exports, native_table};

/// Ends the process. No Java code runs once C's exit handlers may destroy what it would use.
pub fn exit(status: i32) -> ! {
    let status = program::finish(status);
    let status = if derny_vm::runtime::report_at_exit() || status != 0 { status } else { 1 };
    crate::process::settings().temporary_folder.iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
    _ = std::io::stdout().flush();
    derny_vm::threads::stop_for_good(|| std::process::exit(status))
}

/// As `java` does. Few programs could do with the usual soft limit of 1,024.
pub fn raise_open_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid for both calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}

pub static NATIVES: NativeTable = native_table! {
    "java/lang/System" {
        "nanoTime" "()J" => |t: &mut Thread| steady_time(t).as_nanos() as i64,
        "currentTimeMillis" "()J" => |t: &mut Thread| calendar_time(t).as_millis() as i64,
    }
    "jdk/internal/vm/vector/VectorSupport" {
        "registerNatives" "()I" => |_: &mut Thread| 0_i32,
        "getMaxLaneCount" "(Ljava/lang/Class;)I"
            => |_: &mut Thread, _class: usize, lane: ClassRef| (cpu().vector_size / lane.kind.size()) as i32,
        "getCPUFeatures" "()Ljava/lang/String;" => vector_features,
    }
};

/// C code times its system calls by these two, so they are the system's clocks even under a scheduler.
#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    read_clock(libc::CLOCK_MONOTONIC).as_nanos() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_CurrentTimeMillis() -> i64 {
    read_clock(libc::CLOCK_REALTIME).as_millis() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    // Pools size themselves by it, and a schedule has to replay on any machine.
    const SCHEDULED: usize = 4;
    let is_fixed = scheduler().is_some() && options::flags().active_processor_count == 0;
    if is_fixed { SCHEDULED } else { machine::processors() }.min(i32::MAX as usize) as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> bool {
    options::flags().use_container_support
}

/// A container shows its control group read-only, or has limits at the root of what it shows.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsContainerized() -> bool {
    let is_limited = |file| std::fs::read_to_string(file).is_ok_and(|limit| !limit.starts_with("max"));
    // SAFETY: zero is valid for the structure, and the path is a string.
    let is_read_only = unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        libc::statvfs(c"/sys/fs/cgroup".as_ptr(), &raw mut mount) == 0 && mount.f_flag & libc::ST_RDONLY != 0
    };
    is_read_only || ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/cpu.max"].into_iter().any(is_limited)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsPreviewEnabled() -> bool {
    options::options().enable_preview
}

/// Whether the JDK's libraries are part of the executable.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

/// Whether 64-bit compare-and-swap exists.
#[unsafe(no_mangle)]
extern "C" fn JVM_SupportsCX8() -> bool {
    true
}

/// HotSpot writes its class archive here. Derny has nothing to save.
#[unsafe(no_mangle)]
extern "C" fn JVM_BeforeHalt() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_Halt(status: i32) -> ! {
    exit(status)
}

jvm_exports! {
    /// The nanoseconds since the second `origin`, or -1 if that is too far away.
    fn JVM_GetNanoTimeAdjustment(t, _class: usize, origin: i64) -> i64 {
        let now = calendar_time(t);
        match (now.as_secs() as i64).checked_sub(origin) {
            Some(seconds) if seconds.unsigned_abs() < 1 << 32 => seconds * 1_000_000_000 + i64::from(now.subsec_nanos()),
            _ => -1,
        }
    }

    /// Where tools and the VM would meet, whatever `java.io.tmpdir` says.
    fn JVM_GetTemporaryDirectory(t) -> Result<Handle<'s>> {
        strings::new(t, "/tmp")
    }
}

/// Those that the Vector API asks about.
fn vector_features<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    let features = match cpu().vector_size {
        64 => "avx, avx2, avx512f, avx512dq",
        32 => "avx, avx2",
        _ => "",
    };
    strings::new(t, features)
}
