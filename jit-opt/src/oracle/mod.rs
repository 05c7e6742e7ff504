//! An oracle for passes: it runs a graph before and after a pass on the same made-up inputs, and compares what they do.
//!
//! The `machine` evaluates the IR on a model of the `heap`. It traps on an access outside its object, even one that real
//! code would get away with, and on an assumption, a type or a range that is untrue. What a run does is a list of
//! events: each call with its arguments and its state, the stores that others can see, and how it ends. Probes, counts and
//! monitors are no events. It has no model of the Vector API, and says nothing about a graph that uses that.
//!
//! The oracle knows the IR and the VM's classes, and nothing of the simplifier or the passes.

mod heap;
mod inputs;
mod machine;
mod vectors;

use inputs::{Scenario, Vocabulary, mix};
use machine::{End, Run};

use crate::ir::{Editor, Graph, NodeId, Op, Place};

/// How many scenarios are tried for each change of the graph.
const TRIES: u64 = if cfg!(test) { 600 } else { 24 };
/// One try in this many starts afresh.
const RESTART_EVERY: u64 = 20;
const STEPS: usize = 3000;
/// A pass may make a graph take more steps, but not this many times more.
const MOST_SLOWDOWN: usize = 4;
/// With vectors, the steps that a graph is allowed take it at most this many times further.
const MOST_SPEEDUP: usize = 64 * MOST_SLOWDOWN;

#[derive(Default)]
pub struct Oracle {
    last: Option<Graph>,
    vocabulary: Option<Vocabulary>,
    /// The scenario that has come to the most nodes, and how many those were.
    best: (Scenario, usize),
    tries: u64,
}

impl Oracle {
    pub fn forget_last(&mut self) {
        self.last = None;
    }

    /// Compares the graph with the one that was shown last.
    pub fn compare_with_last(&mut self, after: &Editor) -> Result<(), String> {
        let Some(before) = self.last.replace(Graph::clone(after)) else { return Ok(()) };
        // The model has no memory outside the heap, but only the order of the accesses to it, which vectors change.
        let is_unknown_vector = |node: NodeId| match after[node].op {
            Op::Vector(mut lanes, _) => lanes.access().is_some_and(|found| found.0.place == Place::Anywhere),
            _ => false,
        };
        if after.uses_vector_api || after.placed_nodes().any(is_unknown_vector) {
            return Ok(());
        }
        let vocabulary = self.vocabulary.get_or_insert_with(|| Vocabulary::of(&before));
        let (mut scenario, mut initialized) = (self.best.0.clone(), Default::default());
        self.best.1 = 0;
        for _ in 0..TRIES {
            self.tries += 1;
            let mut run = |graph: &Graph, steps| {
                let world = heap::Heap::new(after, vocabulary, &scenario, &mut initialized);
                machine::run(graph, world, steps)
            };
            let expected = run(&before, STEPS);
            // A trap here shows that the inputs are not such as the bytecode would give.
            if !matches!(expected.end, End::Trapped(_)) {
                let found = run(after, MOST_SLOWDOWN * STEPS);
                compare((&before, &expected), (after, &found))?;
                // The new graph may have come further, to a trap that awaits the old one too.
                if let (End::OutOfSteps, End::Trapped(problem)) = (&expected.end, found.end)
                    && !matches!(run(&before, MOST_SPEEDUP * STEPS).end, End::Trapped(_))
                {
                    return Err(problem);
                }
            }
            if expected.nodes_reached >= self.best.1 {
                self.best = (scenario.clone(), expected.nodes_reached);
            }
            // Most random inputs fail an early guard, so the input that is to blame is drawn again. The scenarios next to
            // one that gets through are those with one null, one empty array or one other class.
            let choice = mix(self.tries);
            let any = expected.inputs.get(choice as usize % expected.inputs.len().max(1)).copied();
            scenario = match expected.culprit.filter(|_| !choice.is_multiple_of(4)) {
                _ if self.tries.is_multiple_of(RESTART_EVERY) => Scenario::new(choice),
                Some(culprit) if 2 * expected.nodes_reached > self.best.1 => scenario.redrawn(culprit, choice),
                _ => self.best.0.redrawn(any.unwrap_or_default(), choice),
            };
        }
        Ok(())
    }
}

fn compare((before, expected): (&Graph, &Run), (after, found): (&Graph, &Run)) -> Result<(), String> {
    let mut pairs = expected.events.iter().zip(&found.events);
    if let Some((ours, theirs)) = pairs.find(|(ours, theirs)| ours.digest != theirs.digest) {
        return Err(format!("{} does not do what {} did", after.node_text(theirs.node), before.node_text(ours.node)));
    }
    match (&expected.end, &found.end) {
        (End::Left | End::GuessFailed, End::Trapped(problem)) => Err(problem.clone()),
        (End::Left, End::OutOfSteps) => Err("it no longer ends".into()),
        (End::Left, End::GuessFailed) if found.events.len() >= expected.events.len() => {
            Err("it goes on where it used to end".into())
        }
        _ => Ok(()),
    }
}
