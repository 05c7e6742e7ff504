//! Runs the real tools on what Derny writes for them: `derny-lab`, perf, GDB and Chromium.

#[path = "../oracle/mod.rs"]
mod oracle;

mod browser;
mod build_tools;
mod crash_logs;
mod folder;
mod manual;
mod pages;
mod profilers;

use folder::{DERNY, Folder, LAB, assert_in_order};
