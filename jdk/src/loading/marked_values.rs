//! Looks into the class path for `@derny.Value`, so that a field can be laid out flat before its class is needed.

use std::sync::LazyLock;

use derny_classfile::{ClassFile, ParseOptions};
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::class_path::Entry;
use crate::process::settings;

const ANNOTATION: &str = "derny/Value";

/// Empty unless the annotation is on it, so that other programs pay for one look at each entry and no more.
static CLASS_PATH: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let property = settings().properties.iter().rfind(|(key, _)| key == "java.class.path");
    let entries = Vec::from_iter(property.into_iter().flat_map(|(_, path)| path.split(':')).map(Entry::new));
    if entries.iter().any(|entry| entry.has_class(ANNOTATION)) { entries } else { Vec::new() }
});

/// Whether the class path's file for the class `name` has the mark.
pub fn is_marked_value(name: &str) -> bool {
    static ANSWERS: LazyLock<Mutex<HashMap<String, bool>>> = LazyLock::new(Mutex::default);
    !name.starts_with("java/")
        && !CLASS_PATH.is_empty()
        && *ANSWERS.lock().entry_ref(name).or_insert_with(|| has_mark(name))
}

fn has_mark(name: &str) -> bool {
    let bytes = CLASS_PATH.iter().find_map(|entry| Some(entry.read_class(name)?.0));
    let bytes = bytes.filter(|bytes| memchr::memmem::find(bytes, ANNOTATION.as_bytes()).is_some());
    let options = ParseOptions { preview: true, ..ParseOptions::default() };
    bytes.and_then(|bytes| ClassFile::parse(bytes, &options).ok()).is_some_and(|file| file.is_marked_value())
}
