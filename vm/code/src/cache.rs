//! The code cache: where generated code lies, and which piece an address belongs to.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use derny_base::emergencies::fatal;
use derny_base::memory;
use derny_base::memory::{CODE, FreeList, Frontier, HUGE_PAGE};
use derny_base::options::flags;
use derny_model::Kept;
use derny_model::classes::MethodRef;
use parking_lot::Mutex;

use crate::baseline::BaselineCode;
use crate::notes::Notes;
use crate::optimized::OptimizedCode;
use crate::{observers, resting};

/// Code starts on a cache line.
const GRANULE: usize = 64;
/// Compiled methods leave this much for the stubs and adapters without which no method can run.
const STUB_RESERVE: usize = 8 << 20;

/// Machine code that does not yet know its address.
#[derive(Default)]
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// The offsets of 32-bit displacements, each with the address that it has to reach.
    pub relative: Vec<(u32, u32)>,
    /// The offsets of 32-bit words that hold an offset in this code, and are to hold its address.
    pub absolute: Vec<u32>,
    pub notes: Notes,
}

#[expect(
    clippy::large_enum_variant,
    reason = "a blob is boxed already, and each stack walk would follow another pointer"
)]
pub enum Content {
    Stub(String),
    Interpreter,
    /// Code through which the interpreter calls; a frame that is here has given its arguments away.
    InterpreterCall,
    NativeWrapper(MethodRef),
    Baseline(BaselineCode),
    Optimized(OptimizedCode),
}

/// One piece of code in the cache.
pub struct Blob {
    pub range: Range<usize>,
    pub content: Content,
}

impl Blob {
    pub fn name(&self) -> String {
        match &self.content {
            Content::Stub(name) => format!("stub {name}"),
            Content::Interpreter => "interpreter".into(),
            Content::InterpreterCall => "interpreter call".into(),
            Content::NativeWrapper(method) => format!("native {method}"),
            Content::Baseline(code) => format!("baseline {}", code.method),
            Content::Optimized(code) => {
                format!("optimized {}{}", code.method, if code.osr_bci.is_some() { " (osr)" } else { "" })
            }
        }
    }

    pub fn baseline(&self) -> Option<&BaselineCode> {
        if let Content::Baseline(code) = &self.content { Some(code) } else { None }
    }

    pub fn offset_of(&self, pc: usize) -> u32 {
        (pc - self.range.start) as u32
    }
}

/// Optimized code has a region of its own, so that what is hot lies close together.
struct Region {
    unused: Range<usize>,
    committed: Frontier,
    free: FreeList,
}

impl Region {
    /// Leaves the last `reserve` bytes of the region alone.
    fn allocate(&mut self, size: usize, reserve: usize) -> Option<usize> {
        if let Some(rest) = self.free.take(size) {
            return Some(rest.end);
        }
        let block = self.unused.start;
        (size + reserve <= self.unused.len()).then_some(())?;
        let commit = |part: Range<usize>| {
            let entries = owners(&part).as_ptr_range();
            memory::commit(entries.start.addr()..entries.end.addr()).and_then(|()| memory::commit(part))
        };
        self.committed.advance(block + size, commit).ok()?;
        self.unused.start += size;
        Some(block)
    }
}

struct Cache {
    regions: [Region; 2],
    used: usize,
    /// Baseline code and native wrappers, in use or not. They last as long as their method.
    of_methods: Vec<(MethodRef, Kept<Blob>)>,
}

const MIDDLE: usize = CODE.start + (CODE.end - CODE.start) / 2;

static CACHE: Mutex<Cache> = Mutex::new(Cache {
    regions: [
        Region { unused: CODE.start..MIDDLE, committed: Frontier::at(CODE.start), free: FreeList::new() },
        Region { unused: MIDDLE..CODE.end, committed: Frontier::at(MIDDLE), free: FreeList::new() },
    ],
    used: 0,
    of_methods: Vec::new(),
});

/// The blob of each granule. It is read without a lock, by signal handlers too.
static OWNERS: OnceLock<&[AtomicPtr<Blob>]> = OnceLock::new();

pub fn reserve() -> Result<(), String> {
    for region in &mut CACHE.lock().regions {
        region.unused = memory::affordable(region.unused.clone());
        memory::reserve(region.unused.clone(), "the code cache")?;
        // Small programs stay small: only what lies past their needs gets huge pages.
        memory::prefer_huge_pages(region.unused.start.max(CODE.start + HUGE_PAGE)..region.unused.end);
    }
    let granules = CODE.len() / GRANULE;
    let start = memory::reserve_anywhere(8 * granules, "the code map")?;
    // SAFETY: the mapping is zeroed, has this size and is never unmapped. Entries are committed with their code.
    OWNERS.get_or_init(|| unsafe { std::slice::from_raw_parts(start as *const _, granules) });
    Ok(())
}

