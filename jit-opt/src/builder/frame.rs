//! The abstract frame: which node each local and operand holds, and how frames are merged and recorded.

use derny_classfile::Kind;
use derny_vm::code::frames::{Progress, layout};
use smallvec::SmallVec;

use super::{Builder, Edge};
use crate::ir::{BlockId, HeldLock, Node, NodeId, Op, State, StateId, Ty};

/// A long or double is in the first of its two slots.
#[derive(Clone, Default)]
pub struct Frame {
    pub locals: Vec<Option<NodeId>>,
    /// Popped operands stay here until something is pushed, so a state can still name them.
    pub stack: Vec<Option<NodeId>>,
    pub depth: usize,
    pub locks: SmallVec<[HeldLock; 1]>,
}

impl Frame {
    pub fn push(&mut self, kind: Kind, value: NodeId) {
        self.stack.truncate(self.depth);
        self.stack.extend([Some(value), None].into_iter().take(kind.slots()));
        self.depth = self.stack.len();
    }

    pub fn pop(&mut self, kind: Kind) -> NodeId {
        self.depth -= kind.slots();
        self.stack[self.depth].expect("verified code pops what it has pushed")
    }

    pub fn top(&self) -> Option<NodeId> {
        self.stack[..self.depth].last().copied().flatten()
    }

    /// The locals, then the operands.
    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Option<NodeId>> {
        self.locals.iter_mut().chain(&mut self.stack[..self.depth])
    }

    pub fn slot(&self, index: usize) -> Option<NodeId> {
        self.locals.get(index).unwrap_or_else(|| &self.stack[index - self.locals.len()]).to_owned()
    }
}

impl Builder<'_> {
    /// The state of the current frame at `bci`, with `depth` operands.
    pub fn state_at(&mut self, bci: usize, depth: usize) -> StateId {
        self.state_with(bci, depth, Progress::default())
    }

    /// The state of the current frame while it waits for the call that it is making.
    pub fn call_state(&mut self) -> StateId {
        let Progress { is_leading, started, .. } = self.cursor.progress;
        let in_snippet = Progress { is_leading, started: started + 1, is_in_snippet: true };
        self.state_with(
            self.cursor.bci,
            self.frame.depth,
            if self.cursor.calls_snippet { in_snippet } else { Self::progress_before(&self.probes_after()) },
        )
    }

    pub fn state_with(&mut self, bci: usize, depth: usize, progress: Progress) -> StateId {
        let (method, caller) = (self.activation().method, self.activation().caller_state);
        let code = method.body().code();
        let mut live = derny_vm::probes::liveness(method).live_before(&method.analysis().blocks, bci);
        if bci == 0 && progress.is_leading && self.passes_arguments_to_probe() {
            (0..self.frame.locals.len()).for_each(|local| live.insert(local));
        }
        let locals = live.iter().filter_map(|local| Some((local as u16, self.frame.locals[local]?)));
        let operands = self.frame.stack[..depth].iter().enumerate().filter_map(|(index, &value)| {
            Some((layout::operand_value_slot(code, index, self.s.graph[value?].ty.kind()) as u16, value?))
        });
        let (values, locks) = (locals.chain(operands).collect(), self.frame.locks.clone());
        self.s.graph.add_state(State {
            method,
            bci: bci as u16,
            progress,
            caller,
            values,
            locks,
            virtual_objects: Vec::new(),
            owed: None,
        })
    }

    /// The state from which the interpreter runs the current instruction again.
    /// Nothing may have been pushed yet, which would overwrite the operands that it names.
    pub fn state(&mut self) -> StateId {
        let state = self
            .cursor
            .state
            .unwrap_or_else(|| self.state_with(self.cursor.bci, self.cursor.depth, self.cursor.progress));
        *self.cursor.state.insert(state)
    }

    /// Lets escape analysis allocate an object here that escapes at the current instruction.
    pub fn checkpoint(&mut self) {
        if self.has_allocations && !self.cursor.has_lost_subject {
            let state = self.state();
            self.s.add(Node::new(Op::Checkpoint, Ty::Void, &[]).with_state(state));
        }
    }

    pub fn checkpoint_at(&mut self, bci: usize) {
        let state = self.state_at(bci, self.frame.depth);
        self.s.add(Node::new(Op::Checkpoint, Ty::Void, &[]).with_state(state));
    }

    pub fn resume(&mut self, edge: Edge) {
        self.s.enter(edge.block);
        self.frame = edge.frame;
    }

    /// Ends the edge's block with a jump to `target`, which starts at `bci`. Gives the edge's frame back.
    pub fn close(&mut self, edge: Edge, bci: usize, target: BlockId) -> Frame {
        let block = edge.block;
        self.resume(edge);
        if self.has_allocations {
            self.checkpoint_at(bci);
        }
        self.s.graph.end_with_goto(block, target);
        std::mem::take(&mut self.frame)
    }

    /// Goes on at `bci` from all of `edges`.
    pub fn merge(&mut self, mut edges: Vec<Edge>, bci: usize) {
        if edges.len() == 1 {
            return self.resume(edges.remove(0));
        }
        let frequency = edges.iter().map(|edge| self.s.graph[edge.block].frequency).sum();
        let block = self.s.graph.add_block(frequency);
        let frames: Vec<Frame> = edges.into_iter().map(|edge| self.close(edge, bci, block)).collect();
        let method = self.activation().method;
        let live = derny_vm::probes::liveness(method).live_before(&method.analysis().blocks, bci);
        let (mut merged, graph) = (frames[0].clone(), &mut *self.s.graph);
        let local_count = merged.locals.len();
        for (index, slot) in merged.slots_mut().enumerate() {
            let first = slot.take().filter(|_| index >= local_count || live.contains(index));
            *slot = first.and_then(|first| {
                let inputs =
                    frames.iter().map(|frame| frame.slot(index).filter(|&value| graph[value].ty == graph[first].ty));
                let inputs: SmallVec<[NodeId; 4]> = inputs.collect::<Option<_>>()?;
                Some(if inputs.iter().all(|&input| input == first) {
                    first
                } else {
                    graph.add_phi(block, graph[first].ty, &inputs)
                })
            });
        }
        for other in &frames[1..] {
            if !other.locks.iter().map(|lock| lock.is_elided).eq(merged.locks.iter().map(|lock| lock.is_elided)) {
                self.refuse("its monitors are not balanced");
            }
            // The local for `monitorexit` becomes a phi, so escape analysis keeps a lock whose unlock names no object.
            merged
                .locks
                .iter_mut()
                .zip(&other.locks)
                .filter(|(ours, theirs)| ours != theirs)
                .for_each(|(ours, _)| ours.object = None);
        }
        if merged.locks.iter().any(|lock| lock.is_elided && lock.object.is_none()) {
            self.refuse("a nested lock is on different objects");
        }
        self.resume(Edge { block, frame: merged });
        self.s.infer_phis();
        // A phi of vectors may have to be allocated.
        if self.s.graph.uses_vector_api {
            self.checkpoint_at(bci);
        }
    }
}
