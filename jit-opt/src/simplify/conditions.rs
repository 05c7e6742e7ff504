//! Tests: puts them in a normal form, and decides those whose outcome is known.
//!
//! Deciding adds no node but constants, so the prover can ask anything.

use derny_vm::model::classes::ClassRef;

use super::Simplifier;
use crate::ir::{Binary, Inputs, NodeId, Op, Place, Question, Test, Ty, Unary, arithmetic, full_range};

/// A test with its inputs.
#[derive(Clone, Debug)]
pub struct Condition {
    pub test: Test,
    pub inputs: Inputs,
}

impl Condition {
    pub fn new(test: Test, inputs: &[NodeId]) -> Self {
        Self { test, inputs: Inputs::from_slice(inputs) }
    }

    pub fn that(question: Question, inputs: &[NodeId]) -> Self {
        Self::new(question.is(true), inputs)
    }

    pub fn negated(mut self) -> Self {
        self.test = self.test.negated();
        self
    }

    fn expecting(self, expects: bool) -> Self {
        if expects { self } else { self.negated() }
    }

    /// `object instanceof class`, with `on_null` as the answer for null.
    pub fn instance(object: NodeId, class: ClassRef, is_exact: bool, on_null: bool) -> Self {
        Self::that(
            Question::Instance { class, is_exact: is_exact || class.is_exact(), on_null: Some(on_null) },
            &[object],
        )
    }
}

/// What one step of simplification makes of a question.
enum Step {
    Answer(bool),
    /// A condition that passes exactly when the question's answer is yes.
    Same(Condition),
    Open,
}

/// Whether no object is an instance of both.
fn are_disjoint(first: ClassRef, second: ClassRef) -> bool {
    let is_open = |class: ClassRef| class.element().is_interface();
    !is_open(first) && !is_open(second) && !first.is_subtype_of(second) && !second.is_subtype_of(first)
}

