//! The birth and death of a `java.lang.Thread`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use derny_vm::base::options::options;
use derny_vm::base::output;
use derny_vm::model::classes::known;
use derny_vm::model::handles::{Global, Handle};
use derny_vm::model::object::value::Value;
use derny_vm::prelude::*;
use derny_vm::probes::{SyncKind, report, virtual_threads};
use derny_vm::runtime::calls::{call, call_virtual};
use derny_vm::runtime::errors::{OUT_OF_MEMORY, Result};
use derny_vm::runtime::objects::{allocate_instance, new_instance, strings};
use derny_vm::runtime::{attachment, monitors};
use derny_vm::threads;
use derny_vm::threads::schedule::{self, Point};
use derny_vm::threads::{Status, Thread, WaitReason, WaitSet, monitor};

use super::{
    CONSTRUCT_NAMED, CONSTRUCT_UNNAMED, DAEMON, DISPATCH_UNCAUGHT, EXIT, GROUP_ADD, ID, NEXT_ID, NORMAL_PRIORITY,
    PRIORITY, RUN, STACK_SIZE, THREAD, THREAD_GROUP, UNCHECKED_GROUP_CONSTRUCTOR, name_of, registry,
};

static SYSTEM_GROUP: OnceLock<Global> = OnceLock::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

/// The group of the threads that serve the VM itself.
pub fn system_group() -> Option<Handle<'static>> {
    SYSTEM_GROUP.get().map(Global::handle)
}

/// Makes a `java.lang.Thread` for a thread that is running already.
fn construct_current<'s>(
    t: &mut Thread<'s>,
    name: Option<&str>,
    group: Option<Handle>,
    is_daemon: bool,
) -> Result<Handle<'s>> {
    let class = THREAD.initialized(t)?;
    let object = allocate_instance(t, class)?;
    // In 17 the constructor copies this from the current thread, which is the one being constructed.
    PRIORITY.set(object.get(t), NORMAL_PRIORITY);
    t.set_object(object.get(t));
    let constructor = if name.is_some() { &CONSTRUCT_NAMED } else { &CONSTRUCT_UNNAMED }.get(t)?;
    let name = name.map(|name| strings::new(t, name)).transpose()?;
    call(t, constructor, &[object.into(), group.into(), name.into()])?;
    // Since 21 these have no place before the constructor has run.
    DAEMON.set(object.get(t), u8::from(is_daemon));
    t.set_status(Status::Runnable);
    Ok(object)
}

/// Makes the first thread groups and the main thread, which the library adds to its group later.
pub fn create_main_thread(t: &mut Thread) -> Result<()> {
    t.scope(|t| {
        let class = THREAD_GROUP.get(t)?;
        let system = new_instance(t, class, "()V", &[])?;
        let arguments = [Value::NULL, system.into(), strings::new(t, "main")?.into()];
        // Until 25 the public constructor asks the security manager, which needs a current thread.
        let main = match UNCHECKED_GROUP_CONSTRUCTOR.exists(t)? {
            true => new_instance(t, class, UNCHECKED_GROUP_CONSTRUCTOR.descriptor, &arguments)?,
            false => new_instance(t, class, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments[1..])?,
        };
        SYSTEM_GROUP.get_or_init(|| Global::new(system.get(t)));
        MAIN_GROUP.get_or_init(|| Global::new(main.get(t)));
        let thread = construct_current(t, Some("main"), Some(main), false)?;
        // The library chooses the first thread's ID itself.
        NEXT_ID.store(thread.get(t).get::<i64>(&ID) + 1, Relaxed);
        registry::add_current(t);
        Ok(())
    })
}

/// Makes a Java thread of one that the library did not start. Its group is the main one unless it names another.
pub fn adopt_current(t: &mut Thread, name: Option<&str>, group: Option<Handle>, is_daemon: bool) -> Result<()> {
    let group = group.or_else(|| MAIN_GROUP.get().map(Global::handle));
    let object = construct_current(t, name, group, is_daemon)?;
    if GROUP_ADD.exists(t)? {
        let add = GROUP_ADD.get(t)?;
        call(t, add, &[group.into(), object.into()])?;
    }
    registry::add_current(t);
    Ok(())
}

