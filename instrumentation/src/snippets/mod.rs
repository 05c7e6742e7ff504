//! Tools in Java: `--probes=Tool.java`, and the package `derny.probe` that they are written against.
//!
//! `natives` and `descriptions` are the API's native methods. `api_uses` finds out which of them a tool calls,
//! `hooks` finds its snippets, and `tool` plans them. `backlog` holds what collections have yet to tell it.
//! [`replay`] runs the same tools on a trace.

mod api_uses;
mod backlog;
mod descriptions;
mod hooks;
mod natives;
pub mod replay;
mod tool;

use std::sync::Arc;

use derny_vm::probes::Tool;
use derny_vm::probes::java_tools::MOST_JAVA_TOOLS;
pub use natives::find_native;

use crate::java_code::WithOptions;
use crate::selection::Selection;
use crate::tool_flags::{Compile, ToolFlags};

const FORM: &str = "--probes=TOOL.java|TOOL.jar[,OPTION...]";

/// One `--probes`.
#[derive(Clone)]
struct Request {
    file: WithOptions,
    /// A jar of its classes, if the tool is a source file.
    compiled: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Flags(Vec<Request>);

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[(FORM, "run a tool that is written in Java, whose @AtStart method gets the options; repeatable")]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        let ("--probes", value) = word.split_once('=').unwrap_or((word, "")) else { return Ok(false) };
        let file = WithOptions::parse(value, &[".java", ".jar"]);
        let file = file.ok_or_else(|| format!("invalid option {word}: write {FORM}"))?;
        self.0.push(Request { file, compiled: None });
        Ok(true)
    }

    fn compile_sources(&mut self, compile: Compile) -> Result<(), String> {
        if self.0.len() > MOST_JAVA_TOOLS {
            return Err(format!("--probes names {} tools, and at most {MOST_JAVA_TOOLS} can be on", self.0.len()));
        }
        for WithOptions { path, .. } in self.0.iter().map(|request| &request.file) {
            std::fs::read(path).map_err(|error| format!("cannot read the tool {}: {error}", path.display()))?;
        }
        let is_source = |request: &&mut Request| request.file.path.extension().is_some_and(|suffix| suffix == "java");
        let sources = Vec::from_iter(self.0.iter_mut().filter(is_source));
        if !sources.is_empty() {
            let jars = compile(sources.iter().map(|request| request.file.path.clone()).collect())?;
            sources.into_iter().zip(jars).for_each(|(request, jar)| request.compiled = Some(jar));
        }
        Ok(())
    }

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        tool::create_all(&self.0, selection)
    }
}
