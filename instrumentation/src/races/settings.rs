//! What the flags ask of the detector.

use super::policy::{Policy, Request};
use super::report_file::Summary;
use crate::java_code::WithOptions;

#[derive(Clone, Debug)]
pub enum PolicyChoice {
    BuiltIn(Policy),
    File(WithOptions),
}

impl PolicyChoice {
    pub fn parse(text: &str) -> Result<Self, String> {
        let choice =
            Policy::named(text).map(Self::BuiltIn).or_else(|| WithOptions::parse(text, &[".java"]).map(Self::File));
        choice.ok_or_else(|| format!("expected {} or the name of a .java file", Policy::names()))
    }

    /// Fails if its file cannot be read.
    pub fn check(&self) -> Result<(), String> {
        let Self::File(WithOptions { path, .. }) = self else { return Ok(()) };
        std::fs::read(path).map(drop).map_err(|error| format!("cannot read the policy {}: {error}", path.display()))
    }

    /// As it was given.
    pub(super) fn name(&self) -> String {
        match self {
            Self::BuiltIn(policy) => policy.name.into(),
            Self::File(file) => [&[file.path.display().to_string()], &file.options[..]].concat().join(","),
        }
    }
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
        let Request { rate, seed, longest_period } = self.request;
        let (rate, seed, period) = (Some(rate), Some(seed), Some(longest_period));
        Summary { rate, seed, period, policy: Some(self.policy.name()), ..Summary::default() }
    }
}
