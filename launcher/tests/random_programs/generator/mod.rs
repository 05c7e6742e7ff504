//! Writes a random Java program that is hard to optimize correctly.
//!
//! A program drives each of its test methods with a clock, `n`, that runs from 0 to [`TICKS`]. Branches,
//! receivers and array indices depend on the clock: they keep to one pattern long enough for the optimizing
//! compiler to bet on it, and then change. Every result flows into a checksum per test method.
//!
//! Three rules keep programs usable:
//! - **They terminate.** Only a loop's header changes its counter, and a method calls only methods made before it.
//! - **They are short.** Each node is charged to a budget, once for every time that it may run.
//! - **They have one right output.** Nothing observes identity hashes, exception messages or a NaN's bits.
//!
//! `classes` lays out the program, `statements` and `loops` fill its methods, `primitives` and `references`
//! write expressions, and `clock` the conditions that change. Each other module adds one subject to that grammar.
//! What all programs share is in `../java/`.

mod classes;
mod clock;
mod dice;
mod forms;
mod guarded_loads;
mod initialization;
mod late_constants;
mod library;
mod loops;
mod primitives;
mod references;
mod statements;
mod types;
mod values;
mod vector_api;
mod vector_loops;

use std::mem;

use dice::Dice;
use types::{Primitive, Type};

const TICKS: i64 = 2400;

pub struct Source {
    pub seed: u64,
    pub class: String,
    pub text: String,
    pub has_values: bool,
}

pub fn program(seed: u64) -> Source {
    let (mut generator, class) = (Generator::new(seed), format!("Seed{seed}"));
    generator.main_class(&class, seed);
    let needed = library::IMPORTS.iter().filter(|(word, _)| generator.text.contains(word));
    let imports: String = needed.map(|(_, name)| format!("import {name};\n")).collect();
    Source { seed, class, text: imports + &generator.text, has_values: generator.has_values }
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Assignable,
    ReadOnly,
    /// A loop's `int` counter, which stays from `low` to `high`, and so can index an array unmasked.
    Counter {
        low: i64,
        high: i64,
    },
    /// An `int` that always has this value. Its name may be an expression.
    Constant(i64),
    /// A reference that is now and then null or too short. It is dereferenced but never copied, or it would
    /// spread until most calls threw.
    Fragile,
}

/// A generated method. Besides `parameters` it takes the clock, last.
#[derive(Clone)]
struct Method {
    name: String,
    receiver: Receiver,
    parameters: Vec<Type>,
    result: Type,
    /// The most nodes that a call evaluates, in any override.
    cost: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Static,
    Virtual,
    Interface,
}

/// The state of the method being written.
#[derive(Default)]
struct Body {
    /// The variables in scope, innermost last.
    variables: Vec<Variable>,
    /// The labels of the enclosing loops.
    loops: Vec<String>,
    /// The variable that holds the time.
    clock: &'static str,
    /// `None` where `return` would cut a long loop short.
    result: Option<Type>,
    /// Whether to leave out whatever throws on purpose, calls included.
    harmless: bool,
    /// How often the code being written runs in one call.
    repeats: i64,
    /// Nodes evaluated in one call so far, and the count at which the current block must end.
    cost: i64,
    cost_limit: i64,
    /// Nodes written so far, and likewise.
    size: i64,
    size_limit: i64,
    nesting: usize,
}

