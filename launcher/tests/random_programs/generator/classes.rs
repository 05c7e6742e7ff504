//! The layout of a program: callees, a class hierarchy, test methods, and their calls by the clock.

use super::clock::LONG_STEP;
use super::types::Primitive::{Boolean, Double, Float, Int, Long};
use super::{Body, Generator, Method, Receiver, Role, TICKS, Type, statements};

/// Subclasses that load late. `LateN` is the only class to override `soleN`.
pub const LATE_CLASSES: i64 = 2;
/// The superclass of each of `K0` to `K4`.
const SUPERCLASSES: [&str; 5] = ["Base", "K0", "K1", "Base", "K3"];
/// The nodes that a test method may evaluate for each tick of the clock.
const COST_PER_TICK: i64 = 600;
const TEST_METHODS: usize = 3;

/// How a test method gets hot.
#[derive(Clone, Copy)]
enum Pace {
    /// It is called at every tick.
    ManyCalls,
    /// It is called less often, which leaves time for longer loops.
    LongerLoops,
    /// It is called twice and runs the clock itself, so only on-stack replacement reaches it.
    OneLongLoop,
}

impl Pace {
    fn ticks_per_call(self) -> i64 {
        match self {
            Self::ManyCalls => 1,
            Self::LongerLoops => LONG_STEP,
            Self::OneLongLoop => TICKS / 2,
        }
    }
}

impl Generator {
    pub(super) fn main_class(&mut self, class: &str, seed: u64) {
        self.line(format!("public class {class} extends Prelude {{"));
        self.line(format!("static final int LENGTH = {};", self.length));
        self.line("");
        (0..self.dice.below(3)).for_each(|_| self.static_callee(self.dice.pick(&[5, 20, 40])));
        if self.has_hierarchy {
            self.hierarchy();
        }
        (0..self.dice.below(2)).for_each(|_| self.static_callee(self.dice.pick(&[30, 80, 150, 600])));
        // The call of each test method, and how far the clock moves between calls.
        let mut tests = Vec::new();
        for number in 0..TEST_METHODS {
            let pace = self.dice.weighted(&[(4, Pace::ManyCalls), (5, Pace::LongerLoops), (1, Pace::OneLongLoop)]);
            let method = self.test_method(format!("test{number}"), pace);
            tests.push((self.call_by_clock(&method), pace.ticks_per_call()));
        }
        if self.dice.chance(4) {
            tests.push((format!("n == 0 ? 0 : {}", self.initialization_race()), TICKS / 2));
        }
        self.text += &std::mem::take(&mut self.helpers);
        self.renewal();
        self.line("long call(int test, int n) {");
        for (number, (call, _)) in tests.iter().enumerate() {
            self.line(format!("if (test == {number}) return {call};"));
        }
        self.line("throw new AssertionError();");
        self.line("}");
        self.line("");
        let steps: String = tests.iter().map(|(_, step)| format!(", {step}")).collect();
        let edges_from = self.dice.pick(&[0, self.late_time()]);
        self.line("public static void main(String[] args) {");
        self.line(format!("new {class}().run({seed:#x}L, LENGTH, {edges_from}, {TICKS}{steps});"));
        self.line("}");
        self.line("}");
    }

    fn renewal(&mut self) {
        self.line("long renew() {");
        self.line(if self.has_values { "long h = Values.renew();" } else { "long h = 0;" });
        if self.has_hierarchy {
            self.line("for (Base shape : shapes) h = h * 31 + shape.state;");
            self.line("shapes = new Base[] {new K0(1), new K1(2), new K2(3), new K3(4), new K4(5)};");
            self.line("objects[2] = shapes[1]; objects[3] = shapes[4];");
        }
        self.line("return h;");
        self.line("}");
        self.line("");
    }

    /// Some signatures have more arguments than there are argument registers.
    fn signature(&mut self, prefix: &str, receiver: Receiver) -> Method {
        let count = self.dice.pick(&[0, 1, 2, 2, 3, 5, 8, 12]);
        let uniform = self.dice.chance(25).then(|| self.dice.pick(&[[Float, Double], [Int, Long]]));
        let parameter = |_| uniform.map_or_else(|| self.any_type(), |types| Type::Primitive(self.dice.pick(&types)));
        let parameters = (0..count).map(parameter).collect();
        Method { name: self.fresh_name(prefix), receiver, parameters, result: self.any_type(), cost: 0 }
    }

