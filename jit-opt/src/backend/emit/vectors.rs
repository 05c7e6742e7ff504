//! Vector instructions, from 128 bits with SSE to 512 with AVX-512. A vector that is narrower lies in a register's low end.

use derny_classfile::Kind;
use iced_x86::Code::*;
use iced_x86::{Code, Register as Iced};

use super::Emitter;
use super::arithmetic::rounding_mode;
use super::operands::{Alu, FLOAT_SCRATCH, Simd, code_after, dword, qword, vector, xmm};
use crate::backend::allocation::Instruction;
use crate::backend::assembler::Operand::{self, Immediate};
use crate::backend::constraints::Register;
use crate::ir::{Binary, Lanes, Op, Question, Shape, Species, Ty, Unary};
use derny_vm::base::cpu::cpu;

/// The bytes of the vector that an operation gives or takes.
pub fn size_of(op: Op) -> usize {
    match op {
        // What follows the vector is zero, up to the widest that may use it.
        Op::Vector(Lanes::Extend, _) => cpu().vector_size,
        Op::Vector(_, shape) | Op::Unpacked(Species { shape, .. }) => shape.size(),
        _ => 0,
    }
}

/// An SSE instruction, and its form for vectors of `size` bytes. In iced's list it is followed by the two of AVX and then
/// by the three of AVX-512.
pub fn forms(sse: Code, size: usize) -> Simd {
    let steps = match size {
        ..=16 => 1,
        32 => 2,
        _ => 5,
    };
    (sse, code_after(sse, steps))
}

/// The one for lanes of 1, 2, 4 or 8 bytes.
pub fn by_lane(shape: Shape, codes: [Code; 4]) -> Code {
    codes[shape.kind.size().ilog2() as usize]
}

/// The one for vectors of up to 16 bytes, of 32, or of 64.
pub fn by_width(size: usize, codes: [Code; 3]) -> Code {
    codes[size / 32]
}

/// In iced's list, an instruction of AVX-512 for 16 bytes is followed by its two wider forms.
pub fn widened(first: Code, size: usize) -> Code {
    code_after(first, (size / 32) as u8)
}

fn code_for(operation: Binary, kind: Kind) -> Code {
    match (operation, kind) {
        (Binary::And, _) => Pand_xmm_xmmm128,
        (Binary::Or, _) => Por_xmm_xmmm128,
        (Binary::Xor, _) => Pxor_xmm_xmmm128,
        (Binary::Add, Kind::Byte) => Paddb_xmm_xmmm128,
        (Binary::Add, Kind::Short) => Paddw_xmm_xmmm128,
        (Binary::Add, Kind::Int) => Paddd_xmm_xmmm128,
        (Binary::Add, Kind::Long) => Paddq_xmm_xmmm128,
        (Binary::Add, Kind::Float) => Addps_xmm_xmmm128,
        (Binary::Add, Kind::Double) => Addpd_xmm_xmmm128,
        (Binary::Sub, Kind::Byte) => Psubb_xmm_xmmm128,
        (Binary::Sub, Kind::Short) => Psubw_xmm_xmmm128,
        (Binary::Sub, Kind::Int) => Psubd_xmm_xmmm128,
        (Binary::Sub, Kind::Long) => Psubq_xmm_xmmm128,
        (Binary::Sub, Kind::Float) => Subps_xmm_xmmm128,
        (Binary::Sub, Kind::Double) => Subpd_xmm_xmmm128,
        (Binary::Mul, Kind::Short) => Pmullw_xmm_xmmm128,
        (Binary::Mul, Kind::Int) => Pmulld_xmm_xmmm128,
        (Binary::Mul, Kind::Float) => Mulps_xmm_xmmm128,
        (Binary::Mul, Kind::Double) => Mulpd_xmm_xmmm128,
        (Binary::Div, Kind::Float) => Divps_xmm_xmmm128,
        (Binary::Div, Kind::Double) => Divpd_xmm_xmmm128,
        (Binary::Min, Kind::Byte) => Pminsb_xmm_xmmm128,
        (Binary::Max, Kind::Byte) => Pmaxsb_xmm_xmmm128,
        (Binary::Min, Kind::Short) => Pminsw_xmm_xmmm128,
        (Binary::Max, Kind::Short) => Pmaxsw_xmm_xmmm128,
        (Binary::Min, Kind::Int) => Pminsd_xmm_xmmm128,
        (Binary::Max, Kind::Int) => Pmaxsd_xmm_xmmm128,
        (Binary::Min, Kind::Float) => Minps_xmm_xmmm128,
        (Binary::Min, Kind::Double) => Minpd_xmm_xmmm128,
        (Binary::Max, Kind::Float) => Maxps_xmm_xmmm128,
        (Binary::Max, Kind::Double) => Maxpd_xmm_xmmm128,
        (Binary::Shl, Kind::Short) => Psllw_xmm_imm8,
        (Binary::Shl, Kind::Int) => Pslld_xmm_imm8,
        (Binary::Shl, Kind::Long) => Psllq_xmm_imm8,
        (Binary::Shr, Kind::Short) => Psraw_xmm_imm8,
        (Binary::Ushr, Kind::Short) => Psrlw_xmm_imm8,
        (Binary::Shr, Kind::Int) => Psrad_xmm_imm8,
        (Binary::Ushr, Kind::Int) => Psrld_xmm_imm8,
        (Binary::Ushr, Kind::Long) => Psrlq_xmm_imm8,
        _ => unreachable!("no instruction does {operation:?} on lanes of {kind:?}"),
    }
}

