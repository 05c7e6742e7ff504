//! Reads a trace as a stream. It keeps the definitions and the live threads, and nothing of the events.

use std::io::{self, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use derny_classfile::Kind;
use derny_vm::probes::{Mode, SyncKind};
use hashbrown::HashMap;
use serde::de::DeserializeOwned;

use super::format::{self, Class, Ending, Field, Header, Method, SiteDefinition, Thread, VERSION, Word, tag};
use crate::java_code::Frame;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not a trace that --trace has written")]
    NotATrace,
    #[error("the trace was cut short before its first event")]
    CutInHeader,
    #[error("the trace has format {0}, and this release reads formats 1 to {VERSION}; use a newer Derny")]
    Version(u32),
    #[error("the trace is damaged at byte {position}: {problem}")]
    Damaged { position: u64, problem: String },
}

/// A place in the program.
#[derive(Clone, Debug)]
pub struct Site {
    pub id: u32,
    pub method: Arc<Method>,
    pub bci: u16,
    pub line: Option<u16>,
    pub mode: Mode,
    /// The field that it accesses, or synchronizes on.
    pub field: Option<Field>,
    /// The race detector does not check its accesses, which race on purpose.
    pub is_exempt: bool,
    /// False if it enters a monitor under which no call leaves the traced code.
    pub calls_out: bool,
    writes: bool,
}

impl Site {
    pub fn frame(&self) -> Frame {
        let (class, line) = (&self.method.class, self.line.map_or(-1, i32::from));
        Frame { class: class.name.clone(), method: self.method.name.clone(), file: class.file.clone(), line }
    }
}

/// What was read or is written.
#[derive(Clone, Debug)]
pub enum Value<'r> {
    /// Sign-extended, or the bits of a `float` or a `double`.
    Number { kind: Kind, bits: i64 },
    /// The object's id and class, unless it is null.
    Reference(Option<(u32, &'r Arc<Class>)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    /// Never zero, the same wherever the object moves, and never used again. A static lies in its `Class`.
    pub id: u32,
    /// At the time of the event.
    pub address: u64,
}

/// What an access touches.
#[derive(Clone, Debug)]
pub enum Place<'r> {
    Field(&'r Field),
    /// Several, if it is a bulk operation such as `System.arraycopy`.
    Elements {
        array_class: &'r Arc<Class>,
        indices: Range<u32>,
    },
}

#[derive(Clone, Debug)]
pub enum What<'r> {
    /// One whose site's mode is not plain is followed by its synchronization.
    Access {
        object: Object,
        place: Place<'r>,
        is_write: bool,
        /// Of the first byte.
        address: u64,
        size: u64,
        /// The VM has called a library's `<clinit>` or a bootstrap method, which still runs.
        is_in_upcall: bool,
    },
    /// That of the thread's last access at the site, or of one element of it.
    Value {
        object: Object,
        class: &'r Arc<Class>,
        /// `None` for a field.
        index: Option<u32>,
        is_write: bool,
        value: Value<'r>,
    },
    Throw {
        object: Object,
        class: &'r Arc<Class>,
    },
    Allocation {
        object: Object,
        class: &'r Arc<Class>,
        length: Option<u32>,
        size: u64,
    },
    /// See [`SyncKind`] for the object and offset of each.
    Synchronization {
        kind: SyncKind,
        is_acquire: bool,
        object: Option<(Object, &'r Arc<Class>)>,
        offset: u64,
        /// The library makes it for its own sake.
        is_quiet: bool,
    },
    /// A constructor of an application's class that has a final reference field returns.
    Freeze {
        object: Object,
        class: &'r Arc<Class>,
    },
    /// It follows the deaths that it has found.
    Collection {
        is_full: bool,
        has_pending_references: bool,
    },
    Death {
        object: u32,
    },
    /// The thread's first event, and also its being renamed.
    Named,
    /// The thread's last event.
    Detached,
}

#[derive(Clone, Debug)]
pub struct Event<'r> {
    pub thread: &'r Thread,
    /// Accesses, values, allocations, throws and freezes always have one. Synchronization has one if the thread is in Java code.
    pub site: Option<&'r Arc<Site>>,
    pub what: What<'r>,
}

