//! The optimizing compiler: a speculating SSA compiler that runs on a background thread.
//!
//! `builder` turns bytecode and its profile into the `ir`, inlining as it goes and passing each node through
//! `simplify`. Then come the `passes`, and the `backend` allocates registers and emits code. Whatever the code
//! takes for granted is a guard, which deoptimizes, or an assumption, which the VM watches.
//!
//! This crate is internal. It uses `derny-vm` and `derny-classfile`, and knows nothing of the baseline compiler.

mod backend;
mod builder;
mod cpu;
mod ir;
mod passes;
mod simplify;

use derny_vm::code::optimized::{Compiled, Dependency};
use derny_vm::options::{Directive, flags};
use derny_vm::threads::{Global, Thread};
use derny_vm::tiering::{Refusal, Request, is_directed};
use ir::{Assumption, Graph};

/// Compiles a method, or its code from a loop header on. The thread is stopped.
pub fn compile(t: &mut Thread, request: Request) -> Result<Compiled, Refusal> {
    let observe = |stage: &str, graph: &Graph| check_and_print(request, stage, graph);
    let mut graph = builder::build(t, request)?;
    observe("building", &graph);
    passes::run(&mut graph, t, observe)?;
    let mut compiled = backend::generate(&graph, request)?;
    compiled.dependencies =
        t.while_running(|t| graph.assumptions.iter().map(|&assumption| dependency(t, &graph, assumption)).collect());
    Ok(compiled)
}

fn check_and_print(request: Request, stage: &str, graph: &Graph) {
    let method = request.method;
    if is_directed(method, Directive::PrintIr) && (stage == "lowering" || flags().print_ir_after_each_pass) {
        let entry = request.osr_bci.map_or(String::new(), |bci| format!(" @ {bci}"));
        derny_vm::print_line(format_args!("IR of {method}{entry} after {stage}\n{graph}"));
    }
    if let Some(problem) = flags().verify_ir.then(|| ir::verify::verify(graph).err()).flatten() {
        panic!("the IR of {method} is broken after {stage}: {problem}");
    }
}

fn dependency(t: &Thread, graph: &Graph, assumption: Assumption) -> Dependency {
    let global = |index: u16| Global::new(graph.objects[usize::from(index)].handle.get(t));
    match assumption {
        Assumption::NoSubtypes(class) => Dependency::NoSubtypes(class),
        Assumption::NoFinalizers(class) => Dependency::NoFinalizers(class),
        Assumption::NotOverridden(method) => Dependency::NotOverridden(method),
        Assumption::NoValues => Dependency::NoValues,
        Assumption::DormantProbes => Dependency::DormantProbes,
        Assumption::CounterLayout(layout) => Dependency::CounterLayout(layout),
        Assumption::CallSiteTarget { site, target } => {
            Dependency::CallSiteTarget { site: global(site), target: global(target) }
        }
    }
}
