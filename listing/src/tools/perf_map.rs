//! `/tmp/perf-PID.map`: a row of address, size and name for each piece of code.
//!
//! A map has no times in it, so its rows must not overlap. Freed code keeps its row until its addresses are used again.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::ops::Range;

use derny_vm::code::cache::{Blob, Content};
use derny_vm::code::observers::{Detail, NewCode, Observer};
use derny_vm::model::classes::MethodRef;
use parking_lot::Mutex;

use super::symbol::{name_for_perf, one_line};
use super::tool_file::ToolFile;

#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    /// It gains a row as soon as the code exists. Names start with the tier.
    AsCodeIsMade,
    /// With HotSpot's names.
    AtExit,
}

pub struct PerfMap {
    file: ToolFile,
    writing: Writing,
    /// By address.
    rows: Mutex<BTreeMap<usize, String>>,
}

impl PerfMap {
    pub fn create(writing: Writing) -> Result<Self, String> {
        let file = ToolFile::create(format!("/tmp/perf-{}.map", std::process::id()))?;
        Ok(Self { file, writing, rows: Mutex::default() })
    }

    fn write_all(&self, rows: &BTreeMap<usize, String>) {
        let text = String::from_iter(rows.values().map(String::as_str));
        self.file.with(|file| {
            file.rewind()?;
            file.write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)
        });
    }
}

impl Observer for PerfMap {
    fn detail(&self) -> Detail {
        Detail::Nothing
    }

    fn goes_by_address(&self) -> bool {
        true
    }

    fn installed(&self, new @ NewCode { blob, .. }: NewCode) {
        let (start, size) = (blob.range.start, blob.range.len());
        let row = match self.writing {
            Writing::AsCodeIsMade => format!("{start:x} {size:x} {}\n", name_for_perf(new)),
            Writing::AtExit => format!("{start:#018x} {size:#018x} {}\n", one_line(&hotspot_name(blob))),
        };
        let rows = &mut *self.rows.lock();
        if self.writing == Writing::AsCodeIsMade {
            self.file.append(row.as_bytes());
        }
        rows.insert(start, row);
    }

    fn reusing(&self, ranges: &[Range<usize>]) {
        let rows = &mut *self.rows.lock();
        ranges.iter().for_each(|range| _ = rows.remove(&range.start));
        if self.writing == Writing::AsCodeIsMade {
            self.write_all(rows);
        }
    }

    fn exiting(&self) -> Result<(), String> {
        if self.writing == Writing::AtExit {
            self.write_all(&self.rows.lock());
        }
        self.file.status()
    }
}

fn hotspot_name(blob: &Blob) -> String {
    let method: MethodRef = match &blob.content {
        Content::Baseline(code) => code.method,
        Content::Optimized(code) => code.method,
        Content::NativeWrapper(method) => *method,
        Content::Interpreter | Content::InterpreterCall => return "Interpreter".into(),
        Content::Stub(name) => return name.clone(),
    };
    method.signature()
}
