//! The file format, which docs/file-formats.md specifies. Released numbers and names never change.
//!
//! After [`MAGIC`] and [`VERSION`] come records of little-endian 32-bit words. The first word of each has a tag in
//! its low bits and an argument in the rest. A definition is JSON, padded with spaces, and its argument is its length.

use derny_classfile::Kind;
use derny_vm::probes::{Mode, SyncKind};
use serde::{Deserialize, Serialize};

pub(super) const MAGIC: &[u8; 12] = b"\x89DERNYTRACE\n";
/// Version 1 lacks `QUIET`, the kinds of synchronization from `lock` on, values, throws, and a site's `is_exempt` and
/// `calls_out`.
pub const VERSION: u32 = 2;

pub(super) type Word = [u8; 4];

pub(super) const ARGUMENT_SHIFT: u32 = 6;
/// In the first word of an access: the VM has called a library's `<clinit>` or a bootstrap method, which still runs.
pub(super) const IN_UPCALL: u32 = 1 << 5;
/// As an argument, where a site is expected.
pub(super) const NO_SITE: u32 = u32::MAX >> ARGUMENT_SHIFT;
/// In the word that holds a synchronization's kind.
pub(super) const ACQUIRES: u32 = 1 << 8;
pub(super) const QUIET: u32 = 1 << 9;
/// Objects are aligned, and their addresses are stored without these bits.
pub(super) const ADDRESS_SHIFT: u32 = derny_vm::probes::records::ADDRESS_SHIFT;
/// In words. Names in class files are much shorter.
pub(super) const LONGEST_DEFINITION: usize = 1 << 19;
/// The thread that collections and deaths are put down to.
pub(super) const COLLECTOR: u32 = 0;

/// The tags, with the argument and the further words of each.
pub(super) mod tag {
    /// Site; object, address.
    pub const FIELD: u32 = 1;
    /// Site; object, address, class, index.
    pub const ELEMENT: u32 = 2;
    /// Site; object, address, class, first index, count.
    pub const RANGE: u32 = 3;
    /// Site; object, address, class, length.
    pub const ALLOCATION: u32 = 4;
    /// Site; object, address, class, kind, the low and the high half of the offset.
    pub const SYNCHRONIZATION: u32 = 5;
    /// Site; object, address, class.
    pub const FREEZE: u32 = 6;
    /// 1 if it was a full one, plus 2 if references are pending.
    pub const COLLECTION: u32 = 7;
    /// Nothing; object.
    pub const DEATH: u32 = 8;
    /// Nothing; the thread that the following records belong to.
    pub const SWITCH: u32 = 9;
    pub const DETACH: u32 = 10;
    /// An [`super::Ending`].
    pub const END: u32 = 11;
    /// The next site's number is not used.
    pub const UNUSED_SITE: u32 = 12;
    /// Site; object, address, class, index, the letter of the type, and the low and the high half of a number, or the
    /// id and the class of an object.
    pub const VALUE: u32 = 13;
    /// Site; object, address, class.
    pub const THROW: u32 = 14;
    /// This and all higher tags are definitions.
    pub const HEADER: u32 = 16;
    pub const CLASS: u32 = 17;
    pub const METHOD: u32 = 18;
    pub const SITE: u32 = 19;
    pub const THREAD: u32 = 20;
}

#[inline]
pub(super) fn first_word(tag: u32, argument: u32) -> u32 {
    argument << ARGUMENT_SHIFT | tag
}

pub(super) fn tag_of(first_word: u32) -> u32 {
    first_word % IN_UPCALL
}

/// How many words follow this first one. `None` if no record starts like that.
pub(super) fn further_words(first_word: u32) -> Option<usize> {
    Some(match tag_of(first_word) {
        tag::COLLECTION | tag::DETACH | tag::END | tag::UNUSED_SITE => 0,
        tag::DEATH | tag::SWITCH => 1,
        tag::FIELD => 2,
        tag::FREEZE | tag::THROW => 3,
        tag::ELEMENT | tag::ALLOCATION => 4,
        tag::RANGE => 5,
        tag::SYNCHRONIZATION => 6,
        tag::VALUE => 7,
        tag::HEADER.. => Some((first_word >> ARGUMENT_SHIFT) as usize).filter(|&words| words <= LONGEST_DEFINITION)?,
        _ => return None,
    })
}

pub(super) fn definition(tag: u32, value: &impl Serialize) -> Vec<Word> {
    let mut text = serde_json::to_vec(value).expect("definitions have no maps");
    text.resize(text.len().next_multiple_of(4), b' ');
    let words = text.as_chunks().0;
    [&[first_word(tag, words.len() as u32).to_le_bytes()], words].concat()
}

