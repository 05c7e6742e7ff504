//! The native methods of `derny.probe`. They run with the thread running, and only `Counters.resize`, `Races.report`,
//! `Vm.address` and those that make objects can stop it.

use std::sync::atomic::Ordering::Relaxed;

use derny_vm::model::handles::Handle;
use derny_vm::model::object::Obj;
use derny_vm::prelude::*;
use derny_vm::probes;
use derny_vm::probes::counters::CounterError;
use derny_vm::probes::{Access, Here, ShadowWord, Site, Stack, collections, counters, ids};
use derny_vm::runtime::errors::{
    ErrorClass, ILLEGAL_ARGUMENT, ILLEGAL_STATE, JavaError, NULL_POINTER, OrThrow, Result,
};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use super::backlog::USES_ADDRESSES;
use super::descriptions::{self, SiteFacts};
use super::tool::{JavaTool, calling_tool};
use crate::figures;
use crate::java_code::program_part;
use crate::races::{Side, report_from_tool};

const INDEX_OUT_OF_BOUNDS: ErrorClass = ErrorClass("java/lang/IndexOutOfBoundsException");

pub(super) type Reference<'s> = Option<Handle<'s>>;

/// Makes a `find_native` from a table. A row's body gives a `Result`, and gets JNI's arguments but for the class.
macro_rules! natives {
    ($($class:literal {
        $($name:literal $descriptor:literal => |$t:ident $(, $argument:ident: $type:ty)*| -> $result:ty $body:block)*
    })*) => {
        /// The function behind a native method of the API, whose classes the boot loader has defined.
        pub fn find_native(method: derny_vm::model::classes::MethodRef) -> Option<derny_vm::runtime::library::Native> {
            match (method.class().name().strip_prefix($crate::java_code::PACKAGE)?, method.name(), method.descriptor()) {
                $($(($class, $name, $descriptor) => {
                    fn body<'s>($t: &mut Thread<'s> $(, $argument: $type)*) -> Result<$result> $body

                    extern "C" fn entry<'s>(t: &mut Thread<'s>, _class: Handle $(, $argument: $type)*) -> $result {
                        body(t $(, $argument)*).unwrap_or_default()
                    }
                    Some(derny_vm::runtime::library::Native::Internal((entry as *const ()).addr()))
                })*)*
                _ => None,
            }
        }
    };
}

pub(super) use natives;

