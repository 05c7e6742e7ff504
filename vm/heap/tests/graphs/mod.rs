//! Builds and rewires a random object graph twice, in the real heap and in a plain `Vec`, and compares the two after
//! every collection. There is no JDK, no thread and no Java code: only `heap` and the layers below it.

mod classes;
mod model;
mod world;

use derny_base::options::{self, Flags, Options};
use derny_classfile::version;
use derny_heap::Cause;
use world::World;

/// Every so many rounds the graph grows large enough for the collector to call its workers.
const ROUNDS_PER_LARGE_ONE: usize = 16;
const ROUNDS: usize = 3 * ROUNDS_PER_LARGE_ONE;

pub fn run(seed: u64, flags: Flags) {
    let flags = Flags { verify_heap: true, ..flags };
    options::install(Options { flags, newest_class_version: version::JAVA_5, ..Options::default() });
    derny_base::memory::initialize().unwrap();
    derny_heap::initialize(|| 0).unwrap();

    let mut world = World::new(seed);
    for round in 1..=ROUNDS {
        let steps = if round % ROUNDS_PER_LARGE_ONE == 0 { 60_000 } else { world.random.usize(..3000) };
        (0..steps).for_each(|_| world.step());
        match world.random.u8(..8) {
            0 => world.collect(|roots| derny_heap::collect_all(roots, Cause::Requested)),
            1 | 2 => world.collect(|roots| derny_heap::collect_all(roots, Cause::Allocation)),
            _ => world.collect(|roots| derny_heap::collect_early(roots, Cause::Allocation)),
        }
        if round % ROUNDS_PER_LARGE_ONE == 4 {
            world.cut_most_edges();
        }
    }
    let seen = world.seen;
    assert!(seen.young > 20 && seen.full > 5 && seen.for_allocations > 0, "{seen:?}");
    assert!(seen.cleared > 100 && seen.finalized > 20 && seen.largest_graph > 10_000, "{seen:?}");
}
