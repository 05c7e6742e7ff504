//! What is known at a point, beyond what the nodes themselves say. Each fact carries its witnesses: the guards, branches,
//! allocations and assumptions that have established it.
//!
//! Facts are read only through this file, which notes the witnesses of each one that is read. So no rule can rely on a
//! fact without its witnesses getting into the proof that is being made.

use derny_vm::model::classes::ClassRef;
use smallvec::SmallVec;

use super::{Condition, Simplifier};
use crate::ir::{BlockId, Inputs, Node, NodeId, Op, Place, Question, Table, Test, Ty, TypeInfo, Witnesses};

pub struct Fact<T> {
    /// It holds from the witnesses' place in this block on.
    block: BlockId,
    says: T,
    witnesses: Witnesses,
}

/// Those on one subject are in the order in which they were learned.
pub type Facts<'a, K, T> = Table<'a, K, SmallVec<[Fact<T>; 1]>>;

/// A question with its inputs, of which it has two at most.
pub type Asked = (Question, [Option<NodeId>; 2]);

fn asked(question: Question, inputs: &[NodeId]) -> Asked {
    (question, [inputs.first().copied(), inputs.get(1).copied()])
}

impl Simplifier<'_> {
    /// Gives the witnesses of all facts that `reason` has relied on.
    pub(super) fn with_witnesses(&mut self, reason: impl FnOnce(&mut Self) -> bool) -> Option<Witnesses> {
        let outer = self.relied_on.replace(Some(Witnesses::new()));
        let holds = reason(self);
        self.relied_on.replace(outer).filter(|_| holds)
    }

    fn rely_on<T: Copy>(&self, fact: &Fact<T>) -> T {
        if let Some(witnesses) = &mut *self.relied_on.borrow_mut() {
            for &witness in &fact.witnesses {
                witnesses.extend((!witnesses.contains(&witness)).then_some(witness));
            }
        }
        fact.says
    }

    pub(super) fn known_answer(&self, question: Question, inputs: &[NodeId]) -> Option<bool> {
        let answers = self.answers.get(&asked(question, inputs))?;
        answers.iter().find(|answer| self.holds_here(answer.block)).map(|answer| self.rely_on(answer))
    }

    fn type_facts(&self, node: NodeId) -> impl Iterator<Item = &Fact<TypeInfo>> {
        self.types.get(&node).into_iter().flatten()
    }

    /// All that is known about a reference here.
    pub fn info(&self, node: NodeId) -> TypeInfo {
        self.type_facts(node).filter(|fact| self.holds_here(fact.block)).fold(self.graph[node].info, |info, fact| {
            if info.and(fact.says) == info { info } else { info.and(self.rely_on(fact)) }
        })
    }

    /// The same at the end of a block that has been visited. It serves phis, which never move.
    pub(super) fn info_at(&self, node: NodeId, block: BlockId) -> TypeInfo {
        let facts = self.type_facts(node).filter(|fact| self.common_dominator(fact.block, block) == fact.block);
        facts.fold(self.graph[node].info, |info, fact| info.and(fact.says))
    }

    /// Whether something that is known about a reference `suffices`. Only the earliest such fact is relied on.
    pub(super) fn has_type(&self, node: NodeId, suffices: impl Fn(TypeInfo) -> bool) -> bool {
        let is_enough = |fact: &&Fact<TypeInfo>| self.holds_here(fact.block) && suffices(fact.says);
        suffices(self.graph[node].info)
            || self.type_facts(node).find(is_enough).map(|fact| self.rely_on(fact)).is_some()
    }

    /// Whether the reference is null or of a class that `suffices`, as its subclasses must too.
    pub(super) fn has_class(&self, node: NodeId, suffices: impl Fn(ClassRef) -> bool) -> bool {
        self.has_type(node, |info| info.class.is_some_and(&suffices))
    }

    pub(super) fn is_array(&self, node: NodeId) -> bool {
        self.has_class(node, |class| class.is_array()) || self.known_answer(Question::Array, &[node]) == Some(true)
    }

    pub(super) fn assume(&mut self, condition: Condition) {
        self.add(Node::new(Op::Assume(condition.test), Ty::Void, &condition.inputs));
    }

    /// Says that a reference is null or has the class that `info` names, as the bytecode's verifier has made sure.
    pub fn assume_type(&mut self, node: NodeId, info: TypeInfo) {
        let wanted = TypeInfo { is_non_null: false, ..info };
        if let Some(class) = info.class.filter(|_| !self.has_type(node, |known| known.implies(wanted))) {
            self.assume(Condition::instance(node, class, info.is_exact, true));
        }
    }

    /// The node has just run.
    pub(super) fn learn_from(&mut self, id: NodeId) {
        match self.graph[id].op {
            Op::Guard(test, _) | Op::Assume(test) => self.learn(test, &Inputs::from_slice(&self.graph[id].inputs), id),
            Op::NewArray(_) => {
                let is_negative = self.compare_with(Question::Less, self.graph[id].inputs[0], 0);
                self.learn(is_negative.test.negated(), &is_negative.inputs, id);
            }
            _ => {}
        }
    }

    pub(super) fn learn_from_branch(&mut self, terminator: NodeId, has_passed: bool) {
        if let Op::Branch(test) = self.graph[terminator].op {
            let test = if has_passed { test } else { test.negated() };
            self.learn(test, &Inputs::from_slice(&self.graph[terminator].inputs), terminator);
        }
    }

    fn record_answer(&mut self, question: Question, inputs: &[NodeId], says: bool, witnesses: &[NodeId]) {
        let fact = Fact { block: self.block, says, witnesses: Witnesses::from_slice(witnesses) };
        self.answers.entry(asked(question, inputs)).or_default().push(fact);
    }

    fn record_type(&mut self, node: NodeId, says: TypeInfo, witness: NodeId) {
        if !self.graph[node].info.implies(says) && !self.graph[node].op.is_constant() {
            let fact = Fact { block: self.block, says, witnesses: Witnesses::from_slice(&[witness]) };
            self.types.entry(node).or_default().push(fact);
        }
    }

    fn record_not_negative(&mut self, value: NodeId, witnesses: &[NodeId]) {
        let zero = self.graph.constant(self.graph[value].ty, 0);
        self.record_answer(Question::Less, &[value, zero], false, witnesses);
    }

    /// `witness` has shown that the test passes.
    fn learn(&mut self, Test { question, expects }: Test, inputs: &[NodeId], witness: NodeId) {
        if !matches!(question, Question::Always | Question::LastLocked) {
            self.record_answer(question, inputs, expects, &[witness]);
        }
        match (question, expects, inputs) {
            (Question::Equal, false, &[object, other])
                if self.graph[other].ty == Ty::Ref && self.graph.bits(other).is_some() =>
            {
                self.record_type(object, TypeInfo::NON_NULL, witness);
            }
            (Question::Equal, true, &[selected, method]) => self.learn_from_vtable(selected, method, witness),
            (Question::Instance { class, is_exact, on_null }, true, &[object]) => {
                if on_null.is_some() {
                    let if_present = Question::Instance { class, is_exact, on_null: None };
                    self.record_answer(if_present, &[object], true, &[witness]);
                }
                let info = TypeInfo { class: Some(class), is_exact, is_non_null: on_null != Some(true) };
                self.record_type(object, info, witness);
            }
            (Question::Instance { on_null: Some(true), .. }, false, &[object]) => {
                self.record_type(object, TypeInfo::NON_NULL, witness)
            }
            (Question::Below, true, &[index, length]) => {
                if let Some(mut witnesses) = self.with_witnesses(|s| s.is_non_negative(length)) {
                    witnesses.push(witness);
                    self.record_answer(Question::Less, &[index, length], true, &witnesses);
                    self.record_not_negative(index, &witnesses);
                }
            }
            (Question::Less, true, &[lower, upper])
                if !self.graph[lower].ty.is_floating() && self.graph.range(lower).0 >= -1 =>
            {
                self.record_not_negative(upper, &[witness]);
            }
            _ => {}
        }
    }

    /// An object whose vtable holds a method is an instance of that method's class.
    fn learn_from_vtable(&mut self, selected: NodeId, method: NodeId, witness: NodeId) {
        if let (Op::Load(access), Op::Method(method)) = (self.graph[selected].op, self.graph[method].op)
            && matches!(access.place, Place::Vtable(_))
            && let Some(object) = self.graph.loaded_from(self.graph[selected].inputs[0], Place::Class)
        {
            self.record_type(object, TypeInfo::declared(Some(method.class())), witness);
        }
    }
}
