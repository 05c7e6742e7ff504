//! A loaded class.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use derny_base::memory;
use derny_base::memory::metadata;
use derny_base::memory::metadata::MetaSlice;
use derny_classfile::{ClassFile, ConstantPool, Kind, access};
use offsets::VTABLE;
use parking_lot::Mutex;

use super::fields::FreeSpace;
use super::member::member_key;
use super::pool::{Entry, Resolutions};
use super::selectors::SelectorTable;
use super::{Field, FieldRef, LoaderRef, Method, MethodRef};
use crate::handles::{Handle, Mutator};
use crate::object::Obj;
use crate::{Kept, Members};

pub type ClassRef = Kept<Class>;

/// How many superclasses, from `Object` down, a class lists at fixed places.
pub(crate) const DISPLAY_DEPTH: usize = 10;

/// How the collector finds an object's size and references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    Instance,
    /// A `java.lang.Class`, followed by the statics of the class that it stands for.
    Mirror,
    /// A `java.lang.ref.Reference`. Its `referent` is not among its `reference_offsets`.
    Reference(ReferenceKind),
    ReferenceArray,
    /// Or a flat array, which holds no references either.
    PrimitiveArray,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Soft,
    Weak,
    Final,
    Phantom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Trait {
    Hidden = 1,
    /// Instances have a `finalize` that does something.
    Finalizer = 2,
    /// An interface with a non-abstract instance method, which is initialized with its implementers.
    DefaultMethods = 4,
    /// Reflection's generated accessors, which are neither verified nor access-checked.
    Unchecked = 8,
    Record = 16,
    /// Instances can be made by bumping a pointer, with no help from the runtime.
    PlainAllocation = 32,
    Cloneable = 64,
    /// It is unloaded once its mirror is unreachable.
    Mortal = 128,
    /// Instances hold the addresses of classes or methods: mirrors, loaders, throwables and `MemberName`s.
    NamesClasses = 256,
    /// A value class, abstract or not.
    Value = 512,
    /// An array whose elements are flat values, or a class with a flat field.
    Flat = 1024,
    /// See [`Class::is_unloaded`].
    Unloaded = 1 << 16,
    /// What [`|class| class.is_in_jdk()`] said while it had its loader.
    WasInJdk = 1 << 17,
}

/// A class, interface, array class or primitive type. It lives in the metadata range, and its vtable follows it.
#[repr(C)]
pub struct Class {
    /// Where a subtype's display holds this class, or zero if it must be sought by `selector`.
    pub display_offset: u32,
    pub selector: u32,
    /// The addresses of the superclasses by depth, this class included.
    pub(crate) display: [u32; DISPLAY_DEPTH],
    pub(crate) selectors: SelectorTable,
    pub instance_size: u32,
    pub element_shift: u32,
    pub shape: Shape,
    pub(crate) state: AtomicU8,
    /// The class file's flags.
    pub access: u16,
    pub(crate) traits: u32,
    /// Bit `i` is set if there is a reference at offset `4 * i`. All ones if some lie further out.
    pub reference_map: u64,
    pub(crate) mirror_address: AtomicU32,
    /// The mirror as a compressed reference, so that `ldc` can treat this field as a root slot.
    pub(crate) mirror_reference: AtomicU32,
    pub array_class: AtomicU32,
    pub(crate) vtable_length: u32,
    pub(crate) initializing_thread: AtomicUsize,
    pub component: Option<ClassRef>,
    pub superclass: Option<ClassRef>,

    /// In internal form (`java/lang/String`, `[I`), or a primitive's keyword.
    pub name: Box<str>,
    /// `Reference` for all but primitive types.
    pub kind: Kind,
    pub loader: LoaderRef,
    pub interfaces: Box<[ClassRef]>,
    /// Every interface that this class implements or extends, directly or not.
    pub all_interfaces: Box<[ClassRef]>,
    /// The offsets of an instance's references, inherited ones included, in ascending order.
    pub reference_offsets: Box<[u32]>,
    /// Gaps between the instance fields, and the end of the last, for subclasses to fill.
    pub(crate) free_space: FreeSpace,
    /// Statics follow the mirror's own fields, and the references come first.
    pub static_references: u32,
    pub(crate) statics_size: u32,
    pub(crate) fields: Box<[Field]>,
    pub(crate) methods: MetaSlice<Method>,
    pub(crate) file: Option<Box<ClassFile>>,
    pub file_size: u32,
    pub(crate) entries: OnceLock<MetaSlice<Entry>>,
    pub resolutions: Mutex<Resolutions>,
    pub nest_host: OnceLock<ClassRef>,
    pub(super) modifiers: OnceLock<u16>,
    /// [`super::hierarchy`] owns these bits.
    pub(crate) hierarchy: AtomicU8,
    /// The same bits, which count only the subclasses that have a finalizer, and the class itself.
    pub(crate) finalizers: AtomicU8,
    /// Zero until probes have given it one.
    pub first_use_number: AtomicU32,
    /// See [`Self::parts`].
    pub(crate) parts: OnceLock<Box<[FieldRef]>>,
    /// See [`super::Field::is_reassigned`].
    pub(super) reassigned_finals: OnceLock<Box<[u16]>>,
}

