//! What the runtime knows about optimized code: where its references are, how to rebuild the interpreter's frames
//! from it, and what it takes for granted.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};

use derny_base::memory::metadata::MetaSlice;
use derny_heap as heap;
use derny_heap::roots;
use derny_model::Kept;
use derny_model::classes::{ClassRef, MethodRef};
use derny_model::handles::{Global, Table};
use derny_model::object::layout;
use derny_threads::Thread;
use parking_lot::Mutex;

use crate::baseline::InlineCache;
use crate::cache;
use crate::cache::{Assembled, Blob, Content};
use crate::convention::Register;
use crate::frames::Progress;
use crate::values::entries::ValueEntries;

/// One level of inlining at one point of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub method: MethodRef,
    pub bci: u16,
    /// How many monitors this level holds, its method's own and elided ones included.
    pub monitors: u16,
    pub progress: Progress,
    /// The index of the scope that it is inlined into.
    pub caller: Option<u32>,
}

/// Where a value is to be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(Register),
    FloatRegister(Register),
    /// The word at `rbp - 8 * index`.
    Stack(u16),
    /// An index into [`Tables::numbers`].
    Number(u16),
    /// An index into [`OptimizedCode::objects`].
    Object(u16),
    /// An index into the site's objects that were never allocated.
    Virtual(u8),
}

