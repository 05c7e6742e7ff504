//! Encodes instructions with iced, and gives each jump its shortest form once all are known.

use derny_vm::code::cache::Assembled;
pub use derny_vm::code::fast_paths::Condition as Flag;
use iced_x86::{Code, Encoder, Instruction, MemoryOperand, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Immediate(i32),
    /// The data at a label of this code. The instruction must have no immediate.
    Data(Label),
}

/// Something whose size depends on where it ends up.
#[derive(Clone, Copy)]
enum Flexible {
    Jump {
        flag: Option<Flag>,
        target: Label,
        is_long: bool,
    },
    Align(u32),
    /// Padding that keeps the displacement of the call that follows within one 16-byte block.
    BeforePatchableCall,
}

/// A place in the code: after so many fixed bytes and so many flexible pieces.
#[derive(Clone, Copy)]
struct Place {
    bytes: u32,
    pieces: u32,
}

pub struct Assembler {
    encoder: Encoder,
    bytes: Vec<u8>,
    pieces: Vec<(u32, Flexible)>,
    labels: Vec<Option<Place>>,
    /// The end of a displacement, and the address outside this code that it reaches.
    relative: Vec<(Label, u32)>,
    /// The end of a word, and the label whose address it holds.
    absolute: Vec<(Label, Label)>,
}

/// Where the labels ended up.
pub struct Offsets(Vec<u32>);

impl Offsets {
    pub fn of(&self, label: Label) -> u32 {
        self.0[label.0 as usize]
    }
}

const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

impl Flexible {
    fn size(self, offset: u32) -> u32 {
        match self {
            Flexible::Jump { is_long: false, .. } => 2,
            Flexible::Jump { flag, .. } => 5 + u32::from(flag.is_some()),
            Flexible::Align(alignment) => offset.next_multiple_of(alignment) - offset,
            Flexible::BeforePatchableCall => {
                if (offset + 1) % 16 > 12 {
                    15 - offset % 16
                } else {
                    0
                }
            }
        }
    }
}

