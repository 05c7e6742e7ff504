//! Bounds-checked big-endian reading of a class file's bytes.

/// A range of a class file's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub(crate) fn of(self, bytes: &[u8]) -> &[u8] {
        bytes.get(self.start as usize..self.start as usize + self.len as usize).unwrap_or(&[])
    }
}

/// The data ended before what it announced.
#[derive(Debug)]
pub(crate) struct Truncated;

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    /// Where `rest` ends in the file.
    end: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader { rest: bytes, end: bytes.len() }
    }

    /// Reads a part of `file`, giving positions and spans relative to the whole.
    #[inline]
    pub fn within(file: &'a [u8], span: Span) -> Self {
        let rest = span.of(file);
        Reader { rest, end: span.start as usize + rest.len() }
    }

    #[inline]
    pub fn position(&self) -> u32 {
        (self.end - self.rest.len()) as u32
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn remaining(&self) -> Span {
        Span { start: self.position(), len: self.rest.len() as u32 }
    }

    #[inline]
    pub fn since(&self, start: u32) -> Span {
        Span { start, len: self.position() - start }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Truncated> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(Truncated)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub fn span(&mut self, length: usize) -> Result<Span, Truncated> {
        let start = self.position();
        self.take(length)?;
        Ok(self.since(start))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Truncated)?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.array().map(u32::from_be_bytes)
    }

    /// The name index and the body of the next attribute.
    #[inline]
    pub fn attribute(&mut self) -> Result<(u16, Span), Truncated> {
        let name = self.u16()?;
        let length = self.u32()?;
        Ok((name, self.span(length as usize)?))
    }

    /// The bytes of a table that has a 16-bit count and rows of `columns` 16-bit numbers.
    #[inline]
    pub fn table(&mut self, columns: usize) -> Result<&'a [u8], Truncated> {
        let count = usize::from(self.u16()?);
        self.take(count * columns * 2)
    }
}

/// Splits `bytes` into rows of `N` 16-bit numbers.
#[inline]
pub(crate) fn rows<const N: usize>(bytes: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> {
    bytes.chunks_exact(N * 2).map(|row| std::array::from_fn(|i| u16::from_be_bytes([row[2 * i], row[2 * i + 1]])))
}

/// The rows of an attribute that is nothing but a counted table; none if it is cut short.
#[inline]
pub(crate) fn counted_rows<const N: usize>(body: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> {
    rows(Reader::new(body).table(N).unwrap_or(&[]))
}
