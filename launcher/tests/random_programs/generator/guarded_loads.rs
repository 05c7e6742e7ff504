//! Chains of loads that are safe only below their tests, inside loops that invite a compiler to move them.
//!
//! A chain starts at a reference that is usually sound and now and then null, short or of another class. Each step
//! either tests something about the place reached, loads through it, or opens a loop, so tests and loops nest in any
//! order. Nothing in a chain changes from trip to trip. `java/Link.java` has the structures.

use super::types::Primitive::Int;
use super::{Generator, Role, Type};

/// How chains end. `#` is the last place, and `@` a valid index into it.
const USES_OF_INTS: &[&str] = &["#[@]", "#[@]", "#[@]", "#[@]", "#[@]", "#.length", "#.clone()[@]", "(#[@] += 0)"];
const USES_OF_LINK: &[&str] = &["#.weight", "#.weight", "#.weight", "#.weigh()", "#.numbers.length", "(#.weight += 0)"];
/// Arithmetic that is safe, or has a cheaper form, only below its test.
const GUARDED_ARITHMETIC: &[&str] = &[
    "if (# != 0) h += 1000 / #;",
    "if (# > 0) h += Integer.MIN_VALUE % #;",
    "h += # >= 0 ? # / 4 + # % 8 : #;",
    "if (# >= 0) h += # / 7; else h -= # / 7;",
    "if (# >= 0 && # < 8) h += Link.TABLE[#].next.weight;",
    "if (# >= 0 && # < 128) h += (byte) #; else h ^= (byte) #;",
];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Object,
    Objects,
    Links,
    Link,
    Heavy,
    Ints,
}

impl Class {
    fn name(self) -> &'static str {
        match self {
            Self::Object => "Object",
            Self::Objects => "Object[]",
            Self::Links => "Link[]",
            Self::Link => "Link",
            Self::Heavy => "Link.Heavy",
            Self::Ints => "int[]",
        }
    }

    /// The array of samples in `Link`, and its length.
    fn samples(self) -> (&'static str, i64) {
        match self {
            Self::Object => ("THINGS", 9),
            Self::Objects => ("ARRAYS", 8),
            Self::Links => ("TABLES", 7),
            Self::Link | Self::Heavy => ("LINKS", 5),
            Self::Ints => ("ROWS", 5),
        }
    }

    fn subclasses(self) -> &'static [Self] {
        match self {
            Self::Object => &[Self::Link, Self::Link, Self::Links, Self::Objects, Self::Ints, Self::Heavy],
            Self::Objects => &[Self::Links],
            Self::Link => &[Self::Heavy],
            Self::Links | Self::Heavy | Self::Ints => &[],
        }
    }

    fn is_array(self) -> bool {
        matches!(self, Self::Objects | Self::Links | Self::Ints)
    }
}

/// A reference, and what the tests so far have shown about it.
#[derive(Clone)]
struct Place {
    text: String,
    class: Class,
    is_non_null: bool,
    /// The number that a fresh array was made with.
    size: Option<String>,
    valid_index: Option<String>,
}

impl Place {
    fn new(text: String, class: Class) -> Self {
        Self { text, class, is_non_null: false, size: None, valid_index: None }
    }
}

/// What is left of a chain.
#[derive(Clone)]
struct Chain {
    place: Place,
    /// An `int` that is usually a valid index.
    index: String,
    loads_left: i64,
    loops: usize,
    /// Whether the innermost block is a loop's body.
    may_jump: bool,
}

impl Generator {
    pub(super) fn guarded_load(&mut self) {
        if !self.afford(10) {
            return self.assignment();
        }
        let class =
            self.dice.pick(&[Class::Object, Class::Objects, Class::Links, Class::Links, Class::Link, Class::Ints]);
        if self.dice.chance(30) {
            return self.guarded_load_in_callee(class);
        }
        let (place, index) = (self.root(class), self.doubtful_index());
        self.start_chain(place, index);
    }

    /// Two callers share the callee's profile, so a path that one of them never takes is compiled for it too.
    fn guarded_load_in_callee(&mut self, class: Class) {
        let (name, is_indirect) = (self.fresh_name("walk"), self.dice.chance(50));
        let (parameter, index) = if is_indirect { ("Cell cursor", "cursor.fI") } else { ("int index", "index") };
        let cost = self.helper_method(|this| {
            this.line(format!("static long {name}({} root, {parameter}, int n) {{", class.name()));
            this.line("long h = 0;");
            this.start_chain(Place::new("root".into(), class), index.into());
            this.line("return h;");
            this.line("}");
        });
        self.charge(cost);
        let call = |this: &mut Self| {
            let (root, mut index) = (this.root(class).text, this.doubtful_index());
            if is_indirect {
                let cursor = this.fresh_name("x");
                this.line(format!("Cell {cursor} = new Cell({index}, 0, 0);"));
                this.memory_barrier();
                index = cursor;
            }
            this.line(format!("h = h * 31 + {name}({root}, {index}, {});", this.body.clock));
        };
        self.line(format!("if ({}) {{", self.now_and_then()));
        self.scope(call);
        self.line("} else {");
        self.scope(call);
        self.line("}");
    }

