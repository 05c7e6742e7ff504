//! A method's code with its exception table and debugging tables.

use std::borrow::Cow;

use super::{Insn, decode};
use crate::attributes::Attributes;
use crate::class::{ClassFile, CodeInfo};
use crate::pool::ConstantPool;
use crate::reader::{counted_rows, rows};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Handler {
    pub start: u16,
    /// Exclusive.
    pub end: u16,
    pub target: u16,
    /// 0 catches everything.
    pub catch_type: u16,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: usize) -> bool {
        (usize::from(self.start)..usize::from(self.end)).contains(&bci)
    }
}

/// Where a stretch of rewritten code came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub start: u16,
    pub original_start: u16,
    /// The stretch's last instruction, which may have become several.
    pub original_last: u16,
}

/// Borrowed from the class file, and owned only after subroutines were inlined.
#[derive(Clone)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: Cow<'a, [u8]>,
    pub handlers: Vec<Handler>,
    pub(super) pool: &'a ConstantPool,
    pub(super) attributes: Attributes,
    /// Empty unless the code was rewritten. The debugging tables keep speaking of the original offsets.
    pub(super) origins: Vec<Origin>,
}

impl<'a> Code<'a> {
    pub fn of(file: &'a ClassFile, info: &CodeInfo) -> Code<'a> {
        Code {
            max_stack: info.max_stack,
            max_locals: info.max_locals,
            bytecode: Cow::Borrowed(file.bytes(info.bytecode)),
            handlers: rows(file.bytes(info.handlers))
                .map(|[start, end, target, catch_type]| Handler { start, end, target, catch_type })
                .collect(),
            pool: &file.pool,
            attributes: info.attributes,
            origins: Vec::new(),
        }
    }

    /// The mnemonic of the instruction at `bci`. For `wide` it is that of the instruction that is widened.
    pub fn mnemonic(&self, bci: usize) -> &'static str {
        let is_wide = self.bytecode[bci] == super::opcode::WIDE;
        super::opcode::name(self.bytecode[bci + usize::from(is_wide)]).unwrap_or("?")
    }

    /// The offset in the class file's own code of what is now at `bci`.
    pub fn original_bci(&self, bci: usize) -> usize {
        match self.origins[..self.origins.partition_point(|origin| usize::from(origin.start) <= bci)].last() {
            Some(origin) => {
                (bci - usize::from(origin.start) + usize::from(origin.original_start)).min(origin.original_last.into())
            }
            None => bci,
        }
    }

    /// The source line of the first entry at `bci`, or else of the last of the nearest entries before it.
    pub fn line(&self, bci: usize) -> Option<u16> {
        let bci = self.original_bci(bci);
        let mut nearest = None;
        for [start, line] in self.attributes.find_all(self.pool, "LineNumberTable").flat_map(counted_rows) {
            if usize::from(start) == bci {
                return Some(line);
            }
            if usize::from(start) < bci && nearest.is_none_or(|(best, _)| start >= best) {
                nearest = Some((start, line));
            }
        }
        nearest.map(|(_, line)| line)
    }

    /// The source name of a local at `bci`. As in HotSpot, a variable's range includes its end.
    pub fn local_name(&self, slot: u16, bci: usize) -> Option<&'a str> {
        let bci = self.original_bci(bci);
        let mut variables = self.attributes.find_all(self.pool, "LocalVariableTable").flat_map(counted_rows);
        let [_, _, name, _, _] = variables.find(|&[start, length, _, _, found]| {
            found == slot && (usize::from(start)..=usize::from(start) + usize::from(length)).contains(&bci)
        })?;
        Some(self.pool.utf8(name))
    }

    /// Each instruction with its offset, up to the first that cannot be decoded.
    #[inline]
    pub fn instructions(&self) -> impl Iterator<Item = (usize, Insn<'_>)> {
        self.instructions_between(0, self.bytecode.len())
    }

    /// The instructions from the one at `start` that begin before `end`.
    #[inline]
    pub fn instructions_between(&self, start: usize, end: usize) -> impl Iterator<Item = (usize, Insn<'_>)> {
        let bytecode = &*self.bytecode;
        let mut bci = start;
        std::iter::from_fn(move || {
            if bci >= end {
                return None;
            }
            let (insn, next) = decode(bytecode, bci).ok()?;
            Some((std::mem::replace(&mut bci, next), insn))
        })
    }

    /// The instruction at `bci` and the offset of the next.
    ///
    /// # Panics
    /// If there is none: this is for code that the verifier or [`crate::flow::Blocks`] accepted.
    #[inline]
    pub fn at(&self, bci: usize) -> (Insn<'_>, usize) {
        decode(&self.bytecode, bci).expect("checked code has an instruction here")
    }
}
