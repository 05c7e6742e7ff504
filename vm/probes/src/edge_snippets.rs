//! Snippets on acquires and releases, in the form in which optimized code inlines them.
//!
//! The program cannot take an error there: a monitor's exit would be tried for ever. So each snippet is wrapped in a
//! method that catches what [`crate::fire::run_snippet_quietly`] would.

use derny_classfile::{ClassWriter, access};
use derny_model::classes::{FieldRef, MethodRef};
use derny_runtime::errors::Result;
use derny_threads::Thread;

use crate::probe::{Action, Probe};
use crate::range_loops;
use crate::setup::listeners;

const NAME: &str = "quietly";

/// What a tool does in Java at an acquire or a release.
#[derive(Clone, Copy)]
pub enum EdgeSnippet {
    Nothing,
    /// A method from [`wrap_edge_snippet`], and the constant that is its first argument. The object, the offset and the site follow.
    Call(MethodRef, FieldRef),
}

impl Probe {
    /// `None` if the probe has to go through the runtime.
    pub fn edge_snippet(&self) -> Option<EdgeSnippet> {
        let (Action::Synchronize(None), mut listeners) = (self.action, listeners(None)) else { return None };
        listeners.next().filter(|_| listeners.next().is_none())?.edge_snippet(self.site)
    }
}

/// `snippet` takes a reference, an object, a `long` and an `int`. `None` if a class of version 49 cannot call it.
pub fn wrap_edge_snippet(t: &mut Thread, snippet: MethodRef) -> Result<Option<MethodRef>> {
    use derny_classfile::opcode::{ALOAD_0, ALOAD_1, ILOAD, INVOKESTATIC, LLOAD_2, RETURN};
    let mut class = ClassWriter::default();
    let [high, low] = class.method_operand(snippet.class().name(), snippet.name(), snippet.descriptor());
    let code = [ALOAD_0, ALOAD_1, LLOAD_2, ILOAD, 4, INVOKESTATIC, high, low, RETURN, RETURN];
    let caught = ["java/lang/StackOverflowError", "java/lang/OutOfMemoryError"];
    class.add_catching_method(access::STATIC, NAME, snippet.descriptor(), 5, &code, &caught);
    let class = range_loops::define_beside(t, snippet, "Edge", class)?;
    Ok(class.and_then(|class| class.declared_method(NAME, snippet.descriptor())))
}
