//! What a tool tells the VM, and what it is told.

use std::ops::Range;

use derny_code::frames::Word;
use derny_heap::Scope;
use derny_model::classes::{ClassRef, MethodRef};
use derny_model::handles::Handle;
use derny_model::object::{Obj, layout};
use derny_runtime::watcher::SyncKind;
use derny_threads::Thread;
use derny_threads::safepoint::World;

use crate::collections::Occasion;
use crate::counters::Counter;
use crate::edge_snippets::EdgeSnippet;
use crate::handlers::Handlers;
use crate::site::{Description, Site};
use crate::stacks;
use crate::stacks::{Position, Stack};
use crate::words::ToolWord;

/// What a tool needs of the VM, and what it can do without. The default suits a tool that only plans probes.
///
/// `stacks`, `counts`, `records`, `period`, `publication` and `skips_redundant` are read before the VM is created, and the
/// rest after [`Tool::prepare`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    // Services, which cost time or room and so are off until a tool asks.
    /// It calls [`Here::stack`].
    pub stacks: bool,
    /// It uses [counters](crate::counters). Without this they work, but each add is a locked one.
    pub counts: bool,
    /// Its Rust probes on writes look at the new value.
    pub values: bool,
    /// It answers [`Tool::first_word`], and this word of an object is what its [records](crate::records) name it by.
    pub records: Option<ToolWord>,

    // Events besides those that every tool may plan.
    /// It is asked about the sites of [`crate::site::Event::Throw`].
    pub throws: bool,
    /// It hears of every acquire and release, in any class.
    pub synchronization: bool,
    /// It wishes for [`Wish::Pause`], and is asked about each entry of a monitor as an acquire.
    pub pauses: bool,
    /// It hears of acquires and releases through [`Tool::synchronized_in_java`] as well.
    pub java_on_synchronization: bool,
    /// It follows objects that are published without synchronization: it answers [`Tool::is_lazy`], and plans probes for
    /// [`crate::site::Event::Freeze`].
    pub publication: bool,

    // Sampling.
    /// It has sampled probes, and a period lasts at most so many polls. Only one tool may.
    pub period: Option<u64>,
    /// It calls [`Thread::sample_locally`], so that no test for sampling may be shared.
    pub samples_locally: bool,
    /// Threads are often left without any [interest](Thread::set_interests), and gain one only while they are stopped.
    pub loses_interest: bool,

    // What it can do without. These only make a run faster.
    /// All its probes on accesses are sampled, if it has any.
    pub samples_all_accesses: bool,
    /// It can do without any allocation. It may still hear of those that instructions make.
    pub ignores_allocations: bool,
    /// It has no probes on blocks or edges, so the flow of a method need not be analysed for it.
    pub ignores_blocks: bool,
    /// It can do without the acquires that do not pass [`derny_threads::probe_state::Mask::Acquires`], and without a thread's releases unless
    /// [`Thread::report_releases`] has switched them on.
    pub synchronization_on_request: bool,
    /// It asks only which accesses are ordered. So it does not mind an extra access, and can do without:
    /// - an access that repeats one since the last synchronization. It calls [`Thread::forget_repeats`] whenever it wants
    ///   to hear again, of accesses and of releases;
    /// - the probes on an object that no other thread can see. It takes the last write to each field late, when the
    ///   object escapes;
    /// - the write of a compare-and-set that fails, if all other tools can too.
    pub skips_redundant: bool,
}

/// What a tool can ask for at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Count(Counter),
    /// A call of the tool's function for the event.
    Call {
        is_sampled: bool,
    },
    /// A call of a static method of an initialized class. It takes the object, the index and the site's number, as far
    /// as the event has them. If it wants, a [`crate::Payload`] follows.
    Snippet {
        method: MethodRef,
        is_sampled: bool,
    },
    /// The same two once a read has happened, with the value.
    CallAfterRead {
        is_sampled: bool,
    },
    SnippetAfterRead {
        method: MethodRef,
        is_sampled: bool,
    },
    /// A call of [`Tool::pause`], before any other tool hears of the event. A read-modify-write has only that of its write.
    Pause,
}

