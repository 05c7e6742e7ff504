//! Putting nodes into blocks, and changing the edges between blocks.

use super::Editor;
use crate::ir::{Binary, Block, BlockId, Graph, Node, NodeId, Op, Test, Ty, Unary};

/// Control on its way to a block: a block without its terminator, and what the other's phis would be if it went there.
pub struct Arrival {
    pub block: BlockId,
    pub values: Vec<NodeId>,
}

impl Editor {
    /// The block, for a change to its edges or its frequency.
    pub(super) fn reshape(&mut self, block: BlockId) -> &mut Block {
        self.cfg.take();
        &mut self.graph[block]
    }

    pub fn add_block(&mut self, frequency: f32) -> BlockId {
        self.cfg.take();
        self.graph.blocks.push(Block { frequency, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn set_frequency(&mut self, block: BlockId, frequency: f32) {
        self.reshape(block).frequency = frequency;
    }

    /// Puts a node that is in no block at the end of one, or of its phis.
    pub fn place(&mut self, block: BlockId, id: NodeId) {
        self.graph.homes[id.index()] = Some(block);
        match self[id].op {
            Op::Phi => self.graph[block].phis.push(id),
            _ => self.graph[block].nodes.push(id),
        }
    }

    pub fn append(&mut self, block: BlockId, node: Node) -> NodeId {
        let id = self.add_node(node);
        self.place(block, id);
        id
    }

    pub fn append_unary(&mut self, block: BlockId, operation: Unary, ty: Ty, input: NodeId) -> NodeId {
        self.append(block, Node::new(Op::Unary(operation), ty, &[input]))
    }

    pub fn append_binary(&mut self, block: BlockId, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        self.append(block, Node::new(Op::Binary(operation), self[left].ty, &[left, right]))
    }

    /// The constant has the type of `left`.
    pub fn append_with_constant(&mut self, block: BlockId, operation: Binary, left: NodeId, bits: i64) -> NodeId {
        let right = self.constant(self[left].ty, bits);
        self.append_binary(block, operation, left, right)
    }

    /// Puts a node at `position` in a block, and takes it out of the block that it was in.
    pub fn insert(&mut self, block: BlockId, position: usize, id: NodeId) {
        self.unlink(id);
        self.graph.homes[id.index()] = Some(block);
        self.graph[block].nodes.insert(position, id);
        self.is_touched = true;
    }

    pub fn insert_before_terminator(&mut self, block: BlockId, id: NodeId) {
        self.unlink(id);
        self.insert(block, self[block].nodes.len() - 1, id);
    }

    pub(super) fn unlink(&mut self, id: NodeId) {
        let Some(home) = self.graph.homes[id.index()].take() else { return };
        let is_phi = self[id].op == Op::Phi;
        let Block { phis, nodes, .. } = &mut self.graph[home];
        let list = if is_phi { phis } else { nodes };
        list.remove(list.iter().rposition(|&node| node == id).expect("the node is in its block"));
    }

    /// Empties a block of all but its phis, for a pass that then places or removes each node in turn.
    pub fn take_nodes(&mut self, block: BlockId) -> Vec<NodeId> {
        let room = Vec::with_capacity(self[block].nodes.len());
        let nodes = std::mem::replace(&mut self.graph[block].nodes, room);
        nodes.iter().for_each(|node| self.graph.homes[node.index()] = None);
        nodes
    }

    /// Removes the phis and other nodes of a block that `keeps` does not want.
    pub fn retain(&mut self, block: BlockId, mut keeps: impl FnMut(&Graph, NodeId) -> bool) {
        let mut is_whole = true;
        for position in 0..self[block].phis.len() + self[block].nodes.len() {
            let Block { phis, nodes, .. } = &self[block];
            let node = phis.get(position).copied().unwrap_or_else(|| nodes[position - phis.len()]);
            if !keeps(&self.graph, node) {
                (self.graph.homes[node.index()], is_whole) = (None, false);
                self.remove(node);
            }
        }
        let Graph { blocks, homes, .. } = &mut self.graph;
        let Block { phis, nodes, .. } = &mut blocks[block.index()];
        for list in [phis, nodes].into_iter().filter(|_| !is_whole) {
            list.retain(|node| homes[node.index()].is_some());
        }
    }

    /// The caller gives the target's phis their inputs.
    pub fn add_edge(&mut self, from: BlockId, to: BlockId) {
        self.reshape(from).successors.push(to);
        self.reshape(to).predecessors.push(from);
    }

    pub fn end_with_goto(&mut self, from: BlockId, to: BlockId) {
        self.append(from, Node::new(Op::Goto, Ty::Void, &[]));
        self.add_edge(from, to);
    }

    /// Removes the edge, and gives its inputs to the target's phis, which lose them.
    fn remove_edge(&mut self, from: BlockId, to: BlockId) -> Vec<NodeId> {
        self.reshape(from).successors.retain(|successor| *successor != to);
        let position = self.predecessor_position(from, to);
        self.reshape(to).predecessors.remove(position);
        (0..self[to].phis.len()).map(|index| self.changed(self[to].phis[index]).inputs.remove(position)).collect()
    }

    /// Removes the edges out of a block, but for the one to `kept`. The caller sees to the terminator.
    pub fn keep_only_successor(&mut self, block: BlockId, kept: Option<BlockId>) {
        for successor in self[block].successors.clone().into_iter().filter(|&successor| Some(successor) != kept) {
            self.remove_edge(block, successor);
        }
    }

    /// Has a branch or switch always go to `successor`.
    pub fn fold_terminator(&mut self, block: BlockId, terminator: NodeId, successor: BlockId) {
        self.keep_only_successor(block, Some(successor));
        self.rewrite(terminator, Op::Goto, &[]);
    }

    /// Empties a block that nothing reaches any more.
    pub fn clear(&mut self, block: BlockId) {
        self.keep_only_successor(block, None);
        self.retain(block, |_, _| false);
    }

    /// Cuts off the jump with which a block ends.
    pub fn detach(&mut self, block: BlockId) -> Arrival {
        self.remove(self.terminator(block));
        Arrival { block, values: self.remove_edge(block, self[block].successors[0]) }
    }

    /// Makes an arrival the last way into `to`. For a loop's header, that is a back edge.
    pub fn attach(&mut self, arrival: Arrival, to: BlockId) {
        self.end_with_goto(arrival.block, to);
        self[to].phis.clone().into_iter().zip(arrival.values).for_each(|(phi, value)| self.push_input(phi, value));
    }

    /// Gives the way on which the test passes, as it does in this `share` of the cases, and the other.
    pub fn branch(&mut self, at: Arrival, test: Test, inputs: &[NodeId], share: f32) -> [Arrival; 2] {
        self.append(at.block, Node::new(Op::Branch(test), Ty::Void, inputs));
        [share, 1.0 - share].map(|share| {
            let block = self.add_block(share * self[at.block].frequency);
            self.add_edge(at.block, block);
            Arrival { block, values: at.values.clone() }
        })
    }

    /// Makes one arrival of two that are on their way to the same block.
    pub fn merge(&mut self, [first, second]: [Arrival; 2]) -> Arrival {
        let block = self.add_block(self[first.block].frequency + self[second.block].frequency);
        [first.block, second.block].into_iter().for_each(|from| self.end_with_goto(from, block));
        let pairs = first.values.into_iter().zip(second.values);
        Arrival { block, values: pairs.map(|(ours, theirs)| self.add_merging_phi(block, &[ours, theirs])).collect() }
    }

    /// Makes an arrival the way into the loop of `header`, whose entry has been detached.
    pub fn enter_loop(&mut self, arrival: Arrival, header: BlockId) {
        self.attach(arrival, header);
        self.reshape(header).predecessors.rotate_right(1);
        self[header].phis.clone().into_iter().for_each(|phi| self.graph[phi].inputs.rotate_right(1));
    }

    /// Puts a block on an edge that leads to no landing pad, and gives it.
    pub fn split_edge(&mut self, from: BlockId, to: BlockId) -> BlockId {
        let between = self.add_block(self[from].frequency.min(self[to].frequency));
        let position = self.predecessor_position(from, to);
        self.append(between, Node::new(Op::Goto, Ty::Void, &[]));
        self.reshape(to).predecessors[position] = between;
        self.reshape(from).successors.iter_mut().filter(|next| **next == to).for_each(|next| *next = between);
        self.reshape(between).predecessors.push(from);
        self.reshape(between).successors.push(to);
        between
    }

    /// Makes one block of `block` and the next, if each has only the other on that side. Says whether it has.
    pub fn join_with_successor(&mut self, block: BlockId) -> bool {
        let (Some(&last), &[next]) = (self[block].nodes.last(), &self[block].successors[..]) else { return false };
        if self[last].op != Op::Goto || self[next].predecessors.len() > 1 || !self[next].phis.is_empty() {
            return false;
        }
        self.remove(last);
        let joined = std::mem::take(self.reshape(next));
        for &successor in &joined.successors {
            let position = self.predecessor_position(next, successor);
            self.reshape(successor).predecessors[position] = block;
        }
        joined.nodes.into_iter().for_each(|node| self.place(block, node));
        self.reshape(block).successors = joined.successors;
        true
    }
}
