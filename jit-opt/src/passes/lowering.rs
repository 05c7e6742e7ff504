//! Turns the graph into machine IR: picks the forms that x86-64 has an instruction for, lets accesses check for null by
//! faulting, and drops the barriers of stores into fresh objects.

use derny_classfile::Kind;
use derny_vm::probes::Filter;
use smallvec::SmallVec;

use crate::ir::cfg::Cfg;
use crate::ir::{Access, Binary, BlockId, Graph, Node, NodeId, Op, Place, Question, Ty};

/// Accesses this far past null are sure to fault.
const FAULTING_RANGE: i32 = 1 << 20;
/// How many nodes a null check may move down to find an access.
const NULL_CHECK_REACH: usize = 12;

/// Moves a constant and a shift from a long index into the address.
fn fold_address(graph: &mut Graph, node: NodeId, mut access: Access, base: usize) -> Access {
    while let Some(&index) =
        graph[node].inputs.get(base + 1).filter(|&&index| graph[index].ty == Ty::Long && access.scale == 0)
    {
        let added =
            graph.with_constant(index, Binary::Add).filter(|added| added.1.unsigned_abs() < FAULTING_RANGE as u64);
        match (added, graph.with_constant(index, Binary::Shl)) {
            (Some((rest, constant)), _) => {
                (graph[node].inputs[base + 1], access.offset) = (rest, access.offset + constant as i32)
            }
            (_, Some((rest, count @ 1..=3))) => (graph[node].inputs[base + 1], access.scale) = (rest, count as u8),
            _ => break,
        }
    }
    access
}

fn scaled_add(graph: &Graph, uses: &[u32], left: NodeId, right: NodeId) -> Option<(Op, [NodeId; 2])> {
    let (scaled, count) = graph
        .with_constant(right, Binary::Shl)
        .filter(|shift| (1..=3).contains(&shift.1) && uses[right.index()] == 1)?;
    (!graph[left].op.is_constant()).then_some((Op::ScaledAdd { scale: count as u8, offset: 0 }, [left, scaled]))
}

fn select_instruction(graph: &mut Graph, uses: &[u32], node: NodeId) {
    match (graph[node].op, &graph[node].inputs[..]) {
        (Op::Unlock, _) => graph[node].inputs.clear(),
        (Op::Load(access), _) => graph[node].op = Op::Load(fold_address(graph, node, access, 0)),
        (Op::Store(access), &[value, ..]) => {
            // Null and objects that never move are of no interest to a nursery collection.
            let is_old =
                graph.bits(value).is_some() || graph.object(value).is_some_and(|object| object.pinned_at.is_some());
            graph[node].op = Op::Store(Access { skips_barrier: is_old, ..fold_address(graph, node, access, 1) });
        }
        (Op::Binary(Binary::Add), &[left, right]) if !graph[node].ty.is_floating() => {
            if let Some((op, inputs)) =
                scaled_add(graph, uses, left, right).or_else(|| scaled_add(graph, uses, right, left))
            {
                (graph[node].op, graph[node].inputs) = (op, inputs[..].into());
            }
        }
        _ => {}
    }
    let Some((test, first)) = graph[node].op.test().filter(|found| found.0.question == Question::Equal) else { return };
    let (masked, zero) = (graph[node].inputs[first], graph[node].inputs[first + 1]);
    if graph[masked].op == Op::Binary(Binary::And) && uses[masked.index()] == 1 && graph.bits(zero) == Some(0) {
        let (operands, disjoint) = (graph[masked].inputs.clone(), Question::Disjoint.is(test.expects));
        graph[node].inputs[first..].copy_from_slice(&operands);
        graph[node].op.set_test(disjoint);
    }
}

/// Whether the first thing that `node` does is to touch the start of `object`.
fn faults_on(graph: &Graph, node: NodeId, object: NodeId) -> bool {
    match (graph[node].op, &graph[node].inputs[..]) {
        (Op::Load(access), &[base]) | (Op::Store(access), &[_, base]) => {
            base == object && (0..FAULTING_RANGE).contains(&access.offset)
        }
        (Op::Probe { probe, is_pretested: false }, &[subject, ..]) => {
            subject == object && probe.filter == Filter::Sampled
        }
        (Op::Guard(test, _), &[tested]) => {
            tested == object && matches!(test.question, Question::Instance { on_null: None, .. })
        }
        _ => false,
    }
}

