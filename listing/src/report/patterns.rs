//! What became of the `print` and `show` commands, so that one which listed nothing can say why.

use std::collections::BTreeSet;
use std::fmt::Write;

use derny_vm::base::options::{Directive, MethodPattern, Options};
use derny_vm::code::notes::Inlining;
use derny_vm::model::classes::{MethodRef, all_classes};
use parking_lot::Mutex;

/// Longer lists of callers are cut short.
const MOST_CALLERS: usize = 10;

struct Command {
    directive: Directive,
    pattern: MethodPattern,
    outcome: Mutex<Outcome>,
}

#[derive(Default)]
struct Outcome {
    has_listed: bool,
    failure: Option<String>,
    inlined_into: BTreeSet<String>,
}

pub struct Patterns(Vec<Command>);

impl Command {
    fn matches(&self, method: MethodRef) -> bool {
        method.matches(&self.pattern)
    }

    fn text(&self) -> String {
        format!("{}::{}", self.pattern.class.replace('/', "."), self.pattern.method)
    }

    fn why_nothing(&self, failure: Option<&str>) -> String {
        let classes = all_classes();
        let matching =
            Vec::from_iter(classes.iter().flat_map(|class| class.methods()).filter(|method| self.matches(*method)));
        if let Some(failure) = failure {
            format!("Its compilation failed: {failure}.")
        } else if matching.is_empty() {
            "No loaded class has such a method. Give the package too, as in java.lang.String::indexOf or *Foo::bar."
                .into()
        } else if matching.iter().all(|method| method.existing_body().is_none()) {
            "No such method ran any bytecode, so there is nothing to compile.".into()
        } else if self.directive == Directive::Show {
            "It was never called, or another option keeps it from the optimizing compiler.".into()
        } else {
            format!("To force its compilation, use -XX:CompileCommand=show,{} or -Xcomp.", self.text())
        }
    }
}

impl Patterns {
    pub fn new(options: &Options) -> Self {
        let listing =
            options.compile_commands.iter().filter(|command| matches!(command.0, Directive::Print | Directive::Show));
        Self(
            listing
                .cloned()
                .map(|(directive, pattern)| Command { directive, pattern, outcome: Mutex::default() })
                .collect(),
        )
    }

    pub fn note_compiled(&self, method: MethodRef, is_shown: bool, decisions: &[Inlining]) {
        for command in &self.0 {
            if command.matches(method) {
                command.outcome.lock().has_listed |= is_shown || command.directive == Directive::Print;
            } else if decisions.iter().any(|decision| decision.is_inlined && command.matches(decision.callee)) {
                command.outcome.lock().inlined_into.insert(method.to_string());
            }
        }
    }

    pub fn note_failure(&self, method: MethodRef, reason: &str) {
        for command in self.0.iter().filter(|command| command.matches(method)) {
            command.outcome.lock().failure = Some(reason.into());
        }
    }

    /// The lines for standard error at exit.
    pub fn advice(&self) -> String {
        let mut text = String::new();
        for command in &self.0 {
            let (outcome, pattern) = (command.outcome.lock(), command.text());
            let is_print = command.directive == Directive::Print;
            if !outcome.has_listed {
                let (name, why) =
                    (if is_print { "print" } else { "show" }, command.why_nothing(outcome.failure.as_deref()));
                _ = writeln!(text, "derny: -XX:CompileCommand={name},{pattern} matched no compiled method. {why}");
            }
            if is_print && !outcome.inlined_into.is_empty() {
                let callers =
                    Vec::from_iter(outcome.inlined_into.iter().take(MOST_CALLERS).map(String::as_str)).join(", ");
                let further = outcome.inlined_into.len().saturating_sub(MOST_CALLERS);
                let rest = if further > 0 { format!(" and {further} more") } else { String::new() };
                _ = writeln!(text, "derny: {pattern} was inlined into {callers}{rest}");
            }
        }
        text
    }
}
