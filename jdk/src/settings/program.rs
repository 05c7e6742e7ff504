//! The program to run, and how the library's launcher is told of it.

use std::ffi::OsString;

use crate::release::Release;

#[derive(Debug)]
pub struct Program {
    pub target: Target,
    /// For a source file they begin with its path, which is where the source launcher looks for it.
    pub arguments: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Class(String),
    Jar(String),
    /// `MODULE` or `MODULE/CLASS`.
    Module(String),
    SourceFile(String),
}

impl Program {
    pub(crate) fn is_source_file(&self) -> bool {
        matches!(self.target, Target::SourceFile(_))
    }

    /// The `mode` and `what` arguments of `sun.launcher.LauncherHelper.checkAndLoadMain`.
    pub(crate) fn launcher_request(&self, release: &Release) -> (i32, &str) {
        match &self.target {
            Target::Class(name) => (1, name),
            Target::Jar(path) => (2, path),
            Target::Module(name) => (3, name),
            Target::SourceFile(_) => (4, release.source_launcher),
        }
    }

    /// The value of `sun.java.command`.
    pub(crate) fn command(&self, release: &Release) -> String {
        let mut words = vec![self.launcher_request(release).1.into()];
        words.extend(self.arguments.iter().map(|argument| argument.to_string_lossy()));
        words.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_starts_with_what_is_launched() {
        let command = |target, version| {
            let program = Program { target, arguments: vec!["A.java".into(), "x".into()] };
            program.command(Release::with_version(version).unwrap())
        };
        assert_eq!(command(Target::Class("app.Main".into()), "17"), "app.Main A.java x");
        assert!(command(Target::SourceFile("A.java".into()), "17").ends_with(".launcher.Main A.java x"));
        assert!(command(Target::SourceFile("A.java".into()), "25").ends_with(".launcher.SourceLauncher A.java x"));
    }
}
