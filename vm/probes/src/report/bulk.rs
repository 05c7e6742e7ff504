//! Operations on many elements or fields at once: copying, filling and cloning.

use std::ops::Range;

use derny_classfile::access;
use derny_model::classes::FieldRef;
use derny_model::handles::Handle;
use derny_model::object::layout;
use derny_model::object::value::Value;
use derny_runtime::errors::Result;
use derny_threads::Thread;

use super::{Accessed, Requester, allocation, fire_all};
use crate::caches::with_fixed_stack;
use crate::fire::run_snippet;
use crate::probe::{Action, Filter, Payload};
use crate::range_loops;
use crate::setup::{needs, tools};
use crate::tool::Here;

/// The values that a bulk operation is about to write, by index.
pub type NewValues<'a> = &'a dyn for<'s> Fn(&mut Thread<'s>, usize) -> Result<Value<'s>>;

/// A bulk operation is about to read these elements, or to write `values` to them.
pub fn elements(t: &mut Thread, array: Handle, indices: Range<usize>, values: Option<NewValues>) -> Result<()> {
    elements_for(t, &Requester::default(), array, indices, values)
}

fn elements_for(
    t: &mut Thread,
    requester: &Requester,
    array: Handle,
    indices: Range<usize>,
    values: Option<NewValues>,
) -> Result<()> {
    if t.is_silent() || indices.is_empty() {
        return Ok(());
    }
    let first = Accessed::element(t, array, indices.start, values.map(|_| Value::Void));
    let probes = first.needs_site(t, array.get(t)).then(|| first.probes(t, array.get(t), requester)).flatten();
    // An acquire comes too early here, so lazy reads are left out.
    for probe in probes.iter().flat_map(|probes| requester.unreported(&probes.before)) {
        if let Some(for_each) = range_loops::around(t, *probe)? {
            let [start, end, site] = [indices.start as i32, indices.end as i32, probe.site.id as i32].map(Value::Int);
            run_snippet(t, for_each, &[array.into(), start, end, site])?;
            continue;
        }
        match probe.action {
            Action::Count(counter) => counter.add(t, indices.len() as i64),
            Action::Call(tool) if !probe.takes_value() => {
                if probe.filter.passes(t, Some(array.get(t))) {
                    tools()[usize::from(tool)].range(&Here::in_runtime(t), probe.site, array.get(t), indices.clone());
                }
            }
            _ => indices.clone().try_for_each(|index| {
                t.scope(|t| {
                    let value = values.map_or(Ok(Value::Void), |values| values(t, index))?;
                    fire_all(t, &[*probe], array, layout::array_base() + index * first.kind.size(), value)
                })
            })?,
        }
    }
    for probe in probes.iter().flat_map(|probes| &probes.after).filter(|probe| probe.payload == Payload::Read) {
        indices.clone().try_for_each(|index| {
            t.scope(|t| {
                let element = Accessed::element(t, array, index, None);
                let value = element.read(t)?;
                fire_all(t, &[*probe], array, element.offset, value)
            })
        })?;
    }
    Ok(())
}

/// The elements are about to be copied, as far as `System.arraycopy` will get.
pub fn array_copy(t: &mut Thread, source: Handle, from: i32, target: Handle, to: i32, count: i32) -> Result<()> {
    if t.is_silent() {
        return Ok(());
    }
    let requester = &Requester::taking_over(t);
    let count = derny_runtime::objects::array_copy::copied_count(source.get(t), from, target.get(t), to, count);
    let (from, to) = (from as usize, to as usize);
    let value: NewValues = &|t, index| Accessed::element(t, source, index - to + from, None).read(t);
    elements_for(t, requester, source, from..from.wrapping_add(count), None)?;
    elements_for(t, requester, target, to..to.wrapping_add(count), Some(value))
}

/// `clone` has made `copy`, and is about to fill it from `original`.
pub(crate) fn cloning(t: &mut Thread, original: Handle, copy: Handle) -> Result<()> {
    if t.is_silent() {
        return Ok(());
    }
    t.scope(|t| allocation(t, copy).map(drop))?;
    let class = original.class(t);
    if class.is_array() {
        return array_copy(t, original, 0, copy, 0, original.get(t).length() as i32);
    }
    // Where no hook can fire, only volatile fields are left, and only if their acquires or releases are wanted.
    let (listeners, object) = (needs().of_listeners, Some(original.get(t)));
    let is_watched = !needs().samples_all_accesses || t.samples(object);
    let is_heard = |is_acquire| Filter::of_synchronization(listeners, is_acquire).passes(t, object);
    if !(is_watched || listeners.synchronization && (is_heard(true) || is_heard(false))) {
        return Ok(());
    }
    let fields = class.ancestry().flat_map(|class| class.fields());
    let is_reported = |field: &FieldRef| is_watched || field.is(access::VOLATILE);
    let requester = &Requester::default();
    let mut fields = fields.filter(|field| is_reported(field) && !field.is_static() && !field.is_injected());
    with_fixed_stack(t, |t| {
        fields.try_for_each(|field| {
            let source = Accessed::field(original, field, None);
            let value = source.around_for(t, requester, |t| source.read(t))?;
            Accessed::field(copy, field, Some(value)).around_for(t, requester, |_| Ok(Value::Void)).map(drop)
        })
    })
}
