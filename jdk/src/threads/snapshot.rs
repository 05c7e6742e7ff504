//! What all threads are doing at one moment, what they hold, and whether they are deadlocked.

use derny_vm::code::frames::{ContinuationFrame, HeldMonitor, JavaFrame, StackView};
use derny_vm::model::classes::{MethodRef, known};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::runtime::collection;
use derny_vm::runtime::collection::unloading;
use derny_vm::runtime::collection::unloading::Postponement;
use derny_vm::threads;
use derny_vm::threads::contention::Times;
use derny_vm::threads::monitor::unmounted;
use derny_vm::threads::safepoint::{World, handshake, stop_the_world};
use derny_vm::threads::{Status, Thread, virtual_threads};
use hashbrown::HashSet;

use super::{ID, PARK_BLOCKER, is_virtual, is_visible, visible_frames};

known_members! {
    SYNCHRONIZER = "java/util/concurrent/locks/AbstractOwnableSynchronizer" {
        field SYNCHRONIZER_OWNER = "exclusiveOwnerThread" "Ljava/lang/Thread;";
    }
}

/// One thread at a safepoint.
pub struct Snapshot {
    pub thread: Global,
    pub id: i64,
    pub status: i32,
    /// Of a virtual thread that is mounted.
    pub carrier: Option<Global>,
    pub frames: Vec<JavaFrame>,
    /// The thread may leave these frames while the snapshot is in use.
    _keeps_classes: Postponement,
    /// Innermost first, once for each entry. One that the thread has given up to wait is among them.
    monitors: Vec<(Global, i32)>,
    /// The monitor that it is queued on, or else what it is parked for.
    pub awaited: Option<Global>,
    pub is_parked: bool,
    /// The ID of the thread that holds what it awaits.
    pub awaited_from: Option<i64>,
    pub times_blocked: i64,
    pub times_waited: i64,
    pub contention: Option<Times>,
    /// The native method that it is running, unless it is the thread that asks.
    pub running_native: Option<MethodRef>,
    /// The locks of `java.util.concurrent` that it owns, if they were asked for.
    pub synchronizers: Vec<Global>,
}

impl Snapshot {
    fn new(object: Obj, status: i32, view: &StackView, queued_on: Option<Obj>) -> Option<Self> {
        let is_parked = [Status::Parked as i32, Status::ParkedTimed as i32].contains(&status);
        let awaited = if is_parked { object.get_ref(&PARK_BLOCKER) } else { queued_on };
        let synchronizer = awaited.filter(|blocker| is_parked && SYNCHRONIZER.includes(blocker.class()));
        let owner = synchronizer.and_then(|synchronizer| synchronizer.get_ref(&SYNCHRONIZER_OWNER));
        (status != Status::Terminated as i32).then(|| Self {
            thread: Global::new(object),
            id: object.get(&ID),
            status,
            carrier: None,
            frames: visible_frames(view),
            _keeps_classes: unloading::postpone(),
            monitors: monitors_of(view),
            awaited: awaited.map(Global::new),
            is_parked,
            awaited_from: owner.map(|owner| owner.get(&ID)),
            times_blocked: object.get(&known::THREAD_VM_TIMES_BLOCKED),
            times_waited: object.get(&known::THREAD_VM_TIMES_WAITED),
            contention: None,
            running_native: None,
            synchronizers: Vec::new(),
        })
    }

    fn of_platform_thread(thread: &Thread) -> Option<Self> {
        let (object, view) = (thread.platform_object()?, StackView::of_platform_thread(thread));
        // While a virtual thread waits on its carrier, the status and the monitor are that one's.
        let (status, queued_on) = match ContinuationFrame::of_virtual_thread(thread) {
            Some(_) => (Status::Waiting as i32, None),
            None => (known::THREAD_STATUS.get(object), thread.queued_on()),
        };
        let native_method = || view.java_frames().next().filter(|frame| frame.bci.is_none()).map(|frame| frame.method);
        let runs_elsewhere = status == Status::Runnable as i32 && !std::ptr::eq(thread, threads::current());
        let running_native = runs_elsewhere.then(native_method).flatten();
        Some(Self {
            contention: thread.contention_times(),
            running_native,
            ..Self::new(object, status, &view, queued_on)?
        })
    }

    fn of_mounted(thread: &Thread, object: Obj) -> Option<Self> {
        let carrier = thread.platform_object()?;
        let (status, view) = (known::THREAD_STATUS.get(carrier), StackView::of_mounted_thread(thread)?);
        Some(Self { carrier: Some(Global::new(carrier)), ..Self::new(object, status, &view, thread.queued_on())? })
    }

    /// The platform thread, and the virtual one that is mounted on it.
    fn all_of(thread: &Thread, is_wanted: impl Fn(i64) -> bool) -> impl Iterator<Item = Self> {
        let wants = |object: Option<Obj>| object.is_some_and(|object| is_wanted(object.get(&ID)));
        let platform = wants(thread.platform_object()).then(|| Self::of_platform_thread(thread));
        let mounted = wants(thread.virtual_object()).then(|| Self::of_mounted(thread, thread.virtual_object()?));
        [platform, mounted].into_iter().flatten().flatten()
    }

    fn of_virtual_thread(world: &mut World, wanted: Handle) -> Option<Self> {
        let continuation = |t: &Thread| wanted.get(t).get_ref(&known::VIRTUAL_THREAD_CONTINUATION).map(Obj::address);
        let runs_it = |t: &Thread| ContinuationFrame::all(t).any(|it| Some(it.object(t).address()) == continuation(t));
        if let Some(carrier) = world.threads().find(|thread| runs_it(thread)) {
            return Self::of_mounted(carrier, wanted.get(carrier));
        }
        let t = &*world.current();
        let object = wanted.get(t);
        let view = StackView::of_parked(t, object.get_ref(&known::VIRTUAL_THREAD_CONTINUATION)?);
        Self::new(object, virtual_threads::status_of(object)? as i32, &view, unmounted::awaited_by(object))
    }

