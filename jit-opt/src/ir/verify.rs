//! Checks the IR's invariants, between passes under `-XX:+VerifyIR`:
//!
//! - A block ends in its only terminator, and edges are listed at both ends.
//! - A block with several predecessors is reached only by `Goto`, so there is always room for code on an edge.
//! - A loop is entered through its header's first predecessor alone.
//! - A phi has one input for each predecessor, all of its own type.
//! - A node's inputs and the values in its state are constants, or are defined where they dominate it.
//! - The witnesses in a node's proof have passed on every way to it. `simplify::check_proofs` checks that they suffice.
//! - A node that can deoptimize or collect has a state.
//! - The editor knows each node's block.
//! - Once the graph has been simplified, every node is in the [normal form](super::normal_form).

use super::cfg::Cfg;
use super::{BlockId, Editor, Graph, Motion, Node, NodeId, Op, Ty};

struct Verifier<'a> {
    graph: &'a Graph,
    cfg: Cfg,
    /// By node: whether the walk has passed it.
    is_defined: Vec<bool>,
}

pub fn verify(graph: &Editor) -> Result<(), String> {
    let mut verifier = Verifier { graph, cfg: Cfg::of(graph), is_defined: vec![false; graph.nodes.len()] };
    let is_simplified = !graph.is_touched() && !graph.is_lowered;
    for block in verifier.cfg.order.clone() {
        verifier.check_edges(block).map_err(|problem| format!("{block:?} {problem}"))?;
        for node in graph.nodes_of(block) {
            let abnormality = || graph.abnormality(node).filter(|_| is_simplified);
            if let Some(problem) = verifier.problem_of(node, block).or_else(abnormality) {
                return Err(format!("{} in {block:?} {problem}", graph.node_text(node)));
            }
            verifier.is_defined[node.index()] = true;
        }
    }
    Ok(())
}

impl Verifier<'_> {
    fn reaches(&self, value: NodeId, user: BlockId) -> bool {
        self.graph.home(value).is_some_and(|home| self.cfg.is_reachable(home) && self.cfg.dominates(home, user))
    }

    fn has_passed(&self, node: NodeId, user: BlockId) -> bool {
        self.is_defined[node.index()] && self.reaches(node, user)
    }

    fn is_witness(&self, witness: NodeId, user: BlockId) -> bool {
        self.has_passed(witness, user)
            && match self.graph[witness].op {
                Op::Branch(_) => self.cfg.outcome_at(self.graph, witness, user).is_some(),
                op => matches!(op, Op::Guard(..) | Op::Assume(_) | Op::NewArray(_)),
            }
    }

    fn problem_of(&self, id: NodeId, block: BlockId) -> Option<&'static str> {
        let (graph, Node { op, ty, inputs, state, proof, .. }) = (self.graph, &self.graph[id]);
        let is_available = |value: NodeId| {
            graph[value].op.is_constant() || self.has_passed(value, block) && graph[value].ty != Ty::Void
        };
        if graph.home(id) != Some(block) || (*op == Op::Phi) != graph[block].phis.contains(&id) {
            Some("is not where the editor has it")
        } else if *op == Op::Phi {
            let is_sound = |(&input, &from): (&NodeId, &BlockId)| {
                graph[input].ty == *ty && (graph[input].op.is_constant() || self.reaches(input, from))
            };
            let predecessors = &graph[block].predecessors;
            (inputs.len() != predecessors.len() || !inputs.iter().zip(predecessors).all(is_sound))
                .then_some("does not fit the predecessors")
        } else if op.is_terminator() != (id == graph.terminator(block)) {
            Some("is out of place")
        } else if !inputs.iter().all(|&input| is_available(input)) {
            Some("has an input that does not dominate it")
        } else if !graph.state_uses(id).all(|value| graph[value].op == Op::Virtual || is_available(value)) {
            Some("has a value in its state that does not dominate it")
        } else if state.is_none() && op.needs_state() {
            Some("has no state")
        } else if proof.is_some() && op.motion() != Motion::Proven {
            Some("has a proof and needs none")
        } else if !proof.iter().flatten().all(|&witness| self.is_witness(witness, block)) {
            Some("stands above what makes it safe")
        } else {
            None
        }
    }

    fn check_edges(&self, id: BlockId) -> Result<(), &'static str> {
        let (graph, cfg, block) = (self.graph, &self.cfg, &self.graph[id]);
        let fits_terminator = match block.nodes.last().map(|&last| graph[last].op) {
            Some(Op::Goto) => block.successors.len() == 1,
            Some(Op::Branch(_)) => block.successors.len() == 2,
            Some(Op::Switch(_) | Op::Catch) => true,
            Some(_) => block.successors.is_empty(),
            None => false,
        };
        let is_listed = |&from: &BlockId| cfg.is_reachable(from) && graph[from].successors.contains(&id);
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
}
