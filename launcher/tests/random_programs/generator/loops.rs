//! Loops, from those that a compiler can count, unroll and vectorize to those that only look as if it could.

use super::types::Primitive::{self, Byte, Char, Int, Long, Short};
use super::{Generator, Role, Type};

impl Generator {
    /// A trip count of at most `most` that leaves each trip about `cost` to spend, if there is room for a loop.
    fn affordable_trips(&self, most: i64, cost: i64) -> Option<i64> {
        let most = most.min(self.allowance() / cost);
        (most >= 2).then(|| if self.dice.chance(50) { most } else { self.dice.between(2, most) })
    }

    /// Writes a loop body that runs `trips` times, in a scope of its own.
    pub(super) fn repeated(&mut self, trips: i64, write: impl FnOnce(&mut Self)) {
        self.body.repeats *= trips;
        self.charge(3);
        self.scope(write);
        self.body.repeats /= trips;
    }

    /// Writes a labelled loop around random statements. `enter` starts its body.
    fn general_loop(&mut self, header: &str, footer: &str, trips: i64, enter: impl FnOnce(&mut Self)) {
        let label = self.fresh_name("loop");
        self.line(format!("{label}: {header} {{"));
        self.body.loops.push(label);
        self.repeated(trips, |this| {
            enter(this);
            this.statements(this.dice.between(1, 5));
            if this.dice.chance(30) {
                this.jump();
                this.assignment();
            }
        });
        self.body.loops.pop();
        self.line(footer);
    }

    /// The bound `end`, as a constant or as a value that the compiler must reason about. It seldom lies too far.
    fn upper_bound(&mut self, end: i64) -> String {
        let bound = match self.dice.below(6) {
            0 => end.to_string(),
            1 => format!("{end} - ({} & {})", self.body.clock, self.dice.word("1 3 7 15")),
            2 => format!("({} ? {} : {end})", self.surprise(), self.dice.below(3)),
            3 => format!("Math.min({} & 255, {end})", self.primitive(Int, 0)),
            _ => {
                let array = self.expression(Type::Array(self.any_primitive()), 0);
                format!("{array}.length - {}", self.length - end).trim_end_matches(" - 0").to_owned()
            }
        };
        self.sabotaged(8, bound, "LENGTH + 2")
    }

    /// The header of a loop whose counter makes up to `trips` steps inside an array's bounds, and its range.
    pub(super) fn counted_header(&mut self, counter: &str, trips: i64, stride: i64) -> (String, Role) {
        let low = self.dice.pick(&[0, 0, 0, 1, 2, 5]);
        let high = (low + (trips - 1) * stride).min(self.length - 1);
        let end = self.upper_bound(high + 1);
        let header = match self.dice.below(10) {
            0 => format!("for (int {counter} = {end} - 1; {counter} >= {low}; {counter} -= {stride})"),
            1 => format!("for (int {counter} = {end} - 1; {counter} > {}; {counter} -= {stride})", low - 1),
            2 => format!("for (int {counter} = {low}; {counter} <= {end} - 1; {counter} += {stride})"),
            3 if stride == 1 => format!("for (int {counter} = {low}; {counter} != {}; {counter}++)", high + 1),
            4 => format!(
                "for (int {counter} = {low} + ({} & 3); {end} > {counter}; {counter} += {stride})",
                self.body.clock
            ),
            _ => format!("for (int {counter} = {low}; {counter} < {end}; {counter} += {stride})"),
        };
        (header, Role::Counter { low, high })
    }

    pub(super) fn counted_loop(&mut self) {
        let stride = self.dice.pick(&[1, 1, 1, 1, 2, 3, 4, 7]);
        let Some(trips) = self.affordable_trips(self.length / stride, self.dice.pick(&[25, 60, 200])) else {
            return self.assignment();
        };
        if self.hazard(10) {
            self.fragile_declaration();
        }
        let counter = self.fresh_name("i");
        let (header, role) = self.counted_header(&counter, trips, stride);
        self.general_loop(&header, "}", trips, |this| this.bring_into_scope(&counter, Type::Primitive(Int), role));
    }

    /// A loop that is short enough to be unrolled. It may be given null when it makes no trip, which has it peeled, and may
    /// have a second exit, a second index or a branch to unswitch.
    pub(super) fn small_loop(&mut self) {
        let trips = self.length.min(self.allowance() / 12);
        if trips < 16 {
            return self.assignment();
        }
        let (cell, array) = (self.expression(Type::Cell, 0), self.expression(Type::Array(Int), 0));
        let (name, values, count) = (self.fresh_name("x"), self.fresh_name("x"), self.fresh_name("x"));
        let is_empty = if self.dice.chance(50) { format!("{} % 16 == 0", self.body.clock) } else { "false".into() };
        self.line(format!("Cell {name} = {is_empty} ? null : {cell};"));
        self.line(format!("int[] {values} = {array};"));
        let (counter, end) = (self.fresh_name("i"), self.upper_bound(trips - 1));
        self.line(format!("int {count} = {name} == null ? 0 : {end}, {counter} = {};", self.dice.between(1, 3)));
        let (varying, end_of_trip) = self.constant_after_first_trip();
        let (fixed, second, step) = (self.fresh_name("x"), self.fresh_name("x"), self.dice.word("++ --"));
        self.line(format!("boolean {fixed} = {} % {} == 0;", self.body.clock, self.dice.between(2, 5)));
        self.line(format!("int {second} = {};", if step == "++" { 0 } else { self.length - 1 }));
        self.line(format!("for (; {counter} < {count}; {counter} += {}) {{", self.dice.pick(&[1, 1, 1, 2, 3])));
        self.repeated(trips, |this| {
            this.charge(8);
            for _ in 0..this.dice.between(1, 2) {
                let near = format!("{values}[{counter} + {}]", this.dice.between(-1, 1));
                this.line(match this.dice.below(12) {
                    8 => format!("if ({near} % 64 == {} % 64) break;", this.body.clock),
                    9 => format!("if ({fixed}) h += {near} / 3; else {name}.fI ^= {near} + h;"),
                    10 => format!("h += {values}[{second}{step}];"),
                    11 => format!("if ({fixed}) continue;"),
                    5 => format!("h += {near} {} {varying};", this.dice.word("<< >>> * &")),
                    6 => format!("h += {near} < 0 ? {varying} : {};", this.dice.word("0 0 1 -1")),
                    7 => format!("h += {values}[{counter} >> {varying}] + {name}.fI;"),
                    0 => format!("{values}[{counter}] = {near} * 3 + {name}.fI;"),
                    1 => format!("synchronized ({name}) {{ {name}.fI += {counter}; }}"),
                    2 => format!("if (({near} & 1) == 0) {name}.fI++; else h ^= {counter};"),
                    _ => format!("h = h * 31 + {near} + {name}.fI;"),
                });
            }
            this.line(end_of_trip);
        });
        self.line("}");
        self.line(format!("h += {counter} + {second};"));
    }

