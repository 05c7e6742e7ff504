//! Fields and methods.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicUsize};

use derny_base::memory::metadata;
use derny_base::options::MethodPattern;
use derny_classfile::{ClassFile, ConstantPool, FieldInfo, Kind, MethodInfo, access, descriptor, version};

use super::{Body, Class, ClassRef, Runner, State, Trait};
use crate::Kept;
use crate::values::flat::Flat;

pub type FieldRef = Kept<Field>;
pub type MethodRef = Kept<Method>;

/// A hash of a name and a descriptor, compared first when a method is sought.
pub(crate) fn member_key(name: &str, descriptor: &str) -> u32 {
    foldhash::fast::FixedState::default().hash_one((name, descriptor)) as u32
}

pub struct Field {
    pub(crate) class: u32,
    /// The position in [`|class| class.fields()`].
    pub index: u16,
    pub access: u16,
    pub kind: Kind,
    /// `@Stable`: once it is not zero, it does not change.
    pub is_stable: bool,
    /// In the instance, or for a static in the class's statics.
    pub(crate) offset: u32,
    pub(crate) name: Kept<str>,
    pub(crate) descriptor: Kept<str>,
    pub flat: Option<Flat>,
}

impl Field {
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn descriptor(&self) -> &str {
        &self.descriptor
    }

    /// Its class's.
    pub fn file(&self) -> Option<&ClassFile> {
        // SAFETY: a member is reachable only through its class.
        unsafe { &*Kept::as_ptr(self.class()) }.file()
    }

    pub fn class(&self) -> ClassRef {
        // SAFETY: a field is reachable only through its class.
        unsafe { Class::at(self.class) }
    }

    pub fn is(&self, flag: u16) -> bool {
        self.access & flag != 0
    }

    pub fn is_static(&self) -> bool {
        self.is(access::STATIC)
    }

    /// `None` for a field that the VM injected.
    pub fn info(&self) -> Option<&FieldInfo> {
        self.file()?.fields.get(self.index as usize)
    }

    pub fn is_injected(&self) -> bool {
        self.info().is_none()
    }

    /// The offset in an instance, or for a static in the class's mirror.
    pub fn offset(&self) -> usize {
        self.offset as usize + if self.is_static() { super::mirror::statics_offset() } else { 0 }
    }

    /// The address of a static.
    pub fn address(&self) -> u32 {
        self.class().mirror_address() + self.offset() as u32
    }

    /// Whether not even reflection can change this final field.
    pub fn is_trusted_final(&self) -> bool {
        let class = self.class();
        self.is(access::FINAL)
            && (self.is_static() || class.has(Trait::Hidden) || class.has(Trait::Record) || class.has(Trait::Value))
    }

    /// Whether a method other than an initializer may write this final field, as files before version 53 allow.
    pub fn is_reassigned(&self) -> bool {
        let class = self.class();
        let Some(file) = class.file().filter(|file| file.major < version::JAVA_9) else { return false };
        // Code cannot be decoded before it has been verified.
        class.state() < State::Linked
            || class.reassigned_finals.get_or_init(|| file.reassigned_finals()).contains(&self.index)
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Field {}

impl Hash for Field {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.class, self.index).hash(state);
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.class(), self.name())
    }
}

/// Annotations that count only in the JDK's own classes.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Mark {
    ForceInline = 1,
    DontInline = 2,
    /// Left out of stack traces. All methods of hidden classes have it.
    Hidden = 4,
    CallerSensitive = 8,
    /// The compiled form of a method-handle adapter.
    LambdaForm = 16,
    /// Touches memory that another thread may close, which waits until no such method is running.
    Scoped = 32,
    /// Once it has been entered, a stack overflow must not cut it short.
    ReservedStack = 64,
    /// `Thread.currentThread` may give different answers while it runs.
    ChangesCurrentThread = 128,
}

