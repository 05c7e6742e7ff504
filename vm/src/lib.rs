//! The VM.

pub mod options;
