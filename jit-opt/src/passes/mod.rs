//! The passes between the builder and register allocation, one to a file.

mod dead_code;
mod lowering;
mod phis;
mod value_numbering;

use derny_vm::options::{Flags, flags};
use derny_vm::threads::Thread;

use crate::ir::Graph;

pub struct Pass {
    pub name: &'static str,
    is_enabled: fn(&Flags) -> bool,
    run: fn(&mut Graph, &mut Thread),
}

const fn pass(name: &'static str, is_enabled: fn(&Flags) -> bool, run: fn(&mut Graph, &mut Thread)) -> Pass {
    Pass { name, is_enabled, run }
}

const PHIS: Pass = pass("phis", |_| true, |graph, _| phis::run(graph));
const VALUE_NUMBERING: Pass = pass("value numbering", |flags| flags.value_numbering, value_numbering::run);

const PIPELINE: &[Pass] = &[PHIS, VALUE_NUMBERING, PHIS, pass("lowering", |_| true, |graph, _| lowering::run(graph))];

/// Runs the passes that are switched on, and shows `observe` the graph after each.
pub fn run(graph: &mut Graph, t: &mut Thread, mut observe: impl FnMut(&str, &Graph)) {
    for pass in PIPELINE.iter().filter(|pass| (pass.is_enabled)(flags())) {
        (pass.run)(graph, t);
        observe(pass.name, graph);
    }
}
