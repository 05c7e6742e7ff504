//! Inlining subroutines must not change what a method computes.

use std::borrow::Cow;

use derny_classfile::{BinaryOp, ClassFile, Code, Condition, Insn};

use crate::assembler::method;
use crate::verdict::{Sample, Verdict};

/// Methods of type `(I)I`, with their results for the arguments 0, 1 and 2.
const PROGRAMS: &[(&str, [i32; 3])] = &[
    ("jsr s | jsr_w s | iload_0 | ireturn | s: astore_1 | iinc 0 10 | ret 1", [20, 21, 22]),
    // Nested.
    (
        "jsr s | jsr s | iload_0 | ireturn | s: astore_1 | jsr t | jsr t | ret 1 | t: astore_2 | iinc 0 1 | ret 2",
        [4, 5, 6],
    ),
    // The inner subroutine returns from the outer one.
    (
        "jsr s | iload_0 | ireturn | s: astore_1 | jsr t | iconst_m1 | ireturn | t: astore_2 | iinc 0 5 | ret 1",
        [5, 6, 7],
    ),
    // Left by a jump, and then called again.
    (
        "iconst_0 | istore_2 | a: jsr s | iload_2 | ireturn | s: astore_1 | iinc 2 1 | iinc 0 -1 | iload_0 | ifge a \
         | ret 1",
        [1, 2, 3],
    ),
    // Left by an exception.
    (
        "catch a h h | a: jsr s | iconst_1 | ireturn | s: astore_1 | iload_0 | ifeq r | aconst_null | athrow \
         | r: ret 1 | h: pop | iconst_2 | ireturn",
        [1, 2, 2],
    ),
    // Catches an exception of its own.
    (
        "catch a h h | jsr s | jsr s | iload_0 | ireturn | s: astore_1 | a: aconst_null | athrow | h: pop \
         | iinc 0 3 | ret 1",
        [6, 7, 8],
    ),
    // A `finally` clause as old compilers made it.
    (
        "catch a b h | a: iload_0 | ifeq b | aconst_null | athrow | b: jsr s | iload_0 | ireturn | h: astore_2 \
         | jsr s | aload_2 | pop | iload_0 | iload_0 | iadd | ireturn | s: astore_1 | iinc 0 1 | ret 1",
        [1, 4, 6],
    ),
    // Switches need new padding.
    (
        "jsr s | jsr s | iload_0 | ireturn | s: astore_1 | iload_0 | tableswitch c a b | a: iinc 0 1 | b: iinc 0 1 \
         | c: iload_0 | lookupswitch r 2 d | d: iinc 0 40 | r: ret 1",
        [42, 42, 42],
    ),
    // The address waits on the stack, above an operand.
    ("iload_0 | jsr s | jsr s | ireturn | s: swap | iconst_3 | iadd | goto t | t: swap | astore_1 | ret 1", [6, 7, 8]),
];

fn program(source: &str) -> ClassFile {
    method(49, &format!("(I)I = {source}"))
}

fn code(file: &ClassFile) -> Code<'_> {
    Code::of(file, &file.methods[0].code.unwrap())
}

pub fn samples() -> Vec<Sample> {
    PROGRAMS.iter().map(|(source, _)| Sample::new(*source, program(source).all_bytes().into())).collect()
}

/// Interprets just what these programs use.
fn run(code: &Code, argument: i32) -> i32 {
    let (mut locals, mut stack, mut bci) = ([argument; 128], Vec::new(), 0);
    loop {
        let (insn, mut next) = code.at(bci);
        match insn {
            Insn::Nop => {}
            Insn::Null => stack.push(0),
            Insn::Int(value) => stack.push(value),
            Insn::Load(_, slot) => stack.push(locals[usize::from(slot)]),
            Insn::Store(_, slot) => locals[usize::from(slot)] = stack.pop().unwrap(),
            Insn::Increment(slot, step) => locals[usize::from(slot)] += i32::from(step),
            Insn::Stack(operation) => assert!(operation.apply(&mut stack)),
            Insn::Binary(_, BinaryOp::Add) => *stack.last_mut().unwrap() += stack.pop().unwrap(),
            Insn::IfZero(_, condition, target) => {
                let value = stack.pop().unwrap();
                let holds = [
                    (Condition::Eq, value == 0),
                    (Condition::Ne, value != 0),
                    (Condition::Ge, value >= 0),
                    (Condition::Lt, value < 0),
                ];
                next = if holds.contains(&(condition, true)) { target } else { next };
            }
            Insn::Switch(switch) => {
                let key = stack.pop().unwrap();
                next = switch.cases().find(|case| case.0 == key).map_or(switch.default(), |case| case.1);
            }
            Insn::Goto(target) => next = target,
            Insn::Jsr(target) => stack.push(std::mem::replace(&mut next, target) as i32),
            Insn::Ret(slot) => next = locals[usize::from(slot)] as usize,
            Insn::Throw => {
                (stack, next) =
                    (vec![0], code.handlers.iter().find(|handler| handler.covers(bci)).unwrap().target.into())
            }
            Insn::Return(_) => return stack.pop().unwrap(),
            other => panic!("cannot run {other:?}"),
        }
        bci = next;
    }
}

