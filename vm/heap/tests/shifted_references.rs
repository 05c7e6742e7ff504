//! The collector on random object graphs, with the shifted references and the wide alignment of a very large heap.
//!
//! A process has one heap, so this is a test program of its own.

mod graphs;

use derny_base::options::Flags;

#[test]
fn random_graphs_survive_collections_unchanged() {
    graphs::run(2, Flags { max_heap: 64 << 20, object_alignment: 32, ..Flags::default() });
}
