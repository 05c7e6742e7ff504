//! Reads IR from text much like that which [`super::print`] writes, so that a pass can be tested alone.
//!
//! The text may name the classes that [`sketch_classes`] makes. A state is `@ BCI [values]`, a parameter needs no
//! location, and a name need not be a number. It is for tests only, so it panics on what it cannot read.

use std::sync::LazyLock;

use derny_classfile::{Kind, access};
use derny_vm::code::convention::Location;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::{CallTarget, Class, ClassRef, Loader, MethodRef, State as ClassState, known, sketch};
use hashbrown::HashMap;

use super::{
    Access, Assumption, Binary, BlockId, Editor, Node, NodeId, ObjectConstant, Op, Place, Question, State, Test, Ty,
    TypeInfo, Unary,
};

pub const BINARIES: [Binary; 15] = {
    use Binary::*;
    [Add, Sub, Mul, Div, Rem, Shl, Shr, Ushr, RotateLeft, And, Or, Xor, Min, Max, MulHigh]
};

/// Gives the method that stands in every state and call.
pub fn sketch_classes() -> MethodRef {
    static METHOD: LazyLock<MethodRef> = LazyLock::new(|| {
        let (object, ready) = (known::OBJECT.name, ClassState::Initialized);
        sketch::class("Link", object, &[(0, "next", "LLink;"), (0, "weight", "I"), (0, "flags", "B")], ready);
        sketch::class("HeavyLink", "Link", &[(0, "extra", "I"), (access::VOLATILE, "turn", "I")], ready);
        sketch::class("Settings", object, &[(access::STATIC, "scale", "I")], ClassState::Initializing);
        sketch::class("Test", object, &[(access::STATIC, "run", "()V")], ready).methods().at(0)
    });
    *METHOD
}

/// The one of `choices` whose debug form is `text`.
fn named<T: std::fmt::Debug + Copy>(choices: &[T], text: &str) -> Option<T> {
    choices.iter().copied().find(|choice| format!("{choice:?}") == text)
}

fn class(name: &str) -> ClassRef {
    let found = match name.strip_suffix("[]") {
        Some(component) => class(component).existing_array(),
        None if name == "Object" => known::OBJECT.loaded(),
        None => Class::primitive_named(name).or_else(|| Loader::boot().loaded(&name.replace('.', "/"))),
    };
    found.unwrap_or_else(|| panic!("no class {name} has been sketched"))
}

fn test(text: &str) -> Test {
    use Question::{Always, Array, Below, Equal, Less, LessOrEqual};
    let instance =
        |name, is_exact, on_null| Question::Instance { class: class(name), is_exact, on_null: Some(on_null) };
    let question = match text.split([' ', '(', ')']).collect::<Vec<_>>()[..] {
        ["not", ..] => return test(&text[4..]).negated(),
        ["instance", "of", name] => instance(name, false, false),
        ["null", "or", "instance", "of", name] => instance(name, false, true),
        ["exactly", name] => instance(name, true, false),
        ["Initialized", name, ""] => Question::Initialized(class(name)),
        _ => named(&[Always, Array, Below, Equal, Less, LessOrEqual], text).expect("a question"),
    };
    question.is(true)
}

/// An element is `int[]`, and has an index.
fn access(text: &str) -> Access {
    match (text, text.split_once('.')) {
        ("Length", _) => Access::length(),
        ("Class", _) => Access::class(),
        (_, Some((holder, name))) => {
            let field = class(holder).fields().find(|field| field.name() == name).expect("a field");
            Access {
                is_ordered: field.is(access::VOLATILE),
                ..Access::new(Place::Field(field), field.kind, field.offset())
            }
        }
        _ => Access::element(class(text).element_kind()),
    }
}

