//! While a program has one thread, the sampled tool may have nothing to do. Optimized code then leaves out the probes
//! that have a filter, and is thrown away when a second thread comes. That happens at most once in a run.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use derny_base::options::flags;
use derny_runtime::tiering;
use derny_threads::Thread;

use crate::probe::{Filter, Probe};
use crate::sampling::sampler;
use crate::site::Event;

static MAY_OMIT: AtomicBool = AtomicBool::new(false);
/// It stays set a little longer, until no code is left that omits probes.
static IS_DORMANT: AtomicBool = AtomicBool::new(false);

/// Whether new code may leave out the probes that [`Probe::sleeps_when_dormant`].
pub fn may_omit_probes() -> bool {
    MAY_OMIT.load(SeqCst)
}

/// Whether some code lacks those probes. The tool has to act as if none of them fired.
#[inline]
pub fn is_dormant() -> bool {
    IS_DORMANT.load(Relaxed)
}

impl Probe {
    pub fn sleeps_when_dormant(&self) -> bool {
        let is_optional = self.site.event == Event::Allocation && self.needs().ignores_allocations;
        is_optional || !matches!(self.filter, Filter::Always | Filter::Unacquired(_))
    }
}

fn tool_is_idle() -> bool {
    sampler().is_some_and(|(tool, _)| tool.is_idle())
}

/// No code has been compiled with probes yet.
pub(crate) fn begin() {
    let rests = flags().dormant_probes && tool_is_idle() && !crate::setup::needs().samples_locally;
    [&MAY_OMIT, &IS_DORMANT].into_iter().for_each(|flag| flag.store(rests, SeqCst));
}

pub(crate) fn end_if_tool_is_busy(t: &mut Thread) {
    if is_dormant() && !tool_is_idle() {
        end(t);
    }
}

/// Another thread may come to run the program's code.
pub(crate) fn end(t: &mut Thread) {
    if is_dormant() {
        MAY_OMIT.store(false, SeqCst);
        tiering::invalidate_broken(t);
        IS_DORMANT.store(false, SeqCst);
    }
}
