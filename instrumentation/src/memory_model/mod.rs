//! Java's memory model as the race detector and the tracer apply it, so that a live run and a replay agree.
//!
//! [`order`] says what each acquire and release does, and `quiet` which of them are the class library's own business.
//! `library` says which accesses can race, from names alone, and `accesses` applies that to loaded classes.

pub(crate) mod accesses;
pub(crate) mod library;
pub mod order;
mod part;
pub(crate) mod quiet;
mod standard_streams;
