//! The JDK releases that Derny supports, and what differs between them.
//!
//! Most differences need no entry here. A native method is bound by its name and descriptor, so the tables of natives
//! list each release's form, and a field or method that only some releases have is asked whether it `exists`. This
//! table holds what the library's classes cannot tell.
//!
//! It must not know which release is running; `process` does.

use derny_classfile::version::JAVA_17;

pub struct Release {
    /// The first number of the version.
    pub feature: u32,
    pub newest_class_version: u16,
    pub newest_jni_version: i32,
    /// The version of the function table that `libmanagement` asks for.
    pub management_version: i32,
    /// The module and class that compile and run a source file.
    pub source_launcher: &'static str,
    /// The library wants to be told of source-file mode, and then does not warn of the incubating modules.
    pub announces_source_mode: bool,
    /// Core reflection runs on method handles, provided that these have been initialized before it is used.
    pub reflects_through_handles: bool,
    /// A stack walk gives the size of its buffer, and is told how many frames were filled in. Otherwise it gives the
    /// number of frames that it wants, and is told that again.
    pub stack_walk_counts_frames: bool,
}

const JDK_17: Release = Release {
    feature: 17,
    newest_class_version: JAVA_17,
    newest_jni_version: 10 << 16,
    management_version: 0x2003_0000,
    source_launcher: "jdk.compiler/com.sun.tools.javac.launcher.Main",
    announces_source_mode: false,
    reflects_through_handles: false,
    stack_walk_counts_frames: false,
};

const JDK_21: Release = Release {
    feature: 21,
    newest_class_version: JAVA_17 + 4,
    newest_jni_version: 21 << 16,
    management_version: 0x2004_0000,
    reflects_through_handles: true,
    ..JDK_17
};

const JDK_25: Release = Release {
    feature: 25,
    newest_class_version: JAVA_17 + 8,
    newest_jni_version: 24 << 16,
    source_launcher: "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher",
    announces_source_mode: true,
    stack_walk_counts_frames: true,
    ..JDK_21
};

static SUPPORTED: [Release; 3] = [JDK_17, JDK_21, JDK_25];

/// Ends each message about a missing or unfit JDK.
pub const ADVICE: &str = "Derny needs the class library of OpenJDK 17, 21 or 25. Install one (on Debian or Ubuntu: \
    sudo apt-get install openjdk-17-jdk-headless), or name its folder with --jdk=DIR or JAVA_HOME.";

impl Release {
    /// The release with a version such as `17.0.15` or `17-ea`, if it is supported.
    pub fn with_version(version: &str) -> Option<&'static Release> {
        let feature: u32 = version.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()?;
        SUPPORTED.iter().find(|release| release.feature == feature)
    }
}