pub fn conversion(from: Kind, to: Kind) -> Code {
    match (from, to) {
        (Kind::Byte, Kind::Int) => Pmovsxbd_xmm_xmmm32,
        (Kind::Byte, Kind::Short) => Pmovsxbw_xmm_xmmm64,
        (Kind::Byte, Kind::Long) => Pmovsxbq_xmm_xmmm16,
        (Kind::Short, Kind::Long) => Pmovsxwq_xmm_xmmm32,
        (Kind::Float, Kind::Int) => Cvttps2dq_xmm_xmmm128,
        (Kind::Double, Kind::Int) => Cvttpd2dq_xmm_xmmm128,
        (Kind::Short, Kind::Int) => Pmovsxwd_xmm_xmmm64,
        (Kind::Char, Kind::Int) => Pmovzxwd_xmm_xmmm64,
        (Kind::Int, Kind::Long) => Pmovsxdq_xmm_xmmm64,
        (Kind::Int, Kind::Float) => Cvtdq2ps_xmm_xmmm128,
        (Kind::Int, Kind::Double) => Cvtdq2pd_xmm_xmmm64,
        (Kind::Float, Kind::Double) => Cvtps2pd_xmm_xmmm64,
        (Kind::Double, Kind::Float) => Cvtpd2ps_xmm_xmmm128,
        _ => unreachable!("no instruction converts lanes of {from:?} to {to:?}"),
    }
}

/// Shuffles of the four double words of a register's lowest 128 bits.
const SWAP_HALVES: i32 = 0b01_00_11_10;
const SWAP_NEIGHBOURS: i32 = 0b10_11_00_01;
const LOW_HALF_TWICE: i32 = 0b01_00_01_00;

/// Predicates for comparing floats.
const EQUAL: i32 = 0;
const LESS: i32 = 1;
const LESS_OR_EQUAL: i32 = 2;
const UNEQUAL: i32 = 4;
const ORDERED: i32 = 7;

/// Where AVX-512 puts the result of a comparison.
pub const MASK_SCRATCH: Operand = Operand::Register(Iced::K1);

