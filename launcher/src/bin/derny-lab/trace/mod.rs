//! `derny-lab trace`: converts a trace to text, as a stream.

mod rapid;
mod tsv;

use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use derny_instrumentation::trace::{Ending, Event, EventKind, Reader};

use crate::Outcome;
use crate::streams::{self, cannot_read, check_printed, name_of};

#[derive(clap::Args)]
#[command(after_help = "Example: derny --trace=run.trace Main.java && derny-lab trace run.trace > run.tsv")]
pub struct Arguments {
    /// The trace; - is standard input
    file: PathBuf,
    #[arg(long, value_enum, default_value = "tsv")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A table with a header and a row for each event
    Tsv,
    /// What the RAPID race-analysis framework reads
    Std,
}

trait Printer {
    fn print(&mut self, event: &Event) -> io::Result<()>;
    fn flush(&mut self) -> io::Result<()>;
}

pub fn run(Arguments { file, format }: Arguments) -> Outcome {
    let reader = Reader::new(streams::open(&file)?).map_err(|error| cannot_read(&file, error))?;
    let output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match format {
        Format::Tsv => {
            let table = tsv::Table::new(output, reader.header().events.contains(&EventKind::Values))?;
            convert(&file, reader, table)
        }
        Format::Std if reader.header().events.contains(&EventKind::Synchronization) => {
            convert(&file, reader, rapid::Converter::new(output))
        }
        Format::Std => Err(format!(
            "{} has no synchronization, so everything in it would seem to race; add that to --trace-events",
            name_of(&file)
        )
        .into()),
    }
}

fn convert(file: &Path, mut reader: Reader<impl Read>, mut printer: impl Printer) -> Outcome {
    let mut printed = Ok(());
    while printed.is_ok() {
        // What came before any damage is printed as the printer is dropped.
        match reader.next_event().map_err(|error| cannot_read(file, error))? {
            Some(event) => printed = printer.print(&event),
            None => break,
        }
    }
    check_printed(printed.and_then(|()| printer.flush()))?;
    if let Some(warning) = reader.ending().and_then(Ending::warning) {
        streams::warn(file, warning);
    }
    Ok(ExitCode::SUCCESS)
}
