//! Gives each spilled value a place in the frame. Values that are never live together share one, and a phi shares with
//! its inputs where it can, so that no copy is needed between them.

use hashbrown::HashMap;

use super::allocation::Allocation;
use super::liveness::Liveness;
use crate::ir::cfg::Cfg;
use crate::ir::{Graph, NodeId, Ty};

/// The words of a vector's slot.
const VECTOR_WORDS: u32 = 8;

pub fn words_of(ty: Ty) -> u32 {
    if ty == Ty::Vector { VECTOR_WORDS } else { 1 }
}

/// Half-open, in ascending order. A node at position `p` reads at `2p` and defines at `2p + 1`.
type Ranges = Vec<(u32, u32)>;

pub struct Slots {
    /// For each spilled value, how many words lie between the start of the spill area and the far end of its slot.
    pub depth: HashMap<NodeId, u32>,
    pub words: u32,
}

fn overlap(first: &Ranges, second: &Ranges) -> bool {
    let (few, many) = if first.len() < second.len() { (first, second) } else { (second, first) };
    few.iter().any(|&(start, end)| {
        many.get(many.partition_point(|range| range.1 <= start)).is_some_and(|range| range.0 < end)
    })
}

fn unite(ranges: &mut Ranges, others: &Ranges) {
    ranges.extend(others);
    ranges.sort();
}

fn live_ranges(graph: &Graph, cfg: &Cfg, liveness: &Liveness, allocation: &Allocation) -> Vec<Ranges> {
    let mut ranges = vec![Ranges::new(); graph.nodes.len()];
    for &block in &cfg.order {
        let (start, end) = (2 * liveness.block_start[block.index()], 2 * liveness.block_end(graph, block));
        let mut open = |value: usize, from: u32| match ranges[value].last_mut() {
            Some(last) if last.1 == from => last.1 = end,
            _ => ranges[value].push((from, end)),
        };
        let has_slot = |node: &&NodeId| allocation.has_slot.contains(node.index());
        liveness.live_in[block.index()].intersection(&allocation.has_slot).for_each(|value| open(value, start));
        graph[block].phis.iter().filter(has_slot).for_each(|phi| open(phi.index(), start));
        graph[block]
            .nodes
            .iter()
            .filter(has_slot)
            .for_each(|node| open(node.index(), 2 * liveness.position[node.index()] + 1));
        for node in &graph[block].nodes {
            for last in liveness.dying[node.index()].iter().filter(has_slot) {
                ranges[last.index()]
                    .last_mut()
                    .into_iter()
                    .for_each(|range| range.1 = 2 * liveness.position[node.index()] + 1);
            }
        }
    }
    ranges
}

pub fn assign(graph: &Graph, cfg: &Cfg, liveness: &Liveness, allocation: &Allocation) -> Slots {
    let mut ranges = live_ranges(graph, cfg, liveness, allocation);
    let mut leader: Vec<usize> = (0..graph.nodes.len()).collect();
    let find = |leader: &[usize], value: usize| {
        std::iter::successors(Some(value), |&at| Some(leader[at]).filter(|&next| next != at)).last().unwrap_or(value)
    };
    let has_slot = |node: &NodeId| allocation.has_slot.contains(node.index());
    let mut edges = Vec::new();
    for &block in &cfg.order {
        for phi in graph[block].phis.iter().copied().filter(has_slot) {
            let incoming =
                graph[phi].inputs.iter().zip(&graph[block].predecessors).filter(|(input, _)| has_slot(input));
            edges.extend(incoming.map(|(&input, &from)| (graph[from].frequency, phi, input)));
        }
    }
    edges.sort_by(|first, second| second.0.total_cmp(&first.0));
    for (_, phi, input) in edges {
        let (ours, theirs) = (find(&leader, phi.index()), find(&leader, input.index()));
        if ours != theirs && !overlap(&ranges[ours], &ranges[theirs]) {
            let joined = std::mem::take(&mut ranges[theirs]);
            unite(&mut ranges[ours], &joined);
            leader[theirs] = ours;
        }
    }

    // Each slot's size, depth and ranges.
    let (mut slots, mut depth, mut words) = (Vec::<(u32, u32, Ranges)>::new(), HashMap::new(), 0);
    for value in allocation.has_slot.ones().filter(|&value| leader[value] == value) {
        let size = words_of(graph.nodes[value].ty);
        let index =
            slots.iter().position(|slot| slot.0 == size && !overlap(&slot.2, &ranges[value])).unwrap_or_else(|| {
                words += size;
                slots.push((size, words, Ranges::new()));
                slots.len() - 1
            });
        unite(&mut slots[index].2, &ranges[value]);
        depth.insert(NodeId(value as u32), slots[index].1);
    }
    for value in allocation.has_slot.ones() {
        depth.insert(NodeId(value as u32), depth[&NodeId(find(&leader, value) as u32)]);
    }
    Slots { depth, words }
}
