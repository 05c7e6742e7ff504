//! A loop in Java around a snippet on elements, for bulk operations. The compilers inline the snippet into it, which
//! makes an element some fifty times cheaper than a call from the runtime does.

use derny_classfile::access;
use parking_lot::RwLock;

use super::probe::{Action, Filter, ProbeRef};
use crate::classes::{Definition, MethodRef, define};
use crate::runtime::errors::Result;
use crate::threads::Thread;

/// The array, the first index, the end and the site.
const DESCRIPTOR: &str = "(Ljava/lang/Object;III)V";
const NAME: &str = "forEach";

/// Snippets and their loops.
static LOOPS: RwLock<Vec<(MethodRef, MethodRef)>> = RwLock::new(Vec::new());

/// The probe's snippet, if it runs for every element and takes no value.
fn plain_snippet(probe: ProbeRef) -> Option<MethodRef> {
    let Action::Snippet(snippet) = probe.action else { return None };
    (probe.filter == Filter::Always && !probe.takes_value()).then_some(snippet)
}

/// The loop around the probe's snippet, if the runtime has made one.
pub fn range_loop(probe: ProbeRef) -> Option<MethodRef> {
    let snippet = plain_snippet(probe)?;
    LOOPS.read().iter().find(|known| known.0 == snippet).map(|known| known.1)
}

/// Makes that loop if need be. `None` if the probe has no such snippet, or a class of version 49 cannot call it.
pub(super) fn around(t: &mut Thread, probe: ProbeRef) -> Result<Option<MethodRef>> {
    let known = range_loop(probe);
    let Some(snippet) = plain_snippet(probe).filter(|_| known.is_none()) else { return Ok(known) };
    let holder = snippet.class();
    // Outside ASCII, a class file spells names in its own way.
    if holder.is_interface() || !holder.name().is_ascii() || !snippet.name.is_ascii() {
        return Ok(None);
    }
    let name = format!("{}$Range", holder.name());
    let plain = Definition::new(holder.loader, Some(&name), "a tool's snippet");
    let definition = Definition { hidden: true, strong: true, nest_mate: Some(holder), ..plain };
    let class = t.silently(|t| {
        let class = define(t, class_file(&name, snippet), &definition)?;
        class.initialize(t).map(|()| class)
    })?;
    let method = class.declared_method(NAME, DESCRIPTOR).expect("the class has been written with it");
    LOOPS.write().push((snippet, method));
    Ok(Some(method))
}

/// Version 49 needs no stack maps.
fn class_file(name: &str, snippet: MethodRef) -> Box<[u8]> {
    #[rustfmt::skip]
    const CODE: [u8; 18] = [
        0x1b, 0x1c, 0xa2, 0, 15,        // for (; index < end;
        0x2a, 0x1b, 0x1d, 0xb8, 0, 13,  //     snippet(array, index, site),
        0x84, 1, 1,                     //     index++)
        0xa7, 0xff, 0xf2,
        0xb1,
    ];
    let words = |words: &[u16]| Vec::from_iter(words.iter().flat_map(|word| word.to_be_bytes()));
    let constant = |tag: u8, operands: &[u16]| [vec![tag], words(operands)].concat();
    let holder = snippet.class().name();
    let texts = [name, "java/lang/Object", holder, snippet.name, snippet.descriptor, NAME, DESCRIPTOR, "Code"];

    let mut file = words(&[0xcafe, 0xbabe, 0, 49, 14]);
    file.extend(texts.iter().flat_map(|text| constant(1, &[text.len() as u16]).into_iter().chain(text.bytes())));
    // From 9 on: the three classes, the snippet's name and type, and the snippet.
    file.extend([1, 2, 3].into_iter().flat_map(|text| constant(7, &[text])));
    file.extend([constant(12, &[4, 5]), constant(10, &[11, 12])].concat());
    // The class, with no interfaces, no fields and one method.
    file.extend(words(&[access::FINAL, 9, 10, 0, 0, 1]));
    // The method, with one attribute: its code, for three operands and four locals.
    file.extend(words(&[access::STATIC, 6, 7, 1, 8, 0, 12 + CODE.len() as u16, 3, 4, 0, CODE.len() as u16]));
    file.extend(CODE);
    // No handlers, and no further attributes.
    file.extend(words(&[0, 0, 0]));
    file.into()
}
