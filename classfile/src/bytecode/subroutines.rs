//! Replaces `jsr` and `ret` with plain jumps, so that nothing after the verifier has to know of them.
//!
//! A basic block is copied once for each set of return addresses that can still be used on entry to it. Within a
//! copy every `ret` therefore has one known target. Going by the addresses, not by a call chain, gets the awkward
//! cases right for free: leaving a subroutine by a jump or an exception, and returning through several levels.
//!
//! Nesting can double the copies at each level. [`super::sharing`] takes over where they would not fit.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::code::Origin;
use super::opcode::*;
use super::sharing::{Slots, Survey};
use super::{Code, CodeError, Handler, Insn};
use crate::flow::{Block, Blocks, Liveness};

const MAX_CODE_LENGTH: usize = 0xFFFF;
/// Bounds the work spent on hostile code; compilers stay orders of magnitude below it.
const MAX_STEPS: usize = 1 << 24;
pub(super) const TOO_LARGE: CodeError =
    CodeError { bci: 0, reason: "Method is too large with its subroutines inlined" };

impl<'a> Code<'a> {
    /// Equivalent code in which `jsr` pushes null and jumps, and `ret` jumps. Code without them stays as it is.
    pub fn without_subroutines(self) -> Result<Code<'a>, CodeError> {
        if !self.has_subroutines() {
            return Ok(self);
        }
        let blocks = Blocks::of(&self)?;
        let copies = Explorer::explore(&self, &blocks)?;
        self.laid_out(&blocks, &copies, None)
    }

    /// The code that the VM runs for a method: [`Self::without_subroutines`], or where that would be too large, code in
    /// which the callers of a subroutine share it.
    pub fn runnable(self, descriptor: &str, is_static: bool) -> Result<Code<'a>, CodeError> {
        if !self.has_subroutines() {
            return Ok(self);
        }
        match self.clone().without_subroutines() {
            Err(TOO_LARGE) => {}
            inlined => return inlined,
        }
        let blocks = Blocks::of(&self)?;
        let Survey { copies, address_stores, .. } = Survey::of(&self, &blocks)?;
        let slots = Slots::assign(&self, address_stores, descriptor, is_static)?;
        // The prologue and the switches need operands of their own.
        let max_stack = self.max_stack.checked_add(2).ok_or(TOO_LARGE)?;
        Ok(Code { max_locals: slots.count, max_stack, ..self.laid_out(&blocks, &copies, Some(&slots))? })
    }

    fn laid_out(self, blocks: &Blocks, copies: &[BlockCopy], slots: Option<&Slots>) -> Result<Code<'a>, CodeError> {
        let (Emitter { bytes, origins, .. }, places) = Emitter::emit(&self, blocks, copies, slots)?;
        let handlers = remap_handlers(&self, blocks, copies, &places)?;
        Ok(Code { bytecode: Cow::Owned(bytes), handlers, origins, ..self })
    }

    pub fn has_subroutines(&self) -> bool {
        // Most methods do not hold these bytes even as operands, which is much quicker to see.
        self.bytecode.iter().fold(false, |found, byte| found | matches!(*byte, JSR | RET | JSR_W))
            && self.instructions().any(|(_, insn)| matches!(insn, Insn::Jsr(_) | Insn::Ret(_)))
    }
}

/// The return addresses in a frame. An address is the offset after its `jsr`.
#[derive(Clone, PartialEq, Eq, Hash, Default)]
pub(super) struct Addresses {
    /// Slots and their addresses, by ascending slot.
    pub locals: Vec<(u16, usize)>,
    pub stack: Vec<Option<usize>>,
}

impl Addresses {
    fn forget(&mut self, slot: u16, slots: usize) {
        self.locals.retain(|&(held, _)| !(usize::from(slot)..usize::from(slot) + slots).contains(&held.into()));
    }

