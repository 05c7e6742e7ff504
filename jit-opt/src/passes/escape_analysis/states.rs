//! States that mention tracked objects: a real one is named by its allocation, and a virtual one is described.

use smallvec::SmallVec;

use super::{Analysis, Flow};
use crate::ir::{NodeId, StateId, VirtualObject};

impl Analysis<'_> {
    /// The state as it has to be at `flow`.
    pub(super) fn describe(&mut self, flow: &Flow, state: StateId) -> StateId {
        let mut mentioned = SmallVec::<[NodeId; 8]>::new();
        let rewritten = self.rewrite_frames(flow, state, &mut mentioned);
        if mentioned.is_empty() {
            return rewritten;
        }
        let mut described = self.graph[rewritten].clone();
        while let Some(&id) = mentioned.get(described.virtual_objects.len()) {
            let fields = flow.fields(id);
            fields.iter().for_each(|field| mention(flow, field.1, &mut mentioned));
            // An object with plain allocation is small enough for its offsets to fit.
            let fields = fields.iter().map(|&(access, value)| (access.offset as u16, flow.real(value))).collect();
            let allocation = &self.allocations[&id];
            described.virtual_objects.push(VirtualObject {
                id,
                class: allocation.class,
                length: allocation.length,
                fields,
                marker: None,
            });
        }
        self.graph.add_state(described)
    }

    /// Frames that need no change stay shared.
    fn rewrite_frames(&mut self, flow: &Flow, id: StateId, mentioned: &mut SmallVec<[NodeId; 8]>) -> StateId {
        let caller = self.graph[id].caller.map(|caller| self.rewrite_frames(flow, caller, mentioned));
        let state = &self.graph[id];
        let locked = || state.locks.iter().filter_map(|lock| lock.object);
        let mut must_change = caller != state.caller || locked().any(|object| flow.get(object).is_some());
        for value in state.values.iter().map(|value| value.1).chain(locked()) {
            must_change |= flow.real(value) != value;
            mention(flow, value, mentioned);
        }
        if !must_change {
            return id;
        }
        let mut changed = state.clone();
        changed.caller = caller;
        changed.nodes_mut().for_each(|value| *value = flow.real(*value));
        changed
            .locks
            .iter_mut()
            .for_each(|lock| lock.is_elided |= lock.object.is_some_and(|object| flow.is_virtual(object)));
        self.graph.add_state(changed)
    }
}

fn mention(flow: &Flow, value: NodeId, mentioned: &mut SmallVec<[NodeId; 8]>) {
    if flow.is_virtual(value) && !mentioned.contains(&value) {
        mentioned.push(value);
    }
}
