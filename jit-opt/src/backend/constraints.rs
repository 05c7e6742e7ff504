//! What each instruction asks of the register allocator.
//!
//! Registers are numbered 0 to 15, then the `xmm` ones 16 to 31. `r11` and `xmm15` are never allocated: the emitter uses
//! them as it likes. Unless a result is *early*, it may get the register of an input that dies.

use derny_classfile::Kind;
use derny_vm::code::convention::{
    Location, R8, R9, R10, R11, R12, R13, R14, RAX, RBX, RCX, RDI, RDX, RSI, c_locations, locations,
};
use derny_vm::code::values::result_locations;
use smallvec::SmallVec;

use crate::ir::{Atomic, Binary, Graph, Lanes, NodeId, Op, Question, Ty};
use derny_vm::base::cpu::cpu;

pub type Register = u8;
pub type RegisterSet = u32;

pub const XMM0: Register = 16;
/// In the order of preference. Those that arguments and division need come last.
const GENERAL: [Register; 12] = [RBX, R10, R12, R13, R14, RDI, R9, R8, RAX, RCX, RDX, RSI];
/// Where [`Graph::holds_sample_mask`] keeps it. It is loaded anew wherever the thread may have stopped.
pub const SAMPLE_MASK: Register = R14;
const BESIDE_SAMPLE_MASK: [Register; 11] = [RBX, R10, R12, R13, RDI, R9, R8, RAX, RCX, RDX, RSI];
const FLOATS: [Register; 15] = [17, 18, 19, 20, 21, 22, 23, 16, 24, 25, 26, 27, 28, 29, 30];
const ALL: RegisterSet = !0;
const KEPT_BY_C: RegisterSet = bit(RBX) | bit(R12) | bit(R13) | bit(R14);

pub const fn bit(register: Register) -> RegisterSet {
    1 << register
}

pub fn class_of(graph: &Graph, ty: Ty) -> &'static [Register] {
    match ty {
        _ if ty.is_floating() => &FLOATS,
        _ if graph.holds_sample_mask => &BESIDE_SAMPLE_MASK,
        _ => &GENERAL,
    }
}

/// The registers that any instruction may overwrite.
pub fn reserved(graph: &Graph) -> RegisterSet {
    bit(R11) | bit(XMM0 + 15) | if graph.holds_sample_mask { bit(SAMPLE_MASK) } else { 0 }
}

pub fn register_at(location: Location) -> Option<Register> {
    match location {
        Location::Integer(register) => Some(register),
        Location::Float(register) => Some(XMM0 + register),
        Location::Stack(_) => None,
    }
}

fn result_register(ty: Ty) -> Register {
    if ty.is_floating() { XMM0 } else { RAX }
}

/// Where an input may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Register,
    RegisterOrConstant,
    /// A slot will do, but a register that is free is better if the value is used again.
    Flexible,
    /// Wherever it is.
    Any,
}

#[derive(Default)]
pub struct Constraints {
    /// Overwritten before the inputs have all been read.
    pub scratch: RegisterSet,
    /// Overwritten after that, as by a call.
    pub destroyed: RegisterSet,
    pub temporaries: SmallVec<[Ty; 1]>,
    pub is_early: bool,
    pub fixed_result: Option<Register>,
}

/// Where the inputs of a call or return have to go.
pub fn argument_locations(graph: &Graph, node: NodeId) -> SmallVec<[Location; 8]> {
    let kinds = graph[node].inputs.iter().map(|&input| graph[input].ty.kind());
    match graph[node].op {
        Op::Call { .. } => locations(kinds).map(|found| found.1).collect(),
        Op::Leaf(..) => c_locations(kinds).map(|found| found.1).collect(),
        Op::Return => {
            let first = kinds
                .clone()
                .next()
                .map(|kind| if kind.is_floating() { Location::Float(0) } else { Location::Integer(RAX) });
            first.into_iter().chain(result_locations(kinds.skip(1)).expect("a scalarized result fits")).collect()
        }
        _ => SmallVec::new(),
    }
}

pub fn constraints(graph: &Graph, id: NodeId) -> Constraints {
    let (node, none) = (&graph[id], Constraints::default());
    let with_temporary = |ty| Constraints { temporaries: [ty].into(), ..Constraints::default() };
    let in_rax_and_rdx =
        |result| Constraints { scratch: bit(RAX) | bit(RDX), fixed_result: Some(result), ..Constraints::default() };
    match node.op {
        Op::Parameter(location) | Op::ResultPart(location) => {
            Constraints { fixed_result: register_at(location), ..none }
        }
        Op::Exception { .. } => Constraints { fixed_result: Some(RAX), ..none },
        Op::Call { .. } | Op::Throw(_) => {
            Constraints { destroyed: ALL, fixed_result: Some(result_register(node.ty)), ..none }
        }
        Op::Leaf(..) => Constraints { destroyed: !KEPT_BY_C, fixed_result: Some(result_register(node.ty)), ..none },
        Op::Binary(Binary::Div) if !node.ty.is_floating() => in_rax_and_rdx(RAX),
        Op::Binary(Binary::Rem | Binary::MulHigh | Binary::UnsignedMulHigh) => in_rax_and_rdx(RDX),
        Op::Binary(operation)
            if operation.is_shift()
                && graph.bits(node.inputs[1]).is_none()
                && (operation == Binary::RotateLeft || !cpu().has_avx2) =>
        {
            Constraints { scratch: bit(RCX), ..none }
        }
        Op::Atomic(Atomic::CompareAndSet | Atomic::CompareAndExchange, _) => {
            Constraints { scratch: bit(RAX), fixed_result: Some(RAX), ..none }
        }
        Op::Atomic(..)
        | Op::New(_)
        | Op::NewArray(_)
        | Op::NewMultiArray(_)
        | Op::Buffer(_)
        | Op::Compare { .. }
        | Op::Vector(Lanes::Gather(_), _)
        | Op::Watched { .. } => Constraints { is_early: true, ..none },
        Op::TallyClass(_) => Constraints { scratch: bit(R10), ..none },
        Op::Lock => with_temporary(Ty::Long),
        Op::Vector(Lanes::Reduce(_), _) => with_temporary(Ty::Vector),
        Op::Vector(Lanes::Binary(Binary::Min | Binary::Max), shape) if shape.kind.is_floating() => {
            with_temporary(Ty::Vector)
        }
        _ => match node.op.test().map(|found| found.0.question) {
            Some(Question::Instance { class, is_exact: false, .. }) if class.display_offset == 0 => {
                with_temporary(Ty::Long)
            }
            Some(Question::Subtype | Question::Storable) => with_temporary(Ty::Long),
            _ => none,
        },
    }
}