fn op(text: &str, parameters: &mut u8) -> Op {
    use Reason::*;
    let unaries = [Unary::Negate, Unary::Convert, Unary::Reinterpret, Unary::Narrow(Kind::Byte), Unary::Sqrt];
    let plain = [Op::Phi, Op::Poll, Op::Checkpoint, Op::Lock, Op::Unlock, Op::Goto, Op::Return, Op::Unreachable];
    let reasons = [NullCheck, RangeCheck, DivisionByZero, ClassCast, Unreached, Uninitialized, LoopPredicate];
    match text.split_once(' ').unwrap_or((text, "")) {
        ("Parameter", _) => Op::Parameter(Location::Integer(std::mem::replace(parameters, *parameters + 1))),
        ("Load", place) => Op::Load(access(place)),
        ("Store", place) => Op::Store(access(place)),
        ("New", name) => Op::New(class(name)),
        ("NewArray", name) => Op::NewArray(class(name).element_kind()),
        ("Call", _) => Op::Call { target: CallTarget::direct(sketch_classes()), is_cached: false, signature: None },
        ("Branch", asked) => Op::Branch(test(asked)),
        ("Select", asked) => Op::Select(test(asked)),
        ("Assume", asked) => Op::Assume(test(asked)),
        ("Guard", rest) => {
            let (reason, asked) = rest.split_once(": ").expect("a reason");
            Op::Guard(test(asked), named(&reasons, reason).expect("a reason"))
        }
        _ => (named(&BINARIES, text).map(Op::Binary).or(named(&unaries, text).map(Op::Unary)).or(named(&plain, text)))
            .unwrap_or_else(|| panic!("there is no operation {text}")),
    }
}

/// The items between the first `open` and the next `close`.
fn list(text: &str, [open, close]: [char; 2]) -> impl Iterator<Item = &str> {
    let inside = text.split_once(open).map_or("", |found| found.1);
    let inside = &inside[..inside.rfind(close).unwrap_or(0)];
    inside.split(", ").filter(|item| !item.is_empty())
}

#[derive(Default)]
struct Parser<'a> {
    graph: Editor,
    names: HashMap<&'a str, NodeId>,
    parameters: u8,
}

impl<'a> Parser<'a> {
    fn block(&mut self, name: &str) -> BlockId {
        let block = BlockId(name[1..].parse().expect("a block"));
        while self.graph.blocks.len() <= block.index() {
            self.graph.add_block(1.0);
        }
        block
    }

    fn operand(&mut self, text: &str) -> NodeId {
        let graph = &mut self.graph;
        if let Some(&node) = self.names.get(text) {
            node
        } else if let Some(name) = text.strip_prefix("class ") {
            graph.class_constant(class(name))
        } else if let Some(mirrored) = text.strip_suffix(".class").map(class).map(Some) {
            let constant =
                ObjectConstant { class: class(known::CLASS.name), mirrored, pinned_at: None, stable_dimensions: 0 };
            let index = graph.objects.iter().position(|object| object.mirrored == mirrored);
            let index = index.map_or_else(|| graph.add_object(constant, None), |index| index as u16);
            graph.object_node(index)
        } else if let Ok(value) = text.trim_end_matches('L').parse() {
            graph.constant(if text.ends_with('L') { Ty::Long } else { Ty::Int }, value)
        } else if text == "null" {
            graph.null()
        } else {
            graph.float_constant(Ty::Double, text.parse().unwrap_or_else(|_| panic!("{text} is not defined")))
        }
    }

    /// Makes the node without what may name a later one, and gives it with the rest of its line.
    fn declare(&mut self, block: BlockId, line: &'a str) -> (NodeId, &'a str) {
        let is_name = |found: &(&str, &str)| !found.0.contains(' ');
        let (name, line) = line.split_once(": ").filter(is_name).unwrap_or(("", line));
        let (ty, line) = line.split_once(" = ").unwrap_or(("Void", line));
        let ty = named(&[Ty::Void, Ty::Int, Ty::Long, Ty::Float, Ty::Double, Ty::Ref], ty).expect("a type");
        let (operation, rest) = line.split_at(line.find(" (").expect("inputs"));
        let op = op(operation, &mut self.parameters);
        let info = match op {
            Op::New(_) | Op::NewArray(_) => TypeInfo::exactly(class(operation.split_once(' ').expect("a class").1)),
            _ => TypeInfo::default(),
        };
        let id = self.graph.append(block, Node::new(op, ty, &[]).with_info(info));
        self.names.insert(name, id);
        (id, rest)
    }

