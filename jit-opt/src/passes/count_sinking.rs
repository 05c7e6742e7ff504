//! Makes one add of all the counts on a path, so that a straight run of inlined methods costs what one block does.
//!
//! A count is owed from where it stood until the path calls, returns, comes to a loop's header, or meets a path that does
//! not owe it. There the code adds to a counter that stands for all that is owed. A state names that counter too, and
//! the slow paths pay it before they leave the code.

use derny_vm::probes::counters::Counter;
use hashbrown::HashMap;

use crate::ir::{BlockId, Editor, Node, NodeId, Op, State, StateId, Ty};

/// It keeps the pass linear, and bounds how deeply pairs nest.
const MOST_OWED: usize = 64;
/// Unrolling makes such amounts.
const LARGEST_AMOUNT: i64 = 4;

#[derive(Clone, Copy)]
struct Debt {
    counter: Counter,
    /// The count that it comes from.
    node: NodeId,
    /// Stands for this debt and all before it.
    total: Counter,
}

/// Gives the node that pays `debts`, if there are any. Listings show it as the last one's.
fn payment(graph: &mut Editor, debts: &[Debt]) -> Option<NodeId> {
    let total = debts.iter().map(|debt| debt.counter).reduce(Counter::paired_with)?;
    graph.work_for(debts.last()?.node);
    let one = graph.long(1);
    Some(graph.add_node(Node::new(Op::Count(total), Ty::Void, &[one])))
}

struct Sinking {
    at_end: Vec<Vec<Debt>>,
    owing_states: HashMap<(StateId, Counter), StateId>,
}

impl Sinking {
    /// Has `block` pay at its end all but its first `kept` debts.
    fn pay_at_end(&self, graph: &mut Editor, block: BlockId, kept: usize) {
        if let Some(node) = payment(graph, &self.at_end[block.index()][kept..]) {
            graph.insert_before_terminator(block, node);
        }
    }

    /// What all ways into `block` owe. Each pays the rest.
    fn enter(&self, graph: &mut Editor, block: BlockId) -> Vec<Debt> {
        let predecessors = graph[block].predecessors.clone();
        let Some(first) = predecessors.first().map(|first| &self.at_end[first.index()]) else { return Vec::new() };
        let agreed = |other: &BlockId| {
            first.iter().zip(&self.at_end[other.index()]).take_while(|(a, b)| a.counter == b.counter).count()
        };
        // A back edge has not been visited and so owes nothing yet, which leaves nothing owed at a loop's header.
        let shared = predecessors.iter().map(agreed).min().unwrap_or(0);
        // A way into a merge leads nowhere else, so it can pay at its end.
        predecessors.iter().for_each(|&from| self.pay_at_end(graph, from, shared));
        first[..shared].to_vec()
    }

    fn note_in_state(&mut self, graph: &mut Editor, node: NodeId, owed: Counter) {
        if let Some(state) = graph[node].state {
            let add_copy = || graph.add_state(State { owed: Some(owed), ..graph[state].clone() });
            let owing = *self.owing_states.entry((state, owed)).or_insert_with(add_copy);
            graph.set_state(node, Some(owing));
        }
    }

    fn visit(&mut self, graph: &mut Editor, block: BlockId) {
        let mut debts = self.enter(graph, block);
        for node in graph.take_nodes(block) {
            let op = graph[node].op;
            if matches!(op, Op::Call { .. } | Op::Throw(_) | Op::Return) || debts.len() >= MOST_OWED {
                let payment = payment(graph, &std::mem::take(&mut debts));
                payment.into_iter().for_each(|payment| graph.place(block, payment));
            }
            match (op, graph[node].inputs.first().and_then(|&amount| graph.bits(amount)), debts.last()) {
                (Op::Count(counter), Some(amount @ 1..=LARGEST_AMOUNT), _) if counter.can_be_paired() => {
                    for _ in 0..amount {
                        let total = debts.last().map_or(counter, |last| last.total.paired_with(counter));
                        debts.push(Debt { counter, node, total });
                    }
                    graph.origins_mut().note_sunk_count(block, node);
                    graph.remove(node);
                    continue;
                }
                (Op::Checkpoint, ..) | (_, _, None) => {}
                (_, _, Some(last)) => self.note_in_state(graph, node, last.total),
            }
            graph.place(block, node);
        }
        self.at_end[block.index()] = debts;
    }
}

pub fn run(graph: &mut Editor) {
    if !graph.nodes.iter().any(|node| matches!(node.op, Op::Count(counter) if counter.can_be_paired())) {
        return;
    }
    let cfg = graph.cfg();
    let mut sinking = Sinking { at_end: vec![Vec::new(); graph.blocks.len()], owing_states: HashMap::new() };
    cfg.order.iter().for_each(|&block| sinking.visit(graph, block));
    for found in cfg.loops() {
        let latches = graph[found.header()].predecessors[1..].to_vec();
        latches.into_iter().for_each(|latch| sinking.pay_at_end(graph, latch, 0));
    }
}
