//! Deoptimization: replaces an optimized frame by the interpreted frames that it stands for.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::options::flags;
use derny_base::output;
use derny_classfile::Kind;
use derny_classfile::flow::Slot;
use derny_code::convention::RAX;
use derny_code::frames::{Frame, FrameKind, Progress, Word, calling_frame, layout, redirect_frames};
use derny_code::observers;
use derny_code::optimized::{Destination, Installed, Scope, Site, SiteKind, Source, slice};
use derny_model::Kept;
use derny_model::classes::ClassRef;
use derny_model::handles::Handle;
use derny_model::object::Obj;
use derny_model::object::layout::array_base;
use derny_model::object::value::Value;
use derny_threads::{Thread, monitor};

use super::boxes::{BoxCache, FROM_VALUE_OF};
use crate::errors::Result;
use crate::{interpreter, objects, tiering};

/// How the innermost of the new frames goes on.
#[derive(Clone, Copy)]
pub(super) enum Continuation<'s> {
    /// It runs its current instruction.
    Execute,
    /// Its call has returned this.
    Return(Value<'s>),
    /// The frame at `depth` is the innermost, and enters a handler.
    Handler { depth: usize, bci: usize, exception: Handle<'s> },
}

static STRESS_COUNT: AtomicU64 = AtomicU64::new(0);

pub(super) fn stress(t: &mut Thread) {
    STRESS_COUNT.fetch_add(redirect_frames(t, |_| true) as u64, Relaxed);
}

/// How many frames `-XX:+DeoptimizeALot` has deoptimized.
pub fn stress_count() -> u64 {
    STRESS_COUNT.load(Relaxed)
}

fn parts(frame: Frame) -> (Installed, Kept<Site>) {
    let FrameKind::Optimized { installed, site } = frame.kind else { unreachable!("only optimized code deoptimizes") };
    (installed, site)
}

pub(super) fn on_trap(t: &mut Thread) -> Result<()> {
    let frame = calling_frame(t);
    let (installed, site) = parts(frame);
    if let SiteKind::Trap(reason) = site.kind {
        let scope = &installed.code.tables.scopes[site.scope as usize];
        observers::notify(|observer| observer.trapped(installed, site.offset, scope, reason));
        tiering::on_trap(installed, scope, reason);
    }
    rebuild(t, frame, Continuation::Execute)
}

/// The operand slots that the call in a scope takes, and the kind that it gives.
fn call_effect(scope: &Scope) -> (usize, Kind) {
    if scope.progress.is_in_snippet {
        return (0, Kind::Void);
    }
    scope.method.body().code().at(scope.bci.into()).0.stack_effect(scope.method.pool())
}

pub(super) fn on_return(t: &mut Thread) -> Result<()> {
    let frame = calling_frame(t);
    let (installed, site) = parts(frame);
    let continuation = match (site.kind, frame.registers) {
        (SiteKind::Call, Some(registers)) => {
            let kind = call_effect(&installed.code.tables.scopes[site.scope as usize]).1;
            let result = if kind.is_floating() { registers.float(0) } else { registers.integer(RAX) };
            Continuation::Return(match kind {
                Kind::Reference => super::buffering::result(t, registers)?,
                // SAFETY: the callee has just returned this value.
                _ => unsafe { Value::from_bits(t, kind, result.get() as u64) },
            })
        }
        _ => Continuation::Execute,
    };
    rebuild(t, frame, continuation)
}

fn kind_at(class: ClassRef, offset: usize) -> Kind {
    class.stored_fields().find(|field| field.offset() == offset).map_or(class.element_kind(), |field| field.kind)
}

fn fill_from_vector(array: Obj, vector: Word, lane_size: usize) {
    let kind = array.class().element_kind();
    for index in 0..array.length() * kind.size() {
        let (offset, mask) = if kind == Kind::Boolean { (index * lane_size, 1) } else { (index, u8::MAX) };
        // SAFETY: the byte is part of an element, and that is a number.
        unsafe { array.write(array_base() + index, vector.offset(offset as i32).get_half() as u8 & mask) };
    }
}

/// Allocates the objects that the code did without. The frame's references are still updated meanwhile.
fn allocate_virtual_objects<'s>(t: &mut Thread<'s>, installed: Installed, site: &Site) -> Result<Vec<Handle<'s>>> {
    // Like an error that is being made, they may use the heap's reserve: a handler may be about to free memory.
    t.context.throw_depth += 1;
    let objects = slice(&installed.code.tables.virtual_objects, &site.virtual_objects).iter();
    let objects = objects.map(|object| match object.class.is_array() {
        true => objects::new_array(t, object.class, object.length as i32),
        false => objects::allocate_instance(t, object.class),
    });
    let objects = objects.collect();
    t.context.throw_depth -= 1;
    objects
}

