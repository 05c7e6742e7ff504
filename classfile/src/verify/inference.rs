//! Verification by type inference (JVMS 4.10.2): merges frames along the control flow until nothing changes.
//!
//! A subroutine is analysed once for all its callers. On return, the locals that it used have the types they have
//! at the `ret`, and the others keep the types they had at the `jsr`.

use hashbrown::HashMap;

use super::frame::Frame;
use super::method::MethodVerifier;
use super::stack_map::STORAGE_COST;
use super::types::Type;
use super::{Checked, Hierarchy, rejected, require};
use crate::bytecode::{Insn, InvokeKind, decode};
use crate::flow::{BitSet, Blocks};

/// A subroutine that every path to some point has entered and not yet left.
#[derive(Clone)]
struct Call {
    entry: u16,
    used_locals: BitSet,
}

/// What is known on entry to a block.
struct State {
    frame: Frame,
    calls: Vec<Call>,
}

#[derive(Default)]
struct Subroutine {
    /// The blocks that end by calling it, each with its locals at the call.
    callers: Vec<(usize, Vec<Type>)>,
    /// The block that ends with its one `ret`.
    returns_from: Option<usize>,
}

struct Inference<'v, 'm, 'a, H> {
    verifier: &'v mut MethodVerifier<'m, 'a, H>,
    blocks: &'v Blocks,
    states: Vec<Option<State>>,
    pending: BitSet,
    /// Goes with the verifier's current frame; outermost first.
    calls: Vec<Call>,
    /// By the offset of their first instruction.
    subroutines: HashMap<u16, Subroutine>,
}

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    pub fn infer_types(&mut self) -> Checked<(), H> {
        self.prepare()?;
        let code = self.code;
        require!(code.handlers.is_empty() || code.max_stack > 0, "Operand stack overflow: no room for an exception");
        while self.bci < code.bytecode.len() {
            let (insn, next) = decode(&code.bytecode, self.bci).map_err(|error| rejected(error.reason))?;
            self.check_operands(insn)?;
            self.bci = next;
        }
        let blocks = &Blocks::of(code).map_err(|error| self.reject_code(error))?;
        self.class.spend(blocks.len() * code.handlers.len())?;
        let states = blocks.iter().map(|_| None).collect();
        let mut inference = Inference {
            verifier: self,
            blocks,
            states,
            pending: BitSet::default(),
            calls: Vec::new(),
            subroutines: HashMap::new(),
        };
        inference.flow_into(0)?;
        while let Some(index) = inference.pending.pop_first() {
            inference.visit(index)?;
        }
        Ok(())
    }
}

