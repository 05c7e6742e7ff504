//! How a run that explores chooses the next thread. To add a way, implement [`Strategy`] and give it a row in [`ALL`].

use fastrand::Rng;

/// Threads are numbered from zero, in the order of their starts.
pub struct Choice<'a> {
    /// The thread that has been running. It is no candidate if it waits, has ended or has to give way.
    pub current: usize,
    /// Whether it has to give way although it could go on: it yields or spins, or another has been starved.
    pub gives_way: bool,
    /// A number for the variable or monitor that it is about to use, or zero.
    pub target: usize,
    pub candidates: &'a [usize],
}

pub trait Strategy: Send {
    /// Gives one of the candidates.
    fn choose(&mut self, choice: &Choice) -> usize;
}

/// It takes the number of choices that a run is expected to have.
type Make = fn(Rng, u64) -> Box<dyn Strategy>;

pub const ALL: [(&str, Make); 3] = [("pos", PartialOrders::boxed), ("pct", Pct::boxed), ("random", RandomWalk::boxed)];

/// A random number for each thread, drawn when it is first wanted.
struct Priorities {
    rng: Rng,
    of_threads: Vec<i64>,
}

impl Priorities {
    fn new(rng: Rng) -> Self {
        Self { rng, of_threads: Vec::new() }
    }

    fn of(&mut self, thread: usize) -> &mut i64 {
        while self.of_threads.len() <= thread {
            self.of_threads.push(self.rng.i64(0..));
        }
        &mut self.of_threads[thread]
    }

    fn draw_again(&mut self, thread: usize) {
        *self.of(thread) = self.rng.i64(0..);
    }

    fn highest(&mut self, candidates: &[usize]) -> usize {
        *candidates.iter().max_by_key(|&&thread| *self.of(thread)).expect("there is a candidate")
    }
}

/// Switches to any thread, as often as this run's coin says.
struct RandomWalk {
    rng: Rng,
    switching: f64,
}

impl RandomWalk {
    fn boxed(mut rng: Rng, _: u64) -> Box<dyn Strategy> {
        Box::new(Self { switching: 0.5_f64.powi(rng.i32(0..4)), rng })
    }
}

impl Strategy for RandomWalk {
    fn choose(&mut self, &Choice { current, candidates, .. }: &Choice) -> usize {
        let stays = candidates.contains(&current) && self.rng.f64() >= self.switching;
        if stays { current } else { candidates[self.rng.usize(..candidates.len())] }
    }
}

/// Probabilistic concurrency testing (Burckhardt and others, ASPLOS 2010): the thread with the highest priority runs,
/// and at a few choices drops below all others.
struct Pct {
    priorities: Priorities,
    drops_at: Vec<u64>,
    choices: u64,
}

impl Pct {
    const MOST_DROPS: usize = 3;

    fn boxed(mut rng: Rng, expected_choices: u64) -> Box<dyn Strategy> {
        let drops_at = (0..rng.usize(1..=Self::MOST_DROPS)).map(|_| rng.u64(1..=expected_choices.max(1))).collect();
        Box::new(Self { priorities: Priorities::new(rng), drops_at, choices: 0 })
    }
}

impl Strategy for Pct {
    fn choose(&mut self, choice: &Choice) -> usize {
        self.choices += 1;
        if choice.gives_way || self.drops_at.contains(&self.choices) {
            *self.priorities.of(choice.current) = -(self.choices as i64);
        }
        self.priorities.highest(choice.candidates)
    }
}

/// Partial-order sampling (Yuan, Yang and Gu, CAV 2018): each pending operation has a priority, which is drawn again
/// when another thread uses the same variable.
struct PartialOrders {
    priorities: Priorities,
    targets: Vec<usize>,
}

impl PartialOrders {
    fn boxed(rng: Rng, _: u64) -> Box<dyn Strategy> {
        Box::new(Self { priorities: Priorities::new(rng), targets: Vec::new() })
    }
}

impl Strategy for PartialOrders {
    fn choose(&mut self, &Choice { current, target, candidates, .. }: &Choice) -> usize {
        let threads = candidates.iter().fold(current, |last, &thread| last.max(thread)) + 1;
        self.targets.resize(threads.max(self.targets.len()), 0);
        self.targets[current] = target;
        self.priorities.draw_again(current);
        let next = self.priorities.highest(candidates);
        let used = self.targets[next];
        for &rival in candidates.iter().filter(|&&thread| used != 0 && self.targets[thread] == used) {
            self.priorities.draw_again(rival);
        }
        next
    }
}
