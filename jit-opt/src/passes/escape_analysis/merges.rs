//! Where control merges, an object stays virtual only if it is so on every way in, and its fields get phis. In a loop
//! that is assumed at the header and checked at each back edge.

use smallvec::SmallVec;

use super::{Analysis, Flow, Object};
use crate::ir::cfg::Loop;
use crate::ir::{Access, BlockId, NodeId, Op, Ty};

/// What was assumed at a loop's header.
pub struct LoopEntry {
    flow: Flow,
    /// The object and field that each added phi stands for.
    phis: Vec<(NodeId, Access, NodeId)>,
}

fn lock_count(flow: &Flow, id: NodeId) -> Option<u32> {
    if let Some(&Object::Virtual { locks, .. }) = flow.get(id) { Some(locks) } else { None }
}

impl Analysis<'_> {
    pub(super) fn entry_flow(&mut self, block: BlockId) -> Flow {
        match (self.cfg.loop_headed_by(block), &self.graph[block].predecessors[..]) {
            (_, []) => Flow::default(),
            (Some(found), _) => self.enter_loop(found),
            (None, &[only]) if self.graph[block].phis.is_empty() => self.live_part(&self.exits[only.index()], block),
            (None, _) => self.merge(block),
        }
    }

    /// The objects that may still be used in `block` or after it.
    fn live_part(&self, flow: &Flow, block: BlockId) -> Flow {
        let position = self.cfg.position(block) as u32;
        let mut live: SmallVec<[NodeId; 8]> =
            flow.objects.iter().map(|object| object.0).filter(|id| self.last_use[id.index()] >= position).collect();
        let mut next = 0;
        while let Some(&id) = live.get(next) {
            next += 1;
            for &(_, value) in flow.fields(id) {
                if flow.get(value).is_some() && !live.contains(&value) {
                    live.push(value);
                }
            }
        }
        // An earlier checkpoint's state may mention what is dropped here.
        let checkpoint = flow.checkpoint.filter(|_| live.len() == flow.objects.len());
        let objects = flow.objects.iter().filter(|object| live.contains(&object.0)).cloned().collect();
        Flow {
            objects,
            checkpoint,
            writes: flow.writes.iter().copied().filter(|write| live.contains(&write.object)).collect(),
        }
    }

    /// Like [`Self::materialize`], at the end of a block that has been visited.
    fn materialize_at_end(&mut self, block: BlockId, value: NodeId) -> NodeId {
        let (mut flow, mut nodes) = (std::mem::take(&mut self.exits[block.index()]), Vec::new());
        let real = self.materialize(&mut flow, value, &mut nodes);
        nodes.into_iter().for_each(|node| self.graph.insert_before_terminator(block, node));
        self.exits[block.index()] = flow;
        real
    }

    fn materialize_phi_inputs(&mut self, from: BlockId, to: BlockId, phis: &[NodeId]) {
        let position = self.graph.predecessor_position(from, to);
        for &phi in phis {
            let real = self.materialize_at_end(from, self.graph[phi].inputs[position]);
            self.graph.set_input(phi, position, real);
        }
    }

    fn field_at_end(&mut self, block: BlockId, object: NodeId, access: Access) -> NodeId {
        let flow = std::mem::take(&mut self.exits[block.index()]);
        let value = self.field_value(&flow, object, access);
        self.exits[block.index()] = flow;
        value
    }

    /// Each field that some way in has written, with its value on each.
    fn incoming_fields(&mut self, predecessors: &[BlockId], id: NodeId) -> Vec<(Access, SmallVec<[NodeId; 4]>)> {
        let mut accesses: Vec<Access> =
            predecessors.iter().flat_map(|from| self.exits[from.index()].fields(id)).map(|field| field.0).collect();
        accesses.sort_by_key(|access| access.offset);
        accesses.dedup_by_key(|access| access.offset);
        accesses
            .into_iter()
            .map(|access| (access, predecessors.iter().map(|&from| self.field_at_end(from, id, access)).collect()))
            .collect()
    }

    /// Materializes until each object in `common` is alike on all ways in, and no virtual one would flow into a phi.
    fn reconcile(&mut self, predecessors: &[BlockId], common: &[NodeId]) {
        loop {
            let mut doomed: Vec<(BlockId, NodeId)> = Vec::new();
            for &id in common {
                let first = lock_count(&self.exits[predecessors[0].index()], id);
                if predecessors.iter().any(|from| lock_count(&self.exits[from.index()], id) != first) {
                    doomed.extend(predecessors.iter().map(|&from| (from, id)));
                    continue;
                }
                for (_, values) in self
                    .incoming_fields(predecessors, id)
                    .into_iter()
                    .filter(|(_, values)| values.iter().any(|&value| value != values[0]))
                {
                    doomed.extend(predecessors.iter().copied().zip(values));
                }
            }
            doomed.retain(|&(from, value)| self.exits[from.index()].is_virtual(value));
            if doomed.is_empty() {
                return;
            }
            doomed.into_iter().for_each(|(from, value)| _ = self.materialize_at_end(from, value));
        }
    }

    /// One value for those that come in, which are real unless they are all the same.
    fn merge_values(&mut self, block: BlockId, values: &[NodeId]) -> NodeId {
        if values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let reals = self.graph[block]
            .predecessors
            .iter()
            .zip(values)
            .map(|(from, &value)| self.exits[from.index()].real(value));
        self.graph.add_merging_phi(block, &reals.collect::<SmallVec<[NodeId; 4]>>())
    }

    fn merge(&mut self, block: BlockId) -> Flow {
        let (predecessors, mut phis) = (self.graph[block].predecessors.clone(), self.graph[block].phis.clone());
        if predecessors.iter().all(|from| self.exits[from.index()].objects.is_empty()) {
            return Flow::default();
        }
        phis.retain(|phi| self.graph[*phi].ty == Ty::Ref);
        predecessors.iter().for_each(|&from| self.materialize_phi_inputs(from, block, &phis));
        let live: Vec<Flow> =
            predecessors.iter().map(|from| self.live_part(&self.exits[from.index()], block)).collect();
        let mut common: Vec<NodeId> =
            self.exits[predecessors[0].index()].objects.iter().map(|object| object.0).collect();
        common.retain(|&id| {
            live.iter().any(|flow| flow.get(id).is_some())
                && predecessors.iter().all(|from| self.exits[from.index()].get(id).is_some())
        });
        self.reconcile(&predecessors, &common);
        let writes = self.merge_writes(&predecessors, &common);
        let merged = common.into_iter().map(|id| match lock_count(&self.exits[predecessors[0].index()], id) {
            Some(locks) => {
                let fields = self
                    .incoming_fields(&predecessors, id)
                    .into_iter()
                    .map(|(access, values)| (access, self.merge_values(block, &values)));
                (id, Object::Virtual { fields: fields.collect(), locks })
            }
            None => {
                let reals: SmallVec<[NodeId; 4]> =
                    predecessors.iter().map(|from| self.exits[from.index()].real(id)).collect();
                (id, Object::Real(self.merge_values(block, &reals)))
            }
        });
        Flow { objects: merged.collect(), checkpoint: None, writes }
    }

    fn enter_loop(&mut self, found: &Loop) -> Flow {
        let header = found.header();
        let (before, own_phis) = (self.graph[header].predecessors[0], self.graph[header].phis.clone());
        self.materialize_phi_inputs(before, header, &own_phis);
        let stores = self.cfg.nodes_of(self.graph, found).filter_map(|node| {
            match (self.graph[node].op, &self.graph[node].inputs[..]) {
                (Op::Store(access), &[_, base]) => Some((access, base)),
                _ => None,
            }
        });
        let stores: Vec<(Access, NodeId)> = stores.collect();
        // A store through a loaded reference may turn out to be into any object.
        let mut changing: Vec<(NodeId, Access)> = Vec::new();
        for (id, _) in self
            .live_part(&self.exits[before.index()], header)
            .objects
            .into_iter()
            .filter(|object| matches!(object.1, Object::Virtual { .. }))
        {
            for &(access, base) in &stores {
                let may_alias = base == id || matches!(self.graph[base].op, Op::Load(_));
                if may_alias
                    && self.is_whole_field(id, access)
                    && !changing.iter().any(|known| known.0 == id && known.1.offset == access.offset)
                {
                    changing.push((id, Access { is_ordered: false, ..access }));
                }
            }
        }
        for &(id, access) in &changing {
            let value = self.field_at_end(before, id, access);
            self.materialize_at_end(before, value);
        }
        let mut flow = Flow { checkpoint: None, ..self.live_part(&self.exits[before.index()], header) };
        self.lose_writes(flow.writes.drain(..));
        flow.objects.iter().for_each(|object| {
            self.last_use[object.0.index()] = self.last_use[object.0.index()].max(found.span.end as u32 - 1)
        });
        let mut phis = Vec::new();
        for (id, access) in changing {
            let entering = self.field_at_end(before, id, access);
            let inputs = vec![self.exits[before.index()].real(entering); self.graph[header].predecessors.len()];
            if let Some(Object::Virtual { fields, .. }) = flow.get_mut(id) {
                let phi = self.graph.add_phi(header, Ty::of(access.kind), &inputs);
                fields.retain(|field| field.0.offset != access.offset);
                fields.push((access, phi));
                phis.push((id, access, phi));
            }
        }
        self.headers.insert(header, LoopEntry { flow: flow.clone(), phis });
        flow
    }

    /// If `latch` ends in a back edge, fills in the header's phis and checks what it assumed.
    pub(super) fn close_loop(&mut self, latch: BlockId) {
        let Some((header, entry)) =
            self.graph[latch].successors.first().and_then(|header| self.headers.remove_entry(header))
        else {
            return;
        };
        let position = self.graph.predecessor_position(latch, header);
        for &(id, access, phi) in &entry.phis {
            let value = self.field_at_end(latch, id, access);
            self.graph.set_input(phi, position, value);
        }
        self.materialize_phi_inputs(latch, header, &self.graph[header].phis.clone());
        self.lose_writes(self.exits[latch.index()].writes.clone());
        let flow = &self.exits[latch.index()];
        for &(id, _) in entry.flow.objects.iter().filter(|object| entry.flow.is_virtual(object.0)) {
            let has_phi = |access: &Access| entry.phis.iter().any(|phi| phi.0 == id && phi.1.offset == access.offset);
            let is_unchanged = |field: &(Access, NodeId)| has_phi(&field.0) || entry.flow.fields(id).contains(field);
            if lock_count(flow, id) != lock_count(&entry.flow, id) || !flow.fields(id).iter().all(is_unchanged) {
                self.banned.insert(id);
            }
        }
        self.headers.insert(header, entry);
    }
}
