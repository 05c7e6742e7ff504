//! The tables after the code. Rows start with an offset, so that tools never take them for instructions.

use std::fmt::Write;

use derny_vm::code::baseline;
use derny_vm::code::baseline::BaselineCode;
use derny_vm::code::cache::Content;
use derny_vm::code::frames::layout;
use derny_vm::code::optimized::{Dependency, Destination, OptimizedCode, Site, slice};
use derny_vm::model::classes::{ClassRef, MethodRef};

use super::sites::{write_baseline_references, write_optimized_references, write_source};
use super::{Draft, Relocation, bytecodes};

/// Appends nothing if there are no rows.
fn table<Row>(out: &mut String, heading: &str, rows: impl Iterator<Item = Row>, write: impl Fn(&mut String, Row)) {
    for (index, row) in rows.enumerate() {
        if index == 0 {
            out.extend([heading, ":\n"]);
        }
        write(out, row);
        out.truncate(out.trim_end().len());
        out.push('\n');
    }
}

/// A table whose rows each start with an offset.
fn offset_table<Row>(
    out: &mut String,
    heading: &str,
    rows: impl Iterator<Item = (u32, Row)>,
    write: impl Fn(&mut String, Row),
) {
    table(out, heading, rows, |out, (offset, row)| {
        _ = write!(out, "+{offset:#x}  ");
        write(out, row);
    });
}

impl Draft<'_> {
    pub(super) fn tables(&self) -> String {
        let mut out = String::new();
        match &self.new.blob.content {
            Content::Baseline(code) => baseline_tables(&mut out, code, &self.relocations),
            Content::Optimized(code) => optimized_tables(&mut out, code, self.object_names, &self.relocations),
            Content::NativeWrapper(_) => relocation_table(&mut out, &self.relocations),
            Content::Stub(_) | Content::Interpreter | Content::InterpreterCall => {}
        }
        out
    }
}

fn relocation_table(out: &mut String, relocations: &[Relocation]) {
    let rows = relocations.iter().map(|relocation| (relocation.offset, relocation));
    offset_table(out, "Relocations", rows, |out, relocation| out.extend([relocation.kind, "  ", &relocation.target]));
}

fn baseline_tables(out: &mut String, code: &BaselineCode, relocations: &[Relocation]) {
    let (method, may_fault) = (code.method, |site: &&baseline::Site| site.kind == baseline::SiteKind::NullCheck);
    let calls = || code.sites.iter().filter(|site| !may_fault(site)).map(|&site| (site.offset, site));
    offset_table(out, "OopMaps", calls(), |out, site| write_baseline_references(out, method, site));
    relocation_table(out, relocations);
    offset_table(out, "Scopes", calls(), |out, site| bytecodes::write_place(out, method, Some(site.bci)));
    let handlers = code.sites.iter().flat_map(|site| {
        let covering = method.body().code().handlers.iter().filter(|handler| handler.covers(site.bci.into()));
        covering.filter_map(move |handler| {
            let entry = code.block_entry(handler.target.into())?;
            Some((site.offset - u32::from(may_fault(&site)), (handler.target, entry)))
        })
    });
    offset_table(out, "ExceptionHandlerTable", handlers, |out, (bci, entry)| _ = write!(out, "bci {bci}  +{entry:#x}"));
    let faults = code.sites.iter().filter(may_fault).map(|site| (site.offset - 1, "ThrowNullPointer"));
    offset_table(out, "ImplicitExceptionTable", faults, String::push_str);
}