/// Offsets in a [`Class`].
pub mod offsets {
    use std::mem::offset_of;

    use super::Class;

    pub const DISPLAY: i32 = offset_of!(Class, display) as i32;
    pub const DISPLAY_OFFSET: i32 = offset_of!(Class, display_offset) as i32;
    pub const SELECTOR: i32 = offset_of!(Class, selector) as i32;
    pub const SELECTOR_MASK: i32 = offset_of!(Class, selectors.mask) as i32;
    pub const SELECTOR_TABLE: i32 = offset_of!(Class, selectors.table) as i32;
    pub const INSTANCE_SIZE: i32 = offset_of!(Class, instance_size) as i32;
    pub const ELEMENT_SHIFT: i32 = offset_of!(Class, element_shift) as i32;
    pub const KIND: i32 = offset_of!(Class, kind) as i32;
    pub const STATE: i32 = offset_of!(Class, state) as i32;
    pub const ACCESS: i32 = offset_of!(Class, access) as i32;
    pub const TRAITS: i32 = offset_of!(Class, traits) as i32;
    pub const MIRROR: i32 = offset_of!(Class, mirror_address) as i32;
    pub const MIRROR_REFERENCE: i32 = offset_of!(Class, mirror_reference) as i32;
    pub const ARRAY_CLASS: i32 = offset_of!(Class, array_class) as i32;
    pub const INITIALIZING_THREAD: i32 = offset_of!(Class, initializing_thread) as i32;
    pub const COMPONENT: i32 = offset_of!(Class, component) as i32;
    pub const SUPERCLASS: i32 = offset_of!(Class, superclass) as i32;
    /// The vtable holds the 32-bit addresses of methods.
    pub const VTABLE: i32 = size_of::<Class>() as i32;
}

impl Class {
    /// # Safety
    /// `address` is that of a class.
    #[inline]
    pub unsafe fn at(address: u32) -> ClassRef {
        // SAFETY: the caller's promise.
        unsafe { Kept::new(&*(address as usize as *const Class)) }
    }

    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    /// Only a class that has been settled has an address, and only such a class gets out of this crate.
    pub(crate) fn to_ref(&self) -> ClassRef {
        assert!(memory::METADATA.contains(&std::ptr::from_ref(self).addr()));
        // SAFETY: it lies in the metadata range, and so stays there.
        unsafe { Kept::new(self) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The package in internal form; an array's is that of its element.
    pub fn package(&self) -> &str {
        self.innermost().name.rsplit_once('/').map_or("", |(package, _)| package)
    }

    /// The field descriptor of this type.
    pub fn descriptor(&self) -> String {
        match self.kind {
            Kind::Reference if self.is_array() => self.name.to_string(),
            Kind::Reference => format!("L{};", self.name),
            primitive => primitive.letter().to_string(),
        }
    }

    pub fn is(&self, flag: u16) -> bool {
        self.access & flag != 0
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.traits & wanted as u32 != 0
    }

    pub fn is_interface(&self) -> bool {
        self.is(access::INTERFACE)
    }

    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    pub fn is_primitive(&self) -> bool {
        self.kind != Kind::Reference
    }

    /// The kind of an array's components, or `Void` for other classes.
    pub fn element_kind(&self) -> Kind {
        self.component.map_or(Kind::Void, |component| component.kind)
    }

    fn innermost(&self) -> &Class {
        self.component.as_deref().map_or(self, Class::innermost)
    }

    pub fn state(&self) -> State {
        const STATES: [State; 5] =
            [State::Loaded, State::Linked, State::Initializing, State::Failed, State::Initialized];
        STATES[self.state.load(Acquire) as usize]
    }

    pub fn finish_linking(&self) {
        _ = self.state.compare_exchange(State::Loaded as u8, State::Linked as u8, Release, Relaxed);
    }

    /// Has the thread at the address `thread` initialize the class, if that is linked and no other has begun.
    pub fn begin_initializing(&self, thread: usize) -> bool {
        let begun = self.state.compare_exchange(State::Linked as u8, State::Initializing as u8, Acquire, Acquire);
        begun.inspect(|_| self.initializing_thread.store(thread, Relaxed)).is_ok()
    }

    pub fn end_initializing(&self, has_succeeded: bool) {
        self.initializing_thread.store(0, Relaxed);
        self.state.store(if has_succeeded { State::Initialized } else { State::Failed } as u8, Release);
    }

    pub fn is_being_initialized_by(&self, thread: usize) -> bool {
        self.initializing_thread.load(Relaxed) == thread
    }

    pub fn is_initialized(&self) -> bool {
        self.state() == State::Initialized
    }

    /// `None` for arrays and primitives.
    pub fn file(&self) -> Option<&ClassFile> {
        self.file.as_deref()
    }

    /// The constant pool of a class that has members.
    pub fn pool(&self) -> &ConstantPool {
        &self.file().expect("the class comes from a file").pool
    }

    /// The address of the `java.lang.Class`, which never moves.
    pub fn mirror_address(&self) -> u32 {
        self.mirror_address.load(Relaxed)
    }

    pub fn mirror<'t>(&self, _running: &'t Mutator) -> Obj<'t> {
        // SAFETY: mirrors are pinned and live as long as their class.
        unsafe { Obj::from_address(self.mirror_address() as usize) }.expect("the class has its mirror")
    }

