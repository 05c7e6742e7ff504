//! The order in which a method's bytecode is parsed.
//!
//! A *part* is a block of the bytecode. Code that is entered in the middle of a loop has several parts for some blocks:
//! the rest of the current iteration of each enclosing loop is parsed apart from the loop itself. That keeps the loops
//! properly nested, so an inner loop is optimized as if it had been entered from the top.

use derny_classfile::Insn;
use derny_classfile::flow::BitSet;
use derny_vm::classes::MethodRef;
use derny_vm::tiering::Reason;
use smallvec::SmallVec;

use crate::ir::cfg::Structure;

pub struct Plan {
    block_count: usize,
    /// For each block, the earliest copy of the code in which it can be parsed.
    earliest_copy: Vec<usize>,
    /// Each block's successors, and the handlers that are compiled for it.
    edges: Vec<SmallVec<[usize; 4]>>,
    pub structure: Structure,
    pub entry: usize,
    /// The locals that each loop assigns.
    pub assigned: Vec<BitSet>,
}

/// Handlers that have never run are left out; the runtime deoptimizes when one is needed.
fn edges_of(method: MethodRef) -> Vec<SmallVec<[usize; 4]>> {
    let (body, blocks) = (method.body(), &method.analysis().blocks);
    let throws = |(_, insn): (usize, Insn)| insn.can_throw() && !matches!(insn, Insn::MonitorExit | Insn::Return(_));
    let edges = blocks.iter().map(|block| {
        let mut edges: SmallVec<[usize; 4]> = block.handlers.iter().copied().collect();
        edges.retain(|handler| body.tiering.has_seen(blocks[*handler].start, Reason::Handler));
        if !edges.is_empty() && !body.code.instructions_between(block.start, block.end).any(throws) {
            edges.clear();
        }
        edges.extend(block.successors.iter().copied());
        edges
    });
    edges.collect()
}

impl Plan {
    /// Gives `None` if the method has a loop with several entries.
    pub fn new(method: MethodRef, entry_bci: Option<usize>) -> Option<Self> {
        let (blocks, edges) = (&method.analysis().blocks, edges_of(method));
        let count = blocks.len();
        let mut structure = Structure::of(count, 0, |block| edges[block].iter().copied())?;
        let (mut earliest_copy, mut entry) = (vec![0; count], 0);
        if let Some(block) = entry_bci.map(|bci| blocks.index_at(bci)) {
            structure.is_reachable(block).then_some(())?;
            let around: Vec<usize> =
                std::iter::successors(structure.loop_of(block), |&inner| structure.loops[inner].parent).collect();
            for (block, copy) in earliest_copy.iter_mut().enumerate() {
                let level = around.iter().position(|&index| structure.contains(&structure.loops[index], block));
                *copy = level
                    .map_or(around.len(), |level| level + usize::from(structure.loops[around[level]].header == block));
            }
            entry = earliest_copy[block] * count + block;
            let part_after = |part: usize, block: usize| (part / count).max(earliest_copy[block]) * count + block;
            let successors = |part: usize| edges[part % count].iter().map(move |&block| part_after(part, block));
            structure = Structure::of(count * (around.len() + 1), entry, successors)?;
        }
        let assigned = structure.loops.iter().map(|found| {
            let mut assigned = BitSet::default();
            for block in structure.order[found.span.clone()].iter().map(|part| &blocks[part % count]) {
                for (_, insn) in method.body().code.instructions_between(block.start, block.end) {
                    if let Insn::Store(_, local) | Insn::Increment(local, _) = insn {
                        assigned.insert(local.into());
                    }
                }
            }
            assigned
        });
        Some(Self { block_count: count, assigned: assigned.collect(), earliest_copy, edges, structure, entry })
    }

    pub fn block_of(&self, part: usize) -> usize {
        part % self.block_count
    }

    /// The part that an edge from `part` to `block` leads to, if the plan has that edge.
    pub fn part_after(&self, part: usize, block: usize) -> Option<usize> {
        let copy = (part / self.block_count).max(self.earliest_copy[block]);
        self.edges[self.block_of(part)].contains(&block).then_some(copy * self.block_count + block)
    }
}
