//! Blocks, and every statement but loops. Each method has a `long h` that gathers what it computes.
//!
//! A jump is always the body of an `if`, so javac never finds a statement unreachable.

use std::collections::BTreeSet;
use std::mem;

use super::types::Primitive::{Char, Double, Int, Long, Short};
use super::{Generator, Role, Type, library};

pub type Writer = fn(&mut Generator);

/// The statements of every program, with their weights.
pub const ESSENTIAL: &[(u32, Writer)] = &[
    (22, Generator::assignment),
    (10, Generator::declaration),
    (6, Generator::sample),
    (8, Generator::branch),
    (2, Generator::rare_branch),
    (5, Generator::counted_loop),
];

/// The statements that a program may favour or lack.
pub const OPTIONAL: &[(u32, Writer)] = &[
    (5, Generator::counted_loop),
    (3, Generator::odd_loop),
    (5, Generator::vector_loop),
    (1, Generator::grid_loop),
    (2, Generator::small_loop),
    (2, Generator::boxes),
    (1, Generator::adjacent_locks),
    (1, Generator::confined_locks),
    (6, Generator::call_statement),
    (3, Generator::switch),
    (4, Generator::jump),
    (4, Generator::try_statement),
    (2, Generator::throw),
    (2, Generator::synchronized),
    (4, Generator::reference_assignment),
    (3, Generator::local_object),
    (3, Generator::escape),
    (1, Generator::fragile_declaration),
    (2, Generator::rotation),
    (1, Generator::lambda),
    (1, Generator::bulk_array_operation),
    (4, Generator::guarded_load),
    (3, Generator::late_constants),
    (2, Generator::late_object),
];

/// The statements that only some programs have, since the classes behind them take long to load and compile.
pub const OCCASIONAL: &[Writer] = &[
    |this| this.library_call(library::STRINGS),
    |this| this.library_call(library::ARRAYS),
    |this| this.library_call(library::REFLECTION),
    |this| this.library_call(library::VAR_HANDLES),
    |this| this.library_call(library::UNSAFE),
    |this| this.library_call(library::METHOD_HANDLES),
    |this| this.library_call(this.dice.pick(&[library::ENCODINGS, library::BIG_NUMBERS, library::ARITHMETIC])),
    |this| this.library_call(library::CRYPTOGRAPHY),
    Generator::vector_api_call,
];

/// What a test method may start with, while its whole budget is left.
pub const OPENINGS: &[(u32, Writer)] = &[
    (6, Generator::guarded_load),
    (3, Generator::late_constants),
    (4, Generator::vector_loop),
    (2, Generator::counted_loop),
    (1, Generator::odd_loop),
    (1, Generator::small_loop),
    (1, Generator::late_object),
];

const MAX_NESTING: usize = 5;

impl Generator {
    pub(super) fn has_room(&self) -> bool {
        self.allowance() > 0 && self.body.size < self.body.size_limit
    }

    /// Writes up to `count` statements, and fewer if the budget runs out.
    pub(super) fn statements(&mut self, count: i64) {
        for left in (1..=count).rev() {
            let writer = if self.has_room() && self.body.nesting < MAX_NESTING {
                self.dice.weighted(&self.statement_weights)
            } else {
                Self::assignment
            };
            // No statement may spend so much that those after it have nothing left.
            let limit = self.body.cost_limit;
            self.body.cost_limit = self.body.cost + (limit - self.body.cost) / left.min(3);
            writer(self);
            self.body.cost_limit = limit;
            if !self.has_room() {
                break;
            }
        }
    }