/// Gives a trace's events in an order that respects happens-before. Any bytes are safe to read.
pub struct Reader<R> {
    records: Records<R>,
    header: Header,
    classes: HashMap<u32, Arc<Class>>,
    methods: Vec<Arc<Method>>,
    sites: Vec<Option<Arc<Site>>>,
    threads: HashMap<u32, Arc<Thread>>,
    current: Arc<Thread>,
    ending: Option<Ending>,
}

/// The input, and the record that was read last.
struct Records<R> {
    input: BufReader<R>,
    first: u32,
    rest: Vec<Word>,
    /// Of that record, and of the next.
    position: u64,
    next_position: u64,
}

impl<R: Read> Records<R> {
    /// False if the input ends first.
    fn advance(&mut self) -> Result<bool, Error> {
        self.position = self.next_position;
        let mut first = [0; 4];
        if !fill(&mut self.input, &mut first)? {
            return Ok(false);
        }
        self.first = u32::from_le_bytes(first);
        let length = format::further_words(self.first).ok_or_else(|| self.damaged("no record starts like this"))?;
        self.rest.resize(length, [0; 4]);
        self.next_position += 4 + 4 * length as u64;
        Ok(fill(&mut self.input, self.rest.as_flattened_mut())?)
    }

    fn tag(&self) -> u32 {
        format::tag_of(self.first)
    }

    fn argument(&self) -> u32 {
        self.first >> format::ARGUMENT_SHIFT
    }

    /// The tag has promised that there are so many.
    fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.rest[index])
    }

    fn definition<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(self.rest.as_flattened()).map_err(|error| self.damaged(error))
    }

    fn damaged(&self, problem: impl ToString) -> Error {
        Error::Damaged { position: self.position, problem: problem.to_string() }
    }
}

