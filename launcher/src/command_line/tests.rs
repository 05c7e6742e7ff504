use std::fs;
use std::os::unix::ffi::OsStringExt;

use derny_vm::base::log::{Destination, Topic};
use derny_vm::base::options::{Directive, Flags, MethodPattern, Tier, Verification};

use super::*;

fn parse_with(line: &str, variables: &[(&str, &str)]) -> Result<Command, UsageError> {
    let args = shlex::split(line).unwrap().into_iter().map(OsString::from).collect();
    let variable = &|name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into());
    parse(args, variable, ToolOptions::default())
}

fn accepted(line: &str) -> Command {
    parse_with(line, &[]).unwrap()
}

#[track_caller]
fn assert_refused(line: &str, expected: &str) {
    let message = parse_with(line, &[]).unwrap_err().to_string();
    assert!(message.contains(expected), "{line}: {message}");
}

fn run(target: Target, arguments: &[&str]) -> Action {
    Action::Run { target, arguments: arguments.iter().map(OsString::from).collect() }
}

/// A folder that holds the given files, and its path.
fn folder(files: &[(&str, &[u8])]) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let path = folder.path().to_str().unwrap().to_owned();
    (folder, path)
}

#[test]
fn words_after_the_program_are_its_arguments() {
    let command = accepted("-cp a -cp b:c app.Main -cp @x --help");
    assert_eq!(command.action, run(Target::Class("app.Main".into()), &["-cp", "@x", "--help"]));
    assert_eq!(command.property("java.class.path"), Some("b:c"));
    assert_eq!(command.property("sun.java.launcher"), Some("SUN_STANDARD"));
}

#[test]
fn arguments_keep_bytes_that_are_not_utf8() {
    let odd = OsString::from_vec(vec![0xff, b'x']);
    let command = parse(vec!["Main".into(), odd.clone()], &|_| None, ToolOptions::default()).unwrap();
    assert_eq!(command.action, Action::Run { target: Target::Class("Main".into()), arguments: vec![odd] });
}

#[test]
fn the_class_path_falls_back_on_the_variable_and_then_the_current_folder() {
    let class_path =
        |line, variables| parse_with(line, variables).unwrap().property("java.class.path").map(String::from);
    assert_eq!(class_path("-cp a Main", &[("CLASSPATH", "b")]).unwrap(), "a");
    assert_eq!(class_path("-Djava.class.path=a Main", &[("CLASSPATH", "b")]).unwrap(), "a");
    assert_eq!(class_path("Main", &[("CLASSPATH", "b")]).unwrap(), "b");
    assert_eq!(class_path("Main", &[]).unwrap(), ".");
    assert_eq!(class_path("-m demo", &[]).unwrap(), "");
    assert_eq!(class_path("-cp a -jar -Xint app.jar", &[]).unwrap(), "app.jar");
}

#[test]
fn a_wildcard_stands_for_the_jars_of_a_folder() {
    let (_folder, root) = folder(&[("b.jar", b""), ("a.JAR", b""), ("c.zip", b""), ("empty/x", b"")]);
    let command = accepted(&format!("-cp 'x:{root}/*:{root}/empty/*:{root}/b*' Main"));
    let expected = format!("x:{root}/a.JAR:{root}/b.jar:{root}/empty/*:{root}/b*");
    assert_eq!(command.property("java.class.path"), Some(expected.as_str()));
}

#[test]
fn a_file_is_run_according_to_its_suffix() {
    assert_eq!(accepted("lib/app.jar x").action, run(Target::Jar("lib/app.jar".into()), &["x"]));
    assert_eq!(accepted("org.example.jar").action, run(Target::Class("org.example.jar".into()), &[]));
    let source = accepted("src/A.java x");
    assert_eq!(source.action, run(Target::SourceFile("src/A.java".into()), &["src/A.java", "x"]));
    assert_eq!(source.property("jdk.module.addmods.0"), Some("ALL-DEFAULT"));
    let script = accepted("--source 17 script");
    assert_eq!(script.action, run(Target::SourceFile("script".into()), &["script"]));
    assert_eq!(script.property("jdk.internal.javac.source"), Some("17"));
}

