//! The main attributes of a jar's manifest, which agents and the splash screen need before the library is up.

use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use zip::ZipArchive;

/// A damaged jar must not fill the memory.
const LARGEST_ENTRY: u64 = 16 << 20;
/// The character with which some editors end a file.
const END_OF_FILE: &[u8] = b"\x1a";

pub struct Manifest {
    /// The jar's folder, from which relative paths start.
    folder: PathBuf,
    attributes: Vec<(String, String)>,
}

/// The library finds a manifest whatever the case of its name.
pub fn read_entry(jar: &Path, name: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(jar)?))?;
    let in_any_case =
        || archive.file_names().position(|known| known.is_ok_and(|known| known.eq_ignore_ascii_case(name)));
    let index = archive.index_for_name(name).or_else(in_any_case);
    let mut bytes = Vec::new();
    archive.by_index(index.ok_or(format!("it has no {name}"))?)?.take(LARGEST_ENTRY).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Each ends with CR LF, LF or CR.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.flat_map(|line| line.split(|&byte| byte == b'\r'))
}

/// The attributes before the first empty line. A line that starts with a space continues the one above, and the break
/// may fall inside a character.
fn main_attributes(bytes: &[u8]) -> Vec<(String, String)> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut joined: Vec<Vec<u8>> = Vec::new();
    for line in lines(bytes.strip_suffix(END_OF_FILE).unwrap_or(bytes)).take_while(|line| !line.is_empty()) {
        match line.strip_prefix(b" ").zip(joined.last_mut()) {
            Some((rest, above)) => above.extend(rest),
            None => joined.push(line.to_vec()),
        }
    }
    let split = |line: &str| line.split_once(':').map(|(name, value)| (name.to_owned(), value.trim().to_owned()));
    joined.iter().filter_map(|line| split(&String::from_utf8_lossy(line))).collect()
}

/// The path in a URI, where `%20` stands for a space and `?` starts the query.
fn unescape(uri: &str) -> PathBuf {
    let path = uri.split_once('?').map_or(uri, |(path, _)| path);
    OsString::from_vec(percent_decode_str(path).collect()).into()
}

impl Manifest {
    pub fn of(jar: &Path) -> Result<Self, String> {
        let jar = jar.canonicalize().map_err(|error| error.to_string())?;
        let bytes = read_entry(&jar, "META-INF/MANIFEST.MF").map_err(|error| error.to_string())?;
        Ok(Self { folder: jar.parent().unwrap_or(&jar).to_owned(), attributes: main_attributes(&bytes) })
    }

    /// An attribute without a value counts as missing.
    pub fn get(&self, name: &str) -> Option<&str> {
        let mut attributes = self.attributes.iter().filter(|(_, value)| !value.is_empty());
        attributes.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn require(&self, name: &str) -> Result<&str, String> {
        self.get(name).ok_or_else(|| format!("its manifest has no {name}"))
    }

    pub fn boot_class_path(&self) -> Vec<PathBuf> {
        self.paths("Boot-Class-Path")
    }

    pub fn class_path(&self) -> Vec<PathBuf> {
        self.paths("Class-Path")
    }

    fn paths(&self, name: &str) -> Vec<PathBuf> {
        let entries = self.get(name).unwrap_or_default().split_whitespace();
        entries.map(|entry| self.folder.join(unescape(entry))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_continued_lines_of_the_main_section_only() {
        let bytes = b"premain-class: p.\xc3\r\n \xa9\r\nBoot-Class-Path: a%20b.jar /c% d%zz\n\nName: x\nLater: y\n";
        let manifest = Manifest { folder: "/lib".into(), attributes: main_attributes(bytes) };
        assert_eq!(manifest.require("Premain-Class"), Ok("p.é"));
        assert_eq!(manifest.require("Later"), Err("its manifest has no Later".into()));
        assert_eq!(manifest.boot_class_path(), ["/lib/a b.jar", "/c%", "/lib/d%zz"].map(PathBuf::from));
    }

    #[test]
    fn reads_every_kind_of_line_end() {
        let text = "\u{feff}Empty: \nPremain-Class: a.\n B\nBoot-Class-Path: c.jar?v=1\u{1a}";
        for end in ["\n", "\r\n", "\r"] {
            let manifest =
                Manifest { folder: "/".into(), attributes: main_attributes(text.replace('\n', end).as_bytes()) };
            assert_eq!([manifest.get("Empty"), manifest.get("Premain-Class")], [None, Some("a.B")]);
            assert_eq!(manifest.boot_class_path(), [PathBuf::from("/c.jar")]);
        }
    }
}
