//! `--count`: how often each method, block, edge, allocation and access has run.
//!
//! Each site gets a counter that generated code adds to, so no Rust runs until `report` reads them at exit.

mod report;

use std::sync::Arc;

use derny_vm::base::output::Output;
use derny_vm::model::classes::MethodRef;
use derny_vm::probes::counters::Counter;
use derny_vm::probes::{Event, Needs, Site, Tool, Wish};
use derny_vm::threads::Thread;
use parking_lot::Mutex;

use crate::selection::Selection;
use crate::tool_flags::ToolFlags;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Category {
    Methods,
    Blocks,
    Edges,
    Allocations,
    Accesses,
}

impl Category {
    const ALL: [Self; 5] = [Self::Methods, Self::Blocks, Self::Edges, Self::Allocations, Self::Accesses];

    fn name(self) -> &'static str {
        ["methods", "blocks", "edges", "allocations", "accesses"][self as usize]
    }

    fn of(event: Event) -> Option<Self> {
        match event {
            Event::Enter => Some(Self::Methods),
            Event::Block => Some(Self::Blocks),
            Event::Edge(_) => Some(Self::Edges),
            Event::Allocation => Some(Self::Allocations),
            _ => event.is_access().then_some(Self::Accesses),
        }
    }
}

#[derive(Default)]
pub struct Flags {
    categories: Vec<Category>,
    report: Option<String>,
}

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("--count=KINDS", "count methods, blocks, edges, allocations or accesses, and print the top at exit"),
            ("--count-report=FILE", "write all the counts as JSON Lines"),
        ]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("--count", names) => {
                for name in names.split(',').map(str::trim) {
                    let category = Category::ALL.into_iter().find(|category| category.name() == name);
                    self.categories.push(category.ok_or_else(|| {
                        let all = Category::ALL.map(Category::name).join(",");
                        format!("--count cannot count '{name}'; choose from --count={all}")
                    })?);
                }
            }
            ("--count-report", "") => return Err("--count-report needs a file: write --count-report=FILE".into()),
            ("--count-report", file) => self.report = Some(file.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn needs_native_reflection(&self) -> bool {
        self.categories.contains(&Category::Allocations)
    }

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        if self.categories.is_empty() {
            if self.report.is_some() {
                eprintln!("Derny warning: --count-report has no effect without --count, such as --count=methods");
            }
            return Ok(Vec::new());
        }
        Ok(vec![Box::new(Counting {
            categories: Category::ALL.into_iter().filter(|category| self.categories.contains(category)).collect(),
            report: self.report.as_ref().map(|file| Output::create(file, "--count-report")).transpose()?,
            selection: Arc::clone(selection),
            counters: Mutex::default(),
        })])
    }
}

struct Counting {
    categories: Vec<Category>,
    report: Option<Output>,
    selection: Arc<Selection>,
    /// With the numbers of their sites.
    counters: Mutex<Vec<(u32, Counter)>>,
}

impl Tool for Counting {
    fn name(&self) -> &str {
        "--count"
    }

    fn needs(&self) -> Needs {
        Needs {
            counts: true,
            ignores_allocations: !self.categories.contains(&Category::Allocations),
            samples_all_accesses: !self.categories.contains(&Category::Accesses),
            ..Needs::default()
        }
    }

    fn covers(&self, method: MethodRef) -> bool {
        self.selection.includes(method)
    }

    fn may_cover_library(&self) -> bool {
        self.selection.may_include_library()
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        if Category::of(site.event).is_some_and(|category| self.categories.contains(&category)) {
            let counter = Counter::default();
            self.counters.lock().push((site.id, counter));
            wishes.push(Wish::Count(counter));
        }
    }

    fn finish(&self, _: &mut Thread, status: i32) -> i32 {
        let (sites, counters): (Vec<u32>, Vec<Counter>) = self.counters.lock().iter().copied().unzip();
        let counts = sites.into_iter().zip(Counter::get_all(&counters));
        let entries = report::entries(counts.filter_map(|(site, count)| Some((Site::with_id(site)?, count))));
        if let Some(errors) = Output::standard_error() {
            errors.write(report::top_entries(&self.categories, &entries));
        }
        self.report.as_ref().map_or(status, |file| {
            report::write_json_lines(file, &self.categories, &entries);
            file.finish(status)
        })
    }
}
