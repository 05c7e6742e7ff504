//! The stand-in for strict fields in a class that is only marked as a value class.
//!
//! A stock `javac` calls `super()` before it assigns the fields. So this analysis follows `this` through each
//! constructor, and shows that nothing else gets hold of it until every field has its last value.

use super::{VerifyError, located};
use crate::access;
use crate::bytecode::{Code, CodeError, Insn, InvokeKind};
use crate::class::{ClassFile, MethodInfo};
use crate::flow::{BitSet, Block, Blocks, FrameMaps};

/// Checks that no instance of the class can be seen half-built, or change once it has been seen.
///
/// Until the last field is written, and in an abstract class throughout, a constructor may use `this` only to call
/// `super()` or `this()` and to write or read fields. No other code of the class may write its fields. This loads
/// nothing and may run before [`super::verify`], which the guarantee also needs.
pub fn check_marked_constructors(file: &ClassFile) -> Result<(), VerifyError> {
    for method in &file.methods {
        let Some(info) = &method.code else { continue };
        let code = Code::of(file, info);
        let outcome = if file.pool.utf8_bytes(method.name) == b"<init>" {
            check_constructor(file, method, &code)
        } else {
            check_writes_nothing(file, &code)
        };
        outcome.map_err(|Breach { bci, reason }| {
            let class = file.name().replace('/', ".");
            VerifyError(located(&format!("{class} cannot be a value class: {reason}"), file, method, &code, bci))
        })?;
    }
    Ok(())
}

struct Breach {
    bci: usize,
    reason: String,
}

impl From<CodeError> for Breach {
    fn from(error: CodeError) -> Breach {
        Breach { bci: error.bci, reason: error.reason.into() }
    }
}

/// The position of the class's own instance field that a pool entry names.
fn own_field(file: &ClassFile, index: u16) -> Option<usize> {
    let (class, name, descriptor) = file.pool.member_indices(index);
    let position = (file.pool.class_name(class) == file.name()).then(|| file.field_position(name, descriptor))??;
    (file.fields[position].access & access::STATIC == 0).then_some(position)
}

fn field_name(file: &ClassFile, position: usize) -> &str {
    file.pool.utf8(file.fields[position].name)
}

/// Before Java 9, linking let any method of a class write its final fields.
fn check_writes_nothing(file: &ClassFile, code: &Code) -> Result<(), Breach> {
    for (bci, insn) in code.instructions() {
        if let Insn::PutField(index) = insn
            && let Some(field) = own_field(file, index)
        {
            let reason = format!("field {} is written outside a constructor", field_name(file, field));
            return Err(Breach { bci, reason });
        }
    }
    Ok(())
}

fn check_constructor(file: &ClassFile, method: &MethodInfo, code: &Code) -> Result<(), Breach> {
    let code = &code.clone().without_subroutines()?;
    let blocks = &Blocks::of(code)?;
    // Once this has passed, every stack depth and local that the analysis meets is in range.
    FrameMaps::compute(code, blocks, &file.pool, file.pool.utf8(method.descriptor), false)?;
    let mut states = vec![None; blocks.len()];
    states[0] = Some(State::on_entry(file, code));
    let mut pending = BitSet::from_iter([0]);
    while let Some(index) = pending.pop_first() {
        let (block, Some(mut state)) = (&blocks[index], states[index].clone()) else { continue };
        let in_handlers = state.run(file, code, block)?;
        for (edges, state) in [(&block.successors, &state), (&block.handlers, &in_handlers)] {
            for &next in edges {
                let is_new = states[next].is_none();
                if states[next].get_or_insert_with(|| state.clone()).merge(state) || is_new {
                    pending.insert(next);
                }
            }
        }
    }
    Ok(())
}

/// Whether a local or a stack slot holds `this`.
#[derive(Clone, Copy, PartialEq)]
enum IsThis {
    No,
    Yes,
    Maybe,
}

impl IsThis {
    /// Tells whether this changed.
    fn merge(&mut self, other: IsThis) -> bool {
        *self != other && std::mem::replace(self, IsThis::Maybe) != IsThis::Maybe
    }
}

