//! Ordinary command lines, and some mistaken ones. They run in the folder that `launcher_files` builds.

use harness::{Invocation, cache, newest_jdk};
use libtest_mimic::{Failed, Trial};

use crate::launcher_files::{self, ODD_FOLDER};

/// One case a line, so that the list reads as a table. `SHOW` runs a class that prints what it was given.
#[rustfmt::skip]
fn cases() -> Vec<Case> {
    vec![
        case("cp", "SHOW a b"),
        case("classpath", "-classpath missing:classes:lib/dep.jar app.Show"),
        case("class_path_equals", "--class-path=classes:lib/dep.jar app/Show"),
        case("last_cp_wins", "-cp lib/dep.jar SHOW"),
        case("default_cp", "app.Show").inside("classes"),
        case("wildcard", "-cp 'classes:lib/*' app.Show"),
        case("env_classpath", "app.Show").variable("CLASSPATH", "classes:lib/*"),
        case("cp_beats_env", "SHOW").variable("CLASSPATH", "lib/dep.jar"),
        case("jar", "-jar app.jar -cp x --help"),
        case("jar_ignores_cp", "-cp classes -jar ../app.jar").inside("lib"),
        case("jar_add_opens", "-jar opens.jar"),
        case("jar_multi_release", "-cp classes:multi.jar app.Show"),
        case("jar_without_main", "-jar lib/dep.jar").fails_with("lib/dep.jar"),
        case("jar_missing", "-jar absent.jar").fails_with("absent.jar"),
        case("jar_corrupt", "-jar lf.args").fails_with("lf.args"),
        case("argfile", "@lf.args tail @lf.args"),
        case("argfile_crlf", "@crlf.args tail"),
        case("argfile_missing", "@absent.args").fails_with("absent.args"),
        case("tool_options", "-Dt.b=line SHOW").variable("JAVA_TOOL_OPTIONS", "-Dt.a=1 -Dt.b='x y' -ea"),
        case("jdk_java_options", "app.Show").variable("JDK_JAVA_OPTIONS", "-cp classes \"-Dt.a=x y\""),
        case("last_options", "-Dt.a=line SHOW").variable("_JAVA_OPTIONS", "-Dt.a=1").stderr_has("Picked up"),
        case("properties", "-Dt.a=1 -Dt.a=2 -Dt.empty -Dt.eq=a=b '-Dt.sp=x y' -Dt.u=é日 SHOW"),
        case("locale", "-Duser.language=de -Duser.country=DE -Dfile.encoding=ISO-8859-1 SHOW"),
        case("ea", "-ea SHOW"),
        case("ea_package", "-enableassertions:app... SHOW"),
        case("da_class", "-ea -da:app.Show -esa SHOW"),
        case("add_opens", "--add-opens java.base/java.lang=ALL-UNNAMED SHOW"),
        case("sizes", "-server -Xms16m -Xmx1G -Xss2048k -Xshare:auto SHOW"),
        case("common_xx", "-XX:+UseSerialGC -XX:MaxMetaspaceSize=256m -XX:-UsePerfData SHOW"),
        case("ignore_unknown_xx", "-XX:+IgnoreUnrecognizedVMOptions -XX:+NoSuchThing SHOW"),
        case("bad_size", "-Xmx12q SHOW").fails_with("-Xmx12q"),
        case("bad_option", "--no-such-option SHOW").fails_with("--no-such-option"),
        case("boot_append", "-Xbootclasspath/a:lib/dep.jar SHOW"),
        case("old_sizes", "-ms16m -mx0x40M -ss2m -verify -noclassgc -Xdiag SHOW"),
        case("options_files", "-XX:Flags=flags.txt -XX:VMOptionsFile=vm.options -Dt.b=line SHOW"),
        case("options_file_missing", "-XX:VMOptionsFile=absent.options SHOW").fails_with("absent.options"),
        case("refused_percentage", "-XX:MaxRAMPercentage=101 SHOW").fails_with("MaxRAMPercentage"),
        case("extension_folders", "-Djava.ext.dirs=lib SHOW").prints_nothing().fails_with("java.ext.dirs"),
        case("list_modules", "-p mods --list-modules SHOW"),
        case("describe_module", "-p mods -d demo").prints("requires java.logging"),
        case("describe_missing_module", "--describe-module=absent").status(1),
        case("validate_modules", "-p mods --validate-modules"),
        case("validate_shadowed_module", "-p mods:mods/demo --validate-modules"),
        case("dry_run", "--dry-run SHOW"),
        case("dry_run_missing_class", "--dry-run -cp classes app.Absent").fails_with("app.Absent"),
        case("show_settings", "-Xmx1g -XshowSettings:vm SHOW").stderr_has("Max. Heap Size: 1.00G"),
        case("module", "-p mods -m demo/demo.Main a"),
        case("module_long", "--module-path=mods:lib --add-modules dep --module demo/demo.Main"),
        case("source_file", "-Dt.a=1 src/app/Show.java a 'b c'"),
        case("source_script", "--source 17 script x"),
        case("source_error", "Broken.java").fails_with("Broken.java:1"),
        case("odd_arguments", "SHOW '' ' ' 'a b' 'q\"q' '*' é 日本語 😀 -Dt.no=1"),
        case("odd_path", "-cp 'dir é 日本/classes' app.Show"),
        case("odd_cwd", "-jar 'my app.jar'").inside(ODD_FOLDER),
        case("missing_class", "-cp classes app.Absent").fails_with("app.Absent"),
        case("missing_main", "-cp lib/dep.jar dep.Dep").fails_with("dep.Dep"),
        case("inherited_main", "-cp classes 'app.Show$Heir'"),
        case("no_arguments", "").fails_with("-jar"),
        case("exit", "SHOW exit 42").status(42),
        case("exit_wraps", "SHOW exit -2").status(254),
        case("halt", "SHOW halt 7").status(7),
        case("uncaught", "SHOW throw").fails_with("\"main\" java.lang.IllegalStateException: boom"),
        case("sigterm", "SHOW term").status(143),
        case("stdin", "SHOW cat").stdin("one\r\ntwö\n\0last".repeat(9000)),

        // Where Derny does more than java, or speaks for itself.
        case("derny_jar", "app.jar a").like_java("-jar app.jar a"),
        case("derny_class_file", "classes/app/Show.class a").like_java("SHOW a"),
        case("derny_class_file_misplaced", "Show.class").prints_nothing().fails_with("app/Show.class"),
        case("derny_argfile_bom", "@bom.args").like_java("SHOW"),
        case("derny_options", "SHOW").variable("DERNY_OPTIONS", "-Dt.a=1").like_java("-Dt.a=1 SHOW"),
        case("derny_version", "-version").prints_nothing().stderr_has("Derny"),
        case("derny_version_on_stdout", "--version").prints("Derny"),
        case("derny_help", "--help").prints("Usage: derny"),
        case("derny_extra_help", "-X").prints("-XX:-PrintCompilation"),
        case("derny_mistyped_flag", "-XX:+PrintCompilaton SHOW").prints_nothing().fails_with("-XX:+PrintCompilation"),
        case("derny_wrong_jdk", "--jdk=no-jdk-here SHOW").prints_nothing().fails_with("no-jdk-here"),
        case("derny_no_jdk", "SHOW").variable("JAVA_HOME", "").variable("PATH", "")
            .prints_nothing().fails_with("openjdk-17"),
        case("derny_example", "EXAMPLE reader").prints("Hello, reader, from "),
    ]
}

