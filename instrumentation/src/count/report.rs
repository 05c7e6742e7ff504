//! The counts at exit: the top ones for people, and all of them as JSON Lines.

use std::cmp::Reverse;
use std::fmt::Write;

use derny_classfile::{Insn, descriptor};
use derny_vm::base::output::{Output, printable};
use derny_vm::probes::{Event, Site};
use serde::Serialize;

use super::Category;
use crate::json::json_line;

const VERSION: u32 = 1;
/// How many entries of each category are printed.
const TOP: usize = 10;

/// One line of the report. Entries sort in the order of these fields.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Entry {
    #[serde(skip)]
    category: Category,
    count: Reverse<i64>,
    kind: &'static str,
    class: String,
    method: &'static str,
    descriptor: &'static str,
    bci: u16,
    file: Option<&'static str>,
    line: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_bci: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_line: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocates: Option<String>,
}

/// Those of the sites that have run, sorted.
pub fn entries(counts: impl Iterator<Item = (&'static Site, i64)>) -> Vec<Entry> {
    let mut entries = Vec::from_iter(counts.filter(|&(_, count)| count != 0).filter_map(entry));
    entries.sort_unstable();
    entries
}

fn entry((site, count): (&'static Site, i64)) -> Option<Entry> {
    let (category, method) = (Category::of(site.event)?, &site.method);
    let target_bci = if let Event::Edge(target) = site.event { Some(target) } else { None };
    Some(Entry {
        category,
        count: Reverse(count),
        kind: match category {
            Category::Methods => "method",
            Category::Blocks => "block",
            Category::Edges => "edge",
            Category::Allocations => "allocation",
            Category::Accesses if site.event.is_write() => "write",
            Category::Accesses => "read",
        },
        class: method.class().to_string(),
        method: method.name(),
        descriptor: method.descriptor(),
        bci: site.bci,
        file: method.file().and_then(|file| file.source_file()),
        line: site.line(),
        target_bci,
        target_line: target_bci.and_then(|bci| method.line(bci.into())),
        field: site.field.map(|field| format!("{field:?}")),
        allocates: (category == Category::Allocations).then(|| allocated_type(site)).flatten(),
    })
}

/// `None` where a call allocates, as `clone` does.
fn allocated_type(site: &Site) -> Option<String> {
    let named = |index| match site.method.pool().class_name(index) {
        array if array.starts_with('[') => descriptor::java_name(array),
        class => class.replace('/', "."),
    };
    match site.method.existing_body()?.code.at(site.bci.into()).0 {
        Insn::New(class) | Insn::NewMultiArray(class, _) => Some(named(class)),
        Insn::NewReferenceArray(class) => Some(named(class) + "[]"),
        Insn::NewArray(kind) => Some(format!("{kind:?}[]").to_lowercase()),
        _ => None,
    }
}

impl Entry {
    /// `Foo::bar@12 (Foo.java:7)  read Foo.x`
    fn text(&self) -> String {
        let bci = if self.category == Category::Methods { String::new() } else { format!("@{}", self.bci) };
        let line = self.line.map_or(String::new(), |line| format!(":{line}"));
        let source = self.file.map_or(String::new(), |file| format!(" ({file}{line})"));
        let detail = match (self.category, self.target_bci, &self.allocates) {
            (Category::Accesses, ..) => format!("  {} {}", self.kind, self.field.as_deref().unwrap_or("an element")),
            (_, Some(target), _) => format!("  to @{target}"),
            (_, _, Some(class)) => format!("  new {class}"),
            _ => String::new(),
        };
        format!("{}::{}{bci}{source}{detail}", self.class, self.method)
    }
}

pub fn top_entries(categories: &[Category], entries: &[Entry]) -> String {
    let mut text = String::new();
    for &category in categories {
        let own = || entries.iter().filter(move |entry| entry.category == category);
        let (total, sites) = (own().map(|entry| entry.count.0).sum::<i64>(), own().count());
        let plural = if sites == 1 { "" } else { "s" };
        _ = writeln!(text, "Counted {}: {total} at {sites} site{plural}", category.name());
        for entry in own().take(TOP) {
            let share = 100.0 * entry.count.0 as f64 / total as f64;
            _ = writeln!(text, "{:>14} {share:>5.1}%  {}", entry.count.0, printable(&entry.text()));
        }
    }
    text
}

pub fn write_json_lines(file: &Output, categories: &[Category], entries: &[Entry]) {
    let counted = Vec::from_iter(categories.iter().map(|category| category.name()));
    file.write(json_line(&serde_json::json!({
        "kind": "header", "format": "derny-counts", "version": VERSION,
        "derny": env!("CARGO_PKG_VERSION"), "counted": counted,
    })));
    entries.chunks(1000).for_each(|entries| file.write(String::from_iter(entries.iter().map(json_line))));
}
