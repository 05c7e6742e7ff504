//! What tiering knows about one method: its code in each tier, its profile, and the guesses that went wrong in it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

use derny_code::cache::{Blob, Content};
use derny_code::optimized::{Installed, Reason};
use derny_code::stubs;
use derny_code::values::entries::{ValueEntries, null_checking_entry};
use derny_code::values::{Scalarized, null_free_arguments};
use derny_model::Kept;
use derny_model::classes::{Body, MethodRef};
use easy_ext::ext;
use parking_lot::Mutex;

use super::profile::Profile;
use super::refinement::Refinement;
use crate::interpreter;

/// An optimized call site whose displacement follows the method's code.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Caller {
    pub displacement: usize,
    pub trampoline: usize,
}

#[derive(Default)]
pub(super) struct State {
    pub baseline: Option<Kept<Blob>>,
    pub optimized: Option<Installed>,
    pub osr: Vec<Installed>,
    /// The compilations that are waiting or under way: `None` for the whole method, else a loop header.
    pub requested: Vec<Option<u16>>,
    /// The same, for those that the optimizing compiler has refused.
    pub refused: Vec<Option<u16>>,
    pub baseline_refused: bool,
    /// How often optimized code of this method has been thrown away for a wrong guess.
    pub retirements: u32,
    /// The profile's counts of calls and loops when that last happened.
    pub counts_at_retirement: (u32, u32),
    pub refinement: Refinement,
    /// The bytes of the first version of its optimized code.
    pub optimized_size: Option<usize>,
    pub callers: Vec<Caller>,
    null_checking_entry: OnceLock<usize>,
}

#[derive(Default)]
pub struct MethodTiering {
    pub(super) profile: OnceLock<Profile>,
    pub(super) state: Mutex<State>,
    history: Mutex<Vec<(u16, Reason)>>,
}

#[ext(Tiered)]
impl Body {
    pub fn tiering(&self) -> &MethodTiering {
        self.tiering.get_or_init(MethodTiering::default)
    }
}

impl MethodTiering {
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.get()
    }

    /// Says whether this is news.
    pub(crate) fn record(&self, bci: usize, reason: Reason) -> bool {
        let (mut history, event) = (self.history.lock(), (bci as u16, reason));
        let is_new = !history.contains(&event);
        if is_new {
            history.push(event);
        }
        is_new
    }

    /// Whether a guess of this sort has failed at `bci`, or would have.
    pub fn has_seen(&self, bci: usize, reason: Reason) -> bool {
        self.history.lock().contains(&(bci as u16, reason))
    }

    /// The bytes of the first version of the method's optimized code, if it has any.
    pub fn optimized_size(&self) -> Option<usize> {
        let state = self.state.lock();
        state.optimized.and(state.optimized_size)
    }
}

impl Caller {
    pub fn point_at(self, compiled_entry: Option<usize>) {
        let displacement = compiled_entry.unwrap_or(self.trampoline).wrapping_sub(self.displacement + 4);
        // SAFETY: the word is a live call's displacement. It lies within one 16-byte block, so this one store changes
        // it atomically for the processors that are running the code.
        unsafe { std::arch::asm!("mov dword ptr [{}], {:e}", in(reg) self.displacement, in(reg) displacement) };
    }
}

impl State {
    /// The checked and the verified entry of the best compiled code.
    pub fn compiled_entries(&self) -> Option<(usize, usize)> {
        match (self.optimized, self.baseline.as_deref().map(|blob| (blob.range.start, &blob.content))) {
            (Some(installed), _) => Some((installed.start, installed.entry())),
            (None, Some((start, Content::Baseline(code)))) => {
                let checked = code.value_entries.map_or(0, |entries| entries.checked_by_reference);
                Some((start + checked as usize, start + code.verified_entry as usize))
            }
            _ => None,
        }
    }

    /// The start of the best compiled code, with its entries for scalarized calls.
    fn value_entries(&self) -> Option<(usize, ValueEntries)> {
        match (self.optimized, self.baseline.as_deref().map(|blob| (blob.range.start, &blob.content))) {
            (Some(installed), _) => Some((installed.start, installed.code.value_entries?)),
            (None, Some((start, Content::Baseline(code)))) => Some((start, code.value_entries?)),
            _ => None,
        }
    }

    /// The interpreter's entry for the method, behind the check of its null-free arguments if it has any.
    fn interpreted_entry(&self, method: MethodRef) -> usize {
        let entry = interpreter::method_entry(method);
        match null_free_arguments(method).is_empty() {
            true => entry,
            false => *self.null_checking_entry.get_or_init(|| null_checking_entry(method, entry)),
        }
    }

    /// Sends all calls of `method` to its best code.
    pub fn update_entries(&self, method: MethodRef) {
        if crate::watcher::has_replaced(method) {
            return;
        }
        let compiled = self.compiled_entries();
        let (checked, verified) = compiled.unwrap_or_else(|| (stubs().checked_entry, self.interpreted_entry(method)));
        method.existing_convention().inspect(|convention| convention.lead_to(self.value_entries()));
        method.checked_entry.store(checked, Relaxed);
        method.entry.store(verified, Release);
        self.callers.iter().for_each(|caller| caller.point_at(compiled.map(|entries| entries.1)));
    }
}
