//! `--figures`: the named numbers that tools report, which `derny-lab sweep` collects.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, OnceLock};

use derny_vm::base::output::{self, Output};
use derny_vm::model::classes::MethodRef;
use derny_vm::probes::{Needs, Site, Tool, Wish};
use derny_vm::threads::Thread;
use serde::{Deserialize, Serialize};

use crate::json::json_line;
use crate::selection::Selection;
use crate::tool_flags::ToolFlags;

const FORMAT: &str = "derny-figures";
const VERSION: u32 = 1;

static FILE: OnceLock<Output> = OnceLock::new();

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Line {
    Header { format: String, version: u32 },
    Figure { name: String, value: f64 },
}

/// Without `--figures` it goes to standard error.
pub fn report(name: &str, value: f64) -> Result<(), String> {
    if !value.is_finite() {
        return Err(format!("the figure '{name}' is {value}, and has to be a finite number"));
    }
    match FILE.get() {
        Some(file) => file.write(json_line(&Line::Figure { name: name.into(), value })),
        None => _ = writeln!(std::io::stderr(), "{}: {value}", output::printable(name)),
    }
    Ok(())
}

/// For Derny's own tools, which have reports of their own for people.
pub(crate) fn report_to_file(name: &str, value: f64) {
    _ = FILE.get().map(|_| report(name, value));
}

/// Completes the file, as the process is about to end with `status`. Gives the status to end with instead.
pub(crate) fn finish(status: i32) -> i32 {
    FILE.get().map_or(status, |file| file.finish(status))
}

/// The last value of each figure in a file's text.
pub fn parse(text: &str) -> Result<BTreeMap<String, f64>, String> {
    let mut figures = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        match serde_json::from_str(line).map_err(|error| format!("line {number} is no figure: {error}"))? {
            Line::Header { format, version } if format == FORMAT && version <= VERSION => {}
            Line::Header { format, version } => return Err(format!("it has the format {format} {version}")),
            Line::Figure { name, value } => _ = figures.insert(name, value),
        }
    }
    Ok(figures)
}

#[derive(Default)]
pub(crate) struct Flags(Option<String>);

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[("--figures=FILE", "write the figures that tools report as JSON Lines, for derny-lab sweep")]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("--figures", "") => return Err("--figures needs a file: write --figures=FILE".into()),
            ("--figures", file) => self.0 = Some(file.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn needs_native_reflection(&self) -> bool {
        false
    }

    fn only_serves_other_tools(&self) -> bool {
        true
    }

    fn tools(&self, _: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        let Some(path) = &self.0 else { return Ok(Vec::new()) };
        let file = Output::create(path, "--figures")?;
        FILE.get_or_init(|| file).write(json_line(&Line::Header { format: FORMAT.into(), version: VERSION }));
        Ok(vec![Box::new(Closer)])
    }
}

/// It is a tool only to get a turn after the others have finished.
struct Closer;

impl Tool for Closer {
    fn name(&self) -> &str {
        "--figures"
    }

    fn needs(&self) -> Needs {
        Needs { samples_all_accesses: true, ignores_allocations: true, skips_redundant: true, ..Needs::default() }
    }

    fn finish(&self, _: &mut Thread, status: i32) -> i32 {
        finish(status)
    }

    fn covers(&self, _: MethodRef) -> bool {
        false
    }

    fn plan(&self, _: &Site, _: &mut Vec<Wish>) {}
}
