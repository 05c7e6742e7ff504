//! The opto listing: the optimizing compiler's own instructions, by block, after register allocation.

use std::fmt::Write;

use derny_vm::code::notes::Note;
use derny_vm::code::observers::NewCode;
use derny_vm::code::optimized::Request;

use crate::describe::block_header;
use crate::describe::probes::{HOOK_END, hook_begin};
use crate::text::AssemblyOptions;

pub(super) fn write(out: &mut String, new: NewCode, request: Request, options: &AssemblyOptions) {
    let subject = if options.stable { request.method.to_string() } else { format!("Compile_id = {}", request.id) };
    _ = writeln!(out, "{:-^80}\n#\n#  {:?}\n#", format!(" OptoAssembly for {subject} "), request.method);
    // A probe is marked only once it has a line.
    let (mut probe, mut marked) = (None, None);
    for (offset, note) in &new.notes.entries {
        match note {
            Note::Probe(name) => probe = name.as_deref(),
            Note::Block(block) => {
                mark_hook(out, &mut marked, None);
                out.push('\n');
                write_line(out, *offset, &block_header(block), options);
            }
            Note::Opto(text) => {
                mark_hook(out, &mut marked, probe);
                write_line(out, *offset, text, options);
            }
            _ => {}
        }
    }
    mark_hook(out, &mut marked, None);
    out.push('\n');
}

fn mark_hook<'a>(out: &mut String, marked: &mut Option<&'a str>, probe: Option<&'a str>) {
    if *marked != probe {
        marked.iter().for_each(|_| _ = writeln!(out, " ;; {HOOK_END}"));
        probe.iter().for_each(|name| _ = writeln!(out, " ;; {}", hook_begin(name)));
        *marked = probe;
    }
}

fn write_line(out: &mut String, offset: u32, text: &str, options: &AssemblyOptions) {
    if options.stable {
        // A branch's line ends with the raw count behind its probability.
        let uncounted = text.rsplit_once(" C=").filter(|_| text.contains(" P=")).map_or(text, |parts| parts.0);
        _ = writeln!(out, "        {uncounted}");
    } else {
        _ = writeln!(out, "{offset:03x}     {text}");
    }
}
