//! A trace as a table. A cell that does not apply is empty, and one with a tab, newline or quote is quoted.

use std::borrow::Cow;
use std::io::{self, Write};

use derny_classfile::Kind;
use derny_instrumentation::trace::{Event, Object, Place, Value, What, mode_name, sync_name};

use super::Printer;
use crate::streams::cell;

const COLUMNS: &str =
    "thread thread_name kind detail address size object type offset index length site class method file line field";

/// The columns that depend on the kind of event.
#[derive(Default, serde::Serialize)]
struct Cells<'a> {
    kind: &'static str,
    detail: Option<&'static str>,
    address: Option<u64>,
    size: Option<u64>,
    object: Option<u32>,
    object_type: Option<Cow<'a, str>>,
    offset: Option<u64>,
    index: Option<u32>,
    length: Option<u32>,
}

pub struct Table<W: Write> {
    writer: csv::Writer<W>,
    /// They have a further column.
    has_values: bool,
}

impl<W: Write> Table<W> {
    pub fn new(output: W, has_values: bool) -> csv::Result<Self> {
        let mut writer = csv::WriterBuilder::new().delimiter(b'\t').has_headers(false).from_writer(output);
        writer.write_record(COLUMNS.split(' ').chain(has_values.then_some("value")))?;
        Ok(Self { writer, has_values })
    }
}

fn cells<'a>(event: &'a Event) -> Option<Cells<'a>> {
    let of_kind = |kind| Cells { kind, ..Cells::default() };
    let about = |kind, Object { id, address }, class: &'a str| Cells {
        object: Some(id),
        address: Some(address),
        object_type: Some(cell(class)),
        ..of_kind(kind)
    };
    Some(match event.what {
        What::Access { object, ref place, is_write, address, size, .. } => {
            let (class, indices) = match place {
                Place::Field(field) => (&field.class.name, None),
                Place::Elements { array_class, indices } => (&array_class.name, Some(indices)),
            };
            Cells {
                detail: event.site.map(|site| mode_name(site.mode)),
                address: Some(address),
                size: Some(size),
                offset: Some(address - object.address),
                index: indices.map(|indices| indices.start),
                length: indices.map(|indices| indices.end - indices.start),
                ..about(if is_write { "write" } else { "read" }, object, class)
            }
        }
        What::Allocation { object, class, length, size } => {
            Cells { size: Some(size), length, ..about("allocation", object, &class.name) }
        }
        What::Synchronization { kind, is_acquire, object, offset, .. } => {
            let name = if is_acquire { "acquire" } else { "release" };
            let subject = object.map_or(of_kind(name), |(object, class)| about(name, object, &class.name));
            let address = subject.address.unwrap_or(0).wrapping_add(offset);
            let address = (address != 0).then_some(address);
            Cells { detail: Some(sync_name(kind)), address, offset: object.map(|_| offset), ..subject }
        }
        What::Value { object, class, index, is_write, .. } => Cells {
            detail: Some(if is_write { "written" } else { "read" }),
            index,
            ..about("value", object, &class.name)
        },
        What::Throw { object, class } => about("throw", object, &class.name),
        What::Freeze { object, class } => about("freeze", object, &class.name),
        What::Collection { is_full, .. } => {
            Cells { detail: Some(if is_full { "full" } else { "young" }), ..of_kind("collection") }
        }
        What::Death { object } => Cells { object: Some(object), ..of_kind("death") },
        What::Named | What::Detached => return None,
    })
}

/// A number, `null`, or `#` and an object's id.
fn text_of(value: &Value) -> String {
    match *value {
        Value::Number { kind: Kind::Float, bits } => format!("{:?}", f32::from_bits(bits as u32)),
        Value::Number { kind: Kind::Double, bits } => format!("{:?}", f64::from_bits(bits as u64)),
        Value::Number { bits, .. } => bits.to_string(),
        Value::Reference(object) => object.map_or("null".into(), |(id, _)| format!("#{id}")),
    }
}

impl<W: Write> Printer for Table<W> {
    fn print(&mut self, event: &Event) -> io::Result<()> {
        let Some(cells) = cells(event) else { return Ok(()) };
        let (site, method) = (event.site, event.site.map(|site| &site.method));
        let field = site.and_then(|site| site.field.as_ref()).filter(|_| !matches!(event.what, What::Freeze { .. }));
        let place = (
            site.map(|site| site.id),
            method.map(|method| cell(&method.class.name)),
            method.map(|method| cell(&method.name)),
            method.and_then(|method| method.class.file.as_deref()).map(cell),
            site.and_then(|site| site.line),
            field.map(|field| cell(&field.name)),
        );
        let value = if let What::Value { value, .. } = &event.what { Some(text_of(value)) } else { None };
        let value = self.has_values.then_some(value);
        self.writer.serialize((event.thread.id, cell(&event.thread.name), cells, place, value.as_slice())).map_err(
            |error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            },
        )
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
