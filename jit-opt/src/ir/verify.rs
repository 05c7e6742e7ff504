//! Checks the IR's invariants, between passes under `-XX:+VerifyIR`:
//!
//! - A block ends in its only terminator, and edges are listed at both ends.
//! - A block with several predecessors is reached only by `Goto`, so there is always room for code on an edge.
//! - A loop is entered through its header's first predecessor alone.
//! - A phi has one input for each predecessor, all of its own type.
//! - A node's inputs and the values in its state are constants, or are defined where they dominate it.
//! - A node that can deoptimize or collect has a state.

use super::cfg::Cfg;
use super::{BlockId, Graph, Node, NodeId, Op, Ty};

pub fn verify(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::of(graph);
    let homes = cfg.homes(graph);
    let mut is_defined = vec![false; graph.nodes.len()];
    for &id in &cfg.order {
        verify_edges(graph, &cfg, id).map_err(|problem| format!("{id:?} {problem}"))?;
        let block = &graph[id];
        let reaches = |value: NodeId, user: BlockId| homes[value.index()].is_some_and(|home| cfg.dominates(home, user));
        let needs_no_home = |value: NodeId| graph[value].op.is_constant() || graph[value].op == Op::Virtual;
        for &phi in &block.phis {
            let inputs = &graph[phi].inputs;
            let is_sound = |(&input, &from): (&NodeId, &BlockId)| {
                graph[input].ty == graph[phi].ty && (graph[input].op.is_constant() || reaches(input, from))
            };
            if inputs.len() != block.predecessors.len() || !inputs.iter().zip(&block.predecessors).all(is_sound) {
                return Err(format!("{} does not fit the predecessors of {id:?}", graph.node_text(phi)));
            }
            is_defined[phi.index()] = true;
        }
        for (position, &node) in block.nodes.iter().enumerate() {
            let Node { op, inputs, state, .. } = &graph[node];
            let is_available =
                |value: NodeId| is_defined[value.index()] && reaches(value, id) && graph[value].ty != Ty::Void;
            let problem = if op.is_terminator() != (position + 1 == block.nodes.len()) {
                "is out of place"
            } else if !inputs.iter().all(|&input| graph[input].op.is_constant() || is_available(input)) {
                "has an input that does not dominate it"
            } else if !graph.state_uses(node).all(|value| needs_no_home(value) || is_available(value)) {
                "has a value in its state that does not dominate it"
            } else if state.is_none() && (op.may_collect() || matches!(op, Op::Guard(..))) {
                "has no state"
            } else {
                is_defined[node.index()] = true;
                continue;
            };
            return Err(format!("{} in {id:?} {problem}", graph.node_text(node)));
        }
    }
    Ok(())
}

fn verify_edges(graph: &Graph, cfg: &Cfg, id: BlockId) -> Result<(), &'static str> {
    let block = &graph[id];
    let fits_terminator = match block.nodes.last().map(|&last| graph[last].op) {
        Some(Op::Goto) => block.successors.len() == 1,
        Some(Op::Branch(_)) => block.successors.len() == 2,
        Some(Op::Switch(_) | Op::Catch) => true,
        Some(_) => block.successors.is_empty(),
        None => false,
    };
    let is_listed = |&from: &BlockId| cfg.structure.is_reachable(from.index()) && graph[from].successors.contains(&id);
    if !fits_terminator {
        Err("has successors that do not fit its terminator")
    } else if !block.predecessors.iter().all(is_listed)
        || !block.successors.iter().all(|&to| graph[to].predecessors.contains(&id))
    {
        Err("has an edge that its other end does not list")
    } else if block.predecessors.len() > 1
        && block.predecessors.iter().any(|&from| graph[graph.terminator(from)].op != Op::Goto)
    {
        Err("merges an edge that is not a goto")
    } else if cfg.loop_headed_by(id).is_some_and(|found| {
        block.predecessors.iter().enumerate().any(|(index, &from)| cfg.contains(found, from) == (index == 0))
    }) {
        Err("is a loop header that is not entered through its first predecessor alone")
    } else {
        Ok(())
    }
}
