//! Vector operations, lane by lane.

use derny_classfile::Kind;

use super::heap::{Checked, Value};
use super::machine::Machine;
use crate::ir::{Binary, Lanes, Shape, Ty, Unary, arithmetic};

/// A lane keeps only the bits that it has room for.
fn in_lane(operation: Binary, kind: Kind, left: i64, right: i64) -> Checked<i64> {
    let is_bitwise = matches!(operation, Binary::And | Binary::Or | Binary::Xor);
    let result = arithmetic::binary(operation, if is_bitwise { Ty::Long } else { Ty::of(kind) }, left, right);
    result.map(|bits| arithmetic::narrow(kind, bits)).ok_or("is no operation on lanes")
}

impl Machine<'_> {
    /// A vector's value is its index among the machine's vectors.
    pub(super) fn vector(&mut self, lanes: Lanes, shape: Shape, inputs: &[Value]) -> Checked<Value> {
        let (kind, count, size) = (shape.kind, usize::from(shape.lanes), shape.kind.size() as i64);
        let vector = |value: Value| self.vectors.get(value.bits as usize).cloned().ok_or("uses what is no vector");
        let offset = |index: Value, lane: usize| ((index.bits as u32 as i64) + lane as i64) * size;
        let result: Vec<i64> = match (lanes, inputs) {
            (Lanes::Broadcast, &[scalar]) => vec![arithmetic::narrow(kind, scalar.bits); count],
            (Lanes::Numbers, []) => (0..count as i64).collect(),
            // The model has no addresses, and any lane has to do.
            (Lanes::Phase(_), &[_, index]) => return Ok(Value::from((index.bits + 3) & (count as i64 - 1))),
            (Lanes::Load(access), &[base, index]) => (0..count)
                .map(|lane| self.heap.load(access, base, i64::from(access.offset) + offset(index, lane)))
                .map(|loaded| loaded.map(|value| arithmetic::narrow(kind, value.bits)))
                .collect::<Checked<_>>()?,
            (Lanes::Store(access), &[stored, base, index]) => {
                for (lane, bits) in vector(stored)?.into_iter().enumerate() {
                    self.heap.store(access, base, i64::from(access.offset) + offset(index, lane), bits.into())?;
                }
                return Ok(Value::default());
            }
            (Lanes::Binary(operation), &[left, right]) => {
                let right = if operation.is_shift() { vec![right.bits; count] } else { vector(right)? };
                let pairs = vector(left)?.into_iter().zip(right);
                pairs.map(|(left, right)| in_lane(operation, kind, left, right)).collect::<Checked<_>>()?
            }
            (Lanes::Sqrt, &[input]) => {
                let root = |bits| arithmetic::unary(Unary::Sqrt, Ty::of(kind), Ty::of(kind), bits);
                vector(input)?.into_iter().map(root).collect()
            }
            (Lanes::Convert(from), &[input]) => {
                let (from, to) = (Ty::of(from), Ty::of(kind));
                let convert = |bits| if from == to { bits } else { arithmetic::unary(Unary::Convert, from, to, bits) };
                vector(input)?.into_iter().map(|bits| arithmetic::narrow(kind, convert(bits))).collect()
            }
            (Lanes::Compare(question), &[left, right]) => {
                let answer = |(left, right)| arithmetic::answer(question, Ty::of(kind), left, right);
                let answers = vector(left)?.into_iter().zip(vector(right)?).map(answer);
                answers.map(|answer| Ok(-i64::from(answer.ok_or("is no comparison")?))).collect::<Checked<_>>()?
            }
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
        self.vectors.push(result);
        Ok(Value::from(self.vectors.len() as i64 - 1))
    }
}
