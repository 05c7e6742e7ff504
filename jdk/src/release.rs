//! The JDK releases that Derny supports, and what differs between them.

pub struct Release {
    /// The first number of the version.
    pub feature: u32,
    pub newest_class_version: u16,
}

static SUPPORTED: [Release; 1] = [Release { feature: 17, newest_class_version: derny_classfile::version::JAVA_17 }];

/// Ends each message about a missing or unfit JDK.
pub const ADVICE: &str = "Derny needs the class library of OpenJDK 17. Install it (on Debian or Ubuntu: \
    sudo apt-get install openjdk-17-jdk-headless), or name its folder with --jdk=DIR or JAVA_HOME.";

impl Release {
    /// The release with a version such as `17.0.15` or `17-ea`, if it is supported.
    pub fn with_version(version: &str) -> Option<&'static Release> {
        let feature: u32 = version.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()?;
        SUPPORTED.iter().find(|release| release.feature == feature)
    }
}
