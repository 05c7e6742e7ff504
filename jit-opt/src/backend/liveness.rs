//! Where each value is live, and where it is wanted in a register. Constants are remade where they are used, so they
//! are never live.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::ir::cfg::Cfg;
use crate::ir::{BlockId, Graph, NodeId, Op};

pub struct Liveness {
    /// By block. A block's own phis are not live into it.
    pub live_in: Vec<FixedBitSet>,
    live_out: Vec<FixedBitSet>,
    /// By node: the values that are not needed after it, its own included if nothing uses that.
    pub dying: Vec<SmallVec<[NodeId; 2]>>,
    /// Nodes are numbered in the order of the blocks. A block's phis share the number before its first node.
    pub position: Vec<u32>,
    pub block_start: Vec<u32>,
    pub frequency_at: Vec<f32>,
    /// By value: the positions at which it is an input, in ascending order. A state is content with a slot.
    uses: Vec<SmallVec<[u32; 2]>>,
}

pub fn is_variable(graph: &Graph, node: NodeId) -> bool {
    !graph[node].op.is_constant() && graph[node].op != Op::Virtual
}

/// The inputs that `block` gives to the phis of its successor.
pub fn phi_inputs(graph: &Graph, block: BlockId) -> impl Iterator<Item = (NodeId, NodeId)> {
    graph[block].successors.first().into_iter().filter(|&&to| !graph[to].phis.is_empty()).flat_map(move |&to| {
        let position = graph.predecessor_position(block, to);
        graph[to].phis.iter().map(move |&phi| (phi, graph[phi].inputs[position]))
    })
}

impl Liveness {
    pub fn of(graph: &Graph, cfg: &Cfg) -> Self {
        let (nodes, blocks) = (graph.nodes.len(), graph.blocks.len());
        let mut this = Self {
            live_in: vec![FixedBitSet::new(); blocks],
            live_out: vec![FixedBitSet::new(); blocks],
            dying: vec![SmallVec::new(); nodes],
            position: vec![0; nodes],
            block_start: vec![0; blocks],
            frequency_at: Vec::new(),
            uses: vec![SmallVec::new(); nodes],
        };
        cfg.order.iter().for_each(|&block| this.number(graph, block));
        for &block in cfg.order.iter().rev() {
            this.flow_backwards(graph, block);
            // What is live into a loop is live all through it.
            if let Some(found) = cfg.loop_headed_by(block) {
                let through = this.live_in[block.index()].clone();
                for inner in cfg.blocks_of(found) {
                    this.live_in[inner.index()].union_with(&through);
                    this.live_out[inner.index()].union_with(&through);
                }
            }
        }
        for &block in &cfg.order {
            let live_out = &this.live_out[block.index()];
            graph[block]
                .nodes
                .iter()
                .for_each(|node| this.dying[node.index()].retain(|value| !live_out.contains(value.index())));
        }
        this
    }

    fn number(&mut self, graph: &Graph, block: BlockId) {
        let start = self.frequency_at.len() as u32;
        self.block_start[block.index()] = start;
        graph[block].phis.iter().for_each(|phi| self.position[phi.index()] = start);
        for (&node, position) in graph[block].nodes.iter().zip(start + 1..) {
            self.position[node.index()] = position;
            graph[node].inputs.iter().for_each(|input| self.uses[input.index()].push(position));
        }
        let end = start + graph[block].nodes.len() as u32;
        phi_inputs(graph, block).for_each(|(_, input)| self.uses[input.index()].push(end));
        self.frequency_at.resize(end as usize + 1, graph[block].frequency);
    }

    fn flow_backwards(&mut self, graph: &Graph, block: BlockId) {
        let mut live = FixedBitSet::with_capacity(graph.nodes.len());
        graph[block].successors.iter().for_each(|successor| live.union_with(&self.live_in[successor.index()]));
        phi_inputs(graph, block)
            .filter(|&(_, input)| is_variable(graph, input))
            .for_each(|(_, input)| live.insert(input.index()));
        self.live_out[block.index()] = live.clone();
        for &node in graph[block].nodes.iter().rev() {
            let dying = &mut self.dying[node.index()];
            if !live.contains(node.index()) {
                dying.push(node);
            }
            live.remove(node.index());
            let mut note = |value: NodeId| {
                if !live.contains(value.index()) && is_variable(graph, value) {
                    live.insert(value.index());
                    dying.push(value);
                }
            };
            graph[node].inputs.iter().copied().for_each(&mut note);
            graph.state_uses(node).for_each(note);
        }
        graph[block].phis.iter().for_each(|phi| live.remove(phi.index()));
        self.live_in[block.index()] = live;
    }

    /// The position just past a block.
    pub fn block_end(&self, graph: &Graph, block: BlockId) -> u32 {
        self.block_start[block.index()] + graph[block].nodes.len() as u32 + 1
    }

    /// The uses of `value` from `position` on.
    pub fn uses_from(&self, value: NodeId, position: u32) -> &[u32] {
        let uses = &self.uses[value.index()];
        &uses[uses.partition_point(|&at| at < position)..]
    }
}
