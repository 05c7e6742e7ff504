//! The collector's log. Its form is HotSpot's, so that tools for HotSpot's logs can read it.

use std::time::Duration;

use derny_base::log;
use derny_base::log::Topic;

use crate::roots::Scope;
use crate::statistics::{Cause, usage};
use crate::{MB, spaces};

pub(crate) fn collection_ended(number: u64, scope: Scope, cause: Cause, used_before: usize, pause: Duration) {
    if log::is_on(Topic::Gc) {
        let (kind, cause) = (if scope == Scope::Young { "Young" } else { "Full" }, cause.name());
        let [before, after, committed] = [used_before, spaces::used(), usage().committed].map(|bytes| bytes / MB);
        let pause = pause.as_secs_f64() * 1e3;
        log::write(
            Topic::Gc,
            format_args!("GC({number}) Pause {kind} ({cause}) {before}M->{after}M({committed}M) {pause:.3}ms"),
        );
    }
}
