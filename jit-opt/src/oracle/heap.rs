//! A model of the heap, which makes up objects and their contents when they are first looked at.
//!
//! An object is *shared* once code outside the graph can reach it. Only then does it have a name, do stores into it
//! show, and can a call change it. So it makes no difference when, or whether, an object that stays local is allocated.

use std::collections::BTreeMap;

use derny_classfile::Kind;
use derny_vm::model::classes::{ClassRef, FieldRef, Shape, known};
use derny_vm::model::object::layout::{LENGTH_OFFSET, array_base};
use derny_vm::runtime::entries::boxes::BoxCache;
use hashbrown::HashMap;

use super::inputs::{Dice, InputName, Scenario, Vocabulary, mix};
use crate::ir::{Access, ClassWord, Graph, NodeId, Op, Place, Ty, TypeInfo, Writes, arithmetic};

/// There are this many made-up objects of each class, so that two references are often the same.
const OBJECTS_OF_A_CLASS: usize = 4;

/// A number's bits, a class's address, or a reference: zero for null, odd for a marker, else an object's number.
#[derive(Clone, Copy, Default)]
pub struct Value {
    pub bits: i64,
    /// An input on which it depends.
    pub source: Option<InputName>,
}

impl From<i64> for Value {
    fn from(bits: i64) -> Self {
        Self { bits, source: None }
    }
}

pub type Checked<T> = Result<T, &'static str>;

#[derive(Clone, Copy)]
struct Slot {
    value: Value,
    kind: Kind,
    written_at: u32,
}

struct Object {
    class: ClassRef,
    mirrored: Option<ClassRef>,
    /// Its index among the graph's constants.
    constant: Option<u16>,
    /// The same in every run. A local object has none.
    name: Option<u64>,
    length: Value,
    /// For an object that the graph has allocated: when the slots that are missing were last known to be zero.
    zero_at: Option<u32>,
    slots: BTreeMap<i32, Slot>,
}

pub struct Heap<'a> {
    /// The graph that knows most about the constants.
    facts: &'a Graph,
    vocabulary: &'a Vocabulary,
    scenario: &'a Scenario,
    /// The answers that the running VM has given, which must not change between two runs.
    initialized: &'a mut HashMap<ClassRef, bool>,
    objects: Vec<Object>,
    named: HashMap<u64, usize>,
    classes: HashMap<i64, ClassRef>,
    /// It goes up whenever other code may have written.
    now: u32,
    changes: Vec<(Writes, u32)>,
    /// Digests of what others could see since the last event: the objects that were shared, and the slots written.
    published: u64,
    written: HashMap<(u64, i32), u64>,
    shared_count: u32,
    pub inputs: Vec<InputName>,
}

/// A box has no identity that compiled code has to keep, so it counts by its value.
fn boxed_field(class: ClassRef) -> Option<FieldRef> {
    known::BOXES.iter().find(|row| row.1.class.is(class)).map(|row| row.1.field())
}

fn reference_to(index: usize) -> i64 {
    2 * index as i64 + 2
}

fn index_behind(reference: i64) -> usize {
    reference as usize / 2 - 1
}

pub fn is_object(reference: i64) -> bool {
    reference != 0 && reference % 2 == 0
}

impl<'a> Heap<'a> {
    pub fn new(
        facts: &'a Graph,
        vocabulary: &'a Vocabulary,
        scenario: &'a Scenario,
        initialized: &'a mut HashMap<ClassRef, bool>,
    ) -> Self {
        let (objects, named, classes, changes, written, inputs) = Default::default();
        let (now, published, shared_count) = (0, 0, 0);
        Self {
            facts,
            vocabulary,
            scenario,
            initialized,
            objects,
            named,
            classes,
            now,
            changes,
            published,
            written,
            shared_count,
            inputs,
        }
    }

    pub fn dice(&mut self, input: InputName) -> Dice {
        self.inputs.push(input);
        self.scenario.dice(input)
    }

    pub fn draw(&mut self, input: InputName, kind: Kind, info: TypeInfo) -> Value {
        let mut dice = self.dice(input);
        let bits = match kind {
            Kind::Reference => self.draw_reference(info, &mut dice),
            _ => self.vocabulary.number(kind, &mut dice),
        };
        Value { bits, source: Some(input) }
    }

    fn draw_reference(&mut self, info: TypeInfo, dice: &mut Dice) -> i64 {
        let constant = dice.below(self.vocabulary.objects.max(1));
        let fits = self.facts.objects.get(constant).is_some_and(|it| TypeInfo::exactly(it.class).implies(info));
        match (dice.below(10), self.vocabulary.class(info, dice)) {
            (0, _) if !info.is_non_null => 0,
            (1, _) if fits && constant < self.vocabulary.objects => self.constant_object(constant as u16),
            (_, Some(class)) if class.shape == Shape::Mirror => {
                self.vocabulary.class(TypeInfo::default(), dice).map_or(0, |mirrored| self.mirror(mirrored))
            }
            (_, Some(class)) => self.shared_object(mix((class, dice.below(OBJECTS_OF_A_CLASS))), class),
            (_, None) => 0,
        }
    }

