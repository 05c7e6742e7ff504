//! `-XX:+LogCompilation`, as JITWatch and JMH's perfasm read it: one element to a line, attributes in single quotes.
//!
//! Events and listings stream into `<tty>`. The tasks have to follow it, so they are kept until the end.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::SystemTime;

use derny_vm::base::clock;
use derny_vm::base::options::flags;
use derny_vm::base::output::Output;
use derny_vm::code::cache;
use derny_vm::code::observers::{Compilation, NewCode};
use derny_vm::code::optimized::{OptimizedCode, Reason, Request};
use derny_vm::model::classes::MethodRef;
use derny_vm::prelude::*;
use parking_lot::Mutex;

use super::methods::compiler_name;
use super::xml_task;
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

pub(super) fn attribute(text: &str) -> String {
    escape(text).replace('\n', "&#10;")
}

pub(super) fn stamp() -> String {
    format!("stamp='{:.3}'", clock::uptime().as_secs_f64())
}

pub(super) fn calls(method: MethodRef) -> u32 {
    method.existing_body().and_then(|body| body.tiering().profile()).map_or(0, |profile| profile.calls().total())
}

fn method_attributes(method: MethodRef) -> String {
    let name = attribute(&format!("{} {} {}", method.class().name(), method.name(), method.descriptor()));
    format!("method='{name}' bytes='{}' count='{count}' iicount='{count}'", method.code_size(), count = calls(method))
}

fn identity(id: u32, osr_bci: Option<u16>) -> String {
    format!("compile_id='{id}'{}", if osr_bci.is_some() { " compile_kind='osr'" } else { "" })
}

fn task_attributes(Compilation { request: Request { id, method, osr_bci, .. }, level }: Compilation) -> String {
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
        let (inside, free) =
            (xml_task::inside(new, compilation), flags().code_cache_size.saturating_sub(cache::used()));
        let end =
            format!("<code_cache free_code_cache='{free}'/>\n<task_done success='1' nmsize='{size}' {}/>\n", stamp());
        self.finish_task(&event, compilation, &(inside + &end));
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
