//! Drops the probes that repeat an earlier one, where their tool allows, and gives those on one object's fields one
//! test. Adds up neighbouring counts.

use derny_vm::model::classes::{ClassRef, FieldRef};
use derny_vm::probes::counters::Counter;
use derny_vm::probes::{Action, Filter, ProbeRef};
use smallvec::SmallVec;

use crate::ir::cfg::Cfg;
use crate::ir::{Binary, BlockId, Editor, Graph, Inputs, Node, NodeId, Op, Ty, Unary};

/// The oldest facts are dropped past this, which keeps the pass linear.
const MOST_FACTS: usize = 48;
const LARGEST_GROUP: usize = 8;

/// What a tool has been told on every way to some point.
#[derive(Clone, PartialEq)]
enum Told {
    /// Since the last synchronization or safepoint. Tools may treat the library's accesses differently.
    Access {
        action: Action,
        place: Inputs,
        field: Option<FieldRef>,
        is_in_jdk: bool,
        is_write: bool,
    },
    FirstUse(ClassRef),
}

impl Told {
    fn by(probe: ProbeRef, inputs: &[NodeId], is_write: bool) -> Option<Told> {
        let (action, site) = (probe.action, probe.site);
        match action {
            Action::FirstUse(class) => Some(Told::FirstUse(class)),
            _ if probe.is_repeatable() => {
                let is_in_jdk = site.method.class().is_in_jdk();
                Some(Told::Access { action, place: inputs.into(), field: site.field, is_in_jdk, is_write })
            }
            _ => None,
        }
    }
}

/// Says whether the node stays.
fn note(graph: &Graph, node: NodeId, known: &mut Vec<Told>) -> bool {
    let (op, inputs) = (graph[node].op, &graph[node].inputs);
    if let Op::Probe { probe, .. } = op
        && let Some(told) = Told::by(probe, inputs, probe.site.event.is_write())
    {
        // A write stands for a later read too.
        let is_new =
            !known.contains(&told) && Told::by(probe, inputs, true).is_none_or(|write| !known.contains(&write));
        known.drain(..known.len().saturating_sub(MOST_FACTS));
        known.extend(is_new.then_some(told));
        return is_new;
    }
    if matches!(op, Op::Probe { .. } | Op::RuntimeProbe(_) | Op::Poll | Op::Lock | Op::Call { .. } | Op::Throw(_)) {
        known.retain(|told| matches!(told, Told::FirstUse(_)));
    }
    true
}

fn drop_repeats(graph: &mut Editor, cfg: &Cfg) {
    let mut at_end: Vec<Option<Vec<Told>>> = vec![None; graph.blocks.len()];
    for &block in &cfg.order {
        // A back edge has not been visited, and the header's poll ends all that a loop could end.
        let mut incoming = graph[block].predecessors.iter().filter_map(|from| at_end[from.index()].as_ref());
        let mut known = incoming.next().cloned().unwrap_or_default();
        incoming.for_each(|other| known.retain(|told| other.contains(told)));
        graph.retain(block, |graph, node| note(graph, node, &mut known));
        at_end[block.index()] = Some(known);
    }
}

/// A sampled probe on a field joins an earlier one on the same object, unless something between can leave the code or
/// synchronize.
fn share_tests(graph: &mut Editor, block: BlockId) {
    let mut open = SmallVec::<[(NodeId, NodeId); 4]>::new();
    for node in graph[block].nodes.clone() {
        let probe = match graph[node].op {
            Op::Probe { probe, .. } if probe.is_plain_access() && probe.is_repeatable() => probe,
            Op::Checkpoint => continue,
            op => {
                if graph[node].state.is_some() || matches!(op, Op::Probe { .. }) {
                    open.clear();
                }
                continue;
            }
        };
        let (Filter::Sampled, Some(_), &[object]) = (probe.filter, probe.site.field, &graph[node].inputs[..]) else {
            continue;
        };
        match open.iter().find(|group| group.0 == object).map(|group| (group.1, graph[group.1].op)) {
            Some((first, Op::Probe { probe: earlier, is_pretested })) if earlier.group().count() < LARGEST_GROUP => {
                graph.set_op(first, Op::Probe { probe: earlier.followed_by(probe), is_pretested });
                graph.remove(node);
            }
            _ => {
                open.retain(|group| group.0 != object);
                open.push((object, node));
            }
        }
    }
}

/// A constant count joins the next one of its counter, unless something between can leave the code or read it.
fn merge_counts(graph: &mut Editor, block: BlockId) {
    let mut open = SmallVec::<[(Counter, NodeId, i64); 4]>::new();
    for node in graph[block].nodes.clone() {
        match (graph[node].op, graph[node].inputs.first().and_then(|&amount| graph.bits(amount))) {
            (Op::Count(counter), Some(mut amount)) => {
                if let Some(index) = open.iter().position(|earlier| earlier.0 == counter) {
                    let (_, earlier, earlier_amount) = open.swap_remove(index);
                    amount += earlier_amount;
                    let sum = graph.long(amount);
                    graph.set_input(node, 0, sum);
                    graph.remove(earlier);
                }
                open.push((counter, node, amount));
            }
            (Op::Checkpoint, _) => {}
            (op, _) if graph[node].state.is_some() || matches!(op, Op::Probe { .. }) => open.clear(),
            _ => {}
        }
    }
}

/// The same for amounts that are not known, but too small for a block's worth of them to overflow.
fn merge_sums(graph: &mut Editor, block: BlockId) {
    let is_small = |graph: &Editor, amount: NodeId| match graph[amount].op {
        Op::Unary(Unary::Convert) => graph[graph[amount].inputs[0]].ty == Ty::Int,
        op => matches!(op, Op::Address(_)),
    };
    let mut open = SmallVec::<[(Op, NodeId); 4]>::new();
    for node in graph[block].nodes.clone() {
        match graph[node].op {
            op @ Op::AddToSum(_) if is_small(graph, graph[node].inputs[0]) => {
                if let Some(index) = open.iter().position(|earlier| earlier.0 == op) {
                    let earlier = open.swap_remove(index).1;
                    let amounts = [earlier, node].map(|add| graph[add].inputs[0]);
                    let both = graph.add_node(Node::new(Op::Binary(Binary::Add), Ty::Long, &amounts));
                    let position = graph[block].nodes.iter().position(|&other| other == node);
                    graph.insert(block, position.expect("it is in the block"), both);
                    graph.set_input(node, 0, both);
                    graph.remove(earlier);
                }
                open.push((op, node));
            }
            Op::Checkpoint => {}
            op if graph[node].state.is_some() || matches!(op, Op::Probe { .. }) => open.clear(),
            _ => {}
        }
    }
}

pub fn run(graph: &mut Editor) {
    let cfg = graph.cfg();
    drop_repeats(graph, &cfg);
    for &block in &cfg.order {
        share_tests(graph, block);
        merge_counts(graph, block);
        merge_sums(graph, block);
    }
}
