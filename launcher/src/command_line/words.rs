//! Splits argument files and environment variables into words, by the rules of `java`'s manual.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{fs, io};

use super::UsageError;

/// A list of words in which `@FILE` stands for the words of that file. Files are read only when reached,
/// because an `@` among the program's own arguments means nothing.
pub struct Words {
    /// What is left of the last argument file. These are never expanded again.
    from_file: VecDeque<OsString>,
    given: VecDeque<OsString>,
}

impl Words {
    pub fn new(given: Vec<OsString>) -> Self {
        Self { from_file: VecDeque::new(), given: given.into() }
    }

    pub fn next(&mut self, expand_files: bool) -> Result<Option<OsString>, UsageError> {
        while self.from_file.is_empty() {
            let Some(word) = self.given.pop_front() else { break };
            // Linux makes one word of all the options on a `#!` line.
            if expand_files && word.as_bytes().starts_with(b"--source") && word.as_bytes().contains(&b' ') {
                let options = word.as_bytes().split(u8::is_ascii_whitespace).filter(|option| !option.is_empty());
                options.rev().for_each(|option| self.given.push_front(OsStr::from_bytes(option).into()));
                continue;
            }
            match word.as_bytes().strip_prefix(b"@").filter(|rest| expand_files && !rest.is_empty()) {
                None => return Ok(Some(word)),
                Some(escaped @ [b'@', ..]) => return Ok(Some(OsStr::from_bytes(escaped).to_owned())),
                Some(path) => self.from_file = read_argument_file(Path::new(OsStr::from_bytes(path)))?.into(),
            }
        }
        Ok(self.from_file.pop_front())
    }

    /// The remaining words, unexpanded.
    pub fn rest(self) -> Vec<OsString> {
        self.from_file.into_iter().chain(self.given).collect()
    }
}

pub fn read_argument_file(path: &Path) -> Result<Vec<OsString>, UsageError> {
    read_text_file(path).map(|text| split_argument_file(&text))
}

/// Leaves out a byte-order mark.
pub fn read_text_file(path: &Path) -> Result<Vec<u8>, UsageError> {
    let unreadable = |cause| UsageError::Unreadable { path: path.to_owned(), cause };
    let bytes = fs::read(path).map_err(unreadable)?;
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(unreadable(io::Error::other("it is in UTF-16; save it as UTF-8")));
    }
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

/// `#` starts a comment, and drops a word that it is in. A quote ends with its line, and only inside one does a
/// backslash escape.
pub fn split_argument_file(text: &[u8]) -> Vec<OsString> {
    let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (None, b'#') => {
                word = None;
                while bytes.next_if(|next| !is_line_end(next)).is_some() {}
            }
            (_, b'\n' | b'\r') | (None, b' ' | b'\t' | b'\x0c') => {
                quote = None;
                words.extend(word.take());
            }
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == byte => quote = None,
            (Some(_), b'\\') => match bytes.next() {
                Some(b'\n' | b'\r') => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                escaped => word.get_or_insert_default().extend(escaped.map(unescape)),
            },
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'f' => b'\x0c',
        other => other,
    }
}

/// Variables and the files of `-XX:VMOptionsFile` have quotes, but no escapes and no comments.
pub fn split_variable(text: &OsStr) -> Result<Vec<OsString>, UsageError> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    for &byte in text.as_bytes() {
        match (quote, byte) {
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (None, _) if byte.is_ascii_whitespace() => words.extend(word.take()),
            (Some(open), _) if open == byte => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err(UsageError::UnclosedQuote);
    }
    Ok(words.into_iter().chain(word).map(OsString::from_vec).collect())
}