#[test]
fn a_class_file_brings_its_own_class_path() {
    let class: &[u8] =
        b"\xca\xfe\xba\xbe\0\0\0\x3d\0\x05\x01\0\x07pkg/Foo\x07\0\x01\x01\0\x10java/lang/Object\x07\0\x03\
        \0\x21\0\x02\0\x04\0\0\0\0\0\0\0\0";
    let (_folder, root) = folder(&[("out/pkg/Foo.class", class), ("Foo.class", class), ("Bad.class", b"text")]);
    let command = accepted(&format!("-cp lib.jar {root}/out/pkg/Foo.class x"));
    assert_eq!(command.action, run(Target::Class("pkg.Foo".into()), &["x"]));
    assert_eq!(command.property("java.class.path"), Some(format!("{root}/out:lib.jar").as_str()));
    assert_refused(&format!("{root}/Foo.class"), "must end in pkg/Foo.class");
    assert_refused(&format!("{root}/Bad.class"), "not a valid class file");
    assert_refused(&format!("{root}/Absent.class"), "Absent.class: No such file");
}

#[test]
fn module_options_become_properties() {
    let command = accepted("-p mods --add-opens a/b=c --add-opens=d/e=f --patch-module m=x -m demo/demo.Main y");
    assert_eq!(command.action, run(Target::Module("demo/demo.Main".into()), &["y"]));
    for (key, value) in
        [("path", "mods"), ("addopens.0", "a/b=c"), ("addopens.1", "d/e=f"), ("patch.0", "m=x"), ("main", "demo")]
    {
        assert_eq!(command.property(&format!("jdk.module.{key}")), Some(value));
    }
    assert_refused("--add-opens -ea Main", "--add-opens needs a value");
}

#[test]
fn variables_surround_the_command_line() {
    let variables = [
        ("JAVA_TOOL_OPTIONS", "-Da=tool -Db='x y'"),
        ("JDK_JAVA_OPTIONS", "-cp \"my classes\" -Da=jdk"),
        ("DERNY_OPTIONS", "-Xint"),
        ("_JAVA_OPTIONS", "-Dc=last"),
    ];
    let command = parse_with("-server -Dc=line -noverify -p m Main", &variables).unwrap();
    let expected =
        ["-Da=tool", "-Db=x y", "-Da=jdk", "-Xint", "-Dc=line", "-Xverify:none", "--module-path=m", "-Dc=last"];
    assert_eq!(command.vm_arguments, expected);
    assert_eq!(["a", "c", "java.class.path"].map(|key| command.property(key).unwrap()), ["jdk", "last", "my classes"]);
    assert_eq!(command.notes.len(), 3);
    assert_eq!(command.notes[2], "Picked up _JAVA_OPTIONS: -Dc=last");
}

#[test]
fn a_variable_holds_only_options() {
    for (text, expected) in [("Main", "Main belongs on"), ("-version", "-version belongs on"), ("-Da='b", "quote")] {
        let message = parse_with("Main", &[("JDK_JAVA_OPTIONS", text)]).unwrap_err().to_string();
        assert!(message.contains("JDK_JAVA_OPTIONS") && message.contains(expected), "{message}");
    }
}

#[test]
fn argument_files_have_comments_quotes_and_continuations() {
    let text = "# note\na\\b \"c d\"e '' \"one\\\n    two\\t\" 'open\n\"it's #1\" # more\nlast";
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let expected = ["a\\b", "c de", "", "onetwo\t", "open", "it's #1", "last"];
        assert_eq!(words::split_argument_file(text.as_bytes()), expected);
    }
}

#[test]
fn argument_files_are_expanded_once_and_only_before_the_program() {
    let (_folder, root) = folder(&[("a", b"\xef\xbb\xbf-ea Main @b"), ("empty", b""), ("wide", b"\xff\xfe-\0")]);
    assert_eq!(
        accepted(&format!("@{root}/empty @{root}/a @c")).action,
        run(Target::Class("Main".into()), &["@b", "@c"])
    );
    assert_eq!(accepted("@@Main").action, run(Target::Class("@Main".into()), &[]));
    assert_eq!(accepted("--disable-@files @Main").action, run(Target::Class("@Main".into()), &[]));
    assert_refused(&format!("@{root}/absent"), "absent: No such file");
    assert_refused(&format!("@{root}/wide"), "UTF-16");
}

