//! Removes the nodes that nothing needs, and joins blocks that always follow each other.

use crate::ir::{Editor, Graph, NodeId, Op};

/// The object into which the node stores, if that has been allocated here. The store is needed only if the object is.
fn filled_by(graph: &Graph, node: NodeId) -> Option<NodeId> {
    let (Op::Store(access), &[_, base]) = (graph[node].op, &graph[node].inputs[..]) else { return None };
    (!access.is_ordered && matches!(graph[base].op, Op::New(_))).then_some(base)
}

fn needed_nodes(graph: &Editor) -> Vec<bool> {
    let (mut is_needed, mut has_seen_state) = (vec![false; graph.nodes.len()], vec![false; graph.states.len()]);
    let mut pending = Vec::with_capacity(graph.nodes.len());
    // Nodes in no block are constants and virtual objects, which states describe by themselves.
    let mut need = |pending: &mut Vec<NodeId>, node: NodeId| {
        if graph.home(node).is_some() && !std::mem::replace(&mut is_needed[node.index()], true) {
            pending.push(node);
        }
    };
    for &node in graph.blocks.iter().flat_map(|block| &block.nodes) {
        if !graph[node].op.is_removable() && filled_by(graph, node).is_none() || graph[node].checks_null.is_some() {
            need(&mut pending, node);
        }
    }
    while let Some(node) = pending.pop() {
        graph[node].inputs.iter().chain(graph[node].proof.iter().flatten()).for_each(|&used| need(&mut pending, used));
        if let Op::New(_) = graph[node].op {
            let stores = graph.users(node).filter(|&user| filled_by(graph, user) == Some(node));
            stores.for_each(|store| need(&mut pending, store));
        }
        let mut next = graph[node].state;
        while let Some(state) = next.filter(|state| !std::mem::replace(&mut has_seen_state[state.index()], true)) {
            graph[state].uses().for_each(|used| need(&mut pending, used));
            next = graph[state].caller;
        }
    }
    is_needed
}

pub fn remove(graph: &mut Editor) {
    let is_needed = needed_nodes(graph);
    graph.block_ids().for_each(|block| graph.retain(block, |_, node| is_needed[node.index()]));
    graph.block_ids().for_each(|block| while graph.join_with_successor(block) {});
}
