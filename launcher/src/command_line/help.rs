//! The texts of `--help` and `-X`.

use derny_vm::base::options::Flags;

use super::ToolOptions;
use super::xx_flags::flag_with_default;

/// What `--help` prints.
pub const HELP: &str = "\
Usage: derny [OPTIONS] CLASS [ARGS]                run a class on the class path
       derny [OPTIONS] FILE.java [ARGS]            compile and run a source file
       derny [OPTIONS] FILE.class [ARGS]           run a class file
       derny [OPTIONS] [-jar] FILE.jar [ARGS]      run a jar
       derny [OPTIONS] -m MODULE[/CLASS] [ARGS]    run a module

Derny is a Java virtual machine. It takes the options of java, among them:
  -cp PATH         folders, jars and FOLDER/* wildcards, separated by ':'
  -p PATH          the module path
  -DNAME=VALUE     set a system property
  -ea              enable assertions
  -XmxSIZE         the largest heap, as in -Xmx512m
  -XssSIZE         each thread's stack
  -Xint            only interpret
  --version        print the version
Its own include:
  --jdk=DIR        whose class library to use (else JAVA_HOME, else java's)
  --races[=RATE]   report data races, as in --races=1%
  --probes=FILE    watch the program with a tool written in Java
-X lists the other options, and derny-lab --help the tools around the VM.
";

const EXTRA_OPTIONS: &str = "\
Tiers
  -Xint, -Xmixed, -Xcomp    never compile; compile hot methods; compile at the first call
  -Xbatch                   wait for each compilation, so that runs repeat
  -XX:TieredStopAtLevel=N   the highest tier: 0 interpreter, 1 to 3 baseline, 4 optimizing
  -XX:CompileCommand=exclude|compileonly|dontinline|inline|blackhole,PATTERN
  -XX:CompileCommand=tier,PATTERN,N
                            PATTERN is pkg.Class::method; either name may start or end with *
  -XX:CompileCommandFile=FILE
                            such commands, one on each line
Listings
  -XX:CompileCommand=print,PATTERN
                            list these methods' code whenever they are compiled
  -XX:CompileCommand=show,PATTERN
                            optimize them, however seldom they run, and list that code at exit
  -XX:PrintAssemblyOptions=A,B,...
                            how listings look; help names the options
  -XX:SourcePath=PATH       folders and archives with Java source, separated by ':'
  -XX:ListingDir=DIR        write an HTML page for each compilation, and an index
  -XX:LogFile=FILE          where -XX:+LogCompilation writes; %p is the process id
Memory
  -XmxSIZE, -XmsSIZE        the largest and the smallest heap; SIZE may end in k, m or g
  -XssSIZE                  each thread's stack
Classes
  -ea, -da[:CLASS|:PKG...]  enable or disable assertions; -esa and -dsa for the JDK's classes
  -Xbootclasspath/a:PATH    append to the boot class path
  -Xverify:none|remote|all  which classes to verify
  -javaagent:JAR[=OPTIONS]  load an agent
  --enable-preview          allow classes that use preview features
  -XX:ValueClasses=a.B,c.*  treat these classes as if they were marked @derny.Value
  --source N                treat the file as source code of Java N, whatever its name
  --finalization=disabled   run no finalizer
  --dry-run                 load the main class, but do not run it
  -XX:AutoBoxCacheMax=N     the largest Integer that valueOf shares
Logs and failures
  -Xlog:TAGS[:OUTPUT[:DECORATORS[:filecount=N,filesize=SIZE]]]
                            TAGS are gc, class+load and class+unload; OUTPUT is stdout, stderr or a file
  -verbose:class, -verbose:gc, -Xloggc:FILE
  -XX:OnOutOfMemoryError=COMMANDS, -XX:OnError=COMMANDS
                            what a shell runs when memory runs out, or after a crash; %p is the process id
  -XX:ErrorFile=FILE        where the crash log goes
The launcher
  -XshowSettings[:SECTION]  print the properties and other settings, and go on
  -XX:VMOptionsFile=FILE    read options from a file
  -splash:IMAGE             show an image while the program starts
Modules
  --add-modules, --add-opens, --add-exports, --add-reads, --patch-module, --limit-modules,
  --upgrade-module-path, --enable-native-access, --list-modules, --describe-module, --validate-modules
  --illegal-native-access=allow|warn|deny, --sun-misc-unsafe-memory-access=allow|warn|debug|deny
";

/// What `-X` prints.
pub fn extra_help(tools: &ToolOptions) -> String {
    let entry = |form: &str, help: &str| format!("  {form}\n      {help}\n");
    let tools: String = tools.help().map(|(form, help)| entry(form, help)).collect();
    let flags: String = Flags::HELP.iter().map(|(name, help)| entry(&flag_with_default(name), help)).collect();
    format!("{EXTRA_OPTIONS}Tools\n{tools}Flags, each with its default\n{flags}")
}
