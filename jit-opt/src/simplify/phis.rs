//! Phis: removes those that merge only one value, directly or through other phis of a loop, and types the others.

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{Editor, Graph, NodeId, Op, Ty};

/// How many phis that feed each other are looked at together.
const LARGEST_WEB: usize = 24;

/// Shows `accepts` what flows into `phi` other than through its first input, and looks through the phis that it turns
/// down. Says whether all else was accepted.
fn accepts_all_sources(graph: &Graph, phi: NodeId, mut accepts: impl FnMut(NodeId) -> bool) -> bool {
    let (mut web, mut next) = (SmallVec::<[NodeId; 8]>::from_slice(&[phi]), 0);
    while let Some(&member) = web.get(next) {
        for &input in &graph[member].inputs[usize::from(member == phi)..] {
            if !web.contains(&input) && !accepts(input) {
                if graph[input].op != Op::Phi || web.len() >= LARGEST_WEB {
                    return false;
                }
                web.push(input);
            }
        }
        next += 1;
    }
    true
}

/// The first input enters from outside a loop, so it is the only candidate.
fn only_source(graph: &Graph, phi: NodeId) -> Option<NodeId> {
    let first = *graph[phi].inputs.first()?;
    (first != phi && accepts_all_sources(graph, phi, |source| source == first)).then_some(first)
}

/// Says whether it has removed any.
pub fn remove_needless(graph: &mut Editor) -> bool {
    let mut phis: Vec<NodeId> = graph.blocks.iter().flat_map(|block| &block.phis).copied().collect();
    let all = phis.len();
    loop {
        let before = phis.len();
        phis.retain(|&phi| only_source(graph, phi).map(|source| graph.replace(phi, source)).is_none());
        if phis.len() == before {
            return before < all;
        }
    }
}

impl Simplifier<'_> {
    /// For the current block, all of whose predecessors have been visited.
    pub(super) fn simplify_phis(&mut self) {
        let mut position = 0;
        while let Some((&phi, earlier)) = self.graph[self.block].phis.get(..=position).and_then(<[_]>::split_last) {
            let inputs = &self.graph[phi].inputs;
            let twin = || earlier.iter().copied().find(|&other| self.graph[other].inputs == *inputs);
            match inputs.iter().all(|&input| input == inputs[0]).then(|| inputs[0]).or_else(twin) {
                Some(same) => self.graph.replace(phi, same),
                None => position += 1,
            }
        }
        self.infer_phis();
    }

    fn reference_phis(&self) -> SmallVec<[NodeId; 8]> {
        self.graph[self.block].phis.iter().copied().filter(|&phi| self.graph[phi].ty == Ty::Ref).collect()
    }

    /// A phi of the current block, which is no loop header, knows what holds on every way in.
    pub fn infer_phis(&mut self) {
        for phi in self.reference_phis() {
            let incoming = self.graph[phi].inputs.iter().zip(&self.graph[self.block].predecessors);
            let info = self.graph.common_info(incoming.map(|(&input, &from)| (input, self.info_at(input, from))));
            self.graph.refine(phi, info);
        }
    }

    /// The back edges are still to be visited, so for what comes along them only the nodes' own types count.
    pub(super) fn infer_loop_phis(&mut self) {
        for phi in self.reference_phis() {
            let entering = self.graph[phi].inputs[0];
            let mut sources = SmallVec::<[_; 8]>::from_slice(&[(entering, self.info(entering))]);
            let is_known = accepts_all_sources(self.graph, phi, |source| {
                let node = &self.graph[source];
                let is_final = node.op != Op::Phi || node.info.class.is_some();
                sources.extend(is_final.then_some((source, node.info)));
                is_final
            });
            if is_known {
                self.graph.refine(phi, self.graph.common_info(sources.into_iter()));
            }
        }
    }
}