/// Whether the node may call a stub that keeps only the scalars in the `xmm` registers. The emitter saves the vectors
/// where the code has a site, as at a poll or an allocation.
pub fn loses_vectors(op: Op) -> bool {
    match (op, op.test().map(|found| found.0.question)) {
        (Op::Unlock | Op::Buffer(_) | Op::Probe { .. } | Op::RuntimeProbe(_) | Op::Vector(Lanes::Finish, _), _) => true,
        (_, Some(Question::Instance { class, is_exact: false, .. })) => class.display_offset == 0,
        (_, question) => matches!(question, Some(Question::Subtype | Question::Storable)),
    }
}

/// Whether a constant base can be part of an address.
fn is_absolute(graph: &Graph, base: NodeId) -> bool {
    graph.bits(base).is_some_and(|bits| (0..i64::from(i32::MAX) / 4 * 3).contains(&bits))
        || graph.object(base).is_some_and(|object| object.pinned_at.is_some())
}

fn address_policy(graph: &Graph, input: NodeId, is_base: bool) -> Policy {
    if is_base && is_absolute(graph, input) { Policy::RegisterOrConstant } else { Policy::Register }
}

fn test_policy(graph: &Graph, question: Question, inputs: &[NodeId], index: usize) -> Policy {
    let is_small = |node: NodeId| graph.bits(node).is_some_and(|bits| i32::try_from(bits).is_ok());
    match question {
        Question::Equal | Question::Less | Question::LessOrEqual if graph[inputs[0]].ty.is_floating() => {
            // The emitter compares these the other way round.
            if index == 0 { Policy::Flexible } else { Policy::Register }
        }
        Question::Equal | Question::Less | Question::Below | Question::Disjoint => {
            match (index, is_small(inputs[0]), is_small(inputs[1])) {
                (0, false, false) => Policy::Register,
                (0, _, true) if graph[inputs[0]].op.is_constant() => Policy::Register,
                _ => Policy::Flexible,
            }
        }
        Question::Overflows(_) if index == 0 => Policy::Flexible,
        Question::Overflows(Binary::Add | Binary::Sub) if is_small(inputs[1]) => Policy::Flexible,
        _ => Policy::Register,
    }
}

pub fn policy(graph: &Graph, id: NodeId, index: usize) -> Policy {
    let (node, input) = (&graph[id], graph[id].inputs[index]);
    if let Some((test, first)) = node.op.test() {
        return if index < first && node.ty == Ty::Vector {
            Policy::Any
        } else if index < first {
            Policy::Flexible
        } else {
            test_policy(graph, test.question, &node.inputs[first..], index - first)
        };
    }
    match node.op {
        Op::Call { .. }
        | Op::Leaf(..)
        | Op::Throw(_)
        | Op::Return
        | Op::KeepAlive
        | Op::Blackhole
        | Op::NewMultiArray(_) => Policy::Any,
        Op::Binary(Binary::Div | Binary::Rem | Binary::MulHigh | Binary::UnsignedMulHigh)
            if index == 1 && !node.ty.is_floating() =>
        {
            Policy::Register
        }
        Op::Binary(Binary::Min | Binary::Max) if node.ty.is_floating() => Policy::Register,
        Op::Binary(Binary::Compress | Binary::Expand) => Policy::Register,
        Op::Binary(_) => Policy::Flexible,
        Op::Probe { is_pretested: true, .. } if index + 1 == node.inputs.len() => Policy::Register,
        Op::Probe { probe, .. } | Op::RuntimeProbe(probe) if index == 0 && probe.filter.looks_at_object() => {
            if graph.object(input).is_some() { address_policy(graph, input, true) } else { Policy::Register }
        }
        Op::Poll if index == 0 => Policy::Register,
        Op::Probe { .. } | Op::RuntimeProbe(_) | Op::Poll | Op::Watched { .. } => Policy::Any,
        Op::Increment(_) | Op::CountAt(_) if index == 0 => Policy::RegisterOrConstant,
        Op::Buffer(_) if index > 0 || matches!(graph[input].op, Op::Odd(_)) => Policy::Any,
        Op::Load(_) => address_policy(graph, input, index == 0),
        Op::Store(access) if index == 0 => {
            let fits = graph
                .bits(input)
                .is_some_and(|bits| i32::try_from(bits).is_ok() && (access.kind != Kind::Reference || bits == 0));
            if fits { Policy::RegisterOrConstant } else { Policy::Register }
        }
        Op::Store(_) => address_policy(graph, input, index == 1),
        Op::NewArray(_) | Op::Vector(Lanes::Binary(_), _) => Policy::RegisterOrConstant,
        Op::Vector(mut lanes, _) => address_policy(graph, input, lanes.access().is_some_and(|(_, base)| base == index)),
        _ => Policy::Register,
    }
}
