//! The thread that announces collections and watches the thresholds of memory pools. It starts when the first listener
//! or threshold is set.
//!
//! Settings reach it through the same queue as collections, so a collection is judged by the settings of its time.

use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use derny_vm::base::options;
use derny_vm::heap::statistics::{Collection, Pool, Usages};
use derny_vm::heap::{Usage, statistics};
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::runtime::attachment;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::{OUT_OF_MEMORY, Result};
use derny_vm::threads;
use derny_vm::threads::Thread;
use parking_lot::Mutex;

use super::collections;
use super::memory::{Manager, pool_of, usage_object};
use crate::threads::{adopt_current, system_group};

known_members! {
    SENSOR = "sun/management/Sensor" {
        method TRIGGER = "trigger" "(ILjava/lang/management/MemoryUsage;)V";
        method CLEAR = "clear" "()V";
    }
}

const THREAD_NAME: &str = "Notification Thread";
/// Large arrays, classes and code take memory between collections too. Looking now and then costs allocation nothing.
const LOOKING_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Watched {
    /// Announced when the usage rises to the threshold, and again only after it has fallen below.
    Usage,
    /// Announced after each collection that leaves at least the threshold in use.
    AfterCollection,
}

impl Watched {
    /// From a `jmmThresholdType`. The library sets each threshold a second time as a low one, which adds nothing.
    fn of(code: i32) -> Option<Self> {
        match code {
            901 => Some(Self::Usage),
            903 => Some(Self::AfterCollection),
            _ => None,
        }
    }
}

enum Event {
    Collected(Box<Collection>),
    Listening(&'static Manager, bool),
    /// Zero switches a threshold off.
    Threshold(Pool, Watched, usize),
}

/// No thread stops while it holds this lock.
static QUEUE: Mutex<Option<Sender<Event>>> = Mutex::new(None);
/// The library's `Sensor`s, by what they watch and by pool.
static SENSORS: [[OnceLock<Global>; Pool::ALL.len()]; 2] = [const { [const { OnceLock::new() }; _] }; _];

fn send(event: Event) -> std::io::Result<()> {
    let mut queue = QUEUE.lock();
    let sender = match &mut *queue {
        Some(sender) => sender,
        None => {
            let (sender, receiver) = mpsc::channel();
            threads::spawn(THREAD_NAME, options::options().stack_size, move || serve(&receiver))?;
            statistics::observe_collections(|collection| _ = send(Event::Collected(Box::new(collection))));
            queue.insert(sender)
        }
    };
    sender.send(event).map_err(|_| std::io::Error::other("it has ended"))
}

fn send_setting(t: &mut Thread, setting: Event) -> Result<()> {
    send(setting)
        .or_else(|error| OUT_OF_MEMORY.throw(t, format!("unable to run the thread for notifications: {error}")))
}

pub fn set_listening(t: &mut Thread, collector: Handle, is_on: bool) -> Result<()> {
    Manager::of(t, collector).map_or(Ok(()), |collector| send_setting(t, Event::Listening(collector, is_on)))
}

pub fn set_sensor(t: &mut Thread, pool: Handle, watched: i32, sensor: Handle) -> Result<()> {
    let pool = pool_of(t, pool)?;
    if let Some(watched) = Watched::of(watched) {
        SENSORS[watched as usize][pool as usize].get_or_init(|| Global::new(sensor.get(t)));
    }
    Ok(())
}

pub fn set_threshold(t: &mut Thread, pool: Handle, watched: i32, bytes: usize) -> Result<()> {
    let pool = pool_of(t, pool)?;
    Watched::of(watched).map_or(Ok(()), |watched| send_setting(t, Event::Threshold(pool, watched, bytes)))
}

struct Threshold {
    pool: Pool,
    watched: Watched,
    bytes: usize,
    is_exceeded: bool,
}

impl Threshold {
    fn check(&mut self, t: &mut Thread, usage: Usage) {
        let Some(sensor) = SENSORS[self.watched as usize][self.pool as usize].get().map(Global::handle) else { return };
        let was_exceeded = std::mem::replace(&mut self.is_exceeded, self.bytes != 0 && usage.used >= self.bytes);
        deliver(t, |t| match (was_exceeded, self.is_exceeded) {
            (true, false) => CLEAR.get(t).and_then(|clear| call(t, clear, &[sensor.into()])).map(drop),
            (_, true) if !was_exceeded || self.watched == Watched::AfterCollection => {
                let usage = usage_object(t, &[self.pool], usage)?;
                TRIGGER.get(t).and_then(|trigger| call(t, trigger, &[sensor.into(), 1.into(), usage.into()])).map(drop)
            }
            _ => Ok(()),
        });
    }
}

/// A listener that throws, or a full heap, must not end the notifications.
fn deliver(t: &mut Thread, notify: impl FnOnce(&mut Thread) -> Result<()>) {
    t.scope(|t| _ = notify(t).map_err(|thrown| t.catch(thrown)));
}

#[derive(Default)]
struct Watch {
    /// The collectors that have listeners.
    announced: Vec<&'static str>,
    thresholds: Vec<Threshold>,
}

impl Watch {
    fn handle(&mut self, t: &mut Thread, event: Event) {
        match event {
            Event::Listening(collector, true) => self.announced.push(collector.name),
            Event::Listening(collector, false) => self.announced.retain(|&name| name != collector.name),
            Event::Threshold(pool, watched, bytes) => {
                match self.thresholds.iter_mut().find(|known| (known.pool, known.watched) == (pool, watched)) {
                    Some(known) => known.bytes = bytes,
                    None => self.thresholds.push(Threshold { pool, watched, bytes, is_exceeded: false }),
                }
            }
            Event::Collected(collection) => {
                let collector = Manager::collecting(collection.scope);
                self.check(t, Watched::Usage, &Pool::ALL, &collection.before);
                self.check(t, Watched::Usage, &Pool::ALL, &collection.after);
                self.check(t, Watched::AfterCollection, collector.pools, &collection.after);
                if self.announced.contains(&collector.name) {
                    deliver(t, |t| collections::announce(t, &collection));
                }
            }
        }
    }

    fn check(&mut self, t: &mut Thread, watched: Watched, pools: &[Pool], usages: &Usages) {
        for threshold in
            self.thresholds.iter_mut().filter(|known| known.watched == watched && pools.contains(&known.pool))
        {
            threshold.check(t, usages[threshold.pool as usize]);
        }
    }

    fn patience(&self) -> Duration {
        let looks = self.thresholds.iter().any(|threshold| threshold.watched == Watched::Usage && threshold.bytes != 0);
        if looks { LOOKING_INTERVAL } else { Duration::MAX }
    }
}

fn serve(events: &Receiver<Event>) {
    let Ok(t) = attachment::attach() else { return };
    t.become_housekeeper();
    deliver(t, |t| adopt_current(t, Some(THREAD_NAME), system_group(), true));
    let mut watch = Watch::default();
    loop {
        let first = t.while_stopped(|| events.recv_timeout(watch.patience()));
        first.into_iter().chain(events.try_iter()).for_each(|event| watch.handle(t, event));
        // The thread is running, so no collection comes between the last event and this look.
        watch.check(t, Watched::Usage, &Pool::ALL, &statistics::usages());
    }
}