/// Where deoptimization puts a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A slot, as [`crate::frames::layout`] numbers them, of the frame at `depth`. The outermost is zero.
    Frame {
        depth: u8,
        slot: u16,
    },
    Field {
        object: u8,
        offset: u16,
    },
    /// All elements of an array, from a vector whose lanes have this size. A boolean is its lane's lowest bit.
    Elements {
        object: u8,
        lane_size: u8,
    },
    /// The marker of a value that is described as this object. Unless it is odd, it is the value.
    Marker {
        object: u8,
    },
    /// A lock that was elided, by its position among the monitors of all the frame's scopes.
    Lock {
        index: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateValue {
    pub destination: Destination,
    pub source: Source,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualObject {
    pub class: ClassRef,
    pub length: u32,
}

/// A compiled exception handler that a site can reach.
#[derive(Clone, Copy, Debug)]
pub struct LandingPad {
    pub depth: u8,
    pub handler_bci: u16,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// A call of a Java method. The state has given its arguments away.
    Call,
    /// A call of the runtime. The state is one from which the interpreter can go on.
    Runtime,
    /// Where a failed guard goes.
    Trap(Reason),
}

/// A return address in optimized code. The ranges index the tables of [`OptimizedCode`].
#[derive(Clone, Debug)]
pub struct Site {
    pub offset: u32,
    pub kind: SiteKind,
    pub scope: u32,
    pub references: Range<u32>,
    pub values: Range<u32>,
    pub virtual_objects: Range<u32>,
    pub landing_pads: Range<u32>,
}

/// Something that optimized code takes for granted. The code is invalidated when it stops being true.
#[derive(Debug)]
pub enum Dependency {
    NoSubtypes(ClassRef),
    /// Neither the class nor a subclass has a finalizer.
    NoFinalizers(ClassRef),
    NotOverridden(MethodRef),
    CallSiteTarget {
        site: Global,
        target: Global,
    },
    /// The layout of the tools' counters has this number.
    CounterLayout(u32),
    /// No value class has been defined.
    NoValues,
    /// The program has one thread, so probes with a filter may be left out.
    DormantProbes,
    /// A memory scope that was open stays so up to the next call. Whoever closes one has such frames deoptimized.
    OpenScopes,
}

impl Dependency {
    /// The address of the class or method that it is about.
    fn subject(&self) -> Option<u32> {
        match self {
            Dependency::NoSubtypes(class) | Dependency::NoFinalizers(class) => Some(class.address()),
            Dependency::NotOverridden(method) => Some(method.address()),
            _ => None,
        }
    }

    /// The same, with handles that do not outlive the code.
    fn owned_by_code(self, t: &Thread) -> Self {
        let owned = |global: Global| Global::in_table(global.handle().get(t), Table::Owned);
        match self {
            Dependency::CallSiteTarget { site, target } => {
                Dependency::CallSiteTarget { site: owned(site), target: owned(target) }
            }
            other => other,
        }
    }
}

/// A call whose displacement follows the callee's current code.
#[derive(Clone, Copy, Debug)]
pub struct DirectCall {
    pub callee: MethodRef,
    /// The offset of the displacement, which does not cross a 16-byte boundary.
    pub offset: u32,
    /// The offset of the code that calls through the method, for a callee that is not compiled.
    pub trampoline: u32,
}

/// An object's address among the instructions.
#[derive(Clone, Copy, Debug)]
pub struct EmbeddedObject {
    pub offset: u32,
    /// 32 bits, as in the heap, or else all 64.
    pub is_compressed: bool,
    /// An index into [`OptimizedCode::objects`].
    pub object: u16,
}

#[derive(Default)]
pub struct Tables {
    /// In ascending order of offset.
    pub sites: Vec<Site>,
    pub scopes: Vec<Scope>,
    pub references: Vec<Source>,
    pub values: Vec<StateValue>,
    pub virtual_objects: Vec<VirtualObject>,
    pub landing_pads: Vec<LandingPad>,
    pub numbers: Vec<u64>,
    /// The offset of each instruction that may fault on null, and where to go on if it does, in ascending order.
    pub null_checks: Vec<(u32, u32)>,
    pub embedded_objects: Vec<EmbeddedObject>,
    pub direct_calls: Vec<DirectCall>,
    pub inline_caches: Vec<MetaSlice<InlineCache>>,
}

/// What the optimizing compiler hands back.
pub struct Compiled {
    pub version: Version,
    pub code: Assembled,
    /// The offset of the verified or OSR entry. A checked entry is at zero.
    pub entry: u32,
    pub value_entries: Option<ValueEntries>,
    /// The distance from `rbp` to `rsp`.
    pub frame_size: u32,
    pub tables: Tables,
    pub objects: Vec<Arc<Global>>,
    /// All objects that the compiler has looked at.
    pub seen_objects: Vec<Arc<Global>>,
    pub dependencies: Vec<Dependency>,
}

/// In bytes. Searching all the sites of a large method would cost each step of a stack walk several cache misses.
const SITE_STRETCH: u32 = 128;

pub struct OptimizedCode {
    pub id: u32,
    pub method: MethodRef,
    pub osr_bci: Option<u16>,
    pub version: Version,
    pub entry: u32,
    pub value_entries: Option<ValueEntries>,
    pub frame_size: u32,
    pub tables: Tables,
    /// For each [`SITE_STRETCH`] of the code and the one after it, the index of the first site that is not before it.
    first_sites: Box<[u32]>,
    /// The addresses of the object constants.
    pub objects: Box<[AtomicUsize]>,
    /// Mortal classes that keep alive, between them, every class that the code names.
    classes: Box<[ClassRef]>,
    pub dependencies: Vec<Dependency>,
    /// No new call enters the code.
    pub is_retired: AtomicBool,
    /// How often a frame has been found running it since then.
    pub late_samples: AtomicU32,
    /// An assumption has failed, so a frame that comes back from the heap must not go on in the code.
    is_invalid: AtomicBool,
    /// A weak handle to an array of all that the code [needs](Self::needs). Its frames in the heap refer to that.
    pub anchor: OnceLock<Global>,
}

static INVALIDATIONS: AtomicU32 = AtomicU32::new(0);

/// It changes whenever code becomes invalid.
pub(crate) fn invalidations() -> u32 {
    INVALIDATIONS.load(Relaxed)
}

pub fn slice<'a, T>(table: &'a [T], range: &Range<u32>) -> &'a [T] {
    &table[range.start as usize..range.end as usize]
}

impl OptimizedCode {
    #[inline]
    pub fn site(&self, offset: u32) -> Option<&Site> {
        let bounds = self.first_sites.get((offset / SITE_STRETCH) as usize..)?.first_chunk::<2>()?;
        let sites = slice(&self.tables.sites, &(bounds[0]..bounds[1]));
        sites.binary_search_by_key(&offset, |site| site.offset).ok().map(|index| &sites[index])
    }

