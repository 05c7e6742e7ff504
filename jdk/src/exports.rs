//! Turns plain Rust functions into what native code and native methods call.
//!
//! Such a function takes the running thread, then [`Argument`]s, and returns an [`Answer`]. An `Err` leaves its
//! exception pending and gives the caller zero. There are three ways in:
//!
//! - [`jvm_exports!`] defines `JVM_*` symbols, which the JDK's libraries call;
//! - [`native_table!`] lists native methods that the VM implements itself;
//! - [`foreign`] gives a pointer for one of the function tables, such as JNI's.
//!
//! It must not know any of the functions that it wraps.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};

use derny_classfile::text;
use derny_vm::base::emergencies::fatal;
use derny_vm::model::classes::{ClassRef, FieldRef, MethodRef};
use derny_vm::model::handles::{Handle, HandleMark};
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::library::Native;
use derny_vm::threads;
use derny_vm::threads::{Stopped, Thread};

/// The `jclass` that stands for a [`ClassRef`] in C, where nothing tracks how long a handle lasts.
type RawHandle = Option<Handle<'static>>;

fn raw_mirror(t: &Thread, class: ClassRef) -> Handle<'static> {
    // SAFETY: it goes straight to the caller in C, or to a native method's wrapper.
    unsafe { class.mirror_handle(t).with_any_lifetime() }
}

/// A parameter: a number, a pointer, `bool`, `Option<Handle>`, `Option<ClassRef>` (from a `Class` object), or `Handle`
/// or `ClassRef` where the caller never passes null.
pub trait Argument {
    /// The type that C passes.
    type Raw;
    /// # Safety
    /// A handle that this gives is used only until the call returns.
    unsafe fn from_raw(t: &Thread, raw: Self::Raw) -> Self;
}

/// A result: `()`, whatever can be an [`Argument`], or a `Result` of these.
pub trait Answer {
    type Raw: RawAnswer;
    fn into_raw(self, t: &Thread) -> Self::Raw;
}

/// A result as C receives it.
pub trait RawAnswer: Sized {
    const ZERO: Self;

    /// Frees the handles made since `mark`, but for the one that this result is.
    ///
    /// # Safety
    /// None of the others is used again.
    #[inline]
    unsafe fn outlive(self, t: &mut Thread, mark: HandleMark) -> Self {
        // SAFETY: the caller's promise.
        unsafe { t.release_handles(mark) };
        self
    }
}

/// For types that C and Rust see alike.
macro_rules! passed_unchanged {
    ($([$($generic:ident)?] $type:ty = $zero:expr;)*) => {$(
        impl$(<$generic>)? Argument for $type {
            type Raw = Self;
            #[inline]
            unsafe fn from_raw(_: &Thread, raw: Self) -> Self {
                raw
            }
        }

        impl$(<$generic>)? Answer for $type {
            type Raw = Self;
            #[inline]
            fn into_raw(self, _: &Thread) -> Self {
                self
            }
        }

        impl$(<$generic>)? RawAnswer for $type {
            const ZERO: Self = $zero;
        }
    )*};
}

passed_unchanged! {
    [] () = ();
    [] u8 = 0; [] i8 = 0; [] u16 = 0; [] i16 = 0; [] u32 = 0; [] i32 = 0; [] u64 = 0; [] i64 = 0; [] usize = 0;
    [] f32 = 0.0; [] f64 = 0.0;
    [T] *const T = std::ptr::null();
    [T] *mut T = std::ptr::null_mut();
    // JNI's `jmethodID` and `jfieldID`.
    [] Option<MethodRef> = None;
    [] Option<FieldRef> = None;
}

impl Argument for bool {
    type Raw = u8;
    #[inline]
    unsafe fn from_raw(_: &Thread, raw: u8) -> bool {
        raw != 0
    }
}

impl<'h> Argument for Option<Handle<'h>> {
    type Raw = Self;
    /// A global handle is copied, since it may be weak and must not be cleared in the middle of the call.
    #[inline]
    unsafe fn from_raw(t: &Thread, raw: Self) -> Self {
        let handle = raw?;
        let object = handle.get_weak(t)?;
        // SAFETY: the caller's promise.
        Some(if t.is_local(handle) { handle } else { unsafe { t.handle(object).with_any_lifetime() } })
    }
}

impl<'h> Argument for Handle<'h> {
    type Raw = Option<Self>;
    #[inline]
    unsafe fn from_raw(t: &Thread, raw: Self::Raw) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Option::from_raw(t, raw) }
            .unwrap_or_else(|| fatal("native code passed null where the VM needs an object"))
    }
}

impl Argument for Option<ClassRef> {
    type Raw = RawHandle;
    #[inline]
    unsafe fn from_raw(t: &Thread, raw: Self::Raw) -> Self {
        Some(raw?.get_weak(t)?.mirrored_class())
    }
}

