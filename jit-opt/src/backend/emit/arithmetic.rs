//! Scalar arithmetic and conversions.

use derny_classfile::Kind;
use derny_vm::code::convention::{RAX, RCX, RDX};
use iced_x86::Code::*;

use super::Emitter;
use super::operands::{Alu, FLOAT_SCRATCH, SCRATCH, Simd, at, byte, dword, indexed, qword, sized, word, xmm};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Flag;
use crate::backend::assembler::Operand::{self, Immediate};
use crate::backend::constraints::Register;
use crate::ir::{Binary, Ty, Unary};
use derny_vm::base::cpu::cpu;

const AND: Simd = (Andps_xmm_xmmm128, VEX_Vandps_xmm_xmm_xmmm128);
const OR: Simd = (Orps_xmm_xmmm128, VEX_Vorps_xmm_xmm_xmmm128);
const XOR: Simd = (Xorps_xmm_xmmm128, VEX_Vxorps_xmm_xmm_xmmm128);

fn by_precision<T>(ty: Ty, single: T, double: T) -> T {
    if ty == Ty::Float { single } else { double }
}

/// The last operand of an instruction that rounds, and signals nothing.
pub fn rounding_mode(operation: Unary) -> Operand {
    Immediate(match operation {
        Unary::Floor => 9,
        Unary::Ceil => 10,
        _ => 8,
    })
}

