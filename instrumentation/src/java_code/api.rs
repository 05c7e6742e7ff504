//! The API's jar, which `scripts/api-jar` builds.

use std::io::{Cursor, Read};

use zip::ZipArchive;

pub const PACKAGE: &str = "derny/probe/";

/// The classes and sources of the packages `derny` and `derny.probe`.
pub fn api_jar() -> &'static [u8] {
    include_bytes!("../../java/derny-api.jar")
}

fn open() -> ZipArchive<Cursor<&'static [u8]>> {
    ZipArchive::new(Cursor::new(api_jar())).expect("the API is a jar")
}

fn is_for_boot_loader(name: &str) -> bool {
    matches!(name.rsplit_once('/'), Some(("derny" | "derny/probe", _)))
}

fn read(jar: &mut ZipArchive<Cursor<&[u8]>>, file: &str) -> Option<Box<[u8]>> {
    let mut bytes = Vec::new();
    jar.by_name(file).ok()?.read_to_end(&mut bytes).expect("the API's jar is whole");
    Some(bytes.into())
}

/// The paths and bytes of all the class files that [`api_class`] gives.
pub fn api_class_files() -> impl Iterator<Item = (String, Box<[u8]>)> {
    let mut jar = open();
    let mut files = Vec::from_iter(jar.file_names().flatten().map(String::from));
    files.retain(|file| file.strip_suffix(".class").is_some_and(is_for_boot_loader));
    files.into_iter().filter_map(move |file| read(&mut jar, &file).map(|bytes| (file, bytes)))
}

/// The bytes of one of the classes that the boot loader is to define, by its internal name.
pub fn api_class(name: &str) -> Option<Box<[u8]>> {
    if is_for_boot_loader(name) { read(&mut open(), &format!("{name}.class")) } else { None }
}
