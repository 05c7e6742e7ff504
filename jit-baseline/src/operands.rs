//! The model of the operand stack, and the registers that hold parts of it.
//!
//! A register belongs to one item of the stack, or to the instruction being compiled, which may overwrite it.

use derny_classfile::flow::Slot;
use derny_classfile::{Kind, StackOp};
use derny_vm::code::asm;
use derny_vm::code::convention::{R8, R9, R11, R13, R14, RAX, RBX, RCX, RDI, RDX, RSI, Register};
use derny_vm::code::frames::layout;
use dynasmrt::DynasmApi;
use smallvec::SmallVec;

use crate::Compiler;

/// `r10`, `r11` and `r12` are the macro assembler's. Those with fixed uses come last.
const GENERAL: [Register; 10] = [RBX, RDI, R13, R14, R9, R8, RSI, RCX, RDX, RAX];
const FLOATS: [Register; 8] = [8, 9, 10, 11, 12, 13, 14, 15];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The first half of a long or double.
    Padding,
    /// The value's bits, sign-extended.
    Constant(i64),
    /// A slot of the frame: a local that has not changed since it was loaded, or the item's own.
    Slot(usize),
    General(Register),
    Float(Register),
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub kind: Kind,
    pub place: Place,
}

impl Item {
    fn is_wide(self) -> bool {
        !matches!(self.kind, Kind::Int | Kind::Float)
    }

    /// The value, if an instruction can hold it.
    pub fn immediate(self) -> Option<i32> {
        if let Place::Constant(bits) = self.place { i32::try_from(bits).ok() } else { None }
    }
}

fn bit(place: Place) -> u32 {
    match place {
        Place::General(register) => 1 << register,
        Place::Float(register) => 1 << (16 + register),
        _ => 0,
    }
}

