//! Exceptions, where they are thrown and as they leave methods. The program cannot take a further error there.

use derny_code::frames::java_frames;
use derny_model::classes::MethodRef;
use derny_model::handles::{Global, Handle, Strength};
use derny_threads::Thread;

use crate::caches::ThreadCaches;
use crate::fire::Target;
use crate::plan::{self, Operation, plan_of};
use crate::probe::ProbeRef;
use crate::setup::needs;
use crate::site::{Description, Event};

fn fire_quietly(t: &mut Thread, probes: &[ProbeRef], exception: Handle) {
    for probe in probes {
        _ = probe.fire(t, None, Target { object: exception.get(t).address(), ..Target::default() }, true);
    }
}

pub(crate) fn throwing(t: &mut Thread, exception: Handle, is_by_athrow: bool) {
    // The instruction that these were kept for has failed.
    t.context.probes.reported.take();
    t.context.probes.remembered.take();
    if !needs().sees_throws {
        return;
    }
    let passing = ThreadCaches::of(t).passing.take().map(|passing| passing.address());
    let frame = java_frames(t).find_map(|frame| Some((frame.method, frame.bci?)));
    if let Some((method, bci)) = frame.filter(|_| is_by_athrow || passing != Some(exception.get(t).address())) {
        let probes = plan::of_call_by(t, Description::new(Event::Throw, method, bci), Operation::Single);
        fire_quietly(t, &probes.after, exception);
    }
}

pub(crate) fn passing_on(t: &Thread, exception: Handle) {
    if needs().sees_throws {
        ThreadCaches::of(t).passing.set(Some(Global::with_strength(exception.get(t), Strength::Weak)));
    }
}

pub(crate) fn unwound(t: &mut Thread, method: MethodRef, exception: Handle) {
    plan_of(method).inspect(|plan| fire_quietly(t, plan.unwinding(), exception));
}