/// What `--trace-events` chooses from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Reads,
    Writes,
    Allocations,
    Synchronization,
    Collections,
    Deaths,
    Values,
    Throws,
}

impl EventKind {
    /// As `--trace-events` has it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The version of Derny that wrote the trace.
    pub derny: String,
    pub events: Vec<EventKind>,
    /// The offset of an array's first element.
    pub array_base: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Class {
    pub id: u32,
    /// As in Java source, but with `$`: `pkg.Outer$Inner`, `int[]`.
    pub name: String,
    pub file: Option<String>,
    pub is_in_jdk: bool,
    pub is_hidden: bool,
    pub is_array: bool,
    /// In bytes: of an instance, or of one element of an array.
    pub size: u32,
}

/// `C` is a [`Class`], which a file names by its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Method<C = std::sync::Arc<Class>> {
    pub class: C,
    pub name: String,
    pub descriptor: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field<C = std::sync::Arc<Class>> {
    /// The one that declares it.
    pub class: C,
    pub name: String,
    pub descriptor: String,
    /// As in a class file.
    pub flags: u16,
    /// In the object, or for a static in the `Class`. Synchronization on the field has the same.
    pub offset: u32,
}

impl<C> Field<C> {
    pub fn is_static(&self) -> bool {
        self.flags & derny_classfile::access::STATIC != 0
    }

    pub fn is_final(&self) -> bool {
        self.flags & derny_classfile::access::FINAL != 0
    }

    pub fn kind(&self) -> Kind {
        Kind::of(&self.descriptor)
    }
}

/// Sites and methods are numbered in the order of their definitions, from zero.
#[derive(Serialize, Deserialize)]
pub(super) struct SiteDefinition {
    pub method: u32,
    pub bci: u16,
    pub line: Option<u16>,
    pub writes: bool,
    pub mode: String,
    pub field: Option<Field<u32>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_exempt: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls_out: Option<bool>,
}

/// It is defined again whenever it is renamed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    /// From 1, in the order of the threads' first events, and never used again. 0 is the collector.
    pub id: u32,
    pub name: String,
}

/// Why a trace has no more events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete = 0,
    Limit = 1,
    OutOfIds = 2,
    /// The file lacks its last record.
    Cut,
}

impl Ending {
    /// What to tell the user, if the trace does not cover the whole run.
    pub fn warning(self) -> Option<&'static str> {
        match self {
            Ending::Complete => None,
            Ending::Limit => Some("the trace ends early, at the size that --trace-limit allowed"),
            Ending::OutOfIds => Some("the trace ends early, because the program used up all 2^32 object ids"),
            Ending::Cut => Some("the trace was cut short, as by a kill or a full disk; it was read up to the cut"),
        }
    }
}

pub(super) fn sync_code(kind: SyncKind) -> u32 {
    sync_row(kind).0
}

pub fn sync_name(kind: SyncKind) -> &'static str {
    sync_row(kind).1
}

fn sync_row(kind: SyncKind) -> (u32, &'static str) {
    match kind {
        SyncKind::Monitor => (0, "monitor"),
        SyncKind::Wait => (1, "wait"),
        SyncKind::Volatile => (2, "volatile"),
        SyncKind::Atomic => (3, "atomic"),
        SyncKind::Opaque => (4, "opaque"),
        SyncKind::Fence => (5, "fence"),
        SyncKind::Lazy => (6, "lazy"),
        SyncKind::ThreadStart => (7, "thread_start"),
        SyncKind::ThreadEnd => (8, "thread_end"),
        SyncKind::ThreadAttach => (9, "thread_attach"),
        SyncKind::Shutdown => (10, "shutdown"),
        SyncKind::ClassInitialization => (11, "class_initialization"),
        SyncKind::References => (12, "references"),
        SyncKind::Lock => (13, "lock"),
        SyncKind::SharedLock => (14, "shared_lock"),
        SyncKind::Task => (15, "task"),
    }
}

/// The types of values, by their letters in a descriptor.
pub(super) const TYPES: [(u8, Kind); 9] = [
    (b'Z', Kind::Boolean),
    (b'B', Kind::Byte),
    (b'C', Kind::Char),
    (b'S', Kind::Short),
    (b'I', Kind::Int),
    (b'J', Kind::Long),
    (b'F', Kind::Float),
    (b'D', Kind::Double),
    (b'L', Kind::Reference),
];

pub(super) const MODES: [Mode; 5] = [Mode::Plain, Mode::Opaque, Mode::Acquire, Mode::Release, Mode::Volatile];

pub fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::Plain => "plain",
        Mode::Opaque => "opaque",
        Mode::Acquire => "acquire",
        Mode::Release => "release",
        Mode::Volatile => "volatile",
    }
}
