//! Expressions that make, choose, test and call through references.

use super::classes::LATE_CLASSES;
use super::types::Primitive::{self, Boolean, Double, Int, Long};
use super::{Generator, Method, Receiver, Role, Type};

impl Generator {
    /// An expression of any type. Only an `Object` or a value may be null.
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> String {
        if let Type::Primitive(primitive) = ty {
            return self.primitive(primitive, depth);
        }
        self.charge(1);
        let depth = if self.allowance() > 0 { depth } else { 0 };
        match (self.readable(ty), self.dice.below(100)) {
            (Some(variable), roll) if depth == 0 || roll < 50 => variable,
            (_, 50..62) if depth > 0 => self.choice(ty, depth - 1),
            (_, 62..72) if depth > 0 => self.call(ty, depth - 1).unwrap_or_else(|| self.existing(ty)),
            _ if depth > 0 && self.dice.chance(55) => self.allocation(ty, depth - 1),
            _ => self.existing(ty),
        }
    }

    /// A reference that is about to be used, and that is seldom null.
    pub(super) fn dereferenced(&mut self, ty: Type, depth: usize) -> String {
        match self.variable(|variable| variable.ty == ty && variable.role == Role::Fragile) {
            Some(fragile) if self.dice.chance(50) => fragile.name,
            _ => {
                let reference = self.expression(ty, depth);
                self.sabotaged(3, reference, "null")
            }
        }
    }

    pub(super) fn choice(&mut self, ty: Type, depth: usize) -> String {
        format!("({} ? {} : {})", self.condition(depth), self.expression(ty, depth), self.expression(ty, depth))
    }

    /// A reference from the shared state, where that has one of this type.
    pub(super) fn existing(&mut self, ty: Type) -> String {
        self.charge(2);
        match (ty, self.dice.below(10)) {
            (Type::Array(element), 0..3) if element.has_grid() => {
                format!("g{}[{} & 3]", element.letter(), self.primitive(Int, 0))
            }
            // Which arrays are aliases changes during the run.
            (Type::Array(element), 3) => format!("({1} ? a{0} : b{0})", element.letter(), self.late()),
            (Type::Array(element), _) => format!("{}{}", self.dice.word("a b"), element.letter()),
            (Type::Cell, 0..3) => "sCell".into(),
            (Type::Cell, 3) => match (self.readable(Type::Cell), self.readable(Type::Pair)) {
                (_, Some(pair)) => format!("{pair}.cell"),
                (Some(cell), _) => format!("({cell}.next == null ? {cell} : {cell}.next)"),
                _ => "cells[3]".into(),
            },
            (Type::Cell, 4) if !self.body.harmless => {
                let cell = format!("(Object) {}", self.expression(Type::Cell, 0));
                format!("((Cell) {})", self.sabotaged(70, cell, "LATIN"))
            }
            (Type::Cell, _) => format!("cells[{}]", self.selector(4)),
            // Loading the class breaks what the compiler assumed about the hierarchy.
            (Type::Shape, 0) => {
                format!("({} ? (Base) Late{}.make() : shapes[0])", self.late(), self.dice.below(LATE_CLASSES))
            }
            (Type::Shape, _) => format!("shapes[{}]", self.selector(5)),
            (Type::Value(layout), _) => self.existing_value(layout),
            (Type::Object, 0..2) => "sObject".into(),
            (Type::Object, _) => format!("objects[{}]", self.selector(8)),
            _ => self.allocation(ty, 0),
        }
    }

    pub(super) fn allocation(&mut self, ty: Type, depth: usize) -> String {
        self.charge(6);
        match ty {
            Type::Boxed(value) => format!("{}.valueOf({})", value.boxed(), self.primitive(value, depth)),
            Type::Array(element) if self.afford(40) => match self.dice.below(6) {
                0 => format!("(new {element}[2][LENGTH])[{} & 1]", self.body.clock),
                1 | 2 => format!("(new {element}[{}])", self.sabotaged(25, "LENGTH".into(), "-1")),
                _ => format!("{}.clone()", self.expression(ty, 0)),
            },
            Type::Array(_) => self.existing(ty),
            Type::Tuple(element) if self.dice.chance(40) => format!("(new {element}[4])"),
            Type::Tuple(element) => {
                format!(
                    "(new {element}[] {{{}}})",
                    [depth, 0, 0, 0].map(|depth| self.primitive(element, depth)).join(", ")
                )
            }
            Type::Cell => match self.dice.below(6) {
                0 => format!("((Cell) new SubCell({}))", self.primitive(Int, depth)),
                1 => format!("{}.link({})", self.allocation(ty, 0), self.expression(ty, depth)),
                _ => format!("new Cell({})", [Int, Long, Double].map(|field| self.primitive(field, depth)).join(", ")),
            },
            Type::Pair => {
                format!("new Pair({}, {})", self.primitive(Long, depth), self.expression(Type::Cell, depth + 1))
            }
            Type::Shape => format!("((Base) new K{}({}))", self.dice.below(5), self.primitive(Int, depth)),
            Type::Value(layout) => self.new_value(layout, depth),
            Type::Object => {
                let boxed = Type::Boxed(self.any_primitive());
                let actual = self.dice.pick(&[Type::Cell, self.any_class(), Type::Array(Int), boxed]);
                format!("((Object) {})", self.expression(actual, depth + 1))
            }
            Type::Primitive(_) | Type::IntOperator | Type::DoubleOperator | Type::Mapper => {
                unreachable!("these come from literals and lambda statements")
            }
        }
    }

