//! The probes of the interpreter, and of baseline instructions that were not linked when they were compiled.
//!
//! While probes are on, the interpreter dispatches through a prelude that calls [`at_instruction`], unless the
//! instruction is known to be *clear*. That is a byte at a fixed distance from its opcode.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::emergencies::fatal;
use derny_base::memory::{METADATA, Mapping};
use derny_classfile::{Condition, Insn, Kind};
use derny_code::frames::{FrameKind, Progress, Word, calling_frame, layout};
use derny_model::Kept;
use derny_model::classes::MethodRef;
use derny_model::object::Obj;
use derny_model::values::identity::are_same;
use derny_runtime::entries::quickening::link_instruction;
use derny_runtime::errors::Result;
use derny_threads::Thread;
use derny_threads::locks::RECURSIVE;
use derny_threads::probe_state::masks::Clear;

use crate::fire::Target;
use crate::plan::{MethodPlan, Probes, plan_of};
use crate::probe::{Filter, ProbeRef, Subject};

static CLEAR: LazyLock<Mapping> = LazyLock::new(|| {
    Mapping::anywhere(METADATA.len()).unwrap_or_else(|error| fatal(&format!("no room for probes: {error}")))
});

/// What to add to the address of an opcode, for the byte that is set once its instruction is known to be clear.
pub fn clear_byte_distance() -> usize {
    CLEAR.range().start - METADATA.start
}

fn clear_byte(opcode: &AtomicU8) -> &'static AtomicU8 {
    let address = std::ptr::from_ref(opcode).addr();
    assert!(METADATA.contains(&address));
    // SAFETY: the mapping has a byte for each of the metadata range.
    unsafe { AtomicU8::from_ptr((address + clear_byte_distance()) as *mut u8) }
}

/// The interpreter's copy of a method is about to be freed, so its addresses may come to hold other instructions.
pub(crate) fn forget_bytecode(bytecode: &[AtomicU8]) {
    bytecode.iter().for_each(|opcode| clear_byte(opcode).store(0, Relaxed));
}

/// An unoptimized frame that has called the runtime, with all operands in their slots.
#[derive(Clone, Copy)]
struct Stopped {
    method: MethodRef,
    plan: Kept<MethodPlan>,
    bci: usize,
    fp: Word,
    top: Word,
}

impl Stopped {
    /// The first argument is the address of the top operand.
    fn calling(t: &Thread) -> Self {
        let frame = calling_frame(t);
        let FrameKind::Unoptimized { method, bci, .. } = frame.kind else { unreachable!("optimized code is linked") };
        // SAFETY: the descriptions of these entries say so.
        let top = unsafe { Word::at(t.arguments()[0]) };
        Self { method, plan: plan_of(method).expect("probes are on"), bci, fp: frame.fp, top }
    }

    fn operand(self, depth: u8) -> usize {
        self.top.offset(8 * i32::from(depth)).get()
    }

    fn target(self, t: &Thread, subject: Subject) -> Target {
        let (object, number) = match subject {
            Subject::None => (0, 0),
            Subject::Operand(depth) => (self.operand(depth), 0),
            Subject::Element(depth) => (self.operand(depth), self.operand(depth - 1) as u32 as usize),
            Subject::Mirror(class) => (class.mirror_address() as usize, 0),
            Subject::Local(slot) => (self.fp.offset(layout::slot_offset(slot.into())).get(), 0),
            Subject::LastLock => (t.context.locks.entries().last().map_or(0, |entry| entry & !RECURSIVE), 0),
        };
        Target { object, number, value: self.operand(0) as u64 }
    }

    /// Whether the instruction passes its checks.
    fn will_happen(self, t: &Thread, subject: Subject) -> bool {
        let Target { object, number, value } = self.target(t, subject);
        // SAFETY: the subject is a reference in the frame.
        let Some(object) = (unsafe { Obj::from_address(object) }) else { return false };
        let is_storable = || match (self.method.body().code().at(self.bci).0, object.class().component) {
            (Insn::ArrayStore(Kind::Reference), Some(component)) => {
                // SAFETY: the top operand of `aastore` is a reference.
                unsafe { Obj::from_address(value as usize) }.is_none_or(|value| value.is_instance_of(component))
            }
            _ => true,
        };
        !matches!(subject, Subject::Element(_)) || number < object.length() && is_storable()
    }

    fn fire(self, t: &mut Thread, probes: &[ProbeRef], started: usize) -> Result<()> {
        probes.iter().skip(started).try_for_each(|probe| {
            let [object, number] = t.context.probes.remembered.get();
            let target = if probe.outlives_subject() {
                Target { object, number, value: self.operand(0) as u64 }
            } else {
                self.target(t, probe.subject)
            };
            probe.fire(t, Some(self.fp), target, false)
        })
    }

    fn fire_leading(self, t: &mut Thread, started: usize) -> Result<()> {
        let result = self.fire(t, self.plan.leading(self.bci).unwrap_or_default(), started);
        t.context.probes.remembered.take();
        result
    }

