//! What freezing has to know of a frame, remembered by its return address. A thread parks in the same few places again
//! and again, and finding the references of an unoptimized frame takes far longer than copying it.

use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::freezing::Need;
use super::layout::CURRENT_OPCODE;
use super::{Frame, FrameKind, Word};

const LINES: usize = 512;

/// How often the addresses of code or bytecode have lost their meaning.
static FREEINGS: AtomicUsize = AtomicUsize::new(0);

/// The world is stopped, and code or classes are being freed.
pub fn forget_all() {
    FREEINGS.fetch_add(1, Relaxed);
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Bit `i` is set if the word `i` words below the frame pointer may hold a reference.
    pub references: u128,
    pub need: Option<Need>,
}

#[derive(Clone, Copy)]
enum Line {
    Known(Shape),
    /// The return address is the interpreter's, so the frame's opcode has to be part of the key.
    Interpreted,
}

#[derive(Default)]
pub(super) struct Shapes {
    lines: Vec<Option<(usize, Line)>>,
    freeings: usize,
}

fn with_opcode(pc: usize, fp: Word) -> usize {
    (fp.offset(CURRENT_OPCODE).get_half() as usize) << 32 | pc
}

fn line_of(key: usize) -> usize {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - LINES.ilog2())
}

impl Shapes {
    /// Lends `body`, which does not stop, those of the calling thread.
    #[inline]
    pub fn with<R>(body: impl FnOnce(&mut Self) -> R) -> R {
        thread_local! {
            static SHAPES: RefCell<Shapes> = RefCell::default();
        }
        SHAPES.with_borrow_mut(|shapes| {
            if shapes.lines.is_empty() || shapes.freeings != FREEINGS.load(Relaxed) {
                *shapes = Self { lines: vec![None; LINES], freeings: FREEINGS.load(Relaxed) };
            }
            body(shapes)
        })
    }

    #[inline(always)]
    fn line(&self, key: usize) -> Option<&Line> {
        self.lines[line_of(key)].as_ref().filter(|line| line.0 == key).map(|line| &line.1)
    }

    /// That of the frame which `link` leads to.
    #[inline(always)]
    pub fn get(&self, link: Word) -> Option<&Shape> {
        let pc = link.offset(8).get();
        let line = match self.line(pc)? {
            Line::Interpreted => self.line(with_opcode(pc, Word(link.get())))?,
            known => known,
        };
        if let Line::Known(shape) = line { Some(shape) } else { None }
    }

    /// It passes over a frame that has references elsewhere, or whose return address has been replaced.
    pub fn remember(&mut self, frame: &Frame, need: Option<Need>) {
        let (mut key, mut references) = (frame.return_address().get(), Some(0_u128));
        frame.visit_reference_places(|word| {
            let bit = || 1_u128.checked_shl(u32::try_from(frame.fp.0.checked_sub(word.0)? / 8).ok()?);
            let is_own = word.0 > frame.callee_fp.0;
            references = references.zip(bit().filter(|_| is_own)).map(|(earlier, bit)| earlier | bit);
        });
        let Some(references) = references.filter(|_| key != crate::stubs().deoptimize_on_return) else { return };
        if matches!(frame.kind, FrameKind::Unoptimized { baseline: None, .. }) {
            self.lines[line_of(key)] = Some((key, Line::Interpreted));
            key = with_opcode(key, frame.fp);
        }
        self.lines[line_of(key)] = Some((key, Line::Known(Shape { references, need })));
    }
}
