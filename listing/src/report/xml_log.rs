//! `-XX:+LogCompilation`, as JITWatch and JMH's perfasm read it: one element to a line, attributes in single quotes.
//!
//! Events and listings stream into `<tty>`. The tasks have to follow it, so they are kept until the end.

use std::collections::HashMap;
use std::fmt::Write;
use std::iter::Peekable;
use std::time::SystemTime;

use derny_classfile::{Insn, Kind, descriptor};
use derny_vm::base::clock;
use derny_vm::base::output::Output;
use derny_vm::code::notes::Inlining;
use derny_vm::code::observers::{Compilation, NewCode};
use derny_vm::code::optimized::{OptimizedCode, Reason, Request};
use derny_vm::model::classes::MethodRef;
use derny_vm::prelude::*;
use parking_lot::Mutex;

use super::methods::compiler_name;
use crate::describe::reason_name;

pub struct XmlLog {
    output: Output,
    /// `None` once the log is finished. Writes hold the lock, so that nothing follows the closing tags.
    tasks: Mutex<Option<Tasks>>,
}

#[derive(Default)]
struct Tasks {
    /// The stamps of the compilations under way, by id.
    started: HashMap<u32, String>,
    /// The baseline compiler's, then the optimizing compiler's.
    finished: [String; 2],
}

/// XML cannot hold most control characters, not even as references.
fn escape(text: &str) -> String {
    let is_illegal = |letter| matches!(letter, '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    html_escape::encode_text(text).replace('\'', "&apos;").replace(is_illegal, "\u{fffd}")
}

fn attribute(text: &str) -> String {
    escape(text).replace('\n', "&#10;")
}

fn stamp() -> String {
    format!("stamp='{:.3}'", clock::uptime().as_secs_f64())
}

fn calls(method: MethodRef) -> u32 {
    method.existing_body().and_then(|body| body.tiering().profile()).map_or(0, |profile| profile.calls().total())
}

fn method_attributes(method: MethodRef) -> String {
    let name = attribute(&format!("{} {} {}", method.class().name(), method.name(), method.descriptor()));
    format!("method='{name}' bytes='{}' count='{count}' iicount='{count}'", method.code_size(), count = calls(method))
}

fn identity(id: u32, osr_bci: Option<u16>) -> String {
    format!("compile_id='{id}'{}", if osr_bci.is_some() { " compile_kind='osr'" } else { "" })
}

fn task_attributes(Compilation { request: Request { id, method, osr_bci }, level }: Compilation) -> String {
    let entry = osr_bci.map_or(String::new(), |bci| format!(" osr_bci='{bci}'"));
    format!("{} {}{entry} level='{level}'", identity(id, osr_bci), method_attributes(method))
}

impl XmlLog {
    pub fn create(path: &str, jdk_version: &str) -> Result<Self, String> {
        let (output, release) = (Output::create(path, "-XX:LogFile")?, escape(jdk_version));
        let (process, version) = (std::process::id(), env!("CARGO_PKG_VERSION"));
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        output.write(format!(
            "<?xml version='1.0' encoding='UTF-8'?>\n<hotspot_log version='160 1' process='{process}' time_ms='{time}'>\n\
             <vm_version>\n<name>\nDerny\n</name>\n<release>\n{release}\n</release>\n\
             <info>\nDerny ({version}) for linux-amd64 JRE ({release})\n</info>\n</vm_version>\n<tty>\n"
        ));
        Ok(Self { output, tasks: Mutex::new(Some(Tasks::default())) })
    }

    fn write(&self, xml: &str, update: impl FnOnce(&mut Tasks)) {
        if let Some(tasks) = &mut *self.tasks.lock() {
            self.output.write(xml);
            update(tasks);
        }
    }

    pub fn text(&self, text: &str) {
        self.write(&escape(text), |_| {});
    }

    pub fn started(&self, compilation: Compilation) {
        let stamp = stamp();
        let event = format!("<task_queued {} {stamp}/>\n", task_attributes(compilation));
        self.write(&event, |tasks| _ = tasks.started.insert(compilation.request.id, stamp));
    }

