//! Input and output as all subcommands do it: `-` is standard input, and a closed pipe ends printing quietly.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use derny_vm::base::output::printable_lines;

/// For messages.
pub fn name_of(file: &Path) -> String {
    if file == Path::new("-") { "standard input".into() } else { file.display().to_string() }
}

pub fn warn(file: &Path, warning: &str) {
    eprintln!("derny-lab: {}: warning: {}", name_of(file), printable_lines(warning));
}

pub fn cannot_read(file: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot read {}: {error}", name_of(file))
}

pub fn open(file: &Path) -> Result<Box<dyn Read + Send>, String> {
    if file == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(file).map_err(|error| cannot_read(file, error))?))
}

/// It follows a byte-order mark, such as that of the UTF-16 which PowerShell saves.
pub fn read_text(file: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    open(file)?.read_to_end(&mut bytes).map_err(|error| cannot_read(file, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn print(text: &str) -> Result<(), String> {
    let mut stdout = io::stdout();
    check_printed(stdout.write_all(printable_lines(text).as_bytes()).and_then(|()| stdout.flush()))
}

/// A text as a cell of a table. A spreadsheet would run one that looks like a formula, unless it starts with `'`.
pub fn cell(text: &str) -> Cow<'_, str> {
    let text = printable_lines(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

pub fn check_printed(outcome: io::Result<()>) -> Result<(), String> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot write the output: {error}")),
        _ => Ok(()),
    }
}

pub fn cannot_write(file: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot write {}: {error}", file.display())
}