    fn queued_on<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        self.awaited.as_ref().filter(|_| !self.is_parked).map(|awaited| awaited.handle().get(t))
    }

    /// The monitors that it owns, each with the depth of the frame that entered it, or -1.
    pub fn owned_monitors(&self, t: &Thread) -> Vec<(Handle<'_>, i32)> {
        let entries = self.monitors.iter().map(|(monitor, depth)| (monitor.handle(), *depth));
        entries.filter(|(monitor, _)| Some(monitor.get(t)) != self.queued_on(t)).collect()
    }
}

/// Each monitor with the depth of its frame among the visible ones, or -1.
fn monitors_of(view: &StackView) -> Vec<(Global, i32)> {
    let mut visible = 0..;
    let depths: Vec<Option<i32>> =
        view.java_frames().map(|frame| is_visible(&frame).then(|| visible.next()).flatten()).collect();
    let describe =
        |held: HeldMonitor| (Global::new(held.object), held.depth.and_then(|depth| depths[depth]).unwrap_or(-1));
    view.held_monitors().into_iter().map(describe).collect()
}

pub fn take_snapshots(t: &mut Thread) -> Vec<Snapshot> {
    take_and_complete(t, |_| true, |_, _| ())
}

/// The threads with these IDs, and those that hold what they wait for.
pub fn take_snapshots_of(t: &mut Thread, ids: &[i64]) -> Vec<Snapshot> {
    let ids: HashSet<i64> = ids.iter().copied().collect();
    take_and_complete(t, |id| ids.contains(&id), |_, _| ())
}

/// Only a synchronizer knows its owner, so this walks the heap.
pub fn take_snapshots_with_synchronizers(t: &mut Thread) -> Vec<Snapshot> {
    take_and_complete(
        t,
        |_| true,
        |world, snapshots| {
            let Some(class) = SYNCHRONIZER.loaded() else { return };
            collection::for_each_reachable(world, |object| {
                let owner = object.is_instance_of(class).then(|| object.get_ref(&SYNCHRONIZER_OWNER)).flatten();
                let Some(id) = owner.map(|owner| owner.get::<i64>(&ID)) else { return };
                if let Some(snapshot) = snapshots.iter_mut().find(|snapshot| snapshot.id == id) {
                    snapshot.synchronizers.push(Global::new(object));
                }
            });
        },
    )
}

fn take_and_complete(
    t: &mut Thread,
    is_wanted: impl Fn(i64) -> bool,
    complete: impl FnOnce(&mut World, &mut [Snapshot]),
) -> Vec<Snapshot> {
    let mut snapshots = stop_the_world(t, |world| {
        let mut snapshots = Vec::from_iter(world.threads().flat_map(|thread| Snapshot::all_of(thread, &is_wanted)));
        let waiting = Vec::from_iter(snapshots.iter().filter(|snapshot| snapshot.awaited.is_some()));
        let holds_up = |thread: &Thread, id: i64| {
            let holds = |waiter: &&Snapshot| waiter.queued_on(thread).is_some_and(|monitor| thread.holds_lock(monitor));
            !is_wanted(id) && waiting.iter().any(|waiter| waiter.awaited_from == Some(id) || holds(waiter))
        };
        let holders =
            world.threads().flat_map(|thread| Vec::from_iter(Snapshot::all_of(thread, |id| holds_up(thread, id))));
        snapshots.extend(Vec::from_iter(holders));
        complete(world, &mut snapshots);
        snapshots
    });
    for index in 0..snapshots.len() {
        if let Some(monitor) = snapshots[index].queued_on(t) {
            let has_entered = |other: &&Snapshot| other.monitors.iter().any(|held| held.0.handle().get(t) == monitor);
            let owner = snapshots.iter().filter(has_entered).find(|other| other.queued_on(t) != Some(monitor));
            snapshots[index].awaited_from = owner.map(|owner| owner.id);
        }
    }
    snapshots
}

/// One thread, if it is alive. It does not tell who holds a monitor that the thread waits for.
pub fn take_snapshot(t: &mut Thread, wanted: Handle) -> Option<Snapshot> {
    if is_virtual(wanted.get(t)) {
        return stop_the_world(t, |world| Snapshot::of_virtual_thread(world, wanted));
    }
    handshake(t, wanted, Snapshot::of_platform_thread)?
}

pub fn with_id(snapshots: &[Snapshot], id: i64) -> Option<&Snapshot> {
    snapshots.iter().find(|snapshot| snapshot.id == id)
}

/// The cycles of threads that wait for each other. In one, each thread waits for the next, and the last for the first.
pub fn deadlocks(all: &[Snapshot], monitors_only: bool) -> Vec<Vec<&Snapshot>> {
    let holder = |&waiter: &usize| {
        let is_stuck = all[waiter].status == Status::Blocked as i32 || all[waiter].is_parked && !monitors_only;
        let id = all[waiter].awaited_from.filter(|_| is_stuck)?;
        all.iter().position(|other| other.id == id)
    };
    let mut is_seen = vec![false; all.len()];
    let cycle_from = |start| {
        let chain = std::iter::successors(Some(start), holder);
        let path: Vec<usize> = chain.take_while(|&index| !std::mem::replace(&mut is_seen[index], true)).collect();
        // A path that ends in an earlier one has no cycle of its own.
        let next = holder(path.last()?)?;
        let entry = path.iter().position(|&index| index == next)?;
        Some(path[entry..].iter().map(|&index| &all[index]).collect())
    };
    (0..all.len()).filter_map(cycle_from).collect()
}
