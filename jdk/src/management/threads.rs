//! `ThreadMXBean`: descriptions of platform threads, their processor times, what they allocate, and their deadlocks.

use std::collections::HashMap;

use derny_classfile::Kind;
use derny_vm::model::classes::{Class, known};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, Result};
use derny_vm::runtime::objects::{array_copy, new_array, new_instance};
use derny_vm::threads::contention::Times;
use derny_vm::threads::safepoint::stop_the_world;
use derny_vm::threads::{Parker, Thread};

use crate::marshal::{handle_array, nullable_array, object_array};
use crate::threads::snapshot::{
    Snapshot, deadlocks, take_snapshots, take_snapshots_of, take_snapshots_with_synchronizers, with_id,
};
use crate::threads::{ID, THREAD, is_virtual, registry};

known_members! {
    THREAD_INFO = "java/lang/management/ThreadInfo" {}
}

const INFO_CONSTRUCTOR: &str = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
                                [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";

/// A bit that the library takes out of a thread's status.
const IN_NATIVE: i32 = 0x40_0000;

#[derive(Clone, Copy)]
struct Detail {
    /// Negative for the whole stack.
    max_depth: i32,
    monitors: bool,
}

fn info<'s>(t: &mut Thread<'s>, all: &[Snapshot], snapshot: &Snapshot, detail: Detail) -> Result<Handle<'s>> {
    let depth = snapshot.frames.len().min(usize::try_from(detail.max_depth).unwrap_or(usize::MAX));
    let trace = crate::stack::trace_elements(t, &snapshot.frames[..depth])?;
    let owned = snapshot.owned_monitors(t).into_iter().filter(|&(_, frame)| detail.monitors && frame < depth as i32);
    let (monitors, frames): (Vec<Handle>, Vec<i32>) = owned.unzip();
    let monitor_frames = new_array(t, Class::primitive_array(Kind::Int), frames.len() as i32)?;
    monitor_frames.get(t).set_elements(0, &frames);
    let info_class = THREAD_INFO.get(t)?;
    let owner = snapshot.awaited_from.and_then(|id| with_id(all, id));
    let milliseconds = |times: Times| [times.blocked, times.waited].map(|time| time.as_millis() as i64);
    let [time_blocked, time_waited] = snapshot.contention.map_or([-1; 2], milliseconds);
    let arguments = [
        snapshot.thread.handle().into(),
        (snapshot.status
            | if snapshot.running_native.is_some_and(|method| crate::natives::built_in(method).is_none()) {
                IN_NATIVE
            } else {
                0
            })
        .into(),
        snapshot.awaited.as_ref().map(Global::handle).into(),
        owner.map(|owner| owner.thread.handle()).into(),
        snapshot.times_blocked.into(),
        time_blocked.into(),
        snapshot.times_waited.into(),
        time_waited.into(),
        trace.into(),
        handle_array(t, &known::OBJECT, &monitors)?.into(),
        monitor_frames.into(),
        object_array(t, &known::OBJECT, &snapshot.synchronizers, |t, synchronizer| Ok(t.handle(synchronizer.get(t))))?
            .into(),
    ];
    new_instance(t, info_class, INFO_CONSTRUCTOR, &arguments)
}

/// Describes the threads with `ids`, or all for null. One that is virtual or not alive gets null.
pub fn dump<'s>(
    t: &mut Thread<'s>,
    ids: Option<Handle>,
    monitors: bool,
    synchronizers: bool,
    max_depth: i32,
) -> Result<Handle<'s>> {
    let ids: Option<Vec<i64>> = ids.map(|ids| ids.get(t).elements_to_vec());
    let all = match &ids {
        _ if synchronizers => take_snapshots_with_synchronizers(t),
        Some(ids) => take_snapshots_of(t, ids),
        None => take_snapshots(t),
    };
    let listed: Vec<&Snapshot> = all.iter().filter(|snapshot| !is_virtual(snapshot.thread.handle().get(t))).collect();
    let ids = ids.unwrap_or_else(|| listed.iter().map(|snapshot| snapshot.id).collect());
    let detail = Detail { max_depth, monitors };
    nullable_array(t, &THREAD_INFO, &ids, |t, &id| {
        listed.iter().find(|snapshot| snapshot.id == id).map(|snapshot| info(t, &all, snapshot, detail)).transpose()
    })
}