    fn finish_task(&self, event: &str, compilation: Compilation, body: &str) {
        self.write(event, |tasks| {
            let started = tasks.started.remove(&compilation.request.id).unwrap_or_else(stamp);
            let log = &mut tasks.finished[usize::from(compilation.level == 4)];
            _ = write!(log, "<task {} {started}>\n{body}</task>\n", task_attributes(compilation));
        });
    }

    pub fn failed(&self, compilation: Compilation, reason: &str) {
        let body = format!("<failure reason='{}'/>\n<task_done success='0' {}/>\n", attribute(reason), stamp());
        self.finish_task("", compilation, &body);
    }

    pub fn installed(&self, new: NewCode, compilation: Compilation) {
        let (Compilation { request, level }, start, size) = (compilation, new.blob.range.start, new.bytes.len());
        let event = format!(
            "<nmethod {} compiler='{}' level='{level}' entry='{start:#018x}' size='{size}' address='{start:#018x}' {} {}/>\n",
            identity(request.id, request.osr_bci),
            compiler_name(level),
            method_attributes(request.method),
            stamp()
        );
        let mut task = TaskWriter { out: String::new(), ids: HashMap::new(), has_branches: level == 4 };
        task.parse(request.method, 0, &mut new.notes.inlining.iter().peekable());
        _ = writeln!(task.out, "<task_done success='1' nmsize='{size}' {}/>", stamp());
        self.finish_task(&event, compilation, &task.out);
    }

    pub fn trapped(&self, code: &OptimizedCode, offset: u32, reason: Reason) {
        let (reason, identity) = (reason_name(reason), identity(code.id, code.osr_bci));
        let mut event = format!(
            "<uncommon_trap reason='{reason}' action='reinterpret' {identity} compiler='c2' level='4' {}>\n",
            stamp()
        );
        for scope in code.site(offset).into_iter().flat_map(|site| code.scopes(site)) {
            _ = writeln!(event, "<jvms bci='{}' {}/>", scope.bci, method_attributes(scope.method));
        }
        self.write(&(event + "</uncommon_trap>\n"), |_| {});
    }

    pub fn invalidated(&self, code: &OptimizedCode, reason: &str) {
        let (reason, identity) = (attribute(reason), identity(code.id, code.osr_bci));
        self.write(
            &format!("<make_not_entrant {identity} compiler='c2' level='4' reason='{reason}' {}/>\n", stamp()),
            |_| {},
        );
    }

    pub fn finish(&self) -> Result<(), String> {
        let Some(tasks) = self.tasks.lock().take() else { return Ok(()) };
        let mut rest = String::from("</tty>\n");
        for (thread, tasks) in (1..).zip(&tasks.finished) {
            let process = std::process::id();
            _ = write!(
                rest,
                "<compilation_log thread='{thread}'>\n\
                 <start_compile_thread name='C{thread} CompilerThread0' thread='{thread}' process='{process}' stamp='0.000'/>\n\
                 {tasks}</compilation_log>\n"
            );
        }
        self.output.write(format!("{rest}<hotspot_log_done {}/>\n</hotspot_log>\n", stamp()));
        self.output.close()
    }
}

/// Writes the inside of a `<task>`, where types and methods are declared before they are used by number.
struct TaskWriter {
    out: String,
    ids: HashMap<String, usize>,
    /// Whether the compiler read the profile.
    has_branches: bool,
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
        depth: u32,
        decisions: &mut Peekable<impl Iterator<Item = &'a Inlining>>,
    ) {
        let id = self.method(method);
        _ = writeln!(self.out, "<parse method='{id}' {}>", stamp());
        self.branches(method);
        while let Some(decision) = decisions.next_if(|decision| decision.depth >= depth) {
            self.bytecode(decision.caller, decision.bci.into());
            let (callee, reason) = (self.method(decision.callee), attribute(decision.reason));
            let outcome = if decision.is_inlined { "inline_success" } else { "inline_fail" };
            _ = writeln!(self.out, "<call method='{callee}'/>\n<{outcome} reason='{reason}'/>");
            // An intrinsic takes the place of its method's bytecode.
            if decision.is_inlined && decision.reason != "intrinsic" {
                self.parse(decision.callee, depth + 1, decisions);
            }
        }
        _ = writeln!(self.out, "<parse_done {}/>\n</parse>", stamp());
    }
}
