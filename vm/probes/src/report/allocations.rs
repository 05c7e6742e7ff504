//! The objects that the runtime makes, and those that one instruction makes besides its result.

use derny_model::Kept;
use derny_model::handles::Handle;
use derny_model::object::value::Value;
use derny_runtime::errors::Result;
use derny_threads::Thread;

use super::{describe, fire_all};
use crate::fire::Target;
use crate::plan;
use crate::plan::{Operation, plan_of};
use crate::probe::{Action, Probe, ProbeRef};
use crate::setup::needs;
use crate::site::Event;

/// Those of the call on whose behalf the runtime allocates.
fn probes_of_caller(t: &Thread) -> Kept<[ProbeRef]> {
    let description = (!t.is_silent() && needs().sees_allocations).then(|| describe(t, Event::Allocation)).flatten();
    let probes = description.map(|description| plan::of_call_by(t, description, Operation::Single));
    probes.map(|probes| probes.part(|probes| &*probes.after)).unwrap_or_default()
}

/// Visits the arrays inside a new `array` of so many `dimensions`, each after those that it holds.
fn visit_inner_arrays(
    t: &mut Thread,
    array: Handle,
    dimensions: usize,
    visit: &impl Fn(&mut Thread, Handle) -> Result<()>,
) -> Result<()> {
    (0..if dimensions > 1 { array.get(t).length() } else { 0 }).try_for_each(|index| {
        t.scope(|t| {
            let Some(inner) = array.element(t, index) else { return Ok(()) };
            visit_inner_arrays(t, inner, dimensions - 1, visit)?;
            visit(t, inner)
        })
    })
}

/// `object` has just been made by `clone`, reflection, a method handle or JNI, and if it is a value, constructed.
/// Gives it back.
pub fn allocation<'s>(t: &mut Thread<'s>, object: Handle<'s>) -> Result<Handle<'s>> {
    multi_allocation(t, object, 1)
}

/// The same for an array that has been filled with arrays, to so many `dimensions`.
pub fn multi_allocation<'s>(t: &mut Thread<'s>, array: Handle<'s>, dimensions: usize) -> Result<Handle<'s>> {
    let probes = probes_of_caller(t);
    if !probes.is_empty() {
        let fire = |t: &mut Thread, object: Handle| fire_all(t, &probes, object, 0, Value::Void);
        visit_inner_arrays(t, array, dimensions, &fire)?;
        fire(t, array)?;
    }
    Ok(array)
}

/// Carries out [`Action::InnerArrays`] or [`Action::ConstructedValue`]. Compiled code cannot take an error there.
pub fn allocations_within(t: &mut Thread, probe: &Probe, object: Handle) {
    let fire = |t: &mut Thread, probes: &[ProbeRef], object: Handle| {
        probes.iter().try_for_each(|probe| {
            probe.fire(t, None, Target { object: object.get(t).address(), ..Target::default() }, true)
        })
    };
    _ = match probe.action {
        Action::InnerArrays(dimensions) => {
            let all = plan_of(probe.site.method).and_then(|plan| plan.at(probe.site.bci.into()));
            let others = &all.expect("the probe is part of that plan").after[1..];
            visit_inner_arrays(t, object, dimensions.into(), &|t, inner| fire(t, others, inner))
        }
        _ if object.class(t).is_value() => fire(t, &probes_of_caller(t), object),
        _ => Ok(()),
    };
}
