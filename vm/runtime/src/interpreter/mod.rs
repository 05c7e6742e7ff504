//! The interpreter: a template of machine code for each opcode, generated at start-up.
//!
//! `r13` points at the current opcode and `r14` at the class's resolved entries. The top operand slot is always in
//! `rax`, and the others are pushed; with no operands `rax` is junk, which is why frames have one unused slot. To
//! *flush* is to push `rax` too, so that the frame is complete. Ints have zeros in their upper half.
//!
//! The fast paths that it shares with baseline code come from [`derny_code::masm`]. A template reaches Rust only
//! through the runtime's entries and leaves.

mod arithmetic;
mod calls;
mod control;
mod objects;
pub mod quick;
pub(crate) mod shapes;
mod values;

use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;

use derny_base::memory::{DISPATCH_TABLE, TEMPLATE_TABLE};
use derny_classfile::{Insn, Kind, decode, opcode};
use derny_code::cache::Content;
use derny_code::convention::{RAX, RCX, RDX, RSP};
use derny_code::entries::Entry;
use derny_code::frames::layout;
use derny_code::masm::{Label, Masm, Operand};
use derny_code::notes::Note;
use derny_code::{asm, cache, stubs};
use derny_model::classes::Runner;
use derny_model::classes::member::offsets::ENTRIES;
use derny_model::object::layout::LENGTH_OFFSET;
use derny_threads::offsets;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use easy_ext::ext;
pub(crate) use shapes::method_entry;

use crate::watcher::{Watcher, watcher};

/// Places where the runtime can send an interpreted frame, whose operands are flushed.
pub(crate) struct EntryPoints {
    /// Runs the frame's current instruction.
    pub resume: usize,
    pub throw_null_pointer: usize,
    /// Where a snippet that optimized code had called returns to. This and the next exist only with tools.
    pub after_snippet: usize,
    probe_prelude: usize,
    after_call: [usize; 6],
}

const RESULT_KINDS: [Kind; 6] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Void];

impl EntryPoints {
    /// Takes a call's result, when the arguments are gone already, and goes on with the next instruction.
    pub fn after_call(&self, result: Kind) -> usize {
        self.after_call[RESULT_KINDS.iter().take_while(|&&kind| kind != result.on_stack()).count()]
    }
}

/// The calls and back edges after which a method that is prepared from now on asks to be compiled.
pub(crate) static FIRST_COUNTDOWN: AtomicI32 = AtomicI32::new(0);
static ENTRY_POINTS: OnceLock<EntryPoints> = OnceLock::new();

pub(crate) fn entry_points() -> &'static EntryPoints {
    ENTRY_POINTS.get().expect("the interpreter has been generated")
}

/// The steps that templates are made of.
#[ext(Steps)]
impl Masm {
    /// Goes on with the opcode `length` bytes further.
    fn next(&mut self, length: usize) {
        asm!(self; movzx ebx, BYTE [BYTE r13 + length as i8]);
        if length != 0 {
            asm!(self; add r13, BYTE length as i8);
        }
        asm!(self; jmp QWORD [rbx * 8 + DISPATCH_TABLE as i32]);
    }

    /// Runs the current instruction, whose probes have run.
    fn run_template(&mut self) {
        asm!(self; movzx ebx, BYTE [r13]; jmp QWORD [rbx * 8 + TEMPLATE_TABLE as i32]);
    }

    /// Makes room in `rax` for a value of `kind`.
    fn push_operand(&mut self, kind: Kind) {
        (0..kind.slots()).for_each(|_| asm!(self; push rax));
    }

    /// Drops the value of `kind` in `rax` and `further` slots below it.
    fn drop_operands(&mut self, kind: Kind, further: usize) {
        match kind.slots() - 1 + further {
            0 => asm!(self; pop rax),
            below => asm!(self; mov rax, [BYTE rsp + 8 * below as i8]; add rsp, BYTE 8 * (below as i8 + 1)),
        }
    }

    /// Calls the runtime from a flushed frame.
    fn call_from_template(&mut self, entry: Entry, arguments: &[Operand]) {
        asm!(self; mov [rbp + layout::CURRENT_OPCODE], r13d);
        self.call_runtime(entry, arguments);
    }

