//! Finds the JDK whose class library is used.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::release::{ADVICE, Release};

pub struct Installation {
    pub home: PathBuf,
    /// Such as `17.0.15`.
    pub version: String,
    pub(crate) release: &'static Release,
}

impl Installation {
    /// The first of `chosen`, `JAVA_HOME` and the `java` on the `PATH` decides, even if it is unfit.
    pub fn find(chosen: Option<&Path>) -> Result<Self, String> {
        let from_variable = || env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let (home, origin) = (chosen.map(|home| (home.to_owned(), "--jdk")))
            .or_else(|| Some((from_variable()?.into(), "JAVA_HOME")))
            .or_else(|| Some((home_of_java_on_path()?, "the java on the PATH")))
            .ok_or_else(|| {
                format!("found no JDK: JAVA_HOME is not set, and there is no java on the PATH.\n{ADVICE}")
            })?;
        Self::at(&home).map_err(|problem| format!("{} (from {origin}) {problem}.\n{ADVICE}", home.display()))
    }

    fn at(home: &Path) -> Result<Self, String> {
        let home = home.canonicalize().map_err(|error| format!("cannot be opened: {error}"))?;
        let facts = fs::read_to_string(home.join("release"))
            .map_err(|error| format!("is not a JDK, as its release file cannot be read: {error}"))?;
        let version = facts.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="));
        let version = version.ok_or("is not a JDK, as its release file names no JAVA_VERSION")?.trim_matches('"');
        let release =
            Release::with_version(version).ok_or_else(|| format!("is JDK {version}, which is not supported"))?;
        Ok(Self { home, version: version.into(), release })
    }
}

fn home_of_java_on_path() -> Option<PathBuf> {
    let java = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join("java")).find(|java| java.is_file())?;
    Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned())
}