impl Default for Assembler {
    fn default() -> Self {
        Self {
            encoder: Encoder::new(64),
            bytes: Vec::new(),
            pieces: Vec::new(),
            labels: Vec::new(),
            relative: Vec::new(),
            absolute: Vec::new(),
        }
    }
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] =
            Some(Place { bytes: self.bytes.len() as u32, pieces: self.pieces.len() as u32 });
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Adds finished code that holds no address of its own.
    pub fn append(&mut self, code: &Assembled) {
        let mut copied = 0;
        for &(offset, target) in &code.relative {
            self.data(&code.bytes[std::mem::replace(&mut copied, offset as usize + 4)..offset as usize + 4]);
            let end = self.here();
            self.relative.push((end, target));
        }
        self.data(&code.bytes[copied..]);
    }

    pub fn data(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    /// Makes the last four bytes hold the address of `label`.
    pub fn last_word_is_address_of(&mut self, label: Label) {
        let end = self.here();
        self.absolute.push((end, label));
    }

    fn encode(&mut self, instruction: Result<Instruction, iced_x86::IcedError>) {
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, 0));
        self.bytes = self.encoder.take_buffer();
        encoded.expect("the operands fit the instruction");
    }

    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        self.emit_adjusted(code, operands, |_| ());
    }

    /// For the lanes that `k1` names. In a register, the others become zero.
    pub fn emit_masked(&mut self, code: Code, operands: &[Operand]) {
        self.emit_adjusted(code, operands, |instruction| {
            instruction.set_op_mask(Register::K1);
            instruction.set_zeroing_masking(matches!(operands[0], Operand::Register(_)));
        });
    }

    /// The same, for an instruction that leaves the other lanes as they are.
    pub fn emit_merging(&mut self, code: Code, operands: &[Operand]) {
        self.emit_adjusted(code, operands, |instruction| instruction.set_op_mask(Register::K1));
    }

    #[inline(always)]
    fn emit_adjusted(&mut self, code: Code, operands: &[Operand], adjust: impl FnOnce(&mut Instruction)) {
        use Operand::{Data, Immediate, Memory, Register as Reg};
        let unresolved = MemoryOperand::with_displ(0x1000_0000, 8);
        let mut instruction = match *operands {
            [] => Ok(Instruction::with(code)),
            [Reg(a)] => Instruction::with1(code, a),
            [Memory(a)] => Instruction::with1(code, a),
            [Reg(a), Reg(b)] => Instruction::with2(code, a, b),
            [Reg(a), Memory(b)] => Instruction::with2(code, a, b),
            [Reg(a), Data(_)] => Instruction::with2(code, a, unresolved),
            [Reg(a), Immediate(b)] => Instruction::with2(code, a, b),
            [Memory(a), Reg(b)] => Instruction::with2(code, a, b),
            [Memory(a), Immediate(b)] => Instruction::with2(code, a, b),
            [Memory(a), Reg(b), Reg(c)] => Instruction::with3(code, a, b, c),
            [Reg(a), Reg(b), Reg(c)] => Instruction::with3(code, a, b, c),
            [Reg(a), Reg(b), Memory(c)] => Instruction::with3(code, a, b, c),
            [Reg(a), Reg(b), Data(_)] => Instruction::with3(code, a, b, unresolved),
            [Reg(a), Reg(b), Immediate(c)] => Instruction::with3(code, a, b, c),
            [Reg(a), Memory(b), Reg(c)] => Instruction::with3(code, a, b, c),
            [Reg(a), Memory(b), Immediate(c)] => Instruction::with3(code, a, b, c),
            [Reg(a), Reg(b), Reg(c), Immediate(d)] => Instruction::with4(code, a, b, c, d),
            _ => unreachable!("{code:?} cannot take {operands:?}"),
        };
        _ = instruction.as_mut().map(adjust);
        self.encode(instruction);
        if let Some(&Data(label)) = operands.last() {
            self.last_word_is_address_of(label);
        }
    }

    pub fn emit_locked(&mut self, code: Code, operands: &[Operand]) {
        self.data(&[0xf0]);
        self.emit(code, operands);
    }

    pub fn move_wide_constant(&mut self, register: Register, value: i64) {
        self.encode(Instruction::with2(Code::Mov_r64_imm64, register, value));
    }

    fn add_piece(&mut self, piece: Flexible) {
        self.pieces.push((self.bytes.len() as u32, piece));
    }

    pub fn jump(&mut self, target: Label) {
        self.add_piece(Flexible::Jump { flag: None, target, is_long: false });
    }

    pub fn jump_if(&mut self, flag: Flag, target: Label) {
        self.add_piece(Flexible::Jump { flag: Some(flag), target, is_long: false });
    }

    pub fn align(&mut self, alignment: u32) {
        self.add_piece(Flexible::Align(alignment));
    }

    /// Gives the end of the instruction.
    fn reach(&mut self, opcode: &[u8], target: usize) -> Label {
        self.data(opcode);
        self.data(&[0; 4]);
        let end = self.here();
        self.relative.push((end, target as u32));
        end
    }

    /// Gives the return address.
    pub fn call(&mut self, target: usize) -> Label {
        self.reach(&[0xe8], target)
    }

    /// A call whose displacement the runtime sets, and changes. Gives the return address.
    pub fn patchable_call(&mut self) -> Label {
        self.add_piece(Flexible::BeforePatchableCall);
        self.data(&[0xe8, 0, 0, 0, 0]);
        self.here()
    }

    pub fn jump_out(&mut self, flag: Option<Flag>, target: usize) {
        match flag {
            Some(Flag(code)) => self.reach(&[0x0f, 0x80 + code], target),
            None => self.reach(&[0xe9], target),
        };
    }

    /// For each number of flexible pieces, the bytes that so many take together. Jumps grow until all reach.
    fn relax(&mut self) -> Vec<u32> {
        loop {
            let mut grown = vec![0];
            for &(bytes, piece) in &self.pieces {
                let before = grown[grown.len() - 1];
                grown.push(before + piece.size(bytes + before));
            }
            let mut is_settled = true;
            for (index, (bytes, piece)) in self.pieces.iter_mut().enumerate() {
                if let Flexible::Jump { target, is_long: is_long @ false, .. } = piece {
                    let place = self.labels[target.0 as usize].expect("the target is bound");
                    let distance =
                        i64::from(place.bytes + grown[place.pieces as usize]) - i64::from(*bytes + grown[index + 1]);
                    *is_long = i8::try_from(distance).is_err();
                    is_settled &= !*is_long;
                }
            }
            if is_settled {
                return grown;
            }
        }
    }

    pub fn finish(mut self) -> (Assembled, Offsets) {
        let grown = self.relax();
        let offsets = Offsets(
            self.labels
                .iter()
                .map(|place| place.map_or(0, |place| place.bytes + grown[place.pieces as usize]))
                .collect(),
        );
        let (mut code, mut copied) = (Vec::with_capacity(self.bytes.len() + grown[grown.len() - 1] as usize), 0);
        for &(bytes, piece) in &self.pieces {
            code.extend(&self.bytes[std::mem::replace(&mut copied, bytes as usize)..bytes as usize]);
            let end = code.len() + piece.size(code.len() as u32) as usize;
            if let Flexible::Jump { flag, target, is_long } = piece {
                let distance = offsets.of(target).wrapping_sub(end as u32).to_le_bytes();
                match (flag, is_long) {
                    (None, false) => code.push(0xeb),
                    (None, true) => code.push(0xe9),
                    (Some(Flag(condition)), false) => code.push(0x70 + condition),
                    (Some(Flag(condition)), true) => code.extend([0x0f, 0x80 + condition]),
                }
                code.extend(&distance[..end - code.len()]);
            }
            while code.len() < end {
                code.extend(NOPS[(end - code.len()).min(NOPS.len()) - 1]);
            }
        }
        code.extend(&self.bytes[copied..]);
        for &(end, target) in &self.absolute {
            code[offsets.of(end) as usize - 4..][..4].copy_from_slice(&offsets.of(target).to_le_bytes());
        }
        let relative = self.relative.iter().map(|&(end, target)| (offsets.of(end) - 4, target)).collect();
        let absolute = self.absolute.iter().map(|&(end, _)| offsets.of(end) - 4).collect();
        (Assembled { bytes: code, relative, absolute, ..Assembled::default() }, offsets)
    }
}
