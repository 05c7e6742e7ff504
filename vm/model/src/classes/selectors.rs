//! Interface calls and interface type checks in constant time.
//!
//! A *selector* numbers a question: "which method implements this interface method?" or "are you a subtype of this?".
//! Each class caches its answers in a hash table that generated code probes. Tables are filled on demand, so linking a
//! class builds nothing, and negative answers are as fast as positive ones.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use derny_base::memory::metadata::MetaSlice;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::liveness::Liveness;
use super::{Class, ClassRef, MethodRef, lookup};
use crate::errors::JavaError;

/// An entry is at most this many slots from its home.
pub const PROBES: usize = 4;
/// A table grows to keep an entry in its home slot, until it is this much larger than its content.
const SPARSEST: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Subtype(u32),
    Method { interface: ClassRef, method: MethodRef },
}

impl Question {
    /// The type that is asked about. It keeps all else that the question names.
    fn subject(self) -> ClassRef {
        match self {
            // SAFETY: `for_type` is given the addresses of classes, and their questions go before they do.
            Question::Subtype(class) => unsafe { Class::at(class) },
            Question::Method { interface, .. } => interface,
        }
    }
}

#[derive(Default)]
struct Questions {
    /// `None` where the question's class has been unloaded.
    by_number: Vec<Option<Question>>,
    vacant: Vec<usize>,
    numbers: HashMap<Question, u32>,
}

static QUESTIONS: LazyLock<Mutex<Questions>> = LazyLock::new(Mutex::default);

/// Selectors are multiples of 8, so that masking one gives the offset of its home slot.
fn number(question: Question) -> u32 {
    let questions = &mut *QUESTIONS.lock();
    *questions.numbers.entry(question).or_insert_with(|| {
        let index = questions.vacant.pop().unwrap_or_else(|| {
            questions.by_number.push(None);
            questions.by_number.len() - 1
        });
        questions.by_number[index] = Some(question);
        8 * (index as u32 + 1)
    })
}

fn question(selector: u32) -> Question {
    QUESTIONS.lock().by_number[index_of(selector)].expect("whatever holds a selector keeps its class")
}

fn index_of(selector: u32) -> usize {
    selector as usize / 8 - 1
}

pub(super) fn subject(selector: u32) -> ClassRef {
    question(selector).subject()
}

/// Frees the numbers of the questions about dead classes, and takes the answers to them out of the `live` classes.
pub fn forget_dead(live: &[ClassRef], liveness: Liveness) {
    let Questions { by_number, vacant, numbers } = &mut *QUESTIONS.lock();
    let vacant_before = vacant.len();
    for (_, selector) in numbers.extract_if(|question, _| !liveness.has_class(question.subject())) {
        by_number[index_of(selector)] = None;
        vacant.push(index_of(selector));
    }
    for class in live.iter().filter(|_| vacant.len() > vacant_before) {
        for slot in class.selectors.tables.lock().last().map_or(&[][..], |table| table) {
            let selector = slot.load(Relaxed) as u32;
            if selector != 0 && by_number[index_of(selector)].is_none() {
                slot.store(0, Relaxed);
            }
        }
    }
}

pub(super) fn for_type(class: u32) -> u32 {
    number(Question::Subtype(class))
}

pub(super) fn for_method(interface: ClassRef, method: MethodRef) -> u32 {
    number(Question::Method { interface, method })
}

/// The method that a receiver of `class` runs for a method's selector.
pub fn select(class: ClassRef, selector: u32) -> Result<MethodRef, JavaError> {
    let Question::Method { interface, method } = question(selector) else { unreachable!("the selector is a type's") };
    lookup::select_for_interface(class, interface, method)
}

/// Works out and caches an answer: a method's address, or whether the class is a subtype. `None` for a call that
/// cannot be made.
pub fn answer(class: ClassRef, selector: u32) -> Option<u32> {
    let answer = match question(selector) {
        question @ Question::Subtype(_) => class.is_subtype_of(question.subject()).into(),
        Question::Method { .. } => select(class, selector).ok()?.address(),
    };
    class.selectors.insert(u64::from(answer) << 32 | u64::from(selector));
    Some(answer)
}

/// Each slot holds a selector in its low half and the answer in its high half. Readers load `mask` before `table`.
#[repr(C)]
pub(crate) struct SelectorTable {
    pub mask: AtomicU32,
    pub table: AtomicU32,
    /// The current table is last. Generated code may still be reading the others.
    tables: Mutex<Vec<MetaSlice<AtomicU64>>>,
}

impl Default for SelectorTable {
    fn default() -> Self {
        static EMPTY: LazyLock<MetaSlice<AtomicU64>> = LazyLock::new(|| empty_table(1));
        Self { mask: 0.into(), table: EMPTY.address().into(), tables: Mutex::default() }
    }
}

/// Probing does not wrap around, so some slots follow the last home.
fn empty_table(homes: usize) -> MetaSlice<AtomicU64> {
    MetaSlice::from_fn(homes + PROBES - 1, |_| AtomicU64::new(0))
}

fn place(table: &[AtomicU64], entry: u64, probes: usize) -> bool {
    let home = entry as u32 as usize / 8 % (table.len() + 1 - PROBES);
    let slot = table[home..home + probes].iter().find(|slot| [0, entry].contains(&slot.load(Relaxed)));
    slot.map(|slot| slot.store(entry, Release)).is_some()
}

impl SelectorTable {
    fn insert(&self, entry: u64) {
        let mut tables = self.tables.lock();
        let current = tables.last().map_or(&[][..], |table| table);
        let mut entries: Vec<u64> = current.iter().map(|slot| slot.load(Relaxed)).filter(|&held| held != 0).collect();
        entries.push(entry);
        let probes = |homes: usize| if homes < SPARSEST * entries.len() { 1 } else { PROBES };
        let mut homes = (current.len() + 1).saturating_sub(PROBES);
        if homes > 0 && place(current, entry, probes(homes)) {
            return;
        }
        let table = loop {
            homes = (2 * homes).max(4);
            let table = empty_table(homes);
            if entries.iter().all(|&entry| place(&table, entry, probes(homes))) {
                break table;
            }
        };
        self.table.store(table.address(), Release);
        self.mask.store(8 * (homes as u32 - 1), Release);
        tables.push(table);
    }
}
