//! The order in which a method's bytecode is parsed.
//!
//! A *part* is a block of the bytecode, or a copy of one that [`super::loop_entries`] has made.

use derny_classfile::Insn;
use derny_classfile::flow::BitSet;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::MethodRef;
use derny_vm::prelude::*;

use super::loop_entries::{self, Parts, Successors};
use crate::ir::cfg::Structure;

pub struct Plan {
    /// A part leads to its successors, and to the handlers that are compiled for it.
    parts: Parts,
    pub structure: Structure,
    /// The locals that each loop assigns.
    pub assigned: Vec<BitSet>,
}

/// Handlers that have never run are left out; the runtime deoptimizes when one is needed.
fn edges_of(method: MethodRef) -> Vec<Successors> {
    let (body, blocks) = (method.body(), &method.analysis().blocks);
    let throws = |(_, insn): (usize, Insn)| insn.can_throw() && !matches!(insn, Insn::MonitorExit | Insn::Return(_));
    let edges = blocks.iter().map(|block| {
        let mut edges: Successors = block.handlers.iter().copied().collect();
        edges.retain(|handler| body.tiering().has_seen(blocks[*handler].start, Reason::Handler));
        if !edges.is_empty() && !body.code().instructions_between(block.start, block.end).any(throws) {
            edges.clear();
        }
        edges.extend(block.successors.iter().copied());
        edges
    });
    edges.collect()
}

impl Plan {
    pub const ENTRY: usize = 0;

    /// Gives `None` if the method's loops cannot be given one entry each.
    pub fn new(method: MethodRef, entry_bci: Option<usize>) -> Option<Self> {
        let blocks = &method.analysis().blocks;
        let structure_of =
            |parts: &Parts| Structure::of(parts.blocks.len(), Self::ENTRY, |part| parts.edges[part].iter().copied());
        let mut parts = Parts { blocks: (0..blocks.len()).collect(), edges: edges_of(method) };
        let structure = entry_bci.is_none().then(|| structure_of(&parts)).flatten().or_else(|| {
            parts = loop_entries::separate(&parts.edges, blocks.index_at(entry_bci.unwrap_or(0)))?;
            structure_of(&parts)
        })?;
        let assigned = structure.loops.iter().map(|found| {
            let mut assigned = BitSet::default();
            for block in structure.order[found.span.clone()].iter().map(|&part| &blocks[parts.blocks[part]]) {
                for (_, insn) in method.body().code().instructions_between(block.start, block.end) {
                    if let Insn::Store(_, local) | Insn::Increment(local, _) = insn {
                        assigned.insert(local.into());
                    }
                }
            }
            assigned
        });
        Some(Self { assigned: assigned.collect(), parts, structure })
    }

    pub fn block_of(&self, part: usize) -> usize {
        self.parts.blocks[part]
    }

    /// The part that an edge from `part` to `block` leads to, if the plan has that edge.
    pub fn part_after(&self, part: usize, block: usize) -> Option<usize> {
        self.parts.edges[part].iter().copied().find(|&next| self.block_of(next) == block)
    }
}
