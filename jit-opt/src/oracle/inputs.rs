//! Makes up what a graph gets from outside: arguments, what memory holds, and what calls return.
//!
//! Each input has a name that says where it comes from, and its value follows from that name and the scenario. So two
//! graphs get the same inputs, whatever the order in which they ask.

use std::hash::{BuildHasher, Hash};

use derny_classfile::Kind;
use derny_vm::model::classes::{Class, ClassRef, known};
use hashbrown::HashMap;

use crate::ir::{Graph, Op, Place, Question, Ty, TypeInfo, arithmetic};

pub type InputName = u64;

pub fn mix(parts: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(parts)
}

/// One choice for every input.
#[derive(Clone, Default)]
pub struct Scenario {
    seed: u64,
    /// The inputs that have been drawn again, each with its own seed.
    redrawn: HashMap<InputName, u64>,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        Self { seed, redrawn: HashMap::new() }
    }

    pub fn redrawn(&self, input: InputName, seed: u64) -> Self {
        let mut other = self.clone();
        other.redrawn.insert(input, seed);
        other
    }

    pub fn dice(&self, input: InputName) -> Dice {
        Dice(mix((input, self.redrawn.get(&input).unwrap_or(&self.seed))))
    }
}

pub struct Dice(u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = mix(self.0);
        self.0 as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.below(choices.len().max(1))).copied()
    }
}

/// The numbers and classes that a graph speaks of. Inputs made of these get past its tests.
pub struct Vocabulary {
    numbers: Vec<i64>,
    classes: Vec<ClassRef>,
    /// How many of the graph's constant objects there were.
    pub objects: usize,
}

impl Vocabulary {
    pub fn of(graph: &Graph) -> Self {
        let (mut numbers, mut classes) = (Vec::new(), Vec::from_iter(known::OBJECT.loaded()));
        for node in &graph.nodes {
            let named = match (node.op, node.op.test().map(|found| found.0.question)) {
                (_, Some(Question::Instance { class, .. })) | (Op::Class(class), _) => Some(class),
                (Op::Method(method), _) => Some(method.class()),
                (Op::Load(access) | Op::Store(access), _) => match access.place {
                    Place::Field(field) | Place::FixedField(field) => Some(field.class()),
                    Place::Elements(kind) => Some(Class::primitive_array(kind)),
                    _ => None,
                },
                (Op::Constant(bits), _) if matches!(node.ty, Ty::Int | Ty::Long) => (numbers.push(bits), None).1,
                _ => None,
            };
            for class in named.into_iter().chain(node.info.class) {
                if !classes.contains(&class) && !class.is_interface() && !class.is_primitive() {
                    classes.push(class);
                }
            }
        }
        Self { numbers, classes, objects: graph.objects.len() }
    }

    /// Mostly small, so that loops end and indices fit.
    pub fn number(&self, kind: Kind, dice: &mut Dice) -> i64 {
        let extremes = [i32::MIN.into(), i32::MAX.into(), i64::MIN, i64::MAX];
        let integer = match dice.below(20) {
            0..8 => dice.below(5) as i64,
            8..12 => dice.below(70) as i64,
            12..16 => dice.pick(&self.numbers).unwrap_or(0).wrapping_add(dice.pick(&[-1, 0, 0, 1]).unwrap_or(0)),
            16..18 => -1 - dice.below(3) as i64,
            18 => dice.pick(&extremes).unwrap_or(0),
            _ => dice.below(usize::MAX) as i64,
        };
        let special = [f64::NAN, f64::INFINITY, -0.0, 0.1];
        match kind.is_floating() {
            true if dice.below(6) == 0 => arithmetic::float_bits(Ty::of(kind), dice.pick(&special).unwrap_or(0.0)),
            true => arithmetic::float_bits(Ty::of(kind), integer as f64),
            false => arithmetic::narrow(kind, integer),
        }
    }

    pub fn length(&self, dice: &mut Dice) -> i64 {
        let near_constant = dice.pick(&self.numbers).filter(|number| (0..1 << 20).contains(number));
        match dice.below(8) {
            0 => 0,
            1..3 => dice.below(5) as i64,
            3 => near_constant.unwrap_or(0) + dice.below(2) as i64,
            _ => 5 + dice.below(90) as i64,
        }
    }

    /// A class of which `info` holds, unless the graph names none.
    pub fn class(&self, info: TypeInfo, dice: &mut Dice) -> Option<ClassRef> {
        let fits = |class: &ClassRef| info.class.is_none_or(|declared| class.is_subtype_of(declared));
        let own = info.class.filter(|class| !class.is_interface());
        let others = self.classes.iter().copied().filter(|class| !info.is_exact && fits(class));
        dice.pick(&Vec::from_iter(own.into_iter().chain(others)))
    }
}
