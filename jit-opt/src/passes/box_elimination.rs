//! Drops the results of `valueOf` that are only unboxed, merged with each other, or held by states.
//!
//! Boxes and the phis that merge nothing else form *webs*. A web goes as a whole, unless some use could tell which
//! object it has. States then describe its boxes, and deoptimization looks them up in the cache or allocates them.

use derny_vm::model::classes::FieldRef;
use derny_vm::runtime::entries::boxes::FROM_VALUE_OF;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::ir::{Editor, Graph, Inputs, NodeId, Op, Place, StateId, Ty, VirtualObject};

/// A state has room for 256 virtual objects, some of which come from escape analysis.
const MOST_BOXES: usize = 128;

/// For each box or phi of boxes, the field that holds its value.
type Boxes = HashMap<NodeId, FieldRef>;

fn find_boxes(graph: &Editor) -> Boxes {
    let marked = |node: NodeId| if let Op::Boxed(field) = graph[node].op { Some((node, field)) } else { None };
    let mut boxes: Boxes = graph.placed_nodes().filter_map(marked).collect();
    let phis_using = |node: NodeId| graph.users(node).filter(|&user| graph[user].op == Op::Phi);
    // Each phi that a box reaches is taken for one, until an input shows otherwise.
    let (mut pending, mut doubtful): (Vec<NodeId>, _) = (boxes.keys().copied().collect(), Vec::new());
    while let Some(node) = pending.pop() {
        for phi in phis_using(node) {
            if boxes.try_insert(phi, boxes[&node]).is_ok() {
                pending.push(phi);
                doubtful.push(phi);
            }
        }
    }
    while let Some(phi) = doubtful.pop() {
        if graph[phi].inputs.iter().any(|input| boxes.get(input) != boxes.get(&phi)) && boxes.remove(&phi).is_some() {
            doubtful.extend(phis_using(phi));
        }
    }
    boxes
}

/// The box whose value a node loads.
fn unboxed_by(graph: &Graph, boxes: &Boxes, node: NodeId) -> Option<NodeId> {
    let (Op::Load(access), &[base]) = (graph[node].op, &graph[node].inputs[..]) else { return None };
    (access.place == Place::FixedField(*boxes.get(&base)?)).then_some(base)
}

/// The boxes that a state and those of its callers name.
fn mentioned(graph: &Graph, boxes: &Boxes, state: StateId) -> SmallVec<[NodeId; 4]> {
    let uses = graph.frames(Some(state)).flat_map(|frame| frame.uses());
    let mut found: SmallVec<[NodeId; 4]> = uses.filter(|value| boxes.contains_key(value)).collect();
    found.sort_unstable();
    found.dedup();
    found
}

/// For each box, one member that stands for its web.
fn webs(graph: &Graph, boxes: &Boxes) -> HashMap<NodeId, NodeId> {
    let mut webs: HashMap<NodeId, NodeId> = boxes.keys().map(|&node| (node, node)).collect();
    for &phi in boxes.keys().filter(|&&node| graph[node].op == Op::Phi) {
        for input in &graph[phi].inputs {
            let (ours, theirs) = (webs[&phi], webs[input]);
            webs.values_mut().filter(|web| **web == theirs).for_each(|web| *web = ours);
        }
    }
    webs
}

/// Keeps the boxes whose identity nothing can see.
/// Whatever has a box as an input may see it, but for a load of its value and a marker.
fn retain_unseen(graph: &Graph, boxes: &mut Boxes) {
    if boxes.len() > MOST_BOXES {
        return boxes.clear();
    }
    let (webs, mut seen) = (webs(graph, boxes), HashSet::new());
    for node in graph.placed_nodes() {
        if !boxes.contains_key(&node) && !graph[node].op.is_marker() && unboxed_by(graph, boxes, node).is_none() {
            seen.extend(graph[node].inputs.iter().filter_map(|input| webs.get(input).copied()));
        }
        // Two members of a web may be one object, and deoptimization would make two of them.
        let held = graph[node].state.map(|state| mentioned(graph, boxes, state)).unwrap_or_default();
        for (index, first) in held.iter().enumerate() {
            seen.extend(held[..index].iter().map(|second| webs[second]).find(|&web| web == webs[first]));
        }
    }
    boxes.retain(|node, _| !seen.contains(&webs[node]));
}

/// The node that holds each box's value. A phi of boxes gets a phi of values.
fn add_values(graph: &mut Editor, boxes: &Boxes) -> HashMap<NodeId, NodeId> {
    let mut values: HashMap<NodeId, NodeId> = boxes.keys().map(|&node| (node, graph[node].inputs[0])).collect();
    let mut twins = Vec::new();
    for block in graph.block_ids() {
        for phi in graph[block].phis.clone().into_iter().filter(|phi| boxes.contains_key(phi)) {
            graph.work_for(phi);
            values.insert(phi, graph.add_phi(block, Ty::of(boxes[&phi].kind), &[]));
            twins.push(phi);
        }
    }
    for phi in twins {
        let inputs: Inputs = graph[phi].inputs.iter().map(|input| values[input]).collect();
        graph.rewrite(values[&phi], Op::Phi, &inputs);
    }
    values
}

/// The state with a description of each box that it mentions.
fn describe(graph: &mut Editor, boxes: &Boxes, values: &HashMap<NodeId, NodeId>, state: StateId) -> StateId {
    let describe = |id: NodeId| VirtualObject {
        id,
        class: boxes[&id].class(),
        length: FROM_VALUE_OF,
        fields: vec![(boxes[&id].offset() as u16, values[&id])],
        marker: None,
    };
    let objects: Vec<VirtualObject> = mentioned(graph, boxes, state).into_iter().map(describe).collect();
    if objects.is_empty() {
        return state;
    }
    let mut copy = graph[state].clone();
    copy.virtual_objects.extend(objects);
    graph.add_state(copy)
}

/// What made the boxes is dead code afterwards.
fn eliminate(graph: &mut Editor, boxes: &Boxes) {
    let (mut values, mut described) = (add_values(graph, boxes), HashMap::new());
    for node in Vec::from_iter(graph.placed_nodes()) {
        if let Some(value) = unboxed_by(graph, boxes, node).map(|base| values[&base]) {
            // What one box holds may have been read from another.
            values.values_mut().filter(|held| **held == node).for_each(|held| *held = value);
            graph.replace(node, value);
        } else if let Some(state) = graph[node].state {
            let state = *described.entry(state).or_insert_with(|| describe(graph, boxes, &values, state));
            graph.set_state(node, Some(state));
        } else if graph[node].op.is_marker() && graph[node].inputs.iter().any(|input| boxes.contains_key(input)) {
            graph.remove(node);
        }
    }
    boxes.keys().for_each(|&node| graph.make_virtual(node));
}

pub fn run(graph: &mut Editor) {
    let marks: Vec<NodeId> = graph.placed_nodes().filter(|&node| matches!(graph[node].op, Op::Boxed(_))).collect();
    if marks.is_empty() {
        return;
    }
    let mut boxes = find_boxes(graph);
    retain_unseen(graph, &mut boxes);
    eliminate(graph, &boxes);
    for mark in marks.into_iter().filter(|mark| !boxes.contains_key(mark)) {
        graph.replace(mark, graph[mark].inputs[1]);
    }
}
