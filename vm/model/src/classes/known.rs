//! The classes and members of the library that the VM itself touches. Each is found by name on first use.
//!
//! Where JDK releases differ, the tables list each form, and the user asks which one `exists`.

use std::sync::OnceLock;

use derny_base::emergencies::fatal;
use derny_classfile::Kind;

use super::{ClassRef, FieldRef, Loader, MethodRef};
use crate::object::{Obj, Scalar};

/// A class of the boot loader.
pub struct KnownClass {
    pub name: &'static str,
    class: OnceLock<ClassRef>,
}

impl KnownClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: OnceLock::new() }
    }

    pub fn loaded(&self) -> Option<ClassRef> {
        self.class
            .get()
            .copied()
            .or_else(|| Loader::boot().loaded(self.name).map(|class| *self.class.get_or_init(|| class)))
    }

    pub fn is(&self, class: ClassRef) -> bool {
        class.loader.is_boot() && class.name() == self.name
    }

    /// Whether `class` is this one or a subtype.
    pub fn includes(&self, class: ClassRef) -> bool {
        self.loaded().is_some_and(|known| class.is_subtype_of(known))
    }
}

pub struct KnownField {
    pub class: &'static KnownClass,
    pub name: &'static str,
    pub descriptor: &'static str,
    field: OnceLock<FieldRef>,
    exists: OnceLock<bool>,
}

impl KnownField {
    pub const fn new(class: &'static KnownClass, name: &'static str, descriptor: &'static str) -> Self {
        Self { class, name, descriptor, field: OnceLock::new(), exists: OnceLock::new() }
    }

    pub fn is(&self, field: FieldRef) -> bool {
        field.name() == self.name && self.class.is(field.class())
    }

    /// Whether this release of the library has the field. The class must have been loaded.
    #[inline]
    pub fn exists(&self) -> bool {
        *self.exists.get_or_init(|| self.find().is_some())
    }

    /// The offset in an instance, or for a static in the mirror. The class must have been loaded.
    #[inline]
    pub fn offset(&self) -> usize {
        self.field().offset()
    }

    fn find(&self) -> Option<FieldRef> {
        self.class.loaded()?.fields().find(|field| field.name() == self.name && field.descriptor() == self.descriptor)
    }

    /// The class must have been loaded.
    #[inline]
    pub fn field(&self) -> FieldRef {
        let KnownField { class, name, descriptor, .. } = self;
        let missing = || fatal(&format!("the class library lacks the field {}.{name} {descriptor}", class.name));
        *self.field.get_or_init(|| self.find().unwrap_or_else(missing))
    }
}

/// A field that JDK 17 declares in `Thread`, and later releases in the object that `Thread.holder` refers to.
pub struct ThreadField {
    own: KnownField,
    held: KnownField,
}

impl ThreadField {
    pub const fn new(name: &'static str, descriptor: &'static str) -> Self {
        Self {
            own: KnownField::new(&THREAD, name, descriptor),
            held: KnownField::new(&THREAD_FIELD_HOLDER, name, descriptor),
        }
    }

    /// `None` until the thread's constructor has made the holder.
    pub fn place<'t>(&self, thread: Obj<'t>) -> Option<(Obj<'t>, FieldRef)> {
        match THREAD_HOLDER.exists() {
            true => thread.get_ref(&THREAD_HOLDER).map(|holder| (holder, self.held.field())),
            false => Some((thread, self.own.field())),
        }
    }

    pub fn get<T: Scalar + Default>(&self, thread: Obj) -> T {
        self.place(thread).map_or_else(T::default, |(object, field)| object.get(field))
    }

    pub fn set<T: Scalar>(&self, thread: Obj, value: T) {
        if let Some((object, field)) = self.place(thread) {
            object.set(field, value);
        }
    }
}

pub struct KnownMethod {
    pub class: &'static KnownClass,
    pub name: &'static str,
    pub descriptor: &'static str,
    method: OnceLock<Option<MethodRef>>,
}

