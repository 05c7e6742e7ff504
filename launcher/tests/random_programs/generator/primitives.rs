//! Expressions of primitive type. Each has exactly the type asked for, and is safe to use as an operand.

use super::types::Primitive::{self, Boolean, Byte, Char, Double, Float, Int, Long, Short};
use super::{Generator, Role, Type};

const INT_EDGES: &str =
    "0 1 -1 2 -2 3 5 7 -7 8 9 10 16 31 32 33 63 64 127 128 -128 255 256 1000 32767 -32768 65535 65536
    0x40000000 0x55555555 0xff00ff00 0x7ffffffe Integer.MAX_VALUE Integer.MIN_VALUE";
const LONG_EDGES: &str = "0L 1L -1L 2L 3L -5L 8L 10L 63L 64L 255L 0x7fffffffL 0x80000000L -0x80000000L -0x80000001L
    0xffffffffL 0x100000000L 1000000007L 0x4000000000000000L 0x20000000000001L Long.MAX_VALUE Long.MIN_VALUE";
const FLOAT_EDGES: &str = "0f -0f 1f -1f 2f 0.5f 0.1f 3f 0.49999997f 0x1p24f 0x1p31f -0x1p63f Float.NaN Float.MIN_VALUE
    Float.MAX_VALUE Float.POSITIVE_INFINITY Float.NEGATIVE_INFINITY";
const DOUBLE_EDGES: &str = "0.0 -0.0 1.0 -1.0 2.0 0.5 0.1 3.0 0.49999999999999994 0x1p53 2147483647.5 0x1p63 Double.NaN
    Double.MIN_VALUE Double.MAX_VALUE Double.POSITIVE_INFINITY Double.NEGATIVE_INFINITY";
const DIVISORS: &str = "1 -1 2 -2 3 -3 4 5 6 7 -7 8 -8 10 16 100 641 1024 65537 0x40000000 0x7fffffff 0x80000000";

