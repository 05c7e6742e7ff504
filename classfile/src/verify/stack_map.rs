//! Decodes a method's `StackMapTable` attribute (JVMS 4.7.4).

use std::ops::Range;

use super::frame::push_slots;
use super::method::MethodVerifier;
use super::types::Type;
use super::{Checked, Hierarchy, VerifyFailure, malformed, require};
use crate::bytecode::opcode;
use crate::flow::BitSet;
use crate::pool::tag;
use crate::reader::{Reader, Truncated};

/// Keeping a slot is charged above visiting one, so that the budget bounds memory as well.
pub const STORAGE_COST: usize = 16;

/// Begins the message for a table that cannot be decoded, as opposed to one that does not suit the code.
pub const FORMAT_ERROR: &str = "StackMapTable format error";

/// The frame declared for an offset. Its ranges are parts of [`StackMap::slots`].
#[derive(Clone)]
pub struct Entry {
    pub bci: usize,
    locals: Range<usize>,
    stack: Range<usize>,
    pub this_is_uninitialized: bool,
    pub unset_fields: BitSet,
}

/// Reused from method to method.
#[derive(Default)]
pub struct StackMap {
    /// By ascending offset.
    pub entries: Vec<Entry>,
    slots: Vec<Type>,
}

impl StackMap {
    pub fn at(&self, bci: usize) -> Option<&Entry> {
        self.entries.binary_search_by_key(&bci, |entry| entry.bci).ok().map(|index| &self.entries[index])
    }

    pub fn locals(&self, entry: &Entry) -> &[Type] {
        &self.slots[entry.locals.clone()]
    }

    pub fn stack(&self, entry: &Entry) -> &[Type] {
        &self.slots[entry.stack.clone()]
    }
}

fn format_error<E>(problem: &str) -> Box<VerifyFailure<E>> {
    malformed(format!("{FORMAT_ERROR}: {problem}"))
}

