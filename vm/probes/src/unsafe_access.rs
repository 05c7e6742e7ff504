//! `Unsafe` while probes are on.
//!
//! The library builds weak modes on the volatile ones and narrow atomics on `int`'s, which would hide an access's true
//! mode and place. So each accessor is replaced by one native method that reports the access and carries it out.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use derny_classfile::{Kind, descriptor};
use derny_code::frames::java_frames;
use derny_model::classes::MethodRef;
use derny_model::handles::Handle;
use derny_model::known_members;
use derny_model::object::value::Value;
use derny_model::object::{Obj, layout};
use derny_model::values::identity::are_same;
use derny_runtime::errors::{INTERNAL, Result};
use derny_runtime::library::Native;
use derny_runtime::objects::references;
use derny_runtime::prelude::*;
use derny_runtime::watcher::SyncKind;
use derny_runtime::{bus_errors, natives};
use derny_threads::Thread;

use crate::report::Accessed;
use crate::site::Mode;
use crate::{report, virtual_threads};

known_members! {
    UNSAFE = "jdk/internal/misc/Unsafe" {}
    ARRAYS_SUPPORT = "jdk/internal/util/ArraysSupport" {
        method VECTORIZED_MISMATCH = "vectorizedMismatch" "(Ljava/lang/Object;JLjava/lang/Object;JII)I";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    Put,
    CompareAndSet,
    CompareAndExchange,
    Exchange,
    Add,
    Or,
    And,
    Xor,
}

/// What a method of `Unsafe` that takes a base and an offset does.
#[derive(Clone, Copy, Debug)]
pub struct UnsafeAccess {
    pub verb: Verb,
    pub kind: Kind,
    /// A plain compare-and-set counts as opaque.
    pub mode: Mode,
}

impl UnsafeAccess {
    pub fn of(method: MethodRef) -> Option<Self> {
        use Kind::{Boolean, Byte, Char, Double, Float, Int, Long, Reference, Short};
        const KINDS: [(&str, Kind); 9] = [
            ("Int", Int),
            ("Long", Long),
            ("Reference", Reference),
            ("Byte", Byte),
            ("Char", Char),
            ("Short", Short),
            ("Boolean", Boolean),
            ("Float", Float),
            ("Double", Double),
        ];
        (UNSAFE.is(method.class()) && method.descriptor().starts_with("(Ljava/lang/Object;J")).then_some(())?;
        let (kind, (verb, mode)) =
            KINDS.iter().find_map(|&(word, kind)| Some((kind, method.name().split_once(word)?)))?;
        let (verb, values) = match verb {
            "get" => (Verb::Get, 0),
            "put" => (Verb::Put, 1),
            "compareAndSet" | "weakCompareAndSet" => (Verb::CompareAndSet, 2),
            "compareAndExchange" => (Verb::CompareAndExchange, 2),
            "getAndSet" => (Verb::Exchange, 1),
            "getAndAdd" => (Verb::Add, 1),
            "getAndBitwiseOr" => (Verb::Or, 1),
            "getAndBitwiseAnd" => (Verb::And, 1),
            "getAndBitwiseXor" => (Verb::Xor, 1),
            _ => return None,
        };
        let mode = match mode {
            "" | "Unaligned" if matches!(verb, Verb::Get | Verb::Put) => Mode::Plain,
            "Opaque" | "Plain" => Mode::Opaque,
            "Acquire" => Mode::Acquire,
            "Release" => Mode::Release,
            "" | "Volatile" => Mode::Volatile,
            _ => return None,
        };
        let parameters = descriptor::parameters(method.descriptor()).skip(2).map(Kind::of);
        parameters.eq(std::iter::repeat_n(kind, values)).then_some(Self { verb, kind, mode })
    }

    pub fn compares(self) -> bool {
        matches!(self.verb, Verb::CompareAndSet | Verb::CompareAndExchange)
    }

    /// The read with which a comparing access finds out that it fails, before it has released anything. It may still
    /// fail after that read has found the expected value.
    pub fn trial_read(self) -> Option<Self> {
        (self.compares() && crate::setup::needs().skips_redundant).then_some(Self { verb: Verb::Get, ..self })
    }

    /// What it stores if the place holds `old`.
    fn new_bits(self, old: u64, operands: [u64; 2]) -> Option<u64> {
        let (mask, [first, second]) = (u64::MAX >> (64 - 8 * self.kind.size()), operands);
        Some(match (self.verb, self.kind) {
            (Verb::Get, _) => return None,
            (Verb::Put | Verb::Exchange, _) => first,
            (Verb::CompareAndSet | Verb::CompareAndExchange, _) => return (old == first & mask).then_some(second),
            (Verb::Add, Kind::Float) => (f32::from_bits(old as u32) + f32::from_bits(first as u32)).to_bits().into(),
            (Verb::Add, Kind::Double) => (f64::from_bits(old) + f64::from_bits(first)).to_bits(),
            (Verb::Add, _) => old.wrapping_add(first),
            (Verb::Or, _) => old | first,
            (Verb::And, _) => old & first,
            (Verb::Xor, _) => old ^ first,
        })
    }

    /// Gives what the place held, and whether it was written.
    ///
    /// # Safety
    /// The place at `address` is valid, and aligned unless the access is a get or a put.
    unsafe fn carry_out(self, address: usize, operands: [u64; 2]) -> (u64, bool) {
        macro_rules! sized {
            ($type:ty, $atomic:ty) => {{
                let place = address as *mut $type;
                let update = |old: $type| self.new_bits(old.into(), operands).map(|new| new as $type);
                // SAFETY: the caller's promise. An aligned value is read or written by one instruction.
                let outcome = unsafe {
                    match self.verb {
                        Verb::Get => Err(place.read_unaligned()),
                        Verb::Put => Ok((place.write_unaligned(operands[0] as $type), 0).1),
                        _ => <$atomic>::from_ptr(place).fetch_update(SeqCst, SeqCst, update),
                    }
                };
                (outcome.unwrap_or_else(|old| old).into(), outcome.is_ok())
            }};
        }
        let outcome = match self.kind.size() {
            1 => sized!(u8, AtomicU8),
            2 => sized!(u16, AtomicU16),
            4 => sized!(u32, AtomicU32),
            _ => sized!(u64, AtomicU64),
        };
        if (self.verb, self.mode) == (Verb::Put, Mode::Volatile) {
            fence(SeqCst);
        }
        outcome
    }

    /// Whether `held`, which [`Self::run`] has read, is not the expected value.
    fn differs(self, t: &Thread, held: Value, [expected, _]: [Value; 2]) -> bool {
        match (held, expected) {
            (Value::Reference(held), Value::Reference(expected)) => {
                !are_same(held.map(|held| held.get(t)), expected.map(|expected| expected.get(t)))
            }
            _ => (held.to_bits(t) ^ expected.to_bits(t)) << (64 - 8 * self.kind.size()) != 0,
        }
    }

    /// Gives what the place held, and whether it was written.
    fn run<'s>(
        self,
        t: &mut Thread<'s>,
        base: Option<Handle>,
        offset: usize,
        operands: [Value<'s>; 2],
    ) -> Result<(Value<'s>, bool)> {
        let is_heard = t.context.probes.reports_releases.get() || t.samples(base.map(|base| base.get(t)));
        if let Some(trial) = self.trial_read().filter(|_| is_heard) {
            let held = trial.run(t, base, offset, operands)?.0;
            if self.differs(t, held, operands) {
                return Ok((held, false));
            }
        }
        let writes = (self.verb != Verb::Get).then(|| operands[usize::from(self.compares())]);
        let (kind, mode, reads) = (self.kind, self.mode, self.verb != Verb::Put);
        let mut has_written = false;
        let held = Accessed { object: base, offset, kind, mode, reads, writes, field: None }.around(t, |t| {
            let held;
            (held, has_written) = match (kind, base) {
                (Kind::Reference, Some(holder)) => self.carry_out_on_reference(t, holder, offset, operands)?,
                (Kind::Reference, None) => INTERNAL.throw(t, "Derny does not support references outside the heap")?,
                _ => self.carry_out_on_number(t, base, offset, operands)?,
            };
            Ok(held)
        })?;
        Ok((held, has_written))
    }

    fn carry_out_on_number<'s>(
        self,
        t: &mut Thread<'s>,
        base: Option<Handle>,
        offset: usize,
        operands: [Value<'s>; 2],
    ) -> Result<(Value<'s>, bool)> {
        let address = Obj::address_or_null(base.map(|base| base.get(t))).wrapping_add(offset);
        let operands = operands.map(|operand| operand.to_bits(t));
        // SAFETY: the caller of `Unsafe` vouches for the place.
        let access = move || unsafe { self.carry_out(address, operands) };
        let (old, has_written) = if base.is_some() { access() } else { bus_errors::guard(t, access)? };
        let held = match self.kind {
            Kind::Boolean => Value::Int((old != 0).into()),
            Kind::Byte => Value::Int((old as i8).into()),
            Kind::Short => Value::Int((old as i16).into()),
            // SAFETY: it is no reference.
            kind => unsafe { Value::from_bits(t, kind, old) },
        };
        Ok((held, has_written))
    }

    fn carry_out_on_reference<'s>(
        self,
        t: &mut Thread<'s>,
        holder: Handle,
        offset: usize,
        operands: [Value<'s>; 2],
    ) -> Result<(Value<'s>, bool)> {
        let [first, second] =
            operands.map(|operand| if let Value::Reference(object) = operand { object } else { None });
        // SAFETY: the caller of `Unsafe` vouches for the place.
        let (old, has_written) = unsafe {
            match self.verb {
                Verb::Get => (references::load(t, holder, offset)?, false),
                Verb::Put => references::store(t, holder, offset, first).map(|()| (None, true))?,
                _ if self.compares() => references::compare_and_exchange(t, holder, offset, first, second)?,
                _ => (references::exchange(t, holder, offset, first)?, true),
            }
        };
        if (self.verb, self.mode) == (Verb::Put, Mode::Volatile) {
            fence(SeqCst);
        }
        Ok((old.into(), has_written))
    }
}

/// C returns this in `rax` and `xmm0`, so it serves for a result of any kind.
#[repr(C)]
struct AnyResult(u64, f64);

/// By the index of each method of `Unsafe`.
static ACCESSES: OnceLock<Vec<Option<UnsafeAccess>>> = OnceLock::new();

/// It declares the registers of every accessor's values, and reads those that the method has.
extern "C" fn any_access(
    t: &mut Thread,
    _this: usize,
    base: Option<Handle>,
    offset: usize,
    first: usize,
    second: usize,
    first_float: f64,
    second_float: f64,
) -> AnyResult {
    let method = java_frames(t).next().expect("a native method is running").method;
    let access = ACCESSES.get().and_then(|all| all[usize::from(method.index)]).expect("the method is an accessor");
    let count = match access.verb {
        Verb::Get => 0,
        Verb::CompareAndSet | Verb::CompareAndExchange => 2,
        _ => 1,
    };
    let operand = |index: usize, word: usize, float: f64| match access.kind {
        _ if index >= count => Value::Void,
        // SAFETY: the native wrapper passes a reference as a handle.
        Kind::Reference => Value::Reference(unsafe { std::mem::transmute::<usize, Option<Handle>>(word) }),
        Kind::Long => Value::Long(word as i64),
        Kind::Float => Value::Float(f32::from_bits(float.to_bits() as u32)),
        Kind::Double => Value::Double(float),
        _ => Value::Int(word as i32),
    };
    let bits = match access.run(t, base, offset, [operand(0, first, first_float), operand(1, second, second_float)]) {
        Ok((_, has_written)) if access.verb == Verb::CompareAndSet => has_written.into(),
        // SAFETY: a native method gives a reference back as a `jobject`, whose layout this has.
        Ok((Value::Reference(held), _)) => unsafe { std::mem::transmute::<Option<Handle>, u64>(held) },
        Ok((held, _)) => held.to_bits(t),
        Err(_) => 0,
    };
    AnyResult(bits, f64::from_bits(bits))
}

/// Whether a fence of `Unsafe` releases, and whether it acquires.
pub fn fence_of(method: MethodRef) -> Option<(bool, bool)> {
    match method.name() {
        _ if !UNSAFE.is(method.class()) => None,
        "storeFence" | "storeStoreFence" => Some((true, false)),
        "loadFence" | "loadLoadFence" => Some((false, true)),
        "fullFence" => Some((true, true)),
        _ => None,
    }
}

extern "C" fn any_fence(t: &mut Thread) {
    let mut methods = java_frames(t).map(|frame| frame.method);
    let fenced = methods.next().and_then(fence_of).filter(|_| !methods.next().is_some_and(virtual_threads::schedules));
    let (releases, acquires) = fenced.unwrap_or_default();
    drop(methods);
    if releases {
        report::release(t, SyncKind::Fence, None, 0);
    }
    fence(SeqCst);
    if acquires {
        report::acquire(t, SyncKind::Fence, None, 0);
    }
}

/// The library's own reads words, past the first difference. Where that could be seen, this one says that it has
/// compared nothing, which leaves every element to its caller's plain loop. The callers for longs and doubles have no such
/// loop, so for them it reports the reads itself.
extern "C" fn mismatch(
    t: &mut Thread,
    _class: usize,
    first: Option<Handle>,
    ours: usize,
    second: Option<Handle>,
    theirs: usize,
    count: i32,
    shift: i32,
) -> i32 {
    let ranges = [(first, ours), (second, theirs)];
    let [first, second] = [first, second].map(|array| array.map(|array| array.get(t)));
    let is_seen =
        |array: Option<Obj>| array.is_some() && (!crate::setup::needs().samples_all_accesses || t.samples(array));
    let is_seen = !t.is_silent() && (is_seen(first) || is_seen(second));
    if is_seen && shift < 3 {
        return !count;
    }
    // SAFETY: the library has checked both ranges.
    let bytes = |array, offset: usize| unsafe {
        std::slice::from_raw_parts(
            Obj::address_or_null(array).wrapping_add(offset) as *const u8,
            (count as usize) << shift,
        )
    };
    let (ours, theirs) = (bytes(first, ours), bytes(second, theirs));
    // The error stays pending, and no snippet can run under it.
    let Ok(found) = bus_errors::guard(t, || ours.iter().zip(theirs).position(|pair| pair.0 != pair.1)) else {
        return -1;
    };
    let index = found.map(|at| at >> shift);
    let size = index.map_or(count as usize, |index| index + 1) << shift;
    let mut arrays = ranges.into_iter().filter_map(|(array, offset)| Some((array.filter(|_| is_seen)?, offset)));
    // An exception from a tool stays pending.
    _ = arrays.try_for_each(|(array, offset)| {
        let (start, element_shift) = (offset - layout::array_base(), array.class(t).element_shift);
        report::elements(t, array, start >> element_shift..(start + size).div_ceil(1 << element_shift), None)
    });
    index.map_or(-1, |index| index as i32)
}

fn replacement(method: MethodRef) -> Option<*const ()> {
    match () {
        () if !method.class().loader.is_boot() => None,
        () if UnsafeAccess::of(method).is_some() => Some(any_access as *const ()),
        () if fence_of(method).is_some() => Some(any_fence as *const ()),
        () => (ARRAYS_SUPPORT.is(method.class()) && method.name() == VECTORIZED_MISMATCH.name)
            .then_some(mismatch as *const ()),
    }
}

/// Whether the method's bytecode no longer runs.
pub fn is_replaced(method: MethodRef) -> bool {
    crate::setup::have_started() && replacement(method).is_some()
}

pub(crate) fn load_classes(t: &mut Thread) -> Result<()> {
    let class = UNSAFE.get(t)?;
    ACCESSES.get_or_init(|| class.methods().map(UnsafeAccess::of).collect());
    ARRAYS_SUPPORT.get(t).map(drop)
}

pub(crate) fn replace_methods() {
    for method in [&UNSAFE, &ARRAYS_SUPPORT].iter().filter_map(|class| class.loaded()).flat_map(|class| class.methods())
    {
        replacement(method).inspect(|&function| natives::bind(method, Some(Native::Internal(function.addr()))));
    }
}
