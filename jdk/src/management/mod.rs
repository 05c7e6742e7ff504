//! What `java.lang.management` asks of the VM, through a table of functions like JNI's.
//!
//! The library leaves out what the VM does not claim in [`optional_support`], which is the diagnostic commands.
//!
//! Only `boot` may know this module, and it must not know `boot`.

mod collections;
pub mod flags;
mod memory;
mod notifications;
mod thread_dumps;
mod threads;

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::base::log::Topic;
use derny_vm::base::{clock, log};
use derny_vm::model::classes::all_classes;
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::collection::unloading;
use derny_vm::runtime::errors::{Result, UNSUPPORTED_OPERATION};
use derny_vm::runtime::{collection, tiering};
use derny_vm::threads::safepoint::stop_the_world;
use derny_vm::threads::{Thread, contention};

use crate::exports::{Argument, FunctionPointer, foreign};
use crate::process::release;
use crate::threads::registry;

/// The numbers by which the library names what it asks for.
mod attribute {
    pub const CLASSES_LOADED: i32 = 1;
    pub const CLASSES_UNLOADED: i32 = 2;
    pub const THREADS_STARTED: i32 = 3;
    pub const THREADS_LIVE: i32 = 4;
    pub const THREADS_PEAK: i32 = 5;
    pub const THREADS_DAEMON: i32 = 6;
    pub const START_TIME: i32 = 7;
    pub const COMPILATION_TIME: i32 = 8;
    pub const COLLECTION_TIME: i32 = 9;
    pub const COLLECTION_COUNT: i32 = 10;
    pub const UPTIME: i32 = 11;
    pub const VERBOSE_GC: i32 = 21;
    pub const VERBOSE_CLASS: i32 = 22;
    pub const CONTENTION_TIMES: i32 = 23;
    pub const THREAD_TIMES: i32 = 24;
    pub const ALLOCATED_BYTES: i32 = 25;
    pub const FLAG_COUNT: i32 = 104;
    pub const PROCESS_ID: i32 = 201;
    pub const EXTRA_COLLECTION_ATTRIBUTES: i32 = 401;
    pub const PEAK_THREAD_STATISTIC: i32 = 801;
    pub const CONTENTION_TIME_STATISTIC: i32 = 803;
    pub const PEAK_POOL_STATISTIC: i32 = 805;
}

static THREAD_TIMES_ENABLED: AtomicBool = AtomicBool::new(true);
static ALLOCATED_BYTES_ENABLED: AtomicBool = AtomicBool::new(true);
static START_TIME: LazyLock<i64> =
    LazyLock::new(|| crate::clocks::wall_clock().saturating_sub(clock::uptime()).as_millis() as i64);

fn optional_support(_: &mut Thread, support: *mut u32) -> i32 {
    // In the order of their bits: thresholds, the time of compilation, contention times, the processor times of the
    // caller and of others, locked monitors, locked synchronizers, and allocated bytes.
    const SUPPORTED: u32 = 0xff;
    // SAFETY: the library passes a place for the bits.
    unsafe { support.write(SUPPORTED) };
    0
}

/// -1 stands for a figure that the VM does not keep.
fn number(t: &mut Thread, collector: Option<Handle>, which: i32) -> i64 {
    let collections = || collector.and_then(|collector| memory::Manager::of(t, collector)?.collections());
    match which {
        attribute::CLASSES_LOADED => {
            // The figure counts the unloaded ones too.
            all_classes().iter().filter(|class| class.file().is_some()).count() as i64 + unloading::count() as i64
        }
        attribute::CLASSES_UNLOADED => unloading::count() as i64,
        attribute::THREADS_STARTED => registry::counts().started as i64,
        attribute::THREADS_LIVE => registry::counts().live as i64,
        attribute::THREADS_PEAK => registry::counts().peak as i64,
        attribute::THREADS_DAEMON => registry::counts().daemons as i64,
        attribute::START_TIME => *START_TIME,
        attribute::COLLECTION_TIME => collections().map_or(-1, |collections| collections.time.as_millis() as i64),
        attribute::COLLECTION_COUNT => collections().map_or(-1, |collections| collections.count as i64),
        attribute::EXTRA_COLLECTION_ATTRIBUTES => collections::EXTRA_ATTRIBUTES.into(),
        attribute::COMPILATION_TIME => tiering::time_compiling().as_millis() as i64,
        attribute::UPTIME => clock::uptime().as_millis() as i64,
        attribute::FLAG_COUNT => flags::names().len() as i64,
        attribute::PROCESS_ID => std::process::id().into(),
        _ => -1,
    }
}

