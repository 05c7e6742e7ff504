//! Brings a graph that has been edited back to normal form, with every proof up to date.
//!
//! A sweep adds every node to its block once more. With whole loops in sight it forwards loads into loops, and it folds
//! what a pass has uncovered, branches included.

use bumpalo::Bump;
use derny_vm::base::options::flags;
use derny_vm::runtime::tiering::CompilerThread;

use super::{Condition, Simplifier, dead_code, phis};
use crate::ir::{BlockId, ENTRY, Editor, Node, NodeId, Op, Ty};

pub fn simplify_again(graph: &mut Editor, arena: &mut Bump, mut thread: Option<&mut CompilerThread>) {
    phis::remove_needless(graph);
    loop {
        arena.reset();
        Simplifier::new(graph, arena, thread.as_deref_mut()).sweep();
        // The sweep came to a loop's phis before it knew their last inputs. If one goes now, its users have to be seen again.
        if !phis::remove_needless(graph) {
            break;
        }
    }
    dead_code::remove(graph);
    graph.work_for_nothing();
    graph.mark_simplified();
}

impl Simplifier<'_> {
    fn sweep(mut self) {
        (self.reuses, self.proves) = (flags().value_numbering, true);
        let cfg = self.graph.cfg();
        for &block in &cfg.order {
            if block != ENTRY && !self.graph[block].predecessors.iter().any(|&from| self.has_visited(from)) {
                self.graph.clear(block);
                continue;
            }
            self.enter(block);
            if let Some(found) = cfg.loop_headed_by(block) {
                cfg.writes_of(self.graph, found).into_iter().for_each(|writes| self.forget(writes));
                self.infer_loop_phis();
            } else {
                self.simplify_phis();
            }
            self.graph.take_nodes(block).into_iter().for_each(|node| self.place_again(node));
        }
    }

    fn place_again(&mut self, id: NodeId) {
        self.graph.work_for(id);
        match (self.is_dead, self.graph[id].op.is_terminator()) {
            (true, true) => {
                self.graph.remove(id);
                self.graph.keep_only_successor(self.block, None);
                self.graph.append(self.block, Node::new(Op::Unreachable, Ty::Void, &[]));
            }
            (true, false) => self.graph.remove(id),
            (false, true) => self.place_terminator(id),
            (false, false) => match self.place(id) {
                same if same != id => self.graph.replace(id, same),
                _ if self.graph.home(id).is_none() => self.graph.remove(id),
                _ => {}
            },
        }
    }

    fn place_terminator(&mut self, id: NodeId) {
        if let Some(successor) = self.only_successor(id) {
            self.graph.fold_terminator(self.block, id, successor);
            self.graph.set_frequency(successor, self.graph[self.block].frequency);
        }
        self.graph.place(self.block, id);
    }

    fn only_successor(&mut self, id: NodeId) -> Option<BlockId> {
        let position = match (self.graph[id].op, self.graph[id].inputs.clone()) {
            (Op::Branch(test), inputs) => match self.decide(Condition { test, inputs }) {
                Ok(passes) => usize::from(!passes),
                Err(open) => {
                    self.graph.rewrite(id, Op::Branch(open.test), &open.inputs);
                    return None;
                }
            },
            (Op::Switch(table), inputs) => {
                *self.graph.jump_tables[table as usize].get(self.graph.bits(inputs[0])? as usize)? as usize
            }
            _ => return None,
        };
        Some(self.graph[self.block].successors[position])
    }
}