impl Emitter<'_> {
    pub fn binary(&mut self, operation: Binary, instruction: &Instruction) {
        let (ty, target) = (self.graph[instruction.node].ty, instruction.output());
        let (mut left, mut right) = (instruction.inputs[0], instruction.inputs[1]);
        if operation.is_commutative()
            && (right == Location::Register(target)
                || matches!((left, right), (Location::Slot(_), Location::Register(_))))
        {
            (left, right) = (right, left);
        }
        match operation {
            Binary::Min | Binary::Max if ty.is_floating() => self.float_extreme(operation, ty, instruction),
            _ if ty.is_floating() => self.float_binary(operation, ty, target, left, right),
            Binary::Div | Binary::Rem | Binary::MulHigh | Binary::UnsignedMulHigh => {
                self.in_rax_and_rdx(operation, instruction)
            }
            Binary::Compress | Binary::Expand => {
                let codes = match operation {
                    Binary::Compress => [VEX_Pext_r32_r32_rm32, VEX_Pext_r64_r64_rm64],
                    _ => [VEX_Pdep_r32_r32_rm32, VEX_Pdep_r64_r64_rm64],
                };
                let registers = [target, instruction.register(0), instruction.register(1)];
                self.by_size(ty.is_wide(), codes, &registers.map(|register| sized(ty.is_wide(), register)))
            }
            _ if operation.is_shift() => self.shift(operation, ty, target, left, right),
            _ => self.integer_binary(operation, ty, target, left, right),
        }
    }

    fn float_binary(&mut self, operation: Binary, ty: Ty, target: Register, left: Location, right: Location) {
        let codes = match operation {
            Binary::Add => by_precision(
                ty,
                (Addss_xmm_xmmm32, VEX_Vaddss_xmm_xmm_xmmm32),
                (Addsd_xmm_xmmm64, VEX_Vaddsd_xmm_xmm_xmmm64),
            ),
            Binary::Sub => by_precision(
                ty,
                (Subss_xmm_xmmm32, VEX_Vsubss_xmm_xmm_xmmm32),
                (Subsd_xmm_xmmm64, VEX_Vsubsd_xmm_xmm_xmmm64),
            ),
            Binary::Mul => by_precision(
                ty,
                (Mulss_xmm_xmmm32, VEX_Vmulss_xmm_xmm_xmmm32),
                (Mulsd_xmm_xmmm64, VEX_Vmulsd_xmm_xmm_xmmm64),
            ),
            _ => by_precision(
                ty,
                (Divss_xmm_xmmm32, VEX_Vdivss_xmm_xmm_xmmm32),
                (Divsd_xmm_xmmm64, VEX_Vdivsd_xmm_xmm_xmmm64),
            ),
        };
        let first = if let Location::Register(register) = left { register } else { FLOAT_SCRATCH };
        self.transfer(ty, Location::Register(first), left);
        let second = self.operand(ty, right);
        self.simd_binary(codes, xmm(target), xmm(first), second);
    }

    /// The processor gives its second operand if the two are equal, as zeros are. So both orders are tried, and their
    /// signs combined.
    fn float_extreme(&mut self, operation: Binary, ty: Ty, instruction: &Instruction) {
        let (target, done) = (instruction.output(), self.asm.label());
        let [left, right] = [0, 1].map(|index| instruction.register(index));
        let pass_nan = self.defer(move |emitter| {
            let chosen = emitter.asm.label();
            emitter.transfer(ty, Location::Register(FLOAT_SCRATCH), Location::Register(left));
            emitter.compare_floats(ty, xmm(left), xmm(left));
            emitter.asm.jump_if(Flag::PARITY, chosen);
            emitter.transfer(ty, Location::Register(FLOAT_SCRATCH), Location::Register(right));
            emitter.asm.bind(chosen);
            emitter.transfer(ty, Location::Register(target), Location::Register(FLOAT_SCRATCH));
            emitter.asm.jump(done);
        });
        self.compare_floats(ty, xmm(left), xmm(right));
        self.asm.jump_if(Flag::PARITY, pass_nan);
        let (choose, combine) = match (operation, ty) {
            (Binary::Min, Ty::Float) => ((Minss_xmm_xmmm32, VEX_Vminss_xmm_xmm_xmmm32), OR),
            (Binary::Min, _) => ((Minsd_xmm_xmmm64, VEX_Vminsd_xmm_xmm_xmmm64), OR),
            (_, Ty::Float) => ((Maxss_xmm_xmmm32, VEX_Vmaxss_xmm_xmm_xmmm32), AND),
            _ => ((Maxsd_xmm_xmmm64, VEX_Vmaxsd_xmm_xmm_xmmm64), AND),
        };
        let [first, second] = if right == target { [right, left] } else { [left, right] }.map(xmm);
        self.simd_binary(choose, xmm(FLOAT_SCRATCH), second, first);
        self.simd_binary(choose, xmm(target), first, second);
        self.simd_binary(combine, xmm(target), xmm(target), xmm(FLOAT_SCRATCH));
        self.asm.bind(done);
    }

    fn integer_binary(&mut self, operation: Binary, ty: Ty, target: Register, left: Location, right: Location) {
        let (is_wide, result) = (ty.is_wide(), sized(ty.is_wide(), target));
        // Only an object or a long can be too wide for an immediate, and a left constant is loaded straight away.
        let mut source = self.operand(ty, right);
        match (operation, left, right, source) {
            (Binary::Add, Location::Register(base), _, Immediate(offset)) if base != target => {
                return self.lea(is_wide, target, at(base, offset));
            }
            (Binary::Add, Location::Register(base), Location::Register(index), _) if base != target => {
                return self.lea(is_wide, target, indexed(Some(base), Some((index, 0)), 0));
            }
            (Binary::Mul, Location::Register(base), _, Immediate(factor @ (3 | 5 | 9))) => {
                return self.lea(is_wide, target, indexed(Some(base), Some((base, (factor - 1).ilog2() as u8)), 0));
            }
            (Binary::Mul, Location::Register(_) | Location::Slot(_), _, Immediate(_)) => {
                let factor = self.operand(ty, left);
                return self.by_size(is_wide, [Imul_r32_rm32_imm32, Imul_r64_rm64_imm32], &[result, factor, source]);
            }
            (Binary::And, Location::Register(value), _, Immediate(0xff)) => {
                return self.asm.emit(Movzx_r32_rm8, &[dword(target), byte(value)]);
            }
            (Binary::And, Location::Register(value), _, Immediate(0xffff)) => {
                return self.asm.emit(Movzx_r32_rm16, &[dword(target), word(value)]);
            }
            _ => {}
        }
        let needs_register = matches!((operation, source), (Binary::Min | Binary::Max | Binary::Mul, Immediate(_)));
        if needs_register || right == Location::Register(target) && left != right {
            self.mov(is_wide, sized(is_wide, SCRATCH), source);
            source = sized(is_wide, SCRATCH);
        }
        self.transfer(ty, Location::Register(target), left);
        match operation {
            Binary::Add => self.alu(Alu::Add, is_wide, result, source),
            Binary::Sub => self.alu(Alu::Sub, is_wide, result, source),
            Binary::And => self.alu(Alu::And, is_wide, result, source),
            Binary::Or => self.alu(Alu::Or, is_wide, result, source),
            Binary::Xor => self.alu(Alu::Xor, is_wide, result, source),
            Binary::Mul => self.by_size(is_wide, [Imul_r32_rm32, Imul_r64_rm64], &[result, source]),
            _ => {
                self.alu(Alu::Cmp, is_wide, result, source);
                self.move_if(
                    if operation == Binary::Min { Flag::GREATER } else { Flag::LESS },
                    is_wide,
                    target,
                    source,
                );
            }
        }
    }

    fn shift(&mut self, operation: Binary, ty: Ty, target: Register, value: Location, count: Location) {
        let (is_wide, result) = (ty.is_wide(), sized(ty.is_wide(), target));
        let (by_constant, by_cl, by_any) = match operation {
            Binary::Shl => (
                [Shl_rm32_imm8, Shl_rm64_imm8],
                [Shl_rm32_CL, Shl_rm64_CL],
                Some([VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64]),
            ),
            Binary::Shr => (
                [Sar_rm32_imm8, Sar_rm64_imm8],
                [Sar_rm32_CL, Sar_rm64_CL],
                Some([VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64]),
            ),
            Binary::Ushr => (
                [Shr_rm32_imm8, Shr_rm64_imm8],
                [Shr_rm32_CL, Shr_rm64_CL],
                Some([VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64]),
            ),
            _ => ([Rol_rm32_imm8, Rol_rm64_imm8], [Rol_rm32_CL, Rol_rm64_CL], None),
        };
        match (self.operand(Ty::Int, count), by_any.filter(|_| cpu().has_avx2)) {
            (Immediate(count), _) => {
                self.transfer(ty, Location::Register(target), value);
                self.by_size(is_wide, by_constant, &[result, Immediate(count & (ty.bits() as i32 - 1))]);
            }
            (_, Some(codes)) => {
                // With a constant value the count has to get out of the way, as the value goes through the result.
                let is_constant = matches!(value, Location::Constant(_));
                let counter = match count {
                    Location::Register(register) if !is_constant || register != target => register,
                    _ => SCRATCH,
                };
                self.transfer(Ty::Int, Location::Register(counter), count);
                if is_constant {
                    self.transfer(ty, Location::Register(target), value);
                }
                let shifted = if is_constant { result } else { self.operand(ty, value) };
                self.by_size(is_wide, codes, &[result, shifted, sized(is_wide, counter)]);
            }
            _ => {
                // A constant count is never in a register, so `rcx` has been reserved.
                self.transfer(Ty::Int, Location::Register(RCX), count);
                self.transfer(ty, Location::Register(target), value);
                self.by_size(is_wide, by_cl, &[result, byte(RCX)]);
            }
        }
    }

    fn in_rax_and_rdx(&mut self, operation: Binary, instruction: &Instruction) {
        let node = &self.graph[instruction.node];
        let (is_wide, right) = (node.ty.is_wide(), sized(node.ty.is_wide(), instruction.register(1)));
        self.transfer(node.ty, Location::Register(RAX), instruction.inputs[0]);
        if let Binary::MulHigh | Binary::UnsignedMulHigh = operation {
            return self.asm.emit(if operation == Binary::MulHigh { Imul_rm64 } else { Mul_rm64 }, &[right]);
        }
        let done = self.asm.label();
        let (lowest, highest) = self.graph.range(node.inputs[1]);
        if (lowest..=highest).contains(&-1) {
            // The processor traps on the smallest number divided by -1.
            let negate = self.defer(move |emitter| {
                emitter.by_size(is_wide, [Neg_rm32, Neg_rm64], &[sized(is_wide, RAX)]);
                emitter.alu(Alu::Xor, false, dword(RDX), dword(RDX));
                emitter.asm.jump(done);
            });
            self.alu(Alu::Cmp, is_wide, right, Immediate(-1));
            self.asm.jump_if(Flag::EQUAL, negate);
        }
        self.by_size(is_wide, [Cdq, Cqo], &[]);
        self.by_size(is_wide, [Idiv_rm32, Idiv_rm64], &[right]);
        self.asm.bind(done);
    }

    pub fn unary(&mut self, operation: Unary, instruction: &Instruction) {
        let node = &self.graph[instruction.node];
        let (to, from, target, source) =
            (node.ty, self.graph[node.inputs[0]].ty, instruction.output(), instruction.register(0));
        let is_wide = from.is_wide();
        let mut count_bits = |codes| self.by_size(is_wide, codes, &[sized(is_wide, target), sized(is_wide, source)]);
        match operation {
            Unary::BitCount => count_bits([Popcnt_r32_rm32, Popcnt_r64_rm64]),
            Unary::LeadingZeros => count_bits([Lzcnt_r32_rm32, Lzcnt_r64_rm64]),
            Unary::TrailingZeros => count_bits([Tzcnt_r32_rm32, Tzcnt_r64_rm64]),
            Unary::Convert => self.convert(from, source, to, target),
            Unary::Reinterpret => self.reinterpret(from, source, to, target),
            Unary::ToHalf => {
                self.asm.emit(VEX_Vcvtps2ph_xmmm64_xmm_imm8, &[xmm(FLOAT_SCRATCH), xmm(source), Immediate(0)]);
                self.asm.emit(VEX_Vpextrw_r32_xmm_imm8, &[dword(target), xmm(FLOAT_SCRATCH), Immediate(0)]);
            }
            Unary::FromHalf => {
                self.reinterpret(from, source, to, target);
                self.asm.emit(VEX_Vcvtph2ps_xmm_xmmm64, &[xmm(target), xmm(target)]);
            }
            _ if to.is_floating() => self.float_unary(operation, to, target, source),
            Unary::Narrow(Kind::Byte) => self.asm.emit(Movsx_r32_rm8, &[dword(target), byte(source)]),
            Unary::Narrow(Kind::Char) => self.asm.emit(Movzx_r32_rm16, &[dword(target), word(source)]),
            Unary::Narrow(_) => self.asm.emit(Movsx_r32_rm16, &[dword(target), word(source)]),
            _ => {
                self.transfer(to, Location::Register(target), Location::Register(source));
                let codes = if operation == Unary::Negate { [Neg_rm32, Neg_rm64] } else { [Bswap_r32, Bswap_r64] };
                self.by_size(is_wide, codes, &[sized(is_wide, target)]);
            }
        }
    }

    fn float_unary(&mut self, operation: Unary, ty: Ty, target: Register, source: Register) {
        let (result, input, sign) = (xmm(target), xmm(source), 1_u128 << (ty.bits() - 1));
        let mode = match operation {
            Unary::Negate | Unary::Abs => {
                let (codes, mask) = if operation == Unary::Negate { (XOR, sign) } else { (AND, !sign) };
                let mask = self.pooled(mask);
                return self.simd_binary(codes, result, input, mask);
            }
            Unary::Sqrt => {
                return self.simd_binary((Sqrtsd_xmm_xmmm64, VEX_Vsqrtsd_xmm_xmm_xmmm64), result, input, input);
            }
            _ => rounding_mode(operation),
        };
        if cpu().has_avx2 {
            self.asm.emit(VEX_Vroundsd_xmm_xmm_xmmm64_imm8, &[result, input, input, mode]);
        } else {
            self.asm.emit(Roundsd_xmm_xmmm64_imm8, &[result, input, mode]);
        }
    }

    pub fn reinterpret(&mut self, from: Ty, source: Register, to: Ty, target: Register) {
        match (from, to) {
            (Ty::Int, Ty::Float) => self.simd((Movd_xmm_rm32, VEX_Vmovd_xmm_rm32), &[xmm(target), dword(source)]),
            (Ty::Long, Ty::Double) => self.simd((Movq_xmm_rm64, VEX_Vmovq_xmm_rm64), &[xmm(target), qword(source)]),
            (Ty::Float, _) => self.simd((Movd_rm32_xmm, VEX_Vmovd_rm32_xmm), &[dword(target), xmm(source)]),
            (Ty::Double, _) => self.simd((Movq_rm64_xmm, VEX_Vmovq_rm64_xmm), &[qword(target), xmm(source)]),
            _ => self.transfer(from, Location::Register(target), Location::Register(source)),
        }
    }

    fn convert(&mut self, from: Ty, source: Register, to: Ty, target: Register) {
        let codes = match (from, to) {
            (Ty::Int, Ty::Long) => return self.asm.emit(Movsxd_r64_rm32, &[qword(target), dword(source)]),
            (Ty::Long, Ty::Int) => return self.mov(false, dword(target), dword(source)),
            (_, Ty::Int | Ty::Long) => return self.truncate(from, source, to, target),
            (Ty::Float, _) => {
                return self.simd_binary(
                    (Cvtss2sd_xmm_xmmm32, VEX_Vcvtss2sd_xmm_xmm_xmmm32),
                    xmm(target),
                    xmm(source),
                    xmm(source),
                );
            }
            (Ty::Double, _) => {
                return self.simd_binary(
                    (Cvtsd2ss_xmm_xmmm64, VEX_Vcvtsd2ss_xmm_xmm_xmmm64),
                    xmm(target),
                    xmm(source),
                    xmm(source),
                );
            }
            (Ty::Int, _) => by_precision(
                to,
                (Cvtsi2ss_xmm_rm32, VEX_Vcvtsi2ss_xmm_xmm_rm32),
                (Cvtsi2sd_xmm_rm32, VEX_Vcvtsi2sd_xmm_xmm_rm32),
            ),
            _ => by_precision(
                to,
                (Cvtsi2ss_xmm_rm64, VEX_Vcvtsi2ss_xmm_xmm_rm64),
                (Cvtsi2sd_xmm_rm64, VEX_Vcvtsi2sd_xmm_xmm_rm64),
            ),
        };
        // The conversion writes only part of the register, and would wait for the rest.
        self.simd_binary(XOR, xmm(target), xmm(target), xmm(target));
        self.simd_binary(codes, xmm(target), xmm(target), sized(from.is_wide(), source));
    }

    /// The processor gives the smallest number for NaN and for everything out of range.
    fn truncate(&mut self, from: Ty, source: Register, to: Ty, target: Register) {
        let (is_wide, result, done) = (to.is_wide(), sized(to.is_wide(), target), self.asm.label());
        let codes = match is_wide {
            false => by_precision(
                from,
                (Cvttss2si_r32_xmmm32, VEX_Vcvttss2si_r32_xmmm32),
                (Cvttsd2si_r32_xmmm64, VEX_Vcvttsd2si_r32_xmmm64),
            ),
            true => by_precision(
                from,
                (Cvttss2si_r64_xmmm32, VEX_Vcvttss2si_r64_xmmm32),
                (Cvttsd2si_r64_xmmm64, VEX_Vcvttsd2si_r64_xmmm64),
            ),
        };
        let repair = self.defer(move |emitter| {
            let (zero, nan) = (emitter.pooled(0), emitter.asm.label());
            emitter.compare_floats(from, xmm(source), zero);
            emitter.asm.jump_if(Flag::PARITY, nan);
            emitter.asm.jump_if(Flag::BELOW, done);
            emitter.by_size(is_wide, [Not_rm32, Not_rm64], &[result]);
            emitter.asm.jump(done);
            emitter.asm.bind(nan);
            emitter.mov(false, dword(target), Immediate(0));
            emitter.asm.jump(done);
        });
        self.simd(codes, &[result, xmm(source)]);
        self.alu(Alu::Cmp, is_wide, result, Immediate(1));
        self.asm.jump_if(Flag::OVERFLOW, repair);
        self.asm.bind(done);
    }

    pub fn compare_floats(&mut self, ty: Ty, left: Operand, right: Operand) {
        self.simd(
            by_precision(
                ty,
                (Ucomiss_xmm_xmmm32, VEX_Vucomiss_xmm_xmmm32),
                (Ucomisd_xmm_xmmm64, VEX_Vucomisd_xmm_xmmm64),
            ),
            &[left, right],
        );
    }

    pub fn compare(&mut self, nan_is_less: bool, instruction: &Instruction) {
        let (ty, target) = (self.graph[self.graph[instruction.node].inputs[0]].ty, instruction.output());
        let [left, right] = [0, 1].map(|index| instruction.register(index));
        self.alu(Alu::Xor, false, dword(target), dword(target));
        self.alu(Alu::Xor, false, dword(SCRATCH), dword(SCRATCH));
        // An unordered comparison reads as "below", so for `fcmpg` the operands change places.
        match (ty, nan_is_less) {
            (Ty::Int, _) => self.alu(Alu::Cmp, false, dword(left), dword(right)),
            (Ty::Long, _) => self.alu(Alu::Cmp, true, qword(left), qword(right)),
            (_, true) => self.compare_floats(ty, xmm(left), xmm(right)),
            (_, false) => self.compare_floats(ty, xmm(right), xmm(left)),
        }
        let (greater, less) = match (ty, nan_is_less) {
            (Ty::Int | Ty::Long, _) => (Flag::GREATER, Flag::LESS),
            (_, true) => (Flag::ABOVE, Flag::BELOW),
            (_, false) => (Flag::BELOW, Flag::ABOVE),
        };
        self.set_if(greater, target);
        self.set_if(less, SCRATCH);
        self.alu(Alu::Sub, false, dword(target), dword(SCRATCH));
    }

    pub fn fused_multiply_add(&mut self, instruction: &Instruction) {
        let (ty, target) = (self.graph[instruction.node].ty, instruction.output());
        let [first, second, addend] = [0, 1, 2].map(|index| instruction.register(index));
        let sum = if target == addend { target } else { FLOAT_SCRATCH };
        self.transfer(ty, Location::Register(sum), Location::Register(addend));
        self.asm.emit(
            by_precision(ty, VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231sd_xmm_xmm_xmmm64),
            &[xmm(sum), xmm(first), xmm(second)],
        );
        self.transfer(ty, Location::Register(target), Location::Register(sum));
    }
}