/// Library methods with exactly specified results, and patterns that compilers rewrite, as forms for `forms` to fill.
#[rustfmt::skip]
const INT_FORMS: &[&str] = &[
    "Math.abs(#I)", "Math.min(#I, #I)", "Math.max(#I, #I)", "Math.round(#F)", "Math.floorMod(#I, #I | 1)",
    "Math.floorDiv(#I, #I | 1)", "Integer.bitCount(#I)", "Long.bitCount(#J)", "Integer.numberOfLeadingZeros(#I)",
    "Integer.numberOfTrailingZeros(#I)", "Long.numberOfLeadingZeros(#J)", "Long.numberOfTrailingZeros(#J)",
    "Integer.reverse(#I)", "Integer.reverseBytes(#I)", "(int) Short.reverseBytes(#S)",
    "(int) Character.reverseBytes(#C)", "Integer.rotateLeft(#I, #I)", "Integer.rotateRight(#I, #I)",
    "Integer.highestOneBit(#I)", "Integer.signum(#I)", "Integer.compare(#I, #I)", "Integer.compareUnsigned(#I, #I)",
    "Long.compare(#J, #J)", "Long.compareUnsigned(#J, #J)", "Float.compare(#F, #F)", "Double.compare(#D, #D)",
    "Integer.divideUnsigned(#I, #I | 1)", "Integer.remainderUnsigned(#I, #I | 1)", "Float.floatToIntBits(#F)",
    "Byte.toUnsignedInt(#B)", "LATIN.charAt(#I & 15) + 0", "(#Z ? LATIN : WIDE).charAt(#I & 15) + 0",
    "#x << 7 | #x >>> 25", "#x >>> #y | #x << -#y", "#I << 24 >> 24", "#I << 16 >>> 16", "#I >> 5 << 5",
    "#I >>> 17 >>> 19", "#x + #y - #x", "#x - (#x - #y)", "#x & #x - 1", "#x & -#x", "~#x & #y", "#x < #y ? #x : #y",
    "#x < 0 ? -#x : #x", "#x + #y * 4 + 12", "#x * 9 - #x", "#x / 8 * 8 + #x % 8", "#x ^ #y ^ #x", "(int) (#J >>> 32)",
    "#Z ? 1 : 0", "#B * #C", "#S >>> #B",
];
#[rustfmt::skip]
const LONG_FORMS: &[&str] = &[
    "Math.abs(#J)", "Math.min(#J, #J)", "Math.max(#J, #J)", "Math.round(#D)", "Math.floorMod(#J, #J | 1)",
    "Math.floorDiv(#J, #J | 1)", "Math.multiplyHigh(#J, #J)", "Long.reverse(#J)", "Long.reverseBytes(#J)",
    "Long.rotateLeft(#J, #I)", "Long.rotateRight(#J, #I)", "Long.lowestOneBit(#J)", "Long.divideUnsigned(#J, #J | 1)",
    "Long.remainderUnsigned(#J, #J | 1)", "Double.doubleToLongBits(#D)", "#I & 0xffffffffL", "(long) #I * #I",
    "(long) (#I + #I)", "(long) #I << 32 | #C", "(long) (int) #J", "#x << 13 | #x >>> 51", "#J << 32 >> 32",
    "#J >>> 40 >>> 30", "#x + #y - #x", "#x > #y ? #x : #y", "#x + #y * 8 - 0x80000000L", "#x & #x - 1", "~#x + 1",
];
#[rustfmt::skip]
const FLOAT_FORMS: &[&str] = &[
    "Math.abs(#F)", "Math.min(#F, #F)", "Math.max(#F, #F)", "Math.signum(#F)", "(float) Math.sqrt(Math.abs(#F))",
    "StrictMath.copySign(#F, #F)", "Float.intBitsToFloat(#I)", "#F * #F + #F", "#F + 0f", "0f - #F", "#F * 0f",
    "#F / 4f", "#F / 3f", "#x - #x", "#x + #y - #x", "#x < #y ? #x : #y", "#x <= 0f ? -#x : #x",
    "(float) (#F * (double) #F)",
];
#[rustfmt::skip]
const DOUBLE_FORMS: &[&str] = &[
    "Math.abs(#D)", "Math.min(#D, #D)", "Math.max(#D, #D)", "Math.signum(#D)", "Math.sqrt(#D)",
    "Math.sqrt(Math.abs(#D))", "Math.floor(#D)", "Math.ceil(#D)", "Math.rint(#D)", "StrictMath.copySign(#D, #D)",
    "Double.longBitsToDouble(#J)", "#D * #D + #D", "#D + 0.0", "0.0 - #D", "#D * 0.0", "#D / 8.0", "#D / 10.0",
    "#x / #x", "#x + #y - #x", "#x > #y ? #x : #y", "(double) (float) #D", "(double) (long) #D",
];
#[rustfmt::skip]
const BOOLEAN_FORMS: &[&str] = &[
    "!#Z", "#Z && #Z", "#Z || #Z", "#Z & #Z", "#Z | #Z", "#Z ^ #Z", "#Z == #Z", "!(#D < #D)", "!(#F >= #F)",
    "Double.isNaN(#D)", "Float.isInfinite(#F)", "Double.isFinite(#D)", "(#I & 4) == 0", "(#J & 0x100000000L) != 0",
    "#I - #I < 0", "#I + 1 > #I", "#I % 2 == 1", "#I + Integer.MIN_VALUE < #I + Integer.MIN_VALUE", "#B == #C",
];

impl Generator {
    pub(super) fn primitive(&mut self, ty: Primitive, depth: usize) -> String {
        if depth == 0 || self.allowance() <= 0 || self.dice.chance(12) {
            return self.leaf(ty);
        }
        self.charge(1);
        let depth = depth - 1;
        match self.dice.below(100) {
            0..14 => self.place_in_memory(ty, depth),
            14..20 => self.choice(Type::Primitive(ty), depth),
            20..27 => self.call(Type::Primitive(ty), depth).unwrap_or_else(|| self.operation(ty, depth)),
            27..30 => self.side_effect(ty, depth),
            30..33 => format!("{}.{ty}Value()", self.dereferenced(Type::Boxed(ty), depth)),
            39..47 if self.has_values => self.part_of_value(ty, depth),
            33..39 => self.observation(ty, depth).unwrap_or_else(|| self.operation(ty, depth)),
            _ => self.operation(ty, depth),
        }
    }

    pub(super) fn leaf(&mut self, ty: Primitive) -> String {
        self.charge(1);
        if let Some(constant) = self.constant_in_scope(|_| ty != Boolean).filter(|_| self.dice.chance(25)) {
            return format!("(({ty}) {constant})");
        }
        match self.readable(Type::Primitive(ty)) {
            Some(variable) if self.dice.chance(75) => variable,
            None if ty != Boolean && self.dice.chance(50) => {
                let other = self.readable(Type::Primitive(self.any_number()));
                format!("(({ty}) {})", other.as_deref().unwrap_or(self.body.clock))
            }
            _ if self.dice.chance(20) => format!("s{}", ty.letter()),
            _ => self.literal(ty),
        }
    }

