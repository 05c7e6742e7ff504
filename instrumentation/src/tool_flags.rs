//! How a kind of tool meets the command line.

use std::path::PathBuf;
use std::sync::Arc;

use derny_vm::probes::Tool;

use crate::selection::Selection;

/// Gives a jar for each `.java` file, although the VM does not exist yet.
pub type Compile<'a> = &'a dyn Fn(Vec<PathBuf>) -> Result<Vec<Vec<u8>>, String>;

/// The command-line flags of one kind of tool.
pub trait ToolFlags {
    /// Each flag's form and help text.
    fn help(&self) -> &'static [(&'static str, &'static str)];

    /// Takes one word of the command line, and says whether it is one of these flags.
    fn parse(&mut self, word: &str) -> Result<bool, String>;

    /// Whether reflection has to stay in the VM while these tools are on. Otherwise the library generates an accessor
    /// after some calls, whose `new` belongs to no selected class.
    fn needs_native_reflection(&self) -> bool {
        true
    }

    /// Whether [`Self::tools`] is to be dropped where no earlier flags have given any, as the VM is faster without.
    fn only_serves_other_tools(&self) -> bool {
        false
    }

    /// Compiles the Java sources whose code decides how the VM is set up. It comes before [`Self::tools`].
    fn compile_sources(&mut self, _compile: Compile) -> Result<(), String> {
        Ok(())
    }

    /// The tools that the flags have asked for, with their output files open. The VM does not exist yet.
    fn tools(&self, selection: &Arc<Selection>) -> Result<Vec<Box<dyn Tool>>, String>;
}