    fn shared_object(&mut self, name: u64, class: ClassRef) -> i64 {
        if let Some(&index) = self.named.get(&name) {
            return reference_to(index);
        }
        let input = mix((name, "length"));
        let length = if class.is_array() { self.vocabulary.length(&mut self.dice(input)) } else { 0 };
        let reference = self.allocate(class, Value { bits: length, source: Some(input) });
        self.named.insert(name, self.objects.len() - 1);
        self.objects.last_mut().into_iter().for_each(|it| (it.name, it.zero_at) = (Some(name), None));
        reference
    }

    fn mirror(&mut self, mirrored: ClassRef) -> i64 {
        let class = known::CLASS.loaded().expect("a graph with mirrors has their class");
        let (reference, facts) = (self.shared_object(mix(("mirror", mirrored)), class), self.facts);
        let object = &mut self.objects[index_behind(reference)];
        object.mirrored = Some(mirrored);
        object.constant = facts.objects.iter().position(|it| it.mirrored == Some(mirrored)).map(|index| index as u16);
        reference
    }

    fn constant_object(&mut self, index: u16) -> i64 {
        let constant = self.facts.objects[usize::from(index)];
        if let Some(mirrored) = constant.mirrored {
            return self.mirror(mirrored);
        }
        let reference = self.shared_object(mix(("constant", index)), constant.class);
        let length = self.facts.folded_reads.get(&(index, LENGTH_OFFSET as i32)).filter(|_| constant.class.is_array());
        let object = &mut self.objects[index_behind(reference)];
        object.constant = Some(index);
        object.length = length.and_then(|&length| self.facts.bits(length)).map_or(object.length, Value::from);
        reference
    }

    pub fn constant(&mut self, op: Op) -> Value {
        Value::from(match op {
            Op::Constant(bits) => bits,
            Op::Object(index) => self.constant_object(index),
            Op::Odd(address) => address.into(),
            Op::Method(method) => method.address().into(),
            Op::Class(class) => {
                self.classes.insert(class.address().into(), class);
                class.address().into()
            }
            _ => unreachable!("{op} is no constant"),
        })
    }

    pub fn allocate(&mut self, class: ClassRef, length: Value) -> i64 {
        let (zero_at, slots) = (Some(self.now), BTreeMap::new());
        self.objects.push(Object { class, mirrored: None, constant: None, name: None, length, zero_at, slots });
        reference_to(self.objects.len() - 1)
    }

    fn index_of(&self, reference: i64) -> Checked<usize> {
        is_object(reference).then(|| index_behind(reference)).ok_or("follows a reference that is no object")
    }

    pub fn class_of(&self, reference: i64) -> Checked<ClassRef> {
        Ok(self.objects[self.index_of(reference)?].class)
    }

    pub fn class_at(&self, address: i64) -> Checked<ClassRef> {
        self.classes.get(&address).copied().ok_or("takes a number for a class")
    }

    pub fn is_initialized(&mut self, class: ClassRef) -> Value {
        let input = mix(("initialized", class));
        let is_for_good = *self.initialized.entry(class).or_insert_with(|| class.is_initialized());
        Value { bits: (is_for_good || self.dice(input).below(4) > 0).into(), source: Some(input) }
    }

    /// Other code runs, and may overwrite what is shared.
    pub fn change(&mut self, writes: Writes) {
        self.now += 1;
        self.changes.retain(|change| change.0 != writes);
        self.changes.push((writes, self.now));
    }

    fn folded(&self, index: usize, offset: i32) -> Option<NodeId> {
        self.facts.folded_reads.get(&(self.objects[index].constant?, offset)).copied()
    }

    /// One whole field or element.
    fn read(&mut self, index: usize, offset: i32, kind: Kind, place: Place) -> Value {
        if let Some(constant) = self.folded(index, offset) {
            return self.constant(self.facts[constant].op);
        }
        let object = &self.objects[index];
        let last_change = self.changes.iter().rfind(|change| object.name.is_some() && change.0.includes(place));
        let changed_at = last_change.map_or(0, |change| change.1);
        if let Some(slot) = object.slots.get(&offset).filter(|slot| slot.written_at >= changed_at) {
            return slot.value;
        } else if object.zero_at.is_some_and(|at| at >= changed_at) {
            return Value::default();
        }
        let info = match (place, object.class.component, object.mirrored) {
            (Place::FixedField(field), _, Some(mirrored)) if known::CLASS_VM_CLASS.is(field) => {
                return self.constant(Op::Class(mirrored));
            }
            (Place::Field(field) | Place::FixedField(field), ..) => {
                TypeInfo::described(field.class(), field.descriptor())
            }
            (_, Some(component), _) if object.constant.is_some() && BoxCache::of(component).is_some() => {
                return self.cached_box(component, offset);
            }
            (_, class, _) => TypeInfo { class, ..TypeInfo::default() },
        };
        self.draw(mix((object.name, offset, changed_at)), kind, info)
    }

