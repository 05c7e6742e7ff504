//! The Vector API. Each of its operations ends in a method of `VectorSupport`, which is given the classes, the operands
//! and Java code that does the same. Where all classes are known, the operation becomes vector IR between an
//! [`Op::Unpacked`] for each operand and an [`Op::Packed`]. Otherwise the Java code runs.

mod lanewise;
mod memory;

use derny_classfile::{Kind, descriptor};
use derny_vm::base::cpu::cpu;
use derny_vm::base::options::flags;
use derny_vm::model::classes::ClassRef;
use smallvec::SmallVec;

use super::Intrinsic;
use crate::builder::Builder;
use crate::ir::{Binary, Lanes, Node, NodeId, Op, Question, Shape, Species, Ty, TypeInfo, Unary, integer_like};
use crate::lanewise::Lanewise;
use crate::simplify::{Simplifier, field_access};

/// The arguments of a call, in a form that all releases of the library share.
struct Operation {
    support: ClassRef,
    /// What comes before the first class.
    code: Option<NodeId>,
    /// The vector's, and after it those of a shuffle and a mask, where the call has them.
    classes: SmallVec<[ClassRef; 3]>,
    shape: Shape,
    /// What follows the length, but for booleans and the Java code.
    operands: SmallVec<[NodeId; 8]>,
}

enum Outcome {
    Object(Species, NodeId),
    Scalar(NodeId),
    Nothing,
}

fn species(class: ClassRef, shape: Shape) -> Option<Species> {
    let is_a =
        |name: &str| class.ancestry().any(|base| base.name().strip_suffix(name).is_some_and(|it| it.ends_with('$')));
    let (is_mask, is_shuffle) = (is_a("VectorMask"), is_a("VectorShuffle"));
    let shape = if is_mask || is_shuffle { shape.viewed_as(integer_like(shape.kind)) } else { shape };
    // Before JDK 25 a shuffle holds bytes, whatever its lanes are.
    let holds_lanes = !is_shuffle || class.declared_method("indices", &format!("()[{}", shape.kind.letter())).is_some();
    let fits = shape.lanes.is_power_of_two() && (8..=cpu().vector_size).contains(&shape.size());
    (holds_lanes && fits && class.is_exact() && class.is_initialized() && Species::payload_of(class).is_some())
        .then_some(Species { class, shape, is_mask })
}

impl<'a> Builder<'a> {
    pub(super) fn vector_intrinsic(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        (flags().vector_api && cpu().has_avx2 && !self.is_probing() && !self.s.is_dead).then_some(())?;
        if let ("maybeRebox", &[object]) = (call.method.name(), call.arguments) {
            self.checkpoint();
            return Some(Some(object));
        }
        let operation = self.read_operation(call)?;
        Some(match self.vector_operation(call.method.name(), &operation)? {
            Outcome::Object(species, vector) => {
                self.s.graph.use_vector_api();
                self.has_allocations = true;
                let packed = Node::new(Op::Packed(species), Ty::Ref, &[vector]).with_state(self.state());
                Some(self.s.add(packed.with_info(TypeInfo::exactly(species.class))))
            }
            Outcome::Scalar(scalar) => Some(scalar),
            Outcome::Nothing => None,
        })
    }

    fn read_operation(&self, call: &Intrinsic) -> Option<Operation> {
        let graph = &self.s.graph;
        let mut arguments =
            descriptor::parameters(call.method.descriptor()).zip(call.arguments.iter().copied()).peekable();
        let code = arguments.next_if(|argument| argument.0 == "I").map(|argument| argument.1);
        let mut classes = SmallVec::new();
        while let Some((_, mirror)) = arguments.next_if(|argument| argument.0 == "Ljava/lang/Class;") {
            classes.extend(if graph.bits(mirror).is_some() { None } else { Some(graph.mirrored(mirror)?) });
        }
        let lane: ClassRef = classes.pop().filter(|lane: &ClassRef| lane.is_primitive())?;
        let shape = Shape::new(lane.kind, graph.bits(arguments.next()?.1)? as usize);
        let mut operands: SmallVec<_> =
            arguments.filter(|argument| argument.0 != "Z").map(|argument| argument.1).collect();
        operands.pop();
        Some(Operation { support: call.method.class(), code, classes, shape, operands })
    }

