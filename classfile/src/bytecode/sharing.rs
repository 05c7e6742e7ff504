//! Subroutines whose copies would not fit in a method. Each stays one piece of code: `jsr` pushes a number and jumps,
//! and `ret` is a switch on that number.
//!
//! Callers may hold different kinds of values in a local that the subroutine leaves alone, and the frame maps would
//! lose those where the paths meet. So each local gets a slot for each kind that it holds, and all start with a value.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::opcode::*;
use super::subroutines::{Addresses, BlockCopy, TOO_LARGE};
use super::{Code, CodeError, Insn};
use crate::descriptor;
use crate::flow::Blocks;
use crate::kind::Kind;

/// In the order of their `load` and `store` opcodes, each with the opcode that pushes its zero.
const KINDS: [(Kind, u8); 5] = [
    (Kind::Int, ICONST_0),
    (Kind::Long, LCONST_0),
    (Kind::Float, FCONST_0),
    (Kind::Double, DCONST_0),
    (Kind::Reference, ACONST_NULL),
];

/// A slot of the original code, and a position in [`KINDS`].
type Variable = (u16, u8);

fn variable(slot: u16, kind: Kind) -> Variable {
    (slot, KINDS.iter().take_while(|row| row.0 != kind.on_stack()).count() as u8)
}

/// Where the locals go.
pub(super) struct Slots {
    places: BTreeMap<Variable, u16>,
    parameter_slots: u16,
    /// The offsets of the `astore`s that take a return address, which is now an `int`.
    address_stores: HashSet<usize>,
    pub count: u16,
}

impl Slots {
    /// Parameters keep their slots. So do other references, whose names messages look up.
    pub fn assign(
        code: &Code,
        address_stores: HashSet<usize>,
        method_descriptor: &str,
        is_static: bool,
    ) -> Result<Self, CodeError> {
        let mut slots = Self { places: BTreeMap::new(), parameter_slots: 0, address_stores, count: code.max_locals };
        let receiver = (!is_static).then_some(Kind::Reference);
        for kind in receiver.into_iter().chain(descriptor::parameters(method_descriptor).map(Kind::of)) {
            slots.places.insert(variable(slots.parameter_slots, kind), slots.parameter_slots);
            slots.parameter_slots += kind.slots() as u16;
        }
        for (bci, insn) in code.instructions() {
            let Some(used) = slots.variable_of(bci, insn).filter(|used| !slots.places.contains_key(used)) else {
                continue;
            };
            let kind = KINDS[usize::from(used.1)].0;
            if kind == Kind::Reference && used.0 >= slots.parameter_slots {
                slots.places.insert(used, used.0);
            } else {
                slots.places.insert(used, slots.count);
                slots.count = slots.count.checked_add(kind.slots() as u16).ok_or(TOO_LARGE)?;
            }
        }
        Ok(slots)
    }

    fn variable_of(&self, bci: usize, insn: Insn) -> Option<Variable> {
        match insn {
            Insn::Store(_, slot) if self.address_stores.contains(&bci) => Some(variable(slot, Kind::Int)),
            Insn::Load(kind, slot) | Insn::Store(kind, slot) => Some(variable(slot, kind)),
            Insn::Increment(slot, _) | Insn::Ret(slot) => Some(variable(slot, Kind::Int)),
            _ => None,
        }
    }

    /// The code that gives each local its first value.
    pub fn prologue(&self) -> Vec<u8> {
        let locals = self.places.iter().filter(|&(_, &place)| place >= self.parameter_slots);
        locals
            .flat_map(|(&(_, kind), &place)| [vec![KINDS[usize::from(kind)].1], access(ISTORE + kind, place)])
            .flatten()
            .collect()
    }

    /// What takes the place of an instruction that uses a local. For `ret`, that is the load of the address.
    pub fn rewritten(&self, bci: usize, insn: Insn) -> Option<Vec<u8>> {
        let used = self.variable_of(bci, insn)?;
        let place = self.places[&used];
        Some(match insn {
            Insn::Increment(_, amount) => [[WIDE, IINC], place.to_be_bytes(), amount.to_be_bytes()].concat(),
            Insn::Store(..) => access(ISTORE + used.1, place),
            _ => access(ILOAD + used.1, place),
        })
    }
}

fn access(opcode: u8, slot: u16) -> Vec<u8> {
    u8::try_from(slot).map_or_else(|_| [[WIDE, opcode], slot.to_be_bytes()].concat(), |slot| vec![opcode, slot])
}

#[derive(Default)]
struct Subroutine {
    /// The block after each `jsr`, and the addresses at that `jsr`.
    callers: Vec<(usize, Addresses)>,
    /// The addresses at the first of its `ret`s that was reached.
    returning: Option<Addresses>,
}

