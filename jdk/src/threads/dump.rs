//! The listing of all threads, their stacks, their locks and their deadlocks, in the layout that tools know from
//! HotSpot. It runs no Java code, so it works when a program is stuck.

use std::fmt::Write;

use derny_vm::base::options::flags;
use derny_vm::base::output;
use derny_vm::base::output::printable;
use derny_vm::code::frames::JavaFrame;
use derny_vm::model::classes::known;
use derny_vm::model::handles::Handle;
use derny_vm::threads::{Status, Thread};

use super::snapshot::{Snapshot, deadlocks, take_snapshots, take_snapshots_with_synchronizers};
use super::{NORMAL_PRIORITY, PRIORITY, is_daemon, is_virtual, name_of};

const STATES: [(Status, &str); 7] = [
    (Status::Runnable, "RUNNABLE"),
    (Status::Sleeping, "TIMED_WAITING (sleeping)"),
    (Status::Waiting, "WAITING (on object monitor)"),
    (Status::WaitingTimed, "TIMED_WAITING (on object monitor)"),
    (Status::Parked, "WAITING (parking)"),
    (Status::ParkedTimed, "TIMED_WAITING (parking)"),
    (Status::Blocked, "BLOCKED (on object monitor)"),
];

pub fn describe_frame(JavaFrame { method, bci }: JavaFrame) -> String {
    let class = method.class();
    let file = class.file().and_then(|file| file.source_file()).unwrap_or("Unknown Source");
    let place = match bci.map(|bci| method.line(bci)) {
        Some(Some(line)) => format!("{file}:{line}"),
        Some(None) => file.to_owned(),
        None => "Native Method".to_owned(),
    };
    format!("\tat {}\n", printable(&format!("{}.{}({place})", method.class(), method.name())))
}

/// The identity hash stands in for an address, since it stays the same from one dump to the next.
fn describe_lock(t: &Thread, lock: Handle) -> String {
    let (lock, class) = (lock.get(t), lock.class(t));
    let mirrored = if known::CLASS.is(class) { format!(" for {}", lock.mirrored_class()) } else { String::new() };
    format!("<{:#018x}> (a {})", lock.identity_hash(t), printable(&format!("{class}{mirrored}")))
}

fn describe_wait(t: &Thread, snapshot: &Snapshot) -> Option<String> {
    let action = match snapshot.status {
        _ if snapshot.is_parked => "parking to wait for ",
        status if status == Status::Blocked as i32 => "waiting to lock",
        _ => "waiting on",
    };
    Some(format!("{action} {}", describe_lock(t, snapshot.awaited.as_ref()?.handle())))
}

fn quoted_name(t: &Thread, snapshot: &Snapshot) -> String {
    format!("\"{}\"", printable(&name_of(snapshot.thread.handle().get(t))))
}

fn describe_stack(t: &Thread, snapshot: &Snapshot) -> String {
    let (mut text, monitors) = (String::new(), snapshot.owned_monitors(t));
    for (&frame, depth) in snapshot.frames.iter().zip(0..) {
        text += &describe_frame(frame);
        if let Some(wait) = describe_wait(t, snapshot).filter(|_| depth == 0) {
            _ = writeln!(text, "\t- {wait}");
        }
        for &(monitor, _) in monitors.iter().filter(|&&(_, holder)| holder == depth) {
            _ = writeln!(text, "\t- locked {}", describe_lock(t, monitor));
        }
    }
    if flags().print_concurrent_locks {
        let locks = snapshot.synchronizers.iter().map(|lock| format!("\t- {}\n", describe_lock(t, lock.handle())));
        let locks = if snapshot.synchronizers.is_empty() { "\t- None\n".into() } else { String::from_iter(locks) };
        _ = write!(text, "\n   Locked ownable synchronizers:\n{locks}");
    }
    text
}

fn describe_thread(t: &Thread, snapshot: &Snapshot) -> String {
    let object = snapshot.thread.handle().get(t);
    let (_, state) = STATES.iter().find(|row| row.0 as i32 == snapshot.status).unwrap_or(&STATES[0]);
    let sort = match is_daemon(object) {
        _ if is_virtual(object) => " virtual",
        true => " daemon",
        false => "",
    };
    let (name, id, priority) = (
        quoted_name(t, snapshot),
        snapshot.id,
        if is_virtual(object) { NORMAL_PRIORITY } else { PRIORITY.get(object) },
    );
    format!("\n{name} #{id}{sort} prio={priority}\n   java.lang.Thread.State: {state}\n{}", describe_stack(t, snapshot))
}

fn describe_deadlock(t: &Thread, cycle: &[&Snapshot]) -> String {
    let mut text = "\nFound one Java-level deadlock:\n=============================\n".to_owned();
    for (waiter, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
        let (name, wait) = (quoted_name(t, waiter), describe_wait(t, waiter).unwrap_or_default());
        _ = writeln!(text, "{name}:\n  {wait},\n  which is held by {}", quoted_name(t, holder));
    }
    text
}

pub fn print(t: &mut Thread) {
    let all = if flags().print_concurrent_locks { take_snapshots_with_synchronizers(t) } else { take_snapshots(t) };
    let cycles = deadlocks(&all, false);
    let mut text = "Full thread dump Derny:\n".to_owned();
    text.extend(all.iter().map(|snapshot| describe_thread(t, snapshot)));
    text.extend(cycles.iter().map(|cycle| describe_deadlock(t, cycle)));
    match cycles.len() {
        0 => {}
        1 => text += "\nFound 1 deadlock.\n",
        count => _ = writeln!(text, "\nFound {count} deadlocks."),
    }
    t.while_stopped(|| output::print_line(format_args!("{text}")));
}