    /// The rest of the name of the constant that has this `prefix` and value. The values differ between releases.
    fn name_of_code(&mut self, support: ClassRef, prefix: &str, code: NodeId) -> Option<String> {
        self.s.graph.bits(code)?;
        let holder = self.s.mirror_constant(support);
        let mut named = support.fields().filter(|field| field.is_static() && field.name().starts_with(prefix));
        named
            .find(|&field| self.s.load(field_access(field), &[holder]) == code)
            .map(|field| field.name()[prefix.len()..].into())
    }

    fn lanewise(&mut self, shape: Shape) -> Lanewise<'_, Simplifier<'a>> {
        Lanewise { s: &mut self.s, shape }
    }

    /// The vector of an object whose class is known, and which has `shape` or is a mask or shuffle for that.
    fn vector_of(&mut self, object: NodeId, shape: Shape) -> Option<NodeId> {
        if let Op::Packed(_) = self.s.graph[object].op {
            return Some(self.s.graph[object].inputs[0]);
        }
        let known = Some(self.s.info(object)).filter(|known| known.is_non_null)?;
        let species = species(known.exact_class()?, shape)?;
        self.s.graph.use_vector_api();
        self.checkpoint();
        Some(self.s.add(Node::new(Op::Unpacked(species), Ty::Vector, &[object])))
    }

    /// The first `N` operands as vectors, and the mask at `mask_at` unless that is null or missing.
    fn vectors_of<const N: usize>(
        &mut self,
        operation: &Operation,
        mask_at: usize,
    ) -> Option<([NodeId; N], Option<NodeId>)> {
        let mut vectors = *operation.operands.first_chunk::<N>()?;
        for vector in &mut vectors {
            *vector = self.vector_of(*vector, operation.shape)?;
        }
        let mask = match operation.operands.get(mask_at) {
            Some(&mask) if self.s.graph.bits(mask).is_none() => Some(self.vector_of(mask, operation.shape)?),
            _ => None,
        };
        Some((vectors, mask))
    }

    /// `compute` is given the operation's name and `N` vectors. Outside the mask, the result has the first one's lanes.
    fn masked<const N: usize>(
        &mut self,
        operation: &Operation,
        shape: Shape,
        mask_at: usize,
        compute: impl FnOnce(&mut Lanewise<Simplifier>, &str, [NodeId; N]) -> Option<NodeId>,
    ) -> Option<NodeId> {
        let name = self.name_of_code(operation.support, "VECTOR_OP_", operation.code?)?;
        let (vectors, mask) = self.vectors_of(operation, mask_at)?;
        let mut lanes = self.lanewise(shape);
        let result = compute(&mut lanes, &name, vectors)?;
        Some(mask.map_or(result, |mask| lanes.blend(vectors[0], result, mask)))
    }

