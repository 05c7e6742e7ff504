//! Tries the rules on every value of narrow integers: an int has four bits here, and a long eight.
//!
//! Each test builds all expressions of some shape through the simplifier, and compares what comes out with the
//! expression itself, for all values of its variables. On the way it checks each node's range.

use bumpalo::Bump;
use derny_classfile::Kind;
use derny_vm::code::convention::Location;

use super::{Condition, Simplifier};
use crate::ir::arithmetic::{self, NARROWING};
use crate::ir::parse::{BINARIES, sketch_classes};
use crate::ir::{Binary, Editor, Graph, Node, NodeId, Op, Question, Test, Ty, Unary, full_range};

const QUESTIONS: [Question; 3] = [Question::Equal, Question::Less, Question::Below];

#[derive(Clone, Debug)]
enum Term {
    Variable(Ty, u8),
    Number(Ty, i64),
    Of(Op, Ty, Vec<Term>),
}

/// A test, and the two terms that it compares.
type Claim = (Test, [Term; 2]);

impl Term {
    fn ty(&self) -> Ty {
        let (Term::Variable(ty, _) | Term::Number(ty, _) | Term::Of(_, ty, _)) = self;
        *ty
    }

    fn with(&self, operation: Binary, right: &Term) -> Term {
        let is_misfit = operation.is_shift() && right.ty() != Ty::Int;
        let right = if is_misfit { right.made(Unary::Convert, Ty::Int) } else { right.clone() };
        Term::Of(Op::Binary(operation), self.ty(), vec![self.clone(), right])
    }

    fn made(&self, operation: Unary, ty: Ty) -> Term {
        Term::Of(Op::Unary(operation), ty, vec![self.clone()])
    }

    fn add_to(&self, s: &mut Simplifier) -> NodeId {
        match self {
            Term::Variable(_, number) => NodeId((*number).into()),
            Term::Number(ty, bits) => s.graph.constant(*ty, *bits),
            Term::Of(op, ty, inputs) => {
                let inputs = Vec::from_iter(inputs.iter().map(|input| input.add_to(s)));
                s.add(Node::new(*op, *ty, &inputs))
            }
        }
    }

    /// `None` where it divides by zero, which a guard would have ruled out.
    fn value(&self, variables: [i64; 2]) -> Option<i64> {
        match self {
            Term::Variable(_, number) => Some(variables[usize::from(*number)]),
            Term::Number(_, bits) => Some(*bits),
            Term::Of(op, ty, inputs) => {
                let mut values = [0; 4];
                inputs
                    .iter()
                    .zip(&mut values)
                    .try_for_each(|(input, value)| input.value(variables).map(|it| *value = it))?;
                compute(*op, *ty, inputs[inputs.len() - 1].ty(), inputs[0].ty(), &values[..inputs.len()])
            }
        }
    }

    fn has_second_variable(&self) -> bool {
        match self {
            Term::Of(_, _, inputs) => inputs.iter().any(Term::has_second_variable),
            other => matches!(other, Term::Variable(_, 1)),
        }
    }
}

fn passes(test: Test, ty: Ty, left: i64, right: i64) -> bool {
    arithmetic::answer(test.question, ty, left, right).expect("it compares numbers") == test.expects
}

fn compute(op: Op, ty: Ty, last: Ty, first: Ty, inputs: &[i64]) -> Option<i64> {
    match (op, inputs) {
        (Op::Select(test), &[passed, failed, left, right]) => {
            Some(if passes(test, last, left, right) { passed } else { failed })
        }
        _ => arithmetic::evaluate(op, first, ty, inputs),
    }
}

