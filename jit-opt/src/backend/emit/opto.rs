//! The lines of the opto listing: one for each instruction of the IR, with the places that its values were given.
//!
//! The destination comes first. A suffix gives the width, as in `addl` and `addq`; `#` starts a constant or a remark.

use derny_classfile::{Insn, Kind};
use derny_vm::code::convention::REGISTER_NAMES;
use derny_vm::prelude::*;

use super::Emitter;
use crate::backend::allocation::{Instruction, Location, Move, Step};
use crate::backend::assembler::Label;
use crate::backend::constraints::{Register, XMM0};
use crate::ir::{Access, BlockId, NodeId, Op, Place, Question, Test, Ty};

fn line(mnemonic: &str, operands: &[String], remark: &str) -> String {
    let text = format!("{mnemonic:<7} {}", operands.join(", "));
    if remark.is_empty() { text.trim_end().into() } else { format!("{text:<31} # {remark}") }
}

fn register_name(register: Register) -> String {
    match register.checked_sub(XMM0) {
        Some(number) => format!("XMM{number}"),
        None => REGISTER_NAMES[usize::from(register)].to_uppercase(),
    }
}

fn suffix(ty: Ty) -> &'static str {
    match ty {
        Ty::Void => "",
        Ty::Int => "l",
        Ty::Long | Ty::Ref => "q",
        Ty::Float => "ss",
        Ty::Double => "sd",
        Ty::Vector => "v",
    }
}

fn move_mnemonic(kind: Kind) -> &'static str {
    match kind {
        Kind::Boolean | Kind::Byte => "movb",
        Kind::Char | Kind::Short => "movw",
        Kind::Long => "movq",
        Kind::Float => "movss",
        Kind::Double => "movsd",
        _ => "movl",
    }
}

fn access_remark(access: Access) -> String {
    let kind = if access.kind == Kind::Reference { "compressed ptr" } else { access.kind.java_name() };
    let order = if access.is_ordered { "volatile " } else { "" };
    match access.place {
        Place::Field(field) => format!("{order}{kind} ! Field: {field:?}"),
        Place::FixedField(field) => format!("{order}{kind} ! Field: {field:?} (constant)"),
        Place::Length => "range".into(),
        Place::Class => "class".into(),
        Place::Metadata | Place::Vtable(_) => "metadata".into(),
        _ => format!("{order}{kind}"),
    }
}

/// The condition as a jump's mnemonic has it, and as a remark where that says too little.
fn condition(test: Test) -> (&'static str, String) {
    let either = |passes, fails| (if test.expects { passes } else { fails }, String::new());
    match test.question {
        Question::Equal => either("eq", "ne"),
        Question::Less => either("lt", "ge"),
        Question::LessOrEqual => either("le", "gt"),
        Question::Below => either("b,us", "nb,us"),
        Question::Disjoint => either("z", "nz"),
        Question::Always => either("mp", "never"),
        _ => ("if", test.to_string()),
    }
}

