//! Puts the packages `derny` and `derny.probe` where tools and source-file programs find them.

use std::io::{self, Write};

use derny_instrumentation::{find_native, java_code};
use derny_jdk::{Extension, Settings};
use tempfile::TempPath;

const API: Extension = Extension { name: "derny-api.jar", read_class: java_code::api_class, find_native };

pub fn add_to_boot_loader(settings: &mut Settings) {
    settings.extension = Some(API);
}

/// Does nothing unless the source mentions the API. The JDK's source launcher compiles only against files, so the jar
/// becomes a temporary one, which is removed when the result is dropped or the VM exits.
pub fn offer_to_source_file(path: &str, settings: &mut Settings) -> Result<Option<TempPath>, String> {
    // Reading a pipe would leave nothing for the compiler.
    let source = std::path::Path::new(path).is_file().then(|| std::fs::read(path).ok()).flatten();
    if !source.is_some_and(|source| mentions_api(&String::from_utf8_lossy(&source))) {
        return Ok(None);
    }
    let jar = write_jar().map_err(|error| format!("cannot give the API to the compiler; check TMPDIR: {error}"))?;
    // javac prefers this property to `java.class.path`, which the program is to see unchanged.
    let usual = settings.properties.iter().rfind(|(key, _)| key == "java.class.path").map_or("", |(_, path)| path);
    let class_path = format!("{usual}:{}", jar.display());
    settings.properties.push(("env.class.path".into(), class_path));
    settings.temporary_files.push(jar.to_path_buf());
    add_to_boot_loader(settings);
    Ok(Some(jar))
}

fn mentions_api(source: &str) -> bool {
    let names_member = |rest: &str| ["probe", "Value", "NonNull", "*"].iter().any(|name| rest.starts_with(name));
    source
        .split("derny")
        .skip(1)
        .filter_map(|rest| rest.trim_start().strip_prefix('.'))
        .map(str::trim_start)
        .any(names_member)
}

fn write_jar() -> io::Result<TempPath> {
    let mut file = tempfile::Builder::new().prefix("derny-api-").suffix(".jar").tempfile()?;
    file.write_all(java_code::api_jar())?;
    Ok(file.into_temp_path())
}