/// The primitives beneath method handles. Each takes any descriptor, and leaves no frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linker {
    /// Calls the method handle's `form.vmentry`.
    InvokeBasic,
    /// Calls the `MemberName` that is the last argument.
    ToStatic,
    ToSpecial,
    /// The same, dispatching on the first argument.
    ToVirtual,
    ToInterface,
}

#[repr(C)]
pub struct Method {
    /// The verified entry of the method's best code. It takes the method in `ebx`.
    pub entry: AtomicUsize,
    /// The entry for inline caches, which first compares the receiver's class with `eax`.
    pub checked_entry: AtomicUsize,
    /// The interpreter's copy of the bytecode, and the class's resolved entries, once the method has been called.
    pub bytecode: AtomicU32,
    pub entries: AtomicU32,
    /// The interpreter counts this down, on calls and back edges, and asks for compilation below zero.
    pub countdown: AtomicI32,
    /// The bytes that locals take in a frame, and that locals and operands take.
    pub locals_size: AtomicU32,
    pub frame_size: AtomicU32,
    /// `ireturn` narrows its value to `(value & mask ^ sign) - sign`.
    pub(super) result_mask: i32,
    pub(super) result_sign: i32,
    pub(crate) class: u32,
    /// The address of its `Convention`, or zero.
    pub convention: AtomicU32,
    pub key: u32,
    pub(crate) vtable_index: Option<u32>,
    /// The position in [`|class| class.methods()`].
    pub index: u16,
    pub access: u16,
    pub(crate) marks: u8,
    pub linker: Option<Linker>,
    /// [`super::hierarchy`] owns these bits.
    pub(crate) hierarchy: AtomicU8,
    pub(crate) name: Kept<str>,
    pub(crate) descriptor: Kept<str>,
    pub(crate) body: OnceLock<Box<Body>>,
}

/// Offsets in a [`Method`].
pub mod offsets {
    use std::mem::offset_of;

    use super::Method;

    pub const ENTRY: i32 = offset_of!(Method, entry) as i32;
    pub const CHECKED_ENTRY: i32 = offset_of!(Method, checked_entry) as i32;
    pub const BYTECODE: i32 = offset_of!(Method, bytecode) as i32;
    pub const ENTRIES: i32 = offset_of!(Method, entries) as i32;
    pub const COUNTDOWN: i32 = offset_of!(Method, countdown) as i32;
    pub const LOCALS_SIZE: i32 = offset_of!(Method, locals_size) as i32;
    pub const FRAME_SIZE: i32 = offset_of!(Method, frame_size) as i32;
    pub const RESULT_MASK: i32 = offset_of!(Method, result_mask) as i32;
    pub const RESULT_SIGN: i32 = offset_of!(Method, result_sign) as i32;
    pub const CLASS: i32 = offset_of!(Method, class) as i32;
    pub const CONVENTION: i32 = offset_of!(Method, convention) as i32;
    pub const ACCESS: i32 = offset_of!(Method, access) as i32;
}

impl Method {
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn descriptor(&self) -> &str {
        &self.descriptor
    }

    /// Its class's.
    pub fn file(&self) -> Option<&ClassFile> {
        // SAFETY: a member is reachable only through its class.
        unsafe { &*Kept::as_ptr(self.class()) }.file()
    }

    /// Its class's.
    pub fn pool(&self) -> &ConstantPool {
        &self.file().expect("the class comes from a file").pool
    }