    /// What the `ret` at `bci` finds in `slot`.
    pub fn address_in(&self, slot: u16, bci: usize) -> Result<usize, CodeError> {
        let held = self.locals.iter().find(|local| local.0 == slot);
        Ok(held.ok_or(CodeError { bci, reason: "Register does not contain return address" })?.1)
    }

    /// `address` is what a `jsr` pushes.
    pub fn step(&mut self, code: &Code, insn: Insn, address: usize) -> Result<(), &'static str> {
        const UNDERFLOW: &str = "Operand stack underflow";
        let top = self.stack.last().copied().flatten();
        let (popped, pushed) = insn.stack_effect(code.pool);
        let depth = self.stack.len().checked_sub(popped).ok_or(UNDERFLOW)?;
        self.stack.truncate(depth);
        self.stack.resize(depth + pushed.slots(), None);
        match insn {
            Insn::Stack(operation) => operation.apply(&mut self.stack).then_some(()).ok_or(UNDERFLOW)?,
            Insn::Store(kind, slot) => {
                self.forget(slot, kind.slots());
                if let Some(stored) = top {
                    self.locals.insert(self.locals.partition_point(|local| local.0 < slot), (slot, stored));
                }
            }
            Insn::Jsr(_) if self.stack.contains(&Some(address)) => return Err("Recursive call to jsr entry"),
            Insn::Jsr(_) => self.stack[depth] = Some(address),
            _ => {}
        }
        if self.stack.len() > code.max_stack.into() { Err("Operand stack overflow") } else { Ok(()) }
    }
}

/// One copy of a block. Its edges lead to other copies.
pub(super) struct BlockCopy {
    pub block: usize,
    entry: Addresses,
    /// In the order of [`Insn::targets`]; for a `ret`, where it returns to.
    pub targets: Vec<usize>,
    pub next: Option<usize>,
    /// In the order of the block's `handlers`.
    pub handlers: Vec<usize>,
}

impl BlockCopy {
    pub fn of(block: usize, entry: Addresses) -> Self {
        Self { block, entry, targets: Vec::new(), next: None, handlers: Vec::new() }
    }
}

struct Explorer<'a> {
    code: &'a Code<'a>,
    blocks: &'a Blocks,
    liveness: Liveness,
    copies: Vec<BlockCopy>,
    known: HashMap<(usize, Addresses), usize>,
    steps: usize,
}

impl<'a> Explorer<'a> {
    fn explore(code: &'a Code<'a>, blocks: &'a Blocks) -> Result<Vec<BlockCopy>, CodeError> {
        let liveness = Liveness::compute(code, blocks, false);
        let mut explorer = Explorer { code, blocks, liveness, copies: Vec::new(), known: HashMap::new(), steps: 0 };
        explorer.copy_at(0, &Addresses::default())?;
        let (mut visited, mut length) = (0, 0);
        while let Some(copy) = explorer.copies.get(visited) {
            length += blocks[copy.block].last + 1 - blocks[copy.block].start;
            if length > MAX_CODE_LENGTH {
                return Err(TOO_LARGE);
            }
            explorer.visit(visited)?;
            visited += 1;
        }
        Ok(explorer.copies)
    }

    /// The copy of the block at `bci` for these addresses.
    fn copy_at(&mut self, bci: usize, addresses: &Addresses) -> Result<usize, CodeError> {
        if bci >= self.code.bytecode.len() {
            return Err(CodeError { bci, reason: "Control flow falls through code end" });
        }
        let size = addresses.locals.len() + addresses.stack.len();
        self.steps += 16 + size * (1 + addresses.locals.len());
        if self.steps > MAX_STEPS {
            return Err(TOO_LARGE);
        }
        let block = self.blocks.index_at(bci);
        let entry = self.usable(bci, addresses);
        let copies = &mut self.copies;
        Ok(*self.known.entry((block, entry)).or_insert_with_key(|(_, entry)| {
            copies.push(BlockCopy::of(block, entry.clone()));
            copies.len() - 1
        }))
    }

