//! Entering a continuation, and yielding it. `derny_code::frames::chunks` describes where its frames go.

use derny_classfile::Kind;
use derny_code::convention::{R10, RAX, RSI};
use derny_code::entries::Entry;
use derny_code::frames::ContinuationFrame;
use derny_code::frames::chunks::Chunk;
use derny_code::frames::freezing::{Need, Pinned, Room, Survey};
use derny_code::masm::Address;
use derny_code::optimized::Installed;
use derny_code::{asm, stub, stubs};
use derny_model::classes::known::{CHUNK_VM_REFERENCES, CHUNK_VM_WORDS, CONTINUATION, CONTINUATION_TAIL, KnownMethod};
use derny_model::classes::{Class, MethodRef, known};
use derny_model::handles::{Global, Handle, Strength};
use derny_model::object::Obj;
use derny_threads::Thread;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use smallvec::SmallVec;

use crate::errors::Result;
use crate::objects::{allocate_instance, new_array};
use crate::prelude::*;

static ENTER: KnownMethod = KnownMethod::new(&CONTINUATION, "enter", "(Ljdk/internal/vm/Continuation;Z)V");

/// Frames that fitted on one carrier have to fit on the next, whose own frames may be larger. So they may reach this
/// far past the stack's limit.
const OVERHANG: i32 = 32 << 10;

/// The code of `Continuation.enterSpecial`, which is `method`.
pub fn entry(t: &mut Thread, method: MethodRef) -> Result<usize> {
    let enter = ENTER.get(t)?;
    known::STACK_CHUNK.get(t)?;
    Ok(stub("Continuation.enterSpecial", |m| {
        let slow = m.label();
        asm!(m; xor r10d, r10d; test edx, edx; jz BYTE >first);
        m.load(Kind::Reference, R10, Address::Based(RSI, CONTINUATION_TAIL.offset() as i32));
        asm!(m; mov r10d, [r10 + Chunk::total_words_offset() as i32]; shl r10, 3);
        asm!(m; first:; lea rax, [rsp + OVERHANG]; sub rax, r10);
        m.poll(RAX, slow);
        asm!(m; mov ebx, enter.address() as i32);
        m.jump_to(stubs().enter_continuation);
        asm!(m; =>slow; mov ebx, method.address() as i32);
        m.jump_to(stubs().runtime(Entry::EntryPoll));
    }))
}

fn new_object_array<'s>(t: &mut Thread<'s>, length: usize) -> Result<Handle<'s>> {
    let class = known::OBJECT.get(t)?.array(t)?;
    new_array(t, class, length as i32)
}

/// A frame on the stack is in the code, which keeps all that it needs alive meanwhile.
#[cold]
fn make_anchor<'s>(t: &mut Thread<'s>, installed: Installed) -> Result<Handle<'s>> {
    let made = new_object_array(t, installed.code.needs().count())?.get(t);
    for (index, address) in installed.code.needs().enumerate() {
        // SAFETY: the collector keeps these addresses current.
        made.set_element(index, unsafe { Obj::from_address(address) });
    }
    let anchor = installed.code.anchor.get_or_init(|| Global::with_strength(made, Strength::Weak));
    Ok(t.handle(anchor.get_or_set(made)))
}

fn keeper_of<'s>(t: &mut Thread<'s>, need: Need) -> Result<Handle<'s>> {
    match need {
        Need::Code(installed) => match installed.code.anchor.get().and_then(|anchor| anchor.handle().get_weak(t)) {
            Some(anchor) => Ok(t.handle(anchor)),
            None => make_anchor(t, installed),
        },
        // SAFETY: mirrors do not move, and a frame on the stack keeps this one alive.
        Need::Class(mirror) => Ok(t.handle(unsafe { Obj::from_address(mirror) }.expect("a class has a mirror"))),
    }
}

/// `spare`, or else a new chunk, with arrays that are long enough.
fn chunk_with<'s>(t: &mut Thread<'s>, room: Room, spare: Option<Handle<'s>>) -> Result<Handle<'s>> {
    let chunk = match spare {
        Some(spare) => spare,
        None => known::STACK_CHUNK.get(t).and_then(|class| allocate_instance(t, class))?,
    };
    if Chunk::new(chunk.get(t)).words().is_none_or(|words| words.length() < room.words) {
        let words = new_array(t, Class::primitive_array(Kind::Long), room.words as i32)?;
        chunk.set_field(t, &CHUNK_VM_WORDS, words);
    }
    if Chunk::new(chunk.get(t)).references().is_none_or(|references| references.length() < room.references) {
        let references = new_object_array(t, room.references.next_multiple_of(2))?;
        chunk.set_field(t, &CHUNK_VM_REFERENCES, references);
    }
    Ok(chunk)
}

/// Moves the innermost continuation's frames to the heap, unless it is pinned. The native method or runtime entry that
/// is running then returns to whoever has entered the continuation. If the heap is full, it throws and moves nothing.
pub fn freeze(t: &mut Thread) -> Result<Result<(), Pinned>> {
    let Some(entered) = ContinuationFrame::innermost(t) else { return Ok(Err(Pinned::Native)) };
    loop {
        let (mut survey, parked_words) = (Survey::default(), entered.parked_words(t));
        if let Err(pinned) = survey.take(t, entered) {
            return Ok(Err(pinned));
        }
        let (mut chunks, mut keepers) = (SmallVec::<[Handle; 2]>::new(), SmallVec::<[Handle; 8]>::new());
        for &need in &survey.needs {
            keepers.push(keeper_of(t, need)?);
        }
        let mut spare = Chunk::newest_of(entered.object(t)).map(|newest| t.handle(newest.object()));
        for room in survey.rooms() {
            chunks.push(chunk_with(t, room, spare.take())?);
        }
        // While this thread waited for a collection, another may have walked its stack.
        if entered.parked_words(t) == parked_words {
            // SAFETY: no frame has come back since the survey, and the rest has been made to its order.
            unsafe { survey.freeze(t, entered, &chunks, &keepers) };
            return Ok(Ok(()));
        }
    }
}
