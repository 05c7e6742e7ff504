//! Tools in Java: `--probes=Tool.java`, and the package `derny.probe` that they are written against.
//!
//! `api` serves the API's classes, whose sources are in `instrumentation/java`, and `natives` and `descriptions` are
//! their native methods. `loading` compiles and loads a tool, `hooks` finds its snippets, and `tool` plans them.

mod api;
mod descriptions;
mod hooks;
mod loading;
mod natives;
mod tool;

use std::path::PathBuf;
use std::sync::Arc;

pub use api::{api_class, api_jar};
use derny_vm::probes::Tool;
pub(crate) use loading::{compile_and_load, is_tool_class, program_part};
pub use natives::find_native;

use crate::ToolFlags;
use crate::selection::Selection;

/// Each may take a word in every object.
const MOST_JAVA_TOOLS: usize = 6;
const FORM: &str = "--probes=TOOL.java|TOOL.jar[,OPTION...]";

/// One `--probes`.
#[derive(Clone)]
struct Request {
    path: PathBuf,
    options: Vec<String>,
}

impl Request {
    /// The path ends with its suffix, so it may hold commas.
    fn parse(value: &str) -> Option<Self> {
        let words = Vec::from_iter(value.split(','));
        let last_of_path = words.iter().position(|word| word.ends_with(".java") || word.ends_with(".jar"))?;
        let (path, options) = words.split_at(last_of_path + 1);
        Some(Self { path: path.join(",").into(), options: options.iter().map(|&option| option.into()).collect() })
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

    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        if self.0.len() > MOST_JAVA_TOOLS {
            return Err(format!("--probes names {} tools, and at most {MOST_JAVA_TOOLS} can be on", self.0.len()));
        }
        tool::create_all(&self.0, selection)
    }
}
