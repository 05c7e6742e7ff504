//! Numbers that are constant, but that a compiler finds to be so only after one pass or several.

use super::types::Primitive::{Int, Long};
use super::{Generator, Role, Type};

const VALUES: &[i64] =
    &[0, 0, 0, 0, 1, 1, 1, -1, -1, 2, 3, 7, 8, 31, 32, 33, -31, -32, 63, 64, 255, 1 << 30, i32::MIN as i64];

impl Generator {
    /// Brings a late constant or two into scope, and makes use of them.
    pub(super) fn late_constants(&mut self) {
        let value = self.dice.pick(VALUES);
        let mut constants = vec![self.late_constant(value)];
        self.bring_into_scope(&constants[0], Type::Primitive(Int), Role::Constant(value));
        let other = if self.dice.chance(60) { value } else { self.dice.pick(VALUES) };
        constants.push(if self.dice.chance(40) { self.late_constant(other) } else { format!("({other})") });
        self.bring_into_scope(&constants[1], Type::Primitive(Int), Role::Constant(other));
        constants.rotate_left(self.dice.below(2) as usize);
        match self.dice.below(6) {
            0 | 1 => {
                let (ty, condition) = (self.dice.pick(&[Int, Int, Long]), self.toss());
                let choice = format!("{condition} ? ({ty}) {} : {}", constants[0], constants[1]);
                self.declare(Type::Primitive(ty), &choice, Role::Assignable);
            }
            2 => self.counted_loop(),
            3 => self.vector_loop(),
            _ => (0..3).for_each(|_| self.sample()),
        }
    }

    /// Declares a fresh object whose class is known only after escape analysis, and asks about it.
    pub(super) fn late_object(&mut self) {
        let (holder, ty) = (self.fresh_name("x"), self.dice.pick(&[Type::Cell, self.any_class(), self.any_class()]));
        let fresh = self.allocation(ty, 1);
        self.line(format!("Object[] {holder} = {{{fresh}}};"));
        self.memory_barrier();
        let object = self.declare(Type::Object, &format!("{holder}[0]"), Role::ReadOnly);
        for _ in 0..self.dice.between(1, 3) {
            let class = self.dice.pick(&[&ty.to_string(), "SubCell", "Measured", "Cloneable"]).to_owned();
            let question = self.dice.pick(&[
                "if (# instanceof @) h++;",
                "if (# != null && (Object) #.getClass() == @.class) h += 3;",
                "if (# != null) h += #.getClass().getModifiers();",
                "if (# instanceof Cell) h += (new Cell[] {(Cell) #})[0].fI;",
                "if (# == sObject && # instanceof Cell) h += 5;",
            ]);
            self.line(question.replace('#', &object).replace('@', &class));
        }
    }

    /// A late constant in scope that fits.
    pub(super) fn constant_in_scope(&self, fits: impl Fn(i64) -> bool) -> Option<String> {
        let variable = self.variable(|variable| matches!(variable.role, Role::Constant(value) if fits(value)));
        variable.map(|variable| variable.name)
    }

    /// A count that shifts an `int` by `distance`, and is often negative or too large.
    pub(super) fn shift_count(&self, distance: i64) -> String {
        let literal = || format!("({})", distance + 32 * self.dice.between(-2, 2));
        self.constant_in_scope(|value| value & 31 == distance).unwrap_or_else(literal)
    }

    /// Writes the statements that hide `value`, and gives an `int` expression for it.
    pub(super) fn late_constant(&mut self, value: i64) -> String {
        self.hidden(value, self.dice.pick(&[1, 2, 2, 3]))
    }

    /// Each layer takes another pass to see through.
    fn hidden(&mut self, value: i64, layers: usize) -> String {
        if layers == 0 {
            return format!("({value})");
        }
        self.charge(6);
        let x = self.fresh_name("k");
        match self.dice.below(10) {
            // Escape analysis finds these.
            0..4 => {
                let inner = self.hidden(value, layers - 1);
                let (declaration, read) = match self.dice.below(4) {
                    0 => (format!("int[] {x} = {{5, {inner}}};"), format!("{x}[1]")),
                    1 => (format!("Pair {x} = new Pair(0, new Cell({inner}, 0, 0));"), format!("{x}.cell.fI")),
                    _ => (format!("Cell {x} = new Cell({inner}, 0, 0);"), format!("{x}.fI")),
                };
                self.line(declaration);
                self.memory_barrier();
                return read;
            }
            // A phi that takes the neutral element of its operation on each trip.
            4..7 => {
                let (operator, neutral) =
                    self.dice.pick(&[("+", 0), ("+", 0), ("^", 0), ("*", 1), ("&", -1), ("<<", 32)]);
                let operand = self.hidden(neutral, layers - 1);
                self.line(format!("int {x} = {value};"));
                self.brief_loop(&format!("{x} {operator}= {operand};"));
            }
            // Phis that only feed each other.
            7 => {
                let inner = self.hidden(value, layers - 1);
                self.line(format!("int {x} = {value}, {x}b = {inner};"));
                self.brief_loop(&format!("{{ int spare = {x}; {x} = {x}b; {x}b = spare; }}"));
            }
            8 => {
                let (inner, condition) = (self.hidden(value, layers - 1), self.toss());
                self.line(format!("int {x} = {condition} ? {inner} : {value};"));
            }
            _ => {
                let inner = self.hidden(value, layers - 1);
                self.line(format!("Integer {x} = {inner};"));
                self.memory_barrier();
                return format!("{x}.intValue()");
            }
        }
        x
    }

    fn brief_loop(&mut self, body: &str) {
        let i = self.fresh_name("i");
        self.line(format!("for (int {i} = {} & 7; {i} != 0; {i} >>>= 1) {body}", self.body.clock));
    }

    /// Keeps a compiler from forwarding stores to later loads as it parses.
    pub(super) fn memory_barrier(&mut self) {
        if self.dice.chance(70) { self.line("h += vI;") } else { self.brief_loop("h++;") }
    }

    /// A variable that has one value on a loop's first trip and another on the rest, so that it is constant in the
    /// copies that peeling and unrolling make. This declares it, and gives it and the statement that ends a trip.
    pub(super) fn constant_after_first_trip(&mut self) -> (String, String) {
        let (name, first, later) = (self.fresh_name("k"), self.dice.pick(VALUES), self.dice.pick(VALUES));
        self.line(format!("int {name} = {first};"));
        let update = format!("{name} = {later};");
        (name, update)
    }
}
