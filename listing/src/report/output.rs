//! A file or stream that takes whole texts. Once a write fails, it takes no more.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The size that Linux lets any process give a pipe.
const PIPE_SIZE: usize = 1 << 20;
/// How long to wait for a pipe's reader, while other writers may be keeping the pipe from emptying.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);

pub struct Output {
    name: String,
    is_pipe: bool,
    /// After a failure, what is to be said about it, if anything.
    file: Mutex<Result<File, Option<String>>>,
}

impl Output {
    fn new(name: &str, file: File) -> Self {
        let is_pipe = file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
        Self { name: name.into(), is_pipe, file: Mutex::new(Ok(file)) }
    }

    fn sharing(name: &str, descriptor: BorrowedFd) -> Option<Self> {
        Some(Self::new(name, descriptor.try_clone_to_owned().ok()?.into()))
    }

    pub fn standard_output() -> Option<Self> {
        Self::sharing("standard output", io::stdout().as_fd())
    }

    pub fn standard_error() -> Option<Self> {
        Self::sharing("standard error", io::stderr().as_fd())
    }

    /// `%p` in the path is the process id. A path such as `/dev/stdout` goes on where that stream is.
    pub fn create(path: &str) -> Result<Self, String> {
        let path = path.replace("%p", &std::process::id().to_string());
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let wanted = fs::metadata(&path).ok().map(identity);
        let is_wanted = |stream: &Self| {
            stream
                .file
                .lock()
                .as_ref()
                .is_ok_and(|file| wanted.is_some() && file.metadata().ok().map(identity) == wanted)
        };
        match [Self::standard_output(), Self::standard_error()].into_iter().flatten().find(is_wanted) {
            Some(stream) => Ok(stream),
            None => File::create(&path)
                .map(|file| Self::new(&path, file))
                .map_err(|error| format!("cannot write {path}: {error}")),
        }
    }

    pub fn is_open(&self) -> bool {
        self.file.lock().is_ok()
    }

    pub fn write(&self, text: &str) {
        let mut state = self.file.lock();
        let Ok(file) = &mut *state else { return };
        if self.is_pipe && text.len() > libc::PIPE_BUF {
            make_room(file, text.len());
        }
        if let Err(error) = file.write_all(text.as_bytes()) {
            *state =
                Err((error.kind() != ErrorKind::BrokenPipe).then(|| format!("cannot write {}: {error}", self.name)));
        }
    }

    /// Waits for a write that is under way, and drops all later ones. Fails if any write has.
    pub fn close(&self) -> Result<(), String> {
        std::mem::replace(&mut *self.file.lock(), Err(None)).err().flatten().map_or(Ok(()), Err)
    }
}

/// The program's own output can get into the middle of a write to a pipe only if that write has to wait for room.
fn make_room(pipe: &File, length: usize) {
    let descriptor = pipe.as_raw_fd();
    // SAFETY: both requests take an integer, touch no memory, and give the pipe's size.
    let request = |command| usize::try_from(unsafe { libc::fcntl(descriptor, command, PIPE_SIZE) }).unwrap_or(0);
    let mut size = request(libc::F_GETPIPE_SZ);
    if size < PIPE_SIZE {
        size = size.max(request(libc::F_SETPIPE_SZ));
    }
    let start = Instant::now();
    while start.elapsed() < PIPE_PATIENCE {
        let mut unread: libc::c_int = 0;
        // SAFETY: the request stores one integer.
        let has_failed = unsafe { libc::ioctl(descriptor, libc::FIONREAD, &raw mut unread) } != 0;
        // A pipe holds pages, and they may be half empty.
        if has_failed || unread == 0 || 2 * (unread as usize + libc::PIPE_BUF) + length <= size {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}
