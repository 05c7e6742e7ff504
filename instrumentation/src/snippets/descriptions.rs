//! The VM's sites, stacks and kinds of synchronization as Java objects.

use std::sync::OnceLock;

use derny_classfile::access;
use derny_vm::code::frames::JavaFrame;
use derny_vm::model::classes::{FieldRef, Mark};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::{Event, Mode, Site, Stack, SyncKind};
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::new_instance;
use derny_vm::threads::Thread;

use crate::java_code::{Frame, text};

known_members! {
    SITE = "derny/probe/Site" {}
    SYNC = "derny/probe/Sync" {}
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

/// What a `derny.probe.Site` says, whether of this run or of a trace.
pub struct SiteFacts {
    pub id: u32,
    pub event: Event,
    pub mode: Mode,
    pub frame: Frame,
    pub descriptor: String,
    pub bci: u16,
    /// Its class, its name and its flags.
    pub field: Option<(String, String, u16)>,
    pub size: usize,
}

impl SiteFacts {
    pub fn of(site: &Site) -> Self {
        Self {
            id: site.id,
            event: site.event,
            mode: site.mode,
            frame: frame(JavaFrame { method: site.method, bci: Some(site.bci.into()) }),
            descriptor: site.method.descriptor().into(),
            bci: site.bci,
            field: site.field.map(|field| (field.class().to_string(), field.name().into(), field.access)),
            size: site.kind.size(),
        }
    }

    /// A new `derny.probe.Site`.
    pub fn in_java<'s>(&self, t: &mut Thread<'s>) -> Result<Handle<'s>> {
        const CONSTRUCTOR: &str = "(ILjava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;\
                                   Ljava/lang/String;Ljava/lang/String;IILjava/lang/String;Ljava/lang/String;ZI)V";
        let event = match self.event {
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
            Event::Throw => "THROW",
            Event::Edge(_) | Event::Freeze => "OTHER",
        };
        let (frame, field) = (&self.frame, self.field.as_ref());
        let arguments = [
            Value::Int(self.id as i32),
            text(t, Some(event))?,
            text(t, Some(&crate::trace::mode_name(self.mode).to_uppercase()))?,
            text(t, Some(&frame.class))?,
            text(t, Some(&frame.method))?,
            text(t, Some(&self.descriptor))?,
            text(t, frame.file.as_deref())?,
            Value::Int(self.bci.into()),
            Value::Int(frame.line),
            text(t, field.map(|field| &*field.0))?,
            text(t, field.map(|field| &*field.1))?,
            field.is_some_and(|field| field.2 & access::FINAL != 0).into(),
            Value::Int(self.size as i32),
        ];
        let class = SITE.get(t)?;
        new_instance(t, class, CONSTRUCTOR, &arguments)
    }
}

fn frame(JavaFrame { method, bci }: JavaFrame) -> Frame {
    Frame {
        class: method.class().to_string(),
        method: method.name().into(),
        file: method.file().and_then(|file| file.source_file()).map(String::from),
        line: bci.map_or(NATIVE_LINE, |bci| method.line(bci).map_or(UNKNOWN_LINE, i32::from)),
    }
}

/// A new `StackTraceElement[]`, without hidden frames.
pub fn stack_trace<'s>(t: &mut Thread<'s>, stack: Stack) -> Result<Handle<'s>> {
    Frame::all_in_java(t, &Vec::from_iter(stack.frames().filter(|it| !it.method.has(Mark::Hidden)).map(frame)))
}
