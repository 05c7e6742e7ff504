//! The API in programs that are run as source files, without a tool.

use std::fs;

use harness::{Invocation, newest_jdk};
use libtest_mimic::Failed;

use crate::fixtures::{self, Run};

/// Runs `Main.java` of these files, with the fixtures as its class path, and checks that it leaves no temporary file.
/// Of the names that `TMPDIR` may have, only `tmp` exists.
fn run(files: &[(&str, &str)], temporary: &'static str) -> Result<Run, Failed> {
    let folder = tempfile::tempdir()?;
    files.iter().try_for_each(|(name, source)| fs::write(folder.path().join(name), source))?;
    fs::create_dir(folder.path().join("tmp"))?;
    std::os::unix::fs::symlink(fixtures::folder()?, folder.path().join("classes"))?;
    let invocation = Invocation {
        folder: Some(folder.path().into()),
        variables: vec![("TMPDIR", temporary)],
        ..Invocation::new(vec!["-cp", "classes", "-Dgiven=1", "Main.java"])
    };
    let run = Run::of(harness::derny().as_ref(), &invocation)?;
    run.check(fs::read_dir(folder.path().join("tmp"))?.next().is_none(), "a temporary file is left")
}

pub fn see_the_api_however_they_spell_it() -> Result<(), Failed> {
    let source = r#"
        import \u0064erny.*;
        import derny/* split */.probe.Counters;
        public class Main {
            @Value record Pair(int first, int second) {}
            static int sum(@NonNull Pair pair) { return pair.first + pair.second; }
            public static void main(String[] args) {
                int space = Counters.register(1);
                Counters.add(space, 0, sum(new Pair(1, 2)));
                System.out.println(Counters.get(space, 0) + " " + Pair.class.isAnnotationPresent(Value.class));
                System.out.println(Loop.class);
            }
        }"#;
    run(&[("Main.java", source)], "tmp")?.ends_with(0, "3.0 true\nclass Loop\n").map(drop)
}

pub fn see_the_settings_that_they_were_given() -> Result<(), Failed> {
    let source = r#"
        class Main {
            public static void main(String[] args) {
                System.out.println(System.getProperty("env.class.path") + " " + System.getProperty("java.class.path"));
                System.out.println(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments());
                System.out.println(Loop.class + " " + System.getProperties().toString().contains("derny-api"));
            }
        }"#;
    let expected = "null classes\n[-Dgiven=1, --add-modules=ALL-DEFAULT]\nclass Loop false\n";
    ["tmp", "missing"].into_iter().try_for_each(|temporary| {
        run(&[("Main.java", source)], temporary)?.ends_with(0, expected)?.reports(&[]).map(drop)
    })
}

/// The launcher of 25 compiles further files while the program runs.
pub fn see_the_api_in_further_files() -> Result<(), Failed> {
    let main = "class Main { public static void main(String[] args) { System.out.println(Pair.isValue()); } }";
    let pair = "@derny.Value record Pair(int first, int second) {
        static boolean isValue() { return Pair.class.isAnnotationPresent(derny.Value.class); }
    }";
    newest_jdk::run(|| run(&[("Main.java", main), ("Pair.java", pair)], "tmp")?.ends_with(0, "true\n").map(drop))
}
