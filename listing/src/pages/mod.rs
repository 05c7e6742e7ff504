//! `-XX:ListingDir`: an index, and a self-contained HTML page for each compilation.
//!
//! `java_panes` and `code_panes` turn a compilation into `content`, which `html` and `graph` mark up. The scripts and
//! the style sheet beside them are copied into each file.

mod bytecode_text;
mod code_panes;
mod content;
mod folder;
mod graph;
mod html;
mod java_panes;
mod layers;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use content::{Page, Remark, RemarkKind, Summary};
use derny_vm::base::options::{Directive, options};
use derny_vm::base::output::Output;
use derny_vm::base::{clock, output};
use derny_vm::code::notes::{Inlining, Note, Notes};
use derny_vm::code::observers::{Compilation, NewCode, Observer};
use derny_vm::code::optimized::{Installed, Reason, Scope};
use derny_vm::model::classes::MethodRef;
use derny_vm::probes::counters::Counter;
use derny_vm::runtime::tiering::is_directed;
use folder::Folder;
use java_panes::{links_to, short_name};
use parking_lot::Mutex;

use crate::describe::sources::Sources;
use crate::describe::{Describer, reason_name};
use crate::text::AssemblyOptions;

const FLAG: &str = "-XX:ListingDir";

struct Pages {
    index: Output,
    describer: Describer,
    options: AssemblyOptions,
    state: Mutex<State>,
}

struct State {
    folder: Folder,
    /// The writes that wait until the command line has been accepted. `None` after that.
    held: Option<Vec<(u32, String, bool)>>,
    /// The compilations that have a page, each with the offsets of the traps that it shows.
    written: HashMap<u32, Vec<u32>>,
    /// The pages that get block counts at exit, with the key of the row for each.
    counted: Vec<(u32, Vec<(String, Counter)>)>,
    /// The first one ends all writing, and is reported at exit.
    failure: Option<String>,
    is_closed: bool,
}

/// Makes the folder and its index. `%p` in the name is the process id.
pub fn start(folder: &str, assembly_options: &str, source_path: Vec<PathBuf>) -> Result<Box<dyn Observer>, String> {
    let syntax = AssemblyOptions::parse(assembly_options).map_err(|error| error.to_string())?.syntax;
    let folder = Folder::open(output::claim(Path::new(folder), FLAG)?)?;
    let index = Output::create(folder.path.join(folder::INDEX), FLAG)?;
    index.write(html::index_start());
    // A page has no use for addresses: jumps name their blocks, and constants what they stand for.
    let options = AssemblyOptions { syntax, stable: true, show_structs: false, ..AssemblyOptions::default() };
    let (written, counted) = Default::default();
    let state = State { folder, held: Some(Vec::new()), written, counted, failure: None, is_closed: false };
    Ok(Box::new(Pages { index, describer: Describer::new(Sources::new(source_path)), options, state: state.into() }))
}