    pub fn mirror_handle<'s>(&self, t: &Mutator<'s>) -> Handle<'s> {
        t.handle(self.mirror(t))
    }

    pub fn vtable(&self) -> &[u32] {
        let start = (self.address() + VTABLE as u32) as usize as *const u32;
        // SAFETY: the class was allocated with its vtable behind it.
        unsafe { std::slice::from_raw_parts(start, self.vtable_length as usize) }
    }

    pub(crate) fn vtable_method(&self, index: usize) -> MethodRef {
        // SAFETY: a vtable holds the addresses of methods.
        unsafe { Method::at(self.vtable()[index]) }
    }
}

impl ClassRef {
    /// The name, if the boot loader has the class for good.
    pub fn lasting_name(self) -> Option<&'static str> {
        // SAFETY: such a class is never freed.
        (self.loader.is_boot() && !self.is_mortal()).then(|| unsafe { &*Kept::as_ptr(self) }.name())
    }

    /// Whether it is part of the JDK, or was generated by it for its own use, and so is not the application's.
    pub fn is_in_jdk(self) -> bool {
        let is_jdk_module = |name: &str| name.starts_with("java.") || name.starts_with("jdk.");
        self.loader.is_jdk()
            || self.has(Trait::Unchecked)
            || self.has(Trait::WasInJdk)
            || self.module().is_some_and(|module| is_jdk_module(&module.name))
    }

    /// Whether no other class is, or ever will be, a subtype of this one.
    pub fn is_exact(self) -> bool {
        self.element().is(access::FINAL)
    }

    /// This class without its array dimensions.
    pub fn element(self) -> ClassRef {
        self.component.map_or(self, |class| class.element())
    }

    /// This class and then its superclasses.
    pub fn ancestry(self) -> impl Iterator<Item = ClassRef> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// Whether an instance of this class is one of `other`.
    #[inline]
    pub fn is_subtype_of(self, other: ClassRef) -> bool {
        if other.display_offset != 0 {
            return self.display[super::hierarchy::depth_at(other.display_offset)] == other.address();
        }
        match (self.component, other.component) {
            _ if self == other => true,
            (Some(ours), Some(theirs)) => ours.is_subtype_of(theirs),
            _ if other.is_interface() => self.all_interfaces.contains(&other),
            _ => self.ancestry().any(|ancestor| ancestor == other),
        }
    }

    /// In the class file's order. Those that the VM injects come last.
    pub fn fields(self) -> Members<Field> {
        Members(self.part(|class| &*class.fields))
    }

    /// In the class file's order.
    pub fn methods(self) -> Members<Method> {
        Members(self.part(|class| &*class.methods))
    }

    pub fn declared_field(self, name: &str, descriptor: &str) -> Option<FieldRef> {
        self.fields().find(|field| field.name() == name && field.descriptor() == descriptor && !field.is_injected())
    }

    pub fn declared_method(self, name: &str, descriptor: &str) -> Option<MethodRef> {
        self.method_with_key(member_key(name, descriptor), name, descriptor)
    }

    pub(crate) fn method_with_key(self, key: u32, name: &str, descriptor: &str) -> Option<MethodRef> {
        self.methods().find(|method| method.key == key && method.name() == name && method.descriptor() == descriptor)
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Class {}

impl std::hash::Hash for Class {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// The name as `Class.getName` gives it.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name.replace('/', ".");
        match name.rsplit_once('+') {
            Some((declared, suffix)) if self.innermost().has(Trait::Hidden) => write!(f, "{declared}/{suffix}"),
            _ => f.write_str(&name),
        }
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}
