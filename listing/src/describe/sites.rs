//! What the runtime knows at calls, traps and instructions that may fault, as comments on those instructions.

use std::fmt::Write;

use derny_classfile::flow::Slot;
use derny_classfile::{Insn, Kind};
use derny_vm::classes::MethodRef;
use derny_vm::code::baseline::{self, BaselineCode};
use derny_vm::code::cache::Content;
use derny_vm::code::convention::REGISTER_NAMES;
use derny_vm::code::optimized::{self, OptimizedCode, SiteKind, Source, slice};
use derny_vm::frames::layout;
use derny_vm::tiering::Reason;

use super::operands::object_name;
use super::{Draft, bytecodes};

/// `NullCheck` as `null_check`.
pub fn reason_name(reason: Reason) -> String {
    let mut name = String::new();
    for letter in format!("{reason:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

pub fn source_name(code: &OptimizedCode, source: Source) -> String {
    match source {
        Source::Register(register) => REGISTER_NAMES[usize::from(register)].into(),
        Source::FloatRegister(register) => format!("xmm{register}"),
        Source::Stack(index) => format!("[rbp-{:#x}]", 8 * u32::from(index)),
        Source::Number(index) => format!("#{}", code.tables.numbers[usize::from(index)] as i64),
        Source::Object(index) => format!("{{{}}}", object_name(code, index)),
        Source::Virtual(index) => format!("obj[{index}]"),
    }
}

/// `rsi=Oop [rbp-0x8]=Oop `
pub fn optimized_references(code: &OptimizedCode, site: &optimized::Site) -> String {
    let references = slice(&code.tables.references, &site.references).iter();
    references.map(|&source| source_name(code, source) + "=Oop ").collect()
}

/// The same for a frame that is laid out as the interpreter's.
pub fn baseline_references(method: MethodRef, site: baseline::Site) -> String {
    let (code, frame) = (&method.body().code, method.frame_before(site.bci.into()));
    let arguments = match site.kind {
        baseline::SiteKind::Call => code.at(site.bci.into()).0.stack_effect(method.class().pool()).0,
        _ => 0,
    };
    let operands = frame.stack[..frame.stack.len() - arguments].iter().zip(layout::operand_slot(code, 0)..);
    let slots = frame.locals.iter().zip(0..).chain(operands).filter(|(held, _)| **held == Slot::Reference);
    let mut text = String::with_capacity(128);
    slots.for_each(|(_, slot)| _ = write!(text, "[rbp-{:#x}]=Oop ", -layout::slot_offset(slot)));
    text
}

fn returns_reference(method: MethodRef, bci: u16) -> bool {
    let insn = method.body().code.at(bci.into()).0;
    matches!(insn, Insn::Invoke(..)) && insn.stack_effect(method.class().pool()).1 == Kind::Reference
}

impl Draft<'_> {
    pub(super) fn comment_sites(&mut self) {
        match &self.new.blob.content {
            Content::Baseline(code) if self.options.show_comment => self.comment_baseline_sites(code),
            Content::Optimized(code) if self.options.show_comment => self.comment_optimized_sites(code),
            _ => {}
        }
    }

    /// As in HotSpot, the reference map and the scopes come before what else is said of the call.
    fn comment_call(&mut self, return_address: u32, references: &str, scopes: Vec<String>) -> u32 {
        let offset = self.instruction_at(return_address - 1);
        let map = [" ImmutableOopMap {", references, "}"].concat();
        self.code.at(offset).comments.splice(0..0, std::iter::once(map).chain(scopes));
        self.positioned.insert(offset);
        offset
    }

    fn comment_baseline_sites(&mut self, code: &BaselineCode) {
        for &site in &code.sites {
            if site.kind == baseline::SiteKind::NullCheck {
                self.code.add_comment(site.offset - 1, " implicit exception: throws NullPointerException");
                continue;
            }
            let gives_reference = site.kind == baseline::SiteKind::Call && returns_reference(code.method, site.bci);
            let scopes = bytecodes::comments([(code.method, Some(site.bci))].into_iter(), false, gives_reference);
            self.comment_call(site.offset, &baseline_references(code.method, site), scopes);
        }
    }

    fn comment_optimized_sites(&mut self, code: &OptimizedCode) {
        for site in &code.tables.sites {
            let (innermost, is_call) = (code.tables.scopes[site.scope as usize], site.kind == SiteKind::Call);
            let chain = code.scopes(site).map(|scope| (scope.method, Some(scope.bci)));
            let scopes =
                bytecodes::comments(chain, !is_call, is_call && returns_reference(innermost.method, innermost.bci));
            let offset = self.comment_call(site.offset, &optimized_references(code, site), scopes);
            if let SiteKind::Trap(reason) = site.kind {
                self.code.add_comment(offset, format!(" deopt: {}", reason_name(reason)));
            }
        }
        for &(offset, continuation) in &code.tables.null_checks {
            let target = match self.options.stable {
                true => "its trap".into(),
                false => format!("{:#018x}", self.code.address_of(continuation)),
            };
            self.code.add_comment(self.instruction_at(offset), format!(" implicit exception: dispatches to {target}"));
        }
    }
}
