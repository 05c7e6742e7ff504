//! The kinds of line in a hex block.

use crate::model::Heading;

pub enum Row<'a> {
    Start,
    End,
    Blank,
    Heading(Heading),
    /// It concerns the bytes that follow.
    Comment(&'a str),
    /// `is_whole` is false when something other than hex follows the bytes.
    Bytes {
        address: u64,
        bytes: Vec<u8>,
        is_whole: bool,
    },
    Other,
}

impl<'a> Row<'a> {
    pub fn parse(line: &'a str) -> Self {
        let line = line.trim();
        match line {
            "" => return Row::Blank,
            "[MachCode]" | "[Code]" => return Row::Start,
            "[/MachCode]" | "[End]" => return Row::End,
            _ => {}
        }
        if let Some(heading) = heading(line) {
            return Row::Heading(heading);
        }
        if let Some(text) = line.strip_prefix(';') {
            return Row::Comment(text);
        }
        // HotSpot points at the faulting row with an arrow.
        let Some((address, rest)) = located(line.trim_start_matches("=>")) else { return Row::Other };
        if let Some(text) = rest.trim_start().strip_prefix(';') {
            return Row::Comment(text);
        }
        match hex_bytes(rest) {
            (bytes, false) if bytes.is_empty() => Row::Other,
            (bytes, is_whole) => Row::Bytes { address, bytes, is_whole },
        }
    }
}

fn heading(line: &str) -> Option<Heading> {
    if let Some(text) = line.strip_prefix(";;").map(str::trim_start) {
        let is_block = text.strip_prefix('B').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
        return Some(if is_block { Heading::Block(text.into()) } else { Heading::Remark(text.into()) });
    }
    let label =
        line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|label| !label.contains(['[', ']']));
    label
        .map(|label| Heading::Label(label.into()))
        .or_else(|| Some(Heading::Signature(line.strip_prefix('#')?.strip_prefix(char::is_whitespace)?.into())))
}

/// The number that `text` starts with, as in `0x7f00, ...`.
pub fn leading_address(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))?;
    u64::from_str_radix(digits.split(|it: char| !it.is_ascii_hexdigit()).next()?, 16).ok()
}

/// Splits off `0x7f00:`, `0x7f00 (+0x10):` or `(+0x10):`. An offset that stands alone serves as the address.
fn located(line: &str) -> Option<(u64, &str)> {
    let (location, rest) = line.split_once(':')?;
    let mut numbers = location.split_whitespace().map(|word| {
        let number = word.trim_start_matches("(+").trim_end_matches(')');
        leading_address(number).filter(|_| number[2..].bytes().all(|digit| digit.is_ascii_hexdigit()))
    });
    let address = numbers.next()??;
    numbers.all(|number| number.is_some()).then_some((address, rest))
}

/// The bytes up to the first word that is not hex, and whether there was no such word.
fn hex_bytes(text: &str) -> (Vec<u8>, bool) {
    let mut bytes = Vec::new();
    for word in text.split_whitespace().filter(|&word| word != "|") {
        let Some(digits) = word.chars().map(|it| it.to_digit(16)).collect::<Option<Vec<_>>>() else {
            return (bytes, false);
        };
        // Three digits are two bytes cut short, or else a mnemonic such as `add`.
        if digits.len() % 2 == 1 {
            return (bytes, false);
        }
        bytes.extend(digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8));
    }
    (bytes, true)
}