    /// Keeps the addresses that can be used from `bci` on, or after returning to one that can.
    fn usable(&self, bci: usize, addresses: &Addresses) -> Addresses {
        let mut places: Vec<usize> = addresses.stack.iter().flatten().copied().chain([bci]).collect();
        let (mut locals, mut undecided) = (Vec::new(), addresses.locals.clone());
        while let Some(place) = places.pop() {
            let live = self.liveness.live_at_block(self.blocks.index_at(place));
            for local in undecided.extract_if(.., |local| live.contains(local.0.into())) {
                places.push(local.1);
                locals.push(local);
            }
        }
        locals.sort_unstable();
        Addresses { locals, stack: addresses.stack.clone() }
    }

    fn visit(&mut self, index: usize) -> Result<(), CodeError> {
        let (code, blocks) = (self.code, self.blocks);
        let block = &blocks[self.copies[index].block];
        let mut state = self.copies[index].entry.clone();
        // A handler can rely on only those addresses that stay put throughout the block.
        let mut at_handler = Addresses { locals: state.locals.clone(), stack: vec![None] };
        for (bci, insn) in code.instructions_between(block.start, block.end) {
            if !block.handlers.is_empty() {
                at_handler.locals.retain(|local| state.locals.binary_search(local).is_ok());
            }
            state.step(code, insn, block.end).map_err(|reason| CodeError { bci, reason })?;
        }
        let (last, _) = code.at(block.last);
        let mut targets: Vec<usize> = last.targets().collect();
        if let Insn::Ret(slot) = last {
            targets.push(state.address_in(slot, block.last)?);
            state.forget(slot, 1);
        }
        self.copies[index].targets =
            targets.into_iter().map(|bci| self.copy_at(bci, &state)).collect::<Result<_, _>>()?;
        if last.falls_through() && !matches!(last, Insn::Jsr(_)) {
            self.copies[index].next = Some(self.copy_at(block.end, &state)?);
        }
        self.copies[index].handlers = block
            .handlers
            .iter()
            .map(|&handler| self.copy_at(blocks[handler].start, &at_handler))
            .collect::<Result<_, _>>()?;
        Ok(())
    }
}

/// Where a copy went. `end` leaves out a jump added after it, which its handlers must not cover.
struct Place {
    copy: usize,
    start: usize,
    end: usize,
}

/// An offset to fill in once every copy has its place.
struct Patch {
    from_copy: usize,
    to_copy: usize,
    instruction: usize,
    at: usize,
    is_wide: bool,
}

struct Emitter {
    bytes: Vec<u8>,
    origins: Vec<Origin>,
    patches: Vec<Patch>,
    copy: usize,
}

impl Emitter {
    /// With `slots`, the subroutines are shared.
    fn emit(
        code: &Code,
        blocks: &Blocks,
        copies: &[BlockCopy],
        slots: Option<&Slots>,
    ) -> Result<(Self, Vec<Place>), CodeError> {
        let order = layout(copies);
        let mut needs_wide = vec![false; copies.len()];
        // Widening a jump pushes others out of range, so code that is slow to settle gets wide jumps throughout.
        for attempt in 0.. {
            let mut emitter = Emitter { bytes: Vec::new(), origins: Vec::new(), patches: Vec::new(), copy: 0 };
            if let Some(slots) = slots {
                emitter.comes_from(0, 0);
                emitter.bytes = slots.prologue();
            }
            let mut places = Vec::with_capacity(copies.len());
            let mut starts = vec![0; copies.len()];
            for (position, &index) in order.iter().enumerate() {
                let (copy, is_wide) = (&copies[index], needs_wide[index] || attempt > 8);
                emitter.copy = index;
                starts[index] = emitter.bytes.len();
                match slots {
                    None => emitter.block(code, &blocks[copy.block], &copy.targets, is_wide),
                    Some(slots) => emitter.shared_block(code, blocks, copies, slots, is_wide),
                }
                places.push(Place { copy: index, start: starts[index], end: emitter.bytes.len() });
                if let Some(next) = copy.next.filter(|next| order.get(position + 1) != Some(next)) {
                    emitter.goto(next, is_wide);
                }
                if emitter.bytes.len() > MAX_CODE_LENGTH {
                    return Err(TOO_LARGE);
                }
            }
            if emitter.patch(&starts, &mut needs_wide) {
                return Ok((emitter, places));
            }
        }
        Err(TOO_LARGE)
    }