impl Compiler<'_> {
    pub fn own_slot(&self, depth: usize) -> usize {
        layout::operand_slot(self.code, depth)
    }

    pub fn start_block(&mut self, operands: &[Slot]) {
        self.stack.clear();
        while let Some(slot) = operands.get(self.stack.len()) {
            let kind = if *slot == Slot::Dead { Kind::Int } else { slot.kind() };
            self.push(kind, Place::Slot(self.own_slot(self.stack.len() + kind.slots() - 1)));
        }
    }

    pub fn push(&mut self, kind: Kind, place: Place) {
        let kind = kind.on_stack();
        if kind.slots() == 2 {
            self.stack.push(Item { kind, place: Place::Padding });
        }
        self.stack.push(Item { kind, place });
    }

    pub fn top(&self) -> Item {
        self.stack[self.stack.len() - 1]
    }

    pub fn pop(&mut self) -> Item {
        let item = self.top();
        self.stack.truncate(self.stack.len() - item.kind.slots());
        self.reserved |= bit(item.place);
        item
    }

    /// Writes an item to a slot of the frame. It changes `r11`, but not the flags.
    fn write(&mut self, item: Item, slot: usize) {
        let offset = layout::slot_offset(slot);
        match (item.place, item.immediate()) {
            (Place::Padding, _) => {}
            (Place::Slot(from), _) if from == slot => {}
            (_, Some(value)) if item.is_wide() => asm!(self.masm; mov QWORD [rbp + offset], value),
            (_, Some(value)) => asm!(self.masm; mov DWORD [rbp + offset], value),
            (Place::General(register), _) => asm!(self.masm; mov [rbp + offset], Rq(register)),
            (Place::Float(register), _) => asm!(self.masm; movsd QWORD [rbp + offset], Rx(register)),
            _ => {
                self.move_to(item, R11);
                asm!(self.masm; mov [rbp + offset], r11);
            }
        }
    }

    fn spill(&mut self, depth: usize) {
        let (item, slot) = (self.stack[depth], self.own_slot(depth));
        if item.place != Place::Padding {
            self.write(item, slot);
            self.stack[depth].place = Place::Slot(slot);
        }
    }

    /// Puts the lowest `depth` items in their own slots.
    pub fn flush_below(&mut self, depth: usize) {
        (0..depth).for_each(|depth| self.spill(depth));
    }

    pub fn flush(&mut self) {
        self.flush_below(self.stack.len());
    }

    fn spill_all_in(&mut self, place: Place) {
        (0..self.stack.len()).for_each(|depth| {
            if self.stack[depth].place == place {
                self.spill(depth);
            }
        });
    }

    /// Takes one particular register, which this instruction does not hold yet.
    pub fn reserve(&mut self, register: Place) {
        debug_assert!(self.reserved & bit(register) == 0);
        self.spill_all_in(register);
        self.reserved |= bit(register);
    }

    fn take_register(&mut self, candidates: &[Register], place: fn(Register) -> Place) -> Register {
        let held = self.stack.iter().fold(self.reserved, |held, item| held | bit(item.place));
        let first_outside = |taken: u32| candidates.iter().copied().find(|&register| taken & bit(place(register)) == 0);
        let register =
            first_outside(held).or_else(|| first_outside(self.reserved)).expect("no instruction needs them all");
        self.reserve(place(register));
        register
    }

    pub fn temporary(&mut self) -> Register {
        self.take_register(&GENERAL, Place::General)
    }

    pub fn float_temporary(&mut self) -> Register {
        self.take_register(&FLOATS, Place::Float)
    }

    /// Loads an item's bits. It does not change the flags.
    pub fn move_to(&mut self, item: Item, to: Register) {
        match (item.place, item.is_wide()) {
            (Place::General(from), _) if from == to => {}
            (Place::General(from), _) => asm!(self.masm; mov Rq(to), Rq(from)),
            (Place::Float(from), true) => asm!(self.masm; movq Rq(to), Rx(from)),
            (Place::Float(from), false) => asm!(self.masm; movd Rd(to), Rx(from)),
            (Place::Slot(slot), true) => asm!(self.masm; mov Rq(to), [rbp + layout::slot_offset(slot)]),
            (Place::Slot(slot), false) => asm!(self.masm; mov Rd(to), [rbp + layout::slot_offset(slot)]),
            (Place::Constant(bits), true) if u32::try_from(bits).is_err() => asm!(self.masm; mov Rq(to), QWORD bits),
            (Place::Constant(bits), _) => asm!(self.masm; mov Rd(to), bits as i32),
            (Place::Padding, _) => unreachable!("padding has no value"),
        }
    }

    pub fn move_to_float(&mut self, item: Item, to: Register) {
        match item.place {
            Place::Float(from) if from == to => {}
            Place::Float(from) => asm!(self.masm; movaps Rx(to), Rx(from)),
            Place::Slot(slot) if item.is_wide() => {
                asm!(self.masm; movsd Rx(to), QWORD [rbp + layout::slot_offset(slot)])
            }
            Place::Slot(slot) => asm!(self.masm; movss Rx(to), DWORD [rbp + layout::slot_offset(slot)]),
            Place::General(from) => asm!(self.masm; movq Rx(to), Rq(from)),
            _ => {
                self.move_to(item, R11);
                asm!(self.masm; movq Rx(to), r11);
            }
        }
    }

    /// Loads a copy of an item into a register of this instruction's.
    pub fn copy_to_register(&mut self, item: Item) -> Register {
        let register = self.temporary();
        self.move_to(item, register);
        register
    }

    pub fn in_register(&mut self, item: Item) -> Register {
        if let Place::General(register) = item.place { register } else { self.copy_to_register(item) }
    }

    pub fn pop_to_register(&mut self) -> Register {
        let item = self.pop();
        self.in_register(item)
    }

    pub fn pop_to_float_register(&mut self) -> Register {
        let item = self.pop();
        let register = if let Place::Float(register) = item.place { register } else { self.float_temporary() };
        self.move_to_float(item, register);
        register
    }

    /// Moves the item at `depth` into one particular register, whose holder goes to its slot.
    pub fn fix_in(&mut self, depth: usize, register: Place) {
        if self.stack[depth].place != register {
            self.spill_all_in(register);
            match register {
                Place::Float(register) => self.move_to_float(self.stack[depth], register),
                Place::General(register) => self.move_to(self.stack[depth], register),
                _ => unreachable!("only registers are fixed"),
            }
            self.stack[depth].place = register;
        }
    }

    /// Keeps the items that stand for a local from seeing its next value.
    pub fn detach_from_local(&mut self, local: usize) {
        self.spill_all_in(Place::Slot(local));
    }

    pub fn store_local(&mut self, local: usize) {
        let item = self.pop();
        self.detach_from_local(local);
        self.write(item, local);
    }

    pub fn shuffle(&mut self, operation: StackOp) {
        let (popped, pushed) = operation.shuffle();
        let first = self.stack.len() - popped;
        let mut items: SmallVec<[Item; 4]> = self.stack.drain(first..).collect();
        items.iter().for_each(|item| self.reserved |= bit(item.place));
        // An item in its own slot cannot stay there if it moves, nor share it with a copy that may outlive it.
        for (index, item) in items.iter_mut().enumerate() {
            if item.place == Place::Slot(self.own_slot(first + index)) && pushed.contains(&index) {
                item.place = Place::General(self.copy_to_register(*item));
            }
        }
        for (position, &index) in pushed.iter().enumerate() {
            let mut item = items[index];
            if bit(item.place) != 0 && pushed[..position].contains(&index) {
                item.place = Place::General(self.copy_to_register(item));
            }
            self.stack.push(item);
        }
    }
}
