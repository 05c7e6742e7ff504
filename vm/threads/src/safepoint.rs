//! Stopping all other threads at a safepoint, or one of them for a handshake.
//!
//! The coordinator raises a thread's poll limit and waits until it is stopped. A thread that resumes announces
//! it first and looks at its limit second, with a [`barrier`] on each side, so one of the two always sees the other.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::time::Duration;

use derny_base::{barrier, futex};
use derny_model::handles::Handle;
use parking_lot::Mutex;

use crate::thread::Thread;
use crate::{Carrier, Shared};

pub const RUNNING: u32 = 0;
pub const STOPPED: u32 = 1;
pub(crate) const ARMED: usize = usize::MAX;

/// The addresses of the attached threads. The coordinator holds the lock, so only stopped threads may wait for it.
static THREADS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
/// Counts the safepoints and handshakes that have ended.
static ENDED: AtomicU32 = AtomicU32::new(0);

pub(crate) fn register(t: &Thread) {
    THREADS.lock().push(t.address());
}

pub(crate) fn unregister(t: &Thread) {
    THREADS.lock().retain(|&thread| thread != t.address());
}

impl<'s> Thread<'s> {
    #[inline]
    fn stop(&mut self) {
        self.shared.state.store(STOPPED, Release);
    }

    /// Stops the thread for as long as it is in code that is not the VM's.
    ///
    /// # Safety
    /// It is used only through the result, until [`Stopped::resume`].
    #[inline]
    pub unsafe fn leave_stopped(&mut self) -> &mut Stopped<'s> {
        self.stop();
        // SAFETY: the two types have one layout.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// Waits out any safepoint, and is running on return.
    #[inline]
    pub fn resume(&mut self) {
        self.shared.state.store(RUNNING, Relaxed);
        barrier::light();
        self.poll();
    }

    pub fn is_running(&self) -> bool {
        self.shared.state.load(Relaxed) == RUNNING
    }

    /// Stops for a safepoint if one is wanted.
    #[inline]
    pub fn poll(&mut self) {
        if self.shared.poll_limit.load(SeqCst) == ARMED {
            self.wait_out_safepoint();
        }
    }

    #[cold]
    fn wait_out_safepoint(&mut self) {
        while self.shared.poll_limit.load(SeqCst) == ARMED {
            self.stop();
            // The count is read first, so that an end after the look at the limit cuts the sleep short.
            while let (ended, ARMED) = (ENDED.load(SeqCst), self.shared.poll_limit.load(SeqCst)) {
                if self.shared.is_detained.load(SeqCst) {
                    self.end_detention();
                } else {
                    futex::wait(&ENDED, ended, None);
                }
            }
            self.shared.state.swap(RUNNING, SeqCst);
        }
    }

    fn end_detention(&self) {
        let threads = THREADS.lock();
        self.shared.is_detained.store(false, SeqCst);
        self.shared.poll_limit.store(self.resting_poll_limit(), SeqCst);
        drop(threads);
        crate::schedule::scheduler().inspect(|scheduler| scheduler.come_back());
    }

    /// Runs `body` while stopped, with a way to run again for a moment.
    pub fn as_stopped<R>(&mut self, body: impl FnOnce(&mut Stopped<'s>) -> R) -> R {
        // SAFETY: the thread is borrowed until it runs again.
        let result = body(unsafe { self.leave_stopped() });
        self.resume();
        result
    }

    /// Runs `body`, which may block and must not touch the heap, while stopped.
    pub fn while_stopped<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.stop();
        let result = body();
        self.resume();
        result
    }
}

/// A thread that may not touch the heap, as one in native code or in a compiler. A `JNIEnv` points to one.
#[repr(transparent)]
pub struct Stopped<'s>(Thread<'s>);

impl<'s> Stopped<'s> {
    #[inline]
    pub fn while_running<R>(&mut self, body: impl FnOnce(&mut Thread<'s>) -> R) -> R {
        self.0.resume();
        let result = body(&mut self.0);
        self.0.stop();
        result
    }

    /// Undoes [`Thread::leave_stopped`], or does nothing if the thread is running after all.
    ///
    /// # Safety
    /// The thread is not used as a stopped one before it has been left stopped again.
    pub unsafe fn resume(&mut self) -> &mut Thread<'s> {
        if !self.0.is_running() {
            self.0.resume();
        }
        &mut self.0
    }

    #[inline]
    pub fn has_exception(&self) -> bool {
        self.0.check_exception().is_err()
    }

    /// No safepoint changes this part.
    pub fn carrier(&mut self) -> &mut Carrier {
        &mut self.0.carrier
    }
}

/// Proof that every thread but the coordinator is stopped.
pub struct World<'a> {
    threads: &'a [usize],
}

