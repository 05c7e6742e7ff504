//! What each instruction demands of the frame and does to it. Control flow is up to the drivers.

use super::frame::push_slots;
use super::method::{MethodVerifier, Mode};
use super::types::{Element, Type};
use super::{Checked, Hierarchy, rejected, require};
use crate::bytecode::{Insn, InvokeKind, StackOp, decode};
use crate::flow::BitSet;
use crate::kind::Kind;
use crate::pool::tag;

const BAD_OPERAND: &str = "Bad type on operand stack";
const UNDERFLOW: &str = "Operand stack underflow";

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    /// Turns the frame before `insn`, whose operands were checked, into the frame after it.
    #[inline]
    pub fn execute(&mut self, insn: Insn) -> Checked<(), H> {
        if let Some(result) = self.consume(insn)? {
            push_slots(&mut self.frame.stack, result);
        }
        require!(self.frame.stack.len() <= self.code.max_stack.into(), "Operand stack overflow");
        Ok(())
    }

    /// Does all but push the result, which it gives.
    #[inline]
    fn consume(&mut self, insn: Insn) -> Checked<Option<Type>, H> {
        let nothing = |_| None;
        let result = match insn {
            Insn::Nop | Insn::Goto(_) | Insn::Ret(_) => return Ok(None),
            Insn::Null => Type::Null,
            Insn::Int(_) => Type::Int,
            Insn::Long(_) => Type::Long,
            Insn::Float(_) => Type::Float,
            Insn::Double(_) => Type::Double,
            Insn::Ldc(index) => self.constant_type(index),
            Insn::Load(kind, slot) => self.load(kind, slot.into())?,
            Insn::Store(kind, slot) => return self.store(kind, slot.into()).map(|()| None),
            Insn::Increment(slot, _) => return self.load(Kind::Int, slot.into()).map(nothing),
            Insn::ArrayLoad(kind) => self.pop_array_and_index(kind)?,
            Insn::ArrayStore(kind) => {
                self.pop(Type::of(kind))?;
                return self.pop_array_and_index(kind).map(nothing);
            }
            Insn::ArrayLength => {
                self.pop_such(|array| array == Type::Null || array.dimensions() > 0, "an array")?;
                Type::Int
            }
            Insn::Stack(operation) => return self.shuffle(operation).map(|()| None),
            Insn::Binary(kind, operation) => {
                self.pop(if operation.is_shift() { Type::Int } else { Type::of(kind) })?;
                self.pop(Type::of(kind))?
            }
            Insn::Negate(kind) => self.pop(Type::of(kind))?,
            Insn::Convert(from, to) => self.pop(Type::of(from)).map(|_| Type::of(to))?,
            Insn::Compare { kind, .. } => {
                self.pop(Type::of(kind))?;
                self.pop(Type::of(kind)).map(|_| Type::Int)?
            }
            // A value has nothing to be compared by until it is built.
            Insn::IfZero(Kind::Reference, ..) if self.file.has_value_features() => {
                return self.pop(Type::OBJECT).map(nothing);
            }
            Insn::IfCompare(Kind::Reference, ..) if self.file.has_value_features() => {
                return self.pop(Type::OBJECT).and_then(|_| self.pop(Type::OBJECT)).map(nothing);
            }
            Insn::IfZero(Kind::Reference, ..) => return self.pop_reference().map(nothing),
            Insn::IfZero(..) | Insn::Switch(_) => return self.pop(Type::Int).map(nothing),
            Insn::IfCompare(Kind::Reference, ..) => {
                return self.pop_identity().and_then(|_| self.pop_identity()).map(nothing);
            }
            Insn::IfCompare(..) => return self.pop(Type::Int).and_then(|_| self.pop(Type::Int)).map(nothing),
            Insn::Jsr(target) => Type::ReturnAddress(target as u16),
            Insn::Return(kind) => return self.leave(kind).map(|()| None),
            Insn::GetStatic(index) => self.field_type(index),
            Insn::PutStatic(index) => {
                let field = self.field_type(index);
                return self.pop(field).map(nothing);
            }
            Insn::GetField(index) => {
                self.pop_receiver(index)?;
                self.field_type(index)
            }
            Insn::PutField(index) => return self.put_field(index).map(|()| None),
            Insn::Invoke(kind, index) => return self.invoke(kind, index),
            Insn::New(_) => Type::Uninitialized(self.bci as u16),
            Insn::NewArray(kind) => self.pop(Type::Int).map(|_| Type::primitive_array(kind))?,
            Insn::NewReferenceArray(index) => {
                self.pop(Type::Int)?;
                self.class.types.class(index).array().unwrap_or(Type::Top)
            }
            Insn::NewMultiArray(index, dimensions) => {
                (0..dimensions).try_for_each(|_| self.pop(Type::Int).map(drop))?;
                self.class.types.class(index)
            }
            Insn::Throw => return self.pop(Type::THROWABLE).map(nothing),
            Insn::CheckCast(index) => self.pop(Type::OBJECT).map(|_| self.class.types.class(index))?,
            Insn::InstanceOf(_) => self.pop(Type::OBJECT).map(|_| Type::Int)?,
            Insn::MonitorEnter | Insn::MonitorExit => return self.pop_identity().map(nothing),
        };
        Ok(Some(result))
    }

    /// Pops a value that is assignable to `expected`, and gives its own type.
    #[inline]
    fn pop(&mut self, expected: Type) -> Checked<Type, H> {
        if expected.is_wide() {
            self.pop_such(|half| half == Type::SecondHalf, "a long or double")?;
        }
        let found = self.frame.stack.pop().ok_or_else(|| rejected(UNDERFLOW))?;
        if !self.class.is_assignable(found, expected)? {
            return Err(self.mismatch(BAD_OPERAND, found, &self.class.types.describe(expected)));
        }
        Ok(found)
    }

    #[inline]
    fn pop_such(&mut self, is_suitable: impl Fn(Type) -> bool, expected: &str) -> Checked<Type, H> {
        let found = self.frame.stack.pop().ok_or_else(|| rejected(UNDERFLOW))?;
        if is_suitable(found) { Ok(found) } else { Err(self.mismatch(BAD_OPERAND, found, expected)) }
    }

    fn pop_reference(&mut self) -> Checked<Type, H> {
        self.pop_such(Type::is_reference, "a reference")
    }

    /// Pops an object to compare or lock. Only files with stack maps may do that to an uninitialized one.
    fn pop_identity(&mut self) -> Checked<Type, H> {
        if self.mode == Mode::TypeChecking { self.pop_reference() } else { self.pop(Type::OBJECT) }
    }

    /// Gives the type of the array's elements.
    fn pop_array_and_index(&mut self, kind: Kind) -> Checked<Type, H> {
        self.pop(Type::Int)?;
        if kind == Kind::Reference {
            let array =
                self.pop_such(|array| array == Type::Null || array.component().is_some(), "an array of references")?;
            return Ok(array.component().unwrap_or(Type::Null));
        }
        if kind == Kind::Byte && self.frame.stack.last() == Some(&Type::primitive_array(Kind::Boolean)) {
            self.frame.stack.pop();
        } else {
            self.pop(Type::primitive_array(kind))?;
        }
        Ok(Type::of(kind))
    }

    #[inline]
    fn load(&self, kind: Kind, slot: usize) -> Checked<Type, H> {
        let found = self.frame.local(slot);
        let fits = match kind {
            Kind::Reference => found.is_reference(),
            _ => found == Type::of(kind) && (!found.is_wide() || self.frame.local(slot + 1) == Type::SecondHalf),
        };
        if fits { Ok(found) } else { Err(self.mismatch("Bad local variable type", found, kind.java_name())) }
    }

    #[inline]
    fn store(&mut self, kind: Kind, slot: usize) -> Checked<(), H> {
        let value = match kind {
            Kind::Reference => {
                self.pop_such(|value| value.is_reference() || matches!(value, Type::ReturnAddress(_)), "a reference")?
            }
            _ => self.pop(Type::of(kind))?,
        };
        self.class.spend(slot.saturating_sub(self.frame.locals.len()))?;
        self.frame.set_local(slot, value);
        self.locals_changed = true;
        Ok(())
    }

    fn shuffle(&mut self, operation: StackOp) -> Checked<(), H> {
        let (popped, _) = operation.shuffle();
        let stack = &mut self.frame.stack;
        let operands = &stack[stack.len().checked_sub(popped).ok_or_else(|| rejected(UNDERFLOW))?..];
        // The slots on top move as one group and the rest as another. Neither may begin inside a value.
        let on_top =
            if matches!(operation, StackOp::Pop2 | StackOp::Dup2 | StackOp::Dup2X1 | StackOp::Dup2X2) { 2 } else { 1 };
        let splits_a_value = operands[0] == Type::SecondHalf || operands[popped - on_top] == Type::SecondHalf;
        require!(!splits_a_value, "{BAD_OPERAND}: attempt to split a long or double");
        require!(
            self.mode == Mode::Inference || !operands.contains(&Type::Top),
            "{BAD_OPERAND}: type top is not a value"
        );
        require!(operation.apply(stack), "{UNDERFLOW}");
        Ok(())
    }

    fn leave(&mut self, kind: Kind) -> Checked<(), H> {
        if kind == Kind::Void {
            require!(self.result == Type::Top, "Method expects a return value");
            require!(!self.frame.this_is_uninitialized, "Constructor must call super() or this() before return");
            return Ok(());
        }
        require!(self.result != Type::Top, "Method does not expect a return value");
        let found = if kind == Kind::Reference { self.pop_reference()? } else { self.pop(Type::of(kind))? };
        if !self.class.is_assignable(found, self.result)? {
            return Err(self.mismatch("Bad return type", found, &self.class.types.describe(self.result)));
        }
        Ok(())
    }

    fn constant_type(&mut self, index: u16) -> Type {
        match self.file.pool.tag(index) {
            tag::STRING => Element::STRING.instance(),
            tag::CLASS => Element::CLASS.instance(),
            tag::METHOD_HANDLE => Element::METHOD_HANDLE.instance(),
            tag::METHOD_TYPE => Element::METHOD_TYPE.instance(),
            tag::DYNAMIC => self.field_type(index),
            _ => Type::of(self.file.pool.constant_kind(index)),
        }
    }

    fn field_type(&mut self, index: u16) -> Type {
        self.class.types.field(self.file.pool.member_indices(index).2)
    }

    fn owner(&mut self, member: u16) -> Type {
        self.class.types.class(self.file.pool.member_indices(member).0)
    }

    /// Pops the object whose field or virtual method is used.
    fn pop_receiver(&mut self, member: u16) -> Checked<(), H> {
        let owner = self.owner(member);
        let receiver = self.pop(owner)?;
        self.check_protected(member, receiver)
    }

    /// A protected member of a superclass in another package is accessible only on instances of this class.
    fn check_protected(&mut self, member: u16, receiver: Type) -> Checked<(), H> {
        if receiver == self.class.this || !self.class.is_foreign_protected(member)? {
            return Ok(());
        }
        let is_allowed = if receiver.dimensions() > 0 {
            // Arrays make `Object.clone` public.
            self.file.pool.member(member).name == "clone"
        } else {
            // Letting `Object` pass for an interface would open up `clone` and `finalize` on everything.
            let is_loophole = self.mode == Mode::TypeChecking && receiver == Type::OBJECT;
            !is_loophole && self.class.is_assignable(receiver, self.class.this)?
        };
        if is_allowed {
            Ok(())
        } else {
            Err(self.mismatch("Bad access to protected data", receiver, &self.class.types.describe(self.class.this)))
        }
    }

    fn put_field(&mut self, index: u16) -> Checked<(), H> {
        let field = self.field_type(index);
        self.pop(field)?;
        let is_early = self.frame.stack.last() == Some(&Type::UninitializedThis);
        if (is_early || self.file.has_value_features()) && self.owner(index) == self.class.this {
            let (_, name, descriptor) = self.file.pool.member_indices(index);
            self.class.spend(self.file.fields.len())?;
            match self.file.field_position(name, descriptor) {
                // A constructor may set its own class's fields before it calls another constructor.
                Some(position) if is_early => {
                    self.frame.unset_fields.remove(position);
                    self.frame.stack.pop();
                    return Ok(());
                }
                Some(position) => self.check_late_assignment(position)?,
                None => {}
            }
        }
        self.pop_receiver(index)
    }

    fn invoke(&mut self, kind: InvokeKind, index: u16) -> Checked<Option<Type>, H> {
        let (_, name, descriptor) = self.file.pool.member_indices(index);
        let signature = self.class.types.signature(descriptor);
        for position in (0..signature.count).rev() {
            self.pop(self.class.types.parameter(signature, position))?;
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => {}
            InvokeKind::Virtual => self.pop_receiver(index)?,
            InvokeKind::Interface => {
                let owner = self.owner(index);
                self.pop(owner)?;
            }
            InvokeKind::Special if self.file.pool.utf8_bytes(name) == b"<init>" => self.construct(index)?,
            InvokeKind::Special => self.pop(self.class.this).map(drop)?,
        }
        Ok((signature.result != Type::Top).then_some(signature.result))
    }

    /// Pops a constructor's receiver and marks every copy of it as initialized.
    fn construct(&mut self, constructor: u16) -> Checked<(), H> {
        let owner = self.owner(constructor);
        let receiver = self.pop_such(Type::is_uninitialized, "an uninitialized object")?;
        let initialized = if let Type::Uninitialized(bci) = receiver {
            let is_owner = match decode(&self.code.bytecode, bci.into()) {
                Ok((Insn::New(class), _)) => {
                    self.file.pool.tag(class) == tag::CLASS && self.class.types.class(class) == owner
                }
                _ => false,
            };
            require!(is_owner, "Call to wrong <init> method");
            self.check_protected(constructor, owner)?;
            owner
        } else {
            require!(
                owner == self.class.this || owner == self.class.types.class(self.file.super_class),
                "Bad <init> method call"
            );
            if owner != self.class.this {
                self.check_unset_fields(&BitSet::default(), || "Call of super() is too early".into())?;
            }
            (self.frame.this_is_uninitialized, self.frame.unset_fields) = (false, BitSet::default());
            self.class.this
        };
        self.class.spend(self.frame.size())?;
        self.locals_changed |= receiver == Type::UninitializedThis || self.frame.locals.contains(&receiver);
        self.frame.slots_mut().filter(|slot| **slot == receiver).for_each(|slot| *slot = initialized);
        Ok(())
    }
}
