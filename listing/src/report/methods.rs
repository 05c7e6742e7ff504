//! The listing of a compiled method or native wrapper: its header, its code and its tables.

use std::fmt::Write;
use std::ops::Range;

use derny_classfile::access;
use derny_vm::base::clock;
use derny_vm::code::cache::Content;
use derny_vm::code::notes::{Note, Section};
use derny_vm::code::observers::{Compilation, NewCode};
use derny_vm::model::classes::MethodRef;

use crate::describe::Description;
use crate::describe::probes::hooks;
use crate::model::{Code, DataKind};
use crate::text::{AssemblyOptions, write_code, write_data};

/// About what a byte of code takes in a listing with comments.
const TEXT_PER_BYTE: usize = 32;

pub fn write_banner(out: &mut String, kind: &str) {
    _ = writeln!(out, "\n{:=^80}", format!(" {kind} nmethod "));
}

/// HotSpot's name for the compiler of a level.
pub fn compiler_name(level: u8) -> &'static str {
    if level == 4 { "c2" } else { "c1" }
}

pub fn write_header(out: &mut String, new: NewCode, method: MethodRef, options: &AssemblyOptions) {
    _ = writeln!(out, "{:-^80}\n", " Assembly ");
    write_title(out, new.compilation, method, options);
    for (name, range) in parts(new).into_iter().filter(|part| !part.1.is_empty()) {
        let place =
            if options.stable { String::new() } else { format!(" [{:#018x},{:#018x}]", range.start, range.end) };
        _ = writeln!(out, " {name:<14}{place} = {}", range.len());
    }
    let instrumentation: usize = hooks(new).iter().map(|(range, _)| range.len()).sum();
    if instrumentation > 0 {
        _ = writeln!(out, " instrumentation = {instrumentation}");
    }
    out.push('\n');
}

/// What follows the header.
pub fn write_body(out: &mut String, mut description: Description, options: &AssemblyOptions) {
    out.reserve(TEXT_PER_BYTE * description.code.bytes.len() + description.tables.len());
    description.add_block_counts();
    let (code, rule) = (&description.code, "-".repeat(80));
    if options.hex {
        write_constant_pool(out, code, options);
        out.push('\n');
        write_code(out, code, options);
    } else {
        _ = writeln!(out, "[Disassembly]\n{rule}");
        write_constant_pool(out, code, options);
        _ = writeln!(out, "{rule}");
        write_code(out, code, options);
        _ = writeln!(out, "{rule}\n[/Disassembly]");
    }
    out.push_str(&description.tables);
}

fn write_title(out: &mut String, compilation: Option<Compilation>, method: MethodRef, options: &AssemblyOptions) {
    let (id, level, osr_bci) = compilation.map_or((0, 0, None), |it| (it.request.id, it.level, it.request.osr_bci));
    _ = write!(out, "Compiled method ({}) ", if level == 0 { "n/a" } else { compiler_name(level) });
    if !options.stable {
        _ = write!(out, "{:7} {id:4} ", clock::uptime().as_millis());
    }
    let mark = |is_set: bool, mark: char| if is_set { mark } else { ' ' };
    let has_handlers = method.existing_body().is_some_and(|body| !body.code().handlers.is_empty());
    let is_native = method.is(access::NATIVE);
    out.extend([mark(osr_bci.is_some(), '%'), mark(method.is(access::SYNCHRONIZED), 's'), mark(has_handlers, '!')]);
    let entry = osr_bci.map_or(String::new(), |bci| format!(" @ {bci}"));
    let size = if is_native { "native".into() } else { format!("{} bytes", method.code_size()) };
    _ = writeln!(out, " {} {level}       {method}{entry} ({size})", mark(is_native, 'n'));
}

/// The memory that the code and each of its tables take. The tables lie outside the code cache.
fn parts(new: NewCode) -> Vec<(&'static str, Range<usize>)> {
    fn span<T>(table: &[T]) -> Range<usize> {
        table.as_ptr_range().start as usize..table.as_ptr_range().end as usize
    }
    let (start, end) = (new.blob.range.start, new.blob.range.start + new.bytes.len());
    let is_out_of_line = |note: &Note| matches!(note, Note::Section(Section::Stubs | Section::Traps));
    let stubs =
        new.notes.entries.iter().find(|entry| is_out_of_line(&entry.1)).map_or(end, |entry| start + entry.0 as usize);
    let mut parts =
        vec![("total in heap", new.blob.range.clone()), ("main code", start..stubs), ("stub code", stubs..end)];
    match &new.blob.content {
        Content::Baseline(code) => parts.push(("scopes pcs", span(&code.sites))),
        Content::Optimized(code) => parts.extend([
            ("relocation", span(&code.tables.direct_calls)),
            ("oops", span(&code.objects)),
            ("metadata", span(&code.tables.scopes)),
            ("scopes data", span(&code.tables.values)),
            ("scopes pcs", span(&code.tables.sites)),
            ("dependencies", span(&code.dependencies)),
            ("handler table", span(&code.tables.landing_pads)),
            ("nul chk table", span(&code.tables.null_checks)),
        ]),
        _ => {}
    }
    parts
}

/// Constants lie among the instructions, where they are listed too. This gathers them, apart from the jump tables.
fn write_constant_pool(out: &mut String, code: &Code, options: &AssemblyOptions) {
    let constants = Vec::from_iter(code.data.iter().filter(|data| data.kind != DataKind::JumpTable));
    out.push_str(if constants.is_empty() { "[Constant Pool (empty)]\n" } else { "[Constant Pool]\n" });
    for data in constants {
        let bytes = &code.bytes[data.range.start as usize..data.range.end as usize];
        write_data(out, code.address_of(data.range.start), bytes, data.kind, options);
    }
}
