//! Looks at the graph between passes, and notes what they have and have not achieved. It changes nothing, and runs only
//! for listings and profiles.

use derny_vm::code::notes::{Finding, Verdict};
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::ClassRef;
use hashbrown::HashSet;

use super::loops::LoopView;
use super::{escape_analysis, range_checks, vectorization};
use crate::ir::{Editor, NodeId, Op, Place};

fn note(graph: &mut Editor, verdicts: Vec<(NodeId, Verdict)>) {
    let origins = graph.origins_mut();
    // Copies of a node have its position.
    let mut seen = HashSet::new();
    for (node, verdict) in verdicts {
        if let Some(position) = origins.of(node).filter(|&at| seen.insert((at, std::mem::discriminant(&verdict)))) {
            origins.notes.findings.push(Finding { position, verdict });
        }
    }
}

fn allocated_class(graph: &Editor, node: NodeId) -> Option<ClassRef> {
    match graph[node].op {
        Op::New(class) => Some(class),
        Op::NewArray(_) => graph.known_class(graph[node].inputs[1]),
        _ => None,
    }
}

fn if_removed(graph: &Editor, node: NodeId) -> Option<Verdict> {
    if graph[node].op == Op::Lock {
        Some(Verdict::LockRemoved)
    } else {
        allocated_class(graph, node).map(Verdict::AllocationRemoved)
    }
}

/// Takes every allocation and lock to be removed, until [`after_all`] finds it still there.
pub fn before_all(graph: &mut Editor) {
    let verdicts = graph.placed_nodes().filter_map(|node| Some((node, if_removed(graph, node)?))).collect();
    note(graph, verdicts);
}

/// What `user` does to an object that keeps it in the heap.
fn escape_through(graph: &Editor, object: NodeId, user: NodeId) -> Option<&'static str> {
    Some(match (graph[user].op, &graph[user].inputs[..]) {
        (Op::Store(access), &[value, ..]) if value == object => match access.place {
            Place::Elements(_) => "it is stored in an array",
            _ => "it is stored in a field",
        },
        (Op::Load(_), [_, _]) | (Op::Store(_), [_, _, _]) => "it is indexed by a variable",
        (Op::Atomic(..), _) => "an atomic operation uses it",
        (Op::Call { .. } | Op::Leaf(..), _) => "it is passed to a call",
        (Op::Return, _) => "it is returned",
        (Op::Throw(_), _) => "it is thrown",
        (Op::Phi | Op::Select(_), _) => "it merges with another reference",
        (Op::Blackhole, _) => "it is given to a blackhole",
        _ => return None,
    })
}

fn escape(graph: &Editor, object: NodeId) -> Option<Verdict> {
    let class = allocated_class(graph, object)?;
    let uses = graph.users(object).filter_map(|user| Some((user, escape_through(graph, object, user)?)));
    let (reason, at) = match uses.min_by_key(|(user, _)| user.index()) {
        Some((user, reason)) => (reason, graph.origins.of(user)),
        None if escape_analysis::takes(graph, object) => ("escape analysis has not removed it", None),
        None => ("escape analysis takes only plain objects, and short arrays of a constant length", None),
    };
    Some(Verdict::Escapes { class, reason, at })
}

pub fn after_all(graph: &mut Editor) {
    let left = graph.placed_nodes().filter_map(|node| Some((graph.origins.of(node)?, if_removed(graph, node)?)));
    let left: HashSet<_> = left.map(|(position, verdict)| (position, std::mem::discriminant(&verdict))).collect();
    let findings = &mut graph.origins_mut().notes.findings;
    findings.retain(|finding| !left.contains(&(finding.position, std::mem::discriminant(&finding.verdict))));
    let verdicts = graph.placed_nodes().filter_map(|node| Some((node, escape(graph, node)?))).collect();
    note(graph, verdicts);
}

/// Comes before unrolling, which would hide why a loop is not vectorized.
pub fn in_loops(graph: &mut Editor) {
    let (cfg, mut verdicts) = (graph.cfg(), Vec::new());
    // Inner loops come first, so each check gets the reason of the loop that is closest to it.
    for found in cfg.loops().iter().rev() {
        let (view, nodes) = (LoopView { cfg: &cfg, found }, || cfg.nodes_of(graph, found));
        let checks = nodes().filter(|&node| matches!(graph[node].op, Op::Guard(_, Reason::RangeCheck)));
        verdicts.extend(checks.map(|check| (check, Verdict::RangeCheck(range_checks::objection(graph, &view, check)))));
        let is_on_element = |&node: &NodeId| matches!(graph[node].op, Op::Load(access) | Op::Store(access) if matches!(access.place, Place::Elements(_)));
        let access = nodes().find(is_on_element).filter(|_| !found.has_inner_loops);
        verdicts
            .extend(access.and_then(|at| Some((at, Verdict::NotVectorized(vectorization::objection(graph, &view)?)))));
    }
    note(graph, verdicts);
}
