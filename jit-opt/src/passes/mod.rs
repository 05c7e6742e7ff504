//! The passes between the builder and register allocation, one to a file.
//!
//! [`PIPELINE`] lists them in order, and `docs/internals/extending.md` shows how to add one. Each is given a graph
//! in normal form with its proofs, and may leave anything that can be simplified. `loops` and `loop_copies` hold what
//! the loop passes share. Passes use `ir`, `simplify` and `cpu`, and neither the builder, the backend nor a running VM.

mod alignment_checks;
mod box_elimination;
mod confined_locks;
mod count_sinking;
mod counters;
mod counting_loops;
mod escape_analysis;
mod findings;
mod if_conversion;
mod lock_coarsening;
mod loop_copies;
mod loop_invariants;
mod loops;
mod lowering;
mod peeling;
mod probe_hoisting;
mod probe_merging;
mod range_checks;
mod scalarization;
#[cfg(test)]
mod tests;
mod unrolling;
mod unswitching;
mod vector_objects;
mod vectorization;

use bumpalo::Bump;
use derny_vm::base::options::{Flags, flags};
use derny_vm::code::observers::{self, Detail};
use derny_vm::probes;
use derny_vm::runtime::tiering::{CompilerThread, Refusal};

use crate::ir::{Editor, Op};
use crate::simplify::simplify_again;

#[derive(Clone, Copy)]
struct Pass {
    name: &'static str,
    is_enabled: fn(&Flags) -> bool,
    run: fn(&mut Editor),
    /// It runs only if the pass before it has changed something.
    follows_up: bool,
}

const fn pass(name: &'static str, is_enabled: fn(&Flags) -> bool, run: fn(&mut Editor)) -> Pass {
    Pass { name, is_enabled, run, follows_up: false }
}

const IF_CONVERSION: Pass = pass("if conversion", |flags| flags.if_conversion, if_conversion::run);
const LOOP_INVARIANTS: Pass = pass("loop invariants", |flags| flags.loop_invariants, loop_invariants::run);
const UNSWITCHING: Pass = pass("unswitching", |flags| flags.unswitch_loops, unswitching::run);
const COUNTING_LOOPS: Pass = pass("counting loops", |flags| flags.remove_counting_loops, counting_loops::run);

const PIPELINE: &[Pass] = &[
    pass("first findings", keeps_notes, findings::before_all),
    pass("escape analysis", |flags| flags.escape_analysis, escape_analysis::run),
    pass("vector objects", |_| true, vector_objects::run),
    pass("scalarization", |_| derny_vm::model::values::exist(), scalarization::run),
    pass("confined locks", |flags| flags.eliminate_locks && !probes::has_tools(), confined_locks::run),
    IF_CONVERSION,
    pass("alignment checks", |flags| flags.range_check_elimination, alignment_checks::run),
    LOOP_INVARIANTS,
    pass("box elimination", |flags| flags.eliminate_boxes, box_elimination::run),
    // What chose between the cache and an allocation is an empty branch now.
    Pass { follows_up: true, ..IF_CONVERSION },
    UNSWITCHING,
    // Each side's checks can be moved now, and another branch may follow.
    Pass { follows_up: true, ..LOOP_INVARIANTS },
    Pass { follows_up: true, ..UNSWITCHING },
    Pass { follows_up: true, ..LOOP_INVARIANTS },
    pass("peeling", |flags| flags.peel_loops && flags.value_numbering, peeling::run),
    // What stood behind the checks that are gone can be moved now.
    Pass { follows_up: true, ..LOOP_INVARIANTS },
    COUNTING_LOOPS,
    // The loop around one that is gone may only count too.
    Pass { follows_up: true, ..COUNTING_LOOPS },
    pass("counters", |flags| flags.unite_counters, counters::run),
    pass("range checks", |flags| flags.range_check_elimination, range_checks::run),
    pass("findings in loops", keeps_notes, findings::in_loops),
    pass("unrolling", |_| true, unrolling::run),
    pass("probe merging", |flags| flags.merge_probes && probes::has_tools(), probe_merging::run),
    pass("probe hoisting", |flags| flags.hoist_probe_tests && may_share_tests(), probe_hoisting::run),
    pass("vectorization", |flags| flags.vectorize, vectorization::run),
    pass("lock coarsening", |flags| flags.coarsen_locks && !probes::has_tools(), lock_coarsening::run),
    pass("count sinking", |flags| flags.sink_counts && probes::has_tools(), count_sinking::run),
    pass("last findings", keeps_notes, findings::after_all),
    pass("lowering", |_| true, lowering::run),
    pass("mask register", |flags| flags.sample_mask_in_register && may_share_tests(), reserve_mask_register),
];

fn keeps_notes(_: &Flags) -> bool {
    observers::want(Detail::Positions)
}

fn may_share_tests() -> bool {
    probes::have_started() && probes::sampling::counts_work() && !probes::needs().samples_locally
}

/// With the mask at hand, a sampled probe's test is one instruction.
fn reserve_mask_register(graph: &mut Editor) {
    let is_sampled = |op: Op| matches!(op, Op::Probe { probe, .. } if probe.filter == probes::Filter::Sampled);
    if graph.placed_nodes().any(|node| is_sampled(graph[node].op)) {
        graph.hold_sample_mask();
    }
}

/// What has just made the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Pass(&'static str),
    /// The simplifier, after this pass.
    Simplifier(&'static str),
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Stage::Pass(name) => f.write_str(name),
            Stage::Simplifier(name) => write!(f, "{name}, simplified"),
        }
    }
}

/// Runs the passes that are switched on over a graph that has just been built. `observe` is shown each change.
pub fn run(
    graph: &mut Editor,
    arena: &mut Bump,
    thread: &mut CompilerThread,
    observe: impl FnMut(Stage, &Editor),
) -> Result<(), Refusal> {
    run_these(PIPELINE, graph, arena, Some(thread), observe)
}

fn run_these(
    passes: &[Pass],
    graph: &mut Editor,
    arena: &mut Bump,
    mut thread: Option<&mut CompilerThread>,
    mut observe: impl FnMut(Stage, &Editor),
) -> Result<(), Refusal> {
    let mut has_changed = false;
    for pass in [pass("building", |_| true, |_| ())].iter().chain(passes) {
        if (pass.is_enabled)(flags()) && (has_changed || !pass.follows_up) {
            (pass.run)(graph);
            graph.work_for_nothing();
        }
        has_changed = graph.is_touched();
        graph.refusal.map_or(Ok(()), Err)?;
        if has_changed {
            observe(Stage::Pass(pass.name), graph);
            if !graph.is_lowered {
                simplify_again(graph, arena, thread.as_deref_mut());
                observe(Stage::Simplifier(pass.name), graph);
            }
            graph.mark_simplified();
        }
    }
    Ok(graph.refusal.map_or(Ok(()), Err)?)
}
