//! Code with sampled probes is emitted twice, from one allocation of registers: first without their tests, for a thread
//! that has no interest in any object, and then in full.
//!
//! A thread gains an interest only while it is stopped. So wherever it may have stopped, the bare twin asks, and jumps
//! to the same place in the full one. The full one asks only at its entry and after the runtime, which a loop calls
//! once in each batch of polls.

use derny_vm::base::options::flags;
use derny_vm::code::optimized::Reason;
use derny_vm::probes;
use derny_vm::probes::{Filter, Mask};
use derny_vm::threads::offsets;
use derny_vm::threads::probe_state::masks::Clear;
use hashbrown::HashMap;
use iced_x86::Code::Cmp_rm8_imm8;

use super::Emitter;
use super::operands::{at, dword, in_thread, qword};
use crate::backend::allocation::{Instruction, Step};
use crate::backend::assembler::Operand::Immediate;
use crate::backend::assembler::{Flag, Label};
use crate::backend::constraints::SAMPLE_MASK;
use crate::ir::cfg::Cfg;
use crate::ir::{Graph, NodeId, Op};

/// With fewer probes, asking costs as much as their tests.
const FEWEST_PROBES: usize = 2;

#[derive(Default)]
pub struct Twins<'a> {
    pub is_bare: bool,
    /// Where the thread may have stopped, in the bare twin and in the full one.
    crossings: Vec<[Label; 2]>,
    /// How many of those the full twin has come to.
    passed: usize,
    /// They do not return, so both twins use the bare one's.
    pub traps: HashMap<(NodeId, Reason), Label>,
    /// A probe that has been left out, and whose null check is still to be made.
    pub unchecked: Option<&'a Instruction>,
}

fn is_left_out(graph: &Graph, node: NodeId) -> bool {
    let Op::Probe { probe, .. } = graph[node].op else { return false };
    matches!(probe.filter, Filter::Sampled | Filter::Acquiring)
}

pub fn are_worth_it(graph: &Graph, cfg: &Cfg) -> bool {
    let mut probes = cfg.order.iter().flat_map(|&block| &graph[block].nodes).filter(|&&node| is_left_out(graph, node));
    flags().bare_twins
        && probes::have_started()
        && probes::needs().of_listeners.loses_interest
        && probes.nth(FEWEST_PROBES - 1).is_some()
}

impl<'a> Emitter<'a> {
    pub(super) fn emit_twins(&mut self, cfg: &Cfg) {
        self.twins.is_bare = true;
        self.emit_body(cfg);
        self.twins.is_bare = false;
        self.block_labels = self.graph.blocks.iter().map(|_| self.asm.label()).collect();
        self.first_block_number = self.graph.blocks.len() as u32;
        self.emit_body(cfg);
        assert_eq!(self.twins.passed, self.twins.crossings.len(), "the twins stop in the same places");
    }

    /// Control has come from other code, or the thread may have stopped. The full twin asks only if it `may_leave`.
    pub fn resume_probing(&mut self, may_leave: bool) {
        let ask = |emitter: &mut Self, flag, target| {
            emitter
                .asm
                .emit(Cmp_rm8_imm8, &[in_thread(offsets::LEAST_CLEAR), Immediate(Clear::WithoutInterest as i32)]);
            emitter.asm.jump_if(flag, target);
        };
        if self.twins.is_bare {
            let full = self.asm.label();
            ask(self, Flag::NOT_EQUAL, full);
            return self.twins.crossings.push([self.asm.here(), full]);
        }
        if let Some(&[bare, full]) = self.twins.crossings.get(self.twins.passed) {
            self.twins.passed += 1;
            if may_leave {
                ask(self, Flag::EQUAL, bare);
            }
            self.asm.bind(full);
        }
        if self.graph.holds_sample_mask {
            self.mov(true, qword(SAMPLE_MASK), in_thread(offsets::mask(Mask::Reads)));
        }
    }

    /// Says whether the bare twin leaves the step out. The null check of such a probe passes to the access behind it.
    pub(super) fn leaves_out(&mut self, step: &'a Step) -> bool {
        let (graph, instruction) = (self.graph, if let Step::Instruction(it) = step { Some(it) } else { None });
        let is_left_out = self.twins.is_bare && instruction.is_some_and(|it| is_left_out(graph, it.node));
        let checks_null = instruction.filter(|it| graph[it.node].checks_null.is_some());
        if let Some(probe) = self.twins.unchecked {
            let is_access = |it: &Instruction| matches!(graph[it.node].op, Op::Load(_) | Op::Store(_));
            let faults = |it: &Instruction| is_access(it) && graph.faults_on(it.node, graph[probe.node].inputs[0]);
            if checks_null.is_some() || !(is_left_out || instruction.is_some_and(faults)) {
                self.next_may_fault(probe);
                self.test(false, at(probe.register(0), 0), dword(probe.register(0)));
            }
        }
        if is_left_out && checks_null.is_some() {
            self.twins.unchecked = checks_null;
        }
        is_left_out
    }
}
