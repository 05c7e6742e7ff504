//! The message of a `NullPointerException` that the VM threw: what failed, and which expression was null.
//!
//! The expression is rebuilt from the bytecode, by following each operand back to the instruction that pushed it.
//!
//! Of this crate it knows only where the exception was made.

use derny_classfile::{ConstantPool, Insn, InvokeKind, Kind, descriptor};
use derny_vm::base::options::flags;
use derny_vm::model::classes::MethodRef;
use derny_vm::model::handles::Handle;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::strings;

use crate::exports::jvm_exports;

/// How many steps of `a.b[i].c` a message spells out.
const MAX_DEPTH: u32 = 5;

/// What is known before an instruction.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// For each operand slot, the instruction that pushed it, unless that depends on the path.
    sources: Vec<Option<usize>>,
    /// A bit for each of the first locals that may no longer hold its argument.
    overwritten: u64,
}

impl State {
    fn step(&mut self, bci: usize, insn: Insn, pool: &ConstantPool) {
        match insn {
            Insn::Stack(operation) => _ = operation.apply(&mut self.sources),
            Insn::CheckCast(_) => {}
            _ => {
                let (popped, pushed) = insn.stack_effect(pool);
                self.sources.truncate(self.sources.len().saturating_sub(popped));
                self.sources.extend(std::iter::repeat_n(Some(bci), pushed.slots()));
            }
        }
        if let Insn::Store(_, slot) = insn {
            self.overwritten |= 1_u64.checked_shl(slot.into()).unwrap_or(0);
        }
    }

    fn merged(&self, other: &State) -> State {
        let sources = self.sources.iter().zip(&other.sources).map(|(ours, theirs)| ours.filter(|_| ours == theirs));
        State { sources: sources.collect(), overwritten: self.overwritten | other.overwritten }
    }
}

struct Explainer {
    method: MethodRef,
    /// By bytecode offset.
    states: Vec<Option<State>>,
}

impl Explainer {
    fn new(method: MethodRef) -> Self {
        let (code, pool) = (method.body().code(), method.pool());
        let mut states: Vec<Option<State>> = vec![None; code.bytecode.len()];
        let caught = State { sources: vec![None], overwritten: 0 };
        let mut arrivals: Vec<_> =
            code.handlers.iter().map(|handler| (handler.target.into(), caught.clone())).collect();
        arrivals.push((0, State::default()));
        while let Some((bci, arriving)) = arrivals.pop() {
            let mut state = match &states[bci] {
                Some(known) if known.merged(&arriving) == *known => continue,
                Some(known) => known.merged(&arriving),
                None => arriving,
            };
            states[bci] = Some(state.clone());
            let (insn, next) = code.at(bci);
            state.step(bci, insn, pool);
            arrivals.extend(insn.targets().chain(insn.falls_through().then_some(next)).map(|bci| (bci, state.clone())));
        }
        Self { method, states }
    }

    /// The instruction that pushed the operand `slot` places from the top, before `bci`.
    fn source(&self, bci: usize, slot: usize) -> Option<(usize, Insn<'_>)> {
        let source = (*self.states[bci].as_ref()?.sources.iter().rev().nth(slot)?)?;
        Some((source, self.method.body().code().at(source).0))
    }

    fn expression(&self, bci: usize, slot: usize, depth: u32) -> Option<String> {
        let (source, insn) = self.source(bci, slot).filter(|_| depth < MAX_DEPTH)?;
        let pool = self.method.pool();
        Some(match insn {
            Insn::Null => "null".into(),
            Insn::Int(value) => value.to_string(),
            Insn::Load(Kind::Int | Kind::Reference, local) => self.local(local, source, self.states[bci].as_ref()?),
            Insn::ArrayLoad(Kind::Int | Kind::Reference) => {
                let array = self.expression(source, 1, depth + 1).unwrap_or_else(|| "<array>".into());
                let index = self.expression(source, 0, depth).unwrap_or_else(|| "...".into());
                format!("{array}[{index}]")
            }
            Insn::GetStatic(field) => member_name(pool, field),
            Insn::GetField(field) => match self.expression(source, 0, depth + 1) {
                Some(holder) => format!("{holder}.{}", pool.member(field).name),
                None => pool.member(field).name.into(),
            },
            Insn::Invoke(kind, method) if kind != InvokeKind::Dynamic => method_name(pool, method),
            _ => return None,
        })
    }