impl Argument for ClassRef {
    type Raw = RawHandle;
    #[inline]
    unsafe fn from_raw(t: &Thread, raw: Self::Raw) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Option::from_raw(t, raw) }
            .unwrap_or_else(|| fatal("native code passed null where the VM needs a class"))
    }
}

macro_rules! member_ids {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            type Raw = Option<Self>;
            #[inline]
            unsafe fn from_raw(_: &Thread, raw: Option<Self>) -> Self {
                raw.unwrap_or_else(|| fatal("native code passed null as the ID of a method or field"))
            }
        }
    )*};
}

member_ids!(MethodRef, FieldRef);

impl<'h> RawAnswer for Option<Handle<'h>> {
    const ZERO: Self = None;
    #[inline]
    unsafe fn outlive(self, t: &mut Thread, mark: HandleMark) -> Self {
        // SAFETY: the caller's promise. The new handle lies in the scope of the caller in C.
        unsafe { t.release_handles_keeping(mark, self).map(|kept| kept.with_any_lifetime()) }
    }
}

macro_rules! converted_answers {
    ($([$($lifetime:lifetime)?] $type:ty => $raw:ty, |$value:ident, $t:pat_param| $conversion:expr;)*) => {$(
        impl<$($lifetime)?> Answer for $type {
            type Raw = $raw;
            #[inline]
            fn into_raw(self, $t: &Thread) -> $raw {
                let $value = self;
                $conversion
            }
        }
    )*};
}

converted_answers! {
    [] bool => u8, |value, _| value.into();
    ['h] Option<Handle<'h>> => Option<Handle<'h>>, |handle, _| handle;
    ['h] Handle<'h> => Option<Handle<'h>>, |handle, _| Some(handle);
    [] ClassRef => RawHandle, |class, t| Some(raw_mirror(t, class));
    [] Option<ClassRef> => RawHandle, |class, t| class.map(|class| raw_mirror(t, class));
    [] MethodRef => Option<MethodRef>, |method, _| Some(method);
    [] FieldRef => Option<FieldRef>, |field, _| Some(field);
}

impl<A: Answer> Answer for Result<A> {
    type Raw = A::Raw;
    #[inline]
    fn into_raw(self, t: &Thread) -> A::Raw {
        self.map_or(A::Raw::ZERO, |answer| answer.into_raw(t))
    }
}

/// Runs `body` for native code, whose thread is stopped, and frees the handles that it made.
#[inline]
pub fn enter<'s, A: Answer>(t: &mut Stopped<'s>, body: impl FnOnce(&mut Thread<'s>) -> A) -> A::Raw {
    t.while_running(|t| {
        let mark = t.mark_handles();
        let answer = body(t).into_raw(t);
        // SAFETY: a function for native code passes handles on only through its answer.
        unsafe { answer.outlive(t, mark) }
    })
}

/// Like [`enter`], for the functions that get no `JNIEnv`.
pub fn enter_current<'s, A: Answer>(body: impl FnOnce(&mut Thread<'s>) -> A) -> A::Raw {
    // SAFETY: the pointer is null or this thread's own, and the native code in between does not use it.
    let t = unsafe { threads::current().cast::<Stopped>().as_mut() };
    enter(t.unwrap_or_else(|| fatal("a thread that is not attached called into the VM")), body)
}

/// Exports functions whose first C parameter is the `JNIEnv`.
///
/// ```text
/// jvm_exports! {
///     fn JVM_Clone(t, object: Handle) -> Result<Handle<'s>> { clone_object(t, object) }
/// }
/// ```
macro_rules! jvm_exports {
    (@answer) => { () };
    (@answer $answer:ty) => { $answer };
    ($(
        $(#[$attribute:meta])*
        fn $name:ident($t:pat_param $(, $parameter:ident: $type:ty)* $(,)?) $(-> $answer:ty)? $body:block
    )*) => {$(
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, improper_ctypes_definitions, clippy::too_many_arguments, clippy::needless_lifetimes)]
        extern "C" fn $name<'s>(
            thread: &mut ::derny_vm::threads::Stopped<'s>,
            $($parameter: <$type as $crate::exports::Argument>::Raw),*
        ) -> <$crate::exports::jvm_exports!(@answer $($answer)?) as $crate::exports::Answer>::Raw {
            fn body<'s>($t: &mut ::derny_vm::threads::Thread<'s>, $($parameter: $type),*) $(-> $answer)? $body
            $crate::exports::enter(thread, |thread| {
                // SAFETY: `body` takes handles of any lifetime, so it keeps none.
                $(let $parameter = unsafe { <$type as $crate::exports::Argument>::from_raw(thread, $parameter) };)*
                body(thread, $($parameter),*)
            })
        }
    )*};
}
pub(crate) use jvm_exports;

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FunctionPointer(pub *const ());

// SAFETY: code is never written.
unsafe impl Sync for FunctionPointer {}
// SAFETY: as above.
unsafe impl Send for FunctionPointer {}

