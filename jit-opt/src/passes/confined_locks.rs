//! Removes the locking of objects that are allocated, but that no other thread can reach, such as those in a local array.
//!
//! References that may be the same object form a set, and all that the objects of a set hold forms another (Steensgaard,
//! 1996). Whatever comes from outside the graph, or leaves it, is in the set [`SHARED`].

use derny_classfile::Kind;
use derny_vm::model::classes::{Shape, Trait};
use hashbrown::HashMap;

use crate::ir::{Editor, Graph, HeldLock, Node, NodeId, Op, Place, State, StateId, Ty};

const SHARED: usize = 0;

struct Sets {
    /// A node's own set follows [`SHARED`] at the node's index.
    leaders: Vec<usize>,
    contents: HashMap<usize, usize>,
}

impl Sets {
    fn add(&mut self) -> usize {
        self.leaders.push(self.leaders.len());
        self.leaders.len() - 1
    }

    fn leader(&mut self, mut set: usize) -> usize {
        while self.leaders[set] != set {
            self.leaders[set] = self.leaders[self.leaders[set]];
            set = self.leaders[set];
        }
        set
    }

    /// Null joins nothing together.
    fn of(&mut self, graph: &Graph, node: NodeId) -> usize {
        match graph[node].op {
            Op::Constant(0) => self.add(),
            op if op.is_constant() => SHARED,
            _ => self.leader(1 + node.index()),
        }
    }

    fn held_by(&mut self, graph: &Graph, holder: NodeId) -> usize {
        let (holder, new) = (self.of(graph, holder), self.add());
        *self.contents.entry(holder).or_insert(new)
    }

    fn join(&mut self, graph: &Graph, node: NodeId, other: usize) {
        let mut pair = Some((self.of(graph, node), other));
        while let Some((first, second)) = pair.take() {
            let (first, second) = (self.leader(first), self.leader(second));
            let (kept, ended) = (first.min(second), first.max(second));
            if kept != ended {
                self.leaders[ended] = kept;
                pair = self.contents.remove(&ended).and_then(|held| Some((self.contents.insert(kept, held)?, held)));
            }
        }
    }

    fn note(&mut self, graph: &Graph, id: NodeId) {
        let Node { op, ty, inputs, .. } = &graph[id];
        let is_own = |place: Place| !matches!(place, Place::Anywhere | Place::Metadata | Place::Vtable(_));
        let (members, set): (&[NodeId], usize) = match *op {
            // The collector hands the others to threads of its own.
            Op::New(class) if class.shape == Shape::Instance && !class.has(Trait::Finalizer) => return,
            Op::NewArray(_) | Op::Lock | Op::Unlock | Op::KeepAlive | Op::TallyClass(_) => return,
            Op::Guard(..) | Op::Branch(_) | Op::Assume(_) => return,
            Op::Phi | Op::Select(_) if *ty != Ty::Ref => return,
            Op::Phi => (inputs, self.of(graph, id)),
            Op::Select(_) => (&inputs[..2], self.of(graph, id)),
            Op::Load(access) | Op::Store(access) if is_own(access.place) && access.kind != Kind::Reference => return,
            Op::Load(access) if is_own(access.place) => (&[id], self.held_by(graph, inputs[0])),
            Op::Store(access) if is_own(access.place) => (&inputs[..1], self.held_by(graph, inputs[1])),
            _ => {
                self.join(graph, id, SHARED);
                (inputs, SHARED)
            }
        };
        members.iter().for_each(|&member| self.join(graph, member, set));
    }
}

struct Elision<'a> {
    graph: &'a mut Editor,
    sets: Sets,
    states: HashMap<StateId, StateId>,
}

impl Elision<'_> {
    fn is_confined(&mut self, object: NodeId) -> bool {
        self.sets.of(self.graph, object) != SHARED
    }

    /// Deoptimization takes the locks that a state calls elided.
    fn elide_in(&mut self, id: StateId) -> StateId {
        if let Some(&known) = self.states.get(&id) {
            return known;
        }
        let caller = self.graph[id].caller.map(|caller| self.elide_in(caller));
        let mut locks = self.graph[id].locks.clone();
        locks.iter_mut().for_each(|lock| lock.is_elided |= lock.object.is_some_and(|object| self.is_confined(object)));
        let mut result = id;
        if (caller, &locks) != (self.graph[id].caller, &self.graph[id].locks) {
            result = self.graph.add_state(State { caller, locks, ..self.graph[id].clone() });
        }
        *self.states.entry(id).or_insert(result)
    }
}

/// Whether every unlock and every state says which objects it means.
fn names_all_locks(graph: &Graph, nodes: &[NodeId]) -> bool {
    let exists = |object: NodeId| graph.home(object).is_some() || graph[object].op.is_constant();
    let is_named = |lock: &HeldLock| lock.is_elided || lock.object.is_some_and(exists);
    nodes.iter().all(|&node| {
        (graph[node].op != Op::Unlock || !graph[node].inputs.is_empty())
            && graph.frames(graph[node].state).all(|frame| frame.locks.iter().all(is_named))
    })
}

pub fn run(graph: &mut Editor) {
    let has = |wanted: fn(&Op) -> bool| graph.placed_nodes().any(|node| wanted(&graph[node].op));
    if !has(|op| *op == Op::Lock) || !has(Op::is_allocation) {
        return;
    }
    let nodes = Vec::from_iter(graph.placed_nodes());
    let mut sets = Sets { leaders: (0..=graph.nodes.len()).collect(), contents: HashMap::from([(SHARED, SHARED)]) };
    nodes.iter().for_each(|&node| sets.note(graph, node));
    let mut locks_confined = |node: &NodeId| {
        matches!(graph[*node].op, Op::Lock | Op::Unlock)
            && graph[*node].inputs.first().is_some_and(|&object| sets.of(graph, object) != SHARED)
    };
    let removed = Vec::from_iter(nodes.iter().copied().filter(&mut locks_confined));
    if removed.is_empty() || !names_all_locks(graph, &nodes) {
        return;
    }
    let mut elision = Elision { graph, sets, states: HashMap::new() };
    for node in nodes {
        let state = elision.graph[node].state.map(|state| elision.elide_in(state));
        elision.graph.set_state(node, state);
    }
    removed.into_iter().for_each(|node| graph.remove(node));
}