fn make_null_checks_implicit(graph: &mut Graph, block: BlockId) {
    let mut position = 0;
    while let Some(&guard) = graph[block].nodes.get(position) {
        position += 1;
        let (Op::Guard(test, reason), &[object, null]) = (graph[guard].op, &graph[guard].inputs[..]) else { continue };
        if test != Question::Equal.is(false)
            || graph[null].ty != Ty::Ref
            || graph.bits(null).is_none()
            || reason == derny_vm::tiering::Reason::LoopPredicate
        {
            continue;
        }
        // The check may move past what has no effect and does not need it. A load of anything else might need it, as
        // passing it can be what the code knows that load's safety from.
        let can_pass = |node: NodeId| {
            matches!(graph[node].op, Op::Binary(operation) if !matches!(operation, Binary::Div | Binary::Rem))
                || matches!(graph[node].op, Op::Unary(_) | Op::ScaledAdd { .. })
        };
        let next = graph[block].nodes[position..].iter().take(NULL_CHECK_REACH).copied().find(|&node| !can_pass(node));
        if let Some(access) = next.filter(|&node| {
            faults_on(graph, node, object) && graph[node].state.is_none_or(|state| Some(state) == graph[guard].state)
        }) {
            (graph[access].checks_null, graph[access].state) = (Some(reason), graph[guard].state);
            position -= 1;
            graph[block].nodes.remove(position);
        }
    }
}

/// The collector allows plain stores into an object until it next runs.
fn drop_barriers(graph: &mut Graph, block: BlockId) {
    let mut fresh = SmallVec::<[NodeId; 1]>::new();
    for position in 0..graph[block].nodes.len() {
        let id = graph[block].nodes[position];
        let node = &mut graph[id];
        if node.op.may_collect() {
            fresh.clear();
        }
        match &mut node.op {
            Op::New(class) if class.has(derny_vm::classes::Trait::PlainAllocation) => fresh.push(id),
            Op::NewArray(_) => fresh.push(id),
            Op::Store(access) if access.kind == Kind::Reference => {
                access.skips_barrier |= fresh.contains(&node.inputs[1])
            }
            _ => {}
        }
    }
}

/// Each placeholder becomes a load, an add and a store. Neighbouring adds of whole numbers go to different words of
/// their counter, so that none waits for the one before.
fn lower_counts(graph: &mut Graph, block: BlockId, turns: &mut impl Iterator<Item = usize>) {
    for node in std::mem::take(&mut graph[block].nodes) {
        match (graph[node].op, &graph[node].inputs[..]) {
            (Op::Count(counter), _) => graph[node].op = Op::Increment(counter.address(turns.next().unwrap_or(0))),
            (Op::CountAt(address), &[amount, index]) => {
                graph.origins.follow(Some(node));
                let (access, start) =
                    (Access { scale: 3, ..Access::new(Place::Anywhere, Kind::Double, 0) }, graph.long(address.into()));
                let old = graph.append(block, Node::new(Op::Load(access), Ty::Double, &[start, index]));
                let sum = graph.append(block, Node::new(Op::Binary(Binary::Add), Ty::Double, &[old, amount]));
                graph[node] = Node::new(Op::Store(access), Ty::Void, &[sum, start, index]);
            }
            _ => {}
        }
        graph[block].nodes.push(node);
    }
}

pub fn run(graph: &mut Graph) {
    let nodes = &graph.nodes;
    graph.blocks.iter_mut().for_each(|block| block.nodes.retain(|node| nodes[node.index()].op != Op::Checkpoint));
    super::dead_code::run(graph);
    let order = Cfg::of(graph).order;
    let mut turns = graph.nodes.len()..;
    order.iter().for_each(|&block| lower_counts(graph, block, &mut turns));
    let uses = graph.use_counts(&order);
    for &block in &order {
        (0..graph[block].nodes.len())
            .for_each(|position| select_instruction(graph, &uses, graph[block].nodes[position]));
    }
    super::dead_code::run(graph);
    for block in order {
        make_null_checks_implicit(graph, block);
        drop_barriers(graph, block);
    }
}
