//! Reports as JSON Lines.

use derny_vm::base::output;

/// JSON leaves some control characters as they are, and a report may be sent to a terminal.
pub fn json_line(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).expect("reports have only strings as keys");
    format!("{}\n", output::printable(&json))
}