impl<H: Hierarchy> Inference<'_, '_, '_, H> {
    fn visit(&mut self, index: usize) -> Checked<(), H> {
        let (block, code) = (&self.blocks[index], self.verifier.code);
        let Some(State { frame, calls }) = &self.states[index] else { return Ok(()) };
        self.verifier.frame.assign(&frame.locals, &frame.stack, frame.this_is_uninitialized);
        self.verifier.locals_changed = true;
        self.calls.clone_from(calls);
        self.verifier.class.spend((block.end - block.start) * (8 + self.calls.len()) + index / 64)?;
        for (bci, insn) in code.instructions_between(block.start, block.end) {
            self.verifier.bci = bci;
            self.flow_into_handlers(index)?;
            self.execute(insn)?;
            if matches!(insn, Insn::Invoke(InvokeKind::Special, _)) {
                // A constructor may throw at any stage, so its handlers must be able to use the object in neither.
                self.flow_into_handlers(index)?;
            }
        }
        match code.at(block.last).0 {
            Insn::Jsr(entry) => self.call(index, entry as u16),
            Insn::Ret(slot) => self.return_from(index, slot),
            last => {
                require!(block.end < code.bytecode.len() || !last.falls_through(), "Falling off the end of the code");
                block.successors.iter().try_for_each(|&successor| self.flow_into(successor))
            }
        }
    }

    /// Runs the instruction, noting which locals the active subroutines use.
    fn execute(&mut self, insn: Insn) -> Checked<(), H> {
        if self.calls.is_empty() {
            return self.verifier.execute(insn);
        }
        let before = matches!(insn, Insn::Invoke(InvokeKind::Special, _)).then(|| self.verifier.frame.locals.clone());
        self.verifier.execute(insn)?;
        match insn {
            Insn::Load(kind, slot) | Insn::Store(kind, slot) => {
                (0..kind.slots()).for_each(|half| self.mark_used(usize::from(slot) + half))
            }
            Insn::Increment(slot, _) | Insn::Ret(slot) => self.mark_used(slot.into()),
            _ => {}
        }
        for (slot, old) in before.into_iter().flatten().enumerate() {
            if self.verifier.frame.local(slot) != old {
                self.verifier.class.spend(self.calls.len())?;
                self.mark_used(slot);
            }
        }
        self.verifier.class.spend(self.verifier.frame.locals.len())
    }

    fn mark_used(&mut self, slot: usize) {
        self.calls.iter_mut().for_each(|call| call.used_locals.insert(slot));
        self.verifier.locals_changed = true;
    }

    #[inline]
    fn flow_into_handlers(&mut self, index: usize) -> Checked<(), H> {
        if self.blocks[index].handlers.is_empty() || !std::mem::take(&mut self.verifier.locals_changed) {
            return Ok(());
        }
        let (code, bci) = (self.verifier.code, self.verifier.bci);
        self.verifier.class.spend(code.handlers.len())?;
        let stack = std::mem::replace(&mut self.verifier.frame.stack, vec![Type::Top]);
        for handler in code.handlers.iter().filter(|handler| handler.covers(bci)) {
            self.verifier.frame.stack[0] = self.verifier.caught_type(handler);
            self.flow_into(self.blocks.index_at(handler.target.into()))?;
        }
        self.verifier.frame.stack = stack;
        Ok(())
    }

    /// Merges the current frame and calls into a block's state.
    fn flow_into(&mut self, index: usize) -> Checked<(), H> {
        let (class, frame) = (&mut *self.verifier.class, &*self.verifier.frame);
        let size = 8 + frame.size() + self.calls.len() * (4 + usize::from(self.verifier.code.max_locals) / 64);
        let Some(State { frame: known, calls }) = &mut self.states[index] else {
            self.states[index] = Some(State { frame: frame.clone(), calls: self.calls.clone() });
            self.pending.insert(index);
            return class.spend(size * STORAGE_COST);
        };
        class.spend(2 * (size + known.size()) + calls.len() * self.calls.len())?;
        let (depth, known_depth) = (frame.stack.len(), known.stack.len());
        require!(depth == known_depth, "Inconsistent stack height {depth} != {known_depth}");
        let mut changed = frame.this_is_uninitialized && !known.this_is_uninitialized;
        known.this_is_uninitialized |= frame.this_is_uninitialized;
        for (known, &incoming) in known.stack.iter_mut().zip(&frame.stack) {
            let merged = class.merge(*known, incoming)?;
            require!(merged != Type::Top || *known == incoming, "Mismatched stack types");
            changed |= std::mem::replace(known, merged) != merged;
        }
        for (slot, known) in known.locals.iter_mut().enumerate() {
            let merged = class.merge(*known, frame.local(slot))?;
            changed |= std::mem::replace(known, merged) != merged;
        }
        if merge_calls(calls, &self.calls) || changed {
            self.pending.insert(index);
        }
        Ok(())
    }

    /// Objects under construction do not survive entering or leaving a subroutine.
    fn forget_uninitialized(&mut self) {
        self.verifier
            .frame
            .slots_mut()
            .filter(|slot| matches!(slot, Type::Uninitialized(_)))
            .for_each(|slot| *slot = Type::Top);
    }

    fn call(&mut self, caller: usize, entry: u16) -> Checked<(), H> {
        require!(self.calls.iter().all(|call| call.entry != entry), "Recursive call to jsr entry");
        let subroutine = self.subroutines.entry(entry).or_default();
        let locals = &self.verifier.frame.locals;
        self.verifier.class.spend(subroutine.callers.len() + locals.len() * STORAGE_COST)?;
        subroutine.callers.retain(|&(block, _)| block != caller);
        subroutine.callers.push((caller, locals.clone()));
        // The subroutine's own state may not change, yet this caller still has to be returned to.
        subroutine.returns_from.into_iter().for_each(|block| self.pending.insert(block));
        self.forget_uninitialized();
        self.calls.push(Call { entry, used_locals: BitSet::default() });
        self.flow_into(self.blocks.index_at(entry.into()))
    }

    fn return_from(&mut self, index: usize, slot: u16) -> Checked<(), H> {
        let Type::ReturnAddress(entry) = self.verifier.frame.local(slot.into()) else {
            return Err(rejected(format!("Register {slot} does not contain return address")));
        };
        let level = self
            .calls
            .iter()
            .position(|call| call.entry == entry)
            .ok_or_else(|| rejected("Illegal return from subroutine"))?;
        let used = std::mem::take(&mut self.calls[level].used_locals);
        self.calls.truncate(level);
        self.forget_uninitialized();
        let at_return = self.verifier.frame.clone();
        let mut subroutine = self.subroutines.remove(&entry).unwrap_or_default();
        require!(*subroutine.returns_from.get_or_insert(index) == index, "Multiple returns to single jsr");
        for (caller, at_call) in &subroutine.callers {
            require!(caller + 1 < self.blocks.len(), "Falling off the end of the code");
            let locals = &mut self.verifier.frame.locals;
            locals.clone_from(at_call);
            locals.resize(at_call.len().max(at_return.locals.len()), Type::Top);
            for (slot, local) in locals.iter_mut().enumerate().filter(|&(slot, _)| used.contains(slot)) {
                *local = at_return.local(slot);
            }
            self.flow_into(caller + 1)?;
        }
        self.subroutines.insert(entry, subroutine);
        Ok(())
    }
}

/// Keeps the calls that both paths are in, with the locals that either used. Tells whether `known` changed.
fn merge_calls(known: &mut Vec<Call>, mut incoming: &[Call]) -> bool {
    let mut changed = false;
    known.retain_mut(|call| {
        let position = incoming.iter().position(|other| other.entry == call.entry);
        if let Some(position) = position {
            changed |= call.used_locals.union_with(&incoming[position].used_locals);
            incoming = &incoming[position + 1..];
        }
        changed |= position.is_none();
        position.is_some()
    });
    changed
}
