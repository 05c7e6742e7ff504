// flags: -Xmx64m; since: 25
import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.file.*;
import java.util.*;

/** A native thread may call into Java while it ends, from the destructor of a pthread key. */
public class foreign_thread_exit {
    static final String C = """
        #include <pthread.h>
        static void (*callback)(int);
        static pthread_key_t key;
        static void farewell(void *value) { callback(2); }
        static void *work(void *calls_early) {
            pthread_setspecific(key, &key);
            if (calls_early) callback(1);
            return NULL;
        }
        void start(void (*upcall)(int), long calls_early) {
            pthread_t thread;
            callback = upcall;
            pthread_key_create(&key, farewell);
            pthread_create(&thread, NULL, work, (void *) calls_early);
            pthread_join(thread, NULL);
        }
        """;

    static void called(int when) { say(when == 1 ? "from the body" : "from the destructor"); }

    public static void main(String[] args) throws Throwable {
        if (args.length == 0) {
            String library = "-Dlibrary=" + library("keys", C);
            for (String role : List.of("the first upcall", "after another upcall")) {
                run(role, through(child(role, "-Xmx64m", "--enable-native-access=ALL-UNNAMED", library), "sh", "-c", "ulimit -c 0 && exec \"$@\"", "sh"));
            }
            return;
        }
        Linker linker = Linker.nativeLinker();
        MemorySegment start = SymbolLookup.libraryLookup(Path.of(System.getProperty("library")), Arena.global()).findOrThrow("start");
        MethodHandle called = MethodHandles.lookup().findStatic(foreign_thread_exit.class, "called", MethodType.methodType(void.class, int.class));
        MemorySegment upcall = linker.upcallStub(called, FunctionDescriptor.ofVoid(ValueLayout.JAVA_INT), Arena.global());
        linker.downcallHandle(start, FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG))
                .invokeExact(upcall, args[0].startsWith("after") ? 1L : 0L);
        say("joined");
    }

    /** Compiles C into a shared library, and gives its path. */
    static String library(String name, String source, String... options) throws Exception {
        Path file = Files.writeString(Path.of(name + ".c"), source), output = Path.of("lib" + name + ".so").toAbsolutePath();
        String include = System.getProperty("java.home") + "/include";
        List<String> line = new ArrayList<>(List.of("gcc", "-shared", "-fPIC", "-pthread", "-I" + include, "-I" + include + "/linux",
                "-o", output.toString(), file.toString()));
        line.addAll(List.of(options));
        if (new ProcessBuilder(line).inheritIO().start().waitFor() != 0) throw new AssertionError("gcc failed");
        return output.toString();
    }

    /** The same command line, started by another command. */
    static ProcessBuilder through(ProcessBuilder builder, String... command) {
        builder.command().addAll(0, List.of(command));
        return builder;
    }

    /** Another VM of the same kind as this one, which runs this program with the argument `role`. */
    static ProcessBuilder child(String role, String... options) {
        ProcessBuilder builder = sameVm(options);
        builder.command().addAll(List.of("foreign_thread_exit", role));
        return builder;
    }

    /** The command line of another VM of the same kind as this one, with the same class path. */
    static ProcessBuilder sameVm(String... args) {
        List<String> line = new ArrayList<>(List.of(self(), "-cp", System.getProperty("java.class.path")));
        line.addAll(List.of(args));
        return new ProcessBuilder(line);
    }

    static String self() { return ProcessHandle.current().info().command().orElseThrow(); }

    /** Prints a process's exit status and what it said. The VM's own messages are left out. */
    static void run(String label, ProcessBuilder builder) throws Exception {
        String status = finish(builder);
        p(label, status, Files.readAllLines(Path.of("out")).stream().filter(s -> s.startsWith("> ")).map(s -> s.substring(2)).toList());
    }

    /** Runs a process to its end, with its output in the files `out` and `err`. */
    static String finish(ProcessBuilder builder) throws Exception {
        Process process = builder.redirectOutput(Path.of("out").toFile()).redirectError(Path.of("err").toFile()).start();
        boolean ended = process.waitFor(30, java.util.concurrent.TimeUnit.SECONDS);
        if (!ended) process.destroyForcibly().waitFor();
        System.err.print(new String(Files.readAllBytes(Path.of("err"))));
        return ended ? "status " + process.exitValue() : "does not end";
    }

    /** A child's line for `run`. */
    static void say(Object text) { System.out.println("> " + text); }

    static void p(String label, Object... values) {
        String text = Arrays.deepToString(values);
        System.out.println(label + ": " + text.substring(1, text.length() - 1));
    }
}