    pub(super) fn literal(&self, ty: Primitive) -> String {
        let text = match ty {
            Boolean => self.dice.word("true false").into(),
            Byte | Short | Char => format!("({ty}) {}", self.literal(Int)),
            Int if self.dice.chance(70) => self.dice.word(INT_EDGES).into(),
            Int => (self.dice.between(i32::MIN.into(), i32::MAX.into()) >> self.dice.below(30)).to_string(),
            Long if self.dice.chance(70) => self.dice.word(LONG_EDGES).into(),
            Long => format!("{}L", self.dice.between(i64::MIN, i64::MAX) >> self.dice.below(60)),
            Float if self.dice.chance(35) => self.dice.word(FLOAT_EDGES).into(),
            Double if self.dice.chance(35) => self.dice.word(DOUBLE_EDGES).into(),
            Float => format!("{}e-2f", self.dice.between(-999, 999)),
            Double => format!("{}e-3", self.dice.between(-9999, 9999)),
        };
        if text.starts_with(['-', '(']) { format!("({text})") } else { text }
    }

    fn operation(&mut self, ty: Primitive, depth: usize) -> String {
        match (ty, self.dice.below(100)) {
            (Boolean, 0..60) => self.comparison(depth),
            (Boolean, _) => self.form(BOOLEAN_FORMS, ty, depth),
            (Byte | Short | Char, 0..60) => format!("(({ty}) {})", self.operation(Int, depth)),
            (Byte | Short | Char, _) | (_, 0..14) => format!("(({ty}) {})", self.primitive(self.any_number(), depth)),
            (Int | Long, 14..17) => format!("(~{})", self.primitive(ty, depth)),
            (_, 14..20) => format!("(-{})", self.primitive(ty, depth)),
            (Int, 20..42) => self.form(INT_FORMS, ty, depth),
            (Long, 20..42) => self.form(LONG_FORMS, ty, depth),
            (Float, 20..42) => self.form(FLOAT_FORMS, ty, depth),
            (Double, 20..42) => self.form(DOUBLE_FORMS, ty, depth),
            (Int | Long, 42..44) if !self.body.harmless => self.exact_arithmetic(ty, depth),
            _ => {
                let left = self.primitive(ty, depth);
                let (operator, right) = self.operator_and_operand(ty, depth);
                format!("({left} {operator} {right})")
            }
        }
    }

    /// A binary operator for `ty`, and a right operand with which it seldom throws.
    pub(super) fn operator_and_operand(&mut self, ty: Primitive, depth: usize) -> (&'static str, String) {
        let operator = match ty {
            Boolean => self.dice.word("& | ^ ^"),
            // The remainder of two far-apart values takes as long as many other operations.
            Float | Double if self.dice.chance(3) && self.afford(40) => "%",
            Float | Double => self.dice.word("+ + - - * * /"),
            _ => self.dice.word("+ + + - - * * & | ^ ^ << >> >>> / %"),
        };
        let operand = match operator {
            "<<" | ">>" | ">>>" if self.dice.chance(60) => format!("({})", self.dice.between(-66, 66)),
            "<<" | ">>" | ">>>" => self.primitive(self.dice.pick(&[Int, Int, Long]), depth),
            "/" | "%" if !ty.is_floating() => self.divisor(ty, depth),
            _ => self.primitive(ty, depth),
        };
        (operator, operand)
    }

    fn divisor(&mut self, ty: Primitive, depth: usize) -> String {
        match self.dice.below(10) {
            0..4 => format!("({})", self.dice.word(DIVISORS)),
            4 => format!("({} | 1)", self.literal(ty)),
            5 if self.hazard(60) => format!("({} - {})", self.body.clock, self.late_time()),
            _ => {
                let odd = format!("({} | 1)", self.primitive(ty, depth));
                self.sabotaged(25, odd, "0")
            }
        }
    }

    /// Overflows seldom, because the operands are usually too small to.
    fn exact_arithmetic(&mut self, ty: Primitive, depth: usize) -> String {
        let half = if ty == Long { 33 } else { 17 };
        let left = format!("{} >> {half}", self.primitive(ty, depth));
        let right = format!("{} >> {half}", self.primitive(ty, depth));
        let right = self.sabotaged(70, right, &format!("{}.{}_VALUE", ty.boxed(), self.dice.word("MIN MAX")));
        match self.dice.below(6) {
            0 => format!("Math.{}Exact({right})", self.dice.word("negate increment decrement")),
            1 => format!("(({ty}) Math.toIntExact({right}))"),
            _ => format!("Math.{}Exact({left}, {right})", self.dice.word("add subtract multiply")),
        }
    }

    fn comparison(&mut self, depth: usize) -> String {
        let ty = self.any_number();
        let other = if self.dice.chance(85) { ty } else { self.any_number() };
        let (left, right) = (self.primitive(ty, depth), self.primitive(other, depth.saturating_sub(1)));
        format!("({left} {} {right})", self.dice.word("< <= > >= < > == !="))
    }

