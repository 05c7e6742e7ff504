//! Reads classes from `lib/modules`, the JDK's image.
//!
//! The file starts with an index: a header, a perfect hash table in two columns, each resource's attributes, and the
//! strings that those name. Only the index is mapped. Classes are copied out, so that they take memory once.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};

use super::compression;

const MAGIC: usize = 0xcafe_dada;
const VERSION: usize = 1 << 16;
const HEADER_SIZE: usize = 28;
/// Both the multiplier of the hash function and its first seed.
const HASH_PRIME: u32 = 0x0100_0193;

/// The kinds of a resource's attributes. The first four are offsets of strings.
const MODULE: usize = 1;
const FOLDER: usize = 2;
const STEM: usize = 3;
const EXTENSION: usize = 4;
const OFFSET: usize = 5;
const COMPRESSED_SIZE: usize = 6;
const SIZE: usize = 7;

pub struct Image {
    file: File,
    index: Mmap,
    buckets: usize,
    attributes_start: usize,
    strings_start: usize,
}

fn word(bytes: &[u8], position: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(4 * position..)?.first_chunk()?))
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl Image {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut header = [0; HEADER_SIZE];
        file.read_exact_at(&mut header, 0)?;
        let [magic, version, _flags, _resources, buckets, attributes_size, strings_size] =
            std::array::from_fn(|position| word(&header, position).unwrap_or(0) as usize);
        let attributes_start = HEADER_SIZE + 8 * buckets;
        let strings_start = attributes_start + attributes_size;
        let index_size = strings_start + strings_size;
        if magic != MAGIC || version != VERSION || buckets == 0 || index_size as u64 > file.metadata()?.len() {
            return Err(invalid("it is not a module image of a known format"));
        }
        // SAFETY: an installed JDK's image is replaced as a whole, never changed in place.
        let index = unsafe { MmapOptions::new().len(index_size).map(&file) }?;
        Ok(Self { file, index, buckets, attributes_start, strings_start })
    }

    /// The class that `module` holds under an internal name.
    pub fn read_class(&self, module: &str, name: &str) -> io::Result<Option<Box<[u8]>>> {
        self.read(module, name, "class")
    }

    /// What `jlink --add-options` has stored.
    pub fn read_options(&self) -> io::Result<Option<Box<[u8]>>> {
        self.read("java.base", "jdk/internal/vm/options", "")
    }

    fn read(&self, module: &str, name: &str, extension: &str) -> io::Result<Option<Box<[u8]>>> {
        let Some(attributes) = self.find(module, name, extension) else { return Ok(None) };
        let is_compressed = attributes[COMPRESSED_SIZE] != 0;
        let size = attributes[if is_compressed { COMPRESSED_SIZE } else { SIZE }];
        let mut bytes = vec![0; u32::try_from(size).map_err(|_| invalid("the index is damaged"))? as usize];
        self.file.read_exact_at(&mut bytes, self.index.len().saturating_add(attributes[OFFSET]) as u64)?;
        if is_compressed {
            bytes = compression::expand(bytes, &|offset| self.string(offset))
                .filter(|expanded| expanded.len() == attributes[SIZE])
                .ok_or_else(|| invalid("a compressed resource is damaged"))?;
        }
        Ok(Some(bytes.into()))
    }

    fn find(&self, module: &str, name: &str, extension: &str) -> Option<[usize; 8]> {
        let dot = if extension.is_empty() { "" } else { "." };
        let bucket = |seed: u32| {
            let path = ["/", module, "/", name, dot, extension].into_iter().flat_map(str::bytes);
            let hash = path.fold(seed, |hash, byte| hash.wrapping_mul(HASH_PRIME) ^ u32::from(byte));
            (hash & 0x7fff_ffff) as usize % self.buckets
        };
        let table = &self.index[HEADER_SIZE..];
        // The first column gives the row of a name that has its bucket to itself, and otherwise a second seed.
        let row = match word(table, bucket(HASH_PRIME))? as i32 {
            0 => return None,
            seed @ 1.. => bucket(seed as u32),
            complement => !complement as usize,
        };
        let attributes = self.attributes(word(table, self.buckets + row)? as usize)?;
        // An absent name hashes to some other resource.
        let (folder, stem) = name.rsplit_once('/').unwrap_or(("", name));
        let parts = [(STEM, stem), (FOLDER, folder), (MODULE, module), (EXTENSION, extension)];
        parts.iter().all(|&(kind, part)| self.string(attributes[kind]) == Some(part.as_bytes())).then_some(attributes)
    }

    /// Each attribute is a byte of kind and length, and then a big-endian number. Kind zero ends the list.
    fn attributes(&self, offset: usize) -> Option<[usize; 8]> {
        let mut values = [0; 8];
        let mut rest = self.index.get(self.attributes_start + offset..)?;
        loop {
            let (&head, tail) = rest.split_first()?;
            if head >> 3 == 0 {
                return Some(values);
            }
            let (number, tail) = tail.split_at_checked(usize::from(head & 7) + 1)?;
            *values.get_mut(usize::from(head >> 3))? =
                number.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
            rest = tail;
        }
    }

    fn string(&self, offset: usize) -> Option<&[u8]> {
        self.index[self.strings_start..].get(offset..)?.split(|&byte| byte == 0).next()
    }
}
