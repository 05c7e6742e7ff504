//! The tables after the code. Rows start with an offset, so that tools never take them for instructions.

use derny_vm::classes::{ClassRef, MethodRef};
use derny_vm::code::baseline::{self, BaselineCode};
use derny_vm::code::cache::Content;
use derny_vm::code::optimized::{Dependency, Destination, OptimizedCode, Site, slice};
use derny_vm::frames::layout;

use super::sites::{baseline_references, optimized_references, source_name};
use super::{Draft, bytecodes};

/// Appends nothing if there are no rows.
fn table(out: &mut String, heading: &str, rows: impl Iterator<Item = String>) {
    for (index, row) in rows.enumerate() {
        if index == 0 {
            out.extend([heading, ":\n"]);
        }
        out.extend([row.trim_end(), "\n"]);
    }
}

impl Draft<'_> {
    pub(super) fn tables(&self) -> String {
        let mut out = String::new();
        let relocations = self.relocations.iter().map(|it| format!("+{:#x}  {}  {}", it.offset, it.kind, it.target));
        match &self.new.blob.content {
            Content::Baseline(code) => baseline_tables(&mut out, code, relocations),
            Content::Optimized(code) => optimized_tables(&mut out, code, relocations),
            Content::NativeWrapper(_) => table(&mut out, "Relocations", relocations),
            Content::Stub(_) | Content::Interpreter | Content::InterpreterCall => {}
        }
        out
    }
}

fn baseline_tables(out: &mut String, code: &BaselineCode, relocations: impl Iterator<Item = String>) {
    let (method, may_fault) = (code.method, |site: &&baseline::Site| site.kind == baseline::SiteKind::NullCheck);
    let calls = || code.sites.iter().filter(|site| !may_fault(site));
    table(out, "OopMaps", calls().map(|&site| format!("+{:#x}  {}", site.offset, baseline_references(method, site))));
    table(out, "Relocations", relocations);
    table(
        out,
        "Scopes",
        calls().map(|site| format!("+{:#x}  {}", site.offset, bytecodes::place(method, Some(site.bci)))),
    );
    let handlers = code.sites.iter().flat_map(|site| {
        let covering = method.body().code.handlers.iter().filter(|handler| handler.covers(site.bci.into()));
        covering.filter_map(move |handler| {
            let entry = code.block_entry(handler.target.into())?;
            Some(format!("+{:#x}  bci {}  +{entry:#x}", site.offset - u32::from(may_fault(&site)), handler.target))
        })
    });
    table(out, "ExceptionHandlerTable", handlers);
    let faults = code.sites.iter().filter(may_fault).map(|site| format!("+{:#x}  ThrowNullPointer", site.offset - 1));
    table(out, "ImplicitExceptionTable", faults);
}

fn optimized_tables(out: &mut String, code: &OptimizedCode, relocations: impl Iterator<Item = String>) {
    let tables = &code.tables;
    table(
        out,
        "OopMaps",
        tables.sites.iter().map(|site| format!("+{:#x}  {}", site.offset, optimized_references(code, site))),
    );
    table(out, "Relocations", relocations);
    table(out, "Scopes", tables.sites.iter().map(|site| scope_rows(code, site)));
    let dependencies = code.dependencies.iter().map(|dependency| match dependency {
        Dependency::NoSubtypes(class) => format!("  no subtypes of {class}"),
        Dependency::CounterLayout(_) => "  no space of counters moves or shrinks".into(),
        Dependency::NoValues => "  no value class is defined".into(),
        Dependency::DormantProbes => "  the program has one thread, so sampled probes are left out".into(),
        Dependency::NotOverridden(method) => format!("  no override of {method:?}"),
        Dependency::CallSiteTarget { .. } => "  a call site keeps its target".into(),
    });
    table(out, "Dependencies", dependencies);
    let handlers = tables.sites.iter().flat_map(|site| {
        slice(&tables.landing_pads, &site.landing_pads).iter().map(|pad| {
            format!("+{:#x}  bci {} at depth {}  +{:#x}", site.offset, pad.handler_bci, pad.depth, pad.offset)
        })
    });
    table(out, "ExceptionHandlerTable", handlers);
    table(
        out,
        "ImplicitExceptionTable",
        tables.null_checks.iter().map(|(fault, next)| format!("+{fault:#x}  +{next:#x}")),
    );
}

/// A row for each frame, innermost first, then for each elided lock and each object that was never allocated.
fn scope_rows(code: &OptimizedCode, site: &Site) -> String {
    let values = slice(&code.tables.values, &site.values);
    let places = |name: &dyn Fn(Destination) -> Option<String>| -> String {
        let place = |value: &derny_vm::code::optimized::StateValue| {
            Some(format!("  {}={}", name(value.destination)?, source_name(code, value.source)))
        };
        values.iter().filter_map(place).collect()
    };
    let (scopes, mut rows) = (Vec::from_iter(code.scopes(site)), Vec::new());
    for (scope, scope_depth) in scopes.iter().zip((0..scopes.len()).rev()) {
        let slots = places(&|destination| match destination {
            Destination::Frame { depth, slot } if usize::from(depth) == scope_depth => {
                Some(slot_name(scope.method, scope.bci, slot))
            }
            _ => None,
        });
        let monitors = if scope.monitors > 0 { format!("  monitors={}", scope.monitors) } else { String::new() };
        rows.push(bytecodes::place(scope.method, Some(scope.bci)) + &slots + &monitors);
    }
    let locks = places(&|destination| match destination {
        Destination::Lock { index } => Some(format!("lock[{index}]")),
        _ => None,
    });
    rows.extend((!locks.is_empty()).then(|| format!("elided{locks}")));
    for (index, virtual_object) in slice(&code.tables.virtual_objects, &site.virtual_objects).iter().enumerate() {
        let class = virtual_object.class;
        let fields = places(&|destination| match destination {
            Destination::Field { object, offset } if usize::from(object) == index => {
                Some(field_name(class, offset.into()))
            }
            _ => None,
        });
        let length = if class.is_array() { format!("  length={}", virtual_object.length) } else { String::new() };
        rows.push(format!("obj[{index}] {class}{length}{fields}"));
    }
    let start = format!("+{:#x}  ", site.offset);
    start.clone() + &rows.join(&format!("\n{:width$}", "", width = start.len()))
}

fn slot_name(method: MethodRef, bci: u16, slot: u16) -> String {
    let code = &method.body().code;
    match usize::from(slot).checked_sub(layout::operand_slot(code, 0)) {
        Some(depth) => format!("stack[{depth}]"),
        None => code.local_name(slot, bci.into()).map_or_else(|| format!("local[{slot}]"), String::from),
    }
}

fn field_name(class: ClassRef, offset: usize) -> String {
    if class.is_array() {
        return format!("[{}]", offset.saturating_sub(derny_vm::object::layout::array_base()) >> class.element_shift);
    }
    let mut fields = class.ancestry().flat_map(|class| class.fields());
    fields
        .find(|field| !field.is_static() && field.offset() == offset)
        .map_or_else(|| format!("+{offset}"), |field| field.name.into())
}