    /// Runs `write` in a scope of its own, whose variables are folded into `h` at its end.
    pub(super) fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = self.body.variables.len();
        self.body.nesting += 1;
        write(self);
        self.body.nesting -= 1;
        self.fold_variables(outer);
        self.body.variables.truncate(outer);
    }

    pub(super) fn block(&mut self) {
        self.scope(|this| this.statements(this.dice.between(1, 4)));
    }

    /// Folds the variables from index `first` on into `h`, which keeps them alive up to here. A few are left
    /// out, since dead values are worth testing too.
    pub(super) fn fold_variables(&mut self, first: usize) {
        for variable in self.body.variables.clone().into_iter().skip(first) {
            if matches!(variable.role, Role::Assignable | Role::ReadOnly) && self.dice.chance(90) {
                self.charge(2);
                self.line(format!("h = h * 31 + ({});", variable.ty.checksum(&variable.name)));
            }
        }
    }

    pub(super) fn declare(&mut self, ty: Type, value: &str, role: Role) -> String {
        let name = self.fresh_name("x");
        self.line(format!("{ty} {name} = {value};"));
        self.bring_into_scope(&name, ty, role);
        name
    }

    pub(super) fn declaration(&mut self) {
        let ty = self.any_type();
        let value = self.expression(ty, 2);
        self.declare(ty, &value, Role::Assignable);
    }

    pub(super) fn assignment(&mut self) {
        let update = self.update(self.any_primitive(), self.dice.pick(&[1, 2, 2, 3, 4]));
        self.line(update + ";");
    }

    pub(super) fn sample(&mut self) {
        let ty = self.any_primitive();
        let value = self.primitive(ty, 3);
        self.line(format!("h = h * 31 + {};", Type::Primitive(ty).checksum(&value)));
    }

    fn call_statement(&mut self) {
        let Some(method) = self.callable(|_| true) else { return self.assignment() };
        let call = self.call_of(&method, 2);
        self.declare(method.result, &call, Role::Assignable);
    }

    fn branch(&mut self) {
        let condition = self.condition(2);
        self.line(format!("if ({condition}) {{"));
        let before = self.body.cost;
        self.block();
        if self.dice.chance(50) {
            self.line("} else {");
            self.alternative(before, Self::block);
        }
        self.line("}");
    }

    /// A block that runs so seldom that it may be costly, and is cold when the method is compiled.
    fn rare_branch(&mut self) {
        self.line(format!("if ({}) {{", if self.dice.chance(25) { self.never() } else { self.seldom() }));
        let (cost, limit) = (self.body.cost, self.body.cost_limit);
        self.body.cost_limit = cost + 10 * (limit - cost);
        self.block();
        (self.body.cost, self.body.cost_limit) = (cost, limit);
        self.line("}");
    }

    /// Writes code that runs instead of all that was charged since the cost was `before`.
    fn alternative(&mut self, before: i64, write: impl FnOnce(&mut Self)) {
        let other = mem::replace(&mut self.body.cost, before);
        write(self);
        self.body.cost = self.body.cost.max(other);
    }

    fn switch(&mut self) {
        // Dense keys make a tableswitch and sparse ones a lookupswitch; either may lie at an end of the range.
        let spacing = self.dice.pick(&[1, 1, 1, 37, 1 << 20]);
        let first = self.dice.pick(&[0, 0, -3, 250, i32::MIN.into(), i64::from(i32::MAX) - 7 * spacing]);
        let keys: BTreeSet<_> = (0..self.dice.between(2, 7)).map(|_| first + spacing * self.dice.below(8)).collect();
        let step = if self.dice.chance(50) { self.selector(9) } else { format!("{} % 10", self.primitive(Int, 2)) };
        self.line(format!("switch ({first} + ({step}) * {spacing}) {{"));
        let mut labels: Vec<_> = keys.iter().map(|key| format!("case {key}")).collect();
        if self.dice.chance(70) {
            labels.insert(self.dice.between(0, labels.len() as i64) as usize, "default".into());
        }
        let before = self.body.cost;
        for label in labels {
            self.line(format!("{label}: {{"));
            self.alternative(before, |this| this.scope(|this| this.statements(this.dice.between(1, 2))));
            if self.dice.chance(75) {
                self.line("break;");
            }
            self.line("}");
        }
        self.line("}");
    }

    pub(super) fn jump(&mut self) {
        if !self.body.loops.is_empty() && self.dice.chance(85) {
            let (condition, label) = (self.condition(2), self.dice.pick(&self.body.loops));
            self.line(format!("if ({condition}) {} {label};", self.dice.word("break continue continue")));
        } else if let Some(result) = self.body.result {
            let value = self.result(result);
            self.line(format!("if ({} || (h & 63) == 21) return {value};", self.seldom()));
        }
    }

    /// A value to return. A number carries `h` with it.
    pub(super) fn result(&mut self, ty: Type) -> String {
        let value = self.expression(ty, 1);
        match ty {
            Type::Primitive(Long) => format!("h + {value}"),
            Type::Primitive(Int) => format!("(int) (h ^ h >>> 32) + {value}"),
            _ => format!("(sJ += h) == 42 ? {} : {value}", self.expression(ty, 0)),
        }
    }

    fn throw(&mut self) {
        if self.body.harmless {
            return self.assignment();
        }
        let code = self.primitive(Int, 1);
        self.line(format!("if ({}) throw new {}({code});", self.seldom(), self.dice.word("Failure SubFailure")));
    }

    fn try_statement(&mut self) {
        self.line("try {");
        self.block();
        let catches_all = self.dice.chance(60);
        if catches_all && self.dice.chance(60) && self.afford(60) {
            self.frequent_exception();
            self.block();
        }
        if self.dice.chance(50) {
            self.handler(self.dice.pick(&[
                "Failure",
                "SubFailure",
                "ArithmeticException",
                "IndexOutOfBoundsException",
                "NullPointerException | ClassCastException",
            ]));
        } else if !catches_all {
            return self.finally();
        }
        if catches_all {
            self.handler("RuntimeException");
        }
        if self.dice.chance(25) { self.finally() } else { self.line("}") }
    }

    /// Throws often enough that its handler is compiled, and not left to the interpreter.
    fn frequent_exception(&mut self) {
        let often = format!("({} + (int) h & 15) == 0", self.body.clock);
        self.line(match self.dice.below(6) {
            0 => format!("h += 1000 / ({often} ? 0 : 7);"),
            1 => format!("h += aI[{often} ? -1 : 1];"),
            2 => format!("h += ({often} ? null : sCell).fI;"),
            3 => format!("h += ((Cell) ({often} ? LOCK : sCell)).fI;"),
            _ => format!("if ({often}) throw new {}((int) h);", self.dice.word("Failure SubFailure")),
        });
    }

    fn handler(&mut self, classes: &str) {
        let exception = self.fresh_name("e");
        self.line(format!("}} catch ({classes} {exception}) {{"));
        let is_ignored = self.dice.chance(35);
        self.line(if is_ignored { "h = h * 31 + 5;".into() } else { format!("h = h * 31 + kind({exception});") });
        // Handlers run seldom, so they cost no time to speak of.
        let before = self.body.cost;
        self.scope(|this| this.statements(this.dice.below(3)));
        self.body.cost = before;
        if self.hazard(15) {
            self.line(format!("if ({}) throw {exception};", self.seldom()));
        }
    }

    /// Kept to one simple statement, because javac copies it to every exit.
    fn finally(&mut self) {
        self.line("} finally {");
        let update = self.update(self.any_primitive(), 1);
        self.line(update + ";");
        self.line("}");
    }

    fn synchronized(&mut self) {
        self.charge(8);
        let lock = if self.dice.chance(20) { "LOCK".into() } else { self.dereferenced(Type::Cell, 1) };
        self.line(format!("synchronized ({lock}) {{"));
        self.block();
        self.line("}");
    }

    /// Locks on objects that only a local array holds, unless one is let out.
    fn confined_locks(&mut self) {
        self.charge(60);
        let (cells, clock) = (self.fresh_name("x"), self.body.clock);
        let last = if self.dice.chance(25) { self.dereferenced(Type::Cell, 1) } else { "new SubCell(1)".into() };
        self.line(format!("Cell[] {cells} = {{new Cell(0, 0, 0), {last}}};"));
        self.line(format!("synchronized ({cells}[{clock} & 1]) {{"));
        self.block();
        self.line(format!("if ({} && Thread.holdsLock({cells}[0])) h++;", self.seldom()));
        self.line("}");
    }

    /// Critical sections on one object, with little or nothing between them.
    fn adjacent_locks(&mut self) {
        self.charge(24);
        let cell = self.dereferenced(Type::Cell, 1);
        let cell = self.declare(Type::Cell, &cell, Role::ReadOnly);
        for _ in 0..self.dice.between(2, 3) {
            let value = self.primitive(Int, self.dice.pick(&[0, 0, 2]));
            self.line(format!("synchronized ({cell}) {{ {cell}.fI += {value}; }}"));
            if self.dice.chance(40) {
                self.assignment();
            }
        }
        self.line(format!("if ({} && Thread.holdsLock({cell})) h++;", self.seldom()));
    }

    /// Boxes from either side of the cache's end, which are merged and carried round, and seldom compared.
    fn boxes(&mut self) {
        self.charge(40);
        let ty = self.dice.pick(&[Int, Int, Long, Short, Char]);
        let (class, first, second) = (ty.boxed(), self.fresh_name("x"), self.fresh_name("x"));
        let [value, other] = [(); 2].map(|()| format!("({ty}) (({} & 511) - 256)", self.primitive(Int, 1)));
        self.line(format!("{class} {first} = {value};"));
        let (condition, same) = (self.condition(1), if self.dice.chance(50) { &first } else { &other });
        self.line(format!("{class} {second} = {condition} ? ({class}) ({same}) : {class}.valueOf({other});"));
        if self.dice.chance(40) {
            let i = self.fresh_name("i");
            self.line(format!("for (int {i} = {} & 3; {i} > 0; {i}--) {second}++;", self.body.clock));
        }
        self.assignment();
        let compared = if self.dice.chance(50) { first.clone() } else { format!("{class}.valueOf(({ty}) {second})") };
        self.line(format!("if ({} && {second} == {compared}) h++;", self.seldom()));
        self.line(format!("h = h * 31 + {first} + {second};"));
    }

    /// In a branch this merges objects at a join, and in a loop it carries them round.
    fn reference_assignment(&mut self) {
        let variable =
            self.variable(|variable| variable.role == Role::Assignable && !matches!(variable.ty, Type::Primitive(_)));
        let Some(variable) = variable else { return self.local_object() };
        let value =
            if self.dice.chance(60) { self.allocation(variable.ty, 1) } else { self.expression(variable.ty, 2) };
        let guard = if self.dice.chance(40) { format!("if ({}) ", self.condition(1)) } else { String::new() };
        self.line(format!("{guard}{} = {value};", variable.name));
    }

    pub(super) fn local_object(&mut self) {
        let (tuple, boxed) = (Type::Tuple(self.any_primitive()), Type::Boxed(self.any_primitive()));
        let ty = self.dice.pick(&[Type::Cell, Type::Cell, Type::Cell, Type::Pair, self.any_class(), tuple, boxed]);
        let value = self.allocation(ty, 1);
        self.declare(ty, &value, Role::Assignable);
    }

    /// Stores a reference in the heap, often only on a rare path.
    fn escape(&mut self) {
        self.charge(3);
        let guard = if self.dice.chance(65) { format!("if ({}) ", self.surprise()) } else { String::new() };
        let cell = self.expression(Type::Cell, 1);
        let store = match self.dice.below(8) {
            0 | 1 => format!("sCell = {cell}"),
            2 => format!("cells[{}] = {cell}", self.selector(4)),
            3 | 4 => format!("{}.next = {cell}", self.dereferenced(Type::Cell, 1)),
            5 => format!("((Object[]) cells)[2] = {}", self.sabotaged(70, format!("(Object) {cell}"), "LATIN")),
            6 => format!("objects[{}] = {}", self.selector(8), self.allocation(Type::Object, 1)),
            _ => format!("sObject = {}", self.allocation(Type::Object, 0)),
        };
        self.line(format!("{guard}{store};"));
    }

    /// Sets a trap for whoever moves a null check or a range check out of a loop.
    pub(super) fn fragile_declaration(&mut self) {
        if self.body.harmless {
            return self.declaration();
        }
        let element = self.any_primitive();
        let (ty, harmful) = match self.dice.below(4) {
            0 => (Type::Cell, "null".into()),
            1 => (Type::Array(element), "null".into()),
            _ => (Type::Array(element), format!("new {element}[{}]", self.dice.below(self.length))),
        };
        let value = format!("{} ? {harmful} : {}", self.seldom(), self.expression(ty, 1));
        self.declare(ty, &value, Role::Fragile);
    }

    /// Variables trade values, so that the moves at the next join or back edge form a cycle.
    fn rotation(&mut self) {
        let Some(first) = self.variable(|variable| variable.role == Role::Assignable) else { return };
        let others: BTreeSet<_> =
            (0..4).filter_map(|_| self.assignable(first.ty)).filter(|name| *name != first.name).collect();
        self.charge(4);
        let saved = self.declare(first.ty, &first.name, Role::Assignable);
        let mut target = first.name;
        for source in others.into_iter().chain([saved]) {
            self.line(format!("{target} = {source};"));
            target = source;
        }
    }

    /// Declares a lambda, or one of two, that captures up to three values.
    fn lambda(&mut self) {
        let first_captured = self.body.variables.len();
        for _ in 0..self.dice.below(4) {
            let ty = self.any_type();
            let value = self.expression(ty, 1);
            self.declare(ty, &value, Role::ReadOnly);
        }
        let (interface, parameters, result): (_, &[Type], _) = match self.dice.below(3) {
            0 => (Type::IntOperator, &[Type::Primitive(Int), Type::Primitive(Long)], Int),
            1 => (Type::DoubleOperator, &[Type::Primitive(Double), Type::Primitive(Int)], Double),
            _ => (Type::Mapper, &[Type::Boxed(Int)], Long),
        };
        let literal = |this: &mut Self| {
            let captured = this.body.variables[first_captured..].to_vec();
            let outer = mem::replace(&mut this.body.variables, captured);
            let names: Vec<_> = parameters.iter().map(|_| this.fresh_name("p")).collect();
            for (name, &ty) in names.iter().zip(parameters) {
                this.bring_into_scope(name, ty, Role::ReadOnly);
            }
            // Each application is charged a small fixed cost, so the body must make no expensive call.
            let limit = this.body.cost + 20 * this.body.repeats;
            let outer_limit = mem::replace(&mut this.body.cost_limit, limit);
            let value = this.primitive(result, 3);
            (this.body.variables, this.body.cost_limit) = (outer, outer_limit);
            format!("({}) -> {value}", names.join(", "))
        };
        let value = if self.dice.chance(50) {
            format!("{} ? {} : {}", self.condition(1), literal(self), literal(self))
        } else {
            literal(self)
        };
        self.declare(interface, &value, Role::ReadOnly);
    }

    fn bulk_array_operation(&mut self) {
        if !self.afford(self.length) {
            return self.assignment();
        }
        let element = self.any_primitive();
        let (first, second) = (self.dereferenced(Type::Array(element), 1), self.expression(Type::Array(element), 0));
        let (from, to) = (self.primitive(Int, 1), self.primitive(Int, 1));
        let count = self.dice.pick(&["0", "1", "3", "8", "17", "32", "((int) h & 31)"]);
        let count = self.sabotaged(20, count.into(), self.dice.word("-1 LENGTH"));
        let statement = match self.dice.below(5) {
            0 => format!("Arrays.fill({first}, {from} & 15, 16 + ({to} & 31), {});", self.primitive(element, 1)),
            1 => format!("h = h * 31 + Arrays.mismatch({first}, {second});"),
            _ => format!("System.arraycopy({first}, {from} & 31, {second}, {to} & 31, {count});"),
        };
        self.line(statement);
    }
}
