//! The scheduler as a tool: which sites are points of choice, and how a run begins and ends.

use std::path::PathBuf;
use std::sync::OnceLock;

use derny_classfile::{Insn, access};
use derny_vm::base::output::printable;
use derny_vm::code::frames::JavaFrame;
use derny_vm::model::classes::{MethodRef, known};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::probes::report::is_plumbing;
use derny_vm::probes::{self, Event, Needs, Site, Tool, Wish};
use derny_vm::runtime::program;
use derny_vm::threads::Thread;
use parking_lot::Mutex;

use super::baton::Baton;
use super::context::{Context, context_of};
use super::file::{Failure, Program, Schedule};
use super::guide::Guide;
use super::protocol::{Outcome, Plan, Setup};
use super::run::{Run, thread_name};
use super::server::{Child, Server};
use crate::java_code::{Frame, system_property};
use crate::races::{describe, racy_places};

known_members! {
    CLEANER_FACTORY = "jdk/internal/ref/CleanerFactory" {}
}

/// The method of `Thread` that hands an exception to its handler.
const DISPATCH_UNCAUGHT: &str = "dispatchUncaughtException";

pub enum Mode {
    Replay { path: PathBuf, schedule: Schedule },
    Serve { setup: Setup, server: Mutex<Server>, child: OnceLock<Child> },
}

pub struct ScheduleTool {
    mode: Mode,
    baton: &'static Baton,
    racy_places: Vec<Frame>,
    program: OnceLock<Program>,
}

impl Mode {
    pub fn serving(server: Server) -> Self {
        Self::Serve { setup: server.setup.clone(), server: Mutex::new(server), child: OnceLock::new() }
    }
}

fn dispatches_uncaught(method: MethodRef) -> bool {
    method.name() == DISPATCH_UNCAUGHT && known::THREAD.is(method.class())
}

impl ScheduleTool {
    pub fn new(mode: Mode) -> Self {
        let world = match &mode {
            Mode::Replay { schedule, .. } => schedule.world.clone(),
            Mode::Serve { setup, .. } => setup.world.clone(),
        };
        Self { mode, baton: Baton::install(world.epoch), racy_places: world.racy_places, program: OnceLock::new() }
    }

    /// Only an instruction's own access counts. What a bulk copy reports differs by tier.
    fn has_raced(&self, site: &Site) -> bool {
        use Insn::{ArrayLoad, ArrayStore, GetField, GetStatic, PutField, PutStatic};
        let (method, bci) = (site.method, usize::from(site.bci));
        let is_here =
            |place: &Frame| place.method == method.name() && *place == describe(JavaFrame { method, bci: Some(bci) });
        !site.field.is_some_and(|field| field.is(access::FINAL))
            && method.code_size() > 0
            && self.racy_places.iter().any(is_here)
            && matches!(
                method.body().code().at(bci).0,
                ArrayLoad(_) | ArrayStore(_) | GetField(_) | GetStatic(_) | PutField(_) | PutStatic(_)
            )
    }

    fn note_death(&self, t: &Thread) {
        let run = &mut *self.baton.run.lock();
        if run.failure.is_none() {
            run.failure = Some(Failure::Exception);
            run.story
                .iter_mut()
                .for_each(|story| story.push_back(format!("\"{}\" dies of an exception", thread_name(t))));
        }
    }

    /// Says how a replay differs from its `schedule`, now that it has ended.
    fn departure(run: &Run, schedule: &Schedule) -> Option<String> {
        let ending = run.failure.map_or("without a failure".into(), |failure| format!("with {failure}"));
        match schedule.turns.get(run.turns.len()) {
            Some(turn) => Some(format!(
                "it has ended {ending} before turn {}, at {}",
                run.turns.len() + 1,
                turn.at.as_deref().unwrap_or("the end of a thread")
            )),
            None if run.failure == Some(schedule.failure) => None,
            None if schedule.failure == Failure::Race => Some(format!("it has ended {ending}; a race takes --races")),
            None => Some(format!("it has ended {ending}, not with {}", schedule.failure)),
        }
    }
}

impl Tool for ScheduleTool {
    fn name(&self) -> &str {
        "--schedule"
    }

