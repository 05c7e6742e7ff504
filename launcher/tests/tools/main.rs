//! Runs the real tools on what Derny writes for them: `derny-lab`, perf, GDB and Chromium. Also tries what lies
//! around a run: forked JVMs, the flags of operators, and sparse surroundings.

#[path = "../oracle/mod.rs"]
mod oracle;

mod browser;
mod build_tools;
mod crash_logs;
mod flags;
mod folder;
mod forks;
mod manual;
mod pages;
mod profilers;
mod surroundings;

use folder::{DERNY, Folder, LAB, assert_in_order};
