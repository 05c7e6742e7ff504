// also: xint baseline xcomp early jdk21 jdk25
import static support.Processes.self;

import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.regex.*;

/** SIGQUIT makes a VM list its threads, their locks and their deadlocks. The VM starts a second one to send it to. */
public class thread_dump {
    static class Left {}
    static class Right {}

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            getStuck();
            return;
        }
        Process child = new ProcessBuilder(self(), "-cp", System.getProperty("java.class.path"), "thread_dump", "child").start();
        BufferedReader output = new BufferedReader(new InputStreamReader(child.getInputStream()));
        System.out.println(output.readLine());
        new ProcessBuilder("sh", "-c", "kill -QUIT " + child.pid()).start().waitFor();
        StringBuilder dump = new StringBuilder();
        String line;
        while (!(line = output.readLine()).matches("Found \\d+ deadlocks?\\.")) dump.append(line).append('\n');
        System.out.println(line);

        show(dump, "\"(\\w+)\":\n  .*\n  which is held by \"(\\w+)\"");
        for (String thread : dump.toString().split("\n\n")) {
            if (!thread.matches("(?s)\"t\\d\" #.*")) continue;
            show(thread, "^\"(\\w+)\" #\\d+.* (daemon) prio=(\\d).*\n +java.lang.Thread.State: (.*)");
            show(thread, "at (thread_dump\\.\\w+)\\(.*\n\t- (waiting to lock|locked) <\\w+> \\(a (.*)\\)");
            show(thread, "- (parking to wait for) +<\\w+> \\(a (.*)\\)");
        }
        child.getOutputStream().close();
        output.transferTo(Writer.nullWriter());
        System.out.println("went on to exit with " + child.waitFor());
    }

    static void show(CharSequence text, String pattern) {
        List<String> found = new ArrayList<>();
        for (Matcher match = Pattern.compile(pattern).matcher(text); match.find(); ) {
            StringJoiner groups = new StringJoiner(" | ");
            for (int i = 1; i <= match.groupCount(); i++) groups.add(match.group(i));
            found.add(groups.toString());
        }
        found.stream().sorted().forEach(System.out::println);
    }

    static final Phaser FIRST_LOCKS_TAKEN = new Phaser(5);

    /** Two threads in a cycle of monitors, and three in a cycle with a ReentrantLock. */
    static void getStuck() throws Exception {
        Object a = new Left(), b = new Right(), c = new Left(), d = new Right();
        ReentrantLock lock = new ReentrantLock();
        Runnable[] tasks = {
            () -> hold(a, () -> enter(b)),
            () -> hold(b, () -> enter(a)),
            () -> hold(c, () -> enter(d)),
            () -> hold(d, lock::lock),
            () -> { lock.lock(); FIRST_LOCKS_TAKEN.arriveAndAwaitAdvance(); enter(c); },
        };
        Thread[] threads = new Thread[tasks.length];
        for (int i = 0; i < tasks.length; i++) {
            threads[i] = new Thread(tasks[i], "t" + i);
            threads[i].setDaemon(true);
            threads[i].start();
        }
        while (!lock.hasQueuedThreads()) Thread.sleep(1);
        for (Thread thread : threads)
            while (!isStuck(thread, thread == threads[3] ? Thread.State.WAITING : Thread.State.BLOCKED)) Thread.sleep(1);
        System.out.println("stuck");
        System.in.read();
    }

    static boolean isStuck(Thread thread, Thread.State state) {
        return thread.getState() == state && thread.getStackTrace()[0].getMethodName().matches("enter|park");
    }

    static void hold(Object monitor, Runnable next) {
        synchronized (monitor) {
            FIRST_LOCKS_TAKEN.arriveAndAwaitAdvance();
            next.run();
        }
    }

    static void enter(Object monitor) {
        synchronized (monitor) {
            System.out.println("unreachable");
        }
    }
}
