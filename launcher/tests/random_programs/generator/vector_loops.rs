//! Loops that a compiler can run on vectors, and loops that differ from those in one detail.

use super::types::Primitive::{self, Byte, Char, Double, Float, Int, Long, Short};
use super::{Generator, Role, Type};

impl Generator {
    /// Maps and reductions over arrays that may be one and the same, at small offsets from the counter.
    pub(super) fn vector_loop(&mut self) {
        let trips = self.length.min(self.allowance() / 9);
        if trips < 16 {
            return self.assignment();
        }
        let element = if self.dice.chance(50) {
            self.any_number()
        } else {
            self.dice.pick(&[Byte, Short, Char, Int, Long, Float, Double])
        };
        let oddness = self.dice.pick(&[0, 0, 5, 15, 35]);
        let mut arrays = Vec::new();
        for _ in 0..3 {
            let element = if arrays.len() == 2 && self.dice.chance(30) { self.any_number() } else { element };
            let array = self.dereferenced(Type::Array(element), 1);
            let array = self.sabotaged(5, array, &format!("new {element}[{}]", self.dice.below(self.length)));
            let name = self.fresh_name("x");
            self.line(format!("{element}[] {name} = {array};"));
            arrays.push(name);
        }
        let invariant = self.primitive(element, 1);
        let invariant = self.declare(Type::Primitive(element), &invariant, Role::Assignable);
        let total_type = if self.dice.chance(25 + oddness) { self.dice.pick(&[Int, Long]) } else { element };
        let totals: Vec<_> = (0..self.dice.pick(&[1, 2, 2, 3]))
            .map(|_| self.declare(Type::Primitive(total_type), &self.literal(total_type), Role::Assignable))
            .collect();

        if self.dice.chance(15) {
            self.view_loop(&invariant);
        }
        let counter = self.fresh_name("i");
        let (header, role) = self.counted_header(&counter, trips, 1 + i64::from(self.dice.chance(oddness)));
        let Role::Counter { low, high } = role else { unreachable!("a counted loop has a counter") };
        let shift = self.fresh_name("shift");
        self.line(format!("int {shift} = {} % {};", self.body.clock, (self.length - high).min(9)));
        let offsets = (-low, (self.length - 1 - high).min(9));
        let usual_offset = self.dice.pick(&[0, 0, 0, offsets.0, offsets.1]);
        let lanes = Lanes { element, oddness, arrays, invariant, counter, usual_offset, shift, offsets };
        self.line(format!("{header} {{"));
        self.repeated(trips, |this| {
            for _ in 0..this.dice.pick(&[1, 1, 1, 2, 3]) {
                let value = this.lane_value(&lanes, this.dice.pick(&[0, 1, 1, 2, 2, 3]));
                let integral = !element.is_floating() && !total_type.is_floating();
                let operator = this.dice.word(if integral { "+ + + - * ^ | &" } else { "+ + - *" });
                let total = this.dice.pick(&totals);
                // Only reductions of ints and longs can be vectorized.
                let may_reduce = matches!(total_type, Int | Long) || this.dice.chance(10 + oddness);
                let statement = match this.dice.between(if may_reduce { 0 } else { 7 }, 11) {
                    0..3 => this.shared_accumulation(&totals, total_type, operator, &value, &lanes),
                    3..6 => format!("{total} {operator}= {value};"),
                    6 => format!("{total} = ({total_type}) Math.{}({total}, {value});", this.dice.word("min max")),
                    7 => format!("{} += {value};", this.lane(&lanes, 2)),
                    8 if may_reduce => match this.dice.below(3) {
                        0 => format!("if ({value} > {total}) {total} = ({total_type}) {value};"),
                        _ => {
                            format!("if ({}) {total} {operator}= {};", this.lane_test(&lanes, &value), lanes.invariant)
                        }
                    },
                    _ => format!("{} = ({element}) {value};", this.lane(&lanes, 2)),
                };
                this.line(statement);
            }
        });
        self.line("}");
        // Later stores would hide a wrong element long before the next checkpoint.
        let sample = format!("{}[{} % {}]", lanes.arrays[self.dice.below(2) as usize], self.body.clock, high + 1);
        self.line(format!("h = h * 31 + {};", Type::Primitive(element).checksum(&sample)));
    }

    /// A loop that takes bytes for wider numbers, in a buffer whose reads and writes may overlap.
    fn view_loop(&mut self, invariant: &str) {
        if !self.afford(400) {
            return;
        }
        let (name, size) = self.dice.pick(&[("Short", 2), ("Int", 4), ("Long", 8)]);
        let (buffer, i, clock) = (self.fresh_name("buffer"), self.fresh_name("i"), self.body.clock);
        let (source, order) = (self.dice.word("allocate allocate allocateDirect"), self.dice.word("BIG LITTLE"));
        self.line(format!(
            "var {buffer} = java.nio.ByteBuffer.{source}(600).order(java.nio.ByteOrder.{order}_ENDIAN);"
        ));
        let (header, at) = match self.dice.below(3) {
            0 => (format!("int {i} = 0; {i} < 40; {i}++"), format!("{i} * {size}")),
            1 => (format!("int {i} = 1; {i} < 40 * {size}; {i} += {size}"), i.clone()),
            _ => (format!("int {i} = 40 * {size}; {i} >= 0; {i} -= {size}"), i.clone()),
        };
        let distance = self.dice.pick(&["0".into(), "3".into(), "200".into(), format!("{clock} % 90")]);
        let value = format!("({}) ({buffer}.get{name}({at}) + {i} + (int) {invariant})", name.to_lowercase());
        self.line(format!("for ({header}) {buffer}.put{name}({at} + {distance}, {value});"));
        self.line(format!("h += {buffer}.getLong({clock} % 300);"));
    }

