//! The passes between the builder and register allocation, one to a file.
//!
//! [`PIPELINE`] lists them in order, and `docs/extending.md` shows how to add one. `loops` and `loop_copies` hold
//! what the loop passes share. Passes use `ir`, `simplify` and `cpu`, and neither the builder nor the backend.

mod box_elimination;
mod count_sinking;
mod dead_code;
mod escape_analysis;
mod if_conversion;
mod lock_coarsening;
mod loop_copies;
mod loop_invariants;
mod loops;
mod lowering;
mod peeling;
mod phis;
mod probe_hoisting;
mod probe_merging;
mod range_checks;
mod scalarization;
mod unrolling;
mod value_numbering;
mod vectorization;

use derny_vm::options::{Flags, flags};
use derny_vm::probes;
use derny_vm::threads::Thread;
use derny_vm::tiering::Refusal;

use crate::ir::{Graph, Op};

struct Pass {
    name: &'static str,
    is_enabled: fn(&Flags) -> bool,
    run: fn(&mut Graph, &mut Thread),
}

const fn pass(name: &'static str, is_enabled: fn(&Flags) -> bool, run: fn(&mut Graph, &mut Thread)) -> Pass {
    Pass { name, is_enabled, run }
}

const PHIS: Pass = pass("phis", |_| true, |graph, _| phis::run(graph));
const VALUE_NUMBERING: Pass = pass("value numbering", |flags| flags.value_numbering, value_numbering::run);

const DEAD_CODE: Pass = pass("dead code", |_| true, |graph, _| dead_code::run(graph));

const PIPELINE: &[Pass] = &[
    PHIS,
    VALUE_NUMBERING,
    PHIS,
    DEAD_CODE,
    pass("escape analysis", |flags| flags.escape_analysis, |graph, _| escape_analysis::run(graph)),
    PHIS,
    pass("scalarization", |_| derny_vm::values::exist(), scalarize_then_tidy),
    pass("box types", |flags| flags.eliminate_boxes, |graph, _| box_elimination::type_phis(graph)),
    pass("if conversion", |flags| flags.if_conversion, |graph, _| if_conversion::run(graph)),
    pass("loop invariants", |flags| flags.loop_invariants, |graph, _| loop_invariants::run(graph)),
    VALUE_NUMBERING,
    PHIS,
    pass("box elimination", |flags| flags.eliminate_boxes, |graph, _| box_elimination::run(graph)),
    pass("peeling", |flags| flags.peel_loops && flags.value_numbering, peel_then_hoist),
    pass("range checks", |flags| flags.range_check_elimination, range_checks_then_numbering),
    DEAD_CODE,
    pass("unrolling", |_| may_drop_polls(), unroll_then_tidy),
    pass("probe merging", |flags| flags.merge_probes && probes::has_tools(), |graph, _| probe_merging::run(graph)),
    pass("probe hoisting", |flags| flags.hoist_probe_tests && may_share_tests(), |graph, _| probe_hoisting::run(graph)),
    pass("vectorization", |flags| flags.vectorize, |graph, _| vectorization::run(graph)),
    pass(
        "lock coarsening",
        |flags| flags.coarsen_locks && !probes::has_tools(),
        |graph, _| lock_coarsening::run(graph),
    ),
    pass("count sinking", |flags| flags.sink_counts && probes::has_tools(), |graph, _| count_sinking::run(graph)),
    pass("lowering", |_| true, |graph, _| lowering::run(graph)),
    pass("mask register", |flags| flags.sample_mask_in_register && may_share_tests(), reserve_mask_register),
];

fn may_share_tests() -> bool {
    probes::have_started() && probes::sampling::counts_work() && !probes::needs().samples_locally
}

/// With the mask at hand, a sampled probe's test is one instruction.
fn reserve_mask_register(graph: &mut Graph, _: &mut Thread) {
    let is_sampled = |op: Op| matches!(op, Op::Probe { probe, .. } if probe.filter == probes::Filter::Sampled);
    let mut nodes = graph.blocks.iter().flat_map(|block| &block.nodes);
    graph.holds_sample_mask = nodes.any(|&node| is_sampled(graph[node].op));
}

/// Sampling measures a thread's work in polls.
fn may_drop_polls() -> bool {
    !probes::sampling::counts_work()
}

/// Simplifies the copies that a pass has made of a loop's body, and joins their blocks.
fn tidy(graph: &mut Graph, t: &mut Thread) {
    if flags().value_numbering {
        value_numbering::run(graph, t);
    }
    phis::run(graph);
    dead_code::run(graph);
}

/// What stood behind the checks that are gone can be moved now.
fn peel_then_hoist(graph: &mut Graph, t: &mut Thread) {
    if peeling::run(graph) {
        tidy(graph, t);
        flags().loop_invariants.then(|| loop_invariants::run(graph));
    }
}

fn scalarize_then_tidy(graph: &mut Graph, t: &mut Thread) {
    if scalarization::run(graph) {
        tidy(graph, t);
    }
}

fn unroll_then_tidy(graph: &mut Graph, t: &mut Thread) {
    if unrolling::run(graph) {
        tidy(graph, t);
    }
}

/// Only the guards that this adds leave anything to simplify.
fn range_checks_then_numbering(graph: &mut Graph, t: &mut Thread) {
    let nodes = graph.nodes.len();
    range_checks::run(graph);
    if graph.nodes.len() > nodes + 1 && flags().value_numbering {
        value_numbering::run(graph, t);
    }
}

/// Runs the passes that are switched on, and shows `observe` the graph after each.
pub fn run(graph: &mut Graph, t: &mut Thread, mut observe: impl FnMut(&str, &Graph)) -> Result<(), Refusal> {
    for pass in PIPELINE.iter().filter(|pass| (pass.is_enabled)(flags())) {
        (pass.run)(graph, t);
        graph.refusal.map_or(Ok(()), Err)?;
        observe(pass.name, graph);
    }
    Ok(())
}
