//! The objects that `System.out` and `System.err` are made of, as the VM has set them up.

use derny_classfile::Kind;
use derny_vm::model::handles::Global;
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::threads::Thread;

known_members! {
    SYSTEM = "java/lang/System" {}
}

const FILE: &str = "java/io/FileOutputStream";
/// The classes of the layers above the file, and of their locks.
const LAYERS: &[&str] = &[
    "java/io/PrintStream",
    "java/io/BufferedOutputStream",
    "java/io/BufferedWriter",
    "java/io/OutputStreamWriter",
    "java/util/concurrent/locks/ReentrantLock",
    "java/util/concurrent/locks/ReentrantLock$NonfairSync",
    "jdk/internal/misc/InternalLock",
    "sun/nio/cs/StreamEncoder",
];

pub struct StandardStreams(Vec<Global>);

impl StandardStreams {
    pub fn find(t: &Thread) -> Self {
        let system = SYSTEM.loaded().expect("the VM has booted");
        let fields = ["out", "err"].into_iter().filter_map(|name| system.declared_field(name, "Ljava/io/PrintStream;"));
        let streams = fields.filter_map(|field| system.mirror(t).get_ref(field)).map(parts);
        // An agent may have put in a stream that leads to its own code.
        let own = streams.filter(|parts| parts.iter().any(|&part| is_file(part)));
        Self(own.flatten().map(Global::new).collect())
    }

    pub fn include(&self, t: &Thread, object: Obj) -> bool {
        self.0.iter().any(|part| part.handle().get(t) == object)
    }
}

fn is_file(object: Obj) -> bool {
    object.class().is_in_jdk() && object.class().ancestry().any(|class| class.name() == FILE)
}

fn parts(stream: Obj) -> Vec<Obj> {
    let (mut found, mut pending) = (Vec::<Obj>::new(), vec![stream]);
    while let Some(object) = pending.pop() {
        let is_part = is_file(object) || LAYERS.contains(&object.class().name());
        if is_part && !found.contains(&object) {
            found.push(object);
            let fields = object.class().ancestry().flat_map(|class| class.fields());
            let references = fields.filter(|field| !field.is_static() && field.kind == Kind::Reference);
            pending.extend(references.filter_map(|field| object.get_ref(field)));
        }
    }
    found
}
