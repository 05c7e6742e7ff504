//! The API's native methods on a trace, where they differ from a live run's. An object is a `Recorded`, and a stack is
//! the number of a site.

use std::sync::{Arc, LazyLock};

use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::probes::Event;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, JavaError, OrThrow, Result};
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::stand_ins::{ADDRESS, ELEMENT_SIZE, HAS_GIVEN_ID, ID, IS_WATCHED, RECORDED, SIZE, TYPE_NAME};
use crate::java_code::Frame;
use crate::races::replay::{Finding, Side};
use crate::snippets::descriptions::{NO_SITE, SiteFacts};
use crate::snippets::natives::{Reference, natives};
use crate::trace;

/// Its holder never runs Java code.
pub static PRESENT: LazyLock<Mutex<Present>> = LazyLock::new(Mutex::default);

/// Where the replay stands.
#[derive(Default)]
pub struct Present {
    pub array_base: u64,
    /// Those that events have named.
    pub sites: HashMap<u32, KnownSite>,
    pub site: Option<u32>,
    pub thread_name: String,
    pub is_sampling: bool,
    /// By the snippets of the current event.
    pub found: Vec<Finding>,
}

#[derive(Clone)]
pub struct KnownSite {
    pub site: Arc<trace::Site>,
    pub event: Event,
    pub size: usize,
}

fn site_with_id(id: i32) -> Result<KnownSite, JavaError> {
    let known = PRESENT.lock().sites.get(&(id as u32)).cloned();
    known.ok_or_else(|| ILLEGAL_ARGUMENT.with(format!("no site has the number {id}")))
}

fn recorded<'s>(t: &mut Thread, object: Reference<'s>) -> Result<Handle<'s>> {
    match object.or_throw(t)? {
        object if RECORDED.is(object.class(t)) => Ok(object),
        _ => ILLEGAL_ARGUMENT.throw(t, "in a replay, this method takes only the objects that snippets are given"),
    }
}

natives! {
    "Site" {
        "describe" "(I)Lderny/probe/Site;" => |t, site: i32| -> Reference<'s> {
            let KnownSite { site, event, size } = site_with_id(site).or_throw(t)?;
            let field = site.field.as_ref().map(|field| (field.class.name.clone(), field.name.clone(), field.flags));
            let (frame, descriptor) = (site.frame(), site.method.descriptor.clone());
            SiteFacts { id: site.id, event, mode: site.mode, frame, descriptor, bci: site.bci, field, size }.in_java(t).map(Some)
        }
    }
    "Vm" {
        "address" "(Ljava/lang/Object;)J" => |t, object: Reference<'s>| -> i64 {
            Ok(recorded(t, object)?.get(t).get(&ADDRESS))
        }
        "address" "(Ljava/lang/Object;II)J" => |t, object: Reference<'s>, index: i32, site: i32| -> i64 {
            let (object, site) = (recorded(t, object)?, site_with_id(site).or_throw(t)?.site);
            let element = || PRESENT.lock().array_base as i64 + i64::from(index) * i64::from(object.get(t).get::<i32>(&ELEMENT_SIZE));
            Ok(object.get(t).get::<i64>(&ADDRESS) + site.field.as_ref().map_or_else(element, |field| field.offset.into()))
        }
        "size" "(Ljava/lang/Object;)J" => |t, object: Reference<'s>| -> i64 { Ok(recorded(t, object)?.get(t).get(&SIZE)) }
        "id" "(Ljava/lang/Object;)J" => |t, object: Reference<'s>| -> u64 {
            let object = recorded(t, object)?.get(t);
            object.set(&HAS_GIVEN_ID, 1_u8);
            Ok((object.get::<i32>(&ID) as u32).into())
        }
        "watch" "(Ljava/lang/Object;Z)V" => |t, object: Reference<'s>, is_on: u8| -> () {
            recorded(t, object)?.get(t).set(&IS_WATCHED, is_on);
            Ok(())
        }
        "isSampling" "()Z" => |_t| -> bool { Ok(PRESENT.lock().is_sampling) }
        "stack" "()I" => |_t| -> i32 { Ok(PRESENT.lock().site.map_or(NO_SITE, |site| site as i32)) }
        "stackTrace" "(I)[Ljava/lang/StackTraceElement;" => |t, stack: i32| -> Reference<'s> {
            let frame = frame_of(stack).or_throw(t)?;
            Frame::all_in_java(t, frame.as_slice()).map(Some)
        }
    }
    "Races" {
        "report" "(Ljava/lang/Object;IIZLjava/lang/String;I)V"
        => |t, object: Reference<'s>, index: i32, site: i32, was_write: u8, thread: Reference<'s>, stack: i32| -> () {
            report_race(t, object, index, site, thread, (was_write != 0, stack))
        }
        "report" "(Ljava/lang/Object;IILjava/lang/String;I)V"
        => |t, object: Reference<'s>, index: i32, site: i32, thread: Reference<'s>, earlier: i32| -> () {
            let was_write = site_with_id(earlier).or_throw(t)?.event.is_write();
            report_race(t, object, index, site, thread, (was_write, earlier))
        }
    }
}

fn frame_of(stack: i32) -> Result<Option<Frame>, JavaError> {
    (stack != NO_SITE).then(|| site_with_id(stack).map(|known| known.site.frame())).transpose()
}

fn report_race(
    t: &mut Thread,
    object: Reference,
    index: i32,
    site: i32,
    thread: Reference,
    (is_write, stack): (bool, i32),
) -> Result<()> {
    let (object, KnownSite { site, event, .. }) = (recorded(t, object)?, site_with_id(site).or_throw(t)?);
    let thread = strings::to_rust(thread.or_throw(t)?.get(t));
    let earlier = Side { thread, is_write, frame: frame_of(stack).or_throw(t)? };
    let (location, index) = match &site.field {
        Some(field) => (format!("{}.{}", field.class.name, field.name), None),
        None => (object.get(t).get_ref(&TYPE_NAME).map(strings::to_rust).unwrap_or_default(), Some(index as usize)),
    };
    let present = &mut *PRESENT.lock();
    let later = Side { thread: present.thread_name.clone(), is_write: event.is_write(), frame: Some(site.frame()) };
    present.found.push(Finding { location, index, sides: [earlier, later] });
    Ok(())
}
