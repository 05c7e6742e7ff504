//! Turns the stacks and sites of a running VM into reports, for the detector and for tools in Java.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use derny_vm::code::frames::JavaFrame;
use derny_vm::model::classes::{ClassRef, Mark, MethodRef, known};
use derny_vm::model::object::Obj;
use derny_vm::probes::report::is_plumbing;
use derny_vm::probes::{Here, Needs, Site, Stack, Tool, Wish, sampling, virtual_threads};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::circumstances::{Circumstances, type_name};
use super::{local_sampling, ownership};
use crate::java_code::{program_part, system_property};
use crate::memory_model::accesses::role_of;
use crate::memory_model::library::{self, Role};
use crate::races::algorithm::ThreadLabel;
use crate::races::report_file::{Access, AccessKind, Frame, Summary};
use crate::races::reporter::{Reporter, Sighting, Variable};
use crate::selection::Selection;

/// A thread forgets the races that it has met when there are so many.
const MOST_REMEMBERED: usize = 1 << 14;

static REPORTS: OnceLock<LiveReports> = OnceLock::new();

pub struct LiveReports {
    pub(super) reporter: Reporter,
    selection: Arc<Selection>,
    /// With `--races-halt`, it is held from the first report on.
    halting: Option<Mutex<()>>,
    /// What the flags say.
    settings: Summary,
    jdk: OnceLock<String>,
}

/// The earlier access of a race that a tool has found.
pub struct Side<'t> {
    pub is_write: bool,
    /// Its name.
    pub thread: Obj<'t>,
    pub stack: Stack,
}

/// A race as it is detected: cheap to make, and enough to tell which count it adds to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Detection {
    stacks: [Stack; 2],
    site: u32,
    /// The address of the object's class.
    class: u32,
    is_from_tool: bool,
}

impl Detection {
    pub fn new(stacks: [Stack; 2], site: &Site, object: Obj, is_from_tool: bool) -> Self {
        Self { stacks, site: site.id, class: object.class().address(), is_from_tool }
    }
}

/// The rest of a race, which is gathered only if it is new.
pub(super) struct Details {
    pub parties: [Party; 2],
    pub allocated_at: Option<Stack>,
}

pub(super) struct Party {
    pub is_write: bool,
    pub thread: ThreadLabel,
    pub circumstances: Circumstances,
}

thread_local! {
    /// `None` for a race that is not the application's.
    static COUNTS: RefCell<HashMap<Detection, Option<&'static AtomicU64>>> = RefCell::default();
}

pub(super) fn thread_name(thread: Option<Obj>) -> String {
    thread.map(virtual_threads::name_of).unwrap_or_default()
}

/// Reports that the access at `site`, for which a snippet is running, races with `earlier`.
pub fn report_from_tool(t: &Thread, object: Obj, site: &'static Site, index: Option<usize>, earlier: Side) {
    let Some(reports) = REPORTS.get() else { return };
    let stacks = [earlier.stack, program_part(Here::in_runtime(t).stack())];
    let detection = Detection::new(stacks, site, object, true);
    let party = |is_write, name| Party {
        is_write,
        thread: ThreadLabel { name, started_at: None },
        circumstances: Circumstances::default(),
    };
    if !reports.count_again(detection) {
        let parties = || {
            [
                party(earlier.is_write, strings::to_rust(earlier.thread)),
                party(site.event.is_write(), thread_name(t.object())),
            ]
        };
        reports.count(t, detection, object, site, index, || Details { parties: parties(), allocated_at: None });
    }
}

/// The places of the accesses that have been reported so far.
pub fn racy_places() -> Vec<Frame> {
    let races = (0..).map_while(|number| REPORTS.get()?.reporter.race_number(number));
    races.flat_map(|race| [race.first, race.second]).filter_map(|access| access.stack.into_iter().next()).collect()
}

