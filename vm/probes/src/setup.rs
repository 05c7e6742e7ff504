//! The installed tools, and whether their probes are on.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_code::{frames, optimized};
use derny_runtime::interpreter;
use derny_threads::Thread;
use derny_threads::safepoint::{World, stop_the_world};

use crate::tool::{Needs, Tool};
use crate::{dormancy, sampling, unsafe_access};

const MOST_TOOLS: usize = 12;

/// What is fixed before the VM is created.
pub(crate) struct Setup {
    tools: Vec<Box<dyn Tool>>,
    keeps_stacks: bool,
    pub(crate) counts: bool,
    pub(crate) freezes: bool,
    pub(crate) skips_redundant: bool,
    /// The index of the sampled tool, and its period.
    pub(crate) sampler: Option<(usize, u64)>,
}

/// The needs of the prepared tools.
pub struct AllNeeds {
    of_each: Vec<Needs>,
    /// What the tools that hear of synchronization need between them.
    pub of_listeners: Needs,
    pub samples_all_accesses: bool,
    pub samples_locally: bool,
    pub sees_allocations: bool,
    pub sees_throws: bool,
    pub pauses: bool,
    pub has_lazy_accesses: bool,
    /// No tool counts on hearing of each access.
    pub skips_redundant: bool,
}

static SETUP: OnceLock<Setup> = OnceLock::new();
static NEEDS: OnceLock<AllNeeds> = OnceLock::new();
static HAVE_STARTED: AtomicBool = AtomicBool::new(false);
static HAVE_STOPPED: AtomicBool = AtomicBool::new(false);

/// Call it before the VM is created. Only the first call counts.
pub fn install(tools: Vec<Box<dyn Tool>>) -> Result<(), String> {
    let sampled =
        Vec::from_iter(tools.iter().enumerate().filter_map(|(index, tool)| Some((index, tool.needs().period?))));
    if let [(first, _), (second, _), ..] = sampled[..] {
        return Err(format!("{} and {} both sample, and only one tool may", tools[first].name(), tools[second].name()));
    }
    if tools.len() > MOST_TOOLS {
        return Err(format!("{} tools were given, and at most {MOST_TOOLS} can be on at once", tools.len()));
    }
    if !tools.is_empty() {
        let any = |has: fn(Needs) -> bool| tools.iter().any(|tool| has(tool.needs()));
        let (keeps_stacks, freezes) = (any(|needs| needs.stacks), any(|needs| needs.publication));
        let (counts, skips_redundant) = (any(|needs| needs.counts), any(|needs| needs.skips_redundant));
        let sampler = sampled.first().copied();
        SETUP.get_or_init(|| Setup { tools, keeps_stacks, counts, freezes, skips_redundant, sampler });
    }
    Ok(())
}

#[inline]
pub(crate) fn setup() -> Option<&'static Setup> {
    SETUP.get()
}

#[inline]
pub(crate) fn tools() -> &'static [Box<dyn Tool>] {
    setup().map_or(&[], |setup| &setup.tools)
}

#[inline]
pub fn has_tools() -> bool {
    setup().is_some()
}

/// Whether each Java frame has a word for its callers.
pub fn keeps_stacks() -> bool {
    setup().is_some_and(|setup| setup.keeps_stacks)
}

/// Whether code is made with probes.
#[inline]
pub fn have_started() -> bool {
    HAVE_STARTED.load(Relaxed)
}

pub(crate) fn are_on() -> bool {
    have_started() && !HAVE_STOPPED.load(Relaxed)
}

/// Call it only once probes have started.
#[inline]
pub fn needs() -> &'static AllNeeds {
    NEEDS.get().expect("the tools have been prepared")
}

#[inline]
pub(crate) fn needs_of(tool: u8) -> Needs {
    needs().of_each[usize::from(tool)]
}

/// Whether a tool hears of each release of a monitor. The unwinder can report that only for one that is really held.
pub fn hears_every_monitor() -> bool {
    have_started() && (needs().pauses || needs().of_listeners.synchronization && !needs().of_listeners.skips_redundant)
}

/// The tool with the index `only`, or else those that hear of all synchronization.
#[inline]
pub(crate) fn listeners(only: Option<u8>) -> impl Iterator<Item = &'static dyn Tool> {
    let all = (0..).zip(tools().iter().zip(&needs().of_each));
    all.filter(move |(index, (_, needs))| only.map_or(needs.synchronization, |only| only == *index))
        .map(|(_, (tool, _))| &**tool)
}

impl AllNeeds {
    fn new(of_each: Vec<Needs>) -> Self {
        let listeners = of_each.iter().copied().filter(|needs| needs.synchronization);
        let both = |first: Needs, second: Needs| Needs {
            synchronization: true,
            java_on_synchronization: first.java_on_synchronization || second.java_on_synchronization,
            ..Needs::default()
        };
        Self {
            of_listeners: listeners.reduce(both).unwrap_or_default(),
            samples_all_accesses: of_each.iter().all(|needs| needs.samples_all_accesses),
            samples_locally: of_each.iter().any(|needs| needs.samples_locally),
            sees_allocations: !of_each.iter().all(|needs| needs.ignores_allocations),
            sees_throws: of_each.iter().any(|needs| needs.throws),
            pauses: of_each.iter().any(|needs| needs.pauses),
            skips_redundant: of_each.iter().all(|needs| needs.skips_redundant),
            has_lazy_accesses: of_each.iter().any(|needs| needs.publication),
            of_each,
        }
    }
}

/// Lets the tools get ready, once the VM has booted.
pub(crate) fn prepare(t: &mut Thread) -> Result<(), String> {
    if has_tools() {
        t.scope(unsafe_access::load_classes).map_err(|_| "the class library lacks Unsafe or ArraysSupport")?;
        tools().iter().try_for_each(|tool| t.scope(|t| tool.prepare(t)))?;
        NEEDS.get_or_init(|| AllNeeds::new(tools().iter().map(|tool| tool.needs()).collect()));
    }
    Ok(())
}

/// Switches probes on. No compiled code is left.
pub(crate) fn start(world: &mut World) {
    if NEEDS.get().is_some() {
        HAVE_STARTED.store(true, Relaxed);
        dormancy::begin();
        unsafe_access::replace_methods();
        interpreter::dispatch_through_probes();
        world.threads().for_each(|thread| thread.context.probes.is_off = thread.is_scheduler());
    }
}

pub(crate) fn begin(t: &mut Thread) {
    if have_started() {
        tools().iter().for_each(|tool| t.scope(|t| tool.begin(t)));
        sampling::start_period_if_due(t);
        dormancy::end_if_tool_is_busy(t);
    }
}

/// Switches probes off and lets the tools finish. Gives the status that the process is to end with.
pub(crate) fn finish(t: &mut Thread, status: i32) -> i32 {
    if NEEDS.get().is_none() || HAVE_STOPPED.swap(true, Relaxed) {
        return status;
    }
    sampling::report_work(t);
    stop_the_world(t, |world| {
        for thread in world.threads() {
            thread.context.probes.is_off = true;
            // Optimized code asks only once in each frame whether its thread is silent.
            frames::redirect_frames(thread, |_| true);
        }
        optimized::all().iter().for_each(|installed| installed.code.invalidate());
    });
    tools().iter().fold(status, |status, tool| t.scope(|t| tool.finish(t, status)))
}
