//! Finds the JDK whose class library is used.
//!
//! It must not need a running VM, since the launcher asks before there is one.

use std::path::{Path, PathBuf};
use std::{env, fs};

use derny_classfile::version::JAVA_17;

use crate::class_path::Image;
use crate::release::{ADVICE, Release};

pub struct Installation {
    pub home: PathBuf,
    /// Such as `17.0.15`, or just `17` if the JDK has no `release` file.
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

    /// The options that `jlink --add-options` has stored. A damaged image is left for the boot to report.
    pub fn built_in_options(&self) -> Option<Box<[u8]>> {
        Image::open(&self.home.join("lib/modules")).and_then(|image| image.read_options()).ok()?
    }

    fn at(home: &Path) -> Result<Self, String> {
        let home = home.canonicalize().map_err(|error| format!("cannot be opened: {error}"))?;
        let version = declared_version(&home).map_or_else(|| version_of_classes(&home), Ok)?;
        let release =
            Release::with_version(&version).ok_or_else(|| format!("is JDK {version}, which is not supported"))?;
        Ok(Self { home, version, release })
    }
}

fn declared_version(home: &Path) -> Option<String> {
    let facts = fs::read_to_string(home.join("release")).ok()?;
    Some(facts.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?.trim_matches('"').to_owned())
}

/// Some packages leave the `release` file out. A JDK's own classes have the newest format that it knows.
fn version_of_classes(home: &Path) -> Result<String, String> {
    let object = Image::open(&home.join("lib/modules"))
        .and_then(|image| image.read_class("java.base", "java/lang/Object"))
        .map_err(|error| format!("is not a JDK, as it has no release file and lib/modules cannot be read: {error}"))?;
    let major = object.and_then(|bytes| Some(u16::from_be_bytes(*bytes.get(6..)?.first_chunk()?)));
    let major = major.ok_or("is not a JDK, as its lib/modules lacks java.lang.Object")?;
    Ok(major.saturating_sub(JAVA_17 - 17).to_string())
}

fn home_of_java_on_path() -> Option<PathBuf> {
    let java = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join("java")).find(|java| java.is_file())?;
    Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned())
}
