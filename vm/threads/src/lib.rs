//! Threads: what the VM keeps for each, how they are stopped, and how they wait.
//!
//! A thread is either *running*, and may touch the heap, or *stopped*, and may not. A safepoint waits until all
//! others are stopped. So a running thread may wait for a Rust lock only if its holder never stops while holding it.
//!
//! It owns [`Thread`] and its parts, [`safepoint`]s and handshakes, the one function through which threads wait, and
//! the queues of [`monitor`]s. It runs no Java code, throws nothing, reads no frame and knows no tool.

mod carrier;
pub mod contention;
mod context;
pub mod critical;
pub mod float_mode;
pub mod locks;
pub mod monitor;
pub mod offsets;
pub mod os_threads;
mod parker;
pub mod probe_state;
pub mod safepoint;
pub mod schedule;
mod shared;
mod thread;
pub mod virtual_threads;
mod waiting;

pub use carrier::{Carrier, SCRATCH_WORDS};
pub use context::{Context, Result, Thrown};
pub use os_threads::{current, has_ended, spawn, stop_for_good};
pub use parker::Parker;
pub use safepoint::Stopped;
pub use shared::{Shared, Status};
pub use thread::Thread;
pub use waiting::{WaitReason, WaitSet};
