//! Adds every node to its block once more, through the [`Simplifier`]. With whole loops in sight, this forwards loads
//! into loops, and folds what other passes have uncovered, branches included.

use derny_vm::threads::Thread;

use super::loops::loop_writes;
use crate::ir::cfg::Cfg;
use crate::ir::{BlockId, ENTRY, Graph, Node, NodeId, Op, Ty};
use crate::simplify::{Condition, Simplifier};

fn keep_only_successor(graph: &mut Graph, block: BlockId, kept: Option<BlockId>) {
    for successor in graph[block].successors.clone().into_iter().filter(|&successor| Some(successor) != kept) {
        graph.remove_edge(block, successor);
    }
}

fn place_terminator(s: &mut Simplifier, block: BlockId, terminator: NodeId) {
    s.graph.resolve_inputs(terminator);
    let Node { op, ref inputs, .. } = s.graph[terminator];
    let taken = match op {
        Op::Branch(test) => match s.decide(Condition::new(test, &inputs.clone())) {
            Ok(passes) => Some(usize::from(!passes)),
            Err(open) => {
                (s.graph[terminator].op, s.graph[terminator].inputs) = (Op::Branch(open.test), open.inputs);
                None
            }
        },
        Op::Switch(table) => s
            .graph
            .bits(inputs[0])
            .and_then(|index| s.graph.jump_tables[table as usize].get(index as usize))
            .map(|&position| position as usize),
        _ => None,
    };
    if let Some(successor) = taken.map(|position| s.graph[block].successors[position]) {
        keep_only_successor(s.graph, block, Some(successor));
        s.graph[successor].frequency = s.graph[block].frequency;
        s.graph[terminator] = Node::new(Op::Goto, Ty::Void, &[]);
    }
    s.graph[block].nodes.push(terminator);
}

fn simplify_phis(graph: &mut Graph, block: BlockId) {
    for index in 0..graph[block].phis.len() {
        let phi = graph[block].phis[index];
        graph.resolve_inputs(phi);
        graph.infer_phi(phi);
        let inputs = &graph[phi].inputs;
        let twin = graph[block].phis[..index].iter().find(|&&other| graph[other].inputs == *inputs);
        let same = inputs.iter().all(|&input| input == inputs[0]).then(|| inputs[0]).or(twin.copied());
        same.into_iter().for_each(|same| graph.replace(phi, same));
    }
}

pub fn run(graph: &mut Graph, t: &mut Thread) {
    let cfg = Cfg::of(graph);
    let mut s = Simplifier::new(graph, t);
    for &block in &cfg.order {
        if block != ENTRY && !s.graph[block].predecessors.iter().any(|&from| s.has_visited(from)) {
            keep_only_successor(s.graph, block, None);
            s.graph[block].nodes.clear();
            s.graph[block].phis.clear();
            continue;
        }
        s.enter(block);
        match cfg.loop_headed_by(block) {
            Some(found) => loop_writes(s.graph, &cfg, found).into_iter().for_each(|writes| s.forget(writes)),
            None => simplify_phis(s.graph, block),
        }
        for node in std::mem::take(&mut s.graph[block].nodes) {
            if s.is_dead {
                keep_only_successor(s.graph, block, None);
                s.graph.append(block, Node::new(Op::Unreachable, Ty::Void, &[]));
                break;
            } else if s.graph[node].op.is_terminator() {
                place_terminator(&mut s, block, node);
            } else {
                s.graph.resolve_inputs(node);
                let simpler = s.place(node);
                s.graph.replace(node, simpler);
            }
        }
    }
    graph.apply_replacements();
}