/// The thread and the place at which an event happens.
#[derive(Clone, Copy)]
pub struct Here<'t> {
    pub thread: &'t Thread<'t>,
    /// The frame and the position in it, unless the runtime reports the event.
    pub(crate) code: Option<(Word, &'static Position)>,
}

impl<'t> Here<'t> {
    /// For a thread that has called the runtime or a native method.
    pub fn in_runtime(thread: &'t Thread<'t>) -> Self {
        Self { thread, code: None }
    }

    /// The thread's stack, in amortized constant time. It takes [`Needs::stacks`].
    #[inline]
    pub fn stack(&self) -> Stack {
        match self.code {
            Some((fp, position)) => stacks::of_frame(self.thread, fp, position),
            None => stacks::of_thread(self.thread),
        }
    }
}

/// A read or write that is about to happen, or a read that has just happened.
#[derive(Clone, Copy)]
pub struct Access<'t> {
    /// For a static, its class's mirror.
    pub object: Obj<'t>,
    pub offset: usize,
    /// The bits of the number that was read, or with [`Needs::values`] is to be written, sign-extended.
    pub bits: i64,
    /// The same for a reference.
    pub reference: Option<Obj<'t>>,
}

impl<'t> Access<'t> {
    #[inline]
    pub fn to_element(array: Obj<'t>, index: usize) -> Self {
        let offset = layout::array_base() + (index << array.class().element_shift);
        Self { object: array, offset, bits: 0, reference: None }
    }

    /// The index of an array's element.
    #[inline]
    pub fn index(&self) -> usize {
        (self.offset - layout::array_base()) >> self.object.class().element_shift
    }
}

/// An acquire that has just happened, or a release that is about to.
#[derive(Clone, Copy, Debug)]
pub struct Synchronization<Object> {
    pub kind: SyncKind,
    pub is_acquire: bool,
    pub object: Option<Object>,
    pub offset: usize,
    pub(crate) site: Option<&'static Site>,
}

/// A collection that has just ended. The world is still stopped.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub scope: Scope,
    /// Whether cleared references are waiting for a thread to take them.
    pub has_pending_references: bool,
}

