//! The Java objects that stand for a trace's objects and threads.

use derny_vm::model::classes::known;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::known_members;
use derny_vm::prelude::*;
use derny_vm::probes::java_tools::MOST_JAVA_TOOLS;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::objects::{allocate_instance, new_instance, strings};
use derny_vm::threads::Thread;
use hashbrown::HashMap;

use crate::trace::{self, Class};

known_members! {
    RECORDED = "derny/probe/Recorded" {
        field ID = "id" "I";
        field ADDRESS = "address" "J";
        field SIZE = "size" "J";
        field ELEMENT_SIZE = "elementSize" "I";
        field TYPE_NAME = "typeName" "Ljava/lang/String;";
        field IS_WATCHED = "isWatched" "Z";
        field HAS_GIVEN_ID = "hasGivenId" "Z";
    }
    THREAD = "java/lang/Thread" {
        field THREAD_NAME = "name" "Ljava/lang/String;";
    }
}

/// What the VM's thread is while it acts for one of the trace's.
struct Part {
    object: Global,
    name: String,
    states: [Option<Global>; MOST_JAVA_TOOLS],
}

#[derive(Default)]
pub struct StandIns {
    objects: HashMap<u32, Global>,
    /// `None` stands for the VM's own thread.
    parts: HashMap<Option<u32>, Part>,
    current: Option<u32>,
}

impl StandIns {
    /// If the object is new, it gets `class`. Without one, it is a `Class`.
    pub fn object<'s>(&mut self, t: &mut Thread<'s>, id: u32, class: Option<&Class>) -> Result<Handle<'s>> {
        if let Some(known) = self.objects.get(&id) {
            return Ok(t.handle(known.get(t)));
        }
        let (recorded, name) = (RECORDED.initialized(t)?, class.map_or("java.lang.Class", |class| &class.name));
        let (name, handle) = (strings::intern_text(t, name)?, allocate_instance(t, recorded)?);
        let object = handle.get(t);
        object.set(&ID, id as i32);
        object.set_ref(&TYPE_NAME, Some(name.get(t)));
        match class {
            Some(class) if class.is_array => object.set(&ELEMENT_SIZE, class.size as i32),
            _ => object.set(&SIZE, class.map_or(0, |class| i64::from(class.size))),
        }
        self.objects.insert(id, Global::new(object));
        Ok(handle)
    }

    /// The same, with its present address.
    pub fn placed<'s>(
        &mut self,
        t: &mut Thread<'s>,
        object: trace::Object,
        class: Option<&Class>,
    ) -> Result<Handle<'s>> {
        self.object(t, object.id, class).inspect(|handle| handle.get(t).set(&ADDRESS, object.address as i64))
    }

    /// A plain `Throwable`, whose message is the name of the class.
    pub fn exception<'s>(&self, t: &mut Thread<'s>, class: &Class) -> Result<Handle<'s>> {
        let (throwable, name) = (known::THROWABLE.get(t)?, strings::intern_text(t, &class.name)?);
        new_instance(t, throwable, "(Ljava/lang/String;)V", &[name.into()])
    }

    /// Says whether a tool has asked for the object's id.
    pub fn forget(&mut self, t: &Thread, id: u32) -> bool {
        self.objects.remove(&id).is_some_and(|object| object.get(t).get::<u8>(&HAS_GIVEN_ID) != 0)
    }

    pub fn forget_thread(&mut self, id: u32) {
        self.parts.remove(&Some(id));
    }

    /// From now on, `Thread.currentThread` and `Vm.threadState` answer for `thread`, or for the VM's own.
    pub fn act_for(&mut self, t: &mut Thread, thread: Option<&trace::Thread>) -> Result<()> {
        let next = thread.map(|thread| thread.id);
        if next != self.current {
            if self.current.is_none() {
                let own =
                    |object| Part { object: Global::new(object), name: String::new(), states: Default::default() };
                self.parts.extend(t.object().map(|object| (None, own(object))));
            }
            if let Some(left) = self.parts.get_mut(&self.current) {
                left.states = std::array::from_fn(|tool| t.java_state(tool).map(Global::new));
            }
            if let Some(thread) = thread.filter(|_| !self.parts.contains_key(&next)) {
                let (class, name) = (THREAD.get(t)?, strings::new(t, &thread.name)?);
                let object = new_instance(t, class, "(Ljava/lang/String;)V", &[name.into()])?;
                let part =
                    Part { object: Global::new(object.get(t)), name: thread.name.clone(), states: Default::default() };
                self.parts.insert(next, part);
            }
            let part = &self.parts[&next];
            t.set_object(part.object.get(t));
            (0..MOST_JAVA_TOOLS)
                .for_each(|tool| t.set_java_state(tool, part.states[tool].as_ref().map(|it| it.get(t))));
            self.current = next;
        }
        Ok(())
    }

    /// The current thread has this name now.
    pub fn rename(&mut self, t: &mut Thread, name: &str) -> Result<()> {
        if let Some(part) = self.parts.get_mut(&self.current).filter(|part| part.name != name) {
            let text = strings::new(t, name)?;
            part.object.get(t).set_ref(&THREAD_NAME, Some(text.get(t)));
            part.name = name.into();
        }
        Ok(())
    }
}
