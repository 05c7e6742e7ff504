//! Makes a [`Class`] of a parsed file whose supertypes exist.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use derny_base::memory::metadata::MetaSlice;
use derny_base::options::options;
use derny_classfile::{ClassFile, FormatError, ParseOptions, access, opcode};

use super::fields::FieldLayout;
use super::vtable::Heir;
use super::{
    Class, ClassRef, LoaderRef, Mark, Method, MethodRef, ReferenceKind, Shape, State, Trait, fields, known, vtable,
};
use crate::Kept;
use crate::errors::{CLASS_FORMAT, JavaError, NO_CLASS_DEF_FOUND, SECURITY, UNSUPPORTED_CLASS_VERSION};
use crate::handles::Handle;
use crate::values::admission;

/// Objects above this size are allocated by the runtime.
const LARGEST_PLAIN_INSTANCE: u32 = 4096;

/// What a class is defined with, apart from its bytes.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub loader: LoaderRef,
    /// The name that the class must have. A hidden class is given this name instead.
    pub name: Option<&'a str>,
    pub protection_domain: Option<Handle<'a>>,
    /// Where the bytes came from, for `-verbose:class`.
    pub source: &'a str,
    /// The class is in no loader's table, and its name gets a unique suffix.
    pub hidden: bool,
    /// A hidden class lives as long as its loader, as all others do.
    pub strong: bool,
    /// The class joins this class's nest.
    pub nest_mate: Option<ClassRef>,
    pub class_data: Option<Handle<'a>>,
    /// The JDK's annotations count, although the loader is not the boot loader.
    pub trusted_annotations: bool,
}

impl<'a> Definition<'a> {
    pub fn new(loader: LoaderRef, name: Option<&'a str>, source: &'a str) -> Self {
        Self {
            loader,
            name,
            protection_domain: None,
            source,
            hidden: false,
            strong: false,
            nest_mate: None,
            class_data: None,
            trusted_annotations: false,
        }
    }

    pub fn is_mortal(&self) -> bool {
        self.hidden && !self.strong || !self.loader.is_permanent()
    }
}

pub fn parse(bytes: Box<[u8]>, definition: &Definition) -> Result<Box<ClassFile>, JavaError> {
    let newest_major = options().newest_class_version;
    let options =
        ParseOptions { trusted: definition.loader.is_boot(), newest_major, preview: options().enable_preview };
    let file = ClassFile::parse(bytes, &options).map_err(|error| match error {
        FormatError::Malformed(message) => CLASS_FORMAT.with(message),
        FormatError::UnsupportedVersion(message) => UNSUPPORTED_CLASS_VERSION.with(message),
        FormatError::NotAClass(message) => NO_CLASS_DEF_FOUND.with(message),
    })?;
    let name = file.name();
    if let Some(expected) = definition.name.filter(|&expected| expected != name && !definition.hidden) {
        return Err(NO_CLASS_DEF_FOUND.with(format!("{expected} (wrong name: {name})")));
    }
    if name.starts_with("java/") && !definition.loader.is_jdk() {
        let package = name.rsplit_once('/').map_or("", |(package, _)| package).replace('/', ".");
        return Err(SECURITY.with(format!("Prohibited package name: {package}")));
    }
    Ok(Box::new(file))
}

fn marks_of<'a>(annotations: impl Iterator<Item = &'a str>) -> u8 {
    annotations.fold(0, |marks, annotation| {
        marks
            | match annotation {
                "Ljdk/internal/vm/annotation/ForceInline;" => Mark::ForceInline as u8,
                "Ljdk/internal/vm/annotation/DontInline;" => Mark::DontInline as u8,
                "Ljdk/internal/vm/annotation/Hidden;" => Mark::Hidden as u8,
                "Ljdk/internal/reflect/CallerSensitive;" => Mark::CallerSensitive as u8,
                "Ljava/lang/invoke/LambdaForm$Compiled;" => Mark::LambdaForm as u8,
                "Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Mark::Scoped as u8,
                "Ljdk/internal/vm/annotation/ReservedStackAccess;" => Mark::ReservedStack as u8,
                "Ljdk/internal/vm/annotation/ChangesCurrentThread;" => Mark::ChangesCurrentThread as u8,
                _ => 0,
            }
    })
}

