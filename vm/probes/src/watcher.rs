//! What the runtime tells probes, and asks of them.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::Probing;
use derny_code::entries::Entry;
use derny_code::masm::{Label, Masm};
use derny_code::optimized;
use derny_code::optimized::Dependency;
use derny_heap::{Scope, references};
use derny_model::classes::liveness::Liveness;
use derny_model::classes::{Body, ClassRef, MethodRef};
use derny_model::handles::Handle;
use derny_runtime::watcher::{SyncKind, Watcher};
use derny_threads::probe_state::masks;
use derny_threads::probe_state::masks::Clear;
use derny_threads::probe_state::repeats::Repeats;
use derny_threads::safepoint::World;
use derny_threads::{Result, Thread};

use crate::counters::sheets;
use crate::emit::EmitProbes;
use crate::plan::{MethodPlan, plan_of};
use crate::setup::{has_tools, have_started, keeps_stacks, tools};
use crate::unsafe_access::is_replaced;
use crate::{
    Collection, collections, counters, dormancy, fire, first_uses, handlers, ids, interpreted, probe, report, sampling,
    setup, stacks,
};

struct Probes;

/// `None` if no tool has been installed.
pub fn watcher() -> Option<&'static dyn Watcher> {
    has_tools().then_some(&Probes)
}

impl Watcher for Probes {
    fn probing(&self) -> Probing {
        Probing { has_tools: true, keeps_stacks: keeps_stacks(), counts_work: sampling::counts_work() }
    }

    fn generate_stubs(&self) {
        handlers::generate_stubs();
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        setup::prepare(t)
    }

    fn switch_on(&self, world: &mut World) {
        setup::start(world);
    }

    fn program_started(&self, t: &mut Thread) {
        setup::begin(t);
    }

    fn program_ended(&self, t: &mut Thread, status: i32) -> i32 {
        setup::finish(t, status)
    }

    fn settle_thread(&self, mut thread: Thread<'static>) -> io::Result<NonNull<Thread<'static>>> {
        let (probes, acquired) = (&mut thread.context.probes, first_uses::new_table()?);
        (probes.acquired_classes, probes.acquired_table) = (acquired.range().start, Some(acquired));
        (probes.interests, probes.least_clear) = (masks::first_interests().into(), AtomicU8::new(Clear::Always as u8));
        if setup::setup().is_some_and(|setup| setup.skips_redundant) {
            probes.repeats = Repeats::new()?;
        }
        sheets::settle(thread)
    }

    fn thread_attached(&self, t: &mut Thread) {
        t.context.probes.is_off = !setup::are_on();
        sampling::join(t);
    }

    fn thread_detaching(&self, t: &mut Thread) {
        sampling::report_work(t);
        tools().iter().for_each(|tool| tool.thread_detaching(t));
        masks::recall_excused();
    }

    unsafe fn dispose_of_thread(&self, thread: NonNull<Thread<'static>>) {
        // SAFETY: the caller's promise.
        unsafe { sheets::dispose(thread) };
    }

    fn batch_ended(&self, t: &mut Thread) {
        sampling::report_work(t);
        sampling::collect_if_wanted(t);
    }

    fn run_entry(&self, t: &mut Thread, entry: Entry) -> Result<()> {
        match entry {
            Entry::InterpreterProbes => interpreted::at_instruction(t),
            Entry::ProbesBefore => interpreted::before_unlinked(t),
            Entry::ProbesAfter => interpreted::after_unlinked(t),
            Entry::Probe => fire::from_runtime_call(t),
            other => unreachable!("{other:?} is the runtime's own"),
        }
    }

    fn synchronized(&self, t: &mut Thread, kind: SyncKind, is_acquire: bool, object: Option<Handle>, offset: usize) {
        report::synchronize(t, kind, is_acquire, object, offset);
    }

    fn class_used(&self, t: &mut Thread, class: ClassRef) {
        report::class_used(t, class);
    }

    fn class_initialized(&self, t: &mut Thread, class: ClassRef) {
        report::class_initialized(t, class);
    }

    fn cloning(&self, t: &mut Thread, original: Handle, copy: Handle) -> Result<()> {
        report::cloning(t, original, copy)
    }

    fn program_has_finalizer(&self, t: &mut Thread) {
        dormancy::end(t);
    }

    fn throwing(&self, t: &mut Thread, exception: Handle, is_by_athrow: bool) {
        report::throwing(t, exception, is_by_athrow);
    }

    fn passing_on(&self, t: &Thread, exception: Handle) {
        report::passing_on(t, exception);
    }

    fn unwound(&self, t: &mut Thread, method: MethodRef, exception: Handle) {
        report::unwound(t, method, exception);
    }

    fn snippet_threw(&self, t: &mut Thread, exception: Handle) {
        fire::check_escaping(t, exception);
    }

    fn deoptimizing(&self, t: &Thread, scope: &optimized::Scope) {
        if let Some(plan) = plan_of(scope.method) {
            t.context.probes.reported.set(plan.reported(scope.bci.into(), scope.progress));
        }
    }

    fn has_replaced(&self, method: MethodRef) -> bool {
        is_replaced(method)
    }

    fn still_holds(&self, dependency: &Dependency) -> bool {
        match dependency {
            Dependency::DormantProbes => dormancy::may_omit_probes(),
            Dependency::CounterLayout(layout) => *layout == counters::layout(),
            other => unreachable!("{other:?} is the runtime's own"),
        }
    }

    fn clear_byte_distance(&self) -> usize {
        interpreted::clear_byte_distance()
    }

    fn skip_unless_monitor_is_heard(&self, m: &mut Masm, is_acquire: bool, skip: Label) {
        m.skip_unless_monitor_is_heard(is_acquire, skip);
    }

    fn code_freed(&self, code: &Range<usize>) {
        stacks::forget_code(code);
        report::CODE_FREED.fetch_add(1, Relaxed);
    }

    fn sweep(&self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        tools().iter().for_each(|tool| tool.sweep(scope, survivor));
        let dead = ids::sweep(scope, survivor);
        tools().iter().filter(|_| have_started()).for_each(|tool| tool.died(&dead));
    }

    fn collected(&self, world: &mut World, scope: Scope) {
        // Objects have moved.
        world.threads().for_each(|thread| thread.forget_repeats());
        collections::note(world);
        let collection = Collection { scope, has_pending_references: references::has_pending() };
        tools().iter().filter(|_| have_started()).for_each(|tool| tool.collected(world, collection));
    }

    fn allocating(&self, t: &mut Thread) {
        collections::tell_before_allocation(t);
    }

    unsafe fn classes_died(&self, liveness: Liveness) {
        // SAFETY: the caller's promise.
        unsafe { probe::free_dead_copies(liveness) };
    }

    unsafe fn method_died(&self, body: &mut Body) {
        // SAFETY: the caller's promise.
        body.probes.take::<MethodPlan>().into_iter().for_each(|plan| unsafe { plan.free() });
        interpreted::forget_bytecode(&body.quickened);
    }
}
