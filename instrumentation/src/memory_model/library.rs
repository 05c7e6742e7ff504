//! What an access means. The class of the method that makes it decides, since the class library races on purpose.

use derny_classfile::{Kind, access};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Application,
    /// Library code that is not thread-safe, and works on the application's behalf.
    Checked,
    /// Library code that may be thread-safe. Only its accesses to arrays are checked, as those may be the application's.
    Handling,
    /// It publishes with plain stores next to a fence or an atomic operation, so those count as edges.
    Ordering,
    /// It has no probes, and passes the blame for an access on to its caller.
    Plumbing,
    Trusted,
}

use Role::{Application, Checked, Handling, Ordering, Plumbing, Trusted};
use derny_vm::base::options::matches_wildcards as matches;
use derny_vm::probes::Mode;

/// For JDK 17, 21 and 25; a row for a class that a release lacks does no harm there. The first row that matches a
/// class's internal name counts, and classes that none matches are handling.
const CLASSES: &[(&str, Role)] = &[
    ("java/util/concurrent/*", Ordering),
    ("java/lang/ClassValue*", Ordering),
    ("java/util/stream/*", Plumbing),
    ("java/lang/Iterable", Plumbing),
    ("java/lang/invoke/*", Plumbing),
    ("java/lang/reflect/*", Plumbing),
    ("jdk/internal/reflect/*", Plumbing),
    ("jdk/internal/misc/Unsafe", Plumbing),
    ("sun/misc/Unsafe", Plumbing),
    ("java/lang/StringBuilder", Checked),
    ("java/lang/AbstractStringBuilder", Checked),
    ("java/lang/StringBuffer", Handling),
    ("java/lang/Character", Handling),
    ("java/lang/*", Trusted),
    ("jdk/internal/util/ArraysSupport", Checked),
    ("jdk/internal/misc/ScopedMemoryAccess", Checked),
    ("jdk/internal/util/ByteArray*", Handling),
    ("jdk/internal/foreign/*", Handling),
    ("jdk/internal/*", Trusted),
    ("sun/invoke/*", Trusted),
    ("sun/reflect/*", Trusted),
    // Collections and formats.
    ("java/util/regex/Matcher", Checked),
    ("java/util/zip/Adler32", Checked),
    ("java/util/zip/CRC32*", Checked),
    ("java/util/zip/*putStream", Checked),
    ("java/util/*/*", Handling),
    ("java/util/Locale*", Trusted),
    ("java/util/*ResourceBundle*", Trusted),
    ("java/util/Currency*", Trusted),
    ("java/util/ServiceLoader*", Trusted),
    ("java/util/Properties*", Trusted),
    ("java/util/*TimeZone", Trusted),
    ("java/util/Timer*", Trusted),
    ("java/util/TaskQueue", Trusted),
    ("java/util/*", Checked),
    ("java/text/*/*", Trusted),
    ("java/text/*", Checked),
    // Buffers, coders and streams.
    ("java/nio/charset/Charset*coder", Checked),
    ("java/nio/*/*", Handling),
    ("java/nio/*Buffer*", Checked),
    ("sun/nio/cs/*$*coder", Checked),
    ("java/io/Data*putStream", Checked),
    ("java/io/Object*putStream*", Checked),
    ("java/io/PushbackInputStream", Checked),
    ("java/io/StreamTokenizer", Checked),
    // Digests and ciphers.
    ("java/security/MessageDigest*", Checked),
    ("java/security/Signature*", Checked),
    ("sun/security/provider/DigestBase", Checked),
    ("sun/security/provider/ByteArrayAccess*", Checked),
    ("sun/security/provider/MD*", Checked),
    ("sun/security/provider/SHA*", Checked),
    ("javax/crypto/Cipher*", Checked),
    ("javax/crypto/Mac*", Checked),
    ("com/sun/crypto/provider/*Key", Handling),
    ("com/sun/crypto/provider/*", Checked),
    // Parsers. A compiled schema or style sheet may be shared.
    ("com/sun/org/apache/xerces/internal/impl/dv/*", Handling),
    ("com/sun/org/apache/xerces/internal/impl/xs/*", Handling),
    ("com/sun/org/apache/xerces/internal/impl/xpath/*", Handling),
    ("com/sun/org/apache/xerces/internal/jaxp/validation/*Schema", Handling),
    ("com/sun/org/apache/xerces/internal/utils/*", Handling),
    ("com/sun/org/apache/xerces/*", Checked),
    ("com/sun/org/apache/xalan/internal/xsltc/trax/TransformerImpl", Checked),
    ("com/sun/org/apache/xpath/*", Checked),
    ("com/sun/xml/internal/stream/*", Checked),
    ("javax/xml/parsers/*", Checked),
    // User interfaces.
    ("javax/swing/RepaintManager*", Handling),
    ("javax/swing/Swing*", Handling),
    ("javax/swing/Timer*", Handling),
    ("javax/swing/UI*", Handling),
    ("javax/swing/*", Checked),
    ("java/awt/Component", Checked),
    ("java/awt/Container", Checked),
    ("java/awt/Dimension", Checked),
    ("java/awt/Point", Checked),
    ("java/awt/Rectangle", Checked),
    ("java/awt/geom/*", Checked),
];

