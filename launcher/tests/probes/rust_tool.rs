//! A tool in Rust that uses only the public API, and its tests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use derny::tool::{Access, Counters, Event, Here, Needs, Object, Site, SyncKind, Synchronization, Tool, Value, Wish};
use harness::{Invocation, Mode};
use libtest_mimic::Failed;

use crate::events::check_tally;
use crate::fates::{DEATHS, N};
use crate::fixtures::{self, Run};
use crate::snippets::LOOP_OUTPUT;

pub const VARIABLE: &str = "DERNY_TEST_RUST_TOOL";
pub const UNDERTAKER: &str = "undertaker";

/// Reports like `Tally.java`. With `--watch-first` it follows the writes to the first object instead.
#[derive(Default)]
pub struct Tally {
    watches_first: bool,
    /// It counts blocks without a call, in a space that grows with the sites.
    blocks: Option<Counters>,
    calls: Mutex<HashMap<(u32, Option<SyncKind>), u64>>,
    first: Mutex<Option<First>>,
}

struct First {
    id: u64,
    description: String,
    sum: i64,
}

impl Tally {
    fn count(&self, site: &Site, kind: Option<SyncKind>) {
        *self.calls.lock().unwrap().entry((site.id(), kind)).or_default() += 1;
    }

    fn report_counts(&self, blocks: Counters) {
        let mut counts = self.calls.lock().unwrap().clone();
        counts.extend(
            (0..).map_while(|id| Some(((id, None), blocks.get(id as usize).ok()? as u64))).filter(|row| row.1 > 0),
        );
        let mut rows = BTreeMap::<String, u64>::new();
        for ((id, kind), count) in counts {
            let site = Site::with_id(id).unwrap();
            let (class, method) = (site.frame().class_name(), site.frame().method_name());
            let event = format!("{:?}", site.event()).replace("Read", "_read").replace("Write", "_write");
            let event = kind.map_or(event.clone(), |kind| format!("{event}_{kind:?}")).to_uppercase();
            if class.starts_with("Events") {
                *rows.entry(format!("{}.{method} {event}", class.replace("Events$", ""))).or_default() += count;
            }
            if kind.is_none() {
                *rows.entry(format!("total {event}")).or_default() += count;
            }
        }
        rows.iter().for_each(|(key, count)| eprintln!("{key} {count}"));
    }
}

impl Tool for Tally {
    fn option(&mut self, word: &str) -> Result<bool, String> {
        self.watches_first |= word == "--watch-first";
        Ok(word == "--watch-first")
    }

    fn needs(&self) -> Needs {
        assert!(Counters::register(1).is_err(), "there is no VM yet");
        let needs = Needs::default();
        if self.watches_first { needs.sampling().values().ids().stacks() } else { needs.synchronization() }
    }

    fn start(&mut self) -> Result<(), String> {
        let blocks = Counters::register(1)?;
        blocks.set(0, 5.0)?;
        blocks.add(0, 1.0)?;
        blocks.decay(4.0)?;
        assert_eq!(blocks.get(0), Ok(1.5));
        assert!(blocks.get(1).is_err() && blocks.counter(1).is_err() && blocks.decay(0.0).is_err());
        blocks.resize(0)?;
        self.blocks = Some(blocks);
        Ok(())
    }

    fn plan(&self, site: &Site) -> Wish {
        match (site.event(), self.watches_first) {
            (Event::Block, false) => {
                let (blocks, index) = (self.blocks.unwrap(), site.id() as usize);
                blocks.resize(index + 1).unwrap();
                Wish::Count(blocks.counter(index).unwrap())
            }
            (Event::Allocation, _) | (_, false) => Wish::Call,
            (Event::ArrayWrite, true) => Wish::SampledCall,
            _ => Wish::Nothing,
        }
    }

    fn access(&self, _: &Here, site: &Site, access: &Access) {
        let Some(first) = &mut *self.first.lock().unwrap() else { return self.count(site, None) };
        let (array, Some(Value::Integer(value))) = (access.object(), access.new_value()) else { panic!("no value") };
        assert_eq!(array.id(), first.id);
        assert!((array.address()..array.address() + array.size()).contains(&access.address()));
        first.sum += value * access.index().unwrap() as i64;
    }

