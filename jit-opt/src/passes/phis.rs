//! Removes phis that merge only one value, directly or through other phis of a loop.

use smallvec::SmallVec;

use crate::ir::{Graph, NodeId, Op};

/// How many phis that only feed each other are looked at together.
const LARGEST_WEB: usize = 24;

/// The one value that flows into `phi` and the phis that it depends on.
fn only_source(graph: &Graph, phi: NodeId) -> Option<NodeId> {
    let mut direct = graph[phi].inputs.iter().map(|&input| graph.resolve(input)).filter(|&input| input != phi);
    let first = direct.next()?;
    if direct.all(|input| input == first) {
        return Some(first);
    }
    // The first input enters from outside, so it is the only candidate.
    let (mut web, mut next) = (SmallVec::<[NodeId; 8]>::from_slice(&[phi]), 0);
    while let Some(&member) = web.get(next) {
        next += 1;
        for input in graph[member].inputs.iter().map(|&input| graph.resolve(input)) {
            if input != first && !web.contains(&input) {
                (graph[input].op == Op::Phi && web.len() < LARGEST_WEB).then(|| web.push(input))?;
            }
        }
    }
    Some(first)
}

pub fn run(graph: &mut Graph) {
    let phis: Vec<NodeId> = graph.blocks.iter().flat_map(|block| &block.phis).copied().collect();
    let mut has_changed = false;
    loop {
        let mut found = false;
        for &phi in &phis {
            if let Some(source) = (graph.resolve(phi) == phi).then(|| only_source(graph, phi)).flatten() {
                graph.replace(phi, source);
                found = true;
            }
        }
        if !found {
            break;
        }
        has_changed = true;
    }
    if has_changed {
        graph.apply_replacements();
    }
}
