//! The edges from an application class's `<clinit>` to the other threads that use the class.
//!
//! Linked code no longer checks that a class is initialized. It tests the thread's byte for the class instead.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory::Mapping;
use derny_model::classes::{ClassRef, State, Trait};
use derny_threads::Thread;
use smallvec::SmallVec;

use crate::setup::{listeners, needs};

/// Further classes share the last number, whose byte is never set.
const LAST_NUMBER: u32 = (1 << 20) - 1;
/// As a class's number: neither it nor a supertype has an initializer that counts.
const NONE: u32 = u32::MAX;

static NUMBERED: AtomicU32 = AtomicU32::new(0);

pub(crate) fn new_table() -> std::io::Result<Mapping> {
    Mapping::anywhere(LAST_NUMBER as usize + 1)
}

fn byte(t: &Thread, number: u32) -> *mut bool {
    (t.context.probes.acquired_classes + number as usize) as *mut bool
}

pub(crate) fn has_acquired(t: &Thread, number: u32) -> bool {
    // SAFETY: the table has a byte for each number, and only its own thread uses it.
    unsafe { *byte(t, number) }
}

/// The table is the carrier's, so a virtual thread acquires a class anew each time that it has been mounted.
pub(crate) fn forget_all(t: &Thread) {
    // SAFETY: as in `has_acquired`.
    unsafe { byte(t, 1).write_bytes(0, NUMBERED.load(Relaxed).min(LAST_NUMBER) as usize) };
}

/// The class and the supertypes that are initialized with it, if they are the application's and have a `<clinit>`.
fn initializers(class: ClassRef) -> impl Iterator<Item = ClassRef> {
    let with_class = move |interface: &ClassRef| !class.is_interface() && interface.has(Trait::DefaultMethods);
    let interfaces = (0..class.all_interfaces.len()).map(move |index| class.all_interfaces[index]);
    let all = class.ancestry().chain(interfaces.filter(with_class));
    all.filter(|class| has_initializer(*class))
}

fn has_initializer(class: ClassRef) -> bool {
    !class.is_in_jdk() && class.declared_method("<clinit>", "()V").is_some()
}

/// `None` if a use of the class never acquires anything.
pub(crate) fn number(class: ClassRef) -> Option<u32> {
    if class.first_use_number.load(Relaxed) == 0 {
        let next = || (NUMBERED.fetch_add(1, Relaxed) + 1).min(LAST_NUMBER);
        _ = class.first_use_number.compare_exchange(
            0,
            initializers(class).next().map_or(NONE, |_| next()),
            Relaxed,
            Relaxed,
        );
    }
    Some(class.first_use_number.load(Relaxed)).filter(|&number| number != NONE)
}

pub(crate) fn is_wanted(class: ClassRef) -> bool {
    listeners(None).any(|tool| tool.wants_first_uses(class))
}

pub(crate) fn is_known_idle(class: ClassRef) -> bool {
    initializers(class).all(|class| class.is_initialized() && !is_wanted(class))
}

/// The thread has run the class's `<clinit>`, or is running it.
pub(crate) fn note_acquired(t: &Thread, class: ClassRef) {
    if let Some(number) = number(class).filter(|&number| number != LAST_NUMBER) {
        // SAFETY: as in `has_acquired`.
        unsafe { *byte(t, number) = true };
    }
}

/// An initializer that has thrown is before later uses too (JLS 12.4.2).
fn has_finished(class: ClassRef) -> bool {
    class.state() >= State::Failed
}

/// Whether a use of the class may still make the thread acquire.
pub(crate) fn is_new(t: &Thread, class: ClassRef) -> bool {
    needs().of_listeners.synchronization && number(class).is_some_and(|number| !has_acquired(t, number))
}

/// The classes that the thread has to acquire from now, as it uses `class`.
pub(crate) fn take_due(t: &Thread, class: ClassRef) -> SmallVec<[ClassRef; 2]> {
    if !is_new(t, class) {
        return SmallVec::new();
    }
    // Another thread may finish one at any moment, so they are listed once.
    let mut finished: SmallVec<[ClassRef; 2]> = initializers(class).filter(|&class| has_finished(class)).collect();
    let is_complete =
        initializers(class).all(|class| finished.contains(&class) || class.is_being_initialized_by(t.address()));
    finished.retain(|&mut class| is_new(t, class));
    finished.iter().copied().chain(is_complete.then_some(class)).for_each(|class| note_acquired(t, class));
    finished.retain(|&mut class| is_wanted(class));
    finished
}