    fn needs(&self) -> Needs {
        Needs { stacks: true, pauses: true, ignores_allocations: true, ignores_blocks: true, ..Needs::default() }
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        // Otherwise its thread would be made whenever a file is first opened, and take the id of one of the program's.
        let cleaner = CLEANER_FACTORY.initialized(t);
        cleaner.map_err(|thrown| format!("the JDK's cleaner failed to start: {}", t.catch(thrown).class(t)))?;
        self.baton.end_boot();
        // Finding a field takes a lock, which may not be waited for under the run's.
        t.object().map(probes::virtual_threads::id_of);
        let (command, jdk) = (system_property(t, "sun.java.command")?, system_property(t, "java.runtime.version")?);
        let program = self.program.get_or_init(|| Program { command, jdk });
        let Mode::Replay { path, schedule } = &self.mode else { return Ok(()) };
        let refuse = |why: String| format!("cannot use the schedule {}: {}", path.display(), printable(&why));
        schedule.program.check(program).map_err(refuse)
    }

    fn begin(&self, t: &mut Thread) {
        let run = match &self.mode {
            Mode::Replay { schedule, .. } => {
                Run::new(schedule.seed, Guide::following(schedule.turns.clone(), true), false)
            }
            Mode::Serve { server, child, .. } => {
                let (request, pipe) = server.lock().serve(t).unwrap_or_else(|error| {
                    eprintln!("derny: cannot explore this program: {error}");
                    program::halt(1)
                });
                child.get_or_init(|| pipe);
                let tells_story = matches!(request.plan, Plan::Follow { tells_story: true, .. });
                Run::new(request.seed, Guide::new(request), tells_story)
            }
        };
        self.baton.begin(t, run);
    }

    fn finish(&self, _: &mut Thread, status: i32) -> i32 {
        let (mut run, racy_places) = (self.baton.end(), racy_places());
        let judges_races = !matches!(&self.mode, Mode::Serve { setup, .. } if !setup.judges_races);
        let race = (judges_races && !racy_places.is_empty()).then_some(Failure::Race);
        run.failure = run.failure.or((status != 0).then_some(Failure::Exit(status))).or(race);
        match &self.mode {
            // The program has not begun, and something has said why.
            _ if run.seats.is_empty() => status,
            Mode::Serve { child, .. } => child.get().expect("a run has begun").report(Outcome {
                program: self.program.get().cloned().unwrap_or_default(),
                failure: run.failure,
                turns: if run.failure.is_some() { std::mem::take(&mut run.turns) } else { Vec::new() },
                story: run.story.take().unwrap_or_default().into(),
                choices: if let Guide::Search(search) = &run.guide { search.choices } else { 0 },
                racy_places,
                depends_on_outside: run.depends_on_outside,
            }),
            Mode::Replay { schedule, .. } => match Self::departure(&run, schedule).filter(|_| !run.has_departed) {
                // A handler may have exited by itself.
                None if status == 0 && run.failure == Some(Failure::Exception) => 1,
                None => status,
                Some(problem) => {
                    eprintln!("derny: the run has departed from its schedule: {}", printable(&problem));
                    if status == 0 { 1 } else { status }
                }
            },
        }
    }

    fn covers(&self, method: MethodRef) -> bool {
        !is_plumbing(method) && context_of(method) == Context::Program
    }

    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>) {
        let pauses = match site.event {
            Event::Acquire(_) => true,
            Event::Enter | Event::Exit => dispatches_uncaught(site.method),
            event => event.is_access() && (site.mode != probes::Mode::Plain || self.has_raced(site)),
        };
        wishes.extend(pauses.then_some(Wish::Pause));
    }

    fn pause(&self, t: &mut Thread, site: &'static Site, object: Option<Handle>, offset: usize) {
        let target = object.map_or(0, |object| object.get(t).address() + offset);
        match site.event {
            Event::Enter => self.note_death(t),
            // The handler has printed the exception. Whatever the other threads would do now is no news.
            Event::Exit => program::halt(1),
            Event::Acquire(_) => self.baton.at_monitor(t, target),
            event => self.baton.before_access(t, target, !event.is_write()),
        }
    }
}