/// The value of each node, all of which have to be in their ranges.
fn run(graph: &Graph, variables: [i64; 2], values: &mut Vec<Option<i64>>) {
    values.clear();
    values.extend(graph.nodes.iter().map(|node| if let Op::Constant(bits) = node.op { Some(bits) } else { None }));
    for &id in &graph[crate::ir::ENTRY].nodes {
        let Node { op, ty, inputs, .. } = &graph[id];
        let given: Option<smallvec::SmallVec<[i64; 4]>> = inputs.iter().map(|input| values[input.index()]).collect();
        values[id.index()] = match (op, given) {
            (Op::Parameter(_), _) => Some(variables[id.index()]),
            (Op::Assume(_), _) | (_, None) => None,
            (_, Some(given)) => compute(*op, *ty, graph[inputs[inputs.len() - 1]].ty, graph[inputs[0]].ty, &given),
        };
        let (low, high) = graph.range(id);
        let value = values[id.index()];
        assert!(
            value.is_none_or(|it| (low..=high).contains(&it)),
            "{id:?} is {value:?} for {variables:?}:\n{graph:?}",
            graph = texts(graph)
        );
    }
}

fn texts(graph: &Graph) -> Vec<String> {
    graph.placed_nodes().map(|node| graph.node_text(node)).collect()
}

fn values_of(ty: Ty) -> std::ops::RangeInclusive<i64> {
    full_range(ty).0..=full_range(ty).1
}

/// Checks a term whose variables have the type `ty`, where `given` is known to hold.
fn check(ty: Ty, given: &[Claim], term: &Term) {
    let (mut graph, arena) = (Editor::default(), Bump::with_capacity(2048));
    let entry = graph.add_block(1.0);
    let mut s = Simplifier::new(&mut graph, &arena, None);
    s.enter(entry);
    (0..2).for_each(|number| _ = s.add(Node::new(Op::Parameter(Location::Integer(number)), ty, &[])));
    for (test, terms) in given {
        let inputs = [0, 1].map(|side| terms[side].add_to(&mut s));
        s.assume(Condition::new(*test, &inputs));
    }
    let result = term.add_to(&mut s);
    drop(s);
    let uses_second = given.iter().flat_map(|claim| &claim.1).chain([term]).any(Term::has_second_variable);
    let (seconds, mut values) = (if uses_second { values_of(ty) } else { 0..=0 }, Vec::new());
    for variables in values_of(ty).flat_map(|first| seconds.clone().map(move |second| [first, second])) {
        let holds = |(test, [left, right]): &Claim| {
            left.value(variables).zip(right.value(variables)).is_some_and(|it| passes(*test, left.ty(), it.0, it.1))
        };
        if let Some(expected) = term.value(variables).filter(|_| given.iter().all(holds)) {
            run(&graph, variables, &mut values);
            let found = values[result.index()];
            assert!(
                found == Some(expected),
                "{term:?} given {given:?} at {variables:?} is {expected}, not {found:?}: {:?}",
                texts(&graph)
            );
        }
    }
}

/// Makes an int so many bits wide, for this thread.
fn narrow_ints_to(bits: u32) {
    sketch_classes();
    NARROWING.set((32 / bits).ilog2());
}

fn numbers(ty: Ty) -> Vec<Term> {
    values_of(ty).map(|bits| Term::Number(ty, bits)).collect()
}

fn edge_numbers(ty: Ty) -> Vec<Term> {
    let (low, high) = full_range(ty);
    [low, -2, -1, 0, 1, 2, 3, high].map(|bits| Term::Number(ty, bits)).into()
}

/// Each of `operations` on each of `lefts` and each of `rights`.
fn combined(lefts: &[Term], operations: &[Binary], rights: &[Term]) -> Vec<Term> {
    let pairs = lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right)));
    pairs.flat_map(|(left, right)| operations.iter().map(|&operation| left.with(operation, right))).collect()
}