struct Generator {
    dice: Dice,
    text: String,
    indent: usize,
    /// Methods that statements have asked for. They come last in the class.
    helpers: String,
    /// Numbers the variables and labels.
    names: usize,
    /// The length of every ordinary array.
    length: i64,
    /// Each program favours some types and statements and lacks others. That reaches corners, such as
    /// a method full of doubles, that an even mix never would.
    primitive_weights: Vec<(u32, Primitive)>,
    statement_weights: Vec<(u32, statements::Writer)>,
    /// The statements on values and of [`statements::OCCASIONAL`] that this program has.
    specialities: Vec<statements::Writer>,
    has_values: bool,
    /// Whether the program declares subclasses of `Base`.
    has_hierarchy: bool,
    methods: Vec<Method>,
    body: Body,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let dice = Dice::new(seed);
        let primitive_weights =
            Primitive::ALL.map(|(weight, primitive)| (weight * dice.pick(&[1, 1, 2, 8]), primitive));
        let statement_weights =
            statements::OPTIONAL.iter().map(|&(weight, writer)| (weight * dice.pick(&[0, 1, 1, 4]), writer));
        let has_values = dice.chance(15);
        let mut specialities = Vec::from_iter(dice.chance(30).then(|| dice.pick(statements::OCCASIONAL)));
        if has_values {
            specialities.push(Self::value_statement);
        }
        let essential = statements::ESSENTIAL.iter().copied().chain(specialities.iter().map(|&writer| (50, writer)));
        let statement_weights = statement_weights.chain(essential).collect();
        Self {
            specialities,
            has_values,
            has_hierarchy: dice.chance(20),
            helpers: String::new(),
            text: String::new(),
            indent: 0,
            names: 0,
            length: dice.between(66, 131),
            primitive_weights: primitive_weights.to_vec(),
            statement_weights,
            methods: Vec::new(),
            body: Body::default(),
            dice,
        }
    }

    /// Writes a line, indented according to its braces.
    fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.indent -= usize::from(line.starts_with('}'));
        self.text += format!("{}{line}", "    ".repeat(self.indent)).trim_end();
        self.text.push('\n');
        self.indent += usize::from(line.ends_with('{'));
    }

    /// Lets `write` add a static method in the middle of another, on that one's budget. Gives what a call costs.
    fn helper_method(&mut self, write: impl FnOnce(&mut Self)) -> i64 {
        let (harmless, cost_limit) = (self.body.harmless, self.allowance());
        let body = Body { clock: "n", harmless, repeats: 1, cost_limit, size_limit: 40, ..Body::default() };
        let outer = (mem::take(&mut self.text), mem::replace(&mut self.indent, 1), mem::replace(&mut self.body, body));
        write(self);
        self.helpers += &self.text;
        let cost = self.body.cost;
        (self.text, self.indent, self.body) = outer;
        cost
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn bring_into_scope(&mut self, name: &str, ty: Type, role: Role) {
        self.body.variables.push(Variable { name: name.to_owned(), ty, role });
    }

    /// One of the variables that fit, with a bias to the innermost.
    fn variable(&self, fits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let fitting: Vec<_> = self.body.variables.iter().filter(|variable| fits(variable)).collect();
        let skipped = if self.dice.chance(40) { fitting.len().saturating_sub(2) } else { 0 };
        (!fitting.is_empty()).then(|| self.dice.pick(&fitting[skipped..]).clone())
    }

    fn readable(&self, ty: Type) -> Option<String> {
        self.variable(|variable| variable.ty == ty && variable.role != Role::Fragile).map(|variable| variable.name)
    }

    fn assignable(&self, ty: Type) -> Option<String> {
        self.variable(|variable| variable.ty == ty && variable.role == Role::Assignable).map(|variable| variable.name)
    }

    /// Accounts for one written node that takes as long as `cost` simple ones.
    fn charge(&mut self, cost: i64) {
        self.body.size += 1;
        self.body.cost += cost * self.body.repeats;
    }

    /// What the current statement can still spend each time it runs.
    fn allowance(&self) -> i64 {
        (self.body.cost_limit - self.body.cost) / self.body.repeats
    }

    /// Charges `cost` if the budget has room for it.
    fn afford(&mut self, cost: i64) -> bool {
        let affordable = cost <= self.allowance();
        if affordable {
            self.charge(cost);
        }
        affordable
    }

    fn any_primitive(&self) -> Primitive {
        self.dice.weighted(&self.primitive_weights)
    }

    fn any_number(&self) -> Primitive {
        Some(self.any_primitive()).filter(|primitive| *primitive != Primitive::Boolean).unwrap_or(Primitive::Int)
    }

    /// A class that only some programs have, if this one has any.
    fn any_class(&self) -> Type {
        match (self.has_values, self.has_hierarchy) {
            (true, _) if self.dice.chance(70) => self.any_value(),
            (_, true) => Type::Shape,
            _ => Type::Pair,
        }
    }

    fn any_type(&self) -> Type {
        match self.dice.below(20) {
            7..13 if self.has_values => self.any_value(),
            0..3 => Type::Cell,
            3..5 => Type::Array(self.any_primitive()),
            5 => self.dice.pick(&[self.any_class(), Type::Object, Type::Pair]),
            6 => self.dice.pick(&[Type::Boxed(self.any_primitive()), Type::Tuple(self.any_primitive())]),
            _ => Type::Primitive(self.any_primitive()),
        }
    }
}
