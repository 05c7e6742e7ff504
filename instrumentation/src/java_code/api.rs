//! The API's jar, which `scripts/api-jar` builds.

use std::io::{Cursor, Read};

use zip::ZipArchive;

pub const PACKAGE: &str = "derny/probe/";

/// The classes and sources of the packages `derny` and `derny.probe`.
pub fn api_jar() -> &'static [u8] {
    include_bytes!("../../java/derny-api.jar")
}

/// The bytes of one of the classes that the boot loader is to define, by its internal name.
pub fn api_class(name: &str) -> Option<Box<[u8]>> {
    if !matches!(name.rsplit_once('/')?.0, "derny" | "derny/probe") {
        return None;
    }
    let mut jar = ZipArchive::new(Cursor::new(api_jar())).expect("the API is a jar");
    let mut bytes = Vec::new();
    jar.by_name(&format!("{name}.class")).ok()?.read_to_end(&mut bytes).expect("the API's jar is whole");
    Some(bytes.into())
}
