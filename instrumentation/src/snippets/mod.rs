//! Tools in Java: `--probes=Tool.java`, and the package `derny.probe` that they are written against.
//!
//! `natives` and `descriptions` are the API's native methods. `api_uses` finds out which of them a tool calls,
//! `hooks` finds its snippets, and `tool` plans them.

mod api_uses;
mod descriptions;
mod hooks;
mod natives;
mod tool;

use std::path::PathBuf;
use std::sync::Arc;

use derny_vm::probes::Tool;
pub use natives::find_native;

use crate::selection::Selection;
use crate::tool_flags::{Compile, ToolFlags};

/// Each may take a word in every object.
const MOST_JAVA_TOOLS: usize = 6;
const FORM: &str = "--probes=TOOL.java|TOOL.jar[,OPTION...]";

/// One `--probes`.
#[derive(Clone)]
struct Request {
    path: PathBuf,
    options: Vec<String>,
    /// A jar of its classes, if the tool is a source file.
    compiled: Option<Vec<u8>>,
}

impl Request {
    /// The path ends with its suffix, so it may hold commas.
    fn parse(value: &str) -> Option<Self> {
        let words = Vec::from_iter(value.split(','));
        let last_of_path = words.iter().position(|word| word.ends_with(".java") || word.ends_with(".jar"))?;
        let (path, options) = words.split_at(last_of_path + 1);
        Some(Self {
            path: path.join(",").into(),
            options: options.iter().map(|&option| option.into()).collect(),
            compiled: None,
        })
    }
}

#[derive(Default)]
pub(crate) struct Flags(Vec<Request>);

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[(FORM, "run a tool that is written in Java, whose @AtStart method gets the options; repeatable")]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        let ("--probes", value) = word.split_once('=').unwrap_or((word, "")) else { return Ok(false) };
        self.0.push(Request::parse(value).ok_or_else(|| format!("invalid option {word}: write {FORM}"))?);
        Ok(true)
    }

    fn compile_sources(&mut self, compile: Compile) -> Result<(), String> {
        if self.0.len() > MOST_JAVA_TOOLS {
            return Err(format!("--probes names {} tools, and at most {MOST_JAVA_TOOLS} can be on", self.0.len()));
        }
        for Request { path, .. } in &self.0 {
            std::fs::read(path).map_err(|error| format!("cannot read the tool {}: {error}", path.display()))?;
        }
        let is_source = |request: &&mut Request| request.path.extension().is_some_and(|suffix| suffix == "java");
        let sources = Vec::from_iter(self.0.iter_mut().filter(is_source));
        if !sources.is_empty() {
            let jars = compile(sources.iter().map(|request| request.path.clone()).collect())?;
            sources.into_iter().zip(jars).for_each(|(request, jar)| request.compiled = Some(jar));
        }
        Ok(())
    }

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        tool::create_all(&self.0, selection)
    }
}
