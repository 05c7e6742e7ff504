//! The Vector API's operations by their names, and those that only it has: masks, shuffles and single lanes.

use derny_classfile::Kind;
use derny_vm::base::cpu::cpu;

use crate::ir::{Binary, Editor, Lanes, Node, NodeId, Op, Question, Shape, Ty, Unary, integer_like};
use crate::lanewise::{Destination, Lanewise};
use crate::simplify::Simplifier;

impl Destination for Simplifier<'_> {
    fn graph(&mut self) -> &mut Editor {
        self.graph
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.add(node)
    }
}

impl Lanewise<'_, Simplifier<'_>> {
    /// Each lane gets the lowest of the bits in a long.
    pub fn broadcast(&mut self, bits: NodeId) -> NodeId {
        let kind = integer_like(self.shape.kind);
        let scalar = if kind == Kind::Long { bits } else { self.s.convert(Ty::Int, bits) };
        self.viewed_as(kind).add(Lanes::Broadcast, &[scalar])
    }

    pub fn named_unary(&mut self, name: &str, vector: NodeId) -> Option<NodeId> {
        let operation = match (name, self.shape.kind.is_floating()) {
            ("NEG", _) => Unary::Negate,
            ("ABS", _) => Unary::Abs,
            ("SQRT", true) => Unary::Sqrt,
            ("BIT_COUNT", false) => Unary::BitCount,
            ("REVERSE_BYTES", false) => Unary::ReverseBytes,
            _ => return None,
        };
        Some(self.unary(operation, vector))
    }

    pub fn named_binary(&mut self, name: &str, left: NodeId, right: NodeId) -> Option<NodeId> {
        match name {
            "UMIN" | "UMAX" => {
                let [left, right] = [left, right].map(|vector| self.flip_sign(vector));
                self.named_binary(&name[1..], left, right).map(|result| self.flip_sign(result))
            }
            _ => self.binary(operation_named(name)?, left, right),
        }
    }

    /// A shift or rotation of all lanes by one int.
    pub fn shift_all(&mut self, name: &str, vector: NodeId, count: NodeId) -> Option<NodeId> {
        let (operation, count) = match name {
            "LROTATE" => (Binary::RotateLeft, count),
            "RROTATE" => (Binary::RotateLeft, self.s.unary(Unary::Negate, Ty::Int, count)),
            _ => (operation_named(name)?, count),
        };
        let count = self.s.with_constant(Binary::And, count, self.bits() - 1);
        if let Some(count) = self.s.graph.bits(count) {
            return Some(self.shift(operation, vector, count));
        }
        let count = self.s.convert(Ty::Long, count);
        let counts = self.broadcast(count);
        self.binary(operation, vector, counts)
    }

    /// `name` is that of one of `VectorSupport`'s `BT_` constants.
    pub fn named_comparison(&mut self, name: &str, left: NodeId, right: NodeId) -> Option<NodeId> {
        let (order, relation) = name.strip_prefix('u').map_or((Question::Less, name), |rest| (Question::Below, rest));
        let (question, compared, is_negated) = match relation {
            "eq" | "ne" => (Question::Equal, [left, right], name == "ne"),
            "lt" => (order, [left, right], false),
            "gt" => (order, [right, left], false),
            "le" if self.shape.kind.is_floating() => (Question::LessOrEqual, [left, right], false),
            "ge" if self.shape.kind.is_floating() => (Question::LessOrEqual, [right, left], false),
            "le" => (order, [right, left], true),
            "ge" => (order, [left, right], true),
            _ => return None,
        };
        let mask = self.compare(question, compared);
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

    /// The same for the lanes of two vectors, one after the other.
    pub fn permute_two(&mut self, halves: [NodeId; 2], indices: NodeId) -> Option<NodeId> {
        let [low, high] = halves.map(|half| self.permute(half, indices));
        let mut integers = self.viewed_as(integer_like(self.shape.kind));
        let bit = integers.constant(integers.shape.lanes.into());
        let own = integers.plain(Binary::And, indices, bit);
        let is_high = integers.compare(Question::Equal, [own, bit]);
        Some(self.blend(low?, high?, is_high))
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
