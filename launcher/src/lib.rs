//! A Java virtual machine for x86-64 Linux that is open to experiments.

pub mod command_line;
