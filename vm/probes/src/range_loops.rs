//! A loop in Java around a snippet on elements, for bulk operations. The compilers inline the snippet into it, which
//! makes an element some fifty times cheaper than a call from the runtime does.

use std::sync::OnceLock;

use derny_classfile::{ClassWriter, access};
use derny_model::classes::build::Definition;
use derny_model::classes::{ClassRef, MethodRef};
use derny_runtime::errors::Result;
use derny_runtime::loading::define;
use derny_runtime::prelude::*;
use derny_threads::Thread;

use crate::probe::{Action, Filter, ProbeRef};

/// The array, the first index, the end and the site.
const DESCRIPTOR: &str = "(Ljava/lang/Object;III)V";
const NAME: &str = "forEach";

/// Snippets and their loops, from the front. Each bulk operation reads it, so it has no lock.
static LOOPS: [OnceLock<(MethodRef, MethodRef)>; 256] = [const { OnceLock::new() }; _];

/// The probe's snippet, if it runs for every element and takes no value.
fn plain_snippet(probe: ProbeRef) -> Option<MethodRef> {
    let Action::Snippet(snippet) = probe.action else { return None };
    (probe.filter == Filter::Always && !probe.takes_value()).then_some(snippet)
}

/// The loop around the probe's snippet, if the runtime has made one.
pub fn range_loop(probe: ProbeRef) -> Option<MethodRef> {
    let snippet = plain_snippet(probe)?;
    LOOPS.iter().map_while(OnceLock::get).find(|known| known.0 == snippet).map(|known| known.1)
}

/// Makes that loop if need be. `None` if the probe has no such snippet, or a class of version 49 cannot call it.
pub(crate) fn around(t: &mut Thread, probe: ProbeRef) -> Result<Option<MethodRef>> {
    let known = range_loop(probe);
    let Some(snippet) = plain_snippet(probe).filter(|_| known.is_none() && LOOPS[LOOPS.len() - 1].get().is_none())
    else {
        return Ok(known);
    };
    let Some(class) = define_beside(t, snippet, "Range", loop_class(snippet))? else { return Ok(None) };
    let method = class.declared_method(NAME, DESCRIPTOR).expect("the class has been written with it");
    Ok(LOOPS.iter().map(|place| place.get_or_init(|| (snippet, method))).find(|it| it.0 == snippet).map(|it| it.1))
}

/// Defines a class that may call the snippet. `None` if one of version 49 cannot.
pub(crate) fn define_beside(
    t: &mut Thread,
    snippet: MethodRef,
    suffix: &str,
    class: ClassWriter,
) -> Result<Option<ClassRef>> {
    let holder = snippet.class();
    if holder.is_interface() {
        return Ok(None);
    }
    let name = format!("{}${suffix}", holder.name());
    let plain = Definition::new(holder.loader, Some(&name), "a tool's snippet");
    let definition = Definition { hidden: true, strong: true, nest_mate: Some(holder), ..plain };
    t.silently(|t| {
        let class = define(t, class.finish(access::FINAL, &name, "java/lang/Object"), &definition)?;
        class.initialize(t).map(|()| Some(class))
    })
}

fn loop_class(snippet: MethodRef) -> ClassWriter {
    use derny_classfile::opcode::{ALOAD_0, GOTO, IF_ICMPGE, IINC, ILOAD_1, ILOAD_2, ILOAD_3, INVOKESTATIC, RETURN};
    let mut class = ClassWriter::default();
    let [high, low] = class.method_operand(snippet.class().name(), snippet.name(), snippet.descriptor());
    #[rustfmt::skip]
    let code = [
        ILOAD_1, ILOAD_2, IF_ICMPGE, 0, 15,                  // while (index < end) {
        ALOAD_0, ILOAD_1, ILOAD_3, INVOKESTATIC, high, low,  //     snippet(array, index, site);
        IINC, 1, 1,                                          //     index++;
        GOTO, 0xff, 0xf2,                                    // }
        RETURN,
    ];
    class.add_method(access::STATIC, NAME, DESCRIPTOR, 4, &code);
    class
}
