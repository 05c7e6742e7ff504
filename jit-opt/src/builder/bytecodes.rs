//! One instruction at a time: constants, locals and arithmetic here, the rest by subject in the other files.

use derny_classfile::{BinaryOp, Insn, Kind};
use derny_vm::code::entries::Entry;
use derny_vm::code::leaves::Leaf;
use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::link::Linked;
use derny_vm::model::classes::{Class, ClassRef, link};

use super::{Builder, Flow};
use crate::ir::{Binary, Node, NodeId, Op, Question, Ty, Unary};
use crate::simplify::Condition;

impl Builder<'_> {
    pub(super) fn instruction(&mut self, insn: Insn) -> Flow {
        self.checkpoint_before_test(insn);
        match insn {
            Insn::Nop => Flow::Next,
            Insn::Null => self.push_constant(Kind::Reference, 0),
            Insn::Int(value) => self.push_constant(Kind::Int, value.into()),
            Insn::Long(value) => self.push_constant(Kind::Long, value),
            Insn::Float(value) => self.push_constant(Kind::Float, value.to_bits().into()),
            Insn::Double(value) => self.push_constant(Kind::Double, value.to_bits() as i64),
            Insn::Load(kind, local) => self.push(kind, self.local(local)),
            Insn::Store(kind, local) => {
                self.frame.locals[usize::from(local)] = Some(self.frame.pop(kind));
                self.frame.locals[usize::from(local) + 1..usize::from(local) + kind.slots()].fill(None);
                Flow::Next
            }
            Insn::Increment(local, amount) => {
                self.frame.locals[usize::from(local)] =
                    Some(self.s.with_constant(Binary::Add, self.local(local), amount.into()));
                Flow::Next
            }
            Insn::Stack(operation) => {
                self.frame.stack.truncate(self.frame.depth);
                assert!(operation.apply(&mut self.frame.stack), "verified code has the operands");
                self.frame.depth = self.frame.stack.len();
                Flow::Next
            }
            Insn::Binary(kind, operation) => self.binary(kind, operation),
            Insn::Negate(kind) => self.unary(Unary::Negate, kind, kind),
            Insn::Convert(from, to) if to != to.on_stack() => self.unary(Unary::Narrow(to), from, to),
            Insn::Convert(from, to) => self.unary(Unary::Convert, from, to),
            Insn::Compare { kind, nan_is_less } => {
                let (right, left) = (self.frame.pop(kind), self.frame.pop(kind));
                let order = self.s.add(Node::new(Op::Compare { nan_is_less }, Ty::Int, &[left, right]));
                self.push(Kind::Int, order)
            }
            Insn::IfZero(kind, condition, target) => {
                let (right, left) = (self.s.graph.zero(kind), self.frame.pop(kind));
                self.conditional(condition, left, right, target)
            }
            Insn::IfCompare(kind, condition, target) => {
                let (right, left) = (self.frame.pop(kind), self.frame.pop(kind));
                let [left, right] = if kind == Kind::Reference { self.comparable(left, right) } else { [left, right] };
                self.conditional(condition, left, right, target)
            }
            Insn::Goto(target) => {
                let edge = self.leave();
                self.send(edge, target);
                Flow::Ended
            }
            Insn::Switch(switch) => self.switch(switch),
            Insn::Return(kind) => self.return_value(kind),
            Insn::Throw => self.throw(),
            Insn::ArrayLoad(kind) => self.load_element(kind),
            Insn::ArrayStore(kind) => self.store_element(kind),
            Insn::ArrayLength => {
                let array = self.frame.pop(Kind::Reference);
                self.check_null(array);
                let length = self.s.load_length(array);
                self.push(Kind::Int, length)
            }
            Insn::NewArray(kind) => self.new_array(Class::primitive_array(kind)),
            Insn::MonitorEnter => self.monitor_enter(),
            Insn::MonitorExit => self.monitor_exit(),
            Insn::Jsr(_) | Insn::Ret(_) => unreachable!("subroutines are inlined before a method runs"),
            _ => self.linked_instruction(insn),
        }
    }

    fn linked_instruction(&mut self, insn: Insn) -> Flow {
        let Some(linked) = link::peek(self.method(), self.cursor.bci) else {
            return if matches!(insn, Insn::CheckCast(_) | Insn::InstanceOf(_)) {
                self.unlinked_type_test(insn)
            } else {
                self.deoptimize(Reason::Unlinked)
            };
        };
        linked.initializes(&insn).into_iter().for_each(|class| self.check_initialized(class));
        match (insn, linked) {
            (Insn::Ldc(index), Linked::Number(bits)) => {
                self.push_constant(self.method().class().pool().constant_kind(index), bits as i64)
            }
            (_, Linked::Object(root)) => {
                let constant = self.s.root_constant(root);
                self.push(Kind::Reference, constant)
            }
            (Insn::GetStatic(_) | Insn::GetField(_), Linked::Field(field)) => self.get_field(field),
            (_, Linked::Field(field)) => self.put_field(field),
            (Insn::Invoke(kind, index), Linked::Call(call)) => self.invoke(kind, index, call),
            (Insn::New(_), Linked::Class(class)) => {
                let object = self.allocate_instance(class);
                self.push(Kind::Reference, object)
            }
            (Insn::NewReferenceArray(_), Linked::Class(class)) => self.new_array(class),
            (Insn::NewMultiArray(_, dimensions), Linked::Class(class)) => {
                self.new_multi_array(class, dimensions.into())
            }
            (Insn::CheckCast(_), Linked::Class(class)) => self.check_cast(class),
            (Insn::InstanceOf(_), Linked::Class(class)) => self.instance_of(class),
            _ => unreachable!("{insn:?} does not link to {linked:?}"),
        }
    }

    pub(super) fn check_initialized(&mut self, class: ClassRef) {
        if !class.is_initialized() {
            self.guard(Condition::that(Question::Initialized(class), &[]), Reason::Uninitialized);
        }
    }

    fn local(&self, local: u16) -> NodeId {
        self.frame.locals[usize::from(local)].expect("verified code reads only what it has stored")
    }

    fn push_constant(&mut self, kind: Kind, bits: i64) -> Flow {
        let constant = self.s.graph.constant(Ty::of(kind), bits);
        self.push(kind, constant)
    }

    fn unary(&mut self, operation: Unary, from: Kind, to: Kind) -> Flow {
        let input = self.frame.pop(from);
        let result = self.s.unary(operation, Ty::of(to), input);
        self.push(to, result)
    }

    fn binary(&mut self, kind: Kind, operation: BinaryOp) -> Flow {
        let (right, left) = (self.frame.pop(if operation.is_shift() { Kind::Int } else { kind }), self.frame.pop(kind));
        if kind.is_floating() && operation == BinaryOp::Rem {
            let leaf = if kind == Kind::Float { Leaf::FloatRemainder } else { Leaf::DoubleRemainder };
            let remainder = self.s.add(Node::new(Op::Leaf(leaf, None), Ty::of(kind), &[left, right]));
            return self.push(kind, remainder);
        }
        if !kind.is_floating() && matches!(operation, BinaryOp::Div | BinaryOp::Rem) {
            let is_zero = self.s.compare_with(Question::Equal, right, 0);
            self.check(is_zero.negated(), Reason::DivisionByZero, Entry::ThrowDivisionByZero, &[]);
        }
        let operation = match operation {
            BinaryOp::Add => Binary::Add,
            BinaryOp::Sub => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::Div => Binary::Div,
            BinaryOp::Rem => Binary::Rem,
            BinaryOp::Shl => Binary::Shl,
            BinaryOp::Shr => Binary::Shr,
            BinaryOp::Ushr => Binary::Ushr,
            BinaryOp::And => Binary::And,
            BinaryOp::Or => Binary::Or,
            BinaryOp::Xor => Binary::Xor,
        };
        let result = self.s.binary(operation, left, right);
        self.push(kind, result)
    }
}
