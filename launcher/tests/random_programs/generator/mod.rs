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
//! write expressions, and `clock` the conditions that change. `prelude.java.in` is what all programs share.

mod classes;
mod clock;
mod dice;
mod loops;
mod primitives;
mod references;
mod statements;
mod types;

use dice::Dice;
use types::{Primitive, Type};

const TICKS: i64 = 24_000;

pub fn class_name(seed: u64) -> String {
    format!("Seed{seed}")
}

/// The source of the program for `seed`, in one file.
pub fn program(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    generator.main_class(seed);
    generator.text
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
    /// Numbers the variables and labels.
    names: usize,
    /// The length of every ordinary array.
    length: i64,
    /// Each program favours some types and statements and lacks others. That reaches corners, such as
    /// a method full of doubles, that an even mix never would.
    primitive_weights: Vec<(u32, Primitive)>,
    statement_weights: Vec<(u32, statements::Writer)>,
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
        Self {
            text: String::new(),
            indent: 0,
            names: 0,
            length: dice.between(66, 131),
            primitive_weights: primitive_weights.to_vec(),
            statement_weights: statement_weights.chain(statements::ESSENTIAL.iter().copied()).collect(),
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

    fn any_type(&self) -> Type {
        match self.dice.below(20) {
            0..3 => Type::Cell,
            3..5 => Type::Array(self.any_primitive()),
            5 => self.dice.pick(&[Type::Shape, Type::Object, Type::Pair]),
            6 => self.dice.pick(&[Type::Boxed(self.any_primitive()), Type::Tuple(self.any_primitive())]),
            _ => Type::Primitive(self.any_primitive()),
        }
    }
}