    /// Any constant array of boxes is taken for the cache behind `valueOf`.
    fn cached_box(&mut self, class: ClassRef, offset: i32) -> Value {
        let reference = self.shared_object(mix(("cached", class, offset)), class);
        if let Some((field, cache)) = boxed_field(class).zip(BoxCache::of(class)) {
            let held = cache.lowest + (offset as usize - array_base()) as i64 / 4;
            self.fill(reference, field.offset() as i32, held.into());
        }
        reference.into()
    }

    /// Sets a field or element of an object that is being made.
    pub fn fill(&mut self, reference: i64, offset: i32, value: Value) {
        let object = &mut self.objects[index_behind(reference)];
        let field = object.class.stored_fields().find(|field| field.offset() as i32 == offset);
        let kind = field.map_or(object.class.stored_element_kind(), |field| field.kind);
        let kind = if field.is_none() && kind == Kind::Boolean { Kind::Byte } else { kind };
        let value = Value { bits: arithmetic::narrow(kind, value.bits), ..value };
        object.slots.insert(offset, Slot { value, kind, written_at: self.now });
    }

    fn write(&mut self, index: usize, offset: i32, kind: Kind, value: Value) {
        let value = Value { bits: arithmetic::narrow(kind, value.bits), ..value };
        self.objects[index].slots.insert(offset, Slot { value, kind, written_at: self.now });
        if let Some(name) = self.objects[index].name {
            let digest = self.share(&[(Ty::of(kind), value.bits)]);
            self.written.insert((name, offset), digest);
        }
    }

    /// The object, and the kind of the slots that the access covers, which have to exist.
    fn locate(&mut self, access: Access, base: i64, offset: i64) -> Checked<(usize, Kind)> {
        let index = self.index_of(base)?;
        let Object { class, mirrored, length, .. } = self.objects[index];
        match access.place {
            Place::Field(field) | Place::FixedField(field) if field.is_static() => {
                (mirrored == Some(field.class())).then_some(()).ok_or("takes a static from another class")?;
                (access.is_unchecked || self.is_initialized(field.class()).bits == 1)
                    .then_some((index, field.kind))
                    .ok_or("uses a static before its class is initialized")
            }
            Place::Field(field) | Place::FixedField(field) => class
                .is_subtype_of(field.class())
                .then_some((index, field.kind))
                .ok_or("uses a field that is not there"),
            _ if !class.is_array() || access.place != Place::elements(class.stored_element_kind()) => {
                Err("takes an object for another kind of array")
            }
            place => {
                let Place::Elements(kind) = place else { unreachable!("it has just been compared") };
                let (start, size) = (array_base() as i64, access.kind.size() as i64);
                let end = start + length.bits * kind.size() as i64;
                let is_whole = kind.size() as i64 == size && offset.wrapping_sub(start) % size == 0;
                let mixes_references =
                    [kind, access.kind].contains(&Kind::Reference) && (kind != access.kind || !is_whole);
                ((start..=end - size).contains(&offset) && !mixes_references)
                    .then_some((index, kind))
                    .ok_or("lies outside its array")
            }
        }
    }

    /// For each byte of an access, the offset of the slot that holds it and its shift there.
    fn bytes(access: Access, slot: Kind, offset: i64) -> impl Iterator<Item = (i32, i64)> {
        (offset..offset + access.kind.size() as i64).map(move |at| {
            let within = at % slot.size() as i64;
            ((at - within) as i32, 8 * within)
        })
    }