/// Finds the blocks that can run. Here an address is the offset of its subroutine. In verified code all paths agree on
/// the addresses that are used, so each block is visited once.
pub(super) struct Survey<'a> {
    code: &'a Code<'a>,
    blocks: &'a Blocks,
    /// One for each block that was reached. A `ret`'s targets are all the places to which its subroutine returns.
    pub copies: Vec<BlockCopy>,
    pub address_stores: HashSet<usize>,
    entries: Vec<Addresses>,
    reached: HashMap<usize, usize>,
    subroutines: HashMap<usize, Subroutine>,
}

impl<'a> Survey<'a> {
    pub fn of(code: &'a Code<'a>, blocks: &'a Blocks) -> Result<Self, CodeError> {
        const MOST_STORED_SLOTS: usize = 1 << 24;
        if blocks.len() * (usize::from(code.max_locals) + usize::from(code.max_stack)) > MOST_STORED_SLOTS {
            return Err(TOO_LARGE);
        }
        let (copies, address_stores, entries, reached, subroutines) = Default::default();
        let mut survey = Self { code, blocks, copies, address_stores, entries, reached, subroutines };
        survey.reach(0, &Addresses::default())?;
        let (mut visited, mut returns) = (0, Vec::new());
        while visited < survey.copies.len() {
            returns.extend(survey.visit(visited)?.map(|subroutine| (visited, subroutine)));
            visited += 1;
        }
        for (copy, subroutine) in returns {
            let callers = survey.subroutines[&subroutine].callers.iter();
            survey.copies[copy].targets = callers.map(|(next, _)| survey.reached[next]).collect();
        }
        Ok(survey)
    }

    fn reach(&mut self, bci: usize, addresses: &Addresses) -> Result<usize, CodeError> {
        if bci >= self.code.bytecode.len() {
            return Err(CodeError { bci, reason: "Control flow falls through code end" });
        }
        Ok(*self.reached.entry(bci).or_insert_with(|| {
            self.copies.push(BlockCopy::of(self.blocks.index_at(bci), Addresses::default()));
            self.entries.push(addresses.clone());
            self.copies.len() - 1
        }))
    }

    /// Gives the subroutine from which the block returns, if it does.
    fn visit(&mut self, index: usize) -> Result<Option<usize>, CodeError> {
        let (code, blocks) = (self.code, self.blocks);
        let (block, mut state) = (&blocks[self.copies[index].block], self.entries[index].clone());
        let (last, _) = code.at(block.last);
        let called = if let Insn::Jsr(target) = last { target } else { 0 };
        let at_handler = Addresses { locals: state.locals.clone(), stack: vec![None] };
        for (bci, insn) in code.instructions_between(block.start, block.end) {
            if matches!((insn, state.stack.last()), (Insn::Store(..), Some(Some(_)))) {
                self.address_stores.insert(bci);
            }
            state.step(code, insn, called).map_err(|reason| CodeError { bci, reason })?;
        }
        self.copies[index].targets = last.targets().map(|bci| self.reach(bci, &state)).collect::<Result<_, _>>()?;
        let handlers = block.handlers.iter().map(|&handler| self.reach(blocks[handler].start, &at_handler));
        self.copies[index].handlers = handlers.collect::<Result<_, _>>()?;
        match last {
            Insn::Jsr(_) => {
                let subroutine = self.subroutines.entry(called).or_default();
                subroutine.callers.push((block.end, state));
                let newest = subroutine.callers.len() - 1;
                self.resume_callers(called, newest)?;
            }
            Insn::Ret(slot) => {
                let left = state.address_in(slot, block.last)?;
                let returning = &mut self.subroutines.entry(left).or_default().returning;
                if returning.is_none() {
                    *returning = Some(state);
                    self.resume_callers(left, 0)?;
                }
                return Ok(Some(left));
            }
            _ if last.falls_through() => self.copies[index].next = Some(self.reach(block.end, &state)?),
            _ => {}
        }
        Ok(None)
    }

    /// Goes on after the calls of a subroutine from the `first` on, if it is known to return.
    fn resume_callers(&mut self, subroutine: usize, first: usize) -> Result<(), CodeError> {
        let Subroutine { callers, returning: Some(returning) } = &self.subroutines[&subroutine] else { return Ok(()) };
        let resumed = |(next, calling): &(usize, Addresses)| {
            (*next, Addresses { locals: calling.locals.clone(), stack: returning.stack.clone() })
        };
        let places: Vec<(usize, Addresses)> = callers[first..].iter().map(resumed).collect();
        places.iter().try_for_each(|(next, addresses)| self.reach(*next, addresses).map(drop))
    }
}