natives! {
    "Counters" {
        "register" "(I)I" => |t, length: i32| -> i32 { counted(t, counters::register(length)) }
        "resize" "(II)V" => |t, handle: i32, length: i32| -> () {
            let resized = counters::resize(t, handle, length);
            counted(t, resized)
        }
        "get" "(II)D" => |t, handle: i32, index: i32| -> f64 { counted(t, counters::get(handle, index)) }
        "set" "(IID)V" => |t, handle: i32, index: i32, value: f64| -> () {
            counted(t, counters::set(handle, index, value))
        }
        "add" "(IID)V" => |t, handle: i32, index: i32, increment: f64| -> () {
            counted(t, counters::add(handle, index, increment))
        }
        "decay" "(ID)V" => |t, handle: i32, rate: f64| -> () { counted(t, counters::decay(handle, rate)) }
    }
    "Figures" {
        "report" "(Ljava/lang/String;D)V" => |t, name: Reference<'s>, value: f64| -> () {
            let name = strings::to_rust(name.or_throw(t)?.get(t));
            figures::report(&name, value).or_else(|problem| ILLEGAL_ARGUMENT.throw(t, problem))
        }
    }
    "Site" {
        "describe" "(I)Lderny/probe/Site;" => |t, site: i32| -> Reference<'s> {
            let site = site_with_id(site).or_throw(t)?;
            SiteFacts::of(site).in_java(t).map(Some)
        }
    }
    "Vm" {
        "address" "(Ljava/lang/Object;)J" => |t, object: Reference<'s>| -> usize {
            before_address(t);
            Ok(object.or_throw(t)?.get(t).address())
        }
        "address" "(Ljava/lang/Object;II)J" => |t, object: Reference<'s>, index: i32, site: i32| -> usize {
            before_address(t);
            let object = object.or_throw(t)?.get(t);
            let offset = site_with_id(site).and_then(|site| accessed_offset(object, index, site));
            offset.map(|offset| object.address() + offset).or_throw(t)
        }
        "size" "(Ljava/lang/Object;)J" => |t, object: Reference<'s>| -> usize { Ok(object.or_throw(t)?.get(t).size()) }
        "isValue" "(Ljava/lang/Object;)Z" => |t, object: Reference<'s>| -> bool {
            Ok(object.or_throw(t)?.class(t).is_value())
        }
        "id" "(Ljava/lang/Object;)J" => |t, object: Reference<'s>| -> u64 {
            ids::of(object.or_throw(t)?.get(t)).ok_or_else(|| unforeseen("Vm.id")).or_throw(t)
        }
        "shadow" "(Ljava/lang/Object;)Ljava/lang/Object;" => |t, object: Reference<'s>| -> Reference<'s> {
            let (word, object) = (shadow_word(t).or_throw(t)?, object.or_throw(t)?);
            Ok(word.get(object.get(t)).map(|shadow| t.handle(shadow)))
        }
        "setShadow" "(Ljava/lang/Object;Ljava/lang/Object;)V" => |t, object: Reference<'s>, shadow: Reference<'s>| -> () {
            let (word, object) = (shadow_word(t).or_throw(t)?, object.or_throw(t)?);
            word.set(object.get(t), shadow.map(|shadow| shadow.get(t)));
            Ok(())
        }
        "setShadowIfNull" "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;"
        => |t, object: Reference<'s>, shadow: Reference<'s>| -> Reference<'s> {
            let (word, object) = (shadow_word(t).or_throw(t)?, object.or_throw(t)?);
            Ok(word.set_if_null(object.get(t), shadow.map(|shadow| shadow.get(t))).map(|held| t.handle(held)))
        }
        "threadState" "()Ljava/lang/Object;" => |t| -> Reference<'s> {
            let index = tool(t).or_throw(t)?.storage.index;
            Ok(t.java_state(index).map(|state| t.handle(state)))
        }
        "setThreadState" "(Ljava/lang/Object;)V" => |t, state: Reference<'s>| -> () {
            let index = tool(t).or_throw(t)?.storage.index;
            t.set_java_state(index, state.map(|state| state.get(t)));
            Ok(())
        }
        "isSampling" "()Z" => |t| -> bool { Ok(t.samples(None)) }
        "watch" "(Ljava/lang/Object;Z)V" => |t, object: Reference<'s>, is_on: u8| -> () {
            if !tool(t).or_throw(t)?.is_sampled() {
                return ILLEGAL_STATE.throw(t, "only a tool with a @Sampled snippet may call Vm.watch");
            }
            object.or_throw(t)?.get(t).set_watched(is_on != 0);
            Ok(())
        }
        "stack" "()I" => |t| -> u32 { current_stack(t).map(|stack| stack.id()).or_throw(t) }
        "stackTrace" "(I)[Ljava/lang/StackTraceElement;" => |t, stack: i32| -> Reference<'s> {
            let stack = stack_with_id(stack).or_throw(t)?;
            descriptions::stack_trace(t, stack).map(Some)
        }
    }
    "Races" {
        "report" "(Ljava/lang/Object;IIZLjava/lang/String;I)V"
        => |t, object: Reference<'s>, index: i32, site: i32, was_write: u8, thread: Reference<'s>, stack: i32| -> () {
            let earlier = stack_with_id(stack).map(|stack| (was_write != 0, stack));
            earlier.and_then(|earlier| report_race(t, object, index, site, thread, earlier)).or_throw(t)
        }
        "report" "(Ljava/lang/Object;IILjava/lang/String;I)V"
        => |t, object: Reference<'s>, index: i32, site: i32, thread: Reference<'s>, earlier: i32| -> () {
            let earlier = site_with_id(earlier).map(|site| (site.event.is_write(), Stack::of_site(site)));
            earlier.and_then(|earlier| report_race(t, object, index, site, thread, earlier)).or_throw(t)
        }
    }
}

