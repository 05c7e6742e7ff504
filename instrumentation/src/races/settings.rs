//! What the flags ask of a live run.

use std::path::PathBuf;

use super::policy::{Policy, Request};
use super::report_file::Summary;

#[derive(Clone)]
pub enum PolicyChoice {
    BuiltIn(Policy),
    File(PathBuf),
}

#[derive(Clone)]
pub struct Settings {
    pub request: Request,
    pub policy: PolicyChoice,
    /// Whether the library's synchronization for its own sake orders the program too.
    pub keeps_all_edges: bool,
}

impl Settings {
    pub fn summary(&self) -> Summary {
        let policy = match &self.policy {
            PolicyChoice::BuiltIn(policy) => policy.name.into(),
            PolicyChoice::File(path) => path.display().to_string(),
        };
        let Request { rate, seed, longest_period } = self.request;
        let (rate, seed, period) = (Some(rate), Some(seed), Some(longest_period));
        Summary { rate, seed, period, policy: Some(policy), ..Summary::default() }
    }
}
