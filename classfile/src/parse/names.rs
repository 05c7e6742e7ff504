//! Checks that pool indices lead to legal names and descriptors.

use std::cell::Cell;

use super::{FormatError, Result, require};
use crate::descriptor::{checked_parameter_slots, is_binary_name, is_field_with};
use crate::pool::{ConstantPool, tag};
use crate::version;

/// A use that a text can be put to, as a bit.
#[derive(Clone, Copy)]
enum Role {
    FieldName = 1,
    MethodName = 2,
    FieldDescriptor = 4,
    MethodDescriptor = 8,
}

pub(super) struct Names<'a> {
    pool: &'a ConstantPool,
    /// The roles that each text was found fit for: most are used many times.
    approved: Vec<Cell<u8>>,
    /// Before Java 5, names had to be Java identifiers.
    identifiers_only: bool,
}

impl<'a> Names<'a> {
    pub fn new(pool: &'a ConstantPool) -> Self {
        Names { pool, approved: vec![Cell::new(0); pool.len()], identifiers_only: pool.major < version::JAVA_5 }
    }

    /// Checks that the constant has the tag; `what` says who refers to it.
    #[inline]
    pub fn tagged(&self, index: u16, tag: u8, what: &str) -> Result {
        require!(self.pool.tag(index) == tag, "Invalid constant pool index {index} for {what}");
        Ok(())
    }

    #[inline]
    pub fn zero_or_tagged(&self, index: u16, tag: u8, what: &str) -> Result {
        if index == 0 { Ok(()) } else { self.tagged(index, tag, what) }
    }

    #[inline]
    fn approve(&self, index: u16, role: Role, what: &str, is_legal: impl Fn(&[u8]) -> bool) -> Result {
        if self.approved.get(usize::from(index)).is_some_and(|roles| roles.get() & role as u8 != 0) {
            return Ok(());
        }
        self.tagged(index, tag::UTF8, what)?;
        if !is_legal(self.pool.utf8_bytes(index)) {
            return Err(self.illegal(index, what));
        }
        let roles = &self.approved[usize::from(index)];
        roles.set(roles.get() | role as u8);
        Ok(())
    }

    #[cold]
    fn illegal(&self, index: u16, what: &str) -> FormatError {
        FormatError::Malformed(format!("Illegal {what} \"{}\"", self.pool.utf8(index)))
    }

    fn is_class(&self, name: &[u8]) -> bool {
        if self.identifiers_only { is_identifier(name, true) } else { is_binary_name(name) }
    }

    fn is_member(&self, name: &[u8]) -> bool {
        if self.identifiers_only {
            return is_identifier(name, false);
        }
        !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
    }

    pub fn class_name(&self, index: u16) -> Result {
        self.tagged(index, tag::UTF8, "class name")?;
        match self.pool.utf8_bytes(index) {
            [b'[', ..] => {
                self.approve(index, Role::FieldDescriptor, "class name", |text| self.is_field_descriptor(text))
            }
            name if self.is_class(name) => Ok(()),
            _ => Err(self.illegal(index, "class name")),
        }
    }

    pub fn field_name(&self, index: u16) -> Result {
        self.approve(index, Role::FieldName, "field name", |name| self.is_member(name))
    }

    fn is_field_descriptor(&self, text: &[u8]) -> bool {
        is_field_with(text, |name| self.is_class(name))
    }

    pub fn field_descriptor(&self, index: u16) -> Result {
        self.approve(index, Role::FieldDescriptor, "field signature", |text| self.is_field_descriptor(text))
    }

    pub fn method_descriptor(&self, index: u16) -> Result {
        self.approve(index, Role::MethodDescriptor, "method signature", |text| {
            checked_parameter_slots(text, |name| self.is_class(name)).is_some()
        })
    }

    /// Checks a method's name and descriptor, and that they suit each other.
    pub fn method(&self, name: u16, descriptor: u16) -> Result {
        self.approve(name, Role::MethodName, "method name", |name| {
            matches!(name, b"<init>" | b"<clinit>")
                || (self.is_member(name) && !name.iter().any(|byte| matches!(byte, b'<' | b'>')))
        })?;
        self.method_descriptor(descriptor)?;
        let text = self.pool.utf8_bytes(descriptor);
        let suits = match self.pool.utf8_bytes(name) {
            b"<clinit>" if self.pool.major >= version::JAVA_7 => text == b"()V",
            [b'<', ..] => text.ends_with(b")V"),
            _ => true,
        };
        require!(suits, "Method \"{}\" has illegal signature \"{}\"", self.pool.utf8(name), self.pool.utf8(descriptor));
        Ok(())
    }
}

/// Every character beyond ASCII counts as a letter.
fn is_identifier(name: &[u8], allow_slashes: bool) -> bool {
    let is_legal = |&byte: &u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..) || (allow_slashes && byte == b'/')
    };
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(is_legal)
        && !name.windows(2).any(|pair| pair == b"//")
}