pub fn fill_infos(t: &mut Thread, ids: Handle, max_depth: i32, infos: Handle) -> Result<i32> {
    let made = dump(t, Some(ids), false, false, max_depth)?;
    let count = made.get(t).length() as i32;
    array_copy::copy(t, made, 0, infos, 0, count).map(|()| 0)
}

/// The threads that wait for each other in a cycle, or null.
pub fn find_deadlocks<'s>(t: &mut Thread<'s>, monitors_only: bool) -> Result<Option<Handle<'s>>> {
    let all = take_snapshots(t);
    let is_platform = |snapshot: &&Snapshot| !is_virtual(snapshot.thread.handle().get(t));
    let cycles = deadlocks(&all, monitors_only).into_iter().filter(|cycle| cycle.iter().all(is_platform));
    let stuck: Vec<&Snapshot> = cycles.flatten().collect();
    (!stuck.is_empty())
        .then(|| object_array(t, &THREAD, &stuck, |t, snapshot| Ok(t.handle(snapshot.thread.get(t)))))
        .transpose()
}

/// In nanoseconds, or -1 if the thread is not alive. The ID zero stands for the caller.
pub fn processor_time(_: &mut Thread, id: i64, with_system_time: bool) -> i64 {
    registry::processor_time(id, with_system_time).map_or(-1, |time| time.as_nanos() as i64)
}

/// Stores in `figures` what `measure` makes of each of `ids`.
fn fill_figures(
    t: &mut Thread,
    ids: Handle,
    figures: Handle,
    measure: impl FnOnce(&mut Thread, &[i64]) -> Vec<i64>,
) -> Result<()> {
    let ids = ids.get(t).elements_to_vec::<i64>();
    if ids.len() != figures.get(t).length() {
        return ILLEGAL_ARGUMENT.throw(t, "there must be as many results as thread IDs");
    }
    let values = measure(t, &ids);
    figures.get(t).set_elements(0, &values);
    Ok(())
}

pub fn fill_processor_times(t: &mut Thread, ids: Handle, times: Handle, with_system_time: bool) -> Result<()> {
    fill_figures(t, ids, times, |t, ids| ids.iter().map(|&id| processor_time(t, id, with_system_time)).collect())
}

/// -1 for a thread that is virtual or not alive.
fn allocated_by_each(t: &mut Thread, ids: &[i64]) -> Vec<i64> {
    let figures: HashMap<i64, i64> = stop_the_world(t, |world| {
        let figure = |thread: &mut Thread| {
            let object = thread.platform_object().filter(|&object| Parker::of(object).is_some())?;
            Some((object.get(&ID), thread.allocated_bytes() as i64))
        };
        world.threads().filter_map(figure).collect()
    });
    ids.iter().map(|id| figures.get(id).copied().unwrap_or(-1)).collect()
}

/// The ID zero stands for the caller, whose figure takes no safepoint.
pub fn allocated_bytes(t: &mut Thread, id: i64) -> i64 {
    if id == 0 { t.allocated_bytes() as i64 } else { allocated_by_each(t, &[id])[0] }
}

pub fn fill_allocated_bytes(t: &mut Thread, ids: Handle, sizes: Handle) -> Result<()> {
    fill_figures(t, ids, sizes, allocated_by_each)
}

pub fn find_monitor_deadlocks<'s>(t: &mut Thread<'s>) -> Result<Option<Handle<'s>>> {
    find_deadlocks(t, true)
}