/// `Thread.start0`. The new thread is alive on return.
pub fn start(t: &mut Thread, thread: Handle) -> Result<()> {
    if schedule::scheduler().is_some_and(|scheduler| scheduler.postpones(t, thread, start)) {
        return Ok(());
    }
    let under = schedule::scheduler().and_then(|scheduler| Some((scheduler, scheduler.seat()?)));
    let stack_size = match STACK_SIZE.get::<i64>(thread.get(t)) {
        ..=0 => options().stack_size,
        requested => requested as usize,
    };
    let is_scheduler = virtual_threads::is_scheduler(t, thread);
    if !is_scheduler {
        report::release(t, SyncKind::ThreadStart, Some(thread), 0);
    }
    let (name, object) = (name_of(thread.get(t)), Global::new(thread.get(t)));
    static STARTERS: WaitSet = WaitSet::new();
    let is_alive = Arc::new(OnceLock::new());
    let answer = Arc::clone(&is_alive);
    let live = move || {
        let announce = |is_alive| answer.set(is_alive).map(|()| STARTERS.wake_all());
        let attached = attachment::while_attached(|t| {
            t.set_object(object.get(t));
            drop(object);
            if is_scheduler {
                t.become_scheduler();
            }
            registry::add_current(t);
            under.inspect(|(scheduler, starter)| scheduler.admit(t, *starter));
            _ = announce(true);
            under.inspect(|(scheduler, _)| scheduler.await_first_turn(t));
            _ = t.scope(|t| run(t).map(drop));
            exit_current(t);
            under.inspect(|(scheduler, _)| scheduler.leave(t));
        });
        _ = announce(attached.is_ok());
    };
    if t.while_stopped(|| threads::spawn(&name, stack_size, live)).is_ok() {
        STARTERS.wait(t, WaitReason::ThreadStart, || is_alive.get().is_some());
    }
    if is_alive.get() == Some(&true) {
        t.pass(Point::Operation);
        return Ok(());
    }
    OUT_OF_MEMORY.throw(t, "unable to create native thread: possibly out of memory or process/resource limits reached")
}

fn run<'s>(t: &mut Thread<'s>) -> Result<Value<'s>> {
    let this = t.object().map(|object| t.handle(object));
    report::acquire(t, SyncKind::ThreadStart, this, 0);
    let run = RUN.get(t)?;
    call_virtual(t, run, &[this.into()])
}

fn dispatch_uncaught(t: &mut Thread, this: Handle, exception: Handle) {
    let dispatched = DISPATCH_UNCAUGHT.get(t).and_then(|dispatch| call(t, dispatch, &[this.into(), exception.into()]));
    if let Err(thrown) = dispatched {
        let (class, name) = (t.catch(thrown).class(t), name_of(this.get(t)));
        let line = format!("Exception: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
        eprintln!("\n{}", output::printable(&line));
    }
}

/// The stores that show the thread's end are releases, which `join`, `isAlive` and `getState` acquire.
fn report_end(t: &mut Thread, this: Handle) {
    report::release(t, SyncKind::ThreadEnd, Some(this), 0);
    report::release(t, SyncKind::Volatile, Some(this), known::THREAD_EETOP.offset());
    if let Some((holder, status)) = known::THREAD_STATUS.place(this.get(t)) {
        let holder = t.handle(holder);
        report::release(t, SyncKind::Volatile, Some(holder), status.offset());
    }
}

/// Ends the calling thread as far as Java can tell: reports its pending exception, and wakes those that join it.
pub fn exit_current(t: &mut Thread) {
    t.scope(|t| {
        let uncaught = t.check_exception().err().map(|thrown| t.catch(thrown));
        let Some(this) = super::current_thread(t) else { return };
        if let Some(exception) = uncaught {
            dispatch_uncaught(t, this, exception);
        }
        t.pass(Point::Milestone);
        if let Err(thrown) = EXIT.get(t).and_then(|exit| call(t, exit, &[this.into()])) {
            t.catch(thrown);
        }
        // Whoever sees this thread dead must find its monitors free, and itself no longer listed.
        monitors::release_all(t);
        monitors::synchronized(t, this, |t| {
            report_end(t, this);
            registry::remove_current(t);
            t.set_status(Status::Terminated);
            this.get(t).set(&known::THREAD_EETOP, 0_u64);
            _ = monitor::notify(t, this, usize::MAX).or_throw(t);
        });
    });
}

/// Waits for the program's end, after [`exit_current`]. The caller becomes a new Java thread, fit to run the shutdown.
pub fn wait_for_non_daemon_threads(t: &mut Thread) {
    t.scope(|t| {
        if let Err(thrown) = adopt_current(t, Some("DestroyJavaVM"), None, false) {
            t.catch(thrown);
        }
    });
    registry::wait_for_others(t);
}
