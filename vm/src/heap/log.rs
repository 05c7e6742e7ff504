//! The collector's log. Its form is HotSpot's, so that tools for HotSpot's logs can read it.

use std::time::Duration;

use super::roots::Scope;
use super::statistics::{Cause, usage};
use super::{MB, spaces};
use crate::options::flags;

pub(super) fn collection_ended(number: u64, scope: Scope, cause: Cause, used_before: usize, pause: Duration) {
    if flags().print_gc {
        let (kind, cause) = (if scope == Scope::Young { "Young" } else { "Full" }, cause.name());
        let [before, after, committed] = [used_before, spaces::used(), usage().committed].map(|bytes| bytes / MB);
        let (now, pause) = (crate::uptime().as_secs_f64(), pause.as_secs_f64() * 1e3);
        crate::print_line(format_args!(
            "[{now:.3}s][info][gc] GC({number}) Pause {kind} ({cause}) {before}M->{after}M({committed}M) {pause:.3}ms"
        ));
    }
}
