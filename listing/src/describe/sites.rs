//! What the runtime knows at calls, traps and instructions that may fault, as comments on those instructions.

use std::fmt::Write;

use derny_classfile::flow::Slot;
use derny_classfile::{Insn, Kind};
use derny_vm::code::baseline::BaselineCode;
use derny_vm::code::cache::Content;
use derny_vm::code::convention::REGISTER_NAMES;
use derny_vm::code::frames::layout;
use derny_vm::code::optimized::{OptimizedCode, Reason, SiteKind, Source, slice};
use derny_vm::code::{baseline, optimized};
use derny_vm::model::classes::MethodRef;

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

pub fn write_source(out: &mut String, code: &OptimizedCode, objects: &[String], source: Source) {
    _ = match source {
        Source::Register(register) => out.write_str(REGISTER_NAMES[usize::from(register)]),
        Source::FloatRegister(register) => write!(out, "xmm{register}"),
        Source::Stack(index) => write!(out, "[rbp-{:#x}]", 8 * u32::from(index)),
        Source::Number(index) => write!(out, "#{}", code.tables.numbers[usize::from(index)] as i64),
        Source::Object(index) => write!(out, "{{{}}}", objects[usize::from(index)]),
        Source::Virtual(index) => write!(out, "obj[{index}]"),
    };
}

/// Appends `rsi=Oop [rbp-0x8]=Oop `.
pub fn write_optimized_references(out: &mut String, code: &OptimizedCode, objects: &[String], site: &optimized::Site) {
    for &source in slice(&code.tables.references, &site.references) {
        write_source(out, code, objects, source);
        out.push_str("=Oop ");
    }
}

/// The same for a frame that is laid out as the interpreter's.
pub fn write_baseline_references(out: &mut String, method: MethodRef, site: baseline::Site) {
    let (code, frame) = (method.body().code(), method.frame_before(site.bci.into()));
    let arguments = match site.kind {
        baseline::SiteKind::Call => code.at(site.bci.into()).0.stack_effect(method.pool()).0,
        _ => 0,
    };
    let operands = frame.stack[..frame.stack.len() - arguments].iter().zip(layout::operand_slot(code, 0)..);
    let slots = frame.locals.iter().zip(0..).chain(operands).filter(|(held, _)| **held == Slot::Reference);
    slots.for_each(|(_, slot)| _ = write!(out, "[rbp-{:#x}]=Oop ", -layout::slot_offset(slot)));
}

fn returns_reference(method: MethodRef, bci: u16) -> bool {
    let insn = method.body().code().at(bci.into()).0;
    matches!(insn, Insn::Invoke(..)) && insn.stack_effect(method.pool()).1 == Kind::Reference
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
    fn comment_call(
        &mut self,
        return_address: u32,
        write_references: impl FnOnce(&mut String),
        write_scopes: impl FnOnce(&mut String),
    ) -> u32 {
        let (offset, mut lines) = (self.instruction_at(return_address - 1), String::with_capacity(1000));
        lines.push_str(" ImmutableOopMap {");
        write_references(&mut lines);
        lines.push_str("}\n");
        write_scopes(&mut lines);
        self.code.at(offset).prepend_comments(&lines);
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
            let chain = std::iter::once((code.method, Some(site.bci)));
            self.comment_call(
                site.offset,
                |out| write_baseline_references(out, code.method, site),
                |out| bytecodes::write_comments(out, chain, false, gives_reference),
            );
        }
    }

    fn comment_optimized_sites(&mut self, code: &OptimizedCode) {
        let objects = self.object_names;
        for site in &code.tables.sites {
            let (innermost, is_call) = (code.tables.scopes[site.scope as usize], site.kind == SiteKind::Call);
            let chain = code.scopes(site).map(|scope| (scope.method, Some(scope.bci)));
            let gives_reference = is_call && returns_reference(innermost.method, innermost.bci);
            let offset = self.comment_call(
                site.offset,
                |out| write_optimized_references(out, code, objects, site),
                |out| bytecodes::write_comments(out, chain, !is_call, gives_reference),
            );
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
