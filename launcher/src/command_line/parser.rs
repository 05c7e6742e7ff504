//! Walks the words of the environment and the command line. It acts on the launcher's own options, finds
//! the program, and leaves every other option in `vm_arguments`, in one word each, as `java` does.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use derny_jdk::{Installation, ModuleQuestion, Target};

use super::words::{Words, read_argument_file, read_text_file, split_variable};
use super::{Action, Command, Stream, ToolOptions, UsageError, class_path, inheritance, library_options, vm_options};

type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// The launcher's other spellings of the VM's options.
const SPELLINGS: [(&str, &str); 8] = [
    ("-noverify", "-Xverify:none"),
    ("-verify", "-Xverify:all"),
    ("-Xfuture", "-Xverify:all"),
    ("-verifyremote", "-Xverify:remote"),
    ("-verbosegc", "-verbose:gc"),
    ("-noclassgc", "-Xnoclassgc"),
    ("-Xdiag", "-Dsun.java.launcher.diag=true"),
    ("--show-module-resolution", "-Djdk.module.showModuleResolution=true"),
];

/// Parses the words after the program's name. `env` looks up an environment variable.
pub fn parse(args: Vec<OsString>, env: Environment<'_>, tools: ToolOptions) -> Result<Command, UsageError> {
    let mut parser = Parser::default();
    parser.command.tools = tools;
    for variable in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "DERNY_OPTIONS"] {
        parser.read_variable(variable, env)?;
    }
    let mut words = Words::new(args);
    let ending = parser.read_options(&mut words)?;
    parser.read_variable("_JAVA_OPTIONS", env)?;
    parser.command.notes = pickup_notes(env);
    // A JDK that cannot be used is reported later, since `--help` needs none.
    let jdk = Installation::find(parser.command.jdk.as_deref()).ok();
    let built_in = jdk.and_then(|jdk| jdk.built_in_options()).unwrap_or_default();
    let built_in = texts(split_variable(OsStr::from_bytes(&built_in))?);
    parser.command.vm_arguments = expand_option_files(built_in.chain(parser.command.vm_arguments))?;

    let question = parser.module_question.take().map(|question| Ending::Print(Action::Modules(question)));
    let action = match question.or(ending.map(|(_, ending)| ending)) {
        Some(Ending::Print(action)) => action,
        Some(Ending::Module(name)) => parser.run(Target::Module(name), words.rest()),
        Some(Ending::Program(word)) => {
            let target = parser.identify(word)?;
            parser.run(target, words.rest())
        }
        None if parser.jar => return Err(UsageError::MissingValue { option: "-jar".into(), expected: "a jar file" }),
        None if parser.source => {
            return Err(UsageError::MissingValue { option: "--source".into(), expected: "a source file" });
        }
        None => return Err(UsageError::NothingToRun),
    };
    parser.finish(action, env)
}

fn texts(words: Vec<OsString>) -> impl Iterator<Item = String> {
    words.into_iter().map(|word| word.to_string_lossy().into_owned())
}

/// The options of a `-XX:VMOptionsFile` take its place. The flags of `-XX:Flags`, which lack their `-XX:`, go first.
fn expand_option_files(options: impl Iterator<Item = String>) -> Result<Vec<String>, UsageError> {
    const OPTIONS_FILE: &str = "-XX:VMOptionsFile=";
    let mut expanded = Vec::new();
    for option in options {
        let Some(path) = option.strip_prefix(OPTIONS_FILE) else {
            expanded.push(option);
            continue;
        };
        let words = split_variable(OsStr::from_bytes(&read_text_file(path.as_ref())?));
        for word in texts(words.map_err(|error| UsageError::bad_value(&option, error.to_string()))?) {
            if word.starts_with(OPTIONS_FILE) {
                return Err(UsageError::bad_value(&option, "such a file cannot name another"));
            }
            expanded.push(word);
        }
    }
    let files = Vec::from_iter(expanded.extract_if(.., |option| option.starts_with("-XX:Flags=")));
    if let Some((_, path)) = files.last().and_then(|option| option.split_once('=')) {
        expanded.splice(..0, texts(read_argument_file(path.as_ref())?).map(|flag| format!("-XX:{flag}")));
    }
    Ok(expanded)
}