    fn link(self, t: &mut Thread) -> Result<Kept<Probes>> {
        let is_ready = |probes: &Kept<Probes>| probes.initializes.is_none_or(|class| class.is_initialized());
        if let Some(probes) = self.plan.at(self.bci).filter(is_ready) {
            return Ok(probes);
        }
        link_instruction(t, self.method, self.bci)?;
        Ok(self.plan.at(self.bci).expect("the instruction is linked"))
    }

    /// Says whether probes are due after the instruction.
    fn fire_before(self, t: &mut Thread, started: usize) -> Result<bool> {
        let probes = self.link(t)?;
        if probes.checked_subject().is_some_and(|subject| !self.will_happen(t, subject)) {
            return Ok(false);
        }
        self.fire(t, &probes.before, started)?;
        if !probes.edges.is_empty() {
            probes.edges_to(self.branch_target()).for_each(|counter| counter.add(t, 1));
        }
        if let Some(probe) = probes.after.iter().find(|probe| probe.outlives_subject()) {
            let target = self.target(t, probe.subject);
            t.context.probes.remembered.set([target.object, target.number]);
        }
        Ok(!probes.after.is_empty())
    }

    fn branch_target(self) -> usize {
        let value = |kind, depth| match kind {
            Kind::Reference => self.operand(depth) as i64,
            _ => (self.operand(depth) as i32).into(),
        };
        let (insn, next) = self.method.body().code().at(self.bci);
        let (order, condition, target) = match insn {
            Insn::IfZero(kind, condition, target) => (value(kind, 0).cmp(&0), condition, target),
            Insn::IfCompare(Kind::Reference, condition, target) => {
                // SAFETY: both operands are references, and nothing here collects.
                let [left, right] = [1, 0].map(|depth| unsafe { Obj::from_address(self.operand(depth)) });
                (are_same(left, right).cmp(&true), condition, target)
            }
            Insn::IfCompare(kind, condition, target) => (value(kind, 1).cmp(&value(kind, 0)), condition, target),
            Insn::Switch(switch) => {
                return switch
                    .cases()
                    .find(|case| case.0 == self.operand(0) as i32)
                    .map_or(switch.default(), |case| case.1);
            }
            _ => unreachable!("only branches have edges"),
        };
        let is_taken = match condition {
            Condition::Eq => order.is_eq(),
            Condition::Ne => order.is_ne(),
            Condition::Lt => order.is_lt(),
            Condition::Ge => order.is_ge(),
            Condition::Gt => order.is_gt(),
            Condition::Le => order.is_le(),
        };
        if is_taken { target } else { next }
    }

    /// Spares later visits the call, if the instruction is known by now to have nothing to do with probes.
    fn clear_if_idle(self) {
        let clearness = |probes: &Probes| {
            let is_quiet_after = probes.edges.is_empty() && probes.after.iter().all(|probe| probe.is_idle());
            let mut busy = probes.before.iter().filter(|probe| !probe.is_idle()).peekable();
            let clear = if busy.peek().is_none() { Clear::Always } else { Clear::WithoutInterest };
            (is_quiet_after && busy.all(|probe| probe.filter == Filter::Sampled)).then_some(clear)
        };
        if self.plan.leading(self.bci).is_some_and(<[_]>::is_empty)
            && self.plan.arrival(self.bci).is_empty()
            && let Some(clear) = self.plan.at(self.bci).as_deref().and_then(clearness)
        {
            clear_byte(&self.method.body().quickened[self.bci]).store(clear as u8, Relaxed);
        }
    }
}

/// The interpreter is about to run an instruction.
pub(crate) fn at_instruction(t: &mut Thread) -> Result<()> {
    let frame = Stopped::calling(t);
    let word = frame.fp.offset(layout::PROGRESS);
    let progress = Progress::decode(word.get_half(), frame.bci);
    // SAFETY: only probes read this word.
    let note = |progress: Progress| unsafe { word.set_half(progress.encode()) };
    note(Progress::default());
    let mut started = usize::from(progress.started);
    if progress.is_leading {
        frame.fire_leading(t, std::mem::take(&mut started))?;
    }
    let arrival = frame.plan.arrival(frame.bci);
    frame.fire(t, arrival, started)?;
    if frame.fire_before(t, started.saturating_sub(arrival.len()))? {
        note(Progress::LEADING);
    }
    frame.clear_if_idle();
    Ok(())
}

/// Baseline code is about to run an instruction whose probes it does not know.
pub(crate) fn before_unlinked(t: &mut Thread) -> Result<()> {
    let frame = Stopped::calling(t);
    frame.fire_before(t, 0)?;
    frame.clear_if_idle();
    Ok(())
}

/// It has run that instruction, and stands at the next.
pub(crate) fn after_unlinked(t: &mut Thread) -> Result<()> {
    Stopped::calling(t).fire_leading(t, 0)
}
