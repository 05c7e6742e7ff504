//! Tests, as jumps and as conditional moves.

use derny_vm::code::fast_paths;
use derny_vm::code::fast_paths::Memory;
use derny_vm::model::classes::ClassRef;
use derny_vm::model::classes::class::offsets as class;
use iced_x86::Code;

use super::Emitter;
use super::operands::{Alu, SCRATCH, at, byte, dword, qword, sized, xmm};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::{self, Immediate};
use crate::backend::assembler::{Flag, Label};
use crate::ir::{Binary, Question, Test, Ty};

impl<'a> Emitter<'a> {
    /// The position of the test's first input.
    fn first_tested(&self, instruction: &Instruction) -> usize {
        self.graph[instruction.node].op.test().map_or(0, |found| found.1)
    }

    fn compare_integers(&mut self, question: Question, ty: Ty, left: Location, right: Location) -> Flag {
        let is_swapped = matches!(left, Location::Constant(_));
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        let (first, second) = (self.operand(ty, left), self.operand(ty, right));
        match (question, first, second) {
            (Question::Disjoint, ..) => self.test(ty.is_wide(), first, second),
            // This clears the carry and overflow flags, as a comparison with zero would.
            (_, Operand::Register(_), Immediate(0)) => self.test(ty.is_wide(), first, first),
            _ => self.alu(Alu::Cmp, ty.is_wide(), first, second),
        }
        match (question, is_swapped) {
            (Question::Less, false) => Flag::LESS,
            (Question::Less, true) => Flag::GREATER,
            (Question::Below, false) => Flag::BELOW,
            (Question::Below, true) => Flag::ABOVE,
            _ => Flag::EQUAL,
        }
    }

    /// Leaves the answer in one flag, if the question allows that.
    fn answer_in_flag(&mut self, question: Question, instruction: &'a Instruction) -> Option<Flag> {
        let first = self.first_tested(instruction);
        let ty = self.graph[*self.graph[instruction.node].inputs.get(first)?].ty;
        Some(match question {
            Question::Less | Question::LessOrEqual if ty.is_floating() => {
                // "Above" is the only order that NaN fails.
                let lower = self.operand(ty, instruction.inputs[first]);
                self.compare_floats(ty, xmm(instruction.register(first + 1)), lower);
                if question == Question::Less { Flag::ABOVE } else { Flag::ABOVE_OR_EQUAL }
            }
            Question::Equal | Question::Less | Question::Below | Question::Disjoint if !ty.is_floating() => {
                self.compare_integers(question, ty, instruction.inputs[first], instruction.inputs[first + 1])
            }
            Question::Overflows(operation) => self.try_arithmetic(operation, ty, instruction),
            Question::Instance { class, is_exact, on_null: None } => self.test_class(class, is_exact, instruction),
            Question::LastLocked => fast_paths::test_last_lock(self, instruction.register(first)),
            _ => return None,
        })
    }

    fn try_arithmetic(&mut self, operation: Binary, ty: Ty, instruction: &Instruction) -> Flag {
        let (first, is_wide) = (self.first_tested(instruction), ty.is_wide());
        let (result, right) = (sized(is_wide, SCRATCH), self.operand(ty, instruction.inputs[first + 1]));
        self.transfer(ty, Location::Register(SCRATCH), instruction.inputs[first]);
        match operation {
            Binary::Add => self.alu(Alu::Add, is_wide, result, right),
            Binary::Sub => self.alu(Alu::Sub, is_wide, result, right),
            _ => self.by_size(is_wide, [Code::Imul_r32_rm32, Code::Imul_r64_rm64], &[result, right]),
        }
        Flag::OVERFLOW
    }

    /// The object is not null, or this faults in place of a null check.
    fn test_class(&mut self, wanted: ClassRef, is_exact: bool, instruction: &'a Instruction) -> Flag {
        let (header, address) =
            (at(instruction.register(self.first_tested(instruction)), 0), Immediate(wanted.address() as i32));
        self.next_may_fault(instruction);
        if is_exact {
            self.alu(Alu::Cmp, false, header, address);
            return Flag::EQUAL;
        }
        let sub = if wanted.display_offset != 0 { SCRATCH } else { instruction.temporaries[0] };
        self.mov(false, dword(sub), header);
        fast_paths::test_known_subtype(self, sub, wanted)
    }

