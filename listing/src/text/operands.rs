//! The text of an instruction, and the names that stand for addresses under `stable`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use iced_x86::{
    Formatter, GasFormatter, Instruction, IntelFormatter, MemorySizeOptions, OpKind, Register, SymbolResolver,
    SymbolResult,
};

use super::options::{AssemblyOptions, Syntax};
use super::pieces::{Piece, PieceKind};
use crate::model::{Code, DataKind};

/// Names for the places in one piece of code that its own instructions and jump tables refer to.
#[derive(Default)]
pub struct LocalLabels(BTreeMap<u32, String>);

impl LocalLabels {
    pub fn new(code: &Code, pieces: &[Piece]) -> Self {
        let mut targets = BTreeSet::new();
        for piece in pieces {
            match &piece.kind {
                PieceKind::Instruction(instruction) => {
                    targets.extend(wide_operands(instruction).filter_map(|(_, value)| code.offset_of(value)));
                }
                PieceKind::Word(DataKind::JumpTable) => {
                    targets.extend(code.offset_of(little_endian(piece.bytes(code))))
                }
                _ => {}
            }
        }
        targets.retain(|target| pieces.binary_search_by_key(target, |piece| piece.range.start).is_ok());
        let mut count = 0;
        let name = |offset| {
            let given = code.annotations.get(&offset).and_then(|annotations| annotations.target_name.clone());
            let name = given.unwrap_or_else(|| {
                count += 1;
                format!("L{count}")
            });
            (offset, name)
        };
        Self(targets.into_iter().map(name).collect())
    }

    pub fn at(&self, offset: u32) -> Option<&str> {
        self.0.get(&offset).map(String::as_str)
    }

    /// What to print instead of a value, if it is an address.
    pub fn name_of(&self, code: &Code, value: u64) -> Option<String> {
        let local = code.offset_of(value).and_then(|offset| self.at(offset));
        let name = local.or_else(|| code.names.get(&value).map(String::as_str));
        let is_unstable =
            || code.offset_of(value).is_some() || code.unstable_addresses.iter().any(|range| range.contains(&value));
        name.or_else(|| is_unstable().then_some(UNNAMED)).map(String::from)
    }
}

const UNNAMED: &str = "{address}";

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The operands that are wide enough to hold an address, each with its value.
pub fn wide_operands(instruction: &Instruction) -> impl Iterator<Item = (u32, u64)> {
    (0..instruction.op_count()).filter_map(|operand| {
        let value = match instruction.op_kind(operand) {
            OpKind::NearBranch64 => instruction.near_branch64(),
            OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => instruction.immediate(operand),
            OpKind::Memory if instruction.memory_displ_size() >= 4 => instruction.memory_displacement64(),
            _ => return None,
        };
        Some((operand, value))
    })
}

/// The names of the operands of the instruction being printed. iced wants to own its resolver, hence the sharing.
#[derive(Clone, Default)]
struct OperandNames(Rc<RefCell<Vec<(u32, String)>>>);

impl SymbolResolver for OperandNames {
    fn symbol(
        &mut self,
        _: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let names = self.0.borrow();
        let (_, name) = names.iter().find(|name| Some(name.0) == operand)?;
        Some(SymbolResult::with_string(address, name.clone()))
    }
}

pub struct InstructionPrinter {
    formatter: Box<dyn Formatter>,
    names: OperandNames,
}

impl InstructionPrinter {
    /// Follows objdump wherever iced has a setting for it.
    pub fn new(options: &AssemblyOptions) -> Self {
        let names = OperandNames::default();
        let resolver = options.stable.then(|| Box::new(names.clone()) as Box<dyn SymbolResolver>);
        let mut formatter: Box<dyn Formatter> = match options.syntax {
            Syntax::Att => Box::new(GasFormatter::with_options(resolver, None)),
            Syntax::Intel => Box::new(IntelFormatter::with_options(resolver, None)),
        };
        let style = formatter.options_mut();
        style.set_hex_prefix("0x");
        style.set_hex_suffix("");
        style.set_uppercase_hex(false);
        style.set_small_hex_numbers_in_decimal(false);
        style.set_show_branch_size(false);
        style.set_branch_leading_zeros(options.show_pc);
        style.set_show_zero_displacements(true);
        style.set_first_operand_char_index(if options.align_instr { 7 } else { 0 });
        if options.syntax == Syntax::Intel {
            style.set_memory_size_options(MemorySizeOptions::Always);
        }
        Self { formatter, names }
    }

    pub fn write(&mut self, out: &mut String, instruction: &Instruction) {
        self.formatter.options_mut().set_always_show_scale(instruction.memory_index() != Register::None);
        let start = out.len();
        self.formatter.format(instruction, out);
        // These have only one size, so objdump prints no suffix. The column of the operand stays.
        if let Some(suffixed) = ["callq", "jmpq", "pushq", "popq"].iter().find(|&it| out[start..].starts_with(it)) {
            let is_aligned = self.formatter.options().first_operand_char_index() > 0;
            let suffix = start + suffixed.len() - 1;
            out.replace_range(suffix..=suffix, if is_aligned { " " } else { "" });
        }
    }

    pub fn write_without_addresses(
        &mut self,
        out: &mut String,
        instruction: &Instruction,
        code: &Code,
        labels: &LocalLabels,
    ) {
        let annotations = code.offset_of(instruction.ip()).and_then(|offset| code.annotations.get(&offset));
        let constant_name = annotations.and_then(|annotations| annotations.constant_name.as_ref());
        // With both a displacement and an immediate, the immediate comes last and is the constant.
        let last = wide_operands(instruction).last();
        let name = |(operand, value)| {
            let is_branch = instruction.op_kind(operand) == OpKind::NearBranch64;
            let given = constant_name.filter(|_| last == Some((operand, value))).cloned();
            Some((
                operand,
                given.or_else(|| labels.name_of(code, value)).or_else(|| is_branch.then(|| UNNAMED.into()))?,
            ))
        };
        *self.names.0.borrow_mut() = wide_operands(instruction).filter_map(name).collect();
        self.write(out, instruction);
    }
}
