//! Drops from a test of an address's lowest bits the terms that cannot change them. In a loop over a memory segment,
//! what is left is the same on each trip.

use crate::ir::{Binary, Editor, Graph, NodeId, Op, Ty, Unary};

const DEPTH: u32 = 6;

/// How many of an integer's lowest bits are sure to be zero, given that as many of `phi`'s are.
fn low_zeros(graph: &Graph, node: NodeId, phi: Option<NodeId>, depth: u32) -> u32 {
    let inputs = &graph[node].inputs;
    let of = |input: NodeId| low_zeros(graph, input, phi, depth - 1);
    match graph[node].op {
        Op::Constant(value) => value.trailing_zeros(),
        _ if Some(node) == phi => u64::BITS,
        _ if depth == 0 => 0,
        Op::Binary(Binary::Add | Binary::Sub) => of(inputs[0]).min(of(inputs[1])),
        Op::Binary(Binary::Mul) => of(inputs[0]).max(of(inputs[1])),
        Op::Binary(Binary::Shl) => {
            of(inputs[0]).max(graph.bits(inputs[1]).map_or(0, |count| count as u32 % graph[node].ty.bits()))
        }
        Op::Unary(Unary::Convert) if !graph[inputs[0]].ty.is_floating() => of(inputs[0]),
        Op::Phi if phi.is_none() => {
            inputs.iter().map(|&input| low_zeros(graph, input, Some(node), depth - 1)).min().unwrap_or(0)
        }
        _ => 0,
    }
}

pub fn run(graph: &mut Editor) {
    let is_test = |&node: &NodeId| graph[node].ty == Ty::Long && graph[node].op == Op::Binary(Binary::And);
    for test in Vec::from_iter(graph.placed_nodes().filter(is_test)) {
        while let Some((sum, mask @ 1..64)) = graph.with_constant(test, Binary::And)
            && let (Op::Binary(Binary::Add), &[left, right]) = (graph[sum].op, &graph[sum].inputs[..])
            && let Some([_, rest]) = [[left, right], [right, left]]
                .into_iter()
                .find(|terms| low_zeros(graph, terms[0], None, DEPTH) > mask.ilog2())
        {
            graph.set_input(test, 0, rest);
        }
    }
}
