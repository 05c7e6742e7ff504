//! The graph as it should be, and what of it a collection must keep.

use derny_model::classes::{ClassRef, ReferenceKind, Shape};

/// An index into [`Model::nodes`].
pub type Id = usize;

pub struct Node {
    pub class: ClassRef,
    /// What its fields, elements or statics refer to.
    pub edges: Vec<Option<Id>>,
    pub referent: Option<Id>,
    /// A final reference that has been handed over holds its referent strongly.
    pub is_finalized: bool,
    pub hash: Option<i32>,
    pub is_pinned: bool,
}

impl Node {
    pub fn reference_kind(&self) -> Option<ReferenceKind> {
        match self.class.shape {
            Shape::Reference(kind) if !self.is_finalized => Some(kind),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Model {
    pub nodes: Vec<Node>,
    pub roots: Vec<Id>,
    /// These are roots that the collector has to find by itself.
    pub mirrors: Vec<Id>,
}

/// For each node, whether it can be reached.
pub struct Reach {
    pub strongly: Vec<bool>,
    /// With the objects that wait for their finalizers.
    pub at_all: Vec<bool>,
}

impl Model {
    fn mark(&self, marks: &mut [bool], mut work: Vec<Id>, follows_referents: bool) {
        while let Some(id) = work.pop() {
            if !std::mem::replace(&mut marks[id], true) {
                let node = &self.nodes[id];
                work.extend(node.edges.iter().flatten());
                work.extend(node.referent.filter(|_| follows_referents || node.is_finalized));
            }
        }
    }

    pub fn reach(&self) -> Reach {
        let mut strongly = vec![false; self.nodes.len()];
        self.mark(&mut strongly, [&self.roots[..], &self.mirrors].concat(), false);
        let reached = self.nodes.iter().zip(&strongly).filter_map(|(node, &is_reached)| is_reached.then_some(node));
        let finalizable = reached.filter(|node| node.reference_kind() == Some(ReferenceKind::Final));
        let mut at_all = strongly.clone();
        self.mark(&mut at_all, finalizable.filter_map(|node| node.referent).collect(), true);
        Reach { strongly, at_all }
    }
}

impl Reach {
    /// Whether a full collection has to make the reference `id` pending.
    pub fn dooms(&self, id: Id, node: &Node) -> bool {
        let kept = if node.reference_kind() == Some(ReferenceKind::Phantom) { &self.at_all } else { &self.strongly };
        self.strongly[id] && !node.is_finalized && node.referent.is_some_and(|referent| !kept[referent])
    }
}