    /// A statement in which accumulators feed each other, take the same result, or are seen before the loop ends.
    fn shared_accumulation(
        &mut self,
        totals: &[String],
        ty: Primitive,
        operator: &str,
        value: &str,
        lanes: &Lanes,
    ) -> String {
        let first = self.dice.below(totals.len() as i64) as usize;
        let [one, other] = [first, first + 1].map(|position| totals[position % totals.len()].as_str());
        let [left, right] = [one, if self.dice.chance(50) { other } else { value }];
        let result = format!("({ty}) ({left} {operator} {right})");
        let (statement, element) = match self.dice.below(5) {
            0 => (format!("{other} = {result};"), value),
            1 => (format!("{other} = {one}; {one} = {result};"), value),
            2 => (format!("{one} = {result};"), one),
            _ => (format!("{one} = {other} = {result};"), value),
        };
        format!("{statement} {} = ({}) {element};", self.lane(lanes, 2), lanes.element)
    }

    /// An element of one of the first `arrays` arrays.
    fn lane(&mut self, lanes: &Lanes, arrays: usize) -> String {
        self.charge(2);
        let (array, counter) = (self.dice.pick(&lanes.arrays[..arrays]), &lanes.counter);
        if !self.dice.chance(lanes.oddness) {
            return format!("{array}[{counter} + {}]", lanes.usual_offset).replace(" + 0]", "]");
        }
        match self.dice.below(5) {
            0..3 => format!("{array}[{counter} + {}]", self.dice.between(lanes.offsets.0, lanes.offsets.1)),
            3 => format!("{array}[{counter} + {}]", lanes.shift),
            _ => format!("{array}[{counter} << {}]", self.shift_count(0)),
        }
    }

    fn lane_test(&mut self, lanes: &Lanes, value: &str) -> String {
        format!("{value} {} {}", self.dice.word("< <= > >= == !="), self.lane_value(lanes, 0))
    }

    /// An expression of the loop's element type, or of `int` where that is narrower.
    fn lane_value(&mut self, lanes: &Lanes, depth: usize) -> String {
        self.charge(1);
        let element = lanes.element;
        if depth == 0 {
            return match self.dice.below(12) {
                0 => lanes.invariant.clone(),
                1 => self.literal(element),
                2 if self.dice.chance(40) => format!("(({element}) {})", lanes.counter),
                3..6 => format!("(({element}) {})", self.lane(lanes, 3)),
                _ => self.lane(lanes, 2),
            };
        }
        let left = self.lane_value(lanes, depth - 1);
        match self.dice.below(15) {
            12 | 13 if element.is_floating() => match self.dice.below(4) {
                0 => format!("Math.fma({left}, {}, {})", self.lane_value(lanes, 0), lanes.invariant),
                1 => format!("(({element}) (int) {left})"),
                _ => format!("(({element}) Math.{}({left}))", self.dice.word("floor ceil rint signum")),
            },
            12 => {
                let function = self.dice.word("bitCount reverseBytes");
                format!("{}.{function}({left})", if element == Long { "Long" } else { "Integer" })
            }
            13 if element == Long && self.dice.chance(30) => format!("Long.rotateLeft({left}, {})", lanes.shift),
            13 => {
                format!("({left} {} {})", self.dice.word("<< >> >>>"), self.dice.pick(&[&lanes.shift, &lanes.counter]))
            }
            0 => format!("{}({left})", self.dice.word("Math.abs -")),
            4 if matches!(element, Byte | Short | Char | Int) => {
                format!("(({}) {left})", self.dice.word("byte short char"))
            }
            5 => {
                let [yes, no] = [self.literal(element), lanes.invariant.clone()];
                format!("({} ? {yes} : {no})", self.lane_test(lanes, &left))
            }
            6 if !element.is_floating() => format!("Integer.rotateLeft((int) {left}, {})", self.dice.between(-3, 33)),
            1 => format!("Math.{}({left}, {})", self.dice.word("min max"), self.lane_value(lanes, 0)),
            2 if element.is_floating() => format!("(({element}) Math.sqrt(Math.abs({left})))"),
            2..4 if !element.is_floating() => {
                let count = self.constant_in_scope(|_| true).unwrap_or_else(|| self.dice.between(-40, 70).to_string());
                format!("({left} {} {count})", self.dice.word("<< >> >>>"))
            }
            _ => {
                let operator = self.dice.word(if element.is_floating() { "+ - * /" } else { "+ + - * & | ^" });
                format!("({left} {operator} {})", self.lane_value(lanes, depth - 1))
            }
        }
    }
}

/// What the body of a vectorizable loop is made from.
struct Lanes {
    element: Primitive,
    /// The chance, for each detail, of something that may stand in the way of vectors.
    oddness: i64,
    /// Two arrays of `element`, and a third that may be of another type.
    arrays: Vec<String>,
    invariant: String,
    counter: String,
    usual_offset: i64,
    /// A variable that holds a valid offset.
    shift: String,
    /// The least and the greatest offset from the counter that stays in bounds.
    offsets: (i64, i64),
}
