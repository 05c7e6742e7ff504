//! Applies each change to both the heap and the model, and compares them.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use derny_classfile::Kind;
use derny_heap::{Blueprint, Roots, Scope, Tlab, references};
use derny_model::classes::{ClassRef, FieldRef, ReferenceKind, Shape, known};
use derny_model::handles::Mutator;
use derny_model::object::Obj;
use fastrand::Rng;

use super::classes::Classes;
use super::model::{Id, Model, Node};

const ROOTS: usize = 40;

/// What the run has come across, so that it cannot pass by testing little.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub young: usize,
    pub full: usize,
    pub for_allocations: usize,
    pub cleared: usize,
    pub finalized: usize,
    pub largest_graph: usize,
}

/// All the addresses that are held outside the heap.
#[derive(Default)]
struct Addresses {
    strong: Vec<usize>,
    /// By id, and zero once the collector has called the object dead.
    weak: Vec<usize>,
    collections: Vec<Scope>,
}

// SAFETY: the test has one thread, keeps addresses nowhere else, and gives up its buffer before it collects.
unsafe impl Roots for Addresses {
    fn visit_strong(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        self.strong.iter_mut().for_each(visit);
    }

    fn visit_owned(&mut self, _: Scope, _: &mut dyn FnMut(&mut usize)) {}

    fn sweep_weak(&mut self, _: Scope, survivor: &mut dyn FnMut(usize) -> Option<usize>) {
        self.weak.iter_mut().filter(|address| **address != 0).for_each(|it| *it = survivor(*it).unwrap_or(0));
    }

    fn collected(&mut self, scope: Scope) {
        self.collections.push(scope);
    }
}

/// The fields that the test uses in the instances of a class, or in a mirror.
struct Fields {
    edges: Vec<FieldRef>,
    numbers: Vec<FieldRef>,
}

impl Fields {
    fn of(class: ClassRef, are_static: bool) -> Self {
        let owners = successors(Some(class), |class| class.superclass.filter(|_| !are_static));
        let the_collectors = [&known::REFERENCE_REFERENT, &known::REFERENCE_NEXT, &known::REFERENCE_DISCOVERED];
        let is_used =
            |&field: &FieldRef| field.is_static() == are_static && !the_collectors.iter().any(|it| it.is(field));
        let used = owners.flat_map(|class| class.fields()).filter(is_used);
        let (edges, numbers) = used.partition(|field| field.kind == Kind::Reference);
        Self { edges, numbers }
    }
}

pub struct World {
    pub random: Rng,
    pub seen: Seen,
    classes: Classes,
    /// By the address of the class, or of the mirror.
    fields: HashMap<usize, Fields>,
    model: Model,
    addresses: Addresses,
    /// The objects that the last collection left reachable, and those made since.
    usable: Vec<Id>,
    tlab: Tlab,
    mutator: Mutator<'static>,
}

/// A byte that differs from object to object. Every byte of its numbers is this.
fn filling(id: Id) -> u8 {
    (id % 251) as u8 + 1
}

fn fill(object: Obj, fields: Option<&Fields>, byte: u8) {
    if object.class().shape == Shape::PrimitiveArray {
        object.set_elements(0, &vec![byte; object.length()]);
    }
    for &field in fields.iter().flat_map(|fields| &fields.numbers) {
        match field.kind {
            Kind::Byte => object.set(field, byte),
            Kind::Int => object.set(field, u32::from_ne_bytes([byte; 4])),
            _ => object.set(field, u64::from_ne_bytes([byte; 8])),
        }
    }
}

