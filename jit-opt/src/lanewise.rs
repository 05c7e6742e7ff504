//! Arithmetic on all lanes of a vector, made of the operations that the processor has. The vectorizer and the Vector API
//! both write theirs through this. What gives `None` has added nothing but arithmetic, which goes if nobody uses it.

use derny_classfile::Kind;
use derny_vm::base::cpu::cpu;

use crate::ir::{Binary, Editor, Lanes, Node, NodeId, Op, Question, Shape, Ty, Unary, arithmetic, integer_like};

/// Where new nodes go.
pub trait Destination {
    fn graph(&mut self) -> &mut Editor;
    fn add(&mut self, node: Node) -> NodeId;
}

pub struct Lanewise<'s, D> {
    pub s: &'s mut D,
    pub shape: Shape,
}

impl<D: Destination> Lanewise<'_, D> {
    pub fn add(&mut self, lanes: Lanes, inputs: &[NodeId]) -> NodeId {
        self.s.add(Node::new(Op::Vector(lanes, self.shape), lanes.ty(self.shape.kind), inputs))
    }

    pub fn viewed_as(&mut self, kind: Kind) -> Lanewise<'_, D> {
        Lanewise { s: self.s, shape: self.shape.viewed_as(kind) }
    }

    /// As many lanes, of another kind.
    pub fn of(&mut self, kind: Kind) -> Lanewise<'_, D> {
        Lanewise { s: self.s, shape: Shape { kind, ..self.shape } }
    }

    /// An operation that is sure to have an instruction.
    pub fn plain(&mut self, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        self.add(Lanes::Binary(operation), &[left, right])
    }

    pub fn bits(&self) -> i64 {
        8 * self.shape.kind.size() as i64
    }

    pub fn sign_bit(&self) -> i64 {
        1 << (self.bits() - 1)
    }

    /// Each lane gets the lowest of the bits.
    pub fn constant(&mut self, bits: i64) -> NodeId {
        let kind = integer_like(self.shape.kind);
        let scalar = self.s.graph().constant(Ty::of(kind), arithmetic::wrap(Ty::of(kind), bits));
        self.of(kind).add(Lanes::Broadcast, &[scalar])
    }

    pub fn float_constant(&mut self, value: f64) -> NodeId {
        self.constant(arithmetic::float_bits(Ty::of(self.shape.kind), value))
    }

    pub fn with_constant(&mut self, operation: Binary, vector: NodeId, bits: i64) -> NodeId {
        let other = if operation.is_shift() { self.s.graph().int(bits as i32) } else { self.constant(bits) };
        self.plain(operation, vector, other)
    }

    pub fn blend(&mut self, if_clear: NodeId, if_set: NodeId, mask: NodeId) -> NodeId {
        let difference = self.plain(Binary::Xor, if_clear, if_set);
        let change = self.plain(Binary::And, difference, mask);
        self.plain(Binary::Xor, if_clear, change)
    }

    pub fn flip_sign(&mut self, vector: NodeId) -> NodeId {
        self.with_constant(Binary::Xor, vector, self.sign_bit())
    }

    pub fn negate(&mut self, vector: NodeId) -> NodeId {
        if self.shape.kind.is_floating() {
            return self.flip_sign(vector);
        }
        let zero = self.constant(0);
        self.plain(Binary::Sub, zero, vector)
    }

    /// The result has lanes of the same kind.
    pub fn unary(&mut self, operation: Unary, vector: NodeId) -> NodeId {
        match operation {
            Unary::Negate => self.negate(vector),
            Unary::Abs if self.shape.kind.is_floating() => self.with_constant(Binary::And, vector, !self.sign_bit()),
            Unary::Abs => {
                let negated = self.negate(vector);
                self.extreme(Binary::Max, vector, negated)
            }
            Unary::BitCount if !cpu().has_avx512() => self.count_bits(vector),
            Unary::ReverseBytes if self.shape.kind == Kind::Byte => vector,
            _ => self.add(Lanes::Unary(operation), &[vector]),
        }
    }

    /// Adds neighbouring fields of bits, which double in width until they fill a lane.
    fn count_bits(&mut self, mut vector: NodeId) -> NodeId {
        let widths = (0..self.bits().ilog2()).map(|step| 1 << step);
        let mut longs = self.viewed_as(Kind::Long);
        for width in widths {
            let lower_fields = (u64::MAX / ((1 << width) + 1)) as i64;
            let upper = longs.with_constant(Binary::Ushr, vector, width);
            let [lower, upper] = [vector, upper].map(|fields| longs.with_constant(Binary::And, fields, lower_fields));
            vector = longs.plain(Binary::Add, lower, upper);
        }
        vector
    }

    fn extreme(&mut self, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        if self.shape.kind != Kind::Long || cpu().has_avx512() {
            return self.plain(operation, left, right);
        }
        let is_less = self.add(Lanes::Compare(Question::Less), &[left, right]);
        let [otherwise, if_less] = if operation == Binary::Min { [right, left] } else { [left, right] };
        self.blend(otherwise, if_less, is_less)
    }

    /// A shift has a count for each lane, which is less than a lane's width. It needs AVX2.
    pub fn binary(&mut self, operation: Binary, left: NodeId, right: NodeId) -> Option<NodeId> {
        Some(match (operation, self.shape.kind) {
            (Binary::Div, kind) if !kind.is_floating() => return None,
            (_, Kind::Byte | Kind::Short) if operation.is_shift() => return None,
            (Binary::RotateLeft, _) => {
                let opposite = self.negate(right);
                let opposite = self.with_constant(Binary::And, opposite, self.bits() - 1);
                let (high, low) = (self.binary(Binary::Shl, left, right)?, self.binary(Binary::Ushr, left, opposite)?);
                self.plain(Binary::Or, high, low)
            }
            (Binary::Shr, Kind::Long) => {
                let sign = self.constant(i64::MIN);
                let [shifted, sign] = [left, sign].map(|it| self.add(Lanes::ShiftEach(Binary::Ushr), &[it, right]));
                self.extend_sign(shifted, sign)
            }
            _ if operation.is_shift() => self.add(Lanes::ShiftEach(operation), &[left, right]),
            (Binary::Min | Binary::Max, _) => self.extreme(operation, left, right),
            (Binary::Mul, Kind::Long) if !cpu().has_avx512() => {
                let [left_high, right_high] = [left, right].map(|it| self.with_constant(Binary::Ushr, it, 32));
                let [low, first, second] = [[left, right], [left_high, right], [left, right_high]]
                    .map(|halves| self.add(Lanes::MultiplyHalves, &halves));
                let middle = self.plain(Binary::Add, first, second);
                let middle = self.with_constant(Binary::Shl, middle, 32);
                self.plain(Binary::Add, low, middle)
            }
            (Binary::Mul, Kind::Byte) => {
                let mut pairs = self.viewed_as(Kind::Short);
                let even = pairs.plain(Binary::Mul, left, right);
                let even = pairs.with_constant(Binary::And, even, 0xff);
                let (left, right) =
                    (pairs.with_constant(Binary::Ushr, left, 8), pairs.with_constant(Binary::And, right, 0xff00));
                let odd = pairs.plain(Binary::Mul, left, right);
                pairs.plain(Binary::Or, even, odd)
            }
            _ => self.plain(operation, left, right),
        })
    }

    /// Fills the bits above the one that `sign` has with copies of it.
    fn extend_sign(&mut self, vector: NodeId, sign: NodeId) -> NodeId {
        let flipped = self.plain(Binary::Xor, vector, sign);
        self.plain(Binary::Sub, flipped, sign)
    }

    /// Only a shift to the left may have a `count` that reaches a lane's width.
    pub fn shift(&mut self, operation: Binary, vector: NodeId, count: i64) -> NodeId {
        match (operation, self.shape.kind) {
            (Binary::RotateLeft, _) => {
                let high = self.shift(Binary::Shl, vector, count);
                let low = self.shift(Binary::Ushr, vector, -count & (self.bits() - 1));
                self.plain(Binary::Or, high, low)
            }
            (Binary::Shr, Kind::Long) if cpu().has_avx512() => self.with_constant(operation, vector, count),
            (Binary::Shr, Kind::Byte | Kind::Long) => {
                let sign = self.constant((self.sign_bit() as u64 >> count) as i64);
                let shifted = self.shift(Binary::Ushr, vector, count);
                self.extend_sign(shifted, sign)
            }
            (_, Kind::Byte) => {
                let shifted = self.viewed_as(Kind::Short).with_constant(operation, vector, count);
                let kept = if operation == Binary::Shl { 0xff << count } else { 0xff >> count };
                self.with_constant(Binary::And, shifted, kept)
            }
            _ => self.with_constant(operation, vector, count),
        }
    }

    /// All ones in the lanes for which the answer is yes.
    pub fn compare(&mut self, question: Question, compared: [NodeId; 2]) -> NodeId {
        if question != Question::Below {
            return self.add(Lanes::Compare(question), &compared);
        }
        let signed = compared.map(|side| self.flip_sign(side));
        self.add(Lanes::Compare(Question::Less), &signed)
    }

    /// The integers that have been widened to `vector`, if they are as wide as this shape's.
    fn before_widening(&mut self, wide: Kind, vector: NodeId) -> Option<NodeId> {
        let (own, node) = (self.shape, &self.s.graph()[vector]);
        let Op::Vector(Lanes::Convert(narrow), shape) = node.op else { return None };
        let are_integers = ![narrow, wide, own.kind].into_iter().any(Kind::is_floating);
        let is_undone = narrow.size() == own.kind.size() && narrow.size() < wide.size();
        (are_integers && is_undone && shape == Shape { kind: wide, ..own }).then(|| node.inputs[0])
    }

    /// Java's conversion to this shape, from as many lanes of another kind.
    pub fn convert(&mut self, from: Kind, vector: NodeId) -> Option<NodeId> {
        let to = self.shape.kind;
        let by_way_of = match (from, to) {
            _ if from == to => return Some(vector),
            (Kind::Long, Kind::Float | Kind::Double) | (Kind::Float | Kind::Double, Kind::Long) => return None,
            (Kind::Float | Kind::Double, Kind::Int) => return Some(self.truncate(from, vector)),
            (Kind::Byte | Kind::Short, Kind::Float | Kind::Double) => Kind::Int,
            (Kind::Float | Kind::Double | Kind::Long, Kind::Byte | Kind::Short) => Kind::Int,
            _ => return self.before_widening(from, vector).or_else(|| Some(self.add(Lanes::Convert(from), &[vector]))),
        };
        (self.of(by_way_of).shape.size() <= cpu().vector_size).then_some(())?;
        let vector = self.of(by_way_of).convert(from, vector)?;
        self.convert(by_way_of, vector)
    }

    /// The processor gives the least int for NaN and for all that is too large.
    fn truncate(&mut self, from: Kind, vector: NodeId) -> NodeId {
        let mut floats = self.of(from);
        let (is_number, limit) =
            (floats.add(Lanes::Compare(Question::Equal), &[vector, vector]), floats.float_constant(2_f64.powi(31)));
        let mut is_too_large = floats.add(Lanes::Compare(Question::LessOrEqual), &[limit, vector]);
        let numbers = floats.plain(Binary::And, vector, is_number);
        if from == Kind::Double {
            is_too_large = self.add(Lanes::Convert(Kind::Long), &[is_too_large]);
        }
        let truncated = self.add(Lanes::Convert(from), &[numbers]);
        self.plain(Binary::Xor, truncated, is_too_large)
    }
}
