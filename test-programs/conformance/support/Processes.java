package support;

import java.nio.file.*;
import java.util.*;

/** For the programs that start other processes, or their own VM again. */
public final class Processes {
    /** Compiles C into a shared library, and gives its path. */
    public static String library(String name, String source, String... options) throws Exception {
        Path file = Files.writeString(Path.of(name + ".c"), source), output = Path.of("lib" + name + ".so").toAbsolutePath();
        String include = System.getProperty("java.home") + "/include";
        List<String> line = new ArrayList<>(List.of("gcc", "-shared", "-fPIC", "-pthread", "-I" + include, "-I" + include + "/linux",
                "-o", output.toString(), file.toString()));
        line.addAll(List.of(options));
        if (new ProcessBuilder(line).inheritIO().start().waitFor() != 0) throw new AssertionError("gcc failed");
        return output.toString();
    }

    /** Runs the process, and prints its status and the lines of its output that start with "> ". */
    public static void printMarkedLines(String label, ProcessBuilder builder) throws Exception {
        Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
        List<String> lines = new String(process.getInputStream().readAllBytes()).lines().filter(line -> line.startsWith("> ")).toList();
        System.out.println(label + ": status " + process.waitFor() + " " + lines);
    }

    /** The same command line, started by another command. */
    public static ProcessBuilder through(ProcessBuilder builder, String... command) {
        builder.command().addAll(0, List.of(command));
        return builder;
    }

    /** Another VM of the same kind as this one, which runs the calling program with the argument `role`. */
    public static ProcessBuilder child(String role, String... options) {
        ProcessBuilder builder = sameVm(options);
        Class<?> program = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE).getCallerClass();
        builder.command().addAll(List.of(program.getName(), role));
        return builder;
    }

    /** The command line of another VM of the same kind as this one, with the same class path. */
    public static ProcessBuilder sameVm(String... args) {
        List<String> line = new ArrayList<>(List.of(self(), "-cp", System.getProperty("java.class.path")));
        line.addAll(List.of(args));
        return new ProcessBuilder(line);
    }

    public static String self() { return ProcessHandle.current().info().command().orElseThrow(); }

    /** Prints a process's exit status and what it said. The VM's own messages are left out. */
    public static void run(String label, ProcessBuilder builder) throws Exception {
        String status = finish(builder);
        List<String> said = Files.readAllLines(Path.of("out")).stream().filter(s -> s.startsWith("> ")).map(s -> s.substring(2)).toList();
        System.out.println(label + ": " + status + ", " + said);
    }

    /** Runs a process to its end, with its output in the files `out` and `err`. */
    public static String finish(ProcessBuilder builder) throws Exception {
        Process process = builder.redirectOutput(Path.of("out").toFile()).redirectError(Path.of("err").toFile()).start();
        boolean ended = process.waitFor(30, java.util.concurrent.TimeUnit.SECONDS);
        if (!ended) process.destroyForcibly().waitFor();
        System.err.print(new String(Files.readAllBytes(Path.of("err"))));
        return ended ? "status " + process.exitValue() : "does not end";
    }

    /** A child's line for `run`. */
    public static void say(Object text) { System.out.println("> " + text); }
}
