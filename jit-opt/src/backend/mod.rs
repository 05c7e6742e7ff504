//! From machine IR to machine code: liveness, register allocation, frame slots, block layout and emission.
//!
//! It takes the graph as lowering has left it, changes nothing in it, and uses only `ir` and `cpu` of this crate. Under
//! `-XX:+VerifyIR`, the `checker` judges the allocation before anything is emitted.

mod allocation;
mod assembler;
mod checker;
mod constraints;
mod emit;
mod layout;
mod liveness;
mod places;
mod slots;

use derny_vm::base::options::flags;
use derny_vm::code::optimized::{Compiled, Request};
use derny_vm::runtime::tiering::Refusal;

use crate::ir::Editor;

pub fn generate(graph: &Editor, request: Request) -> Result<Compiled, Refusal> {
    let cfg = graph.cfg();
    let liveness = liveness::Liveness::of(graph, &cfg);
    let allocation = allocation::allocate(graph, &cfg, &liveness);
    let slots = slots::assign(graph, &cfg, &liveness, &allocation);
    let places = places::Places { graph, allocation: &allocation, slots: &slots };
    if flags().verify_ir {
        let outcome = checker::check(places, &cfg);
        outcome.unwrap_or_else(|fault| panic!("the register allocation of {} is broken: {fault}", request.method));
    }
    emit::emit(places, &cfg, request)
}
