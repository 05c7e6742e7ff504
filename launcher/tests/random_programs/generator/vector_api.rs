//! Methods that compute with the Vector API. Their vectors pass through loops and merges, and are live
//! where the code allocates or deoptimizes.

use std::sync::LazyLock;

use harness::{jdk, releases};

use super::Generator;

static HAS_NEWER: LazyLock<bool> = LazyLock::new(|| jdk::home().is_ok_and(|home| releases::is_release(&home, 25)));

/// The name of a vector's class, of its lanes' box and of their type.
const LANES: [[&str; 3]; 6] = [
    ["Byte", "Byte", "byte"],
    ["Short", "Short", "short"],
    ["Int", "Integer", "int"],
    ["Long", "Long", "long"],
    ["Float", "Float", "float"],
    ["Double", "Double", "double"],
];

/// In a form, `#v` is a vector, `#m` a mask, `#s` a scalar and `#o` another species. `$S` is the species, `$V` the
/// vector's class, `$A` an array and `$O` stands for `VectorOperators`.
#[rustfmt::skip]
const VECTORS: &[&str] = &[
    "#v.add(#v)", "#v.sub(#v, #m)", "#v.mul(#v)", "#v.min(#v)", "#v.max(#v)", "#v.neg()", "#v.abs()", "#v.add(#s)",
    "#v.blend(#v, #m)", "$V.broadcast($S, #s)", "$V.fromArray($S, $A, n & 7)", "$V.fromArray($S, $A, i, #m)",
    "#v.withLane(1, #s)", "#v.rearrange($S.iotaShuffle(n & 3, 1, true))", "(($V) #v.castShape(#o, 0).castShape($S, 0))",
    "$V.fromArray($S, $A, n & 3, Lanes.Map, 0)", "$V.fromArray($S, $A, 0, Lanes.Map, 1, #m)",
    "(($V) #v.reinterpretAsBytes().reinterpretShape($S, 0))",
];
#[rustfmt::skip]
const INTEGRAL: &[&str] = &[
    "#v.and(#v)", "#v.or(#v)", "#v.lanewise($O.XOR, #v)", "#v.lanewise($O.LSHL, 3)", "#v.lanewise($O.ASHR, 5)",
    "#v.lanewise($O.LSHR, n)", "#v.lanewise($O.ASHR, #v)", "#v.lanewise($O.ROL, 2)", "#v.lanewise($O.ROR, n)",
];
/// What JDK 25 has beside those, for all lanes and for integers.
const NEWER: &[&str] = &["#v.compress(#m)", "#v.expand(#m)", "#v.blend(#v, $S.indexInRange(i, n & 15))"];
#[rustfmt::skip]
const NEWER_INTEGRAL: &[&str] = &[
    "#v.lanewise($O.BIT_COUNT)", "#v.lanewise($O.REVERSE_BYTES)", "#v.lanewise($O.UMIN, #v)", "#v.selectFrom(#v, #v)",
    "#v.blend(#v, #v.compare($O.UGE, #v))", "#v.and(#s).selectFrom(#v)",
];
const FLOATING: &[&str] = &["#v.div(#v)", "#v.sqrt()", "#v.fma(#v, #v)"];
#[rustfmt::skip]
const MASKS: &[&str] = &[
    "#v.lt(#v)", "#v.eq(#v)", "#v.compare($O.NE, #v)", "#v.compare($O.GE, #v, #m)", "#v.compare($O.GT, #s)", "#m.not()",
    "#m.and(#m)", "#m.or(#m)", "VectorMask.fromArray($S, Lanes.Boolean, n & 7)", "VectorMask.fromLong($S, n * 0x9e3779b97f4a7c15L)",
];
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "a = #v;", "b = #v;", "m = #m;", "if (?) a = #v;", "if (?) { b = #v; m = #m; }", "#v.intoArray(out, i);",
    "#v.intoArray(out, 3, #m);", "#v.intoArray(out, i, Lanes.Map, 0);", "h += #m.laneIsSet(1) ? 1 : 0;",
    "h += (long) #v.reduceLanes($O.ADD);", "h ^= (long) #v.reduceLanes($O.MAX, #m);",
    "h += (long) #v.reduceLanes($O.MUL, #m) + (long) #v.reduceLanes($O.MIN, #m);", "h += (long) #v.lane(1);",
    "h += #m.trueCount() + 3 * #m.firstTrue() + 5 * #m.lastTrue();", "h += #m.anyTrue() ? 1 : #m.allTrue() ? 2 : 3;",
    "h ^= #m.toLong();", "if (?) kept = new Object[] {a, m};", "if (?) h += b.toString().length();",
];

impl Generator {
    pub(super) fn vector_api_call(&mut self) {
        if !self.afford(100) {
            return self.assignment();
        }
        let (name, clock, [class, boxed, lane]) = (self.fresh_name("vectors"), self.body.clock, self.dice.pick(&LANES));
        // The library's own code is slow.
        self.line(format!("if ({clock} % 3 == 0) h += {name}({clock});"));
        let species = format!("{class}Vector.SPECIES_{}", self.dice.pick(&[128, 256, 256, 512]));
        let names = [
            ("$S", species),
            ("$V", format!("{class}Vector")),
            ("$A", format!("Lanes.{class}")),
            ("$O", "VectorOperators".into()),
        ];
        self.helper_method(|this| {
            let mut lines = vec![
                format!("static long {name}(int n) {{"),
                "$V a = $V.fromArray($S, $A, n & 7), b = $V.fromArray($S, $A, 9);".into(),
                format!("VectorMask<{boxed}> m = a.lt(b);"),
                format!("{lane}[] out = new {lane}[Lanes.LENGTH];"),
                "Object[] kept = {a, m};".into(),
                "long h = 0;".into(),
                "for (int i = 0; i < 2 + (n & 1); i++) {".into(),
            ];
            lines.extend((0..this.dice.between(2, 6)).map(|_| this.vector_form(STATEMENTS, lane, 2)));
            lines.push("}".into());
            lines.push("return h + java.util.Arrays.deepHashCode(new Object[] {out, a.toArray(), m.toArray(), (($V) kept[0]).toArray()});".into());
            lines.push("}".into());
            for line in lines {
                this.line(names.iter().fold(line, |line, (name, text)| line.replace(name, text)));
            }
        });
    }

    /// One of `forms`, with its holes filled by expressions that are at most `depth` deep.
    fn vector_form(&self, forms: &[&str], lane: &str, depth: usize) -> String {
        let form = self.dice.pick(forms).replace("(?)", &format!("({})", self.now_and_then()));
        let (own, newer) =
            if matches!(lane, "float" | "double") { (FLOATING, NEWER) } else { (INTEGRAL, NEWER_INTEGRAL) };
        let choices = [VECTORS, VECTORS, own, VECTORS, own, NEWER, newer];
        let choices = &choices[..if *HAS_NEWER { 7 } else { 5 }];
        let mut parts = form.split('#');
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |text, part| {
            let (hole, rest) = part.split_at(1);
            let filling = match (hole, depth > 0 && self.dice.chance(70)) {
                ("v", true) => self.vector_form(self.dice.pick(choices), lane, depth - 1),
                ("v", false) => self.dice.word("a b").into(),
                ("m", true) => self.vector_form(MASKS, lane, depth - 1),
                ("m", false) => "m".into(),
                ("s", _) => format!("({lane}) (n - {})", self.dice.below(2000)),
                _ => format!("{}Vector.SPECIES_{}", self.dice.pick(&LANES)[0], self.dice.pick(&[128, 256, 512])),
            };
            text + &filling + rest
        })
    }
}