fn optimized_tables(out: &mut String, code: &OptimizedCode, objects: &[String], relocations: &[Relocation]) {
    let tables = &code.tables;
    let sites = || tables.sites.iter().map(|site| (site.offset, site));
    offset_table(out, "OopMaps", sites(), |out, site| write_optimized_references(out, code, objects, site));
    relocation_table(out, relocations);
    offset_table(out, "Scopes", sites(), |out, site| write_scopes(out, code, objects, site));
    let dependencies = code.dependencies.iter().map(|dependency| match dependency {
        Dependency::NoSubtypes(class) => format!("  no subtypes of {class}"),
        Dependency::NoFinalizers(class) => format!("  no subclass of {class} has a finalizer"),
        Dependency::CounterLayout(_) => "  no space of counters moves or shrinks".into(),
        Dependency::OpenScopes => "  no other thread closes a memory scope between two calls".into(),
        Dependency::NoValues => "  no value class is defined".into(),
        Dependency::DormantProbes => "  the program has one thread, so sampled probes are left out".into(),
        Dependency::NotOverridden(method) => format!("  no override of {method:?}"),
        Dependency::CallSiteTarget { .. } => "  a call site keeps its target".into(),
    });
    table(out, "Dependencies", dependencies, |out, row: String| out.push_str(&row));
    let pads = sites().flat_map(|(offset, site)| {
        slice(&tables.landing_pads, &site.landing_pads).iter().map(move |pad| (offset, pad))
    });
    offset_table(out, "ExceptionHandlerTable", pads, |out, pad| {
        _ = write!(out, "bci {} at depth {}  +{:#x}", pad.handler_bci, pad.depth, pad.offset);
    });
    let faults = tables.null_checks.iter().copied();
    offset_table(out, "ImplicitExceptionTable", faults, |out, next| _ = write!(out, "+{next:#x}"));
}

/// Appends a line for each frame, innermost first, then for the elided locks and each object that was never allocated.
fn write_scopes(out: &mut String, code: &OptimizedCode, objects: &[String], site: &Site) {
    let values = slice(&code.tables.values, &site.values);
    let write_places = |out: &mut String, name: &dyn Fn(Destination) -> Option<String>| {
        for (name, source) in values.iter().filter_map(|value| Some((name(value.destination)?, value.source))) {
            out.extend(["  ", &name, "="]);
            write_source(out, code, objects, source);
        }
    };
    let indent = out.rsplit('\n').next().map_or(0, str::len);
    let next_line = |out: &mut String| _ = write!(out, "\n{:indent$}", "");
    for (scope, scope_depth) in code.scopes(site).zip((0..code.scopes(site).count()).rev()) {
        bytecodes::write_place(out, scope.method, Some(scope.bci));
        write_places(out, &|destination| match destination {
            Destination::Frame { depth, slot } if usize::from(depth) == scope_depth => {
                Some(slot_name(scope.method, scope.bci, slot))
            }
            _ => None,
        });
        if scope.monitors > 0 {
            _ = write!(out, "  monitors={}", scope.monitors);
        }
        if scope_depth > 0 {
            next_line(out);
        }
    }
    if values.iter().any(|value| matches!(value.destination, Destination::Lock { .. })) {
        next_line(out);
        out.push_str("elided");
        write_places(out, &|destination| match destination {
            Destination::Lock { index } => Some(format!("lock[{index}]")),
            _ => None,
        });
    }
    for (index, virtual_object) in slice(&code.tables.virtual_objects, &site.virtual_objects).iter().enumerate() {
        let class = virtual_object.class;
        next_line(out);
        _ = write!(out, "obj[{index}] {class}");
        if class.is_array() {
            _ = write!(out, "  length={}", virtual_object.length);
        }
        write_places(out, &|destination| match destination {
            Destination::Field { object, offset } if usize::from(object) == index => {
                Some(field_name(class, offset.into()))
            }
            _ => None,
        });
    }
}

fn slot_name(method: MethodRef, bci: u16, slot: u16) -> String {
    let code = method.body().code();
    match usize::from(slot).checked_sub(layout::operand_slot(code, 0)) {
        Some(depth) => format!("stack[{depth}]"),
        None => code.local_name(slot, bci.into()).map_or_else(|| format!("local[{slot}]"), String::from),
    }
}

fn field_name(class: ClassRef, offset: usize) -> String {
    if class.is_array() {
        return format!(
            "[{}]",
            offset.saturating_sub(derny_vm::model::object::layout::array_base()) >> class.element_shift
        );
    }
    let mut fields = class.ancestry().flat_map(|class| class.fields());
    fields
        .find(|field| !field.is_static() && field.offset() == offset)
        .map_or_else(|| format!("+{offset}"), |field| field.name().into())
}
