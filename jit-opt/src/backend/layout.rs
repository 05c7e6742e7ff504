//! The order of blocks in the code: the likely successor follows its branch, and what is cold comes last.

use crate::ir::cfg::Cfg;
use crate::ir::{BlockId, ENTRY, Graph, Op};

/// A block is cold if it runs this rarely for each run of its loop's header, or of the entry.
const COLD: f32 = 0.015;
/// A loop is aligned if it goes round this often each time that it is entered.
const TRIPS_WORTH_ALIGNING: f32 = 4.0;

pub struct Layout {
    pub order: Vec<BlockId>,
    /// The first blocks of tight loops.
    pub aligned: Vec<BlockId>,
}

pub fn lay_out(graph: &Graph, cfg: &Cfg) -> Layout {
    let mut is_cold = vec![false; graph.blocks.len()];
    for &block in &cfg.order[1..] {
        let reference = match cfg.loop_headed_by(block) {
            Some(_) => graph[block].predecessors[0],
            None => cfg.structure.loop_of(block.index()).map_or(ENTRY, |index| cfg.loops()[index].header()),
        };
        let only_follows_cold = graph[block].predecessors.iter().all(|from| is_cold[from.index()]);
        let leaves = graph[graph.terminator(block)].op == Op::Unreachable;
        is_cold[block.index()] = is_cold[reference.index()]
            || only_follows_cold
            || leaves
            || graph[block].frequency < COLD * graph[reference].frequency;
    }
    let (mut order, cold): (Vec<BlockId>, Vec<BlockId>) = cfg.order.iter().partition(|block| !is_cold[block.index()]);
    let mut aligned = Vec::new();
    for found in cfg.loops().iter().filter(|found| !found.has_inner_loops && !is_cold[found.header]) {
        let (header, start) = (found.header(), order.iter().position(|&block| block == found.header()).unwrap_or(0));
        let length = order[start..].iter().take_while(|&&block| cfg.contains(found, block)).count();
        let body = &mut order[start..start + length];
        // With the exit test at the bottom, a trip takes one jump less.
        let exits = graph[header].successors.iter().any(|&successor| !cfg.contains(found, successor));
        if exits && graph[body[length - 1]].successors[..] == [header] {
            body.rotate_left(1);
        }
        if graph[header].frequency >= TRIPS_WORTH_ALIGNING * graph[graph[header].predecessors[0]].frequency {
            aligned.push(body[0]);
        }
    }
    order.extend(cold);
    Layout { order, aligned }
}
