//! Turns a snapshot into a stack of named frames.
//!
//! The VM's own walker needs a thread that has stopped at a known place. This one starts at any instruction, and trusts
//! nothing that it reads: an address counts only if it is that of known code or of a known method.

use derny_listing::tools::FrameState;
use derny_vm::base::activity::Activity;
use derny_vm::code::frames::layout;
use derny_vm::code::stubs;
use derny_vm::model::classes::{MethodRef, storage};
use hashbrown::HashMap;

use super::generated::CodeTable;
use super::native::NativeCode;
use super::snapshots::{Registers, Snapshot};
use super::writer::Writer;
use crate::recording::{Call, Category, FrameKind, Sample};

/// A deeper stack is cut short, or a recursion would fill the disk with its many stacks.
const MOST_FRAMES: usize = 1024;
/// The functions of these crates run only for the sake of a tool.
const CRATES_OF_TOOLS: [&str; 2] = ["derny_probes::", "derny_instrumentation::"];

#[derive(Clone, Copy)]
struct Step {
    frame: usize,
    kind: FrameKind,
    is_java: bool,
    is_in_probe: bool,
}

/// The methods of all loaded classes, by address, each with its frame once it has one.
#[derive(Default)]
struct Methods {
    classes: usize,
    all: HashMap<u32, (MethodRef, Option<usize>)>,
}

impl Methods {
    fn frame(&mut self, address: u32, writer: &mut Writer) -> Option<usize> {
        if !self.all.contains_key(&address) {
            let classes = storage::all_classes();
            let methods = classes.iter().skip(self.classes).flat_map(|class| class.methods());
            self.all.extend(methods.map(|method| (method.address(), (method, None))));
            self.classes = classes.len();
        }
        let (method, frame) = self.all.get_mut(&address)?;
        Some(*frame.get_or_insert_with(|| writer.frame(&method.to_string(), FrameKind::Interpreted, None)))
    }
}

#[derive(Default)]
pub struct Stacks {
    pub code: CodeTable,
    native: NativeCode,
    native_steps: HashMap<usize, Step>,
    methods: Methods,
}

/// The caller of the frame at `fp`.
fn beneath(fp: usize, snapshot: &Snapshot) -> Option<Registers> {
    Some(Registers { fp: snapshot.word(fp)?, pc: snapshot.word(fp + 8)?, sp: fp + 16 })
}

impl Stacks {
    pub fn forget_methods(&mut self) {
        self.methods = Methods::default();
    }

    /// Adds the steps of a frame of generated code, and gives its caller. The outer `None` is for other code.
    fn in_generated(
        &mut self,
        at: Registers,
        snapshot: &Snapshot,
        steps: &mut Vec<Step>,
        writer: &mut Writer,
    ) -> Option<Option<Registers>> {
        let code = self.code.at(at.pc)?;
        if !steps.is_empty() && [stubs().deoptimize_on_return, stubs().return_barrier].contains(&at.pc) {
            // The frame's own address is out of reach, or the frame is.
            return Some(beneath(at.fp, snapshot));
        }
        // A return address may already be that of the next bytecode.
        let (offset, kind) = (code.blob.offset_of(at.pc).saturating_sub((!steps.is_empty()).into()), code.kind());
        let state =
            if steps.is_empty() || kind == FrameKind::Runtime { code.frame_state(offset) } else { FrameState::Built };
        let step = Step { frame: 0, kind, is_java: kind != FrameKind::Runtime, is_in_probe: code.is_in_probe(offset) };
        let own =
            snapshot.word(at.fp.wrapping_add_signed(layout::METHOD as isize)).filter(|_| state == FrameState::Built);
        let mut candidates =
            own.into_iter().chain(steps.is_empty().then_some(snapshot.rbx)).filter(|_| kind == FrameKind::Interpreted);
        match candidates.find_map(|method| self.methods.frame(method as u32, writer)) {
            Some(frame) => steps.push(Step { frame, ..step }),
            None => steps.extend(code.frames(offset, writer).iter().map(|&frame| Step { frame, ..step })),
        }
        Some(match state {
            FrameState::Built => beneath(at.fp, snapshot),
            FrameState::Begun => beneath(at.sp, snapshot),
            FrameState::Absent { pushed } => {
                let place = at.sp + 8 * usize::from(pushed);
                snapshot.word(place).map(|pc| Registers { pc, sp: place + 8, fp: at.fp })
            }
        })
    }

