//! The threads that help with long collections. They start when first wanted.
//!
//! Help is an offer that nobody waits for: on a busy machine a worker may wake after the collection is over. A job
//! therefore owns its data, and must be harmless once its work is done.

use std::sync::{Arc, LazyLock};

use derny_base::activity::Activity;
use derny_base::machine;
use parking_lot::{Condvar, Mutex};

const STACK_SIZE: usize = 256 << 10;
const MOST_WORKERS: usize = 31;

type Job = Arc<dyn Fn() + Send + Sync>;

struct Offers {
    /// One copy of the current job for each worker that has not yet taken it.
    open: Vec<Job>,
    started_workers: usize,
}

static OFFERS: Mutex<Offers> = Mutex::new(Offers { open: Vec::new(), started_workers: 0 });
static OFFERED: Condvar = Condvar::new();

/// How many workers there can be, besides the collecting thread.
pub(crate) fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let cores = machine::processors();
        // Tracing is bound by memory, so cores past the eighth add less.
        (cores.min(8) + cores.saturating_sub(8) / 2 - 1).min(MOST_WORKERS)
    });
    *COUNT
}

fn serve() {
    let mut offers = OFFERS.lock();
    loop {
        match offers.open.pop() {
            Some(job) => parking_lot::MutexGuard::unlocked(&mut offers, move || job()),
            None => OFFERED.wait(&mut offers),
        }
    }
}

/// Runs `own_part` while the workers are invited to run `job`.
pub(crate) fn with_help(job: impl Fn() + Send + Sync + 'static, own_part: impl FnOnce()) {
    let mut offers = OFFERS.lock();
    offers.open = vec![Arc::new(job) as Job; count()];
    while offers.started_workers < count() {
        offers.started_workers += 1;
        let name = format!("GC worker {}", offers.started_workers);
        // If the system refuses a thread, the others do its share.
        _ = std::thread::Builder::new().name(name).stack_size(STACK_SIZE).spawn(|| Activity::Collecting.run(serve));
    }
    drop(offers);
    OFFERED.notify_all();
    own_part();
    OFFERS.lock().open.clear();
}