    pub fn new(class: u32, index: u16, access: u16, name: Kept<str>, descriptor: Kept<str>) -> Self {
        let [entry, checked_entry] = Runner::get().map_or([0; 2], |runner| runner.first_entries).map(AtomicUsize::new);
        let (result_mask, result_sign) = match descriptor.as_bytes() {
            [.., b')', b'Z'] => (1, 0),
            [.., b')', b'B'] => (0xff, 0x80),
            [.., b')', b'C'] => (0xffff, 0),
            [.., b')', b'S'] => (0xffff, 0x8000),
            _ => (-1, 0),
        };
        Self {
            entry,
            checked_entry,
            bytecode: 0.into(),
            entries: 0.into(),
            countdown: 0.into(),
            locals_size: 0.into(),
            frame_size: 0.into(),
            result_mask,
            result_sign,
            class,
            convention: 0.into(),
            key: member_key(&name, &descriptor),
            vtable_index: None,
            index,
            access,
            marks: 0,
            linker: None,
            hierarchy: 0.into(),
            name,
            descriptor,
            body: OnceLock::new(),
        }
    }

    /// # Safety
    /// `address` is that of a method.
    #[inline]
    pub unsafe fn at(address: u32) -> MethodRef {
        // SAFETY: the caller's promise.
        unsafe { Kept::new(&*(address as usize as *const Method)) }
    }

    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    pub fn class(&self) -> ClassRef {
        // SAFETY: a method is reachable only through its class.
        unsafe { Class::at(self.class) }
    }

    pub fn is(&self, flag: u16) -> bool {
        self.access & flag != 0
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks & mark as u8 != 0
    }

    pub fn is_static(&self) -> bool {
        self.is(access::STATIC)
    }

    pub fn matches(&self, pattern: &MethodPattern) -> bool {
        pattern.matches(self.class().name(), self.name()) && self.descriptor().starts_with(&pattern.descriptor)
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == "<init>"
    }

    /// If such a method fails for want of memory or stack, a part of the library is broken for the rest of the run.
    pub fn initializes_library(&self) -> bool {
        self.name() == "<clinit>" && self.class().loader.is_boot()
    }

    /// `Object.<init>`, whose return makes an object finalizable (JLS 12.6.1).
    pub fn is_object_constructor(&self) -> bool {
        self.is_constructor() && self.class().superclass.is_none()
    }

    /// Whether no class can override this method.
    pub fn is_final(&self) -> bool {
        self.is(access::FINAL | access::PRIVATE | access::STATIC)
            || self.class().is(access::FINAL)
            || self.is_constructor()
    }

    /// `None` for a [`Linker`].
    pub fn info(&self) -> Option<&MethodInfo> {
        self.file().filter(|_| self.linker.is_none())?.methods.get(self.index as usize)
    }

    /// The length of the bytecode; zero for native and abstract methods.
    pub fn code_size(&self) -> usize {
        self.info().and_then(|info| info.code).map_or(0, |code| code.bytecode.len as usize)
    }

    /// The kinds of the arguments, the receiver included.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + use<'_> {
        let receiver = (!self.is_static()).then_some(Kind::Reference);
        receiver.into_iter().chain(descriptor::parameters(self.descriptor()).map(Kind::of))
    }

    pub fn argument_slots(&self) -> usize {
        descriptor::parameter_slots(self.descriptor()) + usize::from(!self.is_static())
    }

    #[inline]
    pub fn result_kind(&self) -> Kind {
        match self.descriptor().as_bytes() {
            [.., b';'] | [.., b'[', _] => Kind::Reference,
            _ => Kind::of(descriptor::result(self.descriptor())),
        }
    }

    /// As error messages show a method: `void p.C.m(int, java.lang.String)`.
    pub fn signature(&self) -> String {
        signature(&format!("{}.{}", self.class(), self.name()), self.descriptor())
    }
}

pub fn signature(name: &str, method_descriptor: &str) -> String {
    let parameters: Vec<String> = descriptor::parameters(method_descriptor).map(descriptor::java_name).collect();
    format!("{} {name}({})", descriptor::java_name(descriptor::result(method_descriptor)), parameters.join(", "))
}

impl PartialEq for Method {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Method {}

impl Hash for Method {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// `java.lang.String::charAt`.
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}::{}", self.class(), self.name())
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}{}", self.descriptor())
    }
}
