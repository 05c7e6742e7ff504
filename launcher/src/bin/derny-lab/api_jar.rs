//! `derny-lab api-jar`: the API of Java tools, for an IDE or `javac`.

use std::path::PathBuf;
use std::process::ExitCode;

use derny_vm::base::output::Output;

use crate::Outcome;

#[derive(clap::Args)]
#[command(after_help = "Example: derny-lab api-jar derny-api.jar && javac -cp derny-api.jar Tool.java")]
pub struct Arguments {
    /// The jar to write
    file: PathBuf,
}

pub fn run(Arguments { file }: Arguments) -> Outcome {
    let jar = Output::create(file, "api-jar")?;
    jar.write(derny_instrumentation::java_code::api_jar());
    jar.close()?;
    Ok(ExitCode::SUCCESS)
}
