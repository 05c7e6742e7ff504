//! The elements that a loop uses, and whether trips that run at once can get in each other's way.

use smallvec::SmallVec;

use super::recipe::{Recipe, Work};
use super::{Objection, require};
use crate::ir::{Access, Binary, BlockId, Editor, Graph, Node, NodeId, Op, Question, Ty};
use crate::passes::loops::LoopView;

/// Each takes a few instructions before the loop.
const MOST_OVERLAPS: usize = 6;

/// What an index has beside the counter. It does not change in the loop.
#[derive(Clone, Default, PartialEq)]
pub struct Offset {
    /// In order. Each is added or subtracted.
    terms: SmallVec<[(NodeId, Binary); 2]>,
    constant: i32,
}

impl Offset {
    pub fn of(graph: &Graph, view: &LoopView, counter: NodeId, mut index: NodeId) -> Option<Self> {
        let mut offset = Self::default();
        while index != counter {
            let (rest, term, sign) = match (graph[index].op, &graph[index].inputs[..]) {
                (Op::Binary(sign @ (Binary::Add | Binary::Sub)), &[left, right]) if view.is_invariant(graph, right) => {
                    (left, right, sign)
                }
                (Op::Binary(Binary::Add), &[left, right]) if view.is_invariant(graph, left) => {
                    (right, left, Binary::Add)
                }
                _ => return None,
            };
            match graph.bits(term).filter(|_| sign == Binary::Add) {
                Some(constant) => offset.constant = offset.constant.wrapping_add(constant as i32),
                None => offset.terms.push((term, sign)),
            }
            index = rest;
        }
        offset.terms.sort_by_key(|term| term.0);
        Some(offset)
    }

    pub fn append_to(&self, graph: &mut Editor, block: BlockId) -> NodeId {
        let constant = graph.int(self.constant);
        self.terms.iter().fold(constant, |sum, &(term, sign)| graph.append_binary(block, sign, sum, term))
    }
}

/// The element at the counter plus `offset`.
#[derive(Clone, PartialEq)]
pub struct Element {
    pub access: Access,
    pub base: NodeId,
    pub offset: Offset,
}

/// Two elements, one of them written, that may be close neighbours in one array.
#[derive(PartialEq)]
pub struct Overlap([Element; 2]);

impl Overlap {
    /// Gives the long `value`, or zero if the two are different elements that one vector could hold.
    pub fn or_zero(&self, graph: &mut Editor, block: BlockId, value: NodeId, lanes: usize) -> NodeId {
        let [first, second] = self.0.each_ref().map(|element| element.offset.append_to(graph, block));
        let distance = graph.append_binary(block, Binary::Sub, first, second);
        let shifted = graph.append_with_constant(block, Binary::Add, distance, lanes as i64 - 1);
        let (zero, span) = (graph.long(0), graph.int(2 * lanes as i32 - 1));
        let mut choose = |question: Question, inputs: [NodeId; 4]| {
            graph.append(block, Node::new(Op::Select(question.is(true)), Ty::Long, &inputs))
        };
        let unless_close = choose(Question::Below, [zero, value, shifted, span]);
        let in_one_array = choose(Question::Equal, [value, unless_close, first, second]);
        choose(Question::Equal, [in_one_array, value, self.0[0].base, self.0[1].base])
    }
}

/// What has to be ruled out before `lanes` trips can run at once.
pub fn overlaps(recipe: &Recipe, lanes: usize) -> Result<Vec<Overlap>, Objection> {
    const DEPENDS: &str = "one trip may use an element that another writes";
    let mut overlaps = Vec::new();
    for store in &recipe.steps {
        let Work::Store(written) = &store.work else { continue };
        for other in recipe.steps.iter().filter_map(|step| step.element()) {
            let distance = written.offset.constant.wrapping_sub(other.offset.constant).unsigned_abs() as usize;
            let is_known = written.offset.terms == other.offset.terms;
            if other.access.place != written.access.place || is_known && !(1..lanes).contains(&distance) {
                continue;
            }
            require(!is_known || written.base != other.base, DEPENDS)?;
            let pairs = [[written, other], [other, written]].map(|pair| Overlap(pair.map(Element::clone)));
            if !pairs.iter().any(|pair| overlaps.contains(pair)) {
                overlaps.extend(pairs.into_iter().take(1));
            }
            require(overlaps.len() <= MOST_OVERLAPS, DEPENDS)?;
        }
    }
    Ok(overlaps)
}
