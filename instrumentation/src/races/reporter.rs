//! Tells the user of each distinct race, on standard error and in the report file.

use std::io::Write as _;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::base::output;
use derny_vm::base::output::Output;
use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;

use super::report_file::{Access, FORMAT_VERSION, Frame, Line, Race, Summary};
use super::suppressions::Suppressions;
use super::terminal::{self, Cause};
use crate::figures;
use crate::stable_hash::stable_hash;

/// What two accesses race on.
pub struct Variable {
    pub location: String,
    pub index: Option<usize>,
    pub allocated_at: Vec<Frame>,
}

/// One access of a race.
pub struct Sighting {
    pub access: Access,
    /// The innermost frame of the application's, even if it is hidden.
    pub application_frame: Option<Frame>,
    /// The class of the library's that the application has called there, unless it makes the access itself.
    pub called_class: Option<String>,
}

/// What tells races apart: the location, and each side's innermost frame and application frame, in order.
type Key = (String, [[Option<Frame>; 2]; 2]);

pub struct Reporter {
    pub suppressions: Suppressions,
    file: Option<Output>,
    race_status: i32,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    counts: HashMap<Key, &'static AtomicU64>,
    races: Vec<(Race, &'static AtomicU64)>,
    causes: HashSet<Cause>,
    /// The races that standard error has got.
    shown: usize,
    is_closed: bool,
}

impl Reporter {
    pub fn new(suppressions: Suppressions, file: Option<Output>, race_status: i32) -> Self {
        Self { suppressions, file, race_status, found: Mutex::default() }
    }

    /// Counts a race, and reports it if it is new. Gives the count that later sightings of it are to add to.
    pub fn report(&self, variable: Variable, sides: [Sighting; 2]) -> &'static AtomicU64 {
        let Variable { location, index, allocated_at } = variable;
        let stacks = sides.each_ref().map(|side| &side.access.stack[..]);
        if let Some(hits) = self.suppressions.suppressing(&location, stacks) {
            hits.fetch_add(1, Relaxed);
            return hits;
        }
        let mut frames =
            sides.each_ref().map(|side| [side.access.stack.first().cloned(), side.application_frame.clone()]);
        frames.sort();
        let (key, found) = ((location, frames), &mut *self.found.lock());
        if let Some(count) = found.counts.get(&key) {
            count.fetch_add(1, Relaxed);
            return count;
        }
        let cause = cause_of(&sides);
        let ([first, second], count) = (sides.map(|side| side.access), &*Box::leak(Box::new(AtomicU64::new(1))));
        let race = Race {
            location: key.0.clone(),
            index,
            count: 1,
            id: id_of(&key),
            first,
            second,
            allocated_at,
            version: FORMAT_VERSION,
        };
        if !found.is_closed {
            self.file.iter().for_each(|file| file.write(Line::Race(race.clone()).to_json()));
            if cause.as_ref().is_none_or(|cause| found.causes.insert(cause.clone())) {
                _ = std::io::stderr().write_all(terminal::report(&race, cause.as_ref()).as_bytes());
                found.shown += 1;
            }
            found.races.push((race, count));
        }
        found.counts.insert(key, count);
        count
    }

    /// They are numbered from zero, in the order of their reports.
    pub fn race_number(&self, number: usize) -> Option<Race> {
        self.found.lock().races.get(number).map(|race| race.0.clone())
    }

    pub fn has_reported(&self) -> bool {
        !self.found.lock().races.is_empty()
    }

    /// Completes the report, as the process is about to end with `status`. Gives the status to end with instead.
    pub fn finish(&self, summary: Summary, status: i32) -> i32 {
        let found = &mut *self.found.lock();
        let races = found.races.len();
        let mut status = status;
        if !std::mem::replace(&mut found.is_closed, true) {
            let (suppressed, derny) = (self.suppressions.hits(), env!("CARGO_PKG_VERSION").into());
            let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
            let (host, pid) = (Some(output::host_name()), Some(std::process::id()));
            let summary = Summary { version: FORMAT_VERSION, races, suppressed, derny, command, host, pid, ..summary };
            if let Some(effective_rate) = summary.effective_rate {
                figures::report_to_file("races", races as f64);
                figures::report_to_file("effective rate", effective_rate);
            }
            let closing_line = terminal::closing_line(&summary, found.shown).unwrap_or_default();
            status = self.file.as_ref().map_or(status, |file| complete(file, found, summary, status));
            _ = std::io::stderr().write_all(closing_line.as_bytes());
        }
        if status == 0 && races > 0 { self.race_status } else { status }
    }
}

fn cause_of(sides: &[Sighting; 2]) -> Option<Cause> {
    let class = sides.iter().filter_map(|side| side.called_class.clone()).min()?;
    let mut calls = [sides[0].application_frame.clone()?, sides[1].application_frame.clone()?];
    calls.sort();
    Some(Cause { class, calls })
}

fn complete(file: &Output, found: &Found, summary: Summary, status: i32) -> i32 {
    let counts = Vec::from_iter(found.races.iter().map(|(_, count)| count.load(Relaxed)));
    let counted = found.races.iter().zip(&counts).map(|((race, _), &count)| Line::Race(Race { count, ..race.clone() }));
    let lines = counted.chain([Line::Summary { summary: summary.clone() }]);
    if !file.replace(lines.map(|line| line.to_json()).collect::<String>()) {
        file.write(Line::Summary { summary: Summary { counts, ..summary } }.to_json());
    }
    file.finish(status)
}

/// A hash of the key's names. Baselines hold these, so it must never change.
fn id_of((location, sides): &Key) -> String {
    let name = |frame: &Option<Frame>| frame.as_ref().map_or(String::new(), |at| format!("{}.{}", at.class, at.method));
    let mut sides =
        sides.each_ref().map(|[innermost, application]| format!("{} {}", name(innermost), name(application)));
    sides.sort();
    let text = format!("{location} {}", sides.join(" "));
    format!("{:016x}", stable_hash(text.bytes()))
}
