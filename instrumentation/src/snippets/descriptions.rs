//! The VM's sites, stacks and kinds of synchronization as Java objects.

use std::sync::OnceLock;

use derny_vm::code::frames::JavaFrame;
use derny_vm::model::classes::{FieldRef, Mark, MethodRef};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::{Event, Mode, Site, Stack, SyncKind};
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{new_array, new_instance, strings};
use derny_vm::threads::Thread;

known_members! {
    SITE = "derny/probe/Site" {}
    SYNC = "derny/probe/Sync" {}
    TRACE_ELEMENT = "java/lang/StackTraceElement" {}
}

/// `Site.NONE`.
pub const NO_SITE: i32 = -1;
const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

/// By `SyncKind`.
static SYNC_CONSTANTS: OnceLock<[Option<Global>; SyncKind::ALL.len()]> = OnceLock::new();

fn sync_name(kind: SyncKind) -> Option<&'static str> {
    Some(match kind {
        SyncKind::Monitor => "MONITOR",
        SyncKind::Wait => "WAIT",
        SyncKind::Volatile => "VOLATILE",
        SyncKind::Atomic => "ATOMIC",
        SyncKind::Opaque => "OPAQUE",
        SyncKind::Fence => "FENCE",
        SyncKind::Lock => "LOCK",
        SyncKind::SharedLock => "SHARED_LOCK",
        SyncKind::Lazy | SyncKind::Task => return None,
        SyncKind::ThreadStart => "THREAD_START",
        SyncKind::ThreadEnd => "THREAD_END",
        SyncKind::ThreadAttach => "THREAD_ATTACH",
        SyncKind::Shutdown => "SHUTDOWN",
        SyncKind::ClassInitialization => "CLASS_INITIALIZATION",
        SyncKind::References => "REFERENCES",
    })
}

/// Looks up what has to be at hand when an event comes.
pub fn prepare(t: &mut Thread) -> Result<()> {
    SITE.initialized(t)?;
    let class = SYNC.initialized(t)?;
    let constant = |kind| class.mirror(t).get_ref(sync_field(kind)?).map(Global::new);
    SYNC_CONSTANTS.get_or_init(|| SyncKind::ALL.map(constant));
    Ok(())
}

/// The enum's constant. `None` for a kind that only the race detector hears of.
pub fn sync_field(kind: SyncKind) -> Option<FieldRef> {
    Some(SYNC.loaded()?.declared_field(sync_name(kind)?, "Lderny/probe/Sync;").expect("`Sync` has every kind"))
}

/// Its value.
pub fn sync_constant(kind: SyncKind) -> Option<Handle<'static>> {
    SYNC_CONSTANTS.get()?[kind as usize].as_ref().map(Global::handle)
}

fn text<'s>(t: &mut Thread<'s>, text: Option<&str>) -> Result<Value<'s>> {
    text.map(|text| strings::intern_text(t, text)).transpose().map(Value::from)
}

fn file_name(method: &MethodRef) -> Option<&str> {
    method.file()?.source_file()
}

/// A new `derny.probe.Site`.
pub fn site<'s>(t: &mut Thread<'s>, site: &Site) -> Result<Handle<'s>> {
    const CONSTRUCTOR: &str = "(ILjava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;\
                               Ljava/lang/String;Ljava/lang/String;IILjava/lang/String;Ljava/lang/String;I)V";
    let event = match site.event {
        Event::FieldRead => "FIELD_READ",
        Event::FieldWrite => "FIELD_WRITE",
        Event::ArrayRead => "ARRAY_READ",
        Event::ArrayWrite => "ARRAY_WRITE",
        Event::Allocation => "ALLOCATION",
        Event::Acquire(_) => "ACQUIRE",
        Event::Release(_) => "RELEASE",
        Event::Enter => "ENTER",
        Event::Exit => "EXIT",
        Event::Block => "BLOCK",
        Event::Edge(_) | Event::Freeze => "OTHER",
    };
    let mode = match site.mode {
        Mode::Plain => "PLAIN",
        Mode::Opaque => "OPAQUE",
        Mode::Acquire => "ACQUIRE",
        Mode::Release => "RELEASE",
        Mode::Volatile => "VOLATILE",
    };
    let arguments = [
        Value::Int(site.id as i32),
        text(t, Some(event))?,
        text(t, Some(mode))?,
        text(t, Some(&site.method.class().to_string()))?,
        text(t, Some(site.method.name()))?,
        text(t, Some(site.method.descriptor()))?,
        text(t, file_name(&site.method))?,
        Value::Int(site.bci.into()),
        Value::Int(site.line().map_or(UNKNOWN_LINE, i32::from)),
        text(t, site.field.map(|field| field.class().to_string()).as_deref())?,
        text(t, site.field.as_ref().map(|field| field.name()))?,
        Value::Int(site.kind.size() as i32),
    ];
    let class = SITE.get(t)?;
    new_instance(t, class, CONSTRUCTOR, &arguments)
}

fn trace_element<'s>(t: &mut Thread<'s>, frame: JavaFrame) -> Result<Handle<'s>> {
    let method = frame.method;
    let arguments = [
        text(t, Some(&method.class().to_string()))?,
        text(t, Some(method.name()))?,
        text(t, file_name(&method))?,
        Value::Int(frame.bci.map_or(NATIVE_LINE, |bci| method.line(bci).map_or(UNKNOWN_LINE, i32::from))),
    ];
    let class = TRACE_ELEMENT.get(t)?;
    new_instance(t, class, "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;I)V", &arguments)
}

/// A new `StackTraceElement[]`, without hidden frames.
pub fn stack_trace<'s>(t: &mut Thread<'s>, stack: Stack) -> Result<Handle<'s>> {
    let frames = Vec::from_iter(stack.frames().filter(|frame| !frame.method.has(Mark::Hidden)));
    let class = TRACE_ELEMENT.get(t)?.array(t)?;
    let trace = new_array(t, class, frames.len() as i32)?;
    for (index, frame) in frames.into_iter().enumerate() {
        t.scope(|t| trace_element(t, frame).map(|element| trace.set_element(t, index, element)))?;
    }
    Ok(trace)
}