    /// The scopes of a site, innermost first.
    pub fn scopes(&self, site: &Site) -> impl Iterator<Item = &Scope> {
        let scope = |index: u32| &self.tables.scopes[index as usize];
        std::iter::successors(Some(scope(site.scope)), move |inner| inner.caller.map(scope))
    }

    /// The objects, mirrors included, without which the code cannot run. Only its frames keep them alive.
    pub fn needs(&self) -> impl Iterator<Item = usize> {
        let call_sites = self.dependencies.iter().filter_map(|dependency| match dependency {
            Dependency::CallSiteTarget { site, target } => Some([site.address(), target.address()]),
            _ => None,
        });
        let mirrors = self.classes.iter().map(|class| class.mirror_address() as usize);
        self.objects.iter().map(|object| object.load(Relaxed)).chain(mirrors).chain(call_sites.flatten())
    }

    /// The world is stopped, and the caller redirects the frames that are on a stack.
    pub fn invalidate(&self) {
        self.is_invalid.store(true, Relaxed);
        INVALIDATIONS.fetch_add(1, Relaxed);
    }

    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Relaxed)
    }

    /// False if no frame in the heap is in this code. The collector may not have noticed that the last has gone.
    pub fn may_have_parked_frames(&self) -> bool {
        self.anchor.get().is_some_and(|anchor| anchor.address() != 0)
    }

    /// Writes the constants' addresses into the instructions, while no thread runs them.
    fn embed_objects(&self, start: usize) {
        for embedded in &self.tables.embedded_objects {
            let (place, address) =
                (start + embedded.offset as usize, self.objects[embedded.object as usize].load(Relaxed));
            // SAFETY: the offset is that of an immediate of this width in the code.
            unsafe {
                if embedded.is_compressed {
                    (place as *mut u32).write_unaligned(layout::compress(address));
                } else {
                    (place as *mut usize).write_unaligned(address);
                }
            }
        }
    }

    fn holds_young_objects(&self) -> bool {
        self.objects.iter().any(|object| heap::is_young(object.load(Relaxed)))
    }
}

/// Optimized code in the cache.
#[derive(Clone, Copy)]
pub struct Installed {
    pub start: usize,
    pub code: Kept<OptimizedCode>,
}

impl Installed {
    pub fn of(blob: Kept<Blob>) -> Option<Self> {
        let code =
            blob.try_part(|blob| if let Content::Optimized(code) = &blob.content { Some(code) } else { None })?;
        Some(Self { start: blob.range.start, code })
    }

    /// The scopes of a site, innermost first.
    pub fn scopes(self, site: Kept<Site>) -> impl Iterator<Item = Scope> {
        let scope = move |index: u32| self.code.tables.scopes[index as usize];
        std::iter::successors(Some(scope(site.scope)), move |inner| inner.caller.map(scope))
    }

    pub fn entry(self) -> usize {
        self.start + self.code.entry as usize
    }
}

struct Registry {
    all: Vec<Installed>,
    /// Only this code has to be looked at in a nursery collection.
    with_young_objects: Vec<Installed>,
    /// By the subjects of their dependencies.
    dependents: BTreeMap<u32, Vec<Installed>>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { all: Vec::new(), with_young_objects: Vec::new(), dependents: BTreeMap::new() });

/// Puts code into the cache, unless that is full. Nothing calls it yet.
pub fn install(
    t: &Thread,
    id: u32,
    method: MethodRef,
    osr_bci: Option<u16>,
    compiled: Compiled,
    classes: Box<[ClassRef]>,
) -> Option<Installed> {
    let Compiled { version, code, entry, value_entries, frame_size, tables, objects, dependencies, .. } = compiled;
    let objects = objects.iter().map(|object| object.get(t).address().into()).collect();
    let first_sites = (0..code.bytes.len() as u32 / SITE_STRETCH + 2)
        .map(|stretch| tables.sites.partition_point(|site| site.offset < stretch * SITE_STRETCH) as u32)
        .collect();
    let content = OptimizedCode {
        id,
        method,
        osr_bci,
        version,
        entry,
        value_entries,
        frame_size,
        tables,
        first_sites,
        objects,
        classes,
        dependencies: dependencies.into_iter().map(|dependency| dependency.owned_by_code(t)).collect(),
        is_retired: false.into(),
        late_samples: 0.into(),
        is_invalid: false.into(),
        anchor: OnceLock::new(),
    };
    let installed = Installed::of(cache::install(&code, Content::Optimized(content))?)?;
    installed.code.embed_objects(installed.start);
    let mut registry = REGISTRY.lock();
    registry.all.push(installed);
    for subject in installed.code.dependencies.iter().filter_map(Dependency::subject) {
        registry.dependents.entry(subject).or_default().push(installed);
    }
    if installed.code.holds_young_objects() {
        registry.with_young_objects.push(installed);
    }
    Some(installed)
}

