//! The vector instructions that need AVX2. Only the Vector API asks for most of them.

use derny_classfile::Kind;
use derny_vm::base::cpu::cpu;
use derny_vm::model::object::layout::array_base;
use iced_x86::Code;
use iced_x86::Code::*;

use super::Emitter;
use super::operands::{FLOAT_SCRATCH, SCRATCH, at, dword, qword, vector, xmm};
use super::vectors::{MASK_SCRATCH, by_lane, by_width, conversion, forms, widened};
use crate::backend::allocation::{Instruction, Location};
use crate::backend::assembler::Operand::{self, Immediate, Memory};
use crate::backend::constraints::Register;
use crate::ir::{Access, Binary, Lanes, Shape, Species, Ty};

fn shift_of_each(operation: Binary, kind: Kind) -> [Code; 3] {
    match (operation, kind) {
        (Binary::Shl, Kind::Int) => {
            [VEX_Vpsllvd_xmm_xmm_xmmm128, VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32]
        }
        (Binary::Shr, Kind::Int) => {
            [VEX_Vpsravd_xmm_xmm_xmmm128, VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32]
        }
        (Binary::Ushr, Kind::Int) => {
            [VEX_Vpsrlvd_xmm_xmm_xmmm128, VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32]
        }
        (Binary::Shl, Kind::Long) => {
            [VEX_Vpsllvq_xmm_xmm_xmmm128, VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64]
        }
        (Binary::Ushr, Kind::Long) => {
            [VEX_Vpsrlvq_xmm_xmm_xmmm128, VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64]
        }
        _ => unreachable!("no instruction does {operation:?} on each lane of {kind:?}"),
    }
}