fn cannot_write(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// `print` and `show` commands narrow the pages to their methods.
fn is_wanted(Compilation { request, .. }: Compilation) -> bool {
    let selecting = [Directive::Print, Directive::Show];
    !options().compile_commands.iter().any(|command| selecting.contains(&command.0))
        || selecting.into_iter().any(|directive| is_directed(request.method, directive))
}

fn summary(new: NewCode, Compilation { request, level }: Compilation) -> Summary {
    let tier = if level == 4 { "optimized" } else { "baseline" };
    Summary {
        id: request.id,
        method: request.method.to_string(),
        signature: request.method.signature(),
        tier: request.osr_bci.map_or(tier.into(), |bci| format!("{tier}, OSR at {bci}")),
        milliseconds: clock::uptime().as_millis(),
        bytecode_size: request.method.code_size(),
        code_size: new.bytes.len(),
        inlined: new.notes.inlining.iter().filter(|decision| decision.is_inlined).count(),
    }
}

fn inlining_remark(decision: &Inlining) -> Remark {
    Remark {
        kind: if decision.is_inlined { RemarkKind::Inlined } else { RemarkKind::NotInlined },
        depth: decision.depth,
        links: links_to(decision.caller, Some(decision.bci)),
        subject: short_name(decision.callee),
        reason: decision.reason.into(),
    }
}

/// The compiled method and those that are inlined into it.
fn methods_in(notes: &Notes, compilation: Compilation) -> Vec<MethodRef> {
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

impl State {
    /// From now on the folder is this run's.
    fn take_over_folder(&mut self) {
        if let Some(held) = self.held.take() {
            self.failure = self.folder.remove_stale_pages().err();
            held.into_iter().for_each(|(id, text, is_new)| self.write(id, text, is_new));
        }
    }

    fn write(&mut self, id: u32, text: String, is_new: bool) {
        if let Some(held) = &mut self.held {
            held.push((id, text, is_new));
        } else if self.failure.is_none() && !self.is_closed {
            let path = self.folder.path.join(html::page_name(id));
            let file = File::options().append(true).create_new(is_new).open(&path);
            self.failure =
                file.and_then(|mut file| file.write_all(text.as_bytes())).err().map(|error| cannot_write(&path, error));
        }
    }
}

impl Pages {
    fn page(&self, new: NewCode, compilation: Compilation, methods: &[MethodRef]) -> Page {
        let notes = new.notes;
        let source = java_panes::source_pane(methods, &mut self.describer.sources.lock());
        let mut panes = vec![source, java_panes::bytecode_pane(methods)];
        panes.extend(code_panes::code_panes(notes, &self.describer.describe(new, &self.options).code, &self.options));
        let blocks = notes
            .entries
            .iter()
            .filter_map(|(_, note)| if let Note::Block(block) = note { Some(block.clone()) } else { None });
        let inlining = notes.inlining.iter().map(inlining_remark).collect();
        Page { summary: summary(new, compilation), panes, blocks: blocks.collect(), inlining }
    }

    fn add_event(&self, state: &mut State, id: u32, remark: &Remark) {
        state.write(id, html::remark(remark), false);
        // The index has room for one word, and the trap before an invalidation has told the reason.
        let word = if remark.kind == RemarkKind::Trap { &remark.reason } else { "invalidated" };
        self.index.write(html::index_event(id, word));
    }
}

impl Observer for Pages {
    fn waits_for_program(&self) -> bool {
        true
    }

    fn installed(&self, new: NewCode) {
        self.describer.learn_symbols(new);
        if output::has_started() {
            self.state.lock().take_over_folder();
        }
        let Some(compilation) = new.compilation.filter(|&compilation| is_wanted(compilation)) else { return };
        let methods = methods_in(new.notes, compilation);
        let (page, counters) = (self.page(new, compilation, &methods), java_panes::block_counters(&methods));
        let (id, text) = (page.summary.id, html::page(&page));
        let state = &mut *self.state.lock();
        state.write(id, text, true);
        self.index.write(html::index_row(&page.summary));
        state.written.insert(id, Vec::new());
        state.counted.extend((!counters.is_empty()).then_some((id, counters)));
    }

    fn trapped(&self, installed: Installed, offset: u32, scope: &Scope, reason: Reason) {
        let state = &mut *self.state.lock();
        let Some(traps) = state.written.get_mut(&installed.code.id).filter(|traps| !traps.contains(&offset)) else {
            return;
        };
        traps.push(offset);
        let remark = Remark {
            kind: RemarkKind::Trap,
            depth: 0,
            links: format!("{} {}", links_to(scope.method, Some(scope.bci)), code_panes::instruction_key(offset)),
            subject: format!("at {} ms in {}@{}", clock::uptime().as_millis(), short_name(scope.method), scope.bci),
            reason: reason_name(reason),
        };
        self.add_event(state, installed.code.id, &remark);
    }

    fn invalidated(&self, installed: Installed, reason: &str) {
        let state = &mut *self.state.lock();
        if state.written.contains_key(&installed.code.id) {
            let subject = format!("at {} ms", clock::uptime().as_millis());
            let remark = Remark {
                kind: RemarkKind::Invalidation,
                depth: 0,
                links: String::new(),
                subject,
                reason: reason.into(),
            };
            self.add_event(state, installed.code.id, &remark);
        }
    }

    fn exiting(&self) -> Result<(), String> {
        let state = &mut *self.state.lock();
        state.take_over_folder();
        if state.written.is_empty() {
            eprintln!(
                "derny: {} has no pages, because no method that you asked for was compiled; -Xcomp compiles all",
                state.folder.path.display()
            );
        }
        for (id, counters) in std::mem::take(&mut state.counted) {
            let counts = counters.iter().map(|(key, counter)| html::block_count(key, counter.get()));
            state.write(id, String::from_iter(counts), false);
        }
        // The process may end at any moment now, which must not be in the middle of a file.
        state.is_closed = true;
        state.failure.clone().map_or(Ok(()), Err).and(self.index.close())
    }
}
