//! Moves between registers, slots and constants, singly and all at once. None changes the flags.

use derny_vm::code::convention;
use derny_vm::code::convention::RSP;
use derny_vm::model::object::layout::reference_shift;
use iced_x86::{Code, Register as Iced};
use smallvec::SmallVec;

use super::Emitter;
use super::operands::{FLOAT_SCRATCH, SCRATCH, at, dword, qword, sized, vector, xmm};
use crate::backend::allocation::{Instruction, Location, Move};
use crate::backend::assembler::Operand;
use crate::backend::constraints::{Register, argument_locations, register_at};
use crate::ir::{NodeId, Op, Ty};

impl Emitter<'_> {
    pub fn load_word(&mut self, ty: Ty, target: Register, source: Operand) {
        match ty {
            Ty::Vector => self.load_vector(self.vector_size, target, source),
            Ty::Float => self.simd((Code::Movss_xmm_xmmm32, Code::VEX_Vmovss_xmm_m32), &[xmm(target), source]),
            Ty::Double => self.simd((Code::Movsd_xmm_xmmm64, Code::VEX_Vmovsd_xmm_m64), &[xmm(target), source]),
            _ => self.mov(ty.is_wide(), sized(ty.is_wide(), target), source),
        }
    }

    pub fn store_word(&mut self, ty: Ty, target: Operand, source: Register) {
        match ty {
            Ty::Vector => self.store_vector(self.vector_size, target, source),
            Ty::Float => self.simd((Code::Movss_xmmm32_xmm, Code::VEX_Vmovss_m32_xmm), &[target, xmm(source)]),
            Ty::Double => self.simd((Code::Movsd_xmmm64_xmm, Code::VEX_Vmovsd_m64_xmm), &[target, xmm(source)]),
            _ => self.mov(ty.is_wide(), target, sized(ty.is_wide(), source)),
        }
    }

    fn load_constant(&mut self, ty: Ty, target: Register, node: NodeId) {
        match (self.graph[node].op, self.graph.absolute(node)) {
            (_, Some(0)) if ty.is_floating() => self.simd_binary(
                (Code::Xorps_xmm_xmmm128, Code::VEX_Vxorps_xmm_xmm_xmmm128),
                xmm(target),
                xmm(target),
                xmm(target),
            ),
            (_, Some(bits)) if ty.is_floating() => {
                let data = self.pooled(u128::from(bits as u64));
                self.load_word(ty, target, data);
            }
            (_, Some(bits)) if !ty.is_wide() || u32::try_from(bits).is_ok() => {
                self.mov(false, dword(target), Operand::Immediate(bits as i32))
            }
            (_, Some(bits)) if i32::try_from(bits).is_ok() => {
                self.mov(true, qword(target), Operand::Immediate(bits as i32))
            }
            (_, Some(bits)) => self.asm.move_wide_constant(Iced::RAX + u32::from(target), bits),
            (Op::Object(index), _) => {
                let is_compressed = reference_shift() == 0;
                if is_compressed {
                    self.mov(false, dword(target), Operand::Immediate(0))
                } else {
                    self.asm.move_wide_constant(Iced::RAX + u32::from(target), 0)
                }
                self.tables.embed_object(self.asm.here(), is_compressed, index);
            }
            (other, _) => unreachable!("{other} is no constant"),
        }
    }

    /// It may use a scratch register.
    pub fn store_to(&mut self, ty: Ty, target: Operand, source: Location) {
        // Scalars pass through a general-purpose register whatever their type.
        let (plain, through) = match ty {
            Ty::Vector => (ty, FLOAT_SCRATCH),
            Ty::Float | Ty::Int => (Ty::Int, SCRATCH),
            Ty::Double => (Ty::Long, SCRATCH),
            _ => (ty, SCRATCH),
        };
        match source {
            Location::Register(register) => self.store_word(ty, target, register),
            Location::Constant(_) => {
                let value = self.operand(plain, source);
                self.mov(plain.is_wide(), target, value);
            }
            Location::Slot(_) => {
                self.transfer(plain, Location::Register(through), source);
                self.store_word(plain, target, through);
            }
        }
    }

    pub fn transfer(&mut self, ty: Ty, to: Location, from: Location) {
        match (to, from) {
            _ if to == from => {}
            (Location::Slot(value), _) => self.store_to(ty, self.slot(value), from),
            (Location::Register(target), Location::Slot(value)) => self.load_word(ty, target, self.slot(value)),
            (Location::Register(target), Location::Constant(node)) => self.load_constant(ty, target, node),
            (Location::Register(target), Location::Register(source)) => match ty {
                Ty::Vector => self.load_vector(self.vector_size, target, vector(source, self.vector_size)),
                _ if ty.is_floating() => {
                    self.simd((Code::Movaps_xmm_xmmm128, Code::VEX_Vmovaps_xmm_xmmm128), &[xmm(target), xmm(source)])
                }
                _ => self.mov(ty.is_wide(), sized(ty.is_wide(), target), sized(ty.is_wide(), source)),
            },
            (Location::Constant(_), _) => unreachable!("a constant is no place"),
        }
    }

    /// Makes all `moves` as if at once.
    pub fn emit_parallel(&mut self, moves: &[Move]) {
        let mut pending: SmallVec<[Move; 8]> =
            moves.iter().filter(|found| !self.places.is_needless(found)).copied().collect();
        // The value that was set aside to break a cycle. Moves between slots need `r11`, so it waits in `xmm15`.
        let aside = Location::Register(FLOAT_SCRATCH);
        while !pending.is_empty() {
            let is_ready =
                |found: &Move| pending.iter().all(|other| self.places.of(other.from) != self.places.of(found.to));
            let Some(index) = pending.iter().position(is_ready) else {
                let Move { to: blocked, .. } = pending[0];
                let readers = pending.iter_mut().filter(|other| self.places.of(other.from) == self.places.of(blocked));
                let mut ty = Ty::Long;
                readers.for_each(|reader| (reader.from, ty) = (aside, self.graph[reader.value].ty));
                match blocked {
                    Location::Register(register) if !ty.is_floating() => self
                        .simd((Code::Movq_xmm_rm64, Code::VEX_Vmovq_xmm_rm64), &[xmm(FLOAT_SCRATCH), qword(register)]),
                    _ => self.transfer(as_floating(ty), aside, blocked),
                }
                continue;
            };
            let Move { from, to, value } = pending.swap_remove(index);
            match (self.graph[value].ty, to) {
                (ty, Location::Register(register)) if from == aside && !ty.is_floating() => {
                    self.simd((Code::Movq_rm64_xmm, Code::VEX_Vmovq_rm64_xmm), &[qword(register), xmm(FLOAT_SCRATCH)]);
                }
                (ty, _) => self.transfer(if from == aside { as_floating(ty) } else { ty }, to, from),
            }
        }
    }

    /// Moves the inputs of a call or return to where the convention wants them.
    pub fn pass_arguments(&mut self, instruction: &Instruction) {
        let (graph, mut moves) = (self.graph, SmallVec::<[Move; 8]>::new());
        let arguments = graph[instruction.node].inputs.iter().zip(&instruction.inputs);
        for ((&value, &from), location) in arguments.zip(argument_locations(graph, instruction.node)) {
            match location {
                convention::Location::Stack(word) => self.store_to(graph[value].ty, at(RSP, 8 * i32::from(word)), from),
                _ => moves.extend(register_at(location).map(|register| Move {
                    from,
                    to: Location::Register(register),
                    value,
                })),
            }
        }
        self.emit_parallel(&moves);
        self.leave_wide_vectors();
    }
}

/// The type of the same size that lives in an `xmm` register.
fn as_floating(ty: Ty) -> Ty {
    match ty {
        Ty::Int => Ty::Float,
        Ty::Long | Ty::Ref => Ty::Double,
        other => other,
    }
}
