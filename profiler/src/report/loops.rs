//! Puts a compilation's samples on the rows of its page, and divides them among its loops.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::RandomState;

use derny_listing::pages::content::{Block, Group, Page, Remark, RemarkKind, Row, block_key};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

pub struct Compilation {
    pub page: Page,
    pub samples: usize,
    /// Those that have samples, the hottest first.
    pub regions: Vec<Region>,
}

/// A loop without the loops inside it, or all that lies outside loops.
pub struct Region {
    /// The block through which the loop is entered.
    pub header: Option<u32>,
    is_innermost_loop: bool,
    /// Indices of the assembly's groups.
    groups: Vec<usize>,
    /// In percent of all samples.
    pub share: f64,
}

/// The innermost loop of each block that is in one, as its header and its number of blocks. A loop is a set of blocks that all reach each other,
/// and its inner loops are what still does so without its header.
fn innermost_loops(blocks: &[Block]) -> HashMap<String, (u32, usize)> {
    let mut headers = HashMap::new();
    let mut parts = vec![Vec::from_iter(blocks)];
    while let Some(part) = parts.pop() {
        let edges = part.iter().flat_map(|block| block.successors.iter().map(|&next| (block.number, next)));
        let graph = DiGraphMap::<u32, (), RandomState>::from_edges(edges);
        for circle in kosaraju_scc(&graph).into_iter().filter(|it| it.len() > 1 || graph.contains_edge(it[0], it[0])) {
            let circle = HashSet::<u32>::from_iter(circle);
            let mut members = Vec::from_iter(part.iter().copied().filter(|block| circle.contains(&block.number)));
            let is_entered = |block: &&Block| block.predecessors.iter().any(|from| !circle.contains(from));
            let header = members.remove(members.iter().position(is_entered).unwrap_or(0)).number;
            headers.extend(circle.iter().map(|&number| (block_key(number), (header, circle.len()))));
            parts.push(members);
        }
    }
    headers
}

fn share_of(group: &Group) -> f64 {
    group.rows.iter().map(|row| row.share).sum()
}

/// An instruction's share also counts for each row that it links to: its block, its bytecode and line, and those of the
/// calls through which it was inlined.
fn add_shares(page: &mut Page, share_at: impl Fn(u32) -> f64) {
    let mut shares = HashMap::<String, f64>::new();
    for row in page.assembly().iter().flat_map(|group| &group.rows) {
        if let Some(share) = row.offset.map(&share_at).filter(|&share| share > 0.0) {
            let keys = HashSet::<&str>::from_iter(row.links().chain([&*row.key]));
            keys.into_iter().for_each(|key| *shares.entry(key.into()).or_default() += share);
        }
    }
    for group in page.panes.iter_mut().flat_map(|pane| &mut pane.groups) {
        for row in group.rows.iter_mut().chain(&mut group.title) {
            row.share = shares.get(&row.key).copied().unwrap_or(0.0);
        }
        group.is_folded &= share_of(group) == 0.0;
    }
}

impl Compilation {
    /// `offsets` has the samples of each instruction, and `total` is the number in the whole profile.
    pub fn new(mut page: Page, offsets: &BTreeMap<u32, usize>, total: usize) -> Self {
        let (samples, percent) = (offsets.values().sum(), |count: usize| 100.0 * count as f64 / total as f64);
        page.summary.share = Some(percent(samples));
        add_shares(&mut page, |offset| percent(offsets.get(&offset).copied().unwrap_or(0)));

        let (headers, mut regions) = (innermost_loops(&page.blocks), BTreeMap::new());
        for (index, group) in page.assembly().iter().enumerate() {
            let found = group.title.as_ref().and_then(|title| headers.get(&title.key));
            let header = found.map(|found| found.0);
            let region = regions.entry(header).or_insert(Region {
                header,
                is_innermost_loop: false,
                groups: Vec::new(),
                share: 0.0,
            });
            region.groups.push(index);
            region.is_innermost_loop = found.is_some_and(|found| found.1 == region.groups.len());
            region.share += share_of(group);
        }
        let mut regions = Vec::from_iter(regions.into_values().filter(|region| region.share > 0.0));
        regions.sort_by(|first, second| second.share.total_cmp(&first.share));
        let hottest = regions.iter().find(|region| region.header.is_some()).or(regions.first());
        let start =
            hottest.and_then(|region| region.rows(&page).max_by(|first, second| first.share.total_cmp(&second.share)));
        page.start = start.map(|row| row.key.clone());
        Self { page, samples, regions }
    }
}

impl Region {
    pub fn groups<'a>(&'a self, page: &'a Page) -> impl Iterator<Item = &'a Group> {
        self.groups.iter().map(|&index| &page.assembly()[index])
    }

    fn rows<'a>(&'a self, page: &'a Page) -> impl Iterator<Item = &'a Row> {
        self.groups(page).flat_map(|group| &group.rows)
    }

    /// What the compiler has not achieved in the blocks that have samples or are expected to run often.
    pub fn obstacles<'a>(&'a self, page: &'a Page) -> impl Iterator<Item = &'a Remark> {
        let used = self.groups(page).filter(|group| !group.is_folded).flat_map(|group| &group.rows);
        let positions = HashSet::<&str>::from_iter(used.filter_map(Row::position_key));
        let calls = page.inlining.iter().filter(|remark| remark.kind == RemarkKind::NotInlined);
        // A trip that was peeled off an inner loop lies in the outer one, and has the same positions.
        let missed =
            page.missed.iter().filter(|remark| remark.kind != RemarkKind::NotVectorized || self.is_innermost_loop);
        calls.chain(missed).filter(move |remark| remark.links.split(' ').any(|key| positions.contains(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_belongs_to_its_innermost_loop() {
        let edges = [(0, 1), (1, 2), (1, 6), (2, 3), (3, 2), (3, 4), (4, 4), (4, 5), (5, 1)];
        let blocks = (0..7).map(|number| Block {
            number,
            successors: edges.iter().filter(|edge| edge.0 == number).map(|edge| edge.1).collect(),
            predecessors: edges.iter().filter(|edge| edge.1 == number).map(|edge| edge.0).collect(),
            frequency: None,
        });
        let headers = innermost_loops(&Vec::from_iter(blocks));
        let found = Vec::from_iter((0..7).map(|number| headers.get(&block_key(number)).map(|found| found.0)));
        assert_eq!(found, [None, Some(1), Some(2), Some(2), Some(4), Some(1), None]);
    }
}