impl World<'_> {
    /// All attached threads, the coordinator included.
    pub fn threads(&mut self) -> impl Iterator<Item = &mut Thread<'_>> {
        // SAFETY: the threads are stopped and cannot detach, and the coordinator gave up its own borrow.
        self.threads.iter().map(|&thread| unsafe { &mut *(thread as *mut Thread) })
    }

    /// The coordinator.
    pub fn current(&mut self) -> &mut Thread<'_> {
        // SAFETY: as in `threads`.
        unsafe { &mut *crate::os_threads::current() }
    }
}

fn wait_until_stopped(thread: &Shared) {
    for round in 0_u32.. {
        if thread.state.load(SeqCst) == STOPPED {
            return;
        }
        match round {
            0..200 => std::hint::spin_loop(),
            // With more threads than cores, the thread may need this core to reach its poll.
            200..260 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(20)),
        }
    }
}

/// Runs `operation` while the threads that `choose` gives are stopped. Other coordinators may come first.
fn coordinate<R>(
    t: &mut Thread,
    choose: impl for<'a> FnOnce(&Thread, &'a [usize]) -> &'a [usize],
    operation: impl FnOnce(&mut World) -> R,
) -> R {
    t.stop();
    let threads = THREADS.lock();
    // Running before the lock is released, so that no other safepoint separates the operation from its caller.
    t.shared.state.store(RUNNING, SeqCst);
    let (own, mut world) = (t.address(), World { threads: choose(t, &threads) });
    // SAFETY: the threads cannot detach while the lock is held.
    let others = || world.threads.iter().filter(|&&other| other != own).map(|&other| unsafe { shared_at(other) });
    others().for_each(|other| other.poll_limit.store(ARMED, SeqCst));
    if others().next().is_some() {
        barrier::heavy();
    }
    others().for_each(wait_until_stopped);
    let result = operation(&mut world);
    world.threads().for_each(|thread| thread.shared.poll_limit.store(thread.resting_poll_limit(), SeqCst));
    announce_end();
    result
}

fn announce_end() {
    ENDED.fetch_add(1, SeqCst);
    futex::wake(&ENDED, i32::MAX);
}

/// Stops the thread at `address`. If it `is_stuck`, it runs no more before it has reported to the scheduler's
/// [`come_back`](crate::schedule::Scheduler::come_back). The caller is not attached.
pub fn detain(address: usize, is_stuck: impl FnOnce(&Thread) -> bool) -> bool {
    let threads = THREADS.lock();
    if !threads.contains(&address) {
        return false;
    }
    // SAFETY: the thread cannot detach while the lock is held.
    let shared = unsafe { shared_at(address) };
    shared.poll_limit.store(ARMED, SeqCst);
    barrier::heavy();
    wait_until_stopped(shared);
    // SAFETY: as above, and it stays stopped until its limit is lowered.
    let thread = unsafe { &*(address as *const Thread) };
    let is_detained = is_stuck(thread);
    thread.shared.is_detained.store(is_detained, SeqCst);
    thread.shared.poll_limit.store(thread.resting_poll_limit(), SeqCst);
    announce_end();
    is_detained
}

/// # Safety
/// A thread lies at `address`, and stays attached during `'a`.
pub(crate) unsafe fn shared_at<'a>(address: usize) -> &'a Shared {
    // SAFETY: the caller's promise. No reference to the thread's other parts is made.
    unsafe { &(*(address as *const Thread)).shared }
}

/// Has the running threads fail their next poll, and waits for nothing. Gives their number and that of all threads.
/// The caller is stopped.
pub fn request_samples() -> (usize, usize) {
    let threads = THREADS.lock();
    // SAFETY: the threads cannot detach while the lock is held.
    let all = threads.iter().map(|&thread| unsafe { shared_at(thread) });
    let running = all.filter(|thread| thread.state.load(Relaxed) == RUNNING);
    (running.map(Shared::request_sample).count(), threads.len())
}

/// Runs `operation` while all other threads are stopped.
pub fn stop_the_world<R>(t: &mut Thread, operation: impl FnOnce(&mut World) -> R) -> R {
    coordinate(t, |_, all| all, operation)
}

/// Shows `operation` the thread behind a `java.lang.Thread`, which is stopped meanwhile, or is the caller. All others
/// go on, but nothing is collected and no code is freed. `None` if that thread is not alive, or is virtual and not
/// mounted. A virtual thread may have left its carrier by the time that it stops.
pub fn handshake<R>(t: &mut Thread, target: Handle, operation: impl FnOnce(&Thread) -> R) -> Option<R> {
    coordinate(
        t,
        |t, all| {
            let runs = |thread: &Shared| [thread.object(t), thread.platform_object(t)].contains(&Some(target.get(t)));
            // SAFETY: the threads cannot detach while the coordinator chooses.
            let found = all.iter().find(|&&thread| runs(unsafe { shared_at(thread) }));
            found.map_or(&[], std::slice::from_ref)
        },
        |stopped| stopped.threads().next().map(|thread| operation(thread)),
    )
}
