//! Branches, switches and returns, weighted and pruned by the profile.

use derny_classfile::{Condition as Comparison, Insn, Kind, Switch, access};
use derny_vm::code::optimized::Reason;
use derny_vm::model::values;

use super::profiles::Ways;
use super::{Builder, Edge, Exit, Flow};
use crate::ir::{Binary, BlockId, Node, NodeId, Op, Question, Ty};
use crate::simplify::Condition;

/// Assumed for a loop without a profile.
const USUAL_TRIPS: f32 = 10.0;
const SMALLEST_TABLE: usize = 5;
const LARGEST_TABLE: i64 = 4096;

/// Neighbouring keys of a switch that go the same way. Together they cover all ints.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    /// `None` if the profile says that it is never taken.
    target: Option<usize>,
    weight: f32,
}

fn weight_of(runs: &[Run]) -> f32 {
    runs.iter().map(|run| run.weight).sum()
}

impl Builder<'_> {
    /// The frequency of the loop header at `bci`, from the counts of the first branch that follows it.
    pub(super) fn loop_frequency(&self, mut bci: usize) -> f32 {
        let (activation, entering) = (self.activation(), self.frequency());
        let (code, blocks) = (activation.method.body().code(), &activation.method.analysis().blocks);
        for _ in 0..8 {
            let block = &blocks[blocks.index_at(bci)];
            match (code.at(block.last).0, &block.successors[..]) {
                (Insn::IfZero(..) | Insn::IfCompare(..) | Insn::Switch(_), _) => {
                    let Some((profile, weight)) = activation.weighed_profile(block.last) else { break };
                    let count: f32 = profile.counts(block.last).map(|count| count as f32).sum();
                    return if count > 0.0 { (count * weight).min(1e12).max(entering) } else { entering * USUAL_TRIPS };
                }
                (_, &[next]) => bci = blocks[next].start,
                _ => break,
            }
        }
        entering * USUAL_TRIPS
    }

    /// Guards that the current branch does not go the way that `is_taken` names. The interpreter needs only operands
    /// with which it goes that way, so the state holds constants, and nothing is computed for it alone.
    fn prune_way(&mut self, comparison: Comparison, is_taken: bool, other_way: Condition, reason: Reason) {
        let operands = self.frame.depth..self.cursor.depth;
        if self.frame.stack[operands.start].is_some_and(|left| self.s.graph[left].ty == Ty::Int) {
            let left = match (comparison, is_taken) {
                (Comparison::Eq | Comparison::Ge | Comparison::Le, true) => 0,
                (Comparison::Ne | Comparison::Lt | Comparison::Gt, false) => 0,
                (Comparison::Lt, true) | (Comparison::Ge, false) => -1,
                _ => 1,
            };
            operands.zip([left, 0]).for_each(|(slot, value)| self.frame.stack[slot] = Some(self.s.graph.int(value)));
            self.cursor.state = None;
        }
        self.guard(other_way, reason);
    }

    pub(super) fn conditional(&mut self, comparison: Comparison, left: NodeId, right: NodeId, target: usize) -> Flow {
        let taken = match comparison {
            Comparison::Eq => Condition::that(Question::Equal, &[left, right]),
            Comparison::Ne => Condition::that(Question::Equal, &[left, right]).negated(),
            Comparison::Lt => Condition::that(Question::Less, &[left, right]),
            Comparison::Ge => Condition::that(Question::Less, &[left, right]).negated(),
            Comparison::Gt => Condition::that(Question::Less, &[right, left]),
            Comparison::Le => Condition::that(Question::Less, &[right, left]).negated(),
        };
        let here = Some(self.s.block());
        let ways = match self.s.decide(taken) {
            Ok(is_taken) => [here.filter(|_| is_taken), here.filter(|_| !is_taken)],
            Err(taken) => {
                let Ways { counts, pruning } = self.ways(&[0, 1]);
                match (counts[0], counts[1], pruning) {
                    (0, _, Some(reason)) => {
                        self.prune_way(comparison, true, taken.negated(), reason);
                        [None, here]
                    }
                    (_, 0, Some(reason)) => {
                        self.prune_way(comparison, false, taken, reason);
                        [here, None]
                    }
                    (yes, no, _) => {
                        let blocks = self.branch(taken, (yes as f32 + 0.5) / ((yes + no) as f32 + 1.0));
                        blocks.into_iter().flatten().zip(0..).for_each(|(block, way)| self.tally_way(block, || way));
                        blocks
                    }
                }
            }
        };
        let (frame, cursor) = (std::mem::take(&mut self.frame), self.cursor);
        for (block, bci) in ways.into_iter().zip([target, cursor.next_bci]) {
            if let Some(block) = block {
                self.count_edge(block, bci);
                self.send(Edge { block, frame: frame.clone() }, bci);
            }
        }
        Flow::Ended
    }

    fn runs_of(switch: Switch, Ways { counts, pruning }: &Ways) -> Vec<Run> {
        let way = |target: usize, count: u64| (count > 0 || pruning.is_none()).then_some(target);
        let mut runs: Vec<Run> = Vec::new();
        let mut add = |run: Run| match runs.last_mut() {
            _ if run.low > run.high => {}
            Some(last) if last.target == run.target => (last.high, last.weight) = (run.high, last.weight + run.weight),
            _ => runs.push(run),
        };
        let gaps = switch.cases().zip(switch.cases().skip(1)).filter(|(ours, next)| ours.0 + 1 != next.0).count() + 2;
        let default_count = counts[switch.len()];
        let default = Run {
            low: i32::MIN.into(),
            high: i32::MAX.into(),
            target: way(switch.default(), default_count),
            weight: (default_count as f32 + 0.1) / gaps as f32,
        };
        let mut next = default.low;
        for ((key, target), &count) in switch.cases().zip(counts) {
            let key = i64::from(key);
            add(Run { low: next, high: key - 1, ..default });
            add(Run { low: key, high: key, target: way(target, count), weight: count as f32 + 0.1 });
            next = key + 1;
        }
        add(Run { low: next, ..default });
        runs
    }

    pub(super) fn switch(&mut self, switch: Switch) -> Flow {
        let targets = Vec::from_iter(switch.cases().map(|case| case.1).chain([switch.default()]));
        let ways = self.ways(&targets);
        let (key, runs) = (self.frame.pop(Kind::Int), Self::runs_of(switch, &ways));
        let mut arrivals = Vec::new();
        self.search(key, &runs, &mut arrivals);
        let (frame, cursor) = (self.frame.clone(), self.cursor);
        for (block, target) in arrivals {
            self.cursor = cursor;
            match target {
                Some(target) => {
                    self.count_edge(block, target);
                    self.tally_way(block, || targets.iter().position(|&other| other == target).unwrap_or(0));
                    self.send(Edge { block, frame: frame.clone() }, target);
                }
                None => {
                    self.resume(Edge { block, frame: frame.clone() });
                    self.deoptimize(ways.pruning.expect("only then is a case left out"));
                }
            }
        }
        Flow::Ended
    }

    /// Emits the tests that tell `runs` apart, given that the key is in one of them.
    fn search(&mut self, key: NodeId, runs: &[Run], arrivals: &mut Vec<(BlockId, Option<usize>)>) {
        if runs.iter().all(|run| run.target == runs[0].target) {
            return arrivals.push((self.s.block(), runs[0].target));
        }
        let total = weight_of(runs);
        let heaviest =
            (0..runs.len()).max_by(|&first, &second| runs[first].weight.total_cmp(&runs[second].weight)).unwrap_or(0);
        let inner = &runs[1..runs.len() - 1];
        let is_dense = inner.len() >= SMALLEST_TABLE
            && inner[inner.len() - 1].high - inner[0].low < LARGEST_TABLE.min(12 * inner.len() as i64);
        let (condition, passing, failing): (Condition, Vec<Run>, Vec<Run>) =
            if runs[heaviest].weight > total / 2.0 || runs.len() == 3 {
                let chosen = if runs.len() == 3 && runs[0].target == runs[2].target { 1 } else { heaviest };
                (
                    self.is_within(key, runs[chosen].low, runs[chosen].high),
                    vec![runs[chosen]],
                    [&runs[..chosen], &runs[chosen + 1..]].concat(),
                )
            } else if is_dense && self.s.graph.bits(key).is_none() {
                let is_inside = self.is_within(key, inner[0].low, inner[inner.len() - 1].high);
                let [inside, outside] = self.branch(is_inside, weight_of(inner) / total);
                inside.into_iter().for_each(|block| self.jump_table(block, key, inner, arrivals));
                return outside.into_iter().for_each(|block| {
                    self.s.enter(block);
                    self.search(key, &[runs[0], runs[runs.len() - 1]], arrivals);
                });
            } else {
                let mut below = 0.0;
                let middle = runs
                    .iter()
                    .take_while(|run| {
                        below += run.weight;
                        below <= total / 2.0
                    })
                    .count()
                    .clamp(1, runs.len() - 1);
                (
                    self.s.compare_with(Question::Less, key, runs[middle].low),
                    runs[..middle].to_vec(),
                    runs[middle..].to_vec(),
                )
            };
        let blocks = self.branch(condition, weight_of(&passing) / total);
        for (block, runs) in blocks.into_iter().zip([passing, failing]) {
            if let Some(block) = block {
                self.s.enter(block);
                self.search(key, &runs, arrivals);
            }
        }
    }

    fn is_within(&mut self, key: NodeId, low: i64, high: i64) -> Condition {
        if low == high {
            return self.s.compare_with(Question::Equal, key, low);
        }
        let offset = self.s.with_constant(Binary::Sub, key, low);
        self.s.compare_with(Question::Below, offset, high - low + 1)
    }

    fn jump_table(&mut self, block: BlockId, key: NodeId, runs: &[Run], arrivals: &mut Vec<(BlockId, Option<usize>)>) {
        self.s.enter(block);
        let index = self.s.with_constant(Binary::Sub, key, runs[0].low);
        let (first_arrival, unit, mut table) = (arrivals.len(), self.frequency() / weight_of(runs), Vec::new());
        for run in runs {
            let position =
                arrivals[first_arrival..].iter().position(|arrival| arrival.1 == run.target).unwrap_or_else(|| {
                    let successor = self.s.graph.add_block(0.0);
                    self.s.graph.add_edge(block, successor);
                    arrivals.push((successor, run.target));
                    arrivals.len() - 1 - first_arrival
                });
            let successor = arrivals[first_arrival + position].0;
            self.s.graph.set_frequency(successor, self.s.graph[successor].frequency + run.weight * unit);
            // Keys that were tested for earlier left gaps, which nothing reaches.
            table.resize((run.high - runs[0].low + 1) as usize, position as u32);
        }
        let table = self.s.graph.add_jump_table(table);
        self.end_block(Op::Switch(table), &[index]);
    }

    pub(super) fn return_value(&mut self, kind: Kind) -> Flow {
        let method = self.method();
        if self.frame.locks.len() != usize::from(method.is(access::SYNCHRONIZED)) {
            self.refuse("its monitors are not balanced");
        }
        let result = (kind != Kind::Void)
            .then(|| self.frame.pop(kind))
            .map(|result| self.s.narrow(method.result_kind(), result));
        let is_outermost = self.activations.len() == 1;
        if is_outermost && kind == Kind::Reference {
            self.checkpoint();
        }
        let scalarized =
            self.s.graph.convention.filter(|_| is_outermost).and_then(|convention| convention.scalarized.result);
        let words = result.zip(scalarized).map(|(value, class)| self.words_of_value(value, class));
        let returned = words.as_deref().unwrap_or(result.as_slice());
        if is_outermost && !self.frame.locks.is_empty() && values::exist() {
            // A value may need its buffer, which cannot be made once the monitor is left.
            returned.iter().for_each(|&word| _ = self.s.add(Node::new(Op::KeepAlive, Ty::Void, &[word])));
        }
        self.unlock_all();
        if is_outermost {
            self.end_block(Op::Return, returned);
        } else {
            let block = self.s.block();
            self.activation_mut().exits.push(Exit { block, result });
        }
        Flow::Ended
    }
}
