//! The kind of value in each local and stack slot, by abstract interpretation.

use super::{BitSet, Blocks, MAX_STORED_SLOTS};
use crate::bytecode::{Code, CodeError, Insn};
use crate::descriptor;
use crate::kind::Kind;
use crate::pool::ConstantPool;

/// A long or a double takes two slots: the first has its kind and the second is `Dead`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Slot {
    Dead,
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Slot {
    #[inline]
    pub const fn of(kind: Kind) -> Slot {
        match kind {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int => Slot::Int,
            Kind::Long => Slot::Long,
            Kind::Float => Slot::Float,
            Kind::Double => Slot::Double,
            Kind::Reference => Slot::Reference,
            Kind::Void => Slot::Dead,
        }
    }

    /// `Void` for a dead slot.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self {
            Slot::Dead => Kind::Void,
            Slot::Int => Kind::Int,
            Slot::Long => Kind::Long,
            Slot::Float => Kind::Float,
            Slot::Double => Kind::Double,
            Slot::Reference => Kind::Reference,
        }
    }
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Frame {
    pub locals: Vec<Slot>,
    pub stack: Vec<Slot>,
}

impl Frame {
    /// Turns the frame before `insn` into the frame after it. Checks depths and locals, but not operands' kinds.
    #[inline]
    pub fn step(&mut self, insn: Insn, pool: &ConstantPool) -> Result<(), &'static str> {
        const UNDERFLOW: &str = "Operand stack underflow";
        match insn {
            Insn::Stack(operation) => return operation.apply(&mut self.stack).then_some(()).ok_or(UNDERFLOW),
            Insn::Load(kind, slot) => self.require_local(slot, kind)?,
            Insn::Increment(slot, _) => self.require_local(slot, Kind::Int)?,
            Insn::Store(kind, slot) => self.store(slot.into(), kind)?,
            Insn::Jsr(_) | Insn::Ret(_) => return Err("Subroutine was not inlined"),
            _ => {}
        }
        let (popped, pushed) = insn.stack_effect(pool);
        self.stack.truncate(self.stack.len().checked_sub(popped).ok_or(UNDERFLOW)?);
        if pushed != Kind::Void {
            self.stack.push(Slot::of(pushed));
        }
        if pushed.slots() == 2 {
            self.stack.push(Slot::Dead);
        }
        Ok(())
    }

    fn require_local(&self, slot: u16, kind: Kind) -> Result<(), &'static str> {
        if self.locals.get(usize::from(slot)) == Some(&Slot::of(kind)) {
            Ok(())
        } else {
            Err("Bad local variable type")
        }
    }

    fn store(&mut self, slot: usize, kind: Kind) -> Result<(), &'static str> {
        self.locals.get_mut(slot..slot + kind.slots()).ok_or("Illegal local variable number")?.fill(Slot::Dead);
        self.locals[slot] = Slot::of(kind);
        if let Some(before @ (Slot::Long | Slot::Double)) = self.locals[..slot].last_mut() {
            *before = Slot::Dead;
        }
        Ok(())
    }
}

/// Where a block's entry frame is in [`FrameMaps::slots`]: its locals, then its stack.
#[derive(Clone, Copy)]
struct Stored {
    start: u32,
    depth: u16,
}

/// The frame on entry to each block. Frames within blocks are recomputed on demand.
#[derive(Clone)]
pub struct FrameMaps {
    locals: usize,
    entries: Vec<Option<Stored>>,
    slots: Vec<Slot>,
}

