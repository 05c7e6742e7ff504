//! For each node, the nodes and states that name it.
//!
//! A list only grows, which makes edits cheap. So it may hold a user twice, or one that names the node no longer.

use crate::ir::{NodeId, StateId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum User {
    /// As an input or as a witness.
    Node(NodeId),
    State(StateId),
}

const END: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Uses {
    /// By node: where its list starts among the links.
    first: Vec<u32>,
    links: Vec<(User, u32)>,
}

/// A place in a list, which outlasts additions to any list.
#[derive(Clone, Copy)]
pub struct Cursor(u32);

impl Uses {
    pub fn add_node(&mut self) {
        self.first.push(END);
    }

    pub fn add(&mut self, node: NodeId, user: User) {
        let next = std::mem::replace(&mut self.first[node.index()], self.links.len() as u32);
        self.links.push((user, next));
    }

    pub fn start(&self, node: NodeId) -> Cursor {
        Cursor(self.first[node.index()])
    }

    pub fn next(&self, cursor: &mut Cursor) -> Option<User> {
        let &(user, next) = self.links.get(cursor.0 as usize)?;
        cursor.0 = next;
        Some(user)
    }
}
