//! The detector in a running VM.
//!
//! `tool` is what it does at each probe that `sites` has planned, and `periods` what it does between sampling periods.
//! `contenders` decides which threads can race, and `local` is what each of them keeps. `reports` describes a race with
//! its `circumstances`, unless `ownership` finds that it is the class library's own.

mod circumstances;
mod contenders;
mod heap_object;
mod local;
mod local_sampling;
mod ownership;
mod periods;
mod pressure;
mod reports;
mod schedule;
mod sites;
mod tool;
mod unmounted;

pub use reports::{LiveReports, ReportsOnly, Side, describe, racy_places, report_from_tool};
pub use tool::RaceDetector;
