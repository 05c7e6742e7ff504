//! Finds a tool's annotated methods, and checks their signatures.

use derny_classfile::{access, descriptor};
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::probes::Event;

const OF_OBJECT: &str = "(Ljava/lang/Object;I)V";
const OF_ELEMENT: &str = "(Ljava/lang/Object;II)V";
const OF_FIELD_VALUE: &str = "(Ljava/lang/Object;IJLjava/lang/Object;)V";
const OF_ELEMENT_VALUE: &str = "(Ljava/lang/Object;IIJLjava/lang/Object;)V";
const OF_EDGE: &str = "(Lderny/probe/Sync;Ljava/lang/Object;JI)V";

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    Planned(Event),
    /// At the site of such a read.
    After(Event),
    Collection,
    Death,
    Acquire,
    Release,
    Start,
    Exit,
}

/// Each annotation, with the descriptors that its methods may have.
const ANNOTATIONS: [(&str, Trigger, &[&str]); 17] = [
    ("BeforeFieldRead", Trigger::Planned(Event::FieldRead), &[OF_OBJECT]),
    ("BeforeFieldWrite", Trigger::Planned(Event::FieldWrite), &[OF_OBJECT, OF_FIELD_VALUE]),
    ("BeforeArrayRead", Trigger::Planned(Event::ArrayRead), &[OF_ELEMENT]),
    ("BeforeArrayWrite", Trigger::Planned(Event::ArrayWrite), &[OF_ELEMENT, OF_ELEMENT_VALUE]),
    ("AfterFieldRead", Trigger::After(Event::FieldRead), &[OF_FIELD_VALUE]),
    ("AfterArrayRead", Trigger::After(Event::ArrayRead), &[OF_ELEMENT_VALUE]),
    ("AfterNew", Trigger::Planned(Event::Allocation), &[OF_OBJECT]),
    ("OnEnter", Trigger::Planned(Event::Enter), &["(I)V", "(I[Ljava/lang/Object;)V"]),
    ("OnExit", Trigger::Planned(Event::Exit), &["(I)V", "(IJLjava/lang/Object;Ljava/lang/Throwable;)V"]),
    ("OnBlock", Trigger::Planned(Event::Block), &["(I)V"]),
    ("OnThrow", Trigger::Planned(Event::Throw), &["(Ljava/lang/Throwable;I)V"]),
    ("OnCollection", Trigger::Collection, &["(Z)V"]),
    ("OnDeath", Trigger::Death, &["(J)V"]),
    ("OnAcquire", Trigger::Acquire, &[OF_EDGE]),
    ("OnRelease", Trigger::Release, &[OF_EDGE]),
    ("AtStart", Trigger::Start, &["([Ljava/lang/String;)V"]),
    ("AtExit", Trigger::Exit, &["()V"]),
];

#[derive(Clone, Copy)]
pub struct Hook {
    pub trigger: Trigger,
    pub method: MethodRef,
    pub is_sampled: bool,
}

impl Trigger {
    /// That of the sites at which it fires, if it is planned.
    pub fn event(self) -> Option<Event> {
        if let Trigger::Planned(event) | Trigger::After(event) = self { Some(event) } else { None }
    }

    pub fn annotation(self) -> &'static str {
        ANNOTATIONS.iter().find(|row| row.1 == self).map_or("", |row| row.0)
    }
}

impl Hook {
    pub fn takes_value(&self) -> bool {
        [OF_FIELD_VALUE, OF_ELEMENT_VALUE].contains(&self.method.descriptor())
    }
}

/// The hooks in the order of their classes and declarations. The error has a line for each method that is wrong.
pub fn find(classes: &[ClassRef]) -> Result<Vec<Hook>, String> {
    let (mut hooks, mut problems) = (Vec::new(), Vec::new());
    for method in classes.iter().flat_map(|&class| class.methods()) {
        match of_method(method) {
            Ok(found) => hooks.extend(found),
            Err(problem) => problems.push(format!("{}.{} {problem}", method.class(), method.name())),
        }
    }
    if hooks.is_empty() && problems.is_empty() {
        return Err("no method has an annotation of derny.probe, such as @BeforeArrayRead".into());
    }
    if problems.is_empty() { Ok(hooks) } else { Err(problems.join("\n")) }
}

fn of_method(method: MethodRef) -> Result<Vec<Hook>, String> {
    let types = method.info().into_iter().flat_map(|info| info.attributes.annotation_types(method.pool()));
    let names = Vec::from_iter(types.filter_map(|name| name.strip_prefix("Lderny/probe/")?.strip_suffix(';')));
    let is_sampled = names.contains(&"Sampled");
    let mut hooks = Vec::new();
    for name in names.into_iter().filter(|&name| name != "Sampled") {
        let Some(&(_, trigger, descriptors)) = ANNOTATIONS.iter().find(|(known, ..)| *known == name) else {
            return Err(format!("is marked @{name}, which this release of Derny does not know"));
        };
        if !method.is_static() || method.is(access::NATIVE) || !descriptors.contains(&method.descriptor()) {
            let forms = Vec::from_iter(descriptors.iter().map(|descriptor| declaration(method.name(), descriptor)));
            return Err(format!("is marked @{name}, so it has to be {}", forms.join(" or ")));
        }
        hooks.push(Hook { trigger, method, is_sampled });
    }
    let is_never_sampled =
        |it: &Hook| matches!(it.trigger, Trigger::Start | Trigger::Exit | Trigger::Collection | Trigger::Death);
    if is_sampled && hooks.iter().all(is_never_sampled) {
        return Err("is marked @Sampled, which goes beside an event's annotation, such as @BeforeFieldRead".into());
    }
    Ok(hooks)
}

fn declaration(name: &str, method_descriptor: &str) -> String {
    let types = Vec::from_iter(descriptor::parameters(method_descriptor).map(descriptor::java_name));
    let simple_names = Vec::from_iter(types.iter().filter_map(|name| name.rsplit('.').next()));
    format!("static void {name}({})", simple_names.join(", "))
}