/// False if the input ends first.
fn fill(input: &mut impl Read, bytes: &mut [u8]) -> io::Result<bool> {
    match input.read_exact(bytes) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

impl<R: Read> Reader<R> {
    /// Reads the header. `input` needs no buffer, and may be a pipe.
    pub fn new(input: R) -> Result<Self, Error> {
        let mut input = BufReader::with_capacity(1 << 16, input);
        let (mut magic, mut version) = (Vec::new(), [0; 4]);
        input.by_ref().take(format::MAGIC.len() as u64).read_to_end(&mut magic)?;
        if !format::MAGIC.starts_with(&magic) {
            return Err(Error::NotATrace);
        }
        if !fill(&mut input, &mut version)? {
            return Err(Error::CutInHeader);
        }
        if !(1..=VERSION).contains(&u32::from_le_bytes(version)) {
            return Err(Error::Version(u32::from_le_bytes(version)));
        }
        let start = (magic.len() + version.len()) as u64;
        let mut records = Records { input, first: 0, rest: Vec::new(), position: start, next_position: start };
        let header = match records.advance()? {
            false => return Err(Error::CutInHeader),
            true if records.tag() == tag::HEADER => records.definition()?,
            true => return Err(records.damaged("the header is missing")),
        };
        let current = Arc::new(Thread { id: format::COLLECTOR, name: "(collector)".into() });
        let threads = HashMap::from([(current.id, Arc::clone(&current))]);
        let (classes, methods, sites) = Default::default();
        Ok(Self { records, header, classes, methods, sites, threads, current, ending: None })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Any site that an event has named so far.
    pub fn site(&self, id: u32) -> Option<&Arc<Site>> {
        self.sites.get(id as usize)?.as_ref()
    }

    /// Known once [`Self::next_event`] has given `None`.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// A cut is no error: see [`Self::ending`].
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, Error> {
        while self.ending.is_none() {
            if !self.records.advance()? {
                self.ending = Some(Ending::Cut);
            } else if self.update_tables()? {
                return self.event().map(Some);
            }
        }
        Ok(None)
    }

    /// Takes in what the record says about later ones, and says whether it is an event.
    fn update_tables(&mut self) -> Result<bool, Error> {
        let record = &self.records;
        match record.tag() {
            tag::SWITCH => {
                let thread = self.threads.get(&record.word(0)).ok_or_else(|| record.damaged("an unknown thread"))?;
                self.current = Arc::clone(thread);
            }
            tag::THREAD => {
                self.current = Arc::new(record.definition()?);
                self.threads.insert(self.current.id, Arc::clone(&self.current));
                return Ok(true);
            }
            tag::DETACH => {
                self.threads.remove(&self.current.id);
                return Ok(true);
            }
            tag::END => {
                let endings = [Ending::Complete, Ending::Limit, Ending::OutOfIds];
                let ending = endings.into_iter().find(|&ending| ending as u32 == record.argument());
                self.ending = Some(ending.ok_or_else(|| record.damaged("an unknown ending"))?);
            }
            tag::CLASS => {
                let class: Class = record.definition()?;
                self.classes.insert(class.id, Arc::new(class));
            }
            tag::METHOD => {
                let Method { class, name, descriptor } = record.definition()?;
                self.methods.push(Arc::new(Method { class: Arc::clone(self.class(class)?), name, descriptor }));
            }
            tag::SITE => self.sites.push(Some(Arc::new(self.new_site()?))),
            tag::UNUSED_SITE => self.sites.push(None),
            // Later releases may add definitions.
            tag::HEADER.. => {}
            _ => return Ok(true),
        }
        Ok(false)
    }

    fn class(&self, id: u32) -> Result<&Arc<Class>, Error> {
        self.classes.get(&id).ok_or_else(|| self.records.damaged("an unknown class"))
    }

    fn new_site(&self) -> Result<Site, Error> {
        let record = &self.records;
        let SiteDefinition { method, bci, line, writes, mode, field, is_exempt, calls_out } = record.definition()?;
        let method = self.methods.get(method as usize).ok_or_else(|| record.damaged("an unknown method"))?;
        let mode = format::MODES.into_iter().find(|&known| format::mode_name(known) == mode);
        let field = field.map(|Field { class, name, descriptor, flags, offset }| {
            self.class(class).map(|class| Field { class: Arc::clone(class), name, descriptor, flags, offset })
        });
        Ok(Site {
            id: self.sites.len() as u32,
            method: Arc::clone(method),
            bci,
            line,
            mode: mode.ok_or_else(|| record.damaged("an unknown access mode"))?,
            field: field.transpose()?,
            is_exempt,
            calls_out: calls_out.unwrap_or(true),
            writes,
        })
    }

    fn event(&self) -> Result<Event<'_>, Error> {
        let record = &self.records;
        let without_site = |what| Ok(Event { thread: &self.current, site: None, what });
        let site = match (record.tag(), record.argument()) {
            (tag::THREAD, _) => return without_site(What::Named),
            (tag::DETACH, _) => return without_site(What::Detached),
            (tag::DEATH, _) => return without_site(What::Death { object: record.word(0) }),
            (tag::COLLECTION, bits) => {
                return without_site(What::Collection {
                    is_full: bits & 1 != 0,
                    has_pending_references: bits & 2 != 0,
                });
            }
            (tag::SYNCHRONIZATION, format::NO_SITE) => return without_site(self.synchronization()?),
            (_, id) => self.site(id).ok_or_else(|| record.damaged("an unknown site"))?,
        };
        let what = match record.tag() {
            tag::SYNCHRONIZATION => self.synchronization()?,
            tag::FREEZE => What::Freeze { object: self.object()?, class: self.class(record.word(2))? },
            tag::THROW => What::Throw { object: self.object()?, class: self.class(record.word(2))? },
            tag::VALUE => self.value(site)?,
            tag::ALLOCATION => self.allocation()?,
            _ => self.access(site)?,
        };
        Ok(Event { thread: &self.current, site: Some(site), what })
    }

    fn object(&self) -> Result<Object, Error> {
        match self.records.word(0) {
            0 => Err(self.records.damaged("an event lacks its object")),
            id => Ok(Object { id, address: u64::from(self.records.word(1)) << format::ADDRESS_SHIFT }),
        }
    }

    fn access<'r>(&'r self, site: &'r Site) -> Result<What<'r>, Error> {
        let (record, object) = (&self.records, self.object()?);
        let (place, offset, size) = if record.tag() == tag::FIELD {
            let field =
                site.field.as_ref().ok_or_else(|| record.damaged("a field is accessed at a site without one"))?;
            (Place::Field(field), field.offset.into(), field.kind().size() as u64)
        } else {
            let (array_class, first) = (self.array_class()?, record.word(3));
            let count = if record.tag() == tag::RANGE { record.word(4) } else { 1 };
            let end = first.checked_add(count).ok_or_else(|| record.damaged("an index is too large"))?;
            let bytes = |elements| u64::from(elements) * u64::from(array_class.size);
            let offset = u64::from(self.header.array_base) + bytes(first);
            (Place::Elements { array_class, indices: first..end }, offset, bytes(count))
        };
        let (is_write, is_in_upcall) = (site.writes, record.first & format::IN_UPCALL != 0);
        Ok(What::Access { object, place, is_write, address: object.address + offset, size, is_in_upcall })
    }

    fn value(&self, site: &Site) -> Result<What<'_>, Error> {
        let (record, object) = (&self.records, self.object()?);
        let kind = format::TYPES.iter().find(|row| u32::from(row.0) == record.word(4));
        let value = match (kind.ok_or_else(|| record.damaged("an unknown type"))?.1, record.word(5), record.word(6)) {
            (Kind::Reference, 0, _) => Value::Reference(None),
            (Kind::Reference, id, class) => Value::Reference(Some((id, self.class(class)?))),
            (kind, low, high) => Value::Number { kind, bits: i64::from(high as i32) << 32 | i64::from(low) },
        };
        let index = site.field.is_none().then(|| record.word(3));
        Ok(What::Value { object, class: self.class(record.word(2))?, index, is_write: site.writes, value })
    }

    fn array_class(&self) -> Result<&Arc<Class>, Error> {
        let class = Some(self.class(self.records.word(2))?).filter(|class| class.is_array && class.size <= 8);
        class.ok_or_else(|| self.records.damaged("an array's class is not one"))
    }

    fn allocation(&self) -> Result<What<'_>, Error> {
        let (object, class) = (self.object()?, self.class(self.records.word(2))?);
        if !class.is_array {
            return Ok(What::Allocation { object, class, length: None, size: class.size.into() });
        }
        let length = self.records.word(3);
        let size = u64::from(self.header.array_base) + u64::from(length) * u64::from(self.array_class()?.size);
        Ok(What::Allocation { object, class, length: Some(length), size: size.next_multiple_of(8) })
    }

    fn synchronization(&self) -> Result<What<'_>, Error> {
        let record = &self.records;
        let object = if record.word(0) == 0 { None } else { Some((self.object()?, self.class(record.word(2))?)) };
        let (code, is_acquire) =
            (record.word(3) & !format::ACQUIRES & !format::QUIET, record.word(3) & format::ACQUIRES != 0);
        let kind = SyncKind::ALL.into_iter().find(|&kind| format::sync_code(kind) == code);
        let kind = kind.ok_or_else(|| record.damaged("an unknown kind of synchronization"))?;
        let offset = u64::from(record.word(5)) << 32 | u64::from(record.word(4));
        Ok(What::Synchronization { kind, is_acquire, object, offset, is_quiet: record.word(3) & format::QUIET != 0 })
    }
}