impl KnownMethod {
    pub const fn new(class: &'static KnownClass, name: &'static str, descriptor: &'static str) -> Self {
        Self { class, name, descriptor, method: OnceLock::new() }
    }

    /// `None` if this release of the library lacks the method, or its class has not been loaded.
    pub fn loaded(&self) -> Option<MethodRef> {
        let find = || Some(self.class.loaded()?.declared_method(self.name, self.descriptor));
        self.method.get().copied().or_else(|| find().map(|found| *self.method.get_or_init(|| found)))?
    }
}

/// Declares a table of library classes, each with the fields and methods that are used.
#[macro_export]
macro_rules! known_members {
    ($($class:ident = $class_name:literal { $($sort:ident $member:ident = $name:literal $descriptor:expr;)* })*) => {$(
        pub static $class: $crate::classes::known::KnownClass = $crate::classes::known::KnownClass::new($class_name);
        $($crate::known_members!(@$sort $member $class $name $descriptor);)*
    )*};
    (@field $member:ident $class:ident $name:literal $descriptor:expr) => {
        pub static $member: $crate::classes::known::KnownField =
            $crate::classes::known::KnownField::new(&$class, $name, $descriptor);
    };
    (@method $member:ident $class:ident $name:literal $descriptor:expr) => {
        pub static $member: $crate::classes::known::KnownMethod =
            $crate::classes::known::KnownMethod::new(&$class, $name, $descriptor);
    };
}

