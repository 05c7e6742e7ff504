//! The Vector API's loads and stores.

use derny_classfile::Kind;
use derny_vm::base::cpu::cpu;
use derny_vm::model::object::layout::array_base;

use super::{Operation, Outcome};
use crate::builder::Builder;
use crate::ir::{Access, Lanes, NodeId, Shape, Species};

impl Builder<'_> {
    /// No instruction takes a mask of less than 16 bytes.
    fn whole_mask(&mut self, shape: Shape, mask: NodeId) -> NodeId {
        if shape.size() < 16 { self.lanewise(shape).add(Lanes::Extend, &[mask]) } else { mask }
    }

    /// The library has checked the range, or that of the mask's lanes.
    pub(super) fn access_vector(&mut self, method: &str, operands: &[NodeId], own: Species) -> Option<Outcome> {
        let Species { shape, is_mask, .. } = own;
        let can_mask = cpu().has_avx512() || shape.kind.size() >= 4;
        let mask_at = |builder: &mut Self, index: usize| {
            let mask = builder.vector_of(operands[index], shape).filter(|_| can_mask)?;
            Some(builder.whole_mask(shape, mask))
        };
        let (lanes, mut inputs): (fn(Access) -> Lanes, Vec<NodeId>) = match method {
            "load" if !is_mask || shape.lanes >= 4 => (Lanes::Load, Vec::new()),
            _ if is_mask => return None,
            "store" => (Lanes::Store, vec![self.vector_of(operands[2], shape)?]),
            "loadMasked" => (Lanes::MaskedLoad, vec![mask_at(self, 2)?]),
            _ => (Lanes::MaskedStore, vec![mask_at(self, 3)?, self.vector_of(operands[2], shape)?]),
        };
        let stored = if is_mask { Shape { kind: Kind::Byte, ..shape } } else { shape };
        let (access, address) = self.locate_in_block(stored.kind, operands[0], operands[1]);
        inputs.extend(address);
        self.s.graph.use_vector_api();
        self.checkpoint();
        let mut vector = self.lanewise(stored).add(lanes(access), &inputs);
        if is_mask {
            let ones = self.lanewise(shape).convert(Kind::Byte, vector)?;
            vector = self.lanewise(shape).negate(ones);
        }
        Some(if method.starts_with("load") { Outcome::Object(own, vector) } else { Outcome::Nothing })
    }

    /// Gathers or scatters elements of an array. The library has checked each index.
    pub(super) fn access_lanes(&mut self, is_store: bool, operation: &Operation, own: Species) -> Option<Outcome> {
        let (shape, &[_, array, start, indices, ref rest @ ..]) = (own.shape, &operation.operands[..]) else {
            return None;
        };
        let has_instruction = shape.kind.size() >= 4 && (!is_store || cpu().has_avx512());
        (has_instruction && self.s.graph.bits(start) == Some(array_base() as i64)).then_some(())?;
        let indices = self.vector_of(indices, Shape { kind: Kind::Int, ..shape })?;
        let mask = match operation.classes.get(1) {
            Some(_) => self.vector_of(rest[usize::from(is_store)], shape)?,
            None => self.lanewise(shape).constant(-1),
        };
        let (mask, access) =
            (self.whole_mask(shape, mask), Access { is_unchecked: true, ..Access::element(shape.kind) });
        if !is_store {
            return Some(Outcome::Object(
                own,
                self.lanewise(shape).add(Lanes::Gather(access), &[mask, array, indices]),
            ));
        }
        let vector = self.vector_of(rest[0], shape)?;
        self.lanewise(shape).add(Lanes::Scatter(access), &[mask, array, indices, vector]);
        Some(Outcome::Nothing)
    }
}
