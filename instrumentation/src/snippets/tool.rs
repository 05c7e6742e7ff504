//! One tool in Java, as the VM sees it.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use derny_vm::code::frames::java_frames;
use derny_vm::model::classes::{ClassRef, LoaderRef, MethodRef, known};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::{
    EdgeSnippet, Event, Needs, PerThread, ShadowWord, Site, Synchronization, Tool, Wish, ids, run_snippet_quietly,
    wrap_edge_snippet,
};
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{new_array, strings};
use derny_vm::threads::Thread;

use super::Request;
use super::api_uses::ApiUses;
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
    pub shadow: Option<ShadowWord>,
    pub thread_state: PerThread<RefCell<Option<Global>>>,
    loaded: OnceLock<Loaded>,
    /// For acquires and for releases, the form in which optimized code calls the snippet, if there is only one.
    wrapped: OnceLock<[Option<MethodRef>; 2]>,
}

struct Loaded {
    loader: LoaderRef,
    hooks: Vec<Hook>,
}

pub fn create_all(requests: &[Request], selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
    let tools = requests.iter().map(|request| JavaTool::new(request, selection)).collect::<Result<_, _>>()?;
    Ok(TOOLS.get_or_init(|| tools).iter().map(|tool| Box::new(tool) as Box<dyn Tool>).collect())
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
    fn new(request: &Request, selection: &Arc<Selection>) -> Result<Self, String> {
        let name = request.path.display().to_string();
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
            shadow: uses.shadows.then(ShadowWord::reserve),
            thread_state: PerThread::reserve().ok_or("too many tools are on")?,
            loaded: OnceLock::new(),
            wrapped: OnceLock::new(),
        })
    }

    fn has_loaded(&self, class: ClassRef) -> bool {
        self.loaded.get().is_some_and(|loaded| loaded.loader == class.loader)
    }

    fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.loaded.get().into_iter().flat_map(|loaded| &loaded.hooks)
    }

    fn hooks_for(&self, trigger: Trigger) -> impl Iterator<Item = &Hook> {
        self.hooks().filter(move |hook| hook.trigger == trigger)
    }

    fn has(&self, trigger: Trigger) -> bool {
        self.hooks_for(trigger).next().is_some()
    }

    pub fn is_sampled(&self) -> bool {
        self.hooks().any(|hook| hook.is_sampled)
    }

    fn start(&self, t: &mut Thread) -> Result<()> {
        descriptions::prepare(t)?;
        self.hooks().try_for_each(|hook| hook.method.class().initialize(t))?;
        let mut wrap = |trigger| match Vec::from_iter(self.hooks_for(trigger))[..] {
            [hook] if !hook.is_sampled => wrap_edge_snippet(t, hook.method),
            _ => Ok(None),
        };
        let wrapped = [wrap(Trigger::Acquire)?, wrap(Trigger::Release)?];
        self.wrapped.get_or_init(|| wrapped);
        for hook in self.hooks_for(Trigger::Start) {
            let class = known::STRING.get(t)?.array(t)?;
            let options = new_array(t, class, self.request.options.len() as i32)?;
            for (index, option) in self.request.options.iter().enumerate() {
                t.scope(|t| strings::new(t, option).map(|option| options.set_element(t, index, option)))?;
            }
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
        let is_on_access = |hook: &&Hook| matches!(hook.trigger, Trigger::Planned(event) if event.is_access());
        Needs {
            stacks: self.keeps_stacks,
            counts: self.counts,
            samples_all_accesses: self.hooks().filter(is_on_access).all(|hook| hook.is_sampled),
            ignores_allocations: !self.has(Trigger::Planned(Event::Allocation)),
            synchronization,
            java_on_synchronization: synchronization,
            ..Needs::default()
        }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        let name = &self.name;
        let classes = java_code::load(t, &self.request.path, self.request.compiled.as_deref())?;
        let hooks = hooks::find(&classes).map_err(|problem| format!("cannot use {name}: {problem}"))?;
        self.loaded.get_or_init(|| Loaded { loader: hooks[0].method.class().loader, hooks });
        if !self.request.options.is_empty() && !self.has(Trigger::Start) {
            return Err(format!("the options of {name} have no effect; give it an @AtStart method that takes them"));
        }
        if self.is_sampled() {
            sampling::claim(name)?;
        }
        self.start(t).map_err(|thrown| format!("{name} failed to start: {}", explain(t, thrown, Detail::StackTrace)))
    }

    fn finish(&self, t: &mut Thread, mut status: i32) -> i32 {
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
        self.selection.includes(method) && self.hooks().any(|hook| matches!(hook.trigger, Trigger::Planned(_)))
    }

    fn may_cover_library(&self) -> bool {
        self.selection.may_include_library()
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        let hooks = self.hooks_for(Trigger::Planned(site.event));
        wishes.extend(hooks.map(|hook| Wish::Snippet { method: hook.method, is_sampled: hook.is_sampled }));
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

    fn thread_detaching(&self, t: &Thread) {
        self.thread_state.get(t).map(RefCell::take);
    }
}