/// Something that watches the program.
///
/// A function that takes `&mut Thread` may run Java code and collect. The others run while their thread counts as
/// running, or on a compiler's thread: they may wait for a lock only if its holder never stops while it holds it.
#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Tool: Handlers + Send + Sync {
    /// For messages and listings.
    fn name(&self) -> &str;
    fn needs(&self) -> Needs;

    /// The VM has booted, and no probe fires yet. An error ends the run.
    fn prepare(&self, t: &mut Thread) -> Result<(), String> {
        Ok(())
    }

    /// Probes are on, and the main class is about to be loaded.
    fn begin(&self, t: &mut Thread) {}

    /// No probe fires any more, and the process is about to end with `status`. Gives the status to end with instead.
    fn finish(&self, t: &mut Thread, status: i32) -> i32 {
        status
    }

    /// Whether the class is part of the tool, so that no tool may watch it.
    fn owns(&self, class: ClassRef) -> bool {
        false
    }

    /// Whether to ask [`Self::plan`] about the sites of `method`.
    fn covers(&self, method: MethodRef) -> bool;

    /// Whether it may cover a method of the core library without covering that method's callers there.
    fn may_cover_library(&self) -> bool {
        false
    }

    /// Says what to do at a site, once for each. Sites that no tool wants share their number with the next.
    /// Acquires and releases are not planned: see [`Needs::synchronization`].
    fn plan(&self, site: &Site, wishes: &mut Vec<Wish>);

    /// Whether this plain access to a reference is to reach the tool as a [`SyncKind::Lazy`] acquire or release.
    fn is_lazy(&self, access: &Description) -> bool {
        false
    }

    /// Whether threads are to acquire when they first use `class`, whose `<clinit>` has released.
    fn wants_first_uses(&self, class: ClassRef) -> bool {
        true
    }

    fn access(&self, at: &Here, site: &'static Site, access: Access) {}

    /// A word that is kept beside the probe of an access, for a tool that would otherwise look it up each time.
    fn note(&self, site: &Site) -> u32 {
        0
    }

    /// What compiled code calls in place of [`Self::access`], where the tool takes no values.
    #[inline(always)]
    fn noted_access(&self, at: &Here, site: &'static Site, note: u32, access: Access) {
        self.access(at, site, access);
    }

    /// What the record of an access at this site starts with, if compiled code may write it in place of a call.
    fn first_word(&self, site: &Site) -> Option<u32> {
        None
    }

    /// Unlike the other functions for events, it may wait for other threads. `object` is what the event is about.
    fn pause(&self, t: &mut Thread, site: &'static Site, object: Option<Handle>, offset: usize) {}

    fn was_read(&self, at: &Here, site: &'static Site, access: Access) {}

    fn thrown(&self, at: &Here, site: &'static Site, exception: Obj) {}

    /// A bulk operation is about to read or write these elements. No values come with them.
    fn range(&self, at: &Here, site: &'static Site, array: Obj, indices: Range<usize>) {
        indices.for_each(|index| self.access(at, site, Access::to_element(array, index)));
    }

    fn allocated(&self, at: &Here, site: &'static Site, object: Obj) {}

    /// A method's entry or exit, or a block.
    fn reached(&self, at: &Here, site: &'static Site) {}

    /// A constructor of `object` returns. If sampled, it is the referent of the site's field that has to be watched.
    fn frozen(&self, at: &Here, site: &'static Site, object: Obj) {}

    fn synchronized(&self, at: &Here, edge: Synchronization<Obj>) {}

    /// It calls its snippets through [`crate::fire::run_snippet_quietly`].
    fn synchronized_in_java(&self, t: &mut Thread, edge: Synchronization<Handle>) {}

    /// What optimized code may do in place of those two at a site, if no other tool listens.
    fn edge_snippet(&self, site: &Site) -> Option<EdgeSnippet> {
        None
    }

    /// Whether it holds so much for objects that may be dead that the nursery should be collected. The sampled tool is
    /// asked after each batch of polls, and when it has heard of a thread's start.
    fn wants_collection(&self) -> bool {
        false
    }

    /// Says whether the period that starts now is a sampling period. Calls do not overlap.
    fn samples_next_period(&self, t: &mut Thread) -> bool {
        false
    }

    /// The polls in that period, if they are fewer than [`Needs::period`].
    fn period_length(&self) -> Option<u64> {
        None
    }

    /// All threads have just begun or ceased to sample.
    fn sampling_changed(&self, world: &mut World, samples: bool) {}

    /// Whether the sampled tool can still do without all probes that have a filter: see [`crate::dormancy`]. It is
    /// asked at the start, and whenever it has heard of a thread's start.
    fn is_idle(&self) -> bool {
        false
    }

    /// Updates the addresses that the tool holds. `survivor` gives an object's new one, or `None` if it has died.
    /// With [`Scope::Young`] only objects in the nursery change. No object may be looked into.
    fn sweep(&self, scope: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {}

    /// The collection that is under way has found the objects with these [ids](crate::ids::follow) dead.
    fn died(&self, ids: &[u64]) {}

    fn collected(&self, world: &mut World, collection: Collection) {}

    /// Whether its Java code has yet to hear of some collection, or is still hearing of one.
    fn is_behind(&self) -> bool {
        false
    }

    /// Lets that code hear, if the occasion suits it. Says whether any has run.
    fn catch_up(&self, t: &mut Thread, occasion: Occasion) -> bool {
        false
    }

    /// The thread is about to report [`SyncKind::ThreadAttach`], which follows all that other threads have done.
    fn thread_attaching(&self, t: &mut Thread) {}

    /// The thread has fired its last probe. A platform thread is about to leave the VM, and to drop its
    /// [`derny_threads::probe_state::PerThread`] values.
    fn thread_detaching(&self, t: &Thread) {}

    /// The current Java thread is about to leave `t`, and may come back on another. `PerThread` values stay behind.
    fn thread_leaving(&self, t: &Thread) {}

    /// Another Java thread has become the current one: a virtual thread, new or not, or a carrier that fires probes.
    fn thread_arrived(&self, t: &Thread) {}
}