fn switch(_: &mut Thread, which: i32) -> bool {
    match which {
        attribute::VERBOSE_GC => log::is_verbose(Topic::Gc),
        attribute::VERBOSE_CLASS => log::is_verbose(Topic::ClassLoad),
        attribute::THREAD_TIMES => THREAD_TIMES_ENABLED.load(Relaxed),
        attribute::ALLOCATED_BYTES => ALLOCATED_BYTES_ENABLED.load(Relaxed),
        attribute::CONTENTION_TIMES => contention::is_measured(),
        _ => false,
    }
}

/// Gives the earlier setting.
fn set_switch(t: &mut Thread, which: i32, is_on: bool) -> bool {
    let was_on = switch(t, which);
    match which {
        attribute::VERBOSE_GC => log::set_verbose(Topic::Gc, is_on),
        attribute::VERBOSE_CLASS => {
            log::set_verbose(Topic::ClassLoad, is_on);
            log::set_verbose(Topic::ClassUnload, is_on);
        }
        attribute::THREAD_TIMES => THREAD_TIMES_ENABLED.store(is_on, Relaxed),
        attribute::ALLOCATED_BYTES => ALLOCATED_BYTES_ENABLED.store(is_on, Relaxed),
        attribute::CONTENTION_TIMES => stop_the_world(t, |world| contention::measure(world, is_on)),
        _ => {}
    }
    was_on
}

/// `subject` is a `jvalue`, whose type depends on the statistic.
fn reset_statistic(t: &mut Thread, subject: usize, which: i32) -> Result<bool> {
    match which {
        attribute::PEAK_THREAD_STATISTIC => registry::reset_peak(),
        // The library asks for this only as it switches the measuring on, which resets the times anyway.
        attribute::CONTENTION_TIME_STATISTIC => {}
        attribute::PEAK_POOL_STATISTIC => {
            // SAFETY: for this statistic it is a JNI reference.
            let pool = unsafe { Handle::from_raw(t, std::mem::transmute::<usize, Option<Handle>>(subject)) };
            memory::pool_of(t, pool)?.reset_peak();
        }
        _ => return Ok(false),
    }
    Ok(true)
}

macro_rules! unsupported {
    ($feature:literal) => {
        foreign(|t: &mut Thread| UNSUPPORTED_OPERATION.throw::<usize>(t, concat!("Derny does not support ", $feature)))
    };
}

const RESERVED: FunctionPointer = FunctionPointer(std::ptr::null());
const TOTAL_ALLOCATION: FunctionPointer = foreign(|t: &mut Thread| stop_the_world(t, collection::allocated_bytes));

/// The entries of `JmmInterface`, in the order of its third version.
static FUNCTIONS: [FunctionPointer; 40] = [
    RESERVED,
    RESERVED,
    foreign(|_: &mut Thread| release().management_version),
    foreign(optional_support),
    foreign(threads::fill_infos),
    foreign(memory::pools),
    foreign(memory::managers),
    foreign(memory::pool_usage),
    foreign(memory::peak_pool_usage),
    foreign(threads::allocated_bytes),
    foreign(threads::fill_allocated_bytes),
    foreign(memory::total_usage),
    foreign(number),
    foreign(switch),
    foreign(set_switch),
    unsupported!("reading several management attributes at once"),
    foreign(threads::find_monitor_deadlocks),
    foreign(|t: &mut Thread, id: i64| threads::processor_time(t, id, true)),
    foreign(flags::all_names),
    FunctionPointer(flags::describe as _),
    unsupported!("the times of its internal threads"),
    foreign(reset_statistic),
    foreign(notifications::set_sensor),
    foreign(notifications::set_threshold),
    foreign(memory::usage_after_collection),
    foreign(collections::describe_attributes),
    foreign(collections::report_last),
    foreign(threads::processor_time),
    foreign(threads::fill_processor_times),
    unsupported!("heap dumps"),
    foreign(threads::find_deadlocks),
    unsupported!("changing a flag while it runs"),
    TOTAL_ALLOCATION,
    foreign(threads::dump),
    foreign(notifications::set_listening),
    unsupported!("diagnostic commands"),
    unsupported!("diagnostic commands"),
    unsupported!("diagnostic commands"),
    unsupported!("diagnostic commands"),
    unsupported!("diagnostic commands"),
];

/// The fourth version puts one function in the middle, which moves those after it.
const FOURTH_VERSION: i32 = 0x2004_0000;
static FOURTH_FUNCTIONS: LazyLock<Vec<FunctionPointer>> =
    LazyLock::new(|| [&FUNCTIONS[..9], &[TOTAL_ALLOCATION], &FUNCTIONS[9..]].concat());

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(version: i32) -> *const FunctionPointer {
    match version {
        _ if version != release().management_version => std::ptr::null(),
        FOURTH_VERSION => FOURTH_FUNCTIONS.as_ptr(),
        _ => FUNCTIONS.as_ptr(),
    }
}
