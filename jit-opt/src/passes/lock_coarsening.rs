//! Keeps a monitor that is left and then entered again at once.
//!
//! Nothing in between may have a state, which would say that the monitor is free, nor wait for another thread.

use crate::ir::{BlockId, Editor, NodeId, Op};

/// The most nodes that are taken into a critical section, between two that were apart.
const WIDEST_GAP: usize = 16;

/// Plain accesses may move into a critical section, as the memory model allows.
fn may_run_locked(op: Op) -> bool {
    match op {
        Op::Load(access) | Op::Store(access) => !access.is_ordered,
        _ => op.is_pure() || op.is_marker(),
    }
}

fn coarsen(graph: &mut Editor, block: BlockId) {
    let mut kept: Vec<NodeId> = Vec::new();
    for node in graph.take_nodes(block) {
        let gap = || kept.iter().rev().take(WIDEST_GAP).take_while(|&&node| may_run_locked(graph[node].op)).count();
        let unlock = (graph[node].op == Op::Lock)
            .then(|| kept.len().checked_sub(gap() + 1))
            .flatten()
            .filter(|&at| graph[kept[at]].op == Op::Unlock && graph[kept[at]].inputs == graph[node].inputs);
        kept.push(node);
        for node in unlock.map_or(Vec::new(), |position| kept.split_off(position)) {
            match graph[node].op {
                Op::Unlock | Op::Checkpoint | Op::Lock => graph.remove(node),
                _ => kept.push(node),
            }
        }
    }
    kept.into_iter().for_each(|node| graph.place(block, node));
}

pub fn run(graph: &mut Editor) {
    graph.block_ids().for_each(|block| coarsen(graph, block));
}
