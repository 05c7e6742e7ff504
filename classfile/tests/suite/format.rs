//! Each format error, and the leniency towards old files.

use derny_classfile::{ClassFile, Constant, ParseOptions, access, tag};

use crate::assembler::{Class, numbers};
use crate::verdict::Verdict::{self, *};
use crate::verdict::{Case, Sample, check};

fn good() -> Class {
    Class::new(61, "public T").with("x I").with("<init> ()V = aload_0 | super() | return")
}

/// An empty reason means that the file is fine.
fn case(label: &str, class: Class, reason: &'static str) -> Case {
    (Sample::new(label, class.bytes()), if reason.is_empty() { Accepted } else { Malformed }, reason)
}

fn damaged_files() -> Vec<Case> {
    let bytes = good().bytes();
    let patched = |at: usize, values: &[u8], verdict: Verdict, reason| {
        let mut bytes = bytes.clone();
        bytes.splice(at..(at + values.len()).min(bytes.len()), values.iter().copied());
        (Sample::new(format!("{values:?} at {at}"), bytes), verdict, reason)
    };
    let header = bytes.windows(6).position(|window| window == numbers(&[access::PUBLIC, 2, 4])).unwrap();
    let mut cases = vec![
        patched(0, &[0xCB], Malformed, "magic"),
        patched(7, &[120], UnsupportedVersion, "T has been compiled by a more recent version"),
        patched(7, &[44], UnsupportedVersion, "invalid major version"),
        patched(4, &[255, 255], UnsupportedVersion, "Preview features are not enabled for T"),
        patched(4, &[255, 255, 0, 60], UnsupportedVersion, "preview features that are unsupported"),
        patched(5, &[1], UnsupportedVersion, "non-zero minor"),
        patched(5, &[3, 0, 45], Accepted, ""),
        patched(8, &[0, 0], Malformed, "constant pool size"),
        patched(10, &[2], Malformed, "Unknown constant tag 2"),
        patched(13, &[0], Malformed, "Illegal UTF8"),
        patched(13, &[0xF8], Malformed, "Illegal UTF8"),
        patched(bytes.len(), &[0], Malformed, "Extra bytes"),
        patched(header, &[0x80], Unresolved, "ACC_MODULE"),
        patched(header + 2, &[0, 0], Malformed, "this class"),
        patched(header + 2, &[0, 1], Malformed, "this class"),
        patched(header + 2, &[9, 9], Malformed, "this class"),
        patched(header + 4, &[0, 0], Malformed, "superclass"),
    ];
    cases.extend(
        (0..bytes.len())
            .map(|length| (Sample::new(format!("{length} bytes"), bytes[..length].into()), Malformed, "Truncated")),
    );
    cases
}

fn headers() -> Vec<Case> {
    [
        (61, "final abstract T", "class modifiers"),
        (61, "interface T", "class modifiers"),
        (49, "interface T", ""),
        (61, "abstract interface final T", "class modifiers"),
        (61, "annotation T", "class modifiers"),
        (48, "annotation T", ""),
        (52, "module T", ""),
        (61, "abstract interface T java/lang/Number", "as superclass"),
        (61, "T [I", "superclass name"),
        (61, "[I", "Bad class name"),
        (61, "a;b", "class name"),
        (61, "a//b", "class name"),
        (61, "T java/lang/Object java/lang/Runnable java/lang/Runnable", "Duplicate interface"),
        (61, "odd-name!", ""),
        (61, "<odd>", ""),
        (48, "odd-name!", "class name"),
    ]
    .map(|(major, header, reason)| case(&format!("{major} {header}"), Class::new(major, header), reason))
    .into()
}