    fn allocated(&self, here: &Here, site: &Site, object: Object) {
        if !self.watches_first {
            return self.count(site, None);
        }
        self.first.lock().unwrap().get_or_insert_with(|| {
            object.watch(true);
            let description = format!("{} {:?} {}", object.class_name(), object.length(), here.stack().frames()[0]);
            First { id: object.id(), description, sum: 0 }
        });
    }

    fn reached(&self, _: &Here, site: &Site) {
        self.count(site, None);
    }

    fn synchronized(&self, _: &Here, edge: &Synchronization) {
        if let Some(site) = edge.site().filter(|_| edge.kind() != SyncKind::ClassInitialization) {
            self.count(site, Some(edge.kind()));
        }
    }

    fn finish(&self) -> Result<(), String> {
        match &*self.first.lock().unwrap() {
            Some(first) => eprintln!("{}: {}", first.description, first.sum),
            None => self.report_counts(self.blocks.unwrap()),
        }
        Ok(())
    }
}

/// Counts a part of what `Undertaker.java` does.
#[derive(Default)]
pub struct Undertaker(Mutex<BTreeMap<&'static str, i64>>);

impl Undertaker {
    fn add(&self, key: &'static str, amount: i64) {
        *self.0.lock().unwrap().entry(key).or_default() += amount;
    }
}

impl Tool for Undertaker {
    fn needs(&self) -> Needs {
        Needs::default().deaths().reads().throws()
    }

    fn plan(&self, site: &Site) -> Wish {
        match (site.event(), site.frame().method_name()) {
            (Event::Throw, _) | (Event::Allocation, "live") | (Event::FieldRead | Event::ArrayRead, "read") => {
                Wish::Call
            }
            _ => Wish::Nothing,
        }
    }

    fn allocated(&self, _: &Here, _: &Site, object: Object) {
        assert!(object.length().is_some() || object.id() > 0);
    }

    fn was_read(&self, _: &Here, _: &Site, access: &Access, value: Value) {
        match value {
            Value::Integer(number) => self.add("numbers", number),
            value => self.add(
                "others",
                (value == Value::Double(0.5) || value == Value::Reference(Some(access.object()))).into(),
            ),
        }
    }

    fn thrown(&self, _: &Here, _: &Site, exception: Object) {
        self.add("throws", exception.class_name().ends_with("Exception").into());
    }

    fn died(&self, _: u64) {
        self.add("deaths", 1);
    }

    fn after_collection(&self, is_full: bool) {
        self.0.lock().unwrap().extend(is_full.then_some(("full", 1)));
    }

    fn finish(&self) -> Result<(), String> {
        self.0.lock().unwrap().iter().try_for_each(|(key, &sum)| derny::tool::report_figure(key, sum as f64))
    }
}

pub fn hears_of_deaths_throws_and_reads(mode: Mode) -> Result<(), Failed> {
    let invocation =
        Invocation { variables: vec![(VARIABLE, UNDERTAKER)], ..fixtures::invocation(mode, "-Xmx8m Fates")? };
    let sums = [
        ("deaths", DEATHS),
        ("full", 1),
        ("numbers", N * ((1 << 32) + 16)),
        ("others", 2 * N),
        ("throws", 4 * N + N / 50),
    ];
    let run = Run::of(&std::env::current_exe()?, &invocation)?.ends_with(0, &fixtures::java_output("Fates")?)?;
    run.reports(&sums.map(|(key, sum)| format!("{key}: {sum}")).each_ref().map(String::as_str))
}

fn run(mode: Mode, line: &str) -> Result<Run, Failed> {
    let invocation = Invocation { variables: vec![(VARIABLE, "1")], ..fixtures::invocation(mode, line)? };
    Run::of(&std::env::current_exe()?, &invocation)
}

pub fn counts_follow_from_the_source(mode: Mode) -> Result<(), Failed> {
    check_tally(run(mode, "Events")?)
}

pub fn sees_values_ids_stacks_and_samples(mode: Mode) -> Result<(), Failed> {
    let (values, indices) = ((0..1000).sum::<i64>(), (0..100).sum::<i64>());
    let expected = format!("[I Some(100) Loop.main(Loop.java:10): {}", values * indices);
    run(mode, "--watch-first --sample=0 Loop")?.ends_with(0, LOOP_OUTPUT)?.reports(&[&expected])
}
