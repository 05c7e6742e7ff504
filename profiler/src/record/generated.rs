//! What the profiler knows about generated code: which methods each instruction stands for, and where its caller is.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use derny_listing::SavedCode;
use derny_listing::tools::{FrameState, frame_states_of};
use derny_vm::code::cache::{self, Blob, Content};
use derny_vm::code::notes::Note;
use derny_vm::code::observers::NewCode;
use derny_vm::model::Kept;
use hashbrown::HashMap;

use super::writer::Writer;
use crate::recording::FrameKind;

/// Values that each hold from an offset up to the next.
type Steps<T> = Vec<(u32, T)>;

fn value_at<T: Copy>(steps: &Steps<T>, offset: u32) -> Option<T> {
    steps[..steps.partition_point(|step| step.0 <= offset)].last().map(|step| step.1)
}

/// One piece of code. Most never shows in a sample, so its tables are made when they are first needed.
pub struct Generated {
    pub blob: Kept<Blob>,
    pub saved: SavedCode,
    pub samples: usize,
    pub has_page: bool,
    states: OnceCell<Steps<FrameState>>,
    positions: OnceCell<Steps<u32>>,
    probes: OnceCell<Steps<bool>>,
    /// The frames that each position stands for, newest first.
    frames: HashMap<Option<u32>, Vec<usize>>,
}

impl Generated {
    pub fn new(new: NewCode) -> Self {
        let blob = cache::find(new.blob.range.start).expect("new code is in the cache");
        let (states, positions, probes, frames) = Default::default();
        Self { blob, saved: SavedCode::of(new), samples: 0, has_page: false, states, positions, probes, frames }
    }

    /// `value_of` is shown each note with its index.
    fn steps<T>(&self, value_of: impl Fn(usize, &Note) -> Option<T>) -> Steps<T> {
        let entries = self.saved.notes.entries.iter().enumerate();
        let mut steps = Vec::from_iter(entries.filter_map(|(index, (at, note))| Some((*at, value_of(index, note)?))));
        steps.sort_by_key(|step| step.0);
        steps
    }

    pub fn frame_state(&self, offset: u32) -> FrameState {
        value_at(self.states.get_or_init(|| frame_states_of(&self.saved, &self.blob)), offset)
            .unwrap_or(FrameState::Built)
    }

    pub fn is_in_probe(&self, offset: u32) -> bool {
        let is_probe = |_, note: &Note| match note {
            Note::Probe(name) => Some(name.is_some()),
            _ => None,
        };
        value_at(self.probes.get_or_init(|| self.steps(is_probe)), offset) == Some(true)
    }

    fn position(&self, offset: u32) -> Option<u32> {
        let position =
            |index, note: &Note| matches!(note, Note::Bytecode(_)).then(|| self.saved.notes.position_served(index))?;
        value_at(self.positions.get_or_init(|| self.steps(position)), offset)
    }

    pub fn kind(&self) -> FrameKind {
        match self.blob.content {
            Content::Optimized(_) => FrameKind::Optimized,
            Content::Baseline(_) => FrameKind::Baseline,
            Content::Interpreter | Content::InterpreterCall => FrameKind::Interpreted,
            Content::NativeWrapper(_) => FrameKind::Native,
            Content::Stub(_) => FrameKind::Runtime,
        }
    }

    /// Newest first.
    pub fn frames(&mut self, offset: u32, writer: &mut Writer) -> &[usize] {
        let (position, kind) = (self.position(offset), self.kind());
        self.frames.entry(position).or_insert_with(|| {
            let request = self.saved.compilation.map(|compilation| compilation.request);
            let own = match (request, &self.blob.content) {
                (Some(request), _) => request.method.to_string(),
                (None, Content::NativeWrapper(method)) => method.to_string(),
                (None, _) => self.blob.name(),
            };
            let inlined =
                position.into_iter().flat_map(|at| self.saved.notes.chain(at)).filter(|at| at.caller.is_some());
            let named = inlined.map(|at| (at.method.to_string(), FrameKind::Inlined)).chain([(own, kind)]);
            named.map(|(name, kind)| writer.frame(&name, kind, request.map(|request| request.id))).collect()
        })
    }
}

/// All code that has not been freed, by its start.
#[derive(Default)]
pub struct CodeTable(BTreeMap<usize, Box<Generated>>);

impl CodeTable {
    pub fn add(&mut self, code: Generated) {
        self.0.insert(code.blob.range.start, code.into());
    }

    pub fn remove(&mut self, start: usize) {
        self.0.remove(&start);
    }

    pub fn at(&mut self, pc: usize) -> Option<&mut Generated> {
        self.0.range_mut(..=pc).next_back().map(|(_, code)| &mut **code).filter(|code| code.blob.range.contains(&pc))
    }

    /// Gives the start of the code, if `pc` lies in any.
    pub fn count_sample(&mut self, pc: usize) -> Option<usize> {
        let code = self.at(pc)?;
        code.samples += 1;
        Some(code.blob.range.start)
    }

    /// The starts of the compiled methods with samples, the hottest first.
    pub fn hottest(&self) -> Vec<usize> {
        let sampled = self.0.iter().filter(|(_, code)| code.samples > 0 && code.saved.compilation.is_some());
        let mut starts = Vec::from_iter(sampled.map(|(&start, _)| start));
        starts.sort_by_key(|start| Reverse(self.0[start].samples));
        starts
    }
}