    fn root(&mut self, class: Class) -> Place {
        let (name, (samples, count), clock) = (self.fresh_name("x"), class.samples(), self.body.clock);
        let known = |text| Place { is_non_null: true, ..Place::new(text, class) };
        match self.dice.below(10) {
            0 | 1 if class == Class::Links => known("Link.TABLE".into()),
            0..4 if class.is_array() => {
                let (size, rare) = (self.fresh_name("size"), self.now_and_then());
                self.line(match self.dice.below(3) {
                    0 => format!("int {size} = {rare} ? {} : 8;", self.dice.word("0 0 1 2")),
                    1 => format!("int {size} = ({rare} ? 0 : sI | 8) & 8;"),
                    _ => format!("int {size} = {clock} & {};", self.dice.word("8 7 4 12")),
                });
                let element = if class == Class::Ints { "int" } else { "Link" };
                self.line(format!("{} {name} = new {element}[{size}];", class.name()));
                if class != Class::Ints && self.dice.chance(70) {
                    self.line(format!("Arrays.fill({name}, Link.LINKS[0]);"));
                }
                Place { size: Some(size), ..known(name) }
            }
            _ => {
                let usual = if self.dice.chance(60) { "0".into() } else { format!("{clock} & 1") };
                let odd = match self.dice.chance(50) {
                    true => self.dice.between(2, count - 1).to_string(),
                    false => format!("{clock} / 4 % {count}"),
                };
                let rare = self.now_and_then();
                self.line(format!("{} {name} = Link.{samples}[{rare} ? {odd} : {usual}];", class.name()));
                Place::new(name, class)
            }
        }
    }

    fn doubtful_index(&mut self) -> String {
        let odd = self.dice.pick(&[-1, -1, 8, 9, 12, -7, 1 << 28, i32::MAX.into(), i32::MIN.into()]);
        match self.dice.below(10) {
            0 => self.late_constant(odd),
            1 => self.late_constant(self.dice.below(8)),
            2 => self.dice.word("0 1 7 7").into(),
            _ => {
                let (name, rare, clock) = (self.fresh_name("index"), self.now_and_then(), self.body.clock);
                self.line(format!("int {name} = {rare} ? {odd} : {clock} >> 1 & 7;"));
                name
            }
        }
    }

    fn start_chain(&mut self, place: Place, index: String) {
        self.step(Chain { place, index, loads_left: self.dice.between(1, 3), loops: 0, may_jump: false });
    }

    fn step(&mut self, mut chain: Chain) {
        self.charge(1);
        let (Place { text, class, .. }, subclasses) = (&chain.place, chain.place.class.subclasses());
        let wants_loop = chain.loops < 3 && self.dice.chance([40, 15, 10][chain.loops]);
        if wants_loop && self.allowance() >= 8 {
            self.chain_loop(chain);
        } else if *class == Class::Object || !subclasses.is_empty() && self.dice.chance(25) {
            self.test_class(chain, self.dice.pick(subclasses));
        } else if !chain.place.is_non_null {
            let test = format!("{text} != null");
            chain.place.is_non_null = true;
            self.below_test(test, 35, chain);
        } else if class.is_array() && chain.place.valid_index.is_none() {
            self.test_index(chain);
        } else if chain.loops == 0 && self.allowance() >= 8 && self.dice.chance(50) {
            self.chain_loop(chain);
        } else {
            self.load(chain);
        }
    }

    /// Goes on where `test` passes. With this chance the test is left out, and the load may throw instead.
    fn below_test(&mut self, test: String, percent: i64, chain: Chain) {
        if self.hazard(percent) {
            return self.step(chain);
        } else if chain.may_jump && self.dice.chance(25) {
            self.line(format!("if (!({test})) {};", self.dice.word("continue continue break")));
            return self.step(chain);
        }
        self.line(format!("if ({test}) {{"));
        self.step(Chain { may_jump: false, ..chain });
        self.line(if self.dice.chance(30) { "} else h += 3;" } else { "}" });
    }

    fn test_class(&mut self, mut chain: Chain, class: Class) {
        let (text, name) = (&chain.place.text, class.name());
        let test = match self.dice.below(8) {
            0 => format!("{text} != null && (Object) {text}.getClass() == {name}.class"),
            1 => format!("{name}.class.isInstance({text})"),
            _ => format!("{text} instanceof {name}"),
        };
        chain.place = Place { text: format!("(({name}) {text})"), class, is_non_null: true, ..chain.place };
        self.below_test(test, 8, chain);
    }