    /// What an `if` or a `?:` tests.
    pub(super) fn condition(&mut self, depth: usize) -> String {
        self.charge(2);
        match self.dice.below(12) {
            0 | 1 => self.surprise(),
            6 => self.now_and_then(),
            7 if self.dice.chance(50) => self.never(),
            2 => format!("!({})", self.surprise()),
            3 => format!("({} & {}) == 0", self.body.clock, self.dice.word("1 2 3 7 16")),
            4 => self.observation(Boolean, depth).unwrap_or_else(|| self.comparison(depth)),
            5 => self.operation(Boolean, depth),
            _ => self.comparison(depth),
        }
    }

    /// A condition that usually goes either way, so that a compiler would rather not branch on it.
    pub(super) fn toss(&mut self) -> String {
        if self.dice.chance(25) {
            self.condition(1)
        } else {
            format!("({} & {}) == 0", self.body.clock, self.dice.word("1 2 3"))
        }
    }

    /// An assignment in the middle of an expression, while other operands wait on the stack.
    fn side_effect(&mut self, ty: Primitive, depth: usize) -> String {
        format!("({})", self.update(ty, depth))
    }

    /// An assignment, compound assignment or increment.
    pub(super) fn update(&mut self, ty: Primitive, depth: usize) -> String {
        let place = match self.assignable(Type::Primitive(ty)) {
            Some(variable) if self.dice.chance(60) => variable,
            _ => self.place_in_memory(ty, 1),
        };
        match self.dice.below(10) {
            0 if ty != Boolean => self.dice.word("#++ #-- ++# --#").replace('#', &place),
            0..5 => format!("{place} = {}", self.primitive(ty, depth)),
            5 if ty != Boolean => format!("{place} += {}", self.primitive(self.any_number(), depth)),
            _ => {
                let (operator, operand) = self.operator_and_operand(ty, depth);
                format!("{place} {operator}= {operand}")
            }
        }
    }

    /// A field or an array element, to read or to write.
    fn place_in_memory(&mut self, ty: Primitive, depth: usize) -> String {
        self.charge(2);
        let letter = ty.letter();
        match (self.dice.below(20), self.readable(Type::Tuple(ty))) {
            (0..2, _) => format!("s{letter}"),
            (2, _) if ty.has_volatile() && self.dice.chance(50) => format!("v{letter}"),
            (2, _) if ty.has_volatile() => format!("{}.v{letter}", self.dereferenced(Type::Cell, depth)),
            (3..9, _) => format!("{}.f{letter}", self.dereferenced(Type::Cell, depth)),
            (9..14, Some(tuple)) if self.dice.chance(75) => format!("{tuple}[{}]", self.dice.below(4)),
            (9..14, Some(tuple)) => format!("{tuple}[{} & 3]", self.primitive(Int, depth)),
            _ => format!("{}[{}]", self.dereferenced(Type::Array(ty), depth), self.index(depth)),
        }
    }

    /// An index into an ordinary array, seldom out of bounds.
    pub(super) fn index(&mut self, depth: usize) -> String {
        let last = self.length - 1;
        let counter = self.variable(|variable| matches!(variable.role, Role::Counter { .. }));
        let index = match counter.map(|counter| (counter.name, counter.role)) {
            Some((counter, Role::Counter { low, high })) if self.dice.chance(80) => match self.dice.below(12) {
                8 => format!("{counter} << {}", self.shift_count((2 * high < last).into())),
                9 => format!("{counter} {} {}", self.dice.word(">> >>>"), self.shift_count(self.dice.below(3))),
                // The bits that are shifted out would count in wider arithmetic.
                10 => format!("{counter} + ({counter} << {0} << {0})", self.shift_count(self.dice.between(16, 31))),
                0 => format!("{} - {counter}", self.dice.between(high, last + low)),
                1 if 2 * high < last => format!("2 * {counter} + {}", self.dice.below(2)),
                2..4 => format!("{counter} + {}", self.dice.between(-low, last - high)),
                _ => counter,
            },
            _ => match self.dice.below(6) {
                0 | 1 => self.dice.pick(&[0, 1, 7, 33, last]).to_string(),
                2 => format!("({} >>> 1) % LENGTH", self.primitive(Int, depth)),
                _ => format!("({} & {})", self.primitive(Int, depth), self.dice.word("1 7 63 63")),
            },
        };
        if !self.hazard(5) {
            return index;
        }
        format!("({index}) + ({} ? {} : 0)", self.seldom(), self.dice.word("60 -9 LENGTH -LENGTH Integer.MAX_VALUE"))
    }
}