    /// Gives the witnesses that the line names.
    fn complete(&mut self, id: NodeId, rest: &str) -> Option<Vec<NodeId>> {
        let (mut parts, mut witnesses) = (rest.trim().split("  "), None);
        let inputs = Vec::from_iter(list(parts.next()?, ['(', ')']).map(|input| self.operand(input)));
        self.graph.rewrite(id, self.graph[id].op, &inputs);
        for part in parts.map(str::trim) {
            let (word, rest) = part.split_once(' ').unwrap_or((part, ""));
            let mut nodes = || Vec::from_iter(list(part, ['[', ']']).map(|value| self.operand(value)));
            match word {
                "below" => witnesses = Some(nodes()),
                "@" => {
                    let state = State {
                        method: sketch_classes(),
                        bci: rest.split(' ').next()?.parse().expect("an offset"),
                        progress: Default::default(),
                        caller: None,
                        values: (0..).zip(nodes()).collect(),
                        locks: Default::default(),
                        virtual_objects: Vec::new(),
                        owed: None,
                    };
                    let state = self.graph.add_state(state);
                    self.graph.set_state(id, Some(state));
                }
                "is" => {
                    let (name, is_non_null) = (rest.trim_end_matches('!'), rest.ends_with('!'));
                    self.graph.refine(id, TypeInfo { is_non_null, ..TypeInfo::declared(Some(class(name))) });
                }
                _ => assert!(word.is_empty() || word == "pinned", "cannot read {part}"),
            }
        }
        witnesses
    }
}

/// A block's line is `B1: [B0, B3] -> [B2, B4]  frequency 10`. After a node's inputs, and two spaces, `is Link` gives its
/// class, and `is Link!` says that it is not null either. `fails LoopPredicate at BCI` and `#` start lines of their own.
pub fn parse(text: &str) -> Editor {
    let (method, mut parser) = (sketch_classes(), Parser::default());
    let (mut block, mut edges, mut nodes) = (BlockId(0), Vec::new(), Vec::new());
    parser.graph.assume(Assumption::NoValues);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        if let Some(bci) = line.strip_prefix("fails LoopPredicate at ") {
            parser.graph.note_failed_predicate(method, bci.parse().expect("an offset"), Reason::LoopPredicate);
        } else if let Some((before, after)) = line.split_once(" -> ") {
            block = parser.block(before.split(':').next().unwrap_or_default());
            let [from, to] =
                [before, after].map(|side| Vec::from_iter(list(side, ['[', ']']).map(|it| parser.block(it))));
            // A branch gives the order of its edges, and so does a merge.
            edges.extend(to.iter().filter(|_| to.len() > 1).map(|&to| (block, to)));
            edges.extend(from.iter().map(|&from| (from, block)));
            let frequency = after.split_whitespace().skip_while(|&word| word != "frequency").nth(1);
            parser.graph.set_frequency(block, frequency.map_or(1.0, |number| number.parse().expect("a frequency")));
        } else {
            nodes.push(parser.declare(block, line.trim()));
        }
    }
    for (from, to) in edges {
        if !parser.graph[from].successors.contains(&to) {
            parser.graph.add_edge(from, to);
        }
    }
    let proofs = Vec::from_iter(nodes.into_iter().map(|(id, rest)| (id, parser.complete(id, rest))));
    proofs.into_iter().for_each(|(id, witnesses)| parser.graph.set_proof(id, witnesses.map(Into::into)));
    parser.graph
}
