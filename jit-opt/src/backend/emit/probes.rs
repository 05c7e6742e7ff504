//! Probes and counts. A probe's test is inline, and the rest is out of the way unless it always runs.

use derny_vm::code::convention::R15;
use derny_vm::code::entries::Entry;
use derny_vm::probes::counters::{CountedWord, Sum};
use derny_vm::probes::{Filter, Mask, ProbeRef};
use derny_vm::threads::{offsets, offsets as thread};
use iced_x86::Code::*;

use super::Emitter;
use super::operands::{Alu, SCRATCH, absolute, at, dword, in_thread, indexed, qword};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::{self, Immediate};
use crate::backend::assembler::{Flag, Label};
use crate::backend::constraints::{Register, SAMPLE_MASK};
use crate::ir::{Op, Ty};

impl<'a> Emitter<'a> {
    /// The object's word at `offset`. The object is in a register, or never moves.
    fn word_of(&self, object: Location, offset: usize) -> Operand {
        match object {
            Location::Register(object) => at(object, offset as i32),
            Location::Constant(node) => absolute(self.graph.absolute(node).expect("it is pinned") as usize + offset),
            Location::Slot(_) => unreachable!("the object is in a register"),
        }
    }

    /// Goes to `slow` if the filter passes.
    fn test_filter(&mut self, probe: ProbeRef, instruction: &'a Instruction, object: Option<Location>, slow: Label) {
        let (mask, mut passes) = (in_thread(offsets::mask(probe.mask())), Flag::NOT_EQUAL);
        match (probe.filter, object) {
            (Filter::Sampled, Some(object)) if self.graph.holds_sample_mask && probe.mask() == Mask::Reads => {
                self.next_may_fault(instruction);
                self.test(true, self.word_of(object, 0), qword(SAMPLE_MASK));
            }
            (Filter::Sampled | Filter::Acquiring, Some(object)) => {
                self.next_may_fault(instruction);
                self.mov(true, qword(SCRATCH), self.word_of(object, 0));
                self.test(true, mask, qword(SCRATCH));
            }
            (Filter::Sampled, None) => self.asm.emit(Cmp_rm8_imm8, &[mask, Immediate(0)]),
            (Filter::SampledReferent(offset), Some(object)) => {
                let is_null = self.asm.label();
                self.mov(false, dword(SCRATCH), self.word_of(object, offset as usize));
                self.test(false, dword(SCRATCH), dword(SCRATCH));
                self.asm.jump_if(Flag::EQUAL, is_null);
                self.shift_reference(Shl_rm64_imm8, SCRATCH);
                self.mov(true, qword(SCRATCH), at(SCRATCH, 0));
                self.test(true, mask, qword(SCRATCH));
                self.asm.jump_if(passes, slow);
                return self.asm.bind(is_null);
            }
            (Filter::Releasing, _) => {
                self.asm.emit(Cmp_rm8_imm8, &[in_thread(offsets::REPORTS_RELEASES), Immediate(0)])
            }
            (Filter::Unacquired(number), _) => {
                self.mov(true, qword(SCRATCH), in_thread(offsets::ACQUIRED_CLASSES));
                self.asm.emit(Cmp_rm8_imm8, &[at(SCRATCH, number as i32), Immediate(0)]);
                passes = Flag::EQUAL;
            }
            _ => return self.asm.jump(slow),
        }
        self.asm.jump_if(passes, slow);
    }

    fn pass_to_probe(&mut self, instruction: &Instruction, count: usize) {
        let inputs = self.graph[instruction.node].inputs.iter().zip(&instruction.inputs).take(count);
        for ((&value, &location), place) in inputs.zip((thread::ARGUMENTS..).step_by(8)) {
            self.store_to(self.graph[value].ty, in_thread(place), location);
        }
    }

    pub fn probe(&mut self, probe: ProbeRef, is_pretested: bool, instruction: &'a Instruction) {
        let (count, object) =
            (instruction.inputs.len() - usize::from(is_pretested), instruction.inputs.first().copied());
        let call = move |emitter: &mut Self| {
            emitter.pass_to_probe(instruction, count);
            emitter.mov(false, dword(SCRATCH), Immediate(probe.address() as i32));
            emitter.asm.call(probe.stub(instruction.keeps_floats));
        };
        if probe.filter == Filter::Always {
            return call(self);
        }
        let back = self.asm.label();
        let slow = self.defer(move |emitter| {
            call(emitter);
            emitter.asm.jump(back);
        });
        if is_pretested {
            let (answer, test_again) = (
                instruction.register(count),
                self.defer(move |emitter| {
                    emitter.test_filter(probe, instruction, object, slow);
                    emitter.asm.jump(back);
                }),
            );
            self.test(true, qword(answer), qword(answer));
            self.asm.jump_if(Flag::NOT_EQUAL, test_again);
        } else {
            self.test_filter(probe, instruction, object, slow);
        }
        self.asm.bind(back);
    }