    /// A loop that is not in the usual shape, or whose counter comes close to overflow or goes past it.
    pub(super) fn odd_loop(&mut self) {
        let Some(trips) = self.affordable_trips(30, self.dice.pick(&[25, 60])) else { return self.assignment() };
        let (i, stride) = (self.fresh_name("i"), self.dice.pick(&[1, 1, 2, 3, 5, 1000, 1 << 24]));
        let (span, jitter) = (trips * stride, format!("({} & 3)", self.body.clock));
        let mut ty = self.dice.pick(&[Int, Int, Long]);
        let (min, max) = (format!("{}.MIN_VALUE", ty.boxed()), format!("{}.MAX_VALUE", ty.boxed()));
        let (mut footer, mut first_statement) = ("}".to_owned(), None);
        let header = match self.dice.below(11) {
            0 => format!("for ({ty} {i} = {max} - {span}; {i} > 0; {i} += {stride})"),
            1 => format!("for ({ty} {i} = {min} + {span} + {jitter}; {i} < 0; {i} -= {stride})"),
            2 => format!(
                "for ({ty} {i} = {max} - {span} - {stride}; {i} < {max} - {stride} - {jitter}; {i} += {stride})"
            ),
            // The counter may step over its bound and wrap, and then only the break ends the loop.
            3 => {
                first_statement = Some(format!("if ({i} < 0) break;"));
                format!(
                    "for ({ty} {i} = {max} - {span}; {i} {} {max} - {jitter}; {i} += {stride})",
                    self.dice.word("< <=")
                )
            }
            4 => {
                first_statement = Some(format!("if ({i} > 0) break;"));
                format!(
                    "for ({ty} {i} = {min} + {span}; {i} {} {min} + {jitter}; {i} -= {stride})",
                    self.dice.word("> >=")
                )
            }
            // The distance between the bounds does not fit the counter's type.
            5 => format!("for ({ty} {i} = {min} + {jitter}; {i} < {max} / 2; {i} += {max} / {})", trips / 2 + 2),
            6 => {
                ty = self.dice.pick(&[Byte, Short, Char]);
                format!("for ({ty} {i} = ({ty}) ({}.MAX_VALUE - {trips}); {i} > 0; {i}++)", ty.boxed())
            }
            7 => format!("for ({ty} {i} = {} & {}; {i} != 0; {i} >>>= 1)", self.primitive(ty, 1), (1 << trips) - 1),
            8 => {
                ty = self.dice.pick(&[Primitive::Float, Primitive::Double]);
                format!("for ({ty} {i} = {jitter}; {i} < {trips} * 0.7f; {i} += 0.7f)")
            }
            9 => {
                self.line(format!("{ty} {i} = {trips} - {jitter};"));
                format!("while ({i}-- > 0)")
            }
            _ => {
                self.line(format!("{ty} {i} = {jitter};"));
                footer = format!("}} while (++{i} < {trips});");
                "do".into()
            }
        };
        self.general_loop(&header, &footer, trips + 1, |this| {
            if let Some(statement) = first_statement {
                this.line(statement);
            }
            this.bring_into_scope(&i, Type::Primitive(ty), Role::ReadOnly);
        });
    }

    /// Walks a two-dimensional array, by index or with for-each.
    pub(super) fn grid_loop(&mut self) {
        if self.allowance() < 400 {
            return self.assignment();
        }
        let (element, row) = (self.dice.pick(&[Byte, Int, Primitive::Double]), self.fresh_name("row"));
        let grid = format!("g{}", element.letter());
        if self.dice.chance(50) {
            self.line(format!("for ({element}[] {row} : {grid}) {{"));
        } else {
            let (i, rows) = (self.fresh_name("i"), self.sabotaged(30, format!("{grid}.length"), "5"));
            self.line(format!("for (int {i} = 0; {i} < {rows}; {i}++) {{"));
            self.line(format!("{element}[] {row} = {grid}[{i}];"));
        }
        self.repeated(4, |this| {
            this.bring_into_scope(&row, Type::Array(element), Role::ReadOnly);
            if this.dice.chance(50) { this.counted_loop() } else { this.vector_loop() }
        });
        self.line("}");
    }
}
