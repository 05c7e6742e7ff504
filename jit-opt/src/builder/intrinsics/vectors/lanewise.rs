//! The Vector API's operations on one shape, made of those that the processor has. Each that gives `None` has added
//! nothing but arithmetic, which goes again if nobody uses it.

use derny_classfile::Kind;
use derny_vm::base::cpu::cpu;

use crate::ir::{Binary, Lanes, Node, NodeId, Op, Question, Shape, Ty, Unary, integer_like};
use crate::simplify::Simplifier;

pub struct Lanewise<'s, 'a> {
    pub s: &'s mut Simplifier<'a>,
    pub shape: Shape,
}

impl<'a> Lanewise<'_, 'a> {
    pub fn add(&mut self, lanes: Lanes, inputs: &[NodeId]) -> NodeId {
        self.s.add(Node::new(Op::Vector(lanes, self.shape), lanes.ty(self.shape.kind), inputs))
    }

    pub fn viewed_as(&mut self, kind: Kind) -> Lanewise<'_, 'a> {
        Lanewise { s: self.s, shape: self.shape.viewed_as(kind) }
    }

    fn plain(&mut self, operation: Binary, left: NodeId, right: NodeId) -> NodeId {
        self.add(Lanes::Binary(operation), &[left, right])
    }

    fn bits(&self) -> i64 {
        8 * self.shape.kind.size() as i64
    }

    fn sign_bit(&self) -> i64 {
        1 << (self.bits() - 1)
    }

    /// Each lane gets the lowest of the bits in a long.
    pub fn broadcast(&mut self, bits: NodeId) -> NodeId {
        let kind = integer_like(self.shape.kind);
        let scalar = if kind == Kind::Long { bits } else { self.s.convert(Ty::Int, bits) };
        self.viewed_as(kind).add(Lanes::Broadcast, &[scalar])
    }

    pub fn constant(&mut self, bits: i64) -> NodeId {
        let bits = self.s.graph.long(bits);
        self.broadcast(bits)
    }

    fn float_constant(&mut self, value: f64) -> NodeId {
        self.constant(if self.shape.kind == Kind::Float {
            (value as f32).to_bits().into()
        } else {
            value.to_bits() as i64
        })
    }

    fn with_constant(&mut self, operation: Binary, vector: NodeId, bits: i64) -> NodeId {
        let other = if operation.is_shift() { self.s.graph.int(bits as i32) } else { self.constant(bits) };
        self.plain(operation, vector, other)
    }

    pub fn blend(&mut self, if_clear: NodeId, if_set: NodeId, mask: NodeId) -> NodeId {
        let difference = self.plain(Binary::Xor, if_clear, if_set);
        let change = self.plain(Binary::And, difference, mask);
        self.plain(Binary::Xor, if_clear, change)
    }

    fn flip_sign(&mut self, vector: NodeId) -> NodeId {
        self.with_constant(Binary::Xor, vector, self.sign_bit())
    }

    pub fn negate(&mut self, vector: NodeId) -> NodeId {
        if self.shape.kind.is_floating() {
            return self.flip_sign(vector);
        }
        let zero = self.constant(0);
        self.plain(Binary::Sub, zero, vector)
    }

    pub fn unary(&mut self, name: &str, vector: NodeId) -> Option<NodeId> {
        match (name, self.shape.kind.is_floating()) {
            ("NEG", _) => Some(self.negate(vector)),
            ("SQRT", true) => Some(self.add(Lanes::Sqrt, &[vector])),
            ("ABS", true) => Some(self.with_constant(Binary::And, vector, !self.sign_bit())),
            ("ABS", false) => {
                let negated = self.negate(vector);
                self.combine(Binary::Max, vector, negated)
            }
            ("BIT_COUNT", false) => Some(self.count_bits(vector)),
            _ => None,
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

    pub fn binary(&mut self, name: &str, left: NodeId, right: NodeId) -> Option<NodeId> {
        match name {
            "UMIN" | "UMAX" => {
                let [left, right] = [left, right].map(|vector| self.flip_sign(vector));
                self.binary(&name[1..], left, right).map(|result| self.flip_sign(result))
            }
            _ => self.combine(operation_named(name)?, left, right),
        }
    }

    /// A shift has a count for each lane.
    fn combine(&mut self, operation: Binary, left: NodeId, right: NodeId) -> Option<NodeId> {
        Some(match (operation, self.shape.kind) {
            (Binary::Div, kind) if !kind.is_floating() => return None,
            (_, Kind::Byte | Kind::Short) if operation.is_shift() => return None,
            (Binary::Shr, Kind::Long) => {
                let sign = self.constant(i64::MIN);
                let [shifted, sign] = [left, sign].map(|it| self.add(Lanes::ShiftEach(Binary::Ushr), &[it, right]));
                self.extend_sign(shifted, sign)
            }
            _ if operation.is_shift() => self.add(Lanes::ShiftEach(operation), &[left, right]),
            (Binary::Min | Binary::Max, Kind::Long) => {
                let is_less = self.add(Lanes::Compare(Question::Less), &[left, right]);
                let [otherwise, if_less] = if operation == Binary::Min { [right, left] } else { [left, right] };
                self.blend(otherwise, if_less, is_less)
            }
            (Binary::Mul, Kind::Long) => {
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

    /// `count` is an int, which is less than a lane's width.
    fn shift(&mut self, operation: Binary, vector: NodeId, count: NodeId) -> Option<NodeId> {
        let Some(count) = self.s.graph.bits(count) else {
            let count = self.s.convert(Ty::Long, count);
            let counts = self.broadcast(count);
            return self.combine(operation, vector, counts);
        };
        Some(match (operation, self.shape.kind) {
            (Binary::Shr, Kind::Byte | Kind::Long) => {
                let (known, sign) = (self.s.graph.int(count as i32), (self.sign_bit() as u64 >> count) as i64);
                let (shifted, sign) = (self.shift(Binary::Ushr, vector, known)?, self.constant(sign));
                self.extend_sign(shifted, sign)
            }
            (_, Kind::Byte) => {
                let shifted = self.viewed_as(Kind::Short).with_constant(operation, vector, count);
                self.with_constant(
                    Binary::And,
                    shifted,
                    if operation == Binary::Shl { 0xff << count } else { 0xff >> count },
                )
            }
            _ => self.with_constant(operation, vector, count),
        })
    }

    /// A shift or rotation of all lanes by one int.
    pub fn shift_all(&mut self, name: &str, vector: NodeId, count: NodeId) -> Option<NodeId> {
        let opposite = self.s.unary(Unary::Negate, Ty::Int, count);
        let [count, opposite] =
            [count, opposite].map(|count| self.s.with_constant(Binary::And, count, self.bits() - 1));
        let [up, down] = match name {
            "LROTATE" => [count, opposite],
            "RROTATE" => [opposite, count],
            _ => return self.shift(operation_named(name)?, vector, count),
        };
        let (high, low) = (self.shift(Binary::Shl, vector, up)?, self.shift(Binary::Ushr, vector, down)?);
        Some(self.plain(Binary::Or, high, low))
    }

    /// `name` is that of one of `VectorSupport`'s `BT_` constants.
    pub fn compare(&mut self, name: &str, left: NodeId, right: NodeId) -> Option<NodeId> {
        let (question, compared, is_negated) = match name {
            "eq" | "ne" => (Question::Equal, [left, right], name == "ne"),
            "lt" => (Question::Less, [left, right], false),
            "le" if self.shape.kind.is_floating() => (Question::LessOrEqual, [left, right], false),
            "le" => (Question::Less, [right, left], true),
            "gt" => return self.compare("lt", right, left),
            "ge" => return self.compare("le", right, left),
            _ => {
                let [left, right] = [left, right].map(|vector| self.flip_sign(vector));
                return self.compare(name.strip_prefix('u')?, left, right);
            }
        };
        let mask = self.add(Lanes::Compare(question), &compared);
        Some(if is_negated { self.with_constant(Binary::Xor, mask, -1) } else { mask })
    }

    /// A long with a bit for each lane.
    pub fn all_lanes(&self) -> i64 {
        (u64::MAX >> (64 - self.shape.lanes)) as i64
    }

    /// A long that has the bits of the mask's lanes.
    pub fn mask_to_bits(&mut self, mask: NodeId) -> NodeId {
        let (size, Node { op, inputs, .. }) = (self.shape.size(), self.s.graph[mask].clone());
        match op {
            Op::Vector(Lanes::Compare(question), shape) if size == 64 && shape.lanes == self.shape.lanes => {
                self.viewed_as(shape.kind).add(Lanes::CompareToBits(question), &inputs)
            }
            _ => {
                let signs = self.add(Lanes::Signs, &[mask]);
                self.s.with_constant(Binary::And, signs, if size < 16 { self.all_lanes() } else { -1 })
            }
        }
    }

    pub fn bits_to_mask(&mut self, bits: NodeId) -> Option<NodeId> {
        if cpu().has_avx512() {
            return Some(self.add(Lanes::FromBits, &[bits]));
        }
        (self.shape.lanes <= 8).then_some(())?;
        let booleans = self.s.with_constant(Binary::Expand, bits, 0x0101_0101_0101_0101);
        self.spread_bytes(booleans).map(|ones| self.negate(ones))
    }

    /// The lane's bits, as a long.
    pub fn extract(&mut self, vector: NodeId, lane: u8) -> NodeId {
        let scalar = self.lane(vector, lane);
        self.as_long(scalar)
    }

    fn lane(&mut self, vector: NodeId, lane: u8) -> NodeId {
        self.add(Lanes::Extract(lane), &[vector])
    }

    fn as_long(&mut self, scalar: NodeId) -> NodeId {
        let kind = integer_like(self.shape.kind);
        let bits = match self.shape.kind.is_floating() {
            true => self.s.unary(Unary::Reinterpret, Ty::of(kind), scalar),
            false => self.s.narrow(kind, scalar),
        };
        if kind == Kind::Long { bits } else { self.s.convert(Ty::Long, bits) }
    }

    /// Gives the result's bits, as a long. Floats are taken in their order, so that each tier rounds alike.
    pub fn reduce(&mut self, name: &str, mut vector: NodeId, mask: Option<NodeId>) -> Option<NodeId> {
        let (operation, kind) = (operation_named(name)?, self.shape.kind);
        let (as_float, as_integer) = match operation {
            Binary::Mul => (1.0, 1),
            Binary::Min => (f64::INFINITY, !self.sign_bit()),
            Binary::Max => (f64::NEG_INFINITY, self.sign_bit()),
            Binary::And => (0.0, -1),
            _ => (0.0, 0),
        };
        if let Some(mask) = mask {
            let neutral = if kind.is_floating() { self.float_constant(as_float) } else { self.constant(as_integer) };
            vector = self.blend(neutral, vector, mask);
        }
        let has_no_instruction = matches!(
            (operation, kind),
            (Binary::Mul, Kind::Byte | Kind::Long) | (Binary::Min | Binary::Max, Kind::Long)
        );
        let total = if kind.is_floating() || has_no_instruction || self.shape.lanes == 1 {
            let start = kind.is_floating().then(|| self.s.graph.float_constant(Ty::of(kind), as_float));
            (0..self.shape.lanes).fold(start, |total, lane| {
                let lane = self.lane(vector, lane);
                Some(total.map_or(lane, |total| self.s.binary(operation, total, lane)))
            })?
        } else {
            self.add(Lanes::Reduce(operation), &[vector])
        };
        Some(self.as_long(total))
    }

    /// Gives each lane the one that its index names, modulo the number of lanes.
    pub fn permute(&mut self, vector: NodeId, indices: NodeId) -> Option<NodeId> {
        let (size, last) = (self.shape.kind.size(), i64::from(self.shape.lanes) - 1);
        let part = if size >= 4 { Kind::Int } else { Kind::Byte };
        (part == Kind::Int || self.shape.size() <= 16 || cpu().has_avx512()).then_some(())?;
        let mut integers = self.viewed_as(integer_like(self.shape.kind));
        let mut indices = integers.with_constant(Binary::And, indices, last);
        // The processor moves bytes or ints, so a wider lane goes as two neighbours.
        if size > part.size() {
            let width = 8 * part.size() as i64;
            let [lower, upper] = [1, width + 1].map(|count| integers.with_constant(Binary::Shl, indices, count));
            let both = integers.plain(Binary::Or, lower, upper);
            indices = integers.with_constant(Binary::Or, both, 1 << width);
        }
        Some(self.viewed_as(part).add(Lanes::Permute, &[vector, indices]))
    }

    /// With `Compress`, moves the mask's lanes to the front, and with `Expand` back. The other lanes become zero.
    pub fn pack(&mut self, operation: Binary, vector: NodeId, mask: NodeId) -> Option<NodeId> {
        (self.shape.kind.size() >= 4).then_some(())?;
        if cpu().has_avx512() {
            return Some(self.add(Lanes::Pack(operation), &[vector, mask]));
        }
        let (bits, in_order, all) =
            (self.mask_to_bits(mask), self.s.graph.long(0x0706_0504_0302_0100), self.s.graph.long(-1));
        let booleans = self.s.with_constant(Binary::Expand, bits, 0x0101_0101_0101_0101);
        let bytes = self.s.with_constant(Binary::Mul, booleans, 0xff);
        let order = self.s.binary(operation, in_order, bytes);
        let indices = self.viewed_as(integer_like(self.shape.kind)).spread_bytes(order)?;
        let moved = self.permute(vector, indices)?;
        let filled = if operation == Binary::Compress { self.s.binary(operation, all, bits) } else { bits };
        let filled = self.viewed_as(integer_like(self.shape.kind)).bits_to_mask(filled)?;
        Some(self.plain(Binary::And, moved, filled))
    }

    /// Gives each of at most eight integer lanes one byte of a long.
    fn spread_bytes(&mut self, bytes: NodeId) -> Option<NodeId> {
        let vector = Lanewise { s: self.s, shape: Shape::new(Kind::Long, 1) }.broadcast(bytes);
        self.convert(Kind::Byte, vector)
    }

    /// Java's conversion to this shape, from as many lanes of another kind.
    pub fn convert(&mut self, from: Kind, vector: NodeId) -> Option<NodeId> {
        let (to, lanes) = (self.shape.kind, usize::from(self.shape.lanes));
        let by_way_of = match (from, to) {
            _ if from == to => return Some(vector),
            (Kind::Long, Kind::Float | Kind::Double) | (Kind::Float | Kind::Double, Kind::Long) => return None,
            (Kind::Float | Kind::Double, Kind::Int) => return Some(self.truncate(from, vector)),
            (Kind::Byte | Kind::Short, Kind::Float | Kind::Double) => Kind::Int,
            (Kind::Float | Kind::Double | Kind::Long, Kind::Byte | Kind::Short) => Kind::Int,
            _ => return Some(self.add(Lanes::Convert(from), &[vector])),
        };
        let between = Shape::new(by_way_of, lanes);
        (between.size() <= cpu().vector_size).then_some(())?;
        let vector = Lanewise { s: self.s, shape: between }.convert(from, vector)?;
        self.convert(by_way_of, vector)
    }

    /// The processor gives the least int for NaN and for all that is too large.
    fn truncate(&mut self, from: Kind, vector: NodeId) -> NodeId {
        let mut floats = Lanewise { s: self.s, shape: Shape { kind: from, ..self.shape } };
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

fn operation_named(name: &str) -> Option<Binary> {
    Some(match name {
        "ADD" => Binary::Add,
        "SUB" => Binary::Sub,
        "MUL" => Binary::Mul,
        "DIV" => Binary::Div,
        "MIN" => Binary::Min,
        "MAX" => Binary::Max,
        "AND" => Binary::And,
        "OR" => Binary::Or,
        "XOR" => Binary::Xor,
        "LSHIFT" => Binary::Shl,
        "RSHIFT" => Binary::Shr,
        "URSHIFT" => Binary::Ushr,
        _ => return None,
    })
}
