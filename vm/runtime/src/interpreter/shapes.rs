//! The interpreter's two ends of a call. It uses the compilers' convention, so it needs code for each *shape* of
//! argument list: one piece that loads the arguments from the operand stack, and one that stores them in the locals.

use std::sync::LazyLock;

use derny_base::options::{Tier, options};
use derny_classfile::{Kind, access};
use derny_code::cache::Content;
use derny_code::convention::{Location, RAX, RSI, locations};
use derny_code::entries::Entry;
use derny_code::frames::layout;
use derny_code::masm::{Masm, Operand};
use derny_code::notes::{Note, Section};
use derny_code::{asm, cache, stubs};
use derny_model::classes::MethodRef;
use derny_model::classes::class::offsets as class;
use derny_model::classes::member::offsets as method;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use hashbrown::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::interpreter::Steps;

type Shape = SmallVec<[Kind; 16]>;

/// What a method's entry does about monitors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Locking {
    None,
    /// It records the height of the lock stack.
    Blocks,
    Receiver,
    Class,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    Call { result: Kind },
    Entry(Locking),
}

/// Ints and references are moved alike, as whole words.
fn like(kind: Kind) -> Kind {
    if kind.on_stack() == Kind::Int { Kind::Reference } else { kind }
}

/// As in a descriptor, with `W` for a word: an int or a reference.
fn letters(kinds: &[Kind]) -> String {
    let letter = |kind: &Kind| match kind {
        Kind::Long => 'J',
        Kind::Float => 'F',
        Kind::Double => 'D',
        Kind::Void => 'V',
        _ => 'W',
    };
    kinds.iter().map(letter).collect()
}

fn cached(method: MethodRef, piece: Piece) -> usize {
    static PIECES: LazyLock<Mutex<HashMap<(Shape, Piece), usize>>> = LazyLock::new(Mutex::default);
    *PIECES.lock().entry((method.argument_kinds().map(like).collect(), piece)).or_insert_with_key(|(shape, _)| {
        let mut m = Masm::default();
        let content = match piece {
            Piece::Call { result } => {
                m.note(|| {
                    Note::Adapter(format!("call from the interpreter ({}){}", letters(shape), letters(&[result])))
                });
                emit_call(&mut m, shape, result);
                Content::InterpreterCall
            }
            Piece::Entry(locking) => {
                m.note(|| Note::Adapter(format!("entry to the interpreter ({}), locking {locking:?}", letters(shape))));
                m.note(|| Note::Section(Section::VerifiedEntry));
                emit_entry(&mut m, shape, locking);
                Content::Interpreter
            }
        };
        cache::install_essential(&m.finish(), content)
    })
}

/// The code that calls the method in `ebx`, which is like `callee`, from a flushed frame, and then goes on.
pub fn call_adapter(callee: MethodRef) -> usize {
    cached(callee, Piece::Call { result: like(callee.result_kind()) })
}

/// The entry that interprets `method`.
pub(crate) fn method_entry(method: MethodRef) -> usize {
    let locking = match (method.is(access::SYNCHRONIZED), method.is_static()) {
        (true, true) => Locking::Class,
        (true, false) => Locking::Receiver,
        _ if method.body().uses_locks => Locking::Blocks,
        _ => Locking::None,
    };
    cached(method, Piece::Entry(locking))
}

fn emit_call(m: &mut Masm, shape: &Shape, result: Kind) {
    // Going from the last argument to the first, `above` counts the words between `rsp` and the next one.
    let mut above = 0;
    for &(kind, location) in locations(shape.iter().copied()).collect::<Vec<_>>().iter().rev() {
        match location {
            Location::Integer(register) => asm!(m; mov Rq(register), [rsp + 8 * above]),
            Location::Float(register) => asm!(m; movq Rx(register), QWORD [rsp + 8 * above]),
            Location::Stack(_) => {
                asm!(m; push QWORD [rsp + 8 * above]);
                above += 1;
            }
        }
        above += kind.slots() as i32;
    }
    asm!(m; call QWORD [rbx + method::ENTRY]; add rsp, 8 * above);
    m.finish_call(result);
}

fn emit_entry(m: &mut Masm, shape: &Shape, locking: Locking) {
    let (poll, hot, contended) = (m.label(), m.label(), m.label());
    asm!(m; mov r10d, [rbx + method::FRAME_SIZE]; mov rax, rsp; sub rax, r10);
    m.poll(RAX, poll);
    if options().highest_tier > Tier::Interpreter {
        asm!(m; sub DWORD [rbx + method::COUNTDOWN], BYTE 1; js =>hot);
    }
    asm!(m
        ; push rbp
        ; mov rbp, rsp
        ; mov r10d, [rbx + method::LOCALS_SIZE]
        ; sub rsp, r10
        ; mov [rbp + layout::METHOD], rbx
        ; mov r13d, [rbx + method::BYTECODE]
        ; mov r14d, [rbx + method::ENTRIES]
    );
    m.store_arguments(shape.iter().copied());
    m.forget_callers();
    if locking != Locking::None {
        m.load_lock_height();
        asm!(m; mov [rbp + layout::LOCK_HEIGHT], r11d);
    }
    if locking == Locking::Class {
        asm!(m; mov esi, [rbx + method::CLASS]; mov esi, [rsi + class::MIRROR]);
    }
    if matches!(locking, Locking::Receiver | Locking::Class) {
        m.lock(RSI, contended);
        m.next(0);
        asm!(m; =>contended; push rax);
        m.call_from_template(Entry::MonitorEnter, &[Operand::Register(RSI)]);
        asm!(m; pop rax);
    }
    m.next(0);
    m.bind(poll);
    m.jump_to(stubs().runtime(Entry::EntryPoll));
    m.bind(hot);
    m.jump_to(stubs().runtime(Entry::HotCall));
}