    pub fn runtime_probe(&mut self, probe: ProbeRef, instruction: &'a Instruction) {
        let back = self.asm.label();
        let slow = self.defer(move |emitter| {
            emitter.pass_to_probe(instruction, 3);
            emitter.mov(true, in_thread(thread::ARGUMENTS + 24), Immediate(probe.address() as i32));
            emitter.call_runtime(Entry::Probe, &[], instruction);
            emitter.asm.jump(back);
        });
        self.test_filter(probe, instruction, instruction.inputs.first().copied(), slow);
        self.asm.bind(back);
    }

    /// Leaves in `result` what is not zero if a sampled probe fires on one of `objects`, or without one.
    pub fn watched(&mut self, result: Register, objects: &[Location], may_be_null: bool, mask: Mask) {
        if self.twins.is_bare {
            return self.mov(false, dword(result), Immediate(0));
        }
        // Every mask but the one for sampling lacks the lowest bit.
        self.mov(false, dword(result), Immediate(1));
        for &object in objects {
            let (next, register) = (self.asm.label(), if let Location::Register(own) = object { own } else { SCRATCH });
            if register == SCRATCH {
                self.transfer(Ty::Ref, Location::Register(SCRATCH), object);
            }
            if may_be_null {
                self.test(true, qword(register), qword(register));
                self.asm.jump_if(Flag::EQUAL, next);
            }
            self.alu(Alu::Or, true, qword(result), at(register, 0));
            self.asm.bind(next);
        }
        self.alu(Alu::And, true, qword(result), in_thread(offsets::mask(mask)));
    }

    /// A loop's poll has stopped, and asks what was asked before the loop.
    pub fn watch_again(&mut self, result: Register, poll: &Instruction) {
        let first_answer = self.graph[self.graph[poll.node].inputs[0]].inputs.first();
        let mask = match first_answer.map(|&answer| self.graph[answer].op) {
            Some(Op::Watched { mask, .. }) => mask,
            _ => Mask::Writes,
        };
        self.watched(result, &poll.inputs[1..], true, mask);
    }

    fn add_to_word(&mut self, word: CountedWord, amount: Operand) {
        match word {
            CountedWord::InThread(offset) => self.alu(Alu::Add, true, in_thread(offset), amount),
            CountedWord::Shared(address) => {
                let code = if let Immediate(_) = amount { Add_rm64_imm32 } else { Add_rm64_r64 };
                self.asm.emit_locked(code, &[absolute(address as usize), amount])
            }
        }
    }

    pub fn increment(&mut self, word: CountedWord, instruction: &Instruction) {
        let amount = self.operand(Ty::Long, instruction.inputs[0]);
        self.add_to_word(word, amount);
    }

    pub fn add_to_sum(&mut self, sum: Sum, instruction: &Instruction) {
        let (word, back) = (in_thread(sum.word(instruction.node.index().wrapping_mul(0x9e37) >> 13)), self.asm.label());
        let overflowed = self.defer(move |emitter| {
            // A word that has passed its largest value is negative now, and the other way round.
            emitter.mov(true, qword(SCRATCH), word);
            emitter.asm.emit(Sar_rm64_imm8, &[qword(SCRATCH), Immediate(63)]);
            emitter.alu(Alu::Or, true, qword(SCRATCH), Immediate(1));
            emitter.alu(Alu::Sub, true, in_thread(sum.overflows()), qword(SCRATCH));
            emitter.asm.jump(back);
        });
        self.alu(Alu::Add, true, word, qword(instruction.register(0)));
        self.asm.jump_if(Flag::OVERFLOW, overflowed);
        self.asm.bind(back);
    }

    pub fn count_at(&mut self, row: i32, instruction: &Instruction) {
        let amount = self.operand(Ty::Long, instruction.inputs[0]);
        self.alu(Alu::Add, true, indexed(Some(R15), Some((instruction.register(1), 3)), row), amount);
    }

    /// Adds `amount` to the counter that the instruction's state owes, if there is one.
    pub fn add_to_owed(&mut self, instruction: &Instruction, amount: i32) {
        if let Some(counter) = self.graph[instruction.node].state.and_then(|state| self.graph[state].owed) {
            self.add_to_word(counter.word(0), Immediate(amount));
        }
    }

    pub fn silence(&mut self, result: Register) {
        self.asm.emit(Movzx_r32_rm16, &[dword(result), in_thread(offsets::IN_SNIPPET)]);
    }

    pub fn set_in_snippet(&mut self, is_in_snippet: bool) {
        self.asm.emit(Mov_rm8_imm8, &[in_thread(offsets::IN_SNIPPET), Immediate(is_in_snippet.into())]);
    }
}
