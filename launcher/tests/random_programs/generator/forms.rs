//! Fills the holes in a form, which is a piece of Java with `#` and a letter in place of each operand.
//!
//! | Letter | Operand |
//! |---|---|
//! | a primitive's descriptor | an expression of that type |
//! | `x`, `y` | two variables of the result's type, the same at each mention |
//! | `b`, `c`, `i`, `j` | an ordinary array of the primitive with that descriptor |
//! | `N`, `k` | an index into an ordinary array, and one below 16; both are seldom out of bounds |
//! | `L`, `P`, `O` | a `Cell`, a `Pair`, and any object or null |
//! | `R` | an `Object[]` of at least four elements, whose actual class varies |
//! | `T`, `K` | a `String` and a `Class` |
//! | `!` | a condition that becomes true late |

use super::types::Primitive::{self, Int};
use super::{Generator, Type};

impl Generator {
    /// One of `forms`, as an operand of type `ty`.
    pub(super) fn form(&mut self, forms: &[&str], ty: Primitive, depth: usize) -> String {
        self.charge(4);
        let (x, y) = (self.leaf(ty), self.leaf(ty));
        let form = self.dice.pick(forms).replace("#x", &x).replace("#y", &y);
        format!("({})", self.filled(&form, depth))
    }

    pub(super) fn filled(&mut self, form: &str, depth: usize) -> String {
        let mut pieces = form.split('#');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text += &self.operand(piece.chars().next().expect("a letter follows"), depth);
            text += &piece[1..];
        }
        text
    }

    fn operand(&mut self, letter: char, depth: usize) -> String {
        match letter {
            'b' | 'c' | 'i' | 'j' => self.expression(Type::Array(Primitive::of(letter.to_ascii_uppercase())), 0),
            'N' => self.index(depth),
            'k' => {
                let small = match self.dice.chance(30) {
                    true => self.dice.word("0 1 8 15").into(),
                    false => format!("({} & 15)", self.primitive(Int, 0)),
                };
                self.sabotaged(8, small, self.dice.word("-1 -1 200"))
            }
            'L' => self.expression(Type::Cell, depth),
            'P' => self.expression(Type::Pair, depth),
            'O' => self.expression(Type::Object, depth),
            'R' => self.reference_array(),
            'T' if self.dice.chance(25) => self.dice.word("LATIN WIDE").into(),
            'T' => format!("Library.TEXTS[{}]", self.selector(7)),
            'K' if self.dice.chance(40) => {
                format!("((Class<?>) {}.class)", self.dice.word("Cell SubCell Comparable int[] int"))
            }
            'K' => format!("Library.CLASSES[{}]", self.selector(7)),
            '!' => self.late(),
            _ => self.primitive(Primitive::of(letter), depth),
        }
    }

    fn reference_array(&mut self) -> String {
        let one = || self.dice.pick(&["cells.clone()", "objects", "new Cell[4]", "new Object[4]", "new SubCell[4]"]);
        let usual = match self.dice.chance(50) {
            true => format!("((Object[]) {})", one()),
            false => format!("({} ? (Object[]) {} : {})", self.now_and_then(), one(), one()),
        };
        self.sabotaged(15, usual, "new String[4]")
    }
}
