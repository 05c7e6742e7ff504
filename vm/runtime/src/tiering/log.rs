//! `-XX:+PrintCompilation`, in HotSpot's columns: milliseconds, id, attributes, level and method.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::flags;
use derny_base::{clock, output, phase};
use derny_classfile::access;
use derny_code::observers;
use derny_code::observers::Compilation;
use derny_code::optimized::{Request, Version};

pub(super) fn next_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Relaxed)
}

pub(super) fn compilation(Request { id, method, osr_bci, version }: Request, level: u8, suffix: &str) {
    if !flags().print_compilation || phase::is_preparing() {
        return;
    }
    let mark = |is_set: bool, mark: char| if is_set { mark } else { ' ' };
    let attributes = String::from_iter([
        mark(osr_bci.is_some(), '%'),
        mark(method.is(access::SYNCHRONIZED), 's'),
        mark(!method.body().code().handlers.is_empty(), '!'),
        mark(!flags().background_compilation, 'b'),
        ' ',
    ]);
    let (milliseconds, size) = (clock::uptime().as_millis(), method.code_size());
    let entry = osr_bci.map_or(String::new(), |bci| format!(" @ {bci}"));
    let version = match version {
        Version::First => "",
        Version::Counting => "   counting",
        Version::Refined => "   refined",
    };
    output::print_line(format_args!(
        "{milliseconds:7} {id:4} {attributes} {level}       {method}{entry} ({size} bytes){version}{suffix}"
    ));
}

pub(super) fn start(request: Request, level: u8) {
    compilation(request, level, "");
    observers::notify(|observer| observer.compilation_started(Compilation { request, level }));
}

/// A compilation that was started has given no code.
pub(super) fn failure(request: Request, level: u8, reason: &str) {
    observers::notify(|observer| observer.compilation_failed(Compilation { request, level }, reason));
}

pub(super) fn refusal(request: Request, level: u8, reason: &str) {
    compilation(request, level, &format!("   COMPILE SKIPPED: {reason}"));
}
