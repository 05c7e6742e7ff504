//! The runtime keeps only a scalar's worth of each `xmm` register. So around a call of it, the vectors wait in an area
//! below the spill slots, where deoptimization finds them too.

use derny_vm::code::convention::RBP;
use iced_x86::Code;

use super::Emitter;
use super::operands::at;
use crate::backend::allocation::{Allocation, Instruction, Step};
use crate::backend::constraints::{Register, XMM0};
use crate::backend::slots::words_of;
use crate::ir::{Graph, Ty};

fn vector_registers(graph: &Graph, instruction: &Instruction) -> impl Iterator<Item = Register> {
    let contents = instruction.snapshot.iter().flat_map(|snapshot| snapshot.registers.contents());
    contents.filter(|&(_, value)| graph[value].ty == Ty::Vector).map(|(register, _)| register)
}

/// The words of the area up to the end of a register's place.
fn words_through(register: Register) -> u32 {
    words_of(Ty::Vector) * u32::from(register - XMM0 + 1)
}

pub fn area_words(graph: &Graph, allocation: &Allocation) -> u32 {
    let steps = allocation.blocks.iter().flat_map(|block| &block.steps);
    let instructions = steps.filter_map(|step| if let Step::Instruction(it) = step { Some(it) } else { None });
    instructions.flat_map(|instruction| vector_registers(graph, instruction)).max().map_or(0, words_through)
}

impl Emitter<'_> {
    /// How many words below `rbp` a register's place starts.
    pub fn saved_vector_index(&self, register: Register) -> u32 {
        self.inherited_words + self.places.slots.words + words_through(register)
    }

    pub fn save_vectors(&mut self, instruction: &Instruction) {
        for register in vector_registers(self.graph, instruction) {
            self.store_word(Ty::Vector, at(RBP, -8 * self.saved_vector_index(register) as i32), register);
        }
        self.leave_wide_vectors();
    }

    pub fn restore_vectors(&mut self, instruction: &Instruction) {
        for register in vector_registers(self.graph, instruction) {
            self.load_word(Ty::Vector, register, at(RBP, -8 * self.saved_vector_index(register) as i32));
        }
    }

    /// Comes before other code runs. Some processors run SSE code slowly while the upper halves are in use.
    pub fn leave_wide_vectors(&mut self) {
        if self.graph.uses_vector_api && self.vector_size > 16 {
            self.asm.emit(Code::VEX_Vzeroupper, &[]);
        }
    }
}
