//! `--trace`, `--trace-events` and `--trace-limit`.

use std::sync::Arc;

use derny_vm::base::output::Output;
use derny_vm::probes::Tool;

use super::format::EventKind::{
    self, Allocations, Collections, Deaths, Reads, Synchronization, Throws, Values, Writes,
};
use super::stream::Stream;
use super::tracer::Tracer;
use crate::selection::Selection;
use crate::sizes::parse_size;
use crate::tool_flags::ToolFlags;

const USUAL_EVENTS: [EventKind; 6] = [Reads, Writes, Allocations, Synchronization, Collections, Deaths];
const ALL_EVENTS: [EventKind; 8] = [Reads, Writes, Allocations, Synchronization, Collections, Deaths, Values, Throws];
/// The header has to fit.
const SMALLEST_LIMIT: usize = 1 << 10;

#[derive(Default)]
pub struct Flags {
    file: Option<String>,
    events: Vec<EventKind>,
    limit: Option<u64>,
}

fn events_named(name: &str) -> Result<&'static [EventKind], String> {
    Ok(match name.trim() {
        "accesses" => &[Reads, Writes],
        "reads" => &[Reads],
        "writes" => &[Writes],
        "allocations" => &[Allocations],
        "synchronization" => &[Synchronization],
        "collections" => &[Collections],
        "deaths" => &[Deaths],
        "values" => &[Values],
        "throws" => &[Throws],
        "all" => &ALL_EVENTS,
        _ => {
            return Err(format!(
                "--trace-events: '{name}' is not a kind of event; choose from accesses, reads, writes, allocations, \
                 synchronization, collections, deaths, values, throws and all"
            ));
        }
    })
}

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("--trace=FILE", "log accesses, allocations and synchronization, for derny-lab trace"),
            (
                "--trace-events=KINDS",
                "all, or some of accesses, reads, writes, allocations, synchronization, collections, deaths, values, throws",
            ),
            ("--trace-limit=SIZE", "end the trace at this size, such as 500m"),
        ]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("--trace", "") => return Err("--trace needs a file: write --trace=FILE".into()),
            ("--trace", file) => self.file = Some(file.into()),
            ("--trace-events", names) => {
                names.split(',').try_for_each(|name| events_named(name).map(|kinds| self.events.extend(kinds)))?
            }
            ("--trace-limit", size) => {
                let problem = || format!("--trace-limit: '{size}' is not a size of 1k or more, such as 500m or 2g");
                let bytes = parse_size(size).ok().filter(|&bytes| bytes >= SMALLEST_LIMIT).ok_or_else(problem)?;
                self.limit = Some(bytes as u64);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        let Some(file) = &self.file else {
            let given = [("--trace-events", !self.events.is_empty()), ("--trace-limit", self.limit.is_some())];
            for (flag, _) in given.into_iter().filter(|&(_, is_given)| is_given) {
                eprintln!("Derny warning: {flag} has no effect without --trace=FILE");
            }
            return Ok(Vec::new());
        };
        if !self.events.is_empty() && self.events.iter().all(|&kind| kind == Deaths) {
            eprintln!("Derny warning: only objects in other events have their deaths traced; add allocations");
        }
        if self.events.contains(&Values) && !self.events.iter().any(|kind| [Reads, Writes].contains(kind)) {
            return Err("--trace-events: values are those of accesses; add reads, writes or accesses".into());
        }
        let asked = if self.events.is_empty() { &USUAL_EVENTS[..] } else { &self.events };
        let events = ALL_EVENTS.into_iter().filter(|kind| asked.contains(kind));
        let stream = Stream::new(Output::create(file, "--trace")?, self.limit.unwrap_or(u64::MAX));
        Ok(vec![Box::new(Tracer::new(stream, events.collect(), Arc::clone(selection))?)])
    }
}
