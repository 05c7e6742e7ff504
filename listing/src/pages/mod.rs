//! `-XX:ListingDir`: an index, and a self-contained HTML page for each compilation.
//!
//! The `composer`, with `java_panes` and `code_panes`, turns a compilation into `content`, which `html` and `graph` mark
//! up. The scripts and the style sheet beside them are copied into each file. The profiler uses all of these too.

mod bytecode_text;
mod code_panes;
mod composer;
pub mod content;
pub mod folder;
mod graph;
pub mod html;
mod java_panes;
mod layers;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub use composer::Composer;
use content::Remark;
use derny_vm::base::options::{Directive, options};
use derny_vm::base::output::{self, Output};
use derny_vm::code::observers::{Compilation, NewCode, Observer};
use derny_vm::code::optimized::{Installed, Reason, Scope};
use derny_vm::probes::counters::Counter;
use derny_vm::runtime::tiering::is_directed;
use folder::Folder;
use parking_lot::Mutex;

use crate::SavedCode;

const FLAG: &str = "-XX:ListingDir";

struct Pages {
    index: Output,
    composer: Composer,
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
pub fn start(folder: &str, composer: Composer) -> Result<Box<dyn Observer>, String> {
    let folder = Folder::open(output::claim(Path::new(folder), FLAG)?, FLAG)?;
    let index = Output::create(folder.path.join(folder::INDEX), FLAG)?;
    index.write(html::index_start());
    let (written, counted) = Default::default();
    let state = State { folder, held: Some(Vec::new()), written, counted, failure: None, is_closed: false };
    Ok(Box::new(Pages { index, composer, state: state.into() }))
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
    fn add_event(&self, state: &mut State, id: u32, remark: &Remark) {
        state.write(id, html::remark(remark), false);
        self.index.write(html::index_event(id, remark));
    }
}

impl Observer for Pages {
    fn waits_for_program(&self) -> bool {
        true
    }

    fn installed(&self, new: NewCode) {
        self.composer.learn_symbols(new);
        if output::has_started() {
            self.state.lock().take_over_folder();
        }
        let Some(compilation) = new.compilation.filter(|&compilation| is_wanted(compilation)) else { return };
        let Some(page) = self.composer.page(&SavedCode::of(new), new.blob) else { return };
        let counters = java_panes::block_counters(&composer::methods_in(new.notes, compilation));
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
        self.add_event(state, installed.code.id, &Remark::of_trap(offset, scope, reason));
    }

    fn invalidated(&self, installed: Installed, reason: &str) {
        let state = &mut *self.state.lock();
        if state.written.contains_key(&installed.code.id) {
            self.add_event(state, installed.code.id, &Remark::of_invalidation(reason));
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
