//! A policy on a trace. Its unit of work is an access, and each access counts as a call of its site.

use derny_vm::threads::Thread;
use hashbrown::HashMap;

use crate::races::java_policy::{JavaPolicy, keep_answer};
use crate::races::policy::{CallPolicy, Decides, Period, PeriodPolicy, Policy, Request};
use crate::races::report_file::Summary;
use crate::races::settings::PolicyChoice;

pub struct Sampler {
    policy: PolicyChoice,
    pub java_policy: Option<JavaPolicy>,
    request: Request,
    of_run: Option<Box<dyn PeriodPolicy>>,
    of_threads: HashMap<u32, Box<dyn CallPolicy>>,
    /// Sites as small numbers.
    places: HashMap<u32, usize>,
    pub is_sampling: bool,
    period_end: u64,
    /// All and the sampled ones.
    accesses: [u64; 2],
    periods: [u64; 2],
}

fn count([all, sampled]: &mut [u64; 2], is_sampled: bool) {
    (*all, *sampled) = (*all + 1, *sampled + u64::from(is_sampled));
}

impl Sampler {
    /// A policy in Java needs a `vm`, here and later.
    pub fn new(policy: PolicyChoice, request: Request, vm: Option<&mut Thread>) -> Result<Self, String> {
        let java_policy = match (&policy, vm) {
            (PolicyChoice::File(file), Some(t)) => Some(JavaPolicy::load(t, file, request, keep_answer)?),
            _ => None,
        };
        let (of_run, of_threads, places, is_sampling, period_end, accesses, periods) = Default::default();
        Ok(Self {
            policy,
            java_policy,
            request,
            of_run,
            of_threads,
            places,
            is_sampling,
            period_end,
            accesses,
            periods,
        })
    }

    pub fn samples(&mut self, vm: Option<&mut Thread>, thread: u32, site: u32) -> bool {
        let (request, work) = (self.request, self.accesses[0]);
        match (&self.policy, self.java_policy.zip(vm)) {
            (PolicyChoice::BuiltIn(Policy { decides: Decides::Calls(new), .. }), _) => {
                let next = self.places.len();
                let place = *self.places.entry(site).or_insert(next);
                self.is_sampling = self.of_threads.entry(thread).or_insert_with(|| new(request)).samples_call(place);
            }
            (_, Some((policy @ JavaPolicy::Local(_), t))) => self.is_sampling = policy.samples_call(t, site),
            _ if work < self.period_end => {}
            (PolicyChoice::BuiltIn(Policy { decides: Decides::Periods(new), .. }), _) => {
                let period = self.of_run.get_or_insert_with(|| new(request)).next_period(work);
                self.begin(period);
            }
            (PolicyChoice::File(_), java) => {
                let (policy, t) = java.expect("the replay has a VM");
                self.begin(Period {
                    is_sampled: policy.samples_period(t, self.periods[0]),
                    length: request.longest_period,
                });
            }
        }
        count(&mut self.accesses, self.is_sampling);
        self.is_sampling
    }

    fn begin(&mut self, period: Period) {
        (self.is_sampling, self.period_end) = (period.is_sampled, self.accesses[0] + period.length);
        count(&mut self.periods, period.is_sampled);
    }

    pub fn forget(&mut self, thread: u32) {
        self.of_threads.remove(&thread);
    }

    pub fn summary(&self) -> Summary {
        let Request { rate, seed, longest_period } = self.request;
        Summary {
            rate: Some(rate),
            effective_rate: Some(self.accesses[1] as f64 / self.accesses[0].max(1) as f64),
            policy: Some(self.policy.name()),
            seed: Some(seed),
            period: Some(longest_period),
            periods: self.periods[0],
            sampled_periods: self.periods[1],
            ..Summary::default()
        }
    }
}
