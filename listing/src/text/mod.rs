//! Prints a [`Code`] as a disassembly or as a hex dump. Banners and tables are the caller's.

mod disassembly;
mod hex_dump;
mod operands;
mod options;
mod pieces;

pub use disassembly::disassemble;
pub(crate) use disassembly::{LineKind, disassemble_lines, write_data};
pub(crate) use hex_dump::data_comment;
pub use hex_dump::hex_dump;
pub(crate) use operands::wide_operands;
pub use options::{AssemblyOptions, OptionError, Syntax};
pub(crate) use pieces::{Piece, PieceKind, pieces};

use crate::model::{Code, Heading};

/// Appends the code in the format that the options ask for.
pub(crate) fn write_code(out: &mut String, code: &Code, options: &AssemblyOptions) {
    if options.hex { hex_dump(out, code, options) } else { disassemble(out, code, options) }
}

/// The line of a heading, unless the options hide it.
fn heading_line(heading: &Heading, options: &AssemblyOptions) -> Option<String> {
    match heading {
        Heading::Label(text) => Some(format!("[{text}]")),
        Heading::Signature(text) => Some(format!("  # {text}")),
        Heading::Block(text) => options.show_block_comment.then(|| format!(" ;; {text}")),
        Heading::Source(text) => options.show_source.then(|| format!(" ;; {text}")),
        Heading::Remark(text) => Some(format!(" ;; {text}")),
    }
}

/// Appends `digits` hex digits. Listings hold millions of them, and `write!` is several times slower.
fn push_hex(out: &mut String, value: u64, digits: u32) {
    out.extend((0..digits).rev().map(|digit| char::from(b"0123456789abcdef"[(value >> (4 * digit)) as usize & 15])));
}

/// Appends what a row starts with: `  0x00007f7a910fdfcc (+0x000c):`, or as much of it as is asked for.
fn push_location(out: &mut String, code: &Code, offset: u32, show_pc: bool, show_offset: bool) {
    out.push(' ');
    if show_pc {
        out.push_str(" 0x");
        push_hex(out, code.address_of(offset), 16);
    }
    if show_offset {
        out.push_str(" (+0x");
        push_hex(out, offset.into(), (offset | 0xffff).ilog2() / 4 + 1);
        out.push(')');
    }
    if show_pc || show_offset {
        out.push(':');
    }
}

fn pad_to(out: &mut String, length: usize) {
    const SPACES: &str = "                                                                ";
    while out.len() < length {
        out.push_str(&SPACES[..SPACES.len().min(length - out.len())]);
    }
}