    /// Writes a method's first lines and starts its budget.
    fn open_method(&mut self, modifiers: &str, method: &Method, cost_limit: i64, size_limit: i64) {
        self.body =
            Body { clock: "n", result: Some(method.result), repeats: 1, cost_limit, size_limit, ..Body::default() };
        let mut parameters = String::new();
        for &ty in &method.parameters {
            let name = self.fresh_name("p");
            parameters += &format!("{ty} {name}, ");
            self.bring_into_scope(&name, ty, Role::Assignable);
        }
        self.line(format!("{modifiers} {} {}({parameters}int n) {{", method.result, method.name));
        self.line(if method.receiver == Receiver::Static { "long h = 0;" } else { "long h = state++;" });
    }

    fn close_method(&mut self, method: &Method) {
        self.fold_variables(0);
        let result = self.result(method.result);
        self.line(format!("return {result};"));
        self.line("}");
        self.line("");
    }

    /// Writes a method for others to call, and returns what a call costs.
    fn callee(&mut self, modifiers: &str, method: &Method, budget: i64) -> i64 {
        let modifiers = if self.dice.chance(10) { format!("{modifiers} synchronized") } else { modifiers.into() };
        self.open_method(&modifiers, method, budget, 120);
        self.statements(budget / 10);
        self.close_method(method);
        self.body.cost + 3
    }

    fn static_callee(&mut self, budget: i64) {
        let mut method = self.signature("callee", Receiver::Static);
        method.cost = self.callee("static", &method, budget);
        self.methods.push(method);
    }

    fn hierarchy(&mut self) {
        let receivers = [Receiver::Interface, Receiver::Virtual];
        let mut methods = receivers.map(|receiver| self.signature("method", receiver));
        self.line("interface Shape {");
        for method in methods.iter().filter(|method| method.receiver == Receiver::Interface) {
            let parameters: String =
                method.parameters.iter().enumerate().map(|(at, ty)| format!("{ty} p{at}, ")).collect();
            self.line(format!("{} {}({parameters}int n);", method.result, method.name));
        }
        self.line("}");

        self.line("static Base[] shapes = {};");
        self.line("abstract static class Base extends Stateful implements Shape {");
        self.line("Base(int state) { this.state = state; }");
        (0..LATE_CLASSES).for_each(|number| self.line(format!("int sole{number}() {{ return state + {number}; }}")));
        self.overrides(&mut methods, 100);
        for (number, superclass) in SUPERCLASSES.iter().enumerate() {
            self.line(format!("static class K{number} extends {superclass} {{"));
            self.line(format!("K{number}(int state) {{ super(state); }}"));
            self.overrides(&mut methods, 50);
        }
        for number in 0..LATE_CLASSES {
            self.line(format!("static final class Late{number} extends K{} {{", self.dice.below(5)));
            self.line(format!("static {{ sI += {number} + 1; sCell.fI++; aI[7]++; }}"));
            self.line(format!("Late{number}() {{ super(9); }}"));
            self.line("// Declared as Object, or the verifier would load this class along with its callers.");
            self.line(format!("static Object make() {{ return new Late{number}(); }}"));
            self.line(format!("int sole{number}() {{ return ~state; }}"));
            self.overrides(&mut methods, 20);
        }
        self.methods.extend(methods);
    }

    /// Ends a class, after giving it each of the methods with this chance.
    fn overrides(&mut self, methods: &mut [Method], percent: i64) {
        for method in methods {
            if self.dice.chance(percent) {
                method.cost = method.cost.max(self.callee("public", method, self.dice.pick(&[5, 15, 30])));
            }
        }
        self.line("}");
        self.line("");
    }