/// Each operation on a term alone that gives the type `ty`.
fn changed(term: &Term, ty: Ty) -> Vec<Term> {
    let narrowings = [Kind::Byte, Kind::Char, Kind::Short].map(Unary::Narrow);
    let operations = match (term.ty(), ty) {
        (Ty::Int, Ty::Int) => [&[Unary::Negate][..], &narrowings].concat(),
        (Ty::Int, _) => vec![Unary::Convert, Unary::Reinterpret],
        (_, Ty::Int) => vec![Unary::Convert],
        _ => vec![Unary::Negate],
    };
    operations.into_iter().map(|operation| term.made(operation, ty)).collect()
}

fn choice(test: Test, [left, right]: [&Term; 2], [passed, failed]: [&Term; 2]) -> Term {
    Term::Of(Op::Select(test), passed.ty(), [passed, failed, left, right].map(Term::clone).into())
}

/// One for each way of comparing two of the terms, which is 1 if the test passes.
fn comparisons(lefts: &[Term], rights: &[Term]) -> Vec<Term> {
    let answers = [&Term::Number(Ty::Int, 1), &Term::Number(Ty::Int, 0)];
    let pairs = lefts.iter().flat_map(|left| rights.iter().flat_map(move |right| [[left, right], [right, left]]));
    pairs.flat_map(|pair| QUESTIONS.map(|question| choice(question.is(true), pair, answers))).collect()
}

fn variables(ty: Ty) -> [Term; 2] {
    [Term::Variable(ty, 0), Term::Variable(ty, 1)]
}

#[test]
fn one_operation_with_any_constant() {
    // Wider ints give division's multipliers and the counts of bits room.
    for (bits, ty) in [(4, Ty::Int), (4, Ty::Long), (8, Ty::Int)] {
        narrow_ints_to(bits);
        let (x, all) = (&variables(ty)[..1], numbers(ty));
        let is_natural = [(Question::Less.is(false), [x[0].clone(), Term::Number(ty, 0)])];
        for term in [combined(x, &BINARIES, &all), combined(&all, &BINARIES, x)].concat() {
            check(ty, &[], &term);
            check(ty, &is_natural, &term);
        }
    }
    for ty in [Ty::Int, Ty::Long] {
        let counts = [Unary::BitCount, Unary::LeadingZeros, Unary::TrailingZeros];
        counts.into_iter().for_each(|count| check(ty, &[], &Term::Variable(ty, 0).made(count, Ty::Int)));
    }
}

#[test]
fn two_operations_with_any_constants() {
    narrow_ints_to(4);
    for (ty, constants) in [(Ty::Int, numbers(Ty::Int)), (Ty::Long, edge_numbers(Ty::Long))] {
        let inner = combined(&variables(ty)[..1], &BINARIES, &constants);
        combined(&inner, &BINARIES, &constants).iter().for_each(|term| check(ty, &[], term));
    }
}

#[test]
fn operations_on_two_variables() {
    narrow_ints_to(4);
    let both = variables(Ty::Int);
    let masked = combined(&both[1..], &[Binary::And], &numbers(Ty::Int));
    let inner = [combined(&both[..1], &BINARIES, &both[1..]), changed(&both[1], Ty::Int), masked].concat();
    let terms =
        [combined(&both, &BINARIES, &both), combined(&inner, &BINARIES, &both), combined(&both, &BINARIES, &inner)];
    terms.concat().iter().for_each(|term| check(Ty::Int, &[], term));
    // Operands with ranges of their own.
    let limiting = [Binary::And, Binary::Shr, Binary::Min, Binary::Max];
    let bounds = [-3, 2].map(|bits| Term::Number(Ty::Int, bits));
    let [lefts, rights] = [0, 1].map(|side| combined(&both[side..=side], &limiting, &bounds));
    combined(&lefts, &BINARIES, &rights).iter().for_each(|term| check(Ty::Int, &[], term));
}

#[test]
fn rotations() {
    narrow_ints_to(4);
    for ty in [Ty::Int, Ty::Long] {
        let shifts = combined(&variables(ty)[..1], &[Binary::Shl, Binary::Shr, Binary::Ushr], &numbers(Ty::Int));
        combined(&shifts, &[Binary::Or, Binary::Xor, Binary::Add], &shifts)
            .iter()
            .for_each(|term| check(ty, &[], term));
    }
}

