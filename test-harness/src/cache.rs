//! Folders of compiled classes and expected output, kept between runs and named by what shaped them.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use libtest_mimic::Failed;

use crate::{Invocation, jdk};

/// One lock per folder, so that tests that need the same folder wait for one another and build it once.
static BUILDERS: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());

/// The folder for `inputs` and the JDK in use. `build` fills it the first time.
pub fn folder(
    label: &str,
    inputs: impl Hash,
    build: impl FnOnce(&Path) -> Result<(), Failed>,
) -> Result<PathBuf, Failed> {
    let home = jdk::home()?;
    let mut hasher = DefaultHasher::new();
    (inputs, &home, fs::read(home.join("release")).ok()).hash(&mut hasher);
    let cache = crate::kept_files().join("oracle");
    let folder = cache.join(format!("{label}-{:016x}", hasher.finish()));

    let builder = Arc::clone(BUILDERS.lock()?.entry(folder.clone()).or_default());
    let _turn = builder.lock()?;
    if !folder.exists() {
        fs::create_dir_all(&cache)?;
        let draft = tempfile::tempdir_in(&cache)?;
        build(draft.path())?;
        // Another test process may have got there first, with the same content.
        fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

/// What `java` prints on standard output. It must end with `status`.
pub fn java_output(invocation: &Invocation, status: i32) -> Result<String, Failed> {
    let kept = folder("output", (invocation, status), |folder| {
        Ok(fs::write(folder.join("stdout"), jdk::run("java", invocation, status)?.stdout)?)
    })?;
    Ok(fs::read_to_string(kept.join("stdout"))?)
}
