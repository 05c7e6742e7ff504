//! Vector instructions: 256 bits wide with AVX2, else 128.

use derny_classfile::Kind;
use iced_x86::Code::*;

use super::Emitter;
use super::operands::{FLOAT_SCRATCH, Simd, vector, xmm};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::Immediate;
use crate::backend::constraints::Register;
use crate::cpu::cpu;
use crate::ir::{Binary, Lanes, Ty};

fn codes_for(operation: Binary, kind: Kind) -> Simd {
    match (operation, kind) {
        (Binary::And, _) => (Pand_xmm_xmmm128, VEX_Vpand_ymm_ymm_ymmm256),
        (Binary::Or, _) => (Por_xmm_xmmm128, VEX_Vpor_ymm_ymm_ymmm256),
        (Binary::Xor, _) => (Pxor_xmm_xmmm128, VEX_Vpxor_ymm_ymm_ymmm256),
        (Binary::Add, Kind::Byte) => (Paddb_xmm_xmmm128, VEX_Vpaddb_ymm_ymm_ymmm256),
        (Binary::Add, Kind::Short) => (Paddw_xmm_xmmm128, VEX_Vpaddw_ymm_ymm_ymmm256),
        (Binary::Add, Kind::Int) => (Paddd_xmm_xmmm128, VEX_Vpaddd_ymm_ymm_ymmm256),
        (Binary::Add, Kind::Long) => (Paddq_xmm_xmmm128, VEX_Vpaddq_ymm_ymm_ymmm256),
        (Binary::Add, Kind::Float) => (Addps_xmm_xmmm128, VEX_Vaddps_ymm_ymm_ymmm256),
        (Binary::Add, Kind::Double) => (Addpd_xmm_xmmm128, VEX_Vaddpd_ymm_ymm_ymmm256),
        (Binary::Sub, Kind::Byte) => (Psubb_xmm_xmmm128, VEX_Vpsubb_ymm_ymm_ymmm256),
        (Binary::Sub, Kind::Short) => (Psubw_xmm_xmmm128, VEX_Vpsubw_ymm_ymm_ymmm256),
        (Binary::Sub, Kind::Int) => (Psubd_xmm_xmmm128, VEX_Vpsubd_ymm_ymm_ymmm256),
        (Binary::Sub, Kind::Long) => (Psubq_xmm_xmmm128, VEX_Vpsubq_ymm_ymm_ymmm256),
        (Binary::Sub, Kind::Float) => (Subps_xmm_xmmm128, VEX_Vsubps_ymm_ymm_ymmm256),
        (Binary::Sub, Kind::Double) => (Subpd_xmm_xmmm128, VEX_Vsubpd_ymm_ymm_ymmm256),
        (Binary::Mul, Kind::Short) => (Pmullw_xmm_xmmm128, VEX_Vpmullw_ymm_ymm_ymmm256),
        (Binary::Mul, Kind::Int) => (Pmulld_xmm_xmmm128, VEX_Vpmulld_ymm_ymm_ymmm256),
        (Binary::Mul, Kind::Float) => (Mulps_xmm_xmmm128, VEX_Vmulps_ymm_ymm_ymmm256),
        (Binary::Mul, Kind::Double) => (Mulpd_xmm_xmmm128, VEX_Vmulpd_ymm_ymm_ymmm256),
        (Binary::Div, Kind::Float) => (Divps_xmm_xmmm128, VEX_Vdivps_ymm_ymm_ymmm256),
        (Binary::Div, Kind::Double) => (Divpd_xmm_xmmm128, VEX_Vdivpd_ymm_ymm_ymmm256),
        (Binary::Min, Kind::Int) => (Pminsd_xmm_xmmm128, VEX_Vpminsd_ymm_ymm_ymmm256),
        (Binary::Max, Kind::Int) => (Pmaxsd_xmm_xmmm128, VEX_Vpmaxsd_ymm_ymm_ymmm256),
        (Binary::Min, Kind::Float) => (Minps_xmm_xmmm128, VEX_Vminps_ymm_ymm_ymmm256),
        (Binary::Min, Kind::Double) => (Minpd_xmm_xmmm128, VEX_Vminpd_ymm_ymm_ymmm256),
        (Binary::Max, Kind::Float) => (Maxps_xmm_xmmm128, VEX_Vmaxps_ymm_ymm_ymmm256),
        (Binary::Max, Kind::Double) => (Maxpd_xmm_xmmm128, VEX_Vmaxpd_ymm_ymm_ymmm256),
        (Binary::Shl, Kind::Short) => (Psllw_xmm_imm8, VEX_Vpsllw_ymm_ymm_imm8),
        (Binary::Shl, Kind::Int) => (Pslld_xmm_imm8, VEX_Vpslld_ymm_ymm_imm8),
        (Binary::Shl, Kind::Long) => (Psllq_xmm_imm8, VEX_Vpsllq_ymm_ymm_imm8),
        (Binary::Shr, Kind::Int) => (Psrad_xmm_imm8, VEX_Vpsrad_ymm_ymm_imm8),
        (Binary::Ushr, Kind::Int) => (Psrld_xmm_imm8, VEX_Vpsrld_ymm_ymm_imm8),
        (Binary::Ushr, Kind::Long) => (Psrlq_xmm_imm8, VEX_Vpsrlq_ymm_ymm_imm8),
        _ => unreachable!("no instruction does {operation:?} on lanes of {kind:?}"),
    }
}

