//! `--races-suppress`: the rules that keep races out of the report.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::base::options::matches_wildcards as matches;

use super::report_file::Frame;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Anywhere,
    Top,
    Lazy,
}

struct Rule {
    scope: Scope,
    pattern: String,
    text: String,
    hits: &'static AtomicU64,
}

#[derive(Default)]
pub struct Suppressions(Vec<Rule>);

impl Suppressions {
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self, String> {
        let mut all = Self::default();
        for path in paths.iter().map(AsRef::as_ref) {
            let name = path.display();
            let bytes = std::fs::read(path).map_err(|error| format!("cannot read the suppressions {name}: {error}"))?;
            // A byte order mark overrides the encoding.
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
                all.add(line).map_err(|problem| format!("{name}:{number}: {problem}"))?;
            }
        }
        Ok(all)
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let rule = line.split('#').next().unwrap_or(line).trim_start_matches('\u{feff}').trim();
        let (word, pattern) = rule.split_once(':').map_or((rule, ""), |(word, rest)| (word.trim(), rest.trim()));
        let is_pattern = !pattern.is_empty() && !pattern.contains(|c: char| c.is_whitespace() || ":/(".contains(c));
        let scope = match word {
            _ if rule.is_empty() => return Ok(()),
            "race" if is_pattern => Scope::Anywhere,
            "race_top" if is_pattern => Scope::Top,
            "lazy" if is_pattern => Scope::Lazy,
            _ => {
                return Err(format!(
                    "'{rule}' is not a rule; write one like race:com.acme.Stats.*, race_top:com.acme.Log.append \
                     or lazy:com.acme.Table.cached"
                ));
            }
        };
        let text = format!("{word}:{pattern}");
        if self.0.iter().all(|known| known.text != text) {
            self.0.push(Rule { scope, pattern: pattern.into(), text, hits: Box::leak(Box::default()) });
        }
        Ok(())
    }

    /// The hits of the first rule that suppresses the race, for the caller to add to.
    pub(super) fn suppressing(&self, location: &str, stacks: [&[Frame]; 2]) -> Option<&'static AtomicU64> {
        let suppresses = |rule: &&Rule| {
            let names = |frame: &Frame| matches(&rule.pattern, &format!("{}.{}", frame.class, frame.method));
            match rule.scope {
                Scope::Anywhere => matches(&rule.pattern, location) || stacks.into_iter().flatten().any(names),
                Scope::Top => stacks.iter().filter_map(|stack| stack.first()).any(names),
                // Only a Java tool reports races on such a field.
                Scope::Lazy => matches(&rule.pattern, location),
            }
        };
        self.0.iter().find(suppresses).map(|rule| rule.hits)
    }

    /// The hits of the first rule that makes the field lazy. They count the instructions that access it.
    pub(super) fn making_lazy(&self, location: impl Fn() -> String) -> Option<&'static AtomicU64> {
        self.0
            .iter()
            .find(|rule| rule.scope == Scope::Lazy && matches(&rule.pattern, &location()))
            .map(|rule| rule.hits)
    }

    pub(super) fn hits(&self) -> BTreeMap<String, u64> {
        self.0.iter().map(|rule| (rule.text.clone(), rule.hits.load(Relaxed))).collect()
    }
}
