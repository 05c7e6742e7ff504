//! Policies that decide for each call: a thread samples while its innermost checked method's call is a chosen one.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::model::handles::Handle;
use derny_vm::probes::PerThread;
use derny_vm::threads::Thread;

use crate::races::policy::{CallPolicy, Request};

/// A thread adds its calls to the totals in batches of this size.
const BATCH: u64 = 256;

type NewPolicy = fn(Request) -> Box<dyn CallPolicy>;

struct Settings {
    request: Request,
    /// `None` if the policy is in Java.
    new_policy: Option<NewPolicy>,
    calls: PerThread<RefCell<Calls>>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static SAMPLED_CALLS: AtomicU64 = AtomicU64::new(0);
static ALL_CALLS: AtomicU64 = AtomicU64::new(0);

struct Calls {
    /// Whether the thread was sampling before each call that has not returned.
    outer_modes: Vec<bool>,
    policy: Option<Box<dyn CallPolicy>>,
    sampled: u64,
    all: u64,
}

pub fn enable(request: Request, new_policy: Option<NewPolicy>) -> Result<(), String> {
    let calls = PerThread::reserve().ok_or("too many tools are on for a local sampling policy")?;
    SETTINGS.get_or_init(|| Settings { request, new_policy, calls });
    Ok(())
}

pub fn is_enabled() -> bool {
    SETTINGS.get().is_some()
}

/// The sampled calls and all calls, if the policy is a local one.
pub fn statistics() -> Option<(u64, u64)> {
    is_enabled().then(|| (SAMPLED_CALLS.load(Relaxed), ALL_CALLS.load(Relaxed)))
}

#[inline]
fn with_calls(t: &Thread, body: impl FnOnce(&mut Calls)) {
    let Some(Settings { request, new_policy, calls }) = SETTINGS.get() else { return };
    let new = || Calls { outer_modes: Vec::new(), policy: new_policy.map(|new| new(*request)), sampled: 0, all: 0 };
    body(&mut calls.get_or_init(t, || RefCell::new(new())).borrow_mut());
}

impl Calls {
    #[inline]
    fn enter(&mut self, t: &Thread, is_sampled: bool) {
        self.outer_modes.push(t.is_sampling());
        t.sample_locally(is_sampled);
        (self.sampled, self.all) = (self.sampled + u64::from(is_sampled), self.all + 1);
        if self.all == BATCH {
            self.add_to_totals();
        }
    }

    fn add_to_totals(&mut self) {
        SAMPLED_CALLS.fetch_add(std::mem::take(&mut self.sampled), Relaxed);
        ALL_CALLS.fetch_add(std::mem::take(&mut self.all), Relaxed);
    }
}

/// A call starts, for which a policy in Java has decided.
pub extern "C" fn call_decided(t: &mut Thread, _class: Handle, is_sampled: bool) {
    with_calls(t, |calls| calls.enter(t, is_sampled));
}

/// A call starts under a built-in policy.
#[inline]
pub fn ask_and_enter(t: &Thread, method: usize) {
    with_calls(t, |calls| {
        let is_sampled = calls.policy.as_mut().is_some_and(|policy| policy.samples_call(method));
        calls.enter(t, is_sampled);
    });
}

#[inline]
pub fn exit(t: &Thread) {
    with_calls(t, |calls| t.sample_locally(calls.outer_modes.pop().unwrap_or(false)));
}

/// The thread or the run is ending.
pub fn leave(t: &Thread) {
    with_calls(t, |calls| calls.add_to_totals());
}

/// For a change of threads, which share their carrier's policy. `modes` are those of the calls that the new thread is
/// in, and of its innermost. Gives the old thread's.
pub fn exchange_modes(t: &Thread, mut modes: Vec<bool>) -> Vec<bool> {
    with_calls(t, |calls| {
        if !calls.outer_modes.is_empty() {
            calls.outer_modes.push(t.is_sampling());
        }
        t.sample_locally(modes.pop().unwrap_or(false));
        std::mem::swap(&mut calls.outer_modes, &mut modes);
    });
    modes
}
