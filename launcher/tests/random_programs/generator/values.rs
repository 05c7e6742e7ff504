//! Value objects: made, read, stored in flat places and compared. `java/Values.java` has the classes.

use super::types::Layout;
use super::types::Primitive::{self, Boolean, Byte, Char, Double, Float, Int, Long, Short};
use super::{Generator, Role, Type};

impl Generator {
    pub(super) fn any_value(&self) -> Type {
        Type::Value(self.dice.pick(&[Layout::Small, Layout::Small, Layout::Mixed, Layout::Wide, Layout::Nested]))
    }

    pub(super) fn new_value(&mut self, layout: Layout, depth: usize) -> String {
        let (class, number) = (Type::Value(layout), Type::Primitive);
        let parts = match layout {
            _ if self.dice.chance(10) => return format!("(({class}) null)"),
            Layout::Wide if self.dice.chance(20) => {
                let [wide, small] = [layout, Layout::Small].map(|layout| self.present_value(layout, depth));
                return format!("{class}.sum({wide}, {small})");
            }
            Layout::Small => vec![number(Short), number(Byte)],
            Layout::Mixed => vec![number(Float), number(Char), number(Boolean)],
            Layout::Wide => vec![number(Long), number(Double), number(Int)],
            Layout::Nested => vec![Type::Value(Layout::Small), Type::Cell, Type::Value(Layout::Wide)],
        };
        let parts: Vec<_> = parts.into_iter().map(|part| self.expression(part, depth)).collect();
        format!("new {class}({})", parts.join(", "))
    }

    /// A field or an element, to read or to write.
    pub(super) fn place_of_value(&mut self, layout: Layout) -> String {
        let field = layout.name().to_lowercase();
        match self.dice.chance(40) {
            true => format!("Values.shelf.{field}"),
            false => format!("Values.{field}s[{}]", self.selector(4)),
        }
    }

    pub(super) fn existing_value(&mut self, layout: Layout) -> String {
        match (layout, self.dice.below(6)) {
            (Layout::Small | Layout::Wide, 0 | 1) => {
                format!("{}.{}()", self.present_value(Layout::Nested, 0), layout.name().to_lowercase())
            }
            (Layout::Small, 2) => format!("((Values.Small) {})", self.rack_element()),
            _ => self.place_of_value(layout),
        }
    }

    /// An element of an array that may or may not be flat.
    fn rack_element(&self) -> String {
        format!("Values.racks[{}][{}]", self.selector(3), self.selector(4))
    }

    /// A value that is not null.
    fn present_value(&mut self, layout: Layout, depth: usize) -> String {
        format!("{}.or({})", Type::Value(layout), self.expression(Type::Value(layout), depth))
    }

    pub(super) fn part_of_value(&mut self, ty: Primitive, depth: usize) -> String {
        let (layout, part) = match ty {
            Long if self.dice.chance(50) => {
                let value = self.any_value();
                let (value, name) = (self.expression(value, depth), self.fresh_name("m"));
                return format!("((long) ((Object) {value} instanceof Measured {name} ? {name}.measure() : 0L))");
            }
            Short => (Layout::Small, "s"),
            Byte => (Layout::Small, "b"),
            Float => (Layout::Mixed, "f"),
            Char => (Layout::Mixed, "c"),
            Boolean => (Layout::Mixed, "z"),
            Long => (Layout::Wide, "j"),
            Double => (Layout::Wide, "d"),
            Int => (Layout::Wide, "i"),
        };
        let value = self.present_value(layout, depth);
        format!("{}.{part}()", self.sabotaged(5, value, "null"))
    }

    pub(super) fn value_statement(&mut self) {
        self.charge(6);
        let ty @ Type::Value(layout) = self.any_value() else { unreachable!("it is a value") };
        match self.dice.below(10) {
            0..2 => {
                let (place, value) = (self.place_of_value(layout), self.expression(ty, 2));
                self.line(format!("{place} = {value};"));
            }
            2 => {
                let value = self.expression(Type::Value(Layout::Small), 1);
                self.line(format!("{} = {value};", self.rack_element()));
            }
            3..6 => self.compare_values(ty),
            6 => self.carry_value(ty),
            8 => self.late_object(),
            7 => self.library_call(super::library::ON_VALUES),
            _ => {
                let value = self.expression(ty, 2);
                self.declare(ty, &value, Role::Assignable);
            }
        }
    }

    /// Only Derny compares values by their fields, so the oracle is given a method that does the same.
    fn compare_values(&mut self, ty: Type) {
        let [left, right] = [(); 2].map(|()| {
            let declared = if self.dice.chance(35) { Type::Object } else { ty };
            let value = match (declared, self.expression(ty, 1)) {
                (Type::Object, value) if self.dice.chance(70) => format!("{} ? {value} : sCell", self.condition(1)),
                (_, value) => value,
            };
            self.declare(declared, &value, Role::Assignable)
        });
        self.line(format!("if (Values.HAVE_NO_IDENTITY ? {left} == {right} : Values.same({left}, {right})) h ^= 77;"));
    }

    /// A value that goes round a loop, and is replaced on some trips.
    fn carry_value(&mut self, ty: Type) {
        let (first, i) = (self.expression(ty, 1), self.fresh_name("i"));
        let carried = self.declare(if self.dice.chance(20) { Type::Object } else { ty }, &first, Role::Assignable);
        self.line(format!("for (int {i} = {} & 3; {i} > 0; {i}--) {{", self.body.clock));
        self.repeated(3, |this| {
            let (condition, next) = (this.toss(), this.expression(ty, 2));
            this.line(format!("if ({condition}) {carried} = {next};"));
            this.statements(1);
        });
        self.line("}");
    }
}
