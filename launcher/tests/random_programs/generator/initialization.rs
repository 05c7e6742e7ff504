//! A loop that uses a class while another thread initializes it. `java/Initialization.java` has the protocol.

use super::types::Primitive::{Int, Long};
use super::{Generator, Type};

impl Generator {
    /// Writes the class and the loop, and gives an expression that runs them. It must be evaluated only once.
    pub(super) fn initialization_race(&mut self) -> String {
        let (slow, race, ty) = (self.fresh_name("Slow"), self.fresh_name("Race"), self.any_primitive());
        let (value, constant) = (self.literal(ty), self.literal(Long));
        self.line(format!("static class {slow} {{"));
        self.line(format!("static {ty} number; static int[] row; static Link link; static final long FIXED;"));
        self.line("static {");
        self.line("long warm = Initialization.letReaderStart();");
        self.line(format!("number = {value}; row = Link.ROWS[0]; link = Link.LINKS[1]; FIXED = warm ^ {constant};"));
        self.line("}");
        self.line("final long copy = FIXED;");
        self.line("static long read() { return FIXED; }");
        self.line("}");

        let number = Type::Primitive(ty).checksum("#.number");
        let uses = [
            &number,
            &number,
            "#.FIXED",
            "#.read()",
            "new #().copy",
            "(#.row == null ? 1 : #.row[3])",
            "(#.link instanceof Link.Heavy heavy ? heavy.weight : 1)",
        ];
        self.line(format!("static final class {race} extends Initialization {{"));
        self.line(format!("public void run() {{ {slow}.read(); }}"));
        self.line("long loop(int trips, int first) {");
        self.line("long h = trips, sum = 0;");
        self.line(format!("for ({} i = 0; i < trips; i++) {{", self.dice.pick(&[Int, Int, Long])));
        self.line("h = h * h + i;");
        self.line(format!("if (i >= first && (i & {}) == 0) {{", self.dice.word("0 1 7 7 15")));
        self.line(format!("sum += {};", self.dice.pick(&uses).replace('#', &slow)));
        self.line("}");
        self.line("}");
        self.line("return h + sum;");
        self.line("}");
        self.line("}");
        format!("new {race}().race()")
    }
}
