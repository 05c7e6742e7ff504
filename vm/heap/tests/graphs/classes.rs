//! The few classes that the collector knows by name, and random ones to make objects of.

use derny_classfile::{ClassWriter, Kind, access};
use derny_model::classes::build::{Definition, build, parse};
use derny_model::classes::{ClassRef, Loader, arrays, known, mirror};
use fastrand::Rng;

const OBJECT: &str = "Ljava/lang/Object;";

pub struct Classes {
    /// Those whose instances are plain objects.
    pub plain: Vec<ClassRef>,
    pub references: [ClassRef; 3],
    pub object_array: ClassRef,
    pub byte_array: ClassRef,
}

fn define(name: &str, superclass: &str, access: u16, fields: &[(u16, &str, &str)]) -> ClassRef {
    let mut writer = ClassWriter::default();
    fields.iter().for_each(|&(access, name, descriptor)| writer.add_field(access, name, descriptor));
    let definition = Definition::new(Loader::boot(), Some(name), "a test");
    let file = parse(writer.finish(access, name, superclass), &definition).unwrap();
    let (class, _) = build(file, 0, &definition, Loader::boot().loaded(superclass), Box::default()).unwrap();
    Loader::boot().record(class).unwrap()
}

/// Some have more references than a class's bit map of them holds.
fn define_random(random: &mut Rng, name: &str, superclass: &str) -> ClassRef {
    let count = if random.u8(..8) == 0 { 70 } else { random.usize(..6) };
    let names = Vec::from_iter((0..count).map(|index| format!("field{index}")));
    let fields = Vec::from_iter(names.iter().map(|name| {
        let access = if random.u8(..5) == 0 { access::STATIC } else { 0 };
        (access, name.as_str(), random.choice([OBJECT, OBJECT, OBJECT, "B", "I", "J"]).unwrap())
    }));
    define(name, superclass, 0, &fields)
}

impl Classes {
    pub fn define(random: &mut Rng) -> Self {
        let object = define(known::OBJECT.name, "", access::PUBLIC, &[]);
        for interface in [known::CLONEABLE.name, known::SERIALIZABLE.name] {
            define(interface, object.name(), access::INTERFACE | access::ABSTRACT, &[]);
        }
        mirror::place_statics_after(define(known::CLASS.name, object.name(), access::FINAL, &[]));

        let fields = [&known::REFERENCE_REFERENT, &known::REFERENCE_NEXT, &known::REFERENCE_DISCOVERED];
        let mut fields = fields.map(|field| (0, field.name, field.descriptor)).to_vec();
        fields.push((0, "queue", OBJECT));
        let reference = define(known::REFERENCE.name, object.name(), access::ABSTRACT, &fields);
        let references = ["Weak", "Final", "Phantom"]
            .map(|kind| define(&format!("java/lang/ref/{kind}Reference"), reference.name(), 0, &[]));

        let mut plain = vec![object];
        for index in 0..24 {
            let superclass = *random.choice(&plain).unwrap();
            plain.push(define_random(random, &format!("Node{index}"), superclass.name()));
        }
        let [object_array, byte_array] =
            [object, arrays::settle_primitive(Kind::Byte)].map(|class| class.settle_array(None).unwrap());
        Self { plain, references, object_array, byte_array }
    }
}
