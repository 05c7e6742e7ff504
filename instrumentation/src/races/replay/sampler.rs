//! A policy on a trace. Its unit of work is an access, and each access counts as a call of its site.

use hashbrown::HashMap;

use crate::races::policy::{CallPolicy, Decides, PeriodPolicy, Policy, Request};
use crate::races::report_file::Summary;

pub struct Sampler {
    policy: Policy,
    request: Request,
    of_run: Option<Box<dyn PeriodPolicy>>,
    of_threads: HashMap<u32, Box<dyn CallPolicy>>,
    /// Sites as small numbers.
    places: HashMap<u32, usize>,
    is_sampling: bool,
    period_end: u64,
    /// All and the sampled ones.
    accesses: [u64; 2],
    periods: [u64; 2],
}

fn count([all, sampled]: &mut [u64; 2], is_sampled: bool) {
    (*all, *sampled) = (*all + 1, *sampled + u64::from(is_sampled));
}

impl Sampler {
    pub fn new(policy: Policy, request: Request) -> Self {
        let (of_run, of_threads, places, is_sampling, period_end, accesses, periods) = Default::default();
        Self { policy, request, of_run, of_threads, places, is_sampling, period_end, accesses, periods }
    }

    pub fn samples(&mut self, thread: u32, site: u32) -> bool {
        let (request, work) = (self.request, self.accesses[0]);
        match self.policy.decides {
            Decides::Calls(new) => {
                let next = self.places.len();
                let place = *self.places.entry(site).or_insert(next);
                self.is_sampling = self.of_threads.entry(thread).or_insert_with(|| new(request)).samples_call(place);
            }
            Decides::Periods(new) if work >= self.period_end => {
                let period = self.of_run.get_or_insert_with(|| new(request)).next_period(work);
                (self.is_sampling, self.period_end) = (period.is_sampled, work + period.length);
                count(&mut self.periods, period.is_sampled);
            }
            Decides::Periods(_) => {}
        }
        count(&mut self.accesses, self.is_sampling);
        self.is_sampling
    }

    pub fn forget(&mut self, thread: u32) {
        self.of_threads.remove(&thread);
    }

    pub fn summary(&self) -> Summary {
        let Request { rate, seed, longest_period } = self.request;
        Summary {
            rate: Some(rate),
            effective_rate: Some(self.accesses[1] as f64 / self.accesses[0].max(1) as f64),
            policy: Some(self.policy.name.into()),
            seed: Some(seed),
            period: Some(longest_period),
            periods: self.periods[0],
            sampled_periods: self.periods[1],
            ..Summary::default()
        }
    }
}
