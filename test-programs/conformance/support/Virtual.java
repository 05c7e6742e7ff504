package support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import support.Observations.Action;

/** Starts virtual threads and waits for them. */
public final class Virtual {
    /** The thread ends the program if it throws. */
    public static Thread start(Action action) {
        return Thread.startVirtualThread(() -> {
            try {
                action.run();
            } catch (Throwable e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(2);
            }
        });
    }

    public static List<Thread> startMany(int count, IntFunction<Action> actions) {
        return IntStream.range(0, count).mapToObj(number -> start(actions.apply(number))).toList();
    }

    public static void await(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) Thread.sleep(1);
    }

    public static void awaitState(List<Thread> threads, Thread.State state) throws InterruptedException {
        for (Thread thread : threads) await(() -> thread.getState() == state);
    }

    public static void joinAll(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) thread.join();
    }

    /** Whether the process has no more of the system's threads than a VM needs for itself and its carriers. */
    public static boolean hasFewSystemThreads() throws IOException {
        try (var tasks = Files.list(Path.of("/proc/self/task"))) {
            return tasks.count() < 64 + 3 * Math.min(Runtime.getRuntime().availableProcessors(), 64);
        }
    }
}