    fn vector_operation(&mut self, method: &str, operation: &Operation) -> Option<Outcome> {
        let own = species(*operation.classes.first()?, operation.shape)?;
        let (shape, operands) = (own.shape, &operation.operands[..]);
        let vector = match (method, operands) {
            ("unaryOp", _) => {
                self.masked(operation, shape, 1, |lanes, name, [vector]| lanes.named_unary(name, vector))?
            }
            ("binaryOp", _) => {
                self.masked(operation, shape, 2, |lanes, name, [a, b]| lanes.named_binary(name, a, b))?
            }
            ("ternaryOp", _) => self.masked(operation, shape, 3, |lanes, name, vectors: [_; 3]| {
                (name == "FMA").then(|| lanes.add(Lanes::FusedMultiplyAdd, &vectors))
            })?,
            ("broadcastInt", &[_, count, ..]) => {
                self.masked(operation, shape, 2, |lanes, name, [vector]| lanes.shift_all(name, vector, count))?
            }
            ("blend", _) => {
                let ([if_clear, if_set], mask) = self.vectors_of(operation, 2)?;
                self.lanewise(shape).blend(if_clear, if_set, mask?)
            }
            ("broadcastCoerced", &[bits, _]) => self.lanewise(shape).broadcast(bits),
            ("fromBitsCoerced", &[bits, mode, _]) => match &*self.name_of_code(operation.support, "MODE_", mode)? {
                "BROADCAST" => self.lanewise(shape).broadcast(bits),
                _ => self.lanewise(shape).bits_to_mask(bits)?,
            },
            // The library has seen to it that some lanes are in range, and not all.
            ("indexPartiallyInUpperRange", &[offset, limit]) => {
                let (count, all) = (self.s.binary(Binary::Sub, limit, offset), self.s.graph.long(-1));
                let count = self.s.convert(Ty::Int, count);
                let beyond = self.s.binary(Binary::Shl, all, count);
                let bits = self.s.with_constant(Binary::Xor, beyond, -1);
                self.lanewise(shape).bits_to_mask(bits)?
            }
            ("insert", &[object, lane, bits]) => {
                let lane = self.s.graph.bits(lane)?;
                let (vector, only) = (self.vector_of(object, shape)?, self.s.graph.long(1 << lane));
                let mut lanes = self.lanewise(shape.viewed_as(integer_like(shape.kind)));
                let (mask, values) = (lanes.bits_to_mask(only)?, lanes.broadcast(bits));
                lanes.blend(vector, values, mask)
            }
            ("compare", _) => {
                let name = self.name_of_code(operation.support, "BT_", operation.code?)?;
                let ([left, right], mask) = self.vectors_of(operation, 2)?;
                let answers = self.lanewise(shape).named_comparison(&name, left, right)?;
                let answers = self.within(mask, answers, shape);
                return Some(Outcome::Object(species(*operation.classes.get(1)?, shape)?, answers));
            }
            ("rearrangeOp", _) => {
                let ([vector, indices], mask) = self.vectors_of(operation, 2)?;
                let moved = self.lanewise(shape).permute(vector, indices)?;
                self.within(mask, moved, shape)
            }
            ("selectFromOp", _) => {
                let ([indices, vector], mask) = self.vectors_of(operation, 2)?;
                let indices = self.lanewise(shape.viewed_as(integer_like(shape.kind))).convert(shape.kind, indices)?;
                let moved = self.lanewise(shape).permute(vector, indices)?;
                self.within(mask, moved, shape)
            }
            ("selectFromTwoVectorOp", _) if !shape.kind.is_floating() => {
                let ([indices, low, high], _) = self.vectors_of(operation, 3)?;
                self.lanewise(shape).permute_two([low, high], indices)?
            }
            ("loadWithMap" | "storeWithMap", _) => return self.access_lanes(method == "storeWithMap", operation, own),
            ("compressExpandOp", _) => {
                let direction = match &*self.name_of_code(operation.support, "VECTOR_OP_", operation.code?)? {
                    "COMPRESS" => Binary::Compress,
                    "EXPAND" => Binary::Expand,
                    _ => return None,
                };
                let ([vector], mask) = self.vectors_of(operation, 1)?;
                self.lanewise(shape).pack(direction, vector, mask?)?
            }
            ("convert", _) => return self.convert_vector(operation, own),
            ("load" | "loadMasked" | "store" | "storeMasked", _) => return self.access_vector(method, operands, own),
            _ => return self.vector_to_scalar(method, operation, own).map(Outcome::Scalar),
        };
        Some(Outcome::Object(own, vector))
    }

    /// Zero outside the mask.
    fn within(&mut self, mask: Option<NodeId>, vector: NodeId, shape: Shape) -> NodeId {
        mask.map_or(vector, |mask| self.lanewise(shape).add(Lanes::Binary(Binary::And), &[vector, mask]))
    }

