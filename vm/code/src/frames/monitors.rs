//! Which activation has entered each of a thread's monitors. Frames hold none, so the lock stack is shared out among
//! them from its top.

use derny_classfile::access;
use derny_model::Kept;
use derny_model::object::Obj;

use super::{Frame, FrameKind, StackView};
use crate::entries::Entry;
use crate::optimized::{Destination, Installed, Site, Source, slice};

/// One entry into a monitor.
pub struct HeldMonitor<'t> {
    pub object: Obj<'t>,
    /// The position of its activation in [`StackView::java_frames`]. `None` if JNI or the runtime has entered it.
    pub depth: Option<usize>,
}

impl<'t> StackView<'t> {
    /// Innermost first. Those of objects that the optimizer never allocated are missing.
    pub fn held_monitors(&self) -> Vec<HeldMonitor<'t>> {
        let (mut left, mut held, mut depth) = (self.locks.clone(), Vec::new(), 0);
        let all = || self.locks.iter().map(|lock| lock.1).chain(self.locks_apart.iter().copied());
        for &frame in &self.frames {
            let mut add = |level: usize, object| held.push(HeldMonitor { object, depth: Some(depth + level) });
            match frame.kind {
                FrameKind::Unoptimized { method, .. } if method.body().uses_locks => {
                    let first = left.partition_point(|&(index, _)| index < frame.lock_height());
                    left.drain(first..).rev().for_each(|(_, object)| add(0, object));
                }
                FrameKind::Native(method) if method.is(access::SYNCHRONIZED) && !is_entering(frame) => {
                    left.pop().into_iter().for_each(|(_, object)| add(0, object));
                }
                FrameKind::Optimized { installed, site } => {
                    for (level, elided) in locks_at(installed, site).skip(is_entering(frame).into()) {
                        let entry = match elided {
                            Some(source) => frame
                                .reference(source)
                                .and_then(|address| all().find(|object| object.address() == address)),
                            None => left.pop().map(|(_, object)| object),
                        };
                        entry.into_iter().for_each(|object| add(level, object));
                    }
                }
                _ => {}
            }
            depth += frame.java_frames().count();
        }
        let rest = left.into_iter().map(|lock| lock.1).chain(self.locks_apart.iter().copied());
        held.extend(rest.rev().map(|object| HeldMonitor { object, depth: None }));
        held
    }
}

/// Whether the frame waits for a monitor. An optimized one already counts that among its own.
fn is_entering(frame: Frame) -> bool {
    frame.registers.is_some_and(|registers| matches!(registers.entry(), Entry::MonitorEnter | Entry::MonitorEnterAgain))
}

/// The locks of a site, innermost first: each with its scope, counted from the innermost, and its object if it has no
/// entry in the lock stack.
fn locks_at(installed: Installed, site: Kept<Site>) -> impl Iterator<Item = (usize, Option<Source>)> {
    let scopes = installed.scopes(site).enumerate();
    let levels: Vec<usize> =
        scopes.flat_map(|(level, scope)| std::iter::repeat_n(level, scope.monitors.into())).collect();
    let indices = (0..levels.len() as u16).rev();
    levels.into_iter().zip(indices).map(move |(level, index)| {
        let values = slice(&installed.code.tables.values, &site.values);
        let elided = values.iter().find(|value| value.destination == Destination::Lock { index });
        (level, elided.map(|value| value.source))
    })
}
