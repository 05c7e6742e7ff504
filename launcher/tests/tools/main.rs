//! Runs the real tools on what Derny writes for them: `derny-lab`, perf, GDB and Chromium. Also tries what lies
//! around a run: forked JVMs, the flags of operators, and sparse surroundings.

mod build_tools;
mod crash_logs;
mod flags;
mod forks;
mod jmh_and_jitwatch;
mod manual;
mod pages;
mod profile;
mod profilers;
mod surroundings;