known_members! {
    OBJECT = "java/lang/Object" {}
    CLONEABLE = "java/lang/Cloneable" {}
    SERIALIZABLE = "java/io/Serializable" {}
    STRING = "java/lang/String" {
        field STRING_VALUE = "value" "[B";
        field STRING_CODER = "coder" "B";
    }
    CLASS = "java/lang/Class" {
        field CLASS_LOADER_FIELD = "classLoader" "Ljava/lang/ClassLoader;";
        field CLASS_MODULE = "module" "Ljava/lang/Module;";
        field CLASS_COMPONENT_TYPE = "componentType" "Ljava/lang/Class;";
        field CLASS_DATA = "classData" "Ljava/lang/Object;";
        field CLASS_VM_CLASS = "vmClass" "I";
        field CLASS_VM_SIZE = "vmSize" "I";
        field CLASS_VM_ROOTS = "vmRoots" "Ljava/lang/Object;";
        field CLASS_PROTECTION_DOMAIN = "protectionDomain" "Ljava/security/ProtectionDomain;";
        field CLASS_SIGNERS = "signers" "[Ljava/lang/Object;";
        // Since 25.
        field CLASS_MODIFIERS = "modifiers" "C";
        field CLASS_IS_PRIMITIVE = "primitive" "Z";
    }
    CLASS_LOADER = "java/lang/ClassLoader" {
        field LOADER_NAME_AND_ID = "nameAndId" "Ljava/lang/String;";
        field LOADER_PARENT = "parent" "Ljava/lang/ClassLoader;";
        field LOADER_UNNAMED_MODULE = "unnamedModule" "Ljava/lang/Module;";
        field LOADER_PARALLEL_LOCKS = "parallelLockMap" "Ljava/util/concurrent/ConcurrentHashMap;";
        field LOADER_VM_LOADER = "vmLoader" "J";
        method LOADER_LOAD_CLASS = "loadClass" "(Ljava/lang/String;)Ljava/lang/Class;";
        method LOADER_ADD_CLASS = "addClass" "(Ljava/lang/Class;)V";
    }
    MODULE = "java/lang/Module" {
        field MODULE_NAME = "name" "Ljava/lang/String;";
        field MODULE_LOADER = "loader" "Ljava/lang/ClassLoader;";
        field MODULE_VM_MODULE = "vmModule" "J";
    }
    THREAD = "java/lang/Thread" {
        field THREAD_NAME = "name" "Ljava/lang/String;";
        field THREAD_EETOP = "eetop" "J";
        field THREAD_INTERRUPTED = "interrupted" "Z";
        field THREAD_VM_TIMES_BLOCKED = "vmTimesBlocked" "J";
        field THREAD_VM_TIMES_WAITED = "vmTimesWaited" "J";
        field THREAD_VM_SCOPED_VALUE_CACHE = "vmScopedValueCache" "Ljava/lang/Object;";
        // Since 21.
        field THREAD_SCOPED_VALUE_BINDINGS = "scopedValueBindings" "Ljava/lang/Object;";
        field THREAD_HOLDER = "holder" "Ljava/lang/Thread$FieldHolder;";
    }
    THREAD_FIELD_HOLDER = "java/lang/Thread$FieldHolder" {}
    VIRTUAL_THREAD = "java/lang/VirtualThread" {
        field VIRTUAL_THREAD_STATE = "state" "I";
        field VIRTUAL_THREAD_CONTINUATION = "cont" "Ljdk/internal/vm/Continuation;";
        field VIRTUAL_THREAD_VM_MONITOR = "vmMonitor" "Ljava/lang/Object;";
        field VIRTUAL_THREAD_VM_TICKET = "vmTicket" "J";
    }
    CONTINUATION = "jdk/internal/vm/Continuation" {
        field CONTINUATION_TAIL = "tail" "Ljdk/internal/vm/StackChunk;";
    }
    STACK_CHUNK = "jdk/internal/vm/StackChunk" {
        field CHUNK_VM_WORDS = "vmWords" "[J";
        field CHUNK_VM_REFERENCES = "vmReferences" "[Ljava/lang/Object;";
        field CHUNK_VM_FIRST_REFERENCE = "vmFirstReference" "I";
        field CHUNK_VM_LOCKS = "vmLocks" "I";
        field CHUNK_VM_INVALIDATIONS = "vmInvalidations" "I";
    }
    STACK_FRAME_INFO = "java/lang/StackFrameInfo" {
        field STACK_FRAME_VM_METHOD = "vmMethod" "I";
    }
    THROWABLE = "java/lang/Throwable" {
        field THROWABLE_MESSAGE = "detailMessage" "Ljava/lang/String;";
        field THROWABLE_CAUSE = "cause" "Ljava/lang/Throwable;";
        // A `long[]` with the address of a method in the high half of each element.
        field THROWABLE_BACKTRACE = "backtrace" "Ljava/lang/Object;";
        field THROWABLE_DEPTH = "depth" "I";
    }
    REFERENCE = "java/lang/ref/Reference" {
        field REFERENCE_REFERENT = "referent" "Ljava/lang/Object;";
        field REFERENCE_NEXT = "next" "Ljava/lang/ref/Reference;";
        field REFERENCE_DISCOVERED = "discovered" "Ljava/lang/ref/Reference;";
    }
    SOFT_REFERENCE = "java/lang/ref/SoftReference" {
        field SOFT_REFERENCE_CLOCK = "clock" "J";
        field SOFT_REFERENCE_TIMESTAMP = "timestamp" "J";
    }
    FINALIZER = "java/lang/ref/Finalizer" {
        method FINALIZER_REGISTER = "register" "(Ljava/lang/Object;)V";
    }
    METHOD_HANDLE = "java/lang/invoke/MethodHandle" {
        field METHOD_HANDLE_FORM = "form" "Ljava/lang/invoke/LambdaForm;";
    }
    VAR_HANDLE = "java/lang/invoke/VarHandle" {}
    LAMBDA_FORM = "java/lang/invoke/LambdaForm" {
        field LAMBDA_FORM_ENTRY = "vmentry" "Ljava/lang/invoke/MemberName;";
    }
    MEMBER_NAME = "java/lang/invoke/MemberName" {
        field MEMBER_NAME_VM_METHOD = "vmMethod" "I";
        field MEMBER_NAME_VM_INDEX = "vmIndex" "I";
    }
    CALL_SITE = "java/lang/invoke/CallSite" {
        field CALL_SITE_TARGET = "target" "Ljava/lang/invoke/MethodHandle;";
        field CALL_SITE_VM_FOLDED = "vmFolded" "Z";
    }
    HANDLE_NATIVES = "java/lang/invoke/MethodHandleNatives" {
        method FIND_METHOD_TYPE = "findMethodHandleType"
            "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
        method LINK_HANDLE_CONSTANT = "linkMethodHandleConstant"
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
        method LINK_DYNAMIC_CONSTANT = "linkDynamicConstant"
            "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)\
             Ljava/lang/Object;";
        method LINK_CALL_SITE = "linkCallSite"
            "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
             [Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
        // In 17, both take the constant's index too.
        method LINK_INDEXED_CONSTANT = "linkDynamicConstant"
            "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)\
             Ljava/lang/Object;";
        method LINK_INDEXED_CALL_SITE = "linkCallSite"
            "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
             [Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
        method LINK_METHOD = "linkMethod"
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)\
             Ljava/lang/invoke/MemberName;";
    }
    BOOLEAN = "java/lang/Boolean" { field BOOLEAN_VALUE = "value" "Z"; }
    BYTE = "java/lang/Byte" { field BYTE_VALUE = "value" "B"; }
    CHARACTER = "java/lang/Character" { field CHARACTER_VALUE = "value" "C"; }
    SHORT = "java/lang/Short" { field SHORT_VALUE = "value" "S"; }
    INTEGER = "java/lang/Integer" { field INTEGER_VALUE = "value" "I"; }
    LONG = "java/lang/Long" { field LONG_VALUE = "value" "J"; }
    FLOAT = "java/lang/Float" { field FLOAT_VALUE = "value" "F"; }
    DOUBLE = "java/lang/Double" { field DOUBLE_VALUE = "value" "D"; }
}

pub static THREAD_STATUS: ThreadField = ThreadField::new("threadStatus", "I");

pub static BOXES: [(Kind, &KnownField); 8] = [
    (Kind::Boolean, &BOOLEAN_VALUE),
    (Kind::Byte, &BYTE_VALUE),
    (Kind::Char, &CHARACTER_VALUE),
    (Kind::Short, &SHORT_VALUE),
    (Kind::Int, &INTEGER_VALUE),
    (Kind::Long, &LONG_VALUE),
    (Kind::Float, &FLOAT_VALUE),
    (Kind::Double, &DOUBLE_VALUE),
];

/// The fields that the VM adds to library classes. Reflection and bytecode do not see them. Where a release
/// declares one of them itself, as 25 does a class's protection domain and signers, the declared one is used.
pub(super) static INJECTED: &[&KnownField] = &[
    &CLASS_VM_CLASS,
    &CLASS_VM_SIZE,
    &CLASS_VM_ROOTS,
    &CLASS_PROTECTION_DOMAIN,
    &CLASS_SIGNERS,
    &LOADER_VM_LOADER,
    &MODULE_VM_MODULE,
    &THREAD_VM_TIMES_BLOCKED,
    &THREAD_VM_TIMES_WAITED,
    &THREAD_VM_SCOPED_VALUE_CACHE,
    &VIRTUAL_THREAD_VM_MONITOR,
    &VIRTUAL_THREAD_VM_TICKET,
    &CHUNK_VM_WORDS,
    &CHUNK_VM_REFERENCES,
    &CHUNK_VM_FIRST_REFERENCE,
    &CHUNK_VM_LOCKS,
    &CHUNK_VM_INVALIDATIONS,
    &STACK_FRAME_VM_METHOD,
    &MEMBER_NAME_VM_METHOD,
    &MEMBER_NAME_VM_INDEX,
    &CALL_SITE_VM_FOLDED,
];
