//! The tables that the runtime reads: for each site its scopes, its references and where its state's values are.

use std::ops::Range;
use std::sync::Arc;

use derny_vm::base::memory::metadata::MetaSlice;
use derny_vm::code::baseline::InlineCache;
use derny_vm::code::entries::Entry;
use derny_vm::code::optimized::{
    Destination, DirectCall, EmbeddedObject, LandingPad, Reason, Scope, Site, SiteKind, Source, StateValue, Tables,
};
use derny_vm::code::{optimized, stubs};
use derny_vm::model::classes::{CallTarget, MethodRef};
use derny_vm::model::handles::Global;
use derny_vm::runtime::tiering::Refusal;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Emitter;
use crate::backend::allocation::{Instruction, RegisterFile};
use crate::backend::assembler::{Label, Offsets};
use crate::backend::constraints::XMM0;
use crate::backend::places::Place;
use crate::ir::{Graph, NodeId, Op, State, Ty};

/// The tables, while offsets are still labels.
#[derive(Default)]
pub struct Recorder {
    tables: Tables,
    site_labels: Vec<Label>,
    pad_labels: Vec<Label>,
    null_checks: Vec<(Label, Label)>,
    embedded: Vec<(Label, bool, u16)>,
    direct_calls: Vec<(MethodRef, Label, Label)>,
    scope_indices: HashMap<Scope, u32>,
    number_indices: HashMap<u64, usize>,
    /// The graph's objects that the code still needs, in the order in which it numbers them.
    objects: Vec<u16>,
    /// Sites that follow each other often have the same values.
    last_values: Range<u32>,
    last_references: Range<u32>,
}

/// Appends `items` to `table`, unless they are at `last` already.
fn append_shared<T: PartialEq + Copy>(table: &mut Vec<T>, last: &mut Range<u32>, items: &[T]) -> Range<u32> {
    if items.is_empty() {
        return 0..0;
    }
    if optimized::slice(table, last) != items {
        *last = table.len() as u32..(table.len() + items.len()) as u32;
        table.extend(items);
    }
    last.clone()
}

impl Recorder {
    fn object(&mut self, index: u16) -> u16 {
        self.objects.iter().position(|&used| used == index).unwrap_or_else(|| {
            self.objects.push(index);
            self.objects.len() - 1
        }) as u16
    }

    /// The instruction that ends at `end` ends in the object's address.
    pub fn embed_object(&mut self, end: Label, is_compressed: bool, index: u16) {
        let object = self.object(index);
        self.embedded.push((end, is_compressed, object));
    }

    pub fn trampoline_to(&self, callee: MethodRef) -> Option<Label> {
        self.direct_calls.iter().find(|call| call.0 == callee).map(|call| call.2)
    }

    pub fn add_direct_call(&mut self, callee: MethodRef, return_address: Label, trampoline: Label) {
        self.direct_calls.push((callee, return_address, trampoline));
    }

    /// Gives the cache's address.
    pub fn add_inline_cache(&mut self, target: CallTarget) -> u32 {
        let cache = MetaSlice::from_fn(1, |_| InlineCache::new(target));
        let address = cache.address();
        self.tables.inline_caches.push(cache);
        address
    }

    fn number(&mut self, bits: u64) -> u16 {
        *self.number_indices.entry(bits).or_insert_with(|| {
            self.tables.numbers.push(bits);
            self.tables.numbers.len() - 1
        }) as u16
    }

    fn scope(&mut self, state: &State, caller: Option<u32>) -> u32 {
        let scope = Scope {
            method: state.method,
            bci: state.bci,
            monitors: state.locks.len() as u16,
            progress: state.progress,
            caller,
        };
        *self.scope_indices.entry(scope).or_insert_with(|| {
            self.tables.scopes.push(scope);
            self.tables.scopes.len() as u32 - 1
        })
    }

    pub fn finish(self, graph: &Graph, offsets: &Offsets) -> Result<(Tables, Vec<Arc<Global>>), Refusal> {
        let mut tables = self.tables;
        if tables.numbers.len() > usize::from(u16::MAX) {
            return Err("it has too many constants".into());
        }
        tables.sites.iter_mut().zip(self.site_labels).for_each(|(site, label)| site.offset = offsets.of(label));
        tables.landing_pads.iter_mut().zip(self.pad_labels).for_each(|(pad, label)| pad.offset = offsets.of(label));
        tables.null_checks =
            self.null_checks.iter().map(|&(access, trap)| (offsets.of(access), offsets.of(trap))).collect();
        let embedded = |&(end, is_compressed, object)| EmbeddedObject {
            offset: offsets.of(end) - if is_compressed { 4 } else { 8 },
            is_compressed,
            object,
        };
        tables.embedded_objects = self.embedded.iter().map(embedded).collect();
        let direct = |&(callee, end, trampoline)| DirectCall {
            callee,
            offset: offsets.of(end) - 4,
            trampoline: offsets.of(trampoline),
        };
        tables.direct_calls = self.direct_calls.iter().map(direct).collect();
        tables.sites.shrink_to_fit();
        tables.values.shrink_to_fit();
        tables.scopes.shrink_to_fit();
        tables.references.shrink_to_fit();
        Ok((tables, self.objects.iter().map(|&index| graph.handles[usize::from(index)].clone()).collect()))
    }
}

