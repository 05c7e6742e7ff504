//! The clocks that one object can have.

/// Which of an object's clocks is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Part {
    number: usize,
    is_twin: bool,
}

impl Part {
    pub const MONITOR: Part = Part::numbered(1);
    /// Of a class's initializer.
    pub const INITIALIZATION: Part = Part::numbered(2);
    /// Of those who have handed the object to an executor.
    pub const TASK: Part = Part::numbered(3);
    pub(crate) const FREEZE: Part = Part::numbered(4);
    const FIRST_OFFSET: usize = 8;

    /// That of the field or element at this offset in bytes.
    #[inline]
    pub fn at(offset: usize) -> Part {
        Part::numbered(offset.wrapping_add(Self::FIRST_OFFSET))
    }

    /// A second clock for the same variable or monitor.
    #[inline]
    pub fn twin(self) -> Part {
        Part { is_twin: true, ..self }
    }

    /// Its offset, if it has one.
    pub fn offset(self) -> Option<usize> {
        self.number.checked_sub(Self::FIRST_OFFSET)
    }

    const fn numbered(number: usize) -> Part {
        Part { number, is_twin: false }
    }

    /// It is enough to tell the parts of one list apart.
    #[inline]
    pub(crate) fn tag(self) -> u32 {
        ((self.number % (u32::MAX as usize >> 1)) as u32).max(1) << 1 | u32::from(self.is_twin)
    }
}
