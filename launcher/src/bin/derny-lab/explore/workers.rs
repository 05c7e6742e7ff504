//! The VMs that make the runs.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use derny_instrumentation::schedules::SERVER_FLAG;
use derny_instrumentation::schedules::file::World;
use derny_instrumentation::schedules::protocol::{Outcome, Reply, Request, Setup, receive, send};

pub struct Launch<'a> {
    pub derny: PathBuf,
    pub java_arguments: &'a [OsString],
    pub timeout: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// It has the race detector on, to find the plain accesses at which a switch matters.
    Scout,
}

struct Vm {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    errors: File,
    world: World,
}

/// What one processor runs.
pub struct Worker<'a> {
    launch: &'a Launch<'a>,
    processor: usize,
    /// By role, once it has been needed.
    vms: [Option<Vm>; 2],
}

impl Vm {
    fn start(launch: &Launch, role: Role, world: &World, processor: usize) -> std::io::Result<Self> {
        let errors = tempfile::tempfile()?;
        let mut command = Command::new(&launch.derny);
        command.arg(SERVER_FLAG).args((role == Role::Scout).then_some("--races")).args(launch.java_arguments);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn()?;
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).expect("both are pipes");
        let setup =
            Setup { world: world.clone(), judges_races: role == Role::Plain, timeout: launch.timeout, processor };
        // If the VM has refused its arguments, the first request finds that out.
        _ = send(&requests, &setup);
        Ok(Self { process, requests, replies: BufReader::new(replies), errors, world: setup.world })
    }

    fn last_words(&mut self) -> String {
        let mut printed = Vec::new();
        _ = self.process.wait();
        _ = self.errors.rewind().and_then(|()| self.errors.read_to_end(&mut printed));
        format!("the VM has ended before the program could run\n{}", String::from_utf8_lossy(&printed))
            .trim_end()
            .into()
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl<'a> Worker<'a> {
    pub fn new(launch: &'a Launch, processor: usize) -> Self {
        Self { launch, processor, vms: [None, None] }
    }

    /// `None` if the run has timed out.
    pub fn run(&mut self, role: Role, world: &World, request: &Request) -> Result<Option<Outcome>, String> {
        let (launch, slot) = (self.launch, &mut self.vms[role as usize]);
        let vm = match slot.take().filter(|vm| vm.world == *world) {
            Some(vm) => vm,
            None => {
                Vm::start(launch, role, world, self.processor).map_err(|it| crate::cannot_run(&launch.derny, it))?
            }
        };
        let vm = slot.insert(vm);
        match send(&vm.requests, request).ok().and_then(|()| receive(&mut vm.replies)) {
            Some(Reply::Ended(outcome)) => Ok(Some(outcome)),
            Some(Reply::TimedOut) => Ok(None),
            Some(Reply::Lost(how)) => Err(format!("a run has ended without a verdict, with {how}")),
            None => Err(vm.last_words()),
        }
    }
}
