//! The layout of a program: callees, a class hierarchy, test methods, and the drivers that run the clock.

use super::clock::LONG_STEP;
use super::types::Primitive::{Boolean, Double, Float, Int, Long};
use super::{Body, Generator, Method, Receiver, Role, TICKS, Type, class_name};

/// Subclasses that load late. `LateN` is the only class to override `soleN`.
pub const LATE_CLASSES: i64 = 4;
/// The superclass of each of `K0` to `K4`.
const SUPERCLASSES: [&str; 5] = ["Base", "K0", "K1", "Base", "K3"];
/// The nodes that a test method may evaluate for each tick of the clock.
const COST_PER_TICK: i64 = 600;
const TEST_METHODS: usize = 6;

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
    pub(super) fn main_class(&mut self, seed: u64) {
        self.line(format!("public class {} {{", class_name(seed)));
        self.line(format!("static final int LENGTH = {};", self.length));
        self.line(format!("static final int EDGES_FROM = {};", self.dice.pick(&[0, self.late_time()])));
        include_str!("prelude.java.in").lines().for_each(|line| self.line(line.trim_start()));
        self.line("");
        (0..4).for_each(|_| self.static_callee(self.dice.pick(&[5, 20, 40])));
        self.hierarchy();
        (0..4).for_each(|_| self.static_callee(self.dice.pick(&[30, 80, 150, 600])));
        for number in 0..TEST_METHODS {
            let pace = self.dice.weighted(&[(4, Pace::ManyCalls), (4, Pace::LongerLoops), (2, Pace::OneLongLoop)]);
            let method = self.test_method(format!("test{number}"), pace);
            self.driver(&method, pace, seed);
        }
        self.line("public static void main(String[] args) {");
        (0..TEST_METHODS).for_each(|number| self.line(format!("drive_test{number}();")));
        self.line("}");
        self.line("}");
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
        let receivers = [Receiver::Interface, Receiver::Interface, Receiver::Virtual, Receiver::Virtual];
        let mut methods = receivers.map(|receiver| self.signature("method", receiver));
        self.line("interface Shape {");
        for method in methods.iter().filter(|method| method.receiver == Receiver::Interface) {
            let parameters: String =
                method.parameters.iter().enumerate().map(|(at, ty)| format!("{ty} p{at}, ")).collect();
            self.line(format!("{} {}({parameters}int n);", method.result, method.name));
        }
        self.line("}");

        self.line("abstract static class Base implements Shape {");
        self.line("int state;");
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
        self.open_method("static", &method, COST_PER_TICK * pace.ticks_per_call(), self.dice.pick(&[200, 500, 800]));
        self.body.harmless = matches!(pace, Pace::OneLongLoop) || self.dice.chance(15);
        for _ in 0..self.dice.pick(&[2, 4, 6, 10, 24]) {
            let ty = self.any_type();
            let value = match ty {
                Type::Primitive(primitive) => format!("a{}[n + {} & 63]", primitive.letter(), self.dice.below(64)),
                _ => self.expression(ty, 1),
            };
            self.declare(ty, &value, Role::Assignable);
        }
        (0..self.dice.below(3)).for_each(|_| self.local_object());
        match pace {
            Pace::ManyCalls => self.statements(40),
            Pace::LongerLoops => {
                self.dice.pick(&[Self::counted_loop, Self::odd_loop, Self::vector_loop, Self::vector_loop])(self);
                self.statements(40);
            }
            Pace::OneLongLoop => self.long_loop(),
        }
        self.close_method(&method);
        method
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
                "for (int outer = n; outer < n + {trips}; outer += 1000) for (int inner = 0; inner < 1000; inner++) {{"
            ));
            self.line("int now = outer + inner;");
        }
        self.line("if ((now & 1023) == 0) h = checkpoint(h, now);");
        (self.body.clock, self.body.result, self.body.repeats, self.body.harmless) = ("now", None, trips, !catches);
        self.line(if catches { "try {" } else { "{" });
        self.scope(|this| this.statements(30));
        self.line(if catches { "} catch (RuntimeException e) { h = h * 31 + kind(e); }" } else { "}" });
        (self.body.clock, self.body.repeats, self.body.harmless) = ("n", 1, true);
        self.line("}");
        if locked {
            self.line("}");
        }
    }

    fn driver(&mut self, method: &Method, pace: Pace, seed: u64) {
        let step = pace.ticks_per_call();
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
        let name = &method.name;
        self.line(format!("static void drive_{name}() {{"));
        self.line(format!("randomState = {seed:#x}L;"));
        self.line("refresh(0);");
        self.line("long checksum = 0;");
        self.line("int calls = 0, thrown = 0;");
        self.line(format!("for (int n = 0; n < {TICKS}; n += {step}, calls++) {{"));
        self.line("try {");
        self.line(format!("checksum = Long.rotateLeft(checksum, 5) * 31 + {name}({arguments}n);"));
        self.line("} catch (RuntimeException e) {");
        self.line("checksum = checksum * 31 + kind(e);");
        self.line("thrown++;");
        self.line("}");
        self.line(format!("if (n % 512 < {step}) checksum = checkpoint(checksum, n);"));
        self.line("}");
        self.line(format!("report(\"{name}\", checksum, calls, thrown);"));
        self.line("}");
        self.line("");
    }
}