/// What `java` prints for each variable that is set. `DERNY_OPTIONS` is silent, so that it can be
/// used under tools that read a program's standard error.
fn pickup_notes(env: Environment<'_>) -> Vec<String> {
    [("NOTE: ", "JDK_JAVA_OPTIONS"), ("", "JAVA_TOOL_OPTIONS"), ("", "_JAVA_OPTIONS")]
        .into_iter()
        .filter_map(|(prefix, name)| Some(format!("{prefix}Picked up {name}: {}", env(name)?.to_string_lossy())))
        .collect()
}

/// What ends the options.
enum Ending {
    Print(Action),
    Module(String),
    Program(String),
}

#[derive(Default)]
struct Parser {
    command: Command,
    class_path: Option<String>,
    /// The root of the `.class` file that is run, which goes first on the class path.
    class_file_root: Option<String>,
    /// `-jar` was given.
    jar: bool,
    /// `--source` was given.
    source: bool,
    argument_files_disabled: bool,
    module_question: Option<ModuleQuestion>,
}

impl Parser {
    fn read_variable(&mut self, variable: &'static str, env: Environment<'_>) -> Result<(), UsageError> {
        let Some(text) = env(variable) else { return Ok(()) };
        let cause = match split_variable(&text).and_then(|words| self.read_options(&mut Words::new(words))) {
            Ok(None) => return Ok(()),
            Ok(Some((word, _))) => UsageError::OnlyOnCommandLine { word },
            Err(error) => error,
        };
        Err(UsageError::InVariable { variable, cause: Box::new(cause) })
    }

    fn next_word(&self, words: &mut Words) -> Result<Option<String>, UsageError> {
        Ok(words.next(!self.argument_files_disabled)?.map(|word| word.to_string_lossy().into_owned()))
    }

    /// Reads up to the word that ends the options, if there is one, and returns it with its meaning.
    fn read_options(&mut self, words: &mut Words) -> Result<Option<(String, Ending)>, UsageError> {
        while let Some(word) = self.next_word(words)? {
            if let Some(ending) = self.read_option(&word, words)? {
                return Ok(Some((word, ending)));
            }
        }
        Ok(None)
    }

    fn read_option(&mut self, word: &str, words: &mut Words) -> Result<Option<Ending>, UsageError> {
        let (name, attached) = match word.split_once('=') {
            Some((name, value)) if word.starts_with("--") => (name, Some(value)),
            _ => (word, None),
        };
        let mut value = |expected| {
            let value = match attached {
                Some(value) => Some(value.to_owned()),
                None => self.next_word(words)?.filter(|value| !value.starts_with('-')),
            };
            value.ok_or_else(|| UsageError::MissingValue { option: name.to_owned(), expected })
        };
        match name {
            "-h" | "-?" | "-help" | "--help" => return Ok(Some(Ending::Print(Action::Help))),
            "-X" | "--help-extra" | "-Xlog:help" | "-XX:+PrintFlagsInitial" => {
                return Ok(Some(Ending::Print(Action::ExtraHelp)));
            }
            "-version" | "-fullversion" => return Ok(Some(Ending::Print(Action::Version(Stream::Stderr)))),
            "--version" | "--full-version" | "-Xinternalversion" => {
                return Ok(Some(Ending::Print(Action::Version(Stream::Stdout))));
            }
            "-m" | "--module" => return Ok(Some(Ending::Module(value("a module name")?))),
            "-showversion" => self.command.show_version = Some(Stream::Stderr),
            "--show-version" => self.command.show_version = Some(Stream::Stdout),
            "--jdk" => self.command.jdk = Some(value("the folder of a JDK")?.into()),
            "-cp" | "-classpath" | "--class-path" => {
                self.class_path = Some(class_path::expand_wildcards(&value("a class path")?));
            }
            "-jar" => self.jar = true,
            "--source" => {
                let release = value("a Java version")?;
                self.source = true;
                self.pass_to_vm(format!("-Djdk.internal.javac.source={release}"));
            }
            "--disable-@files" => self.argument_files_disabled = true,
            "-server" | "-client" => {}
            "--dry-run" => self.command.is_dry_run = true,
            "--list-modules" => self.module_question = Some(ModuleQuestion::List),
            "-d" | "--describe-module" => {
                self.module_question = Some(ModuleQuestion::Describe(value("a module name")?))
            }
            "--validate-modules" => {
                self.module_question.get_or_insert(ModuleQuestion::Validate);
                self.pass_to_vm("-Djdk.module.validation=true");
            }
            inheritance::FOLDER_OPTION => {
                let folder = value("a folder")?;
                self.command.inheritance.set_folder(folder);
            }
            inheritance::FLAG_OPTION => {
                let flag = value("a tool's flag")?;
                self.command.inheritance.inherit(flag);
            }
            "-p" => {
                let path = value("a module path")?;
                self.pass_to_vm(format!("--module-path={path}"));
            }
            _ if library_options::is_module_option(name) => {
                let value = value("a value")?;
                self.pass_to_vm(format!("{name}={value}"));
            }
            _ if word.starts_with('-') => self.read_one_word(word),
            _ => return Ok(Some(Ending::Program(word.to_owned()))),
        }
        Ok(None)
    }

