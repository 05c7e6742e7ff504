//! Gives each loop of the bytecode one entry, by copying blocks.
//!
//! Control can reach the middle of a loop from outside: when a running loop is compiled, or where a coroutine resumes.
//! It then runs through a copy of the loop's blocks until it leaves the loop or comes to the header. That keeps the loops
//! properly nested, so an inner loop is optimized as if it had been entered from the top.

use fixedbitset::FixedBitSet;
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::cfg::reverse_postorder;

/// Copies can double with each level of nesting, so there are at most this many for each block, on average.
const MOST_COPIES: usize = 16;

pub type Successors = SmallVec<[usize; 4]>;
/// Loops by their headers, outer ones first.
type Loops = SmallVec<[usize; 4]>;

/// A graph of *parts*, each of which is a block or a copy of one. Part 0 is the entry.
pub struct Parts {
    pub blocks: Vec<usize>,
    pub edges: Vec<Successors>,
}

/// The blocks that `start` leads to through those that are `allowed`.
fn reach(start: usize, edges: &[Successors], allowed: impl Fn(usize) -> bool) -> FixedBitSet {
    let (mut reached, mut pending) = (FixedBitSet::with_capacity(edges.len()), vec![start]);
    while let Some(block) = pending.pop() {
        pending.extend(edges[block].iter().copied().filter(|&next| allowed(next) && !reached.put(next)));
    }
    reached
}

/// The loops around each block that block 0 leads to. A loop's header is its first block in reverse postorder.
fn nesting(edges: &[Successors]) -> Vec<Option<Loops>> {
    let order = reverse_postorder(edges.len(), 0, |block| edges[block].iter().copied());
    let (mut around, mut predecessors) = (vec![None; edges.len()], vec![Successors::new(); edges.len()]);
    for &block in &order {
        around[block] = Some(Loops::new());
        edges[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    let mut is_passed = vec![false; edges.len()];
    for header in order {
        let leading_back = reach(header, &predecessors, |block| !is_passed[block] && around[block] == around[header]);
        for member in reach(header, edges, |block| leading_back[block]).ones() {
            around[member].iter_mut().for_each(|loops| loops.push(header));
        }
        is_passed[header] = true;
    }
    around
}

/// Gives `None` if block 0 does not lead to `entry`, or if there would be too many copies.
pub fn separate(edges: &[Successors], entry: usize) -> Option<Parts> {
    let around = nesting(edges);
    // The loops around `block` whose headers control has not passed, if it has passed those of `entered`.
    let unentered = |block: usize, entered: &[usize]| -> Option<Loops> {
        Some(
            around[block]
                .as_ref()?
                .iter()
                .copied()
                .filter(|header| *header != block && !entered.contains(header))
                .collect(),
        )
    };
    let mut parts = vec![(entry, unentered(entry, &[])?)];
    let (mut numbers, mut part_edges) = (HashMap::<_, usize>::from([(parts[0].clone(), 0)]), Vec::new());
    while let Some((block, skipped)) = parts.get(part_edges.len()).cloned() {
        let entered: Loops =
            around[block].iter().flatten().copied().filter(|header| !skipped.contains(header)).collect();
        let successors = edges[block].iter().map(|&next| {
            Some(*numbers.entry((next, unentered(next, &entered)?)).or_insert_with_key(|part| {
                parts.push(part.clone());
                parts.len() - 1
            }))
        });
        part_edges.push(successors.collect::<Option<_>>()?);
        if parts.len() > MOST_COPIES * edges.len() {
            return None;
        }
    }
    Some(Parts { blocks: parts.into_iter().map(|part| part.0).collect(), edges: part_edges })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::cfg::Structure;

    fn is_reducible(edges: &[Successors]) -> bool {
        Structure::of(edges.len(), 0, |block| edges[block].iter().copied()).is_some()
    }

    #[test]
    fn every_graph_of_four_blocks_becomes_reducible_and_keeps_its_paths() {
        for matrix in 0..1 << 16 {
            let successors = |block: usize| (0..4).filter(|next| matrix >> (4 * block + next) & 1 == 1).collect();
            let edges: Vec<Successors> = (0..4).map(successors).collect();
            let reached = reach(0, &edges, |_| true);
            for entry in (0..4).filter(|&entry| entry == 0 || reached[entry]) {
                let parts = separate(&edges, entry).unwrap();
                assert!(is_reducible(&parts.edges), "{edges:?} from {entry}");
                assert_eq!(parts.blocks[0], entry);
                for (&block, successors) in parts.blocks.iter().zip(&parts.edges) {
                    assert!(successors.iter().map(|&part| parts.blocks[part]).eq(edges[block].iter().copied()));
                }
                if entry == 0 && is_reducible(&edges) {
                    assert_eq!(parts.blocks.len(), reached.count_ones(1..) + 1, "{edges:?} needs no copy");
                }
            }
        }
    }

    #[test]
    fn a_graph_with_all_edges_is_refused() {
        assert!(separate(&vec![(0..40).collect(); 40], 0).is_none());
    }
}
