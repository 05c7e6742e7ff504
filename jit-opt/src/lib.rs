//! The optimizing compiler: a speculating SSA compiler that runs on a background thread.
//!
//! `builder` turns bytecode and its profile into the `ir`, inlining as it goes and passing each node through
//! `simplify`. Then come the `passes`, and the `backend` allocates registers and emits code. Whatever the code
//! takes for granted is a guard, which deoptimizes, or an assumption, which the VM watches. On request, `checks` has the
//! verifier and the `oracle` look at what each pass has done.
//!
//! This crate is internal. It uses `derny-vm` and `derny-classfile`, and knows nothing of the baseline compiler.

mod backend;
mod builder;
mod checks;
mod ir;
mod lanewise;
mod oracle;
mod passes;
mod simplify;

use bumpalo::Bump;
use checks::Checks;
use derny_vm::base::options::{Directive, flags};
use derny_vm::base::output;
use derny_vm::code::optimized::{Compiled, Dependency, Request};
use derny_vm::model::handles::Global;
use derny_vm::runtime::tiering::{CompilerThread, Refusal, is_directed};
use derny_vm::threads::Thread;
use ir::{Assumption, Editor, Graph};
use passes::Stage;

/// Compiles a method, or its code from a loop header on.
pub fn compile(t: &mut CompilerThread, request: Request) -> Result<Compiled, Refusal> {
    let (mut arena, mut checks) = (Bump::new(), Checks::new(flags().verify_ir, flags().check_passes));
    let (mut graph, version) = builder::build(t, &arena, request)?;
    let request = Request { version, ..request };
    passes::run(&mut graph, &mut arena, t, |stage, graph: &Editor| {
        print_if_asked(request, stage, graph);
        checks.after(stage, graph).unwrap_or_else(|problem| panic!("the IR of {} {problem}", request.method));
    })?;
    let mut compiled = backend::generate(&graph, request)?;
    compiled.seen_objects.clone_from(&graph.handles);
    compiled.dependencies =
        t.while_running(|t| graph.assumptions.iter().map(|&assumption| dependency(t, &graph, assumption)).collect());
    Ok(compiled)
}

fn print_if_asked(request: Request, stage: Stage, graph: &Graph) {
    let method = request.method;
    if (graph.is_lowered || flags().print_ir_after_each_pass) && is_directed(method, Directive::PrintIr) {
        let entry = request.osr_bci.map_or(String::new(), |bci| format!(" @ {bci}"));
        output::print_line(format_args!("IR of {method}{entry} after {stage}\n{graph}"));
    }
}

fn dependency(t: &Thread, graph: &Graph, assumption: Assumption) -> Dependency {
    let global = |index: u16| Global::new(graph.handles[usize::from(index)].get(t));
    match assumption {
        Assumption::NoSubtypes(class) => Dependency::NoSubtypes(class),
        Assumption::NoFinalizers(class) => Dependency::NoFinalizers(class),
        Assumption::NotOverridden(method) => Dependency::NotOverridden(method),
        Assumption::OpenScopes => Dependency::OpenScopes,
        Assumption::NoValues => Dependency::NoValues,
        Assumption::DormantProbes => Dependency::DormantProbes,
        Assumption::CounterLayout(layout) => Dependency::CounterLayout(layout),
        Assumption::CallSiteTarget { site, target } => {
            Dependency::CallSiteTarget { site: global(site), target: global(target) }
        }
    }
}
