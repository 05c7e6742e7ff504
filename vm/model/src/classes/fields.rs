//! Gives each field its offset.

use derny_base::options::flags;
use derny_classfile::{ClassFile, Kind, access};
use smallvec::SmallVec;

use super::known::INJECTED;
use super::{ClassRef, Field, LoaderRef, known};
use crate::object::layout::{HEADER_SIZE, align, tool_references, tool_words};
use crate::values::flat::Flat;
use crate::{Kept, values};

const CONTENDED: &str = "Ljdk/internal/vm/annotation/Contended;";
const LARGEST_PADDING: usize = 8192;

/// The room between and after the fields placed so far.
#[derive(Clone, Default)]
pub(crate) struct FreeSpace {
    /// Offset and size. Each size is a power of two that divides its offset.
    gaps: SmallVec<[(u32, u32); 2]>,
    end: u32,
}

impl FreeSpace {
    /// All of an instance but its header and its tool words.
    fn of_object() -> Self {
        let (header, words) = (HEADER_SIZE as u32, tool_words());
        match words.is_empty() {
            true => Self { gaps: SmallVec::new(), end: header },
            false => {
                Self { gaps: [(header, words.start as u32 - header)].into_iter().collect(), end: words.end as u32 }
            }
        }
    }

    fn place(&mut self, size: u32) -> u32 {
        if let Some(index) = self.gaps.iter().position(|gap| gap.1 >= size) {
            let (offset, mut room) = self.gaps.remove(index);
            while room > size {
                room /= 2;
                self.gaps.push((offset + room, room));
            }
            return offset;
        }
        while !self.end.is_multiple_of(size) {
            let gap = 1 << self.end.trailing_zeros();
            self.gaps.push((self.end, gap));
            self.end += gap;
        }
        self.end += size;
        self.end - size
    }

    /// Keeps later fields off the cache lines of those so far.
    fn pad(&mut self) {
        self.gaps.clear();
        self.end += flags().contended_padding.min(LARGEST_PADDING) as u32;
    }

    fn size(&self) -> u32 {
        align(self.end as usize) as u32
    }
}

#[derive(Default)]
pub(super) struct FieldLayout {
    pub fields: Box<[Field]>,
    pub free_space: FreeSpace,
    pub instance_size: u32,
    pub reference_offsets: Box<[u32]>,
    pub static_references: u32,
    pub statics_size: u32,
}

/// Makes flat the fields whose value classes are loaded and fit, and injects the fields that hold them.
fn flatten(fields: &mut Vec<Field>, loader: LoaderRef, is_in_value: bool) {
    for index in 0..fields.len() {
        let Field { class, access, name, descriptor, .. } = fields[index];
        let held = loader.loaded_type(&descriptor).filter(|held| held.is_value());
        let Some(flat) = held.and_then(|held| Flat::choose(held, access, is_in_value, fields.len())) else { continue };
        fields[index].flat = Some(flat);
        for ((name, kind), index) in flat.storage(name).into_iter().zip(flat.first..) {
            let (access, descriptor) =
                (access & access::FINAL | access::PRIVATE, Kept::for_good(erased_descriptor(kind)));
            fields.push(Field {
                class,
                index,
                access,
                kind,
                is_stable: false,
                offset: 0,
                name,
                descriptor,
                flat: None,
            });
        }
    }
}

/// The holder's loader need not know the class of a part.
fn erased_descriptor(kind: Kind) -> &'static str {
    let primitives = ["Z", "B", "C", "S", "I", "J", "F", "D"];
    primitives.into_iter().find(|&descriptor| Kind::of(descriptor) == kind).unwrap_or("Ljava/lang/Object;")
}

