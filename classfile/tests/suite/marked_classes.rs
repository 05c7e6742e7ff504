//! Ordinary class files that are to be value classes: what `javac` makes of `Marked.java`, and what it never would.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use derny_classfile::verify::check_marked_constructors;
use derny_classfile::{ClassFile, ParseOptions};

use crate::assembler::{Class, numbers};
use crate::corpus::JAVA_HOME;
use crate::value_classes::expand;

/// By the last part of their names.
static COMPILED: LazyLock<BTreeMap<String, ClassFile>> = LazyLock::new(|| {
    let output = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/Marked.java");
    assert!(
        Command::new(JAVA_HOME.join("bin/javac")).arg("-d").arg(output.path()).arg(source).status().unwrap().success()
    );
    let parse = |path| ClassFile::parse(fs::read(path).unwrap().into(), &ParseOptions::default()).unwrap();
    let files = fs::read_dir(output.path().join("derny")).unwrap().map(|entry| parse(entry.unwrap().path()));
    files.map(|file| (file.name().rsplit(['/', '$']).next().unwrap().to_owned(), file)).collect()
});

/// Empty if the class is admitted.
fn refusal(file: &ClassFile) -> String {
    let outcome = file.check_value_class().and_then(|()| check_marked_constructors(file).map_err(|error| error.0));
    outcome.err().unwrap_or_default()
}

fn assert_refusal(label: &str, file: &ClassFile, reason: &str) {
    let message = refusal(file);
    assert!(message.contains(reason) && message.is_empty() == reason.is_empty(), "{label}: {message:?}");
}

#[test]
fn compiled_classes_are_admitted_or_refused_with_the_reason() {
    let admitted = ["Point", "Checked", "Branching", "Inner", "1Local", "Base", "Derived"].map(|name| (name, ""));
    let refused = [
        ("BadOpen", "derny.Marked$BadOpen cannot be a value class: it is neither final nor abstract"),
        ("BadInterface", "it is an interface"),
        ("BadMutable", "field n is not final"),
        ("BadLocking", "method run is synchronized"),
        ("BadStore", "derny/Marked$BadStore.<init>()V @5: putstatic"),
        ("BadCall", "uses this before field n is written"),
        ("BadSelf", "uses this before field self is written"),
        ("BadLambda", "uses this before field supplier is written"),
        ("BadAnonymous", "uses this before field helper is written"),
        ("BadAbstract", "before a subclass has written"),
        ("BadAlias", "uses this before field n is written"),
        ("BadHandler", "uses this before field n is written"),
        ("BadThrow", "uses this before field n is written"),
    ];
    let expected: BTreeMap<_, _> = admitted.into_iter().chain(refused).collect();
    let marked = COMPILED.iter().filter(|(_, file)| file.is_marked_value()).map(|(name, _)| name);
    assert!(marked.eq(expected.keys()));
    expected.into_iter().for_each(|(name, reason)| assert_refusal(name, &COMPILED[name], reason));
}

#[test]
fn a_value_never_changes_once_it_may_have_been_seen() {
    const LEAK: &str = "aload_0 | invokestatic T leak (LT;)V";
    const LATE: &str = "writes field x after it has used this";
    for (source, reason) in [
        ("<init> ()V = SUPER | set x | set x | LEAK | return", ""),
        ("<init> ()V = SUPER | jsr s | LEAK | return | s: astore_1 | set x | ret 1", ""),
        ("<init> ()V = SUPER | aload_0 | astore_1 | aconst_null | astore_0 | LEAK | return", ""),
        ("<init> ()V = SUPER | set x | LEAK | set x | return", LATE),
        ("<init> ()V = SUPER | a: set x | LEAK | goto a", LATE),
        ("<init> ()V = catch a b h | SUPER | set x | a: LEAK | b: return | h: set x | return", LATE),
        ("<init> (I)V = THIS | set x | return", LATE),
        ("<init> (I)V = SUPER | iload_1 | ifeq a | set x | a: LEAK | return", "before field x"),
        ("<init> ()V = catch a b h | SUPER | a: set x | b: return | h: LEAK | return", "before field x"),
        ("<init> ()V = set x | aload_0 | monitorenter | SUPER | return", "before super()"),
        ("<init> (LT;)V = SUPER | aload_1 | iconst_0 | putfield T x I | return", "may not be this"),
        ("<init> (LU;)V = SUPER | aload_1 | iconst_0 | putfield U x I | return", ""),
        ("f ()V = set x | return", "outside a constructor"),
        ("<init> ()V = pop | return", "underflow"),
    ] {
        let class = Class::new(49, "final T").with("final x I").with(&expand(source).replace("LEAK", LEAK));
        assert_refusal(source, &class.parse(), reason);
    }
}

#[test]
fn the_mark_is_found_among_visible_annotations_too() {
    for (descriptor, is_marked) in [("Lderny/Value;", true), ("Lother/Value;", false)] {
        let annotations = |class: &mut Class| numbers(&[2, class.utf8("LFirst;"), 0, class.utf8(descriptor), 0]);
        let file = Class::new(61, "T").with_attribute("RuntimeVisibleAnnotations", annotations).parse();
        assert_eq!(file.is_marked_value(), is_marked);
    }
}

#[test]
fn null_free_parameters_are_found_whatever_the_retention() {
    let positions = |file: &ClassFile, name: &str| -> Vec<usize> {
        let method = file.methods.iter().find(|method| file.pool.utf8(method.name) == name).unwrap();
        method.non_null_parameters(&file.pool).collect()
    };
    assert_eq!(positions(&COMPILED["Marked"], "parameters"), [1, 3]);
    assert_eq!(positions(&COMPILED["Marked"], "local"), []);
    // The annotations leave out the enclosing instance, which must not be taken for the annotated parameter.
    assert_eq!(positions(&COMPILED["Inner"], "<init>"), []);

    // `Value` is invisible here, so giving it the other's name makes an invisible `NonNull`.
    let mut bytes = COMPILED["Marked"].all_bytes().to_vec();
    for (old, new) in [("\0\x0fLderny/NonNull;", "\0\x03LA;"), ("\0\x0dLderny/Value;", "\0\x0fLderny/NonNull;")] {
        let start = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes.splice(start..start + old.len(), new.bytes());
    }
    assert_eq!(positions(&ClassFile::parse(bytes.into(), &ParseOptions::default()).unwrap(), "parameters"), [3]);
}
