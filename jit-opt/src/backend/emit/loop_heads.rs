//! Copies the start of a loop to where a trip ends, in place of the jump back.
//!
//! Each case of an interpreter's switch thus gets an indirect jump of its own, which the processor predicts from that
//! case. And a short path through a loop takes one jump for each trip instead of two. Registers have been allocated, so
//! a copy expects its values where the original does, and its side exits lead to the original blocks.

use derny_vm::base::options::flags;
use smallvec::SmallVec;

use super::Emitter;
use crate::backend::assembler::Label;
use crate::ir::{BlockId, Op};

/// In instructions and moves.
const LARGEST_DISPATCH: usize = 32;
const LARGEST_SHORT_PATH: usize = 10;
/// A block gets a copy if it runs so often for each entry into the compiled code.
const HOT: f32 = 4.0;
/// A rarer case than this shares the original dispatch.
const SMALLEST_SHARE: f32 = 0.005;

type Path = SmallVec<[BlockId; 4]>;

fn is_cheap(op: Op) -> bool {
    op.is_pure()
        || matches!(
            op,
            Op::Load(_) | Op::Store(_) | Op::Guard(..) | Op::Poll | Op::Goto | Op::Branch(_) | Op::Switch(_)
        )
}

impl Emitter<'_> {
    /// The likeliest way on from `end`, if it soon comes to a switch or back to `end`.
    fn path_to_copy(&self, end: BlockId) -> Option<Path> {
        let graph = self.graph;
        let likeliest_after = |block: BlockId| {
            let successors = graph[block].successors.iter().copied();
            let next = successors.max_by(|&one, &other| graph[one].frequency.total_cmp(&graph[other].frequency))?;
            Some(self.destination(next))
        };
        (flags().copy_loop_heads && graph[end].frequency >= HOT).then_some(())?;
        let (mut path, mut size, mut block) = (Path::new(), 0, likeliest_after(end)?);
        while block != end {
            size += self.allocation.blocks[block.index()].steps.len();
            let fits = size <= LARGEST_DISPATCH && graph[block].nodes.iter().all(|&node| is_cheap(graph[node].op));
            fits.then(|| path.push(block))?;
            if let Op::Switch(_) = graph[graph.terminator(block)].op {
                return (graph[end].frequency >= SMALLEST_SHARE * graph[block].frequency).then_some(path);
            }
            block = likeliest_after(block)?;
        }
        let ends_in_branch = matches!(graph[graph.terminator(*path.last()?)].op, Op::Branch(_));
        (size <= LARGEST_SHORT_PATH && ends_in_branch).then_some(path)
    }

    /// Leaves a block that has one successor. `next` is what will follow in the code.
    pub(super) fn go_on_from(&mut self, block: BlockId, next: Option<Label>) {
        let target = self.label_of(self.graph[block].successors[0]);
        let Some(path) = (Some(target) != next).then(|| self.path_to_copy(block)).flatten() else {
            return self.jump_unless_next(target, next);
        };
        for (index, &copied) in path.iter().enumerate() {
            self.emit_block(copied, path.get(index + 1).map(|&following| self.label_of(following)).or(next));
        }
    }
}
