//! The editor copies regions that no pass asks for yet.

use super::super::pass;
use super::{run_checked, text_of};
use crate::ir::{BlockId, Editor};

/// Two nested loops, the inner of which can leave both. Values of each are used after them, in inputs and in a state.
const NESTED: &str = "
B0: [] -> [B1]
    n: Int = Parameter ()
    link: Ref = Parameter ()  is Link
    Goto ()
B1: [B0, B6] -> [B2, B8]
    i: Int = Phi (0, next)
    outer: Int = Phi (1, inner)
    Poll ()  @ 1 [i, outer]
    Guard NullCheck: not Equal (link, null)  @ 2 [i]
    Branch Less (i, n)
B2: [B1] -> [B3]
    Goto ()
B3: [B2, B5] -> [B4, B6]
    j: Int = Phi (0, step)
    inner: Int = Phi (outer, scaled)
    Poll ()  @ 3 [j, inner]
    Branch Less (j, i)
B4: [B3] -> [B5, B7]
    scaled: Int = Mul (inner, 3)
    Branch Less (scaled, 1000)
B5: [B4] -> [B3]
    step: Int = Add (j, 1)
    Goto ()
B6: [B3] -> [B1]
    next: Int = Add (i, 1)
    Goto ()
B7: [B4] -> [B9]
    Call Test::run (j)  @ 4 [scaled, outer]
    Goto ()
B8: [B1] -> [B9]
    Goto ()
B9: [B7, B8] -> [B10, B11]
    result: Int = Phi (scaled, outer)
    weight: Int = Load Link.weight (link)
    mixed: Int = Xor (result, weight)
    Branch Less (mixed, i)
B10: [B9] -> []
    Return (mixed)
B11: [B9] -> []
    Call Test::run ()  @ 5 [result, i]
    Return (weight)
";

/// Has the jump from `from` go through a copy of `region`, and what comes back to its start go on in the original.
fn copy(graph: &mut Editor, from: u32, region: &[u32]) {
    let (region, start) = (Vec::from_iter(region.iter().copied().map(BlockId)), graph.detach(BlockId(from)));
    let mut copy = graph.copy_region(&region, start, 0.5);
    copy.end.take().into_iter().for_each(|end| graph.enter_loop(end, region[0]));
    graph.join_exits(&copy);
}

fn copies_of(text: &str, edit: fn(&mut Editor)) -> usize {
    text_of(&run_checked(NESTED, &[pass("copying", |_| true, edit)]).unwrap(), false).matches(text).count()
}

#[test]
fn an_inner_loop_with_two_exits_is_peeled() {
    assert_eq!(copies_of("Mul", |graph| copy(graph, 2, &[3, 4, 5])), 2);
}

#[test]
fn a_loop_is_peeled_with_the_loop_inside_it() {
    // The copy's guard makes the loop's own needless.
    assert_eq!(copies_of("Guard", |graph| copy(graph, 0, &[1, 2, 3, 4, 5, 6])), 1);
    assert_eq!(copies_of("Mul", |graph| copy(graph, 0, &[1, 2, 3, 4, 5, 6])), 2);
}

#[test]
fn a_merge_is_duplicated_for_one_way_in() {
    assert_eq!(copies_of("Xor", |graph| copy(graph, 7, &[9])), 2);
}
