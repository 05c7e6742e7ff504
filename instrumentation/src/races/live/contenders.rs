//! Which threads can race. The detector counts them, and that count alone says whether the program has one thread.
//!
//! While it has, each level saves what it can: the algorithm keeps no record, the thread is
//! [excused](Thread::excuse_from_sampling) so that its probes do not fire, and until a second thread first comes,
//! optimized code [has no probes](derny_vm::probes::dormancy).
//!
//! The JDK's housekeeping threads do not count, as they sleep until the collector or a signal wakes them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_vm::model::classes::known::ThreadField;
use derny_vm::model::classes::{ClassRef, Trait};
use derny_vm::model::handles::Global;
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::Result;
use derny_vm::threads::Thread;
use derny_vm::threads::probe_state::masks;

use crate::races::algorithm::{Actor, Detector};

known_members! {
    THREAD = "java/lang/Thread" {
        field TASK_IN_17 = "target" "Ljava/lang/Runnable;";
    }
    CLEANER_FACTORY = "jdk/internal/ref/CleanerFactory" {
        field COMMON_CLEANER = "commonCleaner" "Ljava/lang/ref/Cleaner;";
    }
    CLEANER = "java/lang/ref/Cleaner" {
        field CLEANER_TASK = "impl" "Ljdk/internal/ref/CleanerImpl;";
    }
}

static TASK: ThreadField = ThreadField::new("task", "Ljava/lang/Runnable;");

/// What a thread is there for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Program,
    Housekeeping,
    /// Housekeeping, until a class of the program's has a finalizer.
    Finalizers,
}

#[derive(Default)]
pub struct Contenders {
    /// That of the JDK's own cleaner. The thread of any other cleaner runs the program's actions.
    cleaning_task: OnceLock<Global>,
    has_finalizers: AtomicBool,
}

fn task_of(thread: Obj) -> Option<Obj> {
    let (holder, field) = if TASK_IN_17.exists() { (thread, TASK_IN_17.field()) } else { TASK.place(thread)? };
    holder.get_ref(field)
}

impl Contenders {
    pub fn prepare(&self, t: &mut Thread) -> Result<()> {
        let statics = CLEANER_FACTORY.initialized(t)?.mirror(t);
        let cleaner = statics.get_ref(&COMMON_CLEANER);
        let task = cleaner.and_then(|cleaner| cleaner.get_ref(&CLEANER_TASK));
        self.cleaning_task.get_or_init(|| Global::new(task.expect("the factory's initializer makes a cleaner")));
        // Finding a field takes a lock, which a probe may not wait for.
        t.object().and_then(task_of);
        Ok(())
    }

    /// The duty of a thread that is first seen running.
    pub fn duty_of(&self, t: &Thread) -> Duty {
        let is_cleaning = |task: Obj| self.cleaning_task.get().is_some_and(|known| known.handle().get(t) == task);
        if t.is_housekeeper() || t.object().and_then(task_of).is_some_and(is_cleaning) {
            return Duty::Housekeeping;
        }
        // Only the JDK can define classes in `java.lang.ref`.
        match t.object().and_then(|thread| thread.class().lasting_name()) {
            Some("java/lang/ref/Reference$ReferenceHandler") => Duty::Housekeeping,
            Some("java/lang/ref/Finalizer$FinalizerThread") => Duty::Finalizers,
            _ => Duty::Program,
        }
    }

    pub fn admit(detector: &Detector, actor: &mut Actor, duty: Duty) {
        detector.set_contender(actor, duty == Duty::Program);
        masks::recall_excused();
    }

    /// Call it before a method of `class` runs: an object's constructor runs before its finalizer.
    pub fn note_class(&self, detector: &Detector, class: ClassRef) {
        if class.has(Trait::Finalizer) && !class.is_in_jdk() && !self.has_finalizers.swap(true, Relaxed) {
            detector.add_contender();
            masks::recall_excused();
        }
    }

    /// Whether the thread may run the program's code.
    pub fn include(&self, actor: &Actor, duty: Duty) -> bool {
        actor.is_contender() || duty == Duty::Finalizers && self.has_finalizers.load(Relaxed)
    }
}
