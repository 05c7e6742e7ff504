//! A sampling policy in the user's `.java` file. `derny.probe.PolicyDriver` calls it, and passes its answers back.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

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

use super::policy::Request;
use super::reporter::Reporter;
use crate::java_code::{self, Frame, WithOptions, text};

known_members! {
    SAMPLING_POLICY = "derny/probe/SamplingPolicy" {}
    DRIVER = "derny/probe/PolicyDriver" {
        method START = "start" "(Ljava/lang/Class;[Ljava/lang/String;DJ)Ljava/lang/String;";
        method IS_LOCAL = "isLocal" "()Z";
        method BEGIN_PERIOD = "beginPeriod" "(J)V";
        method ENTER = "enter" "(I)V";
        method RACE_FOUND = "raceFound" "(Ljava/lang/String;Ljava/lang/StackTraceElement;Ljava/lang/StackTraceElement;)V";
        method PERIOD_DECIDED = "periodDecided" "(Z)V";
        method CALL_DECIDED = "callDecided" "(Z)V";
    }
}

/// A run has one policy. This is its last answer, unless it decides for each call of a live run.
static SAMPLES: AtomicBool = AtomicBool::new(false);
/// How many races it has heard of.
static RACES_TOLD: AtomicUsize = AtomicUsize::new(0);

/// Takes an answer, as a native method.
pub type Decided = extern "C" fn(&mut Thread, Handle, bool);

#[derive(Clone, Copy)]
pub enum JavaPolicy {
    /// With the method to call as a period begins.
    Periodic(MethodRef),
    /// With the snippet for a method's entry.
    Local(MethodRef),
}

pub extern "C" fn keep_answer(_: &mut Thread, _class: Handle, samples: bool) {
    SAMPLES.store(samples, Relaxed);
}

impl JavaPolicy {
    pub fn load(t: &mut Thread, file: &WithOptions, request: Request, call_decided: Decided) -> Result<Self, String> {
        let path = &file.path;
        let in_context = |problem: String| format!("cannot use the policy {}: {problem}", path.display());
        let is_policy = |class: &ClassRef| SAMPLING_POLICY.includes(*class) && !class.is(access::ABSTRACT);
        let compiled = java_code::compile(t, path)?;
        let policies = Vec::from_iter(java_code::load(t, path, Some(&compiled))?.into_iter().filter(is_policy));
        let [class] = policies[..] else {
            let count = policies.len();
            return Err(in_context(format!("one class has to implement derny.probe.SamplingPolicy, and {count} do")));
        };
        let started = Self::start(t, class, file, request, call_decided);
        started.unwrap_or_else(|thrown| Err(t.catch(thrown).class(t).to_string())).map_err(in_context)
    }

    /// The inner error is the driver's complaint.
    fn start(
        t: &mut Thread,
        class: ClassRef,
        file: &WithOptions,
        Request { rate, seed, .. }: Request,
        call_decided: Decided,
    ) -> Result<Result<Self, String>> {
        natives::bind(PERIOD_DECIDED.get(t)?, Some(Native::Internal((keep_answer as *const ()).addr())));
        natives::bind(CALL_DECIDED.get(t)?, Some(Native::Internal((call_decided as *const ()).addr())));
        let (start, is_local) = (START.get(t)?, IS_LOCAL.get(t)?);
        let options = file.options_in_java(t)?;
        let arguments = [class.mirror_handle(t).into(), options.into(), Value::Double(rate), Value::Long(seed as i64)];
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
        SAMPLES.load(Relaxed)
    }

    /// For a policy that was loaded with [`keep_answer`].
    pub fn samples_call(self, t: &mut Thread, site: u32) -> bool {
        if let JavaPolicy::Local(enter) = self {
            t.scope(|t| run_snippet_quietly(t, enter, &[Value::Int(site as i32)]));
        }
        SAMPLES.load(Relaxed)
    }

    /// Tells it of the races that have been reported since the last call.
    pub fn tell_of_races(self, t: &mut Thread, reporter: &Reporter) {
        while let Some(race) = reporter.race_number(RACES_TOLD.load(Relaxed)) {
            RACES_TOLD.fetch_add(1, Relaxed);
            let tell = |t: &mut Thread| {
                let (race_found, location) = (RACE_FOUND.get(t)?, text(t, Some(&race.location))?);
                let mut innermost = |stack: &[Frame]| stack.first().map(|frame| frame.in_java(t)).transpose();
                let arguments = [location, innermost(&race.first.stack)?.into(), innermost(&race.second.stack)?.into()];
                run_snippet_quietly(t, race_found, &arguments);
                Ok(())
            };
            t.scope(|t| _ = t.silently(tell).map_err(|thrown| t.catch(thrown)));
        }
    }
}
