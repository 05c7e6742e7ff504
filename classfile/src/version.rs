//! The first major version of the class-file format for each Java release that changed its rules.

pub const JAVA_1: u16 = 45;
pub const JAVA_4: u16 = 48;
pub const JAVA_5: u16 = 49;
pub const JAVA_6: u16 = 50;
pub const JAVA_7: u16 = 51;
pub const JAVA_8: u16 = 52;
pub const JAVA_9: u16 = 53;
pub const JAVA_11: u16 = 55;
pub const JAVA_12: u16 = 56;
pub const JAVA_16: u16 = 60;
pub const JAVA_17: u16 = 61;
pub const JAVA_25: u16 = 69;
pub const JAVA_28: u16 = 72;

/// The minor version of a file that uses preview features.
pub const PREVIEW_MINOR: u16 = 0xFFFF;
/// The major and minor version of the files of JEP 401.
pub const VALUE_CLASSES: (u16, u16) = (JAVA_28, PREVIEW_MINOR);