#[test]
fn conversions_before_and_after_an_operation() {
    narrow_ints_to(4);
    let any_change = |term: &Term| [changed(term, Ty::Int), changed(term, Ty::Long)].concat();
    for ty in [Ty::Int, Ty::Long] {
        let once = any_change(&Term::Variable(ty, 0));
        let twice = Vec::from_iter(once.iter().flat_map(any_change));
        let before = once.iter().flat_map(|term| combined(std::slice::from_ref(term), &BINARIES, &numbers(term.ty())));
        let after = combined(&variables(ty)[..1], &BINARIES, &edge_numbers(ty));
        let terms = twice.iter().chain(&after).flat_map(any_change).chain(before).chain(twice.clone());
        terms.for_each(|term| check(ty, &[], &term));
    }
}

#[test]
fn comparisons_and_choices() {
    narrow_ints_to(4);
    let (both, all, edges) = (variables(Ty::Int), numbers(Ty::Int), edge_numbers(Ty::Int));
    let [x, y] = &both;
    let with_constants = combined(&both[..1], &BINARIES, &all);
    let flipped = combined(&both, &[Binary::Add, Binary::Xor], &edges);
    let widened = [changed(x, Ty::Long), changed(y, Ty::Long)].concat();
    let order = Term::Of(Op::Compare { nan_is_less: true }, Ty::Int, vec![widened[0].clone(), widened[2].clone()]);
    let lengths = [y.clone(), y.with(Binary::Ushr, &all[9]), y.with(Binary::And, &all[12])];
    let masked = combined(&both[..1], &[Binary::And], &combined(&lengths, &[Binary::Add], &edges));
    let mut choices = Vec::new();
    for test in QUESTIONS.into_iter().flat_map(|question| [question.is(true), question.is(false)]) {
        let sides = [x, y, &edges[3], &edges[4]];
        choices.extend(sides.iter().flat_map(|&passed| sides.map(|failed| choice(test, [x, y], [passed, failed]))));
    }
    let terms = [
        comparisons(&with_constants, &all),
        comparisons(&combined(&both[..1], &BINARIES, &both[1..]), &edges),
        comparisons(&flipped, &flipped),
        comparisons(&widened, &widened),
        comparisons(&[order], &edges),
        comparisons(&masked, &lengths),
        comparisons(&choices, &edges[2..6]),
        choices,
    ];
    terms.concat().iter().for_each(|term| check(Ty::Int, &[], term));
}

#[test]
fn what_is_learned_from_one_test_or_two() {
    narrow_ints_to(4);
    let [x, y] = variables(Ty::Int);
    let terms = [x.clone(), y.clone(), Term::Number(Ty::Int, 0), Term::Number(Ty::Int, -1), Term::Number(Ty::Int, -2)];
    let (tests, mut claims) = (QUESTIONS.into_iter().flat_map(|it| [it.is(true), it.is(false)]), Vec::<Claim>::new());
    for (test, (index, left)) in tests.flat_map(|test| terms[..2].iter().enumerate().map(move |left| (test, left))) {
        claims.extend(
            terms[index + 1..]
                .iter()
                .flat_map(|right| [[left, right], [right, left]])
                .map(|it| (test, it.map(Term::clone))),
        );
    }
    let signs = [&x, &y].map(|side| (Question::Less.is(false), [side.clone(), terms[2].clone()]));
    let queries = [comparisons(&terms[..1], &terms[1..3]), comparisons(&terms[1..2], &terms[2..3])].concat();
    for (claim, query) in claims.iter().flat_map(|claim| queries.iter().map(move |query| (claim, query))) {
        check(Ty::Int, std::slice::from_ref(claim), query);
        signs.iter().for_each(|sign| check(Ty::Int, &[sign.clone(), claim.clone()], query));
    }
}
