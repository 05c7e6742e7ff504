//! Works out where the caller's frame is at each instruction. All tiers build a frame with `push rbp; mov rbp, rsp`
//! and drop it with `leave` or `pop rbp`, so the instructions tell, and no compiler has to keep unwind data.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::symbol::FrameUse;
use crate::model::Code;
use crate::text::{PieceKind, pieces};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameState {
    /// The return address lies above this many pushed words.
    Absent {
        pushed: u8,
    },
    /// The caller's `rbp` is on top of the stack.
    Begun,
    Built,
}

const ON_ENTRY: FrameState = FrameState::Absent { pushed: 0 };

/// The offset of each instruction whose state differs from that of the one before.
pub fn frame_states(code: &Code, frame: FrameUse) -> Vec<(u32, FrameState)> {
    let decoded = |piece: crate::text::Piece| match piece.kind {
        PieceKind::Instruction(instruction) => Some((piece.range.start, instruction)),
        _ => None,
    };
    let (offsets, instructions): (Vec<u32>, Vec<Instruction>) = pieces(code).into_iter().filter_map(decoded).unzip();
    let builds_frame = |pair: &[Instruction]| is_on_rbp(&pair[0], Mnemonic::Push) && is_on_rbp(&pair[1], Mnemonic::Mov);
    let prologues: Vec<usize> =
        instructions.windows(2).enumerate().filter(|it| builds_frame(it.1)).map(|it| it.0).collect();
    let start_of_run = |&index: &usize| instructions[..index].iter().rposition(ends_run).map_or(0, |last| last + 1);
    let entries = prologues.iter().map(start_of_run).chain((frame == FrameUse::Called).then_some(0));
    let mut work: Vec<(usize, FrameState)> = entries.map(|index| (index, ON_ENTRY)).collect();
    // What no entry reaches is entered by the runtime or through a table, and then the frame is there.
    let unreached = if prologues.is_empty() && frame == FrameUse::Called { ON_ENTRY } else { FrameState::Built };
    let mut states = vec![None; instructions.len()];
    for seed in 0..instructions.len() {
        while let Some((index, state)) = work.pop().or_else(|| states[seed].is_none().then_some((seed, unreached))) {
            let Some(slot @ None) = states.get_mut(index) else { continue };
            *slot = Some(state);
            let instruction = &instructions[index];
            let after = state_after(instruction, state);
            let is_jump = instruction.op0_kind() == OpKind::NearBranch64 && instruction.mnemonic() != Mnemonic::Call;
            let target = code.offset_of(instruction.near_branch64()).filter(|_| is_jump);
            work.extend(target.and_then(|target| offsets.binary_search(&target).ok()).map(|target| (target, after)));
            // A call without a frame reports a stack overflow, and need not return.
            let is_last = ends_run(instruction) || instruction.mnemonic() == Mnemonic::Call && after != unreached;
            work.extend((!is_last).then_some((index + 1, after)));
        }
    }
    let mut changes: Vec<_> = offsets.into_iter().zip(states.into_iter().flatten()).collect();
    changes.dedup_by_key(|change| change.1);
    changes
}

fn is_on_rbp(instruction: &Instruction, mnemonic: Mnemonic) -> bool {
    instruction.mnemonic() == mnemonic
        && instruction.op0_kind() == OpKind::Register
        && instruction.op0_register() == Register::RBP
}

fn ends_run(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp | Mnemonic::Ud2 | Mnemonic::Int3 | Mnemonic::Hlt)
}

fn state_after(instruction: &Instruction, state: FrameState) -> FrameState {
    match (state, instruction.mnemonic()) {
        (ON_ENTRY, _) if is_on_rbp(instruction, Mnemonic::Push) => FrameState::Begun,
        (FrameState::Begun, _) if is_on_rbp(instruction, Mnemonic::Mov) => FrameState::Built,
        (FrameState::Absent { pushed }, Mnemonic::Push) => FrameState::Absent { pushed: pushed.saturating_add(1) },
        (FrameState::Absent { pushed }, Mnemonic::Pop) => FrameState::Absent { pushed: pushed.saturating_sub(1) },
        (_, Mnemonic::Leave) => ON_ENTRY,
        _ if is_on_rbp(instruction, Mnemonic::Pop) => ON_ENTRY,
        _ => state,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_path_after_the_return_has_its_frame() {
        // push rbp; mov rbp, rsp; je slow; leave; ret; slow: nop; ud2; handler: leave; ret
        let bytes = vec![0x55, 0x48, 0x89, 0xe5, 0x74, 2, 0xc9, 0xc3, 0x90, 0x0f, 0x0b, 0xc9, 0xc3];
        let (begun, built) = (FrameState::Begun, FrameState::Built);
        let expected = [(0, ON_ENTRY), (1, begun), (4, built), (7, ON_ENTRY), (8, built), (12, ON_ENTRY)];
        assert_eq!(frame_states(&Code::new(0x1000, bytes), FrameUse::Called), expected);
    }
}
