//! Removes the nodes whose values nothing needs, and joins blocks that always follow each other.

use crate::ir::{BlockId, Graph, NodeId, Op};

fn remove_unused_nodes(graph: &mut Graph) {
    let (mut is_needed, mut has_seen_state) = (vec![false; graph.nodes.len()], vec![false; graph.states.len()]);
    let all = graph.blocks.iter().flat_map(|block| &block.nodes).copied();
    let mut pending: Vec<NodeId> =
        all.filter(|&node| !graph[node].op.is_removable() || graph[node].checks_null.is_some()).collect();
    while let Some(node) = pending.pop() {
        if std::mem::replace(&mut is_needed[node.index()], true) {
            continue;
        }
        pending.extend(&graph[node].inputs);
        let mut next = graph[node].state;
        while let Some(state) = next.filter(|state| !std::mem::replace(&mut has_seen_state[state.index()], true)) {
            pending.extend(graph[state].uses());
            next = graph[state].caller;
        }
    }
    for block in &mut graph.blocks {
        block.phis.retain(|phi| is_needed[phi.index()]);
        block.nodes.retain(|node| is_needed[node.index()]);
    }
}

fn join_blocks(graph: &mut Graph) {
    for block in (0..graph.blocks.len() as u32).map(BlockId) {
        while let (Some(Op::Goto), &[next]) =
            (graph[block].nodes.last().map(|&last| graph[last].op), &graph[block].successors[..])
            && graph[next].predecessors.len() == 1
            && graph[next].phis.is_empty()
        {
            let joined = std::mem::take(&mut graph[next]);
            for &successor in &joined.successors {
                let position = graph.predecessor_position(next, successor);
                graph[successor].predecessors[position] = block;
            }
            graph[block].nodes.pop();
            graph[block].nodes.extend(joined.nodes);
            graph[block].successors = joined.successors;
        }
    }
}

pub fn run(graph: &mut Graph) {
    remove_unused_nodes(graph);
    join_blocks(graph);
}
