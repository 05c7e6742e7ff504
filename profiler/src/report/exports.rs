//! The profile in the formats of other tools.

use std::collections::HashMap;
use std::time::SystemTime;

use fxprof_processed_profile::{self as firefox, CategoryColor, FrameFlags, FrameInfo, Timestamp};

use super::profile::{Profile, ranked};
use crate::recording::{Frame, FrameKind};

/// One line for each stack: its frames from the oldest on, with `;` between them, and its samples.
pub fn collapsed(profile: &Profile, name_of: impl Fn(&Frame) -> String) -> Vec<String> {
    let named = profile.stacks().into_iter().map(|(stack, count)| {
        let mut names = Vec::from_iter(profile.frames_of(stack).map(&name_of));
        names.reverse();
        (names.join(";"), count)
    });
    ranked(named).into_iter().map(|(stack, count)| format!("{stack} {count}\n")).collect()
}

/// The suffixes are those by which flame-graph tools colour Java frames.
pub fn collapsed_stacks(profile: &Profile) -> String {
    let suffix = |kind| match kind {
        FrameKind::Optimized => "_[j]",
        FrameKind::Inlined => "_[i]",
        FrameKind::Baseline => "_[1]",
        FrameKind::Interpreted => "_[0]",
        FrameKind::Runtime | FrameKind::Native => "",
    };
    collapsed(profile, |frame| frame.name.clone() + suffix(frame.kind)).concat()
}

pub fn firefox_profile(profile: &Profile) -> serde_json::Result<String> {
    let (start, zero) = (profile.start.unwrap_or(SystemTime::UNIX_EPOCH), Timestamp::from_nanos_since_reference(0));
    let mut out = firefox::Profile::new("Derny", start.into(), profile.period.into());
    out.set_symbolicated(true);
    let colours = [
        (FrameKind::Optimized, CategoryColor::Green),
        (FrameKind::Inlined, CategoryColor::LightBlue),
        (FrameKind::Baseline, CategoryColor::Yellow),
        (FrameKind::Interpreted, CategoryColor::Orange),
        (FrameKind::Runtime, CategoryColor::Gray),
        (FrameKind::Native, CategoryColor::Red),
    ];
    let categories = HashMap::from(colours.map(|(kind, colour)| (kind, out.add_category(kind.name(), colour))));
    let process = out.add_process("derny", profile.threads.keys().next().copied().unwrap_or(0), zero);
    let mut threads = HashMap::new();
    for (index, (&id, name)) in profile.threads.iter().enumerate() {
        let thread = out.add_thread(process, id, zero, index == 0);
        out.set_thread_name(thread, name);
        threads.insert(id, thread);
    }
    let mut stacks = HashMap::new();
    for sample in &profile.samples {
        let thread = threads[&sample.thread];
        let stack = *stacks.entry((sample.thread, sample.stack)).or_insert_with(|| {
            let frames = Vec::from_iter(profile.frames_of(sample.stack).map(|frame| FrameInfo {
                frame: firefox::Frame::Label(out.intern_string(&frame.name)),
                category_pair: categories[&frame.kind].into(),
                flags: FrameFlags::empty(),
            }));
            out.intern_stack_frames(thread, frames.into_iter().rev())
        });
        let time = Timestamp::from_nanos_since_reference(sample.uptime.as_nanos() as u64);
        out.add_sample(thread, time, stack, profile.period.into(), 1);
    }
    serde_json::to_string(&out)
}
