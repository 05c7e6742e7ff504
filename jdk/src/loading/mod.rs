//! Where classes and modules come from.
//!
//! `image` and `compression` read the JDK's `lib/modules`, `boot_class_path` decides what the boot loader sees,
//! `classes` finds and defines classes for the library, and `modules` takes in the module graph. `entry` reads a folder
//! or a jar, and `marked_values` looks ahead for value classes.

mod boot_class_path;
mod classes;
mod compression;
mod entry;
mod image;
mod marked_values;
mod modules;

pub use boot_class_path::BootClassPath;
pub use classes::define;
pub use image::Image;
pub use marked_values::is_marked_value;