/// The methods of components that any thread may call.
const SAFE_IN_ANY_THREAD: &[&str] = &["repaint", "revalidate", "invalidate"];

/// Fields of checked classes that are filled in on first use, by whichever thread comes.
const CACHES: &[&str] = &[
    "keySet",
    "values",
    "entrySet",
    "entrySetView",
    "navigableKeySet",
    "navigableKeySetView",
    "descendingMap",
    "descendingMapView",
    // `DecimalFormatSymbols`, since 21.
    "hashCode",
];

/// JaCoCo's agent reads the arrays that instrumented code writes to, and neither side minds a race.
const JACOCO_AGENT: &str = "org/jacoco/agent/rt/";
pub const JACOCO_DATA: &str = "$jacocoData";

/// What a thread reads between this method and its next use of the lock races by design, and is thrown away.
pub const OPTIMISTIC_READ: &str = "tryOptimisticRead";
pub const STAMPED_LOCK: &str = "java/util/concurrent/locks/StampedLock";

/// The methods of `ForkJoinTask` that hand a task on from inside another, and that run one inside another.
pub const FORKING: &str = "fork";
pub const NESTED_TASK: &str = "doExec";
pub const FORK_JOIN_TASK: &str = "java/util/concurrent/ForkJoinTask";

/// The name of a lambda's host, and that of any other class as it is.
pub fn host_name(class: &str) -> &str {
    class.split_once("$$Lambda").map_or(class, |(host, _)| host)
}

/// Whether instances of the class lead to nothing that is checked.
pub fn is_leaf(class: &str) -> bool {
    let name = class.strip_prefix("java/lang/").unwrap_or_default();
    matches!(
        name,
        "String" | "Class" | "Integer" | "Long" | "Short" | "Byte" | "Character" | "Boolean" | "Float" | "Double"
    )
}

impl Role {
    /// The role of a method, in a class of the library's that has this role.
    pub fn of_method(self, class: &str, name: &str, descriptor: &str) -> Role {
        // Only these may be given an array of the application's. The others work on a string's own bytes.
        let takes_array = || descriptor.contains("[C") || class == "java/lang/String" && name.starts_with("decode");
        match self {
            Trusted if class.starts_with("java/lang/String") && takes_array() => Handling,
            Checked if SAFE_IN_ANY_THREAD.contains(&name) => Handling,
            _ => self,
        }
    }

    /// `class` is a name in internal form. `is_selected` says whether `--probes-in` includes its host.
    pub fn of(class: &str, is_in_jdk: bool, is_selected: impl FnOnce(&str) -> bool) -> Role {
        let class = host_name(class);
        match is_in_jdk {
            true => CLASSES.iter().find(|row| matches(row.0, class)).map_or(Handling, |row| row.1),
            false if is_selected(class) && !class.starts_with(JACOCO_AGENT) => Application,
            false => Trusted,
        }
    }

    pub fn checks(self) -> bool {
        matches!(self, Application | Checked)
    }

    /// Whether the reads of a final field that such a class declares are followed.
    pub fn freezes(self, descriptor: &str) -> bool {
        let class = descriptor.strip_prefix('L').and_then(|rest| rest.strip_suffix(';'));
        match self {
            Application | Checked => !class.is_some_and(is_leaf),
            Handling => descriptor.ends_with("Ljava/lang/Object;") || descriptor.starts_with("Ljava/util/"),
            _ => false,
        }
    }

    /// What becomes of an access by such a class to `field`, or else to an element.
    pub fn treatment(self, kind: Kind, mode: Mode, field: Option<FieldTraits>) -> Treatment {
        let is_lazy = kind == Kind::Reference && mode == Mode::Plain;
        let lazy = if is_lazy { Treatment::Lazy } else { Treatment::Ignored };
        match (self, field) {
            (Plumbing | Trusted, _) => Treatment::Ignored,
            (_, Some(field)) if field.flags & access::FINAL != 0 => {
                let is_frozen = kind == Kind::Reference && field.flags & access::STATIC == 0 && field.is_frozen;
                if is_frozen { Treatment::FinalReference } else { Treatment::Final }
            }
            (_, Some(field)) if field.name == JACOCO_DATA => Treatment::Ignored,
            (Ordering, _) => lazy,
            (Handling, Some(_)) => Treatment::Ignored,
            (Checked | Handling, _) if mode != Mode::Plain => Treatment::Ignored,
            (_, Some(field)) if field.races_on_purpose => lazy,
            (Checked, Some(field)) if field.flags & access::STATIC != 0 || CACHES.contains(&field.name) => lazy,
            _ => Treatment::Checked,
        }
    }
}

#[derive(Clone, Copy)]
pub struct FieldTraits<'a> {
    pub name: &'a str,
    /// As in a class file.
    pub flags: u16,
    /// See [`Role::freezes`].
    pub is_frozen: bool,
    /// By an annotation or a suppression, or as a cache of the library's.
    pub races_on_purpose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Checked,
    /// A store releases, and a load acquires.
    Lazy,
    /// Its reader may be excused from races on what it leads to.
    FinalReference,
    Final,
    Ignored,
}