fn owners(range: &Range<usize>) -> &'static [AtomicPtr<Blob>] {
    let all = OWNERS.get().expect("the cache is initialized");
    &all[(range.start - CODE.start) / GRANULE..(range.end - CODE.start).div_ceil(GRANULE)]
}

/// The code that holds `pc`.
#[inline]
pub fn find(pc: usize) -> Option<Kept<Blob>> {
    let owner = OWNERS.get()?.get(pc.checked_sub(CODE.start)? / GRANULE)?;
    // SAFETY: a blob is freed only once no frame holds it, and then it is taken out of the map.
    unsafe { owner.load(Acquire).as_ref().map(|blob| Kept::new(blob)) }
}

/// The bytes of code in the cache.
pub fn used() -> usize {
    CACHE.lock().used
}

/// Gives `None` when the cache is full.
pub fn install(code: &Assembled, content: Content) -> Option<Kept<Blob>> {
    // One spare byte, so that the return address of a call at the very end still lies in the blob.
    let size = (code.bytes.len() + 1).next_multiple_of(GRANULE);
    let mut cache = CACHE.lock();
    let region = usize::from(matches!(content, Content::Optimized(_)));
    let start = match content {
        Content::Baseline(_) | Content::Optimized(_) if cache.used + size > flags().code_cache_size => return None,
        Content::Baseline(_) | Content::Optimized(_) => cache.regions[region].allocate(size, STUB_RESERVE)?,
        _ => cache.regions.iter_mut().find_map(|region| region.allocate(size, 0))?,
    };
    cache.used += size;
    // SAFETY: the block was just allocated, and no thread runs it yet.
    let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, code.bytes.len()) };
    bytes.copy_from_slice(&code.bytes);
    let mut edit = |offset: u32, change: &dyn Fn(u32) -> u32| {
        let word = bytes[offset as usize..].first_chunk_mut().expect("relocations lie in the code");
        *word = change(u32::from_le_bytes(*word)).to_le_bytes();
    };
    for &(offset, target) in &code.relative {
        edit(offset, &|_| target.wrapping_sub(start as u32 + offset + 4));
    }
    for &offset in &code.absolute {
        edit(offset, &|target| target + start as u32);
    }
    let blob = Kept::from_box(Box::new(Blob { range: start..start + size, content }));
    owners(&blob.range).iter().for_each(|owner| owner.store(Kept::as_ptr(blob).cast_mut(), Release));
    if let Content::Baseline(BaselineCode { method, .. }) | Content::NativeWrapper(method) = blob.content {
        cache.of_methods.push((method, blob));
    }
    Some(blob)
}

/// Frees the baseline code and native wrappers of the methods that are dead, and gives those of the others.
/// `forget` is shown the addresses of each piece before they can be used again.
///
/// # Safety
/// No frame holds a dead method, and nothing can call one.
pub unsafe fn free_code_of(is_dead: impl Fn(MethodRef) -> bool, forget: fn(&Range<usize>)) -> Vec<Kept<Blob>> {
    let dead: Vec<_> = CACHE.lock().of_methods.extract_if(.., |(method, _)| is_dead(*method)).collect();
    // SAFETY: the caller's promise.
    dead.into_iter().for_each(|(_, blob)| unsafe { free(blob, forget) });
    CACHE.lock().of_methods.iter().map(|&(_, blob)| blob).collect()
}

/// Installs code that the VM cannot run without, and gives its address.
pub fn install_essential(code: &Assembled, content: Content) -> usize {
    let blob = install(code, content).unwrap_or_else(|| fatal("the code cache has no room for another stub"));
    observers::announce(&blob, code.bytes.len(), &code.notes, None);
    blob.range.start
}

/// # Safety
/// No frame holds the code, nothing can enter it, and `blob` is not used again.
pub(crate) unsafe fn free(blob: Kept<Blob>, forget: fn(&Range<usize>)) {
    observers::notify(|observer| observer.freed(&blob));
    forget(&blob.range);
    crate::frames::shapes::forget_all();
    owners(&blob.range).iter().for_each(|owner| owner.store(std::ptr::null_mut(), Release));
    CACHE.lock().used -= blob.range.len();
    for range in resting::exchange(blob.range.clone()) {
        CACHE.lock().regions[usize::from(range.start >= MIDDLE)].free.add(range);
    }
    // SAFETY: `install` leaked this box.
    drop(unsafe { Kept::into_box(blob) });
}