impl Emitter<'_> {
    pub fn vector_instruction(&mut self, lanes: Lanes, shape: Shape, instruction: &Instruction) {
        let (size, input) = (shape.size(), |index| instruction.register(index));
        match lanes {
            Lanes::Broadcast => self.broadcast(shape, instruction.output(), input(0)),
            Lanes::Numbers => {
                let bytes = self.pooled(u128::from_le_bytes(std::array::from_fn(|number| number as u8)));
                self.simd(forms(Pmovsxbd_xmm_xmmm32, size), &[vector(instruction.output(), size), bytes]);
            }
            Lanes::Phase(access) => {
                let result = instruction.output();
                self.lea(true, result, self.address(access, instruction, 0));
                self.alu(Alu::And, false, dword(result), Immediate(size as i32 - 1));
                self.asm.emit(Shr_rm64_imm8, &[qword(result), Immediate(shape.kind.size().ilog2() as i32)]);
            }
            Lanes::Load(access) => self.load_vector(size, instruction.output(), self.address(access, instruction, 0)),
            Lanes::Store(access) => self.store_vector(size, self.address(access, instruction, 1), input(0)),
            Lanes::Binary(operation @ (Binary::Min | Binary::Max)) if shape.kind.is_floating() => {
                self.float_extremes(operation, shape, instruction)
            }
            Lanes::Binary(operation) if operation.is_shift() => {
                let count = self.operand(Ty::Int, instruction.inputs[1]);
                self.on_operands(operation, shape, [vector(instruction.output(), size), vector(input(0), size), count]);
            }
            Lanes::Binary(operation) => self.combine(operation, shape, [instruction.output(), input(0), input(1)]),
            Lanes::Unary(operation) => self.on_each_lane(operation, shape, instruction.output(), input(0)),
            Lanes::Convert(from) => self.convert_lanes(Shape { kind: from, ..shape }, shape, instruction),
            Lanes::Compare(question) => {
                self.compare_lanes(question, shape, [instruction.output(), input(0), input(1)]);
                self.spread_if_wide(shape, instruction.output());
            }
            Lanes::Reduce(operation) => self.reduce(operation, shape, instruction),
            // Some processors run SSE code slowly while the upper halves are in use.
            Lanes::Finish if cpu().has_avx2 => self.asm.emit(VEX_Vzeroupper, &[]),
            Lanes::Finish => {}
            _ => self.api_instruction(lanes, shape, instruction),
        }
    }

    pub fn load_vector(&mut self, size: usize, target: Register, source: Operand) {
        match (size, source) {
            (4, Operand::Memory(_)) => self.load_word(Ty::Float, target, source),
            (8, Operand::Memory(_)) => self.load_word(Ty::Double, target, source),
            _ => self.simd(forms(Movups_xmm_xmmm128, size), &[vector(target, size), source]),
        }
    }

    pub fn store_vector(&mut self, size: usize, target: Operand, source: Register) {
        match size {
            4 => self.store_word(Ty::Float, target, source),
            8 => self.store_word(Ty::Double, target, source),
            _ => self.simd(forms(Movups_xmmm128_xmm, size), &[target, vector(source, size)]),
        }
    }

    /// The registers are the target and the two operands.
    pub fn on_lanes(&mut self, sse: Code, size: usize, registers: [Register; 3]) {
        let [target, left, right] = registers.map(|register| vector(register, size));
        self.simd_binary(forms(sse, size), target, left, right);
    }

    fn combine(&mut self, operation: Binary, shape: Shape, registers: [Register; 3]) {
        self.on_operands(operation, shape, registers.map(|register| vector(register, shape.size())));
    }

    fn on_operands(&mut self, operation: Binary, shape: Shape, operands @ [target, left, right]: [Operand; 3]) {
        let of_avx512 = match (operation, shape.kind) {
            (Binary::Mul, Kind::Long) => EVEX_Vpmullq_xmm_k1z_xmm_xmmm128b64,
            (Binary::Min, Kind::Long) => EVEX_Vpminsq_xmm_k1z_xmm_xmmm128b64,
            (Binary::Max, Kind::Long) => EVEX_Vpmaxsq_xmm_k1z_xmm_xmmm128b64,
            (Binary::Shr, Kind::Long) => EVEX_Vpsraq_xmm_k1z_xmmm128b64_imm8,
            _ => return self.simd_binary(forms(code_for(operation, shape.kind), shape.size()), target, left, right),
        };
        self.asm.emit(widened(of_avx512, shape.size()), &operands);
    }

    fn on_each_lane(&mut self, operation: Unary, shape: Shape, target: Register, source: Register) {
        let size = shape.size();
        let operands @ [result, input] = [target, source].map(|register| vector(register, size));
        match operation {
            Unary::Sqrt => {
                let code = if shape.kind == Kind::Float { Sqrtps_xmm_xmmm128 } else { Sqrtpd_xmm_xmmm128 };
                self.simd(forms(code, size), &operands)
            }
            Unary::BitCount => {
                let codes = [
                    EVEX_Vpopcntb_xmm_k1z_xmmm128,
                    EVEX_Vpopcntw_xmm_k1z_xmmm128,
                    EVEX_Vpopcntd_xmm_k1z_xmmm128b32,
                    EVEX_Vpopcntq_xmm_k1z_xmmm128b64,
                ];
                self.asm.emit(widened(by_lane(shape, codes), size), &operands)
            }
            Unary::ReverseBytes => {
                let last = shape.kind.size() as u8 - 1;
                let mut order = self.pooled(u128::from_le_bytes(std::array::from_fn(|byte| byte as u8 ^ last)));
                if size > 16 {
                    let code = if size == 32 { VEX_Vbroadcasti128_ymm_m128 } else { EVEX_Vbroadcasti32x4_zmm_k1z_m128 };
                    self.asm.emit(code, &[vector(FLOAT_SCRATCH, size), order]);
                    order = vector(FLOAT_SCRATCH, size);
                }
                self.simd_binary(forms(Pshufb_xmm_xmmm128, size), result, input, order)
            }
            Unary::FromHalf => {
                let codes = [VEX_Vcvtph2ps_xmm_xmmm64, VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae];
                self.asm.emit(by_width(size, codes), &[result, vector(source, size / 2)])
            }
            Unary::ToHalf => {
                let codes = [
                    VEX_Vcvtps2ph_xmmm64_xmm_imm8,
                    VEX_Vcvtps2ph_xmmm128_ymm_imm8,
                    EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae,
                ];
                self.asm.emit(by_width(size, codes), &[vector(target, size / 2), input, Immediate(0)])
            }
            _ => {
                let codes = [
                    VEX_Vroundpd_xmm_xmmm128_imm8,
                    VEX_Vroundpd_ymm_ymmm256_imm8,
                    EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
                ];
                self.simd((Roundpd_xmm_xmmm128_imm8, by_width(size, codes)), &[result, input, rounding_mode(operation)])
            }
        }
    }

    /// Only floats take a `predicate`. The widest vectors leave their answer in [`MASK_SCRATCH`].
    fn make_mask(&mut self, sse: Code, shape: Shape, registers: [Register; 3], predicate: Option<i32>) {
        let (size, predicate) = (shape.size(), predicate.map(Immediate));
        let [target, left, right] = registers.map(|register| vector(register, size));
        let mut emit = |code, operands: &[Operand]| self.asm.emit(code, &[operands, predicate.as_slice()].concat());
        if size == 64 {
            emit(forms(sse, size).1, &[MASK_SCRATCH, left, right]);
        } else if cpu().has_avx2 {
            emit(forms(sse, size).1, &[target, left, right]);
        } else {
            self.asm.emit(Movaps_xmm_xmmm128, &[xmm(FLOAT_SCRATCH), left]);
            self.asm.emit(sse, &[&[xmm(FLOAT_SCRATCH), right], predicate.as_slice()].concat());
            self.asm.emit(Movaps_xmm_xmmm128, &[target, xmm(FLOAT_SCRATCH)]);
        }
    }

    fn spread_if_wide(&mut self, shape: Shape, target: Register) {
        if shape.size() == 64 {
            self.spread_mask(shape, target);
        }
    }

    fn compare_floats_by(&mut self, predicate: i32, shape: Shape, registers: [Register; 3]) {
        let code = if shape.kind == Kind::Float { Cmpps_xmm_xmmm128_imm8 } else { Cmppd_xmm_xmmm128_imm8 };
        self.make_mask(code, shape, registers, Some(predicate));
    }

    pub fn compare_lanes(
        &mut self,
        question: Question,
        shape: Shape,
        registers @ [target, left, right]: [Register; 3],
    ) {
        match (question, shape.kind) {
            (Question::Equal, Kind::Float | Kind::Double) => self.compare_floats_by(EQUAL, shape, registers),
            (Question::Less, Kind::Float | Kind::Double) => self.compare_floats_by(LESS, shape, registers),
            (Question::LessOrEqual, Kind::Float | Kind::Double) => {
                self.compare_floats_by(LESS_OR_EQUAL, shape, registers)
            }
            (Question::Equal, _) => {
                let codes = [Pcmpeqb_xmm_xmmm128, Pcmpeqw_xmm_xmmm128, Pcmpeqd_xmm_xmmm128, Pcmpeqq_xmm_xmmm128];
                self.make_mask(by_lane(shape, codes), shape, registers, None)
            }
            (Question::Less, _) => {
                let codes = [Pcmpgtb_xmm_xmmm128, Pcmpgtw_xmm_xmmm128, Pcmpgtd_xmm_xmmm128, Pcmpgtq_xmm_xmmm128];
                self.make_mask(by_lane(shape, codes), shape, [target, right, left], None)
            }
            _ => unreachable!("no instruction asks {question:?} of {shape:?}"),
        }
    }

    /// The processor gives its second operand if the two are equal or one is NaN. Two masks put that right.
    fn float_extremes(&mut self, operation: Binary, shape: Shape, instruction: &Instruction) {
        let [left, right, result, mask] =
            [instruction.register(0), instruction.register(1), instruction.temporaries[0], FLOAT_SCRATCH];
        self.combine(operation, shape, [result, left, right]);
        // In equal lanes, the signs are combined.
        let (predicate, select, combine) = if operation == Binary::Min {
            (EQUAL, Binary::And, Binary::Or)
        } else {
            (UNEQUAL, Binary::Or, Binary::And)
        };
        self.compare_floats_by(predicate, shape, [mask, left, right]);
        self.spread_if_wide(shape, mask);
        self.combine(select, shape, [mask, mask, left]);
        self.combine(combine, shape, [result, result, mask]);
        // Where the left lane is NaN, it is the result.
        self.compare_floats_by(ORDERED, shape, [mask, left, left]);
        self.spread_if_wide(shape, mask);
        self.combine(Binary::Xor, shape, [result, result, left]);
        self.combine(Binary::And, shape, [result, result, mask]);
        self.combine(Binary::Xor, shape, [instruction.output(), result, left]);
    }

    fn convert_lanes(&mut self, from: Shape, to: Shape, instruction: &Instruction) {
        let (target, source) = (instruction.output(), instruction.register(0));
        let operands = [vector(target, to.size()), vector(source, from.size())];
        if to.size() >= from.size() || to.kind.is_floating() || from.kind.is_floating() {
            return self.simd(forms(conversion(from.kind, to.kind), from.size().max(to.size())), &operands);
        }
        let (wide, narrow) = (from.kind.size(), to.kind.size());
        if from.size() == 64 {
            let code = match (wide, narrow) {
                (2, _) => EVEX_Vpmovwb_ymmm256_k1z_zmm,
                (4, 1) => EVEX_Vpmovdb_xmmm128_k1z_zmm,
                (4, _) => EVEX_Vpmovdw_ymmm256_k1z_zmm,
                _ => EVEX_Vpmovqd_ymmm256_k1z_zmm,
            };
            return self.asm.emit(code, &operands);
        }
        // Gathers the low bytes of each lane. No shuffle of bytes reaches from one half of a register into the other.
        let order = std::array::from_fn(|byte| (byte / narrow * wide + byte % narrow) as u8 % 16);
        let (order, shuffle) = (self.pooled(u128::from_le_bytes(order)), forms(Pshufb_xmm_xmmm128, 16));
        if from.size() == 32 {
            self.upper_half(source, 32);
            self.simd_binary(shuffle, xmm(FLOAT_SCRATCH), xmm(FLOAT_SCRATCH), order);
        }
        self.simd_binary(shuffle, xmm(target), xmm(source), order);
        if from.size() == 32 {
            let join = if to.size() == 8 { Punpckldq_xmm_xmmm128 } else { Punpcklqdq_xmm_xmmm128 };
            self.on_lanes(join, 16, [target, target, FLOAT_SCRATCH]);
        }
    }

    fn shuffle(&mut self, target: Register, source: Register, order: i32) {
        self.simd(forms(Pshufd_xmm_xmmm128_imm8, 16), &[xmm(target), xmm(source), Immediate(order)]);
    }

    /// Puts the upper half of a vector of `size` bytes into the scratch register.
    fn upper_half(&mut self, source: Register, size: usize) {
        let operands = [vector(FLOAT_SCRATCH, size / 2), vector(source, size), Immediate(1)];
        match size {
            64 => self.asm.emit(EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, &operands),
            32 => self.asm.emit(VEX_Vextracti128_xmmm128_ymm_imm8, &operands),
            16 => self.shuffle(FLOAT_SCRATCH, source, SWAP_HALVES),
            8 => self.shuffle(FLOAT_SCRATCH, source, SWAP_NEIGHBOURS),
            _ => self.simd_binary(
                forms(Psrldq_xmm_imm8, 16),
                xmm(FLOAT_SCRATCH),
                xmm(source),
                Immediate(size as i32 / 2),
            ),
        }
    }

    fn broadcast(&mut self, shape: Shape, target: Register, mut source: Register) {
        let Shape { kind, .. } = shape;
        if !kind.is_floating() {
            self.reinterpret(Ty::Long, source, Ty::Double, target);
            source = target;
        }
        if cpu().has_avx2 {
            let codes = match kind.size() {
                1 => [VEX_Vpbroadcastb_xmm_xmmm8, VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
                2 => [VEX_Vpbroadcastw_xmm_xmmm16, VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
                4 => [VEX_Vpbroadcastd_xmm_xmmm32, VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
                _ => [VEX_Vpbroadcastq_xmm_xmmm64, VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
            };
            return self.asm.emit(codes[shape.size() / 32], &[vector(target, shape.size()), xmm(source)]);
        }
        for (size, doubling) in [(1, Punpcklbw_xmm_xmmm128), (2, Punpcklwd_xmm_xmmm128)] {
            if kind.size() <= size {
                self.asm.emit(doubling, &[xmm(target), xmm(target)]);
            }
        }
        self.shuffle(target, source, if kind.size() == 8 { LOW_HALF_TWICE } else { 0 });
    }

    /// Combines the upper half of what is left with the lower, until one lane is left.
    fn reduce(&mut self, operation: Binary, mut shape: Shape, instruction: &Instruction) {
        let (mut left, total) = (instruction.register(0), instruction.temporaries[0]);
        while shape.lanes > 1 {
            self.upper_half(left, shape.size());
            shape.lanes /= 2;
            self.combine(operation, shape, [total, left, FLOAT_SCRATCH]);
            left = total;
        }
        let lane = if shape.kind == Kind::Long { Ty::Double } else { Ty::Float };
        self.reinterpret(lane, total, Ty::of(shape.kind), instruction.output());
    }
}
