//! Descriptors and text encodings.

use derny_classfile::{descriptor, text};

#[test]
fn descriptors_come_apart() {
    let method = "(J[[La)b;Z)[D";
    assert_eq!(descriptor::parameters(method).collect::<Vec<_>>(), ["J", "[[La)b;", "Z"]);
    assert_eq!((descriptor::result(method), descriptor::parameter_slots(method)), ("[D", 4));
    assert_eq!(["La/B;", "[I", "I"].map(descriptor::class_name), [Some("a/B"), Some("[I"), None]);
    assert_eq!(["[[La/B;", "Z", "V"].map(descriptor::java_name), ["a.B[][]", "boolean", "void"]);
    assert!(descriptor::is_method(method) && descriptor::is_class_name("[La/B;"));
    for bad in ["", "(", "()", "(V)V", "()VV", "(L;)V", "([)V", "(La/;)V", "é"] {
        assert!(!descriptor::is_method(bad) && !descriptor::is_field(bad), "{bad}");
    }
}

#[test]
fn every_java_string_survives_being_a_name() {
    let interesting = [0, 0x41, 0x7F, 0x80, 0x7FF, 0x800, 0xD800, 0xDBFE, 0xDBFF, 0xDC00, 0xDFFF, 0xFFFF];
    for units in interesting.into_iter().flat_map(|first| interesting.map(|second| [first, second])) {
        let (name, bytes) = (text::name_from_utf16(&units), text::from_utf16(&units));
        assert_eq!((text::name_to_utf16(&name), text::to_utf16(&bytes)), (units.into(), units.into()));
        assert_eq!((&*text::decode(&bytes), &*text::encode(&name)), (&*name, &*bytes));
    }
    assert_eq!(*text::encode("\0\u{1F600}"), [0xC0, 0x80, 0xED, 0xA0, 0xBD, 0xED, 0xB8, 0x80]);
}
