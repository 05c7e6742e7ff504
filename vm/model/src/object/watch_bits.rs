//! The bits of the header by which a tool marks the objects that it wants to hear of outside sampling periods.

use std::sync::atomic::Ordering::Relaxed;

use super::layout::WATCH_SHIFT;
use super::{Obj, layout};

impl Obj<'_> {
    #[inline]
    pub fn watch_bits(self) -> u32 {
        (self.state().load(Relaxed) & layout::watch_bits()) >> WATCH_SHIFT
    }

    /// Other threads are sure to notice only after the next safepoint. `change` may be called more than once.
    #[inline]
    pub fn change_watch_bits(self, change: impl Fn(u32) -> u32) {
        let all = layout::watch_bits();
        let changed = |state: u32| state & !all | change((state & all) >> WATCH_SHIFT) << WATCH_SHIFT & all;
        _ = self.state().fetch_update(Relaxed, Relaxed, |state| Some(changed(state)).filter(|&new| new != state));
    }

    /// Whether sampled probes are to fire on this object outside sampling periods too.
    #[inline]
    pub fn set_watched(self, is_watched: bool) {
        self.change_watch_bits(|_| is_watched.into());
    }
}