impl Emitter<'_> {
    pub fn api_instruction(&mut self, lanes: Lanes, shape: Shape, instruction: &Instruction) {
        let (size, input) = (shape.size(), |index| instruction.register(index));
        let registers = || [instruction.output(), input(0), input(1)];
        let operands = || registers().map(|register| vector(register, size));
        match lanes {
            Lanes::MaskedLoad(access) => self.masked_access(access, shape, instruction, None),
            Lanes::MaskedStore(access) => self.masked_access(access, shape, instruction, Some(input(1))),
            Lanes::Gather(access) | Lanes::Scatter(access) => self.access_each_lane(access, shape, instruction),
            Lanes::ShiftEach(operation) => {
                self.asm.emit(by_width(size, shift_of_each(operation, shape.kind)), &operands())
            }
            Lanes::MultiplyHalves => self.on_lanes(Pmuludq_xmm_xmmm128, size, registers()),
            Lanes::FusedMultiplyAdd => self.multiply_and_add_lanes(shape, instruction),
            Lanes::Permute => {
                let [target, source, indices] = operands();
                match (shape.kind, size) {
                    (Kind::Byte, ..=16) => self.asm.emit(VEX_Vpshufb_xmm_xmm_xmmm128, &operands()),
                    (Kind::Byte, _) => {
                        self.asm.emit(widened(EVEX_Vpermb_xmm_k1z_xmm_xmmm128, size), &[target, indices, source])
                    }
                    (_, ..=16) => self.asm.emit(VEX_Vpermilps_xmm_xmm_xmmm128, &operands()),
                    (_, 32) => self.asm.emit(VEX_Vpermd_ymm_ymm_ymmm256, &[target, indices, source]),
                    _ => self.asm.emit(EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32, &[target, indices, source]),
                }
            }
            Lanes::Pack(operation) => {
                // A long goes as two ints, which are both in the mask or both not.
                self.gather_mask(shape.viewed_as(Kind::Int), input(1));
                let code = match operation {
                    Binary::Compress => EVEX_Vpcompressd_xmmm128_k1z_xmm,
                    _ => EVEX_Vpexpandd_xmm_k1z_xmmm128,
                };
                self.asm.emit_masked(widened(code, size), &operands()[..2]);
            }
            // Each of AVX's moves clears the rest of its register.
            Lanes::Extend if size == 8 => {
                self.asm.emit(VEX_Vmovq_xmm_xmmm64, &[xmm(instruction.output()), xmm(input(0))])
            }
            Lanes::Extend => self.load_vector(size, instruction.output(), vector(input(0), size)),
            Lanes::Extract(lane) => self.extract(shape, lane.into(), instruction),
            Lanes::Signs => self.signs(shape, instruction.output(), input(0)),
            Lanes::CompareToBits(question) => {
                self.compare_lanes(question, shape, [FLOAT_SCRATCH, input(0), input(1)]);
                self.asm.emit(VEX_Kmovq_r64_kr, &[qword(instruction.output()), MASK_SCRATCH]);
            }
            Lanes::FromBits => {
                self.asm.emit(VEX_Kmovq_kr_r64, &[MASK_SCRATCH, qword(input(0))]);
                self.spread_mask(shape, instruction.output());
            }
            other => unreachable!("{other:?} is one of the vectorizer's"),
        }
    }

    pub fn unpack(&mut self, species @ Species { shape, .. }: Species, instruction: &Instruction) {
        let (target, size, elements) = (instruction.output(), shape.size(), at(SCRATCH, array_base() as i32));
        self.load_kind(Kind::Reference, SCRATCH, at(instruction.register(0), species.payload().offset() as i32));
        if !species.is_mask {
            return self.load_vector(size, target, elements);
        }
        // An array's padding completes its first eight bytes.
        self.load_vector(usize::from(shape.lanes).max(8), target, elements);
        if shape.kind != Kind::Byte {
            let operands = [vector(target, size), vector(target, shape.lanes.into())];
            self.simd(forms(conversion(Kind::Byte, shape.kind), size), &operands);
        }
        self.on_lanes(Pxor_xmm_xmmm128, 16, [FLOAT_SCRATCH; 3]);
        let subtract = by_lane(shape, [Psubb_xmm_xmmm128, Psubw_xmm_xmmm128, Psubd_xmm_xmmm128, Psubq_xmm_xmmm128]);
        self.on_lanes(subtract, size, [target, FLOAT_SCRATCH, target]);
    }

    /// Makes a vector of [`MASK_SCRATCH`].
    pub fn spread_mask(&mut self, shape: Shape, target: Register) {
        let codes = [EVEX_Vpmovm2b_xmm_kr, EVEX_Vpmovm2w_xmm_kr, EVEX_Vpmovm2d_xmm_kr, EVEX_Vpmovm2q_xmm_kr];
        self.asm.emit(widened(by_lane(shape, codes), shape.size()), &[vector(target, shape.size()), MASK_SCRATCH]);
    }

    /// The opposite.
    fn gather_mask(&mut self, shape: Shape, source: Register) {
        let codes = [EVEX_Vpmovb2m_kr_xmm, EVEX_Vpmovw2m_kr_xmm, EVEX_Vpmovd2m_kr_xmm, EVEX_Vpmovq2m_kr_xmm];
        self.asm.emit(widened(by_lane(shape, codes), shape.size()), &[MASK_SCRATCH, vector(source, shape.size())]);
    }

    fn signs(&mut self, shape: Shape, target: Register, source: Register) {
        if shape.size() == 64 {
            self.gather_mask(shape, source);
            return self.asm.emit(VEX_Kmovq_r64_kr, &[qword(target), MASK_SCRATCH]);
        }
        let of_bytes = [VEX_Vpmovmskb_r32_xmm, VEX_Vpmovmskb_r32_ymm];
        let codes = match shape.kind.size() {
            8 => [VEX_Vmovmskpd_r32_xmm, VEX_Vmovmskpd_r32_ymm],
            4 => [VEX_Vmovmskps_r32_xmm, VEX_Vmovmskps_r32_ymm],
            _ => of_bytes,
        };
        self.asm.emit(codes[shape.size() / 32], &[dword(target), vector(source, shape.size())]);
        if shape.kind.size() == 2 {
            self.mov(false, dword(SCRATCH), Immediate(0xaaaa_aaaa_u32 as i32));
            self.asm.emit(VEX_Pext_r32_r32_rm32, &[dword(target), dword(target), dword(SCRATCH)]);
        }
    }

    /// A mask is all ones in a lane, so the access can go by any smaller lanes too.
    fn masked_access(&mut self, access: Access, shape: Shape, instruction: &Instruction, stored: Option<Register>) {
        let (size, mask) = (shape.size(), instruction.register(0));
        let address = self.address(access, instruction, 1 + usize::from(stored.is_some()));
        let data = vector(stored.unwrap_or_else(|| instruction.output()), size);
        if cpu().has_avx512() {
            self.gather_mask(shape.viewed_as(Kind::Byte), mask);
            return match stored {
                Some(_) => self.asm.emit_masked(widened(EVEX_Vmovdqu8_xmmm128_k1z_xmm, size), &[address, data]),
                None => self.asm.emit_masked(widened(EVEX_Vmovdqu8_xmm_k1z_xmmm128, size), &[data, address]),
            };
        }
        match stored {
            Some(_) => self.asm.emit(widened(VEX_Vmaskmovps_m128_xmm_xmm, size), &[address, vector(mask, size), data]),
            None => self.asm.emit(widened(VEX_Vmaskmovps_xmm_xmm_m128, size), &[data, vector(mask, size), address]),
        }
    }

    fn access_each_lane(&mut self, access: Access, shape: Shape, instruction: &Instruction) {
        let (size, is_long, [mask, array, indices]) =
            (shape.size(), shape.kind.size() == 8, [0, 1, 2].map(|index| instruction.register(index)));
        let indices = vector(indices, 4 * usize::from(shape.lanes));
        let (Memory(mut address), Operand::Register(indices)) = (at(array, access.offset), indices) else {
            unreachable!("these are an address and a register")
        };
        (address.index, address.scale) = (indices, 1 << access.scale);
        if instruction.inputs.len() == 4 {
            let code = if is_long { EVEX_Vpscatterdq_vm32x_k1_xmm } else { EVEX_Vpscatterdd_vm32x_k1_xmm };
            self.gather_mask(shape, mask);
            return self
                .asm
                .emit_merging(widened(code, size), &[Memory(address), vector(instruction.register(3), size)]);
        }
        let target = vector(instruction.output(), size);
        self.on_lanes(Pxor_xmm_xmmm128, 16, [instruction.output(); 3]);
        if size == 64 {
            let code = if is_long { EVEX_Vpgatherdq_zmm_k1_vm32y } else { EVEX_Vpgatherdd_zmm_k1_vm32z };
            self.gather_mask(shape, mask);
            return self.asm.emit_merging(code, &[target, Memory(address)]);
        }
        // The instruction clears its mask.
        self.load_vector(size.max(16), FLOAT_SCRATCH, vector(mask, size));
        let code = if is_long { VEX_Vpgatherdq_xmm_vm32x_xmm } else { VEX_Vpgatherdd_xmm_vm32x_xmm };
        self.asm.emit(widened(code, size), &[target, Memory(address), vector(FLOAT_SCRATCH, size)]);
    }

    fn multiply_and_add_lanes(&mut self, shape: Shape, instruction: &Instruction) {
        let (size, target) = (shape.size(), instruction.output());
        let [first, second, addend] = [0, 1, 2].map(|index| instruction.register(index));
        let codes = match shape.kind {
            Kind::Float => [
                VEX_Vfmadd231ps_xmm_xmm_xmmm128,
                VEX_Vfmadd231ps_ymm_ymm_ymmm256,
                EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er,
            ],
            _ => [
                VEX_Vfmadd231pd_xmm_xmm_xmmm128,
                VEX_Vfmadd231pd_ymm_ymm_ymmm256,
                EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
            ],
        };
        let sum = if target == addend || ![first, second].contains(&target) { target } else { FLOAT_SCRATCH };
        self.transfer(Ty::Vector, Location::Register(sum), Location::Register(addend));
        self.asm.emit(by_width(size, codes), &[sum, first, second].map(|register| vector(register, size)));
        self.transfer(Ty::Vector, Location::Register(target), Location::Register(sum));
    }

    fn extract(&mut self, shape: Shape, lane: usize, instruction: &Instruction) {
        let (mut source, offset) = (instruction.register(0), lane * shape.kind.size());
        if offset >= 16 {
            let code = match shape.size() {
                64 => EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8,
                _ => VEX_Vextracti128_xmmm128_ymm_imm8,
            };
            self.asm.emit(code, &[xmm(FLOAT_SCRATCH), vector(source, shape.size()), Immediate(offset as i32 / 16)]);
            source = FLOAT_SCRATCH;
        }
        if !offset.is_multiple_of(16) {
            self.asm.emit(VEX_Vpsrldq_xmm_xmm_imm8, &[xmm(FLOAT_SCRATCH), xmm(source), Immediate(offset as i32 % 16)]);
            source = FLOAT_SCRATCH;
        }
        let (ty, target) = (Ty::of(shape.kind), instruction.output());
        match ty {
            Ty::Int => self.reinterpret(Ty::Float, source, ty, target),
            Ty::Long => self.reinterpret(Ty::Double, source, ty, target),
            _ => self.transfer(ty, Location::Register(target), Location::Register(source)),
        }
    }
}