/// The new frames, as the words below the optimized frame's `rbp`, at falling addresses.
struct Image {
    top: usize,
    words: Vec<usize>,
}

impl Image {
    fn set(&mut self, address: usize, value: usize) {
        let index = (self.top - address) / 8 - 1;
        if self.words.len() <= index {
            self.words.resize(index + 1, 0);
        }
        self.words[index] = value;
    }

    fn set_in_frame(&mut self, fp: usize, offset: i32, value: usize) {
        self.set(fp.wrapping_add_signed(offset as isize), value);
    }

    fn bottom(&self) -> usize {
        self.top - 8 * self.words.len()
    }

    /// Adds an interpreted frame with `depth` operands, all slots zero.
    fn add_frame(&mut self, fp: usize, scope: &Scope, handler: Option<usize>, depth: usize, lock_height: usize) {
        let body = scope.method.body();
        let (bci, progress) = handler.map_or((scope.bci.into(), scope.progress), |bci| (bci, Progress::default()));
        let [current, next] = [bci, body.code().at(bci).1].map(|bci| body.opcode_address(bci) as usize);
        self.set_in_frame(fp, layout::METHOD, (progress.encode() as usize) << 32 | scope.method.address() as usize);
        self.set_in_frame(fp, layout::CURRENT_OPCODE, next << 32 | current);
        self.set_in_frame(fp, layout::LOCK_HEIGHT, 8 * lock_height);
        self.set_in_frame(fp, layout::slot_offset(layout::operand_slot(body.code(), depth) - 1), 0);
    }
}