    fn restore_interpreter_registers(&mut self, opcode_slot: i32) {
        asm!(self
            ; mov r13d, [BYTE rbp + opcode_slot as i8]
            ; mov ebx, [rbp + layout::METHOD]
            ; mov r14d, [rbx + ENTRIES]
        );
    }

    /// Turns a call's result into the top operand and goes on.
    fn finish_call(&mut self, result: Kind) {
        self.restore_interpreter_registers(layout::NEXT_OPCODE);
        match result.on_stack() {
            Kind::Void => asm!(self; pop rax),
            Kind::Long => asm!(self; push rax),
            Kind::Float => asm!(self; movd eax, xmm0),
            Kind::Double => asm!(self; push rax; movq rax, xmm0),
            _ => {}
        }
        self.next(0);
    }
}

/// Code that many templates jump to.
struct Shared {
    /// Links the current instruction and runs it again.
    link: Label,
    /// Counts and polls after a backward branch.
    back_edge: Label,
    /// The index is in `ecx` and the array in `rdx`.
    throw_index: Label,
    throw_division: Label,
}

struct Generator {
    masm: Masm,
    shared: Shared,
    templates: [u32; 256],
}

impl Generator {
    fn template(&mut self, opcode: u8, emit: impl FnOnce(&mut Masm, &Shared)) {
        asm!(self.masm; .align 32);
        self.templates[opcode as usize] = self.masm.position();
        self.masm.note(|| Note::Piece(format!("{name}  {opcode} {name}", name = quick::name(opcode))));
        emit(&mut self.masm, &self.shared);
    }
}

/// The template of an opcode of the class-file format, which is found out by decoding a sample instruction.
fn standard_template(m: &mut Masm, shared: &Shared, code: u8) {
    let sample = [code, 0, 0, 0, 0];
    let length = opcode::length(code).unwrap_or(0);
    match code {
        opcode::BIPUSH | opcode::SIPUSH => return values::push_immediate(m, length),
        opcode::WIDE => return values::wide(m),
        opcode::TABLESWITCH => return control::table_switch(m, shared),
        opcode::LOOKUPSWITCH => return control::lookup_switch(m, shared),
        opcode::NEWARRAY => return objects::new_primitive_array(m),
        opcode::GOTO | opcode::GOTO_W => return control::branch(m, shared, length),
        opcode::IFEQ..=opcode::IF_ACMPNE | opcode::IFNULL | opcode::IFNONNULL => {
            return control::conditional(m, shared, code);
        }
        opcode::CHECKCAST | opcode::INSTANCEOF => return objects::unlinked_type_test(m, shared),
        opcode::JSR | opcode::RET => return asm!(m; ud2),
        opcode::LDC..=opcode::LDC2_W | opcode::GETSTATIC..=opcode::NEW | opcode::ANEWARRAY | opcode::MULTIANEWARRAY => {
            return asm!(m; jmp =>shared.link);
        }
        _ => {}
    }
    match decode(&sample, 0).expect("the sample is an instruction").0 {
        Insn::Return(kind) => return calls::return_value(m, kind),
        Insn::Throw => return m.call_from_template(Entry::Throw, &[Operand::Register(RAX)]),
        Insn::MonitorEnter => return objects::monitor(m, Entry::MonitorEnter),
        Insn::MonitorExit => return objects::monitor(m, Entry::MonitorExit),
        Insn::ArrayStore(Kind::Reference) => return objects::store_reference_element(m, shared),
        Insn::ArrayLoad(kind) => objects::load_element(m, shared, kind),
        Insn::ArrayStore(kind) => objects::store_element(m, shared, kind),
        Insn::ArrayLength => asm!(m; mov eax, [rax + LENGTH_OFFSET as i32]),
        Insn::Binary(kind, operation) => arithmetic::binary(m, shared, kind, operation),
        Insn::Negate(kind) => m.negate(kind, RAX),
        Insn::Convert(from, to) => arithmetic::convert(m, from, to),
        Insn::Compare { kind, nan_is_less } => arithmetic::compare(m, kind, nan_is_less),
        other => values::simple(m, other, length),
    }
    m.next(length);
}

