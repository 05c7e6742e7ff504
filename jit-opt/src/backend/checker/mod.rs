//! Checks a register allocation and its reference maps by their result, knowing nothing of how they were chosen.
//!
//! It runs the moves and instructions on the names of values instead of on values, until what each block starts with no
//! longer shrinks. It uses no liveness: a reference that a map leaves out goes stale, and is found when it is read.
//!
//! - Each input, and each value of a deoptimization state, is read from a place that holds it on every path.
//! - No reference is read from a copy that a safepoint's map has left out.
//! - Each place in a map holds a reference that is not stale, and is there once.
//! - No parameter, result or exception is overwritten before its node has taken it.
//!
//! What an instruction overwrites is taken from [`constraints`]. Whether the emitter keeps to that is not checked.

mod contents;
#[cfg(test)]
mod tests;

use contents::{Contents, Values, intersect, only};
use derny_vm::code::convention::REGISTER_NAMES;
use smallvec::SmallVec;

use super::allocation::{Instruction, Location, Move, Step};
use super::constraints::{self, RegisterSet, XMM0, bit};
use super::liveness::{is_variable, phi_inputs};
use super::places::{Place, Places};
use crate::ir::cfg::Cfg;
use crate::ir::{BlockId, ENTRY, NodeId, Op, Ty};

type Outcome = Result<(), String>;

const FLOAT_REGISTERS: RegisterSet = !0 << XMM0;

/// Gives the first fault that it finds.
pub fn check(places: Places, cfg: &Cfg) -> Outcome {
    let graph = places.graph;
    let (mut entries, mut is_due) = (vec![None::<Contents>; graph.blocks.len()], vec![false; graph.blocks.len()]);
    (entries[ENTRY.index()], is_due[ENTRY.index()]) = (Some(Contents::at_entry(places.slots.words)), true);
    // What a block starts with only shrinks, so a fault in an early round would be one in the last too.
    while is_due.contains(&true) {
        for &block in &cfg.order {
            if !std::mem::take(&mut is_due[block.index()]) {
                continue;
            }
            let contents = entries[block.index()].clone().expect("a predecessor has run");
            let mut run = Run { places, block, contents, at_throw: None };
            run.block().map_err(|fault| format!("in {block:?}, {fault}"))?;
            for &successor in &graph[block].successors {
                let arriving = run.at_throw.as_ref().filter(|_| run.is_landing_pad(successor)).unwrap_or(&run.contents);
                is_due[successor.index()] |= match &mut entries[successor.index()] {
                    Some(entry) => entry.merge(arriving),
                    entry @ None => {
                        *entry = Some(arriving.clone());
                        true
                    }
                };
            }
        }
    }
    Ok(())
}

fn name(place: Place) -> String {
    match place {
        Place::Register(register @ XMM0..) => format!("xmm{}", register - XMM0),
        Place::Register(register) => REGISTER_NAMES[usize::from(register)].into(),
        Place::Slot(depth) => format!("slot {depth}"),
    }
}

/// One pass through one block.
struct Run<'a> {
    places: Places<'a>,
    block: BlockId,
    contents: Contents,
    /// What the block's landing pads start with: nothing after the call has been done.
    at_throw: Option<Contents>,
}