/// A function, or a closure that captures nothing, with the thread as its first parameter.
pub trait Callable<Parameters>: Copy {
    /// For a caller whose thread is running, and that frees the handles itself.
    const INTERNAL: FunctionPointer;
    /// For native code.
    const FOREIGN: FunctionPointer;
}

/// The only value of a function's own type.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "name a function, not a pointer to one") };
    // SAFETY: the type has no bytes, and `foreign` or `internal` was shown a value of it.
    unsafe { std::mem::zeroed() }
}

macro_rules! callable_with {
    () => { callable_with!(@exactly); };
    ($first:ident $First:ident $($name:ident $Type:ident)*) => {
        callable_with!(@exactly $first $First $($name $Type)*);
        callable_with!($($name $Type)*);
    };
    (@exactly $($name:ident $Type:ident)*) => {
        #[allow(improper_ctypes_definitions, clippy::too_many_arguments)]
        const _: () = {
            #[inline]
            extern "C" fn running<'s, F: Copy + Fn(&mut Thread<'s>, $($Type),*) -> R, R: Answer, $($Type: Argument),*>(
                t: &mut Thread<'s>,
                $($name: $Type::Raw),*
            ) -> R::Raw {
                // SAFETY: the arguments go only to the function, which keeps no handle.
                $(let $name = unsafe { $Type::from_raw(t, $name) };)*
                conjure::<F>()(t, $($name),*).into_raw(t)
            }

            extern "C" fn stopped<'s, F: Copy + Fn(&mut Thread<'s>, $($Type),*) -> R, R: Answer, $($Type: Argument),*>(
                t: &mut Stopped<'s>,
                $($name: $Type::Raw),*
            ) -> R::Raw {
                enter(t, |t| {
                    // SAFETY: the arguments go only to the function, which keeps no handle.
                    $(let $name = unsafe { $Type::from_raw(t, $name) };)*
                    conjure::<F>()(t, $($name),*)
                })
            }

            impl<'s, F: Copy + Fn(&mut Thread<'s>, $($Type),*) -> R, R: Answer, $($Type: Argument),*>
                Callable<(Thread<'s>, $($Type,)*)> for F
            {
                const INTERNAL: FunctionPointer = FunctionPointer(running::<F, R, $($Type),*> as *const ());
                const FOREIGN: FunctionPointer = FunctionPointer(stopped::<F, R, $($Type),*> as *const ());
            }
        };
    };
}

callable_with!(a1 A1 a2 A2 a3 A3 a4 A4 a5 A5 a6 A6 a7 A7 a8 A8 a9 A9 a10 A10);

/// `function` as native code calls it, with the `JNIEnv` first.
pub const fn foreign<F: Callable<P>, P>(_function: F) -> FunctionPointer {
    F::FOREIGN
}

/// `function` as a native method's wrapper calls it.
pub const fn internal<F: Callable<P>, P>(_function: F) -> FunctionPointer {
    F::INTERNAL
}

/// A native method that the VM implements.
pub struct NativeEntry {
    pub name: &'static str,
    pub descriptor: &'static str,
    pub function: FunctionPointer,
}

/// Native methods by the name of their boot class.
pub struct NativeTable(pub &'static [(&'static str, &'static [NativeEntry])]);

impl NativeTable {
    pub fn find(&self, method: MethodRef) -> Option<Native> {
        let classes = self.0.iter().filter(|(class, _)| *class == method.class().name());
        let mut entries = classes.flat_map(|(_, entries)| *entries);
        let entry = entries.find(|entry| entry.name == method.name() && entry.descriptor == method.descriptor())?;
        Some(Native::Internal(entry.function.0.addr()))
    }
}

/// Builds a [`NativeTable`]. After the thread, each function takes the receiver (the class, if the method is static)
/// and the method's arguments. It may leave out any at the end.
///
/// ```text
/// fn hash_code(t: &mut Thread, this: Handle) -> i32 { ... }
///
/// pub static NATIVES: NativeTable = native_table! {
///     "java/lang/Object" {
///         "hashCode" "()I" => hash_code,
///     }
/// };
/// ```
macro_rules! native_table {
    ($($class:literal { $($name:literal $descriptor:expr => $function:expr),* $(,)? })*) => {
        $crate::exports::NativeTable(&[$(($class, &[$($crate::exports::NativeEntry {
            name: $name,
            descriptor: $descriptor,
            function: $crate::exports::internal($function),
        }),*])),*])
    };
}
pub(crate) use native_table;

/// The text of a C string in modified UTF-8, or `None` for null.
///
/// # Safety
/// `string` is null, or ends with a zero byte and lasts for `'a`.
pub unsafe fn from_c_string<'a>(string: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    let bytes = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })?.to_bytes();
    Some(text::decode(bytes))
}

/// `text` in modified UTF-8.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text::encode(text)).expect("modified UTF-8 has no zero byte")
}
