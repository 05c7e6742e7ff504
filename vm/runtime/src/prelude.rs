//! The methods that this layer and the one below add to the model's types, such as `Class::initialize`.

pub use derny_code::values::Scalarized;

pub use crate::errors::{OrThrow, Raise, Throw};
pub use crate::loading::{ArrayClass, FindKnown, Initialize, Load, LoadKnown, Nest};
pub use crate::tiering::Tiered;