impl LiveReports {
    pub fn install(reporter: Reporter, selection: &Arc<Selection>, halts: bool, settings: Summary) -> &'static Self {
        let (selection, halting) = (Arc::clone(selection), halts.then(Mutex::default));
        REPORTS.get_or_init(|| Self { reporter, selection, halting, settings, jdk: OnceLock::new() })
    }

    /// Counts a race that this thread has judged before, and says whether it is one.
    pub(super) fn count_again(&self, detection: Detection) -> bool {
        // The table is gone if native code calls in while its thread ends.
        let known = COUNTS.try_with(|counts| counts.borrow().get(&detection).copied()).ok().flatten();
        known.flatten().map(|count| count.fetch_add(1, Relaxed));
        known.is_some()
    }

    /// Reports a race, unless it is the library's own.
    pub(super) fn count(
        &self,
        t: &Thread,
        detection: Detection,
        object: Obj,
        site: &Site,
        index: Option<usize>,
        details: impl FnOnce() -> Details,
    ) {
        let with_role = |frame: JavaFrame| (frame.method, role_of(frame.method, &self.selection));
        let methods = |stack| Vec::from_iter(program_frames(stack).map(with_role));
        let is_wanted = detection.is_from_tool || ownership::is_the_programs(t, object, detection.stacks.map(methods));
        let count = is_wanted.then(|| {
            let location = site.field.map_or_else(|| type_name(object.class()), |field| format!("{field:?}"));
            let (Details { parties: [first, second], allocated_at }, stacks) = (details(), detection.stacks);
            let variable =
                Variable { location, index, allocated_at: allocated_at.map(visible_frames).unwrap_or_default() };
            self.report(variable, [self.sighting(first, stacks[0]), self.sighting(second, stacks[1])])
        });
        _ = COUNTS.try_with(|counts| {
            let counts = &mut *counts.borrow_mut();
            if counts.len() == MOST_REMEMBERED {
                counts.clear();
            }
            counts.insert(detection, count);
        });
    }

    fn report(&self, variable: Variable, sides: [Sighting; 2]) -> &'static AtomicU64 {
        let halting = self.halting.as_ref().map(Mutex::lock);
        let count = self.reporter.report(variable, sides);
        if halting.is_some() && self.reporter.has_reported() {
            // SAFETY: it only ends the process. A probe cannot stop the world, so nothing else can be shut down.
            unsafe { libc::_exit(self.finish(0)) }
        }
        count
    }

    fn sighting(&self, Party { is_write, thread, circumstances }: Party, stack: Stack) -> Sighting {
        // SAFETY: the detector was given the bits of a stack.
        let started_at = thread.started_at.map(|bits| visible_frames(unsafe { Stack::from_bits(bits) }));
        let is_application = |frame: &JavaFrame| role_of(frame.method, &self.selection) == Role::Application;
        Sighting {
            access: Access {
                kind: if is_write { AccessKind::Write } else { AccessKind::Read },
                thread: thread.name,
                stack: visible_frames(stack),
                truncated: stack.is_truncated(),
                started_at: started_at.unwrap_or_default(),
                submitted_at: circumstances.task.map(visible_frames).unwrap_or_default(),
                locks: circumstances.locks.iter().map(ToString::to_string).collect(),
            },
            application_frame: program_frames(stack).find(is_application).map(describe),
            called_class: self.called_class(stack).map(|class| class.to_string()),
        }
    }

    /// The class of the method that the application has called, or the subclass that this method has called in turn.
    fn called_class(&self, stack: Stack) -> Option<ClassRef> {
        let methods = program_frames(stack).map(|frame| (frame.method.class(), role_of(frame.method, &self.selection)));
        let inside = methods.take_while(|method| method.1 != Role::Application);
        let classes = Vec::from_iter(inside.filter(|method| method.1 == Role::Checked).map(|method| method.0));
        let narrower = |class: ClassRef, callee: ClassRef| if callee.is_subtype_of(class) { callee } else { class };
        classes.into_iter().rev().reduce(narrower)
    }

    pub fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        // Finding a field takes a lock, which a probe may not wait for.
        known::THREAD_NAME.offset();
        let version = system_property(t, "java.runtime.version")?;
        self.jdk.get_or_init(|| version);
        Ok(())
    }

    pub fn finish(&self, status: i32) -> i32 {
        let mut summary = Summary { jdk: self.jdk.get().cloned().unwrap_or_default(), ..self.settings.clone() };
        if summary.rate.is_some() {
            let sampling::Statistics { work, sampled_work, periods, sampled_periods } = sampling::statistics();
            let (part, whole) = match local_sampling::statistics() {
                Some(calls) => calls,
                None if work == 0 => (sampled_periods, periods),
                None => (sampled_work, work),
            };
            summary = Summary {
                effective_rate: Some(part as f64 / whole.max(1) as f64),
                periods,
                sampled_periods,
                ..summary
            };
        }
        self.reporter.finish(summary, status)
    }
}

/// Without the methods that only carry out an access for their caller, which some tiers leave no frame for.
fn program_frames(stack: Stack) -> impl Iterator<Item = JavaFrame> {
    stack
        .frames()
        .skip_while(|frame| frame.bci.is_none() && frame.method.class().loader.is_boot() || is_plumbing(frame.method))
}

fn visible_frames(stack: Stack) -> Vec<Frame> {
    let visible = Vec::from_iter(program_frames(stack).filter(|frame| !frame.method.has(Mark::Hidden)).map(describe));
    if visible.is_empty() { stack.frames().map(describe).collect() } else { visible }
}

pub fn describe(JavaFrame { method, bci }: JavaFrame) -> Frame {
    // What follows these marks differs from run to run.
    let class = method.class().to_string();
    Frame {
        class: library::host_name(class.split('/').next().unwrap_or(&class)).into(),
        method: method.name().into(),
        file: method.class().file().and_then(|file| file.source_file()).map(String::from),
        line: bci.and_then(|bci| method.line(bci)).map_or(-1, i32::from),
    }
}

/// Stands in for the detector when only tools in Java report.
pub struct ReportsOnly(pub &'static LiveReports);

impl Tool for ReportsOnly {
    fn name(&self) -> &str {
        "race reports"
    }

    fn needs(&self) -> Needs {
        Needs { stacks: true, samples_all_accesses: true, ignores_allocations: true, ..Needs::default() }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        self.0.prepare(t)
    }

    fn finish(&self, _: &mut Thread, status: i32) -> i32 {
        self.0.finish(status)
    }

    fn covers(&self, _: MethodRef) -> bool {
        false
    }

    fn plan(&self, _: &Site, _: &mut Vec<Wish>) {}
}