    fn test_index(&mut self, mut chain: Chain) {
        let own = format!("{}.length", chain.place.text);
        let length = chain.place.size.clone().filter(|_| self.dice.chance(75)).unwrap_or(own);
        let (index, constant) = (chain.index.clone(), self.dice.word("0 1 7 7"));
        let has_any = || self.dice.pick(&["# != 0", "# > 0", "# >= 1"]).replace('#', &length);
        let (test, valid) = match self.dice.below(12) {
            0..3 => (format!("{length} > {constant}"), constant.into()),
            3 | 4 => (has_any(), format!("{index} * 0x9e3779b9 & {length} - 1")),
            5 => (has_any(), self.dice.pick(&["# - 1", "# >> 1", "0"]).replace('#', &length)),
            6 => (format!("Integer.compareUnsigned({index}, {length}) < 0"), index),
            // An allocation is a test too: it shows that its size is not negative.
            7 | 8 if !self.body.harmless => {
                self.charge(4);
                self.line(format!("if ({index} < {length}) {{"));
                chain.place.valid_index = Some(index.clone());
                let allocation = format!("sObject = new byte[{index}];");
                self.loop_around(chain.loops == 0 || self.dice.chance(30), chain, |this, chain| {
                    this.line(allocation);
                    this.step(Chain { may_jump: false, ..chain });
                });
                return self.line("}");
            }
            _ => (format!("{index} >= 0 && {index} < {length}"), index),
        };
        chain.place.valid_index = Some(valid);
        self.below_test(test, 8, chain);
    }

    fn load(&mut self, mut chain: Chain) {
        let Place { text, class, valid_index, .. } = &chain.place;
        let index = valid_index.as_deref().unwrap_or_default();
        let (loaded, class) = match class {
            Class::Ints => return self.end_chain(self.dice.pick(USES_OF_INTS).replace('@', index), &chain),
            Class::Objects => (format!("{text}[{index}]"), Class::Object),
            Class::Links => (format!("{text}[{index}]"), Class::Link),
            _ if chain.loads_left <= 0 => return self.end_chain(self.dice.pick(USES_OF_LINK).into(), &chain),
            Class::Heavy if self.dice.chance(70) => (format!("{text}.spare"), Class::Link),
            _ => match self.dice.below(4) {
                0 => (format!("{text}.numbers"), Class::Ints),
                1 => (format!("{text}.payload"), Class::Object),
                _ => (format!("{text}.next"), Class::Link),
            },
        };
        // A look at the loaded reference leaves it at hand, with less known about it than later tests will show.
        if self.dice.chance(if chain.place.class == Class::Objects { 50 } else { 10 }) {
            return self.below_test(format!("{loaded} != null"), 0, chain);
        }
        (chain.place, chain.loads_left) = (Place::new(loaded, class), chain.loads_left - 1);
        self.step(chain);
    }

    /// Gets a number from the last place, and adds it up, perhaps below a test of its own.
    fn end_chain(&mut self, form: String, chain: &Chain) {
        let number = form.replace('#', &chain.place.text);
        if self.dice.chance(30) {
            let name = self.fresh_name("x");
            self.line(format!("int {name} = {};", self.dice.pick(&[&number, &number, &chain.index])));
            self.line(self.dice.pick(GUARDED_ARITHMETIC).replace('#', &name));
        }
        self.line(format!("h += {number};"));
        if self.dice.chance(10) {
            self.scope(|this| this.statements(1));
        }
    }

    fn chain_loop(&mut self, chain: Chain) {
        self.loop_around(true, chain, Self::step);
    }

    /// Writes the rest of a chain, in a new loop if that is wanted. Some loops seldom make more than one trip.
    fn loop_around(&mut self, is_wanted: bool, chain: Chain, rest: impl FnOnce(&mut Self, Chain)) {
        if !is_wanted {
            return rest(self, chain);
        }
        let (i, clock, most) = (self.fresh_name("i"), self.body.clock, (self.allowance() / 4).clamp(2, 24));
        let (trips, count) = match self.dice.below(6) {
            0 => (2, format!("1 + {clock} % 3 / 2")),
            1 => (2, format!("1 + {clock} % 5 / 3")),
            2 => (most, format!("{clock} % {}", most + 1)),
            _ => (most, most.to_string()),
        };
        let is_tested_last = self.dice.chance(if trips == 2 { 70 } else { 20 });
        if is_tested_last {
            self.line(format!("int {i} = 0;"));
            self.line("do {");
        } else {
            self.line(format!("for (int {i} = 0; {i} < {count}; {i}++) {{"));
        }
        self.repeated(trips, |this| {
            if this.dice.chance(30) {
                this.bring_into_scope(&i, Type::Primitive(Int), Role::Counter { low: 0, high: trips });
            }
            rest(this, Chain { loops: chain.loops + 1, may_jump: true, ..chain });
        });
        self.line(if is_tested_last { format!("}} while (++{i} < {count});") } else { "}".into() });
    }
}
