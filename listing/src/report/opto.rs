//! The opto listing: the optimizing compiler's own instructions, by block, after register allocation.

use std::fmt::Write;

use derny_vm::code::notes::{Note, Notes};
use derny_vm::code::observers::NewCode;
use derny_vm::tiering::Request;

use crate::describe::block_header;
use crate::text::AssemblyOptions;

/// Each line's offset and text, and whether it is a block's header.
pub fn lines(notes: &Notes) -> impl Iterator<Item = (u32, String, bool)> {
    notes.entries.iter().filter_map(|(offset, note)| match note {
        Note::Block(block) => Some((*offset, block_header(block), true)),
        Note::Opto(text) => Some((*offset, text.clone(), false)),
        _ => None,
    })
}

pub(super) fn write(out: &mut String, new: NewCode, request: Request, options: &AssemblyOptions) {
    let subject = if options.stable { request.method.to_string() } else { format!("Compile_id = {}", request.id) };
    _ = writeln!(out, "{:-^80}\n#\n#  {:?}\n#", format!(" OptoAssembly for {subject} "), request.method);
    for (offset, text, is_header) in lines(new.notes) {
        if is_header {
            out.push('\n');
        }
        if options.stable {
            // A branch's line ends with the raw count behind its probability.
            let uncounted = text.rsplit_once(" C=").filter(|_| text.contains(" P=")).map_or(&*text, |parts| parts.0);
            _ = writeln!(out, "        {uncounted}");
        } else {
            _ = writeln!(out, "{offset:03x}     {text}");
        }
    }
    out.push('\n');
}
