//! From bytes to a [`ClassFile`], in two steps.
//!
//! `structure` finds where everything is, and is all that a trusted class pays for. The `check_*` modules then
//! apply the format checks of JVMS 4.8, with the same leniency towards old files as HotSpot.

mod check_attributes;
mod check_members;
mod check_pool;
mod names;
mod structure;

use crate::class::ClassFile;
use crate::reader::{Reader, Truncated};
use crate::version::PREVIEW_MINOR;
use crate::{access, version};

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions {
    /// For boot classes: checks only that the file's parts fit together.
    pub trusted: bool,
    pub newest_major: u16,
    /// Whether files that use preview features are allowed: those of `newest_major`, and value classes.
    pub preview: bool,
}

impl Default for ParseOptions {
    fn default() -> Self {
        ParseOptions { trusted: false, newest_major: version::JAVA_25, preview: false }
    }
}

#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
pub enum FormatError {
    /// A `ClassFormatError`.
    #[error("{0}")]
    Malformed(String),
    /// An `UnsupportedClassVersionError`.
    #[error("{0}")]
    UnsupportedVersion(String),
    /// A `NoClassDefFoundError`: the file describes a module.
    #[error("{0}")]
    NotAClass(String),
}

impl From<Truncated> for FormatError {
    #[cold]
    fn from(_: Truncated) -> Self {
        FormatError::Malformed("Truncated class file".into())
    }
}

type Result<T = ()> = std::result::Result<T, FormatError>;

/// Fails with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::FormatError::Malformed(format!($($message)+)));
        }
    };
}
use require;

const MAGIC: u32 = 0xCAFE_BABE;

impl ClassFile {
    pub fn parse(bytes: Box<[u8]>, options: &ParseOptions) -> Result<ClassFile> {
        require!(i32::try_from(bytes.len()).is_ok(), "Class file of {} bytes is too large", bytes.len());
        let mut reader = Reader::new(&bytes);
        let (magic, minor, major) = (reader.u32()?, reader.u16()?, reader.u16()?);
        require!(magic == MAGIC, "Incompatible magic value {magic} in class file");
        let rest = reader.remaining();
        let pool = structure::read_pool(bytes, rest, major, options.trusted);
        let name = || pool.as_ref().map_or("<Unknown>", |(pool, rest)| structure::peek_name(pool, *rest));
        check_version(major, minor, options, name)?;

        let (pool, rest) = pool?;
        let file = structure::read_class(pool, rest, minor)?;
        if file.access & access::MODULE != 0 {
            let name = file.name();
            return Err(FormatError::NotAClass(format!("{name} is not a class because access_flag ACC_MODULE is set")));
        }
        if !options.trusted {
            check(&file).map_err(|error| FormatError::Malformed(format!("{error} in class file {}", file.name())))?;
        }
        Ok(file)
    }
}

fn check(file: &ClassFile) -> Result {
    let names = names::Names::new(&file.pool);
    check_pool::check(file, &names)?;
    check_members::check(file, &names)?;
    check_attributes::check_class(file, &names)
}

fn check_version<'a>(major: u16, minor: u16, options: &ParseOptions, name: impl Fn() -> &'a str) -> Result {
    // Value classes need nothing of the class library, so they are on offer with any.
    let newest = if (major, minor) == version::VALUE_CLASSES { major } else { options.newest_major };
    let compiled_with =
        |what: &str| format!("{} (class file version {major}.{minor}) was compiled with {what}", name());
    let message = if major < version::JAVA_1 {
        compiled_with("an invalid major version")
    } else if major > newest {
        format!(
            "{} has been compiled by a more recent version of the Java Runtime (class file version {major}.{minor}), \
             this version of the Java Runtime only recognizes class file versions up to {newest}.0",
            name()
        )
    } else if major < version::JAVA_12 || minor == 0 {
        return Ok(());
    } else if minor != PREVIEW_MINOR {
        compiled_with("an invalid non-zero minor version")
    } else if major != newest {
        compiled_with(&format!(
            "preview features that are unsupported. This version of the Java Runtime only recognizes preview \
             features for class file version {newest}.{PREVIEW_MINOR}"
        ))
    } else if !options.preview {
        format!(
            "Preview features are not enabled for {} (class file version {major}.{minor}). \
             Try running with '--enable-preview'",
            name()
        )
    } else {
        return Ok(());
    };
    Err(FormatError::UnsupportedVersion(message))
}
