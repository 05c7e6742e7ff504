//! Turns the graph into machine IR: picks the forms that x86-64 has an instruction for, lets accesses check for null by
//! faulting, and drops the barriers of stores into fresh objects.

use derny_classfile::Kind;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::Trait;
use smallvec::SmallVec;

use crate::ir::{Access, Binary, BlockId, Editor, FAULTING_RANGE, Graph, Motion, NodeId, Op, Question, Ty};
use crate::simplify::dead_code;

/// How many nodes a null check may move down to find an access.
const NULL_CHECK_REACH: usize = 12;

/// Moves sums and a shift from a long index, or from a bare address, into the access.
fn fold_address(graph: &mut Editor, node: NodeId, mut access: Access, base: usize) -> Access {
    loop {
        let (last, has_index) = (graph[node].inputs.len() - 1, graph[node].inputs.len() > base + 1);
        let value = graph[node].inputs[last];
        if graph[value].ty != Ty::Long || !has_index && !access.is_outside_heap {
            return access;
        }
        let added =
            graph.with_constant(value, Binary::Add).filter(|added| added.1.unsigned_abs() < FAULTING_RANGE as u64);
        match (added, graph.with_constant(value, Binary::Shl)) {
            (Some((rest, constant)), _) => {
                graph.set_input(node, last, rest);
                access.offset += (constant as i32) << access.scale;
            }
            (_, Some((rest, count @ 1..=3))) if has_index && access.scale == 0 => {
                graph.set_input(node, last, rest);
                access.scale = count as u8;
            }
            _ if !has_index && graph[value].op == Op::Binary(Binary::Add) => {
                let mut terms = [graph[value].inputs[0], graph[value].inputs[1]];
                terms.sort_by_key(|&term| graph[term].op == Op::Binary(Binary::Shl));
                graph.rewrite(node, graph[node].op, &[&graph[node].inputs[..base], &terms].concat());
            }
            _ => return access,
        }
    }
}

fn scaled_add(graph: &Graph, uses: &[u32], left: NodeId, right: NodeId) -> Option<(Op, [NodeId; 2])> {
    let (scaled, count) = graph
        .with_constant(right, Binary::Shl)
        .filter(|shift| (1..=3).contains(&shift.1) && uses[right.index()] == 1)?;
    (!graph[left].op.is_constant()).then_some((Op::ScaledAdd { scale: count as u8, offset: 0 }, [left, scaled]))
}

fn select_instruction(graph: &mut Editor, uses: &[u32], node: NodeId) {
    match (graph[node].op, &graph[node].inputs[..]) {
        (Op::Unlock, _) => graph.rewrite(node, Op::Unlock, &[]),
        (Op::Load(access), _) => {
            let access = fold_address(graph, node, access, 0);
            graph.set_op(node, Op::Load(access));
        }
        (Op::Vector(mut lanes, shape), _) => {
            if let Some((access, base)) = lanes.access() {
                *access = fold_address(graph, node, *access, base);
                graph.set_op(node, Op::Vector(lanes, shape));
            }
        }
        (Op::Store(access), &[value, ..]) => {
            // Null and objects that never move are of no interest to a nursery collection.
            let is_old =
                graph.bits(value).is_some() || graph.object(value).is_some_and(|object| object.pinned_at.is_some());
            let access = fold_address(graph, node, access, 1);
            graph.set_op(node, Op::Store(Access { skips_barrier: is_old, ..access }));
        }
        (Op::Binary(Binary::Add), &[left, right]) if !graph[node].ty.is_floating() => {
            if let Some((op, inputs)) =
                scaled_add(graph, uses, left, right).or_else(|| scaled_add(graph, uses, right, left))
            {
                graph.rewrite(node, op, &inputs);
            }
        }
        _ => {}
    }
    let Some((test, first)) = graph[node].op.test().filter(|found| found.0.question == Question::Equal) else { return };
    let (masked, zero) = (graph[node].inputs[first], graph[node].inputs[first + 1]);
    if graph[masked].op == Op::Binary(Binary::And) && uses[masked.index()] == 1 && graph.bits(zero) == Some(0) {
        let inputs = [&graph[node].inputs[..first], &graph[masked].inputs].concat();
        graph.rewrite(node, graph[node].op.with_test(Question::Disjoint.is(test.expects)), &inputs);
    }
}