/// Sets up the transfer to interpreted frames that replace `frame`, which is the newest that will remain. It fails,
/// and changes nothing, if the heap has no room for the objects that the code did without.
pub(super) fn rebuild(t: &mut Thread, frame: Frame, continuation: Continuation) -> Result<()> {
    let (installed, site) = parts(frame);
    let (code, entry_points) = (installed.code, interpreter::entry_points());
    let mut objects = allocate_virtual_objects(t, installed, &site)?;
    let mut scopes: Vec<&Scope> = code.scopes(&site).collect();
    scopes.reverse();
    if let Continuation::Handler { depth, .. } = continuation {
        scopes.truncate(depth + 1);
    }
    if flags().print_deoptimization {
        let inner = scopes[scopes.len() - 1];
        output::print_line(format_args!(
            "deoptimize {} {} at {}@{}: {:?}",
            code.id, code.method, inner.method, inner.bci, site.kind
        ));
    }

    // From here on nothing collects.
    let values = slice(&code.tables.values, &site.values);
    let read_real = |source| match source {
        Source::Number(index) => code.tables.numbers[index as usize] as usize,
        Source::Object(index) => code.objects[index as usize].load(Relaxed),
        _ => frame.word(source).map_or(0, Word::get),
    };
    let read = |t: &Thread, objects: &[Handle], source| {
        let Source::Virtual(object) = source else { return read_real(source) };
        let marker = values.iter().find(|value| value.destination == Destination::Marker { object });
        let held = marker.map(|marker| read_real(marker.source)).filter(|marker| marker & 1 == 0);
        held.unwrap_or_else(|| objects[usize::from(object)].get(t).address())
    };
    // A box from `valueOf` has to be the cached one, if its value has one.
    for value in values {
        let Destination::Field { object: index, offset } = value.destination else { continue };
        let described = slice(&code.tables.virtual_objects, &site.virtual_objects)[usize::from(index)];
        if let Some(cache) = (described.length == FROM_VALUE_OF).then(|| BoxCache::of(described.class)).flatten() {
            let (bits, is_long) =
                (read(t, &objects, value.source), kind_at(described.class, offset.into()) == Kind::Long);
            if let Some(shared) = cache.get(t, if is_long { bits as i64 } else { (bits as i32).into() }) {
                objects[usize::from(index)] = t.handle(shared);
            }
        }
    }
    let monitors: usize = scopes.iter().map(|scope| usize::from(scope.monitors)).sum();
    let elided = values.iter().filter_map(|value| match value.destination {
        Destination::Lock { index } if usize::from(index) < monitors => Some((usize::from(index), value.source)),
        _ => None,
    });
    let mut lock_height = t.context.locks.height() + elided.clone().count() - monitors;
    for (index, source) in elided {
        // SAFETY: a lock's source is a reference.
        let object = unsafe { Obj::from_address(read(t, &objects, source)) }.expect("null cannot be locked");
        monitor::relock(t, t.handle(object), lock_height + index);
    }

    let mut image = Image { top: frame.fp.address(), words: Vec::new() };
    // Optimized code leaves junk above the 32 bits of a spilled int, and the interpreter's operands must have none.
    let mut narrow_operands = Vec::new();
    let (mut frame_pointers, mut pc) = (Vec::new(), entry_points.resume);
    for (depth, &scope) in scopes.iter().enumerate() {
        let mut fp = frame.fp.address();
        if let Some(&caller_fp) = frame_pointers.last() {
            fp = image.bottom() - 16;
            image.set(fp + 8, pc);
            image.set(fp, caller_fp);
        }
        let stack = scope.method.frame_before(scope.bci.into()).stack;
        let operands = stack.len();
        let (handler, operands, resumes_at) = match (depth + 1 == scopes.len()).then_some(continuation) {
            Some(Continuation::Execute) => (None, operands, entry_points.resume),
            Some(Continuation::Handler { bci, .. }) => (Some(bci), 1, entry_points.resume),
            _ if scope.progress.is_in_snippet => {
                // Optimized code makes the thread silent only where it leaves the snippet's own code.
                t.context.probes.is_in_snippet.set(true);
                (None, operands, entry_points.after_snippet)
            }
            Some(Continuation::Return(_)) | None => {
                let (arguments, result) = call_effect(scope);
                (None, operands - arguments, entry_points.after_call(result))
            }
        };
        let has_fired = scope.progress.started > 0 && (scope.progress.is_in_snippet || !t.is_silent());
        if let Some(watcher) = crate::watcher::watcher().filter(|_| has_fired && handler.is_none()) {
            watcher.deoptimizing(t, scope);
        }
        pc = resumes_at;
        image.add_frame(fp, scope, handler, operands, lock_height);
        frame_pointers.push(fp);
        let slots = stack.into_iter().take(operands).zip(layout::operand_slot(scope.method.body().code(), 0)..);
        let ints = slots.filter(|(held, _)| matches!(held, Slot::Int | Slot::Float));
        narrow_operands.extend(ints.map(|(_, slot)| fp.wrapping_add_signed(layout::slot_offset(slot) as isize)));
        lock_height += usize::from(scope.monitors);
    }

    let sp = image.bottom();
    for value in values {
        let bits = read(t, &objects, value.source);
        match value.destination {
            Destination::Frame { depth, slot } => {
                // Entering a handler drops inner frames, and the operands of its own.
                let address =
                    frame_pointers.get(usize::from(depth)).map(|fp| fp - -layout::slot_offset(slot.into()) as usize);
                if let Some(address) = address.filter(|&address| address >= sp) {
                    image.set(address, if narrow_operands.contains(&address) { bits as u32 as usize } else { bits });
                }
            }
            Destination::Field { object, offset } => {
                let (object, offset) = (objects[usize::from(object)].get(t), usize::from(offset));
                let kind = kind_at(object.class(), offset);
                // SAFETY: the compiler has named a place in the object, and a source of the same kind.
                unsafe { object.write_value(t, offset, kind, Value::from_bits(t, kind, bits as u64)) };
            }
            Destination::Elements { object, lane_size } => {
                let vector = frame.word(value.source).expect("a vector lies in the frame");
                fill_from_vector(objects[usize::from(object)].get(t), vector, lane_size.into());
            }
            Destination::Lock { .. } | Destination::Marker { .. } => {}
        }
    }
    let mut result = 0;
    match continuation {
        Continuation::Execute => {}
        Continuation::Return(value) => result = value.to_bits(t) as usize,
        Continuation::Handler { exception, .. } => image.set(sp, exception.get(t).address()),
    }
    image.words.reverse();
    // SAFETY: the interpreter expects these frames at `pc`, and nothing has stopped the thread since they were read.
    unsafe { t.transfer_to(pc, [frame_pointers[frame_pointers.len() - 1], sp], result, (sp, &image.words)) };
    t.context.redirected.forget_up_to(frame.fp.address());
    Ok(())
}
