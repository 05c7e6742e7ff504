//! One tool in Java, as the VM sees it.

use std::sync::{Arc, OnceLock};

use derny_vm::code::frames::java_frames;
use derny_vm::heap::Scope;
use derny_vm::model::classes::{ClassRef, LoaderRef, MethodRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::collections::{self, Occasion};
use derny_vm::probes::java_tools::{self, Storage};
use derny_vm::probes::{
    Collection, EdgeSnippet, Event, Needs, ShadowWord, Site, Synchronization, Tool, Wish, ids, run_snippet_quietly,
    wrap_edge_snippet,
};
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;
use derny_vm::threads::safepoint::World;

use super::Request;
use super::api_uses::ApiUses;
use super::backlog::Backlog;
use super::descriptions::{self, NO_SITE};
use super::hooks::{self, Hook, Trigger};
use crate::java_code::{self, Detail, explain};
use crate::sampling;
use crate::selection::Selection;

static TOOLS: OnceLock<Vec<JavaTool>> = OnceLock::new();

pub struct JavaTool {
    name: String,
    request: Request,
    selection: Arc<Selection>,
    keeps_stacks: bool,
    counts: bool,
    pub storage: Storage,
    loaded: OnceLock<Loaded>,
    /// For acquires and for releases, the form in which optimized code calls the snippet, if there is only one.
    wrapped: OnceLock<[Option<MethodRef>; 2]>,
}

struct Loaded {
    loader: LoaderRef,
    hooks: Vec<Hook>,
    backlog: Backlog,
}

pub fn create_all(requests: &[Request], selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
    let tools = requests.iter().enumerate().map(|(index, request)| JavaTool::new(index, request, selection));
    let tools = tools.collect::<Result<_, _>>()?;
    Ok(TOOLS.get_or_init(|| tools).iter().map(|tool| Box::new(tool) as Box<dyn Tool>).collect())
}

pub fn all() -> &'static [JavaTool] {
    TOOLS.get().map_or(&[], |tools| tools)
}

/// The tool whose code has called a native method. If there is only one, any code may speak for it.
#[inline]
pub fn calling_tool(t: &Thread) -> Option<&'static JavaTool> {
    match &TOOLS.get()?[..] {
        [only] => Some(only),
        tools => java_frames(t).find_map(|frame| tools.iter().find(|tool| tool.has_loaded(frame.method.class()))),
    }
}

impl JavaTool {
    fn new(index: usize, request: &Request, selection: &Arc<Selection>) -> Result<Self, String> {
        let name = request.file.path.display().to_string();
        let uses = request.compiled.as_deref().map_or(Ok(ApiUses::ALL), ApiUses::of);
        let uses = uses.map_err(|error| format!("cannot use {name}: {error}"))?;
        if uses.ids {
            ids::reserve();
        }
        if uses.race_reports {
            crate::races::enable_for_tools();
        }
        Ok(Self {
            name,
            request: request.clone(),
            selection: selection.clone(),
            keeps_stacks: uses.stacks,
            counts: uses.counters,
            storage: Storage { index, shadow: uses.shadows.then(ShadowWord::reserve) },
            loaded: OnceLock::new(),
            wrapped: OnceLock::new(),
        })
    }

    fn has_loaded(&self, class: ClassRef) -> bool {
        self.loaded.get().is_some_and(|loaded| loaded.loader == class.loader)
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.loaded.get().into_iter().flat_map(|loaded| &loaded.hooks)
    }

    fn hooks_for(&self, trigger: Trigger) -> impl Iterator<Item = &Hook> {
        self.hooks().filter(move |hook| hook.trigger == trigger)
    }

    fn backlog(&self) -> Option<&Backlog> {
        self.loaded.get().map(|loaded| &loaded.backlog)
    }

    fn has(&self, trigger: Trigger) -> bool {
        self.hooks_for(trigger).next().is_some()
    }

    pub fn is_sampled(&self) -> bool {
        self.hooks().any(|hook| hook.is_sampled)
    }

    fn start(&self, t: &mut Thread) -> Result<()> {
        descriptions::prepare(t)?;
        if self.has(Trigger::Death) {
            ids::follow();
        }
        if self.has(Trigger::Collection) {
            collections::guard_addresses();
        }
        // Optimized code makes the arguments of `@OnEnter` from these.
        known::OBJECT.get(t)?.array(t)?;
        known::BOXES.iter().try_for_each(|(_, field)| field.class.initialized(t).map(drop))?;
        self.hooks().try_for_each(|hook| hook.method.class().initialize(t))?;
        let mut wrap = |trigger| match Vec::from_iter(self.hooks_for(trigger))[..] {
            [hook] if !hook.is_sampled => wrap_edge_snippet(t, hook.method),
            _ => Ok(None),
        };
        let wrapped = [wrap(Trigger::Acquire)?, wrap(Trigger::Release)?];
        self.wrapped.get_or_init(|| wrapped);
        for hook in self.hooks_for(Trigger::Start) {
            let options = self.request.file.options_in_java(t)?;
            call(t, hook.method, &[options.into()])?;
        }
        Ok(())
    }
}

