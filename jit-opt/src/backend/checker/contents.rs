//! Which values each register and each word of the spill area is sure to hold at one point.

use std::ops::Range;

use smallvec::SmallVec;

use crate::backend::constraints::{RegisterSet, bit};
use crate::backend::places::Place;
use crate::backend::slots::words_of;
use crate::ir::{NodeId, Ty};

const REGISTERS: usize = RegisterSet::BITS as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Held {
    pub value: NodeId,
    /// The instruction at which the object may have moved while this copy was left as it was.
    pub stale_since: Option<NodeId>,
}

/// One place may hold several values, as when a phi has just taken over its input.
pub type Values = SmallVec<[Held; 2]>;

pub fn only(value: NodeId) -> Values {
    Values::from_slice(&[Held { value, stale_since: None }])
}

/// Keeps what `others` holds too, and says whether that lost anything.
pub fn intersect(values: &mut Values, others: &Values) -> bool {
    let mut has_changed = false;
    values.retain(|held| {
        let Some(other) = others.iter().find(|other| other.value == held.value) else {
            has_changed = true;
            return false;
        };
        has_changed |= held.stale_since.is_none() && other.stale_since.is_some();
        held.stale_since = held.stale_since.or(other.stale_since);
        true
    });
    has_changed
}

#[derive(Clone)]
pub struct Contents {
    /// The registers, and then the words by their depth.
    cells: Vec<Values>,
    /// The registers that still hold what a caller, a callee or the unwinder has left in them.
    pub delivered: RegisterSet,
}

fn cells_of(place: Place, ty: Ty) -> Range<usize> {
    match place {
        Place::Register(register) => register.into()..usize::from(register) + 1,
        Place::Slot(depth) => REGISTERS + (depth - words_of(ty)) as usize..REGISTERS + depth as usize,
    }
}

impl Contents {
    pub fn at_entry(words: u32) -> Self {
        Self { cells: vec![Values::new(); REGISTERS + words as usize], delivered: !0 }
    }

    pub fn get(&self, place: Place, ty: Ty) -> Values {
        let cells = &self.cells[cells_of(place, ty)];
        let mut values = Values::from_slice(&cells[0]);
        cells[1..].iter().for_each(|others| _ = intersect(&mut values, others));
        values
    }

    pub fn set(&mut self, place: Place, ty: Ty, values: Values) {
        self.cells[cells_of(place, ty)].fill(values);
        if let Place::Register(register) = place {
            self.delivered &= !bit(register);
        }
    }

    pub fn overwrite(&mut self, mut registers: RegisterSet) {
        self.delivered &= !registers;
        while registers != 0 {
            self.cells[registers.trailing_zeros() as usize].clear();
            registers &= registers - 1;
        }
    }

    /// Marks as stale each copy of a value that `moves` but for those in `map`.
    pub fn collect(&mut self, at: NodeId, map: &[Place], moves: impl Fn(NodeId) -> bool) {
        let updated: SmallVec<[usize; 16]> = map.iter().map(|&place| cells_of(place, Ty::Ref).start).collect();
        for (index, values) in self.cells.iter_mut().enumerate() {
            for held in values.iter_mut().filter(|held| held.stale_since.is_none() && moves(held.value)) {
                held.stale_since = (!updated.contains(&index)).then_some(at);
            }
        }
        self.delivered = 0;
    }

    /// Gives each phi, in place of its old value, the places of its input.
    pub fn define_phis(&mut self, inputs: &[(NodeId, NodeId)]) {
        for values in self.cells.iter_mut().filter(|values| !values.is_empty()) {
            let before = std::mem::take(values);
            for held in before {
                values.extend(inputs.iter().all(|&(phi, _)| phi != held.value).then_some(held));
                let fed = inputs.iter().filter(|&&(_, input)| input == held.value);
                values.extend(fed.map(|&(value, _)| Held { value, ..held }));
            }
        }
    }

    /// Keeps what holds on another way in too, and says whether that lost anything.
    pub fn merge(&mut self, other: &Contents) -> bool {
        let has_changed = self.delivered & !other.delivered != 0;
        self.delivered &= other.delivered;
        self.cells
            .iter_mut()
            .zip(&other.cells)
            .fold(has_changed, |so_far, (ours, theirs)| intersect(ours, theirs) | so_far)
    }
}