    fn test_method(&mut self, name: String, pace: Pace) -> Method {
        let method = Method { name, result: Type::Primitive(Long), ..self.signature("", Receiver::Static) };
        // Small methods leave a fault nowhere to hide; large ones run out of registers. All stay under the
        // 8,000 bytes at which HotSpot declines to compile.
        let size_limit = self.dice.weighted(&[(8, 10), (6, 60), (5, 150), (1, 600)]);
        self.open_method("static", &method, COST_PER_TICK * pace.ticks_per_call(), size_limit);
        self.body.harmless = matches!(pace, Pace::OneLongLoop) || self.dice.chance(15);
        for _ in 0..self.dice.between(0, size_limit / 25 + 1) {
            let ty = self.any_type();
            let value = match ty {
                Type::Primitive(primitive) => format!("a{}[n + {} & 63]", primitive.letter(), self.dice.below(64)),
                _ => self.expression(ty, 1),
            };
            self.declare(ty, &value, Role::Assignable);
        }
        (0..self.dice.below(3).min(size_limit / 50)).for_each(|_| self.local_object());
        match pace {
            Pace::ManyCalls | Pace::LongerLoops => {
                self.opening();
                if self.has_room() {
                    self.statements(40);
                }
            }
            Pace::OneLongLoop if self.dice.chance(15) => self.long_loop_in_expression(),
            Pace::OneLongLoop => self.long_loop(),
        }
        self.close_method(&method);
        method
    }

    fn opening(&mut self) {
        if self.specialities.is_empty() || self.dice.chance(40) {
            return self.dice.weighted(statements::OPENINGS)(self);
        }
        (0..3).for_each(|_| self.dice.pick(&self.specialities)(self));
    }

    /// The loop through which half the clock's range passes. Whatever was declared before it is alive, and a
    /// lock may be held, when compiled code takes over.
    fn long_loop(&mut self) {
        let (trips, locked, catches) = (Pace::OneLongLoop.ticks_per_call(), self.dice.chance(30), self.dice.chance(70));
        if locked {
            let lock = self.expression(Type::Cell, 0);
            self.line(format!("synchronized ({lock}) {{"));
        }
        if self.dice.chance(50) {
            self.line(format!("for ({} tick = n; tick < n + {trips}; tick++) {{", self.dice.word("int int long")));
            self.line("int now = (int) tick;");
        } else {
            // Entry from the inner loop of a nest gives the outer loop a second way in.
            self.line(format!(
                "for (int outer = n; outer < n + {trips}; outer += 100) for (int inner = 0; inner < 100; inner++) {{"
            ));
            self.line("int now = outer + inner;");
        }
        self.line("if ((now & 127) == 0) h = checkpoint(h, now);");
        (self.body.clock, self.body.result, self.body.repeats, self.body.harmless) = ("now", None, trips, !catches);
        self.line(if catches { "try {" } else { "{" });
        self.scope(|this| {
            this.opening();
            this.statements(30);
        });
        self.line(if catches { "} catch (RuntimeException e) { h = h * 31 + kind(e); }" } else { "}" });
        (self.body.clock, self.body.repeats, self.body.harmless) = ("n", 1, true);
        self.line("}");
        if locked {
            self.line("}");
        }
    }

    /// Compiled code takes over with operands on the stack. A `try` or a lock in it would have javac spill those.
    fn long_loop_in_expression(&mut self) {
        let (trips, waiting) = (Pace::OneLongLoop.ticks_per_call(), self.primitive(self.any_number(), 1));
        self.line(format!("sCell.fD += {waiting} + switch (n) {{"));
        self.line("default -> {");
        self.line(format!("for (int now = n; now < n + {trips}; now++) {{"));
        self.body.clock = "now";
        self.repeated(trips, |this| (0..3).for_each(|_| this.sample()));
        self.body.clock = "n";
        self.line("}");
        self.line("yield (int) h;");
        self.line("}");
        self.line("};");
    }

    fn call_by_clock(&mut self, method: &Method) -> String {
        self.body = Body { clock: "n", harmless: true, repeats: 1, cost_limit: 100, ..Body::default() };
        let mut arguments = String::new();
        for &ty in &method.parameters {
            arguments += &match ty {
                Type::Primitive(Boolean) => "anyLong() < 0, ".into(),
                Type::Primitive(number) if number.is_floating() => format!("({number}) anyDouble(n), "),
                Type::Primitive(number) => format!("({number}) anyLong(), "),
                _ => self.existing(ty) + ", ",
            };
        }
        format!("{}({arguments}n)", method.name)
    }
}
