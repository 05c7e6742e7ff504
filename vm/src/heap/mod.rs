//! The heap and its collector: precise, generational and stop-the-world. `docs/memory.md` describes the design.
//!
//! `allocation` hands out the memory of `spaces`. When it runs out, `collection` stops the world and either copies the
//! nursery's survivors (`scavenge`) or marks and slides the whole heap (`mark`, `compact`); then `sizing` decides how
//! much may be allocated before the next time. It runs no Java code. It reads objects by their class's shape, and finds
//! the references outside the heap only through `roots`.

mod allocation;
mod cards;
mod collection;
mod compact;
mod critical;
mod eden_size;
mod geometry;
mod live_map;
mod log;
mod mark;
pub(crate) mod pinned;
mod reachable;
pub mod references;
pub mod roots;
mod scavenge;
mod sizing;
mod slots;
mod spaces;
pub mod statistics;
mod tracing;
mod verify;
mod workers;

pub use allocation::allocated_bytes;
pub(crate) use allocation::{Tlab, allocate, allocate_pinned, retire_tlab};
pub use collection::collect;
pub(crate) use collection::{collect_for_classes, collect_for_tool};
pub use critical::{enter_critical, exit_critical};
pub use reachable::for_each_reachable;
pub use slots::for_each_referent;
pub use spaces::{contains, end, initial_size, is_young};
pub use statistics::{Usage, statistics, usage};

use crate::machine;
use crate::memory::{self, CARD_TABLE};
use crate::object::layout;

const KB: usize = 1 << 10;
const MB: usize = 1 << 20;
const GB: usize = 1 << 30;

pub(crate) fn initialize() -> Result<(), String> {
    let plan = geometry::Geometry::new(crate::options::flags(), machine::memory(), machine::address_space())?;
    layout::set_encoding(plan.alignment, plan.is_shifted);
    memory::map_table(CARD_TABLE..layout::card_of(plan.end()).addr() + memory::PAGE, "the card table")?;
    cards::initialize(plan.end())?;
    live_map::initialize(plan.end())?;
    spaces::reserve(&plan)?;
    sizing::initialize();
    Ok(())
}