impl Tool for &'static JavaTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn needs(&self) -> Needs {
        let synchronization = self.has(Trigger::Acquire) || self.has(Trigger::Release);
        let is_on_access = |hook: &&Hook| hook.trigger.event().is_some_and(Event::is_access);
        Needs {
            stacks: self.keeps_stacks,
            counts: self.counts,
            samples_all_accesses: self.hooks().filter(is_on_access).all(|hook| hook.is_sampled),
            ignores_allocations: !self.has(Trigger::Planned(Event::Allocation)),
            ignores_blocks: !self.has(Trigger::Planned(Event::Block)),
            throws: self.has(Trigger::Planned(Event::Throw)),
            synchronization,
            java_on_synchronization: synchronization,
            ..Needs::default()
        }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        let name = &self.name;
        let classes = java_code::load(t, &self.request.file.path, self.request.compiled.as_deref())?;
        let hooks = hooks::find(&classes).map_err(|problem| format!("cannot use {name}: {problem}"))?;
        let methods = |trigger| hooks.iter().filter(|hook| hook.trigger == trigger).map(|hook| hook.method).collect();
        let backlog = Backlog::new(methods(Trigger::Collection), methods(Trigger::Death));
        let loader = hooks[0].method.class().loader;
        self.loaded.get_or_init(|| Loaded { loader, hooks, backlog });
        java_tools::register(loader, self.storage);
        if !self.request.file.options.is_empty() && !self.has(Trigger::Start) {
            return Err(format!("the options of {name} have no effect; give it an @AtStart method that takes them"));
        }
        if self.is_sampled() {
            sampling::claim(name)?;
        }
        self.start(t).map_err(|thrown| format!("{name} failed to start: {}", explain(t, thrown, Detail::StackTrace)))
    }

    fn finish(&self, t: &mut Thread, mut status: i32) -> i32 {
        self.catch_up(t, Occasion::Request);
        for hook in self.hooks_for(Trigger::Exit) {
            if let Err(thrown) = call(t, hook.method, &[]) {
                eprintln!("derny: {} failed at exit: {}", self.name, explain(t, thrown, Detail::StackTrace));
                status = if status == 0 { 1 } else { status };
            }
        }
        status
    }

    fn owns(&self, class: ClassRef) -> bool {
        java_code::is_tool_class(class)
    }

    fn covers(&self, method: MethodRef) -> bool {
        self.selection.includes(method) && self.hooks().any(|hook| hook.trigger.event().is_some())
    }

    fn may_cover_library(&self) -> bool {
        self.selection.may_include_library()
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        for &Hook { trigger, method, is_sampled } in self.hooks().filter(|it| it.trigger.event() == Some(site.event)) {
            wishes.push(match trigger {
                Trigger::After(_) => Wish::SnippetAfterRead { method, is_sampled },
                _ => Wish::Snippet { method, is_sampled },
            });
        }
    }

    fn wants_first_uses(&self, class: ClassRef) -> bool {
        !java_code::is_tool_class(class)
    }

    fn synchronized_in_java(&self, t: &mut Thread, edge: Synchronization<Handle>) {
        let Some(kind) = descriptions::sync_constant(edge.kind) else { return };
        for hook in self.hooks_for(if edge.is_acquire { Trigger::Acquire } else { Trigger::Release }) {
            if !hook.is_sampled || t.samples(edge.object.map(|object| object.get(t))) {
                let site = edge.site(t).map_or(NO_SITE, |site| site.id as i32);
                let arguments = [kind.into(), edge.object.into(), Value::Long(edge.offset as i64), site.into()];
                run_snippet_quietly(t, hook.method, &arguments);
            }
        }
    }

    fn edge_snippet(&self, site: &Site) -> Option<EdgeSnippet> {
        let (trigger, kind, index) = match site.event {
            Event::Acquire(kind) => (Trigger::Acquire, kind, 0),
            Event::Release(kind) => (Trigger::Release, kind, 1),
            _ => return None,
        };
        let Some(kind) = descriptions::sync_field(kind).filter(|_| self.has(trigger)) else {
            return Some(EdgeSnippet::Nothing);
        };
        Some(EdgeSnippet::Call(self.wrapped.get()?[index]?, kind))
    }

    fn died(&self, ids: &[u64]) {
        self.backlog().inspect(|backlog| backlog.add_deaths(ids));
    }

    fn collected(&self, _: &mut World, collection: Collection) {
        self.backlog().inspect(|backlog| backlog.add_collection(collection.scope != Scope::Young));
    }

    fn is_behind(&self) -> bool {
        self.backlog().is_some_and(|backlog| backlog.len() > 0)
    }

    fn catch_up(&self, t: &mut Thread, occasion: Occasion) -> bool {
        self.backlog().is_some_and(|backlog| backlog.tell(t, occasion))
    }
}
