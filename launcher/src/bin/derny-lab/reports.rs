//! Race reports, as `merge` and `sweep` read them.

use std::path::Path;

use derny_instrumentation::races::report_file::{Access, Race, Report};

use crate::streams::{cannot_read, read_text, warn};

/// A run that is killed may leave half a line, which is skipped with a warning.
pub fn read(file: &Path) -> Result<Report, String> {
    let text = read_text(file)?;
    let (whole_lines, rest) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
    let is_cut = rest.starts_with('{') && serde_json::from_str::<serde_json::Value>(rest).is_err_and(|it| it.is_eof());
    if is_cut {
        warn(file, "the last line was cut short, and is left out");
    }
    Report::parse(if is_cut { whole_lines } else { &text }).map_err(|error| cannot_read(file, error))
}

/// What two records share if they are the same race. The id covers all of it but the line numbers.
pub fn key(race: &Race) -> String {
    let mut sides = [side(&race.first), side(&race.second)];
    sides.sort();
    format!("{} {} {} {}", race.id, race.location, sides[0], sides[1])
}

/// The innermost frame and the innermost application frame, which a report shows only by its package.
fn side(access: &Access) -> String {
    let is_in_jdk = |class: &str| ["java.", "jdk.", "sun."].iter().any(|package| class.starts_with(package));
    let frames = access.stack.first().into_iter().chain(access.stack.iter().find(|frame| !is_in_jdk(&frame.class)));
    Vec::from_iter(frames.map(|frame| format!("{}.{}:{}", frame.class, frame.method, frame.line))).join("<")
}
