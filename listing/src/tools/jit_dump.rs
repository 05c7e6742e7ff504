//! The jitdump file, from which `perf inject --jit` makes an ELF image of each piece of code. The format is in
//! `tools/perf/Documentation/jitdump-specification.txt` in Linux's sources.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::code::observers::{Detail, NewCode, Observer};

use super::symbol::{Symbol, name_for_perf};
use super::tool_file::ToolFile;

const MAGIC: u32 = 0x4a69_5444;
const VERSION: u32 = 1;
const FILE_HEADER_SIZE: u32 = 40;
const RECORD_HEADER_SIZE: usize = 16;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

pub struct JitDump(ToolFile);

impl JitDump {
    pub fn create() -> Result<Self, String> {
        let file = ToolFile::create(format!("jit-{}.dump", std::process::id()))?;
        let words = [MAGIC, VERSION, FILE_HEADER_SIZE, object::elf::EM_X86_64.into(), 0, std::process::id()];
        let flags = 0;
        file.append(&[words.map(u32::to_le_bytes).concat(), [now(), flags].map(u64::to_le_bytes).concat()].concat());
        // perf learns of the file by seeing it mapped as code, and has to see that even if it attaches later.
        // SAFETY: nothing reads the mapping.
        file.with(|file| unsafe { memmap2::MmapOptions::new().map_exec(&*file) }.map(std::mem::forget));
        file.status().map(|()| Self(file))
    }
}

impl Observer for JitDump {
    fn detail(&self) -> Detail {
        Detail::Positions
    }

    fn installed(&self, new: NewCode) {
        static NEXT_INDEX: AtomicU64 = AtomicU64::new(0);
        let symbol = Symbol::of(new);
        let mut records = Vec::new();
        // Lines have to come before their code.
        if !symbol.lines.is_empty() {
            push_record(&mut records, DEBUG_INFO, &line_table(&symbol));
        }
        // SAFETY: the call has no preconditions.
        let thread = unsafe { libc::gettid() } as u32;
        let (code, index) = (&symbol.code, NEXT_INDEX.fetch_add(1, Relaxed));
        let mut body = [std::process::id(), thread].map(u32::to_le_bytes).concat();
        body.extend([code.address, code.address, code.bytes.len() as u64, index].map(u64::to_le_bytes).concat());
        push_text(&mut body, &name_for_perf(new));
        body.extend(&code.bytes);
        push_record(&mut records, CODE_LOAD, &body);
        self.0.append(&records);
    }

    fn exiting(&self) -> Result<(), String> {
        self.0.status()
    }
}

fn line_table(symbol: &Symbol) -> Vec<u8> {
    let code = &symbol.code;
    // perf ends the table at its last row, so one more has to stand at the end of the code.
    let end = symbol.lines.last().map(|line| (code.bytes.len() as u32, line));
    let rows: Vec<_> = symbol.lines.iter().map(|line| (line.offset, line)).chain(end).collect();
    let mut table = [code.address, rows.len() as u64].map(u64::to_le_bytes).concat();
    for (offset, line) in rows {
        let discriminator = 0;
        table.extend(code.address_of(offset).to_le_bytes());
        table.extend([line.line, discriminator].map(u32::to_le_bytes).concat());
        push_text(&mut table, &line.file);
    }
    table
}

fn push_record(records: &mut Vec<u8>, kind: u32, body: &[u8]) {
    records.extend([kind, (RECORD_HEADER_SIZE + body.len()) as u32].map(u32::to_le_bytes).concat());
    records.extend(now().to_le_bytes());
    records.extend(body);
}

fn push_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend(text.as_bytes());
    bytes.push(0);
}

/// Nanoseconds on the clock that `perf record -k 1` uses.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
