//! The `derny-lab` binary: tools for reading what Derny, or HotSpot, made of a program.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use derny_listing::decode::decode;
use derny_listing::text::AssemblyOptions;

/// Tools for reading generated code.
#[derive(Parser)]
#[command(name = "derny-lab", version)]
enum Tool {
    /// Run a program, and print the optimized code of one method with its source lines
    #[command(after_help = "Example: derny-lab asm Foo::bar -- Foo.java")]
    Asm {
        /// pkg.Class::method; either name may start or end with *
        method: String,
        #[command(flatten)]
        style: Style,
        /// What you would pass to java
        #[arg(last = true, required = true)]
        java_arguments: Vec<OsString>,
    },
    /// Disassemble the hex blocks in a crash log or a saved listing, Derny's or HotSpot's
    Decode {
        /// The log or listing; - is standard input
        file: PathBuf,
        #[command(flatten)]
        style: Style,
    },
}

#[derive(clap::Args)]
struct Style {
    /// As for -XX:PrintAssemblyOptions, such as intel,show-bytes; help lists them
    #[arg(long, short, value_name = "LIST")]
    options: Vec<String>,
}

fn main() -> ExitCode {
    // HotSpot's spelling works too.
    let arguments = std::env::args_os().scan(false, |is_for_java, argument| {
        *is_for_java |= argument == "--";
        let list =
            argument.to_str().and_then(|it| it.strip_prefix("-XX:PrintAssemblyOptions=")).filter(|_| !*is_for_java);
        Some(list.map(|list| format!("--options={list}").into()).unwrap_or(argument))
    });
    let outcome = match Tool::parse_from(arguments) {
        Tool::Asm { method, style, java_arguments } => show_method(&method, &style, &java_arguments),
        Tool::Decode { file, style } => decode_file(&file, &style),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("derny-lab: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Becomes the `derny` beside this executable, so that signals, input and the exit status are the program's.
fn show_method(method: &str, style: &Style, java_arguments: &[OsString]) -> Result<(), Box<dyn Error>> {
    let derny = std::env::current_exe()?.with_file_name("derny");
    let mut command = Command::new(&derny);
    command.arg(format!("-XX:CompileCommand=show,{method}"));
    if !style.options.is_empty() {
        command.arg(format!("-XX:PrintAssemblyOptions={}", style.options.join(",")));
    }
    let error = command.args(java_arguments).exec();
    Err(format!("cannot run {}, which has to be in the same folder as derny-lab: {error}", derny.display()).into())
}

fn decode_file(file: &Path, style: &Style) -> Result<(), Box<dyn Error>> {
    let options = AssemblyOptions::parse(&style.options.join(","))?;
    if options.help {
        print(&options.help_text())?;
    }
    let (name, bytes) = if file == Path::new("-") {
        let mut bytes = Vec::new();
        ("standard input".into(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (file.display().to_string(), std::fs::read(file))
    };
    let bytes = bytes.map_err(|error| format!("cannot read {name}: {error}"))?;
    // This follows a byte-order mark, such as that of the UTF-16 which PowerShell saves.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let decoded = decode(&text, &options);
    if decoded.blocks > 0 {
        print(&decoded.text)?;
    }
    for warning in &decoded.warnings {
        eprintln!("derny-lab: {name}:{}: warning: {}", warning.line, warning.message);
    }
    if decoded.blocks == 0 {
        return Err(format!(
            "{name} holds no hex code: no bytes follow a line '[MachCode]' or 'Instructions: (pc=...)'"
        )
        .into());
    }
    Ok(())
}

fn print(text: &str) -> Result<(), String> {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot write the output: {error}")),
        _ => Ok(()),
    }
}