    fn vector_to_scalar(&mut self, method: &str, operation: &Operation, own: Species) -> Option<NodeId> {
        let Operation { support, code, ref operands, .. } = *operation;
        if method == "reductionCoerced" {
            let (name, ([vector], mask)) =
                (self.name_of_code(support, "VECTOR_OP_", code?)?, self.vectors_of(operation, 1)?);
            return self.lanewise(own.shape).reduce(&name, vector, mask);
        }
        matches!(method, "extract" | "test" | "maskReductionCoerced").then_some(())?;
        let vector = self.vector_of(operands[0], own.shape)?;
        if !own.is_mask {
            let lane = self.s.graph.bits(operands[1]).filter(|lane| (0..own.shape.lanes.into()).contains(lane))?;
            return Some(self.lanewise(own.shape).extract(vector, lane as u8));
        }
        let (bits, all) = (self.lanewise(own.shape).mask_to_bits(vector), self.lanewise(own.shape).all_lanes());
        let name = match method {
            "extract" => {
                let rest = self.s.binary(Binary::Ushr, bits, operands[1]);
                return Some(self.s.with_constant(Binary::And, rest, 1));
            }
            "test" => self.name_of_code(support, "BT_", code?)?,
            _ => self.name_of_code(support, "VECTOR_OP_MASK_", code?)?,
        };
        let answer = match &*name {
            "ne" | "overflow" => {
                let is_equal = self.s.compare_with(Question::Equal, bits, if name == "ne" { 0 } else { all });
                return Some(self.s.boolean(&if name == "ne" { is_equal.negated() } else { is_equal }));
            }
            "TOLONG" => return Some(bits),
            "TRUECOUNT" => self.s.unary(Unary::BitCount, Ty::Int, bits),
            "FIRSTTRUE" => {
                let stopped = self.s.with_constant(Binary::Or, bits, !all);
                self.s.unary(Unary::TrailingZeros, Ty::Int, stopped)
            }
            "LASTTRUE" => {
                let (top, zeros) = (self.s.graph.int(63), self.s.unary(Unary::LeadingZeros, Ty::Int, bits));
                self.s.binary(Binary::Sub, top, zeros)
            }
            _ => return None,
        };
        // In JDK 17 this is an int.
        let is_long = support.methods().any(|it| it.name() == method && it.result_kind() == Kind::Long);
        Some(if is_long { self.s.convert(Ty::Long, answer) } else { answer })
    }

    fn convert_vector(&mut self, operation: &Operation, from: Species) -> Option<Outcome> {
        let &[class, lane, length, object, _] = &operation.operands[..] else { return None };
        let graph = &self.s.graph;
        let to = species(graph.mirrored(class)?, Shape::new(graph.mirrored(lane)?.kind, graph.bits(length)? as usize))?;
        let name = self.name_of_code(operation.support, "VECTOR_OP_", operation.code?)?;
        let vector = self.vector_of(object, from.shape)?;
        let common = Shape { lanes: from.shape.lanes.min(to.shape.lanes), ..to.shape };
        let mut lanes = self.lanewise(common);
        let (filled, vector) = match &*name {
            "REINTERPRET" => (from.shape, vector),
            "CAST" => (common, lanes.convert(from.shape.kind, vector)?),
            "UCAST" => {
                let widened = lanes.convert(from.shape.kind, vector)?;
                let own_bits = lanes.constant((u64::MAX >> (64 - 8 * from.shape.kind.size())) as i64);
                (common, lanes.add(Lanes::Binary(Binary::And), &[widened, own_bits]))
            }
            _ => return None,
        };
        let vector = match filled.size() {
            size if size >= to.shape.size() => vector,
            8.. => self.lanewise(filled).add(Lanes::Extend, &[vector]),
            _ => return None,
        };
        Some(Outcome::Object(to, vector))
    }
}
