//! `/tmp/perf-PID.map`: a row of address, size and name for each piece of code.

use std::fmt::Write;

use derny_vm::classes::MethodRef;
use derny_vm::code::cache::{Blob, Content};
use derny_vm::code::observers::{NewCode, Observer};
use parking_lot::Mutex;

use super::symbol::one_line;
use super::tool_file::ToolFile;

fn create_file() -> Result<ToolFile, String> {
    ToolFile::create(format!("/tmp/perf-{}.map", std::process::id()))
}

/// Gains a row as soon as the code exists. Names start with the tier.
pub struct GrowingMap(ToolFile);

impl GrowingMap {
    pub fn create() -> Result<Self, String> {
        create_file().map(Self)
    }
}

impl Observer for GrowingMap {
    fn reads_notes(&self) -> bool {
        false
    }

    fn installed(&self, NewCode { blob, .. }: NewCode) {
        self.0.append(format!("{:x} {:x} {}\n", blob.range.start, blob.range.len(), one_line(&blob.name())).as_bytes());
    }

    fn exiting(&self) -> Result<(), String> {
        self.0.status()
    }
}

/// Is written at exit, with HotSpot's names.
pub struct MapAtExit {
    file: ToolFile,
    rows: Mutex<String>,
}

impl MapAtExit {
    pub fn create() -> Result<Self, String> {
        Ok(Self { file: create_file()?, rows: Mutex::default() })
    }
}

impl Observer for MapAtExit {
    fn reads_notes(&self) -> bool {
        false
    }

    fn installed(&self, NewCode { blob, .. }: NewCode) {
        let name = one_line(&hotspot_name(blob));
        _ = writeln!(self.rows.lock(), "{:#018x} {:#018x} {name}", blob.range.start, blob.range.len());
    }

    fn exiting(&self) -> Result<(), String> {
        self.file.append(std::mem::take(&mut *self.rows.lock()).as_bytes());
        self.file.status()
    }
}

fn hotspot_name(blob: &Blob) -> String {
    let method: MethodRef = match &blob.content {
        Content::Baseline(code) => code.method,
        Content::Optimized(code) => code.method,
        Content::NativeWrapper(method) => method,
        Content::Interpreter | Content::InterpreterCall => return "Interpreter".into(),
        Content::Stub(name) => return name.clone(),
    };
    method.signature()
}
