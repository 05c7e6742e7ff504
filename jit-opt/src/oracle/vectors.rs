//! Vector operations, lane by lane.

use derny_classfile::Kind;

use super::heap::{Checked, Value};
use super::machine::Machine;
use crate::ir::{Binary, Lanes, NodeId, Op, Shape, Ty, Unary, arithmetic};

/// A lane keeps only the bits that it has room for.
fn in_lane(operation: Binary, kind: Kind, left: i64, right: i64) -> Checked<i64> {
    let is_bitwise = matches!(operation, Binary::And | Binary::Or | Binary::Xor);
    let left =
        if operation == Binary::Ushr && kind == Kind::Short { arithmetic::narrow(Kind::Char, left) } else { left };
    let result = arithmetic::binary(operation, if is_bitwise { Ty::Long } else { Ty::of(kind) }, left, right);
    result.map(|bits| arithmetic::narrow(kind, bits)).ok_or("is no operation on lanes")
}

fn each_pair(left: Vec<i64>, right: Vec<i64>, combine: impl Fn(i64, i64) -> Checked<i64>) -> Checked<Vec<i64>> {
    left.into_iter().zip(right).map(|(left, right)| combine(left, right)).collect()
}

impl Machine<'_> {
    /// A vector's value is its index among the machine's vectors. Each is bytes, as an operation may take it for any lanes.
    fn lanes(&self, vector: Value, Shape { kind, lanes }: Shape) -> Checked<Vec<i64>> {
        let bytes = self.vectors.get(vector.bits as usize).ok_or("uses what is no vector")?;
        let bytes = bytes.get(..kind.size() * usize::from(lanes)).ok_or("uses a vector that is too short")?;
        let bits = |lane: &[u8]| lane.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
        Ok(bytes.chunks(kind.size()).map(|lane| arithmetic::narrow(kind, bits(lane))).collect())
    }

    pub(super) fn vector(&mut self, id: NodeId, lanes: Lanes, shape: Shape, inputs: &[Value]) -> Checked<Value> {
        let (kind, count, size) = (shape.kind, usize::from(shape.lanes), shape.kind.size() as i64);
        let (vector, ty) = (|value: Value| self.lanes(value, shape), Ty::of(kind));
        let result: Vec<i64> = match (lanes, inputs) {
            (Lanes::Broadcast, &[scalar]) => vec![scalar.bits; count],
            (Lanes::Numbers, []) => (0..count as i64).collect(),
            // The model has no addresses, and any lane has to do.
            (Lanes::Phase(_), &[_, index]) => return Ok(Value::from((index.bits + 3) & (count as i64 - 1))),
            (Lanes::Load(access), &[base, _]) => {
                let first = self.offset(id, access, inputs, 0);
                let loaded = (0..count as i64).map(|lane| self.heap.load(access, base, first + lane * size));
                loaded.map(|loaded| loaded.map(|value| value.bits)).collect::<Checked<_>>()?
            }
            (Lanes::Store(access), &[stored, base, _]) => {
                let first = self.offset(id, access, inputs, 1);
                for (lane, bits) in (0..).zip(vector(stored)?) {
                    self.heap.store(access, base, first + lane * size, bits.into())?;
                }
                return Ok(Value::default());
            }
            (Lanes::Binary(operation) | Lanes::ShiftEach(operation), &[left, right]) => {
                let has_one_count = operation.is_shift() && lanes == Lanes::Binary(operation);
                let right = if has_one_count { vec![right.bits; count] } else { vector(right)? };
                each_pair(vector(left)?, right, |left, right| in_lane(operation, kind, left, right))?
            }
            (Lanes::MultiplyHalves, &[left, right]) => each_pair(vector(left)?, vector(right)?, |left, right| {
                Ok(i64::from(left as u32).wrapping_mul((right as u32).into()))
            })?,
            (Lanes::FusedMultiplyAdd, &[first, second, addend]) => {
                let all = [vector(first)?, vector(second)?, vector(addend)?];
                let fused =
                    |lane| arithmetic::evaluate(Op::FusedMultiplyAdd, ty, ty, &all.each_ref().map(|it| it[lane]));
                (0..count).map(fused).collect::<Option<_>>().ok_or("is no operation on lanes")?
            }
            (Lanes::Unary(operation), &[input]) => {
                let from = if operation == Unary::FromHalf { Kind::Short } else { kind };
                let to = if operation == Unary::ToHalf { Ty::Int } else { ty };
                let lanes = self.lanes(input, Shape { kind: from, ..shape })?.into_iter();
                lanes.map(|bits| arithmetic::unary(operation, Ty::of(from), to, bits)).collect()
            }
            (Lanes::Convert(from), &[input]) => {
                let convert = |bits| match Ty::of(from) {
                    from if from == ty => bits,
                    from if from.is_floating() && ty == Ty::Int && arithmetic::float(from, bits) >= 2_f64.powi(31) => {
                        i32::MIN.into()
                    }
                    from => arithmetic::unary(Unary::Convert, from, ty, bits),
                };
                self.lanes(input, Shape { kind: from, ..shape })?.into_iter().map(convert).collect()
            }
            (Lanes::Compare(question), &[left, right]) => each_pair(vector(left)?, vector(right)?, |left, right| {
                Ok(-i64::from(arithmetic::answer(question, ty, left, right).ok_or("is no comparison")?))
            })?,
            (Lanes::Reduce(operation), &[input]) => {
                let all = vector(input)?;
                return all[1..]
                    .iter()
                    .try_fold(all[0], |total, &lane| in_lane(operation, kind, total, lane))
                    .map(Value::from);
            }
            (Lanes::Finish, _) => return Ok(Value::default()),
            _ => return Err("has the wrong number of inputs"),
        };
        let size = if lanes == Lanes::Unary(Unary::ToHalf) { 2 } else { kind.size() };
        self.vectors.push(result.into_iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(size)).collect());
        Ok(Value::from(self.vectors.len() as i64 - 1))
    }
}
