//! Which locals may still be read. A long or a double counts as its first slot only.

use super::{BitSet, Blocks};
use crate::bytecode::{Code, Insn};

#[derive(Clone, Copy)]
struct Access {
    bci: u16,
    slot: u16,
    is_read: bool,
}

#[derive(Clone, Default)]
struct BlockLiveness {
    at_start: BitSet,
    at_end: BitSet,
    /// Live in a handler that covers the block, and so live throughout it.
    in_handlers: BitSet,
    /// The block's part of [`Liveness::accesses`].
    accesses: std::ops::Range<usize>,
}

#[derive(Clone)]
pub struct Liveness {
    blocks: Vec<BlockLiveness>,
    /// Every access to a local in bytecode order, so that queries decode nothing.
    accesses: Vec<Access>,
}

impl Liveness {
    /// With `returns_read_receiver`, local 0 counts as read by every return.
    pub fn compute(code: &Code, blocks: &Blocks, returns_read_receiver: bool) -> Liveness {
        let mut liveness = Liveness { blocks: Vec::with_capacity(blocks.len()), accesses: Vec::new() };
        for block in blocks.iter() {
            let first = liveness.accesses.len();
            for (bci, insn) in code.instructions_between(block.start, block.end) {
                let mut note = |slot, is_read| liveness.accesses.push(Access { bci: bci as u16, slot, is_read });
                match insn {
                    Insn::Load(_, slot) | Insn::Increment(slot, _) | Insn::Ret(slot) => note(slot, true),
                    Insn::Store(_, slot) => note(slot, false),
                    Insn::Return(_) if returns_read_receiver => note(0, true),
                    _ => {}
                }
            }
            liveness.blocks.push(BlockLiveness { accesses: first..liveness.accesses.len(), ..Default::default() });
        }
        while liveness.sweep(blocks) {}
        liveness
    }

    /// One backward pass over the blocks. Tells whether another is needed.
    fn sweep(&mut self, blocks: &Blocks) -> bool {
        let (mut changed, mut has_backward_edge) = (false, false);
        for (index, block) in blocks.iter().enumerate().rev() {
            let union_of = |edges: &[usize]| {
                let mut live = BitSet::default();
                for &edge in edges {
                    live.union_with(&self.blocks[edge].at_start);
                }
                live
            };
            has_backward_edge |= block.successors.iter().chain(&block.handlers).any(|&edge| edge <= index);
            (self.blocks[index].at_end, self.blocks[index].in_handlers) =
                (union_of(&block.successors), union_of(&block.handlers));
            let live = self.live_in_block(index, block.start);
            changed |= self.blocks[index].at_start.union_with(&live);
        }
        changed && has_backward_edge
    }

    #[inline]
    fn live_in_block(&self, index: usize, bci: usize) -> BitSet {
        let block = &self.blocks[index];
        let mut live = block.at_end.clone();
        for access in
            self.accesses[block.accesses.clone()].iter().rev().take_while(|access| usize::from(access.bci) >= bci)
        {
            if access.is_read { live.insert(access.slot.into()) } else { live.remove(access.slot.into()) }
        }
        live.union_with(&block.in_handlers);
        live
    }

    /// The locals live on entry to a block.
    #[inline]
    pub fn live_at_block(&self, index: usize) -> &BitSet {
        &self.blocks[index].at_start
    }

    /// The locals live before the instruction at `bci`.
    pub fn live_before(&self, blocks: &Blocks, bci: usize) -> BitSet {
        self.live_in_block(blocks.index_at(bci), bci)
    }
}
