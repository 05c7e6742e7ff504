//! Races as standard error shows them.

use std::fmt::Write as _;

use derny_vm::base::output::printable;

use super::report_file::{Access, AccessKind, Frame, Race, Summary};

/// No more of a stack than this is shown.
const SHOWN_FRAMES: usize = 24;
const SHOWN_STARTING_FRAMES: usize = 8;

/// The application's two calls of the library that all the races inside one shared object come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cause {
    /// The class of the object that was called.
    pub class: String,
    /// In ascending order.
    pub calls: [Frame; 2],
}

pub fn report(race: &Race, cause: Option<&Cause>) -> String {
    let place = race.location.clone() + &race.index.map_or(String::new(), |index| format!(", element {index}"));
    let mut text = String::new();
    match cause {
        None => write_line(&mut text, format!("derny: data race on {place} (id {})", race.id)),
        Some(Cause { class, calls: [first, second] }) => {
            let others = if first == second { String::new() } else { format!(" and {second}") };
            write_line(&mut text, format!("derny: data race on a {class}, used at {first}{others}"));
            write_line(&mut text, format!("  first seen on {place} (id {})", race.id));
        }
    }
    write_access(&mut text, "earlier", &race.first);
    write_access(&mut text, "later", &race.second);
    if !race.allocated_at.is_empty() {
        text.push_str("  the object was allocated\n");
        write_stack(&mut text, &race.allocated_at, SHOWN_STARTING_FRAMES);
    }
    text + "\n"
}

fn write_line(text: &mut String, line: String) {
    text.extend([&printable(&line), "\n"]);
}

fn write_access(text: &mut String, when: &str, access: &Access) {
    let kind = if access.kind == AccessKind::Write { "write" } else { "read" };
    let locks =
        if access.locks.is_empty() { String::new() } else { format!(", holding {}", access.locks.join(" and ")) };
    write_line(text, format!("  {when} {kind} by thread {:?}{locks}", access.thread));
    write_stack(text, &access.stack, SHOWN_FRAMES);
    if access.truncated {
        text.push_str("      ... the outer frames were not kept\n");
    }
    // Who happened to start a pool's thread says nothing of the task.
    if !access.submitted_at.is_empty() {
        text.push_str("    in a task that was submitted\n");
        write_stack(text, &access.submitted_at, SHOWN_STARTING_FRAMES);
    } else if !access.started_at.is_empty() {
        text.push_str("    which was started\n");
        write_stack(text, &access.started_at, SHOWN_STARTING_FRAMES);
    }
}

fn write_stack(text: &mut String, stack: &[Frame], most: usize) {
    stack.iter().take(most).for_each(|frame| write_line(text, format!("      at {frame}")));
    if stack.len() > most {
        _ = writeln!(text, "      ... {} more", stack.len() - most);
    }
}

/// `shown` is the number of reports. A run that has checked everything and found nothing needs no word.
pub fn closing_line(summary: &Summary, shown: usize) -> Option<String> {
    let is_partial =
        summary.rate.is_some_and(|rate| rate < 1.0) || summary.effective_rate.is_some_and(|rate| rate < 1.0);
    let mut line = match summary.races {
        0 if !is_partial => return None,
        0 => "derny: no data race found".into(),
        1 => "derny: 1 data race found".into(),
        races => format!("derny: {races} data races found"),
    };
    if shown < summary.races {
        _ = write!(line, ", from {shown} cause{}", if shown == 1 { "" } else { "s" });
    }
    if let Some(rate) = summary.effective_rate {
        _ = write!(line, "; {}% of the run was sampled", (rate * 1e4).round() / 100.0);
    }
    Some(line + "\n")
}