#[test]
fn sizes_have_units_and_limits() {
    let options = accepted("-Xms16m -Xmx1G -Xss2048k Main").options;
    assert_eq!((options.flags.initial_heap, options.flags.max_heap, options.stack_size), (16 << 20, 1 << 30, 2 << 20));
    assert_eq!(accepted("-XX:ThreadStackSize=512 Main").options.stack_size, 512 << 10);
    assert_refused("-Xmx12q Main", "-Xmx12q: expected a whole number");
    assert_refused("-Xmx Main", "-Xmx: expected a whole number");
    assert_refused("-Xmx99999999999999t Main", "too large");
    assert_refused("-XX:MaxHeapSize=253g Main", "at most 252g");
    assert_refused("-Xmx512 Main", "at least 2m");
    assert_refused("-Xms2g -Xmx1g Main", "larger than the maximum");
    assert_refused("-Xss1k Main", "136k");
}

#[test]
fn the_last_execution_mode_wins() {
    let mode = |flags: &str| {
        let options = accepted(&format!("{flags} Main")).options;
        (options.highest_tier, options.compile_at_first_call, options.flags.background_compilation)
    };
    assert_eq!(mode("-Xcomp -Xint -XX:TieredStopAtLevel=4"), (Tier::Interpreter, false, true));
    assert_eq!(mode("-Xint -Xmixed -Xbatch"), (Tier::Optimized, false, false));
    assert_eq!(mode("-XX:TieredStopAtLevel=3 -Xcomp"), (Tier::Baseline, true, false));
    assert_refused("-XX:TieredStopAtLevel=5 Main", "0 to 4");
}

#[test]
fn flags_are_checked_against_their_type() {
    let flags = accepted("-XX:+ScavengeALot -XX:StressInterval=1k -XX:CompileThresholdScaling=0.5 Main").options.flags;
    assert_eq!((flags.scavenge_a_lot, flags.stress_interval, flags.compile_threshold_scaling), (true, 1024, 0.5));
    assert_refused("-XX:ScavengeALot=true Main", "write -XX:+ScavengeALot");
    assert_refused("-XX:+StressInterval Main", "write -XX:StressInterval=");
    assert_refused("-XX:CompileThresholdScaling=NaN Main", "not negative");
}

#[test]
fn compile_commands_take_both_pattern_styles() {
    let line = "-XX:CompileCommand=quiet -XX:CompileCommand=exclude,a.b.C::run* -XX:CompileCommand=tier,*b/C.*,1 Main";
    let pattern = |class: &str, method: &str| MethodPattern::new(class, method);
    assert_eq!(
        accepted(line).options.compile_commands,
        [(Directive::Exclude, pattern("a/b/C", "run*")), (Directive::Hold(Tier::Baseline), pattern("*b/C", "*"))]
    );
    for bad in
        ["", "skip,A::b", "exclude", "exclude,A", "exclude,a.b.C.run", "inline,A::r*n", "tier,A::b", "tier,A::b,7"]
    {
        assert_refused(&format!("-XX:CompileCommand={bad} Main"), "pkg.Class::method");
    }
}

#[test]
fn compile_commands_take_hotspots_other_forms() {
    let commands = |flag: &str| {
        let commands = accepted(&format!("'-XX:{flag}' Main")).options.compile_commands;
        Vec::from_iter(
            commands.iter().map(|(what, it)| format!("{what:?} {} {} {}", it.class, it.method, it.descriptor)),
        )
    };
    for form in [
        "Exclude,a/B,<init>,(I)V",
        "exclude a/B <init> (I)V",
        "exclude,a.B::<init>(I)V,true",
        "option,a/B.<init>(I)V,exclude",
    ] {
        assert_eq!(commands(&format!("CompileCommand={form}")), ["Exclude a/B <init> (I)V"]);
    }
    assert_eq!(
        commands("CompileCommand=option,A::b,intx,MaxNodeLimit,9,bool,inline,false,PrintAssembly"),
        ["Print A b "]
    );
    assert_eq!(
        commands("CompileOnly=a/B,.run,c.D::e"),
        ["CompileOnly a/B * ", "CompileOnly * run ", "CompileOnly c/D e "]
    );
}

