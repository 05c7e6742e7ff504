//! Damages the allocation of a small method in each way, and sees that the checker says what is wrong.

use derny_vm::code::convention::{R14, RDX};

use super::check;
use crate::backend::allocation::{Allocation, Instruction, Location, Move, Snapshot, Step, allocate};
use crate::backend::liveness::Liveness;
use crate::backend::places::Places;
use crate::backend::slots::{self, Slots};
use crate::ir::parse::parse;
use crate::ir::{Binary, Editor, NodeId, Op};

/// Its first three nodes are the parameters. The loop's two phis change places on each trip.
const METHOD: &str = "
B0: [] -> [B1]
    link: Ref = Parameter ()
    count: Int = Parameter ()
    spare: Int = Parameter ()
    Goto ()
B1: [B0, B2] -> [B2, B3]  frequency 10
    one: Int = Phi (count, other)
    other: Int = Phi (0, one)
    Poll ()  @ 1 [one, other]
    weight: Int = Load Link.weight (link)
    Branch Less (one, weight)
B2: [B1] -> [B1]  frequency 9
    Goto ()
B3: [B1] -> []
    made: Ref = New Link ()  @ 2 [link]
    Guard Unreached: Less (other, 9)  @ 3 [spare]
    Call Test::run (made)  @ 4 [link]
    last: Int = Load Link.weight (link)
    Call Test::run (last)  @ 5 []
    sum: Int = Add (last, count)
    Return (sum)
";

struct Subject {
    graph: Editor,
    allocation: Allocation,
    slots: Slots,
}

impl Subject {
    fn parameter(&self, index: usize) -> NodeId {
        self.graph.blocks[0].nodes[index]
    }

    /// The first instruction with such an operation.
    fn instruction(&mut self, is_wanted: fn(Op) -> bool) -> &mut Instruction {
        let mut steps = self.allocation.blocks.iter_mut().flat_map(|code| &mut code.steps);
        let found = steps.find_map(|step| match step {
            Step::Instruction(instruction) if is_wanted(self.graph[instruction.node].op) => Some(instruction),
            _ => None,
        });
        found.expect("the method has such an instruction")
    }

    fn site(&mut self, is_wanted: fn(Op) -> bool) -> &mut Snapshot {
        self.instruction(is_wanted).snapshot.as_mut().expect("it has a state")
    }

    fn verdict(&self) -> Result<(), String> {
        check(Places { graph: &self.graph, allocation: &self.allocation, slots: &self.slots }, &self.graph.cfg())
    }
}

#[track_caller]
fn assert_caught(expected: &[&str], damage: impl FnOnce(&mut Subject)) {
    let graph = parse(METHOD);
    let (allocation, slots) = {
        let cfg = graph.cfg();
        let liveness = Liveness::of(&graph, &cfg);
        let allocation = allocate(&graph, &cfg, &liveness);
        let slots = slots::assign(&graph, &cfg, &liveness, &allocation);
        (allocation, slots)
    };
    let mut subject = Subject { graph, allocation, slots };
    assert_eq!(subject.verdict(), Ok(()));
    damage(&mut subject);
    let fault = subject.verdict().expect_err("the damage is found");
    assert!(expected.iter().all(|part| fault.contains(part)), "{fault}");
}

fn is_call(op: Op) -> bool {
    matches!(op, Op::Call { .. })
}

fn is_new(op: Op) -> bool {
    matches!(op, Op::New(_))
}

/// Overwrites a register with another parameter, before the step at `index` of a block.
fn overwrite(subject: &mut Subject, (block, index): (usize, usize), register: u8) {
    let value = subject.parameter(0);
    let found = Move { from: Location::Register(0), to: Location::Register(register), value };
    subject.allocation.blocks[block].steps.insert(index, Step::Move(found));
}

#[test]
fn an_input_in_the_wrong_register() {
    assert_caught(&["an input reads", "which holds", "Branch"], |subject| {
        subject.instruction(|op| matches!(op, Op::Branch(_))).inputs.swap(0, 1);
    });
}

#[test]
fn a_register_that_is_read_after_a_call() {
    assert_caught(&["an input reads", "from rcx, which holds []", "Add"], |subject| {
        subject.instruction(|op| op == Op::Binary(Binary::Add)).inputs[1] = Location::Register(1);
    });
}

#[test]
fn moves_that_are_missing_on_a_back_edge() {
    assert_caught(&["in B1", "the state reads", "Poll"], |subject| subject.allocation.blocks[2].exit_moves.clear());
}

#[test]
fn a_spill_that_is_missing() {
    assert_caught(&["an input reads", "which holds []", "Add"], |subject| {
        let count = subject.parameter(1);
        subject.allocation.is_spilled_early.remove(count.index());
        for code in &mut subject.allocation.blocks {
            code.steps.retain(|step| !matches!(step, Step::Move(found) if found.to == Location::Slot(count)));
            code.exit_moves.retain(|found| found.to != Location::Slot(count));
        }
    });
}

#[test]
fn a_slot_that_two_live_values_share() {
    assert_caught(&["an input reads", "Add"], |subject| {
        let last = subject.graph.blocks[3].nodes[3];
        let depth = subject.slots.depth[&subject.parameter(1)];
        subject.slots.depth.insert(last, depth);
    });
}

#[test]
fn an_early_result_in_the_register_of_a_live_reference() {
    assert_caught(&["the map names", "holds no reference", "New"], |subject| {
        let link = subject.parameter(0);
        subject.instruction(is_new).result = subject.site(is_new).registers.register_of(link);
    });
}

#[test]
fn a_state_that_reads_the_wrong_place() {
    assert_caught(&["the state reads", "rdx", "Guard"], |subject| overwrite(subject, (3, 1), RDX));
}

#[test]
fn a_parameter_that_is_overwritten_before_it_is_taken() {
    assert_caught(&["before it is taken"], |subject| overwrite(subject, (0, 1), RDX));
}

#[test]
fn a_live_reference_that_is_missing_from_a_map() {
    assert_caught(&["an input reads", "has left out", "Load"], |subject| {
        subject.site(|op| op == Op::Poll).live_references.clear();
    });
    assert_caught(&["the state reads", "has left out", "Call"], |subject| {
        subject.site(is_call).live_references.clear()
    });
}

#[test]
fn a_second_copy_that_the_map_does_not_update() {
    assert_caught(&["an input reads", "from r14, a copy that the map of"], |subject| {
        overwrite(subject, (1, 0), R14);
        subject.instruction(|op| matches!(op, Op::Load(_))).inputs[0] = Location::Register(R14);
    });
}

#[test]
fn a_map_that_names_a_number_or_one_place_twice() {
    for (parameter, expected) in [(1, "holds no reference"), (0, "twice")] {
        assert_caught(&["the map names", expected, "Call"], |subject| {
            let value = subject.parameter(parameter);
            subject.site(is_call).live_references.push(value);
        });
    }
}
