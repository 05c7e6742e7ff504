//! From machine IR to machine code: liveness, register allocation, frame slots, block layout and emission.

mod allocation;
mod assembler;
mod constraints;
mod emit;
mod layout;
mod liveness;
mod slots;

use std::sync::LazyLock;

use derny_vm::code::optimized::Compiled;
use derny_vm::options::flags;
use derny_vm::tiering::{Refusal, Request};

use crate::ir::Graph;
use crate::ir::cfg::Cfg;

/// The instructions that generated code may use beyond SSE4.2.
pub struct Cpu {
    /// AVX2 and what came with it: FMA, BMI1, BMI2 and LZCNT.
    pub has_avx2: bool,
}

impl Cpu {
    /// In bytes.
    pub fn vector_size(&self) -> usize {
        if self.has_avx2 { 32 } else { 16 }
    }
}

pub fn cpu() -> &'static Cpu {
    static CPU: LazyLock<Cpu> = LazyLock::new(|| {
        use std::arch::is_x86_feature_detected as has;
        Cpu {
            has_avx2: flags().use_avx >= 2
                && has!("avx2")
                && has!("fma")
                && has!("bmi1")
                && has!("bmi2")
                && has!("lzcnt"),
        }
    });
    &CPU
}

pub fn generate(graph: &Graph, request: Request) -> Result<Compiled, Refusal> {
    let cfg = Cfg::of(graph);
    let liveness = liveness::Liveness::of(graph, &cfg);
    let allocation = allocation::allocate(graph, &cfg, &liveness);
    let slots = slots::assign(graph, &cfg, &liveness, &allocation);
    emit::emit(graph, &cfg, &allocation, &slots, request)
}