#[test]
fn value_classes_are_named_by_patterns() {
    let patterns = accepted("-XX:ValueClasses=a.B$C,c.* -XX:ValueClasses=d/E Main").options.value_classes;
    assert_eq!(Vec::from_iter(patterns.iter().map(|pattern| &pattern.class)), ["a/B$C", "c/*", "d/E"]);
    assert!(patterns[1].matches("c/d/E", "") && !patterns[1].matches("cd/E", ""));
    for list in ["", "a.B,", "a.*.C", "a.B::run"] {
        assert_refused(&format!("-XX:ValueClasses={list} Main"), "write names such as pkg.Class");
    }
}

#[test]
fn access_options_become_properties() {
    let command = accepted("--illegal-native-access=deny --sun-misc-unsafe-memory-access=debug Main");
    assert_eq!(command.property("jdk.module.illegal.native.access"), Some("deny"));
    assert_eq!(command.property("sun.misc.unsafe.memory.access"), Some("debug"));
    assert_refused("--illegal-native-access=debug Main", "allow|warn|deny");
    assert_refused("--sun-misc-unsafe-memory-access Main", "allow|warn|debug|deny");
}

#[test]
fn assertion_switches_keep_their_order() {
    let assertions = accepted("-da -ea -da:a.b... -enableassertions:a.b.C -ea:... -dsa -esa Main").assertions;
    assert_eq!(assertions.packages, [("a.b".to_owned(), false), (String::new(), true)]);
    assert_eq!(assertions.classes, [("a.b.C".to_owned(), true)]);
    assert!(assertions.user_default && assertions.system_default);
}

#[test]
fn class_loading_options_are_recorded() {
    let command = accepted("--jdk=/j -Xbootclasspath/a:x:y --enable-preview -javaagent:a.jar=k=v -Xverify:all Main");
    assert_eq!(command.jdk, Some("/j".into()));
    assert_eq!(command.boot_class_path, ["x", "y"].map(PathBuf::from));
    assert_eq!(command.agents, [Agent { jar: "a.jar".into(), options: Some("k=v".into()) }]);
    assert_eq!(command.property("jdk.module.addmods.0"), Some("java.instrument"));
    assert_eq!((command.options.enable_preview, command.options.verification), (true, Verification::All));
    assert_refused("-agentlib:jdwp=server=y Main", "-agentlib:jdwp=server=y is not supported");
}

#[test]
fn hotspot_tuning_is_ignored_with_a_warning_only_where_it_could_be_missed() {
    let tuning =
        "-XX:+UseG1GC -XX:NewSize=1g -Xmn8m -Xshare:off -XX:-PrintCodeCache -XX:FlightRecorderOptions:stackdepth=9";
    assert!(accepted(&format!("{tuning} Main")).notes.is_empty());
    let notes = accepted("-XX:+HeapDumpOnOutOfMemoryError Main").notes;
    assert_eq!(notes, ["Derny warning: -XX:+HeapDumpOnOutOfMemoryError has no effect: Derny writes no heap dump"]);
    assert!(accepted("-XX:+HeapDumpOnOutOfMemoryError -XX:-PrintWarnings Main").notes.is_empty());
    assert_refused("-XX:StartFlightRecording:name=a Main", "is not supported: Derny has no Flight Recorder");
    assert_eq!(accepted("-XX:+PrintCodeCache -XX:+IgnoreUnrecognizedVMOptions Main").notes.len(), 1);
    assert_refused("-XX:+NewSize Main", "write -XX:NewSize=VALUE");
    assert_refused("-XX:NewSize=large Main", "expected a number");
    assert_refused("-XX:UseG1GC=true Main", "write -XX:+UseG1GC");
}

