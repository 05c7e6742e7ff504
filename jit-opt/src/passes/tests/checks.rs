//! Passes that are wrong on purpose, each of which the verifier or the oracle has to find and name.

use super::super::pass;
use super::run_checked;
use crate::checks::Checks;
use crate::ir::parse::parse;
use crate::ir::verify::verify;
use crate::ir::{Binary, ENTRY, Editor, NodeId, Op, Place, Question};
use crate::passes::Stage;
use crate::simplify::check_proofs;

fn find(graph: &Editor, is_wanted: impl Fn(Op) -> bool) -> NodeId {
    graph.placed_nodes().filter(|&node| is_wanted(graph[node].op)).last().expect("the graph has such a node")
}

fn load(graph: &Editor) -> NodeId {
    find(graph, |op| matches!(op, Op::Load(access) if access.place != Place::Length))
}

/// Moves the last load out of the loop, with whatever it needs as inputs.
fn hoist_load(graph: &mut Editor) {
    fn hoist(graph: &mut Editor, node: NodeId) {
        if graph.home(node).is_some_and(|home| home != ENTRY) {
            graph[node].inputs.clone().into_iter().for_each(|input| hoist(graph, input));
            graph.insert_before_terminator(ENTRY, node);
        }
    }
    hoist(graph, load(graph));
}

fn assert_found(text: &str, wrong: fn(&mut Editor), problem: &str) {
    let found = run_checked(text, &[pass("a wrong pass", |_| true, wrong)]).err().unwrap_or_default();
    assert!(found.contains("after a wrong pass: ") && found.contains(problem), "{found:?} for\n{text}");
}

const GUARDED_LOADS: [(&str, &str); 6] = [
    (include_str!("load_stays_below_a_branch.ir"), "is no object"),
    (include_str!("load_stays_below_an_allocation.ir"), "lies outside its array"),
    (include_str!("load_stays_below_a_test_of_the_size.ir"), "lies outside its array"),
    (include_str!("load_needs_only_the_first_test.ir"), "a field that is not there"),
    (include_str!("element_type_stays_below_the_array_test.ir"), "a field that is not there"),
    (include_str!("static_stays_below_initialization.ir"), "before its class is initialized"),
];

#[test]
fn the_verifier_finds_a_load_above_its_witness() {
    GUARDED_LOADS.iter().for_each(|(text, _)| assert_found(text, hoist_load, "stands above what makes it safe"));
}

#[test]
fn the_oracle_finds_a_stray_load_whose_value_is_never_used() {
    let hoist_and_forget = |graph: &mut Editor| {
        graph.set_proof(load(graph), None);
        hoist_load(graph);
    };
    GUARDED_LOADS.iter().for_each(|(text, problem)| assert_found(text, hoist_and_forget, problem));
}

#[test]
fn the_verifier_finds_a_proof_that_lacks_a_witness() {
    for (text, _) in GUARDED_LOADS {
        let mut graph = run_checked(text, &[]).unwrap();
        let load = load(&graph);
        let mut witnesses = graph[load].proof.clone().expect("the load has a proof");
        witnesses.pop().expect("the load relies on a test");
        graph.set_proof(load, Some(witnesses));
        assert!(check_proofs(&graph).is_err_and(|found| found.contains("does not name")), "{}", *graph);
    }
}

#[test]
fn the_oracle_finds_wrong_results_stores_states_and_assumptions() {
    let flip_sum =
        |graph: &mut Editor| graph.set_op(find(graph, |op| op == Op::Binary(Binary::Add)), Op::Binary(Binary::Xor));
    assert_found(include_str!("branch_becomes_a_choice.ir"), flip_sum, "does not do what Return");
    let drop_store = |graph: &mut Editor| graph.remove(find(graph, |op| matches!(op, Op::Store(_))));
    assert_found(include_str!("sum_in_a_field_is_carried.ir"), drop_store, "does not do what Return");
    assert_found(include_str!("object_is_allocated_where_it_escapes.ir"), drop_store, "does not do what");
    let take_earlier_state = |graph: &mut Editor| {
        let [guard, poll] = [find(graph, |op| matches!(op, Op::Guard(..))), find(graph, |op| op == Op::Poll)];
        graph.set_state(guard, graph[poll].state);
    };
    assert_found(include_str!("odd_shift_in_an_index.ir"), take_earlier_state, "does not do what");
    let trust_index = |graph: &mut Editor| {
        graph.set_op(find(graph, |op| matches!(op, Op::Guard(..))), Op::Assume(Question::Below.is(true)));
    };
    assert_found(include_str!("odd_shift_in_an_index.ir"), trust_index, "is untrue");
}

#[test]
fn the_verifier_rejects_what_is_not_in_normal_form() {
    for (node, problem) in [
        ("Add (1, 2)", "computes a constant"),
        ("Add (1, x)", "has a constant on its left"),
        ("Sub (x, 1)", "subtracts a constant"),
        ("Shl (x, -31)", "past its width"),
        ("Ushr (x, 32)", "past its width"),
        ("Select Less (0, 0, x, 1)", "chooses between equal values"),
        ("Select Less (x, 0, 1, 2)", "tests what is known"),
        ("Load int[] (cells, 3)", "has a constant index"),
    ] {
        let text =
            format!("B0: [] -> []\n x: Int = Parameter ()\n cells: Ref = Parameter ()\n y: Int = {node}\n Return (y)");
        let mut graph = parse(&text);
        assert_eq!(verify(&graph), Ok(()), "a pass may leave {node}");
        graph.mark_simplified();
        let found = Checks::new(true, false).after(Stage::Simplifier("a pass"), &graph).unwrap_err();
        assert!(found.contains(problem), "{found}");
        assert!(run_checked(&text, &[]).is_ok(), "the simplifier mends {node}");
    }
}
