//! What the processor offers. Intrinsics, vectorization, the backend and the Vector API all go by this one answer.

use std::sync::LazyLock;

use crate::options::flags;

/// The instructions that generated code may use beyond SSE4.2.
pub struct Cpu {
    /// AVX2 and what came with it: FMA, F16C, BMI1, BMI2 and LZCNT.
    pub has_avx2: bool,
    /// The bytes of the widest vector: 16, 32 with AVX2, or 64 with AVX-512.
    pub vector_size: usize,
}

pub fn cpu() -> &'static Cpu {
    static CPU: LazyLock<Cpu> = LazyLock::new(|| {
        use std::arch::is_x86_feature_detected as has;
        let has_avx2 = flags().use_avx >= 2
            && has!("avx2")
            && has!("fma")
            && has!("f16c")
            && has!("bmi1")
            && has!("bmi2")
            && has!("lzcnt");
        // The processors without VBMI2 lower their clock for wide vectors.
        let has_avx512 = has_avx2
            && flags().use_avx >= 3
            && has!("avx512bw")
            && has!("avx512dq")
            && has!("avx512vl")
            && has!("avx512vbmi")
            && has!("avx512vbmi2")
            && has!("avx512bitalg")
            && has!("avx512vpopcntdq");
        Cpu { has_avx2, vector_size: 16 << (u8::from(has_avx2) + u8::from(has_avx512)) }
    });
    &CPU
}

impl Cpu {
    pub fn has_avx512(&self) -> bool {
        self.vector_size == 64
    }
}
