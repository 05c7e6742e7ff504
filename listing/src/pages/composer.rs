//! Turns a compilation, and what later happens to its code, into the content of a page.

use std::path::PathBuf;

use derny_vm::base::clock;
use derny_vm::code::cache::Blob;
use derny_vm::code::notes::{Finding, Inlining, Note, Notes, Verdict};
use derny_vm::code::observers::{Compilation, NewCode};
use derny_vm::code::optimized::Version;
use derny_vm::code::optimized::{Reason, Scope};
use derny_vm::model::classes::MethodRef;

use super::code_panes;
use super::content::{Page, Remark, RemarkKind, Summary, instruction_key, position_key};
use super::java_panes::{self, links_to, short_name};
use crate::SavedCode;
use crate::describe::sources::Sources;
use crate::describe::{Describer, reason_name};
use crate::text::AssemblyOptions;

pub struct Composer {
    describer: Describer,
    options: AssemblyOptions,
}

impl Composer {
    pub fn new(assembly_options: &str, source_path: Vec<PathBuf>) -> Result<Self, String> {
        let syntax = AssemblyOptions::parse(assembly_options).map_err(|error| error.to_string())?.syntax;
        // A page has no use for addresses: jumps name their blocks, and constants what they stand for.
        let options = AssemblyOptions { syntax, stable: true, show_structs: false, ..AssemblyOptions::default() };
        Ok(Self { describer: Describer::new(Sources::new(source_path)), options })
    }

    /// Call it for all code, so that pages can name their targets.
    pub fn learn_symbols(&self, new: NewCode) {
        self.describer.learn_symbols(new);
    }

    /// `None` for code that no compiler has made.
    pub fn page(&self, saved: &SavedCode, blob: &Blob) -> Option<Page> {
        let (new, notes, compilation) = (saved.as_new(blob), &saved.notes, saved.compilation?);
        let methods = methods_in(notes, compilation);
        let source = java_panes::source_pane(&methods, &mut self.describer.sources.lock());
        let mut panes = vec![source, java_panes::bytecode_pane(&methods)];
        let code = self.describer.describe_with(new, &saved.object_names, &self.options).code;
        panes.extend(code_panes::code_panes(notes, &code, &self.options));
        let blocks = notes
            .entries
            .iter()
            .filter_map(|(_, note)| if let Note::Block(block) = note { Some((&**block).into()) } else { None });
        Some(Page {
            summary: summary(new, compilation, saved.milliseconds),
            panes,
            blocks: blocks.collect(),
            inlining: notes.inlining.iter().map(|decision| inlining_remark(notes, decision)).collect(),
            missed: notes.findings.iter().filter_map(|finding| missed_remark(notes, finding)).collect(),
            start: None,
        })
    }
}

fn summary(new: NewCode, Compilation { request, level }: Compilation, milliseconds: u64) -> Summary {
    let tier = match (level, request.version) {
        (4, Version::First) => "optimized",
        (4, Version::Counting) => "optimized, counting",
        (4, Version::Refined) => "optimized, refined",
        _ => "baseline",
    };
    Summary {
        id: request.id,
        method: request.method.to_string(),
        signature: request.method.signature(),
        tier: request.osr_bci.map_or(tier.into(), |bci| format!("{tier}, OSR at {bci}")),
        milliseconds,
        bytecode_size: request.method.code_size(),
        code_size: new.bytes.len(),
        inlined: new.notes.inlining.iter().filter(|decision| decision.is_inlined).count(),
        share: None,
    }
}

/// The compiled method and those that are inlined into it.
pub(super) fn methods_in(notes: &Notes, compilation: Compilation) -> Vec<MethodRef> {
    let mut methods = vec![compilation.request.method];
    let inlined = notes.inlining.iter().filter(|decision| decision.is_inlined).map(|decision| decision.callee);
    for method in inlined.chain(notes.positions.iter().map(|position| position.method)) {
        // An intrinsic may be native.
        if !methods.contains(&method) && method.existing_body().is_some() {
            methods.push(method);
        }
    }
    methods
}

fn links_of(notes: &Notes, index: u32) -> String {
    let position = notes.positions[index as usize];
    format!("{} {}", position_key(index), links_to(position.method, position.bci))
}

/// `Foo::bar:12`
fn place(notes: &Notes, index: u32) -> String {
    let position = notes.positions[index as usize];
    let line = position.method.line(position.bci.unwrap_or(0).into());
    short_name(position.method) + &line.map_or(String::new(), |line| format!(":{line}"))
}

fn inlining_remark(notes: &Notes, decision: &Inlining) -> Remark {
    Remark {
        kind: if decision.is_inlined { RemarkKind::Inlined } else { RemarkKind::NotInlined },
        depth: decision.depth,
        links: links_of(notes, decision.position),
        subject: short_name(decision.callee),
        reason: decision.reason.into(),
    }
}

fn missed_remark(notes: &Notes, &Finding { position, verdict }: &Finding) -> Option<Remark> {
    let subject = format!("at {}", place(notes, position));
    let (kind, subject, reason) = match verdict {
        Verdict::AllocationRemoved(_) | Verdict::LockRemoved => return None,
        Verdict::Escapes { class, reason, at } => {
            let reason = at.map_or(reason.into(), |at| format!("{reason} at {}", place(notes, at)));
            (RemarkKind::Allocation, format!("{class} {subject}"), reason)
        }
        Verdict::RangeCheck(reason) => (RemarkKind::RangeCheck, subject, reason.into()),
        Verdict::NotVectorized(reason) => (RemarkKind::NotVectorized, subject, reason.into()),
    };
    Some(Remark { kind, depth: 0, links: links_of(notes, position), subject, reason })
}

impl Remark {
    /// A guard has just failed. `offset` is the return address of its trap.
    pub fn of_trap(offset: u32, scope: &Scope, reason: Reason) -> Self {
        Self {
            kind: RemarkKind::Trap,
            depth: 0,
            links: format!("{} {}", links_to(scope.method, Some(scope.bci)), instruction_key(offset)),
            subject: format!("at {} ms in {}@{}", clock::uptime().as_millis(), short_name(scope.method), scope.bci),
            reason: reason_name(reason),
        }
    }

    pub fn of_invalidation(reason: &str) -> Self {
        let subject = format!("at {} ms", clock::uptime().as_millis());
        Self { kind: RemarkKind::Invalidation, depth: 0, links: String::new(), subject, reason: reason.into() }
    }
}
