//! The live detector's algorithm, on a trace.

use hashbrown::HashMap;

use super::analysis::{Access, Analysis, Label, Named, Synchronization, Variables};
use crate::memory_model::order::Edge;
use crate::races::algorithm::{Absent, Accessor, Actor, Earlier, Epoch, Generation, Operation, PlainObject, Snapshot};
use crate::races::edges::Edges;
use crate::races::finals::Excuses;

pub const ANALYSIS: Named = Named { name: "hb", samples: true, new: HappensBefore::boxed };

/// A trace does not say how long an array is, so each so many elements count as an object.
const PIECE_LENGTH: u32 = 32;

struct HappensBefore {
    edges: Edges,
    objects: Objects,
    threads: HashMap<u32, ThreadState>,
    /// By the id of the `Thread`.
    starting: HashMap<u32, Absent>,
}

struct ThreadState {
    actor: Actor,
    excuses: Excuses,
}

#[derive(PartialEq, Eq, Hash)]
enum Piece {
    Field(u32),
    Elements(u32),
    Clocks(usize),
}

#[derive(Default)]
struct Objects {
    pieces: HashMap<u32, HashMap<Piece, PlainObject>>,
    /// By the number of each piece that has ever been.
    is_dead: Vec<bool>,
    /// The numbers of dead pieces, whose shadows have not been freed yet, and of those whose shadows have.
    dying: Vec<usize>,
    unused: Vec<usize>,
}

impl Objects {
    fn get(&mut self, id: u32, piece: Piece) -> &PlainObject {
        let length = if let Piece::Elements(_) = piece { PIECE_LENGTH as usize } else { 0 };
        self.pieces.entry(id).or_default().entry(piece).or_insert_with(|| {
            let number = self.unused.pop().unwrap_or(self.is_dead.len());
            self.is_dead.resize(self.is_dead.len().max(number + 1), false);
            self.is_dead[number] = false;
            PlainObject::new(number, length.max(1), length)
        })
    }
}

struct Checking {
    label: Label,
    races: Vec<(usize, Earlier)>,
}

impl Accessor for Checking {
    fn stack(&mut self, _: Epoch) -> u64 {
        u64::from(self.label.thread) << 32 | u64::from(self.label.site)
    }

    fn thread_name(&mut self) -> String {
        String::new()
    }

    fn raced(&mut self, variable: usize, earlier: Earlier) {
        self.races.push((variable, earlier));
    }
}

impl ThreadState {
    fn new(actor: Actor) -> Self {
        Self { actor, excuses: Excuses::default() }
    }

    /// A trace has no links between objects, so a final field may lead to any.
    fn excuse(&mut self, object: u32, frozen: Snapshot) {
        self.excuses.note(object as usize, frozen, |_, _: &mut dyn FnMut(usize)| ());
    }
}

impl HappensBefore {
    fn boxed() -> Result<Box<dyn Analysis>, String> {
        let (objects, threads, starting) = Default::default();
        Ok(Box::new(Self { edges: Edges::new()?, objects, threads, starting }))
    }

    fn parts(&mut self, thread: u32) -> (&Edges, &mut ThreadState, &mut Objects) {
        let thread = self.threads.entry(thread).or_insert_with(|| ThreadState::new(self.edges.detector.new_actor()));
        (&self.edges, thread, &mut self.objects)
    }
}

impl Analysis for HappensBefore {
    fn access(&mut self, access: &Access, raced: &mut dyn FnMut(usize, Label)) {
        let &Access { label, object, kind, is_sampled, .. } = access;
        let (edges, thread, objects) = self.parts(label.thread);
        let mut check = |piece, first: u32, variables: std::ops::Range<u32>| {
            let (mut checking, variables) =
                (Checking { label, races: Vec::new() }, variables.start as usize..variables.end as usize);
            let operation = Operation { kind, is_sampled };
            edges.detector.access(&mut thread.actor, &objects.get(object, piece), variables, operation, &mut checking);
            for (index, Earlier { is_write, epoch, stack }) in checking.races {
                let is_read = is_write && !kind.is_write();
                let is_static = matches!(access.variables, Variables::Field { is_static: true, .. });
                if !(is_read && !is_static && thread.excuses.may_cover(epoch)) {
                    raced(first as usize + index, Label { thread: (stack >> 32) as u32, site: stack as u32, is_write });
                }
                if is_read && access.holds_library_object {
                    thread.excuse(object, Snapshot::up_to(epoch));
                }
            }
        };
        match &access.variables {
            _ if !access.is_checked => {}
            &Variables::Field { offset, .. } => check(Piece::Field(offset), 0, 0..1),
            Variables::Elements(indices) => {
                let start = indices.start - indices.start % PIECE_LENGTH;
                for first in (start..indices.end).step_by(PIECE_LENGTH as usize) {
                    let variables = indices.start.saturating_sub(first)..PIECE_LENGTH.min(indices.end - first);
                    check(Piece::Elements(first), first, variables);
                }
            }
        }
    }

    fn synchronize(&mut self, Synchronization { thread, edge, is_quiet, .. }: Synchronization) {
        let (edges, ThreadState { actor, .. }, objects) = self.parts(thread);
        let Edge { kind, is_acquire, object, offset } = edge;
        // Each offset is a piece, so that a large array needs no table of clocks.
        let piece = object.map(|id| objects.get(id, Piece::Clocks(offset)));
        let started = edges.synchronize(actor, Edge { kind, is_acquire, object: piece, offset }, None, || is_quiet);
        // Which threads are still to come is not known, so none may think that it is alone.
        edges.detector.set_contender(actor, false);
        self.starting.extend(object.zip(started.map(|absent| *absent)));
    }

    fn begin(&mut self, thread: u32, object: u32) {
        let actor = self.starting.remove(&object).map(|absent| self.edges.detector.settle(absent));
        self.threads.extend(actor.map(|actor| (thread, ThreadState::new(actor))));
    }

    fn freeze(&mut self, thread: u32, object: u32) {
        let (edges, thread, objects) = self.parts(thread);
        edges.detector.freeze(&mut thread.actor, &objects.get(object, Piece::Clocks(0)));
    }

    fn read_final(&mut self, thread: u32, object: u32) {
        let (edges, thread, objects) = self.parts(thread);
        if let Some(frozen) = edges.detector.unheard_freeze(&mut thread.actor, &objects.get(object, Piece::Clocks(0))) {
            thread.excuse(object, frozen);
        }
    }

    fn collected(&mut self, has_pending_references: bool) {
        if has_pending_references {
            self.edges.references_pending();
        }
        let Objects { is_dead, dying, unused, .. } = &mut self.objects;
        if dying.len() > (is_dead.len() - unused.len()) / 2 {
            let survivor =
                |address| (!is_dead[PlainObject::number_at(address)]).then_some((address, Generation::Young));
            // SAFETY: a replay has one thread.
            unsafe { self.edges.detector.sweep(true, survivor) };
            unused.append(dying);
        }
    }

    fn died(&mut self, object: u32) {
        for piece in self.objects.pieces.remove(&object).into_iter().flat_map(HashMap::into_values) {
            self.objects.is_dead[piece.number()] = true;
            self.objects.dying.push(piece.number());
        }
    }

    fn detached(&mut self, thread: u32) {
        if let Some(mut thread) = self.threads.remove(&thread) {
            self.edges.detector.retire(&mut thread.actor);
        }
    }
}