    /// A primitive that tells something about a reference, if there is a way to get one of this type.
    pub(super) fn observation(&mut self, ty: Primitive, depth: usize) -> Option<String> {
        self.charge(3);
        Some(match (ty, self.dice.below(10)) {
            (Boolean, 0..5) => {
                let class = match self.has_hierarchy && self.dice.chance(50) {
                    true => self.dice.word("Shape Base K0 K1 K3"),
                    false => {
                        self.dice.word("Cell SubCell Pair Measured Number Integer Comparable int[] Object[] Cell[]")
                    }
                };
                format!("({} instanceof {class})", self.expression(Type::Object, depth + 1))
            }
            (Boolean, 5) => format!("({} == null)", self.expression(Type::Object, depth)),
            (Boolean, 6) if self.has_hierarchy => {
                format!("({}.getClass() == K{}.class)", self.expression(Type::Shape, depth), self.dice.below(5))
            }
            (Boolean, 7) if self.afford(20) => format!("Thread.holdsLock({})", self.expression(Type::Cell, 0)),
            (Boolean, _) => {
                format!("({} == {})", self.expression(Type::Cell, depth), self.expression(Type::Cell, depth))
            }
            (Int, 0) => format!("{}.length", self.dereferenced(Type::Array(self.any_primitive()), depth)),
            (Int, 1) if self.has_hierarchy => format!("{}.state", self.dereferenced(Type::Shape, depth)),
            (Int, 7) => format!("{}.getAsInt()", self.dereferenced(Type::Cell, depth)),
            (Int, 2..4) => format!("{}.bump({})", self.dereferenced(Type::Cell, depth), self.primitive(Int, depth)),
            (Int, 4..6) if self.has_hierarchy => {
                format!("{}.sole{}()", self.dereferenced(Type::Shape, depth), self.dice.below(LATE_CLASSES))
            }
            (Int, 6) => {
                let (object, cell) = (self.expression(Type::Object, depth + 1), self.fresh_name("c"));
                // Without the cast, javac 17 refuses this as an argument of a handle's method.
                format!("((int) ({object} instanceof Cell {cell} ? {cell}.fI : {}))", self.primitive(Int, 0))
            }
            (Long, 0..2) => format!("{}.number", self.dereferenced(Type::Pair, depth)),
            (Long, 2..4) if self.afford(40) => {
                let (value, cell) = (self.primitive(Long, depth), self.expression(Type::Cell, depth));
                format!("descend({} & 3, {value}, {cell})", self.body.clock)
            }
            (Int, _) => self.application(Type::IntOperator, &[Int, Long], depth)?,
            (Long, _) => self.application(Type::Mapper, &[Int], depth)? + ".longValue()",
            (Double, _) => self.application(Type::DoubleOperator, &[Double, Int], depth)?,
            _ => return None,
        })
    }

    fn application(&mut self, interface: Type, parameters: &[Primitive], depth: usize) -> Option<String> {
        let lambda = self.readable(interface).filter(|_| self.afford(15))?;
        let arguments: Vec<_> = parameters.iter().map(|&parameter| self.primitive(parameter, depth)).collect();
        Some(format!("{lambda}.apply({})", arguments.join(", ")))
    }

    /// A call that gives a `result`, if the budget allows one.
    pub(super) fn call(&mut self, result: Type, depth: usize) -> Option<String> {
        let method = self.callable(|method| method.result == result)?;
        Some(self.call_of(&method, depth))
    }

    pub(super) fn callable(&self, fits: impl Fn(&Method) -> bool) -> Option<Method> {
        let fitting: Vec<_> =
            self.methods.iter().filter(|method| fits(method) && method.cost <= self.allowance()).collect();
        (!fitting.is_empty() && !self.body.harmless).then(|| self.dice.pick(&fitting).clone())
    }

    pub(super) fn call_of(&mut self, method: &Method, depth: usize) -> String {
        self.charge(method.cost);
        let receiver = match method.receiver {
            Receiver::Static => String::new(),
            Receiver::Virtual => format!("{}.", self.dereferenced(Type::Shape, depth)),
            Receiver::Interface => format!("((Shape) {}).", self.dereferenced(Type::Shape, depth)),
        };
        let depth = if method.parameters.len() > 4 { depth.min(1) } else { depth };
        let mut arguments: Vec<_> = method.parameters.iter().map(|&ty| self.expression(ty, depth)).collect();
        arguments.push(self.body.clock.into());
        format!("{receiver}{}({})", method.name, arguments.join(", "))
    }
}
