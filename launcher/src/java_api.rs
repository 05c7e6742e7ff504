//! Puts the packages `derny` and `derny.probe` where tools and source-file programs find them.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use derny_instrumentation::{find_native, java_code};
use derny_jdk::{Extension, Settings};
use tempfile::TempDir;

pub const API: Extension = Extension { name: "derny-api.jar", read_class: java_code::api_class, find_native };

pub fn add_to_boot_loader(settings: &mut Settings) {
    settings.extension = Some(API);
}

/// The JDK's source launcher compiles only against files, so the classes go into a temporary folder, which is removed
/// when the result is dropped or the VM exits. A jar would cost every program the start of the zip file system.
///
/// Where nothing can be written, the compiler goes without the API, as most programs have no use for it.
pub fn offer_to_source_file(settings: &mut Settings) -> Option<TempDir> {
    add_to_boot_loader(settings);
    let folder = write_classes().ok()?;
    let property = |name| settings.properties.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str());
    // What javac would use without the option.
    let usual = property("env.class.path").or_else(|| property("java.class.path")).unwrap_or_default();
    settings.source_launcher_arguments = vec!["--class-path".into(), format!("{usual}:{}", folder.path().display())];
    settings.temporary_folder = Some(folder.path().into());
    Some(folder)
}

fn write_classes() -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("derny-api-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    for (file, bytes) in java_code::api_class_files() {
        let path = folder.path().join(file);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, bytes)?;
    }
    Ok(folder)
}
