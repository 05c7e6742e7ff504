//! `--schedule`, and the flag by which `derny-lab explore` starts its VMs.

use std::path::PathBuf;
use std::sync::Arc;

use derny_vm::probes::Tool;

use super::file::Schedule;
use super::server::Server;
use super::tool::{Mode, ScheduleTool};
use crate::selection::Selection;
use crate::tool_flags::ToolFlags;

pub const SERVER_FLAG: &str = "--serve-exploration";

#[derive(Default)]
pub struct Flags {
    file: Option<PathBuf>,
    serves: bool,
}

impl ToolFlags for Flags {
    fn help(&self) -> &'static [(&'static str, &'static str)] {
        &[("--schedule=FILE", "replay the failing run that derny-lab explore has found")]
    }

    fn parse(&mut self, word: &str) -> Result<bool, String> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("--schedule", "") => return Err("--schedule needs a file: write --schedule=FILE".into()),
            ("--schedule", file) => self.file = Some(file.into()),
            (SERVER_FLAG, "") => self.serves = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn tools(&self, _: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String> {
        let mode = match (&self.file, self.serves) {
            (None, false) => return Ok(Vec::new()),
            (Some(_), true) => {
                return Err("derny-lab explore makes its own schedules; leave --schedule=FILE out".into());
            }
            (Some(path), false) => Mode::Replay { path: path.clone(), schedule: Schedule::read(path)? },
            (None, true) => Mode::serving(Server::connect().map_err(|error| format!("{SERVER_FLAG}: {error}"))?),
        };
        Ok(vec![Box::new(ScheduleTool::new(mode))])
    }
}
