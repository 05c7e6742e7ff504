//! Turns a branch that only chooses between values into conditional moves, where the profile says that it is hard to
//! predict or it costs nothing to.

use crate::ir::{Binary, BlockId, Editor, Graph, Inputs, Motion, Node, NodeId, Op, Question, Ty, Unary};

/// A branch that goes one way less often than this is left to the branch predictor.
const UNPREDICTABLE: f32 = 0.15;
const MOST_NODES_IN_ARM: usize = 2;
const MOST_SELECTS: usize = 2;

/// The nodes of an arm, if they are cheap and safe to run either way.
fn speculable_nodes(graph: &Graph, arm: BlockId) -> Option<Vec<NodeId>> {
    let (&last, nodes) = graph[arm].nodes.split_last()?;
    let nodes: Vec<NodeId> = nodes.iter().copied().filter(|&node| !graph[node].op.is_marker()).collect();
    let is_cheap = |node: &NodeId| {
        let is_simple = match graph[*node].op {
            Op::Binary(operation) => !matches!(operation, Binary::MulHigh | Binary::UnsignedMulHigh),
            Op::Unary(operation) => matches!(operation, Unary::Negate | Unary::Narrow(_)),
            _ => false,
        };
        is_simple && graph[*node].op.motion() == Motion::Free && !graph[*node].ty.is_floating()
    };
    (graph[last].op == Op::Goto && nodes.len() <= MOST_NODES_IN_ARM && nodes.iter().all(is_cheap)).then_some(nodes)
}

fn convert(graph: &mut Editor, block: BlockId) -> Option<()> {
    let branch = *graph[block].nodes.last()?;
    let (Op::Branch(test), &[passed, failed]) = (graph[branch].op, &graph[block].successors[..]) else { return None };
    let (ours, theirs) = (speculable_nodes(graph, passed)?, speculable_nodes(graph, failed)?);
    let merge = Some(graph[passed].successors[0]).filter(|&merge| merge == graph[failed].successors[0])?;
    let [yes, no] = [passed, failed].map(|arm| graph.predecessor_position(arm, merge));
    let differing: Vec<NodeId> =
        graph[merge].phis.iter().copied().filter(|&phi| graph[phi].inputs[yes] != graph[phi].inputs[no]).collect();
    let is_boolean =
        |phi: &NodeId| [yes, no].iter().all(|&side| matches!(graph.bits(graph[*phi].inputs[side]), Some(0 | 1)));
    let rarer = graph[passed].frequency.min(graph[failed].frequency);
    let is_worthwhile = rarer >= UNPREDICTABLE * (graph[passed].frequency + graph[failed].frequency)
        || differing.iter().all(is_boolean);
    let fits_a_flag = match test.question {
        Question::Equal => !graph[graph[branch].inputs[0]].ty.is_floating(),
        question => matches!(question, Question::Less | Question::LessOrEqual | Question::Below),
    };
    // A loaded reference is usually followed at once, and waiting for the comparison costs more than a wrong guess.
    let is_integer = |phi: &NodeId| matches!(graph[*phi].ty, Ty::Int | Ty::Long);
    (is_worthwhile && fits_a_flag && differing.len() <= MOST_SELECTS && differing.iter().all(is_integer))
        .then_some(())?;

    graph.work_for(branch);
    ours.into_iter().chain(theirs).for_each(|node| graph.insert_before_terminator(block, node));
    for phi in differing {
        let inputs: Inputs =
            [yes, no].map(|side| graph[phi].inputs[side]).into_iter().chain(graph[branch].inputs.clone()).collect();
        let select = graph.add_node(Node::new(Op::Select(test), graph[phi].ty, &inputs));
        graph.insert_before_terminator(block, select);
        graph.set_input(phi, yes, select);
    }
    // Both ways now lead through this arm, so what its markers say is no longer true.
    graph.retain(passed, |graph, node| !graph[node].op.is_marker());
    graph.set_frequency(passed, graph[block].frequency);
    graph.fold_terminator(block, branch, passed);
    graph.clear(failed);
    Some(())
}

pub fn run(graph: &mut Editor) {
    graph.block_ids().rev().for_each(|block| _ = convert(graph, block));
}