/// The traits and shape that follow from the class's name, methods and superclass.
fn classify(class: &mut Class, file: &ClassFile) {
    let inherited = Trait::Finalizer as u32
        | Trait::Unchecked as u32
        | Trait::Cloneable as u32
        | Trait::NamesClasses as u32
        | Trait::Flat as u32;
    if let Some(superclass) = class.superclass {
        class.traits |= superclass.traits & inherited;
        class.shape = superclass.shape;
        if superclass.name() == "java/lang/Record" && class.is(access::FINAL) && file.record_components().is_some() {
            class.traits |= Trait::Record as u32;
        }
    }
    if class.all_interfaces.iter().any(|interface| known::CLONEABLE.is(*interface)) {
        class.traits |= Trait::Cloneable as u32;
    }
    if class.loader.is_boot() {
        match class.name() {
            "java/lang/Class" => {
                (class.shape, class.traits) = (Shape::Mirror, class.traits | Trait::NamesClasses as u32)
            }
            "java/lang/ClassLoader" | "java/lang/Throwable" | "java/lang/invoke/MemberName" => {
                class.traits |= Trait::NamesClasses as u32
            }
            "java/lang/ref/SoftReference" => class.shape = Shape::Reference(ReferenceKind::Soft),
            // `Reference` itself cannot be extended from outside, but it must not be scanned as a plain instance.
            "java/lang/ref/WeakReference" | "java/lang/ref/Reference" => {
                class.shape = Shape::Reference(ReferenceKind::Weak)
            }
            "java/lang/ref/FinalReference" => class.shape = Shape::Reference(ReferenceKind::Final),
            "java/lang/ref/PhantomReference" => class.shape = Shape::Reference(ReferenceKind::Phantom),
            "jdk/internal/reflect/MagicAccessorImpl" => class.traits |= Trait::Unchecked as u32,
            _ => {}
        }
    }
    let is_finalize =
        |method: &&Method| method.name() == "finalize" && method.descriptor() == "()V" && !method.is_static();
    if let Some(finalize) = class.methods.iter().find(is_finalize).filter(|_| options().finalization) {
        let code = file.methods[finalize.index as usize].code;
        let is_empty = code.is_some_and(|code| file.bytes(code.bytecode) == [opcode::RETURN]);
        class.traits = class.traits & !(Trait::Finalizer as u32) | if is_empty { 0 } else { Trait::Finalizer as u32 };
    }
    if class.is_interface() && class.methods.iter().any(|method| !method.is(access::ABSTRACT | access::STATIC)) {
        class.traits |= Trait::DefaultMethods as u32;
    }
    if class.has(Trait::Value) && !class.is(access::ABSTRACT) {
        class.traits &= !(Trait::Finalizer as u32);
    }
    let is_mirror = class.shape == Shape::Mirror;
    if !is_mirror && !class.is(access::ABSTRACT | access::INTERFACE) && class.instance_size <= LARGEST_PLAIN_INSTANCE {
        class.traits |= Trait::PlainAllocation as u32;
    }
}

fn unique_suffix() -> String {
    static HIDDEN_CLASSES: AtomicU64 = AtomicU64::new(1);
    format!("+{:#018x}", (0x8_0000_0000 + HIDDEN_CLASSES.fetch_add(1, Relaxed) * 0x400))
}

/// Builds the class. Also gives the methods that it overrides.
pub fn build(
    owned: Box<ClassFile>,
    file_size: usize,
    definition: &Definition,
    superclass: Option<ClassRef>,
    interfaces: Box<[ClassRef]>,
) -> Result<(ClassRef, Vec<MethodRef>), JavaError> {
    // SAFETY: the box moves into the class, and the members that borrow from it live no longer than the class.
    let file = unsafe { Kept::new(&*owned) };
    let text = |index| file.part(|file| file.pool.utf8(index));
    let (loader, pool) = (definition.loader, &file.pool);
    let is_value = admission::is_value_class(&file, loader, superclass)?;
    let trusted = loader.is_jdk() || definition.trusted_annotations;
    let name = match definition.hidden {
        true => definition.name.unwrap_or(file.name()).to_owned() + &unique_suffix(),
        false => file.name().to_owned(),
    };

    let mut methods = MetaSlice::from_fn(file.methods.len(), |index| {
        let info = &file.methods[index];
        let mut method = Method::new(0, index as u16, info.access, text(info.name), text(info.descriptor));
        if (trusted || !options().flags.restrict_reserved_stack) && info.has_annotations {
            let allowed = if trusted { u8::MAX } else { Mark::ReservedStack as u8 };
            method.marks = marks_of(info.attributes.annotation_types(pool)) & allowed;
        }
        method.marks |= if definition.hidden { Mark::Hidden as u8 } else { 0 };
        method
    });
    let vtable =
        vtable::build(&Heir { name: &name, loader, access: file.access, major: file.major, superclass }, &mut methods)?;
    let address = Class::reserve(vtable.entries.len());
    methods.iter_mut().for_each(|method| method.class = address);
    let entry_address = |entry: &Result<super::MethodRef, u16>| {
        entry.map_or_else(|own| methods[own as usize].address(), |it| it.address())
    };
    let entries: Vec<u32> = vtable.entries.iter().map(entry_address).collect();

    let FieldLayout { fields, free_space, instance_size, reference_offsets, static_references, statics_size } =
        fields::lay_out(address, file, superclass, trusted, loader, is_value);
    let bit = |offset: &u32| 1_u64.checked_shl(offset / 4).unwrap_or(u64::MAX);
    let bit_if = |holds: bool, bit: Trait| if holds { bit as u32 } else { 0 };
    let mut class = Class {
        state: (State::Loaded as u8).into(),
        access: file.access,
        traits: bit_if(definition.hidden, Trait::Hidden)
            | bit_if(definition.is_mortal(), Trait::Mortal)
            | bit_if(is_value, Trait::Value)
            | bit_if(fields.iter().any(|field| field.flat.is_some()), Trait::Flat),
        reference_map: reference_offsets.iter().map(bit).fold(0, |map, bit| map | bit),
        instance_size,
        reference_offsets,
        free_space,
        static_references,
        statics_size,
        fields,
        methods,
        file: Some(owned),
        file_size: file_size as u32,
        ..Class::blank(name, loader, superclass, interfaces)
    };
    classify(&mut class, &file);
    Ok((class.settle(address, &entries, superclass, !file.is_interface()), vtable.overridden))
}