impl<E> From<Truncated> for Box<VerifyFailure<E>> {
    fn from(_: Truncated) -> Self {
        format_error("access beyond the end of attribute")
    }
}

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    /// The current frame must be the entry frame, which the first entry is relative to.
    pub fn read_stack_map(&mut self, map: &mut StackMap) -> Checked<(), H> {
        map.entries.clear();
        let Some(body) = self.info.attributes.find(&self.file.pool, "StackMapTable").filter(|body| !body.is_empty())
        else {
            return Ok(());
        };
        let mut reader = Reader::new(body);
        map.slots.clone_from(&self.frame.locals);
        let (this_is_uninitialized, unset_fields) = (self.frame.this_is_uninitialized, self.frame.unset_fields.clone());
        let mut entry = Entry { bci: 0, locals: 0..map.slots.len(), stack: 0..0, this_is_uninitialized, unset_fields };
        for position in 0..reader.u16()? {
            let stored = map.slots.len();
            entry.bci += usize::from(position > 0);
            self.read_entry(&mut reader, &mut map.slots, &mut entry)?;
            self.check_size(&entry)?;
            require!(self.starts.contains(entry.bci), "StackMapTable error: bad offset {}", entry.bci);
            let kept =
                map.slots.len() - stored + if self.file.has_value_features() { self.file.fields.len() / 64 } else { 0 };
            self.class.spend(kept * STORAGE_COST + entry.locals.len())?;
            map.entries.push(entry.clone());
        }
        if reader.is_empty() { Ok(()) } else { Err(format_error("wrong attribute size")) }
    }

    fn check_size(&self, entry: &Entry) -> Checked<(), H> {
        if entry.locals.len() > self.code.max_locals.into() || entry.stack.len() > self.code.max_stack.into() {
            return Err(malformed("StackMapTable has a frame larger than the method's"));
        }
        Ok(())
    }

    /// Turns the previous entry into the next.
    fn read_entry(&mut self, reader: &mut Reader, slots: &mut Vec<Type>, entry: &mut Entry) -> Checked<(), H> {
        const EARLY_LARVAL: u8 = 246;
        let mut form = reader.u8()?;
        let lists_unset_fields = form == EARLY_LARVAL && self.file.has_value_features();
        if lists_unset_fields {
            entry.unset_fields = self.read_unset_fields(reader.table(1)?)?;
            form = reader.u8()?;
            if form == EARLY_LARVAL {
                return Err(format_error("an early_larval frame wraps another"));
            }
        }
        self.read_base_frame(form, reader, slots, entry)?;
        // A frame without a list has the unset fields of the one before, unless it is past the call of `super()`.
        if !entry.this_is_uninitialized {
            require!(
                !lists_unset_fields || entry.unset_fields.is_empty(),
                "StackMapTable error: unset fields without uninitializedThis at offset {}",
                entry.bci
            );
            entry.unset_fields = BitSet::default();
        }
        Ok(())
    }

    fn read_base_frame(
        &mut self,
        form: u8,
        reader: &mut Reader,
        slots: &mut Vec<Type>,
        entry: &mut Entry,
    ) -> Checked<(), H> {
        const SAME_EXTENDED: u8 = 251;
        entry.bci += match form {
            0..=127 => usize::from(form % 64),
            128..=246 => return Err(format_error("reserved frame type")),
            247.. => reader.u16()?.into(),
        };
        entry.stack = 0..0;
        let first_new = slots.len();
        match form {
            64..=127 | 247 => entry.stack = self.read_types(reader, slots, 1)?,
            248..=250 => {
                for _ in form..SAME_EXTENDED {
                    let last = slots[entry.locals.clone()]
                        .last()
                        .ok_or_else(|| malformed("StackMapTable chops too many locals"))?;
                    entry.locals.end -= if *last == Type::SecondHalf { 2 } else { 1 };
                }
                entry.this_is_uninitialized = slots[entry.locals.clone()].contains(&Type::UninitializedThis);
            }
            252..=254 => {
                if entry.locals.end != slots.len() {
                    slots.extend_from_within(entry.locals.clone());
                    entry.locals = first_new..slots.len();
                }
                entry.locals.end = self.read_types(reader, slots, (form - SAME_EXTENDED).into())?.end;
            }
            255 => {
                let count = reader.u16()?;
                entry.locals = self.read_types(reader, slots, count)?;
                self.check_size(entry)?;
                let count = reader.u16()?;
                entry.stack = self.read_types(reader, slots, count)?;
                entry.this_is_uninitialized = false;
            }
            _ => {}
        }
        entry.this_is_uninitialized |= slots[first_new..].contains(&Type::UninitializedThis);
        Ok(())
    }

    /// Appends `count` types to `slots` and gives their range.
    fn read_types(&mut self, reader: &mut Reader, slots: &mut Vec<Type>, count: u16) -> Checked<Range<usize>, H> {
        const SIMPLE: [Type; 7] =
            [Type::Top, Type::Int, Type::Float, Type::Double, Type::Long, Type::Null, Type::UninitializedThis];
        let start = slots.len();
        // Reported last: a version 50 file is forgiven for this, but not for a format error further on in the list.
        let mut has_bad_offset = false;
        for _ in 0..count {
            let next = match reader.u8()? {
                simple @ 0..=6 => SIMPLE[usize::from(simple)],
                7 => match reader.u16()? {
                    index if self.file.pool.tag(index) == tag::CLASS => self.class.types.class(index),
                    _ => return Err(format_error("bad class index")),
                },
                8 => {
                    let bci = reader.u16()?;
                    has_bad_offset |=
                        !self.starts.contains(bci.into()) || self.code.bytecode[usize::from(bci)] != opcode::NEW;
                    Type::Uninitialized(bci)
                }
                _ => return Err(format_error("bad verification type")),
            };
            push_slots(slots, next);
        }
        if has_bad_offset {
            return Err(malformed("StackMapTable has a bad offset for Uninitialized"));
        }
        Ok(start..slots.len())
    }
}