impl FrameMaps {
    /// Kinds that differ merge to `Dead`. A handler sees the locals from before each instruction that it covers.
    pub fn compute(
        code: &Code,
        blocks: &Blocks,
        pool: &ConstantPool,
        descriptor: &str,
        is_static: bool,
    ) -> Result<FrameMaps, CodeError> {
        let locals = usize::from(code.max_locals);
        if blocks.len() * (locals + usize::from(code.max_stack)) > MAX_STORED_SLOTS {
            return Err(CodeError { bci: 0, reason: "Method is too large to analyse" });
        }
        let slots = Vec::with_capacity(blocks.len() * (locals + 1));
        let mut maps = FrameMaps { locals, entries: vec![None; blocks.len()], slots };
        let mut frame = entry_frame(code, descriptor, is_static).map_err(|reason| CodeError { bci: 0, reason })?;
        let mut pending = BitSet::default();
        maps.merge(blocks, 0, &frame.locals, &[], &mut pending)?;
        let mut throughout = Vec::new();
        while let Some(index) = pending.pop_first() {
            let block = &blocks[index];
            maps.load(index, &mut frame);
            let is_covered = !block.handlers.is_empty();
            if is_covered {
                throughout.clone_from(&frame.locals);
            }
            for (bci, insn) in code.instructions_between(block.start, block.end) {
                frame.step(insn, pool).map_err(|reason| CodeError { bci, reason })?;
                if frame.stack.len() > code.max_stack.into() {
                    return Err(CodeError { bci, reason: "Operand stack overflow" });
                }
                if let Insn::Store(_, slot) = insn
                    && is_covered
                    && bci != block.last
                {
                    let touched = usize::from(slot).saturating_sub(1)..locals.min(usize::from(slot) + 2);
                    merge_slots(&mut throughout[touched.clone()], &frame.locals[touched]);
                }
                if bci == block.last && block.end == code.bytecode.len() && insn.falls_through() {
                    return Err(CodeError { bci, reason: "Control flow falls through code end" });
                }
            }
            for &successor in &block.successors {
                maps.merge(blocks, successor, &frame.locals, &frame.stack, &mut pending)?;
            }
            if is_covered && code.max_stack == 0 {
                return Err(CodeError { bci: block.start, reason: "Operand stack overflow" });
            }
            for &handler in &block.handlers {
                maps.merge(blocks, handler, &throughout, &[Slot::Reference], &mut pending)?;
            }
        }
        Ok(maps)
    }

    fn merge(
        &mut self,
        blocks: &Blocks,
        index: usize,
        locals: &[Slot],
        stack: &[Slot],
        pending: &mut BitSet,
    ) -> Result<(), CodeError> {
        let Some(stored) = self.entries[index] else {
            self.entries[index] = Some(Stored { start: self.slots.len() as u32, depth: stack.len() as u16 });
            self.slots.extend_from_slice(locals);
            self.slots.extend_from_slice(stack);
            pending.insert(index);
            return Ok(());
        };
        if usize::from(stored.depth) != stack.len() {
            return Err(CodeError { bci: blocks[index].start, reason: "Inconsistent stack height" });
        }
        let (known_locals, known_stack) = self.slots[stored.start as usize..].split_at_mut(self.locals);
        if merge_slots(known_locals, locals) | merge_slots(known_stack, stack) {
            pending.insert(index);
        }
        Ok(())
    }

    /// The locals and the stack on entry to a block, without copying them; `None` if it is unreachable.
    #[inline]
    pub fn slots_at_block(&self, index: usize) -> Option<(&[Slot], &[Slot])> {
        let stored = (*self.entries.get(index)?)?;
        Some(self.slots[stored.start as usize..][..self.locals + usize::from(stored.depth)].split_at(self.locals))
    }

    fn load(&self, index: usize, frame: &mut Frame) {
        let (locals, stack) = self.slots_at_block(index).unwrap_or_default();
        locals.clone_into(&mut frame.locals);
        stack.clone_into(&mut frame.stack);
    }

    /// The frame on entry to a block; `None` if it is unreachable.
    pub fn at_block(&self, index: usize) -> Option<Frame> {
        self.slots_at_block(index).map(|(locals, stack)| Frame { locals: locals.to_vec(), stack: stack.to_vec() })
    }

    /// The frame before the instruction at `bci`; `None` if it is unreachable.
    pub fn before(&self, code: &Code, blocks: &Blocks, pool: &ConstantPool, bci: usize) -> Option<Frame> {
        let index = blocks.index_at(bci);
        let mut frame = self.at_block(index)?;
        for (_, insn) in code.instructions_between(blocks[index].start, bci) {
            frame.step(insn, pool).ok()?;
        }
        Some(frame)
    }
}

fn entry_frame(code: &Code, descriptor: &str, is_static: bool) -> Result<Frame, &'static str> {
    let mut frame = Frame { locals: vec![Slot::Dead; code.max_locals.into()], stack: Vec::new() };
    let receiver = (!is_static).then_some(Kind::Reference);
    let mut slot = 0;
    for kind in receiver.into_iter().chain(descriptor::parameters(descriptor).map(Kind::of)) {
        frame.store(slot, kind)?;
        slot += kind.slots();
    }
    Ok(frame)
}

/// Tells whether `known` changed.
#[inline]
fn merge_slots(known: &mut [Slot], incoming: &[Slot]) -> bool {
    let mut changed = false;
    for (known, &incoming) in known.iter_mut().zip(incoming) {
        let merged = if *known == incoming { incoming } else { Slot::Dead };
        changed |= merged != *known;
        *known = merged;
    }
    changed
}
