//! Removes a loop that does nothing but count.
//!
//! Each of its variables is given its last value from the start, so that the loop is left at its first test. The code
//! after it needs no change.

use derny_vm::probes::counters::Counter;

use super::loop_copies::SimpleLoop;
use super::loops::{self, Counted, LoopView};
use crate::ir::{Binary, BlockId, Editor, Node, NodeId, Op, Ty, Unary};

struct Candidate {
    header: BlockId,
    counted: Counted,
    /// The block that has the test, and the one to which it leaves.
    exit: (BlockId, BlockId),
    /// The blocks up to the test, and those that follow it.
    blocks: [Vec<BlockId>; 2],
    /// What each trip adds to each of the header's phis.
    steps: Vec<i64>,
    /// What it adds to the counters of tools.
    counts: Vec<(Counter, NodeId)>,
}

fn candidate(graph: &Editor, view: &LoopView) -> Option<Candidate> {
    let (found, counted) = (SimpleLoop::of(graph, view)?, view.counted(graph)?);
    let &[last] = &found.exits[..] else { return None };
    // Such a counter cannot pass its limit, so the loop is sure to end.
    let meets_limit = counted.step.abs() == 1 && counted.slack == -counted.step;
    let (kept, rest) = found.blocks.split_at(found.blocks.iter().position(|&block| block == last)? + 1);
    let count_of = |node: NodeId| {
        view.steady_count(graph, node).filter(|_| graph.home(node).is_some_and(|home| rest.contains(&home)))
    };
    let is_idle = |node: NodeId| {
        node == counted.test || graph[node].op == Op::Poll || graph[node].op.is_pure() || count_of(node).is_some()
    };
    (meets_limit && graph.terminator(last) == counted.test && found.instructions(graph).all(is_idle)).then_some(())?;
    let counts = found.instructions(graph).filter_map(count_of).collect();
    let steps = graph[found.header()].phis.iter().map(|&phi| view.step_of(graph, phi)).collect::<Option<_>>()?;
    let after = *graph[last].successors.iter().find(|&&successor| successor != counted.body)?;
    Some(Candidate {
        header: found.header(),
        counted,
        exit: (last, after),
        blocks: [kept.to_vec(), rest.to_vec()],
        steps,
        counts,
    })
}

fn remove(graph: &mut Editor, Candidate { header, counted, exit, blocks: [kept, rest], steps, counts }: &Candidate) {
    graph.work_for(counted.test);
    let before = graph[*header].predecessors[0];
    let add = |graph: &mut Editor, op: Op, ty: Ty, inputs: &[NodeId]| {
        let node = graph.add_node(Node::new(op, ty, inputs));
        graph.insert(before, graph[before].nodes.len() - 1, node);
        node
    };
    let (start, counts_up) = (counted.start, counted.step > 0);
    let end =
        add(graph, Op::Binary(if counts_up { Binary::Max } else { Binary::Min }), Ty::Int, &[start, counted.limit]);
    // This is unsigned: a loop can make more trips than an int has positive values.
    let trips = add(graph, Op::Binary(Binary::Sub), Ty::Int, &if counts_up { [end, start] } else { [start, end] });
    for (phi, &step) in graph[*header].phis.clone().into_iter().zip(steps) {
        let (ty, first) = (graph[phi].ty, graph[phi].inputs[0]);
        let trips = if ty == Ty::Long { add(graph, Op::Unary(Unary::Reinterpret), ty, &[trips]) } else { trips };
        let step = graph.constant(ty, step);
        let gain = add(graph, Op::Binary(Binary::Mul), ty, &[trips, step]);
        let last = add(graph, Op::Binary(Binary::Add), ty, &[first, gain]);
        graph.set_input(phi, 0, last);
    }
    for &(counter, amount) in counts {
        let trips = add(graph, Op::Unary(Unary::Reinterpret), Ty::Long, &[trips]);
        let total = add(graph, Op::Binary(Binary::Mul), Ty::Long, &[trips, amount]);
        add(graph, Op::Count(counter), Ty::Void, &[total]);
    }
    graph.fold_terminator(exit.0, counted.test, exit.1);
    rest.iter().for_each(|&block| graph.clear(block));
    kept.iter().for_each(|&block| graph.set_frequency(block, graph[before].frequency));
    let poll = graph[*header].nodes[0];
    graph.remove(poll);
}

pub fn run(graph: &mut Editor) {
    loops::candidates(graph, candidate).iter().for_each(|candidate| remove(graph, candidate));
}