/// Apart from the slots, each part says what holds on at least one path.
#[derive(Clone)]
struct State {
    locals: Vec<IsThis>,
    stack: Vec<IsThis>,
    unwritten: BitSet,
    awaits_super: bool,
    /// Whether other code may have got hold of `this`.
    is_exposed: bool,
}

impl State {
    fn on_entry(file: &ClassFile, code: &Code) -> State {
        let mut locals = vec![IsThis::No; code.max_locals.into()];
        locals[0] = IsThis::Yes;
        let unwritten = (0..file.fields.len()).filter(|&at| file.fields[at].access & access::STATIC == 0).collect();
        State { locals, stack: Vec::new(), unwritten, awaits_super: true, is_exposed: false }
    }

    /// Tells whether this changed.
    fn merge(&mut self, other: &State) -> bool {
        let mut changed = self.unwritten.union_with(&other.unwritten);
        for (known, &incoming) in
            self.locals.iter_mut().zip(&other.locals).chain(self.stack.iter_mut().zip(&other.stack))
        {
            changed |= known.merge(incoming);
        }
        changed |= other.awaits_super && !std::mem::replace(&mut self.awaits_super, true);
        changed | (other.is_exposed && !std::mem::replace(&mut self.is_exposed, true))
    }

    /// Advances to the end of the block. Gives a state that covers every point in it, for its handlers.
    fn run(&mut self, file: &ClassFile, code: &Code, block: &Block) -> Result<State, Breach> {
        let mut in_handlers = State { stack: vec![IsThis::No], ..self.clone() };
        for (bci, insn) in code.instructions_between(block.start, block.end) {
            self.step(file, insn).map_err(|reason| Breach { bci: code.original_bci(bci), reason })?;
            if let Insn::Store(_, slot) = insn {
                in_handlers.locals[usize::from(slot)].merge(self.locals[usize::from(slot)]);
            }
        }
        in_handlers.is_exposed = self.is_exposed;
        Ok(in_handlers)
    }

    fn step(&mut self, file: &ClassFile, insn: Insn) -> Result<(), String> {
        if let Insn::Stack(operation) = insn {
            return operation.apply(&mut self.stack).then_some(()).ok_or_else(|| "Operand stack underflow".into());
        }
        let (popped, pushed) = insn.stack_effect(&file.pool);
        let base = self.stack.len() - popped;
        let first = self.stack.get(base).copied().unwrap_or(IsThis::No);
        let is_this_in_rest = self.stack.drain(base..).skip(1).any(|operand| operand != IsThis::No);
        self.stack.resize(base + pushed.slots(), IsThis::No);
        if is_this_in_rest {
            self.expose(file)?;
        }
        match insn {
            Insn::Load(_, slot) => self.stack[base] = self.locals[usize::from(slot)],
            Insn::Store(_, slot) => self.locals[usize::from(slot)] = first,
            Insn::GetField(_) => {}
            Insn::PutField(index) => self.write(file, index, first)?,
            Insn::Invoke(InvokeKind::Special, index)
                if first == IsThis::Yes && file.pool.member(index).name == "<init>" =>
            {
                self.awaits_super = false;
                // Another constructor of this class does all the work, and may pass `this` on when it is done.
                if file.pool.class_name(file.pool.member(index).class) == file.name() {
                    (self.unwritten, self.is_exposed) = (BitSet::default(), true);
                }
            }
            _ if first != IsThis::No => self.expose(file)?,
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, file: &ClassFile, index: u16, receiver: IsThis) -> Result<(), String> {
        let Some(field) = own_field(file, index) else { return Ok(()) };
        let name = field_name(file, field);
        if receiver != IsThis::Yes {
            return Err(format!("a constructor writes field {name} of an object that may not be this"));
        }
        if self.is_exposed {
            return Err(format!("a constructor writes field {name} after it has used this"));
        }
        self.unwritten.remove(field);
        Ok(())
    }

    fn expose(&mut self, file: &ClassFile) -> Result<(), String> {
        if file.access & access::FINAL == 0 {
            return Err("a constructor uses this before a subclass has written its fields".into());
        }
        if let Some(field) = self.unwritten.iter().next() {
            return Err(format!("a constructor uses this before field {} is written", field_name(file, field)));
        }
        if self.awaits_super {
            return Err("a constructor uses this before super()".into());
        }
        self.is_exposed = true;
        Ok(())
    }
}
