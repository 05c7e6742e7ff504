//! What stands in brackets before each line of a log.

use std::ffi::CStr;
use std::time::{Duration, SystemTime};

use super::Topic;

/// They are written in this order, whatever order they were asked for in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decorator {
    Time,
    UtcTime,
    Uptime,
    TimeMillis,
    UptimeMillis,
    TimeNanos,
    UptimeNanos,
    HostName,
    ProcessId,
    ThreadId,
    Level,
    Tags,
}

impl Decorator {
    pub const USUAL: [Self; 3] = [Self::Uptime, Self::Level, Self::Tags];

    /// Each with its long name and its short one.
    pub const NAMES: [(Self, &str, &str); 12] = [
        (Self::Time, "time", "t"),
        (Self::UtcTime, "utctime", "utc"),
        (Self::Uptime, "uptime", "u"),
        (Self::TimeMillis, "timemillis", "tm"),
        (Self::UptimeMillis, "uptimemillis", "um"),
        (Self::TimeNanos, "timenanos", "tn"),
        (Self::UptimeNanos, "uptimenanos", "un"),
        (Self::HostName, "hostname", "hn"),
        (Self::ProcessId, "pid", "p"),
        (Self::ThreadId, "tid", "ti"),
        (Self::Level, "level", "l"),
        (Self::Tags, "tags", "tg"),
    ];

    fn text(self, topic: Topic) -> String {
        match self {
            Self::Time => date_and_time(libc::localtime_r),
            Self::UtcTime => date_and_time(libc::gmtime_r),
            Self::Uptime => format!("{:.3}s", crate::clock::uptime().as_secs_f64()),
            Self::TimeMillis => format!("{}ms", since_1970().as_millis()),
            Self::UptimeMillis => format!("{}ms", crate::clock::uptime().as_millis()),
            Self::TimeNanos => format!("{}ns", nano_time()),
            Self::UptimeNanos => format!("{}ns", crate::clock::uptime().as_nanos()),
            Self::HostName => crate::output::host_name(),
            Self::ProcessId => std::process::id().to_string(),
            // SAFETY: the call has no precondition.
            Self::ThreadId => unsafe { libc::gettid() }.to_string(),
            Self::Level => "info".into(),
            Self::Tags => topic.tags().join(","),
        }
    }
}

pub(super) fn prefix(decorators: &[Decorator], topic: Topic) -> String {
    let brackets: String = decorators.iter().map(|decorator| format!("[{}]", decorator.text(topic))).collect();
    if brackets.is_empty() { brackets } else { brackets + " " }
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The clock of `System.nanoTime`.
fn nano_time() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// `localtime_r` or `gmtime_r`.
type Zone = unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm;

fn format_time(time: Duration, zone: Zone, format: &CStr) -> String {
    let (seconds, mut text) = (time.as_secs() as libc::time_t, [0_u8; 64]);
    // SAFETY: zero is valid for the structure, either function only fills it, and `strftime` is told the buffer's size.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        zone(&raw const seconds, &raw mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &raw const parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

fn date_and_time(zone: Zone) -> String {
    let now = since_1970();
    format!("{}.{:03}{}", format_time(now, zone, c"%FT%T"), now.subsec_millis(), format_time(now, zone, c"%z"))
}

/// What `%t` stands for in a file's name.
pub(super) fn time_in_file_name() -> String {
    format_time(since_1970(), libc::localtime_r, c"%F_%H-%M-%S")
}