pub fn all() -> Vec<Installed> {
    REGISTRY.lock().all.clone()
}

/// The code that assumes something about the classes or methods at these addresses.
pub fn dependents_of(subjects: impl Iterator<Item = u32>) -> Vec<Installed> {
    let registry = REGISTRY.lock();
    subjects.filter_map(|subject| registry.dependents.get(&subject)).flatten().copied().collect()
}

/// `forget` is shown the addresses of each piece before they can be used again.
///
/// # Safety
/// The world is stopped, the code is retired, no frame holds it and its direct calls are unlinked.
pub unsafe fn free(dead: &[Installed], forget: fn(&Range<usize>)) {
    let starts: hashbrown::HashSet<usize> = dead.iter().map(|installed| installed.start).collect();
    let registry = &mut *REGISTRY.lock();
    for list in
        [&mut registry.all, &mut registry.with_young_objects].into_iter().chain(registry.dependents.values_mut())
    {
        list.retain(|installed| !starts.contains(&installed.start));
    }
    registry.dependents.retain(|_, list| !list.is_empty());
    for blob in starts.into_iter().filter_map(cache::find) {
        // SAFETY: the caller's promise.
        unsafe { cache::free(blob, forget) };
    }
}

pub fn visit_constants(scope: roots::Scope, visit: &mut dyn FnMut(&mut usize)) {
    let registry = &mut *REGISTRY.lock();
    let mut young = std::mem::take(&mut registry.with_young_objects);
    if scope == roots::Scope::Everything {
        young.clone_from(&registry.all);
    }
    young.retain(|installed| {
        let mut has_moved = false;
        for object in &installed.code.objects {
            let mut address = object.load(Relaxed);
            visit(&mut address);
            has_moved |= object.swap(address, Relaxed) != address;
        }
        if has_moved {
            installed.code.embed_objects(installed.start);
        }
        installed.code.holds_young_objects()
    });
    registry.with_young_objects = young;
}

/// Why optimized code gave up, or what was seen to happen at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    NullCheck,
    RangeCheck,
    DivisionByZero,
    ClassCast,
    ArrayStore,
    /// A branch or case that the profile had not seen was taken.
    Unreached,
    /// An object's class was not among those in the profile.
    TypeProfile,
    /// A reference that the profile had never seen null was null.
    NullProfile,
    /// Something happened that the profile of this calling context had not seen.
    Context,
    Unlinked,
    Uninitialized,
    /// An intrinsic met arguments that it leaves to the method itself.
    Intrinsic,
    /// A check that was moved out of a loop failed.
    LoopPredicate,
    /// The check of a counted loop's indices, before the loop, failed.
    RangePredicate,
    UnbalancedMonitors,
    /// A value, or a flat array, turned up where none had.
    Value,
    /// A variable of the Vector API changed its class from one trip of a loop to the next.
    Species,
    /// Code with probes was run for a tool, by a thread that is silent.
    Silent,
    /// The exception handler that starts here was entered.
    Handler,
}

/// The optimized code that a hot method gets, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    #[default]
    First,
    /// It fills a profile for each calling context.
    Counting,
    /// It is made from those profiles.
    Refined,
}

/// What the optimizing compiler is asked for.
#[derive(Clone, Copy)]
pub struct Request {
    pub id: u32,
    pub method: MethodRef,
    /// The loop header at which the code takes over a running baseline frame.
    pub osr_bci: Option<u16>,
    /// Asked for refined code, the compiler may find that it has to count more first.
    pub version: Version,
}

impl OptimizedCode {
    pub fn request(&self) -> Request {
        Request { id: self.id, method: self.method, osr_bci: self.osr_bci, version: self.version }
    }
}