fn is_filled(object: Obj, fields: Option<&Fields>, byte: u8) -> bool {
    let holds = |&field: &FieldRef| match field.kind {
        Kind::Byte => object.get::<u8>(field) == byte,
        Kind::Int => object.get::<u32>(field).to_ne_bytes() == [byte; 4],
        _ => object.get::<u64>(field).to_ne_bytes() == [byte; 8],
    };
    match object.class().shape {
        Shape::PrimitiveArray => object.elements::<u8>() == vec![byte; object.length()],
        _ => fields.iter().flat_map(|fields| &fields.numbers).all(holds),
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let classes = Classes::define(&mut random);
        let instances = classes.plain.iter().chain(&classes.references);
        let mut world = Self {
            fields: instances.map(|&class| (class.address() as usize, Fields::of(class, false))).collect(),
            // SAFETY: no handle and no `Obj` is kept across a collection.
            mutator: unsafe { Mutator::new() },
            random,
            classes,
            seen: Seen::default(),
            model: Model::default(),
            addresses: Addresses::default(),
            usable: Vec::new(),
            tlab: Tlab::default(),
        };
        for class in world.classes.plain.clone() {
            let mirror = derny_heap::allocate_pinned(&world.mutator, Blueprint::mirror_of(class).unwrap()).unwrap();
            class.set_mirror(mirror);
            world.fields.insert(mirror.address(), Fields::of(class, true));
            let id = world.adopt(mirror.address(), true);
            world.model.mirrors.push(id);
        }
        world.model.roots = (0..ROOTS).map(|_| world.pick()).collect();
        world
    }

    fn object(&self, id: Id) -> Obj<'_> {
        // SAFETY: the address is that of the object or zero, and a collection takes `self` mutably.
        unsafe { Obj::from_address(self.addresses.weak[id]) }.unwrap_or_else(|| panic!("{id} was called dead"))
    }

    fn fields_of(&self, object: Obj) -> Option<&Fields> {
        let is_mirror = object.class().shape == Shape::Mirror;
        self.fields.get(&if is_mirror { object.address() } else { object.class().address() as usize })
    }

    fn edges_of<'t>(&self, object: Obj<'t>) -> Vec<Option<Obj<'t>>> {
        match object.class().shape {
            Shape::ReferenceArray => (0..object.length()).map(|index| object.element(index)).collect(),
            _ => self.fields_of(object).iter().flat_map(|it| &it.edges).map(|&field| object.get_ref(field)).collect(),
        }
    }

    /// Recent objects are picked more often, as in real programs.
    fn pick(&mut self) -> Id {
        let start = if self.random.bool() { self.usable.len().saturating_sub(8) } else { 0 };
        self.usable[self.random.usize(start..self.usable.len())]
    }

    /// Adds a new object to the model.
    fn adopt(&mut self, address: usize, is_pinned: bool) -> Id {
        let id = self.model.nodes.len();
        self.addresses.weak.push(address);
        let object = self.object(id);
        let (fields, edges) = (self.fields_of(object), self.edges_of(object));
        assert!(is_filled(object, fields, 0) && edges.iter().all(Option::is_none), "{id} was not born zero");
        fill(object, fields, filling(id));
        let (class, edges) = (object.class(), vec![None; edges.len()]);
        self.model.nodes.push(Node { class, edges, referent: None, is_finalized: false, hash: None, is_pinned });
        self.usable.push(id);
        id
    }

    fn random_blueprint(&mut self) -> Blueprint {
        let Self { random, classes, .. } = self;
        match random.u32(..10_000) {
            // Too large for eden.
            0 if self.model.nodes.len().is_multiple_of(4) => Blueprint::array(classes.byte_array, 7 << 20),
            // Scanned in pieces, and over many cards.
            0..20 => Blueprint::array(classes.object_array, random.u32(..3000)),
            20..60 => Blueprint::array(classes.byte_array, random.u32(..100_000)),
            60..1000 => Blueprint::array(classes.object_array, random.u32(..12)),
            1000..1500 => Blueprint::array(classes.byte_array, random.u32(..40)),
            1500..2300 => Blueprint::instance(random.choice(classes.references).unwrap()),
            _ => Blueprint::instance(*random.choice(&classes.plain).unwrap()),
        }
    }

    fn allocate(&mut self) -> Option<Id> {
        let blueprint = self.random_blueprint();
        if blueprint.size() < 1000 && self.random.u8(..100) == 0 {
            let address = derny_heap::allocate_pinned(&self.mutator, blueprint).unwrap().address();
            return Some(self.adopt(address, true));
        }
        let mut room = self.tlab.find_room(blueprint, &self.mutator);
        if room.is_none() {
            self.seen.for_allocations += 1;
            self.collect(|roots| room = derny_heap::make_room(roots, blueprint));
        }
        // SAFETY: nothing has collected since the room was taken.
        let address = unsafe { room?.into_object(&mut self.tlab, &self.mutator) }.address();
        Some(self.adopt(address, false))
    }

    fn set_edge(&mut self, from: Id, index: usize, to: Option<Id>) {
        let (object, target) = (self.object(from), to.map(|id| self.object(id)));
        match self.fields_of(object) {
            Some(fields) => object.set_ref(fields.edges[index], target),
            None => object.set_element(index, target),
        }
        self.model.nodes[from].edges[index] = to;
    }

    fn set_random_edge(&mut self, from: Id, to: Option<Id>) {
        if let Some(index) = self.random.choice(0..self.model.nodes[from].edges.len()) {
            self.set_edge(from, index, to);
        }
    }

    pub fn step(&mut self) {
        let (a, b) = (self.pick(), self.pick());
        match self.random.u8(..100) {
            0 => self.model.roots[self.random.usize(..ROOTS)] = a,
            1..4 => self.model.nodes[a].hash = Some(self.object(a).identity_hash(&self.mutator)),
            4..10 => self.set_random_edge(a, None),
            10..35 => self.set_random_edge(a, Some(b)),
            _ => {
                let Some(id) = self.allocate() else { return self.cut_most_edges() };
                let [holder, other_holder, held, referent] = [(); 4].map(|()| self.pick());
                self.set_random_edge(holder, Some(id));
                self.set_random_edge(other_holder, Some(id));
                self.set_random_edge(id, Some(held));
                if self.model.nodes[id].reference_kind().is_some() {
                    self.object(id).set_ref(&known::REFERENCE_REFERENT, Some(self.object(referent)));
                    self.model.nodes[id].referent = Some(referent);
                }
            }
        }
    }

    pub fn cut_most_edges(&mut self) {
        for id in self.usable.clone() {
            if self.random.u8(..10) > 0 {
                (0..self.model.nodes[id].edges.len()).for_each(|index| self.set_edge(id, index, None));
            }
        }
    }

    /// Unlinks the pending references, as the library's handler thread would, and gives their addresses.
    fn take_pending(&self) -> HashSet<usize> {
        let first = references::take_pending(&self.mutator).map(|first| first.get(&self.mutator));
        let list = Vec::from_iter(successors(first, |reference| reference.get_ref(&known::REFERENCE_DISCOVERED)));
        list.iter().for_each(|reference| reference.set_ref(&known::REFERENCE_DISCOVERED, None));
        list.into_iter().map(Obj::address).collect()
    }

    /// Lets `collection` run, and checks all that it leaves.
    pub fn collect(&mut self, collection: impl FnOnce(&mut dyn Roots)) {
        let (reach, before) = (self.model.reach(), self.addresses.weak.clone());
        self.addresses.strong = self.model.roots.iter().map(|&id| before[id]).collect();
        self.tlab.give_up();
        collection(&mut self.addresses);

        let collections = std::mem::take(&mut self.addresses.collections);
        // A young collection takes old objects to be alive, so it may keep too much.
        let is_exact = collections == [Scope::Everything];
        self.seen.full += usize::from(is_exact);
        self.seen.young += usize::from(collections == [Scope::Young]);
        let pending = self.take_pending();
        for (id, node) in self.model.nodes.iter_mut().enumerate() {
            let address = self.addresses.weak[id];
            let (is_kept, is_pending) = (address != 0, pending.contains(&address));
            assert!(!node.is_pinned || !is_kept || address == before[id], "{id} is pinned, and has moved");
            if is_exact {
                assert_eq!((is_kept, is_pending), (reach.at_all[id], reach.dooms(id, node)), "{id}: kept, pending");
            }
            if is_pending {
                assert!(!reach.strongly[node.referent.unwrap()], "the referent of {id} is strongly reachable");
                node.is_finalized = node.reference_kind().unwrap() == ReferenceKind::Final;
                node.referent.take_if(|_| !node.is_finalized);
                *if node.is_finalized { &mut self.seen.finalized } else { &mut self.seen.cleared } += 1;
            }
        }
        self.usable = self.compare_reachable(&before);
        self.seen.largest_graph = self.seen.largest_graph.max(self.usable.len());
    }

    /// Compares each object that the program could still get at with its node, and gives their ids.
    fn compare_reachable(&self, addresses_before: &[usize]) -> Vec<Id> {
        let address_of = |id: &Option<Id>| id.map(|id| self.object(id).address());
        assert!(self.model.roots.iter().map(|&id| self.object(id).address()).eq(self.addresses.strong.iter().copied()));
        let (mut work, mut reached) = ([&self.model.roots[..], &self.model.mirrors].concat(), Vec::new());
        let mut owners = HashMap::new();
        while let Some(id) = work.pop() {
            let (node, object) = (&self.model.nodes[id], self.object(id));
            if let Some(owner) = owners.insert(object.address(), id) {
                assert_eq!(owner, id, "two objects have one address");
                continue;
            }
            let place = format_args!("{id}, from {:#x} to {:#x}", addresses_before[id], object.address());
            assert!(object.class() == node.class && is_filled(object, self.fields_of(object), filling(id)), "{place}");
            assert!(node.hash.is_none_or(|hash| hash == object.identity_hash(&self.mutator)), "{place}");
            let edges = self.edges_of(object).into_iter().map(|edge| edge.map(Obj::address));
            assert!(edges.eq(node.edges.iter().map(address_of)), "{place}");
            if matches!(node.class.shape, Shape::Reference(_)) {
                let referent = object.get_ref(&known::REFERENCE_REFERENT);
                assert_eq!(referent.map(Obj::address), address_of(&node.referent), "{place}");
            }
            work.extend(node.edges.iter().chain([&node.referent]).flatten());
            reached.push(id);
        }
        reached
    }
}