impl Run<'_> {
    fn is_landing_pad(&self, block: BlockId) -> bool {
        let graph = self.places.graph;
        matches!(graph[graph[block].nodes[0]].op, Op::Exception { .. })
    }

    fn block(&mut self) -> Outcome {
        let (places, graph, block) = (self.places, self.places.graph, self.block);
        let code = &places.allocation.blocks[block.index()];
        for &phi in &graph[block].phis {
            self.make_moves(places.early_spill(phi, code.entry.register_of(phi)).iter());
        }
        for step in &code.steps {
            match step {
                Step::Move(found) => self.make_moves([found].into_iter().filter(|found| !places.is_needless(found))),
                Step::Instruction(instruction) => {
                    let node = instruction.node;
                    self.execute(instruction)
                        .map_err(|fault| format!("{fault}, at {}", graph.node_text(node).trim()))?;
                    self.make_moves(places.early_spill(node, instruction.result).iter());
                }
            }
        }
        if graph[graph.terminator(block)].op == Op::Goto {
            self.make_moves(code.exit_moves.iter().filter(|found| !places.is_needless(found)));
        }
        let inputs = Vec::from_iter(phi_inputs(graph, block));
        if !inputs.is_empty() {
            self.contents.define_phis(&inputs);
        }
        Ok(())
    }

    /// Makes them all at once. If two have one target, either may be the last.
    fn make_moves<'m>(&mut self, moves: impl Iterator<Item = &'m Move>) {
        let mut writes = SmallVec::<[(Place, Ty, Values); 2]>::new();
        for &Move { from, to, value } in moves {
            let (to, ty) = (self.places.of(to).expect("a constant is no place"), self.places.graph[value].ty);
            let values = self.values_at(from, ty);
            match writes.iter_mut().find(|write| write.0 == to) {
                Some(write) => _ = intersect(&mut write.2, &values),
                None => writes.push((to, ty, values)),
            }
        }
        writes.into_iter().for_each(|(to, ty, values)| self.contents.set(to, ty, values));
    }

    fn values_at(&self, location: Location, ty: Ty) -> Values {
        match location {
            Location::Constant(constant) => only(constant),
            _ => self.contents.get(self.places.of(location).expect("it is no constant"), ty),
        }
    }

    fn execute(&mut self, instruction: &Instruction) -> Outcome {
        let (graph, id) = (self.places.graph, instruction.node);
        let (node, needs) = (&graph[id], constraints::constraints(graph, id));
        let result = instruction.result.map_or(0, bit);
        if needs.fixed_result.is_some_and(|fixed| result & !bit(fixed) != 0) {
            return Err("the result is not in the register that the instruction writes".into());
        }
        let takes_delivery = matches!(node.op, Op::Parameter(_) | Op::ResultPart(_) | Op::Exception { .. });
        if takes_delivery && needs.fixed_result.is_some() && self.contents.delivered & result == 0 {
            return Err("the register has been overwritten, or has passed a safepoint, before it is taken".into());
        }

        let temporaries = instruction.temporaries.iter().fold(0, |set, &register| set | bit(register));
        let early = needs.scratch | temporaries | if needs.is_early { result } else { 0 };
        self.contents.overwrite(early | constraints::reserved(graph));
        self.read_inputs(instruction, 0)?;
        if matches!(node.op, Op::Guard(..)) || node.checks_null.is_some() {
            self.trap(instruction)?;
        }

        let loses_floats = matches!(node.op, Op::Probe { .. }) && !instruction.keeps_floats;
        self.contents.overwrite(needs.destroyed | if loses_floats { FLOAT_REGISTERS } else { 0 });
        if node.op.may_collect() {
            self.collect(id, &self.places.references(instruction))?;
            self.read_state(instruction)?;
        }
        match node.op {
            // A buffer is filled once it has been allocated, and a poll asks about its objects again.
            Op::Buffer(_) | Op::Poll => {
                self.contents.overwrite(result);
                self.read_inputs(instruction, 1)?;
            }
            Op::Call { .. } | Op::Throw(_) => {
                self.contents.delivered = !0;
                let may_be_caught = graph[self.block].successors.iter().any(|&next| self.is_landing_pad(next));
                self.at_throw = may_be_caught.then(|| self.contents.clone());
            }
            _ => {}
        }
        instruction.result.into_iter().for_each(|result| self.contents.set(Place::Register(result), node.ty, only(id)));
        Ok(())
    }

    fn read(&self, value: NodeId, place: Place, reader: &str) -> Outcome {
        let values = self.contents.get(place, self.places.graph[value].ty);
        let problem = match values.iter().find(|held| held.value == value).map(|held| held.stale_since) {
            Some(None) => return Ok(()),
            Some(Some(safepoint)) => format!("a copy that the map of {safepoint:?} has left out"),
            None => format!("which holds {:?}", Vec::from_iter(values.iter().map(|held| held.value))),
        };
        Err(format!("{reader} reads {value:?} from {}, {problem}", name(place)))
    }

    fn read_inputs(&self, instruction: &Instruction, first: usize) -> Outcome {
        let inputs = self.places.graph[instruction.node].inputs.iter().zip(&instruction.inputs);
        inputs.skip(first).try_for_each(|(&value, &location)| match self.places.of(location) {
            Some(place) => self.read(value, place, "an input"),
            None if location == Location::Constant(value) => Ok(()),
            None => Err(format!("an input reads {value:?} from {location:?}")),
        })
    }

    fn read_state(&self, instruction: &Instruction) -> Outcome {
        let (graph, registers) = (self.places.graph, &instruction.site().registers);
        let mut variables = graph.state_uses(instruction.node).filter(|&value| is_variable(graph, value));
        variables.try_for_each(|value| self.read(value, self.places.in_state(registers, value), "the state"))
    }

    /// The code does not go on after a trap, so its collection changes nothing here.
    fn trap(&self, instruction: &Instruction) -> Outcome {
        let graph = self.places.graph;
        if graph.frames(graph[instruction.node].state).all(|state| state.virtual_objects.is_empty()) {
            return self.read_state(instruction);
        }
        let mut trapped = Run { contents: self.contents.clone(), at_throw: None, ..*self };
        trapped.collect(instruction.node, &self.places.references_at_trap(instruction))?;
        trapped.read_state(instruction)
    }

    fn collect(&mut self, at: NodeId, map: &[Place]) -> Outcome {
        let graph = self.places.graph;
        for (index, &place) in map.iter().enumerate() {
            let values = self.contents.get(place, Ty::Ref);
            let references = || values.iter().filter(|held| graph[held.value].ty == Ty::Ref);
            if map[..index].contains(&place) {
                return Err(format!("the map names {} twice", name(place)));
            } else if references().all(|held| held.stale_since.is_some()) {
                let problem = references().find_map(|held| held.stale_since).map_or_else(
                    || "which holds no reference".into(),
                    |safepoint| format!("a copy that the map of {safepoint:?} has left out"),
                );
                return Err(format!("the map names {}, {problem}", name(place)));
            }
        }
        self.contents.collect(at, map, |value| graph[value].ty == Ty::Ref && graph.absolute(value).is_none());
        Ok(())
    }
}
