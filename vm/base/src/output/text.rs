//! Keeps a program's text from acting on a terminal. The names of threads, classes and methods may hold anything.

use std::borrow::Cow;

/// The controls, and the marks that make a terminal reorder a line or start another.
fn is_active(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The escapes are Java's, and JSON's too.
fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return text.into();
    }
    let spell = |letter| if is_escaped(letter) { format!("\\u{:04x}", letter as u32) } else { letter.to_string() };
    text.chars().map(spell).collect()
}

/// For a name, or anything else that has to stay on its line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_active)
}

/// For a text whose line ends and tabs are its layout.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape(text, |letter| is_active(letter) && !matches!(letter, '\n' | '\t'))
}
