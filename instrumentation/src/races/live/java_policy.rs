//! A sampling policy in the user's `.java` file. `derny.probe.PolicyDriver` calls it, and passes its answers back.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::access;
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::model::handles::Handle;
use derny_vm::model::known_members;
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::run_snippet_quietly;
use derny_vm::runtime::calls::call;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::library::Native;
use derny_vm::runtime::natives;
use derny_vm::runtime::objects::strings;
use derny_vm::threads::Thread;

use super::local_sampling;
use crate::java_code;

known_members! {
    SAMPLING_POLICY = "derny/probe/SamplingPolicy" {}
    DRIVER = "derny/probe/PolicyDriver" {
        method START = "start" "(Ljava/lang/Class;DJ)Ljava/lang/String;";
        method IS_LOCAL = "isLocal" "()Z";
        method BEGIN_PERIOD = "beginPeriod" "(J)V";
        method ENTER = "enter" "(I)V";
        method PERIOD_DECIDED = "periodDecided" "(Z)V";
        method CALL_DECIDED = "callDecided" "(Z)V";
    }
}

static SAMPLES_PERIOD: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum JavaPolicy {
    /// With the method to call as a period begins.
    Periodic(MethodRef),
    /// With the snippet for a method's entry.
    Local(MethodRef),
}

extern "C" fn period_decided(_: &mut Thread, _class: Handle, samples: bool) {
    SAMPLES_PERIOD.store(samples, Relaxed);
}

extern "C" fn call_decided(t: &mut Thread, _class: Handle, samples: bool) {
    local_sampling::enter(t, samples);
}

impl JavaPolicy {
    pub fn load(t: &mut Thread, path: &Path, rate: f64, seed: u64) -> Result<Self, String> {
        let in_context = |problem: String| format!("cannot use the policy {}: {problem}", path.display());
        let is_policy = |class: &ClassRef| SAMPLING_POLICY.includes(*class) && !class.is(access::ABSTRACT);
        let compiled = java_code::compile(t, path)?;
        let policies = Vec::from_iter(java_code::load(t, path, Some(&compiled))?.into_iter().filter(is_policy));
        let [class] = policies[..] else {
            let count = policies.len();
            return Err(in_context(format!("one class has to implement derny.probe.SamplingPolicy, and {count} do")));
        };
        let started = Self::start(t, class, rate, seed);
        started.unwrap_or_else(|thrown| Err(t.catch(thrown).class(t).to_string())).map_err(in_context)
    }

    /// The inner error is the driver's complaint.
    fn start(t: &mut Thread, class: ClassRef, rate: f64, seed: u64) -> Result<Result<Self, String>> {
        natives::bind(PERIOD_DECIDED.get(t)?, Some(Native::Internal((period_decided as *const ()).addr())));
        natives::bind(CALL_DECIDED.get(t)?, Some(Native::Internal((call_decided as *const ()).addr())));
        let (start, is_local) = (START.get(t)?, IS_LOCAL.get(t)?);
        let arguments = [class.mirror_handle(t).into(), Value::Double(rate), Value::Long(seed as i64)];
        if let Some(complaint) = call(t, start, &arguments)?.reference() {
            return Ok(Err(strings::to_rust(complaint.get(t))));
        }
        Ok(Ok(match call(t, is_local, &[])?.int() {
            0 => JavaPolicy::Periodic(BEGIN_PERIOD.get(t)?),
            _ => JavaPolicy::Local(ENTER.get(t)?),
        }))
    }

    /// If the stack or the heap is too full to ask, the last answer stands.
    pub fn samples_period(self, t: &mut Thread, number: u64) -> bool {
        if let JavaPolicy::Periodic(begin_period) = self {
            t.scope(|t| run_snippet_quietly(t, begin_period, &[Value::Long(number as i64)]));
        }
        SAMPLES_PERIOD.load(Relaxed)
    }
}
