//! The heap and its collector: precise, generational and stop-the-world.
//!
//! `allocation` hands out the memory of `spaces`. When it runs out, `collection` either copies the nursery's survivors
//! (`scavenge`) or marks and slides the whole heap (`mark`, `compact`); then `sizing` decides how much may be allocated
//! before the next time.
//!
//! It reads objects by their class's shape, and finds the references outside the heap only through [`Roots`]. It knows
//! no thread, frame or tool, and runs no Java code. Stopping the world is up to its caller. `docs/internals/memory.md` has
//! the whole picture.

mod allocation;
mod cards;
mod collection;
mod compact;
mod eden_size;
mod geometry;
mod live_map;
mod log;
mod mark;
pub mod pinned;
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

pub use allocation::{Blueprint, Reserve, Room, Tlab, allocate_pinned, allocated_by_ended_threads, overdraw};
pub use collection::{collect_all, collect_early, epoch, is_exhausted, make_room};
use derny_base::memory::CARD_TABLE;
use derny_base::{machine, memory, options};
use derny_model::object::layout;
pub use reachable::for_each_reachable;
pub use roots::{Roots, Scope};
pub use slots::for_each_referent;
pub use spaces::{contains, end, initial_size, is_young};
pub use statistics::{Cause, Usage, statistics, usage};

use crate::geometry::Geometry;

const KB: usize = 1 << 10;
const MB: usize = 1 << 20;
const GB: usize = 1 << 30;

/// `code_in_use` gives the bytes of generated code, which the [`statistics`](mod@statistics) list beside the heap's.
pub fn initialize(code_in_use: fn() -> usize) -> Result<(), String> {
    statistics::CODE_IN_USE.get_or_init(|| code_in_use);
    let plan = Geometry::new(options::flags(), machine::memory(), machine::address_space())?;
    layout::set_encoding(plan.alignment, plan.is_shifted);
    memory::map_table(CARD_TABLE..layout::card_of(plan.end()).addr() + memory::PAGE, "the card table")?;
    cards::initialize(plan.end())?;
    live_map::initialize(plan.end())?;
    spaces::reserve(&plan)?;
    sizing::initialize();
    Ok(())
}
