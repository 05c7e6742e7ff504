//! References to metadata, which is freed when its class is unloaded or its code is thrown away.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;

/// A reference to something that the VM frees at a safepoint, once nothing keeps it.
///
/// | What | What keeps it |
/// |---|---|
/// | a class, with its members, pool, bodies, profiles and probes | its mirror, and so any instance, frame or handle that leads there |
/// | a loader, with its modules | its object, and any of its classes |
/// | a piece of code | a frame in it, or being its method's current code |
///
/// A copy keeps nothing. Code that lets its thread stop has to hold one of the above meanwhile, and a table has to
/// forget what dies: see [`crate::classes::liveness`]. That rule is not checked, but a plain borrow of the content ends
/// with the copy that it came from, so only this type can end up in such a place. While a tool is on, a class's names
/// and members stay for good.
#[repr(transparent)]
pub struct Kept<T: ?Sized>(NonNull<T>);

// SAFETY: it gives only shared references.
unsafe impl<T: ?Sized + Sync> Send for Kept<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for Kept<T> {}

impl<T: ?Sized> Kept<T> {
    /// # Safety
    /// `content` stays where it is for as long as something keeps it.
    #[inline(always)]
    pub unsafe fn new(content: &T) -> Self {
        Self(content.into())
    }

    /// For what is never freed.
    #[inline(always)]
    pub fn for_good(content: &'static T) -> Self {
        Self(content.into())
    }

    /// Gives up the box. Whoever finds that nothing keeps it any more calls [`Self::into_box`].
    pub fn from_box(content: Box<T>) -> Self {
        Self(Box::leak(content).into())
    }

    /// # Safety
    /// It came from [`Self::from_box`], and no copy of it is used again.
    pub unsafe fn into_box(this: Self) -> Box<T> {
        // SAFETY: the caller's promise.
        unsafe { Box::from_raw(this.0.as_ptr()) }
    }

    /// A part of the content, which the same things keep.
    #[inline(always)]
    pub fn part<U: ?Sized>(self, select: impl FnOnce(&T) -> &U) -> Kept<U> {
        Kept(select(&self).into())
    }

    #[inline(always)]
    pub fn try_part<U: ?Sized>(self, select: impl FnOnce(&T) -> Option<&U>) -> Option<Kept<U>> {
        select(&self).map(|part| Kept(part.into()))
    }

    pub fn as_ptr(this: Self) -> *const T {
        this.0.as_ptr()
    }
}

impl<T: ?Sized> Deref for Kept<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the holder sees to it that something keeps the content.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> Clone for Kept<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Kept<T> {}

impl<T> Default for Kept<[T]> {
    fn default() -> Self {
        Self(NonNull::slice_from_raw_parts(NonNull::dangling(), 0))
    }
}

impl<T: ?Sized + PartialEq> PartialEq for Kept<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + Eq> Eq for Kept<T> {}

impl<T: ?Sized + Hash> Hash for Kept<T> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl std::borrow::Borrow<str> for Kept<str> {
    fn borrow(&self) -> &str {
        self
    }
}

impl<T: ?Sized + fmt::Display> fmt::Display for Kept<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Kept<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A class's fields or methods, or a stretch of them. It is its own iterator.
pub struct Members<T>(pub(crate) Kept<[T]>);

impl<T> Members<T> {
    pub fn at(&self, index: usize) -> Kept<T> {
        self.0.part(|all| &all[index])
    }

    pub fn get(&self, index: usize) -> Option<Kept<T>> {
        self.0.try_part(|all| all.get(index))
    }
}

impl<T> Clone for Members<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T> Iterator for Members<T> {
    type Item = Kept<T>;

    #[inline]
    fn next(&mut self) -> Option<Kept<T>> {
        self.get(0).inspect(|_| self.0 = self.0.part(|all| &all[1..]))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl<T> DoubleEndedIterator for Members<T> {
    fn next_back(&mut self) -> Option<Kept<T>> {
        let last = self.0.len().checked_sub(1)?;
        self.get(last).inspect(|_| self.0 = self.0.part(|all| &all[..last]))
    }
}

impl<T> ExactSizeIterator for Members<T> {}
