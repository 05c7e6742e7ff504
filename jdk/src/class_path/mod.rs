//! Reads the bytes of classes from disk. It must not know how a class is defined, and runs no Java.
//!
//! `image` and `compression` read the JDK's `lib/modules`, `entry` reads a folder or a jar, and `boot` decides what the
//! boot loader sees.

mod boot;
mod compression;
mod entry;
mod image;

pub use boot::BootClassPath;
pub use entry::Entry;
pub use image::Image;
