//! Where the programs that tests run are: Derny's own two, and those of the system.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Cargo puts a test in `PROFILE/deps` below its target folder, and the binaries in `PROFILE`.
static PROFILE_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let test = env::current_exe().expect("the test has an executable");
    test.ancestors().nth(2).expect("cargo has built the test").into()
});

/// The VM under test: the one that cargo has built, unless `DERNY_UNDER_TEST` names another.
pub fn derny() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let path = match env::var("DERNY_UNDER_TEST") {
            Err(_) => PROFILE_FOLDER.join("derny"),
            // Cargo runs tests in their crate's folder, but people write paths from the top of the repository.
            Ok(path) if path.contains('/') => crate::repository().join(path),
            Ok(name) => find_on_path(&name).unwrap_or_else(|| name.into()),
        };
        path.display().to_string()
    });
    &PATH
}

/// The `derny-lab` beside the VM under test, which is the one that runs that VM.
pub fn lab() -> &'static str {
    static PATH: LazyLock<String> =
        LazyLock::new(|| Path::new(derny()).with_file_name("derny-lab").display().to_string());
    &PATH
}

/// `target/tmp`, whose files stay after a run.
pub fn kept_files() -> PathBuf {
    PROFILE_FOLDER.with_file_name("tmp")
}

pub fn find_on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// A command for a program of the system. If `programs.txt` lists it and it is missing, the test fails and says what to
/// install.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut rows = include_str!("../programs.txt").lines().filter_map(|line| line.split_once(' '));
    if let Some((name, package)) = rows.find(|row| Path::new(row.0) == program.as_ref()) {
        let is_installed = find_on_path(name).is_some();
        assert!(is_installed, "{name} is missing: install the Debian package {package}, or let scripts/test do it");
    }
    Command::new(program.as_ref())
}
