//! The inside of a `<task>` in the XML log, where types and methods are declared before they are used by number.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::iter::Peekable;

use derny_classfile::{Insn, Kind, descriptor};
use derny_vm::code::cache::Content;
use derny_vm::code::notes::{Finding, Inlining, Notes, Verdict};
use derny_vm::code::observers::{Compilation, NewCode};
use derny_vm::code::optimized::SiteKind;
use derny_vm::model::classes::MethodRef;
use derny_vm::prelude::*;

use super::xml_log::{attribute, calls, stamp};
use crate::describe::reason_name;

/// The calls through which a method is inlined, innermost first.
type Callers = Vec<(MethodRef, u16)>;

struct TaskWriter {
    out: String,
    ids: HashMap<String, usize>,
    /// Whether the compiler read the profile.
    has_branches: bool,
    /// The bytecode index and reason of each guard, for each copy of a method.
    traps: HashMap<(MethodRef, Callers), BTreeSet<(u16, String)>>,
}

pub fn inside(new: NewCode, Compilation { request, level }: Compilation) -> String {
    let mut task =
        TaskWriter { out: String::new(), ids: HashMap::new(), has_branches: level == 4, traps: HashMap::new() };
    if let Content::Optimized(code) = &new.blob.content {
        for site in &code.tables.sites {
            let mut scopes = code.scopes(site).map(|scope| (scope.method, scope.bci));
            if let (SiteKind::Trap(reason), Some((method, bci))) = (site.kind, scopes.next()) {
                task.traps.entry((method, scopes.collect())).or_default().insert((bci, reason_name(reason)));
            }
        }
    }
    task.parse(request.method, Vec::new(), &mut new.notes.inlining.iter().peekable());
    new.notes.findings.iter().for_each(|finding| task.elimination(new.notes, finding));
    task.out
}

impl TaskWriter {
    fn declare(&mut self, element: &str, attributes: String) -> usize {
        let next = self.ids.len() + 1;
        *self.ids.entry(attributes).or_insert_with_key(|attributes| {
            _ = writeln!(self.out, "<{element} id='{next}' {attributes}/>");
            next
        })
    }

    fn class(&mut self, name: &str) -> usize {
        self.declare("klass", format!("name='{}' flags='1'", attribute(name)))
    }

    fn type_of(&mut self, field_descriptor: &str) -> usize {
        match Kind::of(field_descriptor) {
            Kind::Reference => self.class(descriptor::class_name(field_descriptor).unwrap_or(field_descriptor)),
            kind => self.declare("type", format!("name='{}'", kind.java_name())),
        }
    }

    fn method(&mut self, method: MethodRef) -> usize {
        let (holder, result) =
            (self.class(method.class().name()), self.type_of(descriptor::result(method.descriptor())));
        let arguments =
            Vec::from_iter(descriptor::parameters(method.descriptor()).map(|it| self.type_of(it).to_string()));
        let arguments =
            if arguments.is_empty() { String::new() } else { format!(" arguments='{}'", arguments.join(" ")) };
        let (name, flags, size, calls) = (attribute(method.name()), method.access, method.code_size(), calls(method));
        let attributes = format!(
            "holder='{holder}' name='{name}' return='{result}'{arguments} flags='{flags}' bytes='{size}' iicount='{calls}'"
        );
        self.declare("method", attributes)
    }

    fn bytecode(&mut self, method: MethodRef, bci: usize) {
        _ = writeln!(self.out, "<bc code='{}' bci='{bci}'/>", method.body().code().bytecode[bci]);
    }

    fn branches(&mut self, method: MethodRef) {
        let Some(profile) = method.body().tiering().profile().filter(|_| self.has_branches) else { return };
        for (bci, insn) in method.body().code().instructions() {
            let (Insn::IfZero(.., target) | Insn::IfCompare(.., target)) = insn else { continue };
            let mut counts = profile.counts(bci).map(u64::from);
            let (taken, not_taken) = (counts.next().unwrap_or(0), counts.next().unwrap_or(0));
            let probability = match (taken, not_taken) {
                (0, 0) => continue,
                (0, _) => "never".into(),
                (_, 0) => "always".into(),
                _ => format!("{:.6}", taken as f64 / (taken + not_taken) as f64),
            };
            self.bytecode(method, bci);
            let counts = format!("taken='{taken}' not_taken='{not_taken}' cnt='{}'", taken + not_taken);
            _ = writeln!(self.out, "<branch target_bci='{target}' {counts} prob='{probability}'/>");
        }
    }

    fn parse<'a>(
        &mut self,
        method: MethodRef,
        callers: Callers,
        decisions: &mut Peekable<impl Iterator<Item = &'a Inlining>>,
    ) {
        let id = self.method(method);
        _ = writeln!(self.out, "<parse method='{id}' {}>", stamp());
        self.branches(method);
        for (bci, reason) in self.traps.remove(&(method, callers.clone())).unwrap_or_default() {
            self.bytecode(method, bci.into());
            _ = writeln!(self.out, "<uncommon_trap bci='{bci}' reason='{reason}' action='reinterpret'/>");
        }
        while let Some(decision) = decisions.next_if(|decision| decision.depth as usize >= callers.len()) {
            self.bytecode(decision.caller, decision.bci.into());
            let (callee, reason) = (self.method(decision.callee), attribute(decision.reason));
            _ = writeln!(self.out, "<call method='{callee}'/>");
            _ = match (decision.is_inlined, decision.reason) {
                (true, "intrinsic") => writeln!(self.out, "<intrinsic id='_{}'/>", attribute(decision.callee.name())),
                (true, _) => writeln!(self.out, "<inline_success reason='{reason}'/>"),
                (false, "virtual call") => {
                    writeln!(self.out, "<inline_fail reason='{reason}'/>\n<virtual_call bci='{}'/>", decision.bci)
                }
                (false, _) => {
                    writeln!(self.out, "<inline_fail reason='{reason}'/>\n<direct_call bci='{}'/>", decision.bci)
                }
            };
            // An intrinsic takes the place of its method's bytecode.
            if decision.is_inlined && decision.reason != "intrinsic" {
                self.parse(decision.callee, [&[(decision.caller, decision.bci)], &callers[..]].concat(), decisions);
            }
        }
        _ = writeln!(self.out, "<parse_done {}/>\n</parse>", stamp());
    }

    fn elimination(&mut self, notes: &Notes, finding: &Finding) {
        let (element, attributes) = match finding.verdict {
            Verdict::AllocationRemoved(class) => {
                ("eliminate_allocation", format!("type='{}'", self.class(class.name())))
            }
            Verdict::LockRemoved => ("eliminate_lock", "lock='1' kind='NonEscObj'".into()),
            _ => return,
        };
        let frames = String::from_iter(notes.chain(finding.position).map(|position| {
            format!("<jvms bci='{}' method='{}'/>\n", position.bci.unwrap_or(0), self.method(position.method))
        }));
        _ = writeln!(self.out, "<{element} {attributes}>\n{frames}</{element}>");
    }
}
