//! Reads as much of the shell's language as one-line scripts use: lists and pipelines of simple commands, with
//! quotes, variables, redirections and substitutions. It gives up on the rest, so that no word is mistaken for a command.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use memchr::memmem;

use super::command::{Surroundings, Word};

/// A command follows each of these.
const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "!", "{"];
/// After these, a word may not mean what it seems to.
const OBSCURING: &[&str] = &["case", "function", "alias", "eval", "[["];
const DEEPEST: usize = 32;

#[derive(Default)]
pub struct SimpleCommand {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// Where each of the words is written.
    pub places: Vec<Range<usize>>,
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The `NAME` of `NAME=VALUE`.
pub fn assigned_name(word: &[u8]) -> Option<&OsStr> {
    let (name, rest) = word.split_at(word.iter().position(|byte| !is_in_name(byte))?);
    (!name.is_empty() && rest.starts_with(b"=")).then(|| OsStr::from_bytes(name))
}

/// The words of a script, roughly, without its comment lines.
fn rough_words(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = script.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    lines.flat_map(|line| line.split(|byte| byte.is_ascii_whitespace() || b"\"'`;&|(){}=".contains(byte)))
}

pub fn mentions_java(script: &[u8]) -> bool {
    rough_words(script).any(|word| word == b"java" || word.ends_with(b"bin/java"))
}

/// What holds throughout a script that starts in `outer`.
pub fn surroundings_within(script: &[u8], outer: &Surroundings) -> Surroundings {
    let uses = |commands: &[&str]| rough_words(script).any(|word| commands.iter().any(|name| word == name.as_bytes()));
    // A variable is set, read into or unset by its bare name.
    let may_change = |name: &OsStr| {
        let is_bare = |at: usize| !script[..at].last().is_some_and(|byte| is_in_name(byte) || b"${".contains(byte));
        let ends = |at: usize| !script.get(at + name.len()).is_some_and(is_in_name);
        memmem::find_iter(script, name.as_bytes()).any(|at| is_bare(at) && ends(at))
    };
    let mut inner = outer.clone();
    inner.variables.retain(|name, _| !may_change(name) && name != "PWD");
    inner.folder.take_if(|_| uses(&["cd", "pushd"]));
    inner
}

/// Every simple command of the script, or `None` if the script is beyond this reader.
pub fn commands(script: &[u8], surroundings: &Surroundings) -> Option<Vec<SimpleCommand>> {
    let mut reader = Reader { script, at: 0, surroundings, commands: Vec::new(), has_sourced: false, depth: 0 };
    reader.read_list(None)?;
    Some(reader.commands)
}

struct Reader<'a> {
    script: &'a [u8],
    at: usize,
    surroundings: &'a Surroundings,
    commands: Vec<SimpleCommand>,
    /// Another file has been run in this shell, and may have changed anything.
    has_sourced: bool,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<u8> {
        self.script.get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let start = self.at;
        self.at += self.script[start..].iter().take_while(|byte| is_wanted(byte)).count();
        &self.script[start..self.at]
    }

