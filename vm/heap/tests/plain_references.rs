//! The collector on random object graphs, in a small heap whose references are addresses.

mod graphs;

use derny_base::options::Flags;

#[test]
fn random_graphs_survive_collections_unchanged() {
    graphs::run(1, Flags { max_heap: 48 << 20, ..Flags::default() });
}
