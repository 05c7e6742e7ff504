//! The files and streams that tools and listings write to.
//!
//! Each is opened while the command line is checked, so that a bad path is refused at once. A regular file keeps its
//! old contents until [`start`], so that a refused command line destroys nothing.

mod console;
mod text;

use std::ffi::CStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use console::{print_line, redirect_output};
use parking_lot::Mutex;
pub use text::{printable, printable_lines};

/// The size that Linux lets any process give a pipe.
const PIPE_SIZE: usize = 1 << 20;
/// How long to wait for a pipe's reader, while other writers may be keeping the pipe from emptying.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);

/// Each path, with the flag that has named it.
static CLAIMS: Mutex<Vec<(PathBuf, String)>> = Mutex::new(Vec::new());
/// The regular files that wait for [`start`]. `None` after it.
static WAITING: Mutex<Option<Vec<Arc<Mutex<State>>>>> = Mutex::new(Some(Vec::new()));

/// Reserves `path` for `flag`, and gives it back with the process id in place of `%p` and the host in place of `%h`.
pub fn claim(path: &Path, flag: &str) -> Result<PathBuf, String> {
    if path.as_os_str().is_empty() {
        return Err(format!("{flag} needs the name of a file"));
    }
    let (path, mut claims) = (with_process_names(path), CLAIMS.lock());
    if let Some((_, first)) = claims.iter().find(|(claimed, _)| collide(claimed, &path)) {
        return Err(format!("{first} and {flag} would both write to {}; give each a file of its own", path.display()));
    }
    claims.push((path.clone(), flag.into()));
    Ok(path)
}