    /// What is emitted next stands for the instructions from `first` to `last` of the original.
    fn comes_from(&mut self, first: usize, last: usize) {
        let start = self.bytes.len() as u16;
        self.origins.push(Origin { start, original_start: first as u16, original_last: last as u16 });
    }

    fn block(&mut self, code: &Code, block: &Block, targets: &[usize], is_wide: bool) {
        self.comes_from(block.start, block.last);
        self.bytes.extend_from_slice(&code.bytecode[block.start..block.last]);
        self.last_instruction(code, block, targets, is_wide);
    }

    /// A return address is the offset after its `jsr`, as a `short`.
    fn shared_block(&mut self, code: &Code, blocks: &Blocks, copies: &[BlockCopy], slots: &Slots, is_wide: bool) {
        let BlockCopy { block, targets, .. } = &copies[self.copy];
        let block = &blocks[*block];
        for (bci, insn) in code.instructions_between(block.start, block.end) {
            self.comes_from(bci, bci);
            match (slots.rewritten(bci, insn), insn) {
                (Some(load), Insn::Ret(_)) => {
                    self.bytes.extend(load);
                    let cases = targets.iter().map(|&target| (blocks[copies[target].block].start as i16, target));
                    self.return_switch(cases.collect());
                }
                (Some(bytes), _) => self.bytes.extend(bytes),
                (None, Insn::Jsr(_)) => {
                    self.bytes.push(SIPUSH);
                    self.bytes.extend((block.end as i16).to_be_bytes());
                    self.goto(targets[0], is_wide);
                }
                (None, _) if bci == block.last => self.last_instruction(code, block, targets, is_wide),
                (None, _) => self.bytes.extend_from_slice(&code.bytecode[bci..code.at(bci).1]),
            }
        }
    }

    /// Jumps to the copy that belongs to the address on the stack. Any other address throws.
    fn return_switch(&mut self, cases: BTreeMap<i16, usize>) {
        let instruction = self.bytes.len();
        self.bytes.push(LOOKUPSWITCH);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        let end = self.bytes.len() + 8 + 8 * cases.len();
        self.bytes.extend([end - instruction, cases.len()].into_iter().flat_map(|word| (word as u32).to_be_bytes()));
        for (address, target) in cases {
            self.bytes.extend(i32::from(address).to_be_bytes());
            self.offset(instruction, target, true);
        }
        self.bytes.extend([ACONST_NULL, ATHROW]);
    }

