//! From machine IR to machine code: liveness, register allocation, frame slots, block layout and emission.
//!
//! It takes the graph as lowering has left it, changes nothing in it, and uses only `ir` and `cpu` of this crate.

mod allocation;
mod assembler;
mod constraints;
mod emit;
mod layout;
mod liveness;
mod slots;

use derny_vm::code::optimized::{Compiled, Request};
use derny_vm::runtime::tiering::Refusal;

use crate::ir::Editor;

pub fn generate(graph: &Editor, request: Request) -> Result<Compiled, Refusal> {
    let cfg = graph.cfg();
    let liveness = liveness::Liveness::of(graph, &cfg);
    let allocation = allocation::allocate(graph, &cfg, &liveness);
    let slots = slots::assign(graph, &cfg, &liveness, &allocation);
    emit::emit(graph, &cfg, &allocation, &slots, request)
}