/// Gives the offsets of the prelude and of the return from a snippet, which falls into the code that follows.
fn emit_probe_pieces(m: &mut Masm, watcher: &dyn Watcher) -> [usize; 2] {
    let (prelude, clear) = (m.position() as usize, m.label());
    m.start_piece("probes");
    m.note(|| Note::Probe(Some("the interpreter's".into())));
    m.skip_if_silent(clear);
    asm!(m; mov rcx, QWORD watcher.clear_byte_distance() as i64; mov cl, [r13 + rcx]);
    asm!(m; cmp cl, [r15 + offsets::LEAST_CLEAR]; jae =>clear; push rax);
    m.call_from_template(Entry::InterpreterProbes, &[Operand::Register(RSP)]);
    asm!(m; pop rax; =>clear);
    m.run_template();
    m.start_piece("after a snippet");
    let after_snippet = m.position() as usize;
    m.set_in_snippet(false);
    m.note(|| Note::Probe(None));
    [prelude, after_snippet]
}

/// Has every instruction go through the probes' prelude from now on. The world is stopped.
pub fn dispatch_through_probes() {
    // SAFETY: the table is mapped, and no thread reads it now.
    unsafe { (DISPATCH_TABLE as *mut [usize; 256]).write([entry_points().probe_prelude; 256]) };
}

pub(crate) fn generate() {
    Runner { first_entries: [stubs().first_call, stubs().checked_entry], prepare: quick::prepare }.install();
    let mut masm = Masm::default();
    let shared =
        Shared { link: masm.label(), back_edge: masm.label(), throw_index: masm.label(), throw_division: masm.label() };
    let m = &mut masm;
    // Opcodes that do not exist lead here.
    m.start_piece("illegal opcode");
    asm!(m; ud2);
    m.start_piece("link");
    asm!(m; =>shared.link; push rax);
    m.call_from_template(Entry::Link, &[]);
    asm!(m; pop rax);
    m.run_template();
    let [probe_prelude, after_snippet] = watcher().map_or([0; 2], |watcher| emit_probe_pieces(m, watcher));
    m.start_piece("resume");
    let resume = m.position() as usize;
    m.restore_interpreter_registers(layout::CURRENT_OPCODE);
    asm!(m; pop rax);
    m.next(0);
    m.start_piece("throw null pointer");
    let throw_null_pointer = m.position() as usize;
    m.call_from_template(Entry::ThrowNullPointer, &[]);
    m.start_piece("throw index out of bounds");
    m.bind(shared.throw_index);
    m.call_from_template(Entry::ThrowIndexOutOfBounds, &[Operand::Register(RCX), Operand::Register(RDX)]);
    m.start_piece("throw division by zero");
    m.bind(shared.throw_division);
    m.call_from_template(Entry::ThrowDivisionByZero, &[]);
    m.start_piece("back edge");
    control::back_edge(m, &shared);

    let mut generator = Generator { masm, shared, templates: [0; 256] };
    for code in 0..quick::RETURN_REGISTERING {
        generator.template(code, |m, shared| standard_template(m, shared, code));
    }
    objects::quick_templates(&mut generator);
    calls::quick_templates(&mut generator);
    let start = cache::install_essential(&generator.masm.finish(), Content::Interpreter);
    for table in [DISPATCH_TABLE, TEMPLATE_TABLE] {
        // SAFETY: both tables are mapped, and lie past the leaves' table.
        unsafe { (table as *mut [usize; 256]).write(generator.templates.map(|offset| start + offset as usize)) };
    }

    let mut m = Masm::default();
    let offsets = RESULT_KINDS.map(|kind| {
        let offset = m.position() as usize;
        m.start_piece(format_args!("after a call that gives {kind:?}"));
        m.finish_call(kind);
        offset
    });
    let after_calls = cache::install_essential(&m.finish(), Content::InterpreterCall);
    let after_call = offsets.map(|offset| after_calls + offset);
    ENTRY_POINTS.get_or_init(|| EntryPoints {
        resume: start + resume,
        throw_null_pointer: start + throw_null_pointer,
        after_snippet: start + after_snippet,
        probe_prelude: start + probe_prelude,
        after_call,
    });
}
