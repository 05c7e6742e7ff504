//! Undoes `jlink --compress`. A resource may be deflated, may be a class whose strings have moved to the image's own
//! table, or both, and each layer has a header.

use std::io::Read;

use flate2::read::ZlibDecoder;

const MAGIC: [u8; 4] = 0xcafe_fafa_u32.to_le_bytes();
const HEADER_SIZE: usize = 29;
const SIZE_AT: usize = 12;
/// Where the header has the offset of the string that names the method.
const METHOD_AT: usize = 20;
/// jlink has two methods, so an image with more layers is damaged.
const MOST_LAYERS: usize = 4;

const UTF8: u8 = 1;
/// The tags that stand for `UTF8` where the text is in the image's table, whole or as a descriptor's parts.
const SHARED_TEXT: u8 = 23;
const SHARED_DESCRIPTOR: u8 = 25;

/// Gives the image's string at an offset.
type Strings<'a> = &'a dyn Fn(usize) -> Option<&'a [u8]>;

/// `None` if the resource is damaged, or compressed by an unknown method.
pub fn expand(mut bytes: Vec<u8>, strings: Strings) -> Option<Vec<u8>> {
    for _ in 0..MOST_LAYERS {
        if !bytes.starts_with(&MAGIC) {
            return Some(bytes);
        }
        let (header, content) = bytes.split_at_checked(HEADER_SIZE)?;
        let [size, method] = [SIZE_AT, METHOD_AT].map(|at| Some(u32::from_le_bytes(*header[at..].first_chunk()?)));
        bytes = match strings(method? as usize)? {
            b"zip" => {
                let mut inflated = Vec::new();
                ZlibDecoder::new(content).take(size?.into()).read_to_end(&mut inflated).ok().map(|_| inflated)?
            }
            b"compact-cp" => restore_strings(content, strings)?,
            _ => return None,
        };
    }
    None
}

fn restore_strings(mut rest: &[u8], strings: Strings) -> Option<Vec<u8>> {
    let mut class = rest.split_off(..10)?.to_vec();
    let mut slots = u16::from_be_bytes([class[8], class[9]]).checked_sub(1)?;
    while slots > 0 {
        let tag = *rest.split_off_first()?;
        let text = match tag {
            SHARED_TEXT => Some(strings(read_number(&mut rest)?)?.to_vec()),
            SHARED_DESCRIPTOR => Some(read_descriptor(&mut rest, strings)?),
            _ => None,
        };
        if let Some(text) = text {
            class.push(UTF8);
            class.extend(u16::try_from(text.len()).ok()?.to_be_bytes().into_iter().chain(text));
        } else {
            class.push(tag);
            class.extend(rest.split_off(..constant_size(tag, rest)?)?);
        }
        slots = slots.checked_sub(if matches!(tag, 5 | 6) { 2 } else { 1 })?;
    }
    class.extend(rest);
    Some(class)
}

/// The bytes that follow a constant's tag (JVMS 4.4).
fn constant_size(tag: u8, content: &[u8]) -> Option<usize> {
    match tag {
        UTF8 => Some(2 + usize::from(u16::from_be_bytes(*content.first_chunk()?))),
        7 | 8 | 16 | 19 | 20 => Some(2),
        15 => Some(3),
        3 | 4 | 9..=12 | 17 | 18 => Some(4),
        5 | 6 => Some(8),
        _ => None,
    }
}

/// A descriptor without its class names, and then the package and the simple name for each `L` in it.
fn read_descriptor(rest: &mut &[u8], strings: Strings) -> Option<Vec<u8>> {
    let (outline, length) = (strings(read_number(rest)?)?, read_number(rest)?);
    let (mut names, mut descriptor) = (rest.split_off(..length)?, Vec::new());
    for &byte in outline {
        descriptor.push(byte);
        if byte == b'L' {
            let (package, name) = (strings(read_number(&mut names)?)?, strings(read_number(&mut names)?)?);
            descriptor.extend([package, if package.is_empty() { b"" } else { b"/" }, name].concat());
        }
    }
    Some(descriptor)
}

/// A big-endian number of four bytes. If the top bit is set, the next two give a shorter length instead.
fn read_number(rest: &mut &[u8]) -> Option<usize> {
    let first = usize::from(*rest.split_off_first()?);
    let (length, high) = if first & 0x80 == 0 { (4, first) } else { (first >> 5 & 3, first & 0x1f) };
    Some(rest.split_off(..length.checked_sub(1)?)?.iter().fold(high, |number, &byte| number << 8 | usize::from(byte)))
}
