//! `--probes-in`: which methods the tools watch.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::base::options::MethodPattern;
use derny_vm::model::classes::{MethodRef, Trait};
use derny_vm::probes::{Needs, Site, Tool, Wish};
use derny_vm::threads::Thread;

#[derive(Debug)]
struct Pattern {
    text: String,
    excludes: bool,
    methods: MethodPattern,
    has_matched: AtomicBool,
}

/// Without a pattern that includes something, it starts from every class outside the JDK.
#[derive(Debug, Default)]
pub struct Selection(Vec<Pattern>);

impl Selection {
    /// Adds the patterns in the value of one `--probes-in`.
    pub fn add(&mut self, patterns: &str) -> Result<(), String> {
        for text in patterns.split(',').map(str::trim) {
            let name = text.strip_prefix('!').unwrap_or(text);
            let (class, method) = name.split_once("::").unwrap_or((name, "*"));
            if [class, method].iter().any(|part| part.is_empty() || part.trim_matches('*').contains(['*', ':', '!'])) {
                return Err(format!(
                    "--probes-in: '{text}' is not a pattern; write one like com.acme.*, Foo::bar, !Foo or *, \
                     with * only at the start or the end of a name"
                ));
            }
            let methods = MethodPattern::new(class.replace('.', "/"), method);
            self.0.push(Pattern { text: text.into(), excludes: name != text, methods, has_matched: false.into() });
        }
        Ok(())
    }

    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }

    /// A hidden class, such as a lambda's, has no source and is never selected.
    pub fn includes(&self, method: MethodRef) -> bool {
        !method.class().has(Trait::Hidden)
            && self.includes_name(method.class().name(), method.name(), method.class().is_in_jdk())
    }

    /// `class` is a name in internal form.
    pub(crate) fn includes_name(&self, class: &str, method: &str, is_in_jdk: bool) -> bool {
        let (mut is_included, mut is_excluded) = (!is_in_jdk && self.0.iter().all(|pattern| pattern.excludes), false);
        for pattern in self.0.iter().filter(|pattern| pattern.methods.matches(class, method)) {
            pattern.has_matched.store(true, Relaxed);
            *if pattern.excludes { &mut is_excluded } else { &mut is_included } = true;
        }
        is_included && !is_excluded
    }

    /// Whether a pattern may include a class of the core library, whether or not that has been loaded.
    pub fn may_include_library(&self) -> bool {
        self.0.iter().filter(|pattern| !pattern.excludes).any(|pattern| {
            let start = pattern.methods.class.split('*').next().unwrap_or_default();
            let overlaps = |package: &&str| start.starts_with(package) || package.starts_with(start);
            ["java/", "javax/", "jdk/", "sun/", "com/sun/"].iter().any(overlaps)
        })
    }

    /// The patterns that no method has matched so far.
    fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|pattern| !pattern.has_matched.load(Relaxed)).map(|pattern| pattern.text.as_str())
    }
}

/// Warns at exit of the patterns that have matched nothing. It is a tool only so as to hear of the exit.
pub struct Reminder(pub Arc<Selection>);

impl Tool for Reminder {
    fn name(&self) -> &str {
        "--probes-in"
    }

    fn needs(&self) -> Needs {
        Needs { samples_all_accesses: true, ignores_allocations: true, ..Needs::default() }
    }

    fn finish(&self, _: &mut Thread, status: i32) -> i32 {
        for pattern in self.0.unmatched() {
            eprintln!(
                "Derny warning: --probes-in: '{pattern}' matched no method that ran; \
                 name a class with its package, as in com.acme.Main, com.acme.* or *.Main::run"
            );
        }
        status
    }

    fn covers(&self, _: MethodRef) -> bool {
        false
    }

    fn plan(&self, _: &Site, _: &mut Vec<Wish>) {}
}

#[cfg(test)]
mod tests {
    use super::Selection;

    #[test]
    fn only_patterns_that_can_match_a_library_class_may_include_one() {
        let may_include = |patterns| {
            let mut selection = Selection::default();
            selection.add(patterns).unwrap();
            selection.may_include_library()
        };
        for patterns in ["*", "*Buffer", "ja*", "java.lang.Number", "Main,sun.nio.*::get", "com.*"] {
            assert!(may_include(patterns), "{patterns}");
        }
        for patterns in ["Main", "com.acme.*", "javassist.*", "!java.*"] {
            assert!(!may_include(patterns), "{patterns}");
        }
    }
}
