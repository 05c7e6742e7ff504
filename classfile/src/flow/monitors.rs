//! How many monitors a method holds at each point.

use super::{BitSet, Block, Blocks};
use crate::bytecode::{Code, Insn, opcode};

/// The number of monitors held through `monitorenter` at each block's start; 0 for an unreachable block.
///
/// `None` if paths disagree, or a monitor that is not held is exited, or the method returns holding one. Only
/// instructions that can throw have exception edges, with the depth from before them, and none to handlers after
/// the first catch-all. By those rules all that Java compilers emit is balanced.
pub fn monitor_depths(code: &Code, blocks: &Blocks) -> Option<Vec<u16>> {
    if !code.bytecode.iter().any(|&byte| matches!(byte, opcode::MONITORENTER | opcode::MONITOREXIT)) {
        return Some(vec![0; blocks.len()]);
    }
    let mut depths = Depths { known: vec![None; blocks.len()], pending: BitSet::default() };
    depths.reach(0, 0)?;
    while let Some(index) = depths.pending.pop_first() {
        depths.visit(code, blocks, index)?;
    }
    depths.fill_unthrown_handlers(code, blocks);
    Some(depths.known.into_iter().map(|depth| depth.unwrap_or(0)).collect())
}

struct Depths {
    known: Vec<Option<u16>>,
    pending: BitSet,
}

impl Depths {
    /// Fails if the block was reached with another depth before.
    fn reach(&mut self, index: usize, depth: u16) -> Option<()> {
        if self.known[index].is_none() {
            self.pending.insert(index);
        }
        (*self.known[index].get_or_insert(depth) == depth).then_some(())
    }

    fn visit(&mut self, code: &Code, blocks: &Blocks, index: usize) -> Option<()> {
        let block = &blocks[index];
        let mut depth = self.known[index]?;
        let mut thrown_at = None;
        for (_, insn) in code.instructions_between(block.start, block.end) {
            if !block.handlers.is_empty() && insn.can_throw() && thrown_at.replace(depth) != Some(depth) {
                for handler in code.handlers.iter().filter(|handler| handler.covers(block.start)) {
                    self.reach(blocks.index_at(handler.target.into()), depth)?;
                    if handler.catch_type == 0 {
                        break;
                    }
                }
            }
            match insn {
                Insn::MonitorEnter => depth = depth.checked_add(1)?,
                Insn::MonitorExit => depth = depth.checked_sub(1)?,
                Insn::Return(_) if depth != 0 => return None,
                _ => {}
            }
        }
        block.successors.iter().try_for_each(|&successor| self.reach(successor, depth))
    }

    /// A handler of code that cannot throw never runs, but the other analyses count it as reachable. Giving it the
    /// depth of the code it covers lets a compiler translate it like any other.
    fn fill_unthrown_handlers(&mut self, code: &Code, blocks: &Blocks) {
        (0..blocks.len()).filter(|&index| self.known[index].is_some()).for_each(|index| self.pending.insert(index));
        while let Some(index) = self.pending.pop_first() {
            let (block, depth) = (&blocks[index], self.known[index].unwrap_or(0));
            let at_end = depth_after(code, block, depth);
            let edges =
                block.successors.iter().map(|&to| (to, at_end)).chain(block.handlers.iter().map(|&to| (to, depth)));
            for (to, depth) in edges {
                // An edge that is never taken may disagree.
                let _ = self.reach(to, depth);
            }
        }
    }
}

fn depth_after(code: &Code, block: &Block, depth: u16) -> u16 {
    code.instructions_between(block.start, block.end).fold(depth, |depth, (_, insn)| match insn {
        Insn::MonitorEnter => depth.saturating_add(1),
        Insn::MonitorExit => depth.saturating_sub(1),
        _ => depth,
    })
}
