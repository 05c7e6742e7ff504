//! Copies of regions: sets of blocks that are entered only at their first.

use hashbrown::HashMap;

use super::{Arrival, Editor};
use crate::ir::{BlockId, Inputs, NodeId, StateId};

/// Puts other nodes in the place of some, in inputs and in states.
#[derive(Default)]
pub struct Substitution {
    pub(super) nodes: HashMap<NodeId, NodeId>,
    states: HashMap<StateId, StateId>,
}

impl Substitution {
    /// What the phis of `block` stand for at an arrival.
    pub fn at(graph: &Editor, block: BlockId, arrival: &Arrival) -> Self {
        Self::new(graph[block].phis.iter().copied().zip(arrival.values.iter().copied()))
    }

    pub fn new(pairs: impl IntoIterator<Item = (NodeId, NodeId)>) -> Self {
        Self { nodes: pairs.into_iter().collect(), states: HashMap::new() }
    }

    pub fn node(&self, node: NodeId) -> NodeId {
        self.nodes.get(&node).copied().unwrap_or(node)
    }

    /// A state that needs no change stays shared.
    pub fn state(&mut self, graph: &mut Editor, id: StateId) -> StateId {
        if let Some(&known) = self.states.get(&id) {
            return known;
        }
        let caller = graph[id].caller.map(|caller| self.state(graph, caller));
        let mut result = id;
        if caller != graph[id].caller || graph[id].nodes().any(|value| self.nodes.contains_key(&value)) {
            let mut copy = graph[id].clone();
            copy.caller = caller;
            copy.nodes_mut().for_each(|value| *value = self.node(*value));
            result = graph.add_state(copy);
        }
        *self.states.entry(id).or_insert(result)
    }

    pub(super) fn apply_to(&mut self, graph: &mut Editor, node: NodeId) {
        for index in 0..graph[node].inputs.len() {
            graph.set_input(node, index, self.node(graph[node].inputs[index]));
        }
        let state = graph[node].state.map(|state| self.state(graph, state));
        graph.set_state(node, state);
    }
}

/// An edge out of a region, and the block without a terminator that its copy leads to.
pub(super) struct Exit {
    pub from: BlockId,
    pub to: BlockId,
    pub copy: BlockId,
}

pub struct RegionCopy {
    pub nodes: Substitution,
    /// Where the copies of the edges back to the region's first block come together, if it has any.
    pub end: Option<Arrival>,
    pub(super) blocks: HashMap<BlockId, BlockId>,
    pub(super) exits: Vec<Exit>,
}

impl RegionCopy {
    pub fn block(&self, original: BlockId) -> BlockId {
        self.blocks[&original]
    }

    /// For the ways out of a block whose copy has been folded to stay inside.
    pub fn forget_exits_of(&mut self, original: BlockId) {
        self.exits.retain(|exit| exit.from != original);
    }
}

impl Editor {
    /// Has `start` go on into a copy of `region`, whose blocks run `share` times as often as the originals. The region
    /// may hold loops, and holds all successors of a call that has landing pads.
    ///
    /// The copy's ways out lead nowhere yet. Fold them away, or let [`Self::join_exits`] lead them on.
    pub fn copy_region(&mut self, region: &[BlockId], start: Arrival, share: f32) -> RegionCopy {
        let (first, mut nodes) = (region[0], Substitution::at(self, region[0], &start));
        let blocks: HashMap<BlockId, BlockId> =
            region.iter().map(|&original| (original, self.add_block(share * self[original].frequency))).collect();
        let mut pairs = Vec::new();
        for &block in region {
            let replaced_phis = if block == first { self[first].phis.len() } else { 0 };
            for original in Vec::from_iter(self.nodes_of(block).skip(replaced_phis)) {
                self.work_for(original);
                pairs.push((original, self.append(blocks[&block], self[original].clone())));
            }
        }
        nodes.nodes.extend(pairs.iter().copied());
        pairs.iter().for_each(|&(_, copy)| nodes.apply_to(self, copy));
        for (original, copy) in pairs {
            let proof = self[original].proof.as_ref().map(|proof| proof.iter().map(|&it| nodes.node(it)).collect());
            self.set_proof(copy, proof);
        }
        self.work_for_nothing();
        self.end_with_goto(start.block, blocks[&first]);
        let mut copy = RegionCopy { nodes, end: None, blocks, exits: Vec::new() };
        copy.end = self.copy_back_edges(&copy, first);
        region.iter().for_each(|&block| self.copy_edges(&mut copy, block, first, share));
        copy
    }

    fn copy_back_edges(&mut self, copy: &RegionCopy, first: BlockId) -> Option<Arrival> {
        let inside = self[first].predecessors.iter().enumerate().filter(|edge| copy.blocks.contains_key(edge.1));
        let (positions, latches): (Vec<usize>, Vec<BlockId>) = inside.map(|(at, &from)| (at, copy.block(from))).unzip();
        let end = (!latches.is_empty()).then(|| self.add_block(self[copy.block(first)].frequency))?;
        self.reshape(end).predecessors = latches.into();
        let values = self[first].phis.clone().into_iter().map(|phi| {
            let inputs: Inputs = positions.iter().map(|&at| copy.nodes.node(self[phi].inputs[at])).collect();
            if inputs.iter().all(|&input| input == inputs[0]) { inputs[0] } else { self.add_merging_phi(end, &inputs) }
        });
        Some(Arrival { block: end, values: values.collect() })
    }

    fn copy_edges(&mut self, copy: &mut RegionCopy, block: BlockId, first: BlockId, share: f32) {
        let own = copy.block(block);
        if block != first {
            self.reshape(own).predecessors = self[block].predecessors.iter().map(|&from| copy.block(from)).collect();
        }
        for to in self[block].successors.clone() {
            match (copy.blocks.get(&to), &copy.end) {
                (_, Some(end)) if to == first => self.reshape(own).successors.push(end.block),
                (Some(&inside), _) => self.reshape(own).successors.push(inside),
                (None, _) => {
                    let outside = self.add_block(share * self[block].frequency.min(self[to].frequency));
                    self.add_edge(own, outside);
                    copy.exits.push(Exit { from: block, to, copy: outside });
                }
            }
        }
    }
}