    /// An option whose value, if it has one, is part of the word.
    fn read_one_word(&mut self, word: &str) {
        let is_size = |prefix| word.strip_prefix(prefix).is_some_and(|size| size.starts_with(char::is_numeric));
        if let Some(path) = word.strip_prefix("-Djava.class.path=") {
            self.class_path = Some(path.to_owned());
        } else if let Some(file) = word.strip_prefix("-splash:") {
            self.command.splash = Some(file.to_owned());
        } else if word.split(':').next() == Some("-XshowSettings") {
            self.command.show_settings = Some(word.to_owned());
        } else if ["-mx", "-ms", "-ss"].into_iter().any(is_size) {
            self.pass_to_vm(word.replacen('-', "-X", 1));
        } else {
            self.pass_to_vm(SPELLINGS.iter().find(|(other, _)| *other == word).map_or(word, |(_, usual)| usual));
        }
    }

    fn pass_to_vm(&mut self, option: impl Into<String>) {
        self.command.vm_arguments.push(option.into());
    }

    /// Decides what the first word that is not an option names.
    fn identify(&mut self, word: String) -> Result<Target, UsageError> {
        let path = Path::new(&word);
        // `org.example.jar` and `org.example.java` may be classes, but nobody means one by `lib/app.jar`.
        let names_file = |suffix| word.ends_with(suffix) && (path.is_file() || word.contains('/'));
        if self.jar && self.source {
            Err(UsageError::bad_value("--source", "it cannot be combined with -jar"))
        } else if self.jar || (!self.source && names_file(".jar")) {
            Ok(Target::Jar(word))
        } else if self.source || names_file(".java") {
            Ok(Target::SourceFile(word))
        } else if word.ends_with(".class") {
            let (name, root) = class_path::locate_class_file(path)?;
            self.class_file_root = Some(root.to_string_lossy().into_owned());
            Ok(Target::Class(name))
        } else {
            Ok(Target::Class(word))
        }
    }

    fn run(&mut self, target: Target, mut arguments: Vec<OsString>) -> Action {
        match &target {
            Target::Class(_) => {}
            Target::Jar(path) => self.class_path = Some(path.clone()),
            Target::Module(name) => {
                let module = name.split_once('/').map_or(name.as_str(), |(module, _)| module);
                self.pass_to_vm(format!("-Djdk.module.main={module}"));
            }
            Target::SourceFile(path) => {
                self.pass_to_vm("--add-modules=ALL-DEFAULT");
                arguments.insert(0, path.into());
            }
        }
        Action::Run { target, arguments }
    }

    fn finish(self, action: Action, env: Environment<'_>) -> Result<Command, UsageError> {
        let mut command = self.command;
        vm_options::apply_all(&mut command)?;

        let named_path =
            self.class_path.or_else(|| Some(class_path::expand_wildcards(&env("CLASSPATH")?.to_string_lossy())));
        let entries: Vec<String> = self.class_file_root.into_iter().chain(named_path).collect();
        let runs_module = matches!(action, Action::Run { target: Target::Module(_), .. });
        let class_path =
            if entries.is_empty() && !runs_module && !self.source { ".".into() } else { entries.join(":") };
        command.set_property("java.class.path", &class_path);
        command.set_property("sun.java.launcher", "SUN_STANDARD");
        command.action = action;
        Ok(command)
    }
}
