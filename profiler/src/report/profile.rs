//! A recording, read and added up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::io::{self, BufRead};
use std::time::{Duration, SystemTime};

use derny_listing::pages::content::Remark;

use super::loops::Compilation;
use crate::recording::{Call, Category, Frame, FrameKind, Record, Sample};

pub(super) struct Event {
    pub compile_id: u32,
    pub method: String,
    pub remark: Remark,
}

#[derive(Default)]
pub struct Profile {
    pub(super) start: Option<SystemTime>,
    pub(super) period: Duration,
    pub(super) frames: Vec<Frame>,
    calls: Vec<Call>,
    pub(super) threads: BTreeMap<u32, String>,
    /// In the order of time.
    pub(super) samples: Vec<Sample>,
    pub(super) lost: usize,
    /// Those that have a page, the hottest first.
    pub(super) compilations: Vec<Compilation>,
    pub(super) events: Vec<Event>,
    /// The last reason for which each method got no code.
    pub(super) refusals: HashMap<String, String>,
}

/// A method's or function's samples, however it was compiled.
pub(super) struct MethodRow<'a> {
    pub name: &'a str,
    pub own: usize,
    /// With those in what it calls.
    pub total: usize,
}

/// The sum of the counts for each key, the largest first.
pub(super) fn ranked<K: Hash + Ord>(counts: impl Iterator<Item = (K, usize)>) -> Vec<(K, usize)> {
    let mut sums = HashMap::new();
    counts.for_each(|(key, count)| *sums.entry(key).or_default() += count);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|first: &(K, usize), second| second.1.cmp(&first.1).then_with(|| first.0.cmp(&second.0)));
    sums
}

impl Profile {
    /// The recording of a process that was killed may end in the middle of a line.
    pub fn read(recording: impl BufRead) -> io::Result<Self> {
        let (mut profile, mut pages) = (Self::default(), Vec::new());
        for record in serde_json::Deserializer::from_reader(recording).into_iter() {
            match record {
                Err(error) if error.is_eof() => break,
                Err(error) => return Err(error.into()),
                Ok(Record::Start { time, period }) => (profile.start, profile.period) = (Some(time), period),
                Ok(Record::Frame(frame)) => profile.frames.push(frame),
                Ok(Record::Call(call)) => profile.calls.push(call),
                Ok(Record::Thread { id, name }) => _ = profile.threads.insert(id, name),
                Ok(Record::Sample(sample)) => profile.samples.push(sample),
                Ok(Record::Lost(count)) => profile.lost += count,
                Ok(Record::Page(page)) => pages.push(*page),
                Ok(Record::Event { compile_id, method, remark }) => {
                    profile.events.push(Event { compile_id, method, remark })
                }
                Ok(Record::Refusal { method, reason }) => _ = profile.refusals.insert(method, reason),
            }
        }
        profile.samples.sort_by_key(|sample| sample.uptime);
        let mut offsets = HashMap::<u32, BTreeMap<u32, usize>>::new();
        for sample in &profile.samples {
            if let Some(id) = profile.newest(sample.stack).compile_id {
                *offsets.entry(id).or_default().entry(sample.offset).or_default() += 1;
            }
        }
        let total = profile.samples.len();
        let sampled = pages.into_iter().filter_map(|page| Some((offsets.remove(&page.summary.id)?, page)));
        profile.compilations = sampled.map(|(offsets, page)| Compilation::new(page, &offsets, total)).collect();
        profile.compilations.sort_by_key(|compilation| Reverse(compilation.samples));
        Ok(profile)
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    pub(super) fn percent(&self, samples: usize) -> f64 {
        100.0 * samples as f64 / self.samples.len() as f64
    }

    /// `1234 samples, 4.9 s of CPU time in 3 threads`
    pub(super) fn headline(&self) -> String {
        let (count, threads) = (self.samples.len(), self.threads.len());
        let lost = if self.lost > 0 { format!("; {} more were lost", self.lost) } else { String::new() };
        let (seconds, plural) = (self.period.as_secs_f64() * count as f64, if threads == 1 { "" } else { "s" });
        format!("{count} samples, {seconds:.2} s of CPU time in {threads} thread{plural}{lost}")
    }

    /// Newest first.
    pub(super) fn frames_of(&self, stack: usize) -> impl Iterator<Item = &Frame> {
        std::iter::successors(Some(self.calls[stack]), |call| Some(self.calls[call.caller?]))
            .map(|call| &self.frames[call.frame])
    }

    fn newest(&self, stack: usize) -> &Frame {
        &self.frames[self.calls[stack].frame]
    }

    /// Each stack with its samples.
    pub(super) fn stacks(&self) -> Vec<(usize, usize)> {
        ranked(self.samples.iter().map(|sample| (sample.stack, 1)))
    }

    pub(super) fn categories(&self) -> Vec<(Category, usize)> {
        ranked(self.samples.iter().map(|sample| (sample.category, 1)))
    }

    pub(super) fn methods(&self) -> Vec<MethodRow<'_>> {
        let stacks = self.stacks();
        let on_stack = stacks.iter().flat_map(|&(stack, count)| {
            HashSet::<&str>::from_iter(self.frames_of(stack).map(|frame| &*frame.name))
                .into_iter()
                .map(move |name| (name, count))
        });
        let totals = HashMap::<&str, usize>::from_iter(ranked(on_stack));
        let own = ranked(stacks.iter().map(|&(stack, count)| (&*self.newest(stack).name, count)));
        own.into_iter().map(|(name, own)| MethodRow { name, own, total: totals[name] }).collect()
    }

    /// The samples of each piece of code with all that was inlined into it, under the name that perf has for it.
    pub(super) fn pieces_of_code(&self) -> Vec<(String, usize)> {
        ranked(self.stacks().into_iter().filter_map(|(stack, count)| {
            let frame = self.frames_of(stack).find(|frame| frame.kind != FrameKind::Inlined)?;
            let name = match (frame.kind, frame.compile_id) {
                (FrameKind::Interpreted, _) => "interpreter".into(),
                (kind, Some(id)) => format!("{} {} #{id}", kind.name(), frame.name),
                _ => frame.name.clone(),
            };
            Some((name, count))
        }))
    }

    /// For each method, the compilation with a page in which most of its samples lie.
    pub(super) fn best_pages<'a, K: Hash + Ord>(&'a self, key_of: impl Fn(&'a Frame) -> K) -> HashMap<K, u32> {
        let has_page = HashSet::<u32>::from_iter(self.compilations.iter().map(|it| it.page.summary.id));
        let frames =
            self.stacks().into_iter().flat_map(|(stack, count)| self.frames_of(stack).map(move |frame| (frame, count)));
        let counts = frames.filter_map(|(frame, count)| {
            Some(((key_of(frame), frame.compile_id.filter(|id| has_page.contains(id))?), count))
        });
        ranked(counts).into_iter().rev().map(|(pair, _)| pair).collect()
    }

    pub(super) fn events_of(&self, compile_id: u32) -> impl Iterator<Item = &Remark> {
        self.events.iter().filter(move |event| event.compile_id == compile_id).map(|event| &event.remark)
    }
}

impl FrameKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Optimized => "optimized",
            Self::Inlined => "inlined",
            Self::Baseline => "baseline",
            Self::Interpreted => "interpreted",
            Self::Runtime => "runtime",
            Self::Native => "native",
        }
    }
}
