//! Post-mortem decoding: copies a crash log or a saved listing, Derny's or HotSpot's, with its hex turned into
//! instructions.

mod block;
mod fault;
mod placement;
mod rows;

use std::borrow::Cow;

use block::Block;
use fault::{Fault, FaultBytes};
use rows::Row;

use crate::model::Code;
use crate::text::{self, AssemblyOptions};

#[derive(Debug, Default)]
pub struct Decoded {
    pub text: String,
    /// How many stretches of code were found.
    pub blocks: usize,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Warning {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl Warning {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

type Lines<'a> = std::iter::Peekable<std::vec::IntoIter<(usize, &'a str)>>;

enum Part<'a> {
    Text(&'a str),
    Code(Code),
    FaultBytes(FaultBytes<'a>),
}

pub fn decode(input: &str, options: &AssemblyOptions) -> Decoded {
    let mut decoded = Decoded::default();
    let fault = Fault::find(input);
    let parts = split(input, fault.as_ref().map(|fault| fault.pc), &mut decoded.warnings);
    let codes: Vec<&Code> =
        parts.iter().filter_map(|part| if let Part::Code(code) = part { Some(code) } else { None }).collect();
    for part in &parts {
        match part {
            Part::Text(line) => decoded.copy(line),
            Part::Code(code) => decoded.print(code, options),
            Part::FaultBytes(bytes) => {
                let code = bytes.code(fault.as_ref(), &codes);
                let (before, after) = bytes.rows_around(code.as_ref());
                before.iter().for_each(|line| decoded.copy(line));
                code.iter().for_each(|code| decoded.print(code, options));
                after.iter().for_each(|line| decoded.copy(line));
            }
        }
    }
    decoded
}

impl Decoded {
    fn copy(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    fn print(&mut self, code: &Code, options: &AssemblyOptions) {
        self.blocks += 1;
        if options.hex {
            return text::hex_dump(&mut self.text, code, options);
        }
        self.copy("[Disassembly]");
        text::disassemble(&mut self.text, code, options);
        self.copy("[/Disassembly]");
    }
}

fn split<'a>(input: &'a str, fault: Option<u64>, warnings: &mut Vec<Warning>) -> Vec<Part<'a>> {
    let is_xml = input.contains("<tty>") || input.contains("&apos;");
    let unescape = |line| if is_xml { html_escape::decode_html_entities(line) } else { Cow::Borrowed(line) };
    let mut lines: Lines = (1..).zip(input.lines()).collect::<Vec<_>>().into_iter().peekable();
    let mut parts = Vec::new();
    while let Some(&(number, line)) = lines.peek() {
        match Row::parse(line) {
            Row::Start => _ = lines.next(),
            Row::Bytes { .. } if line.contains(" | ") => {
                warnings.push(Warning::new(
                    number,
                    "the start of this block is missing, so its first instructions may be wrong",
                ));
            }
            _ => {
                lines.next();
                parts.push(Part::Text(line));
                parts.extend(FaultBytes::read(number, line, &mut lines, warnings).map(Part::FaultBytes));
                continue;
            }
        }
        let block = Block::read(number, &mut lines, &unescape, warnings);
        parts.extend(block.stretches.into_iter().map(|stretch| Part::Code(placement::annotate(stretch, fault))));
        parts.extend(block.trailing_lines.into_iter().map(Part::Text));
    }
    parts
}
