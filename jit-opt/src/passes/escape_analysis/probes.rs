//! Probes on virtual objects, for tools that need none on what no other thread can see.
//!
//! If the object escapes after all, its last writes and its releases are reported then. A write cannot be reported
//! that late if the thread may have released meanwhile; such an object is allocated where the program says.

use derny_vm::base::options::flags;
use derny_vm::code::optimized::Reason;
use derny_vm::probes::{Event, ProbeRef};

use super::{Analysis, Flow};
use crate::ir::{BlockId, Node, NodeId, Op, Question, Ty};

/// A probe that was dropped: on this object, with this constant index or offset.
#[derive(Clone, Copy, PartialEq)]
pub struct Unreported {
    pub object: NodeId,
    number: Option<NodeId>,
    probe: ProbeRef,
}

impl Analysis<'_> {
    /// Drops the probe, if it can be.
    pub(super) fn virtualize_probe(&mut self, flow: &mut Flow, probe: ProbeRef, inputs: &[NodeId]) -> Option<()> {
        let (object, number) = (*inputs.first()?, inputs.get(1).copied());
        let is_allowed = flags().elide_local_probes && probe.needs().skips_redundant && inputs.len() <= 2;
        (is_allowed && flow.is_virtual(object) && number.is_none_or(|number| self.graph.bits(number).is_some()))
            .then_some(())?;
        let dropped = Unreported { object, number, probe };
        match probe.site.event {
            event if event.is_write() => {
                let place =
                    |write: &Unreported| (write.object, write.number, write.probe.site.field, write.probe.action);
                flow.writes.retain(|earlier| place(earlier) != place(&dropped));
                flow.writes.push(dropped);
            }
            // An extra one only adds order, so it does not matter on which path they lie.
            Event::Release(_) | Event::Freeze => self.allocations.get_mut(&object)?.releases.push(dropped),
            _ => {}
        }
        Some(())
    }

    /// These writes can no longer be reported.
    pub(super) fn lose_writes(&mut self, writes: impl IntoIterator<Item = Unreported>) {
        for write in writes {
            self.allocations.get_mut(&write.object).expect("the object is tracked").has_lost_writes = true;
        }
    }

    /// `op` stays in the code.
    pub(super) fn pass_with_writes(&mut self, flow: &mut Flow, op: Op, kept: &mut Vec<NodeId>) {
        match op {
            Op::Call { .. } | Op::Throw(_) | Op::RuntimeProbe(_) => self.lose_writes(flow.writes.drain(..)),
            Op::Probe { probe, .. } if matches!(probe.site.event, Event::Release(_)) => {
                self.lose_writes(flow.writes.drain(..))
            }
            // Code that is compiled before it has run is sure to leave through such a guard.
            Op::Guard(test, Reason::Unlinked) if test.question == Question::Always => {
                while let Some(write) = flow.writes.first() {
                    self.materialize(flow, write.object, kept);
                }
            }
            _ => {}
        }
    }

    /// The writes that are unreported on all ways in, to the objects that are `kept`. The others are lost.
    pub(super) fn merge_writes(&mut self, predecessors: &[BlockId], kept: &[NodeId]) -> Vec<Unreported> {
        let all = Vec::from_iter(predecessors.iter().map(|from| self.exits[from.index()].writes.clone()));
        let is_common = |write: &Unreported| all.iter().all(|writes| writes.contains(write));
        self.lose_writes(all.iter().flatten().copied().filter(|write| !is_common(write)));
        all[0].iter().copied().filter(|write| is_common(write) && kept.contains(&write.object)).collect()
    }

    /// The object `id` has been allocated as `real`.
    pub(super) fn report_late(&mut self, flow: &mut Flow, id: NodeId, real: NodeId, nodes: &mut Vec<NodeId>) {
        let allocation = &self.allocations[&id];
        if allocation.has_lost_writes {
            self.banned.insert(id);
        }
        let writes = flow.writes.extract_if(.., |write| write.object == id);
        for Unreported { number, probe, .. } in writes.chain(allocation.releases.iter().copied()) {
            let inputs = Vec::from_iter([real].into_iter().chain(number));
            nodes.push(self.graph.add_node(Node::new(Op::Probe { probe, is_pretested: false }, Ty::Void, &inputs)));
        }
    }
}
