//! What the passes that copy loops share: copies of one trip through a loop, and a loop before a loop.

use super::loops::{Counted, LoopView};
use crate::ir::{Arrival, BlockId, Editor, Graph, Node, NodeId, Op, RegionCopy, StateId, Substitution, Ty};

/// A loop with no other inside, which no exception leaves for a compiled handler.
pub struct SimpleLoop {
    /// In order, from the header on.
    pub blocks: Vec<BlockId>,
    /// The blocks from which an edge leaves the loop.
    pub exits: Vec<BlockId>,
}

impl SimpleLoop {
    pub fn of(graph: &Graph, view: &LoopView) -> Option<Self> {
        (!view.found.has_inner_loops).then_some(())?;
        let blocks = view.cfg.blocks_of(view.found).to_vec();
        let leaves = |from: &BlockId| graph[*from].successors.iter().any(|&to| !view.cfg.contains(view.found, to));
        let exits: Vec<BlockId> = blocks.iter().copied().filter(leaves).collect();
        let has_landing_pads = |&from: &BlockId| graph[graph.terminator(from)].op == Op::Catch;
        (graph[poll_of(graph, blocks[0])].op == Op::Poll && !exits.iter().any(has_landing_pads))
            .then_some(Self { blocks, exits })
    }

    pub fn header(&self) -> BlockId {
        self.blocks[0]
    }

    /// The nodes that will be instructions.
    pub fn instructions<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = NodeId> {
        let nodes = self.blocks.iter().flat_map(|&block| &graph[block].nodes).copied();
        nodes.filter(|&node| !graph[node].op.is_marker() && graph[node].op != Op::Goto)
    }

    /// What a phi of the header is at an arrival there.
    pub fn value_at(&self, graph: &Editor, phi: NodeId, arrival: &Arrival) -> NodeId {
        Substitution::at(graph, self.header(), arrival).node(phi)
    }

    pub fn scale_frequencies(&self, graph: &mut Editor, share: f32) {
        self.blocks.iter().for_each(|&block| graph.set_frequency(block, graph[block].frequency * share));
    }

    /// Cuts the way into the loop, until [`Editor::enter_loop`] mends it.
    pub fn detach(&self, graph: &mut Editor) -> Arrival {
        graph.detach(graph[self.header()].predecessors[0])
    }

    /// Adds a trip without a poll after `start`. Its blocks run `share` times as often as the loop's own.
    pub fn copy_trip(&self, graph: &mut Editor, start: Arrival, share: f32) -> RegionCopy {
        let trip = graph.copy_region(&self.blocks, start, share);
        graph.remove(trip.nodes.node(poll_of(graph, self.header())));
        trip
    }

    /// Adds a trip in which the test of the loop's counter is known to pass. Its other exits join the loop's own.
    pub fn copy_passing_trip(&self, graph: &mut Editor, counted: &Counted, start: Arrival, share: f32) -> Arrival {
        let mut trip = self.copy_trip(graph, start, share);
        let test = trip.nodes.node(counted.test);
        match graph.home(counted.test).filter(|_| graph[test].op.is_terminator()) {
            Some(block) => {
                graph.fold_terminator(trip.block(block), test, trip.block(counted.body));
                trip.forget_exits_of(block);
            }
            None => graph.remove(test),
        }
        graph.join_exits(&trip);
        trip.end.expect("a loop has a back edge")
    }
}

fn poll_of(graph: &Graph, header: BlockId) -> NodeId {
    graph[header].nodes[0]
}

/// The state at a loop's header, for a node that is put at an arrival there.
fn state_at(graph: &mut Editor, header: BlockId, arrival: &Arrival) -> StateId {
    let state = graph[poll_of(graph, header)].state.expect("a poll has a state");
    Substitution::at(graph, header, arrival).state(graph, state)
}

/// Adds the checkpoint that passes expect on the way into the loop at `header`, or into a copy of it.
pub fn offer_state(graph: &mut Editor, header: BlockId, arrival: &Arrival) {
    let state = state_at(graph, header, arrival);
    graph.append(arrival.block, Node::new(Op::Checkpoint, Ty::Void, &[]).with_state(state));
}

/// Has the detached `entry` of the loop at `header` lead to a new header, which has the same phis and a poll, and as yet
/// no terminator. Gives the arrival there.
pub fn start_loop_before(graph: &mut Editor, header: BlockId, entry: Arrival, frequency: f32) -> Arrival {
    let block = graph.add_block(frequency);
    let phis = entry.values.iter().map(|&value| graph.add_phi(block, graph[value].ty, &[]));
    let here = Arrival { block, values: phis.collect() };
    graph.attach(entry, block);
    let state = state_at(graph, header, &here);
    graph.work_for(poll_of(graph, header));
    graph.append(block, Node::new(Op::Poll, Ty::Void, &[]).with_state(state));
    here
}