/// Shuffles of the four double words of a register's lower half.
const SWAP_HALVES: i32 = 0b01_00_11_10;
const SWAP_NEIGHBOURS: i32 = 0b10_11_00_01;
const LOW_HALF_TWICE: i32 = 0b01_00_01_00;

/// Predicates for comparing floats.
const EQUAL: i32 = 0;
const UNEQUAL: i32 = 4;
const ORDERED: i32 = 7;

impl Emitter<'_> {
    pub fn vector_instruction(&mut self, lanes: Lanes, kind: Kind, instruction: &Instruction) {
        match lanes {
            Lanes::Broadcast => self.broadcast(kind, instruction.output(), instruction.register(0)),
            Lanes::Load(access) => {
                self.load_word(Ty::Vector, instruction.output(), self.address(access, instruction, 0))
            }
            Lanes::Store(access) => {
                self.store_word(Ty::Vector, self.address(access, instruction, 1), instruction.register(0))
            }
            Lanes::Binary(operation @ (Binary::Min | Binary::Max)) if kind.is_floating() => {
                self.float_extremes(operation, kind, instruction)
            }
            Lanes::Binary(operation) => {
                let right = match self
                    .operand(if operation.is_shift() { Ty::Int } else { Ty::Vector }, instruction.inputs[1])
                {
                    Immediate(count) => Immediate(count & if kind == Kind::Long { 63 } else { 31 }),
                    other => other,
                };
                self.simd_binary(
                    codes_for(operation, kind),
                    vector(instruction.output()),
                    vector(instruction.register(0)),
                    right,
                );
            }
            Lanes::Sqrt => self.simd(
                (Sqrtpd_xmm_xmmm128, VEX_Vsqrtpd_ymm_ymmm256),
                &[vector(instruction.output()), vector(instruction.register(0))],
            ),
            Lanes::Reduce(operation) => self.reduce(operation, kind, instruction),
            // Some processors run SSE code slowly while the upper halves are in use.
            Lanes::Finish if cpu().has_avx2 => self.asm.emit(VEX_Vzeroupper, &[]),
            Lanes::Finish => {}
        }
    }

    /// The processor gives its second operand if the two are equal or one is NaN. Two masks put that right.
    fn float_extremes(&mut self, operation: Binary, kind: Kind, instruction: &Instruction) {
        let [left, right, result, mask] =
            [instruction.register(0), instruction.register(1), instruction.temporaries[0], FLOAT_SCRATCH].map(vector);
        let (sse, avx) = match kind {
            Kind::Float => (Cmpps_xmm_xmmm128_imm8, VEX_Vcmpps_ymm_ymm_ymmm256_imm8),
            _ => (Cmppd_xmm_xmmm128_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8),
        };
        let compare_left_with = |emitter: &mut Self, other, predicate| {
            if cpu().has_avx2 {
                return emitter.asm.emit(avx, &[mask, left, other, Immediate(predicate)]);
            }
            emitter.asm.emit(Movaps_xmm_xmmm128, &[mask, left]);
            emitter.asm.emit(sse, &[mask, other, Immediate(predicate)]);
        };
        let [and, or, xor] = [Binary::And, Binary::Or, Binary::Xor].map(|bitwise| codes_for(bitwise, kind));
        self.simd_binary(codes_for(operation, kind), result, left, right);
        // In equal lanes, the signs are combined.
        let (predicate, select, combine) = if operation == Binary::Min { (EQUAL, and, or) } else { (UNEQUAL, or, and) };
        compare_left_with(self, right, predicate);
        self.simd_binary(select, mask, mask, left);
        self.simd_binary(combine, result, result, mask);
        // Where the left lane is NaN, it is the result.
        compare_left_with(self, left, ORDERED);
        self.simd_binary(xor, result, result, left);
        self.simd_binary(and, result, result, mask);
        self.simd_binary(xor, result, result, left);
        self.transfer(
            Ty::Vector,
            Location::Register(instruction.output()),
            Location::Register(instruction.temporaries[0]),
        );
    }

    fn shuffle(&mut self, target: Register, source: Register, order: i32) {
        self.simd(
            (Pshufd_xmm_xmmm128_imm8, VEX_Vpshufd_xmm_xmmm128_imm8),
            &[xmm(target), xmm(source), Immediate(order)],
        );
    }

    fn broadcast(&mut self, kind: Kind, target: Register, mut source: Register) {
        if !kind.is_floating() {
            self.reinterpret(Ty::Long, source, Ty::Double, target);
            source = target;
        }
        if cpu().has_avx2 {
            let codes = [
                VEX_Vpbroadcastb_ymm_xmmm8,
                VEX_Vpbroadcastw_ymm_xmmm16,
                VEX_Vpbroadcastd_ymm_xmmm32,
                VEX_Vpbroadcastq_ymm_xmmm64,
            ];
            return self.asm.emit(codes[kind.size().ilog2() as usize], &[vector(target), xmm(source)]);
        }
        for (size, doubling) in [(1, Punpcklbw_xmm_xmmm128), (2, Punpcklwd_xmm_xmmm128)] {
            if kind.size() <= size {
                self.asm.emit(doubling, &[xmm(target), xmm(target)]);
            }
        }
        self.shuffle(target, source, if kind.size() == 8 { LOW_HALF_TWICE } else { 0 });
    }

    /// Combines the upper half of what is left with the lower, until one lane is left.
    fn reduce(&mut self, operation: Binary, kind: Kind, instruction: &Instruction) {
        let (total, codes) = (instruction.temporaries[0], codes_for(operation, kind));
        self.transfer(Ty::Vector, Location::Register(total), instruction.inputs[0]);
        if cpu().has_avx2 {
            self.asm.emit(VEX_Vextracti128_xmmm128_ymm_imm8, &[xmm(FLOAT_SCRATCH), vector(total), Immediate(1)]);
            self.simd_binary(codes, vector(total), vector(total), vector(FLOAT_SCRATCH));
        }
        for &order in &[SWAP_HALVES, SWAP_NEIGHBOURS][..8 / kind.size()] {
            self.shuffle(FLOAT_SCRATCH, total, order);
            self.simd_binary(codes, vector(total), vector(total), vector(FLOAT_SCRATCH));
        }
        let lane = if kind == Kind::Long { Ty::Double } else { Ty::Float };
        self.reinterpret(lane, total, Ty::of(kind), instruction.output());
    }
}