    fn last_instruction(&mut self, code: &Code, block: &Block, targets: &[usize], is_wide: bool) {
        let (opcode, instruction) = (code.bytecode[block.last], self.bytes.len());
        match code.at(block.last).0 {
            Insn::Goto(_) | Insn::Ret(_) => self.goto(targets[0], is_wide),
            Insn::Jsr(_) => {
                self.bytes.push(ACONST_NULL);
                self.goto(targets[0], is_wide);
            }
            Insn::IfZero(..) | Insn::IfCompare(..) if is_wide => {
                // Opposite conditions are neighbours. The inverted branch skips itself and a `goto_w`.
                let first = if opcode >= IFNULL { IFNULL } else { IFEQ };
                self.bytes.extend([first + ((opcode - first) ^ 1), 0, 8]);
                self.goto(targets[0], true);
            }
            Insn::IfZero(..) | Insn::IfCompare(..) => {
                self.bytes.push(opcode);
                self.offset(instruction, targets[0], false);
            }
            Insn::Switch(switch) => {
                self.bytes.push(opcode);
                self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
                self.offset(instruction, targets[0], true);
                if switch.is_table() {
                    self.bytes.extend(switch.case(0).0.to_be_bytes());
                    self.bytes.extend(switch.case(switch.len() - 1).0.to_be_bytes());
                } else {
                    self.bytes.extend((switch.len() as u32).to_be_bytes());
                }
                for ((key, _), &target) in switch.cases().zip(&targets[1..]) {
                    if !switch.is_table() {
                        self.bytes.extend(key.to_be_bytes());
                    }
                    self.offset(instruction, target, true);
                }
            }
            _ => self.bytes.extend_from_slice(&code.bytecode[block.last..block.end]),
        }
    }

    fn goto(&mut self, to_copy: usize, is_wide: bool) {
        self.bytes.push(if is_wide { GOTO_W } else { GOTO });
        self.offset(self.bytes.len() - 1, to_copy, is_wide);
    }

    fn offset(&mut self, instruction: usize, to_copy: usize, is_wide: bool) {
        let at = self.bytes.len();
        self.patches.push(Patch { from_copy: self.copy, to_copy, instruction, at, is_wide });
        self.bytes.resize(at + if is_wide { 4 } else { 2 }, 0);
    }

    /// Fills in the offsets. Gives false, and marks the copies concerned, if some do not fit.
    fn patch(&mut self, starts: &[usize], needs_wide: &mut [bool]) -> bool {
        let mut all_fit = true;
        for patch in &self.patches {
            let offset = starts[patch.to_copy] as i32 - patch.instruction as i32;
            if patch.is_wide {
                self.bytes[patch.at..patch.at + 4].copy_from_slice(&offset.to_be_bytes());
            } else if let Ok(offset) = i16::try_from(offset) {
                self.bytes[patch.at..patch.at + 2].copy_from_slice(&offset.to_be_bytes());
            } else {
                needs_wide[patch.from_copy] = true;
                all_fit = false;
            }
        }
        all_fit
    }
}

/// The copies in the order to emit them: the method's own code as it was, then each subroutine call's.
fn layout(copies: &[BlockCopy]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..copies.len()).collect();
    order.sort_by_cached_key(|&index| {
        let Addresses { locals, stack } = &copies[index].entry;
        let mut calls: Vec<usize> = locals.iter().map(|local| local.1).chain(stack.iter().flatten().copied()).collect();
        calls.sort_unstable();
        (calls, copies[index].block)
    });
    order
}

fn remap_handlers(
    code: &Code,
    blocks: &Blocks,
    copies: &[BlockCopy],
    places: &[Place],
) -> Result<Vec<Handler>, CodeError> {
    if code.handlers.len() * places.len() > MAX_STEPS {
        return Err(TOO_LARGE);
    }
    let mut starts = vec![0; copies.len()];
    for place in places {
        starts[place.copy] = place.start as u16;
    }
    let mut handlers: Vec<Handler> = Vec::new();
    for original in &code.handlers {
        let target_block = blocks.index_at(original.target.into());
        for place in places.iter().filter(|place| original.covers(blocks[copies[place.copy].block].start)) {
            let Some(&target) = copies[place.copy].handlers.iter().find(|&&copy| copies[copy].block == target_block)
            else {
                continue;
            };
            let handler = Handler {
                start: place.start as u16,
                end: place.end as u16,
                target: starts[target],
                catch_type: original.catch_type,
            };
            match handlers.last_mut() {
                Some(last)
                    if (last.end, last.target, last.catch_type)
                        == (handler.start, handler.target, handler.catch_type) =>
                {
                    last.end = handler.end
                }
                _ => handlers.push(handler),
            }
        }
    }
    Ok(handlers)
}