fn members() -> Vec<Case> {
    let (dimensions, ints) = ("[".repeat(255), "I".repeat(255));
    let interface = || Class::new(61, "abstract interface T");
    let mut cases: Vec<Case> = [
        (61, "x V", "field signature"),
        (61, "x Lfoo", "field signature"),
        (61, "x II", "field signature"),
        (61, "a.b I", "field name"),
        (61, "a-b I", ""),
        (48, "a-b I", "field name"),
        (61, &format!("x {dimensions}I"), ""),
        (61, &format!("x [{dimensions}I"), "field signature"),
        (61, "public private x I", "field modifiers"),
        (61, "final volatile x I", "field modifiers"),
        (61, "static x Z = 1", ""),
        (61, "static x J = 1", "constant value type"),
        (61, "static x Ljava/lang/Object; = text", "constant value type"),
        (61, "x J = 1", ""),
        (61, "f ()V", "Absent Code"),
        (61, "abstract f ()V = return", "native or abstract"),
        (61, "native f ()V = return", "native or abstract"),
        (61, "abstract static f ()V", "illegal modifiers"),
        (61, "native f (V)V", "method signature"),
        (61, "native <f> ()V", "method name"),
        (61, "static <init> ()V = return", "illegal modifiers"),
        (61, "<init> ()I = iconst_0 | ireturn", "illegal signature"),
        (61, "<clinit> ()V = return", "not static"),
        (50, "<clinit> ()V = return", ""),
        (61, "static <clinit> (I)V = return", "illegal signature"),
        (61, "static f (J)V = return | maxs 0 1", "can't fit"),
        (61, &format!("static native f ({ints})V"), ""),
        (61, &format!("native f ({ints})V"), "Too many arguments"),
        (61, "static f ()V = maxs 0 0", "Code length 0"),
        (61, "static f ()V = catch 0 0 0 | return", "exception table range"),
        (61, "static f ()V = catch 0 1 1 | return", "exception table handler"),
        (61, "static f ()V = return | line 1", "LineNumberTable"),
        (61, "static f ()V = local 7 x J | return", "Invalid index 7"),
        (61, "static f ()V = local 0 x I | local 0 x I | return", "Duplicated"),
        (48, "static f ()V = local 0 x I | local 0 x I | return", ""),
        (61, "static f ()V = invokestatic T <clinit> ()V | return", "Bad method name"),
        (61, "static f ()V = getstatic T x ()V | return", "field signature"),
    ]
    .map(|(major, member, reason)| case(&format!("{major} {member}"), Class::new(major, "T").with(member), reason))
    .into();
    cases.extend([
        case("same field", good().with("x I"), "Duplicate field"),
        case("overloaded field", good().with("x J"), ""),
        case("same method", good().with("native f ()V").with("native f ()V"), "Duplicate method"),
        case("overloaded result", good().with("native f ()V").with("native f ()I"), ""),
        case("interface field", interface().with("x I"), "field modifiers"),
        case("interface constructor", interface().with("public <init> ()V = return"), "Interface cannot"),
        case("early default method", Class::new(51, "abstract interface T").with("public f ()V = return"), "modifiers"),
    ]);
    cases
}

fn attributes() -> Vec<Case> {
    let text = |class: &mut Class| numbers(&[class.utf8("text")]);
    let one_class = |class: &mut Class| numbers(&[1, class.class("U")]);
    let handle = |major, kind: u8, name| {
        let mut class = Class::new(major, "T");
        let member = class.reference(tag::METHOD, "T", name, "()V");
        class.constant(tag::METHOD_HANDLE, &[vec![kind], numbers(&[member])].concat());
        class
    };
    let with_host = || good().with_attribute("NestHost", |class| numbers(&[class.class("U")]));
    vec![
        case("unknown attribute", good().with_attribute("Whatever", text), ""),
        case("two sources", good().with_attribute("SourceFile", text).with_attribute("SourceFile", text), "Multiple"),
        case("long source", good().with_attribute("SourceFile", one_class), "length"),
        case("long marker", good().with_attribute("Deprecated", text), "length"),
        case("host is text", good().with_attribute("NestHost", text), "NestHost"),
        case("host too early to matter", Class::new(54, "T").with_attribute("NestHost", text), ""),
        case("host and members", with_host().with_attribute("NestMembers", one_class), "Conflicting"),
        case("sealed final", Class::new(61, "final T").with_attribute("PermittedSubclasses", one_class), "final class"),
        case("own outer", good().with_attribute("InnerClasses", |_| numbers(&[1, 2, 2, 0, 0])), "both outer and inner"),
        case(
            "inner twice",
            good().with_attribute("InnerClasses", |_| numbers(&[2, 2, 0, 0, 0, 2, 0, 0, 0])),
            "Duplicate",
        ),
        case("enclosed by nothing", good().with_attribute("EnclosingMethod", |_| numbers(&[0, 0])), "enclosing class"),
        case(
            "bootstrap is class",
            good().with_attribute("BootstrapMethods", |_| numbers(&[1, 2, 0])),
            "bootstrap method",
        ),
        case("component type", good().with_attribute("Record", |_| numbers(&[1, 1, 1, 0])), "field signature"),
        case("garbage annotations", good().with_attribute("RuntimeVisibleAnnotations", one_class), ""),
        case("handle", handle(51, 6, "f"), ""),
        case("early handle", handle(50, 6, "f"), "does not support constant tag 15"),
        case("field handle to method", handle(51, 1, "f"), "method handle kind"),
        case("constructor handle to method", handle(51, 8, "f"), "Bad method name"),
    ]
}

#[test]
fn format_errors_name_their_cause() {
    check(&[damaged_files(), headers(), members(), attributes()].into_iter().flatten().collect::<Vec<_>>());
}

#[test]
fn trusted_files_skip_the_checks() {
    let bytes = Class::new(61, "a;b").with("public private x V").bytes();
    let file = ClassFile::parse(bytes.into(), &ParseOptions { trusted: true, ..ParseOptions::default() }).unwrap();
    assert_eq!(file.name(), "a;b");
}

#[test]
fn the_pool_answers_for_any_index() {
    let file = good().with("static y J = -5L").with("a\0\u{1F600} I").parse();
    let long = file.fields[1].constant_value;
    assert_eq!((file.pool.get(long), file.pool.get(long + 1)), (Some(Constant::Long(-5)), None));
    assert_eq!(file.pool.utf8(file.fields[2].name), "a\0\u{1F600}");
    for index in [0, long, long + 1, u16::MAX] {
        assert_eq!((file.pool.utf8(index), file.pool.class_name(index), file.pool.member(index).name), ("", "", ""));
    }
}