fn with_process_names(path: &Path) -> PathBuf {
    let (mut rest, mut name) = (path.as_os_str().as_encoded_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"%p" || pair == b"%h") {
        let value = if rest[at + 1] == b'p' { std::process::id().to_string() } else { host_name() };
        name.extend([&rest[..at], value.as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    name.extend(rest);
    std::ffi::OsString::from_vec(name).into()
}

pub fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the buffer is longer than the length given, so it still ends with a zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Takes the advisory lock of an open file or folder, unless another process has it. Where there are no locks, none has.
pub fn try_to_lock(file: &File) -> bool {
    // SAFETY: the call takes two integers.
    let is_locked = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0;
    is_locked || io::Error::last_os_error().kind() != ErrorKind::WouldBlock
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Standard output and standard error are often one terminal or pipe, so only regular files are known by identity.
fn collide(first: &Path, second: &Path) -> bool {
    let file = |path: &Path| fs::metadata(path).ok().filter(Metadata::is_file).as_ref().map(identity);
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    file(first).is_some_and(|first| Some(first) == file(second))
        || place(first).is_some_and(|first| first != Path::new("/dev/null") && Some(first) == place(second))
}

/// The command line has been accepted: empties the regular files, and lets writes through to them.
pub fn start() {
    let waiting = WAITING.lock().take();
    waiting.into_iter().flatten().for_each(|state| state.lock().stop_waiting());
}

/// Whether [`start`] has been called.
pub fn has_started() -> bool {
    WAITING.lock().is_none()
}

/// A file or stream that takes whole texts from any thread, without a buffer. Once a write fails, it takes no more.
pub struct Output {
    name: String,
    /// Where it lies, if it is a regular file of its own.
    regular_file: Option<PathBuf>,
    /// Whether it is a pipe that the program writes to as well.
    is_shared_pipe: bool,
    state: Arc<Mutex<State>>,
}

enum State {
    /// With what has been written so far.
    Waiting(File, Vec<u8>),
    Open(File),
    Failed(io::Error),
    Closed,
}

impl State {
    fn stop_waiting(&mut self) {
        *self = match std::mem::replace(self, State::Closed) {
            State::Waiting(mut file, held) => {
                overwrite(&mut file, &held).map_or_else(State::Failed, |()| State::Open(file))
            }
            other => other,
        }
    }
}

fn overwrite(file: &mut File, contents: &[u8]) -> io::Result<()> {
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(contents)
}

impl Output {
    /// Claims `path` and opens it. A path such as `/dev/stdout` goes on where that stream is.
    pub fn create(path: impl AsRef<Path>, flag: &str) -> Result<Self, String> {
        let path = claim(path.as_ref(), flag)?;
        let wanted = fs::metadata(&path).ok().as_ref().map(identity);
        let is_wanted = |stream: &Self| match &*stream.state.lock() {
            State::Open(file) => file.metadata().is_ok_and(|metadata| Some(identity(&metadata)) == wanted),
            _ => false,
        };
        if let Some(stream) = [Self::standard_output(), Self::standard_error()].into_iter().flatten().find(is_wanted) {
            return Ok(stream);
        }
        Self::open(&path).map_err(|error| format!("{flag}: cannot write {}: {error}", path.display()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let name = path.display().to_string();
        if !file.metadata()?.is_file() {
            return Ok(Self {
                name,
                regular_file: None,
                is_shared_pipe: false,
                state: Arc::new(State::Open(file).into()),
            });
        }
        let state = Arc::new(Mutex::new(State::Waiting(file, Vec::new())));
        match &mut *WAITING.lock() {
            Some(waiting) => waiting.push(Arc::clone(&state)),
            None => state.lock().stop_waiting(),
        }
        Ok(Self { name, regular_file: path.canonicalize().ok(), is_shared_pipe: false, state })
    }

    fn sharing(name: &str, descriptor: BorrowedFd) -> Option<Self> {
        let file = File::from(descriptor.try_clone_to_owned().ok()?);
        let is_shared_pipe = file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
        Some(Self { name: name.into(), regular_file: None, is_shared_pipe, state: Arc::new(State::Open(file).into()) })
    }

    pub fn standard_output() -> Option<Self> {
        Self::sharing("standard output", io::stdout().as_fd())
    }

    pub fn standard_error() -> Option<Self> {
        Self::sharing("standard error", io::stderr().as_fd())
    }

    /// For messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_open(&self) -> bool {
        matches!(*self.state.lock(), State::Waiting(..) | State::Open(_))
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) {
        let (bytes, state) = (bytes.as_ref(), &mut *self.state.lock());
        match state {
            State::Waiting(_, held) => held.extend(bytes),
            State::Open(file) => {
                if self.is_shared_pipe && bytes.len() > libc::PIPE_BUF {
                    make_room(file, bytes.len());
                }
                if let Err(error) = file.write_all(bytes) {
                    *state = State::Failed(error);
                }
            }
            State::Failed(_) | State::Closed => {}
        }
    }

    /// Puts `contents` in the place of all that has been written, in one step, and drops later writes. A stream or a
    /// device is never replaced: then this does nothing, and says `false`.
    pub fn replace(&self, contents: impl AsRef<[u8]>) -> bool {
        let Some(path) = &self.regular_file else { return false };
        let state = &mut *self.state.lock();
        if let State::Waiting(file, _) | State::Open(file) = state {
            *state = replace_file(path, file, contents.as_ref()).map_or_else(State::Failed, |()| State::Closed);
        }
        true
    }

    /// Waits for a write that is under way, and drops all later ones. Fails if any has, unless by a closed pipe.
    pub fn close(&self) -> Result<(), String> {
        let state = &mut *self.state.lock();
        state.stop_waiting();
        match std::mem::replace(state, State::Closed) {
            State::Failed(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(format!("cannot write {}: {error}", self.name))
            }
            _ => Ok(()),
        }
    }

    /// Closes it as the process ends with `status`. A failure is printed, and gives a status that is not zero.
    pub fn finish(&self, status: i32) -> i32 {
        let Err(error) = self.close() else { return status };
        _ = writeln!(io::stderr(), "derny: {error}");
        if status == 0 { 1 } else { status }
    }
}

fn replace_file(path: &Path, old: &mut File, contents: &[u8]) -> io::Result<()> {
    let mut draft = match tempfile::NamedTempFile::with_prefix_in(".derny-", path.with_file_name("")) {
        // The file may be all that can be written in its folder.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return overwrite(old, contents),
        draft => draft?,
    };
    draft.as_file_mut().write_all(contents)?;
    draft.as_file().set_permissions(old.metadata()?.permissions())?;
    Ok(draft.persist(path).map(drop)?)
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
