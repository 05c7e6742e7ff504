//! The lines that the VM itself prints.

use std::io::Write;
use std::sync::OnceLock;

type Output = Box<dyn Fn(&str) + Send + Sync>;

static OUTPUT: OnceLock<Output> = OnceLock::new();

/// Prints one whole line of the VM's own output. A closed pipe is no error.
pub fn print_line(line: std::fmt::Arguments) {
    let line = format!("{}\n", super::printable_lines(&line.to_string()));
    match OUTPUT.get() {
        Some(write) => write(&line),
        None => _ = std::io::stdout().lock().write_all(line.as_bytes()),
    }
}

/// Sends the VM's own output to `write` instead of standard output. Only the first call counts.
pub fn redirect_output(write: Output) {
    OUTPUT.get_or_init(|| write);
}
