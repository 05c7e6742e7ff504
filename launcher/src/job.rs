//! A VM that runs no program, but one job of Derny's own.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use derny_instrumentation::selection::Selection;
use derny_instrumentation::tools_on_trace;
use derny_jdk::{Extension, Settings};
use derny_vm::base::options::Options;
use derny_vm::model::classes::MethodRef;
use derny_vm::probes::{self, Needs, Site, Tool, Wish};
use derny_vm::threads::Thread;

use crate::{COMPILERS, java_api, tool_compiler};

/// The job comes after the `tools` have been prepared, and gives the status with which the process ends. This function
/// returns only if the VM does not start.
pub(crate) fn run(
    settings: Settings,
    mut tools: Vec<Box<dyn Tool>>,
    job: impl FnOnce(&mut Thread) -> i32 + Send + 'static,
) -> Result<Infallible, String> {
    tools.push(Box::new(Job(Mutex::new(Some(job)))));
    probes::install(tools)?;
    derny_jdk::run(settings, Options::default(), COMPILERS)
}

/// For `derny-lab replay`, with `--probes` and `--figures` in `words`.
pub fn run_on_trace(
    words: &[String],
    job: impl FnOnce(&mut Thread) -> i32 + Send + 'static,
) -> Result<Infallible, String> {
    let (mut tools, selection) = (Vec::new(), Arc::new(Selection::default()));
    for mut flags in derny_instrumentation::replay_flags() {
        words.iter().try_for_each(|word| flags.parse(word).map(drop))?;
        flags.compile_sources(&|sources| tool_compiler::compile(sources, None))?;
        tools.extend(flags.tools(&selection)?);
    }
    let extension = Some(Extension { find_native: tools_on_trace::find_native, ..java_api::API });
    run(Settings { extension, ..Settings::default() }, tools, job)
}

/// It is a tool only to get a turn once the VM has booted.
struct Job<F>(Mutex<Option<F>>);

impl<F: FnOnce(&mut Thread) -> i32 + Send> Tool for Job<F> {
    fn name(&self) -> &str {
        "Derny's own job"
    }

    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        let status = self.0.lock().ok().and_then(|mut job| job.take()).expect("a tool is prepared once")(t);
        // SAFETY: it only ends the process. In a child, what the parent has buffered or registered is not to be finished.
        unsafe { libc::_exit(status) }
    }

    fn covers(&self, _: MethodRef) -> bool {
        false
    }

    fn plan(&self, _: &Site, _: &mut Vec<Wish>) {}
}
