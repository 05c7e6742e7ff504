//! `GcInfo`, which describes one collection: for `getLastGcInfo`, and in a collector's notifications.

use std::ffi::c_char;

use derny_classfile::Kind;
use derny_vm::heap::Scope;
use derny_vm::heap::statistics::{Collection, Pool, Usages, collecting_threads};
use derny_vm::model::classes::known;
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{OrThrow, Result};
use derny_vm::runtime::objects::{array_copy, box_value, new_instance, strings};
use derny_vm::threads::Thread;

use super::memory::{MEMORY_USAGE, Manager, usage_object};
use crate::marshal::{nullable_array, object_array};

known_members! {
    EXTENDED_COLLECTOR = "com/sun/management/internal/GarbageCollectorExtImpl" {
        method CREATE_EXTENDED_COLLECTOR = "createGarbageCollector"
            "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/management/GarbageCollectorMXBean;";
        method INFO_BUILDER = "getGcInfoBuilder" "()Lcom/sun/management/internal/GcInfoBuilder;";
        method NOTIFY = "createGCNotification"
            "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    }
    INFO = "com/sun/management/GcInfo" {}
}

const INFO_CONSTRUCTOR: &str = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                                [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";

/// The library wants at least one attribute beyond the standard ones. As on HotSpot, it is the number of threads.
pub const EXTRA_ATTRIBUTES: i32 = 1;

/// `jmmExtAttributeInfo`.
#[repr(C)]
pub struct Attribute {
    name: *const c_char,
    descriptor: u8,
    description: *const c_char,
}

pub fn describe_attributes(_: &mut Thread, _collector: usize, attributes: *mut Attribute, room: i32) -> i32 {
    if room < EXTRA_ATTRIBUTES {
        return 0;
    }
    let (name, description) = (c"GcThreadCount".as_ptr(), c"The most threads that a collection uses".as_ptr());
    // SAFETY: the library passes this much room.
    unsafe { attributes.write(Attribute { name, descriptor: b'I', description }) };
    EXTRA_ATTRIBUTES
}

/// `jmmGCStat`. The library provides the arrays.
#[repr(C)]
pub struct Report<'s> {
    /// Zero if there has been no collection.
    number: i64,
    start: i64,
    end: i64,
    before: Option<Handle<'s>>,
    after: Option<Handle<'s>>,
    attribute_room: i32,
    attributes: *mut i64,
    attribute_count: i32,
}

fn number_and_times(collection: &Collection) -> [i64; 3] {
    [collection.number as i64, collection.start.as_millis() as i64, collection.end.as_millis() as i64]
}

fn usage_array<'s>(t: &mut Thread<'s>, usages: &Usages) -> Result<Handle<'s>> {
    object_array(t, &MEMORY_USAGE, &Pool::ALL, |t, &pool| usage_object(t, &[pool], usages[pool as usize]))
}

pub fn report_last(t: &mut Thread, collector: Handle, report: *mut Report) -> Result<()> {
    // SAFETY: the library passes a structure, of which this reads only what it has set.
    let report = unsafe { &mut *report };
    report.number = 0;
    let Some(last) = Manager::of(t, collector).and_then(|collector| collector.collections()?.last) else {
        return Ok(());
    };
    for (usages, array) in [(last.before, report.before), (last.after, report.after)] {
        let (made, array) = (usage_array(t, &usages)?, array.or_throw(t)?);
        array_copy::copy(t, made, 0, array, 0, usages.len() as i32)?;
    }
    [report.number, report.start, report.end] = number_and_times(&last);
    report.attribute_count = EXTRA_ATTRIBUTES.min(report.attribute_room);
    if report.attribute_count > 0 {
        // SAFETY: there is room for a `jvalue`, whose `int` is its low half.
        unsafe { report.attributes.write(collecting_threads() as i64) };
    }
    Ok(())
}

/// Tells the listeners of the collector.
pub fn announce(t: &mut Thread, collection: &Collection) -> Result<()> {
    let collector = Manager::collecting(collection.scope);
    let bean = collector.bean(t)?;
    let builder = INFO_BUILDER.get(t).and_then(|builder| call(t, builder, &[bean.into()]))?;
    let [number, start, end] = number_and_times(collection).map(Value::Long);
    let (before, after) = (usage_array(t, &collection.before)?, usage_array(t, &collection.after)?);
    let threads = [collecting_threads() as i32];
    let attributes = nullable_array(t, &known::OBJECT, &threads, |t, &count| box_value(t, Kind::Int, count.into()))?;
    let class = INFO.get(t)?;
    let arguments = [builder, number, start, end, before.into(), after.into(), attributes.into()];
    let info = new_instance(t, class, INFO_CONSTRUCTOR, &arguments)?;

    let action = if collection.scope == Scope::Young { "end of minor GC" } else { "end of major GC" };
    let mut arguments = vec![bean.into(), Value::Long(*super::START_TIME + collection.end.as_millis() as i64)];
    for text in [collector.name, action, collection.cause] {
        arguments.push(strings::new(t, text)?.into());
    }
    arguments.push(info.into());
    NOTIFY.get(t).and_then(|notify| call(t, notify, &arguments)).map(drop)
}
