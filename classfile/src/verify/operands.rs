//! The static constraints on an instruction's operands (JVMS 4.9.1), which hold even in unreachable code.

use super::method::{MethodVerifier, Mode};
use super::types::Type;
use super::{Checked, Hierarchy, require};
use crate::bytecode::{Insn, InvokeKind, Switch, opcode};
use crate::kind::Kind;
use crate::pool::tag;
use crate::version;

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    #[inline]
    pub fn check_operands(&mut self, insn: Insn) -> Checked<(), H> {
        match insn {
            Insn::Load(kind, slot) | Insn::Store(kind, slot) => self.check_slot(slot, kind)?,
            Insn::Increment(slot, _) | Insn::Ret(slot) => self.check_slot(slot, Kind::Int)?,
            Insn::Ldc(index) => self.check_constant(index)?,
            Insn::Switch(switch) => self.check_switch(switch)?,
            Insn::GetStatic(index) | Insn::PutStatic(index) | Insn::GetField(index) | Insn::PutField(index) => {
                self.check_tag(index, self.file.pool.tag(index) == tag::FIELD)?;
                let owner = self.class.types.class(self.file.pool.member_indices(index).0);
                let is_tolerated = self.mode == Mode::Inference;
                require!(
                    is_tolerated || owner.dimensions() == 0,
                    "Expecting reference to class at constant pool index {index}"
                );
            }
            Insn::Invoke(kind, index) => self.check_call(kind, index)?,
            Insn::New(index) => {
                require!(self.class_operand(index)?.dimensions() == 0, "Illegal use of new on an array class")
            }
            Insn::NewReferenceArray(index) => {
                require!(self.class_operand(index)?.array().is_some(), "Array with too many dimensions")
            }
            Insn::NewMultiArray(index, dimensions) => {
                let available = self.class_operand(index)?.dimensions();
                require!(
                    (1..=available).contains(&dimensions),
                    "Illegal dimension in multianewarray instruction: {dimensions}"
                );
            }
            Insn::CheckCast(index) | Insn::InstanceOf(index) => self.class_operand(index).map(drop)?,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn check_slot(&self, slot: u16, kind: Kind) -> Checked<(), H> {
        require!(
            usize::from(slot) + kind.slots() <= self.code.max_locals.into(),
            "Illegal local variable number {slot}"
        );
        Ok(())
    }

    #[inline]
    fn check_tag(&self, index: u16, is_suitable: bool) -> Checked<(), H> {
        require!(is_suitable, "Illegal type at constant pool entry {index}");
        Ok(())
    }

    fn class_operand(&mut self, index: u16) -> Checked<Type, H> {
        self.check_tag(index, self.file.pool.tag(index) == tag::CLASS)?;
        Ok(self.class.types.class(index))
    }

    fn check_constant(&self, index: u16) -> Checked<(), H> {
        let pool = &self.file.pool;
        let slots = if self.code.bytecode[self.bci] == opcode::LDC2_W { 2 } else { 1 };
        let is_too_new = pool.tag(index) == tag::CLASS && self.file.major < version::JAVA_5;
        self.check_tag(index, pool.constant_kind(index).slots() == slots && !is_too_new)
    }

    fn check_switch(&self, switch: Switch) -> Checked<(), H> {
        let padding = &self.code.bytecode[self.bci + 1..(self.bci + 1).next_multiple_of(4)];
        let is_clean = self.file.major >= version::JAVA_7 || padding.iter().all(|&byte| byte == 0);
        require!(is_clean, "Nonzero padding byte in lookupswitch or tableswitch");
        require!(
            switch.cases().is_sorted_by(|first, second| first.0 < second.0),
            "Bad lookupswitch instruction: unsorted keys"
        );
        Ok(())
    }

    fn check_call(&mut self, kind: InvokeKind, index: u16) -> Checked<(), H> {
        let pool = &self.file.pool;
        let is_suitable = match (kind, pool.tag(index)) {
            (InvokeKind::Virtual | InvokeKind::Special | InvokeKind::Static, tag::METHOD)
            | (InvokeKind::Interface, tag::INTERFACE_METHOD)
            | (InvokeKind::Dynamic, tag::INVOKE_DYNAMIC) => true,
            (InvokeKind::Special | InvokeKind::Static, tag::INTERFACE_METHOD) => self.file.major >= version::JAVA_8,
            _ => false,
        };
        self.check_tag(index, is_suitable)?;
        let (owner, name, descriptor) = pool.member_indices(index);
        if let InvokeKind::Interface | InvokeKind::Dynamic = kind {
            let slots = if kind == InvokeKind::Dynamic {
                0
            } else {
                usize::from(self.class.types.signature(descriptor).slots) + 1
            };
            require!(usize::from(self.code.bytecode[self.bci + 3]) == slots, "Inconsistent args count operand");
            require!(self.code.bytecode[self.bci + 4] == 0, "Fourth operand byte must be zero");
        }
        match pool.utf8_bytes(name) {
            name @ [b'<', ..] => {
                require!(kind == InvokeKind::Special && name == b"<init>", "Illegal call to internal method")
            }
            _ if kind == InvokeKind::Special => {
                self.check_special_owner(owner, pool.tag(index) == tag::INTERFACE_METHOD)?
            }
            _ => {}
        }
        Ok(())
    }

    /// A non-virtual call may name only this class, a superclass or a direct superinterface.
    fn check_special_owner(&mut self, owner: u16, is_interface_method: bool) -> Checked<(), H> {
        let (file, this, types) = (self.file, self.class.this, &mut self.class.types);
        let owner = types.class(owner);
        if owner == this || owner == types.class(file.super_class) {
            return Ok(());
        }
        if self.mode == Mode::TypeChecking {
            self.class.spend(file.interfaces.len())?;
            if file.interfaces.iter().any(|&interface| self.class.types.class(interface) == owner) {
                return Ok(());
            }
        } else if let Type::Reference { dimensions: 0, element } = owner {
            require!(!self.class.is_interface(element)?, "Illegal use of nonvirtual function call");
        }
        let is_inherited = self.class.is_assignable(this, owner)?;
        require!(is_inherited, "Bad invokespecial instruction: current class isn't assignable to reference class.");
        require!(
            !is_interface_method,
            "Bad invokespecial instruction: interface method reference is in an indirect superinterface."
        );
        Ok(())
    }
}