#[test]
fn the_table_of_hotspot_flags_has_none_twice_and_none_of_dernys() {
    let mut names =
        Vec::from_iter(hotspot_flags::all().map(|flag| flag.name()).chain(Flags::HELP.iter().map(|flag| flag.0)));
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn other_spellings_set_the_vms_flags() {
    let line = "-Xrs -Xcheck:jni -XX:MaxRAMPercentage=10 -XX:DefaultMaxRAMFraction=2 -XX:MinRAMFraction=4 \
        -XX:ActiveProcessorCount=-1 -Xmaxjitcodesize0x20m Main";
    let flags = accepted(line).options.flags;
    assert!(flags.reduce_signal_usage && flags.check_jni);
    assert_eq!((flags.max_ram_percentage, flags.min_ram_percentage), (10.0, 25.0));
    assert_eq!((flags.active_processor_count, flags.code_cache_size), (0, 32 << 20));
    assert_eq!(accepted("-XX:-BytecodeVerificationRemote Main").options.verification, Verification::None);
    assert_eq!(accepted("-XX:-UseCompiler Main").options.highest_tier, Tier::Interpreter);
    assert_refused("-XX:MaxRAMFraction=0 Main", "at least 1");
    assert_refused("-XX:InitialRAMPercentage=100.5 Main", "at most 100");
    assert_refused("-XX:ContendedPaddingWidth=12 Main", "multiple of 8");
    assert_refused("--finalization=off Main", "enabled and disabled");
}

#[test]
fn log_selections_follow_tags_levels_and_their_order() {
    let topics = |flags: &str| {
        let logs = accepted(&format!("{flags} Main")).options.logs;
        Topic::ALL.map(|topic| u8::from(logs.iter().any(|log| log.has(topic))))
    };
    assert_eq!(topics("-Xlog"), [1, 1, 1]);
    assert_eq!(topics("-Xlog:class*=debug,load+class=warning"), [0, 0, 1]);
    assert_eq!(topics("-Xlog:class,gc+heap"), [0, 0, 0]);
    assert_eq!(topics("-verbose:class -Xlog:disable -Xlog:all=warning:stderr -XX:+PrintGC"), [1, 0, 0]);
    let command = accepted(r#"'-Xlog:gc*,safepoint,jni+resolve=off:file="a:b"::filesize=1k' Main"#);
    let log = &command.options.logs[0];
    assert_eq!((&log.destination, log.rotation.size), (&Destination::File("a:b".into()), 1024));
    assert!(command.notes[0].contains("nothing is logged for safepoint;"));
    for (bad, expected) in
        [("gc=loud", "no level"), ("gc::when", "no decorator"), ("gc:f::count=1", "no option"), ("gc,", "no selection")]
    {
        assert_refused(&format!("-Xlog:{bad} Main"), expected);
    }
}

#[test]
fn a_file_of_options_cannot_name_another() {
    let (_folder, root) = folder(&[("options", b"-XX:VMOptionsFile=options")]);
    assert_refused(&format!("-XX:VMOptionsFile={root}/options Main"), "cannot name another");
}

#[test]
fn a_mistyped_option_is_refused_with_the_nearest() {
    assert_refused("-XX:+PrintCompilaton Main", "did you mean -XX:+PrintCompilation?");
    assert_refused("-XX:tieredstopatlevel=1 Main", "did you mean -XX:TieredStopAtLevel=1?");
    assert_refused("-xmx2g Main", "did you mean -Xmx2g?");
    assert_refused("--classpath a Main", "did you mean -classpath?");
    assert_refused("--no-such-option Main", "--no-such-option; --help");
    assert_refused("-XX: Main", "unrecognized option -XX:");
    assert_eq!(accepted("-XX:+NoSuchThing -XX:+IgnoreUnrecognizedVMOptions Main").vm_arguments.len(), 2);
}

#[test]
fn help_and_version_end_the_options() {
    assert_eq!(accepted("-version --no-such-option").action, Action::Version(Stream::Stderr));
    assert_eq!(accepted("--version").action, Action::Version(Stream::Stdout));
    assert_eq!(accepted("--help").action, Action::Help);
    assert_eq!(accepted("-X").action, Action::ExtraHelp);
    assert_eq!(accepted("-showversion Main").show_version, Some(Stream::Stderr));
    assert_refused("", "Usage:");
    assert_refused("-jar", "-jar needs a jar file");
    assert_refused("-cp", "-cp needs a class path");
}

#[test]
fn help_fits_a_screen_and_extra_help_shows_every_flag_in_a_valid_form() {
    assert!(HELP.lines().count() <= 24 && HELP.lines().all(|line| line.len() <= 80));
    for (name, _) in Flags::HELP {
        let option = xx_flags::flag_with_default(name);
        assert!(extra_help(&ToolOptions::default()).contains(&option));
        assert_eq!(
            format!("{:?}", accepted(&format!("{option} Main")).options.flags),
            format!("{:?}", Flags::default())
        );
    }
}