/// Numbers the groups of instance fields that `@Contended` sets apart, from one, and gives each declared field's.
fn contended_groups(file: &ClassFile) -> Vec<usize> {
    let mut names = Vec::new();
    let group_of = |info: &derny_classfile::FieldInfo| {
        let is_candidate = info.has_annotations && info.access & access::STATIC == 0;
        let name = is_candidate.then(|| info.attributes.annotation_text(&file.pool, CONTENDED))??;
        // A field without a name is a group by itself.
        Some(names.iter().position(|&known| known == name && !name.is_empty()).unwrap_or_else(|| {
            names.push(name);
            names.len() - 1
        }))
    };
    file.fields.iter().map(group_of).map(|group| group.map_or(0, |group| group + 1)).collect()
}

/// `trusted` says whether the class's annotations count.
pub(super) fn lay_out(
    class: u32,
    file: Kept<ClassFile>,
    superclass: Option<ClassRef>,
    trusted: bool,
    loader: LoaderRef,
    is_value: bool,
) -> FieldLayout {
    let (pool, is_boot) = (&file.pool, loader.is_boot());
    let is_stable = |name| name == "Ljdk/internal/vm/annotation/Stable;";
    let declared = file.fields.iter().map(|info| {
        let is_stable = trusted && info.has_annotations && info.attributes.annotation_types(pool).any(is_stable);
        let [name, descriptor] = [info.name, info.descriptor].map(|index| file.part(|file| file.pool.utf8(index)));
        (info.access, name, descriptor, is_stable)
    });
    let name = file.name();
    let injected = INJECTED.iter().filter(|field| is_boot && field.class.name == name);
    let mut fields: Vec<Field> = declared
        .chain(
            injected
                .map(|field| (access::PRIVATE, Kept::for_good(field.name), Kept::for_good(field.descriptor), false)),
        )
        .enumerate()
        .map(|(index, (access, name, descriptor, is_stable))| {
            let kind = Kind::of(&descriptor);
            Field { class, index: index as u16, access, kind, is_stable, offset: 0, name, descriptor, flat: None }
        })
        .collect();
    if values::exist() && !loader.is_jdk() {
        flatten(&mut fields, loader, is_value);
    }

    let mut instance = superclass.map_or_else(FreeSpace::of_object, |superclass| superclass.free_space.clone());
    let mut statics = FreeSpace::default();
    let mut reference_offsets =
        superclass.map_or_else(|| tool_references().collect(), |superclass| superclass.reference_offsets.to_vec());
    let mut static_references = 0;
    let holds_referent = is_boot && name == known::REFERENCE.name;
    let pads = flags().enable_contended && (trusted || !flags().restrict_contended) && !is_value;
    let groups =
        if pads && file.fields.iter().any(|info| info.has_annotations) { contended_groups(&file) } else { Vec::new() };
    let (is_padded, last_group) =
        (pads && file.attributes.annotation_text(pool, CONTENDED).is_some(), groups.iter().copied().max().unwrap_or(0));
    for group in 0..=last_group {
        if is_padded || group > 0 {
            instance.pad();
        }
        let is_member = |field: &Field| groups.get(usize::from(field.index)).copied().unwrap_or(0) == group;
        for field in
            fields.iter_mut().filter(|field| field.kind == Kind::Reference && field.flat.is_none() && is_member(field))
        {
            if field.is_static() {
                field.offset = statics.place(4);
                static_references += 1;
            } else {
                field.offset = instance.place(4);
                if !(holds_referent && field.name() == known::REFERENCE_REFERENT.name) {
                    reference_offsets.push(field.offset);
                }
            }
        }
        for size in [8, 4, 2, 1] {
            for field in fields
                .iter_mut()
                .filter(|field| field.kind != Kind::Reference && field.kind.size() == size && is_member(field))
            {
                field.offset = if field.is_static() { &mut statics } else { &mut instance }.place(size as u32);
            }
        }
    }
    if is_padded || last_group > 0 {
        instance.pad();
    }
    for index in 0..fields.len() {
        fields[index].offset = fields[fields[index].flat.map_or(index, |flat| flat.first.into())].offset;
    }
    reference_offsets.sort_unstable();
    FieldLayout {
        fields: fields.into(),
        instance_size: instance.size(),
        free_space: instance,
        reference_offsets: reference_offsets.into(),
        static_references,
        statics_size: statics.size(),
    }
}