/// Lets the load of a byte drop its sign, where its only use is to do that.
fn load_unsigned(graph: &mut Editor, uses: &[u32], node: NodeId) {
    if let Some((byte, 0xff)) = graph.with_constant(node, Binary::And)
        && let Op::Load(access @ Access { kind: Kind::Byte, .. }) = graph[byte].op
        && uses[byte.index()] == 1
    {
        graph.set_op(byte, Op::Load(Access { is_unsigned: true, ..access }));
        graph.replace(node, byte);
    }
}

fn make_null_checks_implicit(graph: &mut Editor, block: BlockId) {
    let mut position = 0;
    while let Some(&guard) = graph[block].nodes.get(position) {
        position += 1;
        let (Op::Guard(test, reason), &[object, null]) = (graph[guard].op, &graph[guard].inputs[..]) else { continue };
        if test != Question::Equal.is(false)
            || graph[null].ty != Ty::Ref
            || graph.bits(null).is_none()
            || reason == Reason::LoopPredicate
        {
            continue;
        }
        // The check may move past what is safe anywhere and changes nothing.
        let can_pass = |node: NodeId| graph[node].op.is_pure() && graph[node].op.motion() == Motion::Free;
        let next = graph[block].nodes[position..].iter().take(NULL_CHECK_REACH).copied().find(|&node| !can_pass(node));
        if let Some(access) = next.filter(|&node| {
            graph.faults_on(node, object) && graph[node].state.is_none_or(|state| Some(state) == graph[guard].state)
        }) {
            graph.check_null_by_fault(access, guard);
            position -= 1;
        }
    }
}

/// The collector allows plain stores into an object until it next runs.
fn drop_barriers(graph: &mut Editor, block: BlockId) {
    let mut fresh = SmallVec::<[NodeId; 1]>::new();
    for position in 0..graph[block].nodes.len() {
        let id = graph[block].nodes[position];
        let node = &graph[id];
        if node.op.may_collect() {
            fresh.clear();
        }
        match node.op {
            Op::New(class) if class.has(Trait::PlainAllocation) => fresh.push(id),
            Op::NewArray(_) => fresh.push(id),
            Op::Store(access) if access.kind == Kind::Reference && fresh.contains(&node.inputs[1]) => {
                graph.set_op(id, Op::Store(Access { skips_barrier: true, ..access }))
            }
            _ => {}
        }
    }
}

/// Neighbouring adds go to different words of their counter, so that none waits for the one before.
fn lower_counts(graph: &mut Editor, block: BlockId, turns: &mut impl Iterator<Item = usize>) {
    for node in graph[block].nodes.clone() {
        if let Op::Count(counter) = graph[node].op {
            graph.set_op(node, Op::Increment(counter.word(turns.next().unwrap_or(0))));
        }
    }
}

pub fn run(graph: &mut Editor) {
    graph.start_lowering();
    graph.block_ids().for_each(|block| graph.retain(block, |graph, node| !graph[node].op.is_marker()));
    dead_code::remove(graph);
    let order = graph.cfg().order.clone();
    let mut turns = graph.nodes.len()..;
    order.iter().for_each(|&block| lower_counts(graph, block, &mut turns));
    let uses = graph.use_counts(&order);
    for &block in &order {
        graph[block].nodes.clone().into_iter().for_each(|node| load_unsigned(graph, &uses, node));
        (0..graph[block].nodes.len())
            .for_each(|position| select_instruction(graph, &uses, graph[block].nodes[position]));
    }
    dead_code::remove(graph);
    for block in order {
        make_null_checks_implicit(graph, block);
        drop_barriers(graph, block);
    }
}
