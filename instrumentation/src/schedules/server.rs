//! A VM that serves `derny-lab explore`: it boots once, and forks for each run.

use std::fs::File;
use std::io::{self, BufReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use derny_vm::runtime::tiering::dismiss_compilers;
use derny_vm::threads::Thread;
use derny_vm::threads::safepoint::stop_the_world;
use serde::{Deserialize, Serialize};

use super::protocol::{Outcome, Reply, Request, Setup, receive, send};
use super::warm_up::{self, UsedClass};

/// The runs that the VM learns from. Later ones seldom use anything new.
const TEACHING_RUNS: [u64; 4] = [1, 2, 16, 256];

pub struct Server {
    pub setup: Setup,
    requests: BufReader<File>,
    replies: File,
    nowhere: File,
}

/// A run's side of its pipe to the server.
pub struct Child {
    pipe: PipeWriter,
    teaches: bool,
}

#[derive(Serialize, Deserialize)]
struct Ending {
    outcome: Outcome,
    used: Vec<UsedClass>,
}

fn redirect(stream: impl AsRawFd, file: &File) {
    // SAFETY: both descriptors are open, and a standard stream stays so.
    unsafe { libc::dup2(file.as_raw_fd(), stream.as_raw_fd()) };
}

/// Binds the process to one of the processors that it may use. If Linux refuses, runs are merely slower.
fn stay_on_processor(number: usize) {
    // SAFETY: zero is the empty set, and the calls are given its size.
    unsafe {
        let (mut allowed, mut only) = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &raw mut allowed);
        let processors = (0..libc::CPU_SETSIZE as usize).filter(|&processor| libc::CPU_ISSET(processor, &allowed));
        processors.cycle().nth(number).inspect(|&processor| libc::CPU_SET(processor, &mut only));
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &raw const only);
    }
}

fn end_process() -> ! {
    // SAFETY: it only ends the process. No tool has anything to write for a run that explores.
    unsafe { libc::_exit(0) }
}

impl Server {
    /// Takes standard input and output for itself. The program gets `/dev/null` in their place.
    pub fn connect() -> io::Result<Self> {
        let mut requests = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
        let replies = io::stdout().as_fd().try_clone_to_owned()?.into();
        let nowhere = File::options().read(true).write(true).open("/dev/null")?;
        redirect(io::stdin(), &nowhere);
        redirect(io::stdout(), &nowhere);
        let setup: Setup =
            receive(&mut requests).ok_or_else(|| io::Error::other("only derny-lab can pass this flag"))?;
        stay_on_processor(setup.processor);
        Ok(Self { setup, requests, replies, nowhere })
    }

    /// Returns in each new process, with the run that it is to make.
    pub fn serve(&mut self, t: &mut Thread) -> io::Result<(Request, Child)> {
        for number in 1.. {
            let Some(request) = receive(&mut self.requests) else { break };
            dismiss_compilers(t);
            if stop_the_world(t, |world| world.threads().count()) > 1 {
                return Err(io::Error::other("a thread was started before main, as by an agent"));
            }
            let (results, pipe) = io::pipe()?;
            // SAFETY: no other thread is attached, and those that are not sleep without a lock.
            match unsafe { libc::fork() } {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    self.become_child();
                    return Ok((request, Child { pipe, teaches: TEACHING_RUNS.contains(&number) }));
                }
                child => {
                    drop(pipe);
                    let (reply, used) = wait_for(child, receive(&mut BufReader::new(results)));
                    send(&self.replies, &reply)?;
                    warm_up::prepare(t, &used);
                }
            }
        }
        end_process()
    }

    fn become_child(&self) {
        redirect(io::stderr(), &self.nowhere);
        // SAFETY: neither call touches memory. Both signals end the process.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::alarm(self.setup.timeout);
        }
    }
}

fn wait_for(child: libc::pid_t, result: Option<Ending>) -> (Reply, Vec<UsedClass>) {
    let mut status = 0;
    // SAFETY: the pointer is valid for the call.
    unsafe { libc::waitpid(child, &raw mut status, 0) };
    match (result, ExitStatus::from_raw(status)) {
        (Some(Ending { outcome, used }), _) => (Reply::Ended(outcome), used),
        (None, status) if status.signal() == Some(libc::SIGALRM) => (Reply::TimedOut, Vec::new()),
        (None, status) => (Reply::Lost(status.to_string()), Vec::new()),
    }
}

impl Child {
    pub fn report(&self, outcome: Outcome) -> ! {
        let used = if self.teaches { warm_up::used_classes() } else { Vec::new() };
        // If this fails, the server has gone.
        _ = send(&self.pipe, &Ending { outcome, used });
        end_process()
    }
}
