//! Says what each thread of a deadlock waits for.

use std::fmt::Write;

use derny_vm::base::output::printable_lines;
use derny_vm::code::frames::java_frames;
use derny_vm::model::classes::lookup::find_field;
use derny_vm::model::object::Obj;
use derny_vm::probes::virtual_threads::name_of;
use derny_vm::threads::safepoint::stop_the_world;
use derny_vm::threads::{Thread, WaitReason};

use super::context::is_visible;
use super::run::{Run, State, thread_name, waiting_in_words};
use crate::races::describe as describe_frame;

const MOST_FRAMES: usize = 16;

/// The address of each of the program's threads, and why it waits.
pub fn waits_in(run: &Run) -> Vec<(usize, WaitReason)> {
    let seats = run.live.iter().map(|&seat| &run.seats[seat]).filter(|seat| !seat.is_housekeeper);
    let waits = seats.filter_map(|seat| match seat.state {
        State::Blocked(wait) if wait.reason != WaitReason::LastThread => Some((seat.address, wait.reason)),
        _ => None,
    });
    waits.collect()
}

fn field<'t>(object: Obj<'t>, name: &str, descriptor: &str) -> Option<Obj<'t>> {
    object.get_ref(find_field(object.class(), name, descriptor)?)
}

/// The object that `t` waits for, and who holds it.
fn cause(t: &Thread, reason: WaitReason, all: &[&Thread]) -> Option<String> {
    let object = t.queued_on().or_else(|| field(t.object()?, "parkBlocker", "Ljava/lang/Object;"))?;
    let owner = match reason {
        WaitReason::Monitor => {
            let holds = |other: &&&Thread| other.holds_lock(object) && other.queued_on() != Some(object);
            all.iter().find(holds).map(|owner| thread_name(owner))
        }
        _ => field(object, "exclusiveOwnerThread", "Ljava/lang/Thread;").map(name_of),
    };
    Some(format!(" (a {}{})", object.class(), owner.map_or(String::new(), |name| format!(" that \"{name}\" holds"))))
}

pub fn describe(t: &mut Thread, waits: &[(usize, WaitReason)]) {
    let mut text = "derny: deadlock: no thread can go on\n".to_owned();
    stop_the_world(t, |world| {
        let all = Vec::from_iter(world.threads().map(|thread| &*thread));
        for &(address, reason) in waits {
            // An idle carrier or timer of virtual threads is no part of it.
            let is_programs = |thread: &&&Thread| !thread.is_scheduler() || thread.virtual_object().is_some();
            let Some(thread) = all.iter().find(|thread| thread.address() == address).filter(is_programs) else {
                continue;
            };
            let cause = cause(thread, reason, &all).unwrap_or_default();
            _ = writeln!(text, "  \"{}\" {}{cause}", thread_name(thread), waiting_in_words(reason));
            for frame in java_frames(thread).filter(is_visible).take(MOST_FRAMES) {
                _ = writeln!(text, "\tat {}", describe_frame(frame));
            }
        }
    });
    eprint!("{}", printable_lines(&text));
}
