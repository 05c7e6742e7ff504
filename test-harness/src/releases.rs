//! The JDKs that the tests use beside the usual one. `scripts/prerequisites.sh` looks in the same places, and fills
//! those in `target/`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use libtest_mimic::Failed;

/// Whether `home` is a JDK with a compiler, whose version starts with `feature`.
pub fn is_release(home: &Path, feature: u32) -> bool {
    fs::read_to_string(home.join("release")).is_ok_and(|facts| facts.contains(&format!("JAVA_VERSION=\"{feature}")))
        && home.join("bin/javac").is_file()
}

/// Any update of a release.
pub fn home_of(feature: u32) -> Result<PathBuf, Failed> {
    let variable = format!("DERNY_JDK{feature}");
    if let Some(named) = env::var_os(&variable).filter(|home| !home.is_empty()).map(PathBuf::from) {
        let mistake = format!("{variable} is {named:?}, not a JDK {feature}");
        return if is_release(&named, feature) { Ok(named) } else { Err(mistake.into()) };
    }
    let installed = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten().map(|entry| entry.path());
    let fetched = crate::repository().join(format!("target/jdk{feature}/lib/jvm"));
    let found = installed.chain([fetched]).find(|home| is_release(home, feature));
    Ok(found.ok_or(format!("no JDK {feature}: set {variable} to its folder, or let scripts/test install one"))?)
}

/// The versions in `updates.txt`.
pub fn updates() -> impl Iterator<Item = &'static str> {
    include_str!("../updates.txt").lines().filter(|line| !line.starts_with('#'))
}

pub fn home_of_update(version: &str) -> Result<PathBuf, Failed> {
    let home = crate::repository().join(format!("target/jdk-updates/{version}/lib/jvm"));
    if home.is_dir() { Ok(home) } else { Err(format!("no JDK {version}: let scripts/test install it").into()) }
}