    fn local(&self, local: u16, loaded_at: usize, state: &State) -> String {
        if let Some(name) = self.method.body().code().local_name(local, loaded_at) {
            return name.into();
        }
        let holds_argument = state.overwritten.checked_shr(local.into()).is_some_and(|bits| bits & 1 == 0);
        let numbers = self.method.argument_kinds().zip(usize::from(self.method.is_static())..);
        let mut number_by_slot = numbers.flat_map(|(kind, number)| std::iter::repeat_n(number, kind.slots()));
        match number_by_slot.nth(local.into()).filter(|_| holds_argument) {
            Some(0) => "this".into(),
            Some(number) => format!("<parameter{number}>"),
            None => format!("<local{local}>"),
        }
    }
}

fn member_name(pool: &ConstantPool, index: u16) -> String {
    let member = pool.member(index);
    let class = match pool.class_name(member.class) {
        "java/lang/Object" => "Object",
        "java/lang/String" => "String",
        other => other,
    };
    format!("{}.{}", class.replace('/', "."), member.name)
}

fn method_name(pool: &ConstantPool, index: u16) -> String {
    let parameters = descriptor::parameters(pool.member(index).descriptor).map(|parameter| {
        let name = descriptor::java_name(parameter);
        // HotSpot compares only the start of a parameter's name, so `StringBuilder` is shortened too.
        let short =
            name.strip_prefix("java.lang.").filter(|rest| rest.starts_with("Object") || rest.starts_with("String"));
        short.unwrap_or(&name).to_owned()
    });
    format!("{}({})", member_name(pool, index), parameters.collect::<Vec<_>>().join(", "))
}

/// What `insn` could not do, and how far from the top of the stack its null operand was.
fn failed_action(insn: Insn, pool: &ConstantPool) -> Option<(String, usize)> {
    let element = |kind: Kind| if kind == Kind::Byte { "byte/boolean" } else { kind.java_name() };
    let action = match insn {
        Insn::ArrayLoad(kind) => format!("load from {} array", element(kind)),
        Insn::ArrayStore(kind) => format!("store to {} array", element(kind)),
        Insn::ArrayLength => "read the array length".into(),
        Insn::Throw => "throw exception".into(),
        Insn::MonitorEnter => "enter synchronized block".into(),
        Insn::MonitorExit => "exit synchronized block".into(),
        Insn::GetField(field) => format!("read field \"{}\"", pool.member(field).name),
        Insn::PutField(field) => format!("assign field \"{}\"", pool.member(field).name),
        // At a constructor call, the program made the exception itself.
        Insn::Invoke(InvokeKind::Virtual | InvokeKind::Special | InvokeKind::Interface, method)
            if pool.member(method).name != "<init>" =>
        {
            format!("invoke \"{}\"", method_name(pool, method))
        }
        _ => return None,
    };
    // The null reference is always the deepest operand.
    Some((action, insn.stack_effect(pool).0 - 1))
}

fn message(method: MethodRef, bci: usize) -> Option<String> {
    let (action, slot) = failed_action(method.body().code().at(bci).0, method.pool())?;
    let explainer = Explainer::new(method);
    let Some(expression) = explainer.expression(bci, slot, 0) else { return Some(format!("Cannot {action}")) };
    let is_call = matches!(explainer.source(bci, slot), Some((_, Insn::Invoke(..))));
    Some(format!(
        "Cannot {action} because {}\"{expression}\" is null",
        if is_call { "the return value of " } else { "" }
    ))
}

jvm_exports! {
    fn JVM_GetExtendedNPEMessage(t, exception: Handle) -> Result<Option<Handle<'s>>> {
        let frame = crate::stack::backtrace_top(t, exception).filter(|_| flags().helpful_null_messages);
        frame.and_then(|frame| message(frame.method, frame.bci?)).map(|text| strings::new(t, &text)).transpose()
    }
}
