//! `-XX:+PrintInlining`: the tree of calls that one compilation looked at, each with the reason for its fate.

use std::fmt::Write;

use derny_classfile::access;
use derny_vm::base::options::flags;
use derny_vm::code::notes::Inlining;
use derny_vm::code::optimized::Request;

use crate::text::AssemblyOptions;

/// Puts the tree to the right of `-XX:+PrintCompilation`'s columns.
const MARGIN: usize = 30;

pub fn write(out: &mut String, request: Request, decisions: &[Inlining], options: &AssemblyOptions) {
    // The compilation's own line is right above the tree only if nothing else was compiled meanwhile.
    let has_own_line = flags().print_compilation && !flags().background_compilation && !options.stable;
    if !decisions.is_empty() && !has_own_line {
        let entry = request.osr_bci.map_or(String::new(), |bci| format!(" @ {bci}"));
        let id = if options.stable { String::new() } else { request.id.to_string() };
        _ = writeln!(out, "Inlining {id:>4}{:15}{}{entry} ({} bytes)", "", request.method, request.method.code_size());
    }
    for &Inlining { depth, bci, callee, reason, .. } in decisions {
        let size = if callee.is(access::NATIVE) { "native".into() } else { format!("{} bytes", callee.code_size()) };
        _ = writeln!(out, "{:indent$}@ {bci}   {callee} ({size})   {reason}", "", indent = MARGIN + 2 * depth as usize);
    }
}
