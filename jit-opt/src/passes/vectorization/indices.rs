//! The elements that a loop uses, and whether trips that run at once can get in each other's way.

use derny_classfile::Kind;
use smallvec::SmallVec;

use super::recipe::{Recipe, Work};
use super::{Objection, require};
use crate::ir::{Access, Binary, BlockId, Editor, Graph, Node, NodeId, Op, Place, Question, Ty, Unary, arithmetic};
use crate::passes::loops::{Counted, LoopView};

/// Each takes a few instructions before the loop.
const MOST_OVERLAPS: usize = 6;
/// The shift that makes a long's offset of its index.
const LARGEST_SHIFT: i64 = 3;

/// A variable that is shifted to the left, and an offset that does not change in the loop.
#[derive(Clone, Default, PartialEq)]
struct Linear {
    shift: i64,
    /// In order. Each is shifted, and then added or subtracted.
    terms: SmallVec<[(NodeId, i64, Binary); 2]>,
    constant: i64,
}

impl Linear {
    /// Gives the variable too.
    fn of(graph: &Graph, view: &LoopView, mut value: NodeId) -> (Self, NodeId) {
        let mut linear = Self::default();
        loop {
            let (rest, term, sign) = match (graph[value].op, &graph[value].inputs[..]) {
                (Op::Binary(sign @ (Binary::Add | Binary::Sub)), &[left, right]) if view.is_invariant(graph, right) => {
                    (left, right, sign)
                }
                (Op::Binary(Binary::Add), &[left, right]) if view.is_invariant(graph, left) => {
                    (right, left, Binary::Add)
                }
                _ => match graph.with_constant(value, Binary::Shl) {
                    Some((rest, count @ 1..)) if linear.shift + count <= LARGEST_SHIFT => {
                        (value, linear.shift) = (rest, linear.shift + count);
                        continue;
                    }
                    _ => break,
                },
            };
            match graph.bits(term).filter(|_| sign == Binary::Add) {
                Some(constant) => linear.constant = linear.constant.wrapping_add(constant << linear.shift),
                None => linear.terms.push((term, linear.shift, sign)),
            }
            value = rest;
        }
        linear.terms.sort_by_key(|term| term.0);
        (linear, value)
    }

    /// The offset is computed in the first block, and the rest in the second.
    fn append(&self, graph: &mut Editor, [before, block]: [BlockId; 2], variable: NodeId) -> NodeId {
        let shifted = |graph: &mut Editor, block, value, count| match graph.int(count as i32) {
            _ if count == 0 => value,
            count => graph.append_binary(block, Binary::Shl, value, count),
        };
        let ty = graph[variable].ty;
        let constant = graph.constant(ty, arithmetic::wrap(ty, self.constant));
        let offset = self.terms.iter().fold(constant, |sum, &(term, shift, sign)| {
            let term = shifted(graph, before, term, shift);
            graph.append_binary(before, sign, sum, term)
        });
        let scaled = shifted(graph, block, variable, self.shift);
        graph.append_binary(block, Binary::Add, scaled, offset)
    }

    /// By how much it is greater than `other` for the same variable, if that is a constant.
    fn above(&self, other: &Self) -> Option<i64> {
        (self.shift == other.shift && self.terms == other.terms).then(|| self.constant.wrapping_sub(other.constant))
    }
}

/// A number in memory, which each trip moves on to its neighbour.
#[derive(Clone, PartialEq)]
pub struct Element {
    pub access: Access,
    /// Without one, the index is an address outside the heap.
    base: Option<NodeId>,
    /// Of the counter.
    int: Linear,
    /// Of that int, if the index is a long.
    long: Option<Linear>,
}

/// Whether range-check elimination has shown the int to be an index on each trip.
fn is_known_index(graph: &Editor, int: NodeId) -> bool {
    graph.users(int).any(|user| graph[user].op == Op::Assume(Question::Below.is(true)) && graph[user].inputs[0] == int)
}

impl Element {
    pub fn of(
        graph: &Editor,
        view: &LoopView,
        counted: &Counted,
        access: Access,
        address: &[NodeId],
    ) -> Result<Self, Objection> {
        const INDEX: Objection = "an access does not move on to the next element with each trip";
        let is_number = access.kind != Kind::Reference && matches!(access.place, Place::Elements(_) | Place::Anywhere);
        require(is_number && !access.is_ordered, "it accesses references, fields or volatile memory")?;
        let (base, mut index, mut long) = (address.get(1).map(|_| address[0]), address[address.len() - 1], None);
        require(base.map_or(access.is_outside_heap, |base| graph[base].ty == Ty::Ref), INDEX)?;
        require(base.is_none_or(|base| view.is_invariant(graph, base)), "an array may differ from trip to trip")?;
        let mut may_be_negative = false;
        if graph[index].ty == Ty::Long {
            let (linear, widened) = Linear::of(graph, view, index);
            let Op::Unary(widening @ (Unary::Convert | Unary::Reinterpret)) = graph[widened].op else {
                return Err(INDEX);
            };
            (index, long) = (graph[widened].inputs[0], Some(linear));
            may_be_negative = widening == Unary::Convert && index == counted.counter;
        }
        // An index that wrapped around would make a leap. The counter itself does not.
        let is_steady = may_be_negative || !access.is_unchecked || is_known_index(graph, index);
        let (int, variable) = Linear::of(graph, view, index);
        let shift = int.shift + long.as_ref().map_or(0, |long| long.shift) + i64::from(access.scale);
        require(
            is_steady && variable == counted.counter && counted.step.abs() << shift == access.kind.size() as i64,
            INDEX,
        )?;
        Ok(Self { access, base, int, long })
    }

