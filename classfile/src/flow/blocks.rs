//! Basic blocks and the edges between them.

use smallvec::SmallVec;

use super::{BitSet, MAX_HANDLER_EDGES};
use crate::bytecode::{Code, CodeError, decode};

/// A run of instructions that is entered only at its start and is covered by the same handlers throughout.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Block {
    pub start: usize,
    /// Exclusive.
    pub end: usize,
    /// The offset of the last instruction.
    pub last: usize,
    /// Distinct block indices: the next block first if control falls into it, then the targets.
    pub successors: SmallVec<[usize; 2]>,
    /// The distinct blocks that handle its exceptions, in the order of the exception table.
    pub handlers: SmallVec<[usize; 2]>,
}

/// A method's blocks in bytecode order, unreachable ones included.
#[derive(Clone, Debug)]
pub struct Blocks(Vec<Block>);

impl std::ops::Deref for Blocks {
    type Target = [Block];

    #[inline]
    fn deref(&self) -> &[Block] {
        &self.0
    }
}

impl Blocks {
    /// Fails unless every instruction decodes and every branch and handler points at one.
    pub fn of(code: &Code) -> Result<Blocks, CodeError> {
        let mut blocks = split(code)?;
        blocks.link_successors(code);
        blocks.link_handlers(code)?;
        Ok(blocks)
    }

    /// The index of the block that contains `bci`.
    #[inline]
    pub fn index_at(&self, bci: usize) -> usize {
        self.partition_point(|block| block.start <= bci) - 1
    }

    fn link_successors(&mut self, code: &Code) {
        for index in 0..self.len() {
            let (last, _) = code.at(self[index].last);
            let next = (last.falls_through() && index + 1 < self.len()).then_some(index + 1);
            let mut successors = next.into_iter().chain(last.targets().map(|target| self.index_at(target))).collect();
            remove_repeats(&mut successors);
            self.0[index].successors = successors;
        }
    }

    fn link_handlers(&mut self, code: &Code) -> Result<(), CodeError> {
        let mut edges = 0;
        for handler in &code.handlers {
            let target = self.index_at(handler.target.into());
            let covered = self.index_at(handler.start.into())..=self.index_at(usize::from(handler.end) - 1);
            edges += covered.clone().count();
            if edges > MAX_HANDLER_EDGES {
                return Err(CodeError { bci: handler.start.into(), reason: "Too many overlapping exception handlers" });
            }
            self.0[covered].iter_mut().for_each(|block| block.handlers.push(target));
        }
        self.0.iter_mut().for_each(|block| remove_repeats(&mut block.handlers));
        Ok(())
    }
}

#[inline]
fn remove_repeats(indices: &mut SmallVec<[usize; 2]>) {
    if indices.len() <= 2 {
        return indices.dedup();
    }
    let mut seen = BitSet::default();
    indices.retain(|&mut index| {
        let is_new = !seen.contains(index);
        seen.insert(index);
        is_new
    });
}

/// Finds the blocks, as yet without edges.
fn split(code: &Code) -> Result<Blocks, CodeError> {
    const INSTRUCTION: u8 = 1;
    const LEADER: u8 = 2;
    let length = code.bytecode.len();
    let mut marks = vec![0; length + 1];
    marks[length] = INSTRUCTION | LEADER;
    let mut bci = 0;
    loop {
        let (insn, next) = decode(&code.bytecode, bci)?;
        marks[bci] |= INSTRUCTION;
        if insn.ends_block() {
            marks[next] |= LEADER;
            for target in insn.targets() {
                *marks[..length]
                    .get_mut(target)
                    .ok_or(CodeError { bci, reason: "Illegal target of jump or branch" })? |= LEADER;
            }
        }
        bci = next;
        if bci == length {
            break;
        }
    }
    for handler in &code.handlers {
        let [start, end, target] = [handler.start, handler.end, handler.target].map(usize::from);
        if start >= end || end > length || target >= length {
            return Err(CodeError { bci: start, reason: "Illegal exception table range" });
        }
        [start, end, target].into_iter().for_each(|bci| marks[bci] |= LEADER);
    }
    let mut blocks = Vec::with_capacity(marks[1..].iter().filter(|&&mark| mark & LEADER != 0).count());
    let (mut start, mut last) = (0, 0);
    for (bci, &mark) in marks.iter().enumerate().skip(1) {
        if mark == LEADER {
            return Err(CodeError { bci, reason: "Branch or exception table points into an instruction" });
        }
        if mark & LEADER != 0 {
            blocks.push(Block { start, end: bci, last, successors: SmallVec::new(), handlers: SmallVec::new() });
            start = bci;
        }
        if mark & INSTRUCTION != 0 {
            last = bci;
        }
    }
    Ok(Blocks(blocks))
}