#[inline]
fn before_address(t: &mut Thread) {
    if !USES_ADDRESSES.load(Relaxed) {
        USES_ADDRESSES.store(true, Relaxed);
    }
    collections::tell_before_address(t);
}

#[inline]
fn counted<T>(t: &mut Thread, result: Result<T, CounterError>) -> Result<T> {
    result.or_else(|error| match error {
        CounterError::Index { .. } => INDEX_OUT_OF_BOUNDS.throw(t, error.to_string()),
        _ => ILLEGAL_ARGUMENT.throw(t, error.to_string()),
    })
}

#[inline]
fn tool(t: &Thread) -> Result<&'static JavaTool, JavaError> {
    calling_tool(t).ok_or_else(|| ILLEGAL_STATE.with("only a tool that --probes has loaded may call this method"))
}

/// The VM makes room for some methods only if a tool's code calls them.
fn unforeseen(method: &str) -> JavaError {
    ILLEGAL_STATE.with(format!("{method} works only with a tool that calls it without reflection, or that is a jar"))
}

#[inline]
fn shadow_word(t: &Thread) -> Result<ShadowWord, JavaError> {
    tool(t)?.storage.shadow.ok_or_else(|| unforeseen("Vm.shadow"))
}

#[inline]
fn site_with_id(id: i32) -> Result<&'static Site, JavaError> {
    Site::with_id(id as u32).ok_or_else(|| ILLEGAL_ARGUMENT.with(format!("no site has the number {id}")))
}

fn current_stack(t: &Thread) -> Result<Stack, JavaError> {
    probes::keeps_stacks().then(|| Here::in_runtime(t).stack()).ok_or_else(|| unforeseen("Vm.stack"))
}

fn stack_with_id(id: i32) -> Result<Stack, JavaError> {
    let stack = Stack::with_id(id as u32).map(program_part);
    stack.ok_or_else(|| ILLEGAL_ARGUMENT.with(format!("{id} is not a result of Vm.stack()")))
}

/// Where in `object` an access at `site` goes.
#[inline]
fn accessed_offset(object: Obj, index: i32, site: &Site) -> Result<usize, JavaError> {
    match site.field {
        Some(field) if field.is_static() && object.address() == field.class().mirror_address() as usize => {
            Ok(field.offset())
        }
        Some(field) if !field.is_static() && object.is_instance_of(field.class()) => Ok(field.offset()),
        None if site.event.is_on_element() && object.class().is_array() => match index as usize {
            inside if inside < object.length() => Ok(Access::to_element(object, inside).offset),
            _ => Err(INDEX_OUT_OF_BOUNDS.with(format!("index {index} is outside an array of {}", object.length()))),
        },
        _ => Err(ILLEGAL_ARGUMENT.with(format!("site {} is no access to a {}", site.id, object.class()))),
    }
}

fn report_race(
    t: &Thread,
    object: Reference,
    index: i32,
    site: i32,
    thread: Reference,
    (is_write, stack): (bool, Stack),
) -> Result<(), JavaError> {
    tool(t)?;
    let (object, thread) = object.zip(thread).ok_or_else(|| NULL_POINTER.plain())?;
    let (object, site) = (object.get(t), site_with_id(site)?);
    accessed_offset(object, index, site)?;
    let earlier = Side { is_write, thread: thread.get(t), stack };
    report_from_tool(t, object, site, site.event.is_on_element().then_some(index as usize), earlier);
    Ok(())
}
