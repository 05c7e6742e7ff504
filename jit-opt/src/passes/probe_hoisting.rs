//! Tests before a loop whether its sampled probes can fire, for all the objects that do not change in it at once.
//!
//! A negative answer holds until the next safepoint. So this is done where the loop's poll is its only one, and the
//! poll's slow path asks again. In the loop, each probe then only tests a register.

use derny_vm::probes::{Filter, Mask};

use super::loops::{LoopView, for_each_loop};
use crate::ir::{Editor, Inputs, Node, NodeId, Op, Ty};

const MOST_OBJECTS: usize = 6;
/// A loop has to make so many trips for the test before it to pay.
const FEWEST_TRIPS: f32 = 4.0;

fn hoist_from(graph: &mut Editor, view: &LoopView) {
    let header = view.found.header();
    let nodes: Vec<NodeId> = view.cfg.nodes_of(graph, view.found).collect();
    let mut safepoints = nodes.iter().copied().filter(|&node| graph[node].op.may_collect());
    let (Some(poll), None) = (safepoints.next(), safepoints.next()) else { return };
    let (mut objects, mut probes) = (Inputs::new(), Vec::new());
    for &node in &nodes {
        let (Op::Probe { probe, .. }, Some(&object)) = (graph[node].op, graph[node].inputs.first()) else { continue };
        // A constructor's end is the one place where an object comes to be watched outside sampling.
        if matches!(probe.filter, Filter::SampledReferent(_)) {
            return;
        }
        let has_room = objects.contains(&object) || objects.len() < MOST_OBJECTS;
        if probe.filter == Filter::Sampled && view.is_invariant(graph, object) && has_room {
            objects.extend((!objects.contains(&object)).then_some(object));
            probes.push((node, probe));
        }
    }
    if probes.is_empty()
        || graph[poll].op != Op::Poll
        || graph[header].nodes[0] != poll
        || view.trips(graph) < FEWEST_TRIPS
    {
        return;
    }
    graph.work_for(probes[0].0);
    let mask = Filter::Sampled.mask(probes.iter().any(|(_, probe)| probe.mask() == Mask::Writes));
    let before = graph.add_node(Node::new(Op::Watched { may_be_null: true, mask }, Ty::Long, &objects));
    view.hoist(graph, before);
    let mut answers = vec![poll; graph[header].predecessors.len()];
    answers[0] = before;
    let answer = graph.add_phi(header, Ty::Long, &answers);
    let inputs = [answer].into_iter().chain(objects).collect();
    graph.redefine(poll, Node { ty: Ty::Long, inputs, ..graph[poll].clone() });
    for (node, probe) in probes {
        graph.set_op(node, Op::Probe { probe, is_pretested: true });
        graph.push_input(node, poll);
    }
}

pub fn run(graph: &mut Editor) {
    for_each_loop(graph, hoist_from);
}
