//! Linking and initializing a class (JVMS 5.4 and 5.5).

use derny_classfile::{Constant, version};
use derny_model::classes::descriptions::summary;
use derny_model::classes::{ClassRef, Loader, State, Trait, constraints, known};
use derny_model::handles::Handle;
use derny_model::object::strings;
use derny_model::object::value::Value;
use derny_model::values::admission;
use derny_threads::schedule::{self, Point};
use derny_threads::{Thread, WaitReason, WaitSet};
use easy_ext::ext;

use super::roots::add_root;
use super::{dynamic, value_classes};
use crate::calls::call;
use crate::errors::{ERROR, INITIALIZER, NO_CLASS_DEF_FOUND, Result, Thrown};
use crate::objects::new_instance;
use crate::prelude::*;
use crate::watcher;

/// The threads that wait for another to initialize a class. Waiting is rare, so one set serves all classes.
static WAITING: WaitSet = WaitSet::new();

fn report_use(t: &mut Thread, class: ClassRef) {
    watcher::listening_to(t).inspect(|watcher| watcher.class_used(t, class));
}

#[ext(Initialize)]
impl ClassRef {
    /// Checks what has to hold before any of the class's code runs.
    pub fn link(self, t: &mut Thread) -> Result<()> {
        if self.state() >= State::Linked {
            return Ok(());
        }
        crate::overflow::check_native_stack(t)?;
        self.superclass.iter().chain(&self.interfaces).try_for_each(|supertype| supertype.link(t))?;
        super::verification::verify(t, self)?;
        value_classes::link(t, self)?;
        if !self.loader.is_boot() && !self.is_interface() {
            constraints::require_for_inheritance(self).or_throw(t)?;
        }
        self.finish_linking();
        Ok(())
    }

    /// Returns once the class is initialized, or is being initialized by this thread.
    #[inline]
    pub fn initialize(self, t: &mut Thread) -> Result<()> {
        if !self.is_initialized() {
            t.scope(|t| self.initialize_slowly(t))?;
        }
        report_use(t, self);
        Ok(())
    }
}

#[ext]
impl ClassRef {
    fn initialize_slowly(self, t: &mut Thread) -> Result<()> {
        if self.is_being_initialized_by(t.address()) {
            return Ok(());
        }
        self.link(t)?;
        crate::overflow::check_native_stack(t)?;
        if schedule::scheduler().is_some() && !self.is_in_jdk() && self.declared_method("<clinit>", "()V").is_some() {
            t.pass(Point::Milestone);
        }
        let subject = self.address() as usize;
        while !self.begin_initializing(t.address()) {
            WAITING.wait_for(t, subject, WaitReason::ClassInitialization, || self.state() != State::Initializing);
            match self.state() {
                State::Initialized => return Ok(()),
                State::Failed => {
                    report_use(t, self);
                    return Err(self.throw_earlier_failure(t));
                }
                _ => {}
            }
        }
        let result = match self.is_in_jdk() {
            true => t.upcall(|t| crate::overflow::with_reserve_if_near(t, |t| self.run_initializers(t))),
            false => self.run_initializers(t),
        };
        watcher::listening_to(t).inspect(|watcher| watcher.class_initialized(t, self));
        self.keep_failure(t);
        self.end_initializing(result.is_ok());
        WAITING.wake_those_for(subject);
        result.map_err(|thrown| wrap_exception(t, thrown))
    }

    fn keep_failure(self, t: &mut Thread) {
        let Some(exception) = t.pending_exception().map(|exception| t.handle(exception)) else { return };
        let name = t.object().and_then(|thread| thread.get_ref(&known::THREAD_NAME)).map(strings::to_rust);
        let mut resolutions = self.resolutions.lock();
        let root = add_root(t, &mut resolutions, self, Some(exception));
        resolutions.initializer_failure = root.map(|root| (root, name.unwrap_or_default()));
    }

    /// An error that stands for what the initializer threw, and has its frames.
    fn earlier_failure<'s>(&self, t: &mut Thread<'s>) -> Result<Option<Handle<'s>>> {
        let failure = self.resolutions.lock().initializer_failure.clone();
        let Some((Some(original), thread)) = failure.map(|(root, thread)| (root.get(t), thread)) else {
            return Ok(None);
        };
        let (message, original) =
            (format!("Exception {} [in thread \"{thread}\"]", summary(original)), t.handle(original));
        let error = INITIALIZER.with(message).create(t)?;
        let (backtrace, depth) = (&known::THROWABLE_BACKTRACE, &known::THROWABLE_DEPTH);
        error.set_field(t, backtrace, original.field(t, backtrace));
        error.get(t).set(depth, original.get(t).get::<i32>(depth));
        Ok(Some(error))
    }

    fn throw_earlier_failure(&self, t: &mut Thread) -> Thrown {
        match self.earlier_failure(t) {
            Ok(cause) => {
                NO_CLASS_DEF_FOUND.with(format!("Could not initialize class {self}")).raise_caused_by(t, cause)
            }
            Err(thrown) => thrown,
        }
    }

    fn run_initializers(self, t: &mut Thread) -> Result<()> {
        self.set_constant_statics(t)?;
        if !self.is_interface() {
            self.superclass.map_or(Ok(()), |superclass| superclass.initialize(t))?;
            initialize_interfaces_with_defaults(t, self)?;
        }
        let is_old = self.file().is_some_and(|file| file.major < version::JAVA_7);
        if let Some(initializer) = self.declared_method("<clinit>", "()V").filter(|method| method.is_static() || is_old)
        {
            call(t, initializer, &[])?;
        }
        let unset = self.fields().find(|field| admission::is_unset(*field));
        unset.map_or(Ok(()), |field| Err(admission::unset_error(field).raise(t)))
    }

    fn set_constant_statics(self, t: &mut Thread) -> Result<()> {
        for field in self.fields() {
            let Some(index) = field.info().map(|info| info.constant_value).filter(|&index| index != 0) else {
                continue;
            };
            let value: Value = match self.pool().get(index) {
                Some(Constant::Integer(value)) => value.into(),
                Some(Constant::Long(value)) => value.into(),
                Some(Constant::Float(value)) => value.into(),
                Some(Constant::Double(value)) => value.into(),
                _ => dynamic::resolve_constant(t, self, index)?.into(),
            };
            self.mirror(t).set_value(t, field, value);
        }
        Ok(())
    }
}

fn initialize_interfaces_with_defaults(t: &mut Thread, class: ClassRef) -> Result<()> {
    let has_defaults = |interface: &ClassRef| interface.has(Trait::DefaultMethods);
    for interface in &class.interfaces {
        if interface.all_interfaces.iter().any(|inherited| has_defaults(inherited) && !inherited.is_initialized()) {
            initialize_interfaces_with_defaults(t, *interface)?;
        }
        if has_defaults(interface) {
            interface.initialize(t)?;
        }
    }
    Ok(())
}

/// What an initializer throws reaches the program as it is only if it is an `Error`.
fn wrap_exception(t: &mut Thread, thrown: Thrown) -> Thrown {
    let exception = t.catch(thrown);
    if ERROR.includes(exception.get(t)) {
        return t.throw(exception);
    }
    let class = Loader::boot().load(t, INITIALIZER.0);
    match class.and_then(|class| new_instance(t, class, "(Ljava/lang/Throwable;)V", &[exception.into()])) {
        Ok(wrapper) => t.throw(wrapper),
        Err(thrown) => thrown,
    }
}