impl Emitter<'_> {
    fn location_name(&self, location: Location) -> String {
        match location {
            Location::Register(register) => register_name(register),
            Location::Slot(value) => format!("[RBP - #{}]", 8 * self.slot_index(value)),
            Location::Constant(value) => format!("#{}", self.graph.operand_text(value)),
        }
    }

    fn input_names(&self, instruction: &Instruction) -> Vec<String> {
        instruction.inputs.iter().map(|&input| self.location_name(input)).collect()
    }

    /// `parts` are the base and perhaps the index.
    fn address_name(parts: &[String], scale: u8, offset: i32) -> String {
        let scale = if parts.len() > 1 && scale > 0 { format!(" << #{scale}") } else { String::new() };
        let offset = if offset == 0 { String::new() } else { format!(" + #{offset}") };
        format!("[{}{scale}{offset}]", parts.join(" + "))
    }

    fn move_line(&self, found: &Move) -> String {
        let is_spill = matches!(found.to, Location::Slot(_)) || matches!(found.from, Location::Slot(_));
        let mnemonic = format!("mov{}", suffix(self.graph[found.value].ty));
        line(&mnemonic, &[found.to, found.from].map(|it| self.location_name(it)), if is_spill { "spill" } else { "" })
    }

    fn block_name(&self, label: Label) -> String {
        format!(
            "B{}",
            self.block_labels.iter().position(|&other| other == label).unwrap_or_default() as u32
                + self.first_block_number
        )
    }

    pub(super) fn jump_line(&self, target: Label) -> String {
        line("jmp", &[self.block_name(target)], "")
    }

    /// How often the profile saw the conditional bytecode that `node` stands for.
    fn profiled_count(&self, node: NodeId) -> Option<u64> {
        let position = self.graph.origins.notes.positions[self.graph.origins.of(node)? as usize];
        let (body, bci) = (position.method.body(), usize::from(position.bci?));
        let is_counted = matches!(body.code().at(bci).0, Insn::IfZero(..) | Insn::IfCompare(..) | Insn::Switch(_));
        Some(body.tiering().profile().filter(|_| is_counted)?.counts(bci).map(u64::from).sum())
    }

    pub(super) fn branch_line(&self, block: BlockId, test: Test, instruction: &Instruction, taken: Label) -> String {
        let (graph, (condition, remark)) = (self.graph, condition(test));
        let successors = graph[block].successors.iter();
        let total: f32 = successors.clone().map(|&next| graph[next].frequency).sum();
        let share: f32 =
            successors.filter(|&&next| self.label_of(next) == taken).map(|&next| graph[next].frequency).sum();
        let count = self.profiled_count(instruction.node).map_or(String::new(), |count| format!(" C={count}.000000"));
        let mut operands = self.input_names(instruction);
        operands.extend((!remark.is_empty()).then_some(remark));
        operands.push(format!("{}  P={:.6}{count}", self.block_name(taken), share / total.max(f32::MIN_POSITIVE)));
        line(&format!("j{condition}"), &operands, "")
    }

    /// Branches and jumps get their lines where their direction is chosen.
    pub(super) fn opto_lines(&self, block: BlockId, step: &Step) -> Vec<String> {
        let moves = |moves: &[Move]| {
            moves.iter().filter(|it| !self.places.is_needless(it)).map(|it| self.move_line(it)).collect()
        };
        let instruction = match step {
            Step::Move(found) => return moves(&[*found]),
            Step::Instruction(instruction) => instruction,
        };
        let node = &self.graph[instruction.node];
        match node.op {
            Op::Goto => return moves(&self.allocation.blocks[block.index()].exit_moves),
            Op::Branch(_) | Op::Catch | Op::Unreachable => return Vec::new(),
            _ => {}
        }
        let mut lines = vec![self.instruction_line(instruction)];
        if node.checks_null.is_some() {
            let object = instruction.inputs[usize::from(matches!(node.op, Op::Store(_)))];
            lines.push(line("NullCheck", &[self.location_name(object)], ""));
        }
        if let Some(register) =
            instruction.result.filter(|_| self.allocation.is_spilled_early.contains(instruction.node.index()))
        {
            let value = instruction.node;
            lines.push(self.move_line(&Move { from: Location::Register(register), to: Location::Slot(value), value }));
        }
        lines
    }

    fn instruction_line(&self, instruction: &Instruction) -> String {
        let (node, inputs) = (&self.graph[instruction.node], self.input_names(instruction));
        let after_result = |operands: &[String]| {
            Vec::from_iter(instruction.result.map(register_name).into_iter().chain(operands.to_vec()))
        };
        let sized = |name: &str| name.to_lowercase() + suffix(node.ty);
        match node.op {
            Op::Load(access) => {
                let address = Self::address_name(&inputs, access.scale, access.offset);
                line(move_mnemonic(access.kind), &after_result(&[address]), &access_remark(access))
            }
            Op::Store(access) => {
                let address = Self::address_name(&inputs[1..], access.scale, access.offset);
                line(move_mnemonic(access.kind), &[address, inputs[0].clone()], &access_remark(access))
            }
            Op::ScaledAdd { scale, offset } => {
                line(&sized("lea"), &after_result(&[Self::address_name(&inputs, scale, offset)]), "")
            }
            Op::Binary(operation) => line(&sized(&format!("{operation:?}")), &after_result(&inputs), ""),
            Op::Guard(test, reason) => {
                let (condition, remark) = condition(test.negated());
                let operands = Vec::from_iter(
                    inputs.into_iter().chain((!remark.is_empty()).then_some(remark)).chain(["trap".into()]),
                );
                line(&format!("j{condition}"), &operands, &format!("{reason:?}"))
            }
            Op::Select(test) => line(&sized("cmov"), &after_result(&inputs), &test.to_string()),
            Op::Parameter(_) => line("param", &after_result(&[]), ""),
            Op::Return => line("ret", &inputs, ""),
            other => {
                let text = other.to_string();
                let (name, detail) = text.split_at(text.find([' ', '(']).unwrap_or(text.len()));
                line(&name.to_lowercase(), &after_result(&inputs), detail.trim_start())
            }
        }
    }
}
