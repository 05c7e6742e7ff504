//! Names for what instructions refer to: stubs, callees, classes, methods and objects.

use std::sync::atomic::Ordering::Relaxed;

use derny_vm::code::cache::Content;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::notes::{CallKind, Constant, Note};
use derny_vm::code::observers::NewCode;
use derny_vm::code::optimized::OptimizedCode;
use derny_vm::model::classes::{MethodRef, Shape};
use derny_vm::model::object::Obj;
use derny_vm::runtime::objects::strings;
use derny_vm::threads::offsets::POLL_LIMIT;
use hashbrown::HashMap;
use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::{Draft, Relocation, method_of};
use crate::text::{PieceKind, wide_operands};

/// A string constant is quoted up to this many characters.
const LONGEST_QUOTE: usize = 40;

/// The words through which generated code calls Rust.
pub fn leaf_symbols() -> HashMap<u64, String> {
    Leaf::ALL.iter().map(|leaf| (leaf.table_address() as u64, format!("{leaf:?}"))).collect()
}

/// One for each object constant of the code.
pub fn object_names(new: NewCode) -> Vec<String> {
    let Content::Optimized(code) = &new.blob.content else { return Vec::new() };
    code.objects.iter().map(|object| object_name(object.load(Relaxed))).collect()
}

/// `a 'java/lang/String' "text"`
fn object_name(address: usize) -> String {
    // SAFETY: the constants are objects, and nothing collects while an observer looks at optimized code.
    let Some(object) = (unsafe { Obj::from_address(address) }) else {
        return "null".into();
    };
    let class = object.class();
    let detail = if class.shape == Shape::Mirror {
        format!(" = '{}'", object.mirrored_class().name())
    } else if class.name() == "java/lang/String" {
        let text = strings::to_rust(object);
        let start: String = text.chars().take(LONGEST_QUOTE).collect();
        format!(" {start:?}{}", if start.len() < text.len() { "..." } else { "" })
    } else {
        String::new()
    };
    format!("a '{}'{detail}", class.name())
}

fn is_poll(instruction: &Instruction) -> bool {
    instruction.memory_base() == Register::R15 && instruction.memory_displacement64() == POLL_LIMIT as u64
}

/// A constant's kind of relocation, and its name.
fn constant_name(constant: &Constant) -> (&'static str, String) {
    match constant {
        Constant::Class(class) => ("metadata", format!("class {class}")),
        Constant::Method(method) => ("metadata", format!("method {method}")),
        Constant::External(name) => ("external_word", name.clone()),
    }
}

impl Draft<'_> {
    fn relocate(&mut self, offset: u32, kind: &'static str, target: String) {
        let comment = match kind {
            _ if target.is_empty() => ["   {", kind, "}"].concat(),
            "metadata" | "oop" => ["   {", kind, "(", &target, ")}"].concat(),
            _ => ["   {", kind, " ", &target, "}"].concat(),
        };
        self.code.add_comment(offset, comment);
        self.relocations.push(Relocation { offset, kind, target });
    }

    pub(super) fn name_operands(&mut self, symbols: &HashMap<u64, String>) {
        let own = method_of(&self.new.blob.content).map(|method| (method.address() as usize, Constant::Method(method)));
        let constants = self.new.notes.constants.iter().chain(&own);
        let constants: HashMap<u64, &Constant> =
            constants.map(|(address, constant)| (*address as u64, constant)).collect();
        for index in 0..self.pieces.len() {
            let (offset, PieceKind::Instruction(instruction)) =
                (self.pieces[index].range.start, &self.pieces[index].kind)
            else {
                continue;
            };
            let instruction = *instruction;
            if is_poll(&instruction) {
                self.relocate(offset, "poll", String::new());
            }
            let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
            for (_, address) in wide_operands(&instruction) {
                let is_called = is_branch || instruction.mnemonic() == Mnemonic::Call;
                if self.code.offset_of(address).is_some() {
                    if !is_branch {
                        self.relocate(offset, "internal_word", String::new());
                    }
                } else if let Some(name) = symbols.get(&address).filter(|_| is_called) {
                    self.code.names.insert(address, name.clone());
                    self.relocate(offset, "runtime_call", name.clone());
                } else if let Some((kind, name)) = constants.get(&address).map(|constant| constant_name(constant)) {
                    self.code.names.insert(address, format!("{{{name}}}"));
                    self.relocate(offset, kind, name);
                }
            }
        }
        for (offset, note) in &self.new.notes.entries {
            if let Note::Call(kind, callee) = note {
                self.name_call(self.instruction_at(*offset), *kind, *callee);
            }
        }
        if let Content::Optimized(code) = &self.new.blob.content {
            self.name_patched_operands(code);
        }
        self.relocations.sort_by_key(|relocation| relocation.offset);
    }

    fn name_call(&mut self, offset: u32, kind: CallKind, callee: Option<MethodRef>) {
        let kind = match kind {
            CallKind::Static => "static_call",
            CallKind::Direct => "optimized virtual_call",
            CallKind::Virtual => "virtual_call",
        };
        self.relocate(offset, kind, callee.map_or(String::new(), |callee| callee.to_string()));
    }

    /// These change while the code lives, so they are named by their place and not by their value.
    fn name_patched_operands(&mut self, code: &OptimizedCode) {
        for embedded in &code.tables.embedded_objects {
            let (offset, name) =
                (self.instruction_at(embedded.offset), self.object_names[usize::from(embedded.object)].clone());
            self.code.at(offset).constant_name = Some(format!("{{{name}}}"));
            self.relocate(offset, "oop", name);
        }
        for call in &code.tables.direct_calls {
            let offset = self.instruction_at(call.offset);
            self.code.at(offset).constant_name = Some(call.callee.to_string());
            self.name_call(
                offset,
                if call.callee.is_static() { CallKind::Static } else { CallKind::Direct },
                Some(call.callee),
            );
        }
    }
}