    fn in_native(
        &mut self,
        at: Registers,
        snapshot: &Snapshot,
        steps: &mut Vec<Step>,
        writer: &mut Writer,
    ) -> Option<Registers> {
        let (is_newest, pc) = (steps.is_empty(), at.pc.saturating_sub((!steps.is_empty()).into()));
        if !self.native_steps.contains_key(&pc) {
            let function = self.native.function(pc)?;
            let kind = if function.is_dernys { FrameKind::Runtime } else { FrameKind::Native };
            let is_in_probe =
                CRATES_OF_TOOLS.iter().any(|name| function.name.trim_start_matches('<').starts_with(name));
            self.native_steps.insert(
                pc,
                Step { frame: writer.frame(&function.name, kind, None), kind, is_java: false, is_in_probe },
            );
        }
        steps.push(self.native_steps[&pc]);
        self.native.caller(at, is_newest, snapshot)
    }

    /// Newest first.
    fn walk(&mut self, snapshot: &Snapshot, writer: &mut Writer) -> Vec<Step> {
        let (mut steps, mut next) = (Vec::new(), Some(snapshot.registers));
        while let Some(at) = next.filter(|_| steps.len() < MOST_FRAMES) {
            next = self.in_generated(at, snapshot, &mut steps, writer).unwrap_or_else(|| {
                // Hand-written native code may have no tables to unwind it by.
                let past_native_code = || beneath(snapshot.exit_frame, snapshot);
                self.in_native(at, snapshot, &mut steps, writer).or_else(past_native_code)
            });
            next = next.filter(|caller| caller.sp > at.sp);
        }
        steps
    }

    pub fn record(&mut self, snapshot: &Snapshot, writer: &mut Writer) {
        let steps = self.walk(snapshot, writer);
        let (above_java, rest) = steps.split_at(steps.iter().take_while(|step| !step.is_java).count());
        let category = category(snapshot.activity, above_java, rest);
        let label = match rest {
            _ if snapshot.is_cut_short() || steps.len() >= MOST_FRAMES => Some("[older frames]".into()),
            [] => Some(format!("[{}]", category.name())),
            _ => None,
        };
        // What lies between Java frames, or beneath them, is only how one came to call the other.
        let frames = above_java.iter().chain(rest.iter().filter(|step| step.is_java)).map(|step| step.frame);
        let frames = frames.chain(label.map(|label| writer.frame(&label, FrameKind::Runtime, None)));
        let stack = frames.rev().fold(None, |caller, frame| Some(writer.call(Call { frame, caller })));
        let Snapshot { thread, uptime, registers: Registers { pc, .. }, .. } = *snapshot;
        let offset = self.code.at(pc).map_or(0, |code| code.blob.offset_of(pc));
        writer.sample(Sample {
            thread,
            uptime,
            stack: stack.expect("a stack without Java frames has a label"),
            category,
            offset,
        });
    }
}

fn category(activity: Activity, above_java: &[Step], rest: &[Step]) -> Category {
    // A native method's time is native even in a JNI function, and the runtime's is its own even in the C library.
    let called = if rest.is_empty() { above_java.first() } else { above_java.last().or(rest.first()) };
    match (activity, called.map(|step| step.kind)) {
        (Activity::Collecting, _) => Category::Collector,
        (Activity::Compiling, _) => Category::Compiler,
        _ if above_java.iter().chain(rest).any(|step| step.is_in_probe) => Category::Probes,
        (_, Some(FrameKind::Optimized | FrameKind::Inlined)) => Category::Optimized,
        (_, Some(FrameKind::Baseline)) => Category::Baseline,
        (_, Some(FrameKind::Interpreted)) => Category::Interpreter,
        (_, Some(FrameKind::Runtime)) => Category::Runtime,
        (_, Some(FrameKind::Native) | None) => Category::Native,
    }
}