impl<'a> Emitter<'a> {
    /// Gives the label of code that deoptimizes with the instruction's state.
    pub fn trap(&mut self, instruction: &'a Instruction, reason: Reason) -> Label {
        if let Some(&trap) = self.twins.traps.get(&(instruction.node, reason)) {
            return trap;
        }
        let trap = self.defer(move |emitter| {
            emitter.add_to_owed(instruction, 1);
            emitter.save_vectors(instruction);
            let return_address = emitter.asm.call(stubs().runtime(Entry::Deoptimize));
            emitter.add_site(return_address, SiteKind::Trap(reason), instruction, &[]);
        });
        self.twins.traps.extend(self.twins.is_bare.then_some(((instruction.node, reason), trap)));
        trap
    }

    /// If the instruction stands in for a null check, the next machine instruction is the one that faults.
    pub fn next_may_fault(&mut self, instruction: &'a Instruction) {
        let instruction = self.twins.unchecked.take().unwrap_or(instruction);
        if let Some(reason) = self.graph[instruction.node].checks_null {
            let trap = self.trap(instruction, reason);
            self.tables.null_checks.push((self.asm.here(), trap));
        }
    }

    fn source_at(&self, place: Place) -> Source {
        match place {
            Place::Slot(depth) => Source::Stack((self.inherited_words + depth) as u16),
            Place::Register(register @ XMM0..) => Source::FloatRegister(register - XMM0),
            Place::Register(register) => Source::Register(register),
        }
    }

    fn source(&mut self, registers: &RegisterFile, innermost: &State, value: NodeId) -> Source {
        match self.graph[value].op {
            Op::Constant(bits) => Source::Number(self.tables.number(bits as u64)),
            Op::Class(class) => Source::Number(self.tables.number(class.address().into())),
            Op::Method(method) => Source::Number(self.tables.number(method.address().into())),
            Op::Odd(address) => Source::Number(self.tables.number(address.into())),
            Op::Object(index) => Source::Object(self.tables.object(index)),
            Op::Virtual => Source::Virtual(
                innermost.virtual_objects.iter().position(|object| object.id == value).expect("the state describes it")
                    as u8,
            ),
            _ => match self.places.in_state(registers, value) {
                Place::Register(register) if self.graph[value].ty == Ty::Vector => {
                    Source::Stack(self.saved_vector_index(register) as u16)
                }
                place => self.source_at(place),
            },
        }
    }

    pub fn add_site(
        &mut self,
        return_address: Label,
        kind: SiteKind,
        instruction: &Instruction,
        pads: &[(u8, u16, Label)],
    ) {
        let (graph, snapshot) = (self.graph, instruction.site());
        let frames: SmallVec<[&State; 8]> = graph.frames(graph[instruction.node].state).collect();
        let (innermost, registers) = (frames[0], &snapshot.registers);
        let (mut values, mut scope, mut locks) = (SmallVec::<[StateValue; 32]>::new(), None, 0..);
        let mut add = |emitter: &mut Self, destination, value| {
            values.push(StateValue { destination, source: emitter.source(registers, innermost, value) })
        };
        for (depth, frame) in (0..).zip(frames.iter().rev()) {
            scope = Some(self.tables.scope(frame, scope));
            frame.values.iter().for_each(|&(slot, value)| add(self, Destination::Frame { depth, slot }, value));
            for (lock, index) in frame.locks.iter().zip(&mut locks).filter(|(lock, _)| lock.is_elided) {
                add(self, Destination::Lock { index }, lock.object.expect("an elided lock has its object"));
            }
        }
        for (object, described) in (0..).zip(&innermost.virtual_objects) {
            for &(offset, value) in &described.fields {
                let destination = match graph[value].ty {
                    Ty::Vector => Destination::Elements { object, lane_size: offset as u8 },
                    _ => Destination::Field { object, offset },
                };
                add(self, destination, value);
            }
            described.marker.into_iter().for_each(|marker| add(self, Destination::Marker { object }, marker));
        }

        let references = match kind {
            SiteKind::Trap(_) => self.places.references_at_trap(instruction),
            SiteKind::Call | SiteKind::Runtime => self.places.references(instruction),
        };
        let references: SmallVec<[Source; 16]> = references.iter().map(|&place| self.source_at(place)).collect();
        let Recorder { tables, last_values, last_references, site_labels, pad_labels, .. } = &mut self.tables;
        let (first_object, first_pad) = (tables.virtual_objects.len() as u32, tables.landing_pads.len() as u32);
        tables.virtual_objects.extend(
            innermost
                .virtual_objects
                .iter()
                .map(|object| optimized::VirtualObject { class: object.class, length: object.length }),
        );
        tables.landing_pads.extend(pads.iter().map(|&(depth, handler_bci, _)| LandingPad {
            depth,
            handler_bci,
            offset: 0,
        }));
        pad_labels.extend(pads.iter().map(|pad| pad.2));
        site_labels.push(return_address);
        let site = Site {
            offset: 0,
            kind,
            scope: scope.unwrap_or_default(),
            references: append_shared(&mut tables.references, last_references, &references),
            values: append_shared(&mut tables.values, last_values, &values),
            virtual_objects: first_object..tables.virtual_objects.len() as u32,
            landing_pads: first_pad..tables.landing_pads.len() as u32,
        };
        tables.sites.push(site);
    }
}