    pub fn load(&mut self, access: Access, base: Value, offset: i64) -> Checked<Value> {
        match access.place {
            Place::Class => {
                return Ok(Value { source: base.source, ..self.constant(Op::Class(self.class_of(base.bits)?)) });
            }
            Place::Length if self.class_of(base.bits)?.is_array() => {
                return Ok(self.objects[self.index_of(base.bits)?].length);
            }
            Place::Metadata | Place::Vtable(_) => {
                return Ok(Value { source: base.source, ..self.class_word(access, base)? });
            }
            _ => {}
        }
        let (index, kind) = self.locate(access, base.bits, offset)?;
        let mut value = Value::default();
        if kind.size() == access.kind.size() && offset % kind.size() as i64 == 0 {
            value = self.read(index, offset as i32, kind, access.place);
        } else {
            for ((slot, shift), place) in Self::bytes(access, kind, offset).zip((0..).step_by(8)) {
                let part = self.read(index, slot, kind, access.place);
                value = Value { bits: value.bits | (part.bits >> shift & 0xff) << place, ..part };
            }
        }
        if access.is_ordered && self.objects[index].name.is_some() && self.folded(index, offset as i32).is_none() {
            self.change(Writes::Everything);
        }
        Ok(Value { bits: arithmetic::narrow(access.kind, value.bits), ..value })
    }

    fn class_word(&mut self, access: Access, class: Value) -> Checked<Value> {
        let class = self.class_at(class.bits)?;
        Ok(match ClassWord::of(class, access) {
            Some(ClassWord::Mirror) => self.mirror(class).into(),
            Some(ClassWord::Class(other)) => self.constant(Op::Class(other)),
            Some(ClassWord::Method(method)) => self.constant(Op::Method(method)),
            Some(ClassWord::Number(number)) => i64::from(number).into(),
            None if access.place == Place::Metadata => {
                self.draw(mix((class, access.offset)), access.kind, TypeInfo::default())
            }
            None => return Err("reads past the end of a vtable"),
        })
    }

    pub fn store(&mut self, access: Access, base: Value, offset: i64, value: Value) -> Checked<()> {
        let (index, kind) = self.locate(access, base.bits, offset)?;
        if kind.size() == access.kind.size() && offset % kind.size() as i64 == 0 {
            self.write(index, offset as i32, kind, value);
        } else {
            for ((slot, shift), place) in Self::bytes(access, kind, offset).zip((0..).step_by(8)) {
                let others = self.read(index, slot, kind, access.place).bits & !(0xff << shift);
                self.write(index, slot, kind, Value { bits: others | (value.bits >> place & 0xff) << shift, ..value });
            }
        }
        Ok(())
    }

    /// A digest of the values and of the local objects that they lead to, and those objects in the order of their meeting.
    fn walk(&mut self, values: &[(Ty, i64)]) -> (u64, Vec<usize>) {
        let (mut pending, mut met, mut digest) = (values.to_vec(), Vec::new(), 0);
        while let Some((ty, bits)) = pending.pop() {
            let Some(index) = self.index_of(bits).ok().filter(|_| ty == Ty::Ref) else {
                digest = mix((digest, bits));
                continue;
            };
            let Object { class, name, length, .. } = self.objects[index];
            let own = match (boxed_field(class), name.or(met.iter().position(|&it| it == index).map(|at| at as u64))) {
                (Some(field), _) => {
                    self.read(index, field.offset() as i32, field.kind, Place::FixedField(field)).bits as u64
                }
                (_, Some(known)) => known,
                (None, None) => {
                    met.push(index);
                    let slots = self.objects[index].slots.iter().filter(|slot| slot.1.value.bits != 0);
                    pending.extend(slots.clone().map(|(_, slot)| (Ty::of(slot.kind), slot.value.bits)));
                    slots.fold(length.bits as u64, |offsets, slot| mix((offsets, slot.0)))
                }
            };
            digest = mix((digest, class, own));
        }
        (digest, met)
    }

    pub fn digest(&mut self, values: &[(Ty, i64)]) -> u64 {
        self.walk(values).0
    }

    /// Lets other code reach the values, and gives their digest.
    pub fn share(&mut self, values: &[(Ty, i64)]) -> u64 {
        let (digest, met) = self.walk(values);
        for index in met {
            self.shared_count += 1;
            self.published = mix((self.published, digest));
            let object = &mut self.objects[index];
            (object.name, object.zero_at) = (Some(mix(("shared", self.shared_count))), Some(self.now));
            object.slots.values_mut().for_each(|slot| slot.written_at = self.now);
        }
        digest
    }

    /// A digest of all that others could have seen since this was last asked. The order of stores does not count.
    pub fn take_effects(&mut self) -> u64 {
        self.written.drain().map(mix).fold(std::mem::take(&mut self.published), u64::wrapping_add)
    }

    /// An input that is another each time that other code has run.
    pub fn draw_now(&mut self, what: u64, kind: Kind, info: TypeInfo) -> Value {
        self.draw(mix((what, self.now)), kind, info)
    }

    pub fn is_true_of(&self, info: TypeInfo, reference: i64) -> bool {
        let fits = |class: ClassRef| {
            info.class.is_none_or(|claimed| if info.is_exact { class == claimed } else { class.is_subtype_of(claimed) })
        };
        self.class_of(reference).map_or(reference != 0 || !info.is_non_null, fits)
    }
}