    /// Jumps to `target` if the test passes.
    pub fn jump_if(&mut self, test: Test, instruction: &'a Instruction, target: Label) {
        if let Some(flag) = self.answer_in_flag(test.question, instruction) {
            return self.asm.jump_if(flag.holding(test.expects), target);
        }
        let (first, after) = (self.first_tested(instruction), self.asm.label());
        let (yes, no) = if test.expects { (target, after) } else { (after, target) };
        let skip_null = |emitter: &mut Self, answer: Label| {
            emitter.test(true, qword(instruction.register(first)), qword(instruction.register(first)));
            emitter.asm.jump_if(Flag::EQUAL, answer);
        };
        // The flag that decides what the jumps before it have left open.
        let last = match test.question {
            Question::Always => {
                return if test.expects {
                    self.asm.jump(target)
                };
            }
            Question::Equal => {
                let ty = self.graph[self.graph[instruction.node].inputs[first]].ty;
                let other = self.operand(ty, instruction.inputs[first]);
                self.compare_floats(ty, xmm(instruction.register(first + 1)), other);
                self.asm.jump_if(Flag::PARITY, no);
                Flag::EQUAL
            }
            Question::Instance { class, is_exact, on_null } => {
                skip_null(self, if on_null == Some(true) { yes } else { no });
                self.test_class(class, is_exact, instruction)
            }
            Question::Array => {
                skip_null(self, yes);
                self.mov(false, dword(SCRATCH), at(instruction.register(first), 0));
                self.alu(Alu::Cmp, false, at(SCRATCH, class::COMPONENT), Immediate(0));
                Flag::NOT_EQUAL
            }
            Question::HasTrait(wanted) => {
                skip_null(self, no);
                fast_paths::test_trait(self, instruction.register(first), wanted)
            }
            Question::Initialized(class) => fast_paths::test_initialized(self, Memory::absolute(class.address()), yes),
            _ => {
                let (tested, own) = (instruction.register(first), instruction.temporaries[0]);
                if test.question == Question::Storable {
                    skip_null(self, yes);
                }
                self.mov(
                    false,
                    dword(own),
                    if test.question == Question::Storable { at(tested, 0) } else { dword(tested) },
                );
                fast_paths::test_subtype(self, own, instruction.register(first + 1), None, [yes, no])
            }
        };
        self.asm.jump_if(last.holding(test.expects), target);
        self.asm.bind(after);
    }

    pub fn select(&mut self, test: Test, instruction: &'a Instruction) {
        let (node, target) = (&self.graph[instruction.node], instruction.output());
        let (ty, result, mut passed, mut failed) =
            (node.ty, Location::Register(target), instruction.inputs[0], instruction.inputs[1]);
        let Some(flag) = (!ty.is_floating()).then(|| self.answer_in_flag(test.question, instruction)).flatten() else {
            let (otherwise, done) = (self.asm.label(), self.asm.label());
            self.jump_if(test.negated(), instruction, otherwise);
            self.transfer(ty, result, passed);
            self.asm.jump(done);
            self.asm.bind(otherwise);
            self.transfer(ty, result, failed);
            return self.asm.bind(done);
        };
        let mut flag = flag.holding(test.expects);
        if let [Some(one @ 1), Some(0)] | [Some(one @ 0), Some(1)] = [0, 1].map(|at| self.graph.bits(node.inputs[at])) {
            self.set_if(flag.holding(one == 1), target);
            return self.asm.emit(Code::Movzx_r32_rm8, &[dword(target), byte(target)]);
        }
        if passed == result || matches!(passed, Location::Constant(_)) && failed != result {
            (passed, failed, flag) = (failed, passed, flag.negated());
        }
        self.transfer(ty, result, failed);
        let source = if let Location::Constant(_) = passed {
            self.transfer(ty, Location::Register(SCRATCH), passed);
            sized(ty.is_wide(), SCRATCH)
        } else {
            self.operand(ty, passed)
        };
        self.move_if(flag, ty.is_wide(), target, source);
    }
}
