//! The caches behind `Integer.valueOf` and its kin. Optimized code may do without such a box, and then deoptimization
//! has to come up with the very object that the method would have given.

use derny_model::classes::{ClassRef, FieldRef, Loader};
use derny_model::object::Obj;
use derny_threads::Thread;

/// Stands for the length of a virtual object that is no array, but the result of `valueOf`.
pub const FROM_VALUE_OF: u32 = u32::MAX;

/// Each box, the class that holds its cache, and the value that comes first there.
const CACHES: [(&str, &str, i64); 4] = [
    ("java/lang/Integer", "java/lang/Integer$IntegerCache", -128),
    ("java/lang/Long", "java/lang/Long$LongCache", -128),
    ("java/lang/Short", "java/lang/Short$ShortCache", -128),
    ("java/lang/Character", "java/lang/Character$CharacterCache", 0),
];

pub struct BoxCache {
    /// The static that holds the array of boxes.
    pub field: FieldRef,
    pub lowest: i64,
}

impl BoxCache {
    /// The cache of a class of boxes, once it has been filled.
    pub fn of(class: ClassRef) -> Option<Self> {
        let &(_, holder, lowest) = CACHES.iter().find(|row| row.0 == class.name())?;
        let holder = Loader::boot().loaded(holder).filter(|holder| holder.is_initialized())?;
        Some(Self { field: holder.fields().find(|field| field.name() == "cache")?, lowest })
    }

    /// The box for a value, if all callers share one.
    pub(super) fn get<'t>(&self, t: &'t Thread, value: i64) -> Option<Obj<'t>> {
        let boxes = self.field.class().mirror_root().get(t)?.get_ref(self.field)?;
        let index = usize::try_from(value.checked_sub(self.lowest)?).ok().filter(|&index| index < boxes.length())?;
        boxes.element(index)
    }
}
