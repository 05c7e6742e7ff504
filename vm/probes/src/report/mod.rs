//! Events that happen in the runtime or in a native method. Their site is the call that asked for them.
//!
//! Each function does nothing while the thread is silent, and may otherwise run snippets and collect.

mod accesses;
mod allocations;
mod bulk;
mod synchronization;
mod throws;

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use accesses::{Accessed, field_at};
pub(super) use allocations::allocations_within;
pub use allocations::{allocation, multi_allocation};
pub(crate) use bulk::cloning;
pub use bulk::{NewValues, array_copy, elements};
use derny_code::frames::{Frame, FrameKind, JavaFrame, java_frames};
use derny_model::classes::{Mark, MethodRef};
use derny_model::handles::Handle;
use derny_model::object::layout;
use derny_model::object::value::Value;
use derny_runtime::errors::Result;
use derny_threads::Thread;
pub use synchronization::{acquire, release};
pub(crate) use synchronization::{after_starting_thread, class_initialized, class_used, synchronize};
pub(crate) use throws::{passing_on, throwing, unwound};

use crate::caches::ThreadCaches;
use crate::fire::Target;
use crate::probe::ProbeRef;
use crate::site::{Description, Event};

/// Whether the method only passes an access or allocation on, so that it counts as its caller's.
pub fn is_plumbing(method: MethodRef) -> bool {
    let class = method.class();
    let Some(name) = class.loader.is_boot().then(|| class.name()) else { return false };
    match name {
        _ if method.has(Mark::LambdaForm) => true,
        "java/lang/reflect/Field" => {
            ["get", "set"].iter().any(|verb| method.name().starts_with(verb)) && method.has(Mark::ForceInline)
        }
        "java/lang/reflect/Constructor" | "java/lang/Class" => method.name().starts_with("newInstance"),
        "java/lang/invoke/DirectMethodHandle" => method.name() == "allocateInstance",
        "java/lang/reflect/Array" | "jdk/internal/misc/Unsafe" | "sun/misc/Unsafe" => true,
        _ if name.starts_with("java/lang/invoke/VarHandle") => {
            method.has(Mark::ForceInline) || method.has(Mark::Hidden)
        }
        _ => name.starts_with("jdk/internal/reflect/") && name.contains("Accessor") && !name.contains("Generator"),
    }
}

/// A thread's latest answers of [`caller`], each with the return address that it is for and the [`CODE_FREED`] of its time.
pub(crate) type KnownCallers = [Cell<Option<([usize; 2], JavaFrame)>>; 256];

/// How often addresses of code have lost their meaning.
pub(crate) static CODE_FREED: AtomicUsize = AtomicUsize::new(0);

/// The call on whose behalf the thread's native method works. Foreign code speaks for itself.
#[inline(always)]
fn caller(t: &Thread) -> Option<JavaFrame> {
    let top = Frame::top(t)?;
    if let FrameKind::Native(method) = top.kind
        && !method.class().loader.is_boot()
    {
        return Some(JavaFrame { method, bci: None });
    }
    let key = [top.fp.offset(8).get(), CODE_FREED.load(Relaxed)];
    let known = ThreadCaches::of(t).known_callers.get_or_init(|| Box::new([const { Cell::new(None) }; _]));
    let line = &known[((key[0] as u32).wrapping_mul(0x9e37_79b9) >> 24) as usize];
    line.get().filter(|line| line.0 == key).map(|line| line.1).or_else(|| find_caller(t, key, line))
}

#[inline(never)]
fn find_caller(t: &Thread, key: [usize; 2], line: &Cell<Option<([usize; 2], JavaFrame)>>) -> Option<JavaFrame> {
    let is_own = |frame: &JavaFrame| frame.bci.is_none() && frame.method.class().loader.is_boot();
    let is_wanted = |frame: &JavaFrame| !is_own(frame) && !is_plumbing(frame.method);
    let is_compiled = |frame: &Frame| {
        matches!(frame.kind, FrameKind::Optimized { .. } | FrameKind::Unoptimized { baseline: Some(_), .. })
    };
    let next =
        Frame::top(t)?.caller(t).filter(|next| is_compiled(next) && key[0] != derny_code::stubs().deoptimize_on_return);
    let found = next.and_then(|next| next.java_frames().find(is_wanted));
    found.inspect(|&frame| line.set(Some((key, frame)))).or_else(|| java_frames(t).find(is_wanted))
}

/// Finds the [`caller`] once, for all the events of one operation.
#[derive(Default)]
struct Requester {
    call: Cell<Option<JavaFrame>>,
    /// How many of the operation's probes optimized code has fired already.
    reported: Cell<usize>,
}

impl Requester {
    /// For an operation that optimized code may have begun to report before it deoptimized.
    fn taking_over(t: &Thread) -> Self {
        Self { reported: t.context.probes.reported.take().into(), ..Self::default() }
    }

    /// Those of the operation's next `probes` that have yet to fire.
    fn unreported<'p>(&self, probes: &'p [ProbeRef]) -> &'p [ProbeRef] {
        let skipped = self.reported.get().min(probes.len());
        self.reported.set(self.reported.get() - skipped);
        &probes[skipped..]
    }

    #[inline(always)]
    fn describe(&self, t: &Thread, event: Event) -> Option<Description> {
        let frame = self.call.get().or_else(|| caller(t))?;
        self.call.set(Some(frame));
        Some(Description::new(event, frame.method, frame.bci.unwrap_or(0)))
    }
}

#[inline(always)]
fn describe(t: &Thread, event: Event) -> Option<Description> {
    Requester::default().describe(t, event)
}

#[inline]
fn fire_all(t: &mut Thread, probes: &[ProbeRef], object: Handle, number: usize, value: Value) -> Result<()> {
    probes.iter().try_for_each(|probe| {
        // Synchronization names an element by its offset.
        let number = match probe.site.event.is_on_element() {
            true => (number - layout::array_base()) >> object.class(t).index_scale().trailing_zeros(),
            false => number,
        };
        probe.fire(t, None, Target { object: object.get(t).address(), number, value: value.to_bits(t) }, false)
    })
}
