//! Restores SSA form where a region and its copy lead on to the same code.
//!
//! A use there looks back along the edges until it meets one of the two, and puts a phi wherever they merge (Braun and
//! others, 2013). The simplifier removes the phis that turn out needless.

use hashbrown::HashMap;

use super::{Editor, RegionCopy, Substitution};
use crate::ir::cfg::reverse_postorder;
use crate::ir::{BlockId, Inputs, NodeId, Op};

struct Repair<'a> {
    graph: &'a mut Editor,
    copy: &'a RegionCopy,
    /// What stands for a value of the region in a block after it.
    known: HashMap<(NodeId, BlockId), NodeId>,
    /// The phis that have no inputs yet, each with the value that it stands for.
    unfinished: Vec<(NodeId, NodeId)>,
}

impl Editor {
    /// Lets each way out of a copy join the original's. The code after them then uses the values of either.
    pub fn join_exits(&mut self, copy: &RegionCopy) {
        if copy.exits.is_empty() {
            return;
        }
        let mut joins = Vec::new();
        for exit in &copy.exits {
            let own_way = self.split_edge(exit.from, exit.to);
            let join = self.split_edge(own_way, exit.to);
            self.end_with_goto(exit.copy, join);
            joins.push(join);
        }
        let (count, graph) = (self.blocks.len(), &self.graph);
        let successors = |block: usize| {
            let next = graph.blocks.get(block).map_or(&joins[..], |block| &block.successors);
            next.iter().filter(|&next| !copy.blocks.contains_key(next)).map(|next| next.index())
        };
        let after = reverse_postorder(count + 1, count, successors);
        let mut repair = Repair { graph: self, copy, known: HashMap::new(), unfinished: Vec::new() };
        let users = Vec::from_iter(after[1..].iter().flat_map(|&block| repair.graph.nodes_of(BlockId(block as u32))));
        users.into_iter().for_each(|user| repair.rename_in(user));
        while let Some((phi, value)) = repair.unfinished.pop() {
            let predecessors = repair.graph[repair.home(phi)].predecessors.clone();
            let inputs: Inputs = predecessors.into_iter().map(|from| repair.value_in(value, from)).collect();
            repair.graph.rewrite(phi, Op::Phi, &inputs);
        }
    }
}

impl Repair<'_> {
    fn home(&self, node: NodeId) -> BlockId {
        self.graph.home(node).expect("the node is in a block")
    }

    fn is_copied(&self, node: NodeId) -> bool {
        self.graph.home(node).is_some_and(|home| self.copy.blocks.contains_key(&home))
    }

    fn value_in(&mut self, value: NodeId, start: BlockId) -> NodeId {
        let mut block = start;
        let found = loop {
            if let Some(&known) = self.known.get(&(value, block)) {
                break known;
            } else if self.copy.blocks.contains_key(&block) {
                break value;
            } else if self.copy.exits.iter().any(|exit| exit.copy == block) {
                break self.copy.nodes.node(value);
            }
            let &[only] = &self.graph[block].predecessors[..] else {
                self.graph.work_for(value);
                let (phi, info) = (self.graph.add_phi(block, self.graph[value].ty, &[]), self.graph[value].info);
                self.graph.refine(phi, info);
                self.unfinished.push((phi, value));
                break phi;
            };
            block = only;
        };
        self.known.extend([((value, start), found), ((value, block), found)]);
        found
    }

    fn rename_in(&mut self, user: NodeId) {
        let block = self.home(user);
        if self.graph[user].op == Op::Phi {
            for (index, from) in self.graph[block].predecessors.clone().into_iter().enumerate() {
                if let Some(input) = Some(self.graph[user].inputs[index]).filter(|&input| self.is_copied(input)) {
                    let renamed = self.value_in(input, from);
                    self.graph.set_input(user, index, renamed);
                }
            }
            return;
        }
        let in_state = self.graph.frames(self.graph[user].state).flat_map(|frame| frame.nodes());
        let named = self.graph[user].inputs.iter().copied().chain(in_state);
        let copied: Inputs = named.filter(|&node| self.is_copied(node)).collect();
        if !copied.is_empty() {
            let pairs = copied.into_iter().map(|value| (value, self.value_in(value, block)));
            Substitution::new(pairs).apply_to(self.graph, user);
        }
        // A witness in the region has not passed on the way through the copy.
        if self.graph[user].proof.iter().flatten().any(|&witness| self.is_copied(witness)) {
            self.graph.set_proof(user, None);
        }
    }
}
