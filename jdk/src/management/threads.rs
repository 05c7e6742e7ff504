//! `ThreadMXBean`: descriptions of platform threads, their processor times and their deadlocks.

use derny_classfile::Kind;
use derny_vm::classes::{Class, known};
use derny_vm::known_members;
use derny_vm::object::{new_array, new_instance};
use derny_vm::runtime::calls::Value;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, Result};
use derny_vm::threads::{Global, Handle, Thread};

use crate::marshal::object_array;
use crate::threads::snapshot::{Snapshot, deadlocks, take_snapshots, with_id};
use crate::threads::{THREAD, is_virtual, registry};

known_members! {
    THREAD_INFO = "java/lang/management/ThreadInfo" {}
}

const INFO_CONSTRUCTOR: &str = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
                                [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";

#[derive(Clone, Copy)]
struct Detail {
    /// Negative for the whole stack.
    max_depth: i32,
    monitors: bool,
    synchronizers: bool,
}

/// The synchronizers that a thread owns and another is parked for. Finding the rest would take a walk of the heap.
fn contended_synchronizers(t: &Thread, all: &[Snapshot], owner: &Snapshot) -> Vec<Handle> {
    let waiters = all.iter().filter(|other| other.is_parked && other.awaited_from == Some(owner.id));
    let mut found: Vec<Handle> = waiters.filter_map(|waiter| waiter.awaited.as_ref()).map(Global::handle).collect();
    found.sort_by_key(|synchronizer| synchronizer.get(t).address());
    found.dedup_by_key(|synchronizer| synchronizer.get(t).address());
    found
}

fn info(t: &mut Thread, all: &[Snapshot], snapshot: &Snapshot, detail: Detail) -> Result<Handle> {
    let depth = snapshot.frames.len().min(usize::try_from(detail.max_depth).unwrap_or(usize::MAX));
    let trace = crate::stack::trace_elements(t, &snapshot.frames[..depth])?;
    let owned = snapshot.owned_monitors(t).into_iter().filter(|&(_, frame)| detail.monitors && frame < depth as i32);
    let (monitors, frames): (Vec<Handle>, Vec<i32>) = owned.unzip();
    let monitor_frames = new_array(t, Class::primitive_array(Kind::Int), frames.len() as i32)?;
    monitor_frames.get(t).set_elements(0, &frames);
    let synchronizers = if detail.synchronizers { contended_synchronizers(t, all, snapshot) } else { vec![] };
    let info_class = THREAD_INFO.get(t)?;
    let owner = snapshot.awaited_from.and_then(|id| with_id(all, id));
    // How long a thread has blocked or waited is not kept.
    let time = Value::Long(-1);
    let arguments = [
        snapshot.thread.handle().into(),
        snapshot.status.into(),
        snapshot.awaited.as_ref().map(Global::handle).into(),
        owner.map(|owner| owner.thread.handle()).into(),
        snapshot.times_blocked.into(),
        time,
        snapshot.times_waited.into(),
        time,
        trace.into(),
        object_array(t, &known::OBJECT, &monitors, |_, &monitor| Ok(monitor))?.into(),
        monitor_frames.into(),
        object_array(t, &known::OBJECT, &synchronizers, |_, &synchronizer| Ok(synchronizer))?.into(),
    ];
    new_instance(t, info_class, INFO_CONSTRUCTOR, &arguments)
}

/// Describes the threads with `ids`, or all for null. One that is virtual or not alive gets null.
pub fn dump(
    t: &mut Thread,
    ids: Option<Handle>,
    monitors: bool,
    synchronizers: bool,
    max_depth: i32,
) -> Result<Handle> {
    let all = take_snapshots(t);
    let listed: Vec<&Snapshot> = all.iter().filter(|snapshot| !is_virtual(snapshot.thread.handle().get(t))).collect();
    let ids =
        ids.map_or_else(|| listed.iter().map(|snapshot| snapshot.id).collect(), |ids| ids.get(t).elements_to_vec());
    let detail = Detail { max_depth, monitors, synchronizers };
    object_array(t, &THREAD_INFO, &ids, |t, &id| {
        listed.iter().find(|snapshot| snapshot.id == id).map(|snapshot| info(t, &all, snapshot, detail)).transpose()
    })
}

pub fn fill_infos(t: &mut Thread, ids: Handle, max_depth: i32, infos: Handle) -> Result<i32> {
    let made = dump(t, Some(ids), false, false, max_depth)?;
    let count = made.get(t).length() as i32;
    derny_vm::object::arrays::copy(t, made, 0, infos, 0, count).map(|()| 0)
}

/// The threads that wait for each other in a cycle, or null.
pub fn find_deadlocks(t: &mut Thread, monitors_only: bool) -> Result<Option<Handle>> {
    let all = take_snapshots(t);
    let is_platform = |snapshot: &&Snapshot| !is_virtual(snapshot.thread.handle().get(t));
    let cycles = deadlocks(&all, monitors_only).into_iter().filter(|cycle| cycle.iter().all(is_platform));
    let stuck: Vec<&Snapshot> = cycles.flatten().collect();
    (!stuck.is_empty())
        .then(|| object_array(t, &THREAD, &stuck, |_, snapshot| Ok(snapshot.thread.handle())))
        .transpose()
}

/// In nanoseconds, or -1 if the thread is not alive. The ID zero stands for the caller.
pub fn processor_time(_: &mut Thread, id: i64, with_system_time: bool) -> i64 {
    registry::processor_time(id, with_system_time).map_or(-1, |time| time.as_nanos() as i64)
}

pub fn fill_processor_times(t: &mut Thread, ids: Handle, times: Handle, with_system_time: bool) -> Result<()> {
    let mut values = ids.get(t).elements_to_vec::<i64>();
    if values.len() != times.get(t).length() {
        return ILLEGAL_ARGUMENT.throw(t, "there must be as many times as thread IDs");
    }
    values.iter_mut().for_each(|value| *value = processor_time(t, *value, with_system_time));
    times.get(t).set_elements(0, &values);
    Ok(())
}