pub fn trials() -> Vec<Trial> {
    let trials = |case: Case| newest_jdk::on_both(format!("launcher::{}", case.name), move || case.check());
    cases().into_iter().flat_map(trials).collect()
}

#[derive(Clone)]
struct Case {
    name: &'static str,
    line: &'static str,
    folder: &'static str,
    surroundings: Invocation,
    status: i32,
    stdout: Stdout,
    stderr_has: &'static str,
}

#[derive(Clone)]
enum Stdout {
    /// What `java` prints for this command line.
    LikeJava(&'static str),
    Has(&'static str),
    Empty,
}

fn case(name: &'static str, line: &'static str) -> Case {
    let surroundings = Invocation::default();
    Case { name, line, folder: "", surroundings, status: 0, stdout: Stdout::LikeJava(line), stderr_has: "" }
}

impl Case {
    fn inside(self, folder: &'static str) -> Self {
        Self { folder, ..self }
    }

    fn variable(mut self, name: &'static str, value: &'static str) -> Self {
        self.surroundings.variables.push((name, value));
        self
    }

    fn stdin(mut self, text: String) -> Self {
        self.surroundings.stdin = text.into_bytes();
        self
    }

    fn status(self, status: i32) -> Self {
        Self { status, ..self }
    }

    fn stderr_has(self, stderr_has: &'static str) -> Self {
        Self { stderr_has, ..self }
    }

    fn fails_with(self, text: &'static str) -> Self {
        self.status(1).stderr_has(text)
    }

    fn like_java(self, line: &'static str) -> Self {
        Self { stdout: Stdout::LikeJava(line), ..self }
    }

    fn prints(self, text: &'static str) -> Self {
        Self { stdout: Stdout::Has(text), ..self }
    }

    fn prints_nothing(self) -> Self {
        Self { stdout: Stdout::Empty, ..self }
    }

    fn invocation(&self, line: &str) -> Result<Invocation, Failed> {
        let words = shlex::split(&line.replace("SHOW", "-cp classes app.Show")).ok_or("a quote is not closed")?;
        let example = crate::test_programs().join("examples/Hello.java");
        let arguments = words.iter().map(|word| word.replace("EXAMPLE", &example.to_string_lossy())).collect();
        let folder = Some(launcher_files::folder()?.join(self.folder));
        Ok(Invocation { arguments, folder, ..self.surroundings.clone() })
    }

    fn check(&self) -> Result<(), Failed> {
        let invocation = self.invocation(self.line)?;
        let got = invocation.run_derny(60)?;
        let expected = match self.stdout {
            Stdout::LikeJava(line) => cache::java_output(&self.invocation(line)?, self.status)?,
            Stdout::Has(text) if got.stdout.contains(text) => got.stdout.clone(),
            Stdout::Has(text) => format!("…{text}…"),
            Stdout::Empty => String::new(),
        };
        let mut problems = harness::differences(&got, self.status, &expected);
        if !got.stderr.contains(self.stderr_has) {
            problems.push(format!("stderr lacks {:?}", self.stderr_has));
        }
        harness::verdict(problems, &invocation, &got)
    }
}
