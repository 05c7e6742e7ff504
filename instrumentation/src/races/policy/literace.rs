//! LiteRace (Marino, Musuvathi and Narayanasamy, 2009): bursts of calls of each method by each thread, which get rarer
//! until they reach the rate.

use fastrand::Rng;

use super::{CallPolicy, Decides, Policy, Request};

pub const POLICY: Policy = Policy { name: "literace", decides: Decides::Calls(new) };

const BURST: u32 = 10;
const SLOWDOWN: f32 = 10.0;

struct LiteRace {
    lowest_rate: f64,
    random: Rng,
    back_offs: Vec<BackOff>,
}

/// Where the thread stands with one method.
#[derive(Clone, Copy)]
struct BackOff {
    /// The calls until the end of the next burst.
    calls_left: u32,
    /// From the start of one burst to that of the next, in bursts.
    stride: f32,
}

fn new(request: Request) -> Box<dyn CallPolicy> {
    Box::new(LiteRace { lowest_rate: request.rate, random: request.generator(), back_offs: Vec::new() })
}

impl CallPolicy for LiteRace {
    fn samples_call(&mut self, place: usize) -> bool {
        if self.back_offs.len() <= place {
            self.back_offs.resize(place + 1, BackOff { calls_left: BURST, stride: 1.0 });
        }
        let BackOff { calls_left, stride } = &mut self.back_offs[place];
        if *calls_left == 0 {
            *stride = (*stride * SLOWDOWN).min(self.lowest_rate.recip() as f32).min(u32::MAX as f32);
            // A fixed gap could keep in step with a cycle of the program's.
            let gap = (*stride - 1.0) * BURST as f32 * (0.5 + self.random.f32());
            *calls_left = (gap.round() as u32).saturating_add(BURST);
        }
        *calls_left -= 1;
        *calls_left < BURST
    }
}
