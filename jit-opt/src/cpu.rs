//! What the processor offers. Intrinsics, vectorization and the backend all go by this one answer.

use std::sync::LazyLock;

use derny_vm::base::options::flags;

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
