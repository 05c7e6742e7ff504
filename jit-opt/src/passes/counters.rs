//! An index that moves in step with a loop's counter becomes the counter plus a fixed offset, which
//! range-check elimination and vectorization understand.

use super::loops::{LoopView, for_each_loop};
use crate::ir::{Binary, Editor, Node, NodeId, Op, Question, Ty};

const FEWEST_TRIPS: f32 = 6.0;

fn is_checked_index(graph: &Editor, view: &LoopView, value: NodeId, depth: u32) -> bool {
    graph.users(value).filter(|&user| !view.is_invariant(graph, user)).any(|user| match graph[user].op {
        Op::Guard(test, _) => test == Question::Below.is(true) && graph[user].inputs[0] == value,
        Op::Binary(Binary::Add) => depth > 0 && is_checked_index(graph, view, user, depth - 1),
        _ => false,
    })
}

fn unite(graph: &mut Editor, view: &LoopView) {
    let Some(counted) = view.counted(graph).filter(|_| view.trips(graph) >= FEWEST_TRIPS) else { return };
    let header = view.found.header();
    if !graph[counted.test].op.is_terminator() {
        return;
    }
    for phi in graph[header].phis.clone().into_iter().filter(|&phi| phi != counted.counter) {
        let step = view.step_of(graph, phi).filter(|step| graph[phi].ty == Ty::Int && step.abs() == counted.step.abs());
        let Some(step) = step else { continue };
        let combination = if step == counted.step { [Binary::Sub, Binary::Add] } else { [Binary::Add, Binary::Sub] };
        if !is_checked_index(graph, view, phi, 1) {
            continue;
        }
        graph.work_for(phi);
        let offset = Node::new(Op::Binary(combination[0]), Ty::Int, &[graph[phi].inputs[0], counted.start]);
        let offset = graph.add_node(offset);
        view.hoist(graph, offset);
        let index = graph.add_node(Node::new(Op::Binary(combination[1]), Ty::Int, &[offset, counted.counter]));
        graph.insert(counted.body, 0, index);
        // The poll's state needs the phi. That gets an addition of its own, since the old one may be an index too.
        for user in Vec::from_iter(graph.users(phi)) {
            let is_below = graph.home(user).is_some_and(|home| view.cfg.dominates(counted.body, home));
            if is_below && graph[user].op != Op::Phi {
                let inputs = graph[user].inputs.iter().map(|&input| if input == phi { index } else { input });
                graph.rewrite(user, graph[user].op, &Vec::from_iter(inputs));
            }
        }
        let step = graph.int(step as i32);
        for (position, latch) in graph[header].predecessors.clone().into_iter().enumerate().skip(1) {
            let next = graph.add_node(Node::new(Op::Binary(Binary::Add), Ty::Int, &[phi, step]));
            graph.insert_before_terminator(latch, next);
            graph.set_input(phi, position, next);
        }
    }
}

pub fn run(graph: &mut Editor) {
    for_each_loop(graph, unite);
}
