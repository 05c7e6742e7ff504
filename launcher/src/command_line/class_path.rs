//! Class paths that have to be worked out: from wildcards, and from the place of a `.class` file.

use std::fs;
use std::path::{Path, PathBuf};

use derny_classfile::{ClassFile, ParseOptions};

use super::UsageError;

/// Replaces each `FOLDER/*` with the jars in that folder. `java` leaves their order open; here it is by name.
pub fn expand_wildcards(class_path: &str) -> String {
    let entries = class_path.split(':').map(|entry| jars_matching(entry).unwrap_or_else(|| entry.to_owned()));
    entries.collect::<Vec<_>>().join(":")
}

/// `None` where the entry stays as it is written.
fn jars_matching(entry: &str) -> Option<String> {
    let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
    if Path::new(entry).exists() {
        return None;
    }
    let mut jars: Vec<String> = fs::read_dir(Path::new(".").join(folder))
        .ok()?
        .filter_map(|file| file.ok()?.file_name().into_string().ok())
        .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
        .map(|name| format!("{folder}{name}"))
        .collect();
    jars.sort();
    (!jars.is_empty()).then(|| jars.join(":"))
}

/// The name, with dots, of the class in a file, and the class path entry under which it is found.
pub fn locate_class_file(path: &Path) -> Result<(String, PathBuf), UsageError> {
    let unreadable = |cause| UsageError::Unreadable { path: path.to_owned(), cause };
    let unrunnable = |reason| UsageError::UnrunnableClassFile { path: path.to_owned(), reason };
    let bytes = fs::read(path).map_err(unreadable)?;
    let name = declared_name(bytes).map_err(unrunnable)?;
    let place = PathBuf::from(format!("{name}.class"));
    // The path as written may show too few folders, as in `cd out/pkg; derny Foo.class`.
    let full_path = path.canonicalize().map_err(unreadable)?;
    let dotted_name = name.replace('/', ".");
    match [path, &full_path].into_iter().find_map(|path| root_above(path, &place)) {
        Some(root) => Ok((dotted_name, root.to_owned())),
        None => Err(unrunnable(format!(
            "it holds the class {dotted_name}, so its path must end in {} (`javac -d FOLDER` arranges that)",
            place.display()
        ))),
    }
}

fn declared_name(bytes: Vec<u8>) -> Result<String, String> {
    // Whether the file's version can run depends on the JDK, and is for the VM to say when it loads the class.
    let newest_major = bytes.get(6..8).map_or(0, |major| u16::from_be_bytes([major[0], major[1]]));
    let options = ParseOptions { newest_major, preview: true, ..ParseOptions::default() };
    let class =
        ClassFile::parse(bytes.into(), &options).map_err(|error| format!("it is not a valid class file: {error}"))?;
    Ok(class.name().to_owned())
}

fn root_above<'a>(path: &'a Path, place: &Path) -> Option<&'a Path> {
    let root = path.ancestors().nth(place.components().count()).filter(|_| path.ends_with(place))?;
    Some(if root.as_os_str().is_empty() { Path::new(".") } else { root })
}
