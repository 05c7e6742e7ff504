//! The machine code in a crash log, as hex that `derny-lab decode` disassembles.

use std::fmt::{Result, Write};
use std::fs::File;
use std::os::unix::fs::FileExt;

use derny_base::memory::TEMPLATE_TABLE;
use derny_base::output;
use derny_code::baseline::SiteKind;
use derny_code::cache::{Blob, Content};

/// About this many bytes of a large piece of code are shown on each side of the address.
const REACH: u32 = 2048;
/// The same around an address in native code.
const NATIVE_REACH: usize = 256;

/// Offsets at which an instruction is sure to start. A decoder cannot begin anywhere else.
fn known_starts(blob: &Blob) -> Vec<u32> {
    match &blob.content {
        Content::Baseline(code) => {
            code.sites.iter().filter(|site| site.kind != SiteKind::NullCheck).map(|site| site.offset).collect()
        }
        Content::Optimized(code) => code.tables.sites.iter().map(|site| site.offset).collect(),
        Content::Interpreter => {
            // SAFETY: the table is mapped, and was filled before the interpreter first ran.
            let templates = unsafe { (TEMPLATE_TABLE as *const [usize; 256]).read() };
            // An entry to the interpreter is a blob of this sort too, and holds no template.
            let own = templates.into_iter().filter(|template| blob.range.contains(template));
            own.map(|template| blob.offset_of(template)).collect()
        }
        _ => Vec::new(),
    }
}

/// The code around `pc`, which is either the fault or a return address.
pub(super) fn describe_generated(log: &mut String, blob: &Blob, pc: usize, is_fault: bool) -> Result {
    let offset = blob.offset_of(pc);
    let start = known_starts(blob).into_iter().filter(|&start| start + REACH <= offset).max().unwrap_or(0);
    let end = (offset + REACH).min(blob.range.len() as u32);
    let entry = match &blob.content {
        Content::Baseline(code) => Some((code.verified_entry, "Verified Entry Point")),
        Content::Optimized(code) if code.osr_bci.is_some() => Some((code.entry, "OSR Entry Point")),
        Content::Optimized(code) => Some((code.entry, "Verified Entry Point")),
        _ => None,
    };
    // SAFETY: the blob's range is mapped.
    let bytes = unsafe { std::slice::from_raw_parts(blob.range.start as *const u8, blob.range.len()) };
    writeln!(log, "\nCode of {} (+{offset:#x}):\n[MachCode]", output::printable(&blob.name()))?;
    let mut row = start;
    while row < end {
        let address = blob.range.start + row as usize;
        if let Some((_, label)) = entry.filter(|entry| entry.0 == row) {
            writeln!(log, "[{label}]")?;
        }
        if row == offset && !is_fault {
            writeln!(log, "  {address:#018x}: ; <== return address")?;
        }
        let breaks = [offset, entry.map_or(0, |entry| entry.0), row + 32];
        let next = breaks.into_iter().filter(|&at| at > row).fold(end, u32::min);
        let pair = |pair: &[u8]| pair.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let word = |word: &[u8]| word.chunks(2).map(pair).collect::<Vec<_>>().join(" ");
        let words: Vec<String> = bytes[row as usize..next as usize].chunks(4).map(word).collect();
        writeln!(log, "  {address:#018x}: {}", words.join(" | "))?;
        row = next;
    }
    writeln!(log, "[/MachCode]")
}

/// The bytes around a fault outside the code cache.
pub(super) fn describe_native(log: &mut String, pc: usize) -> Result {
    // Read through the kernel, because `pc` may be wild and the page beside it unmapped.
    let Ok(memory) = File::open("/proc/self/mem") else { return Ok(()) };
    let mut rows = String::new();
    for address in (pc.saturating_sub(NATIVE_REACH)..pc.saturating_add(NATIVE_REACH)).step_by(16) {
        let mut row = [0; 16];
        if memory.read_exact_at(&mut row, address as u64).is_ok() {
            writeln!(rows, "{address:#018x}:   {}", row.map(|byte| format!("{byte:02x}")).join(" "))?;
        }
    }
    if rows.is_empty() { Ok(()) } else { write!(log, "\nInstructions: (pc={pc:#018x})\n{rows}") }
}