    /// Its index for a value of the counter. What does not depend on that is computed in the first block.
    fn index(&self, graph: &mut Editor, blocks: [BlockId; 2], counter: NodeId) -> NodeId {
        let int = self.int.append(graph, blocks, counter);
        self.long.as_ref().map_or(int, |long| {
            let widened = graph.append_unary(blocks[1], Unary::Convert, Ty::Long, int);
            long.append(graph, blocks, widened)
        })
    }

    /// The last inputs of an access, likewise.
    pub fn address(&self, graph: &mut Editor, blocks: [BlockId; 2], counter: NodeId) -> Vec<NodeId> {
        self.base.into_iter().chain([self.index(graph, blocks, counter)]).collect()
    }

    /// The bytes from its base, as a long.
    fn offset(&self, graph: &mut Editor, block: BlockId, counter: NodeId) -> NodeId {
        let mut index = self.index(graph, [block; 2], counter);
        if self.long.is_none() {
            index = graph.append_unary(block, Unary::Convert, Ty::Long, index);
        }
        let offset = graph.append_with_constant(block, Binary::Mul, index, 1 << self.access.scale);
        graph.append_with_constant(block, Binary::Add, offset, self.access.offset.into())
    }

    /// By how many bytes its offset is greater than the other's on each trip, if that is a constant.
    fn above(&self, other: &Self) -> Option<i64> {
        (self.access.scale == other.access.scale && self.size() == other.size()).then_some(())?;
        let int = i64::from(self.int.above(&other.int)? as i32);
        let index = match (&self.long, &other.long) {
            (None, None) => int,
            (Some(ours), Some(theirs)) => ours.above(theirs)?.wrapping_add(int << ours.shift),
            _ => return None,
        };
        Some((index << self.access.scale).wrapping_add((self.access.offset - other.access.offset).into()))
    }

    fn size(&self) -> usize {
        self.access.kind.size()
    }

    fn may_share_memory(&self, other: &Self) -> bool {
        let may_reach =
            |from: Access, to: Access| from.place == to.place || from.place == Place::Anywhere && !from.is_outside_heap;
        may_reach(self.access, other.access) || may_reach(other.access, self.access)
    }
}

/// Two elements, one of them written, that may be close neighbours.
#[derive(PartialEq)]
pub struct Overlap([Element; 2]);

impl Overlap {
    /// Gives the long `value`, or zero if the two are different elements that one vector could hold. `counter` is that
    /// of the first trip.
    pub fn or_zero(&self, graph: &mut Editor, block: BlockId, counter: NodeId, value: NodeId, lanes: usize) -> NodeId {
        let (zero, null, size) = (graph.long(0), graph.null(), self.0[0].size());
        let choose = |graph: &mut Editor, question: Question, inputs: [NodeId; 4]| {
            graph.append(block, Node::new(Op::Select(question.is(true)), Ty::Long, &inputs))
        };
        let mut with_one_base = zero;
        if size == self.0[1].size() {
            let [first, second] = self.0.each_ref().map(|element| element.offset(graph, block, counter));
            let (distance, reach) = (graph.append_binary(block, Binary::Sub, first, second), (lanes * size) as i64);
            let (shifted, span) =
                (graph.append_with_constant(block, Binary::Add, distance, reach - 1), graph.long(2 * reach - 1));
            let unless_close = choose(graph, Question::Below, [zero, value, shifted, span]);
            with_one_base = choose(graph, Question::Equal, [value, unless_close, first, second]);
        }
        let [first, second] = self.0.each_ref().map(|element| element.base.unwrap_or(null));
        choose(graph, Question::Equal, [with_one_base, value, first, second])
    }
}

/// What has to be ruled out before `lanes` trips can run at once.
pub fn overlaps(recipe: &Recipe, lanes: usize) -> Result<Vec<Overlap>, Objection> {
    const DEPENDS: &str = "one trip may use an element that another writes";
    let mut overlaps = Vec::new();
    for store in &recipe.steps {
        let Work::Store(written) = &store.work else { continue };
        for other in recipe.steps.iter().filter_map(|step| step.element()) {
            let distance = written.above(other).map(|distance| distance.unsigned_abs() as usize);
            let is_close = distance.map(|distance| (1..lanes * written.size()).contains(&distance));
            if !written.may_share_memory(other) || is_close == Some(false) {
                continue;
            }
            require(is_close.is_none() && written.size() == other.size() || written.base != other.base, DEPENDS)?;
            let pairs = [[written, other], [other, written]].map(|pair| Overlap(pair.map(Element::clone)));
            if !pairs.iter().any(|pair| overlaps.contains(pair)) {
                overlaps.extend(pairs.into_iter().take(1));
            }
            require(overlaps.len() <= MOST_OVERLAPS, DEPENDS)?;
        }
    }
    Ok(overlaps)
}