    /// Reads commands up to and including `closer`.
    fn read_list(&mut self, closer: Option<u8>) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < DEEPEST)?;
        let mut command = SimpleCommand::default();
        loop {
            self.take_while(|byte| b" \t".contains(byte));
            match self.peek() {
                byte if byte == closer => break,
                None | Some(b')') => return None,
                Some(b'#') => _ = self.take_while(|&byte| byte != b'\n'),
                Some(b';' | b'&' | b'|' | b'\n') if !self.script[self.at..].starts_with(b"&>") => {
                    self.at += 1;
                    self.commands.push(std::mem::take(&mut command));
                }
                Some(b'(') if command.words.is_empty() && command.assignments.is_empty() => self.read_parentheses()?,
                Some(b'(') => return None,
                Some(b'<' | b'>' | b'&') => self.skip_redirection(closer)?,
                Some(b'\\') if self.script[self.at..].starts_with(b"\\\n") => self.at += 2,
                Some(_) => self.read_word_of(&mut command, closer)?,
            }
        }
        self.next();
        self.commands.push(command);
        self.depth -= 1;
        Some(())
    }

    /// Two parentheses start arithmetic.
    fn read_parentheses(&mut self) -> Option<()> {
        self.at += 1;
        self.peek().filter(|&byte| byte != b'(').and_then(|_| self.read_list(Some(b')')))
    }

    fn skip_redirection(&mut self, closer: Option<u8>) -> Option<()> {
        let starts_document = self.take_while(|byte| b"<>&|".contains(byte)).starts_with(b"<<");
        self.take_while(|byte| b" \t".contains(byte));
        self.read_word(closer).filter(|_| !starts_document).map(drop)
    }

    fn read_word_of(&mut self, command: &mut SimpleCommand, closer: Option<u8>) -> Option<()> {
        let start = self.at;
        let mut word = self.read_word(closer)?;
        let written = &self.script[start..self.at];
        let is_first_and =
            |names: &[&str]| command.words.is_empty() && names.iter().any(|name| written == name.as_bytes());
        word.is_uncertain |= self.has_sourced && !word.text.as_bytes().starts_with(b"/");
        self.has_sourced |= is_first_and(&[".", "source"]);
        if is_first_and(OBSCURING) {
            return None;
        } else if command.words.is_empty() && assigned_name(written).is_some() {
            command.assignments.push(word);
        } else if !is_first_and(KEYWORDS) {
            command.words.push(word);
            command.places.push(start..self.at);
        }
        Some(())
    }

    fn read_word(&mut self, closer: Option<u8>) -> Option<Word> {
        let (mut text, mut is_uncertain, mut is_quoted) = (Vec::new(), false, false);
        loop {
            let ends = |byte: u8| b" \t\n;&|<>()".contains(&byte) || Some(byte) == closer;
            if !is_quoted && self.peek().is_none_or(ends) {
                return Some(Word { text: OsString::from_vec(text), is_uncertain });
            }
            let start = self.at;
            match self.next()? {
                b'"' => is_quoted = !is_quoted,
                b'\'' if !is_quoted => {
                    text.extend(self.take_while(|&byte| byte != b'\''));
                    self.next()?;
                }
                // Between backquotes a backslash is read twice.
                b'\\' if closer == Some(b'`') => return None,
                b'\\' => match self.next()? {
                    b'\n' => {}
                    byte if is_quoted && !b"$`\"\\".contains(&byte) => text.extend([b'\\', byte]),
                    byte => text.push(byte),
                },
                byte @ (b'$' | b'`') => {
                    let value = if byte == b'$' {
                        self.read_expansion()?
                    } else {
                        self.read_list(Some(b'`')).map(|()| None)?
                    };
                    let value = value.filter(|value| is_quoted || !value.iter().any(|byte| b" \t\n*?[".contains(byte)));
                    is_uncertain |= value.is_none();
                    text.extend(value.unwrap_or(&self.script[start..self.at]));
                }
                byte => {
                    is_uncertain |= !is_quoted && b"*?[{~".contains(&byte);
                    text.push(byte);
                }
            }
        }
    }

    /// Reads what follows a `$`. The inner `None` says that its value is not known.
    fn read_expansion(&mut self) -> Option<Option<&'a [u8]>> {
        let name = match self.peek() {
            Some(b'(') => return self.read_parentheses().map(|()| None),
            Some(b'\'') => return None,
            Some(b'{') => {
                let name = &self.take_while(|byte| !b"}\"'`".contains(byte))[1..];
                self.next().filter(|&byte| byte == b'}' && !name.contains(&b'$')).map(|_| name)?
            }
            _ => self.take_while(is_in_name),
        };
        let value = self.surroundings.variables.get(OsStr::from_bytes(name)).filter(|_| !self.has_sourced);
        Some(value.map(|value| value.as_bytes()))
    }
}
