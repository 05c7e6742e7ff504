//! Order, dominators and loops. These work on any graph whose blocks are numbered, the bytecode's too.

use super::{BlockId, Graph, NodeId, Writes};

const NONE: u32 = u32::MAX;

pub struct Loop {
    pub header: usize,
    /// The index of the loop around this one.
    pub parent: Option<usize>,
    /// The positions in the order of its blocks, which lie together there, inner loops included.
    pub span: std::ops::Range<usize>,
    pub has_inner_loops: bool,
}

/// The shape of a reducible graph.
pub struct Structure {
    /// The reachable blocks. Each comes after those that lead to it, back edges aside.
    pub order: Vec<usize>,
    position: Vec<u32>,
    dominator: Vec<u32>,
    /// Outer loops come before their inner loops.
    pub loops: Vec<Loop>,
    innermost: Vec<u32>,
}

pub fn reverse_postorder<I: Iterator<Item = usize>>(
    count: usize,
    entry: usize,
    successors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; count]);
    let mut path = vec![(entry, successors(entry))];
    seen[entry] = true;
    while let Some((block, remaining)) = path.last_mut() {
        match remaining.find(|&successor| !seen[successor]) {
            Some(successor) => {
                seen[successor] = true;
                path.push((successor, successors(successor)));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Structure {
    /// Gives `None` if some loop has more than one entry. A block's last successor tends to follow it in the order.
    pub fn of<I: Iterator<Item = usize>>(count: usize, entry: usize, successors: impl Fn(usize) -> I) -> Option<Self> {
        let order = reverse_postorder(count, entry, &successors);
        let mut this = Self {
            order,
            position: vec![NONE; count],
            dominator: vec![NONE; count],
            loops: vec![],
            innermost: vec![NONE; count],
        };
        this.number();
        let mut predecessors = vec![smallvec::SmallVec::<[u32; 2]>::new(); count];
        let mut back_edges = Vec::new();
        for index in 0..this.order.len() {
            let block = this.order[index];
            for successor in successors(block) {
                predecessors[successor].push(block as u32);
                if this.position[successor] as usize <= index {
                    back_edges.push((successor, block));
                } else {
                    let earlier = this.dominator[successor];
                    this.dominator[successor] =
                        if earlier == NONE { block } else { this.common_dominator(earlier as usize, block) } as u32;
                }
            }
        }
        if !back_edges.iter().all(|&(header, latch)| this.dominates(header, latch)) {
            return None;
        }
        back_edges.sort_by_key(|edge| this.position[edge.0]);
        for edges in back_edges.chunk_by(|first, second| first.0 == second.0) {
            this.add_loop(edges[0].0, edges.iter().map(|edge| edge.1).collect(), &predecessors);
        }
        this.group_loops();
        Some(this)
    }

    fn number(&mut self) {
        self.order.iter().enumerate().for_each(|(index, &block)| self.position[block] = index as u32);
    }

    fn add_loop(&mut self, header: usize, mut pending: Vec<usize>, predecessors: &[smallvec::SmallVec<[u32; 2]>]) {
        let (index, parent) = (self.loops.len() as u32, self.loop_of(header));
        parent.into_iter().for_each(|parent| self.loops[parent].has_inner_loops = true);
        self.innermost[header] = index;
        let mut size = 1;
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.innermost[block], index) != index {
                size += 1;
                pending.extend(predecessors[block].iter().map(|&predecessor| predecessor as usize));
            }
        }
        self.loops.push(Loop { header, parent, span: 0..size, has_inner_loops: false });
    }

    /// Reorders so that nothing lies among a loop's blocks that is not in it.
    fn group_loops(&mut self) {
        // The next free position in each loop; the last entry is for the blocks outside all loops.
        let mut next = vec![0; self.loops.len() + 1];
        let outside = self.loops.len();
        for block in self.order.clone() {
            let owner = self.loop_of(block).unwrap_or(outside);
            if let Some(entered) = self.loops.get_mut(owner).filter(|found| found.header == block) {
                let (parent, size) = (entered.parent.unwrap_or(outside), entered.span.len());
                entered.span = next[parent]..next[parent] + size;
                next[owner] = next[parent];
                next[parent] += size;
            }
            self.order[next[owner]] = block;
            next[owner] += 1;
        }
        self.number();
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        self.position.get(block).is_some_and(|&position| position != NONE)
    }

    pub fn position(&self, block: usize) -> usize {
        self.position[block] as usize
    }

    fn common_dominator(&self, mut first: usize, mut second: usize) -> usize {
        while first != second {
            let later = if self.position[first] > self.position[second] { &mut first } else { &mut second };
            *later = self.dominator[*later] as usize;
        }
        first
    }

    pub fn dominates(&self, dominator: usize, mut block: usize) -> bool {
        while self.position[block] > self.position[dominator] {
            block = self.dominator[block] as usize;
        }
        block == dominator
    }

    /// The innermost loop that holds the block.
    pub fn loop_of(&self, block: usize) -> Option<usize> {
        Some(self.innermost[block]).filter(|&index| index != NONE).map(|index| index as usize)
    }

    pub fn loop_headed_by(&self, block: usize) -> Option<&Loop> {
        self.loop_of(block).map(|index| &self.loops[index]).filter(|found| found.header == block)
    }

    pub fn contains(&self, found: &Loop, block: usize) -> bool {
        self.is_reachable(block) && found.span.contains(&self.position(block))
    }
}

/// The structure of the IR's own graph.
pub struct Cfg {
    pub structure: Structure,
    pub order: Vec<BlockId>,
}

impl Loop {
    pub fn header(&self) -> BlockId {
        BlockId(self.header as u32)
    }
}

impl Cfg {
    /// The more frequent successor of a branch comes first in the order.
    pub fn of(graph: &Graph) -> Self {
        let successors = |block: usize| {
            let mut successors = smallvec::SmallVec::<[BlockId; 2]>::from_slice(&graph.blocks[block].successors);
            successors.sort_by(|&first, &second| graph[first].frequency.total_cmp(&graph[second].frequency));
            successors.into_iter().map(BlockId::index)
        };
        let structure = Structure::of(graph.blocks.len(), 0, successors).expect("the builder makes reducible graphs");
        let order = structure.order.iter().map(|&block| BlockId(block as u32)).collect();
        Self { structure, order }
    }

    pub fn loops(&self) -> &[Loop] {
        &self.structure.loops
    }

    pub fn blocks_of(&self, found: &Loop) -> &[BlockId] {
        &self.order[found.span.clone()]
    }

    pub fn contains(&self, found: &Loop, block: BlockId) -> bool {
        self.structure.contains(found, block.index())
    }

    pub fn loop_headed_by(&self, block: BlockId) -> Option<&Loop> {
        self.structure.loop_headed_by(block.index())
    }

    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.structure.dominates(dominator.index(), block.index())
    }

    pub fn immediate_dominator(&self, block: BlockId) -> BlockId {
        BlockId(self.structure.dominator[block.index()])
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.structure.is_reachable(block.index())
    }

    /// Whether a branch has passed or failed on every way to `block`, if it has gone the same way on all.
    pub fn outcome_at(&self, graph: &Graph, branch: NodeId, block: BlockId) -> Option<bool> {
        let successors = &graph[graph.home(branch)?].successors;
        successors.iter().position(|&successor| self.dominates(successor, block)).map(|position| position == 0)
    }

    pub fn position(&self, block: BlockId) -> usize {
        self.structure.position(block.index())
    }

    /// The phis and other nodes of a loop.
    pub fn nodes_of<'a>(&'a self, graph: &'a Graph, found: &Loop) -> impl Iterator<Item = NodeId> + use<'a> {
        self.order[found.span.clone()].iter().flat_map(|&block| graph.nodes_of(block))
    }

    /// What the nodes of a loop may overwrite.
    pub fn writes_of(&self, graph: &Graph, found: &Loop) -> Vec<Writes> {
        let mut all = Vec::new();
        for writes in self.nodes_of(graph, found).map(|node| graph[node].op.writes()) {
            if writes != Writes::Nothing && !all.contains(&writes) {
                all.push(writes);
            }
        }
        all
    }
}
