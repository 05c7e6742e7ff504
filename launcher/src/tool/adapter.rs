//! Makes a [`Tool`] into flags for the command line, and then into a tool for the VM.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock};

use derny_instrumentation::selection::Selection;
use derny_instrumentation::{ToolFlags, sampling};
use derny_vm::heap::Scope;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::object::Obj;
use derny_vm::probes as vm;
use derny_vm::threads::Thread;
use derny_vm::threads::safepoint::World;

use super::{Access, Event, Here, Needs, Object, Site, Synchronization, Tool, Wish};

/// A process has one tool in Rust.
static NEEDS: OnceLock<Needs> = OnceLock::new();
static HAS_VM: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn needs() -> Needs {
    NEEDS.get().copied().unwrap_or_default()
}

pub(super) fn has_vm() -> bool {
    HAS_VM.load(Acquire)
}

/// Holds the tool until the command line has been read.
pub struct Flags<T> {
    help: &'static [(&'static str, &'static str)],
    tool: RefCell<Option<T>>,
}

impl<T: Tool> Flags<T> {
    pub fn new(tool: T) -> Self {
        Self { help: tool.help(), tool: Some(tool).into() }
    }
}

impl<T: Tool> ToolFlags for Flags<T> {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        self.help
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        self.tool.get_mut().as_mut().map_or(Ok(false), |tool| tool.option(word))
    }

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn vm::Tool>>, String> {
        let Some(tool) = self.tool.take() else { return Ok(Vec::new()) };
        if NEEDS.get_or_init(|| tool.needs()).ids {
            vm::ids::reserve();
        }
        if needs().deaths {
            vm::ids::follow();
        }
        let (name, selection) = (tool.name().to_owned(), selection.clone());
        Ok(vec![Box::new(Adapter {
            name,
            selection,
            waiting: Some(tool).into(),
            started: OnceLock::new(),
            has_finished: false.into(),
        })])
    }
}

struct Adapter<T> {
    name: String,
    selection: Arc<Selection>,
    /// The tool moves from one to the other, as [`Tool::start`] may change it.
    waiting: Mutex<Option<T>>,
    started: OnceLock<T>,
    has_finished: AtomicBool,
}

impl<T> Adapter<T> {
    #[inline]
    fn tool(&self) -> &T {
        self.started.get().expect("events come after the start")
    }
}

#[inline]
fn here<'t>(at: &vm::Here<'t>) -> Here<'t> {
    Here(*at, PhantomData)
}

impl<T: Tool> vm::Tool for Adapter<T> {
    fn name(&self) -> &str {
        &self.name
    }

    fn needs(&self) -> vm::Needs {
        let Needs { synchronization, values, stacks, throws, .. } = needs();
        vm::Needs { synchronization, values, stacks, throws, counts: true, ..vm::Needs::default() }
    }

    fn prepare(&self, _: &mut Thread) -> Result<(), String> {
        let mut tool = self.waiting.lock().ok().and_then(|mut tool| tool.take()).expect("a tool is prepared once");
        HAS_VM.store(true, Release);
        if needs().sampling {
            sampling::claim(&self.name)?;
        }
        tool.start().map_err(|problem| format!("{} failed to start: {problem}", self.name))?;
        self.started.get_or_init(|| tool);
        Ok(())
    }

    fn finish(&self, _: &mut Thread, status: i32) -> i32 {
        self.has_finished.store(true, Release);
        let Err(problem) = self.tool().finish() else { return status };
        eprintln!("derny: {} failed at exit: {problem}", self.name);
        if status == 0 { 1 } else { status }
    }

    fn covers(&self, method: MethodRef) -> bool {
        self.selection.includes(method)
    }

    fn plan(&self, site: &vm::Site, wishes: &mut Vec<vm::Wish>) {
        let site = Site::wrap(site);
        wishes.extend(match (site.event() != Event::Other).then(|| self.tool().plan(site)) {
            None | Some(Wish::Nothing) => None,
            Some(Wish::Call) => Some(vm::Wish::Call { is_sampled: false }),
            Some(Wish::SampledCall) => {
                assert!(needs().sampling, "Wish::SampledCall takes Needs::sampling");
                Some(vm::Wish::Call { is_sampled: true })
            }
            Some(Wish::Count(counter)) => Some(vm::Wish::Count(counter.0)),
        });
        let is_read = matches!(site.event(), Event::FieldRead | Event::ArrayRead);
        if let Some(&vm::Wish::Call { is_sampled }) = wishes.last().filter(|_| is_read && needs().reads) {
            wishes.push(vm::Wish::CallAfterRead { is_sampled });
        }
    }

    fn access(&self, at: &vm::Here, site: &'static vm::Site, access: vm::Access) {
        self.tool().access(&here(at), Site::wrap(site), &Access { access, site });
    }

    fn was_read(&self, at: &vm::Here, site: &'static vm::Site, access: vm::Access) {
        let access = Access { access, site };
        self.tool().was_read(&here(at), Site::wrap(site), &access, access.value());
    }

    fn thrown(&self, at: &vm::Here, site: &'static vm::Site, exception: Obj) {
        self.tool().thrown(&here(at), Site::wrap(site), Object::new(exception));
    }

    fn allocated(&self, at: &vm::Here, site: &'static vm::Site, object: Obj) {
        self.tool().allocated(&here(at), Site::wrap(site), Object::new(object));
    }

    fn reached(&self, at: &vm::Here, site: &'static vm::Site) {
        self.tool().reached(&here(at), Site::wrap(site));
    }

    fn synchronized(&self, at: &vm::Here, edge: vm::Synchronization<Obj>) {
        if let Some(edge) = Synchronization::new(*at, edge) {
            self.tool().synchronized(&here(at), &edge);
        }
    }

    fn died(&self, ids: &[u64]) {
        if needs().deaths && !self.has_finished.load(Acquire) {
            ids.iter().for_each(|&id| self.tool().died(id));
        }
    }

    fn collected(&self, _: &mut World, collection: vm::Collection) {
        if !self.has_finished.load(Acquire) {
            self.tool().after_collection(collection.scope != Scope::Young);
        }
    }
}