impl Simplifier<'_> {
    /// Whether the condition passes, or else its simplest form.
    pub fn decide(&mut self, mut condition: Condition) -> Result<bool, Condition> {
        loop {
            let (Test { question, expects }, inputs) = (condition.test, &condition.inputs);
            if let Some(answer) =
                self.answer_for_constants(question, inputs).or_else(|| self.known_answer(question, inputs))
            {
                return Ok(answer == expects);
            }
            let step = match (question, &inputs[..]) {
                (Question::Always, _) => Step::Answer(true),
                (_, &[left, _]) if self.graph[left].ty.is_floating() => Step::Open,
                (Question::Equal, &[left, right]) if self.graph[left].ty == Ty::Ref => {
                    self.compare_references(left, right)
                }
                (Question::Equal | Question::Less | Question::Below, &[left, right]) => {
                    self.compare_integers(question, left, right)
                }
                (Question::Overflows(operation), &[left, right])
                    if self.graph.cannot_overflow(operation, left, right) =>
                {
                    Step::Answer(false)
                }
                (Question::Instance { class, is_exact, on_null }, &[object]) => {
                    self.test_instance(object, class, is_exact, on_null)
                }
                (Question::Array, &[object]) if self.graph.bits(object).is_some() || self.is_array(object) => {
                    Step::Answer(true)
                }
                (Question::HasTrait(wanted), &[object])
                    if self.graph.bits(object).is_some() || !self.info(object).may_have(wanted) =>
                {
                    Step::Answer(false)
                }
                (Question::Subtype, &[class, supertype]) => self.test_subtype(class, supertype),
                (Question::Storable, &[object, _]) if self.graph.bits(object).is_some() => Step::Answer(true),
                (Question::Storable, &[object, component]) => match self.graph.known_class(component) {
                    Some(component) => Step::Same(Condition::instance(object, component, false, true)),
                    None => Step::Open,
                },
                _ => Step::Open,
            };
            match step {
                Step::Answer(answer) => return Ok(answer == expects),
                Step::Same(same) => condition = same.expecting(expects),
                Step::Open => return Err(condition),
            }
        }
    }

    fn answer_for_constants(&self, question: Question, inputs: &[NodeId]) -> Option<bool> {
        let &[left, right] = inputs else { return None };
        arithmetic::answer(question, self.graph[left].ty, self.graph.absolute(left)?, self.graph.absolute(right)?)
    }

    pub fn is_non_negative(&mut self, value: NodeId) -> bool {
        let zero = self.graph.constant(self.graph[value].ty, 0);
        self.graph.range(value).0 >= 0 || self.known_answer(Question::Less, &[value, zero]) == Some(false)
    }

    pub fn is_null(&mut self, object: NodeId) -> Condition {
        Condition::that(Question::Equal, &[object, self.graph.null()])
    }

    /// `value < 0` and the like, for a constant of the value's type.
    pub fn compare_with(&mut self, question: Question, value: NodeId, constant: i64) -> Condition {
        Condition::that(question, &[value, self.graph.constant(self.graph[value].ty, constant)])
    }

    /// Equality is symmetric, so its inputs get a fixed order, with a constant on the right.
    fn ordered(&self, left: NodeId, right: NodeId) -> Step {
        match self.is_out_of_order(left, right) {
            true => Step::Same(Condition::that(Question::Equal, &[right, left])),
            false => Step::Open,
        }
    }

    /// The class word that a mirror was loaded from.
    fn mirrored(&self, node: NodeId) -> Option<NodeId> {
        self.graph.loaded_from(node, Place::Metadata)
    }

    fn compare_references(&mut self, left: NodeId, right: NodeId) -> Step {
        let (ours, theirs) = (self.info(left), self.info(right));
        let is_fresh = |node: NodeId| self.graph[node].op.is_allocation();
        let is_older = |node: NodeId| matches!(self.graph[node].op, Op::Constant(_) | Op::Object(_) | Op::Parameter(_));
        let has_own_identity = |node: NodeId| is_fresh(node) || self.graph[node].op.is_constant();
        if left == right {
            return Step::Answer(true);
        }
        let classes_differ = ours.class.zip(theirs.class).is_some_and(|(ours, theirs)| are_disjoint(ours, theirs));
        if has_own_identity(left) && has_own_identity(right)
            || is_fresh(left) && is_older(right)
            || is_older(left) && is_fresh(right)
            || ours.is_non_null && self.graph.bits(right).is_some()
            || classes_differ && (ours.is_non_null || theirs.is_non_null)
        {
            return Step::Answer(false);
        }
        // Two mirrors are the same if their classes are.
        if let Some(class) = self.mirrored(left) {
            let other = self
                .mirrored(right)
                .or_else(|| self.graph.mirrored(right).map(|known| self.graph.class_constant(known)));
            if let Some(other) = other {
                return Step::Same(Condition::that(Question::Equal, &[class, other]));
            }
        }
        self.ordered(left, right)
    }

    /// A comparison of `lcmp`'s or `fcmp`'s result with zero is one of their inputs.
    fn see_through_compare(&self, question: Question, left: NodeId, right: NodeId) -> Option<Condition> {
        let is_swapped = self.graph.bits(left) == Some(0);
        let (node, zero) = if is_swapped { (&self.graph[right], left) } else { (&self.graph[left], right) };
        let (Op::Compare { nan_is_less }, &[first, second], Some(0)) =
            (node.op, &node.inputs[..], self.graph.bits(zero))
        else {
            return None;
        };
        let (lower, upper) = if is_swapped { (second, first) } else { (first, second) };
        match question {
            Question::Equal => Some(Condition::that(question, &[first, second])),
            Question::Less if self.graph[first].ty.is_floating() && nan_is_less != is_swapped => {
                Some(Condition::that(Question::LessOrEqual, &[upper, lower]).negated())
            }
            Question::Less => Some(Condition::that(question, &[lower, upper])),
            _ => None,
        }
    }

    fn compare_integers(&mut self, question: Question, left: NodeId, right: NodeId) -> Step {
        let (ours, theirs) = (self.graph.range(left), self.graph.range(right));
        let answer = match question {
            _ if left == right => Some(question == Question::Equal),
            Question::Equal => (ours.1 < theirs.0 || ours.0 > theirs.1).then_some(false),
            Question::Below if theirs.0 >= 0 && ours.1 < 0 => Some(false),
            Question::Below if ours.0 < 0 || theirs.0 < 0 => None,
            _ if ours.1 < theirs.0 => Some(true),
            _ => (ours.0 >= theirs.1).then_some(false),
        };
        if let Some(answer) = answer {
            return Step::Answer(answer);
        }
        if let Some(same) = self.see_through_compare(question, left, right) {
            return Step::Same(same);
        }
        let is_widened = |node: NodeId| {
            self.graph[node].op == Op::Unary(Unary::Convert) && self.graph[self.graph[node].inputs[0]].ty == Ty::Int
        };
        // Sign extension keeps the unsigned order too.
        if self.graph[left].ty == Ty::Long && is_widened(left) && is_widened(right) {
            return Step::Same(Condition::that(question, &[self.graph[left].inputs[0], self.graph[right].inputs[0]]));
        }
        if let Some(operands) = self.without_sign_flips(left, right).filter(|_| question != Question::Below) {
            return Step::Same(Condition::that(
                if question == Question::Less { Question::Below } else { question },
                &operands,
            ));
        }
        match question {
            Question::Equal => self.simplify_equality(left, right),
            Question::Below
                if self.known_answer(Question::Less, &[left, right]) == Some(true) && self.is_non_negative(left) =>
            {
                Step::Answer(true)
            }
            Question::Below => self.masked_index(left, right),
            _ if self.known_answer(Question::Less, &[right, left]) == Some(true) => Step::Answer(false),
            _ => Step::Open,
        }
    }

    /// `compareUnsigned` adds the least value to both sides. This gives them as they were.
    fn without_sign_flips(&self, left: NodeId, right: NodeId) -> Option<[NodeId; 2]> {
        let least = full_range(self.graph[left].ty).0;
        let original = |node: NodeId| self.graph.with_constant(node, Binary::Add).filter(|sum| sum.1 == least);
        Some([original(left)?.0, original(right)?.0])
    }

    /// `hash & (length - 1)` is below any length but zero.
    fn masked_index(&mut self, index: NodeId, length: NodeId) -> Step {
        let is_mask = |&mask: &NodeId| self.graph.with_constant(mask, Binary::Add) == Some((length, -1));
        if self.graph[index].op == Op::Binary(Binary::And)
            && self.graph[index].inputs.iter().any(is_mask)
            && self.graph.range(length).0 >= 0
        {
            return Step::Same(self.compare_with(Question::Equal, length, 0).negated());
        }
        Step::Open
    }

    fn simplify_equality(&mut self, left: NodeId, right: NodeId) -> Step {
        if let Some((object, class)) = self.graph.loaded_from(left, Place::Class).zip(self.graph.known_class(right)) {
            return Step::Same(Condition::that(Question::Instance { class, is_exact: true, on_null: None }, &[object]));
        }
        let (node, Some(value)) = (&self.graph[left], self.graph.bits(right)) else { return self.ordered(left, right) };
        match node.op {
            Op::Select(test) => match (self.graph.bits(node.inputs[0]), self.graph.bits(node.inputs[1])) {
                (Some(passed), Some(failed)) if (passed == value) == (failed == value) => Step::Answer(passed == value),
                (Some(passed), Some(_)) => {
                    Step::Same(Condition::new(test, &node.inputs[2..]).expecting(passed == value))
                }
                _ => Step::Open,
            },
            Op::Binary(Binary::Sub | Binary::Xor) if value == 0 => {
                Step::Same(Condition::that(Question::Equal, &node.inputs))
            }
            _ if self.known_answer(Question::Less, &[right, left]) == Some(true) => Step::Answer(false),
            _ => Step::Open,
        }
    }

    fn test_instance(&mut self, object: NodeId, class: ClassRef, is_exact: bool, on_null: Option<bool>) -> Step {
        let info = self.info(object);
        let if_present = match info.class {
            _ if self.graph.bits(object).is_some() => return Step::Answer(on_null.unwrap_or(false)),
            _ if !is_exact && class.superclass.is_none() && !class.is_primitive() => Some(true),
            Some(known) if info.is_exact => Some(if is_exact { known == class } else { known.is_subtype_of(class) }),
            Some(known) if is_exact => (!class.is_subtype_of(known)).then_some(false),
            Some(known) if known.is_subtype_of(class) => Some(true),
            Some(known) => are_disjoint(known, class).then_some(false),
            None => None,
        };
        let if_present =
            if_present.or_else(|| self.known_answer(Question::Instance { class, is_exact, on_null: None }, &[object]));
        match (if_present, on_null) {
            (Some(answer), Some(on_null)) if answer != on_null => Step::Same(self.is_null(object).expecting(on_null)),
            (Some(answer), _) => Step::Answer(answer),
            (None, Some(_)) if info.is_non_null => {
                Step::Same(Condition::that(Question::Instance { class, is_exact, on_null: None }, &[object]))
            }
            (None, _) => Step::Open,
        }
    }

    fn test_subtype(&mut self, class: NodeId, supertype: NodeId) -> Step {
        match (self.graph[class].op, self.graph.known_class(class), self.graph.known_class(supertype)) {
            _ if class == supertype => Step::Answer(true),
            (_, Some(class), Some(supertype)) => Step::Answer(class.is_subtype_of(supertype)),
            (Op::Load(access), _, Some(wanted)) if access.place == Place::Class => {
                let question = Question::Instance { class: wanted, is_exact: wanted.is_exact(), on_null: None };
                Step::Same(Condition::that(question, &self.graph[class].inputs))
            }
            _ => Step::Open,
        }
    }

    pub(super) fn simplify_select(&mut self, id: NodeId, test: Test) -> Option<NodeId> {
        let (node, ty) = (&self.graph[id], self.graph[id].ty);
        let (passed, failed) = (node.inputs[0], node.inputs[1]);
        let condition = match self.decide(Condition::new(test, &node.inputs[2..])) {
            _ if passed == failed => return Some(passed),
            Ok(outcome) => return Some(if outcome { passed } else { failed }),
            Err(open) => open,
        };
        let (yes, no) = if condition.test.expects { (passed, failed) } else { (failed, passed) };
        match condition.inputs[..] {
            [left, right]
                if condition.test.question == Question::Less
                    && !ty.is_floating()
                    && [(left, right), (right, left)].contains(&(yes, no)) =>
            {
                Some(self.binary(if left == yes { Binary::Min } else { Binary::Max }, left, right))
            }
            _ => {
                let inputs: Inputs = [yes, no].into_iter().chain(condition.inputs).collect();
                self.graph.rewrite(id, Op::Select(condition.test.question.is(true)), &inputs);
                None
            }
        }
    }
}