fn check(source: &str, expected: [i32; 3]) {
    let file = program(source);
    assert_eq!(Sample::new(source, file.all_bytes().into()).verdict(), (Verdict::Accepted, String::new()), "{source}");
    let inlined = code(&file).without_subroutines().unwrap();
    assert!(!inlined.has_subroutines());
    for code in [code(&file), inlined] {
        assert_eq!([0, 1, 2].map(|argument| run(&code, argument)), expected, "{source}");
    }
}

#[test]
fn results_are_unchanged() {
    PROGRAMS.iter().for_each(|&(source, expected)| check(source, expected));
}

/// A path that no argument takes makes each program too large to inline.
#[test]
fn results_are_unchanged_when_subroutines_are_shared() {
    let doubling: String =
        (10..30).map(|n| format!("deep{n}: astore {n} | jsr deep{0} | jsr deep{0} | ret {n} | ", n + 1)).collect();
    for (source, expected) in PROGRAMS {
        let source = format!(
            "maxs 8 40 | iload_0 | ifge start | jsr deep10 | iconst_0 | ireturn | {doubling} \
             deep30: astore 30 | ret 30 | start: nop | {source}"
        );
        let file = program(&source);
        assert_eq!(Sample::new(&source, file.all_bytes().into()).verdict(), (Verdict::Accepted, String::new()));
        assert!(code(&file).without_subroutines().is_err());
        let shared = code(&file).runnable("(I)I", true).unwrap();
        assert!(!shared.has_subroutines());
        assert_eq!(&[0, 1, 2].map(|argument| run(&shared, argument)), expected, "{source}");
    }
}

#[test]
fn jumps_that_no_longer_reach_are_widened() {
    let padding = format!("bytes {}", "0 ".repeat(15_000));
    let subroutine = format!("s: astore_1 | {padding} | iinc 0 -1 | iload_0 | iflt out | ret 1");
    check(&format!("jsr s | jsr s | jsr s | iconst_5 | ireturn | out: iload_0 | ireturn | {subroutine}"), [-1, -1, -1]);
    check(
        &format!("iinc 0 2 | jsr s | jsr s | jsr s | iconst_5 | ireturn | out: iload_0 | ireturn | {subroutine}"),
        [-1, 5, 5],
    );
}

#[test]
fn lines_and_names_follow_the_copies() {
    let file = program(
        "line 1 | jsr s | line 2 | jsr s | line 3 | iload_0 | ireturn | s: line 9 | local 0 n I | astore_1 | ret 1",
    );
    let code = code(&file).without_subroutines().unwrap();
    let lines: Vec<_> = code.instructions().map(|(bci, _)| code.line(bci).unwrap()).collect();
    assert_eq!(lines, [1, 1, 2, 2, 3, 3, 9, 9, 9, 9]);
    for (bci, _) in code.instructions() {
        assert_eq!(code.local_name(0, bci), (code.line(bci) == Some(9)).then_some("n"));
    }
}

#[test]
fn other_code_is_left_alone() {
    let file = program("bipush 168 | ireturn");
    assert!(matches!(code(&file).without_subroutines().unwrap().bytecode, Cow::Borrowed(_)));
}

#[test]
fn hopeless_code_is_refused() {
    let doubling: String =
        (0..30).map(|n| format!("s{n}: astore {n} | jsr s{0} | jsr s{0} | ret {n} | ", n + 1)).collect();
    let exponential = format!("maxs 1 40 | jsr s0 | iconst_0 | ireturn | {doubling} s30: astore 30 | ret 30");
    for (source, reason) in [("s: jsr s", "Recursive"), ("ret 0", "return address"), (&exponential, "too large")] {
        let error = code(&program(source)).without_subroutines().err().unwrap();
        assert!(error.reason.contains(reason), "{error}");
    }
}
